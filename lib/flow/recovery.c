/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What acknowledgements tell a sender: which segments arrived, the round trip, and which were
 * lost. As in RACK (RFC 8985), a segment is lost once a later transmission has arrived and it has
 * had a round trip, and a little more where packets overtake each other, to follow.
 */
#include "flow/internal.h"

/* Below this, a peer's ordinary pause between polls would draw probes. */
#define MIN_PROBE_AFTER_NS (10 * WF_US)
/* Before any round trip is known. */
#define FIRST_PROBE_AFTER_NS WF_MS
#define MAX_ROUND_TRIP_NS (WF_SECOND / 2)

void wf_recovery_start(struct wf_traffic *traffic)
{
	const uint32_t mean_ns = traffic->flow->round_trip_ns;
	const uint32_t margin_ns = WF_MAX(mean_ns, 4 * traffic->flow->round_trip_variation_ns);

	traffic->probe_after_ns =
		(uint32_t)(mean_ns == 0 ? FIRST_PROBE_AFTER_NS
					: WF_MAX(mean_ns + margin_ns, MIN_PROBE_AFTER_NS));
}

/* The smoothing of RFC 6298. */
WF_INLINE void sample_round_trip(struct wf_traffic *traffic, uint64_t elapsed_ns, uint16_t delay,
				 struct wf_feedback *feedback)
{
	struct wf_flow *flow = traffic->flow;
	const uint32_t sample_ns = (uint32_t)WF_MIN(elapsed_ns, MAX_ROUND_TRIP_NS) | 1;
	const uint32_t mean_ns = flow->round_trip_ns ?: sample_ns;
	const uint32_t error_ns = sample_ns > mean_ns ? sample_ns - mean_ns : mean_ns - sample_ns;
	const uint32_t peer_delay_ns = wf_delay_decode(delay);

	flow->round_trip_variation_ns = (3 * flow->round_trip_variation_ns + error_ns) / 4;
	flow->round_trip_ns = (7 * mean_ns + sample_ns) / 8;
	traffic->latest_round_trip_ns = sample_ns;
	wf_recovery_start(traffic);
	if (likely(peer_delay_ns < sample_ns))
		feedback->delay_ns = sample_ns - peer_delay_ns;
}

/* The peer has this segment, and we learn it now. */
WF_INLINE void settle(const struct wf_flow_table *table, struct wf_traffic *traffic,
		      struct wf_segment *segment, const struct wf_header *header,
		      struct wf_feedback *feedback)
{
	uint64_t sent_ns = segment->sent_ns;

	wf_segment_unlist(traffic, segment);
	feedback->acked_bytes += wf_segment_bytes(segment);
	if (unlikely(segment->transmissions > 1) && segment->number == header->echo) {
		feedback->unanswered_bytes += traffic->backoff * wf_segment_bytes(segment);
	} else if (unlikely(segment->transmissions > 1) &&
		   (int32_t)(segment->number - header->echo) > 0) {
		/* An earlier copy got there after all. If it was overtaken, allow more for that. */
		if ((int32_t)(traffic->delivered_number - segment->first_number) > 0)
			traffic->reorder_ns =
				WF_MIN(traffic->reorder_ns + traffic->flow->round_trip_ns / 4,
				       traffic->flow->round_trip_ns);
		sent_ns = segment->first_sent_ns;
	}
	feedback->sent_ns = WF_MAX(feedback->sent_ns, sent_ns);
	if (segment->number != header->echo && segment->first_number != header->echo)
		return;
	if (sent_ns != table->false_ns && !table->now_is_old) {
		feedback->sample_bytes = wf_segment_bytes(segment);
		sample_round_trip(traffic, table->now_ns - sent_ns, header->delay, feedback);
	} else if (traffic->flow->round_trip_ns == 0) {
		/* A rough time is better than none for probing, but must not set the base delay. */
		traffic->flow->round_trip_ns =
			(uint32_t)WF_MIN(table->now_ns - sent_ns, MAX_ROUND_TRIP_NS) | 1;
		wf_recovery_start(traffic);
	}
}

static bool is_set(const uint8_t *bitmap, uint32_t bitmap_bytes, uint64_t bit)
{
	return bit / 8 < bitmap_bytes && bitmap[bit / 8] >> bit % 8 & 1;
}

/* Settle the transmissions up to the echoed one that the peer holds beyond a gap. */
static WF_NOINLINE void settle_held(const struct wf_flow_table *table, struct wf_traffic *traffic,
				    const struct wf_header *header, const uint8_t *bitmap,
				    uint32_t bitmap_bytes, struct wf_feedback *feedback)
{
	const uint64_t first_bit = traffic->acked & ~UINT64_C(63);

	for (struct wf_link *link = traffic->in_flight.first, *next; link != NULL; link = next) {
		struct wf_segment *segment = wf_segment_at(link);

		if ((int32_t)(segment->number - header->echo) > 0)
			break;
		next = link->next;
		wf_pool_look_ahead(&table->sent_pool, segment, 1);
		/* The first missing one can't be held; believing so would leave nothing to resend.
		 */
		if (segment->seq != traffic->acked &&
		    is_set(bitmap, bitmap_bytes, segment->seq - first_bit)) {
			settle(table, traffic, segment, header, feedback);
			segment->state = WF_SEGMENT_DELIVERED;
		}
	}
}

WF_INLINE bool oldest_is_overtaken(const struct wf_traffic *traffic)
{
	return traffic->in_flight.first != NULL &&
	       (int32_t)(wf_segment_at(traffic->in_flight.first)->number -
			 traffic->delivered_number) <= 0;
}

static WF_NOINLINE void find_losses(struct wf_flow_table *table, struct wf_traffic *traffic,
				    struct wf_feedback *feedback)
{
	const uint64_t allowed_ns = (uint64_t)traffic->latest_round_trip_ns + traffic->reorder_ns;

	while (oldest_is_overtaken(traffic)) {
		struct wf_segment *segment = wf_segment_at(traffic->in_flight.first);

		if (segment->sent_ns + allowed_ns > table->now_ns) {
			traffic->loss_ns = segment->sent_ns + allowed_ns;
			wf_timer_by(table, traffic, traffic->loss_ns);
			return;
		}
		wf_segment_unlist(traffic, segment);
		segment->state = WF_SEGMENT_LOST;
		wf_list_append(&traffic->lost, &segment->link);
		traffic->backlog_bytes += wf_segment_bytes(segment);
		feedback->lost_bytes += wf_segment_bytes(segment);
		feedback->sent_ns = WF_MAX(feedback->sent_ns, segment->sent_ns);
		/* The allowance fades while losses prove real. */
		traffic->reorder_ns -= traffic->reorder_ns / 64;
	}
}

void wf_recovery_recheck(struct wf_flow_table *table, struct wf_traffic *traffic)
{
	struct wf_feedback feedback = {.flight_bytes = traffic->flight_bytes};

	traffic->loss_ns = 0;
	find_losses(table, traffic, &feedback);
	if (feedback.lost_bytes != 0)
		wf_congestion_update(&traffic->congestion, &feedback, table->now_ns);
}

WF_INLINE void advance(struct wf_flow_table *table, struct wf_traffic *traffic, uint32_t count,
		       const struct wf_header *header, struct wf_feedback *feedback)
{
	struct wf_segment *first = traffic->oldest;
	struct wf_segment *last = first;

	for (uint32_t left = count;; last = last->next) {
		wf_pool_look_ahead(&table->sent_pool, last, 1);
		if (likely(last->state != WF_SEGMENT_DELIVERED))
			settle(table, traffic, last, header, feedback);
		if (--left == 0)
			break;
	}
	traffic->oldest = last->next;
	traffic->acked += count;
	traffic->segments -= count;
	traffic->progress_ns = table->now_ns;
	/* In their order, so that a long transfer walks memory forwards, as prefetchers like. */
	wf_pool_give_run(&table->sent_pool, first, last, count);
}

static WF_NOINLINE void learn(struct wf_flow_table *table, struct wf_traffic *traffic,
			      const uint8_t *packet, uint32_t count, uint32_t bitmap_bytes)
{
	const struct wf_header decoded = wf_header_decode(packet);
	const struct wf_header *header = &decoded;
	const uint8_t *bitmap = packet + WF_HEADER_BYTES;
	struct wf_flow *flow = traffic->flow;
	struct wf_feedback feedback = {
		.flight_bytes = traffic->flight_bytes,
		.marked = header->marks != flow->marks_reported,
	};

	if (count != 0)
		advance(table, traffic, count, header, &feedback);
	if (unlikely(bitmap_bytes != 0))
		settle_held(table, traffic, header, bitmap, bitmap_bytes, &feedback);
	/* Only a packet that accounts for everything that arrived can show what didn't. */
	if (likely(!(header->type & WF_PACKET_GAPS))) {
		if ((int32_t)(header->echo - (uint32_t)flow->tx_number) < 0)
			traffic->delivered_number = header->echo;
		if (unlikely(oldest_is_overtaken(traffic)))
			find_losses(table, traffic, &feedback);
	}
	if ((feedback.acked_bytes | feedback.lost_bytes) == 0)
		return;

	flow->marks_reported = header->marks;
	traffic->backoff = 0;
	traffic->duties &= ~(uint32_t)WF_DUTY_TAIL_PROBE;
	if (traffic->flight_packets != 0)
		wf_timer_by(table, traffic, table->now_ns + traffic->probe_after_ns);
	wf_congestion_update(&traffic->congestion, &feedback, table->now_ns);
	if (unlikely(traffic->paced_ns > table->now_ns))
		wf_flow_pace(table, traffic);
}

/*
 * A lone packet, sent once and far below the window, leaves nothing to recover and no window to
 * adjust. Its round trip is measured only now and then, which takes that off most replies' path.
 */
WF_INLINE bool teaches_nothing(const struct wf_flow_table *table, const struct wf_traffic *traffic)
{
	const struct wf_segment *segment = traffic->oldest;

	return traffic->segments == 1 && segment->transmissions == 1 &&
	       segment->state == WF_SEGMENT_IN_FLIGHT &&
	       (table->now_is_old || segment->seq % 2 != 0) && traffic->congestion.delay_ns != 0 &&
	       4 * traffic->flight_bytes < traffic->congestion.window_bytes;
}

WF_LINK_INLINE bool wf_recovery_acknowledge(struct wf_flow_table *table, struct wf_traffic *traffic,
					    const uint8_t *packet, uint32_t bitmap_bytes)
{
	const struct wf_header header = wf_header_decode(packet);
	const uint32_t count = (uint16_t)(header.ack - traffic->acked);
	const uint64_t sent_end =
		traffic->unsent != NULL ? traffic->unsent->seq : traffic->flow->tx_seq;

	if (unlikely(count > sent_end - traffic->acked))
		return false;
	traffic->acked_refusals = header.refusals;
	if (count == 1 && teaches_nothing(table, traffic)) {
		wf_pool_give(&table->sent_pool, traffic->oldest);
		traffic->oldest = NULL;
		traffic->in_flight = (struct wf_list){0};
		traffic->segments = 0;
		traffic->flight_packets = 0;
		traffic->flight_bytes = 0;
		traffic->acked++;
		traffic->backoff = 0;
	} else if (traffic->segments != 0) {
		learn(table, traffic, packet, count, bitmap_bytes);
	}
	return true;
}
