/* SPDX-License-Identifier: BSD-3-Clause */

/* With every transform on, memory follows the window and not the message. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/harness.h"

enum {
	TILE_BYTES = 4 << 20
};

/* The same few pages over and over, so that the buffer itself costs no anonymous memory. */
static uint8_t *tiled(size_t bytes)
{
	uint8_t *buffer = untouched(bytes);
	const int fd = memfd_create("weft-test", MFD_CLOEXEC);

	CHECK_EQ(ftruncate(fd, TILE_BYTES), 0);
	for (size_t at = 0; at < bytes; at += TILE_BYTES)
		CHECK(mmap(buffer + at, TILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
			   fd, 0) != MAP_FAILED);
	close(fd);
	return buffer;
}

/* Weft gives none back before its context closes, so this is also the peak. */
static size_t anonymous_bytes(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	size_t kib = 0;
	char line[128];

	CHECK(status != NULL);
	while (fgets(line, sizeof(line), status) != NULL)
		if (strncmp(line, "RssAnon:", 8) == 0)
			kib = strtoul(line + 8, NULL, 10);
	fclose(status);
	CHECK_NE(kib, 0);
	return kib * KIB;
}

TEST(a_gibibyte_takes_no_more_memory_than_16_mib)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	skip("a sanitizer's shadow grows with the buffers");
#endif
	const size_t bytes = KIB * MIB;
	char digits[64];

	client.attr.key_file = file_holding(memset(digits, '5', sizeof(digits)), sizeof(digits));
	client.attr.flags = WEFT_CONTEXT_COMPRESS;
	/* A window that 16 MiB fills, however the machine's load shapes it. */
	client.attr.max_sent_packets = client.attr.max_held_packets = 64;
	server.attr = client.attr;
	struct pair p = pair_open();
	uint8_t *source = tiled(bytes);
	struct region *target = region_at(&server, tiled(bytes), bytes, ALL_RIGHTS);

	fill_noise(source + TILE_BYTES / 2, TILE_BYTES / 16, 1);
	RUN(p.client, WRITE(source, 16 * MIB, target->key, 0), .flags = WEFT_SWAP_8);
	RUN(p.client, READ(source, 16 * MIB, target->key, 0), .flags = WEFT_SWAP_8);
	const size_t before = anonymous_bytes();

	RUN(p.client, WRITE(source, bytes, target->key, 0), .flags = WEFT_SWAP_8);
	RUN(p.client, READ(source, bytes, target->key, 0), .flags = WEFT_SWAP_8);
	CHECK_LE(anonymous_bytes(), before + MIB);
	CHECK_GE(host_stats(&client).tx_saved_bytes, bytes / 4);
}
