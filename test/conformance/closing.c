/* SPDX-License-Identifier: BSD-3-Clause */

/* Draining, aborting and resuming. */
#include <sys/mman.h>

#include "common/harness.h"

static void drain(struct end end)
{
	CHECK_OK(weft_close(end.channel->raw, end.qp, scaled_ms(30000)));
}

TEST(a_drain_finishes_what_was_posted)
{
	const size_t bytes = 300 * KIB;
	struct pair p = pair_open();
	struct region *region = region_open(bytes);
	const uint8_t *data = noise(bytes);
	uint8_t *seen = blank(bytes);
	uint8_t *landed = blank(bytes);

	POST(p.client, RECV(blank(8), 8), .id = 1);
	POST(p.client, WRITE(data, bytes, region->key, 0), .id = 2);
	POST(p.client, READ(seen, bytes, region->key, 0), .id = 3);
	POST(p.client, SEND(data, bytes), .flags = WEFT_QUIET);
	drain(p.client);
	EXPECT(p.client, WEFT_OP_WRITE, 2, 0);
	EXPECT(p.client, WEFT_OP_READ, 3, 0);
	RUN(p.server, RECV(landed, bytes));

	EXPECT(p.client, WEFT_OP_RECV, 1, -ECANCELED);
	EXPECT_CLOSED(p.client, 0);
	EXPECT_CLOSED(p.server, 0);
	CHECK_BYTES(seen, data, bytes);
	CHECK_BYTES(landed, data, bytes);
}

TEST(a_drain_waits_for_the_accept)
{
	struct channel *to = CHANNEL(&server);
	struct region *region = region_open(8);

	CHECK_OK(weft_listen(to->raw));
	struct end hasty = dial(CHANNEL(&client), server.info.address, NULL);

	POST(hasty, WRITE("goodbye", 8, region->key, 0), .id = 1);
	drain(hasty);
	struct end accepted = await_request(to);

	CHECK_OK(weft_accept(to->raw, accepted.qp, NULL));
	EXPECT(hasty, WEFT_EVENT_CONNECTED, 0, 0);
	EXPECT(hasty, WEFT_OP_WRITE, 1, 0);
	EXPECT_CLOSED(hasty, 0);
	EXPECT_CLOSED(accepted, 0);
	CHECK_BYTES(region->bytes, "goodbye", 8);
}

TEST(both_ends_may_close_at_once)
{
	struct pair first = pair_open();

	for (uint32_t round = 0; round < 8; round++) {
		struct pair p = pair_beside(first);

		CHECK_OK(weft_close(p.client.channel->raw, p.client.qp, round & 1 ? 1000 : 0));
		/* The other end's close may have got here first. */
		int error = weft_close(p.server.channel->raw, p.server.qp, round & 2 ? 1000 : 0);

		CHECK(error == 0 || error == -EBADF);
		CHECK_EQ(NEXT(p.client, EVENTS).op, WEFT_EVENT_CLOSED);
		CHECK_EQ(NEXT(p.server, EVENTS).op, WEFT_EVENT_CLOSED);
	}
	CHECK_WORKS(first);
}

TEST(a_near_deadline_never_waits_behind_a_far_one)
{
	/* In seconds from now, unless near; each near one has to find its place among the rest. */
	static const uint32_t far_s[] = {900, 0, 700, 800, 0, 0, 600, 1000, 0};
	enum {
		COUNT = sizeof(far_s) / sizeof(far_s[0])
	};
	struct pair pairs[COUNT] = {pair_open()};

	for (size_t i = 1; i < COUNT; i++)
		pairs[i] = pair_beside(pairs[0]);
	for (size_t i = 0; i < COUNT; i++) {
		POST(pairs[i].client, SEND("waiting", 8));
		CHECK_OK(weft_close(pairs[i].client.channel->raw, pairs[i].client.qp,
				    far_s[i] != 0 ? far_s[i] * 1000 : 20));
	}
	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < COUNT; i++) {
			struct end end = pairs[i].client;

			if ((far_s[i] != 0) != round)
				continue;
			if (far_s[i] != 0)
				CHECK_OK(weft_close(end.channel->raw, end.qp, 1));
			EXPECT(end, WEFT_OP_SEND, 0, -ETIMEDOUT);
			EXPECT_CLOSED(end, -ETIMEDOUT);
			EXPECT_CLOSED(pairs[i].server, -ECONNRESET);
		}
	}
}

TEST(a_second_close_only_brings_the_deadline_nearer)
{
	struct pair p = pair_open();
	struct pair other = pair_beside(p);

	POST(p.client, SEND("waiting", 8), .id = 1);
	CHECK_OK(weft_close(p.client.channel->raw, p.client.qp, UINT32_MAX));
	EXPECT_NOTHING(p.client);
	CHECK_OK(weft_close(p.client.channel->raw, p.client.qp, 1));
	EXPECT(p.client, WEFT_OP_SEND, 1, -ETIMEDOUT);
	EXPECT_CLOSED(p.client, -ETIMEDOUT);
	EXPECT_CLOSED(p.server, -ECONNRESET);

	POST(other.client, SEND("waiting", 8), .id = 2);
	CHECK_OK(weft_close(other.client.channel->raw, other.client.qp, scaled_ms(50)));
	int error = weft_close(other.client.channel->raw, other.client.qp, UINT32_MAX);

	CHECK(error == 0 || error == -EBADF);
	EXPECT(other.client, WEFT_OP_SEND, 2, -ETIMEDOUT);
	EXPECT_CLOSED(other.client, -ETIMEDOUT);
	EXPECT_CLOSED(other.server, -ECONNRESET);
}

TEST(a_post_to_a_closing_qp_completes_with_enotconn)
{
	struct pair p = pair_open();

	POST(p.client, SEND("in time", 8), .id = 1);
	drain(p.client);
	POST(p.client, SEND("belated", 8), .id = 2);
	RUN(p.server, RECV(blank(8), 8));
	for (int i = 0; i < 2; i++) {
		struct weft_completion c = NEXT(p.client, REQUESTS);

		CHECK_EQ(c.status, c.id == 1 ? 0 : -ENOTCONN);
	}
	EXPECT_CLOSED(p.client, 0);
	EXPECT_CLOSED(p.server, 0);
}

TEST(a_stale_handle_never_reaches_a_later_qp)
{
	struct pair old = pair_open();
	struct region *region = region_open(8);

	pair_abort(old);
	AWAIT(host_stats(&client).qps == 0 && host_stats(&server).qps == 0);
	struct pair successor = pair_beside(old);

	POST(old.client, WRITE("strayed", 8, region->key, 0), .id = 1, .flags = WEFT_QUIET);
	POST(old.server, RECV(blank(8), 8), .id = 2);
	CHECK_EQ(EXPECT(old.client, WEFT_OP_WRITE, 1, -ENOTCONN).flags & WEFT_MAYBE_EXECUTED, 0);
	EXPECT(old.server, WEFT_OP_RECV, 2, -ENOTCONN);
	CHECK_ERROR(weft_close(old.client.channel->raw, old.client.qp, 0), -EBADF);
	CHECK_WORKS(successor);
	CHECK(is_blank(region->bytes, 8));
}

TEST(a_post_before_the_accept_completes_with_enotconn)
{
	struct channel *to = CHANNEL(&server);

	CHECK_OK(weft_listen(to->raw));
	struct pair p = {.client = dial(CHANNEL(&client), server.info.address, NULL)};

	p.server = await_request(to);
	POST(p.server, SEND("hurried", 8), .id = 1);
	EXPECT(p.server, WEFT_OP_SEND, 1, -ENOTCONN);
	CHECK_OK(weft_accept(to->raw, p.server.qp, NULL));
	EXPECT(p.client, WEFT_EVENT_CONNECTED, 0, 0);
	CHECK_WORKS(p);
}

TEST(aborting_a_channel_ends_all_that_is_on_it_and_stops_listening)
{
	struct channel *from = CHANNEL(&client);
	struct channel *channel = CHANNEL(&server);
	struct end shared = shared_receives(channel, NULL);
	struct pair pairs[] = {
		join(from, channel), join(from, channel),
		join_with(from, NULL, channel, QP_ATTR(.shared_receives = shared.qp))};

	CHECK_OK(weft_listen(channel->raw));
	POST(shared, RECV(blank(8), 8), .id = 9);
	for (uint64_t i = 0; i < 3; i++)
		POST(pairs[i].server, SEND("waiting", 8), .id = i);
	weft_channel_abort(channel->raw);

	for (uint64_t i = 0; i < 3; i++) {
		EXPECT(pairs[i].server, WEFT_OP_SEND, i, -ECANCELED);
		EXPECT_CLOSED(pairs[i].server, -ECANCELED);
		EXPECT_CLOSED(pairs[i].client, -ECONNRESET);
	}
	EXPECT(shared, WEFT_OP_RECV, 9, -ECANCELED);
	CHECK_EQ(NEXT(shared, EVENTS).op, WEFT_EVENT_CLOSED);
	EXPECT_CLOSED(dial(from, server.info.address, NULL), -ECONNREFUSED);
}

TEST(closing_a_channel_frees_its_buffers_at_once_and_tells_its_peers)
{
	const size_t bytes = 8 * MIB;
	struct pair p = pair_open();
	uint8_t *buffers = pages(2 * bytes);
	struct region *region = region_at(&client, zeroed(bytes), bytes, ALL_RIGHTS);

	CHECK_OK(weft_listen(p.server.channel->raw));
	struct end unanswered = dial(p.client.channel, server.info.address, NULL);

	await_request(p.server.channel);
	POST(p.server, READ(buffers, bytes, region->key, 0), .flags = WEFT_RELAXED);
	POST(p.server, SEND(buffers + bytes, bytes));
	AWAIT(peek(buffers) != BLANK);
	channel_close(p.server.channel);
	CHECK_EQ(mprotect(buffers, 2 * bytes, PROT_NONE), 0);

	EXPECT_CLOSED(p.client, -ECONNRESET);
	CHECK_NE(NEXT(unanswered, EVENTS).status, 0);
	CHECK_WORKS(join(p.client.channel, CHANNEL(&server)));
}

TEST(aborting_a_channel_finds_its_queues_among_those_of_another)
{
	if (setup.mode != WEFT_MODE_RING)
		skip("only for ring mode");

	struct channel *stays = CHANNEL(&client);
	struct channel *goes = CHANNEL(&client);
	struct end kept = shared_receives(stays, NULL);
	struct end reused = shared_receives(stays, NULL);
	struct end higher = shared_receives(goes, NULL);

	CHECK_OK(weft_close(stays->raw, reused.qp, 0));
	EXPECT_CLOSED(reused, 0);

	struct end lower = shared_receives(goes, NULL);

	weft_channel_abort(goes->raw);
	EXPECT_CLOSED(lower, 0);
	EXPECT_CLOSED(higher, 0);
	EXPECT_NOTHING(kept);
}

TEST(closing_a_context_closes_its_channels_and_regions)
{
	struct weft_channel_attr channel_attr = {sizeof(channel_attr), .mode = setup.mode};
	struct weft_mr_attr mr_attr = {sizeof(mr_attr), blank(8), 8, ALL_RIGHTS};
	struct channel *to = CHANNEL(&server);
	struct weft_channel *channel;
	struct weft_mr *mr;
	weft_qp qp;

	CHECK_OK(weft_listen(to->raw));
	CHECK_OK(weft_channel_open(client.ctx, &channel_attr, &channel));
	CHECK_OK(weft_mr_register(client.ctx, &mr_attr, &mr));
	host_enter(&client);
	CHECK_OK(weft_connect(channel, server.info.address, NULL, &qp));
	host_enter(NULL);
	struct end accepted = await_request(to);

	CHECK_OK(weft_accept(to->raw, accepted.qp, NULL));
	RUN(accepted, WRITE("written", 8, weft_mr_key(mr), 0));
	host_close(&client);
	EXPECT_CLOSED(accepted, -ECONNRESET);
}

TEST(a_failed_request_stops_its_qp_until_it_is_resumed)
{
	struct pair p = pair_open();
	struct region *region = region_open(8);

	POST(p.client, WRITE("refused", 8, region->key, 1), .id = 1);
	EXPECT(p.client, WEFT_OP_WRITE, 1, -EACCES);
	POST(p.client, WRITE("flushed", 8, region->key, 0), .id = 2);
	EXPECT(p.client, WEFT_OP_WRITE, 2, -ECANCELED);
	CHECK(is_blank(region->bytes, 8));
	CHECK_GE(host_stats(&server).refusals, 1);

	/* The other direction never stopped. */
	POST(p.client, RECV(blank(8), 8), .id = 3);
	RUN(p.server, SEND("reverse", 8));
	EXPECT(p.client, WEFT_OP_RECV, 3, 0);

	CHECK_OK(weft_resume(p.client.channel->raw, p.client.qp));
	RUN(p.client, WRITE("resumed", 8, region->key, 0));
	CHECK_BYTES(region->bytes, "resumed", 8);
}

TEST(resuming_a_healthy_qp_does_nothing)
{
	struct pair p = pair_open();
	struct region *counter = region_at(&server, zeroed(8), 8, ALL_RIGHTS);

	for (uint64_t i = 0; i < 20; i++) {
		POST(p.client, FETCH_ADD(NULL, 1, counter->key, 0), .id = i);
		CHECK_OK(weft_resume(p.client.channel->raw, p.client.qp));
	}
	for (uint64_t i = 0; i < 20; i++)
		EXPECT(p.client, WEFT_OP_ATOMIC, i, 0);
	CHECK_EQ(counter->words[0], 20);
}

TEST(a_failure_can_be_put_into_words_after_its_qp_is_gone)
{
	struct pair p = pair_open();
	struct weft_completion refused = REFUSED(p.client, -EACCES, WRITE("refused", 8, 0, 0));
	char text[256];
	char *tiny = blank(9);

	pair_abort(p);
	channel_close(p.client.channel);
	CHECK(weft_describe(client.ctx, &refused, text, sizeof(text)) == text);
	CHECK_CONTAINS(text, server.info.address);
	CHECK_CONTAINS(text, "write");
	CHECK_CONTAINS(text, "key");

	weft_describe(client.ctx, &refused, tiny, 8);
	CHECK_BYTES(tiny, text, 7);
	CHECK_EQ(tiny[7], '\0');
	CHECK(is_blank(tiny + 8, 1));
}
