/* SPDX-License-Identifier: BSD-3-Clause */

/* Handshakes, and connections by the ten thousand, with both hosts in this process. */
#include <stdio.h>

#include "common/harness.h"

TEST(a_closed_connections_packets_are_ignored_and_counted_by_its_successor)
{
	client.tapped = server.tapped = true;
	struct channel *from = CHANNEL(&client);
	struct channel *to = CHANNEL(&server);
	struct region *counter = region_at(&server, zeroed(8), 8, ALL_RIGHTS);
	struct recording *requests = zeroed(sizeof(*requests));
	struct recording *replies = zeroed(sizeof(*replies));
	uint64_t *old = blank(8);

	/* The recordings run from the first handshake packet to the close. */
	tap_set_filter(client.tap, tap_record, requests);
	tap_set_filter(server.tap, tap_record, replies);
	struct pair p = join(from, to);

	for (int i = 0; i < 5; i++)
		RUN(p.client, FETCH_ADD(old, 1, counter->key, 0));
	pair_abort(p);
	AWAIT(host_stats(&client).qps == 0 && host_stats(&server).qps == 0);
	struct weft_stats before = host_stats(&server);

	tap_set_filter(client.tap, tap_replay, requests);
	tap_set_filter(server.tap, tap_replay, replies);
	p = join(from, to);
	CHECK_OK(weft_listen(to->raw));
	for (uint64_t i = 0; i < 20; i++) {
		RUN(p.client, FETCH_ADD(old, 1000, counter->key, 0));
		CHECK_EQ(*old, 5 + 1000 * i);
	}
	struct weft_stats after = host_stats(&server);

	CHECK_GE(after.drops_duplicate + after.drops_stale,
		 before.drops_duplicate + before.drops_stale + 20);
	CHECK_EQ(after.qps, 1);
	CHECK_EQ(after.peer_deaths, 0);
}

/* The handshake, the connect and its answer, and the first probes of the path. */
enum {
	EARLY_PACKETS = 7
};

static void connect_both_ways_at_once(void)
{
	struct channel *channels[] = {CHANNEL(&client), CHANNEL(&server)};
	struct pair pairs[2];

	for (int i = 0; i < 2; i++)
		CHECK_OK(weft_listen(channels[i]->raw));
	for (int i = 0; i < 2; i++)
		pairs[i].client = dial(channels[i], channels[1 - i]->host->info.address, NULL);
	for (int i = 0; i < 2; i++) {
		pairs[i].server = await_request(channels[1 - i]);
		CHECK_OK(weft_accept(channels[1 - i]->raw, pairs[i].server.qp, NULL));
		EXPECT(pairs[i].client, WEFT_EVENT_CONNECTED, 0, 0);
		CHECK_WORKS(pairs[i]);
	}
	CHECK_EQ(host_stats(&client).peers, 1);
	CHECK_EQ(host_stats(&server).peers, 1);
}

static void connect_one_way(void)
{
	CHECK_WORKS(pair_open());
}

static void lose_each_early_packet_in_turn(void (*connect)(void))
{
	char *fault = blank(32);

	for (int n = 0; n < 2 * EARLY_PACKETS; n++) {
		snprintf(fault, 32, "drop_nth=%d", n / 2 + 1);
		client.attr.fault = n % 2 == 0 ? fault : NULL;
		server.attr.fault = n % 2 == 0 ? NULL : fault;
		connect();
		host_close(&client);
		host_close(&server);
	}
}

TEST(a_connect_survives_the_loss_of_each_handshake_packet)
{
	lose_each_early_packet_in_turn(connect_one_way);
}

TEST(both_sides_connect_at_once)
{
	client.attr.fault = server.attr.fault = "delay_us=2000";
	connect_both_ways_at_once();
}

TEST(both_sides_connect_at_once_and_lose_each_handshake_packet)
{
	lose_each_early_packet_in_turn(connect_both_ways_at_once);
}

static void connect_send_close(struct channel *from, struct channel *to, uint64_t number,
			       uint64_t *landed)
{
	struct pair p = {.client = dial(from, server.info.address, NULL)};

	POST(p.client, SEND(&number, 8), .flags = WEFT_INLINE | WEFT_QUIET);
	CHECK_OK(weft_close(from->raw, p.client.qp, scaled_ms(30000)));
	p.server = await_request(to);
	CHECK_OK(weft_accept(to->raw, p.server.qp, NULL));
	RUN(p.server, RECV(landed, 8));
	CHECK_EQ(*landed, number);
	EXPECT(p.client, WEFT_EVENT_CONNECTED, 0, 0);
	EXPECT_CLOSED(p.client, 0);
	EXPECT_CLOSED(p.server, 0);
}

/* That is more than a 16-bit counter holds, and so low a max_qps leaves no room for a leak. */
TEST(memory_ids_and_descriptors_stay_flat_over_70000_connections)
{
	client.attr.max_qps = 16;
	server.attr.max_qps = 2 * client.attr.max_qps;
	struct channel *from = CHANNEL(&client);
	struct channel *to = CHANNEL(&server);
	uint64_t *landed = blank(8);
	struct footprint warm = {0};

	CHECK_OK(weft_listen(to->raw));
	for (uint64_t cycle = 0; cycle < 70000; cycle++) {
		connect_send_close(from, to, cycle, landed);
		if (cycle == 10000)
			warm = footprint();
	}
	CHECK_FLAT(warm);
}

enum {
	AT_ONCE = 10000,
	OPEN = 100000
};

TEST(qps_connect_10000_at_once_and_100000_stay_open_on_defaults)
{
	struct channel *from = CHANNEL(&client);
	struct channel *to = CHANNEL(&server);
	struct region *counter = region_at(&server, zeroed(8), 8, ALL_RIGHTS);
	struct end *ends = zeroed(OPEN * sizeof(*ends));

	CHECK_OK(weft_listen(to->raw));
	for (size_t first = 0; first < OPEN; first += AT_ONCE) {
		for (size_t i = first; i < first + AT_ONCE; i++)
			ends[i] = dial(from, server.info.address, NULL);
		for (size_t i = 0; i < AT_ONCE; i++)
			CHECK_OK(weft_accept(to->raw, await_request(to).qp, NULL));
		for (size_t i = 0; i < AT_ONCE; i++)
			EXPECT(any_qp(from), WEFT_EVENT_CONNECTED, 0, 0);
	}
	CHECK_EQ(host_stats(&client).qps, OPEN);
	CHECK_EQ(host_stats(&server).qps, OPEN);

	for (size_t i = 0; i < OPEN; i++)
		POST(ends[i], FETCH_ADD(NULL, 1, counter->key, 0));
	for (size_t i = 0; i < OPEN; i++)
		EXPECT(any_qp(from), WEFT_OP_ATOMIC, 0, 0);
	CHECK_EQ(counter->words[0], OPEN);
}
