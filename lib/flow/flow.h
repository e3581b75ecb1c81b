/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Flows: reliable, ordered, congestion-controlled streams of packets between engines.
 *
 * This layer does no I/O, reads no clock and calls nothing above it. Its user sets now_ns, feeds
 * it packets, writes records into segments, empties the outbox and reaps failed flows.
 * Everything here belongs to one engine.
 */
#ifndef WF_FLOW_H
#define WF_FLOW_H

#include "base/counter.h"
#include "base/list.h"
#include "base/pool.h"
#include "base/siphash.h"
#include "base/stopwatch.h"
#include "flow/congestion.h"
#include "flow/outbox.h"
#include "flow/stats.h"
#include "transform/exchange.h"
#include "transform/seal.h"
#include "wire/cause.h"
#include "wire/packet.h"

/*
 * Copied bytes that are worth an acknowledgement, and a pause to look for one. Segments that come
 * back this soon are still in the cache when they are filled again.
 */
enum {
	WF_COPY_STRIDE_BYTES = 128 << 10
};

enum wf_segment_state {
	WF_SEGMENT_UNSENT,
	WF_SEGMENT_IN_FLIGHT,
	WF_SEGMENT_LOST,
	WF_SEGMENT_DELIVERED, /* The peer holds it beyond a gap. */
};

/* One place in a stream: kept until it is acknowledged, or held until its turn. */
struct wf_segment {
	struct wf_segment *next; /* In stream order. */
	struct wf_link link;     /* In the list that its state names. */
	uint64_t seq;
	const uint8_t *tail; /* The end of its last record, left in the user's buffer. */
	uint16_t record_bytes;
	uint16_t tail_bytes;
	uint16_t missing_pieces; /* Held: a bit for each that has not arrived. */
	uint8_t state;
	uint8_t transmissions;
	/* Its latest and first transmissions: an answer to either measures a round trip. */
	uint32_t number;
	uint32_t first_number;
	uint64_t sent_ns;
	uint64_t first_sent_ns;
	uint8_t headroom[WEFT_HEADROOM_BYTES];
	uint8_t header[WF_HEADER_BYTES];
	uint8_t records[];
};

enum wf_flow_state {
	WF_FLOW_FREE,
	WF_FLOW_CONNECTING,
	WF_FLOW_ESTABLISHED,
	WF_FLOW_LEAVING, /* Saying goodbye. */
	WF_FLOW_FAILED,  /* Kept for its address, until the user frees it. */
};

/* What a flow's data may be waiting for. */
enum wf_stall {
	WF_STALL_NONE,
	WF_STALL_RECEIVES,
	WF_STALL_WINDOW,
	WF_STALL_CREDITS,
};

/* How long a flow has waited for one of those. */
struct wf_stall_time {
	struct wf_stopwatch watch;
	uint32_t waiters;
};

/* All that an idle peer costs. Other threads may peek at it: see telemetry/counters.c. */
struct wf_flow {
	struct wf_traffic *traffic; /* NULL while it sleeps. */
	uint32_t rx_tag;
	uint32_t tx_tag;
	uint32_t remote_id;
	uint8_t state;
	uint8_t cause;    /* Of its failure. */
	bool checksummed; /* By a CRC, or by its cipher's tag. */
	bool foreign_long_double;

	uint64_t tx_number; /* Of the next transmission. */
	uint64_t tx_seq;    /* Of the next segment. */
	uint64_t rx_number; /* The highest that arrived. */
	uint64_t rx_seq;    /* The next to execute. */
	uint64_t heard_ns;
	uint32_t rx_echo;
	uint32_t refusals_made; /* The user counts these two. */
	uint32_t refusals_seen;
	uint16_t marks_received;
	uint16_t marks_reported;

	uint32_t round_trip_ns; /* Smoothed, with the peer's delay in acknowledging. */
	uint32_t round_trip_variation_ns;
	uint32_t base_ns;          /* From the handshake, or when it last slept; or 0. */
	uint16_t packet_bytes;     /* The largest that the path is known to carry. */
	uint16_t max_packet_bytes; /* The largest that both ends can handle. */
	uint16_t span_packets;
	uint16_t queue_packets; /* What the peer's queue holds, of packet_bytes each. */
	uint16_t plain_bytes;   /* What packet_bytes leaves before the seal. */
	uint16_t offered_queue_packets;
	uint32_t offered_queue_bytes;
	uint32_t batching_ns;

	uint32_t users; /* The user's. While it is 0 the flow isn't kept alive. */
	uint32_t hash_next;
	struct weft_address address;
	uint64_t nonce;
	uint64_t remote_nonce;

	uint32_t user_count;
	uint32_t unanswered; /* The user's: how many of those the peer asked for, and wait. */
	uint64_t retransmits;
	struct wf_stall_time stalls[WF_STALL_CREDITS]; /* From WF_STALL_RECEIVES on. */
};

_Static_assert(sizeof(struct wf_flow) + sizeof(uint32_t) < 256, "an idle peer, with its bucket");

/* What a flow must do when it next transmits. */
enum wf_duty {
	WF_DUTY_ACK = 1 << 0,
	WF_DUTY_HANDSHAKE = 1 << 1, /* Or the goodbye. */
	WF_DUTY_TAIL_PROBE = 1 << 2,
	WF_DUTY_PATH_PROBE = 1 << 3,
};

/* The search for the largest packet that the path carries. */
struct wf_path_search {
	uint64_t retry_ns; /* 0 when there is no search. */
	uint64_t ended_ns;
	uint16_t best_bytes;
	uint8_t rounds_sent;
	uint8_t rounds_answered;
};

/* What a flow borrows while it has traffic. The user's own state follows it in memory. */
struct wf_traffic {
	struct wf_flow *flow;
	/* The free part of the newest segment, while records may still be added. */
	uint8_t *cursor;
	uint8_t *limit;
	struct wf_segment *oldest;
	struct wf_segment *newest;
	struct wf_segment *unsent;
	struct wf_list in_flight; /* In order of transmission. */
	struct wf_list lost;
	uint32_t segments;
	uint32_t flight_packets;
	uint32_t flight_bytes;
	uint32_t backlog_bytes; /* In closed segments that are unsent or lost. */
	uint32_t duties;
	uint32_t unasked_packets; /* Sent since the last that asked for an acknowledgement. */
	uint32_t unasked_bytes;   /* What they hold apart from tails. */
	uint32_t probe_after_ns;  /* Of silence, before any backing off. */

	struct wf_list *queue; /* The table's list that link is in, if any. */
	struct wf_link link;

	uint64_t acked;   /* The first place that the peer has not acknowledged. */
	uint64_t vouched; /* Likewise, but every refusal before it is known too. */
	uint64_t waiting_ack;
	uint32_t waiting_refusals;
	uint32_t acked_refusals; /* The count that came with acked. */

	uint64_t sent_ns;     /* The latest transmission of a segment, or handshake. */
	uint64_t progress_ns; /* When acked last moved, or the stream ceased to be idle. */
	uint64_t echo_ns;     /* When rx_echo arrived. */
	uint64_t loss_ns;     /* When an overtaken packet counts as lost; or 0. */
	uint64_t paced_ns;    /* No packet goes before this. */
	uint64_t timer_ns;    /* Its place in the timer heap: never later than what is due. */
	uint32_t timer_index;
	uint32_t delivered_number; /* Unacknowledged transmissions before it were overtaken. */
	uint32_t latest_round_trip_ns;
	uint32_t reorder_ns;
	uint16_t paced_bytes; /* The size of the packet that paced_ns counts from. */
	uint8_t backoff;
	bool has_tails;
	struct wf_congestion congestion;

	struct wf_segment *held; /* In stream order. */
	struct wf_segment *held_last;
	struct wf_segment *held_hint; /* The latest to fill a gap. */
	uint32_t held_count;
	uint64_t held_end; /* Just past the last whole one. */
	uint64_t held_bits[WF_MAX_SPAN / 64];

	uint64_t cookie;
	struct wf_path_search search;
};

struct wf_flow_config {
	struct wf_secret secret;
	uint64_t timeout_ns;
	uint32_t max_flows;
	uint32_t max_sent_packets;
	uint32_t max_held_packets;
	uint32_t packet_bytes;
	uint32_t queue_packets;
	uint32_t queue_bytes;
	uint32_t batching_ns;
	bool crc_optional;
	bool mixes_sizes; /* See WEFT_DEVICE_MIXED_SIZES. */
	/*
	 * Set if the device may read tails late, as it does in order. Only a segment's first
	 * transmission then has one, so an acknowledgement shows that the device is done with it.
	 * This takes back the tails of segments that are not acknowledged.
	 */
	void (*reclaim)(struct weft_queue *queue);
	struct weft_queue *queue;
	/* With these, every flow is keyed. They outlive the table. */
	struct wf_cipher *cipher;
	struct wf_exchanger *exchanger;
	struct weft_address address; /* This engine's. */
	uint8_t epoch_shift;         /* 0 for the protocol's. Tests lower it at both ends. */
};

/* An engine's flows. */
struct wf_flow_table {
	uint64_t now_ns;
	bool now_is_old;       /* It is from before the packets that are being received. */
	uint32_t copied_bytes; /* In all the segments ever sent, apart from tails. It wraps. */
	uint64_t false_ns; /* A past now_ns that was stale: packets sent at it measure nothing. */
	struct wf_flow *flows;   /* By id. */
	struct wf_list active;   /* Of traffic that may have something to transmit. */
	struct wf_list deferred; /* Of traffic with an open segment or an ack for the next poll. */
	struct wf_list starved;  /* Of traffic that waits for any segment to be free. */
	struct wf_list failed;   /* Of traffic for the user to reap. */
	uint64_t timer_ns;       /* The top of the heap. */
	uint64_t sweep_ns;
	struct wf_pool sent_pool;
	struct wf_pool held_pool;
	struct wf_pool flow_pool;
	struct wf_pool traffic_pool;
	struct wf_stats stats;
	struct wf_outbox outbox;

	struct wf_traffic **timers; /* A binary heap, from index 1. */
	uint32_t timer_count;
	uint32_t *buckets; /* Flow ids by address. */
	uint32_t bucket_mask;
	uint32_t sweep_id;
	uint64_t nonces;
	bool leaving; /* Takes no new flows. */
	struct wf_flow_config config;
	struct wf_keying *keying; /* NULL with no key. */
};

/* Records to execute now. They are good until the next call for the same flow. */
struct wf_payload {
	const uint8_t *records;
	const uint8_t *end;
	bool is_held; /* They are wf_flow_ripe()'s, and not the packet's. */
};

/* table.c */

/* traffic_bytes is the size of the user's struct that starts with a wf_traffic. */
bool wf_flow_table_init(struct wf_flow_table *table, const struct wf_flow_config *config,
			size_t traffic_bytes, uint64_t now_ns);
void wf_flow_table_destroy(struct wf_flow_table *table);
/* Lend a sleeping flow its traffic state, with the user's part zeroed. It can't fail. */
struct wf_traffic *wf_flow_wake(struct wf_flow_table *table, struct wf_flow *flow);
/* Take that state back, and with it whatever a failed flow had not delivered. */
void wf_flow_sleep(struct wf_flow_table *table, struct wf_flow *flow);
/* End the flow, and put it on the failed list. */
void wf_flow_fail(struct wf_flow_table *table, struct wf_flow *flow, enum wf_cause cause);
/* The flow must have failed, and sleep. */
void wf_flow_free(struct wf_flow_table *table, struct wf_flow *flow);

/* Note that one of the flow's waiters, whose wf_stall is kept in *stall, now waits for next. */
void wf_flow_stall(const struct wf_flow_table *table, struct wf_flow *flow, uint8_t *stall,
		   enum wf_stall next);

uint32_t wf_flow_window_bytes(const struct wf_flow *flow);

/* handshake.c */

/* The flow to an address, which is made if need be. Returns NULL at max_flows. */
struct wf_flow *wf_flow_connect(struct wf_flow_table *table, const struct weft_address *address);
/* Fail a flow, and tell the peer once. If that is lost, it finds out as after a restart. */
void wf_flow_cut(struct wf_flow_table *table, struct wf_flow *flow);
/* Say goodbye on every flow. Each fails once the peer answers. */
void wf_flow_leave_all(struct wf_flow_table *table);

/* stray.c */

/* Handle a packet that wf_flow_match() found no flow for. */
void wf_flow_receive_stray(struct wf_flow_table *table, const struct weft_rx_packet *packet,
			   const struct weft_address *from);

/* receive.c */

/* Take in a packet of this flow. Returns true if the flow is awake and may have news. */
bool wf_flow_receive(struct wf_flow_table *table, struct wf_flow *flow,
		     const struct weft_rx_packet *packet, struct wf_payload *payload);
/* Hold the packets, as long as the first, that continue the flow's held ones. Returns how many. */
unsigned wf_flow_hold_run(struct wf_flow_table *table, struct wf_flow *flow,
			  const struct weft_rx_packet *packets, unsigned count);
/* The held segment whose turn has come, or NULL. */
const struct wf_segment *wf_flow_ripe(struct wf_flow_table *table, struct wf_traffic *traffic);
/* That segment has been executed. */
void wf_flow_pass(struct wf_flow_table *table, struct wf_traffic *traffic);

/* send.c */

enum wf_urgency {
	WF_IN_WINDOW, /* Only if it could be sent now: requests, and long reads' results. */
	WF_URGENT,    /* Whatever the window: control records, and results that can't wait. */
};

/* Close the newest segment and start another, whose room lies between cursor and limit. */
bool wf_flow_extend(struct wf_flow_table *table, struct wf_traffic *traffic,
		    enum wf_urgency urgency);
/* Why that has just failed. */
enum wf_stall wf_flow_obstacle(const struct wf_traffic *traffic);
/* End the newest segment with bytes that stay where they are until it is acknowledged. */
void wf_flow_attach(struct wf_traffic *traffic, const uint8_t *tail, uint32_t tail_bytes);
/* Copy in everything that is attached, so that its owners can have it back. */
void wf_flow_detach(const struct wf_flow_table *table, struct wf_traffic *traffic);

/* How much a transmission includes beyond closed segments. */
enum wf_push {
	WF_PUSH_OPEN = 1 << 0, /* The segment that still has room. */
	WF_PUSH_ACK = 1 << 1,  /* A bare acknowledgement, if nothing else carries it. */
	WF_PUSH_MORE = 1 << 2, /* Not more but a promise: further segments follow at once. */
};

/* Put what is due into the outbox. Returns false if that filled up first. */
bool wf_flow_transmit(struct wf_flow_table *table, struct wf_traffic *traffic, unsigned push);

/* The same, if all that the flow has is one open segment. Returns false, and does nothing, if not.
 */
bool wf_flow_transmit_lone(struct wf_flow_table *table, struct wf_traffic *traffic);

/* timers.c and liveness.c */

void wf_flow_run_timers(struct wf_flow_table *table);
/*
 * When sweep_ns has come: check a share of the flows for life. Those with nothing to do for which
 * user_is_idle agrees go to sleep.
 */
void wf_flow_sweep(struct wf_flow_table *table, bool (*user_is_idle)(const struct wf_traffic *));

static inline uint32_t wf_flow_id(const struct wf_flow_table *table, const struct wf_flow *flow)
{
	return (uint32_t)(flow - table->flows);
}

/* The established flow that a packet is for, or NULL. */
WF_INLINE struct wf_flow *wf_flow_match(const struct wf_flow_table *table,
					const struct weft_rx_packet *packet)
{
	if (unlikely(packet->length_bytes < WF_HEADER_BYTES || packet->flags & WEFT_PACKET_BOUNCED))
		return NULL;

	const struct wf_header header = wf_header_decode(packet->data);

	if (unlikely(header.type >= WF_PACKET_HELLO || header.flow_id > table->flow_pool.touched))
		return NULL;

	struct wf_flow *flow = &table->flows[header.flow_id];

	return likely(flow->state == WF_FLOW_ESTABLISHED && flow->rx_tag == header.tag) ? flow
											: NULL;
}

/*
 * Is this packet of the flow the next in the middle of a run, at seq, so that it has nothing to
 * say but its records? Most of a long transfer is. The flow must be awake. The caller checks the
 * seal.
 */
WF_INLINE bool wf_flow_continues(const struct wf_flow *flow, uint32_t flow_id, uint64_t seq,
				 const struct weft_rx_packet *packet)
{
	if (packet->length_bytes < WF_HEADER_BYTES || packet->flags != 0)
		return false;

	const struct wf_header header = wf_header_decode(packet->data);

	return header.type == (WF_PACKET_DATA | WF_PACKET_FOLLOWED) && header.flow_id == flow_id &&
	       header.tag == flow->rx_tag && header.number == (uint32_t)flow->rx_number + 1 &&
	       header.seq == (uint16_t)seq && header.ack == (uint16_t)flow->traffic->acked;
}

/* Such a packet has arrived. */
WF_INLINE void wf_flow_continue(const struct wf_flow_table *table, struct wf_flow *flow)
{
	flow->rx_echo = (uint32_t)++flow->rx_number;
	flow->heard_ns = table->now_ns;
	flow->traffic->echo_ns = table->now_ns;
}

/* Move traffic to the end of one of the table's lists, or with NULL to none. */
WF_INLINE void wf_flow_enqueue(struct wf_traffic *traffic, struct wf_list *queue)
{
	if (traffic->queue != NULL)
		wf_list_remove(traffic->queue, &traffic->link);
	if (queue != NULL)
		wf_list_append(queue, &traffic->link);
	traffic->queue = queue;
}

/* Have the next transmission look at this flow. */
WF_INLINE void wf_flow_activate(struct wf_flow_table *table, struct wf_traffic *traffic)
{
	if (traffic->queue != &table->active && likely(traffic->queue != &table->failed))
		wf_flow_enqueue(traffic, &table->active);
}

/* About half of what one system call can send. */
#define WF_GATHER_BYTES 32768

/*
 * A record has been written. It goes now if nothing is unacknowledged or a segment is full, unless
 * more are promised.
 */
WF_INLINE void wf_flow_written(struct wf_flow_table *table, struct wf_traffic *traffic, bool more)
{
	if (traffic->queue == &table->active)
		return;
	if ((traffic->flight_packets == 0 || traffic->unsent != traffic->newest ||
	     traffic->cursor == NULL) &&
	    (!more || traffic->backlog_bytes >= WF_GATHER_BYTES))
		wf_flow_enqueue(traffic, &table->active);
	else if (traffic->queue == NULL)
		wf_flow_enqueue(traffic, &table->deferred);
}

WF_INLINE struct wf_traffic *wf_traffic_at(struct wf_link *link)
{
	return WF_CONTAINER_OF(link, struct wf_traffic, link);
}

WF_INLINE uint32_t wf_flow_room(const struct wf_traffic *traffic)
{
	return (uint32_t)((uintptr_t)traffic->limit - (uintptr_t)traffic->cursor);
}

/* Is there room for this many bytes of records in one segment, a new one if need be? */
WF_INLINE bool wf_flow_reserve(struct wf_flow_table *table, struct wf_traffic *traffic,
			       uint32_t bytes, enum wf_urgency urgency)
{
	return likely(wf_flow_room(traffic) >= bytes) || wf_flow_extend(table, traffic, urgency);
}

/* After an arrival: queue the flow for what it and its user now have to send, if anything. */
WF_INLINE void wf_flow_answer(struct wf_flow_table *table, struct wf_traffic *traffic,
			      bool has_records)
{
	if (has_records || traffic->duties & ~(uint32_t)WF_DUTY_ACK || traffic->unsent != NULL ||
	    traffic->lost.first != NULL)
		wf_flow_activate(table, traffic);
	else if (traffic->duties != 0 && traffic->queue == NULL)
		wf_flow_enqueue(traffic, &table->deferred);
}

WF_INLINE bool wf_flow_has_output(const struct wf_traffic *traffic)
{
	return traffic->duties != 0 || traffic->unsent != NULL || traffic->lost.first != NULL;
}

/*
 * Once a packet's records have been executed: advance vouched as far as is safe. An
 * acknowledgement counts only when the refusals that were made before it have all arrived. The
 * oldest one that can't count yet is kept, so that a steady run of refusals delays none for ever.
 */
WF_INLINE void wf_flow_vouch(struct wf_traffic *traffic)
{
	const uint32_t seen = traffic->flow->refusals_seen;

	if (likely((int32_t)(seen - traffic->acked_refusals) >= 0)) {
		traffic->vouched = traffic->acked;
		return;
	}
	if ((int32_t)(seen - traffic->waiting_refusals) >= 0)
		traffic->vouched = WF_MAX(traffic->vouched, traffic->waiting_ack);
	if (traffic->waiting_ack <= traffic->vouched) {
		traffic->waiting_ack = traffic->acked;
		traffic->waiting_refusals = traffic->acked_refusals;
	}
}

#endif
