/* SPDX-License-Identifier: BSD-3-Clause */

/* Keyed flows when the end that speaks from a peer's address is not that peer, or not any more. */
#include "stage.h"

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

	start_connecting(&bystander, &server);
	expect(&server, WEFT_EVENT_CLOSED, -ECONNRESET);
	expect(&server, WEFT_EVENT_REQUEST, 0);
	CHECK_LE(network.agenda.now_ns - start_ns, 600 * WF_MS);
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
	start_connecting(&bystander, &server);
	check_undisturbed();
	CHECK_GE(impostures, 3);
}

static void check_doubt_answered_by(const struct sim_host_spec *spec)
{
	connect_beside(spec);
	/* The true peer is slow, so the other's answer comes first. */
	sim_host_pause(client.host, 100 * WF_MS);
	forge_reset(&client, &server);
	check_undisturbed();
	CHECK_GE(impostures, 1);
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

static void check_restart_with(const struct wf_shared_keys *keys, int status)
{
	const struct sim_host_spec spec = keyed_spec();

	stage_open(&spec);
	connect_actors();
	run_for(WF_MS);
	server.host->spec.keys = *keys;
	actor_restart(&server);
	const uint64_t start_ns = network.agenda.now_ns;

	post_write(8);
	expect(&client, WEFT_OP_WRITE, status);
	expect(&client, WEFT_EVENT_CLOSED, status);
	CHECK_LE(network.agenda.now_ns - start_ns, 260 * WF_MS);
	CHECK_EQ(STAT(server, key_refusals), 1);
}

TEST(a_peer_that_restarts_with_another_key_is_a_prompt_error_that_says_so)
{
	check_restart_with(&(struct wf_shared_keys){.count = 1, .keys = {{{2}}}}, -EKEYREJECTED);
}

TEST(a_peer_that_restarts_with_no_key_is_a_prompt_error_that_says_so)
{
	check_restart_with(&(struct wf_shared_keys){0}, -ENOKEY);
}
