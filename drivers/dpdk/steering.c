/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Gets each datagram to the lane of its engine: by flow rules, or else by
 * telling senders which source port this port's RSS hash takes there.
 */
#include <rte_flow.h>
#include <rte_thash.h>

#include "compat.h"
#include "route.h"

#define HINT_INTERVAL_NS DPDK_MS

/* The hash of two IPv6 addresses and two ports reads this much of the key. */
enum {
	MIN_RSS_KEY_BYTES = 40
};

static struct rte_flow *create_rule(const struct dpdk_queue *queue)
{
	const struct dpdk_link *link = &queue->device->link;
	const struct rte_flow_attr attributes = {.ingress = 1};
	const struct rte_flow_item_ipv4 ipv4 = {.hdr.dst_addr = dpdk_host_ipv4(&link->host)};
	const struct rte_flow_item_ipv4 ipv4_mask = {.hdr.dst_addr = UINT32_MAX};
	struct rte_flow_item_ipv6 ipv6 = {0};
	struct rte_flow_item_ipv6 ipv6_mask = {0};
	const struct rte_flow_item_udp udp = {.hdr.dst_port = rte_cpu_to_be_16(queue->base.port)};
	const struct rte_flow_item_udp udp_mask = {.hdr.dst_port = UINT16_MAX};
	const struct rte_flow_item ip[] = {
		[DPDK_IPV4] = {RTE_FLOW_ITEM_TYPE_IPV4, .spec = &ipv4, .mask = &ipv4_mask},
		[DPDK_IPV6] = {RTE_FLOW_ITEM_TYPE_IPV6, .spec = &ipv6, .mask = &ipv6_mask},
	};
	const struct rte_flow_item pattern[] = {
		{.type = RTE_FLOW_ITEM_TYPE_ETH},
		{.type = link->vlan != 0 ? RTE_FLOW_ITEM_TYPE_VLAN : RTE_FLOW_ITEM_TYPE_VOID},
		ip[link->framing],
		{.type = RTE_FLOW_ITEM_TYPE_UDP, .spec = &udp, .mask = &udp_mask},
		{.type = RTE_FLOW_ITEM_TYPE_END},
	};
	const struct rte_flow_action_queue lane = {.index = queue->lane};
	const struct rte_flow_action actions[] = {
		{.type = RTE_FLOW_ACTION_TYPE_QUEUE, .conf = &lane},
		{.type = RTE_FLOW_ACTION_TYPE_END},
	};
	struct rte_flow_error error;

	memcpy(&ipv6.hdr.dst_addr, &link->host, sizeof(link->host));
	memset(&ipv6_mask.hdr.dst_addr, 0xff, sizeof(link->host));
	return rte_flow_create(queue->port_id, &attributes, pattern, actions, &error);
}

static bool read_rss_key(struct dpdk_device *device)
{
	const struct dpdk_port *port = &device->port;
	struct dpdk_steering *steering = &device->steering;
	uint64_t needed = device->link.framing == DPDK_IPV4 ? RTE_ETH_RSS_NONFRAG_IPV4_UDP
							    : RTE_ETH_RSS_NONFRAG_IPV6_UDP;
	struct rte_eth_rss_conf conf = {
		.rss_key = (uint8_t *)steering->rss_key,
		.rss_key_len = port->info.hash_key_size != 0 ? port->info.hash_key_size
							     : MIN_RSS_KEY_BYTES,
	};

	return conf.rss_key_len >= MIN_RSS_KEY_BYTES &&
	       conf.rss_key_len <= sizeof(steering->rss_key) &&
	       rte_eth_dev_rss_hash_conf_get(port->id, &conf) == 0 && (conf.rss_hf & needed) != 0 &&
	       DPDK_RSS_IS_TOEPLITZ(&conf);
}

static void read_rss_table(struct dpdk_device *device)
{
	struct rte_eth_rss_reta_entry64 groups[DPDK_MAX_RSS_ENTRIES / RTE_ETH_RETA_GROUP_SIZE] = {
		0};
	uint16_t entries = device->port.info.reta_size;

	for (size_t i = 0; i < RTE_DIM(groups); i++)
		groups[i].mask = UINT64_MAX;
	if (entries == 0 || entries > DPDK_MAX_RSS_ENTRIES ||
	    rte_eth_dev_rss_reta_query(device->port.id, groups, entries) != 0)
		return;
	for (uint16_t i = 0; i < entries; i++)
		device->steering.rss_table[i] =
			groups[i / RTE_ETH_RETA_GROUP_SIZE].reta[i % RTE_ETH_RETA_GROUP_SIZE];
	device->steering.rss_entries = entries;
}

void wdpdk_steering_start(struct dpdk_device *device)
{
	const struct dpdk_settings *settings = &device->settings;
	bool all_ruled = settings->flow_rules;

	if (device->link.framing == DPDK_ETHER || settings->fed ||
	    (device->port.lanes == 1 && !settings->borrowed))
		return;
	for (unsigned i = 0; i < device->link.port_count && all_ruled; i++) {
		struct dpdk_queue *queue = dpdk_queue_of(device->base.queues[i]);

		queue->rule = create_rule(queue);
		all_ruled = queue->rule != NULL;
	}
	if (!all_ruled && settings->hints && !device->shares_lanes && read_rss_key(device))
		read_rss_table(device);
}

void wdpdk_steering_stop(struct dpdk_device *device)
{
	for (unsigned i = 0; i < device->link.port_count; i++) {
		const struct dpdk_queue *queue = dpdk_queue_of(device->base.queues[i]);
		struct rte_flow_error error;

		if (queue->rule != NULL)
			rte_flow_destroy(queue->port_id, queue->rule, &error);
	}
}

static unsigned append_host(const struct dpdk_link *link, const struct dpdk_host *host,
			    uint32_t *words, unsigned count)
{
	for (size_t offset = link->framing == DPDK_IPV4 ? DPDK_IPV4_OFFSET : 0;
	     offset < sizeof(*host); offset += sizeof(*words)) {
		memcpy(&words[count], host->bytes + offset, sizeof(*words));
		words[count] = rte_be_to_cpu_32(words[count]);
		count++;
	}
	return count;
}

/* A source port that takes the frame's sender to the right lane, or 0. */
static uint16_t find_source_port(const struct dpdk_device *device, const struct dpdk_frame *frame)
{
	const struct dpdk_steering *steering = &device->steering;
	uint16_t lane = dpdk_queue_at(device, frame->local_port)->lane;
	uint32_t words[RTE_THASH_V6_L4_LEN];
	unsigned count = append_host(&device->link, &frame->peer, words, 0);

	count = append_host(&device->link, &device->link.host, words, count);
	for (uint32_t port = DPDK_FIRST_STEERED_PORT; port <= UINT16_MAX; port++) {
		words[count] = port << 16 | frame->local_port;

		uint32_t hash = rte_softrss(words, count + 1, (const uint8_t *)steering->rss_key);

		if (steering->rss_table[hash % steering->rss_entries] == lane)
			return (uint16_t)port;
	}
	return 0;
}

void wdpdk_give_hint(struct dpdk_queue *queue, const struct dpdk_frame *frame)
{
	if (queue->device->steering.rss_entries == 0 || !frame->takes_hints ||
	    frame->peer_port < DPDK_FIRST_STEERABLE_PORT || queue->now_ns < queue->hint_ns ||
	    dpdk_is_handshake(frame->payload, frame->payload_bytes))
		return;
	queue->hint_ns = queue->now_ns + HINT_INTERVAL_NS;

	uint16_t port = find_source_port(queue->device, frame);
	const rte_be16_t hint[] = {RTE_BE16(DPDK_HINT_MAGIC), rte_cpu_to_be_16(port)};

	/* If it already uses that port, this NIC hashes otherwise than it says. */
	if (port == 0 || port == frame->wire_port)
		return;
	wdpdk_send_reply(queue, frame, (const uint8_t *)hint, sizeof(hint));
	dpdk_count(&queue->counters.hints_sent, 1);
}

void wdpdk_take_hint(struct dpdk_queue *queue, const struct dpdk_frame *frame)
{
	struct dpdk_route *route = dpdk_route_slot(queue, frame->peer.bytes, frame->peer_port);
	rte_be16_t port;

	memcpy(&port, frame->payload + DPDK_HINT_BYTES - sizeof(port), sizeof(port));
	if (queue->device->settings.hints && frame->local_port == queue->base.port &&
	    rte_be_to_cpu_16(port) >= DPDK_FIRST_STEERED_PORT &&
	    dpdk_route_leads_to(route, frame->peer.bytes, frame->peer_port))
		route->steered_port = port;
}
