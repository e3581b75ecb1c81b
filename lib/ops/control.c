/* SPDX-License-Identifier: BSD-3-Clause */

/* Writing the control records that QPs owe, in the order in which they came to owe them. */
#include "ops/connect.h"
#include "ops/initiator.h"
#include "ops/tags.h"
#include "ops/target.h"

/* Room for any one of them. */
enum {
	MAX_CONTROL_BYTES = WF_RECORD_HEADER_BYTES + 4 + WEFT_MAX_PRIVATE_BYTES
};

static uint8_t *start(struct wf_traffic *traffic, enum wf_record_type type, uint32_t qp_id,
		      uint32_t flags, uint32_t body_bytes)
{
	uint8_t *body = wf_record_encode(traffic->cursor, type, qp_id, flags, body_bytes);

	traffic->cursor = body + body_bytes;
	return body;
}

static void write_open(struct wf_node *node, struct wf_traffic *traffic, struct wf_qp *qp)
{
	const struct wf_busy *busy = wf_busy_of(node, qp);

	wf_copy(start(traffic, WF_RECORD_OPEN, wf_qp_id(node, qp),
		      qp->flags & WF_QP_DIRECT ? WF_RECORD_DIRECT : 0, busy->greeting_bytes),
		(const uint8_t *)busy->greeting, busy->greeting_bytes);
	wf_qp_change(node, qp, WF_QP_OWES_OPEN, WF_QP_PEER_OPEN);
}

static void write_answer(struct wf_node *node, struct wf_traffic *traffic, struct wf_qp *qp)
{
	const struct wf_busy *busy = wf_busy_of(node, qp);
	const bool accepts = qp->flags & WF_QP_OWES_ACCEPT;
	uint8_t *body = start(traffic, accepts ? WF_RECORD_ACCEPT : WF_RECORD_REJECT, qp->remote_id,
			      accepts ? 0 : (uint32_t)qp->cause << WF_RECORD_DETAIL_SHIFT,
			      4U + busy->greeting_bytes);

	wf_store32(body, accepts ? wf_qp_id(node, qp) : qp->redirect_port);
	wf_copy(body + 4, (const uint8_t *)busy->greeting, busy->greeting_bytes);
	wf_peer_from(traffic)->refusing -= (qp->flags & WF_QP_NAMELESS) != 0;
	wf_pending_end(node, qp);
	wf_qp_change(node, qp, WF_QP_OWES_ACCEPT | WF_QP_OWES_REJECT, 0);
	wf_schedule(node, wf_busy_of(node, qp));
}

static void write_refusal(struct wf_traffic *traffic, const struct wf_qp *qp,
			  enum wf_record_type type, enum wf_cause cause)
{
	const uint32_t flags = (uint32_t)cause << WF_RECORD_DETAIL_SHIFT |
			       (qp->flags & WF_QP_PARTLY ? WF_RECORD_PARTLY : 0);

	wf_store16(start(traffic, type, qp->remote_id, flags, 2), qp->executed);
}

bool wf_control_emit(struct wf_node *node, struct wf_peer *peer)
{
	struct wf_traffic *traffic = &peer->traffic;
	struct wf_qp *qp = &node->qps[peer->owing];

	if (!wf_flow_reserve(&node->flows, traffic, MAX_CONTROL_BYTES, WF_URGENT))
		return false;
	if (qp->flags & WF_QP_OWES_OPEN) {
		write_open(node, traffic, qp);
	} else if (qp->flags & (WF_QP_OWES_ACCEPT | WF_QP_OWES_REJECT)) {
		write_answer(node, traffic, qp);
	} else if (qp->flags & WF_QP_OWES_REFUSE) {
		write_refusal(traffic, qp, WF_RECORD_REFUSE, qp->cause);
		wf_debt_paid(node, qp, WF_QP_OWES_REFUSE);
	} else if (qp->flags & WF_QP_OWES_PULL) {
		wf_pull_emit(node, traffic, qp);
	} else if (qp->flags & WF_QP_OWES_RESUME) {
		start(traffic, WF_RECORD_RESUME, qp->remote_id, 0, 0);
		wf_qp_change(node, qp, WF_QP_OWES_RESUME, 0);
	} else {
		write_refusal(traffic, qp, WF_RECORD_CLOSE,
			      qp->cause == WF_CAUSE_NONE ? WF_CAUSE_NONE : WF_CAUSE_PEER_ABORTED);
		wf_qp_change(node, qp, WF_QP_OWES_CLOSE, 0);
	}
	wf_qp_reclaim(node, qp);
	return true;
}
