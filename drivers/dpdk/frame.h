/* SPDX-License-Identifier: BSD-3-Clause */

/* What frames look like on the wire. Nothing here does I/O or keeps state. */
#ifndef WEFT_DPDK_FRAME_H
#define WEFT_DPDK_FRAME_H

#include <stdbool.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_udp.h>

#include "weft_driver.h"

enum {
	/* IEEE 802's first local experimental EtherType. */
	DPDK_ETHER_TYPE = 0x88b5,
	/* Where an IPv4 address lies in its IPv4-mapped form. */
	DPDK_IPV4_OFFSET = 12,
	DPDK_MIN_FRAME_BYTES = RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN,
	DPDK_ICMP_HEADER_BYTES = 8,
	/* A steering hint is a datagram too short to be a Weft packet: this magic, then a port. */
	DPDK_HINT_MAGIC = 0x5746,
	DPDK_HINT_BYTES = 4,
	/* Source ports that hints hand out; above the range that Linux picks from. */
	DPDK_FIRST_STEERED_PORT = 65024,
	/* A lower label is not a port: the udp driver's are 0, or count the packets of a block. */
	DPDK_FIRST_STEERABLE_PORT = 256,
};

enum dpdk_framing {
	DPDK_IPV4,
	DPDK_IPV6,
	/* Weft's EtherType, then a UDP header with a dpdk_ether_kind for its checksum. */
	DPDK_ETHER,
};

enum dpdk_ether_kind {
	DPDK_ETHER_DATAGRAM,
	DPDK_ETHER_BOUNCE,  /* Quotes the start of a datagram for a closed port. */
	DPDK_ETHER_HELLO,   /* memif: the source port is the size of the client's buffers. */
	DPDK_ETHER_GOODBYE, /* memif: the sender has stopped polling. */
};

/* An IPv6 or IPv4-mapped address, or a MAC address and zeros. */
struct dpdk_host {
	uint8_t bytes[16];
};

/* Who this end is on the wire. Constant once the device is open. */
struct dpdk_link {
	enum dpdk_framing framing;
	struct rte_ether_addr mac;
	struct dpdk_host host;
	struct dpdk_host gateway;
	bool has_gateway;
	uint8_t prefix_bits; /* Of host's 128. */
	uint8_t dscp;
	uint16_t vlan; /* 0: untagged. */
	uint16_t first_port;
	uint16_t port_count;
};

enum dpdk_frame_kind {
	DPDK_FRAME_FOREIGN, /* Malformed, or for somebody else. */
	/* These three belong to the engine at local_port. */
	DPDK_FRAME_DATAGRAM,
	DPDK_FRAME_BOUNCE,
	DPDK_FRAME_HINT,
	DPDK_FRAME_ARP,
	DPDK_FRAME_NDP,
	DPDK_FRAME_ECHO,
	DPDK_FRAME_HELLO,
	DPDK_FRAME_GOODBYE,
};

/* A received frame, taken apart. The pointers lead into its mbuf. */
struct dpdk_frame {
	enum dpdk_frame_kind kind;
	struct rte_ether_addr peer_mac;
	struct dpdk_host peer;
	uint16_t peer_port;
	uint16_t local_port;
	uint16_t wire_port; /* Differs from peer_port if the peer follows a hint. */
	bool takes_hints;
	bool congested;
	uint8_t *network; /* After the Ethernet header. */
	uint8_t *payload; /* A datagram's data, or a whole ARP or ICMP message. */
	uint16_t payload_bytes;
};

/* The first bytes of any datagram for one port, to compare at one go. */
typedef uint64_t dpdk_words __attribute__((vector_size(16)));
struct dpdk_pattern {
	dpdk_words mask[4];
	dpdk_words value[4];
};

static inline bool dpdk_same_host(const struct dpdk_host *a, const struct dpdk_host *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static inline struct dpdk_host dpdk_ipv4_host(const rte_be32_t address)
{
	struct dpdk_host host = {.bytes = {[10] = 0xff, [11] = 0xff}};

	memcpy(&host.bytes[DPDK_IPV4_OFFSET], &address, sizeof(address));
	return host;
}

static inline rte_be32_t dpdk_host_ipv4(const struct dpdk_host *host)
{
	rte_be32_t address;

	memcpy(&address, &host->bytes[DPDK_IPV4_OFFSET], sizeof(address));
	return address;
}

static inline uint16_t dpdk_ethernet_bytes(const struct dpdk_link *link)
{
	return RTE_ETHER_HDR_LEN + (link->vlan != 0 ? RTE_VLAN_HLEN : 0);
}

static inline uint16_t dpdk_ip_bytes(const struct dpdk_link *link)
{
	if (link->framing == DPDK_ETHER)
		return 0;
	return link->framing == DPDK_IPV4 ? sizeof(struct rte_ipv4_hdr)
					  : sizeof(struct rte_ipv6_hdr);
}

/* All that comes before a datagram's data. */
static inline uint16_t dpdk_header_bytes(const struct dpdk_link *link)
{
	return dpdk_ethernet_bytes(link) + dpdk_ip_bytes(link) + sizeof(struct rte_udp_hdr);
}

static inline bool dpdk_owns_port(const struct dpdk_link *link, uint16_t port)
{
	return (uint16_t)(port - link->first_port) < link->port_count;
}

static inline bool dpdk_is_for_engine(const struct dpdk_link *link, const struct dpdk_frame *frame)
{
	return (frame->kind == DPDK_FRAME_DATAGRAM || frame->kind == DPDK_FRAME_BOUNCE ||
		frame->kind == DPDK_FRAME_HINT) &&
	       dpdk_owns_port(link, frame->local_port);
}

/* Packets that start or reset a flow always leave from their engine's own port. */
static inline bool dpdk_is_handshake(const uint8_t *data, uint16_t data_bytes)
{
	return data_bytes <= DPDK_HINT_BYTES || (data[4] & 0x80) != 0;
}

bool wdpdk_is_unicast(const struct dpdk_link *link, const struct dpdk_host *host);
bool wdpdk_is_on_link(const struct dpdk_link *link, const struct dpdk_host *host);

/*
 * Take apart a frame, trusting none of it. If it has several segments, that only tells whose it
 * is: the payload runs past the first.
 */
void wdpdk_frame_parse(const struct dpdk_link *link, const struct rte_mbuf *mbuf,
		       struct dpdk_frame *frame);

/* Each of these writes headers at start, and returns where they end. */
uint8_t *wdpdk_write_ethernet(const struct dpdk_link *link, uint8_t *start,
			      const struct rte_ether_addr *to, uint16_t ether_type);
/* Ethernet and IP, before an ICMP message. */
uint8_t *wdpdk_write_icmp_headers(const struct dpdk_link *link, uint8_t *start,
				  const struct rte_ether_addr *to_mac, const struct dpdk_host *to,
				  uint16_t message_bytes);
/* Ethernet, IP and UDP, as for no data and with no UDP checksum. */
uint8_t *wdpdk_write_datagram_headers(const struct dpdk_link *link, uint8_t *start,
				      const struct rte_ether_addr *to_mac,
				      const struct dpdk_host *to, uint16_t to_port,
				      uint16_t from_port);
/* Ethernet and the header of Weft's EtherType, whatever the link's framing. */
uint8_t *wdpdk_write_ether_headers(const struct dpdk_link *link, uint8_t *start,
				   const struct rte_ether_addr *to, enum dpdk_ether_kind kind,
				   uint16_t to_port, uint16_t from_port, uint16_t data_bytes);

/* The checksum of an ICMP message in the IP packet at network; 0 if it holds a right one. */
uint16_t wdpdk_icmp_checksum(const struct dpdk_link *link, const uint8_t *network,
			     const uint8_t *message, uint16_t message_bytes);

/* Matches plain, unmarked datagrams for port. Whatever it misses is still parsed. */
void wdpdk_pattern_init(const struct dpdk_link *link, uint16_t port, struct dpdk_pattern *pattern);

#endif
