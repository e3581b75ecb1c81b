/* SPDX-License-Identifier: BSD-3-Clause */

/* Receive queues: posting to them, giving their buffers to messages, and who waits for them. */
#ifndef WF_RECEIVE_H
#define WF_RECEIVE_H

#include "ops/complete.h"

/* Where a message goes. */
struct wf_claim {
	struct wf_work *receive;
	uint32_t offset;
};

/*
 * Reserve a QP's next receive, and a completion, for a message. Returns 0, or what the
 * sender has to wait for as a QP's flag, or WF_QP_HALTED if the message is too long.
 */
uint32_t wf_receive_claim(struct wf_node *node, const struct wf_qp *qp, uint32_t bytes,
			  struct wf_claim *claim);
/* Is there a receive that takes this QP's messages? */
bool wf_receive_awaits(const struct wf_node *node, const struct wf_qp *qp);
/* Give a multi-message receive back if it is full and no message is still landing in it. */
void wf_receive_release(struct wf_node *node, struct wf_work *receive);
/* The message that had claimed a receive will never be whole. */
void wf_receive_abandon(struct wf_node *node, const struct wf_qp *qp, struct wf_work *receive,
			enum wf_cause cause);
/* A receive has been posted to a queue that a QP waits for. */
void wf_receive_wake(struct wf_node *node, struct wf_busy *queue);
/* Wake more of those that wait for shared queues which still have receives. */
void wf_receive_feed_hungry(struct wf_node *node);
/* End the receives in a queue, into none of which a message is landing. */
void wf_receives_end(struct wf_node *node, struct wf_busy *queue, enum wf_cause cause);
/* As weft_cancel(). */
int wf_receive_cancel(struct wf_node *node, struct wf_busy *queue, uint64_t id);

/* The queue whose receives a QP takes. */
WF_INLINE struct wf_busy *wf_receives_of(const struct wf_node *node, const struct wf_qp *qp)
{
	return wf_busy_of(node, &node->qps[qp->receiver_id]);
}

WF_INLINE void wf_receive_post(struct wf_node *node, struct wf_busy *queue, struct wf_work *work)
{
	wf_work_queue_append(&queue->receives, work);
	if (unlikely(queue->waiters != 0 || queue->qp->flags & WF_QP_WANTS_RECEIVE))
		wf_receive_wake(node, queue);
}

/* Where the message after this one starts in a multi-message receive. */
WF_INLINE uint64_t wf_next_offset(uint32_t offset, uint32_t bytes)
{
	return ((uint64_t)offset + bytes + 7) & ~UINT64_C(7);
}

/* A multi-message receive is full once its next offset reaches this. */
WF_INLINE uint32_t wf_full_offset(const struct weft_request *request)
{
	const uint64_t wanted = WF_MAX(request->min_free_bytes, 1) - 1;

	return request->length_bytes - (uint32_t)WF_MIN(wanted, request->length_bytes);
}

/* How much of an inbound send its receive takes. */
WF_INLINE uint32_t wf_inbound_kept_bytes(const struct wf_inbound *inbound)
{
	return WF_MIN(inbound->total_bytes, inbound->receive->request.length_bytes);
}

/* Report a message that has landed in a receive. */
WF_INLINE void wf_receive_report(struct wf_ring *ring, const struct wf_client *client,
				 const struct wf_qp *qp, uint32_t qp_id, uint64_t id,
				 uint32_t bytes, struct wf_landing landing, bool multi)
{
	landing.flags |= multi ? WEFT_MULTI : 0;
	wf_completion_write(ring, id, wf_handle_of(client, qp, qp_id), qp->context, WEFT_OP_RECV,
			    bytes, &landing, multi ? WF_BUDGET_ARRIVAL : WF_BUDGET_RECEIVE);
}

#endif
