/* SPDX-License-Identifier: BSD-3-Clause */

/* Sends, and the three kinds of receive. */
#include "common/harness.h"

TEST(a_receive_says_where_its_message_is_and_how_long)
{
	struct pair p = pair_open();
	char *landed = blank(100);

	POST(p.server, RECV(landed, 100), .id = UINT64_MAX);
	CHECK_EQ(RUN(p.client, SEND("message", 8), .id = UINT64_MAX - 1).length_bytes, 8);
	struct weft_completion c = EXPECT(p.server, WEFT_OP_RECV, UINT64_MAX, 0);

	CHECK(c.buffer == landed);
	CHECK_EQ(c.length_bytes, 8);
	CHECK_EQ(c.flags, 0);
	CHECK(is_blank(landed + 8, 92));
}

TEST(a_send_carries_64_bits_of_immediate_data)
{
	static const size_t sizes[] = {0, 8, 50000};
	struct pair p = pair_open();
	const uint8_t *data = noise(50000);
	uint8_t *landed = blank(50000);

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		uint64_t immediate = UINT64_C(0xfedcba9876543210) * i;

		POST(p.server, RECV(landed, 50000));
		RUN(p.client, SEND(data, sizes[i]), .flags = WEFT_IMMEDIATE,
		    .immediate = immediate);
		struct weft_completion c = EXPECT(p.server, WEFT_OP_RECV, 0, 0);

		CHECK_EQ(c.flags, WEFT_IMMEDIATE);
		CHECK_EQ(c.immediate, immediate);
		CHECK_EQ(c.length_bytes, sizes[i]);
		CHECK_BYTES(landed, data, sizes[i]);
	}
}

TEST(a_message_longer_than_the_receive_fails_and_the_receive_stays)
{
	struct pair p = pair_open();
	const uint8_t *data = noise(50000);
	uint8_t *landed = blank(50000);

	POST(p.server, RECV(landed, 100), .id = 1);
	REFUSED(p.client, -EMSGSIZE, SEND(data, 101));
	REFUSED(p.client, -EMSGSIZE, SEND(data, 50000));
	CHECK(is_blank(landed, 50000));
	RUN(p.client, SEND(data, 100));
	EXPECT(p.server, WEFT_OP_RECV, 1, 0);
	CHECK_BYTES(landed, data, 100);
}

TEST(a_receive_that_asks_to_cuts_a_long_message_short)
{
	static const size_t sizes[][2] = {{0, 1}, {100, 101}, {100, 500000}, {200001, 500000}};
	struct pair p = pair_open();
	const uint8_t *data = noise(500000);

	for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
		const size_t room = sizes[i / 2][0];
		const size_t bytes = sizes[i / 2][1];
		uint8_t *landed = blank(bytes);

		POST(p.server, .op = i % 2 ? WEFT_OP_RECV_MULTI : WEFT_OP_RECV, .buffer = landed,
		     .length_bytes = (uint32_t)room, .flags = WEFT_TRUNCATE, .id = i);
		RUN(p.client, SEND(data, bytes));
		CHECK_EQ(EXPECT(p.server, WEFT_OP_RECV, i, -EMSGSIZE).length_bytes, bytes);
		if (i % 2)
			EXPECT(p.server, WEFT_OP_RECV_MULTI, i, 0);
		CHECK_BYTES(landed, data, room);
		CHECK(is_blank(landed + room, bytes - room));
	}
}

TEST(cancelling_gives_back_a_multi_message_receive_that_is_in_use)
{
	struct pair p = pair_open();

	POST(p.server, .op = WEFT_OP_RECV_MULTI, .buffer = blank(100), .length_bytes = 100);
	RUN(p.client, SEND("message", 8));
	EXPECT(p.server, WEFT_OP_RECV, 0, 0);
	CHECK_ERROR(weft_cancel(p.server.channel->raw, p.server.qp, 0), -EBUSY);
	EXPECT(p.server, WEFT_OP_RECV_MULTI, 0, 0);
}

TEST(inline_payloads_are_copied_at_the_post)
{
	struct pair p = pair_open();
	const uint8_t *data = noise(WEFT_MAX_INLINE_BYTES);
	uint8_t scratch[WEFT_MAX_INLINE_BYTES];
	uint8_t *landed = blank(WEFT_MAX_INLINE_BYTES);

	/* With no receive posted yet, each is sent again long after the post. */
	for (size_t bytes = 0; bytes <= WEFT_MAX_INLINE_BYTES; bytes++) {
		POST(p.client, SEND(memcpy(scratch, data, bytes), bytes), .id = bytes,
		     .flags = WEFT_INLINE | WEFT_IMMEDIATE, .immediate = bytes);
		memset(scratch, 0, sizeof(scratch));
	}
	EXPECT_NOTHING(p.client);
	for (size_t bytes = 0; bytes <= WEFT_MAX_INLINE_BYTES; bytes++)
		POST(p.server, RECV(blank(bytes), bytes));
	for (size_t bytes = 0; bytes <= WEFT_MAX_INLINE_BYTES; bytes++) {
		struct weft_completion c = EXPECT(p.server, WEFT_OP_RECV, 0, 0);

		CHECK_EQ(c.immediate, bytes);
		CHECK_BYTES(c.buffer, data, bytes);
		EXPECT(p.client, WEFT_OP_SEND, bytes, 0);
	}

	memcpy(scratch, data, sizeof(scratch));
	POST(p.client, .op = WEFT_OP_SEND, .flags = WEFT_INLINE, .iov_count = 2,
	     .iov = (struct iovec[]){{scratch, 56}, {scratch + 56, 200}});
	memset(scratch, 0, sizeof(scratch));
	RUN(p.server, RECV(landed, WEFT_MAX_INLINE_BYTES));
	EXPECT(p.client, WEFT_OP_SEND, 0, 0);
	CHECK_BYTES(landed, data, WEFT_MAX_INLINE_BYTES);
}

TEST(quiet_requests_give_their_slots_back_with_no_completion)
{
	enum {
		COUNT = 200
	};
	struct pair p = join(CHANNEL(&client, .request_depth = 16), CHANNEL(&server));
	uint64_t *landed = blank(COUNT * sizeof(*landed));

	for (uint64_t i = 0; i < COUNT; i++)
		POST(p.server, RECV(&landed[i], 8), .id = i);
	for (uint64_t i = 0; i < COUNT; i++)
		POST(p.client, SEND(&i, 8), .flags = WEFT_QUIET | WEFT_INLINE);
	for (uint64_t i = 0; i < COUNT; i++) {
		EXPECT(p.server, WEFT_OP_RECV, i, 0);
		CHECK_EQ(landed[i], i);
	}
	EXPECT_NOTHING(p.client);
}

TEST(requests_that_promise_more_leave_with_the_next_poll)
{
	enum {
		COUNT = 400,
		BYTES = 100
	};
	struct pair p = pair_open();
	const uint8_t *data = noise((size_t)COUNT * BYTES);
	uint8_t *landed = blank((size_t)COUNT * BYTES);

	for (size_t i = 0; i < COUNT; i++)
		POST(p.server, RECV(landed + i * BYTES, BYTES), .id = i);
	CHECK_WORKS(pair_beside(p));
	for (size_t i = 0; i < COUNT; i++)
		POST(p.client, SEND(data + i * BYTES, BYTES), .id = i, .flags = WEFT_MORE);
	for (size_t i = 0; i < COUNT; i++) {
		EXPECT(p.client, WEFT_OP_SEND, i, 0);
		EXPECT(p.server, WEFT_OP_RECV, i, 0);
	}
	CHECK_BYTES(landed, data, (size_t)COUNT * BYTES);
}

TEST(one_post_takes_requests_and_receives_for_several_qps)
{
	struct pair a = pair_open();
	struct pair b = pair_beside(a);
	char *landed = blank(32);
	const struct weft_request from_server[] = {
		{RECV(landed, 8), .qp = a.server.qp, .id = 1},
		{SEND("reply b", 8), .qp = b.server.qp, .id = 2},
		{RECV(landed + 8, 8), .qp = b.server.qp, .id = 3},
		{RECV(landed + 16, 8), .qp = a.server.qp, .id = 4},
	};
	const struct weft_request from_client[] = {
		{SEND("first a", 8), .qp = a.client.qp, .flags = WEFT_QUIET},
		{SEND("first b", 8), .qp = b.client.qp, .flags = WEFT_QUIET},
		{RECV(landed + 24, 8), .qp = b.client.qp, .id = 5},
		{SEND("later a", 8), .qp = a.client.qp, .id = 6},
	};

	CHECK_EQ(post_batch(a.server.channel, from_server, 0), 0);
	CHECK_EQ(post_batch(a.server.channel, from_server, 4), 4);
	CHECK_EQ(post_batch(a.client.channel, from_client, 4), 4);
	EXPECT(a.server, WEFT_OP_RECV, 1, 0);
	EXPECT(b.server, WEFT_OP_SEND, 2, 0);
	EXPECT(b.server, WEFT_OP_RECV, 3, 0);
	EXPECT(a.server, WEFT_OP_RECV, 4, 0);
	EXPECT(b.client, WEFT_OP_RECV, 5, 0);
	EXPECT(a.client, WEFT_OP_SEND, 6, 0);
	CHECK_BYTES(landed, "first a\0first b\0later a\0reply b", 32);
}

enum {
	SHARERS = 4
};

/* Connections whose server ends share the returned queue, each with its own pair for a context. */
static struct end share(struct pair *pairs)
{
	struct channel *from = CHANNEL(&client);
	struct end queue = shared_receives(CHANNEL(&server), pairs + SHARERS);

	for (size_t i = 0; i < SHARERS; i++)
		pairs[i] = join_with(from, NULL, queue.channel,
				     QP_ATTR(.shared_receives = queue.qp, .context = &pairs[i]));
	return queue;
}

TEST(a_shared_queue_serves_all_its_qps_even_one_receive_at_a_time)
{
	enum {
		EACH = 8,
		BYTES = 12000
	};
	struct pair pairs[SHARERS];
	struct end queue = share(pairs);
	const uint8_t *data = noise((size_t)SHARERS * EACH + BYTES);
	uint8_t *landed = blank(BYTES);
	size_t arrived[SHARERS] = {0};

	for (size_t n = 0; n < (size_t)SHARERS * EACH; n++)
		POST(pairs[n / EACH].client, SEND(data + n, BYTES), .id = n);
	for (size_t id = 0; id < (size_t)SHARERS * EACH; id++) {
		POST(queue, RECV(landed, BYTES), .id = id);
		struct weft_completion c = EXPECT(any_qp(queue.channel), WEFT_OP_RECV, id, 0);
		const struct pair *pair = c.context;
		size_t n = (size_t)(pair - pairs) * EACH + arrived[pair - pairs]++;

		CHECK_EQ(c.qp, pair->server.qp);
		CHECK_BYTES(landed, data + n, BYTES);
		EXPECT(pair->client, WEFT_OP_SEND, n, 0);
	}
}

TEST(a_receive_that_names_a_source_takes_only_its_messages)
{
	struct pair pairs[SHARERS];
	struct end queue = share(pairs);
	char *landed = blank(8);

	/* Receives first: the oldest that suits takes a message. */
	POST(queue, RECV(landed, 8), .id = 1, .from = &pairs[0]);
	POST(queue, RECV(landed, 8), .id = 2, .from = &pairs[1]);
	POST(queue, RECV(landed, 8), .id = 3);
	for (uint64_t id = 2; id <= 3; id++) {
		RUN(pairs[1].client, SEND("second", 7));
		EXPECT(pairs[1].server, WEFT_OP_RECV, id, 0);
	}

	/* Messages first: a receive wakes its source, though another has waited longer. */
	POST(pairs[1].client, SEND("second", 7));
	EXPECT_NOTHING(pairs[1].client);
	POST(pairs[2].client, SEND("third", 6));
	EXPECT_NOTHING(pairs[2].client);
	POST(queue, RECV(landed, 8), .id = 4, .from = &pairs[2]);
	EXPECT(pairs[2].server, WEFT_OP_RECV, 4, 0);
	EXPECT(pairs[2].client, WEFT_OP_SEND, 0, 0);
	CHECK_BYTES(landed, "third", 6);

	POST(queue, RECV(landed, 8), .id = 5);
	EXPECT(pairs[1].server, WEFT_OP_RECV, 5, 0);
	EXPECT(pairs[1].client, WEFT_OP_SEND, 0, 0);
	RUN(pairs[0].client, SEND("first", 6));
	EXPECT(pairs[0].server, WEFT_OP_RECV, 1, 0);
	CHECK_BYTES(landed, "first", 6);
}

TEST(a_shared_queue_outlasts_its_qps_and_ends_its_receives_when_closed)
{
	struct pair pairs[SHARERS];
	struct end queue = share(pairs);

	POST(queue, RECV(blank(8), 8), .id = 1);
	POST(queue, RECV(blank(8), 8), .id = 2);
	CHECK_OK(weft_cancel(queue.channel->raw, queue.qp, 2));
	CHECK(EXPECT(queue, WEFT_OP_RECV, 2, -ECANCELED).context == pairs + SHARERS);
	for (size_t i = 0; i < SHARERS; i++) {
		CHECK_ERROR(weft_close(queue.channel->raw, queue.qp, 0), -EBUSY);
		pair_abort(pairs[i]);
	}
	EXPECT_NOTHING(queue);

	CHECK_OK(weft_close(queue.channel->raw, queue.qp, 0));
	EXPECT(queue, WEFT_OP_RECV, 1, -ECANCELED);
	struct weft_completion closed = NEXT(queue, EVENTS);

	CHECK_EQ(closed.op, WEFT_EVENT_CLOSED);
	CHECK(closed.context == pairs + SHARERS);
}

TEST(a_shared_queue_is_not_held_up_by_a_qp_that_closes_while_it_waits)
{
	struct pair pairs[SHARERS];
	struct end queue = share(pairs);
	char *landed = blank(8);

	for (size_t i = 0; i < SHARERS; i++) {
		POST(pairs[i].client, SEND(i == SHARERS - 1 ? "patient" : "gave up", 8));
		EXPECT_NOTHING(pairs[i].client);
	}
	AWAIT(weft_cancel(pairs[0].client.channel->raw, pairs[0].client.qp, 0) == 0);
	pair_abort(pairs[1]);
	pair_abort(pairs[2]);
	POST(queue, RECV(landed, 8), .id = 1);
	EXPECT(pairs[SHARERS - 1].server, WEFT_OP_RECV, 1, 0);
	CHECK_BYTES(landed, "patient", 8);
	for (size_t i = 0; i < SHARERS; i++)
		EXPECT(pairs[i].client, WEFT_OP_SEND, 0, i == SHARERS - 1 ? 0 : -ECANCELED);
}

TEST(a_queue_completes_what_it_does_not_take_with_enotconn)
{
	struct pair pairs[SHARERS];
	struct end queue = share(pairs);

	POST(queue, SEND("nowhere", 8), .id = 1);
	EXPECT(queue, WEFT_OP_SEND, 1, -ENOTCONN);
	POST(pairs[0].server, RECV(blank(8), 8), .id = 2);
	EXPECT(pairs[0].server, WEFT_OP_RECV, 2, -ENOTCONN);
}

TEST(a_connecting_qp_may_use_a_shared_queue)
{
	struct end queue = shared_receives(CHANNEL(&client), NULL);
	struct pair p = join_with(queue.channel, QP_ATTR(.shared_receives = queue.qp),
				  CHANNEL(&server), NULL);

	POST(queue, RECV(blank(8), 8), .id = 1);
	RUN(p.server, SEND("message", 8));
	CHECK_BYTES(EXPECT(p.client, WEFT_OP_RECV, 1, 0).buffer, "message", 8);
}

TEST(a_multi_message_buffer_is_released_at_its_minimum_or_when_a_message_does_not_fit)
{
	struct pair p = pair_open();
	const uint8_t *data = noise(100);
	uint8_t *buffers = blank(200);

	POST(p.server, RECV_MULTI(buffers, 100, 44), .id = 1);
	POST(p.server, RECV_MULTI(buffers + 104, 96, 0), .id = 2);
	RUN(p.client, SEND(data, 50));
	CHECK(EXPECT(p.server, WEFT_OP_RECV, 1, 0).buffer == buffers);
	EXPECT_NOTHING(p.server);
	RUN(p.client, SEND(data, 1), .flags = WEFT_IMMEDIATE, .immediate = 7);
	struct weft_completion second = EXPECT(p.server, WEFT_OP_RECV, 1, 0);

	CHECK(second.buffer == buffers + 56);
	CHECK_EQ(second.flags, WEFT_MULTI | WEFT_IMMEDIATE);
	CHECK_EQ(second.immediate, 7);
	CHECK(EXPECT(p.server, WEFT_OP_RECV_MULTI, 1, 0).buffer == buffers);

	RUN(p.client, SEND(data, 60));
	EXPECT(p.server, WEFT_OP_RECV, 2, 0);
	POST(p.client, SEND(data, 60), .id = 3);
	EXPECT(p.server, WEFT_OP_RECV_MULTI, 2, 0);
	CHECK(is_blank(buffers + 164, 36));
	CHECK_BYTES(RUN(p.server, RECV(blank(60), 60)).buffer, data, 60);
	EXPECT(p.client, WEFT_OP_SEND, 3, 0);
}

TEST(a_message_longer_than_an_empty_multi_message_buffer_fails)
{
	struct pair p = pair_open();

	POST(p.server, RECV_MULTI(blank(64), 64, 1), .id = 1);
	REFUSED(p.client, -EMSGSIZE, SEND(noise(65), 65));
	RUN(p.client, SEND(noise(64), 64));
	EXPECT(p.server, WEFT_OP_RECV, 1, 0);
	EXPECT(p.server, WEFT_OP_RECV_MULTI, 1, 0);
}

TEST(long_messages_of_several_qps_interleave_in_a_shared_multi_message_buffer)
{
	enum {
		EACH = 3,
		BYTES = 100000,
		COUNT = SHARERS * EACH
	};
	struct pair pairs[SHARERS];
	struct end queue = share(pairs);
	const uint8_t *data = noise(COUNT + BYTES);

	POST(queue, RECV_MULTI(blank((size_t)COUNT * BYTES), COUNT * BYTES, 1), .id = 1);
	for (size_t n = 0; n < COUNT; n++)
		POST(pairs[n % SHARERS].client, SEND(data + n, BYTES), .id = n,
		     .flags = WEFT_IMMEDIATE, .immediate = n);
	for (size_t n = 0; n < COUNT; n++) {
		struct weft_completion c = EXPECT(any_qp(queue.channel), WEFT_OP_RECV, 1, 0);

		CHECK_EQ(c.qp, pairs[c.immediate % SHARERS].server.qp);
		CHECK_BYTES(c.buffer, data + c.immediate, BYTES);
		EXPECT(pairs[n % SHARERS].client, WEFT_OP_SEND, n, 0);
	}
	EXPECT(any_qp(queue.channel), WEFT_OP_RECV_MULTI, 1, 0);
}
