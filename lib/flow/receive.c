/* SPDX-License-Identifier: BSD-3-Clause */

/* Taking in the packets of an established flow, and holding those that come before their turn. */
#include "flow/internal.h"
#include "flow/keying.h"
#include "transform/seal.h"

/*
 * A packet whose number is further behind or ahead than this is dropped. That keeps the short
 * form of its place in the stream from being mistaken for another.
 */
enum {
	MAX_LATENESS = 16384,
	MAX_LEAP = 1 << 28
};

static void drop(struct wf_counter *reason)
{
	wf_count(reason, 1);
}

static uint64_t *held_word(struct wf_traffic *traffic, uint64_t seq)
{
	return &traffic->held_bits[seq / 64 % WF_COUNT_OF(traffic->held_bits)];
}

static uint64_t held_bit(uint64_t seq)
{
	return UINT64_C(1) << seq % 64;
}

/* Where a segment belongs among the held ones. New ones ascend, and so do resent ones. */
WF_INLINE struct wf_segment **held_place(struct wf_traffic *traffic, uint64_t seq)
{
	struct wf_segment *hint = traffic->held_last != NULL && traffic->held_last->seq < seq
					  ? traffic->held_last
					  : traffic->held_hint;
	struct wf_segment **place = hint != NULL && hint->seq < seq ? &hint->next : &traffic->held;

	while (*place != NULL && (*place)->seq < seq)
		place = &(*place)->next;
	return place;
}

/* The held segment for seq, which is made if the flow's share allows; else NULL. */
WF_INLINE struct wf_segment *hold(struct wf_flow_table *table, struct wf_traffic *traffic,
				  uint64_t seq, uint32_t record_bytes)
{
	struct wf_segment **place = held_place(traffic, seq);

	if (*place != NULL && (*place)->seq == seq)
		return *place;
	/* Pieces of the next packet in order can draw on a few that no other packet may have. */
	if (!wf_pool_may_share(&table->held_pool,
			       seq == traffic->flow->rx_seq ? 0 : traffic->held_count + 8))
		return NULL;

	struct wf_segment *segment = wf_pool_take(&table->held_pool);
	const uint32_t pieces = (record_bytes + WF_PIECE_BYTES - 1) / WF_PIECE_BYTES;

	segment->next = *place;
	segment->seq = seq;
	segment->record_bytes = (uint16_t)record_bytes;
	segment->missing_pieces = (uint16_t)((1U << pieces) - 1);
	*place = segment;
	*(segment->next == NULL ? &traffic->held_last : &traffic->held_hint) = segment;
	traffic->held_count++;
	return segment;
}

/* Part or all of a segment's records. */
struct part {
	const uint8_t *bytes;
	uint32_t count;
	uint32_t offset;
	uint32_t total;
	uint16_t pieces;
};

WF_INLINE bool parse_part(const struct wf_flow_table *table, unsigned type,
			  const struct weft_rx_packet *packet, struct part *part)
{
	const uint8_t *body = packet->data + WF_HEADER_BYTES;
	const uint32_t bytes = packet->length_bytes - (uint32_t)WF_HEADER_BYTES;

	if (type == WF_PACKET_DATA) {
		*part = (struct part){body, bytes, 0, bytes, UINT16_MAX};
	} else {
		if (bytes < WF_PIECE_HEADER_BYTES)
			return false;

		const uint32_t index = wf_load16(body);

		*part = (struct part){body + WF_PIECE_HEADER_BYTES, bytes - WF_PIECE_HEADER_BYTES,
				      index * WF_PIECE_BYTES, wf_load16(body + 2),
				      (uint16_t)(1U << index % 16)};
		if (part->offset >= part->total ||
		    part->count != WF_MIN(part->total - part->offset, WF_PIECE_BYTES))
			return false;
	}
	return part->total + WF_HEADER_BYTES <= table->config.packet_bytes;
}

/* A stream packet that can't simply be executed. Returns whether it counts as having arrived. */
WF_INLINE bool hold_packet(struct wf_flow_table *table, struct wf_traffic *traffic,
			   const struct weft_rx_packet *packet, unsigned type)
{
	const struct wf_header header = wf_header_decode(packet->data);
	const int ahead = (int16_t)(header.seq - traffic->flow->rx_seq);
	const uint64_t seq = traffic->flow->rx_seq + (uint64_t)ahead;
	struct part part;

	if (ahead >= WF_MAX_SPAN - 64 || !parse_part(table, type, packet, &part)) {
		drop(&table->stats.drops_malformed);
		return false;
	}
	if (ahead < 0 || *held_word(traffic, seq) & held_bit(seq)) {
		drop(&table->stats.drops_duplicate);
		return true;
	}

	struct wf_segment *segment = hold(table, traffic, seq, part.total);

	if (segment == NULL || segment->record_bytes != part.total) {
		drop(segment == NULL ? &table->stats.drops_no_room : &table->stats.drops_malformed);
		return false;
	}
	memcpy(segment->records + part.offset, part.bytes, part.count);
	segment->missing_pieces &= (uint16_t)~part.pieces;
	if (segment->missing_pieces == 0) {
		*held_word(traffic, seq) |= held_bit(seq);
		traffic->held_end = WF_MAX(traffic->held_end, seq + 1);
	}
	return true;
}

static WF_NOINLINE bool receive_out_of_turn(struct wf_flow_table *table, struct wf_traffic *traffic,
					    const struct weft_rx_packet *packet)
{
	return hold_packet(table, traffic, packet,
			   wf_header_decode(packet->data).type & ~(unsigned)WF_PACKET_FLAGS);
}

WF_INLINE void unhold_first(struct wf_flow_table *table, struct wf_traffic *traffic)
{
	struct wf_segment *segment = traffic->held;

	traffic->held = segment->next;
	traffic->held_count--;
	*held_word(traffic, segment->seq) &= ~held_bit(segment->seq);
	if (traffic->held_hint == segment)
		traffic->held_hint = NULL;
	if (traffic->held_last == segment)
		traffic->held_last = NULL;
	wf_pool_give(&table->held_pool, segment);
}

WF_LINK_INLINE const struct wf_segment *wf_flow_ripe(struct wf_flow_table *table,
						     struct wf_traffic *traffic)
{
	const struct wf_flow *flow = traffic->flow;

	/* Pieces of a packet that has since arrived whole. */
	if (traffic->held != NULL && unlikely(traffic->held->seq < flow->rx_seq))
		unhold_first(table, traffic);

	const struct wf_segment *first = traffic->held;

	return first != NULL && first->seq == flow->rx_seq && first->missing_pieces == 0 &&
			       flow->state == WF_FLOW_ESTABLISHED
		       ? first
		       : NULL;
}

WF_LINK_INLINE void wf_flow_pass(struct wf_flow_table *table, struct wf_traffic *traffic)
{
	unhold_first(table, traffic);
	traffic->flow->rx_seq++;
}

WF_INLINE void receive_stream(struct wf_flow_table *table, struct wf_traffic *traffic,
			      const struct wf_header *header, const struct weft_rx_packet *packet,
			      struct wf_payload *payload)
{
	struct wf_flow *flow = traffic->flow;

	if (!(header->type & WF_PACKET_FOLLOWED) ||
	    unlikely(traffic->held != NULL || header->seq != (uint16_t)flow->rx_seq))
		traffic->duties |= WF_DUTY_ACK;
	if (likely(header->seq == (uint16_t)flow->rx_seq &&
		   (header->type & ~WF_PACKET_FLAGS) == WF_PACKET_DATA)) {
		flow->rx_seq++;
		payload->records = packet->data + WF_HEADER_BYTES;
		payload->end = packet->data + packet->length_bytes;
	} else if (!receive_out_of_turn(table, traffic, packet)) {
		return;
	}
	flow->marks_received += packet->flags & WEFT_PACKET_CONGESTED;
	/* The second test is for an echo so old that its short form has come round again. */
	if (likely(header->number == (uint32_t)flow->rx_number) ||
	    (uint32_t)flow->rx_number - header->number <
		    (uint32_t)flow->rx_number - flow->rx_echo) {
		flow->rx_echo = header->number;
		traffic->echo_ns = table->now_ns;
	}
}

static WF_NOINLINE void receive_signal(struct wf_flow_table *table, struct wf_flow *flow,
				       const struct weft_rx_packet *packet)
{
	const struct wf_header header = wf_header_decode(packet->data);

	switch (header.type & ~WF_PACKET_FLAGS) {
	case WF_PACKET_PING:
		wf_flow_send_ack(table, flow);
		break;
	case WF_PACKET_PROBE:
		wf_flow_signal(table, flow, WF_PACKET_PROBE_ACK,
			       (uint16_t)(packet->length_bytes + wf_trailer_bytes(table)), NULL, 0);
		break;
	case WF_PACKET_PROBE_ACK:
		if (flow->traffic != NULL)
			wf_path_answered(table, flow->traffic, header.seq);
		break;
	case WF_PACKET_GOODBYE:
		wf_handshake_reset(table, &flow->address, &header);
		wf_flow_fail(table, flow, WF_CAUSE_PEER_LEFT);
		break;
	default:
		drop(&table->stats.drops_malformed);
	}
}

/* The packet as it was before its seal, or NULL after dropping it. */
static WF_NOINLINE const struct weft_rx_packet *
unseal(struct wf_flow_table *table, const struct wf_flow *flow, const struct weft_rx_packet *packet)
{
	if (table->keying == NULL) {
		if (likely(wf_seal_holds(packet)))
			return packet;
		drop(&table->stats.drops_damaged);
		return NULL;
	}

	struct wf_counter *reason = wf_keyring_open(table, flow, packet);

	if (unlikely(reason != NULL)) {
		drop(reason);
		return NULL;
	}
	wf_keyring_accept(table, flow);
	return &table->keying->opened;
}

WF_LINK_INLINE bool wf_flow_receive(struct wf_flow_table *table, struct wf_flow *flow,
				    const struct weft_rx_packet *packet, struct wf_payload *payload)
{
	if (flow->checksummed) {
		packet = unseal(table, flow, packet);
		if (unlikely(packet == NULL))
			return false;
	}

	const struct wf_header header = wf_header_decode(packet->data);
	const unsigned type = header.type & ~(unsigned)WF_PACKET_FLAGS;
	const bool in_stream = type == WF_PACKET_DATA || type == WF_PACKET_PIECE;
	const int32_t leap = (int32_t)(header.number - (uint32_t)flow->rx_number);
	struct wf_traffic *traffic = flow->traffic;

	if (unlikely(leap < -MAX_LATENESS || leap > MAX_LEAP)) {
		drop(&table->stats.drops_stale);
		return false;
	}
	if (unlikely(traffic == NULL) && in_stream)
		traffic = wf_flow_wake(table, flow);

	/* Only the newest packet speaks for the peer: an older one knew less. */
	if (likely(leap > 0)) {
		const uint32_t bitmap_bytes =
			type == WF_PACKET_ACK ? packet->length_bytes - (uint32_t)WF_HEADER_BYTES
					      : 0;

		if (likely(traffic != NULL) &&
		    unlikely(
			    !wf_recovery_acknowledge(table, traffic, packet->data, bitmap_bytes))) {
			drop(&table->stats.drops_malformed);
			return false;
		}
		flow->rx_number += (uint64_t)leap;
		flow->heard_ns = table->now_ns;
	}

	*payload = (struct wf_payload){0};
	if (likely(in_stream))
		receive_stream(table, traffic, &header, packet, payload);
	else if (type != WF_PACKET_ACK)
		receive_signal(table, flow, packet);
	return traffic != NULL;
}

unsigned wf_flow_hold_run(struct wf_flow_table *table, struct wf_flow *flow,
			  const struct weft_rx_packet *packets, unsigned count)
{
	const uint32_t flow_id = wf_header_decode(packets->data).flow_id;
	const uint64_t heard_number = flow->rx_number;
	struct wf_traffic *traffic = flow->traffic;
	unsigned taken = 0;

	for (; taken < count; taken++) {
		const struct weft_rx_packet *packet = &packets[taken];
		const uint64_t seq = traffic->held_last->seq + 1;

		if (packet->length_bytes != packets->length_bytes ||
		    !wf_flow_continues(flow, flow_id, seq, packet))
			break;
		if (flow->checksummed)
			packet = unseal(table, flow, packet);
		if (likely(packet != NULL) && hold_packet(table, traffic, packet, WF_PACKET_DATA))
			wf_flow_continue(table, flow);
	}
	/* The peer has been told of the gap before these, but it may be waiting for its window. */
	if (flow->rx_number != heard_number && wf_path_is_long(traffic)) {
		traffic->duties |= WF_DUTY_ACK;
		wf_flow_answer(table, traffic, false);
	}
	return taken;
}
