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

/* A pause inflates the round trip, and then the path shrinks. Neither is a death. */
static void path_shrinks_after_a_pause(void)
{
	struct sim_host_spec spec = sim_host_defaults();
	const struct weft_qp_attr attr = {0};

	spec.node.flow.timeout_ns = WF_SECOND;
	sim_network_init(&network, 1, WF_SECOND);

	struct sim_host *from = sim_host_create(&network, &spec);
	struct sim_host *to = sim_host_create(&network, &spec);
	const struct weft_address address = sim_host_address(to);
	struct weft_request request = {
		.op = WEFT_OP_WRITE,
		.source = source,
		.length_bytes = WRITE_BYTES,
		.key = wf_grant_key(
			&sim_register(to, target, WRITE_BYTES, WEFT_ACCESS_WRITE)->grant),
	};

	sim_channel_open(&client, from, NULL);
	sim_channel_open(&server, to, NULL);
	sim_listen(&server, true);
	SIM_CONTROL(&client, wf_connect, &address, &attr, &request.qp);

	const weft_qp accepted = expect(&server, WEFT_EVENT_REQUEST).qp;

	SIM_CONTROL(&server, wf_accept, accepted, &attr);
	expect(&client, WEFT_EVENT_CONNECTED);
	sim_run_for(&network.agenda, WF_MS);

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

int main(void)
{
	path_shrinks_after_a_pause();
	more_peers_than_segments();
	return EXIT_SUCCESS;
}
