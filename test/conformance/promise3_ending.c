/* SPDX-License-Identifier: BSD-3-Clause */

/* Promise 3: one ending for everything. The harness also counts endings in every other test. */
#include <sys/mman.h>

#include "common/harness.h"

enum {
	EACH = 8,
	BYTES = 64 * 1024,
	TOTAL = 4 * EACH * BYTES
};

/* Work of every kind that can't finish, because the first send has no receive. */
static uint8_t *post_stuck_work(struct pair p)
{
	struct region *region = region_open(BYTES);
	uint8_t *buffers = pages(TOTAL);
	uint8_t *at = buffers;

	for (uint64_t i = 0; i < EACH; i++, at += (size_t)4 * BYTES) {
		POST(p.client, SEND(at, BYTES), .id = i);
		POST(p.client, WRITE(at + BYTES, BYTES, region->key, 0), .id = i,
		     .flags = WEFT_QUIET);
		POST(p.client, READ(at + (size_t)2 * BYTES, BYTES, region->key, 0), .id = i);
		POST(p.client, FETCH_ADD(at + (size_t)2 * BYTES, 1, region->key, 0), .id = i);
		POST(p.client, RECV(at + (size_t)3 * BYTES, BYTES), .id = i);
	}
	return buffers;
}

static void expect_stuck_work_to_end(struct pair p, uint8_t *buffers, int status)
{
	for (uint64_t i = 0; i < EACH; i++) {
		EXPECT(p.client, WEFT_OP_SEND, i, status);
		EXPECT(p.client, WEFT_OP_WRITE, i, status);
		EXPECT(p.client, WEFT_OP_READ, i, status);
		EXPECT(p.client, WEFT_OP_ATOMIC, i, status);

		struct weft_completion receive = NEXT(p.client, ARRIVALS);

		CHECK_EQ(receive.id, i);
		CHECK(receive.status == status || receive.status == -ECANCELED);
	}
	/* From here on, touching a buffer is a crash. */
	CHECK(is_blank(buffers, TOTAL));
	CHECK_EQ(mprotect(buffers, TOTAL, PROT_NONE), 0);
}

static void expect_stuck_work_and_qp_to_end(struct pair p, uint8_t *buffers, int status)
{
	expect_stuck_work_to_end(p, buffers, status);
	EXPECT_CLOSED(p.client, status);
	EXPECT_NOTHING(p.client);
}

TEST(an_abort_ends_every_request_and_receive)
{
	struct pair p = pair_open();
	uint8_t *buffers = post_stuck_work(p);

	CHECK_OK(weft_close(p.client.channel->raw, p.client.qp, 0));
	expect_stuck_work_and_qp_to_end(p, buffers, -ECANCELED);
	EXPECT_CLOSED(p.server, -ECONNRESET);
}

TEST(the_peers_abort_ends_every_request_and_receive)
{
	struct pair p = pair_open();
	uint8_t *buffers = post_stuck_work(p);

	CHECK_OK(weft_close(p.server.channel->raw, p.server.qp, 0));
	expect_stuck_work_and_qp_to_end(p, buffers, -ECONNRESET);
	EXPECT_CLOSED(p.server, -ECANCELED);
}

TEST(a_draining_close_aborts_at_its_deadline)
{
	const uint32_t drain_ms = scaled_ms(50);
	struct pair p = pair_open();
	uint8_t *buffers = post_stuck_work(p);
	uint64_t start_ns = now_ns();

	CHECK_OK(weft_close(p.client.channel->raw, p.client.qp, drain_ms));
	EXPECT_CLOSED(p.server, -ECONNRESET);
	CHECK_GE(ms_since(start_ns), drain_ms - 1);
	CHECK_LE(ms_since(start_ns), drain_ms + scaled_ms(2000));
	expect_stuck_work_and_qp_to_end(p, buffers, -ETIMEDOUT);
}

TEST(a_peers_death_ends_every_request_and_receive)
{
	uint32_t timeout_ms = use_short_timeout();

	server.tapped = true;
	struct pair p = pair_open();

	host_silence(&server);
	uint64_t start_ns = now_ns();

	expect_stuck_work_and_qp_to_end(p, post_stuck_work(p), -ETIMEDOUT);
	CHECK_LE(ms_since(start_ns), timeout_ms + scaled_ms(1000));
	EXPECT_CLOSED(p.server, -ETIMEDOUT);
}

TEST(an_abort_frees_the_buffers_with_no_answer_from_the_peer)
{
	server.tapped = true;
	struct pair p = pair_open();

	host_silence(&server);
	uint8_t *buffers = post_stuck_work(p);
	uint64_t start_ns = now_ns();

	CHECK_OK(weft_close(p.client.channel->raw, p.client.qp, 0));
	expect_stuck_work_to_end(p, buffers, -ECANCELED);
	CHECK_LE(ms_since(start_ns), scaled_ms(2000));

	tap_cut(server.tap, false, false);
	EXPECT_CLOSED(p.client, -ECANCELED);
	EXPECT_CLOSED(p.server, -ECONNRESET);
}

/* Every kind of transfer is under way, in both directions, when the client aborts. */
TEST(nothing_is_touched_after_the_last_event)
{
	const size_t bytes = 8 * MIB;
	struct pair p = pair_open();
	uint8_t *here = pages(3 * bytes);
	struct region *local = region_at(&client, here + 2 * bytes, bytes, ALL_RIGHTS);
	uint8_t *there = pages(2 * bytes);
	struct region *remote = region_at(&server, there, bytes, ALL_RIGHTS);
	uint64_t packets = host_stats(&client).rx_packets;
	struct weft_completion c;

	POST(p.server, RECV(there + bytes, bytes));
	POST(p.server, WRITE(noise(bytes), bytes, local->key, 0));
	POST(p.client, READ(here, bytes, remote->key, 0), .flags = WEFT_RELAXED);
	POST(p.client, SEND(here + bytes, bytes));
	AWAIT(host_stats(&client).rx_packets > packets + 20);
	CHECK_OK(weft_close(p.client.channel->raw, p.client.qp, 0));
	EXPECT_CLOSED(p.client, -ECANCELED);
	CHECK_EQ(mprotect(here, 3 * bytes, PROT_NONE), 0);
	EXPECT_CLOSED(p.server, -ECONNRESET);
	CHECK_EQ(mprotect(there, 2 * bytes, PROT_NONE), 0);

	CHECK(take(p.client, REQUESTS, &c) && take(p.client, REQUESTS, &c));
	CHECK(take(p.server, REQUESTS, &c) && take(p.server, ARRIVALS, &c));
	CHECK_WORKS(pair_beside(p));
}

TEST(cancel_ends_a_waiting_receive)
{
	struct pair p = pair_open();
	uint8_t *buffers = blank(24);

	for (uint64_t i = 0; i < 3; i++)
		POST(p.server, RECV(buffers + 8 * i, 8), .id = i);
	CHECK_OK(weft_cancel(p.server.channel->raw, p.server.qp, 1));
	CHECK_EQ(EXPECT(p.server, WEFT_OP_RECV, 1, -ECANCELED).flags & WEFT_MAYBE_EXECUTED, 0);
	CHECK_ERROR(weft_cancel(p.server.channel->raw, p.server.qp, 1), -ENOENT);

	RUN(p.client, SEND("message", 8));
	RUN(p.client, SEND("another", 8));
	EXPECT(p.server, WEFT_OP_RECV, 0, 0);
	EXPECT(p.server, WEFT_OP_RECV, 2, 0);
	CHECK(is_blank(buffers + 8, 8));
}

TEST(cancel_takes_the_oldest_with_that_id)
{
	struct pair p = pair_open();
	uint8_t *buffers = blank(16);

	POST(p.server, RECV(buffers, 8), .id = 7);
	POST(p.server, RECV(buffers + 8, 8), .id = 7);
	CHECK_OK(weft_cancel(p.server.channel->raw, p.server.qp, 7));
	EXPECT(p.server, WEFT_OP_RECV, 7, -ECANCELED);
	RUN(p.client, SEND("message", 8));
	CHECK(EXPECT(p.server, WEFT_OP_RECV, 7, 0).buffer == buffers + 8);
}

TEST(cancel_ends_a_send_that_found_no_receive)
{
	struct pair p = pair_open();
	struct region *region = region_open(8);
	char *landed = blank(8);

	POST(p.client, SEND("dropped", 8), .id = 1);
	POST(p.client, WRITE("dropped", 8, region->key, 0), .id = 2);
	POST(p.client, SEND("arrives", 8), .id = 3);
	/* Until the refusal is back, it may have started. */
	AWAIT(weft_cancel(p.client.channel->raw, p.client.qp, 2) == 0);
	EXPECT(p.client, WEFT_OP_WRITE, 2, -ECANCELED);
	CHECK_OK(weft_cancel(p.client.channel->raw, p.client.qp, 1));
	CHECK_EQ(EXPECT(p.client, WEFT_OP_SEND, 1, -ECANCELED).flags & WEFT_MAYBE_EXECUTED, 0);

	RUN(p.server, RECV(landed, 8));
	EXPECT(p.client, WEFT_OP_SEND, 3, 0);
	CHECK_BYTES(landed, "arrives", 8);
	CHECK(is_blank(region->bytes, 8));
}

TEST(a_cancelled_send_doesnt_hold_back_the_requests_behind_it)
{
	struct pair p = pair_open();
	struct region *region = region_open(8);

	POST(p.client, SEND("dropped", 8), .id = 1);
	POST(p.client, WRITE("written", 8, region->key, 0), .id = 2);
	AWAIT(weft_cancel(p.client.channel->raw, p.client.qp, 1) == 0);
	EXPECT(p.client, WEFT_OP_SEND, 1, -ECANCELED);
	EXPECT(p.client, WEFT_OP_WRITE, 2, 0);
	CHECK_BYTES(region->bytes, "written", 8);
}

TEST(cancel_fails_for_what_has_started)
{
	server.tapped = true;
	const size_t bytes = 8 * MIB;
	struct pair p = pair_open();
	const uint8_t *message = zeroed(bytes);
	uint8_t *landed = blank(bytes);
	struct region *region = region_open(8);

	POST(p.server, RECV(landed, bytes), .id = 1);
	tap_cut(server.tap, true, false);
	POST(p.client, WRITE("written", 8, region->key, 0), .id = 2, .flags = WEFT_IMMEDIATE);
	POST(p.client, SEND(message, bytes), .id = 3);
	EXPECT(p.server, WEFT_EVENT_WRITTEN, 0, 0);
	CHECK_ERROR(weft_cancel(p.client.channel->raw, p.client.qp, 2), -EBUSY);

	tap_cut(server.tap, false, false);
	EXPECT(p.client, WEFT_OP_WRITE, 2, 0);
	CHECK_ERROR(weft_cancel(p.client.channel->raw, p.client.qp, 2), -ENOENT);
	AWAIT(peek(landed) != BLANK);
	tap_cut(server.tap, true, true);
	int of_receive = weft_cancel(p.server.channel->raw, p.server.qp, 1);
	int of_send = weft_cancel(p.client.channel->raw, p.client.qp, 3);

	/* The engines may have finished while this thread was descheduled. */
	CHECK(of_receive == -EBUSY || (of_receive == -ENOENT && landed[bytes - 1] == 0));
	CHECK(of_send == -EBUSY || (of_send == -ENOENT && of_receive == -ENOENT));
	tap_cut(server.tap, false, false);
	EXPECT(p.server, WEFT_OP_RECV, 1, 0);
	EXPECT(p.client, WEFT_OP_SEND, 3, 0);
	CHECK_BYTES(landed, message, bytes);
}

TEST(cancel_tells_the_truth_when_it_races)
{
	enum {
		COUNT = 400
	};
	struct pair p = pair_open();
	struct region *region = region_open(COUNT * KIB);
	const uint8_t *data = noise(KIB);
	bool *cancelled = zeroed(COUNT);

	for (size_t i = 0; i < COUNT; i++)
		POST(p.client, WRITE(data, KIB, region->key, i * KIB), .id = i);
	for (size_t i = COUNT - 1; i > 3; i -= 3) {
		cancelled[i] = weft_cancel(p.client.channel->raw, p.client.qp, i) == 0;
		pump();
	}
	for (size_t i = 0; i < COUNT; i++) {
		struct weft_completion c = NEXT(p.client, REQUESTS);

		CHECK_EQ(c.status, cancelled[c.id] ? -ECANCELED : 0);
	}
	for (size_t i = 0; i < COUNT; i++)
		CHECK_EQ(is_blank(region->bytes + i * KIB, KIB), cancelled[i]);
}
