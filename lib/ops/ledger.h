/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The application's side of a channel: it checks requests and counts what is outstanding, so that
 * whatever it admits finds a work entry in the engine and a slot for its completion.
 */
#ifndef WF_LEDGER_H
#define WF_LEDGER_H

#include <errno.h>

#include "base/bytes.h"
#include "base/counter.h"
#include "ops/atomic.h"
#include "ops/ring.h"
#include "transform/swap.h"

/* A handle: the QP's id, then what names its channel, then the id's generation. */
#define WF_HANDLE_ID_MASK UINT64_C(0xffffff)
#define WF_HANDLE_CHANNEL_MASK (UINT64_C(0xffffff) << 24)
enum {
	WF_HANDLE_GENERATION_SHIFT = 48
};

/* Which depth a completion counts against. It travels in reserved[1]. */
enum wf_budget {
	WF_BUDGET_REQUEST,
	WF_BUDGET_RECEIVE,
	WF_BUDGET_ARRIVAL,
};

/* What a request points to that has to outlive the call that posts it. */
union wf_captured {
	struct iovec iov[WEFT_MAX_IOV];
	uint8_t bytes[WEFT_MAX_INLINE_BYTES];
};

struct wf_tally {
	_Atomic uint16_t count;
};

/* What each side of a channel tells the other. Neither reads it until its own count runs low. */
struct wf_tallies {
	/* The engine's: quiet requests that ended with no completion, in all and for each QP. */
	_Alignas(WF_CACHE_LINE) _Atomic uint32_t quiet;
	struct wf_tally *quiet_by_qp;
	/* The application's. */
	_Alignas(WF_CACHE_LINE) _Atomic uint32_t arrivals_polled;
};

/* Owned by the channel's thread. */
struct wf_ledger {
	struct wf_ring completions;
	uint64_t channel_bits;
	uint32_t max_qp_id;
	uint32_t requests; /* Posted, less those polled and quiet_seen. */
	uint32_t receives;
	uint32_t request_depth;
	uint32_t receive_depth;
	uint32_t quiet_seen;
	uint16_t *requests_by_qp; /* Posted less polled; the quiet ones are still in it. */
	struct wf_tallies *tallies;
};

/* The length of a valid request, or weft_post()'s error. */
int64_t wf_request_check(const struct weft_request *request);
/* May the QP have another request, now that the channel seems half full? */
bool wf_ledger_has_share(struct wf_ledger *ledger, uint32_t qp_id);
/* As weft_post(), into a ring that an engine consumes. captured has room for each of its slots. */
int wf_ledger_post(struct wf_ledger *ledger, struct wf_ring *ring, union wf_captured *captured,
		   const struct weft_request *requests, int count);
void wf_request_capture_fully(struct weft_request *request, union wf_captured *captured);

/* The flags that a plain request may have. MPI's short messages have all of a tagged send's. */
WF_INLINE unsigned wf_plain_flags(unsigned op)
{
	if (op == WEFT_OP_SEND_TAGGED)
		return WEFT_QUIET | WEFT_MORE | WEFT_INLINE | WEFT_IMMEDIATE;
	if (op == WEFT_OP_RECV)
		return WEFT_TRUNCATE;
	if (op == WEFT_OP_RECV_TAGGED)
		return 0;
	return op == WEFT_OP_READ ? WEFT_QUIET : WEFT_QUIET | WEFT_MORE;
}

WF_INLINE bool wf_plain_is_inline(const struct weft_request *request, unsigned op)
{
	return request->flags & wf_plain_flags(op) & WEFT_INLINE;
}

/*
 * Is it a valid request of the commonest form: one buffer, and few flags? The paths that take
 * `plain` are compiled once more for these, without all that they can't need.
 */
WF_INLINE bool wf_request_is_plain(const struct weft_request *request, unsigned op)
{
	return request->op == op &&
	       likely(((request->flags & ~wf_plain_flags(op)) | request->iov_count) == 0) &&
	       likely(request->buffer != NULL) &&
	       likely(request->length_bytes <= (wf_plain_is_inline(request, op)
							? WEFT_MAX_INLINE_BYTES
							: WEFT_MAX_MESSAGE_BYTES));
}

WF_INLINE bool wf_ledger_owns(const struct wf_ledger *ledger, weft_qp qp)
{
	return (qp & (WF_HANDLE_CHANNEL_MASK | WF_HANDLE_ID_MASK)) - ledger->channel_bits <=
	       ledger->max_qp_id;
}

WF_INLINE bool wf_op_receives(unsigned op)
{
	return op >= WEFT_OP_RECV;
}

/* Count a valid request. Returns 0, or weft_post()'s error. */
WF_INLINE int wf_ledger_admit(struct wf_ledger *ledger, weft_qp qp, unsigned op)
{
	const uint32_t qp_id = qp & WF_HANDLE_ID_MASK;

	if (unlikely(!wf_ledger_owns(ledger, qp)))
		return -EBADF;
	if (wf_op_receives(op)) {
		if (unlikely(ledger->receives == ledger->receive_depth))
			return -EAGAIN;
		ledger->receives++;
	} else {
		if (unlikely(2 * ledger->requests >= ledger->request_depth) &&
		    !wf_ledger_has_share(ledger, qp_id))
			return -EAGAIN;
		ledger->requests++;
		ledger->requests_by_qp[qp_id]++;
	}
	return 0;
}

WF_INLINE bool wf_request_needs_capture(const struct weft_request *request)
{
	return request->flags & (WEFT_INLINE | WF_SWAPS) || request->iov_count != 0 ||
	       request->op == WEFT_OP_ATOMIC;
}

/*
 * Copy what an admitted request may not point to once its post returns, and point it at the
 * copy. Its length_bytes must be the checked one.
 */
WF_INLINE void wf_request_capture(struct weft_request *request, union wf_captured *captured)
{
	if (request->op == WEFT_OP_ATOMIC) {
		uint8_t *compare = captured->bytes + sizeof(*captured) / 2;

		if (unlikely(request->length_bytes > sizeof(*captured) / 2 ||
			     request->atomic_op == WEFT_ATOMIC_READ))
			return;
		wf_copy(captured->bytes, request->operand, request->length_bytes);
		request->operand = captured->bytes;
		if (wf_atomic_compares(request->atomic_op)) {
			wf_copy(compare, request->compare, request->length_bytes);
			request->compare = compare;
		}
	} else if (likely((request->iov_count | (request->flags & WF_SWAPS)) == 0)) {
		wf_copy(captured->bytes, request->source, request->length_bytes);
		request->source = captured->bytes;
	} else {
		wf_request_capture_fully(request, captured);
	}
}

/*
 * Take up to max completions out of the ring, and give back what they had reserved. With `known`,
 * the caller vouches that there are that many.
 */
WF_INLINE int wf_ledger_collect(struct wf_ledger *ledger, struct weft_completion *completions,
				int max, bool known)
{
	struct wf_ring ring = ledger->completions;
	uint32_t requests = 0;
	uint32_t arrivals = 0;
	int count = 0;

	for (; count < max && (known || wf_ring_has_next(&ring)); count++, ring.position++) {
		const struct weft_completion *completion = &wf_ring_next(&ring)->completion;
		const unsigned budget = completion->reserved[1] & WF_RING_USER_MASK;

		completions[count] = *completion;
		if (budget == WF_BUDGET_REQUEST) {
			ledger->requests_by_qp[completion->qp & WF_HANDLE_ID_MASK]--;
			requests++;
		}
		arrivals += budget == WF_BUDGET_ARRIVAL;
	}
	if (count == 0)
		return 0;
	ledger->completions.position = ring.position;
	ledger->requests -= requests;
	ledger->receives -= (uint32_t)count - requests - arrivals;
	if (arrivals != 0) {
		_Atomic uint32_t *polled = &ledger->tallies->arrivals_polled;

		/* Pairs with the engine's acquire before it writes those slots again. */
		atomic_store_explicit(polled,
				      atomic_load_explicit(polled, memory_order_relaxed) + arrivals,
				      memory_order_release);
	}
	return count;
}

#endif
