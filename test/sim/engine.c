/* SPDX-License-Identifier: BSD-3-Clause */

/* A simulated engine's poll. It takes the steps of wf_engine_poll(), in the same order. */
#include <stdlib.h>

#include "host.h"

enum {
	RX_BURST = 32,
	COMPLETION_BATCH = 24,
	RING_BURST = 64,
	MAX_SENDS = 4,
};

void sim_engine_wake(struct sim_engine *engine, uint64_t when_ns)
{
	if (when_ns != WF_NEVER)
		sim_schedule(&engine->host->network->agenda, &engine->poll,
			     WF_MAX(when_ns, engine->next_poll_ns));
}

void sim_engine_deliver(struct sim_engine *engine, struct sim_packet *packet)
{
	if (engine->arrived_count >= engine->host->spec.node.flow.queue_packets ||
	    packet->length_bytes > engine->host->spec.node.flow.packet_bytes) {
		free(packet);
		return;
	}
	wf_list_append(&engine->arrived, &packet->link);
	engine->arrived_count++;
	sim_engine_wake(engine, 0);
}

/* Returns false if the NIC left some. */
static bool send_outbox(struct sim_engine *engine)
{
	struct sim_host *host = engine->host;
	struct wf_flow_table *flows = &engine->node.flows;
	struct wf_outbox *outbox = &flows->outbox;
	const uint32_t count = WF_MIN(outbox->count - outbox->first, WEFT_MAX_BURST);
	uint32_t taken = 0;

	for (; taken < count && sim_link_room_ns(&host->station.uplink) <= flows->now_ns; taken++) {
		const struct weft_tx_packet *packet = &outbox->packets[outbox->first + taken];

		wf_count(&flows->stats.tx_bytes, (uint64_t)packet->data_bytes + packet->tail_bytes);
		sim_network_send(host->network, &engine->address, packet);
	}
	wf_count(&flows->stats.tx_packets, taken);
	wf_outbox_taken(outbox, taken);
	return outbox->count == 0;
}

static void transmit(struct sim_engine *engine, unsigned push)
{
	const struct wf_outbox *outbox = &engine->node.flows.outbox;

	if ((outbox->first != 0 || !wf_outbox_has_room(outbox)) && !send_outbox(engine))
		return;
	for (unsigned sends = 0; sends < MAX_SENDS; sends++) {
		bool done;

		do
			done = wf_node_transmit(&engine->node, push);
		while (!done && wf_outbox_has_room(outbox));
		if (!send_outbox(engine) || done)
			return;
	}
}

/* Execute the first packet that waits, or a run of up to max. Returns how many. */
static unsigned receive(struct sim_engine *engine, unsigned max)
{
	struct wf_node *node = &engine->node;
	struct weft_rx_packet lent[RX_BURST];
	struct wf_link *link = engine->arrived.first;
	unsigned count = 0;

	do {
		struct sim_packet *packet = sim_packet_at(link);

		lent[count++] = (struct weft_rx_packet){packet->data, packet->length_bytes,
							packet->flags, 0};
		link = link->next;
	} while (link != NULL && count < max);

	const unsigned run = wf_node_receive(node, lent, count);

	if (run == 0)
		wf_node_receive_stray(node, lent, &sim_packet_at(engine->arrived.first)->from);
	count = WF_MAX(run, 1);
	wf_count(&node->flows.stats.rx_packets, count);
	wf_count(&node->flows.stats.rx_bytes, (uint64_t)count * lent->length_bytes);
	sim_packets_free(&engine->arrived, count);
	engine->arrived_count -= count;
	return count;
}

/* Returns true if a ring may hold more. */
static bool consume_rings(struct sim_engine *engine)
{
	bool has_more = false;

	for (struct wf_link *link = engine->channels.first; link != NULL; link = link->next) {
		struct sim_channel *channel = sim_channel_at(link);

		if (!channel->is_inline)
			has_more |=
				wf_client_consume(&engine->node, &channel->ops.client,
						  &channel->submitted, RING_BURST) == RING_BURST;
	}
	return has_more;
}

/* Returns how many packets came. */
static unsigned move_packets(struct sim_engine *engine)
{
	struct wf_node *node = &engine->node;

	if (wf_node_has_packets(node))
		transmit(engine, WF_PUSH_OPEN | WF_PUSH_ACK);

	const uint32_t completed = node->completed;
	unsigned count = 0;

	while (count < RX_BURST && engine->arrived_count != 0 &&
	       node->completed - completed < COMPLETION_BATCH)
		count += receive(engine, RX_BURST - count);
	if (wf_node_needs_tending(node) &&
	    (engine->arrived_count == 0 || ++engine->tending_put_off % 16 == 0))
		wf_node_tend(node);
	if (wf_node_has_packets(node))
		transmit(engine, WF_PUSH_OPEN | (node->completed == completed ? WF_PUSH_ACK : 0));
	return count;
}

static uint64_t deadline_ns(const struct sim_engine *engine)
{
	if (engine->arrived_count != 0)
		return 0;
	if (engine->node.flows.outbox.count != 0)
		return sim_link_room_ns(&engine->host->station.uplink);
	return wf_node_deadline(&engine->node);
}

static void poll_once(struct sim_event *poll)
{
	struct sim_engine *engine = WF_CONTAINER_OF(poll, struct sim_engine, poll);
	const struct sim_host *host = engine->host;
	const uint64_t now_ns = sim_host_now_ns(host);

	if (now_ns < host->paused_until_ns) {
		engine->next_poll_ns = host->paused_until_ns;
		sim_engine_wake(engine, 0);
		return;
	}
	sim_engine_enter(engine);

	const bool has_requests = consume_rings(engine);

	engine->next_poll_ns = now_ns + host->spec.poll_ns;
	engine->next_poll_ns += move_packets(engine) * host->spec.packet_ns;
	for (struct wf_link *link = engine->channels.first; link != NULL; link = link->next)
		if (sim_channel_at(link)->polled != NULL)
			sim_channel_at(link)->polled(sim_channel_at(link));
	sim_engine_wake(engine, has_requests ? 0 : deadline_ns(engine));
}

struct wf_node *sim_engine_enter(struct sim_engine *engine)
{
	wf_node_set_time(&engine->node, sim_host_now_ns(engine->host));
	return &engine->node;
}

void sim_engine_leave(struct sim_engine *engine, unsigned push)
{
	transmit(engine, push);
	sim_engine_wake(engine, 0);
}

struct sim_engine *sim_engine_create(struct sim_host *host, uint32_t index)
{
	struct sim_engine *engine = sim_allocate(sizeof(*engine));
	struct wf_node_config config = host->spec.node;

	config.flow.secret = (struct wf_secret){{sim_random_next(&host->network->random)}};
	config.flow.address = sim_station_address(&host->station, host->roster.ports[index]);
	config.regions = &host->regions;
	config.roster = &host->roster;
	config.index = index;
	sim_need_memory(wf_node_init(&engine->node, &config, sim_host_now_ns(host)));
	engine->host = host;
	engine->address = config.flow.address;
	engine->poll.fire = poll_once;
	return engine;
}

void sim_engine_destroy(struct sim_engine *engine)
{
	while (engine->channels.first != NULL)
		sim_channel_abandon(sim_channel_at(engine->channels.first));
	sim_packets_free(&engine->arrived, UINT32_MAX);
	sim_unschedule(&engine->host->network->agenda, &engine->poll);
	wf_node_destroy(&engine->node);
	free(engine);
}
