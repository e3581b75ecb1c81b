/* SPDX-License-Identifier: BSD-3-Clause */

/* Promise 7: a dead peer is an error, soon. Promise 3's tests have a death under load. */
#include "common/harness.h"

static void check_names_peer(const struct host *host, struct weft_completion failure,
			     const char *peer)
{
	char text[256];

	CHECK_CONTAINS(weft_describe(host->ctx, &failure, text, sizeof(text)), peer);
}

TEST(an_idle_qp_learns_of_a_death_within_the_timeout)
{
	uint32_t timeout_ms = use_short_timeout();

	server.tapped = true;
	struct pair p = pair_open();
	struct pair bystander = join(p.client.channel, p.client.channel);

	CHECK_WORKS(p);
	EXPECT_NOTHING(p.client);
	host_silence(&server);
	uint64_t start_ns = now_ns();

	check_names_peer(&client, EXPECT_CLOSED(p.client, -ETIMEDOUT), server.info.address);
	CHECK_LE(ms_since(start_ns), timeout_ms + scaled_ms(1000));
	/* An engine with a thread of its own counts it after the event. */
	AWAIT(host_stats(&client).peer_deaths == 1);
	EXPECT_CLOSED(p.server, -ETIMEDOUT);
	CHECK_WORKS(bystander);
}

TEST(a_clean_exit_is_known_at_once)
{
	client.attr.timeout_ms = scaled_ms(60000);
	struct pair p = pair_open();
	uint64_t start_ns = now_ns();

	POST(p.client, SEND("waiting", 8), .id = 1);
	host_close(&server);
	EXPECT(p.client, WEFT_OP_SEND, 1, -ECONNRESET);
	check_names_peer(&client, EXPECT_CLOSED(p.client, -ECONNRESET), server.info.address);
	CHECK_LE(ms_since(start_ns), scaled_ms(2000));
}

static void restart_unannounced(struct host *host)
{
	host_silence(host);
	host_close(host);
	host_context(host);
}

TEST(a_restarted_server_is_a_new_peer)
{
	client.attr.timeout_ms = scaled_ms(60000);
	server.tapped = true;
	struct pair old = pair_open();
	struct pair bystander = join(old.client.channel, old.client.channel);
	struct region *region = region_open(8);

	restart_unannounced(&server);
	struct region *successor = region_at(&server, region->bytes, 8, ALL_RIGHTS);

	POST(old.client, WRITE("too old", 8, successor->key, 0), .id = 1);
	EXPECT(old.client, WEFT_OP_WRITE, 1, -ECONNRESET);
	EXPECT_CLOSED(old.client, -ECONNRESET);
	CHECK_WORKS(join(old.client.channel, CHANNEL(&server)));
	CHECK(is_blank(successor->bytes, 8));
	CHECK_WORKS(bystander);
}

TEST(a_restarted_client_is_a_new_peer)
{
	server.attr.timeout_ms = scaled_ms(60000);
	client.tapped = true;
	struct pair old = pair_open();
	struct pair bystander = join(old.server.channel, old.server.channel);
	uint8_t *buffer = blank(64);

	POST(old.server, RECV(buffer, 64), .id = 1);
	restart_unannounced(&client);
	CHECK_WORKS(join(CHANNEL(&client), old.server.channel));
	EXPECT(old.server, WEFT_OP_RECV, 1, -ECONNRESET);
	EXPECT_CLOSED(old.server, -ECONNRESET);
	CHECK(is_blank(buffer, 64));
	CHECK_WORKS(bystander);
}

TEST(no_packet_of_a_peers_former_life_is_taken_for_new)
{
	client.tapped = true;
	struct pair old = pair_open();
	struct region *counter = region_at(&server, zeroed(8), 8, ALL_RIGHTS);
	struct recording *recording = zeroed(sizeof(*recording));

	tap_set_filter(client.tap, tap_record, recording);
	for (int i = 0; i < 10; i++)
		RUN(old.client, FETCH_ADD(NULL, 1, counter->key, 0));
	restart_unannounced(&client);
	struct pair p = join(CHANNEL(&client), old.server.channel);

	EXPECT_CLOSED(old.server, -ECONNRESET);
	uint64_t stale = host_stats(&server).drops_stale;

	/* The new life is at the same places in its stream as the recording. */
	tap_set_filter(client.tap, tap_replay, recording);
	for (int i = 0; i < 10; i++)
		RUN(p.client, FETCH_ADD(NULL, 1000, counter->key, 0));
	CHECK_EQ(counter->words[0], 10010);
	CHECK_GE(host_stats(&server).drops_stale, stale + 10);
}
