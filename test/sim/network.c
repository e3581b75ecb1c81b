/* SPDX-License-Identifier: BSD-3-Clause */

/* Carrying packets over links, and harming them on the way. */
#include "network.h"

#include <assert.h>
#include <stdlib.h>

#include "base/bytes.h"

enum {
	LARGEST_FRAME_BYTES = WEFT_MAX_PACKET_BYTES + SIM_FRAMING_BYTES,
	BOUNCED_BYTES = 520,
};

void sim_network_init(struct sim_network *network, uint64_t seed, uint64_t start_ns)
{
	*network = (struct sim_network){.agenda.now_ns = start_ns, .random = {seed}};
}

static void discard(struct sim_packet *packet)
{
	wf_list_remove(&packet->network->packets, &packet->link);
	free(packet);
}

void sim_packets_free(struct wf_list *packets, uint32_t max)
{
	for (struct wf_link *link = packets->first, *next; link != NULL && max-- > 0; link = next) {
		next = link->next;
		free(sim_packet_at(link));
		packets->first = next;
		*(next != NULL ? &next->prev : &packets->last) = NULL;
	}
}

void sim_network_destroy(struct sim_network *network)
{
	sim_packets_free(&network->packets, UINT32_MAX);
	sim_agenda_destroy(&network->agenda);
}

void sim_network_attach(struct sim_network *network, struct sim_station *station)
{
	assert(network->station_count < SIM_MAX_STATIONS);
	station->index = network->station_count++;
	network->stations[station->index] = station;
}

struct weft_address sim_station_address(const struct sim_station *station, uint32_t port)
{
	struct weft_address address = {.port = port};

	wf_store32(address.host, station->index);
	return address;
}

struct sim_station *sim_network_find(const struct sim_network *network,
				     const struct weft_address *address)
{
	return network->stations[wf_load32(address->host)];
}

uint64_t sim_link_queue_bytes(const struct sim_link *link, uint64_t now_ns)
{
	if (link->idle_ns <= now_ns)
		return 0;
	return (uint64_t)((double)(link->idle_ns - now_ns) * (double)link->spec.bits_per_second /
			  8e9);
}

uint64_t sim_link_room_ns(const struct sim_link *link)
{
	const struct sim_link_spec *spec = &link->spec;

	if (spec->buffer_bytes == 0 || spec->bits_per_second == 0)
		return 0;

	const uint64_t spare_bytes =
		spec->buffer_bytes - WF_MIN(spec->buffer_bytes, LARGEST_FRAME_BYTES);
	const uint64_t spare_ns = spare_bytes * 8 * WF_SECOND / spec->bits_per_second;

	return link->idle_ns - WF_MIN(link->idle_ns, spare_ns);
}

/* Returns false if the queue is full. An empty one takes any packet. */
static bool enqueue(struct sim_link *link, struct sim_packet *packet, uint64_t now_ns)
{
	const struct sim_link_spec *spec = &link->spec;
	const uint64_t bytes = packet->length_bytes + (uint64_t)SIM_FRAMING_BYTES;
	const uint64_t queued_bytes = sim_link_queue_bytes(link, now_ns);

	if (spec->buffer_bytes != 0 && queued_bytes != 0 &&
	    queued_bytes + bytes > spec->buffer_bytes) {
		link->stats.overflows++;
		return false;
	}
	if (spec->ecn_bytes != 0 && queued_bytes > spec->ecn_bytes)
		packet->flags |= WEFT_PACKET_CONGESTED;
	link->idle_ns = WF_MAX(link->idle_ns, now_ns);
	if (spec->bits_per_second != 0) {
		const uint64_t work = bytes * 8 * WF_SECOND + link->remainder;

		link->idle_ns += work / spec->bits_per_second;
		link->remainder = work % spec->bits_per_second;
	}
	link->stats.packets++;
	return true;
}

static bool loses(struct sim_link *link, const struct sim_packet *packet, struct sim_random *random)
{
	const struct sim_link_spec *spec = &link->spec;

	link->just_lost = (link->just_lost && sim_random_chance(random, spec->loss_again)) ||
			  sim_random_chance(random, spec->loss);
	return link->just_lost ||
	       (spec->packet_bytes != 0 && packet->length_bytes > spec->packet_bytes);
}

static void damage(struct sim_packet *packet, struct sim_random *random)
{
	if (packet->length_bytes == 0)
		return;

	const uint64_t bit = sim_random_below(random, packet->length_bytes * UINT64_C(8));

	if (sim_random_chance(random, 0.25))
		packet->length_bytes = (uint16_t)(bit / 8);
	else
		packet->data[bit / 8] ^= (uint8_t)(1 << bit % 8);
}

/* A packet like the model, but for its data. */
static struct sim_packet *make_packet(const struct sim_packet *model)
{
	struct sim_packet *packet = malloc(sizeof(*packet) + model->length_bytes);

	sim_need_memory(packet != NULL);
	*packet = *model;
	wf_list_append(&packet->network->packets, &packet->link);
	return packet;
}

static void cross(struct sim_link *link, struct sim_packet *packet)
{
	const struct sim_link_spec *spec = &link->spec;
	struct sim_agenda *agenda = &packet->network->agenda;
	struct sim_random *random = &packet->network->random;

	if (!enqueue(link, packet, agenda->now_ns) || loses(link, packet, random)) {
		discard(packet);
		return;
	}

	uint64_t arrival_ns = link->idle_ns + spec->delay_ns;

	if (spec->jitter_ns != 0)
		arrival_ns += sim_random_below(random, spec->jitter_ns + 1);
	link->arrival_ns = arrival_ns = WF_MAX(arrival_ns, link->arrival_ns);
	if (sim_random_chance(random, spec->duplicate)) {
		struct sim_packet *copy = make_packet(packet);

		memcpy(copy->data, packet->data, packet->length_bytes);
		sim_schedule(agenda, &copy->hop,
			     arrival_ns + sim_random_below(random, spec->reorder_ns + 1));
	}
	if (sim_random_chance(random, spec->damage))
		damage(packet, random);
	if (sim_random_chance(random, spec->reorder))
		arrival_ns += sim_random_below(random, spec->reorder_ns + 1);
	sim_schedule(agenda, &packet->hop, arrival_ns);
}

static void forward(struct sim_event *hop)
{
	struct sim_packet *packet = WF_CONTAINER_OF(hop, struct sim_packet, hop);
	struct sim_network *network = packet->network;
	struct sim_station *from = sim_network_find(network, &packet->from);
	struct sim_station *to = sim_network_find(network, &packet->to);
	struct sim_link *route[3];
	unsigned length = 0;

	if (from != to) {
		route[length++] = &from->uplink;
		if (from->switch_index != to->switch_index)
			route[length++] = &network->trunks[from->switch_index];
		route[length++] = &to->downlink;
	}
	if (packet->links_crossed != 0 && from->partition != to->partition) {
		discard(packet);
	} else if (packet->links_crossed < length) {
		cross(route[packet->links_crossed++], packet);
	} else {
		wf_list_remove(&network->packets, &packet->link);
		to->deliver(to, packet);
	}
}

void sim_network_send(struct sim_network *network, const struct weft_address *from,
		      const struct weft_tx_packet *packet)
{
	struct sim_packet *copy = make_packet(&(struct sim_packet){
		.hop.fire = forward,
		.network = network,
		.from = *from,
		.to = *packet->to,
		.length_bytes = (uint16_t)(packet->data_bytes + packet->tail_bytes),
	});

	memcpy(copy->data, packet->data, packet->data_bytes);
	wf_copy(copy->data + packet->data_bytes, packet->tail, packet->tail_bytes);
	if (network->filter == NULL || network->filter(network, copy))
		forward(&copy->hop);
	else
		discard(copy);
}

void sim_network_bounce(struct sim_packet *packet)
{
	const struct weft_address sender = packet->from;

	packet->from = packet->to;
	packet->to = sender;
	packet->length_bytes = WF_MIN(packet->length_bytes, BOUNCED_BYTES);
	packet->flags = WEFT_PACKET_BOUNCED;
	packet->links_crossed = 0;
	wf_list_append(&packet->network->packets, &packet->link);
	sim_schedule(&packet->network->agenda, &packet->hop, 0);
}
