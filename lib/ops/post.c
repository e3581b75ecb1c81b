/* SPDX-License-Identifier: BSD-3-Clause */

/* Taking requests and receives from a channel into its QPs. */
#include "ops/initiator.h"
#include "ops/ops.h"
#include "ops/receive.h"
#include "ops/tags.h"

/* How far ahead in a post buffers are sent for, in case they have left the cache. */
enum {
	PREFETCH_REQUESTS = 8
};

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
				    const struct weft_request *request, uint32_t length, bool plain)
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
	if (plain)
		return work;
	work->request.length_bytes = length;
	work->request.atomic_type = request->atomic_type & WF_RING_USER_MASK;
	if (wf_request_needs_capture(request))
		wf_request_capture(&work->request,
				   &client->captured[work - (struct wf_work *)client->works.base]);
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
			wf_count_quiet(client, done.qp,
				       wf_complete_request(node, client, qp, &done));
			return;
		}
		cause = WF_CAUSE_NOT_BOUND;
	}
	/* Ahead of its turn, a request's ending would pass for that of the quiet ones before it. */
	if (cause != WF_CAUSE_NONE &&
	    (request->op >= WEFT_OP_INVALIDATE || qp == NULL || !(qp->flags & WF_QP_DRAINING))) {
		wf_complete_failed(node, client, qp, request, cause, false);
		return;
	}

	/* The QP is halted or draining. The request fails in its turn. */
	struct wf_busy *busy = wf_busy_borrow(node, qp);
	struct wf_work *work = make_work(client, busy, request, 0, true);

	work->state = WF_WORK_DONE;
	work->cause = (uint8_t)(cause ?: WF_CAUSE_FLUSHED);
	wf_work_queue_append(&busy->requests, work);
	wf_retire(node, busy);
}

WF_INLINE void submit_request(struct wf_node *node, struct wf_client *client, struct wf_qp *qp,
			      const struct weft_request *request, uint32_t length, unsigned op,
			      bool plain)
{
	struct wf_busy *busy = wf_busy_borrow(node, qp);
	struct wf_peer *peer = wf_peer_of(node, qp);
	struct wf_work *work =
		make_work(client, busy, request, length, plain && !wf_plain_is_inline(request, op));

	wf_work_queue_append(&busy->requests, work);
	/* Skip the ready list when nobody is in it. Even a long request gets one record so. */
	if (likely(!(qp->flags & (WF_QP_BLOCKED | WF_QP_THROTTLED))) &&
	    likely(busy->cursor == NULL) && likely(busy->long_reads == 0) &&
	    likely(peer->ready.first == NULL) &&
	    likely(wf_emit(node, peer, qp, busy, work, plain ? request : &work->request, op,
			   plain)) &&
	    likely(work->state != WF_WORK_SENDING)) {
		wf_flow_written(&node->flows, &peer->traffic,
				op != WEFT_OP_READ && request->flags & WEFT_MORE);
	} else if (busy->cursor == NULL) {
		busy->cursor = work;
		wf_schedule(node, busy);
	}
}

WF_INLINE void submit(struct wf_node *node, struct wf_client *client,
		      const struct weft_request *request, uint32_t length, unsigned op, bool plain)
{
	struct wf_qp *qp = wf_qp_find(node, client, request->qp);

	if (wf_op_receives(op)) {
		if (likely(qp != NULL && !(qp->flags & WF_QP_TAKES_NO_POSTS) &&
			   qp->receiver_id == (request->qp & WF_HANDLE_ID_MASK))) {
			struct wf_busy *busy = wf_busy_borrow(node, qp);
			struct wf_work *work = make_work(client, busy, request, length, plain);

			if (op >= WEFT_OP_RECV_TAGGED)
				wf_tagged_post(node, busy, work, op);
			else
				wf_receive_post(node, busy, work);
			return;
		}
	} else if (likely(qp != NULL) && op != WEFT_OP_INVALIDATE &&
		   likely(!(qp->flags & (WF_QP_TAKES_NO_POSTS | WF_QP_SHARED | WF_QP_HALTED)))) {
		submit_request(node, client, qp, request, length, op, plain);
		return;
	}
	submit_unusual(node, client, qp, request);
}

/* Check and count a request, unless ledger is NULL because it has done so, and submit it. */
WF_INLINE int post(struct wf_node *node, struct wf_client *client, struct wf_ledger *ledger,
		   const struct weft_request *request, unsigned op, bool plain)
{
	int64_t length = request->length_bytes;

	if (ledger != NULL) {
		if (!plain)
			length = wf_request_check(request);

		const int error =
			length < 0 ? (int)length : wf_ledger_admit(ledger, request->qp, op);

		if (unlikely(error != 0))
			return error;
	}
	submit(node, client, request, (uint32_t)length, op, plain);
	return 0;
}

static WF_NOINLINE int post_any(struct wf_node *node, struct wf_client *client,
				struct wf_ledger *ledger, const struct weft_request *request)
{
	return post(node, client, ledger, request, request->op, false);
}

WF_INLINE int dispatch(struct wf_node *node, struct wf_client *client, struct wf_ledger *ledger,
		       const struct weft_request *request, bool compresses)
{
	if (compresses)
		return post_any(node, client, ledger, request);
	if (wf_request_is_plain(request, WEFT_OP_SEND))
		return post(node, client, ledger, request, WEFT_OP_SEND, true);
	if (wf_request_is_plain(request, WEFT_OP_WRITE))
		return post(node, client, ledger, request, WEFT_OP_WRITE, true);
	if (wf_request_is_plain(request, WEFT_OP_RECV))
		return post(node, client, ledger, request, WEFT_OP_RECV, true);
	if (wf_request_is_plain(request, WEFT_OP_READ))
		return post(node, client, ledger, request, WEFT_OP_READ, true);
	if (wf_request_is_plain(request, WEFT_OP_SEND_TAGGED))
		return post(node, client, ledger, request, WEFT_OP_SEND_TAGGED, true);
	if (wf_request_is_plain(request, WEFT_OP_RECV_TAGGED))
		return post(node, client, ledger, request, WEFT_OP_RECV_TAGGED, true);
	if (request->op == WEFT_OP_ATOMIC)
		return post(node, client, ledger, request, WEFT_OP_ATOMIC, false);
	return post_any(node, client, ledger, request);
}

WF_INLINE int post_all(struct wf_node *node, struct wf_channel *channel,
		       const struct weft_request *requests, int count, bool compresses)
{
	for (const struct weft_request *request = requests; request < requests + count; request++) {
		if (requests + count - request > PREFETCH_REQUESTS)
			__builtin_prefetch(request[PREFETCH_REQUESTS].source);

		const int error =
			dispatch(node, &channel->client, &channel->ledger, request, compresses);

		if (unlikely(error != 0))
			return request > requests ? (int)(request - requests) : error;
	}
	return count;
}

/* The plain paths never compress, and this keeps that test out of their loops. */
int wf_channel_post(struct wf_node *node, struct wf_channel *channel,
		    const struct weft_request *requests, int count)
{
	return unlikely(node->compresses) ? post_all(node, channel, requests, count, true)
					  : post_all(node, channel, requests, count, false);
}

WF_INLINE unsigned consume(struct wf_node *node, struct wf_client *client, struct wf_ring *ring,
			   unsigned max, bool compresses)
{
	unsigned count = 0;

	do {
		dispatch(node, client, NULL, &wf_ring_next(ring)->request, compresses);
		ring->position++;
	} while (++count < max && wf_ring_has_next(ring));
	return count;
}

static WF_NOINLINE unsigned consume_some(struct wf_node *node, struct wf_client *client,
					 struct wf_ring *ring, unsigned max)
{
	return unlikely(node->compresses) ? consume(node, client, ring, max, true)
					  : consume(node, client, ring, max, false);
}

WF_LINK_INLINE unsigned wf_client_consume(struct wf_node *node, struct wf_client *client,
					  struct wf_ring *ring, unsigned max)
{
	return wf_ring_has_next(ring) ? consume_some(node, client, ring, max) : 0;
}
