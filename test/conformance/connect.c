/* SPDX-License-Identifier: BSD-3-Clause */

/* Listening, connecting, accepting and rejecting. */
#include "common/harness.h"

static struct channel *listener(void)
{
	struct channel *channel = CHANNEL(&server);

	CHECK_OK(weft_listen(channel->raw));
	return channel;
}

static const size_t private_sizes[] = {0, 1, 100, WEFT_MAX_PRIVATE_BYTES};

/* Ask with private data that is gone once the call returns, and see it at the other end. */
static struct pair ask(struct channel *from, struct channel *to, size_t bytes, uint8_t *answer)
{
	const uint8_t *question = noise(WEFT_MAX_PRIVATE_BYTES);
	uint8_t *copy = memcpy(blank(WEFT_MAX_PRIVATE_BYTES), question, bytes);
	struct end asking =
		dial(from, server.info.address,
		     QP_ATTR(.private_data = copy, .private_bytes = bytes, .answer = answer));

	memset(copy, 0, bytes);
	struct weft_completion request = EXPECT(any_qp(to), WEFT_EVENT_REQUEST, 0, 0);

	CHECK_EQ(request.length_bytes, bytes);
	if (bytes > 0)
		CHECK_BYTES(request.buffer, question, bytes);
	return (struct pair){asking, {to, request.qp}};
}

static void check_answer(struct weft_completion event, const uint8_t *answer, const uint8_t *sent,
			 size_t bytes)
{
	CHECK_EQ(event.length_bytes, bytes);
	CHECK(bytes == 0 || event.buffer == answer);
	CHECK_BYTES(answer, sent, bytes);
	CHECK(is_blank(answer + bytes, WEFT_MAX_PRIVATE_BYTES - bytes));
}

TEST(private_data_crosses_both_ways_on_accept)
{
	struct channel *from = CHANNEL(&client);
	struct channel *to = listener();
	const uint8_t *reply = noise(WEFT_MAX_PRIVATE_BYTES);

	for (size_t i = 0; i < COUNT_OF(private_sizes); i++) {
		size_t bytes = WEFT_MAX_PRIVATE_BYTES - private_sizes[i];
		uint8_t *answer = blank(WEFT_MAX_PRIVATE_BYTES);
		struct pair p = ask(from, to, private_sizes[i], answer);

		CHECK_OK(weft_accept(to->raw, p.server.qp,
				     QP_ATTR(.private_data = reply, .private_bytes = bytes)));
		check_answer(EXPECT(p.client, WEFT_EVENT_CONNECTED, 0, 0), answer, reply, bytes);
		CHECK_WORKS(p);
	}
}

TEST(a_reject_carries_private_data_and_ends_early_posts)
{
	struct channel *from = CHANNEL(&client);
	struct channel *to = listener();
	const uint8_t *reply = noise(WEFT_MAX_PRIVATE_BYTES);

	for (size_t i = 0; i < COUNT_OF(private_sizes); i++) {
		uint8_t *answer = blank(WEFT_MAX_PRIVATE_BYTES);
		struct pair p = ask(from, to, 8, answer);

		POST(p.client, SEND("hopeful", 8), .id = 1);
		CHECK_OK(weft_reject(to->raw, p.server.qp, reply, private_sizes[i]));
		CHECK_EQ(EXPECT(p.client, WEFT_OP_SEND, 1, -ECONNREFUSED).flags &
				 WEFT_MAYBE_EXECUTED,
			 0);
		check_answer(EXPECT_CLOSED(p.client, -ECONNREFUSED), answer, reply,
			     private_sizes[i]);
	}
	EXPECT_NOTHING(any_qp(to));
}

TEST(an_answer_with_nowhere_to_go_is_dropped)
{
	CHECK_WORKS(join_with(CHANNEL(&client), NULL, CHANNEL(&server),
			      QP_ATTR(.private_data = "unread", .private_bytes = 6)));
}

TEST(posting_may_start_before_the_accept)
{
	struct channel *to = listener();
	struct region *region = region_open(8);
	struct end early = dial(CHANNEL(&client), server.info.address, NULL);
	char *landed = blank(16);

	POST(early, RECV(landed, 8), .id = 1);
	POST(early, WRITE("written", 8, region->key, 0), .id = 2);
	POST(early, SEND("request", 8), .id = 3);
	struct end accepted = await_request(to);

	EXPECT_NOTHING(early);
	CHECK(is_blank(region->bytes, 8));
	CHECK_OK(weft_accept(to->raw, accepted.qp, NULL));
	POST(accepted, SEND("welcome", 8), .id = 4);
	RUN(accepted, RECV(landed + 8, 8));

	EXPECT(early, WEFT_EVENT_CONNECTED, 0, 0);
	EXPECT(early, WEFT_OP_RECV, 1, 0);
	EXPECT(early, WEFT_OP_WRITE, 2, 0);
	EXPECT(early, WEFT_OP_SEND, 3, 0);
	EXPECT(accepted, WEFT_OP_SEND, 4, 0);
	CHECK_BYTES(landed, "welcome\0request", 16);
	CHECK_BYTES(region->bytes, "written", 8);
}

TEST(the_applications_pointer_comes_back_in_every_completion)
{
	int *mine = blank(sizeof(*mine));
	int *yours = blank(sizeof(*yours));
	struct channel *to = listener();
	struct end a = dial(CHANNEL(&client), server.info.address, QP_ATTR(.context = mine));
	struct end b = await_request(to);
	struct region *region = region_open(8);

	CHECK_OK(weft_accept(to->raw, b.qp, QP_ATTR(.context = yours)));
	CHECK(EXPECT(a, WEFT_EVENT_CONNECTED, 0, 0).context == mine);
	POST(b, RECV(NULL, 0));
	CHECK(RUN(a, SEND(NULL, 0)).context == mine);
	CHECK(EXPECT(b, WEFT_OP_RECV, 0, 0).context == yours);
	CHECK(RUN(a, WRITE(NULL, 0, region->key, 0), .flags = WEFT_IMMEDIATE).context == mine);
	CHECK(EXPECT(b, WEFT_EVENT_WRITTEN, 0, 0).context == yours);
	CHECK(REFUSED(a, -EACCES, WRITE("refused", 8, 0, 0)).context == mine);
	CHECK_OK(weft_close(a.channel->raw, a.qp, 0));
	CHECK(EXPECT_CLOSED(a, -ECANCELED).context == mine);
	CHECK(EXPECT_CLOSED(b, -ECONNRESET).context == yours);
}

TEST(a_context_where_nobody_listens_refuses)
{
	CHECK_CONNECT_FAILS(CHANNEL(&client), server.info.address, -ECONNREFUSED, "listen");
}

TEST(requests_already_announced_outlast_the_listening)
{
	struct channel *from = CHANNEL(&client);
	struct channel *to = listener();
	struct pair p = ask(from, to, 0, NULL);

	weft_listen_stop(to->raw);
	EXPECT_CLOSED(dial(from, server.info.address, NULL), -ECONNREFUSED);
	CHECK_OK(weft_accept(to->raw, p.server.qp, NULL));
	EXPECT(p.client, WEFT_EVENT_CONNECTED, 0, 0);
	CHECK_WORKS(p);
}

TEST(accepting_a_peer_that_gave_up_ends_in_a_close)
{
	struct pair witness = pair_open();
	struct channel *to = witness.server.channel;

	CHECK_OK(weft_listen(to->raw));
	struct pair p = ask(witness.client.channel, to, 0, NULL);

	CHECK_OK(weft_close(p.client.channel->raw, p.client.qp, 0));
	EXPECT_CLOSED(p.client, -ECANCELED);
	CHECK_WORKS(witness);
	CHECK_OK(weft_accept(to->raw, p.server.qp, NULL));
	EXPECT_CLOSED(p.server, -ECONNRESET);
}

/* Dial count times, and accept wherever each turns up. Returns the fewest that a channel got. */
static size_t connect_many(struct channel *const *listeners, size_t listener_count, size_t count)
{
	struct channel *from = CHANNEL(&client);
	struct pair *pairs = zeroed(count * sizeof(*pairs));
	size_t *shares = zeroed(listener_count * sizeof(*shares));
	size_t fewest = count;
	struct weft_completion c;

	for (size_t i = 0; i < listener_count; i++)
		CHECK_OK(weft_listen(listeners[i]->raw));
	for (size_t i = 0; i < count; i++)
		pairs[i].client = dial(from, server.info.address,
				       QP_ATTR(.private_data = &i, .private_bytes = sizeof(i)));
	for (size_t accepted = 0, at = 0; accepted < count; accepted++) {
		size_t index;

		AWAIT(take(any_qp(listeners[at = (at + 1) % listener_count]), CALLERS, &c));
		memcpy(&index, c.buffer, sizeof(index));
		pairs[index].server = (struct end){listeners[at], c.qp};
		CHECK_OK(weft_accept(listeners[at]->raw, c.qp, NULL));
		shares[at]++;
	}
	for (size_t i = 0; i < count; i++) {
		EXPECT(pairs[i].client, WEFT_EVENT_CONNECTED, 0, 0);
		CHECK_WORKS(pairs[i]);
	}
	for (size_t i = 0; i < listener_count; i++)
		fewest = shares[i] < fewest ? shares[i] : fewest;
	return fewest;
}

TEST(connections_are_spread_evenly_over_the_listening_engines)
{
	server.attr.engines = 3;
	struct channel *listeners[] = {CHANNEL(&server, .engine = 0), CHANNEL(&server, .engine = 1),
				       CHANNEL(&server, .engine = 2)};

	CHECK_EQ(connect_many(listeners, 3, 30), 10);
	for (uint32_t engine = 0; engine < 3; engine++) {
		struct weft_stats stats = {.struct_bytes = sizeof(stats)};

		CHECK_OK(weft_stats_get(server.ctx, engine, &stats));
		CHECK_GE(stats.qps, 10);
	}
}

TEST(the_first_engine_needs_no_channel_to_pass_connections_on)
{
	server.attr.engines = 2;
	struct channel *only = CHANNEL(&server, .engine = 1);

	CHECK_EQ(connect_many(&only, 1, 4), 4);
}

TEST(connections_are_spread_over_the_ring_channels_of_an_engine)
{
	if (setup.mode != WEFT_MODE_RING)
		skip("an inline channel has its engine to itself");
	struct channel *listeners[] = {CHANNEL(&server), CHANNEL(&server), CHANNEL(&server)};

	CHECK_EQ(connect_many(listeners, 3, 12), 4);
}

TEST(a_qp_may_lead_to_its_own_engine)
{
	const size_t bytes = 200 * KIB;
	struct channel *channel = CHANNEL(&server);
	struct pair p = join(channel, channel);
	struct region *region = region_open(bytes);
	const uint8_t *data = noise(bytes);
	uint8_t *seen = blank(bytes);

	CHECK_WORKS(p);
	RUN(p.client, WRITE(data, bytes, region->key, 0));
	RUN(p.server, READ(seen, bytes, region->key, 0));
	CHECK_BYTES(seen, data, bytes);
	pair_abort(p);
}

TEST(a_qp_may_lead_to_another_engine_of_its_context)
{
	server.attr.engines = 2;
	CHECK_WORKS(join(CHANNEL(&server, .engine = 0), CHANNEL(&server, .engine = 1)));
}

TEST(a_qp_describes_its_path)
{
	struct pair p = pair_open();

	CHECK_WORKS(p);
	struct weft_qp_info info = qp_info(p.client);

	CHECK(strcmp(info.peer, server.info.address) == 0);
	CHECK(strcmp(qp_info(p.server).peer, client.info.address) == 0);
	CHECK_GE(info.packet_bytes, WEFT_MIN_PACKET_BYTES);
	CHECK_LE(info.packet_bytes, client.info.packet_bytes);
	CHECK_GE(info.round_trip_ns, 1);
	CHECK_GE(info.window_bytes, 1);
}

TEST(port_0_takes_a_free_port)
{
	server.attr.address = with_port(setup.server.address, 0);
	CHECK_WORKS(pair_open());
	CHECK_NE(server.info.port, 0);
	CHECK(strcmp(server.info.address, with_port(server.info.address, server.info.port)) == 0);
}

TEST(a_wildcard_listens_on_every_address_and_names_resolve)
{
	if (!setup.loopback)
		skip("wildcards and host names are for sockets on loopback");
	client.attr.address = "localhost";
	server.attr.address = "*:0";
	struct channel *from = CHANNEL(&client);
	struct channel *to = listener();
	const char *const hosts[] = {"localhost", "127.0.0.1", "127.0.0.2", server.info.address};

	for (size_t i = 0; i < COUNT_OF(hosts); i++) {
		struct pair p = {.client = dial(from, with_port(hosts[i], server.info.port), NULL)};

		p.server = await_request(to);
		CHECK_OK(weft_accept(to->raw, p.server.qp, NULL));
		EXPECT(p.client, WEFT_EVENT_CONNECTED, 0, 0);
		CHECK_WORKS(p);
	}
}
