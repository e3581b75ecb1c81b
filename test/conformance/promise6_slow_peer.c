/* SPDX-License-Identifier: BSD-3-Clause */

/* Promise 6: a slow peer is not an error. The "data" tests make it wait for several timeouts. */
#include "common/harness.h"

TEST(a_missing_receive_holds_back_that_qp_alone)
{
	struct pair slow = pair_open();
	struct pair other = pair_beside(slow);
	struct region *region = region_open(8);
	char *landed = blank(8);

	POST(slow.client, SEND("waiting", 8), .id = 1);
	POST(slow.client, WRITE("patient", 8, region->key, 0), .id = 2);
	for (int i = 0; i < 10; i++)
		CHECK_WORKS(other);
	EXPECT_NOTHING(slow.client);
	CHECK(is_blank(region->bytes, 8));

	RUN(slow.server, RECV(landed, 8));
	EXPECT(slow.client, WEFT_OP_SEND, 1, 0);
	EXPECT(slow.client, WEFT_OP_WRITE, 2, 0);
	CHECK_BYTES(landed, "waiting", 8);
	CHECK_BYTES(region->bytes, "patient", 8);
}

TEST(receives_that_trickle_in_lose_no_message)
{
	enum {
		COUNT = 100,
		BYTES = 3000
	};
	struct pair p = pair_open();
	const uint8_t *sent = noise((size_t)COUNT * BYTES);
	uint8_t *landed = blank(BYTES);

	for (size_t i = 0; i < COUNT; i++)
		POST(p.client, SEND(sent + i * BYTES, BYTES), .id = i);
	for (size_t i = 0; i < COUNT; i++) {
		RUN(p.server, RECV(landed, BYTES), .id = i);
		CHECK_BYTES(landed, sent + i * BYTES, BYTES);
		EXPECT(p.client, WEFT_OP_SEND, i, 0);
	}
}

static int post_until_full(struct end end)
{
	int count = 0;

	while (TRY_POST(end, SEND("waiting", 8)) == 1)
		count++;
	CHECK_EQ(TRY_POST(end, SEND("waiting", 8)), -EAGAIN);
	return count;
}

TEST(one_qp_takes_only_its_share_of_the_slots)
{
	struct pair first = join(CHANNEL(&client, .request_depth = 64), CHANNEL(&server));
	struct pair second = pair_beside(first);
	struct pair third = pair_beside(first);

	CHECK_EQ(post_until_full(first.client), 32);
	CHECK_EQ(post_until_full(second.client), 16);
	CHECK_WORKS(third);
}

TEST(a_channel_that_nobody_polls_never_stalls_its_flow)
{
	enum {
		COUNT = 200
	};
	struct pair noisy = join(CHANNEL(&client), CHANNEL(&server, .arrival_depth = 8));
	struct pair other = pair_beside(noisy);
	struct region *region = region_open(16);

	noisy.server.channel->paused = true;
	for (uint64_t i = 0; i < COUNT; i++)
		POST(noisy.client, WRITE("unheard", 8, region->key, 0), .id = i, .immediate = i,
		     .flags = WEFT_IMMEDIATE);
	for (int i = 0; i < 5; i++)
		RUN(other.client, FETCH_ADD(blank(8), 1, region->key, 8));

	/* Only what the arrival budget has room for can have been taken. */
	uint64_t done = 0;
	struct weft_completion c;

	while (take(noisy.client, REQUESTS, &c))
		done++;
	CHECK_LE(done, 8);

	noisy.server.channel->paused = false;
	for (uint64_t i = 0; i < COUNT; i++)
		CHECK_EQ(EXPECT(noisy.server, WEFT_EVENT_WRITTEN, 0, 0).immediate, i);
	for (uint64_t i = done; i < COUNT; i++)
		EXPECT(noisy.client, WEFT_OP_WRITE, i, 0);
}

TEST(a_small_request_does_not_wait_behind_another_qps_large_one)
{
	const size_t bytes = WEFT_MAX_MESSAGE_BYTES / 4;
	struct pair bulk = pair_open();
	struct pair small = pair_beside(bulk);
	struct region *region = region_at(&server, untouched(bytes), bytes, ALL_RIGHTS);

	POST(bulk.client, WRITE(untouched(bytes), bytes, region->key, 0));
	CHECK_WORKS(small);
	pair_abort(bulk);
	EXPECT(bulk.client, WEFT_OP_WRITE, 0, -ECANCELED);
}

TEST(transfers_finish_within_the_smallest_packet_budgets)
{
	enum {
		QPS = 4
	};
	const size_t bytes = 512 * KIB;

	client.attr.max_sent_packets = client.attr.max_held_packets = 64;
	server.attr = client.attr;
	struct pair pairs[QPS] = {pair_open()};
	struct region *region = region_open(QPS * bytes);
	const uint8_t *data = noise(QPS * bytes);
	uint8_t *seen = blank(QPS * bytes);

	for (size_t i = 1; i < QPS; i++)
		pairs[i] = pair_beside(pairs[0]);
	for (size_t i = 0, at = 0; i < QPS; i++, at += bytes) {
		POST(pairs[i].client, WRITE(data + at, bytes, region->key, at),
		     .flags = WEFT_QUIET);
		POST(pairs[i].client, READ(seen + at, bytes, region->key, at));
	}
	for (size_t i = 0; i < QPS; i++)
		EXPECT(pairs[i].client, WEFT_OP_READ, 0, 0);
	CHECK_BYTES(seen, data, QPS * bytes);
}

TEST(a_silent_peer_takes_only_its_share_of_the_packets)
{
	client.attr.max_sent_packets = 64;
	server.tapped = true;
	const size_t bytes = 4 * MIB;
	struct pair p = pair_open();
	struct pair local = join(p.client.channel, p.client.channel);
	struct region *region = region_open(bytes);
	const uint8_t *data = zeroed(bytes);

	/* The first write opens the window wider than the budget. */
	RUN(p.client, WRITE(data, bytes, region->key, 0));
	host_silence(&server);
	POST(p.client, WRITE(data, bytes, region->key, 0), .id = 1);
	pump_for_ms(2);
	CHECK_WORKS(local);
	tap_cut(server.tap, false, false);
	EXPECT(p.client, WEFT_OP_WRITE, 1, 0);
}
