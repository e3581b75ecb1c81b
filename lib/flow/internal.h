/* SPDX-License-Identifier: BSD-3-Clause */

/* What the files of the flow layer share with each other alone. */
#ifndef WF_FLOW_INTERNAL_H
#define WF_FLOW_INTERNAL_H

#include "flow/flow.h"

/* The sweep visits each flow this often in one timeout, and no retry waits longer than that. */
enum {
	WF_VISITS_PER_TIMEOUT = 32
};

/* table.c */
struct wf_flow *wf_flow_find(const struct wf_flow_table *table, const struct weft_address *address);
/* A new flow that is connecting, and awake; or NULL at max_flows. */
struct wf_flow *wf_flow_create(struct wf_flow_table *table, const struct weft_address *address);
uint64_t wf_flow_new_nonce(struct wf_flow_table *table);
/* A keyed hash of an address and three more words. */
uint64_t wf_flow_hash(const struct wf_flow_table *table, const struct weft_address *address,
		      const uint64_t extra[3]);

/* handshake.c */
void wf_handshake_transmit(struct wf_flow_table *table, struct wf_traffic *traffic);
/* Take a whole handshake packet. flow is the one to its sender's address, or NULL. */
void wf_handshake_receive(struct wf_flow_table *table, struct wf_flow *flow,
			  const struct weft_address *from, const struct weft_rx_packet *packet);
/* Encode a handshake packet, with this end's offer added. */
void wf_handshake_write(const struct wf_flow_table *table, const struct weft_address *to,
			const struct wf_handshake *handshake, uint8_t packet[WF_HANDSHAKE_BYTES]);
/* The same into the outbox, if that has room, and followed by a body. */
void wf_handshake_send(struct wf_flow_table *table, const struct weft_address *to,
		       const struct wf_handshake *handshake, const uint8_t *body,
		       uint32_t body_bytes);
void wf_handshake_decline(struct wf_flow_table *table, const struct weft_address *to,
			  const struct wf_handshake *offer, enum wf_cause cause);
void wf_handshake_establish(struct wf_flow_table *table, struct wf_flow *flow,
			    const struct wf_handshake *offer);
/* Establish a flow for an offer, in place of one that is there. Returns NULL if there is no room.
 */
struct wf_flow *wf_handshake_admit(struct wf_flow_table *table, struct wf_flow *flow,
				   const struct weft_address *from,
				   const struct wf_handshake *offer);
struct wf_handshake wf_handshake_cookie_of(const struct wf_flow_table *table,
					   const struct wf_handshake *offer, uint64_t cookie);
struct wf_handshake wf_handshake_welcome_of(const struct wf_flow_table *table,
					    const struct wf_flow *flow);
void wf_handshake_welcome(struct wf_flow_table *table, const struct wf_flow *flow);
/* Tell a packet's sender that its flow is no more. */
void wf_handshake_reset(struct wf_flow_table *table, const struct weft_address *to,
			const struct wf_header *header);

/* send.c */
/* Send a packet that is not part of the stream, if the outbox has room. The flow may sleep. */
void wf_flow_signal(struct wf_flow_table *table, struct wf_flow *flow, enum wf_packet_type type,
		    uint16_t value, const uint8_t *body, uint32_t body_bytes);
/* Set paced_ns from the latest transmission and the window as it is now. */
void wf_flow_pace(const struct wf_flow_table *table, struct wf_traffic *traffic);
void wf_flow_send_ack(struct wf_flow_table *table, struct wf_flow *flow);
/* See that the device reads none of the flow's tails from now on. */
void wf_flow_reclaim(const struct wf_flow_table *table, const struct wf_traffic *traffic);

/* recovery.c */
/* Apply the newest packet's acknowledgement. Returns false if it is one of something unsent. */
bool wf_recovery_acknowledge(struct wf_flow_table *table, struct wf_traffic *traffic,
			     const uint8_t *packet, uint32_t bitmap_bytes);
/* When loss_ns has come. */
void wf_recovery_recheck(struct wf_flow_table *table, struct wf_traffic *traffic);
/* Set probe_after_ns from the flow's round trip. */
void wf_recovery_start(struct wf_traffic *traffic);

/* path.c */
void wf_path_search(struct wf_flow_table *table, struct wf_traffic *traffic);
void wf_path_transmit(struct wf_flow_table *table, struct wf_traffic *traffic);
void wf_path_answered(struct wf_flow_table *table, struct wf_traffic *traffic, uint32_t bytes);
/* Use packets of this size, and as many as the peer's queue holds of them. */
void wf_path_set_size(struct wf_flow *flow, uint16_t bytes);

/* timers.c */
void wf_timer_set(struct wf_flow_table *table, struct wf_traffic *traffic, uint64_t when_ns);

/* Have the flow's timers looked at by then. Deadlines that recede cost nothing until they fire. */
WF_INLINE void wf_timer_by(struct wf_flow_table *table, struct wf_traffic *traffic,
			   uint64_t when_ns)
{
	if (when_ns < traffic->timer_ns)
		wf_timer_set(table, traffic, when_ns);
}

/* Is the path longer than the hosts' batching? Then the window needs frequent acknowledgements. */
WF_INLINE bool wf_path_is_long(const struct wf_traffic *traffic)
{
	return traffic->congestion.base_ns >= traffic->flow->batching_ns;
}

/* What the seal adds to each of a flow's packets. */
static inline uint32_t wf_trailer_bytes(const struct wf_flow_table *table)
{
	return table->keying != NULL ? WF_TRAILER_BYTES : 0;
}

static inline uint64_t wf_visit_period_ns(const struct wf_flow_table *table)
{
	return table->config.timeout_ns / WF_VISITS_PER_TIMEOUT;
}

/* How long to wait for an answer after this many tries went without. */
static inline uint64_t wf_retry_after_ns(const struct wf_flow_table *table,
					 const struct wf_traffic *traffic, unsigned tries)
{
	const uint64_t wait_ns = (uint64_t)traffic->probe_after_ns << WF_MIN(tries, 24);

	return WF_MAX(WF_MIN(wait_ns, wf_visit_period_ns(table)), traffic->probe_after_ns);
}

WF_INLINE struct wf_segment *wf_segment_at(struct wf_link *link)
{
	return WF_CONTAINER_OF(link, struct wf_segment, link);
}

WF_INLINE uint32_t wf_segment_bytes(const struct wf_segment *segment)
{
	return WF_HEADER_BYTES + (uint32_t)segment->record_bytes + segment->tail_bytes;
}

/* Take a segment that has been sent out of the list, and the sums, that its state puts it in. */
WF_INLINE void wf_segment_unlist(struct wf_traffic *traffic, struct wf_segment *segment)
{
	if (likely(segment->state == WF_SEGMENT_IN_FLIGHT)) {
		wf_list_remove(&traffic->in_flight, &segment->link);
		traffic->flight_packets--;
		traffic->flight_bytes -= wf_segment_bytes(segment);
	} else if (segment->state == WF_SEGMENT_LOST) {
		wf_list_remove(&traffic->lost, &segment->link);
		traffic->backlog_bytes -= wf_segment_bytes(segment);
	}
}

#endif
