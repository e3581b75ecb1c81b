/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * With every transform on, memory follows the window and not the message. How far a
 * window opens depends on a machine's load, so these hosts are simulated, on Weft's defaults.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stage.h"

enum {
	MIB = 1 << 20,
	GIB = 1 << 30,
	TILE_BYTES = MIB,
};

/* The same few pages over and over, so that the buffer itself costs no anonymous memory. */
static uint8_t *tiled_gibibyte(void)
{
	uint8_t *buffer = mmap(NULL, GIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const int fd = memfd_create("weft-test", MFD_CLOEXEC);

	CHECK(buffer != MAP_FAILED);
	CHECK_EQ(ftruncate(fd, TILE_BYTES), 0);
	for (size_t at = 0; at < GIB; at += TILE_BYTES)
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
	return kib << 10;
}

static void send_write_and_read(struct weft_request request, void *target, uint32_t bytes)
{
	static const uint8_t ops[] = {WEFT_OP_SEND, WEFT_OP_WRITE, WEFT_OP_READ};
	const struct weft_request receive = {
		.qp = server.qp, .op = WEFT_OP_RECV, .buffer = target, .length_bytes = bytes};

	CHECK_EQ(sim_post(&server.channel, &receive, 1), 1);
	request.length_bytes = bytes;
	for (size_t i = 0; i < COUNT_OF(ops); i++) {
		request.op = ops[i];
		CHECK_EQ(sim_post(&client.channel, &request, 1), 1);
		expect(&client, ops[i], 0);
	}
	expect(&server, WEFT_OP_RECV, 0);
}

TEST(a_gibibyte_takes_no_more_memory_than_16_mib)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	skip("a sanitizer's shadow grows with the buffers");
#endif
	struct sim_host_spec spec = keyed_spec();
	uint8_t *source = tiled_gibibyte();
	uint8_t *target = tiled_gibibyte();

	spec.node.compresses = true;
	stage_open(&spec);
	connect_actors();
	memcpy(source, client.memory, TILE_BYTES / 16);

	const struct weft_mr *region =
		sim_register(server.host, target, GIB, WEFT_ACCESS_READ | WEFT_ACCESS_WRITE);
	const struct weft_request request = {
		.qp = client.qp,
		.buffer = source,
		.key = wf_grant_key(&region->grant),
		.flags = WEFT_SWAP_8,
	};

	send_write_and_read(request, target, 16 * MIB);
	const size_t before = anonymous_bytes();

	send_write_and_read(request, target, GIB);
	CHECK_LE(anonymous_bytes(), before + MIB / 4);
	CHECK_GE(STAT(client, tx_saved_bytes), GIB);
	munmap(source, GIB);
	munmap(target, GIB);
}
