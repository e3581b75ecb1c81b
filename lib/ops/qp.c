/* SPDX-License-Identifier: BSD-3-Clause */

/* Making and freeing QPs, and keeping them in the right lists. */
#include "ops/qp.h"

#include "wire/record.h"

static struct wf_qp_link *link_of(struct wf_node *node, uint32_t id, size_t offset)
{
	return (struct wf_qp_link *)((char *)&node->qps[id] + offset);
}

/* offset says which of a QP's links the list uses. */
static void list_append(struct wf_node *node, uint32_t *first, uint32_t id, size_t offset)
{
	struct wf_qp_link *link = link_of(node, id, offset);

	if (*first == 0) {
		*link = (struct wf_qp_link){id, id};
		*first = id;
		return;
	}
	*link = (struct wf_qp_link){.next = *first, .prev = link_of(node, *first, offset)->prev};
	link_of(node, link->prev, offset)->next = id;
	link_of(node, link->next, offset)->prev = id;
}

static void list_remove(struct wf_node *node, uint32_t *first, uint32_t id, size_t offset)
{
	const struct wf_qp_link link = *link_of(node, id, offset);

	link_of(node, link.prev, offset)->next = link.next;
	link_of(node, link.next, offset)->prev = link.prev;
	if (*first == id)
		*first = link.next != id ? link.next : 0;
}

uint32_t wf_qp_room(const struct wf_node *node)
{
	const uint32_t used = wf_pool_used(&node->qp_pool) - node->refusing;

	return WF_MIN(node->max_qps - WF_MIN(used, node->max_qps), node->qp_pool.free);
}

struct wf_qp *wf_qp_create(struct wf_node *node, struct wf_client *client, uint32_t flags)
{
	struct wf_qp *qp = wf_pool_take(&node->qp_pool);

	*qp = (struct wf_qp){
		.flags = WF_QP_LIVE | flags,
		.generation = qp->generation,
		.client = client != NULL ? client->index : UINT8_MAX,
		.receiver_id = wf_qp_id(node, qp),
		.started = WF_FIRST_REQUEST,
		.executed = WF_FIRST_REQUEST,
	};
	if (client != NULL) {
		client->least_qp_id = WF_MIN(client->least_qp_id, wf_qp_id(node, qp));
		client->most_qp_id = WF_MAX(client->most_qp_id, wf_qp_id(node, qp));
	}
	wf_counter_set(&node->flows.stats.qps, wf_pool_used(&node->qp_pool));
	return qp;
}

void wf_qp_reclaim(struct wf_node *node, struct wf_qp *qp)
{
	if (!(qp->flags & WF_QP_ENDED) ||
	    qp->flags & (WF_QP_OWES | WF_QP_TELLS | WF_QP_UNANSWERED | WF_QP_PEER_OPEN))
		return;
	if (qp->flow_id != 0)
		wf_qp_leave(node, qp);
	qp->flags = 0;
	qp->generation++;
	wf_pool_give(&node->qp_pool, qp);
	wf_counter_set(&node->flows.stats.qps, wf_pool_used(&node->qp_pool));
}

void wf_qp_join(struct wf_node *node, struct wf_qp *qp, struct wf_flow *flow)
{
	/* Nobody was keeping it alive, so its silence until now means nothing. */
	if (flow->users == 0)
		flow->heard_ns = node->flows.now_ns;
	qp->flow_id = wf_flow_id(&node->flows, flow);
	flow->user_count++;
	list_append(node, &flow->users, wf_qp_id(node, qp), offsetof(struct wf_qp, sibling));
}

void wf_qp_leave(struct wf_node *node, struct wf_qp *qp)
{
	struct wf_flow *flow = wf_flow_of(node, qp);

	list_remove(node, &flow->users, wf_qp_id(node, qp), offsetof(struct wf_qp, sibling));
	qp->flow_id = 0;
	flow->user_count--;
	if (flow->users == 0 && flow->state == WF_FLOW_FAILED && flow->traffic == NULL)
		wf_flow_free(&node->flows, flow);
}

static uint32_t *waiting_list(struct wf_node *node, const struct wf_qp *qp)
{
	if (qp->flags & WF_QP_OWES)
		return &wf_peer_of(node, qp)->owing;
	if (qp->flags & WF_QP_WANTS_STORE)
		return &node->held_up;
	if (qp->flags & WF_QP_WANTS_ARRIVAL)
		return &wf_client_of(node, qp)->waiters;
	if (qp->flags & WF_QP_WANTS_RECEIVE && qp->receiver_id != wf_qp_id(node, qp))
		return &wf_busy_of(node, &node->qps[qp->receiver_id])->waiters;
	return qp->flags & WF_QP_HUNGRY ? &node->hungry : NULL;
}

__attribute__((nonnull)) static void move(struct wf_node *node, struct wf_qp *qp, uint32_t flags,
					  bool to_end)
{
	uint32_t *from = waiting_list(node, qp);

	qp->flags = flags;

	uint32_t *to = waiting_list(node, qp);

	if (from == to && !to_end)
		return;
	if (from != NULL)
		list_remove(node, from, wf_qp_id(node, qp), offsetof(struct wf_qp, waiting));
	if (to != NULL)
		list_append(node, to, wf_qp_id(node, qp), offsetof(struct wf_qp, waiting));
	if (flags & WF_QP_OWES)
		wf_flow_activate(&node->flows, &wf_peer_of(node, qp)->traffic);
	else if (flags & WF_QP_WANTS_ARRIVAL)
		node->has_chores = true;
	else if (flags & WF_QP_WANTS_STORE)
		node->chores_ns = WF_MIN(node->chores_ns, node->held_up_ns);
}

void wf_qp_change(struct wf_node *node, struct wf_qp *qp, uint32_t clear, uint32_t set)
{
	move(node, qp, (qp->flags & ~clear) | set, false);
}

void wf_qp_owe_refusal(struct wf_node *node, struct wf_qp *qp, uint32_t clear, uint32_t set)
{
	/* A close takes over the place, and the count, of a refusal that has not gone out. */
	const bool is_new = !(qp->flags & WF_QP_OWES_REFUSE);

	wf_flow_of(node, qp)->refusals_made += is_new;
	move(node, qp, (qp->flags & ~(clear | WF_QP_OWES_REFUSE)) | set, is_new);
}
