/* SPDX-License-Identifier: BSD-3-Clause */

/* ARP (RFC 826) and IPv6 neighbour discovery (RFC 4861). */
#include <netinet/icmp6.h>

#include <rte_arp.h>

#include "device.h"

enum {
	NDP_FLAGS_OFFSET = 4,
	NDP_SOLICITED = 0x40,
	NDP_OVERRIDE = 0x20,
	NDP_OPTION_UNIT_BYTES = 8,
	/* A solicited-node group ends in this many bytes of its host. */
	NDP_GROUP_HOST_BYTES = 3,
};

/* What follows the ICMP header in the solicitations and advertisements sent here. */
struct ndp_body {
	struct dpdk_host target;
	uint8_t option_type;
	uint8_t option_units;
	struct rte_ether_addr mac;
};

static const struct rte_ether_addr broadcast = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
static const struct dpdk_host all_nodes = {{0xff, 0x02, [15] = 1}};

static void send_arp(struct dpdk_queue *queue, uint16_t opcode, const struct rte_ether_addr *to,
		     const struct dpdk_host *target)
{
	const struct dpdk_link *link = &queue->device->link;
	struct rte_arp_hdr arp = {
		.arp_hardware = RTE_BE16(RTE_ARP_HRD_ETHER),
		.arp_protocol = RTE_BE16(RTE_ETHER_TYPE_IPV4),
		.arp_hlen = RTE_ETHER_ADDR_LEN,
		.arp_plen = sizeof(rte_be32_t),
		.arp_opcode = rte_cpu_to_be_16(opcode),
		.arp_data.arp_sha = link->mac,
		.arp_data.arp_sip = dpdk_host_ipv4(&link->host),
		.arp_data.arp_tip = dpdk_host_ipv4(target),
	};
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(queue->device->pool);

	if (mbuf == NULL)
		return;
	if (opcode == RTE_ARP_OP_REPLY)
		arp.arp_data.arp_tha = *to;

	uint8_t *network = wdpdk_write_ethernet(link, rte_pktmbuf_mtod(mbuf, uint8_t *), to,
						RTE_ETHER_TYPE_ARP);

	wdpdk_emit(queue, NULL, mbuf, mempcpy(network, &arp, sizeof(arp)));
}

/* With no to_mac, to is a multicast group. */
static void send_ndp(struct dpdk_queue *queue, uint8_t type, uint8_t flags,
		     const struct rte_ether_addr *to_mac, const struct dpdk_host *to,
		     const struct dpdk_host *target)
{
	const uint8_t header[DPDK_ICMP_HEADER_BYTES] = {type, [NDP_FLAGS_OFFSET] = flags};
	const struct rte_ether_addr group_mac = {
		{0x33, 0x33, to->bytes[12], to->bytes[13], to->bytes[14], to->bytes[15]}};
	const struct ndp_body body = {
		.target = *target,
		.option_type = type == ND_NEIGHBOR_SOLICIT ? ND_OPT_SOURCE_LINKADDR
							   : ND_OPT_TARGET_LINKADDR,
		.option_units = 1,
		.mac = queue->device->link.mac,
	};

	wdpdk_send_icmp(queue, to_mac != NULL ? to_mac : &group_mac, to, header,
			(const uint8_t *)&body, sizeof(body));
}

void wdpdk_ask_for(struct dpdk_queue *queue, const struct dpdk_host *host)
{
	const size_t kept = sizeof(*host) - NDP_GROUP_HOST_BYTES;
	struct dpdk_host group = {{0xff, 0x02, [11] = 1, [12] = 0xff}};

	if (queue->framing == DPDK_IPV4) {
		send_arp(queue, RTE_ARP_OP_REQUEST, &broadcast, host);
		return;
	}
	memcpy(group.bytes + kept, host->bytes + kept, NDP_GROUP_HOST_BYTES);
	send_ndp(queue, ND_NEIGHBOR_SOLICIT, 0, NULL, &group, host);
}

/* Neighbours may still have this address down for another port. */
void wdpdk_announce(struct dpdk_queue *queue)
{
	const struct dpdk_host *host = &queue->device->link.host;

	if (queue->framing == DPDK_IPV4)
		send_arp(queue, RTE_ARP_OP_REQUEST, &broadcast, host);
	else if (queue->framing == DPDK_IPV6)
		send_ndp(queue, ND_NEIGHBOR_ADVERT, NDP_OVERRIDE, NULL, &all_nodes, host);
}

static void learn(struct dpdk_queue *queue, const struct dpdk_host *host,
		  const struct rte_ether_addr *mac, bool create)
{
	if (!wdpdk_is_unicast(&queue->device->link, host) || !rte_is_valid_assigned_ether_addr(mac))
		return;
	wdpdk_neighbour_learn(&queue->device->neighbours, host, mac, create, queue->now_ns);
	/* At once, or the engine's next packets would overtake these. */
	wdpdk_send_waiting(queue, queue->now_ns);
}

void wdpdk_take_arp(struct dpdk_queue *queue, const struct dpdk_frame *frame)
{
	const struct dpdk_link *link = &queue->device->link;
	const struct rte_arp_hdr *arp = (const struct rte_arp_hdr *)frame->payload;
	struct rte_ether_addr mac = arp->arp_data.arp_sha;
	bool for_us = arp->arp_data.arp_tip == dpdk_host_ipv4(&link->host);

	if (dpdk_same_host(&frame->peer, &link->host))
		return;
	if (for_us && arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST))
		send_arp(queue, RTE_ARP_OP_REPLY, &frame->peer_mac, &frame->peer);
	learn(queue, &frame->peer, &mac, for_us);
}

/* Leaves mac as it is if the option is absent. False if the options are malformed. */
static bool find_mac_option(const struct dpdk_frame *frame, uint8_t type,
			    struct rte_ether_addr *mac)
{
	size_t offset = sizeof(struct nd_neighbor_solicit);

	while (offset + NDP_OPTION_UNIT_BYTES <= frame->payload_bytes) {
		const uint8_t *option = frame->payload + offset;

		if (option[1] == 0)
			return false;
		if (option[0] == type)
			memcpy(mac, option + sizeof(struct nd_opt_hdr), sizeof(*mac));
		offset += (size_t)option[1] * NDP_OPTION_UNIT_BYTES;
	}
	return offset == frame->payload_bytes;
}

void wdpdk_take_ndp(struct dpdk_queue *queue, const struct dpdk_frame *frame)
{
	const struct dpdk_link *link = &queue->device->link;
	bool solicits = frame->payload[0] == ND_NEIGHBOR_SOLICIT;
	struct rte_ether_addr mac = frame->peer_mac;
	struct dpdk_host target;

	memcpy(&target, frame->payload + DPDK_ICMP_HEADER_BYTES, sizeof(target));
	if (!find_mac_option(frame, solicits ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR,
			     &mac))
		return;
	if (!solicits) {
		learn(queue, &target, &mac, false);
		return;
	}
	if (!dpdk_same_host(&target, &link->host))
		return;
	/* A host with no address yet is checking whether it may take this one. */
	if (!wdpdk_is_unicast(link, &frame->peer)) {
		wdpdk_announce(queue);
		return;
	}
	send_ndp(queue, ND_NEIGHBOR_ADVERT, NDP_SOLICITED | NDP_OVERRIDE, &frame->peer_mac,
		 &frame->peer, &target);
	learn(queue, &frame->peer, &mac, true);
}
