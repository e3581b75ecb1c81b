/* SPDX-License-Identifier: BSD-3-Clause */

/* Refusing requests, and landing the sends and writes that have options or several records. */
#include "ops/target.h"

#include "ops/close.h"
#include "ops/tags.h"

enum {
	ARRIVAL_FLAGS = WF_RECORD_IMMEDIATE | WF_RECORD_INVALIDATE,
	/* More than a core's own caches hold. */
	LARGE_REGION_BYTES = 4 << 20,
};

void wf_refuse(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause, uint32_t wants)
{
	qp->cause = (uint8_t)cause;
	wf_count(&node->flows.stats.refusals, 1);
	wf_qp_owe_refusal(node, qp, 0, WF_QP_DISCARDING | WF_QP_OWES_REFUSE | wants);
}

void wf_debt_paid(struct wf_node *node, struct wf_qp *qp, enum wf_qp_flags debt)
{
	const bool has_receive = qp->flags & WF_QP_WANTS_RECEIVE && wf_receive_awaits(node, qp);

	wf_qp_change(node, qp, debt | (has_receive ? WF_QP_WANTS_RECEIVE : 0),
		     has_receive ? WF_QP_OWES_RESUME : 0);
}

bool wf_restart(struct wf_node *node, struct wf_qp *qp)
{
	/* The peer can't be answering a refusal that it has not been sent. */
	if (qp->flags & WF_QP_OWES_REFUSE)
		return false;
	wf_qp_change(node, qp, WF_QP_DISCARDING | WF_QP_PARTLY | WF_QP_WANTS | WF_QP_OWES_RESUME,
		     0);
	return true;
}

static void finish_send(struct wf_node *node, const struct wf_qp *qp,
			const struct wf_inbound *inbound)
{
	struct wf_client *client = wf_client_of(node, qp);
	struct wf_work *receive = inbound->receive;

	if (inbound->flags & WF_RECORD_INVALIDATE) {
		struct wf_binding *binding = wf_qp_binding(node, qp, inbound->key);

		if (binding != NULL)
			wf_unbind(&client->bindings, binding);
	}

	const struct weft_request *request = &receive->request;
	const bool multi = request->op == WEFT_OP_RECV_MULTI;
	uint8_t *buffer = request->iov_count == 0 ? request->buffer : NULL;

	wf_complete(node, client, request->id, wf_handle_of(client, qp, wf_qp_id(node, qp)),
		    qp->context, multi ? WEFT_OP_RECV : request->op, inbound->total_bytes,
		    &(struct wf_landing){
			    .buffer = inbound->addr != 0 ? buffer + inbound->addr : buffer,
			    .immediate = inbound->immediate,
			    .tag = request->op == WEFT_OP_RECV_TAGGED ? request->tag : 0,
			    .invalidated = (uint32_t)inbound->key,
			    .flags = inbound->flags | (multi ? WEFT_MULTI : 0),
			    .is_cut = wf_inbound_kept_bytes(inbound) < inbound->total_bytes,
		    },
		    multi ? WF_BUDGET_ARRIVAL : WF_BUDGET_RECEIVE);
	receive->fillers--;
	wf_receive_release(node, receive);
}

static void finish_write(struct wf_node *node, const struct wf_qp *qp,
			 const struct wf_inbound *inbound, uint8_t *start)
{
	struct wf_client *client = wf_client_of(node, qp);

	if (inbound->flags & WF_RECORD_IMMEDIATE)
		wf_complete(node, client, 0, wf_handle_of(client, qp, wf_qp_id(node, qp)),
			    qp->context, WEFT_EVENT_WRITTEN, inbound->total_bytes,
			    &(struct wf_landing){
				    .buffer = start,
				    .immediate = inbound->immediate,
				    .flags = WEFT_IMMEDIATE,
			    },
			    WF_BUDGET_ARRIVAL);
}

/* Write the next bytes at `to`. A word that a record cuts in two lands with its second part. */
WF_INLINE void land_write(struct wf_inbound *inbound, uint8_t *to, const uint8_t *from,
			  uint32_t bytes, bool is_last)
{
	if (unlikely(inbound->carry_bytes != 0)) {
		const uint32_t joined = WF_MIN(bytes, 8U - inbound->carry_bytes);
		uint8_t *word = to - inbound->carry_bytes;

		memcpy(inbound->carry + inbound->carry_bytes, from, joined);
		inbound->carry_bytes = (uint8_t)(inbound->carry_bytes + joined);
		if (inbound->carry_bytes < 8 && !is_last)
			return;
		wf_copy_to_shared(word, inbound->carry, inbound->carry_bytes);
		inbound->carry_bytes = 0;
		to += joined;
		from += joined;
		bytes -= joined;
	}

	const uint32_t cut = (uintptr_t)(to + bytes) % 8;

	if (unlikely(cut != 0) && !is_last && cut <= bytes) {
		bytes -= cut;
		memcpy(inbound->carry, from + bytes, cut);
		inbound->carry_bytes = (uint8_t)cut;
	}
	wf_copy_to_shared(to, from, bytes);
}

static void stop_receiving(struct wf_node *node, struct wf_qp *qp)
{
	qp->flags &= ~(uint32_t)WF_QP_RECEIVING;
	wf_busy_unhold(node, qp, WF_HOLD_INBOUND);
}

void wf_inbound_end(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause)
{
	if (!(qp->flags & WF_QP_RECEIVING))
		return;

	const struct wf_inbound *inbound = &wf_busy_of(node, qp)->inbound;

	if (inbound->receive != NULL)
		wf_receive_abandon(node, qp, inbound->receive, cause);
	else if (inbound->stored != NULL)
		wf_stored_free(wf_client_of(node, qp)->tags, inbound->stored);
	else if (inbound->flags & WF_RECORD_IMMEDIATE)
		wf_client_of(node, qp)->arrivals--;
	qp->flags |= WF_QP_PARTLY;
	stop_receiving(node, qp);
}

bool wf_execute_more(struct wf_node *node, struct wf_qp *qp, const uint8_t *payload, uint32_t bytes)
{
	struct wf_inbound *inbound = &wf_busy_of(node, qp)->inbound;
	const uint32_t offset = inbound->done_bytes;
	const bool is_last = bytes == inbound->total_bytes - offset;

	if (unlikely(bytes > inbound->total_bytes - offset))
		return false;
	inbound->done_bytes += bytes;
	if (inbound->receive != NULL) {
		const uint32_t kept_bytes = wf_inbound_kept_bytes(inbound);

		if (offset < kept_bytes)
			wf_scatter(&inbound->receive->request, inbound->addr + offset, payload,
				   WF_MIN(bytes, kept_bytes - offset));
		if (!is_last)
			return true;
		finish_send(node, qp, inbound);
	} else if (inbound->stored != NULL) {
		wf_stored_write(inbound->stored, offset, payload, bytes);
		if (!is_last)
			return true;
		wf_tagged_arrived(node, inbound->stored);
	} else {
		uint8_t *start;
		const enum wf_cause cause =
			wf_grant_check(wf_qp_grant(node, qp, inbound->key), inbound->addr,
				       inbound->total_bytes, WEFT_ACCESS_WRITE, &start);

		if (unlikely(cause != WF_CAUSE_NONE)) {
			wf_inbound_end(node, qp, cause);
			wf_refuse(node, qp, cause, 0);
			wf_drain_check(node, qp);
			return true;
		}
		land_write(inbound, start + offset, payload, bytes, is_last);
		if (!is_last)
			return true;
		finish_write(node, qp, inbound, start);
	}
	qp->executed++;
	stop_receiving(node, qp);
	wf_drain_check(node, qp);
	return true;
}

bool wf_start_receiving(struct wf_node *node, struct wf_qp *qp, const struct wf_record *record,
			const struct wf_options *options, struct wf_work *receive, uint64_t key,
			uint64_t addr)
{
	wf_busy_hold(node, qp, WF_HOLD_INBOUND)->inbound = (struct wf_inbound){
		.receive = receive,
		.key = key,
		.addr = addr,
		.immediate = options->immediate,
		.total_bytes = options->total_bytes,
		.flags = record->flags & ARRIVAL_FLAGS,
	};
	qp->flags |= WF_QP_RECEIVING;
	return wf_execute_more(node, qp, record->body, record->body_bytes);
}

bool wf_execute_send(struct wf_node *node, struct wf_qp *qp, struct wf_record record)
{
	struct wf_options options;
	struct wf_claim claim;

	if (!wf_options_decode(&record, &options) || options.total_bytes > WEFT_MAX_MESSAGE_BYTES)
		return false;
	if (record.flags & (WF_RECORD_TAGGED | WF_RECORD_ANNOUNCE))
		return wf_tagged_arrive(node, qp, &record, &options);
	if (record.flags & WF_RECORD_INVALIDATE &&
	    wf_qp_binding(node, qp, options.bound_key) == NULL) {
		wf_refuse(node, qp, WF_CAUSE_BAD_KEY, 0);
		return true;
	}

	const uint32_t lacks = wf_receive_claim(node, qp, options.total_bytes, &claim);

	if (lacks == 0)
		return wf_start_receiving(node, qp, &record, &options, claim.receive,
					  options.bound_key, claim.offset);
	/* Looking for room may have released its last receive. */
	if (qp->busy_id != 0)
		wf_busy_return(node, wf_busy_of(node, qp));
	if (lacks == WF_QP_HALTED)
		wf_refuse(node, qp, WF_CAUSE_TOO_LONG, 0);
	else
		wf_refuse(node, qp, WF_CAUSE_WAIT, lacks);
	return true;
}

bool wf_execute_any_write(struct wf_node *node, struct wf_qp *qp, struct wf_record record)
{
	const uint8_t *target = record.body;
	struct wf_options options;
	uint8_t *start;

	record.body += WF_TARGET_BYTES;
	record.body_bytes -= WF_TARGET_BYTES;
	if (record.flags & (WF_RECORD_TAGGED | WF_RECORD_ANNOUNCE) ||
	    !wf_options_decode(&record, &options) || options.total_bytes > WEFT_MAX_MESSAGE_BYTES)
		return false;
	if (!wf_target_check(node, qp, target, options.total_bytes, WEFT_ACCESS_WRITE, &start))
		return true;
	if (record.flags & WF_RECORD_IMMEDIATE && !wf_arrival_reserve(wf_client_of(node, qp))) {
		wf_refuse(node, qp, WF_CAUSE_WAIT, WF_QP_WANTS_ARRIVAL);
		return true;
	}
	return wf_start_receiving(node, qp, &record, &options, NULL, wf_load64(target),
				  wf_load64(target + 8));
}

WF_NOINLINE void wf_targets_prefetch(const struct wf_node *node, const uint8_t *at,
				     const uint8_t *end)
{
	const uint64_t key = wf_load64(at + WF_RECORD_HEADER_BYTES);
	const struct wf_grant *grant = wf_region_find(node->regions, key);
	struct wf_record record;

	if (wf_key_is_bound(key) || grant == NULL || grant->bytes < LARGE_REGION_BYTES)
		return;
	for (; wf_record_decode(at, end, &record) && wf_record_has_target(&record);
	     at = record.body + record.body_bytes) {
		const uint64_t offset = wf_load64(record.body + 8) - grant->first_addr;

		if (wf_load64(record.body) == key && offset < grant->bytes)
			__builtin_prefetch(grant->base + offset);
	}
}
