/* SPDX-License-Identifier: BSD-3-Clause */

/* When requests don't simply succeed: refusals, failures, cancelling and the QP's end. */
#include "ops/initiator.h"

#include "ops/close.h"

/* A QP that has got this far since a refusal is throttled no longer. */
enum {
	THROTTLE_END = 4096
};

static WF_NOINLINE void note_stall(const struct wf_node *node, struct wf_busy *busy, bool waits)
{
	const uint32_t flags = busy->qp->flags;
	enum wf_stall stall = WF_STALL_NONE;

	if (waits && !(flags & (WF_QP_CONNECTING | WF_QP_OWES_ACCEPT)))
		stall = flags & (WF_QP_PAUSED | WF_QP_THROTTLED) ? WF_STALL_RECEIVES
								 : WF_STALL_CREDITS;
	if (stall != busy->stall)
		wf_flow_stall(&node->flows, wf_flow_of(node, busy->qp), &busy->stall, stall);
}

void wf_schedule(struct wf_node *node, struct wf_busy *busy)
{
	const bool is_ready = busy->cursor != NULL && wf_may_send(busy->qp, busy);
	const bool waits = busy->cursor != NULL && !is_ready;

	if (unlikely(waits || busy->stall != WF_STALL_NONE))
		note_stall(node, busy, waits);
	if (is_ready == busy->is_ready)
		return;

	struct wf_peer *peer = wf_peer_of(node, busy->qp);

	busy->is_ready = is_ready;
	if (is_ready) {
		wf_list_append(&peer->ready, &busy->ready);
		wf_flow_activate(&node->flows, &peer->traffic);
	} else {
		wf_list_remove(&peer->ready, &busy->ready);
		wf_peer_unstall(node, peer);
	}
}

void wf_schedule_from(struct wf_node *node, struct wf_busy *busy, struct wf_work *work)
{
	while (work != NULL && work->state != WF_WORK_QUEUED)
		work = work->next;
	busy->cursor = work;
	wf_schedule(node, busy);
}

void wf_retired_slowly(struct wf_node *node, struct wf_busy *busy)
{
	struct wf_qp *qp = busy->qp;

	if (busy->requests.first == NULL ||
	    (uint16_t)(qp->started - busy->restart_number) >= THROTTLE_END)
		qp->flags &= ~(uint32_t)WF_QP_THROTTLED;
	wf_schedule(node, busy);
	wf_busy_return(node, busy);
	wf_drain_check(node, qp);
}

uint32_t wf_work_end(struct wf_node *node, const struct wf_work *work)
{
	const struct wf_busy *busy = work->busy;

	if (wf_parked_outlives(node, work))
		return 0;
	if (work->cause == WF_CAUSE_NONE)
		return wf_complete_request(node, busy->client, busy->qp, &work->request);
	wf_complete_failed(node, busy->client, busy->qp, &work->request, work->cause,
			   work->maybe_executed);
	return 0;
}

static bool is_under_way(const struct wf_work *work)
{
	return work->state != WF_WORK_QUEUED && work->state != WF_WORK_DONE;
}

/* Stop waiting for the peer to finish a request. */
static void withdraw(struct wf_node *node, struct wf_work *work)
{
	if (work->state == WF_WORK_UNACKED)
		wf_list_remove(&wf_peer_of(node, work->busy->qp)->unacked, &work->link);
	else if (work->state == WF_WORK_AWAITING)
		wf_unawait(work->busy, work);
}

void wf_release_buffers(struct wf_node *node, const struct wf_qp *qp)
{
	const struct wf_flow *flow = wf_flow_of(node, qp);

	if (qp->flow_id != 0 && flow->traffic != NULL && flow->state != WF_FLOW_FAILED)
		wf_flow_detach(&node->flows, flow->traffic);
}

/* Fail a request, and doom those behind it. Any that are under way run their course first. */
static void halt(struct wf_node *node, struct wf_work *failed, enum wf_cause cause,
		 bool maybe_executed)
{
	struct wf_busy *busy = failed->busy;

	wf_release_buffers(node, busy->qp);
	failed->state = WF_WORK_DONE;
	failed->maybe_executed = maybe_executed;
	/* If it was doomed already, the application has heard, or will, and may have resumed. */
	if (failed->cause != WF_CAUSE_NONE)
		return;
	failed->cause = (uint8_t)cause;
	busy->qp->flags = (busy->qp->flags & ~(uint32_t)WF_QP_PAUSED) | WF_QP_HALTED;
	for (struct wf_work *work = failed->next; work != NULL; work = work->next) {
		if (work->cause != WF_CAUSE_NONE)
			continue;
		work->cause = WF_CAUSE_FLUSHED;
		work->maybe_executed = work->state != WF_WORK_QUEUED;
		if (work->state == WF_WORK_QUEUED)
			work->state = WF_WORK_DONE;
	}
	if (busy->cursor != NULL && busy->cursor->state == WF_WORK_DONE)
		busy->cursor = NULL;
}

/* The target has discarded this request and all that were started after it. */
static void rewind_from(struct wf_node *node, struct wf_work *first)
{
	const struct wf_work *cursor = first->busy->cursor;

	for (struct wf_work *work = first; work != NULL; work = work->next) {
		if (is_under_way(work)) {
			withdraw(node, work);
			if (work->cause != WF_CAUSE_NONE)
				wf_release_buffers(node, work->busy->qp);
			work->state = work->cause == WF_CAUSE_NONE ? WF_WORK_QUEUED : WF_WORK_DONE;
			work->done_bytes = 0;
			work->maybe_executed = false;
		}
		if (work == cursor)
			break;
	}
}

bool wf_on_refusal(struct wf_node *node, struct wf_qp *qp, uint16_t number, enum wf_cause cause,
		   bool partly)
{
	struct wf_busy *busy = wf_busy_of(node, qp);
	struct wf_work *work = busy->requests.first;

	while (work != NULL && !(is_under_way(work) && work->number == number))
		work = work->next;
	if (work == NULL || cause < WF_CAUSE_WAIT ||
	    (cause > WF_CAUSE_FOREIGN_FORMAT && cause != WF_CAUSE_ANNOUNCE))
		return false;

	rewind_from(node, work);
	qp->started = number;
	qp->flags |= WF_QP_RESTART;
	if (cause == WF_CAUSE_ANNOUNCE) {
		for (struct wf_work *later = work; later != NULL; later = later->next)
			later->is_long |= later->request.op == WEFT_OP_SEND_TAGGED;
	} else if (cause != WF_CAUSE_WAIT) {
		halt(node, work, cause, partly);
	} else if (work->state == WF_WORK_QUEUED) {
		qp->flags |= WF_QP_PAUSED | WF_QP_THROTTLED;
		busy->restart_number = number;
	}
	wf_schedule_from(node, busy, work);
	wf_retire(node, busy);
	return true;
}

void wf_on_resume(struct wf_node *node, struct wf_qp *qp)
{
	qp->flags &= ~(uint32_t)WF_QP_PAUSED;
	wf_schedule(node, wf_busy_of(node, qp));
}

bool wf_on_result_failed(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause)
{
	struct wf_busy *busy = wf_busy_of(node, qp);

	if (busy->awaiting.first == NULL || cause < WF_CAUSE_BAD_KEY || cause > WF_CAUSE_BAD_RIGHT)
		return false;

	struct wf_work *work = wf_work_at(busy->awaiting.first);

	wf_unawait(busy, work);
	halt(node, work, cause, work->done_bytes != 0);
	wf_schedule(node, busy);
	wf_retire(node, busy);
	return true;
}

/* Decide a request that was under way when its QP ended. Returns true if it succeeded. */
static bool judge(struct wf_work *work, const struct wf_verdict *verdict)
{
	work->maybe_executed = true;
	if (verdict == NULL)
		return false;

	const int position = (int16_t)(work->number - verdict->number);

	work->maybe_executed = position < 0 || (position == 0 && verdict->partly);
	return position < 0 && work->state == WF_WORK_UNACKED;
}

bool wf_requests_end(struct wf_node *node, struct wf_busy *busy, enum wf_cause cause,
		     const struct wf_verdict *verdict)
{
	struct wf_qp *qp = busy->qp;
	bool may_land = false;
	bool failing = false;

	if (busy->requests.first == NULL)
		return false;
	wf_release_buffers(node, qp);
	for (struct wf_work *work = busy->requests.first; work != NULL; work = work->next) {
		bool succeeded = work->state == WF_WORK_DONE;

		if (is_under_way(work)) {
			may_land = true;
			succeeded = judge(work, verdict);
			withdraw(node, work);
		} else if (succeeded && work->cause == WF_CAUSE_NONE) {
			work->maybe_executed = true;
		}
		/* A success would vouch for the quiet requests before it. */
		if (work->cause == WF_CAUSE_NONE && (failing || !succeeded))
			work->cause = (uint8_t)cause;
		failing |= work->cause != WF_CAUSE_NONE && work->cause != WF_CAUSE_FLUSHED;
		work->state = WF_WORK_DONE;
	}
	qp->flags &= ~(uint32_t)WF_QP_THROTTLED;
	wf_schedule_from(node, busy, NULL);
	wf_retire(node, busy);
	return may_land;
}

int wf_request_cancel(struct wf_node *node, struct wf_busy *busy, uint64_t id)
{
	struct wf_work *before = NULL;
	struct wf_work *work = busy->requests.first;

	for (; work != NULL && work->request.id != id; work = work->next)
		before = work;
	if (work == NULL)
		return -ENOENT;
	if (work->state != WF_WORK_QUEUED)
		return -EBUSY;

	wf_release_buffers(node, busy->qp);
	work->cause = WF_CAUSE_CANCELLED;
	wf_work_end(node, work);
	*(before != NULL ? &before->next : &busy->requests.first) = work->next;
	if (work->next == NULL)
		busy->requests.last = before;
	if (busy->cursor == work) {
		/* The next request may not need what this one waited for. */
		busy->qp->flags &= ~(uint32_t)WF_QP_PAUSED;
		wf_schedule_from(node, busy, work->next);
	}
	wf_pool_give(&busy->client->works, work);
	wf_retire(node, busy);
	return 0;
}
