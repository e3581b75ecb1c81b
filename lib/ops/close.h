/* SPDX-License-Identifier: BSD-3-Clause */

/* How QPs end. Each of these may free the QP. */
#ifndef WF_CLOSE_H
#define WF_CLOSE_H

#include "ops/qp.h"

struct wf_verdict;

/* End a QP from this side, and tell the peer. WF_CAUSE_NONE means that it drained. */
void wf_qp_end(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause);
/* End a QP whose peer has forgotten it or is gone, so that there is nobody to tell. */
void wf_qp_lose(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause);
void wf_on_close(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause,
		 const struct wf_verdict *verdict);
/* Abort the draining QPs whose deadline has come. Returns the next deadline. */
uint64_t wf_drains_expire(struct wf_node *node);
/* End the QPs of the flows that have failed. */
void wf_reap_failed(struct wf_node *node);

/* Something of the QP's has finished: if it is draining, that may have been the last. */
WF_INLINE void wf_drain_check(struct wf_node *node, struct wf_qp *qp)
{
	if (likely(!(qp->flags & WF_QP_DRAINING)))
		return;

	const struct wf_busy *busy = wf_busy_of(node, qp);

	if (busy->requests.first == NULL &&
	    !(busy->holds & (WF_HOLD_INBOUND | WF_HOLD_STREAMS | WF_HOLD_RENDEZVOUS)))
		wf_qp_end(node, qp, WF_CAUSE_NONE);
}

#endif
