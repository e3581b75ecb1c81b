/* SPDX-License-Identifier: BSD-3-Clause */

/* From packets to records to their effects. */
#include "flow/keying.h"
#include "ops/bulk.h"
#include "ops/close.h"
#include "ops/connect.h"
#include "ops/initiator.h"
#include "ops/messages.h"
#include "ops/ops.h"
#include "ops/pack.h"
#include "ops/tags.h"
#include "ops/target.h"

enum {
	NOT_YET_OPEN = WF_QP_CONNECTING | WF_QP_UNANSWERED | WF_QP_OWES_ACCEPT | WF_QP_OWES_REJECT
};

WF_INLINE bool execute_request(struct wf_node *node, struct wf_peer *peer, struct wf_qp *qp,
			       const struct wf_record *record)
{
	if (record->type == WF_RECORD_SEND)
		return wf_execute_send(node, qp, *record);
	if (record->type == WF_RECORD_WRITE)
		return wf_execute_write(node, qp, record);
	if (record->type == WF_RECORD_READ)
		return wf_execute_read(node, peer, qp, record);
	return wf_execute_atomic(node, peer, qp, record);
}

/* A record for a QP that is open, or was: a refusal or a close counts even if it has ended. */
static bool execute_for_open(struct wf_node *node, struct wf_peer *peer, struct wf_qp *qp,
			     struct wf_record *record)
{
	const enum wf_cause cause = wf_record_detail(record);
	const bool partly = record->flags & WF_RECORD_PARTLY;

	if (record->type == WF_RECORD_REFUSE || record->type == WF_RECORD_CLOSE) {
		if (record->body_bytes != 2)
			return false;
		peer->traffic.flow->refusals_seen++;
		if (record->type == WF_RECORD_CLOSE) {
			wf_on_close(node, qp, cause,
				    &(struct wf_verdict){wf_load16(record->body), partly});
			return true;
		}
	}
	if (qp->flags & WF_QP_ENDED)
		return true;

	switch (record->type) {
	case WF_RECORD_REFUSE:
		return wf_on_refusal(node, qp, wf_load16(record->body), cause, partly);
	case WF_RECORD_RESUME:
		wf_on_resume(node, qp);
		return true;
	case WF_RECORD_RESULT_FAILED:
		return wf_on_result_failed(node, qp, cause);
	case WF_RECORD_PULL:
		return wf_on_pull(node, peer, qp, record);
	case WF_RECORD_PUSH:
		return wf_on_push(node, qp, record);
	case WF_RECORD_PULLED:
		return wf_on_pulled(node, peer, qp, record);
	case WF_RECORD_MORE:
		return qp->flags & WF_QP_DISCARDING;
	default:
		break;
	}
	if (record->type > WF_RECORD_ATOMIC || qp->flags & WF_QP_RECEIVING)
		return false;
	if (!(record->flags & WF_RECORD_RESTART))
		return true;
	return wf_restart(node, qp) && execute_request(node, peer, qp, record);
}

/* Land a run of results for one QP. Returns where it ends, or NULL if the peer broke the protocol.
 */
WF_INLINE const uint8_t *take_results(struct wf_node *node, const struct wf_qp *qp,
				      struct wf_record record, const uint8_t *end)
{
	struct wf_busy *busy = wf_busy_of(node, qp);
	const uint32_t qp_id = record.qp_id;
	const uint8_t *at;

	do {
		if (unlikely(!wf_on_result(node, busy, &record)))
			return NULL;
		at = record.body + record.body_bytes;
	} while (wf_record_decode(at, end, &record) && record.type == WF_RECORD_RESULT &&
		 record.qp_id == qp_id);
	wf_retire(node, busy);
	return at;
}

static WF_NOINLINE bool execute_unusual(struct wf_node *node, struct wf_peer *peer,
					struct wf_qp *qp, struct wf_record record)
{
	if (record.type == WF_RECORD_PACKED) {
		if (qp == NULL || !wf_unpack(node, &record))
			return false;
		if (record.type == WF_RECORD_RESULT && !(qp->flags & WF_QP_ENDED))
			return take_results(node, qp, record, record.body + record.body_bytes) !=
			       NULL;
		if (record.type == WF_RECORD_MORE && qp->flags & WF_QP_RECEIVING)
			return wf_execute_more(node, qp, record.body, record.body_bytes);
	}
	if (record.type == WF_RECORD_OPEN)
		return wf_on_open(node, peer, &record);
	if (qp == NULL || !(qp->flags & WF_QP_PEER_OPEN))
		return false;
	if (record.type == WF_RECORD_ACCEPT || record.type == WF_RECORD_REJECT)
		return wf_on_answer(node, qp, &record);
	return !(qp->flags & NOT_YET_OPEN) && execute_for_open(node, peer, qp, &record);
}

/* Execute one record or more. Returns where the next starts, or NULL as above. */
WF_INLINE const uint8_t *execute_from(struct wf_node *node, struct wf_peer *peer, uint32_t flow_id,
				      const uint8_t *at, const uint8_t *end)
{
	struct wf_record record;

	if (unlikely(!wf_record_decode(at, end, &record)))
		return NULL;

	const uint8_t *const next = record.body + record.body_bytes;
	struct wf_qp *qp = wf_qp_of_record(node, flow_id, &record);

	if (likely(qp != NULL && record.type <= WF_RECORD_ATOMIC && !(qp->flags & WF_QP_UNUSUAL))) {
		const uint8_t *landed = at;

		if (record.type == WF_RECORD_SEND)
			landed = record.flags & WF_RECORD_TAGGED
					 ? wf_land_tagged(node, qp, at, end)
					 : wf_land_messages(node, qp, at, end);
		if (landed != at)
			return landed;
		return execute_request(node, peer, qp, &record) ? next : NULL;
	}
	if (qp != NULL && record.type == WF_RECORD_RESULT && likely(!(qp->flags & WF_QP_ENDED)))
		return take_results(node, qp, record, end);
	if (qp != NULL && record.type == WF_RECORD_MORE && qp->flags & WF_QP_RECEIVING)
		return wf_execute_more(node, qp, record.body, record.body_bytes) ? next : NULL;
	return execute_unusual(node, peer, qp, record) ? next : NULL;
}

WF_INLINE bool execute_payload(struct wf_node *node, struct wf_peer *peer, uint32_t flow_id,
			       const struct wf_payload *payload)
{
	const uint8_t *const end = payload->end;
	struct wf_record first;

	if (wf_record_decode(payload->records, end, &first) && wf_record_has_target(&first) &&
	    first.body + first.body_bytes != end)
		wf_targets_prefetch(node, payload->records, end);
	for (const uint8_t *at = payload->records; at != end;) {
		at = execute_from(node, peer, flow_id, at, end);
		if (unlikely(at == NULL))
			return false;
	}
	return true;
}

WF_INLINE void receive_one(struct wf_node *node, struct wf_flow *flow,
			   const struct weft_rx_packet *packet)
{
	struct wf_flow_table *flows = &node->flows;
	const uint32_t flow_id = wf_header_decode(packet->data).flow_id;
	struct wf_payload payload;

	if (likely(wf_flow_receive(flows, flow, packet, &payload))) {
		struct wf_traffic *traffic = flow->traffic;
		struct wf_peer *peer = wf_peer_from(traffic);

		do {
			if (unlikely(!execute_payload(node, peer, flow_id, &payload))) {
				wf_count(&flows->stats.drops_malformed, 1);
				wf_flow_fail(flows, flow, WF_CAUSE_PROTOCOL);
			}
		} while (unlikely(traffic->held != NULL) && wf_run_next_held(node, flow, &payload));

		wf_flow_vouch(traffic);
		wf_retire_vouched(node, peer);
		wf_flow_answer(flows, traffic, wf_peer_has_records(peer));
	}
	if (unlikely(flows->failed.first != NULL))
		wf_reap_failed(node);
}

WF_LINK_INLINE unsigned wf_node_receive(struct wf_node *node, const struct weft_rx_packet *packets,
					unsigned count)
{
	struct wf_flow *flow = wf_flow_match(&node->flows, packets);

	if (unlikely(flow == NULL))
		return 0;

	const unsigned run =
		wf_may_start_run(packets) ? wf_run_receive(node, flow, packets, count) : 0;

	if (run != 0)
		return run;
	receive_one(node, flow, packets);
	return 1;
}

void wf_node_receive_stray(struct wf_node *node, const struct weft_rx_packet *packet,
			   const struct weft_address *from)
{
	wf_flow_receive_stray(&node->flows, packet, from);
	wf_reap_failed(node);
	if (node->flows.keying != NULL)
		node->chores_ns = WF_MIN(node->chores_ns, node->flows.keying->tend_ns);
}
