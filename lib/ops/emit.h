/* SPDX-License-Identifier: BSD-3-Clause */

/* Turning a QP's requests into records. A post and the transmit loop both come through here. */
#ifndef WF_EMIT_H
#define WF_EMIT_H

#include "ops/qp.h"
#include "ops/scatter.h"
#include "ops/tags.h"
#include "wire/record.h"

enum {
	/* Long reads that one QP has outstanding. */
	WF_MAX_LONG_READS = 256,
	/* Requests that a refused QP starts at first. Each that completes allows one more. */
	WF_THROTTLE_REQUESTS = 8,
};

_Static_assert((int)WEFT_IMMEDIATE == (int)WF_RECORD_IMMEDIATE &&
		       (int)WEFT_INVALIDATE == (int)WF_RECORD_INVALIDATE,
	       "these flags pass from request to record to completion as they are");

/* Write as much of a send or write as the flow has room for, when that is not all of it. */
bool wf_emit_part(struct wf_node *node, struct wf_peer *peer, struct wf_work *work);
/* Put payload at the end of the record that the segment's cursor has just passed. */
void wf_emit_payload(const struct wf_node *node, struct wf_traffic *traffic,
		     const struct weft_request *request, uint32_t offset, uint32_t bytes);
/* Is a QP with long reads outstanding, or a throttled one, free to start its next request? */
bool wf_may_start_behind(const struct wf_busy *busy);

/* The record flags of a send or a write. */
WF_INLINE uint32_t wf_message_flags(unsigned op, unsigned request_flags)
{
	return (request_flags & (WEFT_IMMEDIATE | WEFT_INVALIDATE)) |
	       (op == WEFT_OP_SEND_TAGGED ? WF_RECORD_TAGGED : 0);
}

WF_INLINE bool wf_work_fetches(const struct wf_work *work)
{
	return work->request.op == WEFT_OP_READ ||
	       (work->request.op == WEFT_OP_ATOMIC && work->request.buffer != NULL);
}

/* Could the request at the QP's cursor be sent, given room? */
WF_INLINE bool wf_may_send(const struct wf_qp *qp, const struct wf_busy *busy)
{
	if (likely(!(qp->flags & (WF_QP_BLOCKED | WF_QP_THROTTLED)) && busy->long_reads == 0))
		return true;
	return !(qp->flags & WF_QP_BLOCKED) && wf_may_start_behind(busy);
}

/* Number a request, and write its first record's header. Returns where the body goes. */
WF_INLINE uint8_t *wf_emit_start(struct wf_peer *peer, struct wf_qp *qp, struct wf_work *work,
				 const struct weft_request *request, enum wf_record_type type,
				 uint32_t flags, uint32_t body_bytes)
{
	uint8_t *at = peer->traffic.cursor;

	if (unlikely(qp->flags & WF_QP_RESTART)) {
		qp->flags &= ~(uint32_t)WF_QP_RESTART;
		flags |= WF_RECORD_RESTART;
	}
	work->number = qp->started++;
	peer->traffic.cursor = at + WF_RECORD_HEADER_BYTES + body_bytes;
	at = wf_record_encode(at, type, qp->remote_id, flags, body_bytes);
	if (type == WF_RECORD_SEND)
		return at;
	wf_store64(at, request->key);
	wf_store64(at + 8, request->remote_addr);
	return at + WF_TARGET_BYTES;
}

/* The request's last record is in the newest segment, whose acknowledgement will end it. */
WF_INLINE void wf_await_ack(struct wf_peer *peer, struct wf_work *work)
{
	work->state = WF_WORK_UNACKED;
	work->seq = peer->traffic.newest->seq;
	wf_list_append(&peer->unacked, &work->link);
}

WF_INLINE void wf_await_result(struct wf_busy *busy, struct wf_work *work)
{
	work->state = WF_WORK_AWAITING;
	wf_list_append(&busy->awaiting, &work->link);
}

/* The bytes of a send's or write's first record that precede its payload. */
WF_INLINE uint32_t wf_lead_bytes(enum wf_record_type type, uint32_t flags)
{
	return (type == WF_RECORD_WRITE ? WF_TARGET_BYTES : 0) + wf_options_bytes(flags);
}

/* Start a send or write with a record of this much payload. Returns where that goes. */
WF_INLINE uint8_t *wf_emit_lead(struct wf_peer *peer, struct wf_qp *qp, struct wf_work *work,
				const struct weft_request *request, enum wf_record_type type,
				uint32_t flags, uint32_t payload_bytes)
{
	uint8_t *at = wf_emit_start(peer, qp, work, request, type, flags,
				    wf_lead_bytes(type, flags) + payload_bytes);

	/* A key that can't be a bound one must not pass for another when it is cut short. */
	return wf_options_encode(
		at, flags,
		&(struct wf_options){
			.total_bytes = request->length_bytes,
			.bound_key = wf_key_is_bound(request->key) ? (uint32_t)request->key : 0,
			.immediate = request->immediate,
			.tag = request->tag,
		});
}

WF_INLINE bool wf_emit_message(struct wf_node *node, struct wf_peer *peer, struct wf_qp *qp,
			       struct wf_work *work, const struct weft_request *request,
			       unsigned op, bool plain)
{
	const enum wf_record_type type = op == WEFT_OP_WRITE ? WF_RECORD_WRITE : WF_RECORD_SEND;
	const uint32_t flags =
		wf_message_flags(op, request->flags & (plain ? wf_plain_flags(op) : ~0U));
	const uint32_t length = request->length_bytes;
	const uint32_t bytes = WF_RECORD_HEADER_BYTES + wf_lead_bytes(type, flags) + length;

	if (!plain &&
	    (work->state != WF_WORK_QUEUED || (length > WF_SHORT_READ_BYTES && node->compresses)))
		return wf_emit_part(node, peer, work);
	if (unlikely(bytes > wf_flow_room(&peer->traffic))) {
		/* A short one is not worth cutting in two. */
		if (length > WF_SHORT_READ_BYTES)
			return wf_emit_part(node, peer, work);
		if (!wf_flow_extend(&node->flows, &peer->traffic, WF_IN_WINDOW))
			return false;
	}

	uint8_t *payload = wf_emit_lead(peer, qp, work, request, type, flags, length);

	wf_await_ack(peer, work);
	if (plain)
		wf_copy(payload, request->source, length);
	else
		wf_gather(payload, request, 0, length);
	return true;
}

WF_INLINE bool wf_emit_read(struct wf_node *node, struct wf_peer *peer, struct wf_qp *qp,
			    struct wf_busy *busy, struct wf_work *work,
			    const struct weft_request *request)
{
	enum {
		BODY_BYTES = WF_TARGET_BYTES + 4
	};
	const uint32_t length = request->length_bytes;

	if (!wf_flow_reserve(&node->flows, &peer->traffic, WF_RECORD_HEADER_BYTES + BODY_BYTES,
			     WF_IN_WINDOW))
		return false;
	/* A short read behind a long one has to wait its turn at the target too. */
	work->is_long = length > WF_SHORT_READ_BYTES || busy->long_reads != 0;
	if (work->is_long) {
		busy->long_reads++;
		busy->barriers += !(request->flags & WEFT_RELAXED);
	}
	wf_store32(wf_emit_start(peer, qp, work, request, WF_RECORD_READ,
				 work->is_long ? WF_RECORD_LONG : 0, BODY_BYTES),
		   length);
	wf_await_result(busy, work);
	return true;
}

WF_INLINE bool wf_emit_atomic(struct wf_node *node, struct wf_peer *peer, struct wf_qp *qp,
			      struct wf_busy *busy, struct wf_work *work,
			      const struct weft_request *request)
{
	const unsigned op = request->atomic_op;
	const uint32_t length = request->length_bytes;
	const uint32_t bytes = op == WEFT_ATOMIC_READ ? 4 : length << wf_atomic_compares(op);
	const uint32_t flags = wf_atomic_detail(op, request->atomic_type)
				       << WF_RECORD_DETAIL_SHIFT |
			       (request->buffer != NULL ? WF_RECORD_FETCH : 0);

	if (!wf_flow_reserve(&node->flows, &peer->traffic,
			     WF_RECORD_HEADER_BYTES + WF_TARGET_BYTES + bytes, WF_IN_WINDOW))
		return false;

	uint8_t *at = wf_emit_start(peer, qp, work, request, WF_RECORD_ATOMIC, flags,
				    WF_TARGET_BYTES + bytes);

	if (op == WEFT_ATOMIC_READ) {
		wf_store32(at, length);
	} else {
		wf_copy(at, request->operand, length);
		if (wf_atomic_compares(op))
			wf_copy(at + length, request->compare, length);
		wf_atomic_convert(&wf_atomic_types[request->atomic_type], at, bytes);
	}
	if (flags & WF_RECORD_FETCH)
		wf_await_result(busy, work);
	else
		wf_await_ack(peer, work);
	return true;
}

/*
 * Write a request's next record. Returns false if the flow has no room for one. A plain request
 * has not started, and is read from where it was posted rather than from its fresh copy.
 */
WF_INLINE bool wf_emit(struct wf_node *node, struct wf_peer *peer, struct wf_qp *qp,
		       struct wf_busy *busy, struct wf_work *work,
		       const struct weft_request *request, unsigned op, bool plain)
{
	if (op == WEFT_OP_SEND_TAGGED &&
	    (work->is_long || request->length_bytes > WEFT_MAX_EAGER_BYTES))
		return wf_announce(node, peer, work);
	if (op == WEFT_OP_SEND || op == WEFT_OP_SEND_TAGGED)
		return wf_emit_message(node, peer, qp, work, request, op, plain);
	if (op == WEFT_OP_WRITE)
		return wf_emit_message(node, peer, qp, work, request, WEFT_OP_WRITE, plain);
	if (op == WEFT_OP_READ)
		return wf_emit_read(node, peer, qp, busy, work, request);
	return wf_emit_atomic(node, peer, qp, busy, work, request);
}

#endif
