/* SPDX-License-Identifier: BSD-3-Clause */

/* QPs: their ids and handles, their borrowed state, and the lists that they wait in. */
#ifndef WF_QP_H
#define WF_QP_H

#include "ops/state.h"

/* A slot with these flags, for the client if there is one. The pool must have room. */
struct wf_qp *wf_qp_create(struct wf_node *node, struct wf_client *client, uint32_t flags);
/* How many more QPs max_qps allows. */
uint32_t wf_qp_room(const struct wf_node *node);
/* Free the QP if it has ended and neither the peer nor the application needs more of it. */
void wf_qp_reclaim(struct wf_node *node, struct wf_qp *qp);

void wf_qp_join(struct wf_node *node, struct wf_qp *qp, struct wf_flow *flow);
/* The QP must owe the flow nothing. A failed flow goes with its last QP. */
void wf_qp_leave(struct wf_node *node, struct wf_qp *qp);

/*
 * Change a QP's flags, and move it to the end of the list that they now name, unless it is in it
 * already: its peer's if it owes a record; else that of the shared queue or the channel that it
 * waits for; or, for a hungry shared queue, the node's.
 */
void wf_qp_change(struct wf_node *node, struct wf_qp *qp, uint32_t clear, uint32_t set);
/* Owe a refusal or a close. These are counted, and must go out in the order of their count. */
void wf_qp_owe_refusal(struct wf_node *node, struct wf_qp *qp, uint32_t clear, uint32_t set);

WF_INLINE uint32_t wf_qp_id(const struct wf_node *node, const struct wf_qp *qp)
{
	return (uint32_t)(qp - node->qps);
}

WF_INLINE struct wf_client *wf_client_of(const struct wf_node *node, const struct wf_qp *qp)
{
	return node->clients[qp->client];
}

WF_INLINE weft_qp wf_handle_of(const struct wf_client *client, const struct wf_qp *qp, uint32_t id)
{
	return id | client->channel_bits | (uint64_t)qp->generation << WF_HANDLE_GENERATION_SHIFT;
}

/* The QP that one of the client's own handles names, or NULL if that is gone. */
WF_INLINE struct wf_qp *wf_qp_find(const struct wf_node *node, const struct wf_client *client,
				   weft_qp handle)
{
	struct wf_qp *qp = &node->qps[handle & WF_HANDLE_ID_MASK];

	return likely(qp->generation == handle >> WF_HANDLE_GENERATION_SHIFT) &&
			       likely(qp->client == client->index) && likely(qp->flags != 0)
		       ? qp
		       : NULL;
}

WF_INLINE struct wf_flow *wf_flow_of(const struct wf_node *node, const struct wf_qp *qp)
{
	return &node->flows.flows[qp->flow_id];
}

WF_INLINE struct wf_peer *wf_peer_from(struct wf_traffic *traffic)
{
	return WF_CONTAINER_OF(traffic, struct wf_peer, traffic);
}

/* Wakes the QP's flow if it sleeps. */
WF_INLINE struct wf_peer *wf_peer_of(struct wf_node *node, const struct wf_qp *qp)
{
	struct wf_flow *flow = wf_flow_of(node, qp);

	return wf_peer_from(likely(flow->traffic != NULL) ? flow->traffic
							  : wf_flow_wake(&node->flows, flow));
}

WF_INLINE bool wf_peer_has_records(const struct wf_peer *peer)
{
	return peer->owing != 0 || peer->ready.first != NULL || peer->streaming.first != NULL;
}

/* Records are about to be written, or those that waited are gone. */
WF_INLINE void wf_peer_unstall(const struct wf_node *node, struct wf_peer *peer)
{
	if (unlikely(peer->stall != WF_STALL_NONE))
		wf_flow_stall(&node->flows, peer->traffic.flow, &peer->stall, WF_STALL_NONE);
}

/* A QP that has none gets the pool's unused first entry, which is always empty. */
WF_INLINE struct wf_busy *wf_busy_of(const struct wf_node *node, const struct wf_qp *qp)
{
	return &node->busies[qp->busy_id];
}

/* The pool has one for every QP, so this can't fail. */
WF_INLINE struct wf_busy *wf_busy_borrow(struct wf_node *node, struct wf_qp *qp)
{
	if (likely(qp->busy_id != 0))
		return wf_busy_of(node, qp);

	struct wf_busy *busy = wf_pool_take(&node->busy_pool);

	busy->qp = qp;
	busy->client = wf_client_of(node, qp);
	qp->busy_id = (uint32_t)(busy - node->busies);
	return busy;
}

/* Give the state back if the QP has no more use for it. */
WF_INLINE void wf_busy_return(struct wf_node *node, struct wf_busy *busy)
{
	if (busy->requests.first == NULL && busy->receives.first == NULL && busy->holds == 0) {
		busy->qp->busy_id = 0;
		wf_pool_give(&node->busy_pool, busy);
	}
}

static inline struct wf_busy *wf_busy_hold(struct wf_node *node, struct wf_qp *qp,
					   enum wf_hold hold)
{
	struct wf_busy *busy = wf_busy_borrow(node, qp);

	busy->holds |= (uint8_t)hold;
	return busy;
}

/* Does nothing if the QP has no such hold. */
static inline void wf_busy_unhold(struct wf_node *node, const struct wf_qp *qp, unsigned hold)
{
	struct wf_busy *busy = wf_busy_of(node, qp);

	if (busy->holds & hold) {
		busy->holds &= (uint8_t)~hold;
		wf_busy_return(node, busy);
	}
}

/* The live key that is bound to this QP, or NULL. */
WF_INLINE struct wf_binding *wf_qp_binding(const struct wf_node *node, const struct wf_qp *qp,
					   uint64_t key)
{
	const struct wf_client *client = wf_client_of(node, qp);

	return wf_binding_find(&client->bindings, wf_handle_of(client, qp, wf_qp_id(node, qp)),
			       key);
}

/* What a key lets this QP's peer do, or NULL. */
WF_INLINE const struct wf_grant *wf_qp_grant(const struct wf_node *node, const struct wf_qp *qp,
					     uint64_t key)
{
	if (likely(!wf_key_is_bound(key)))
		return wf_region_find(node->regions, key);

	const struct wf_binding *binding = wf_qp_binding(node, qp, key);

	return binding != NULL ? &binding->grant : NULL;
}

WF_INLINE void wf_work_queue_append(struct wf_work_queue *queue, struct wf_work *work)
{
	work->next = NULL;
	if (queue->first == NULL)
		queue->first = work;
	else
		queue->last->next = work;
	queue->last = work;
}

WF_INLINE struct wf_work *wf_work_at(struct wf_link *link)
{
	return WF_CONTAINER_OF(link, struct wf_work, link);
}

#endif
