/* SPDX-License-Identifier: BSD-3-Clause */

/* Keyed flows when the end that speaks from a peer's address is not that peer, or not any more. */
#include "flow/internal.h"
#include "stage.h"

#define TIMEOUT_NS (keyed_spec().node.flow.timeout_ns)
/* A peer may be silent this long, and still be heard again in time. */
#define LONG_PAUSE_NS (TIMEOUT_NS / 8 * 7)

/* A third party's address, which no host answers from by itself. */
static struct actor relay;

static bool is_to(const struct sim_packet *packet, const struct actor *actor)
{
	return memcmp(&packet->to, &actor->address, sizeof(packet->to)) == 0;
}

static bool pass_on(const struct sim_packet *packet, const struct actor *from,
		    const struct actor *to)
{
	inject(from, to, packet->data, packet->length_bytes);
	return false;
}

/* Where the relay takes the client's packets for the server. */
static struct actor detour;

static bool reflect_by_relay(struct sim_network *net, const struct sim_packet *packet)
{
	(void)net;
	return is_to(packet, &relay) ? pass_on(packet, &server, &client)
				     : pass_on(packet, &relay, &detour);
}

static void check_no_reflection_from(uint32_t engine)
{
	struct sim_host_spec spec = keyed_spec();

	spec.engines = 2;
	stage_open(&spec);
	relay.address = server.address;
	relay.address.port += 100;
	detour.address = client.host->engines[engine]->address;
	network.filter = reflect_by_relay;
	start_connecting(&client, &server);

	const struct weft_completion closed = expect(&client, WEFT_EVENT_CLOSED, -ECONNREFUSED);

	CHECK_EQ(wf_completion_cause(&closed), WF_CAUSE_REFLECTED);
	CHECK_EQ(STAT(client, drops_stale), 1);
}

TEST(a_call_that_comes_back_from_a_third_address_fails)
{
	check_no_reflection_from(0);
}

TEST(a_call_that_comes_back_to_another_engine_fails)
{
	check_no_reflection_from(1);
}

/* The server sees whichever host this is at the relay's address, as through a NAT. */
static struct actor *inside;

static bool translate(struct sim_network *net, const struct sim_packet *packet)
{
	(void)net;
	if (is_to(packet, &relay))
		return pass_on(packet, &server, inside);
	return is_from(packet, inside) && pass_on(packet, &relay, &server);
}

static void connect_through_nat(void)
{
	const struct sim_host_spec spec = keyed_spec();

	stage_open(&spec);
	bystander_open(&spec);
	relay.address = client.address;
	relay.address.port += 100;
	inside = &client;
	network.filter = translate;
	connect_actors();
	check_write(10000);
}

TEST(a_peer_that_restarts_behind_a_nat_is_back_at_once)
{
	connect_through_nat();
	actor_restart(&client);
	const uint64_t start_ns = network.agenda.now_ns;

	start_connecting(&client, &server);
	expect(&server, WEFT_EVENT_CLOSED, -ECONNRESET);
	finish_connecting();
	CHECK_LE(network.agenda.now_ns - start_ns, WF_MS);
}

TEST(a_nat_may_give_a_silent_peers_address_to_another)
{
	connect_through_nat();
	inside = &bystander;
	const uint64_t start_ns = network.agenda.now_ns;

	run_for(WF_SECOND);
	start_connecting(&bystander, &server);
	expect(&server, WEFT_EVENT_CLOSED, -ECONNRESET);
	CHECK_LE(network.agenda.now_ns - start_ns, TIMEOUT_NS);
	expect(&server, WEFT_EVENT_REQUEST, 0);
}

static uint32_t impostures;

/* The bystander gets the server's handshake packets for the client, and answers in its name. */
static bool swap_in_bystander(struct sim_network *net, const struct sim_packet *packet)
{
	(void)net;
	if (is_from(packet, &bystander)) {
		impostures++;
		return pass_on(packet, &client, &server);
	}
	if (!is_from(packet, &server) || type_of(packet->data) < WF_PACKET_HELLO)
		return true;
	return pass_on(packet, &server, &bystander);
}

static void connect_beside(const struct sim_host_spec *bystander_spec)
{
	const struct sim_host_spec spec = keyed_spec();

	stage_open(&spec);
	bystander_open(bystander_spec);
	connect_actors();
	run_for(WF_MS);
	network.filter = swap_in_bystander;
	impostures = 0;
}

TEST(another_members_call_from_a_peers_address_replaces_no_flow)
{
	const struct sim_host_spec spec = keyed_spec();

	connect_beside(&spec);
	sim_host_pause(client.host, LONG_PAUSE_NS);
	start_connecting(&bystander, &server);
	run_for(LONG_PAUSE_NS);
	check_undisturbed();
	CHECK_GE(impostures, 3);
}

static void check_doubt_answered_by(const struct sim_host_spec *spec)
{
	connect_beside(spec);
	sim_host_pause(client.host, LONG_PAUSE_NS);
	forge_reset(&client, &server);
	run_for(LONG_PAUSE_NS);
	check_undisturbed();
	CHECK_GE(impostures, 1);

	/* Nor is that answer taken for the cause of a later silence. */
	sim_host_stop(client.host);
	expect(&server, WEFT_EVENT_CLOSED, -ETIMEDOUT);
}

TEST(a_doubt_that_another_member_answers_ends_no_flow)
{
	const struct sim_host_spec spec = keyed_spec();

	check_doubt_answered_by(&spec);
}

TEST(a_doubt_that_a_host_with_no_key_declines_ends_no_flow)
{
	const struct sim_host_spec spec = sim_host_defaults();

	check_doubt_answered_by(&spec);
}

/* Each answer takes a number, and the peer drops one that is more than 2^20 ahead. */
TEST(a_flood_of_doubts_cannot_use_up_a_flows_numbers)
{
	const struct sim_host_spec spec = keyed_spec();
	struct copy doubt = {.bytes = WF_HANDSHAKE_BYTES};

	stage_open(&spec);
	connect_actors();
	run_for(WF_MS);

	const struct wf_flow_table *table = &server.host->engines[0]->node.flows;
	const struct wf_flow *flow = &table->flows[1];
	const struct wf_handshake hello = {
		.type = WF_PACKET_HELLO, .flow_id = 1, .nonce = 1, .echo = flow->nonce};
	const uint64_t first_number = flow->tx_number;

	wf_handshake_write(table, &server.address, &hello, doubt.data);
	reseal(&doubt);
	for (int i = 0; i < 1000; i++) {
		inject(&client, &server, doubt.data, doubt.bytes);
		run_for(WF_US);
	}
	CHECK_GE(flow->tx_number - first_number, 2);
	/* That was one millisecond of a flood that may last the whole timeout. */
	CHECK_LE((flow->tx_number - first_number) * (TIMEOUT_NS / WF_MS), 1 << 17);
	check_undisturbed();
}

static void restart_with(const struct wf_shared_keys *keys)
{
	const struct sim_host_spec spec = keyed_spec();

	stage_open(&spec);
	connect_actors();
	run_for(WF_MS);
	server.host->spec.keys = *keys;
	actor_restart(&server);
	post_write(8);
}

static void check_ends_within(uint64_t limit_ns, int status)
{
	const uint64_t start_ns = network.agenda.now_ns;

	expect(&client, WEFT_OP_WRITE, status);
	expect(&client, WEFT_EVENT_CLOSED, status);
	CHECK_LE(network.agenda.now_ns - start_ns, limit_ns);
}

static const struct wf_shared_keys another_key = {.count = 1, .keys = {{{2}}}};

TEST(a_peer_that_restarts_with_another_key_is_an_error_that_says_so)
{
	restart_with(&another_key);
	check_ends_within(TIMEOUT_NS, -EKEYREJECTED);
	CHECK_GE(STAT(server, key_refusals), 1);
}

TEST(a_peer_that_restarts_with_no_key_is_an_error_that_says_so)
{
	restart_with(&(struct wf_shared_keys){0});
	check_ends_within(TIMEOUT_NS, -ENOKEY);
	CHECK_GE(STAT(server, key_refusals), 1);
}

TEST(a_peer_that_gets_its_key_back_need_not_wait_for_the_timeout)
{
	restart_with(&another_key);
	run_for(WF_SECOND);
	server.host->spec.keys = keyed_spec().keys;
	actor_restart(&server);
	check_ends_within(TIMEOUT_NS / 8, -ECONNRESET);
}
