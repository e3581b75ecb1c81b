/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Writing pcapng. A layer sees no link headers, so each packet gets IP and UDP ones made from its
 * addresses: then tools can filter and follow it, whatever really carried it.
 */
#include "pcapng.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <sys/param.h>

#include "common/ip_address.h"

enum block_type {
	BLOCK_INTERFACE = 1,
	BLOCK_STATISTICS = 5,
	BLOCK_PACKET = 6,
	BLOCK_SECTION = 0x0a0d0d0a,
};

enum option {
	OPTION_COMMENT = 1,
	SECTION_APPLICATION = 4,
	INTERFACE_NAME = 2,
	INTERFACE_RESOLUTION = 9,
	PACKET_FLAGS = 2,
	STATISTICS_DROPPED = 5,
};

enum {
	BYTE_ORDER_MAGIC = 0x1a2b3c4d,
	LINK_TYPE_RAW_IP = 101,
	FLAG_INBOUND = 1,
	FLAG_OUTBOUND = 2,
	HOP_LIMIT = 64,
};

/* Each put returns where the next goes. */
#define PUT(at, type, value) ((uint8_t *)mempcpy(at, &(type){value}, sizeof(type)))

static uint8_t *put_padding(uint8_t *at, size_t after_bytes)
{
	return mempcpy(at, "\0\0\0", (4 - after_bytes % 4) % 4);
}

static uint8_t *put_option(uint8_t *at, enum option option, const void *value, size_t value_bytes)
{
	at = PUT(at, uint16_t, (uint16_t)option);
	at = PUT(at, uint16_t, (uint16_t)value_bytes);
	return put_padding(mempcpy(at, value, value_bytes), value_bytes);
}

static uint8_t *put_text(uint8_t *at, enum option option, const char *text)
{
	return put_option(at, option, text, strlen(text));
}

static uint8_t *put_queue_and_time(uint8_t *at, uint32_t queue, uint64_t time_ns)
{
	at = PUT(at, uint32_t, queue);
	at = PUT(at, uint32_t, (uint32_t)(time_ns >> 32));
	return PUT(at, uint32_t, (uint32_t)time_ns);
}

static uint8_t *body_of(uint8_t *block)
{
	return block + 2 * sizeof(uint32_t);
}

/* End the options, and put the type and the lengths around the body. */
static size_t finish(uint8_t *block, enum block_type type, uint8_t *at)
{
	at = PUT(at, uint32_t, 0);

	const uint32_t bytes = (uint32_t)((size_t)(at - block) + sizeof(bytes));

	memcpy(at, &bytes, sizeof(bytes));
	memcpy(block, (const uint32_t[]){type, bytes}, 2 * sizeof(uint32_t));
	return bytes;
}

size_t weft_pcapng_section(uint8_t *block)
{
	uint8_t *at = PUT(body_of(block), uint32_t, BYTE_ORDER_MAGIC);

	at = PUT(at, uint16_t, 1);
	at = PUT(at, uint16_t, 0);
	at = PUT(at, int64_t, -1); /* The section's length isn't known. */
	return finish(block, BLOCK_SECTION, put_text(at, SECTION_APPLICATION, "Weft"));
}

size_t weft_pcapng_interface(uint8_t *block, const char *device_name, uint32_t queue)
{
	const uint8_t nanoseconds = 9;
	uint8_t *at = PUT(body_of(block), uint16_t, LINK_TYPE_RAW_IP);
	char name[96];

	snprintf(name, sizeof(name), "%s engine %u", device_name, queue);
	at = PUT(at, uint16_t, 0);
	at = PUT(at, uint32_t, 0); /* No limit to a packet's length. */
	at = put_text(at, INTERFACE_NAME, name);
	return finish(block, BLOCK_INTERFACE,
		      put_option(at, INTERFACE_RESOLUTION, &nanoseconds, 1));
}

static uint8_t *put_ipv4(uint8_t *at, const uint8_t *from, const uint8_t *to, uint8_t ecn,
			 size_t udp_bytes)
{
	struct iphdr header = {
		.version = IPVERSION,
		.ihl = sizeof(header) / 4,
		.tos = ecn,
		.tot_len = htons((uint16_t)(sizeof(header) + udp_bytes)),
		.ttl = HOP_LIMIT,
		.protocol = IPPROTO_UDP,
	};
	uint16_t words[sizeof(header) / 2];
	uint32_t sum = 0;

	memcpy(&header.saddr, from + WEFT_IPV4_OFFSET, sizeof(header.saddr));
	memcpy(&header.daddr, to + WEFT_IPV4_OFFSET, sizeof(header.daddr));
	memcpy(words, &header, sizeof(words));
	for (size_t i = 0; i < sizeof(header) / 2; i++)
		sum += words[i];
	header.check = (uint16_t)(UINT16_MAX - sum % UINT16_MAX);
	return mempcpy(at, &header, sizeof(header));
}

static uint8_t *put_ipv6(uint8_t *at, const uint8_t *from, const uint8_t *to, uint8_t ecn,
			 size_t udp_bytes)
{
	struct ip6_hdr header = {0};

	header.ip6_flow = htonl(6U << 28 | (uint32_t)ecn << 20);
	header.ip6_plen = htons((uint16_t)udp_bytes);
	header.ip6_nxt = IPPROTO_UDP;
	header.ip6_hlim = HOP_LIMIT;
	memcpy(&header.ip6_src, from, sizeof(header.ip6_src));
	memcpy(&header.ip6_dst, to, sizeof(header.ip6_dst));
	return mempcpy(at, &header, sizeof(header));
}

static uint8_t *put_headers(uint8_t *at, const struct pcapng_packet *packet, size_t payload_bytes)
{
	const struct weft_address *peer = packet->peer;
	const uint8_t *own_host =
		weft_ip_is_wildcard(peer->local) ? packet->own->host : peer->local;
	/* A bounced packet is shown as it was sent. */
	const bool is_ours = packet->is_sent || packet->flags & WEFT_PACKET_BOUNCED;
	const uint8_t ecn = packet->flags & WEFT_PACKET_CONGESTED ? IPTOS_ECN_CE : 0;
	const size_t udp_bytes = sizeof(struct udphdr) + payload_bytes;
	struct udphdr udp = {0};

	udp.source = htons((uint16_t)(is_ours ? packet->own : peer)->port);
	udp.dest = htons((uint16_t)(is_ours ? peer : packet->own)->port);
	udp.len = htons((uint16_t)udp_bytes);
	at = (weft_ip_is_v4(peer->host) ? put_ipv4 : put_ipv6)(at, is_ours ? own_host : peer->host,
							       is_ours ? peer->host : own_host, ecn,
							       udp_bytes);
	return mempcpy(at, &udp, sizeof(udp));
}

size_t weft_pcapng_packet(uint8_t *block, const struct pcapng_packet *packet)
{
	const uint32_t flags = packet->is_sent ? FLAG_OUTBOUND : FLAG_INBOUND;
	const size_t payload_bytes = packet->parts[0].bytes + packet->parts[1].bytes;
	uint8_t *lengths = put_queue_and_time(body_of(block), packet->queue, packet->time_ns);
	uint8_t *start = lengths + 2 * sizeof(uint32_t);
	uint8_t *at = put_headers(start, packet, payload_bytes);
	/* Anybody can send a datagram that is longer than any of Weft's. */
	size_t room_bytes = WEFT_MAX_PACKET_BYTES;
	const uint32_t whole_bytes = (uint32_t)((size_t)(at - start) + payload_bytes);

	for (size_t i = 0; i < 2 && packet->parts[i].bytes != 0; i++) {
		const size_t bytes = MIN(packet->parts[i].bytes, room_bytes);

		at = mempcpy(at, packet->parts[i].data, bytes);
		room_bytes -= bytes;
	}
	memcpy(lengths, (const uint32_t[]){(uint32_t)(at - start), whole_bytes},
	       2 * sizeof(uint32_t));
	at = put_option(put_padding(at, (size_t)(at - start)), PACKET_FLAGS, &flags, sizeof(flags));
	if (packet->flags & WEFT_PACKET_BOUNCED)
		at = put_text(at, OPTION_COMMENT, "returned from a closed port");
	return finish(block, BLOCK_PACKET, at);
}

size_t weft_pcapng_statistics(uint8_t *block, uint32_t queue, uint64_t time_ns,
			      uint64_t dropped_packets)
{
	uint8_t *at = put_queue_and_time(body_of(block), queue, time_ns);

	return finish(
		block, BLOCK_STATISTICS,
		put_option(at, STATISTICS_DROPPED, &dropped_packets, sizeof(dropped_packets)));
}
