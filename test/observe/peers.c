/* SPDX-License-Identifier: BSD-3-Clause */

/* What the API tells of peers, and cutting one off. */
#include <stdio.h>
#include <unistd.h>

#include "common/harness.h"

/* Hosts with default attributes are kept from test to test, and with them their peers. */
static struct pair first_contact(void)
{
	client.attr.max_peers = 64;
	return pair_open();
}

static struct weft_peer_info first_peer(const struct host *host)
{
	struct weft_peer_info peer = {.struct_bytes = sizeof(peer)};

	CHECK_EQ(weft_peer_next(host->ctx, 0, 0, &peer), 1);
	return peer;
}

static void check_stalls_have_ended(void)
{
	const struct weft_peer_info before = first_peer(&client);

	pump_for_ms(5);

	const struct weft_peer_info after = first_peer(&client);

	CHECK_EQ(after.stalled_qps, 0);
	CHECK_EQ(after.stalled_receives_ns, before.stalled_receives_ns);
	CHECK_EQ(after.stalled_window_ns, before.stalled_window_ns);
	CHECK_EQ(after.stalled_credits_ns, before.stalled_credits_ns);
}

TEST(a_peer_has_its_address_path_and_qps)
{
	const struct pair p = first_contact();
	const struct pair second = pair_beside(p);

	CHECK_WORKS(p);

	struct weft_peer_info peer = first_peer(&client);

	CHECK_CONTAINS(peer.address, server.info.address);
	CHECK(peer.connected && peer.round_trip_ns != 0 && peer.window_bytes != 0);
	CHECK_EQ(peer.qps, 2);
	CHECK_LE(peer.last_heard_ns, host_stats(&client).uptime_ns);
	CHECK_EQ(weft_peer_next(client.ctx, 0, peer.id, &peer), 0);
	pair_abort(second);
	AWAIT(first_peer(&client).qps == 1);
}

TEST(a_missing_receive_is_timed_while_it_lasts)
{
	const struct pair p = first_contact();

	POST(p.client, SEND("late", 5), .id = 1);
	AWAIT(first_peer(&client).stalled_receives_ns >= 20000000);
	CHECK_EQ(first_peer(&client).stalled_qps, 1);
	CHECK_EQ(first_peer(&server).stalled_receives_ns, 0);
	RUN(p.server, RECV(blank(5), 5));
	EXPECT(p.client, WEFT_OP_SEND, 1, 0);
	check_stalls_have_ended();
	CHECK_GE(first_peer(&client).stalled_receives_ns, 1);
}

TEST(a_long_path_stalls_on_the_window_and_loss_is_counted)
{
	client.attr.fault = "delay_us=20000,loss=0.1";

	const struct region *target = region_open(256 * KIB);
	const struct pair p = first_contact();

	POST(p.client, WRITE(noise(256 * KIB), 256 * KIB, target->key, 0), .id = 1);
	AWAIT(first_peer(&client).queued_bytes >= 1000);
	EXPECT(p.client, WEFT_OP_WRITE, 1, 0);
	check_stalls_have_ended();

	const struct weft_peer_info peer = first_peer(&client);

	CHECK_GE(peer.stalled_window_ns, 10000000);
	CHECK_EQ(peer.stalled_receives_ns, 0);
	CHECK_EQ(peer.queued_bytes, 0);
	CHECK_GE(peer.retransmits, 1);
	CHECK_EQ(peer.retransmits, host_stats(&client).retransmits);
}

TEST(a_write_behind_a_long_read_stalls_on_credits)
{
	server.tapped = true;

	const struct region *target = region_open(8 * KIB);
	const struct pair p = first_contact();

	tap_cut(server.tap, true, false);
	POST(p.client, READ(blank(8 * KIB), 8 * KIB, target->key, 0), .id = 1);
	POST(p.client, WRITE("word", 5, target->key, 0), .id = 2);
	AWAIT(first_peer(&client).stalled_credits_ns != 0);
	tap_cut(server.tap, false, false);
	EXPECT(p.client, WEFT_OP_READ, 1, 0);
	EXPECT(p.client, WEFT_OP_WRITE, 2, 0);
	check_stalls_have_ended();
}

TEST(an_abort_ends_a_stall)
{
	const struct pair p = first_contact();
	const struct pair doomed = pair_beside(p);

	POST(doomed.client, SEND("never", 6), .id = 1);
	AWAIT(first_peer(&client).stalled_qps == 1);
	CHECK_OK(weft_close(doomed.client.channel->raw, doomed.client.qp, 0));
	EXPECT(doomed.client, WEFT_OP_SEND, 1, -ECANCELED);
	EXPECT_CLOSED(doomed.client, -ECANCELED);
	EXPECT_CLOSED(doomed.server, -ECONNRESET);
	check_stalls_have_ended();
}

TEST(one_call_cuts_a_peer_off_and_spares_the_others)
{
	const struct pair p = first_contact();
	const struct pair bystander = join(p.client.channel, p.client.channel);
	char text[256];

	POST(p.client, RECV(blank(8), 8), .id = 1);
	CHECK_EQ(weft_disconnect(client.ctx, server.info.address), 1);
	EXPECT(p.client, WEFT_OP_RECV, 1, -ECANCELED);

	const struct weft_completion closed = EXPECT_CLOSED(p.client, -ECANCELED);

	CHECK_CONTAINS(weft_describe(client.ctx, &closed, text, sizeof(text)), "disconnected");
	EXPECT_CLOSED(p.server, -ECONNRESET);
	CHECK_WORKS(bystander);
	CHECK_ERROR(weft_disconnect(client.ctx, server.info.address), -ENOENT);
	CHECK_WORKS(pair_beside(p));
}

TEST(a_peer_with_a_key_hears_of_it_too)
{
	static char path[64];

	snprintf(path, sizeof(path), "/tmp/weft-observe-%d.key", getpid());
	CHECK_OK(weft_key_file_create(path));
	client.attr.key_file = server.attr.key_file = path;

	const struct pair p = first_contact();

	unlink(path);
	CHECK_EQ(weft_disconnect(client.ctx, server.info.address), 1);
	EXPECT_CLOSED(p.client, -ECANCELED);
	EXPECT_CLOSED(p.server, -ECONNRESET);
}

static void keep_reading(void *unused)
{
	struct weft_peer_info peer = {.struct_bytes = sizeof(peer)};

	(void)unused;
	while (worker_continues())
		for (peer.id = 0; weft_peer_next(client.ctx, 0, peer.id, &peer) > 0;)
			CHECK_LE(peer.qps, 2);
}

TEST(peers_can_be_read_while_they_come_and_go)
{
	struct pair p = first_contact();
	char every_port[WEFT_ADDRESS_BYTES];

	snprintf(every_port, sizeof(every_port), "%.*s:*",
		 (int)(strrchr(server.info.address, ':') - server.info.address),
		 server.info.address);
	worker_start(keep_reading, NULL, NULL);
	for (int i = 0; i < 10; i++) {
		CHECK_EQ(weft_disconnect(client.ctx, every_port), 1);
		EXPECT_CLOSED(p.client, -ECANCELED);
		EXPECT_CLOSED(p.server, -ECONNRESET);
		p = pair_beside(p);
	}
	workers_join();
}
