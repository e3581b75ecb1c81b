/* SPDX-License-Identifier: BSD-3-Clause */

/* Situations that random workloads come upon too rarely to guard them. */
#include <err.h>
#include <stdlib.h>

#include "host.h"

enum {
	WRITE_BYTES = 8192,
	SEGMENTS = 64,
	PEERS = SEGMENTS + 8,
};

static struct sim_network network;
static struct sim_channel client;
static struct sim_channel server;
static uint8_t source[WRITE_BYTES];
static uint8_t target[WRITE_BYTES];

static struct weft_completion expect(struct sim_channel *channel, enum weft_op op)
{
	const uint64_t limit_ns = network.agenda.now_ns + WF_SECOND;
	struct weft_completion completion;

	while (sim_collect(channel, &completion, 1) == 0)
		if (!sim_step(&network.agenda, limit_ns))
			errx(EXIT_FAILURE, "nothing completed");
	if (completion.op != op || completion.status != 0)
		errx(EXIT_FAILURE, "operation %u ended with: %s", completion.op,
		     wf_cause_text(wf_completion_cause(&completion)));
	return completion;
}

/* Open the client's channel and connect it to the server's. Returns the client's QP. */
static weft_qp join(struct sim_host *from, struct sim_host *to,
		    const struct weft_qp_attr *accept_attr)
{
	const struct weft_address address = sim_host_address(to);
	weft_qp qp = 0;

	sim_channel_open(&client, from, NULL);
	sim_listen(&server, true);
	SIM_CONTROL(&client, wf_connect, &address, &(struct weft_qp_attr){0}, &qp);

	const weft_qp accepted = expect(&server, WEFT_EVENT_REQUEST).qp;

	SIM_CONTROL(&server, wf_accept, accepted, accept_attr);
	expect(&client, WEFT_EVENT_CONNECTED);
	sim_run_for(&network.agenda, WF_MS);
	return qp;
}

/* A pause inflates the round trip, and then the path shrinks. Neither is a death. */
static void path_shrinks_after_a_pause(void)
{
	struct sim_host_spec spec = sim_host_defaults();

	spec.node.flow.timeout_ns = WF_SECOND;
	sim_network_init(&network, 1, WF_SECOND);

	struct sim_host *from = sim_host_create(&network, &spec);
	struct sim_host *to = sim_host_create(&network, &spec);
	struct weft_request request = {
		.op = WEFT_OP_WRITE,
		.source = source,
		.length_bytes = WRITE_BYTES,
		.key = wf_grant_key(
			&sim_register(to, target, WRITE_BYTES, WEFT_ACCESS_WRITE)->grant),
	};

	sim_channel_open(&server, to, NULL);
	request.qp = join(from, to, &(struct weft_qp_attr){0});
	sim_post(&client, &request, 1);
	sim_host_pause(from, 300 * WF_MS);
	expect(&client, WEFT_OP_WRITE);

	to->station.downlink.spec.packet_bytes = WEFT_MIN_PACKET_BYTES;
	sim_post(&client, &request, 1);
	expect(&client, WEFT_OP_WRITE);

	sim_host_destroy(from);
	sim_host_destroy(to);
	sim_network_destroy(&network);
}

/* The last flows get no segment at all, so no acknowledgement of their own will wake them. */
static void more_peers_than_segments(void)
{
	static struct sim_channel listeners[PEERS];
	struct sim_host *peers[PEERS];
	struct sim_host_spec spec = sim_host_defaults();
	weft_qp qp;

	spec.node.flow.max_sent_packets = SEGMENTS;
	spec.node.flow.packet_bytes = WEFT_MIN_PACKET_BYTES;
	spec.downlink.delay_ns = 100 * WF_US;
	sim_network_init(&network, 1, WF_SECOND);

	struct sim_host *from = sim_host_create(&network, &spec);

	sim_channel_open(&client, from, NULL);
	for (unsigned i = 0; i < PEERS; i++) {
		peers[i] = sim_host_create(&network, &spec);

		const struct weft_address address = sim_host_address(peers[i]);

		sim_channel_open(&listeners[i], peers[i], NULL);
		sim_listen(&listeners[i], true);
		SIM_CONTROL(&client, wf_connect, &address, &(struct weft_qp_attr){0}, &qp);
	}
	for (unsigned i = 0; i < PEERS; i++)
		expect(&listeners[i], WEFT_EVENT_REQUEST);
	for (unsigned i = 0; i < PEERS; i++)
		sim_host_destroy(peers[i]);
	sim_host_destroy(from);
	sim_network_destroy(&network);
}

/* Until its refusal has gone out, a QP is not among the waiters that a new receive wakes. */
static void receive_comes_before_the_refusal_leaves(void)
{
	const struct sim_host_spec spec = sim_host_defaults();
	struct weft_request send = {.op = WEFT_OP_SEND, .source = source, .length_bytes = 8};
	struct weft_request receive = {.op = WEFT_OP_RECV, .buffer = target, .length_bytes = 8};

	sim_network_init(&network, 1, WF_SECOND);

	struct sim_host *from = sim_host_create(&network, &spec);
	struct sim_host *to = sim_host_create(&network, &spec);

	sim_channel_open(&server, to, NULL);
	SIM_CONTROL(&server, wf_shared_open, NULL, &receive.qp);
	send.qp = join(from, to, &(struct weft_qp_attr){.shared_receives = receive.qp});

	sim_host_pause(to, WF_MS);
	sim_post(&client, &send, 1);
	sim_run_for(&network.agenda, WF_MS / 2);

	/* Execute the message outside a poll, so that nothing is sent before the post. */
	struct sim_packet *packet = sim_packet_at(server.engine->arrived.first);
	struct wf_node *node = sim_engine_enter(server.engine);

	wf_node_receive(node, &(struct weft_rx_packet){packet->data, packet->length_bytes, 0, 0},
			1);
	if (wf_counter_get(&node->flows.stats.refusals) != 1)
		errx(EXIT_FAILURE, "the message was not refused");
	sim_post(&server, &receive, 1);
	expect(&server, WEFT_OP_RECV);

	sim_host_destroy(from);
	sim_host_destroy(to);
	sim_network_destroy(&network);
}

int main(void)
{
	path_shrinks_after_a_pause();
	more_peers_than_segments();
	receive_comes_before_the_refusal_leaves();
	return EXIT_SUCCESS;
}
