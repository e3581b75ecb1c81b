/* SPDX-License-Identifier: BSD-3-Clause */

/* A short cut for packets from the middle of a long transfer. */
#ifndef WF_BULK_H
#define WF_BULK_H

#include "ops/state.h"

WF_INLINE bool wf_may_start_run(const struct weft_rx_packet *packet)
{
	return wf_header_decode(packet->data).type == (WF_PACKET_DATA | WF_PACKET_FOLLOWED);
}

/* Take in a run of the flow's packets, if the first starts one. Returns how many. */
unsigned wf_run_receive(struct wf_node *node, struct wf_flow *flow,
			const struct weft_rx_packet *packets, unsigned count);
/*
 * Replace a payload that has been executed with the next held one whose turn has come, and return
 * true; or return false. Runs of them are landed on the way.
 */
bool wf_run_next_held(struct wf_node *node, struct wf_flow *flow, struct wf_payload *payload);

#endif
