/* SPDX-License-Identifier: BSD-3-Clause */

/* Setting the simulated stage, and the program that runs the tests on it. */
#include "stage.h"

struct sim_network network;
struct actor client, server, bystander;

static const struct weft_qp_attr qp_attr;

struct sim_host_spec keyed_spec(void)
{
	struct sim_host_spec spec = sim_host_defaults();

	spec.node.flow.max_flows = 1024;
	spec.keys = (struct wf_shared_keys){.count = 1, .keys = {{{1}}}};
	return spec;
}

static void actor_open(struct actor *actor)
{
	actor->address = sim_host_address(actor->host);
	actor->key = wf_grant_key(&sim_register(actor->host, actor->memory, sizeof(actor->memory),
						WEFT_ACCESS_READ | WEFT_ACCESS_WRITE)
					   ->grant);
	sim_channel_open(&actor->channel, actor->host, NULL);
	sim_listen(&actor->channel, true);
}

void stage_open(const struct sim_host_spec *spec)
{
	sim_network_init(&network, 1, WF_SECOND);
	client.host = sim_host_create(&network, spec);
	server.host = sim_host_create(&network, spec);
	actor_open(&client);
	actor_open(&server);
	for (size_t i = 0; i < sizeof(client.memory); i += 8)
		wf_store64(client.memory + i, sim_random_next(&network.random));
}

void bystander_open(const struct sim_host_spec *spec)
{
	bystander.host = sim_host_create(&network, spec);
	actor_open(&bystander);
}

void actor_restart(struct actor *actor)
{
	sim_host_stop(actor->host);
	sim_host_start(actor->host);
	actor_open(actor);
}

void start_connecting(struct actor *from, const struct actor *to)
{
	CHECK_EQ(SIM_CONTROL(&from->channel, wf_connect, &to->address, &qp_attr, &from->qp), 0);
}

void finish_connecting(void)
{
	server.qp = expect(&server, WEFT_EVENT_REQUEST, 0).qp;
	CHECK_EQ(SIM_CONTROL(&server.channel, wf_accept, server.qp, &qp_attr), 0);
	expect(&client, WEFT_EVENT_CONNECTED, 0);
}

void connect_actors(void)
{
	start_connecting(&client, &server);
	finish_connecting();
}

struct weft_completion expect(struct actor *actor, enum weft_op op, int status)
{
	const uint64_t limit_ns = network.agenda.now_ns + 20 * WF_SECOND;
	struct weft_completion completion;

	while (sim_collect(&actor->channel, &completion, 1) == 0)
		if (!sim_step(&network.agenda, limit_ns))
			FAIL("operation %u never completed", op);
	CHECK_EQ(completion.op, op);
	CHECK_EQ(completion.status, status);
	return completion;
}

void post_write(uint32_t bytes)
{
	const struct weft_request request = {
		.qp = client.qp,
		.op = WEFT_OP_WRITE,
		.source = client.memory,
		.length_bytes = bytes,
		.key = server.key,
	};

	CHECK_EQ(sim_post(&client.channel, &request, 1), 1);
}

void check_write(uint32_t bytes)
{
	memset(server.memory, 0xee, bytes);
	post_write(bytes);
	expect(&client, WEFT_OP_WRITE, 0);
	CHECK_BYTES(server.memory, client.memory, bytes);
}

void inject(const struct actor *from, const struct actor *to, const uint8_t *bytes, uint32_t count)
{
	bool (*filter)(struct sim_network *, const struct sim_packet *) = network.filter;
	uint8_t copy[WEFT_MAX_PACKET_BYTES];

	network.filter = NULL;
	sim_network_send(&network, &from->address,
			 &(struct weft_tx_packet){
				 .to = &to->address,
				 .data = memcpy(copy, bytes, count),
				 .data_bytes = (uint16_t)count,
			 });
	network.filter = filter;
}

void run_for(uint64_t duration_ns)
{
	sim_run_for(&network.agenda, duration_ns);
}

bool is_from(const struct sim_packet *packet, const struct actor *actor)
{
	return memcmp(&packet->from, &actor->address, sizeof(packet->from)) == 0;
}

unsigned type_of(const uint8_t *packet)
{
	return wf_header_decode(packet).type;
}

void reseal(struct copy *copy)
{
	wf_seal(&(struct weft_tx_packet){.data = copy->data, .data_bytes = (uint16_t)copy->bytes});
}

void forge_reset(const struct actor *from, const struct actor *to)
{
	const struct wf_flow *flow = &to->host->engines[0]->node.flows.flows[1];
	struct copy reset = {.bytes = WF_HEADER_BYTES};

	wf_header_encode(reset.data, &(struct wf_header){.type = WF_PACKET_RESET,
							 .flow_id = flow->remote_id,
							 .tag = flow->tx_tag});
	reseal(&reset);
	inject(from, to, reset.data, reset.bytes);
}

void check_undisturbed(void)
{
	run_for(500 * WF_MS);
	network.filter = NULL;
	check_write(10000);
	CHECK_EQ(STAT(client, peer_deaths) + STAT(server, peer_deaths), 0);
}

static void verify(void)
{
}

static void tear_down(bool passed)
{
	(void)passed;
	if (client.host == NULL)
		return;
	sim_host_destroy(client.host);
	sim_host_destroy(server.host);
	if (bystander.host != NULL)
		sim_host_destroy(bystander.host);
	sim_network_destroy(&network);
	client.host = server.host = bystander.host = NULL;
}

int main(int argc, char **argv)
{
	return check_run(&(struct fixture){verify, tear_down}, argv + 1, argc - 1);
}
