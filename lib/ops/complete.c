/* SPDX-License-Identifier: BSD-3-Clause */

/* Failures and events: the completions that name a peer. */
#include "ops/complete.h"

#include "ops/ops.h"

/* The peer travels in fields that such completions don't use, so it outlives the QP. */
enum {
	PEER_OFFSET = offsetof(struct weft_completion, immediate),
	PEER_BYTES = offsetof(struct weft_address, scope),
};

_Static_assert(PEER_OFFSET + PEER_BYTES == offsetof(struct weft_completion, length_bytes),
	       "a host and a port fill immediate, tag and invalidated");

static void publish(struct wf_node *node, struct wf_client *client, const struct wf_qp *qp,
		    const struct weft_completion *fields, enum wf_cause cause,
		    enum wf_budget budget)
{
	union wf_slot *slot = wf_ring_blank(&client->completions);

	memcpy(slot, fields, offsetof(struct weft_completion, status));
	if (qp != NULL) {
		slot->completion.context = qp->context;
		if (qp->flow_id != 0)
			memcpy((char *)slot + PEER_OFFSET, &wf_flow_of(node, qp)->address,
			       PEER_BYTES);
	}
	wf_ring_push(&client->completions, slot,
		     wf_completion_word(wf_cause_status(cause), fields->op, fields->flags, cause,
					budget));
	node->completed++;
}

void wf_complete_failed(struct wf_node *node, struct wf_client *client, const struct wf_qp *qp,
			const struct weft_request *request, enum wf_cause cause,
			bool maybe_executed)
{
	const bool receives = wf_op_receives(request->op);
	const struct weft_completion fields = {
		.id = request->id,
		.qp = request->qp,
		.buffer = receives && request->iov_count == 0 ? request->buffer : NULL,
		.op = request->op,
		.flags = maybe_executed ? WEFT_MAYBE_EXECUTED : 0,
	};

	publish(node, client, qp, &fields, cause, receives ? WF_BUDGET_RECEIVE : WF_BUDGET_REQUEST);
}

void wf_complete_event(struct wf_node *node, struct wf_client *client, const struct wf_qp *qp,
		       enum weft_op event, enum wf_cause cause)
{
	const struct weft_completion fields = {.qp = wf_handle_of(client, qp, wf_qp_id(node, qp)),
					       .op = (uint8_t)event};

	publish(node, client, qp, &fields, cause, WF_BUDGET_ARRIVAL);
}

/* Deliver the first of the events that a QP owes. */
static void tell_one(struct wf_node *node, struct wf_client *client, struct wf_qp *qp)
{
	const struct wf_busy *busy = wf_busy_of(node, qp);
	struct weft_completion fields = {.qp = wf_handle_of(client, qp, wf_qp_id(node, qp))};
	enum wf_cause cause = WF_CAUSE_NONE;

	if (qp->flags & WF_QP_TELL_REQUEST) {
		qp->flags &= ~(uint32_t)WF_QP_TELL_REQUEST;
		fields.op = WEFT_EVENT_REQUEST;
		fields.buffer = busy->greeting;
		fields.length_bytes = busy->greeting_bytes;
	} else {
		if (qp->flags & WF_QP_TELL_CONNECTED) {
			qp->flags &= ~(uint32_t)WF_QP_TELL_CONNECTED;
			fields.op = WEFT_EVENT_CONNECTED;
		} else {
			qp->flags &= ~(uint32_t)WF_QP_TELL_CLOSED;
			fields.op = WEFT_EVENT_CLOSED;
			cause = qp->cause;
		}
		if (busy->holds & WF_HOLD_ANSWER) {
			fields.buffer = busy->answer;
			fields.length_bytes = busy->answer_bytes;
			wf_busy_unhold(node, qp, WF_HOLD_ANSWER);
		}
	}
	publish(node, client, qp, &fields, cause, WF_BUDGET_ARRIVAL);
	/* Its id may have to wait for the peer, but the application is done with it. */
	if (fields.op == WEFT_EVENT_CLOSED)
		qp->client = UINT8_MAX;
}

void wf_tell_owed(struct wf_node *node, struct wf_client *client)
{
	while (client->first_to_tell != 0) {
		struct wf_qp *qp = &node->qps[client->first_to_tell];

		if (!wf_arrival_reserve(client)) {
			node->has_chores = true;
			return;
		}
		tell_one(node, client, qp);
		if (!(qp->flags & WF_QP_TELLS)) {
			client->first_to_tell = qp->next_to_tell;
			wf_qp_reclaim(node, qp);
		}
	}
}

void wf_tell(struct wf_node *node, struct wf_qp *qp, enum wf_qp_flags event)
{
	struct wf_client *client = wf_client_of(node, qp);

	if (!(qp->flags & WF_QP_TELLS)) {
		const uint32_t id = wf_qp_id(node, qp);

		qp->next_to_tell = 0;
		if (client->first_to_tell == 0)
			client->first_to_tell = id;
		else
			node->qps[client->last_to_tell].next_to_tell = id;
		client->last_to_tell = id;
	}
	qp->flags |= event;
	/* With others ahead of it, it waits for the chores: freeing them here would surprise. */
	if (client->first_to_tell == client->last_to_tell)
		wf_tell_owed(node, client);
}

enum wf_cause wf_completion_cause(const struct weft_completion *completion)
{
	return completion->reserved[0] < WF_CAUSE_COUNT ? completion->reserved[0] : WF_CAUSE_NONE;
}

bool wf_completion_peer(const struct weft_completion *completion, struct weft_address *address)
{
	static const struct weft_address nobody;

	*address = nobody;
	if ((completion->status != 0 && wf_completion_cause(completion) != WF_CAUSE_TRUNCATED) ||
	    completion->op >= WEFT_EVENT_REQUEST)
		memcpy(address, (const char *)completion + PEER_OFFSET, PEER_BYTES);
	return memcmp(address, &nobody, sizeof(nobody)) != 0;
}
