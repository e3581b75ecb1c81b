/* SPDX-License-Identifier: BSD-3-Clause */

/* Writing completions and events into a channel's ring. */
#ifndef WF_COMPLETE_H
#define WF_COMPLETE_H

#include "ops/qp.h"

/* Fail a request or receive that may have no work entry, or no QP any more. */
void wf_complete_failed(struct wf_node *node, struct wf_client *client, const struct wf_qp *qp,
			const struct weft_request *request, enum wf_cause cause,
			bool maybe_executed);

/* Report an event that no QP has to remember. Its completion has been reserved. */
void wf_complete_event(struct wf_node *node, struct wf_client *client, const struct wf_qp *qp,
		       enum weft_op event, enum wf_cause cause);

/* Owe the application an event, and deliver it now if there is room. This may free the QP. */
void wf_tell(struct wf_node *node, struct wf_qp *qp, enum wf_qp_flags event);
/* Deliver the events that the client is owed, as far as there is room. */
void wf_tell_owed(struct wf_node *node, struct wf_client *client);

/* A completion's last word: its status, operation, flags, cause and budget. */
WF_INLINE uint64_t wf_completion_word(int32_t status, unsigned op, unsigned flags,
				      enum wf_cause cause, enum wf_budget budget)
{
	const uint32_t bytes = htole32(op | flags << 8 | (unsigned)cause << 16 | budget << 24);

	return BYTE_ORDER == LITTLE_ENDIAN ? (uint32_t)status | (uint64_t)bytes << 32
					   : (uint64_t)(uint32_t)status << 32 | bytes;
}

/* What only an arrival's completion has. */
struct wf_landing {
	void *buffer;
	uint64_t immediate;
	uint64_t tag;
	uint32_t invalidated; /* Or a claim. */
	uint32_t flags;
	bool is_cut; /* The buffer took only the start of the message. */
};

/* Write a success, or a message that was cut short, into a ring, where its slot has been reserved
 * from that budget. */
WF_INLINE void wf_completion_write(struct wf_ring *ring, uint64_t id, weft_qp handle, void *context,
				   unsigned op, uint32_t length_bytes,
				   const struct wf_landing *landing, enum wf_budget budget)
{
	union wf_slot *slot = wf_ring_blank(ring);
	struct weft_completion *completion = &slot->completion;

	completion->id = id;
	completion->qp = handle;
	completion->context = context;
	completion->buffer = landing->buffer;
	completion->immediate = landing->immediate;
	completion->tag = landing->tag;
	completion->invalidated = landing->invalidated;
	completion->length_bytes = length_bytes;
	wf_ring_push(ring, slot,
		     likely(!landing->is_cut)
			     ? wf_completion_word(0, op, landing->flags, WF_CAUSE_NONE, budget)
			     : wf_completion_word(wf_cause_status(WF_CAUSE_TRUNCATED), op,
						  landing->flags, WF_CAUSE_TRUNCATED, budget));
}

WF_INLINE void wf_complete(struct wf_node *node, struct wf_client *client, uint64_t id,
			   weft_qp handle, void *context, unsigned op, uint32_t length_bytes,
			   const struct wf_landing *landing, enum wf_budget budget)
{
	wf_completion_write(&client->completions, id, handle, context, op, length_bytes, landing,
			    budget);
	node->completed++;
}

/* Report a request's success, unless it is quiet. Returns 1 if it is, for wf_count_quiet(). */
WF_INLINE uint32_t wf_complete_request(struct wf_node *node, struct wf_client *client,
				       const struct wf_qp *qp, const struct weft_request *request)
{
	if (request->flags & WEFT_QUIET)
		return 1;
	wf_complete(node, client, request->id, request->qp, qp->context, request->op,
		    request->length_bytes, &(struct wf_landing){0}, WF_BUDGET_REQUEST);
	return 0;
}

/* Let the ledger know that this many requests of a QP have ended with no completion. */
WF_INLINE void wf_count_quiet(struct wf_client *client, weft_qp handle, uint32_t count)
{
	struct wf_tallies *tallies = client->tallies;
	_Atomic uint16_t *by_qp = &tallies->quiet_by_qp[handle & WF_HANDLE_ID_MASK].count;

	/* See wf_ledger_has_share() for what these pair with. */
	atomic_store_explicit(by_qp,
			      (uint16_t)(atomic_load_explicit(by_qp, memory_order_relaxed) + count),
			      memory_order_relaxed);
	atomic_store_explicit(&tallies->quiet,
			      atomic_load_explicit(&tallies->quiet, memory_order_relaxed) + count,
			      memory_order_release);
}

/* How many completions arrivals could still reserve. */
WF_INLINE uint32_t wf_arrival_room(struct wf_client *client)
{
	/* Pairs with the release in wf_ledger_collect(). */
	if (unlikely(client->arrivals - client->arrivals_polled == client->arrival_depth))
		client->arrivals_polled = atomic_load_explicit(&client->tallies->arrivals_polled,
							       memory_order_acquire);
	return client->arrival_depth - (client->arrivals - client->arrivals_polled);
}

WF_INLINE bool wf_arrival_reserve(struct wf_client *client)
{
	if (unlikely(wf_arrival_room(client) == 0))
		return false;
	client->arrivals++;
	return true;
}

#endif
