/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening QPs, and the control records that QPs owe their peers. */
#ifndef WF_CONNECT_H
#define WF_CONNECT_H

#include "ops/qp.h"
#include "wire/record.h"

/* These return false if the peer has broken the protocol. */
bool wf_on_open(struct wf_node *node, struct wf_peer *peer, const struct wf_record *record);
bool wf_on_answer(struct wf_node *node, struct wf_qp *qp, const struct wf_record *record);

/* Move a QP that has not been answered to the flow for an address. False at max_peers. */
bool wf_reconnect(struct wf_node *node, struct wf_qp *qp, struct weft_address address);
/* An engine makes as many connects at once as a peer with the same limit would take from it. */
static inline uint32_t wf_max_connecting(uint32_t max_pending)
{
	return (max_pending + 1) / 2;
}

/* The QP's connect, or the peer's, no longer counts against max_pending. */
void wf_pending_end(struct wf_node *node, struct wf_qp *qp);
/* Reject a QP that waits for the application's answer, and forget it. */
void wf_turn_down(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause);

/* control.c: write a record for the first QP that owes one. Returns false if there is no room. */
bool wf_control_emit(struct wf_node *node, struct wf_peer *peer);

#endif
