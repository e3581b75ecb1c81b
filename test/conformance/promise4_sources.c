/* SPDX-License-Identifier: BSD-3-Clause */

/* Promise 4: source buffers are only read. */
#include <sys/mman.h>
#include <unistd.h>

#include "common/harness.h"

enum {
	SOURCE_BYTES = 64 * 1024,
	SLICES = 24,
	SLICE_BYTES = 50001
};

/* Read-only noise between two pages that can't even be read. */
static const uint8_t *fenced_source(void)
{
	size_t page_bytes = (size_t)getpagesize();
	uint8_t *memory = pages(SOURCE_BYTES + 2 * page_bytes);

	fill_noise(memory + page_bytes, SOURCE_BYTES, setup.seed);
	CHECK_EQ(mprotect(memory, SOURCE_BYTES + 2 * page_bytes, PROT_NONE), 0);
	CHECK_EQ(mprotect(memory + page_bytes, SOURCE_BYTES, PROT_READ), 0);
	return memory + page_bytes;
}

/** Its worker's. */
struct writer {
	struct end end;
	const uint8_t *source;
	const struct region *region;
};

static void write_overlapping_slices(void *argument)
{
	const struct writer *w = argument;

	for (size_t i = 0; i < SLICES; i++)
		POST(w->end, WRITE(w->source + i * 7, SLICE_BYTES, w->region->key, i * SLICE_BYTES),
		     .id = i);
	for (size_t i = 0; i < SLICES; i++) {
		EXPECT(w->end, WEFT_OP_WRITE, i, 0);
		CHECK_BYTES(w->region->bytes + i * SLICE_BYTES, w->source + i * 7, SLICE_BYTES);
	}
}

TEST(sources_may_be_read_only_unaligned_and_in_many_requests)
{
	struct pair p = pair_open();

	write_overlapping_slices(&(struct writer){p.client, fenced_source(),
						  region_open((size_t)SLICES * SLICE_BYTES)});
}

TEST(one_source_may_be_in_requests_from_many_threads)
{
	enum {
		THREADS = 3
	};

	client.attr.engines = THREADS;
	struct channel *listener = CHANNEL(&server);
	struct writer *writers = zeroed(THREADS * sizeof(*writers));
	const uint8_t *source = fenced_source();

	for (uint32_t i = 0; i < THREADS; i++)
		writers[i] = (struct writer){join(CHANNEL(&client, .engine = i), listener).client,
					     source, region_open((size_t)SLICES * SLICE_BYTES)};
	for (size_t i = 0; i < THREADS; i++)
		worker_start(write_overlapping_slices, &writers[i], writers[i].end.channel);
	workers_await(THREADS);
}

TEST(not_a_byte_before_or_after_a_source_is_read)
{
	struct pair p = pair_open();
	struct region *region = region_open(SOURCE_BYTES);
	const uint8_t *source = fenced_source();
	uint8_t *landed = blank(SOURCE_BYTES);

	for (size_t bytes = 1; bytes < SOURCE_BYTES; bytes += bytes / 3 + 1) {
		const uint8_t *last = source + SOURCE_BYTES - bytes;
		uint8_t flags = bytes <= WEFT_MAX_INLINE_BYTES && bytes % 2 == 0 ? WEFT_INLINE : 0;

		POST(p.server, RECV(landed, bytes));
		POST(p.client, WRITE(source, bytes, region->key, 0), .flags = flags | WEFT_QUIET);
		POST(p.client, WRITE(last, bytes, region->key, 0), .flags = flags | WEFT_QUIET);
		RUN(p.client, SEND(last, bytes), .flags = flags);
		EXPECT(p.server, WEFT_OP_RECV, 0, 0);
		CHECK_BYTES(landed, last, bytes);
		CHECK_BYTES(region->bytes, last, bytes);
	}
}

TEST(a_read_only_region_serves_reads_and_read_only_operands_serve_atomics)
{
	struct pair p = pair_open();
	uint8_t *table = pages(SOURCE_BYTES);
	struct region *target = region_at(&server, zeroed(512), 512, ALL_RIGHTS);
	uint8_t *seen = blank(SOURCE_BYTES);

	fill_noise(table, SOURCE_BYTES, setup.seed);
	CHECK_EQ(mprotect(table, SOURCE_BYTES, PROT_READ), 0);
	struct region *region = region_at(&server, table, SOURCE_BYTES, WEFT_ACCESS_READ);

	RUN(p.client, READ(seen, SOURCE_BYTES - 1, region->key, 1));
	CHECK_BYTES(seen, table + 1, SOURCE_BYTES - 1);
	RUN(p.client, ATOMIC(WEFT_ATOMIC_SUM, WEFT_UINT64, 512, target->key, 0),
	    .operand = table + 3);
	CHECK_BYTES(target->bytes, table + 3, 512);
}
