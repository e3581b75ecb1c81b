/* SPDX-License-Identifier: BSD-3-Clause */

/* Takes received frames apart. */
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>

#include <rte_arp.h>

#include "common/ip_address.h"
#include "frame.h"

enum {
	NDP_HOP_LIMIT = 255,
	/* A tag, IPv4 with all its options, UDP, and the start of the data. */
	LONGEST_HEADERS_BYTES = 18 + 60 + 8 + DPDK_HINT_BYTES + 1,
	VLAN_ID_MASK = 0xfff
};

/* The fields that IPv4 and IPv6 headers have in common. */
struct ip_packet {
	struct dpdk_host from;
	struct dpdk_host to;
	uint8_t *payload;
	uint16_t payload_bytes; /* Those that are present. */
	uint16_t label;         /* IPv4's identification, or the end of IPv6's flow label. */
	uint8_t protocol;
	uint8_t hop_limit;
	bool congested;
	bool truncated;
};

bool wdpdk_is_unicast(const struct dpdk_link *link, const struct dpdk_host *host)
{
	static const struct dpdk_host unspecified;
	uint8_t first = host->bytes[link->framing == DPDK_IPV4 ? DPDK_IPV4_OFFSET : 0];

	if (link->framing == DPDK_IPV4)
		return first != 0 && first < 224;
	if (dpdk_same_host(host, &unspecified))
		return false;
	return link->framing == DPDK_IPV6 ? first != 0xff : (first & RTE_ETHER_GROUP_ADDR) == 0;
}

bool wdpdk_is_on_link(const struct dpdk_link *link, const struct dpdk_host *host)
{
	unsigned whole_bytes = link->prefix_bits / 8;
	unsigned odd_bits = link->prefix_bits % 8;

	if (weft_ip_is_link_local(host->bytes))
		return true;
	if (memcmp(host->bytes, link->host.bytes, whole_bytes) != 0)
		return false;
	return odd_bits == 0 ||
	       (host->bytes[whole_bytes] ^ link->host.bytes[whole_bytes]) >> (8 - odd_bits) == 0;
}

static bool locate_payload(uint8_t *start, size_t bytes, size_t header_bytes, size_t total_bytes,
			   struct ip_packet *ip)
{
	if (header_bytes > bytes || header_bytes > total_bytes)
		return false;
	ip->payload = start + header_bytes;
	ip->payload_bytes = (uint16_t)(RTE_MIN(bytes, total_bytes) - header_bytes);
	ip->truncated = total_bytes > bytes;
	return true;
}

static bool parse_ipv4(uint8_t *start, size_t bytes, struct ip_packet *ip)
{
	const struct rte_ipv4_hdr *header = (const struct rte_ipv4_hdr *)start;
	const rte_be16_t fragment = RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK);

	if (bytes < sizeof(*header) || header->version_ihl >> 4 != 4 ||
	    rte_ipv4_hdr_len(header) < sizeof(*header) || (header->fragment_offset & fragment) != 0)
		return false;
	ip->from = dpdk_ipv4_host(header->src_addr);
	ip->to = dpdk_ipv4_host(header->dst_addr);
	ip->label = rte_be_to_cpu_16(header->packet_id);
	ip->protocol = header->next_proto_id;
	ip->hop_limit = header->time_to_live;
	ip->congested = IPTOS_ECN(header->type_of_service) == IPTOS_ECN_CE;
	return locate_payload(start, bytes, rte_ipv4_hdr_len(header),
			      rte_be_to_cpu_16(header->total_length), ip) &&
	       rte_raw_cksum(start, rte_ipv4_hdr_len(header)) == UINT16_MAX;
}

static bool parse_ipv6(uint8_t *start, size_t bytes, struct ip_packet *ip)
{
	const struct rte_ipv6_hdr *header = (const struct rte_ipv6_hdr *)start;

	if (bytes < sizeof(*header) || start[0] >> 4 != 6)
		return false;

	uint32_t flow = rte_be_to_cpu_32(header->vtc_flow);

	memcpy(&ip->from, &header->src_addr, sizeof(ip->from));
	memcpy(&ip->to, &header->dst_addr, sizeof(ip->to));
	ip->label = (uint16_t)flow;
	ip->protocol = header->proto;
	ip->hop_limit = header->hop_limits;
	ip->congested = IPTOS_ECN(flow >> RTE_IPV6_HDR_TC_SHIFT) == IPTOS_ECN_CE;
	return locate_payload(start, bytes, sizeof(*header),
			      sizeof(*header) + rte_be_to_cpu_16(header->payload_len), ip);
}

static bool parse_ip(const struct dpdk_link *link, uint8_t *start, size_t bytes,
		     struct ip_packet *ip)
{
	return link->framing == DPDK_IPV4 ? parse_ipv4(start, bytes, ip)
					  : parse_ipv6(start, bytes, ip);
}

/* With may_be_cut, the datagram is a quotation, of which the start is enough. */
static bool parse_udp(uint8_t *start, size_t bytes, bool may_be_cut, struct dpdk_frame *frame)
{
	const struct rte_udp_hdr *udp = (const struct rte_udp_hdr *)start;

	if (bytes < sizeof(*udp))
		return false;

	size_t length_bytes = rte_be_to_cpu_16(udp->dgram_len);

	if (length_bytes < sizeof(*udp) || (length_bytes > bytes && !may_be_cut))
		return false;
	frame->wire_port = rte_be_to_cpu_16(udp->src_port);
	frame->peer_port = frame->wire_port;
	frame->local_port = rte_be_to_cpu_16(udp->dst_port);
	frame->payload = start + sizeof(*udp);
	frame->payload_bytes = (uint16_t)(RTE_MIN(length_bytes, bytes) - sizeof(*udp));
	return true;
}

/* This driver puts the sending engine's port into the label, so that the source port is free. */
static void find_true_port(const struct ip_packet *ip, struct dpdk_frame *frame)
{
	if (frame->wire_port >= DPDK_FIRST_STEERED_PORT && ip->label >= DPDK_FIRST_STEERABLE_PORT &&
	    !dpdk_is_handshake(frame->payload, frame->payload_bytes))
		frame->peer_port = ip->label;
	frame->takes_hints = frame->peer_port == ip->label;
}

static bool is_hint(const struct dpdk_frame *frame)
{
	return frame->payload_bytes == DPDK_HINT_BYTES &&
	       (frame->payload[0] << 8 | frame->payload[1]) == DPDK_HINT_MAGIC;
}

static enum dpdk_frame_kind parse_datagram(const struct ip_packet *ip, struct dpdk_frame *frame)
{
	if (!parse_udp(ip->payload, ip->payload_bytes, false, frame))
		return DPDK_FRAME_FOREIGN;
	find_true_port(ip, frame);
	return frame->takes_hints && is_hint(frame) ? DPDK_FRAME_HINT : DPDK_FRAME_DATAGRAM;
}

static enum dpdk_frame_kind parse_bounce(const struct dpdk_link *link, struct dpdk_frame *frame)
{
	struct ip_packet quoted;

	if (!parse_ip(link, frame->payload + DPDK_ICMP_HEADER_BYTES,
		      frame->payload_bytes - DPDK_ICMP_HEADER_BYTES, &quoted) ||
	    quoted.protocol != IPPROTO_UDP || !dpdk_same_host(&quoted.from, &link->host) ||
	    !parse_udp(quoted.payload, quoted.payload_bytes, true, frame) || is_hint(frame))
		return DPDK_FRAME_FOREIGN;
	frame->peer = quoted.to;
	frame->peer_port = frame->local_port;
	frame->local_port =
		frame->wire_port >= DPDK_FIRST_STEERED_PORT ? quoted.label : frame->wire_port;
	frame->congested = false;
	return DPDK_FRAME_BOUNCE;
}

static enum dpdk_frame_kind parse_icmp(const struct dpdk_link *link, const struct ip_packet *ip,
				       bool for_us, struct dpdk_frame *frame)
{
	bool v6 = link->framing == DPDK_IPV6;

	if (ip->protocol != (v6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP) ||
	    ip->payload_bytes < DPDK_ICMP_HEADER_BYTES ||
	    wdpdk_icmp_checksum(link, frame->network, ip->payload, ip->payload_bytes) != 0)
		return DPDK_FRAME_FOREIGN;

	uint8_t type = ip->payload[0];
	uint8_t code = ip->payload[1];

	frame->payload = ip->payload;
	frame->payload_bytes = ip->payload_bytes;
	if (v6 && (type == ND_NEIGHBOR_SOLICIT || type == ND_NEIGHBOR_ADVERT) && code == 0 &&
	    ip->hop_limit == NDP_HOP_LIMIT &&
	    ip->payload_bytes >= sizeof(struct nd_neighbor_solicit))
		return DPDK_FRAME_NDP;
	if (!for_us)
		return DPDK_FRAME_FOREIGN;
	if (type == (v6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO))
		return DPDK_FRAME_ECHO;
	if (type == (v6 ? ICMP6_DST_UNREACH : ICMP_DEST_UNREACH) &&
	    code == (v6 ? ICMP6_DST_UNREACH_NOPORT : ICMP_PORT_UNREACH))
		return parse_bounce(link, frame);
	return DPDK_FRAME_FOREIGN;
}

static enum dpdk_frame_kind parse_over_ip(const struct dpdk_link *link, size_t bytes, bool unicast,
					  bool scattered, struct dpdk_frame *frame)
{
	struct ip_packet ip;

	if (!parse_ip(link, frame->network, bytes, &ip) || ip.truncated)
		return DPDK_FRAME_FOREIGN;

	bool for_us =
		unicast && dpdk_same_host(&ip.to, &link->host) && wdpdk_is_unicast(link, &ip.from);

	frame->peer = ip.from;
	frame->congested = ip.congested;
	if (ip.protocol == IPPROTO_UDP && for_us)
		return parse_datagram(&ip, frame);
	/* Its checksum takes the whole message. */
	return scattered ? DPDK_FRAME_FOREIGN : parse_icmp(link, &ip, for_us, frame);
}

static enum dpdk_frame_kind parse_over_ether(const struct dpdk_link *link, size_t bytes,
					     bool unicast, struct dpdk_frame *frame)
{
	bool for_us = unicast && link->framing == DPDK_ETHER;

	if (!parse_udp(frame->network, bytes, false, frame))
		return DPDK_FRAME_FOREIGN;
	memcpy(&frame->peer, &frame->peer_mac, sizeof(frame->peer_mac));
	switch (rte_be_to_cpu_16(((const struct rte_udp_hdr *)frame->network)->dgram_cksum)) {
	case DPDK_ETHER_DATAGRAM:
		return for_us ? DPDK_FRAME_DATAGRAM : DPDK_FRAME_FOREIGN;
	case DPDK_ETHER_BOUNCE:
		return for_us ? DPDK_FRAME_BOUNCE : DPDK_FRAME_FOREIGN;
	case DPDK_ETHER_HELLO:
		return DPDK_FRAME_HELLO;
	case DPDK_ETHER_GOODBYE:
		return DPDK_FRAME_GOODBYE;
	default:
		return DPDK_FRAME_FOREIGN;
	}
}

static enum dpdk_frame_kind parse_arp(size_t bytes, struct dpdk_frame *frame)
{
	const struct rte_arp_hdr *arp = (const struct rte_arp_hdr *)frame->network;

	if (bytes < sizeof(*arp) || arp->arp_hardware != RTE_BE16(RTE_ARP_HRD_ETHER) ||
	    arp->arp_protocol != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
	    arp->arp_hlen != RTE_ETHER_ADDR_LEN || arp->arp_plen != sizeof(rte_be32_t))
		return DPDK_FRAME_FOREIGN;
	frame->peer = dpdk_ipv4_host(arp->arp_data.arp_sip);
	frame->payload = frame->network;
	frame->payload_bytes = sizeof(*arp);
	return DPDK_FRAME_ARP;
}

void wdpdk_frame_parse(const struct dpdk_link *link, const struct rte_mbuf *mbuf,
		       struct dpdk_frame *frame)
{
	struct rte_ether_hdr *ethernet = rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *);
	uint16_t vlan = (mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) != 0 ? mbuf->vlan_tci : 0;
	bool scattered = !rte_pktmbuf_is_contiguous(mbuf);

	*frame = (struct dpdk_frame){.kind = DPDK_FRAME_FOREIGN};
	if (mbuf->data_len <
	    (scattered ? LONGEST_HEADERS_BYTES : sizeof(*ethernet) + RTE_VLAN_HLEN))
		return;

	size_t bytes = (scattered ? mbuf->pkt_len : mbuf->data_len) - sizeof(*ethernet);
	uint16_t type = rte_be_to_cpu_16(ethernet->ether_type);
	bool unicast = rte_is_same_ether_addr(&ethernet->dst_addr, &link->mac);

	frame->peer_mac = ethernet->src_addr;
	frame->network = (uint8_t *)(ethernet + 1);
	if (type == RTE_ETHER_TYPE_VLAN) {
		const struct rte_vlan_hdr *tag = (const struct rte_vlan_hdr *)frame->network;

		vlan = rte_be_to_cpu_16(tag->vlan_tci);
		type = rte_be_to_cpu_16(tag->eth_proto);
		frame->network += sizeof(*tag);
		bytes -= sizeof(*tag);
	}
	if ((vlan & VLAN_ID_MASK) != link->vlan ||
	    !rte_is_valid_assigned_ether_addr(&frame->peer_mac) ||
	    (!unicast && !rte_is_multicast_ether_addr(&ethernet->dst_addr)))
		return;

	if (type == DPDK_ETHER_TYPE)
		frame->kind = parse_over_ether(link, bytes, unicast, frame);
	else if (type == RTE_ETHER_TYPE_ARP && link->framing == DPDK_IPV4)
		frame->kind = parse_arp(bytes, frame);
	else if ((type == RTE_ETHER_TYPE_IPV4 && link->framing == DPDK_IPV4) ||
		 (type == RTE_ETHER_TYPE_IPV6 && link->framing == DPDK_IPV6))
		frame->kind = parse_over_ip(link, bytes, unicast, scattered, frame);
}
