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

/* Complete the requests at the front of the QP that are done. The state may be given back. */
WF_INLINE void wf_retire(struct wf_node *node, struct wf_busy *busy)
{
	struct wf_client *client = busy->client;
	const struct wf_qp *qp = busy->qp;
	struct wf_work *work = busy->requests.first;

	while (work != NULL && work->state == WF_WORK_DONE) {
		struct wf_work *next = work->next;

		if (likely(work->cause == WF_CAUSE_NONE))
			wf_complete_request(node, client, qp, &work->request);
		else
			wf_complete_failed(node, client, qp, &work->request, work->cause,
					   work->maybe_executed);
		wf_pool_give(&client->works, work);
		work = next;
	}
	busy->requests.first = work;
	if (unlikely(qp->flags & (WF_QP_DRAINING | WF_QP_THROTTLED)))
		wf_retired_slowly(node, busy);
	else if (work == NULL)
		wf_busy_return(node, busy);
}

/* End the requests that the peer's acknowledgements now vouch for. */
WF_INLINE void wf_retire_vouched(struct wf_node *node, struct wf_peer *peer)
{
	while (peer->unacked.first != NULL) {
		struct wf_link *link = peer->unacked.first;
		struct wf_busy *busy = wf_work_at(link)->busy;
		const uint64_t vouched = peer->traffic.vouched;

		if (wf_work_at(link)->seq >= vouched)
			return;
		/* Take a run of one QP's requests at a time. */
		do {
			wf_work_at(link)->state = WF_WORK_DONE;
			link = link->next;
		} while (link != NULL && wf_work_at(link)->busy == busy &&
			 wf_work_at(link)->seq < vouched);
		peer->unacked.first = link;
		*(link != NULL ? &link->prev : &peer->unacked.last) = NULL;
		wf_retire(node, busy);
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

WF_INLINE bool wf_on_result(struct wf_node *node, const struct wf_qp *qp,
			    const struct wf_record *record)
{
	struct wf_busy *busy = wf_busy_of(node, qp);

	if (unlikely(busy->awaiting.first == NULL))
		return false;

	struct wf_work *work = wf_work_at(busy->awaiting.first);
	const struct weft_request *request = &work->request;
	const uint32_t left = request->length_bytes - work->done_bytes;

	if (request->op == WEFT_OP_ATOMIC) {
		if (unlikely(record->body_bytes != left))
			return false;
		wf_copy(request->buffer, record->body, left);
		wf_atomic_convert(&wf_atomic_types[request->atomic_type], request->buffer, left);
	} else {
		if (unlikely(record->body_bytes > left))
			return false;
		wf_scatter(request, work->done_bytes, record->body, record->body_bytes);
		work->done_bytes += record->body_bytes;
		if (record->body_bytes != left)
			return true;
	}
	wf_unawait(busy, work);
	work->state = WF_WORK_DONE;
	if (work->is_long)
		wf_schedule(node, busy);
	wf_retire(node, busy);
	return true;
}

#endif
