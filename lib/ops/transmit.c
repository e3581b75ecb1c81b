/* SPDX-License-Identifier: BSD-3-Clause */

/* Deciding whose records go into a flow next, and whose packets into the outbox. */
#include "ops/connect.h"
#include "ops/initiator.h"
#include "ops/ops.h"
#include "ops/target.h"

/* Segments that a flow fills in one turn: few enough to still be in the cache when they go out. */
enum {
	SEGMENTS_PER_TURN = 16
};

/* Write one record for the first ready QP, which then goes to the back. */
static bool emit_request(struct wf_node *node, struct wf_peer *peer)
{
	struct wf_busy *busy = WF_CONTAINER_OF(peer->ready.first, struct wf_busy, ready);
	struct wf_work *work = busy->cursor;

	if (!wf_emit(node, peer, busy->qp, busy, work, &work->request, work->request.op, false))
		return false;
	if (busy->ready.next != NULL) {
		wf_list_remove(&peer->ready, &busy->ready);
		wf_list_append(&peer->ready, &busy->ready);
	}
	if (work->state != WF_WORK_SENDING)
		wf_schedule_from(node, busy, work->next);
	return true;
}

/* Control records go first. Long reads and requests take turns, so neither waits for the other. */
static bool emit_record(struct wf_node *node, struct wf_peer *peer)
{
	if (peer->owing != 0)
		return wf_control_emit(node, peer);

	const bool requests =
		peer->streaming.first == NULL || (peer->requests_turn && peer->ready.first != NULL);

	if (!(requests ? emit_request(node, peer) : wf_stream_emit(node, peer)))
		return false;
	peer->requests_turn = !requests;
	return true;
}

/* Returns true if it stopped only because the flow's turn was over. */
static WF_NOINLINE bool fill(struct wf_node *node, struct wf_peer *peer)
{
	const struct wf_flow *flow = peer->traffic.flow;
	const uint64_t end_seq = flow->tx_seq + SEGMENTS_PER_TURN;

	if (flow->state != WF_FLOW_ESTABLISHED)
		return false;
	wf_peer_unstall(node, peer);
	while (wf_peer_has_records(peer)) {
		if (flow->tx_seq >= end_seq)
			return true;
		if (!emit_record(node, peer)) {
			wf_flow_stall(&node->flows, peer->traffic.flow, &peer->stall,
				      wf_flow_obstacle(&peer->traffic));
			break;
		}
	}
	return false;
}

/* Where a flow waits once its turn is over. */
WF_INLINE struct wf_list *next_queue(struct wf_flow_table *flows, const struct wf_peer *peer,
				     unsigned push)
{
	const struct wf_traffic *traffic = &peer->traffic;

	/* What this transmission held back goes with the next. */
	if ((!(push & WF_PUSH_ACK) && traffic->duties & WF_DUTY_ACK) ||
	    (!(push & WF_PUSH_OPEN) && traffic->cursor != NULL))
		return &flows->deferred;
	/* No acknowledgement will come to wake a flow that could not get a single segment. */
	if (unlikely(traffic->segments == 0) && wf_peer_has_records(peer) &&
	    traffic->flow->state == WF_FLOW_ESTABLISHED)
		return &flows->starved;
	return NULL;
}

/* Give the first active flow its turn. Returns true if it has more to send right now. */
WF_INLINE bool take_turn(struct wf_node *node, unsigned push)
{
	struct wf_flow_table *flows = &node->flows;
	struct wf_traffic *traffic = wf_traffic_at(flows->active.first);
	struct wf_peer *peer = wf_peer_from(traffic);
	bool has_more = wf_peer_has_records(peer) && fill(node, peer);

	/* With nothing unacknowledged there is no reason to wait for a fuller packet. */
	if (has_more)
		push = (push & ~(unsigned)WF_PUSH_OPEN) | WF_PUSH_MORE;
	else if (traffic->flight_packets == 0)
		push |= WF_PUSH_OPEN;
	has_more |= !wf_flow_transmit(flows, traffic, push);
	wf_flow_enqueue(traffic, has_more ? &flows->active : next_queue(flows, peer, push));
	return has_more;
}

WF_LINK_INLINE bool wf_node_transmit(struct wf_node *node, unsigned push)
{
	struct wf_flow_table *flows = &node->flows;

	if (unlikely(flows->starved.first != NULL))
		for (uint32_t free = flows->sent_pool.free;
		     free > 0 && flows->starved.first != NULL; free--)
			wf_flow_enqueue(wf_traffic_at(flows->starved.first), &flows->active);

	while (push & WF_PUSH_ACK && flows->deferred.first != NULL)
		wf_flow_enqueue(wf_traffic_at(flows->deferred.first), &flows->active);

	const struct wf_link *last = flows->active.last;
	bool has_more = false;

	/* One turn each: a flow that stays active goes behind `last`. */
	for (const struct wf_link *link = NULL; link != last;) {
		if (unlikely(!wf_outbox_has_room(&flows->outbox)))
			return false;
		link = flows->active.first;
		has_more |= take_turn(node, push);
	}
	return !has_more;
}

WF_LINK_INLINE bool wf_node_transmit_lone(struct wf_node *node)
{
	struct wf_flow_table *flows = &node->flows;
	struct wf_link *link = flows->active.first;

	if (unlikely(link == NULL || link->next != NULL || flows->starved.first != NULL ||
		     wf_peer_has_records(wf_peer_from(wf_traffic_at(link))) ||
		     !wf_flow_transmit_lone(flows, wf_traffic_at(link))))
		return false;
	flows->active = (struct wf_list){0};
	wf_traffic_at(link)->queue = NULL;
	return true;
}
