/* SPDX-License-Identifier: BSD-3-Clause */

/* Keyed flows on a network that alters, replays, reflects and forges packets. */
#include "flow/keying.h"
#include "stage.h"

/* What the filters below work with. */
static struct copy copies[256];
static uint32_t copy_count;
static uint32_t countdown;

static bool record_client(struct sim_network *net, const struct sim_packet *packet)
{
	(void)net;
	if (is_from(packet, &client) && copy_count < COUNT_OF(copies)) {
		copies[copy_count].bytes = packet->length_bytes;
		memcpy(copies[copy_count++].data, packet->data, packet->length_bytes);
	}
	return true;
}

static bool steal_from_client(struct sim_network *net, const struct sim_packet *packet)
{
	return record_client(net, packet) && !is_from(packet, &client);
}

static void open_keyed(bool (*filter)(struct sim_network *, const struct sim_packet *))
{
	struct sim_host_spec spec = keyed_spec();

	spec.bounces = true;
	stage_open(&spec);
	network.filter = filter;
	copy_count = 0;
}

static void connect_keyed(bool (*filter)(struct sim_network *, const struct sim_packet *))
{
	open_keyed(filter);
	connect_actors();
	run_for(WF_MS);
}

static uint64_t drops(const struct actor *actor)
{
	return STAT(*actor, drops_damaged) + STAT(*actor, drops_stale) +
	       STAT(*actor, drops_duplicate) + STAT(*actor, drops_malformed);
}

static void check_dropped(const uint8_t *bytes, uint32_t count)
{
	const uint64_t before = drops(&server);

	inject(&client, &server, bytes, count);
	run_for(10 * WF_US);
	CHECK_EQ(drops(&server), before + 1);
}

/* The third packet of a write is one that header prediction takes. */
TEST(a_packet_with_any_byte_altered_is_dropped_and_counted)
{
	static const uint8_t zeros[STAGE_MEMORY_BYTES / 16];

	connect_keyed(NULL);
	check_write(STAGE_MEMORY_BYTES);
	run_for(WF_MS);
	memset(server.memory, 0, sizeof(server.memory));
	network.filter = steal_from_client;
	post_write(sizeof(zeros));
	run_for(WF_US);
	inject(&client, &server, copies[0].data, copies[0].bytes);
	inject(&client, &server, copies[1].data, copies[1].bytes);
	run_for(10 * WF_US);

	struct copy *third = &copies[2];
	const size_t landed = 2 * (size_t)third->bytes;

	CHECK_EQ(type_of(third->data), WF_PACKET_DATA | WF_PACKET_FOLLOWED);
	for (uint32_t i = 0; i < third->bytes; i++) {
		third->data[i] ^= (uint8_t)(1 << i % 8);
		check_dropped(third->data, third->bytes);
		third->data[i] ^= (uint8_t)(1 << i % 8);
	}
	for (uint32_t bytes = 1; bytes < third->bytes; bytes += 7)
		check_dropped(third->data, bytes);
	CHECK_BYTES(server.memory + landed, zeros, sizeof(zeros));

	inject(&client, &server, third->data, third->bytes);
	run_for(10 * WF_US);
	CHECK_BYTES(server.memory, client.memory, landed + 1000);
	network.filter = NULL;
	expect(&client, WEFT_OP_WRITE, 0);
	CHECK_BYTES(server.memory, client.memory, sizeof(zeros));
}

/* The second packet is held beyond a gap, and the third is one that header prediction holds. */
TEST(an_altered_packet_in_a_held_run_is_dropped_and_draws_no_answer)
{
	connect_keyed(NULL);
	check_write(STAGE_MEMORY_BYTES);
	run_for(WF_MS);
	network.filter = steal_from_client;
	post_write(STAGE_MEMORY_BYTES / 16);
	run_for(WF_US);
	inject(&client, &server, copies[1].data, copies[1].bytes);
	run_for(10 * WF_US);

	const struct wf_traffic *traffic = server.host->engines[0]->node.flows.flows[1].traffic;
	const uint64_t sent = STAT(server, tx_packets);
	struct copy *third = &copies[2];

	CHECK_EQ(type_of(third->data), WF_PACKET_DATA | WF_PACKET_FOLLOWED);
	third->data[WF_HEADER_BYTES] ^= 1;
	check_dropped(third->data, third->bytes);
	CHECK_EQ(traffic->held_count, 1);
	CHECK_EQ(STAT(server, tx_packets), sent);

	third->data[WF_HEADER_BYTES] ^= 1;
	inject(&client, &server, third->data, third->bytes);
	run_for(10 * WF_US);
	CHECK_EQ(traffic->held_count, 2);
	CHECK_EQ(STAT(server, tx_packets), sent + 1);
	check_dropped(third->data, third->bytes);
	network.filter = NULL;
	expect(&client, WEFT_OP_WRITE, 0);
}

static void replay_stream(void)
{
	const uint64_t sent = STAT(server, tx_packets);

	for (uint32_t i = 0; i < copy_count; i++)
		if (type_of(copies[i].data) < WF_PACKET_HELLO)
			check_dropped(copies[i].data, copies[i].bytes);
	CHECK_EQ(STAT(server, tx_packets), sent);
}

TEST(a_replay_is_dropped_and_counted_and_draws_no_answer)
{
	connect_keyed(record_client);
	check_write(100000);
	run_for(WF_MS);
	CHECK_GE(copy_count, 70);
	replay_stream();
	CHECK_GE(STAT(server, drops_duplicate), 70);

	/* Now they lie beyond the window that remembers each one. */
	for (int i = 0; i < 8; i++)
		check_write(STAGE_MEMORY_BYTES);
	run_for(WF_MS);
	replay_stream();
	CHECK_GE(STAT(server, drops_stale), 70);
}

TEST(a_reflected_packet_is_dropped_even_under_the_right_name)
{
	connect_keyed(NULL);
	const struct wf_flow *flow = &client.host->engines[0]->node.flows.flows[1];

	network.filter = record_client;
	check_write(10000);
	run_for(WF_MS);
	network.filter = NULL;
	CHECK_GE(copy_count, 7);
	for (uint32_t i = 0; i < copy_count; i++) {
		const uint64_t before = drops(&client);

		inject(&server, &client, copies[i].data, copies[i].bytes);
		wf_store32(copies[i].data + 8, flow->rx_tag);
		inject(&server, &client, copies[i].data, copies[i].bytes);
		run_for(20 * WF_US);
		CHECK_EQ(drops(&client), before + 2);
	}
	check_write(10000);
}

static bool reflect(struct sim_network *net, const struct sim_packet *packet)
{
	(void)net;
	inject(&server, &client, packet->data, packet->length_bytes);
	return false;
}

TEST(a_mirror_does_not_pass_for_a_peer)
{
	open_keyed(reflect);
	start_connecting(&client, &server);
	expect(&client, WEFT_EVENT_CLOSED, -ECONNREFUSED);
	CHECK_EQ(drops(&client), 1);
}

TEST(a_forged_reset_ends_no_flow)
{
	connect_keyed(NULL);
	network.filter = record_client;
	forge_reset(&server, &client);
	check_undisturbed();
	CHECK_EQ(type_of(copies[0].data), WF_PACKET_HELLO);

	network.filter = reflect;
	forge_reset(&server, &client);
	run_for(100 * WF_MS);
	network.filter = NULL;
	check_undisturbed();
}

static bool drop_welcome(struct sim_network *net, const struct sim_packet *packet)
{
	(void)net;
	return type_of(packet->data) != WF_PACKET_WELCOME;
}

TEST(a_forged_reset_ends_no_flow_whose_welcome_is_late)
{
	open_keyed(drop_welcome);
	start_connecting(&client, &server);
	run_for(500 * WF_US);
	CHECK_EQ(STAT(server, peers), 1);
	forge_reset(&client, &server);
	run_for(400 * WF_US);
	CHECK_EQ(STAT(server, peers), 1);
	network.filter = NULL;
	finish_connecting();
	check_undisturbed();
}

static void bounce(struct sim_station *station, struct sim_packet *packet)
{
	(void)station;
	sim_network_bounce(packet);
}

TEST(a_bounce_ends_no_flow)
{
	connect_keyed(NULL);
	void (*deliver)(struct sim_station *, struct sim_packet *) = server.host->station.deliver;
	const uint64_t received = STAT(client, rx_packets);

	server.host->station.deliver = bounce;
	post_write(8);
	run_for(10 * WF_MS);
	CHECK_GE(STAT(client, rx_packets), received + 1);
	server.host->station.deliver = deliver;
	expect(&client, WEFT_OP_WRITE, 0);
	check_undisturbed();
}

/* Send the recorded handshake again, as one who sees the server's cookies could. */
static bool rejoin_with_new_cookies(struct sim_network *net, const struct sim_packet *packet)
{
	(void)net;
	if (type_of(packet->data) != WF_PACKET_COOKIE &&
	    type_of(packet->data) != WF_PACKET_CHALLENGE)
		return true;

	const bool proves = type_of(packet->data) == WF_PACKET_CHALLENGE;

	countdown -= proves;
	for (struct copy *copy = copies; copy < copies + copy_count; copy++) {
		if (!proves && type_of(copy->data) >= WF_PACKET_HELLO) {
			memcpy(copy->data + 32, packet->data + 32, 8);
			reseal(copy);
		}
		if (type_of(copy->data) == (proves ? WF_PACKET_PROOF : WF_PACKET_JOIN))
			inject(&client, &server, copy->data, copy->bytes);
	}
	return false;
}

TEST(a_replayed_handshake_replaces_no_flow)
{
	connect_keyed(record_client);
	network.filter = NULL;
	actor_restart(&client);
	start_connecting(&client, &server);
	expect(&server, WEFT_EVENT_CLOSED, -ECONNRESET);
	finish_connecting();

	countdown = 1;
	network.filter = rejoin_with_new_cookies;
	inject(&client, &server, copies[0].data, copies[0].bytes);
	run_for(100 * WF_MS);
	CHECK_EQ(countdown, 0);
	check_write(10000);
	CHECK_EQ(STAT(server, peer_deaths), 1);
}

static uint8_t altered_type;

static bool shrink_offered_size(struct sim_network *net, const struct sim_packet *packet)
{
	struct copy copy = {.bytes = packet->length_bytes};
	const bool is_call = is_from(packet, &client);

	(void)net;
	if (type_of(packet->data) != altered_type)
		return true;
	memcpy(copy.data, packet->data, copy.bytes);
	wf_store16(copy.data + 40, WEFT_MIN_PACKET_BYTES);
	reseal(&copy);
	inject(is_call ? &client : &server, is_call ? &server : &client, copy.data, copy.bytes);
	return false;
}

TEST(altered_terms_fail_the_handshake)
{
	static const uint8_t types[] = {WF_PACKET_COOKIE, WF_PACKET_JOIN, WF_PACKET_WELCOME};

	open_keyed(shrink_offered_size);
	for (size_t i = 0; i < COUNT_OF(types); i++) {
		altered_type = types[i];
		start_connecting(&client, &server);
		expect(&client, WEFT_EVENT_CLOSED,
		       types[i] == WF_PACKET_WELCOME ? -ETIMEDOUT : -EKEYREJECTED);
	}
}

static bool drop_one(struct sim_network *net, const struct sim_packet *packet)
{
	(void)net;
	return type_of(packet->data) < WF_PACKET_HELLO || --countdown != 0;
}

TEST(any_one_packet_of_a_handshake_or_a_doubt_may_be_lost)
{
	connect_keyed(drop_one);
	/* A RESET, the four packets of the doubt, and the six of the handshake. */
	for (uint32_t lost = 1; lost <= 11; lost++) {
		const uint64_t start_ns = network.agenda.now_ns;

		actor_restart(&server);
		countdown = lost;
		start_connecting(&client, &server);
		expect(&client, WEFT_EVENT_CLOSED, -ECONNRESET);
		finish_connecting();
		CHECK_LE((int32_t)countdown, 0);
		CHECK_LE(network.agenda.now_ns - start_ns, 10 * WF_MS);
		check_write(10000);
	}
}

TEST(both_ends_may_call_at_once)
{
	open_keyed(NULL);
	for (uint64_t lead_ns = 0; lead_ns < 400 * WF_US; lead_ns += 7 * WF_US) {
		start_connecting(&client, &server);
		run_for(lead_ns);
		start_connecting(&server, &client);
		expect(&server, WEFT_EVENT_REQUEST, 0);
		expect(&client, WEFT_EVENT_REQUEST, 0);
		run_for(10 * WF_MS);
		CHECK_EQ(STAT(client, peer_deaths) + STAT(server, peer_deaths), 0);
		CHECK_EQ(STAT(client, peers) + STAT(server, peers), 2);
		actor_restart(&client);
		actor_restart(&server);
	}
}

static bool drop_join(struct sim_network *net, const struct sim_packet *packet)
{
	(void)net;
	return type_of(packet->data) != WF_PACKET_JOIN;
}

TEST(a_restart_in_the_middle_of_a_handshake_is_no_wrong_key)
{
	open_keyed(drop_join);
	start_connecting(&client, &server);
	run_for(10 * WF_MS);
	actor_restart(&server);
	network.filter = NULL;
	finish_connecting();
	CHECK_EQ(STAT(server, key_refusals), 0);
}

static bool drop_proof(struct sim_network *net, const struct sim_packet *packet)
{
	(void)net;
	return type_of(packet->data) != WF_PACKET_PROOF;
}

static void set_keys_before_the_proof(const struct wf_shared_keys *keys)
{
	open_keyed(drop_proof);
	start_connecting(&client, &server);
	run_for(10 * WF_MS);
	CHECK_EQ(server.host->engines[0]->node.flows.keying->answering, 1);
	sim_keys_set(server.host, keys);
	network.filter = NULL;
}

TEST(a_handshake_under_way_fails_once_its_key_is_withdrawn)
{
	set_keys_before_the_proof(&(struct wf_shared_keys){.count = 1, .keys = {{{2}}}});
	expect(&client, WEFT_EVENT_CLOSED, -EKEYREJECTED);
	CHECK_EQ(STAT(server, peers), 0);
}

TEST(a_handshake_under_way_goes_on_if_its_key_is_kept)
{
	set_keys_before_the_proof(&(struct wf_shared_keys){.count = 2, .keys = {{{2}}, {{1}}}});
	finish_connecting();
	check_write(10000);
}

static void never_finish(struct wf_exchanger *exchanger, struct wf_exchange *exchange)
{
	(void)exchanger;
	(void)exchange;
}

/* Strangers with good cookies, each from a port of its own. */
static bool join_from_anywhere(struct sim_network *net, const struct sim_packet *packet)
{
	static struct actor stranger;
	struct copy join = copies[1];

	(void)net;
	if (type_of(packet->data) != WF_PACKET_COOKIE)
		return true;
	stranger.address = packet->to;
	memcpy(join.data + 32, packet->data + 32, 8);
	reseal(&join);
	inject(&stranger, &server, join.data, join.bytes);
	return false;
}

static uint64_t time_write(void)
{
	const uint64_t start_ns = network.agenda.now_ns;

	check_write(STAGE_MEMORY_BYTES);
	return network.agenda.now_ns - start_ns;
}

TEST(handshakes_are_bounded_and_stall_no_flow)
{
	static struct actor stranger;

	connect_keyed(record_client);
	const uint64_t alone_ns = time_write();
	const struct wf_keying *keying = server.host->engines[0]->node.flows.keying;

	server.host->spec.node.flow.exchanger->submit = never_finish;
	network.filter = join_from_anywhere;
	stranger.address = client.address;
	for (int i = 0; i < 2 * WF_MAX_MEETINGS; i++) {
		stranger.address.port++;
		inject(&stranger, &server, copies[0].data, copies[0].bytes);
	}
	run_for(WF_MS);
	CHECK_EQ(keying->answering, WF_MAX_MEETINGS);
	CHECK_EQ(STAT(server, drops_no_room), WF_MAX_MEETINGS);
	CHECK_EQ(STAT(server, peers), 1);
	CHECK_LE(time_write(), 2 * alone_ns);
}

TEST(a_flows_keys_are_wiped_when_it_ends)
{
	static const struct wf_keyring zeros;

	connect_keyed(NULL);
	const struct wf_keying *keying = client.host->engines[0]->node.flows.keying;

	CHECK_NE(memcmp(&keying->keyrings[1], &zeros, sizeof(zeros.sending.gcm)), 0);
	sim_host_stop(server.host);
	expect(&client, WEFT_EVENT_CLOSED, -ETIMEDOUT);
	run_for(WF_MS);
	CHECK_BYTES(&keying->keyrings[1], &zeros, sizeof(zeros));
	CHECK_EQ(wf_pool_used(&keying->meeting_pool), 0);
}
