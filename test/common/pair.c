/* SPDX-License-Identifier: BSD-3-Clause */

/* Making connections. */
#include "harness.h"

int try_connect(struct channel *from, const char *address, const struct weft_qp_attr *attr,
		weft_qp *qp)
{
	/* Looking for a route happens in the caller's namespace. */
	host_enter(from->host);
	int error = weft_connect(from->raw, address, attr, qp);

	host_enter(NULL);
	return error;
}

struct end dial(struct channel *from, const char *address, const struct weft_qp_attr *attr)
{
	struct end end = {.channel = from};

	CHECK_OK(try_connect(from, address, attr, &end.qp));
	CHECK_NE(end.qp, 0);
	return end;
}

void check_connect_fails(struct channel *from, const char *address, int status, const char *cause)
{
	uint64_t start_ns = now_ns();
	struct weft_completion closed =
		expect(dial(from, address, NULL), WEFT_EVENT_CLOSED, 0, status);
	char text[256];

	CHECK_LE(ms_since(start_ns), scaled_ms(3000));
	CHECK_CONTAINS(weft_describe(from->host->ctx, &closed, text, sizeof(text)), address);
	CHECK_CONTAINS(text, cause);
}

struct end await_request(struct channel *listener)
{
	return (struct end){listener, expect(any_qp(listener), WEFT_EVENT_REQUEST, 0, 0).qp};
}

struct pair join_with(struct channel *from, const struct weft_qp_attr *connect_attr,
		      struct channel *to, const struct weft_qp_attr *accept_attr)
{
	struct pair pair;

	CHECK_OK(weft_listen(to->raw));
	pair.client = dial(from, to->host->info.address, connect_attr);
	pair.server = await_request(to);
	weft_listen_stop(to->raw);
	CHECK_OK(weft_accept(to->raw, pair.server.qp, accept_attr));
	expect(pair.client, WEFT_EVENT_CONNECTED, 0, 0);
	return pair;
}

struct pair join(struct channel *from, struct channel *to)
{
	return join_with(from, NULL, to, NULL);
}

struct pair pair_open(void)
{
	return join(CHANNEL(&client), CHANNEL(&server));
}

struct pair pair_beside(struct pair pair)
{
	return join(pair.client.channel, pair.server.channel);
}

void pair_abort(struct pair pair)
{
	CHECK_OK(weft_close(pair.client.channel->raw, pair.client.qp, 0));
	expect(pair.client, WEFT_EVENT_CLOSED, 0, -ECANCELED);
	expect(pair.server, WEFT_EVENT_CLOSED, 0, -ECONNRESET);
}

struct end shared_receives(struct channel *channel, void *context)
{
	struct end queue = {.channel = channel};

	CHECK_OK(weft_shared_receives_open(channel->raw, context, &queue.qp));
	return queue;
}

struct weft_qp_info qp_info(struct end end)
{
	struct weft_qp_info info = {.struct_bytes = sizeof(info)};

	CHECK_OK(weft_qp_query(end.channel->raw, end.qp, &info));
	return info;
}

static void check_carries(struct end from, struct end to, size_t bytes)
{
	enum {
		ID = 0x600d
	};
	const uint8_t *message = noise(bytes);
	uint8_t *landed = blank(bytes);

	post(to, (struct weft_request){RECV(landed, bytes), .id = ID});
	run(from, (struct weft_request){SEND(message, bytes), .id = ID}, 0);
	CHECK_EQ(expect(to, WEFT_OP_RECV, ID, 0).length_bytes, bytes);
	CHECK_BYTES(landed, message, bytes);
}

void check_works(struct pair pair)
{
	check_carries(pair.client, pair.server, 40);
	check_carries(pair.server, pair.client, 40);
}

void check_transfers(struct pair pair, size_t bytes)
{
	struct region *region = region_open(bytes);
	const uint8_t *data = noise(bytes);
	uint8_t *seen = blank(bytes);

	run(pair.client, (struct weft_request){WRITE(data, bytes, region->key, 0)}, 0);
	CHECK_BYTES(region->bytes, data, bytes);
	run(pair.client, (struct weft_request){READ(seen, bytes, region->key, 0)}, 0);
	CHECK_BYTES(seen, data, bytes);
	check_carries(pair.client, pair.server, bytes);
}
