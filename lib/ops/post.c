/* SPDX-License-Identifier: BSD-3-Clause */

/* Taking requests and receives from a channel into its QPs. */
#include "ops/initiator.h"
#include "ops/ops.h"
#include "ops/receive.h"

/* Why the QP, which may be NULL, takes no such post. */
static enum wf_cause screen(const struct wf_node *node, const struct wf_qp *qp, unsigned op)
{
	if (qp == NULL || qp->flags & WF_QP_TAKES_NO_POSTS)
		return WF_CAUSE_NOT_OPEN;
	if (wf_op_receives(op) ? qp->receiver_id != wf_qp_id(node, qp) : qp->flags & WF_QP_SHARED)
		return WF_CAUSE_WRONG_QUEUE;
	return WF_CAUSE_NONE;
}

WF_INLINE struct wf_work *make_work(struct wf_client *client, struct wf_busy *busy,
				    const struct weft_request *request, uint32_t length)
{
	struct wf_work *work = wf_pool_take(&client->works);

	work->busy = busy;
	work->done_bytes = 0;
	work->fillers = 0;
	work->number = 0;
	work->state = WF_WORK_QUEUED;
	work->cause = WF_CAUSE_NONE;
	work->maybe_executed = false;
	work->is_long = false;
	work->request = *request;
	work->request.length_bytes = length;
	work->request.atomic_type &= 0x7f; /* The phase bit, if it came through a ring. */
	if (wf_request_needs_capture(request))
		wf_request_capture(&work->request, &work->captured);
	return work;
}

/* A post that ends at once, or is doomed. */
static WF_NOINLINE void submit_unusual(struct wf_node *node, struct wf_client *client,
				       struct wf_qp *qp, const struct weft_request *request)
{
	enum wf_cause cause = screen(node, qp, request->op);

	if (cause == WF_CAUSE_NONE && request->op == WEFT_OP_INVALIDATE) {
		struct wf_binding *binding =
			wf_binding_find(&client->bindings, request->qp, request->key);
		struct weft_request done = *request;

		if (binding != NULL) {
			wf_unbind(&client->bindings, binding);
			done.length_bytes = 0;
			wf_complete_request(node, client, qp, &done);
			return;
		}
		cause = WF_CAUSE_NOT_BOUND;
	}
	if (cause != WF_CAUSE_NONE) {
		wf_complete_failed(node, client, qp, request, cause, false);
		return;
	}

	/* The QP is halted. The request fails in its turn. */
	struct wf_busy *busy = wf_busy_borrow(node, qp);
	struct wf_work *work = make_work(client, busy, request, 0);

	work->state = WF_WORK_DONE;
	work->cause = WF_CAUSE_FLUSHED;
	wf_work_queue_append(&busy->requests, work);
	wf_retire(node, busy);
}

WF_INLINE void submit_request(struct wf_node *node, struct wf_qp *qp, struct wf_busy *busy,
			      struct wf_work *work)
{
	wf_work_queue_append(&busy->requests, work);
	if (busy->cursor != NULL)
		return;

	struct wf_peer *peer = wf_peer_of(node, qp);

	/* Skip the ready list when nobody is in it. Even a long request gets one record this way.
	 */
	busy->cursor = work;
	if (likely(peer->ready.first == NULL && wf_may_send(qp, busy) &&
		   wf_emit(node, peer, qp, busy, work) && work->state != WF_WORK_SENDING)) {
		busy->cursor = NULL;
		wf_flow_written(&node->flows, &peer->traffic);
	} else {
		wf_schedule(node, busy);
	}
}

WF_INLINE void submit(struct wf_node *node, struct wf_client *client,
		      const struct weft_request *request, uint32_t length)
{
	struct wf_qp *qp = wf_qp_find(node, client, request->qp);

	if (wf_op_receives(request->op)) {
		if (likely(qp != NULL && !(qp->flags & WF_QP_TAKES_NO_POSTS) &&
			   qp->receiver_id == (request->qp & WF_HANDLE_ID_MASK))) {
			struct wf_busy *busy = wf_busy_borrow(node, qp);

			wf_receive_post(node, busy, make_work(client, busy, request, length));
			return;
		}
	} else if (likely(qp != NULL && request->op != WEFT_OP_INVALIDATE &&
			  !(qp->flags & (WF_QP_TAKES_NO_POSTS | WF_QP_SHARED | WF_QP_HALTED)))) {
		struct wf_busy *busy = wf_busy_borrow(node, qp);

		submit_request(node, qp, busy, make_work(client, busy, request, length));
		return;
	}
	submit_unusual(node, client, qp, request);
}

int wf_channel_post(struct wf_node *node, struct wf_channel *channel,
		    const struct weft_request *requests, int count)
{
	for (int i = 0; i < count; i++) {
		const int64_t length = wf_ledger_admit(&channel->ledger, &requests[i]);

		if (unlikely(length < 0))
			return i > 0 ? i : (int)length;
		submit(node, &channel->client, &requests[i], (uint32_t)length);
	}
	return count;
}

unsigned wf_client_consume(struct wf_node *node, struct wf_client *client, struct wf_ring *ring,
			   unsigned max)
{
	unsigned count = 0;

	for (; count < max && wf_ring_peek(ring); count++, ring->position++) {
		const struct weft_request *request = &wf_ring_slot(ring)->request;

		submit(node, client, request, request->length_bytes);
	}
	return count;
}
