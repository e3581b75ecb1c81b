/* SPDX-License-Identifier: BSD-3-Clause */

/* A first program, in C or C++: connect to ourselves over UDP, then send, write and fetch-add. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <weft.h>

#define CHECK(call) ((call) < 0 ? errx(1, "%s: %s", #call, weft_last_error()) : (void)0)

static struct weft_context *ctx;
static struct weft_channel *channel;

/* Sleep until a completion of this kind comes, passing over others that succeeded. */
static struct weft_completion await(enum weft_op op)
{
	struct weft_completion done;
	char why[256];

	do {
		if (weft_wait(channel, &done, 1, 10000) != 1)
			errx(1, "nothing completed");
		if (done.status != 0)
			errx(1, "%s", weft_describe(ctx, &done, why, sizeof(why)));
	} while (done.op != op);
	return done;
}

static struct weft_request request(enum weft_op op, weft_qp qp, void *buffer, uint32_t bytes)
{
	struct weft_request made;

	memset(&made, 0, sizeof(made));
	made.op = op;
	made.qp = qp;
	made.buffer = buffer;
	made.length_bytes = bytes;
	return made;
}

int main(void)
{
	static struct weft_context_attr attr;
	static struct weft_context_info info;
	uint64_t counter = 0, key = 0, forty = 40, two = 2, fetched = 0;
	struct weft_mr_attr memory = {sizeof(memory), &counter, sizeof(counter),
				      WEFT_ACCESS_WRITE | WEFT_ACCESS_ATOMIC};
	struct weft_mr *region;
	weft_qp client;

	attr.struct_bytes = sizeof(attr);
	attr.address = "127.0.0.1:0";
	info.struct_bytes = sizeof(info);
	CHECK(weft_context_open(&attr, &ctx));
	CHECK(weft_context_query(ctx, &info));
	CHECK(weft_channel_open(ctx, NULL, &channel));
	CHECK(weft_mr_register(ctx, &memory, &region));
	CHECK(weft_listen(channel));
	CHECK(weft_connect(channel, info.address, NULL, &client));
	weft_qp server = await(WEFT_EVENT_REQUEST).qp;
	CHECK(weft_accept(channel, server, NULL));

	/* The server sends the key to its counter. */
	uint64_t counter_key = weft_mr_key(region);
	struct weft_request work[2] = {request(WEFT_OP_RECV, client, &key, sizeof(key)),
				       request(WEFT_OP_SEND, server, &counter_key, sizeof(key))};
	if (weft_post(channel, work, 2) != 2)
		errx(1, "can't post the message");
	await(WEFT_OP_RECV);

	/* The client writes 40 there and adds 2. A QP keeps them in order. */
	work[0] = request(WEFT_OP_WRITE, client, &forty, sizeof(forty));
	work[1] = request(WEFT_OP_ATOMIC, client, &fetched, sizeof(fetched));
	work[0].key = work[1].key = key;
	work[1].atomic_op = WEFT_ATOMIC_SUM;
	work[1].atomic_type = WEFT_UINT64;
	work[1].operand = &two;
	if (weft_post(channel, work, 2) != 2)
		errx(1, "can't post the write and the fetch-add");
	await(WEFT_OP_ATOMIC);

	weft_context_close(ctx);
	printf("fetched %d, and the counter is now %d\n", (int)fetched, (int)counter);
	return fetched == 40 && counter == 42 ? 0 : 1;
}
