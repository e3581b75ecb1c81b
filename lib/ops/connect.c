/* SPDX-License-Identifier: BSD-3-Clause */

/* Connecting, accepting and rejecting, and spreading new QPs over engines and channels. */
#include "ops/connect.h"

#include "ops/close.h"
#include "ops/initiator.h"
#include "ops/ops.h"

/* Replace the QP's private data. There is room for every connection that max_pending allows. */
static void set_greeting(struct wf_node *node, struct wf_qp *qp, const void *data, size_t bytes)
{
	struct wf_busy *busy = wf_busy_of(node, qp);

	if (bytes != 0) {
		busy = wf_busy_hold(node, qp, WF_HOLD_GREETING);
		if (busy->greeting == NULL)
			busy->greeting = wf_pool_take(&node->greeting_pool);
		/* An answer may be made from the request, where it lies. */
		memmove(busy->greeting->bytes, data, bytes);
		busy->greeting_bytes = (uint16_t)bytes;
	} else if (busy->greeting != NULL) {
		wf_pool_give(&node->greeting_pool, busy->greeting);
		busy->greeting = NULL;
		busy->greeting_bytes = 0;
		wf_busy_unhold(node, qp, WF_HOLD_GREETING);
	}
}

static void count_answering(struct wf_node *node, const struct wf_qp *qp, int change)
{
	node->answering += (uint32_t)change;
	wf_flow_of(node, qp)->unanswered += (uint32_t)change;
}

void wf_pending_end(struct wf_node *node, struct wf_qp *qp)
{
	if (qp->flags & WF_QP_CONNECTING)
		node->connecting--;
	else if (qp->flags & WF_QP_NAMELESS)
		node->refusing--;
	else
		count_answering(node, qp, -1);
	qp->flags &= ~(uint32_t)WF_QP_CONNECTING;
	set_greeting(node, qp, NULL, 0);
}

/* The shared queue that the attributes name: NULL for none. Returns false for a bad handle. */
static bool find_shared(const struct wf_node *node, const struct wf_client *client,
			const struct weft_qp_attr *attr, struct wf_qp **shared)
{
	*shared =
		attr->shared_receives != 0 ? wf_qp_find(node, client, attr->shared_receives) : NULL;
	return attr->shared_receives == 0 ||
	       (*shared != NULL &&
		((*shared)->flags & (WF_QP_SHARED | WF_QP_ENDED)) == WF_QP_SHARED);
}

static void apply(struct wf_node *node, struct wf_qp *qp, const struct weft_qp_attr *attr,
		  struct wf_qp *shared)
{
	set_greeting(node, qp, attr->private_data, attr->private_bytes);
	qp->context = attr->context;
	if (shared != NULL) {
		qp->receiver_id = wf_qp_id(node, shared);
		shared->sharers++;
	}
}

static void open_on(struct wf_node *node, struct wf_qp *qp, struct wf_flow *flow)
{
	wf_qp_join(node, qp, flow);
	wf_qp_change(node, qp, WF_QP_MAY_RETRY | WF_QP_PEER_OPEN,
		     WF_QP_OWES_OPEN | (flow->state == WF_FLOW_ESTABLISHED ? WF_QP_MAY_RETRY : 0));
}

static int refuse_another_qp(const struct wf_node *node)
{
	return weft_fail(-ENOSPC, "the engine is at its limit of %u QPs (max_qps)", node->max_qps);
}

int wf_connect(struct wf_node *node, struct wf_client *client, const struct weft_address *address,
	       const struct weft_qp_attr *attr, weft_qp *handle)
{
	struct wf_qp *shared;

	if (!find_shared(node, client, attr, &shared))
		return weft_fail(-EINVAL, "shared_receives is not an open queue of this channel");
	if (wf_qp_room(node) == 0)
		return refuse_another_qp(node);
	if (node->connecting == wf_max_connecting(node->max_pending))
		return weft_fail(-ENOSPC,
				 "the engine is at its limit of %u unanswered connects (half of "
				 "max_pending)",
				 node->connecting);

	struct wf_flow *flow = wf_flow_connect(&node->flows, address);

	if (flow == NULL)
		return weft_fail(-ENOSPC, "the engine is at its limit of %u peers (max_peers)",
				 node->flows.config.max_flows);

	struct wf_qp *qp = wf_qp_create(node, client, WF_QP_CONNECTING);

	node->connecting++;
	apply(node, qp, attr, shared);
	if (attr->answer != NULL) {
		struct wf_busy *busy = wf_busy_hold(node, qp, WF_HOLD_ANSWER);

		busy->answer = attr->answer;
		busy->answer_bytes = 0;
	}
	open_on(node, qp, flow);
	*handle = wf_handle_of(client, qp, wf_qp_id(node, qp));
	return 0;
}

bool wf_reconnect(struct wf_node *node, struct wf_qp *qp, struct weft_address address)
{
	struct wf_flow *flow = wf_flow_connect(&node->flows, &address);

	if (flow == NULL)
		return false;
	wf_qp_change(node, qp, WF_QP_OWES_OPEN, 0);
	wf_qp_leave(node, qp);
	open_on(node, qp, flow);
	return true;
}

static void keep_answer(const struct wf_node *node, const struct wf_qp *qp,
			const struct wf_record *record)
{
	struct wf_busy *busy = wf_busy_of(node, qp);

	if (busy->holds & WF_HOLD_ANSWER && !(qp->flags & WF_QP_ENDED)) {
		busy->answer_bytes = (uint16_t)(record->body_bytes - 4);
		memcpy(busy->answer, record->body + 4, busy->answer_bytes);
	}
}

static bool on_reject(struct wf_node *node, struct wf_qp *qp, const struct wf_record *record)
{
	enum wf_cause cause = wf_record_detail(record);

	if (cause < WF_CAUSE_REDIRECT || cause > WF_CAUSE_PEER_MAX_PENDING)
		return false;
	if (cause == WF_CAUSE_REDIRECT) {
		struct weft_address address = wf_flow_of(node, qp)->address;

		address.port = wf_load32(record->body);
		qp->flags |= WF_QP_DIRECT;
		if (!(qp->flags & WF_QP_ENDED) && wf_reconnect(node, qp, address))
			return true;
		cause = WF_CAUSE_MAX_PEERS;
	}
	keep_answer(node, qp, record);
	wf_qp_lose(node, qp, cause);
	return true;
}

bool wf_on_answer(struct wf_node *node, struct wf_qp *qp, const struct wf_record *record)
{
	if (!(qp->flags & WF_QP_CONNECTING) || record->body_bytes < 4 ||
	    record->body_bytes > 4 + WEFT_MAX_PRIVATE_BYTES)
		return false;
	if (record->type == WF_RECORD_REJECT)
		return on_reject(node, qp, record);

	qp->remote_id = wf_load32(record->body) & WF_MAX_ID;
	keep_answer(node, qp, record);
	wf_pending_end(node, qp);
	if (qp->flags & WF_QP_ENDED) {
		wf_qp_owe_refusal(node, qp, 0, WF_QP_OWES_CLOSE);
	} else {
		wf_schedule(node, wf_busy_of(node, qp));
		wf_tell(node, qp, WF_QP_TELL_CONNECTED);
	}
	return true;
}

/* The next engine in turn that has a listener, or UINT32_MAX. */
static uint32_t choose_engine(struct wf_node *node)
{
	const struct wf_roster *roster = node->roster;

	for (uint32_t tries = 0; tries < roster->count; tries++) {
		const uint32_t engine = node->next_engine;

		node->next_engine = (engine + 1) % roster->count;
		if (atomic_load_explicit(&roster->listeners[engine], memory_order_relaxed) != 0)
			return engine;
	}
	return UINT32_MAX;
}

/* The next of this engine's channels in turn that listens. There is one. */
static struct wf_client *choose_listener(struct wf_node *node)
{
	struct wf_client *client;

	do {
		node->next_listener = (node->next_listener + 1) % node->client_end;
		client = node->clients[node->next_listener];
	} while (client == NULL || !client->listening);
	return client;
}

/* Why this engine won't take a QP, if it won't; and for a redirect, which engine will. */
static enum wf_cause screen(struct wf_node *node, const struct wf_peer *peer, bool direct,
			    uint32_t *engine)
{
	*engine = node->index;
	if (!direct ||
	    atomic_load_explicit(&node->roster->listeners[node->index], memory_order_relaxed) == 0)
		*engine = choose_engine(node);
	if (*engine != node->index)
		return *engine == UINT32_MAX ? WF_CAUSE_NOT_LISTENING : WF_CAUSE_REDIRECT;

	/* Of either limit, a peer may take more only while it has fewer than remain. */
	const struct wf_flow *flow = peer->traffic.flow;

	if (flow->user_count - peer->refusing >= wf_qp_room(node))
		return WF_CAUSE_PEER_MAX_QPS;
	return flow->unanswered >= node->max_pending - node->answering ? WF_CAUSE_PEER_MAX_PENDING
								       : WF_CAUSE_NONE;
}

bool wf_on_open(struct wf_node *node, struct wf_peer *peer, const struct wf_record *record)
{
	uint32_t engine;

	if (record->body_bytes > WEFT_MAX_PRIVATE_BYTES)
		return false;
	/* Refusals wait in slots, of which a peer that takes none of them gets only its share. */
	if (!wf_pool_may_share(&node->qp_pool, peer->refusing)) {
		wf_flow_fail(&node->flows, peer->traffic.flow, WF_CAUSE_FLOODED);
		return true;
	}

	const enum wf_cause cause = screen(node, peer, record->flags & WF_RECORD_DIRECT, &engine);
	struct wf_qp *qp = cause == WF_CAUSE_NONE
				   ? wf_qp_create(node, choose_listener(node), WF_QP_UNANSWERED)
				   : wf_qp_create(node, NULL, WF_QP_NAMELESS | WF_QP_ENDED);

	qp->remote_id = record->qp_id;
	wf_qp_join(node, qp, peer->traffic.flow);
	if (cause == WF_CAUSE_NONE) {
		count_answering(node, qp, 1);
		set_greeting(node, qp, record->body, record->body_bytes);
		wf_tell(node, qp, WF_QP_TELL_REQUEST);
	} else {
		node->refusing++;
		peer->refusing++;
		qp->cause = (uint8_t)cause;
		qp->redirect_port = cause == WF_CAUSE_REDIRECT ? node->roster->ports[engine] : 0;
		wf_qp_change(node, qp, 0, WF_QP_OWES_REJECT);
	}
	return true;
}

static struct wf_qp *find_unanswered(const struct wf_node *node, const struct wf_client *client,
				     weft_qp handle)
{
	struct wf_qp *qp = wf_qp_find(node, client, handle);

	if (qp != NULL && (qp->flags & (WF_QP_UNANSWERED | WF_QP_TELL_REQUEST)) == WF_QP_UNANSWERED)
		return qp;
	weft_fail(-EBADF, "the QP is not one that waits for an answer");
	return NULL;
}

int wf_accept(struct wf_node *node, struct wf_client *client, weft_qp handle,
	      const struct weft_qp_attr *attr)
{
	struct wf_qp *qp = find_unanswered(node, client, handle);
	struct wf_qp *shared;

	if (qp == NULL)
		return -EBADF;
	if (!find_shared(node, client, attr, &shared))
		return weft_fail(-EINVAL, "shared_receives is not an open queue of this channel");

	qp->flags &= ~(uint32_t)WF_QP_UNANSWERED;
	if (qp->flags & WF_QP_ENDED) {
		qp->context = attr->context;
		wf_pending_end(node, qp);
		wf_tell(node, qp, WF_QP_TELL_CLOSED);
	} else {
		apply(node, qp, attr, shared);
		wf_qp_change(node, qp, 0, WF_QP_OWES_ACCEPT | WF_QP_PEER_OPEN);
	}
	return 0;
}

static void reject(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause)
{
	qp->flags &= ~(uint32_t)WF_QP_UNANSWERED;
	qp->client = UINT8_MAX;
	if (qp->flags & WF_QP_ENDED) {
		wf_pending_end(node, qp);
		wf_qp_reclaim(node, qp);
	} else {
		qp->cause = (uint8_t)cause;
		qp->redirect_port = 0;
		wf_qp_change(node, qp, 0, WF_QP_ENDED | WF_QP_OWES_REJECT);
	}
}

void wf_turn_down(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause)
{
	set_greeting(node, qp, NULL, 0);
	reject(node, qp, cause);
}

int wf_reject(struct wf_node *node, struct wf_client *client, weft_qp handle,
	      const struct weft_qp_attr *attr)
{
	struct wf_qp *qp = find_unanswered(node, client, handle);

	if (qp == NULL)
		return -EBADF;
	set_greeting(node, qp, attr->private_data, attr->private_bytes);
	reject(node, qp, WF_CAUSE_REJECTED);
	return 0;
}

int wf_shared_open(struct wf_node *node, struct wf_client *client, void *context, weft_qp *handle)
{
	if (wf_qp_room(node) == 0)
		return refuse_another_qp(node);

	struct wf_qp *queue = wf_qp_create(node, client, WF_QP_SHARED);

	queue->context = context;
	wf_busy_hold(node, queue, WF_HOLD_SHARED);
	*handle = wf_handle_of(client, queue, wf_qp_id(node, queue));
	return 0;
}
