/* SPDX-License-Identifier: BSD-3-Clause */

/* Checking requests, each QP's share of a channel, and posting into a ring. */
#include "ops/ledger.h"

#include "ops/scatter.h"

static int64_t check_atomic(const struct weft_request *request)
{
	if (request->atomic_op >= WEFT_ATOMIC_OP_COUNT ||
	    request->atomic_type >= WEFT_ATOMIC_TYPE_COUNT)
		return -EINVAL;

	const struct wf_atomic_type *type = &wf_atomic_types[request->atomic_type];

	if (type->ops[request->atomic_op] == NULL)
		return -EOPNOTSUPP;
	if (request->length_bytes == 0 || (request->length_bytes & (type->bytes - 1U)) != 0)
		return -EINVAL;
	if (request->length_bytes > WEFT_MAX_ATOMIC_BYTES)
		return -EMSGSIZE;
	if (request->atomic_op == WEFT_ATOMIC_READ ? request->buffer == NULL
						   : request->operand == NULL)
		return -EINVAL;
	if (wf_atomic_compares(request->atomic_op) && request->compare == NULL)
		return -EINVAL;
	return request->length_bytes;
}

static int64_t check_buffers(const struct weft_request *request)
{
	if (request->iov_count == 0)
		return request->buffer == NULL && request->length_bytes != 0
			       ? -EINVAL
			       : (int64_t)request->length_bytes;
	if (request->iov_count > WEFT_MAX_IOV || request->iov == NULL ||
	    request->op == WEFT_OP_RECV_MULTI)
		return -EINVAL;

	int64_t length = 0;

	for (unsigned i = 0; i < request->iov_count; i++) {
		const struct iovec *entry = &request->iov[i];

		if (entry->iov_base == NULL && entry->iov_len != 0)
			return -EINVAL;
		if (entry->iov_len > WEFT_MAX_MESSAGE_BYTES)
			return -EMSGSIZE;
		length += (int64_t)entry->iov_len;
	}
	return length;
}

int64_t wf_request_check(const struct weft_request *request)
{
	static const uint8_t flags_taken[WEFT_OP_CLAIM + 1] = {
		[WEFT_OP_SEND] = WEFT_QUIET | WEFT_MORE | WEFT_INLINE | WEFT_IMMEDIATE |
				 WEFT_INVALIDATE | WF_SWAPS,
		[WEFT_OP_WRITE] = WEFT_QUIET | WEFT_MORE | WEFT_INLINE | WEFT_IMMEDIATE | WF_SWAPS,
		[WEFT_OP_READ] = WEFT_QUIET | WEFT_RELAXED | WF_SWAPS,
		[WEFT_OP_ATOMIC] = WEFT_QUIET | WEFT_MORE,
		[WEFT_OP_SEND_TAGGED] =
			WEFT_QUIET | WEFT_MORE | WEFT_INLINE | WEFT_IMMEDIATE | WF_SWAPS,
		[WEFT_OP_INVALIDATE] = WEFT_QUIET,
		[WEFT_OP_RECV] = WEFT_TRUNCATE,
		[WEFT_OP_RECV_MULTI] = WEFT_TRUNCATE,
	};

	if (request->op >= WF_COUNT_OF(flags_taken) || request->flags & ~flags_taken[request->op])
		return -EINVAL;
	if (request->op == WEFT_OP_ATOMIC)
		return check_atomic(request);
	if (request->op == WEFT_OP_INVALIDATE || request->op >= WEFT_OP_PEEK)
		return request->iov_count == 0 ? 0 : -EINVAL;

	const int64_t length = check_buffers(request);

	if (length >
	    (request->flags & WEFT_INLINE ? WEFT_MAX_INLINE_BYTES : WEFT_MAX_MESSAGE_BYTES))
		return -EMSGSIZE;
	if (unlikely(request->flags & WF_SWAPS) && length >= 0 &&
	    (length & (wf_swap_element_bytes(request->flags) - 1)) != 0)
		return -EINVAL;
	return length;
}

void wf_request_capture_fully(struct weft_request *request, union wf_captured *captured)
{
	const struct iovec whole = {request->buffer, request->length_bytes};
	struct weft_request listed = *request;

	/* Only the copies that take a list know how to swap. */
	if (listed.iov_count == 0) {
		listed.iov = &whole;
		listed.iov_count = 1;
	}
	if (request->flags & WEFT_INLINE) {
		wf_gather_list(captured->bytes, &listed, 0, listed.length_bytes);
		request->source = captured->bytes;
		request->iov_count = 0;
		request->flags &= (uint8_t)~WF_SWAPS;
	} else {
		memcpy(captured->iov, listed.iov, listed.iov_count * sizeof(*listed.iov));
		request->iov = captured->iov;
		request->iov_count = listed.iov_count;
	}
}

bool wf_ledger_has_share(struct wf_ledger *ledger, uint32_t qp_id)
{
	/* Pairs with the engine's release: it is done with the ring slots of these requests. */
	const uint32_t quiet = atomic_load_explicit(&ledger->tallies->quiet, memory_order_acquire);
	/* Relaxed: a stale value only makes the QP seem fuller. */
	const uint16_t held =
		(uint16_t)(ledger->requests_by_qp[qp_id] -
			   atomic_load_explicit(&ledger->tallies->quiet_by_qp[qp_id].count,
						memory_order_relaxed));

	ledger->requests -= quiet - ledger->quiet_seen;
	ledger->quiet_seen = quiet;
	return held < ledger->request_depth - ledger->requests;
}

WF_INLINE void push(struct wf_ring *ring, const struct weft_request *request)
{
	union wf_slot *slot = wf_ring_blank(ring);
	uint64_t last_word;

	memcpy(slot, request, offsetof(union wf_slot, words[7]));
	memcpy(&last_word, &request->length_bytes, sizeof(last_word));
	wf_ring_push(ring, slot, last_word & ~WF_RING_BITS);
}

static WF_NOINLINE int post_any_to_ring(struct wf_ledger *ledger, struct wf_ring *ring,
					union wf_captured *captured, struct weft_request request)
{
	const int64_t length = wf_request_check(&request);
	const int error =
		length < 0 ? (int)length : wf_ledger_admit(ledger, request.qp, request.op);

	if (error != 0)
		return error;
	request.length_bytes = (uint32_t)length;
	if (wf_request_needs_capture(&request))
		wf_request_capture(&request, &captured[ring->position & ring->mask]);
	push(ring, &request);
	return 0;
}

WF_INLINE int post_to_ring(struct wf_ledger *ledger, struct wf_ring *ring,
			   union wf_captured *captured, const struct weft_request *request)
{
	const unsigned op = request->op;

	if ((op > WEFT_OP_READ && op != WEFT_OP_RECV) || !wf_request_is_plain(request, op))
		return post_any_to_ring(ledger, ring, captured, *request);

	const int error = wf_ledger_admit(ledger, request->qp, op);

	if (likely(error == 0))
		push(ring, request);
	return error;
}

int wf_ledger_post(struct wf_ledger *ledger, struct wf_ring *ring, union wf_captured *captured,
		   const struct weft_request *requests, int count)
{
	int posted = 0;
	int error = 0;

	wf_ring_start_batch(ring, (uint32_t)count);
	for (; posted < count; posted++) {
		error = post_to_ring(ledger, ring, captured, &requests[posted]);
		if (unlikely(error != 0))
			break;
	}
	wf_ring_commit(ring);
	return posted != 0 ? posted : error;
}
