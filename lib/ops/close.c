/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A QP ends in three steps that may lie far apart: its requests and receives end; the application
 * hears of it; and once both ends have sent a CLOSE, its id is free.
 */
#include "ops/close.h"

#include "ops/connect.h"
#include "ops/initiator.h"
#include "ops/ops.h"
#include "ops/tags.h"
#include "ops/target.h"

static struct wf_busy *draining_at(struct wf_link *link)
{
	return WF_CONTAINER_OF(link, struct wf_busy, draining);
}

static void stop_draining(struct wf_node *node, const struct wf_link *link)
{
	if (node->latest_drain == link)
		node->latest_drain = link->prev;
	wf_list_remove(&node->draining, link);
}

/* The first step. Returns true if one of its requests may yet land at the peer. */
static bool end_work(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause,
		     const struct wf_verdict *verdict)
{
	const uint32_t id = wf_qp_id(node, qp);

	if (qp->flags & WF_QP_DRAINING)
		stop_draining(node, &wf_busy_of(node, qp)->draining);
	wf_qp_change(node, qp, WF_QP_DRAINING | WF_QP_WANTS | WF_QP_OWES_RESUME | WF_QP_HUNGRY,
		     WF_QP_ENDED);

	struct wf_busy *busy = wf_busy_hold(node, qp, WF_HOLD_DRAIN);
	bool may_land = wf_requests_end(node, busy, cause, verdict);

	wf_inbound_end(node, qp, cause);
	wf_streams_end(node, qp);
	may_land |= wf_parked_end(node, qp, cause);
	wf_tagged_receives_end(node, qp, cause);
	wf_receives_end(node, busy, cause);
	wf_busy_unhold(node, qp, WF_HOLD_DRAIN | WF_HOLD_SHARED);
	if (qp->receiver_id != id)
		node->qps[qp->receiver_id].sharers--;
	qp->receiver_id = id;
	wf_client_sweep_bindings(node, wf_client_of(node, qp));
	return may_land;
}

void wf_qp_end(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause)
{
	const bool may_land = end_work(node, qp, cause ?: WF_CAUSE_CLOSED, NULL);

	qp->cause = (uint8_t)cause;
	if (qp->flags & WF_QP_OWES_OPEN) {
		wf_qp_change(node, qp, WF_QP_OWES_OPEN, 0);
		wf_pending_end(node, qp);
	} else if (!(qp->flags & (WF_QP_CONNECTING | WF_QP_SHARED))) {
		wf_qp_owe_refusal(node, qp, 0, WF_QP_OWES_CLOSE);
	}
	if (may_land)
		qp->flags |= WF_QP_TELL_LATER;
	else
		wf_tell(node, qp, WF_QP_TELL_CLOSED);
}

/* The peer will send nothing more for a QP that has ended here. */
static void peer_is_done(struct wf_node *node, struct wf_qp *qp)
{
	const bool tells = qp->flags & WF_QP_TELL_LATER;

	qp->flags &= ~(uint32_t)(WF_QP_PEER_OPEN | WF_QP_TELL_LATER);
	if (tells)
		wf_tell(node, qp, WF_QP_TELL_CLOSED);
	else
		wf_qp_reclaim(node, qp);
}

void wf_on_close(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause,
		 const struct wf_verdict *verdict)
{
	if (!(qp->flags & WF_QP_ENDED)) {
		const bool drained = cause == WF_CAUSE_NONE;

		end_work(node, qp, drained ? WF_CAUSE_PEER_CLOSED : WF_CAUSE_PEER_ABORTED, verdict);
		qp->cause = drained ? WF_CAUSE_NONE : WF_CAUSE_PEER_ABORTED;
		wf_qp_owe_refusal(node, qp, 0, WF_QP_OWES_CLOSE | WF_QP_TELL_LATER);
	}
	peer_is_done(node, qp);
}

void wf_qp_lose(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause)
{
	if (!(qp->flags & WF_QP_ENDED)) {
		end_work(node, qp, cause, NULL);
		qp->cause = (uint8_t)cause;
		/* One that the application has yet to answer closes when it does. */
		if (!(qp->flags & WF_QP_UNANSWERED))
			qp->flags |= WF_QP_TELL_LATER;
	}
	if (qp->flags & (WF_QP_CONNECTING | WF_QP_OWES_ACCEPT | WF_QP_OWES_REJECT))
		wf_pending_end(node, qp);
	if (qp->flags & WF_QP_OWES_PULL) {
		wf_busy_of(node, qp)->pulled = 0;
		wf_tags_settle(node, qp);
	}
	wf_qp_change(node, qp, WF_QP_OWES, 0);
	peer_is_done(node, qp);
}

/* The peer had let the flow go before this QP reached it, so a new flow may well work. */
static bool deserves_retry(const struct wf_qp *qp, enum wf_cause cause)
{
	const uint32_t flags = qp->flags & (WF_QP_CONNECTING | WF_QP_MAY_RETRY | WF_QP_ENDED);

	return flags == (WF_QP_CONNECTING | WF_QP_MAY_RETRY) &&
	       wf_cause_status(cause) == -ECONNRESET;
}

static void reap(struct wf_node *node, struct wf_flow *flow)
{
	const uint32_t last = node->qps[flow->users].sibling.prev;
	bool was_used = false;

	for (uint32_t id = 0, next = flow->users; flow->users != 0 && id != last;) {
		struct wf_qp *qp = &node->qps[next];

		id = next;
		next = qp->sibling.next;
		if (deserves_retry(qp, flow->cause)) {
			/* The failed flow still counts as a peer, and may be the last allowed. */
			if (!wf_reconnect(node, qp, flow->address))
				wf_qp_lose(node, qp, WF_CAUSE_MAX_PEERS);
			continue;
		}
		was_used |= !(qp->flags & (WF_QP_ENDED | WF_QP_CONNECTING));
		wf_qp_lose(node, qp, flow->cause);
	}
	wf_count(&node->flows.stats.peer_deaths, was_used);
	if (was_used)
		wf_deaths_add(&node->deaths, &flow->address, flow->cause);
	wf_flow_sleep(&node->flows, flow);
	if (flow->users == 0)
		wf_flow_free(&node->flows, flow);
}

void wf_reap_failed(struct wf_node *node)
{
	while (node->flows.failed.first != NULL)
		reap(node, wf_traffic_at(node->flows.failed.first)->flow);
}

uint64_t wf_drains_expire(struct wf_node *node)
{
	while (node->draining.first != NULL) {
		const struct wf_busy *busy = draining_at(node->draining.first);

		if (busy->drain_ns > node->flows.now_ns)
			return busy->drain_ns;
		wf_qp_end(node, busy->qp, WF_CAUSE_DRAIN_EXPIRED);
	}
	return WF_NEVER;
}

/* What a deadline comes after, or NULL. Closes in a row tend to allow the same time. */
static struct wf_link *place_for(const struct wf_node *node, uint64_t deadline_ns)
{
	struct wf_link *after = node->draining.last;

	if (after == NULL || draining_at(after)->drain_ns <= deadline_ns)
		return after;
	after = node->latest_drain ?: node->draining.first;
	/* The last is later, so this stops. */
	while (draining_at(after)->drain_ns <= deadline_ns)
		after = after->next;
	while (after != NULL && draining_at(after)->drain_ns > deadline_ns)
		after = after->prev;
	return after;
}

static void drain(struct wf_node *node, struct wf_qp *qp, uint64_t deadline_ns)
{
	struct wf_busy *busy = wf_busy_hold(node, qp, WF_HOLD_DRAIN);

	if (qp->flags & WF_QP_DRAINING) {
		if (busy->drain_ns <= deadline_ns)
			return;
		stop_draining(node, &busy->draining);
	}
	wf_list_insert(&node->draining, place_for(node, deadline_ns), &busy->draining);
	node->latest_drain = &busy->draining;
	busy->drain_ns = deadline_ns;
	qp->flags |= WF_QP_DRAINING;
	node->chores_ns = WF_MIN(node->chores_ns, deadline_ns);
	wf_drain_check(node, qp);
}

/* A QP or shared queue that the application may still use. */
static struct wf_qp *find_open(const struct wf_node *node, const struct wf_client *client,
			       weft_qp handle)
{
	struct wf_qp *qp = wf_qp_find(node, client, handle);

	if (qp != NULL && !(qp->flags & (WF_QP_ENDED | WF_QP_UNANSWERED)))
		return qp;
	weft_fail(-EBADF, "the QP is closed, or has not been accepted");
	return NULL;
}

int wf_close(struct wf_node *node, struct wf_client *client, weft_qp handle, uint64_t drain_ns)
{
	struct wf_qp *qp = find_open(node, client, handle);

	if (qp == NULL)
		return -EBADF;
	if (qp->flags & WF_QP_SHARED) {
		if (qp->sharers != 0)
			return weft_fail(-EBUSY, "%u QPs still use the queue", qp->sharers);
		wf_qp_end(node, qp, WF_CAUSE_NONE);
	} else if (drain_ns == 0) {
		wf_qp_end(node, qp, WF_CAUSE_CLOSED);
	} else {
		drain(node, qp, node->flows.now_ns + drain_ns);
	}
	return 0;
}

int wf_resume(struct wf_node *node, struct wf_client *client, weft_qp handle)
{
	struct wf_qp *qp = find_open(node, client, handle);

	if (qp == NULL)
		return -EBADF;
	if (qp->flags & WF_QP_SHARED)
		return weft_fail(-EBADF, "a shared receive queue is not a QP");
	qp->flags &= ~(uint32_t)WF_QP_HALTED;
	return 0;
}

int wf_cancel(struct wf_node *node, struct wf_client *client, weft_qp handle, uint64_t id)
{
	const struct wf_qp *qp = wf_qp_find(node, client, handle);

	if (qp == NULL)
		return weft_fail(-EBADF, "the QP is closed");

	struct wf_busy *busy = wf_busy_of(node, qp);
	int error = wf_request_cancel(node, busy, id);

	if (error == -ENOENT)
		error = wf_receive_cancel(node, busy, id);
	if (error == -ENOENT)
		error = wf_tagged_cancel(node, busy, id);
	if (error != 0)
		weft_fail(error,
			  error == -EBUSY ? "it has started" : "nothing with this id is waiting");
	return error;
}

const struct wf_flow *wf_flow_of_handle(const struct wf_node *node, const struct wf_client *client,
					weft_qp handle)
{
	const struct wf_qp *qp = wf_qp_find(node, client, handle);

	return qp != NULL && !(qp->flags & (WF_QP_ENDED | WF_QP_SHARED)) ? wf_flow_of(node, qp)
									 : NULL;
}
