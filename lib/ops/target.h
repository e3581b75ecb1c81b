/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Executing a peer's requests. Each function returns false if the peer has broken the protocol;
 * a request that merely can't be executed is refused, and the flow runs on.
 */
#ifndef WF_TARGET_H
#define WF_TARGET_H

#include "mem/copy.h"
#include "ops/receive.h"
#include "ops/scatter.h"
#include "wire/record.h"

/* Refuse the QP's next request. With WF_CAUSE_WAIT, `wants` is a flag that says until when. */
void wf_refuse(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause, uint32_t wants);
/*
 * A record that the QP owed has gone out. Until now it was not among a shared queue's waiters, so
 * resume its sender at once if the receive that it lacked has come meanwhile.
 */
void wf_debt_paid(struct wf_node *node, struct wf_qp *qp, enum wf_qp_flags debt);
/* The QP stops discarding. */
bool wf_restart(struct wf_node *node, struct wf_qp *qp);

/* Any send or write: with options, or of several records, or one that will be refused. */
bool wf_execute_send(struct wf_node *node, struct wf_qp *qp, struct wf_record record);
bool wf_execute_any_write(struct wf_node *node, struct wf_qp *qp, struct wf_record record);
/* Everything that a send or write needs has been reserved: land its first record. */
bool wf_start_receiving(struct wf_node *node, struct wf_qp *qp, const struct wf_record *record,
			const struct wf_options *options, struct wf_work *receive, uint64_t key,
			uint64_t addr);
bool wf_execute_more(struct wf_node *node, struct wf_qp *qp, const uint8_t *payload,
		     uint32_t bytes);
/* Give up on the send or write that is partly there, if one is. */
void wf_inbound_end(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause);
/*
 * Requests for a large region miss the cache, and lie too far apart in time to overlap their
 * misses. Send for the memory of those that a packet starts with. The first has a target.
 */
void wf_targets_prefetch(const struct wf_node *node, const uint8_t *at, const uint8_t *end);

/* stream.c */
void wf_stream_start(struct wf_node *node, struct wf_peer *peer, struct wf_qp *qp, uint64_t key,
		     uint64_t addr, uint32_t bytes);
void wf_stream_append(struct wf_node *node, struct wf_peer *peer, struct wf_qp *qp,
		      struct wf_stream *stream);
/* Write one record for the first QP that has a long read. Returns false if there is no room. */
bool wf_stream_emit(struct wf_node *node, struct wf_peer *peer);
void wf_streams_end(struct wf_node *node, struct wf_qp *qp);

/* The QP that a record names, if it is one of this flow's. A free slot is no flow's. */
WF_INLINE struct wf_qp *wf_qp_of_record(const struct wf_node *node, uint32_t flow_id,
					const struct wf_record *record)
{
	struct wf_qp *qp = &node->qps[record->qp_id <= node->qp_pool.touched ? record->qp_id : 0];

	return likely(qp->flow_id == flow_id) ? qp : NULL;
}

/* Check the key and address at the start of a record's body. If they fail, refuse the request. */
WF_INLINE bool wf_target_check(struct wf_node *node, struct wf_qp *qp, const uint8_t *body,
			       uint64_t bytes, enum weft_access right, uint8_t **where)
{
	const enum wf_cause cause = wf_grant_check(wf_qp_grant(node, qp, wf_load64(body)),
						   wf_load64(body + 8), bytes, right, where);

	if (unlikely(cause != WF_CAUSE_NONE))
		wf_refuse(node, qp, cause, 0);
	return cause == WF_CAUSE_NONE;
}

WF_INLINE bool wf_execute_write(struct wf_node *node, struct wf_qp *qp,
				const struct wf_record *record)
{
	const uint32_t bytes = record->body_bytes - WF_TARGET_BYTES;
	uint8_t *where;

	if (unlikely(record->body_bytes < WF_TARGET_BYTES))
		return false;
	if (unlikely(record->flags != 0))
		return wf_execute_any_write(node, qp, *record);
	if (wf_target_check(node, qp, record->body, bytes, WEFT_ACCESS_WRITE, &where)) {
		wf_copy_to_shared(where, record->body + WF_TARGET_BYTES, bytes);
		qp->executed++;
	}
	return true;
}

/* Room for a result in the reverse stream, or NULL after refusing the request for now. */
WF_INLINE uint8_t *wf_result_start(struct wf_node *node, struct wf_peer *peer, struct wf_qp *qp,
				   uint32_t bytes)
{
	if (unlikely(!wf_flow_reserve(&node->flows, &peer->traffic, WF_RECORD_HEADER_BYTES + bytes,
				      WF_URGENT))) {
		wf_refuse(node, qp, WF_CAUSE_WAIT, WF_QP_OWES_RESUME);
		return NULL;
	}

	uint8_t *body =
		wf_record_encode(peer->traffic.cursor, WF_RECORD_RESULT, qp->remote_id, 0, bytes);

	peer->traffic.cursor = body + bytes;
	return body;
}

WF_INLINE bool wf_execute_read(struct wf_node *node, struct wf_peer *peer, struct wf_qp *qp,
			       const struct wf_record *record)
{
	if (unlikely(record->body_bytes != WF_TARGET_BYTES + 4))
		return false;

	const uint32_t bytes = wf_load32(record->body + WF_TARGET_BYTES);
	const bool is_long = record->flags & WF_RECORD_LONG;
	uint8_t *where;

	if (unlikely(bytes > (is_long ? WEFT_MAX_MESSAGE_BYTES : WF_SHORT_READ_BYTES)))
		return false;
	if (!wf_target_check(node, qp, record->body, bytes, WEFT_ACCESS_READ, &where))
		return true;
	if (is_long) {
		wf_stream_start(node, peer, qp, wf_load64(record->body),
				wf_load64(record->body + 8), bytes);
		return true;
	}

	uint8_t *result = wf_result_start(node, peer, qp, bytes);

	if (likely(result != NULL)) {
		wf_copy_from_shared(result, where, bytes);
		qp->executed++;
	}
	return true;
}

/* Apply an operation to each element of a checked range. values is as the record carries it. */
WF_INLINE void wf_apply_atomic(const struct wf_atomic_type *type, unsigned op, uint8_t *target,
			       const uint8_t *values, uint32_t bytes, uint8_t *old)
{
	uint8_t converted[2 * WEFT_MAX_ATOMIC_BYTES];

	if (BYTE_ORDER != LITTLE_ENDIAN && op != WEFT_ATOMIC_READ) {
		memcpy(converted, values, bytes << wf_atomic_compares(op));
		wf_atomic_convert(type, converted, bytes << wf_atomic_compares(op));
		values = converted;
	}
	type->ops[op](target, values, values + bytes, old, bytes);
	wf_atomic_convert(type, old, bytes);
}

WF_INLINE bool wf_execute_atomic(struct wf_node *node, struct wf_peer *peer, struct wf_qp *qp,
				 const struct wf_record *record)
{
	const unsigned op = wf_record_detail(record) >> 4;
	const struct wf_atomic_type *type = &wf_atomic_types[wf_record_detail(record) & 15];

	if (unlikely(op >= WEFT_ATOMIC_OP_COUNT || type->ops[op] == NULL ||
		     record->body_bytes <= WF_TARGET_BYTES))
		return false;
	if (unlikely(type->long_double) && peer->traffic.flow->foreign_long_double) {
		wf_refuse(node, qp, WF_CAUSE_FOREIGN_FORMAT, 0);
		return true;
	}

	const uint8_t *values = record->body + WF_TARGET_BYTES;
	uint32_t bytes = (record->body_bytes - WF_TARGET_BYTES) >> wf_atomic_compares(op);
	uint8_t unwanted[WEFT_MAX_ATOMIC_BYTES];
	uint8_t *old = unwanted;
	uint8_t *where;

	if (unlikely(op == WEFT_ATOMIC_READ))
		bytes = bytes == 4 ? wf_load32(values) : 0;
	if (unlikely(bytes - 1 >= WEFT_MAX_ATOMIC_BYTES || (bytes & (type->bytes - 1U)) != 0))
		return false;
	if (!wf_target_check(node, qp, record->body, bytes, WEFT_ACCESS_ATOMIC, &where))
		return true;
	if (unlikely((uintptr_t)where & (type->align_bytes - 1U))) {
		wf_refuse(node, qp, WF_CAUSE_MISALIGNED, 0);
		return true;
	}
	if (record->flags & WF_RECORD_FETCH)
		old = wf_result_start(node, peer, qp, bytes);
	if (likely(old != NULL)) {
		wf_apply_atomic(type, op, where, values, bytes, old);
		qp->executed++;
	}
	return true;
}

#endif
