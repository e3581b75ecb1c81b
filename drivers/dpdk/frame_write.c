/* SPDX-License-Identifier: BSD-3-Clause */

/* Writes the headers of frames. */
#include <netinet/ip.h>

#include "frame.h"

/* Neighbour discovery demands the highest limit, and other ICMP doesn't mind it. */
enum {
	DATAGRAM_HOP_LIMIT = 64,
	ICMP_HOP_LIMIT = 255
};

uint8_t *wdpdk_write_ethernet(const struct dpdk_link *link, uint8_t *start,
			      const struct rte_ether_addr *to, uint16_t ether_type)
{
	struct rte_ether_hdr ethernet = {
		.dst_addr = *to,
		.src_addr = link->mac,
		.ether_type = rte_cpu_to_be_16(link->vlan != 0 ? RTE_ETHER_TYPE_VLAN : ether_type),
	};
	struct rte_vlan_hdr tag = {
		.vlan_tci = rte_cpu_to_be_16(link->vlan),
		.eth_proto = rte_cpu_to_be_16(ether_type),
	};

	start = mempcpy(start, &ethernet, sizeof(ethernet));
	return link->vlan != 0 ? mempcpy(start, &tag, sizeof(tag)) : start;
}

static uint8_t *write_ip(const struct dpdk_link *link, uint8_t *start,
			 const struct rte_ether_addr *to_mac, const struct dpdk_host *to,
			 uint8_t protocol, uint16_t label, uint16_t payload_bytes)
{
	bool datagram = protocol == IPPROTO_UDP;
	uint8_t traffic_class = (uint8_t)(link->dscp << 2 | (datagram ? IPTOS_ECN_ECT0 : 0));
	uint8_t hop_limit = datagram ? DATAGRAM_HOP_LIMIT : ICMP_HOP_LIMIT;

	if (link->framing == DPDK_IPV6) {
		struct rte_ipv6_hdr ip = {
			.vtc_flow =
				rte_cpu_to_be_32(UINT32_C(6) << 28 | label |
						 (uint32_t)traffic_class << RTE_IPV6_HDR_TC_SHIFT),
			.payload_len = rte_cpu_to_be_16(payload_bytes),
			.proto = protocol,
			.hop_limits = hop_limit,
		};

		memcpy(&ip.src_addr, &link->host, sizeof(link->host));
		memcpy(&ip.dst_addr, to, sizeof(*to));
		return mempcpy(wdpdk_write_ethernet(link, start, to_mac, RTE_ETHER_TYPE_IPV6), &ip,
			       sizeof(ip));
	}

	struct rte_ipv4_hdr ip = {
		.version_ihl = RTE_IPV4_VHL_DEF,
		.type_of_service = traffic_class,
		.total_length = rte_cpu_to_be_16(sizeof(ip) + payload_bytes),
		.packet_id = rte_cpu_to_be_16(label),
		.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
		.time_to_live = hop_limit,
		.next_proto_id = protocol,
		.src_addr = dpdk_host_ipv4(&link->host),
		.dst_addr = dpdk_host_ipv4(to),
	};

	ip.hdr_checksum = rte_ipv4_cksum(&ip);
	return mempcpy(wdpdk_write_ethernet(link, start, to_mac, RTE_ETHER_TYPE_IPV4), &ip,
		       sizeof(ip));
}

static uint8_t *write_udp(uint8_t *start, uint16_t to_port, uint16_t from_port, uint16_t data_bytes,
			  uint16_t checksum)
{
	struct rte_udp_hdr udp = {
		.src_port = rte_cpu_to_be_16(from_port),
		.dst_port = rte_cpu_to_be_16(to_port),
		.dgram_len = rte_cpu_to_be_16(sizeof(udp) + data_bytes),
		.dgram_cksum = rte_cpu_to_be_16(checksum),
	};

	return mempcpy(start, &udp, sizeof(udp));
}

uint8_t *wdpdk_write_icmp_headers(const struct dpdk_link *link, uint8_t *start,
				  const struct rte_ether_addr *to_mac, const struct dpdk_host *to,
				  uint16_t message_bytes)
{
	uint8_t protocol = link->framing == DPDK_IPV6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP;

	return write_ip(link, start, to_mac, to, protocol, 0, message_bytes);
}

uint8_t *wdpdk_write_ether_headers(const struct dpdk_link *link, uint8_t *start,
				   const struct rte_ether_addr *to, enum dpdk_ether_kind kind,
				   uint16_t to_port, uint16_t from_port, uint16_t data_bytes)
{
	return write_udp(wdpdk_write_ethernet(link, start, to, DPDK_ETHER_TYPE), to_port, from_port,
			 data_bytes, kind);
}

uint8_t *wdpdk_write_datagram_headers(const struct dpdk_link *link, uint8_t *start,
				      const struct rte_ether_addr *to_mac,
				      const struct dpdk_host *to, uint16_t to_port,
				      uint16_t from_port)
{
	if (link->framing == DPDK_ETHER)
		return wdpdk_write_ether_headers(link, start, to_mac, DPDK_ETHER_DATAGRAM, to_port,
						 from_port, 0);
	start = write_ip(link, start, to_mac, to, IPPROTO_UDP, from_port,
			 sizeof(struct rte_udp_hdr));
	return write_udp(start, to_port, from_port, 0, 0);
}

uint16_t wdpdk_icmp_checksum(const struct dpdk_link *link, const uint8_t *network,
			     const uint8_t *message, uint16_t message_bytes)
{
	if (link->framing == DPDK_IPV6)
		return rte_ipv6_udptcp_cksum((const struct rte_ipv6_hdr *)network, message);
	return (uint16_t)~rte_raw_cksum(message, message_bytes);
}

#define KEEP(mask, type, member) \
	memset((mask) + offsetof(type, member), 0xff, RTE_SIZEOF_FIELD(type, member))

/* Of the two ECN bits, the one that "congestion experienced" adds to ECT(0) must be clear. */
static void mask_ip(const struct dpdk_link *link, uint8_t *mask)
{
	if (link->framing == DPDK_IPV6) {
		mask[0] = 0xf0;
		mask[1] = IPTOS_ECN_ECT1 << 4;
		KEEP(mask, struct rte_ipv6_hdr, proto);
		KEEP(mask, struct rte_ipv6_hdr, dst_addr);
		return;
	}

	struct rte_ipv4_hdr ip = {
		.version_ihl = UINT8_MAX,
		.type_of_service = IPTOS_ECN_ECT1,
		.fragment_offset = RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK),
		.next_proto_id = UINT8_MAX,
		.dst_addr = UINT32_MAX,
	};

	memcpy(mask, &ip, sizeof(ip));
}

void wdpdk_pattern_init(const struct dpdk_link *link, uint16_t port, struct dpdk_pattern *pattern)
{
	uint8_t value[WEFT_HEADROOM_BYTES] = {0};
	uint8_t mask[WEFT_HEADROOM_BYTES] = {0};
	uint8_t *network = mask + dpdk_ethernet_bytes(link);
	uint8_t *udp = network + dpdk_ip_bytes(link);

	wdpdk_write_datagram_headers(link, value, &link->mac, &link->host, port, 0);
	memset(mask, 0xff, dpdk_ethernet_bytes(link));
	memset(mask + offsetof(struct rte_ether_hdr, src_addr), 0, RTE_ETHER_ADDR_LEN);
	KEEP(udp, struct rte_udp_hdr, dst_port);
	if (link->framing == DPDK_ETHER)
		KEEP(udp, struct rte_udp_hdr, dgram_cksum);
	else
		mask_ip(link, network);

	memcpy(pattern->mask, mask, sizeof(pattern->mask));
	memcpy(pattern->value, value, sizeof(pattern->value));
	for (size_t i = 0; i < RTE_DIM(pattern->value); i++)
		pattern->value[i] &= pattern->mask[i];
}
