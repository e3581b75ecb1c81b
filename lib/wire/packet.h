/* SPDX-License-Identifier: BSD-3-Clause */

/* The formats of packets. doc/protocol.md describes what each field means. */
#ifndef WF_PACKET_H
#define WF_PACKET_H

#include <stdbool.h>

#include "base/bytes.h"

enum {
	WF_VERSION = 1,
	/* Every packet starts with its check, which covers all that follows. */
	WF_CHECK_BYTES = 4,
	WF_HEADER_BYTES = 32,
	WF_HANDSHAKE_BYTES = 64,
	/* On a keyed flow, the check is the start of a GCM tag, and the rest ends the packet. */
	WF_TRAILER_BYTES = 12,
	/* Flow ids and QP ids have 24 bits. */
	WF_MAX_ID = (1 << 24) - 1,
	/* How far past the first missing packet a stream may run. */
	WF_MAX_SPAN = 8192,
	/* A piece has an index and the whole's length, then this many bytes unless it is last. */
	WF_PIECE_HEADER_BYTES = 4,
	WF_PIECE_BYTES = 1152,
};

/* Counters start just short of where their short forms wrap, so that every flow crosses it. */
#define WF_FIRST_COUNT UINT64_C(0xffffffc0)

enum wf_packet_type {
	WF_PACKET_DATA,      /* Records. */
	WF_PACKET_ACK,       /* A bitmap of the packets held beyond a gap, if any. */
	WF_PACKET_PING,      /* Asks for an ACK. */
	WF_PACKET_PROBE,     /* Padding, to find what the path carries. */
	WF_PACKET_PROBE_ACK, /* seq holds the length of a probe that arrived. */
	WF_PACKET_PIECE,     /* Part of a DATA packet that the path no longer carries. */
	WF_PACKET_GOODBYE,

	/* A flag on those above: packets are held beyond ack, and this one doesn't say which. */
	WF_PACKET_GAPS = 0x40,
	/* Another: a packet that asks for an acknowledgement follows, so this one needs none. */
	WF_PACKET_FOLLOWED = 0x20,
	WF_PACKET_FLAGS = WF_PACKET_GAPS | WF_PACKET_FOLLOWED,

	/* From here on, packets belong to no flow and have the handshake's format. */
	WF_PACKET_HELLO = 0x80,
	WF_PACKET_COOKIE,
	WF_PACKET_JOIN,
	WF_PACKET_WELCOME,
	WF_PACKET_DECLINE,
	/* Only a header: the flow id and tag of a packet that matched no flow. */
	WF_PACKET_RESET,
	/* Between ends with a key. Like their JOIN, these end with a flight of TLS. */
	WF_PACKET_CHALLENGE,
	WF_PACKET_PROOF,
};

struct wf_header {
	uint8_t type;
	uint32_t flow_id;
	uint32_t tag;
	uint32_t number;   /* Of this transmission. */
	uint32_t echo;     /* The highest number among the stream packets that arrived. */
	uint32_t refusals; /* How many the sender has made. */
	uint16_t seq;      /* This packet's place in the stream. */
	uint16_t ack;      /* The first place that has not been executed. */
	uint16_t delay;    /* Since echo arrived; see wf_delay_encode(). */
	uint16_t marks;    /* How many packets arrived with congestion marks. */
};

WF_INLINE void wf_header_encode(uint8_t *packet, const struct wf_header *header)
{
	wf_store64(packet, (uint64_t)(header->flow_id << 8 | header->type) << 32);
	wf_store64(packet + 8, header->tag | (uint64_t)header->number << 32);
	wf_store64(packet + 16, header->echo | (uint64_t)header->refusals << 32);
	wf_store64(packet + 24, header->seq | (uint64_t)header->ack << 16 |
					(uint64_t)header->delay << 32 |
					(uint64_t)header->marks << 48);
}

/* The packet must have WF_HEADER_BYTES. */
WF_INLINE struct wf_header wf_header_decode(const uint8_t *packet)
{
	return (struct wf_header){
		.type = packet[4],
		.flow_id = wf_load32(packet + 4) >> 8,
		.tag = wf_load32(packet + 8),
		.number = wf_load32(packet + 12),
		.echo = wf_load32(packet + 16),
		.refusals = wf_load32(packet + 20),
		.seq = wf_load16(packet + 24),
		.ack = wf_load16(packet + 26),
		.delay = wf_load16(packet + 28),
		.marks = wf_load16(packet + 30),
	};
}

/* Delays count 64 ns below 2 ms, and with the top bit set 65.5 us, up to 2 s. */
WF_INLINE uint16_t wf_delay_encode(uint64_t delay_ns)
{
	if (likely(delay_ns < UINT64_C(0x8000) << 6))
		return (uint16_t)(delay_ns >> 6);
	return (uint16_t)(0x8000 | WF_MIN(delay_ns >> 16, 0x7fff));
}

WF_INLINE uint32_t wf_delay_decode(uint16_t delay)
{
	return (uint32_t)(delay & 0x7fff) << (delay & 0x8000 ? 16 : 6);
}

/* What an end offers. Unknown bits are ignored. */
enum wf_feature {
	WF_FEATURE_NO_CRC = 1 << 0,
	WF_FEATURE_KEYED = 1 << 1, /* Not an offer but a demand. */
};

struct wf_handshake {
	uint8_t type;
	uint32_t flow_id; /* The sender's. */
	uint8_t min_version;
	uint8_t max_version;
	uint8_t cause;       /* Of a DECLINE. */
	uint8_t long_double; /* Names the sender's format; only equality matters. */
	uint32_t features;
	uint64_t nonce; /* The sender's, fresh for each flow. In a keyed COOKIE, its context's. */
	uint64_t echo;  /* The nonce of the packet that this answers. */
	uint64_t cookie;
	uint16_t packet_bytes;  /* The largest that the sender can take. */
	uint16_t span_packets;  /* How far beyond a gap it will hold packets. */
	uint32_t queue_packets; /* What its device holds while it isn't polling. */
	uint32_t queue_bytes;   /* The same, if that comes to more packets; may be 0. */
	uint32_t batching_ns;
	uint64_t view; /* With a key: names the path as the sender sees it, restarted or not. */
};

/* Both work on WF_HANDSHAKE_BYTES, and leave the check to the seal. */
void wf_handshake_encode(uint8_t *packet, const struct wf_handshake *handshake);
struct wf_handshake wf_handshake_decode(const uint8_t *packet);
/* Copy one, unknown fields too, less what changes as it is resent: its check, type and cookie. */
void wf_handshake_terms(uint8_t *terms, const uint8_t *packet);

#endif
