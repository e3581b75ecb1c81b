/* SPDX-License-Identifier: BSD-3-Clause */

/* odd-client IP:PORT: ask a weft-perf server for what weft-perf wouldn't, and expect refusals. */
#include <err.h>
#include <errno.h>

#include <weft.h>

#include "hello.h"

static struct weft_channel *channel;

static void expect_refusal(const char *address, const struct workload *work, size_t hello_bytes)
{
	uint8_t hello[HELLO_BYTES];
	char reason[WEFT_MAX_PRIVATE_BYTES] = "";
	const struct weft_qp_attr attr = {
		.struct_bytes = sizeof(attr),
		.private_data = hello,
		.private_bytes = hello_bytes,
		.answer = reason,
	};
	struct weft_completion event;
	weft_qp qp;

	hello_encode(work, hello);
	if (weft_connect(channel, address, &attr, &qp) != 0)
		errx(1, "%s", weft_last_error());
	if (weft_wait(channel, &event, 1, 30000) != 1 || event.status != -ECONNREFUSED ||
	    event.length_bytes == 0)
		errx(1,
		     "%zu bytes asking for op %d, size %u, depth %u, lanes %u got no reasoned "
		     "refusal",
		     hello_bytes, work->op, work->size_bytes, work->depth, work->lanes);
}

int main(int argc, char **argv)
{
	static const struct workload sound = {.size_bytes = 8, .depth = 1, .lanes = 1};
	static const struct workload unsound[] = {
		{.op = OP_COUNT, .depth = 1, .lanes = 1},
		{.op = OP_ATOMIC, .size_bytes = 8, .depth = 1, .lanes = 1, .atomic_op = UINT8_MAX},
		{.depth = 1, .lanes = 1, .iov_count = WEFT_MAX_IOV + 1},
		{.depth = 1, .lanes = 1, .misalign_bytes = MAX_MISALIGN_BYTES + 1},
		{.op = OP_MIX, .depth = 1, .lanes = 1},
		{.depth = 1, .lanes = 1, .qps = 0, .back_port = 1},
		{.size_bytes = UINT32_MAX, .depth = 1, .lanes = 1},
		{.depth = 0, .lanes = 1},
		{.depth = MAX_DEPTH + 1, .lanes = 1},
		{.depth = 1, .lanes = 0},
		{.depth = MAX_DEPTH, .lanes = WEFT_MAX_ENGINES + 1},
		{.op = OP_WRITE,
		 .size_bytes = WEFT_MAX_MESSAGE_BYTES,
		 .depth = MAX_DEPTH,
		 .lanes = 1,
		 .verify = true},
	};
	const struct weft_context_attr attr = {.struct_bytes = sizeof(attr),
					       .address = "127.0.0.1"};
	struct weft_context *ctx;

	if (argc != 2)
		errx(2, "usage: odd-client IP:PORT");
	if (weft_context_open(&attr, &ctx) != 0 || weft_channel_open(ctx, NULL, &channel) != 0)
		errx(1, "%s", weft_last_error());
	expect_refusal(argv[1], &sound, 0);
	expect_refusal(argv[1], &sound, HELLO_BYTES - 1);
	for (size_t i = 0; i < sizeof(unsound) / sizeof(unsound[0]); i++)
		expect_refusal(argv[1], &unsound[i], HELLO_BYTES);
	weft_context_close(ctx);
	return 0;
}
