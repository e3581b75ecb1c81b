/* SPDX-License-Identifier: BSD-3-Clause */

/* A QP's own requests once they are posted: their turn to be sent, and their endings. */
#ifndef WF_INITIATOR_H
#define WF_INITIATOR_H

#include "ops/complete.h"
#include "ops/emit.h"

/* Put the QP into its peer's ready list or take it out, as its next request requires. */
void wf_schedule(struct wf_node *node, struct wf_busy *busy);
/* The same, with the cursor moved to the first request from this one on that has yet to start. */
void wf_schedule_from(struct wf_node *node, struct wf_busy *busy, struct wf_work *work);
/* What wf_retire() does for a QP that is draining or throttled. */
void wf_retired_slowly(struct wf_node *node, struct wf_busy *busy);

/* Report how any request ended. Returns 1 for a quiet success, which the caller counts. */
uint32_t wf_work_end(struct wf_node *node, const struct wf_work *work);
/* Requests are about to end early, and segments may still point into their buffers. */
void wf_release_buffers(struct wf_node *node, const struct wf_qp *qp);

/* These return false if the peer has broken the protocol. */
bool wf_on_refusal(struct wf_node *node, struct wf_qp *qp, uint16_t number, enum wf_cause cause,
		   bool partly);
bool wf_on_result_failed(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause);
void wf_on_resume(struct wf_node *node, struct wf_qp *qp);

/* What a closing peer says of this end's requests: those before number were executed. */
struct wf_verdict {
	uint16_t number;
	bool partly;
};

/* End all of a QP's requests. Returns true if one may yet land at the peer. */
bool wf_requests_end(struct wf_node *node, struct wf_busy *busy, enum wf_cause cause,
		     const struct wf_verdict *verdict);
/* As weft_cancel(). */
int wf_request_cancel(struct wf_node *node, struct wf_busy *busy, uint64_t id);

/*
 * Complete the requests at the front of the QP that are done, or that lead the peer's unacked list
 * and are vouched for; peer may be NULL. There is at least one.
 */
WF_INLINE void wf_retire_run(struct wf_node *node, struct wf_busy *busy, struct wf_peer *peer)
{
	struct wf_client *client = busy->client;
	const struct wf_qp *qp = busy->qp;
	const uint64_t vouched = peer != NULL ? peer->traffic.vouched : 0;
	struct wf_link *unacked = peer != NULL ? peer->unacked.first : NULL;
	struct wf_work *work = busy->requests.first;
	struct wf_work *last;
	uint32_t count = 0;
	uint32_t quiet = 0;

	do {
		wf_pool_look_ahead(&client->works, work, sizeof(*work) / WF_CACHE_LINE);
		if (peer != NULL && &work->link == unacked)
			unacked = unacked->next;
		if (likely(work->cause == WF_CAUSE_NONE && !work->is_long))
			quiet += wf_complete_request(node, client, qp, &work->request);
		else
			quiet += wf_work_end(node, work);
		count++;
		last = work;
		work = work->next;
	} while (work != NULL &&
		 (&work->link == unacked ? work->seq < vouched : work->state == WF_WORK_DONE));

	if (peer != NULL) {
		peer->unacked.first = unacked;
		*(unacked != NULL ? &unacked->prev : &peer->unacked.last) = NULL;
	}
	if (quiet != 0)
		wf_count_quiet(client, last->request.qp, quiet);
	wf_pool_give_run(&client->works, busy->requests.first, last, count);
	busy->requests.first = work;
}

WF_INLINE void wf_retired(struct wf_node *node, struct wf_busy *busy)
{
	if (unlikely(busy->qp->flags & (WF_QP_DRAINING | WF_QP_THROTTLED)))
		wf_retired_slowly(node, busy);
	else
		wf_busy_return(node, busy);
}

/* Complete the requests at the front of the QP that are done. The state may be given back. */
WF_INLINE void wf_retire(struct wf_node *node, struct wf_busy *busy)
{
	if (busy->requests.first != NULL && busy->requests.first->state == WF_WORK_DONE)
		wf_retire_run(node, busy, NULL);
	wf_retired(node, busy);
}

/* End the requests that the peer's acknowledgements now vouch for. */
WF_INLINE void wf_retire_vouched(struct wf_node *node, struct wf_peer *peer)
{
	while (peer->unacked.first != NULL) {
		struct wf_work *work = wf_work_at(peer->unacked.first);
		struct wf_busy *busy = work->busy;

		if (work->seq >= peer->traffic.vouched)
			return;
		if (likely(work == busy->requests.first)) {
			wf_retire_run(node, busy, peer);
			wf_retired(node, busy);
		} else {
			work->state = WF_WORK_DONE;
			wf_list_remove(&peer->unacked, &work->link);
		}
	}
}

/* A read or atomic waits for its result no longer. */
WF_INLINE void wf_unawait(struct wf_busy *busy, struct wf_work *work)
{
	wf_list_remove(&busy->awaiting, &work->link);
	if (work->is_long) {
		busy->long_reads--;
		busy->barriers -= !(work->request.flags & WEFT_RELAXED);
	}
}

/* Land a result's bytes. Call wf_retire() after the last of a run of them. */
WF_INLINE bool wf_on_result(struct wf_node *node, struct wf_busy *busy,
			    const struct wf_record *record)
{
	if (unlikely(busy->awaiting.first == NULL))
		return false;

	struct wf_work *work = wf_work_at(busy->awaiting.first);
	const struct weft_request *request = &work->request;
	const uint32_t done = work->done_bytes;
	const uint32_t left = request->length_bytes - done;

	if (likely(record->body_bytes == left)) {
		wf_unawait(busy, work);
		work->state = WF_WORK_DONE;
		if (work->is_long)
			wf_schedule(node, busy);
	} else if (record->body_bytes < left && request->op == WEFT_OP_READ) {
		work->done_bytes += record->body_bytes;
	} else {
		return false;
	}
	if (request->op == WEFT_OP_READ) {
		wf_scatter(request, done, record->body, record->body_bytes);
	} else {
		wf_copy(request->buffer, record->body, left);
		wf_atomic_convert(&wf_atomic_types[request->atomic_type], request->buffer, left);
	}
	return true;
}

#endif
