/* SPDX-License-Identifier: BSD-3-Clause */

/* A host's life, and its regions. */
#include "host.h"

#include <stdlib.h>

enum {
	MAX_REGIONS = 1024
};

struct sim_host_spec sim_host_defaults(void)
{
	const struct sim_link_spec link = {
		.bits_per_second = 100 * SIM_GBPS,
		.delay_ns = 2500,
		.buffer_bytes = 1 << 20,
	};

	return (struct sim_host_spec){
		.uplink = link,
		.downlink = link,
		.engines = 1,
		.poll_ns = 100,
		.node.flow.timeout_ns = 5 * WF_SECOND,
		.node.flow.max_flows = 1 << 18,
		.node.flow.max_sent_packets = 1 << 14,
		.node.flow.max_held_packets = 1 << 14,
		.node.flow.packet_bytes = 1472,
		.node.flow.queue_packets = 1024,
		.node.codec = &wf_lz4,
		.node.max_qps = 1 << 21,
		.node.max_pending = 1 << 17,
	};
}

static void deliver(struct sim_station *station, struct sim_packet *packet)
{
	struct sim_host *host = WF_CONTAINER_OF(station, struct sim_host, station);
	const uint32_t index = packet->to.port - SIM_FIRST_PORT;

	if (index < host->roster.count)
		sim_engine_deliver(host->engines[index], packet);
	else if (host->spec.bounces && !(packet->flags & WEFT_PACKET_BOUNCED))
		sim_network_bounce(packet);
	else
		free(packet);
}

struct sim_host *sim_host_create(struct sim_network *network, const struct sim_host_spec *spec)
{
	struct sim_host *host = sim_allocate(sizeof(*host));

	host->station = (struct sim_station){
		.uplink.spec = spec->uplink,
		.downlink.spec = spec->downlink,
		.switch_index = spec->switch_index,
		.deliver = deliver,
	};
	host->network = network;
	host->spec = *spec;
	sim_network_attach(network, &host->station);
	sim_host_start(host);
	return host;
}

void sim_host_destroy(struct sim_host *host)
{
	sim_host_stop(host);
	free(host);
}

void sim_host_start(struct sim_host *host)
{
	const struct wf_secret secret = {{sim_random_next(&host->network->random)}};

	sim_need_memory(wf_regions_init(&host->regions, MAX_REGIONS, &secret));
	host->roster = (struct wf_roster){.count = host->spec.engines};
	host->paused_until_ns = 0;
	if (host->spec.keys.count != 0)
		sim_keys_start(host);
	for (uint32_t i = 0; i < host->roster.count; i++) {
		host->roster.ports[i] = SIM_FIRST_PORT + i;
		host->engines[i] = sim_engine_create(host, i);
	}
}

void sim_host_stop(struct sim_host *host)
{
	for (uint32_t i = 0; i < host->roster.count; i++) {
		sim_engine_destroy(host->engines[i]);
		host->engines[i] = NULL;
	}
	host->roster.count = 0;
	sim_keys_stop(host);
	wf_regions_destroy(&host->regions);
	host->regions.slots = NULL;
}

void sim_host_pause(struct sim_host *host, uint64_t duration_ns)
{
	host->paused_until_ns = WF_MAX(host->paused_until_ns, sim_host_now_ns(host) + duration_ns);
}

struct weft_mr *sim_register(struct sim_host *host, void *addr, size_t bytes, uint32_t access)
{
	const struct weft_mr_attr attr = {.addr = addr, .length_bytes = bytes, .access = access};

	/* The protocol only compares a region's context with NULL. */
	return wf_region_add(&host->regions, (struct weft_context *)host, &attr);
}

void sim_deregister(struct sim_host *host, struct weft_mr *region)
{
	wf_region_revoke(region);
	for (uint32_t i = 0; i < host->roster.count; i++) {
		struct sim_engine *engine = host->engines[i];

		for (struct wf_link *link = engine->channels.first; link != NULL; link = link->next)
			wf_client_sweep_bindings(&engine->node, &sim_channel_at(link)->ops.client);
		sim_engine_wake(engine, 0);
	}
	wf_region_remove(&host->regions, region);
}
