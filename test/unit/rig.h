/* SPDX-License-Identifier: BSD-3-Clause */

/* One real node in memory, facing a peer whose every packet the caller writes. */
#ifndef RIG_H
#define RIG_H

#include "ops/ops.h"
#include "wire/record.h"

enum {
	RIG_PACKET_BYTES = 2400, /* Three pieces. */
	RIG_KEPT_PACKETS = 64,
	RIG_MAX_QPS = 8,
	RIG_MAX_PEERS = 3,
	RIG_DEPTH = 32, /* Of the channel's requests, and of its receives. */
	RIG_ARRIVAL_DEPTH = 4,
	RIG_PEER_FLOW_ID = 0x0a0b0c,
};

#define RIG_TIMEOUT_NS WF_SECOND

struct rig_packet {
	uint32_t length_bytes;
	uint8_t bytes[RIG_PACKET_BYTES];
};

/* The peer's view of the flow, which a caller may falsify. */
struct rig_peer {
	struct weft_address address;
	struct wf_handshake offer;
	struct wf_header header;    /* Of its next packet. */
	struct wf_handshake answer; /* The node's latest handshake packet to it. */
	uint16_t sent_end;          /* Just past the furthest place that the node has sent. */
	uint32_t sent_number;       /* Of the node's latest stream packet. */
	uint8_t data_flags;         /* For the type of its DATA packets. */
	uint32_t record_bytes;
	uint8_t records[RIG_PACKET_BYTES - WF_HEADER_BYTES]; /* For its next DATA packet. */
};

/* Owned by the test's thread. */
struct rig {
	struct wf_channel channel;
	struct wf_node node;
	struct wf_regions regions;
	struct wf_roster roster;
	struct rig_peer peer;
	uint64_t sent_bytes;
	uint32_t sent_count; /* Zero it to start a capture; the last RIG_KEPT_PACKETS are kept. */
	struct rig_packet sent[RIG_KEPT_PACKETS];
};

/* Abort, for a fault that no caller could go on from. */
#define RIG_REQUIRE(condition) ((condition) ? (void)0 : rig_abort(__FILE__, __LINE__, #condition))
_Noreturn void rig_abort(const char *file, int line, const char *condition);

/* The node listens, and has fixed secrets, so that it always sends the same bytes. */
void rig_open(struct rig *rig);
/* Let every peer time out, and require that the node then holds nothing. */
void rig_close(struct rig *rig);

/* Let time pass, then do what a poll does after receiving. */
void rig_run(struct rig *rig, uint64_t elapsed_ns);
/* Transmit once, with these enum wf_push flags. */
void rig_transmit(struct rig *rig, unsigned push);
/* Hand the node a packet as it is, in a buffer that ends with it. */
void rig_deliver(struct rig *rig, const struct weft_address *from, const uint8_t *bytes,
		 uint32_t length_bytes, uint16_t flags);
void rig_seal(uint8_t *bytes, uint32_t length_bytes);

/* Send the peer's offer as this type, answering the node's latest handshake packet. */
void rig_offer(struct rig *rig, enum wf_packet_type type);
/* Start the peer's stream afresh, from its offer and the node's answer. */
void rig_begin_stream(struct rig *rig);
/* The whole handshake, from the peer and with a new nonce. */
void rig_join(struct rig *rig);

/* Send a packet with the peer's header, and count its number. */
void rig_send(struct rig *rig, unsigned type, const uint8_t *body, uint32_t body_bytes,
	      uint16_t flags);
/* Add a record to the next DATA packet, sending what is there if there is no room. */
void rig_record(struct rig *rig, unsigned type, uint32_t qp_id, uint32_t flags, const uint8_t *body,
		uint32_t body_bytes);
/* Send those records, in the stream's next place. */
void rig_send_records(struct rig *rig);
/* Have the peer's header acknowledge all that the node has sent. */
void rig_catch_up(struct rig *rig);

#endif
