/* SPDX-License-Identifier: BSD-3-Clause */

/* The real handshake thread, stopped in the middle of TLS by way of OpenSSL's allocator. */
#include <openssl/crypto.h>
#include <stdlib.h>

#include "common/harness.h"

static atomic_bool holding;
static atomic_uint held_threads;

/* It gives up in the end, so that a test which fails can still close its contexts. */
static void *hold_and_allocate(size_t bytes, const char *file, int line)
{
	(void)file;
	(void)line;
	if (holding) {
		held_threads++;
		for (uint64_t start_ns = now_ns(); holding; sleep_ms(1))
			if (ms_since(start_ns) > scaled_ms(30000))
				holding = false;
		held_threads--;
	}
	return malloc(bytes);
}

/* OpenSSL takes it only before its first allocation. */
__attribute__((constructor)) static void watch_allocations(void)
{
	CRYPTO_set_mem_functions(hold_and_allocate, NULL, NULL);
}

TEST(established_flows_run_while_a_handshake_stands_still)
{
	client.attr.key_file = key_file_of('1');
	client.attr.timeout_ms = scaled_ms(600000);
	server.attr = client.attr;
	struct pair p = pair_open();
	struct region *region = region_open(MIB);
	uint8_t *data = noise(MIB);

	CHECK_OK(weft_listen(p.server.channel->raw));
	holding = true;
	struct end late = dial(p.server.channel, server.info.address, NULL);

	AWAIT(held_threads == 1);
	RUN(p.client, WRITE(data, MIB, region->key, 0));
	CHECK_BYTES(region->bytes, data, MIB);
	CHECK_WORKS(p);
	EXPECT_NOTHING(late);
	CHECK(holding);
	holding = false;
	CHECK_EQ(NEXT(any_qp(p.server.channel), CALLERS).status, 0);
}
