/* SPDX-License-Identifier: BSD-3-Clause */

/* Filling segments, and putting a flow's packets into the outbox. */
#include "flow/internal.h"
#include "flow/keying.h"
#include "transform/seal.h"

/* After this many tries of a large packet, it is worth asking whether the path has shrunk. */
enum {
	SUSPECT_TRANSMISSIONS = 3,
	SUSPECT_BACKOFF = 5
};

/* A receive queue that is polled empties at least once in this long (2^18 ns is 262 us). */
enum {
	QUEUE_TURNOVER_SHIFT = 18
};

WF_INLINE void close_newest(struct wf_traffic *traffic)
{
	struct wf_segment *segment = traffic->newest;

	segment->record_bytes = (uint16_t)(traffic->cursor - segment->records);
	traffic->backlog_bytes += wf_segment_bytes(segment);
	traffic->cursor = NULL;
	traffic->limit = NULL;
}

/*
 * The most packets in flight: what the peer's receive queue holds, so that a peer that is merely
 * descheduled loses none, and on a long path as many again as are on the wire.
 */
WF_INLINE uint64_t max_flight_packets(const struct wf_traffic *traffic)
{
	const uint32_t base_ns = WF_MIN(traffic->congestion.base_ns, traffic->flow->round_trip_ns);

	return (uint64_t)traffic->flow->queue_packets * (1 + (base_ns >> QUEUE_TURNOVER_SHIFT));
}

WF_INLINE bool may_extend(const struct wf_flow_table *table, const struct wf_traffic *traffic,
			  enum wf_urgency urgency)
{
	if (urgency == WF_URGENT || traffic->segments == 0)
		return wf_pool_may_share(&table->sent_pool, traffic->segments);

	/* The newest segment counts as full. Requests leave part of the share to results. */
	const uint32_t open_bytes = traffic->cursor != NULL ? traffic->flow->packet_bytes : 0;

	return traffic->flight_bytes + traffic->backlog_bytes + open_bytes <
		       traffic->congestion.window_bytes &&
	       traffic->segments < traffic->flow->span_packets &&
	       wf_pool_may_share(&table->sent_pool, traffic->segments + traffic->segments / 4);
}

bool wf_flow_extend(struct wf_flow_table *table, struct wf_traffic *traffic,
		    enum wf_urgency urgency)
{
	if (!may_extend(table, traffic, urgency))
		return false;
	if (traffic->cursor != NULL)
		close_newest(traffic);

	struct wf_flow *flow = traffic->flow;
	struct wf_segment *segment = wf_pool_take(&table->sent_pool);

	if (traffic->segments != 0)
		wf_pool_look_ahead(&table->sent_pool, segment,
				   offsetof(struct wf_segment, records) / WF_CACHE_LINE + 1);
	segment->next = NULL;
	segment->seq = flow->tx_seq++;
	segment->tail_bytes = 0;
	segment->state = WF_SEGMENT_UNSENT;
	segment->transmissions = 0;
	if (traffic->segments++ == 0) {
		traffic->oldest = segment;
		traffic->progress_ns = table->now_ns;
	} else {
		traffic->newest->next = segment;
	}
	traffic->newest = segment;
	if (traffic->unsent == NULL)
		traffic->unsent = segment;
	traffic->cursor = segment->records;
	traffic->limit = segment->records + (flow->plain_bytes - WF_HEADER_BYTES);
	return true;
}

enum wf_stall wf_flow_obstacle(const struct wf_traffic *traffic)
{
	const uint32_t queued_bytes =
		traffic->flight_bytes + traffic->backlog_bytes + traffic->flow->packet_bytes;

	return traffic->segments != 0 && queued_bytes >= traffic->congestion.window_bytes &&
			       traffic->flight_packets < max_flight_packets(traffic)
		       ? WF_STALL_WINDOW
		       : WF_STALL_CREDITS;
}

void wf_flow_attach(struct wf_traffic *traffic, const uint8_t *tail, uint32_t tail_bytes)
{
	traffic->newest->tail = tail;
	traffic->newest->tail_bytes = (uint16_t)tail_bytes;
	traffic->has_tails = true;
	close_newest(traffic);
}

static void copy_tail(struct wf_segment *segment)
{
	wf_copy(segment->records + segment->record_bytes, segment->tail, segment->tail_bytes);
	segment->record_bytes = (uint16_t)(segment->record_bytes + segment->tail_bytes);
	segment->tail_bytes = 0;
}

void wf_flow_reclaim(const struct wf_flow_table *table, const struct wf_traffic *traffic)
{
	if (table->config.reclaim != NULL && traffic->has_tails && traffic->segments != 0)
		table->config.reclaim(table->config.queue);
}

void wf_flow_detach(const struct wf_flow_table *table, struct wf_traffic *traffic)
{
	if (!traffic->has_tails)
		return;
	wf_flow_reclaim(table, traffic);
	for (struct wf_segment *segment = traffic->oldest; segment != NULL; segment = segment->next)
		if (segment->tail_bytes != 0)
			copy_tail(segment);
	traffic->has_tails = false;
}

/* Write a packet's header and seal it. Its transmission gets the flow's next number. */
WF_INLINE void finish(struct wf_flow_table *table, struct wf_flow *flow,
		      const struct weft_tx_packet *packet, unsigned type, uint16_t seq)
{
	struct wf_traffic *traffic = flow->traffic;
	uint64_t delay_ns = 0;

	if (likely(traffic != NULL)) {
		delay_ns =
			traffic->echo_ns != table->false_ns ? table->now_ns - traffic->echo_ns : 0;
		if (unlikely(traffic->held != NULL) && type != WF_PACKET_ACK)
			type |= WF_PACKET_GAPS;
		else
			traffic->duties &= ~(uint32_t)WF_DUTY_ACK;
	}
	wf_header_encode(packet->data, &(struct wf_header){
					       .type = (uint8_t)type,
					       .flow_id = flow->remote_id,
					       .tag = flow->tx_tag,
					       .number = (uint32_t)flow->tx_number++,
					       .echo = flow->rx_echo,
					       .refusals = flow->refusals_made,
					       .seq = seq,
					       .ack = (uint16_t)flow->rx_seq,
					       .delay = wf_delay_encode(delay_ns),
					       .marks = flow->marks_received,
				       });
	if (!flow->checksummed)
		return;
	if (table->keying != NULL)
		wf_keyring_seal(table, flow);
	else
		wf_seal(packet);
}

void wf_flow_signal(struct wf_flow_table *table, struct wf_flow *flow, enum wf_packet_type type,
		    uint16_t value, const uint8_t *body, uint32_t body_bytes)
{
	const struct weft_tx_packet *packet =
		wf_outbox_compose(&table->outbox, &flow->address, WF_HEADER_BYTES + body_bytes);

	if (packet == NULL)
		return;
	wf_copy(packet->data + WF_HEADER_BYTES, body, body_bytes);
	finish(table, flow, packet, type, value);
}

void wf_flow_send_ack(struct wf_flow_table *table, struct wf_flow *flow)
{
	const struct wf_traffic *traffic = flow->traffic;
	uint8_t bitmap[WF_MAX_SPAN / 8];
	uint32_t bytes = 0;

	if (traffic != NULL && traffic->held != NULL)
		for (uint64_t word = flow->rx_seq / 64; word * 64 < traffic->held_end; word++) {
			wf_store64(bitmap + bytes,
				   traffic->held_bits[word % WF_COUNT_OF(traffic->held_bits)]);
			bytes += 8;
		}
	wf_flow_signal(table, flow, WF_PACKET_ACK, 0, bitmap, bytes);
}

static WF_NOINLINE void send_in_pieces(struct wf_flow_table *table, struct wf_flow *flow,
				       struct wf_segment *segment)
{
	uint8_t piece[WF_PIECE_HEADER_BYTES + WF_PIECE_BYTES];

	copy_tail(segment);
	for (uint32_t offset = 0; offset < segment->record_bytes; offset += WF_PIECE_BYTES) {
		const uint32_t bytes = WF_MIN(segment->record_bytes - offset, WF_PIECE_BYTES);

		wf_store16(piece, (uint16_t)(offset / WF_PIECE_BYTES));
		wf_store16(piece + 2, segment->record_bytes);
		memcpy(piece + WF_PIECE_HEADER_BYTES, segment->records + offset, bytes);
		wf_flow_signal(table, flow, WF_PACKET_PIECE, (uint16_t)segment->seq, piece,
			       WF_PIECE_HEADER_BYTES + bytes);
	}
}

/* However small the window, the gap must not pass for a stall. */
WF_NOINLINE void wf_flow_pace(const struct wf_flow_table *table, struct wf_traffic *traffic)
{
	const uint64_t gap_ns = wf_congestion_gap_ns(&traffic->congestion, traffic->paced_bytes);

	traffic->paced_ns = traffic->sent_ns + WF_MIN(gap_ns, wf_visit_period_ns(table));
}

/* Transmit a segment that is in no list. */
WF_INLINE void send_segment(struct wf_flow_table *table, struct wf_traffic *traffic,
			    struct wf_segment *segment, unsigned type)
{
	struct wf_flow *flow = traffic->flow;
	const uint32_t bytes = wf_segment_bytes(segment);

	if (likely(bytes <= flow->plain_bytes)) {
		struct weft_tx_packet *packet = &table->outbox.packets[table->outbox.count++];

		*packet = (struct weft_tx_packet){
			.to = &flow->address,
			.data = (uint8_t *)segment + offsetof(struct wf_segment, header),
			.tail = segment->tail,
			.data_bytes = (uint16_t)(WF_HEADER_BYTES + segment->record_bytes),
			.tail_bytes = segment->tail_bytes,
		};
		finish(table, flow, packet, type, (uint16_t)segment->seq);
	} else {
		send_in_pieces(table, flow, segment);
	}
	segment->number = (uint32_t)flow->tx_number - 1;
	segment->sent_ns = table->now_ns;
	segment->state = WF_SEGMENT_IN_FLIGHT;
	wf_list_append(&traffic->in_flight, &segment->link);
	traffic->flight_packets++;
	traffic->flight_bytes += bytes;
	traffic->sent_ns = table->now_ns;
	if (unlikely(wf_congestion_is_paced(&traffic->congestion))) {
		traffic->paced_bytes = (uint16_t)bytes;
		wf_flow_pace(table, traffic);
	}
	wf_timer_by(table, traffic, table->now_ns + traffic->probe_after_ns);
}

static WF_NOINLINE void resend(struct wf_flow_table *table, struct wf_traffic *traffic,
			       struct wf_segment *segment)
{
	const uint32_t bytes = wf_segment_bytes(segment);

	if (table->config.reclaim != NULL && segment->tail_bytes != 0)
		copy_tail(segment);
	wf_segment_unlist(traffic, segment);
	send_segment(table, traffic, segment, WF_PACKET_DATA);
	wf_count(&table->stats.retransmits, 1);
	traffic->flow->retransmits++;
	segment->transmissions += segment->transmissions < UINT8_MAX;
	if (bytes + wf_trailer_bytes(table) > WEFT_MIN_PACKET_BYTES &&
	    bytes <= traffic->flow->plain_bytes &&
	    (segment->transmissions > SUSPECT_TRANSMISSIONS || traffic->backoff >= SUSPECT_BACKOFF))
		wf_path_search(table, traffic);
}

/*
 * The one that has waited longest. But a peer with no room to hold packets takes only the first
 * that it lacks, so once the stream has stood still for long, every other probe is that one.
 */
static struct wf_segment *segment_to_probe(const struct wf_flow_table *table,
					   const struct wf_traffic *traffic)
{
	if (table->now_ns - traffic->progress_ns > wf_visit_period_ns(table) &&
	    traffic->backoff % 2 == 0 && traffic->oldest->state != WF_SEGMENT_DELIVERED)
		return traffic->oldest;
	return wf_segment_at(traffic->in_flight.first);
}

static WF_NOINLINE void do_duties(struct wf_flow_table *table, struct wf_traffic *traffic)
{
	const uint32_t duties = traffic->duties;

	traffic->duties &= WF_DUTY_ACK;
	if (duties & WF_DUTY_HANDSHAKE)
		wf_handshake_transmit(table, traffic);
	if (duties & WF_DUTY_PATH_PROBE)
		wf_path_transmit(table, traffic);
	/* One packet, whatever the window: its answer tells what became of all the others. */
	if (duties & WF_DUTY_TAIL_PROBE && traffic->in_flight.first != NULL) {
		traffic->backoff += traffic->backoff < UINT8_MAX;
		wf_count(&table->stats.tail_probes, 1);
		resend(table, traffic, segment_to_probe(table, traffic));
	}
}

WF_INLINE bool window_is_open(struct wf_flow_table *table, struct wf_traffic *traffic)
{
	if (unlikely(table->now_ns < traffic->paced_ns)) {
		wf_timer_by(table, traffic, traffic->paced_ns);
		return false;
	}
	return traffic->flight_packets == 0 ||
	       (traffic->flight_bytes < traffic->congestion.window_bytes &&
		traffic->flight_packets < max_flight_packets(traffic));
}

/*
 * An acknowledgement costs both ends about as much as several packets, so a run of them asks for
 * few. Four to a window keep it open, even once it has been halved. But each releases a burst,
 * and on a long path such large ones would pass for congestion.
 */
WF_INLINE bool may_go_unasked(const struct wf_traffic *traffic)
{
	const struct wf_flow *flow = traffic->flow;
	const uint32_t per_window = wf_path_is_long(traffic) ? 16 : 4;
	const uint32_t packets = per_window * (traffic->unasked_packets + 1);

	return traffic->unasked_bytes < WF_COPY_STRIDE_BYTES &&
	       packets < WF_MIN(flow->queue_packets, flow->span_packets) &&
	       packets * flow->packet_bytes < traffic->congestion.window_bytes;
}

/* Returns false if the next unsent segment has to wait. */
WF_INLINE bool send_new(struct wf_flow_table *table, struct wf_traffic *traffic, unsigned push)
{
	struct wf_segment *segment = traffic->unsent;

	if (unlikely(segment->seq - traffic->acked >= traffic->flow->span_packets))
		return false;
	if (segment == traffic->newest && traffic->cursor != NULL) {
		if (!(push & WF_PUSH_OPEN))
			return false;
		close_newest(traffic);
	}
	traffic->unsent = segment->next;
	table->copied_bytes += segment->record_bytes;
	traffic->backlog_bytes -= wf_segment_bytes(segment);
	if ((segment->next != NULL || push & WF_PUSH_MORE) && may_go_unasked(traffic)) {
		traffic->unasked_packets++;
		traffic->unasked_bytes += segment->record_bytes;
		send_segment(table, traffic, segment, WF_PACKET_DATA | WF_PACKET_FOLLOWED);
	} else {
		traffic->unasked_packets = 0;
		traffic->unasked_bytes = 0;
		send_segment(table, traffic, segment, WF_PACKET_DATA);
	}
	segment->transmissions = 1;
	segment->first_number = segment->number;
	segment->first_sent_ns = table->now_ns;
	return true;
}

WF_LINK_INLINE bool wf_flow_transmit(struct wf_flow_table *table, struct wf_traffic *traffic,
				     unsigned push)
{
	if (unlikely(!wf_outbox_has_room(&table->outbox)))
		return false;
	if (unlikely(traffic->duties & ~(uint32_t)WF_DUTY_ACK))
		do_duties(table, traffic);
	if (unlikely(traffic->flow->state != WF_FLOW_ESTABLISHED))
		return true;

	while ((traffic->unsent != NULL || traffic->lost.first != NULL) &&
	       window_is_open(table, traffic)) {
		if (unlikely(!wf_outbox_has_room(&table->outbox)))
			return false;
		if (unlikely(traffic->lost.first != NULL))
			resend(table, traffic, wf_segment_at(traffic->lost.first));
		else if (!send_new(table, traffic, push))
			break;
	}
	if (traffic->duties & WF_DUTY_ACK && push & WF_PUSH_ACK)
		wf_flow_send_ack(table, traffic->flow);
	return true;
}

WF_LINK_INLINE bool wf_flow_transmit_lone(struct wf_flow_table *table, struct wf_traffic *traffic)
{
	if (unlikely(traffic->segments != 1 || traffic->cursor == NULL ||
		     table->outbox.count != 0 || traffic->duties & ~(uint32_t)WF_DUTY_ACK ||
		     traffic->held != NULL || traffic->flow->state != WF_FLOW_ESTABLISHED ||
		     table->now_ns < traffic->paced_ns))
		return false;
	return send_new(table, traffic, WF_PUSH_OPEN);
}
