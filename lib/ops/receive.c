/* SPDX-License-Identifier: BSD-3-Clause */

/* The less common turns in a receive's life. */
#include "ops/receive.h"

/*
 * Each new receive wakes one QP, which may no longer want it, or may be dead. So a shared queue
 * that is left with both receives and waiters wakes this many more, this often.
 */
enum {
	HUNGRY_WAKES = 32
};
#define HUNGRY_PERIOD_NS (200 * WF_US)

static bool is_multi(const struct wf_work *receive)
{
	return receive->request.op == WEFT_OP_RECV_MULTI;
}

/* The context of the QPs that a receive is for, or NULL if it is for all. */
static const void *source_of(const struct wf_work *receive)
{
	return is_multi(receive) ? NULL : receive->request.from;
}

/* The oldest receive that takes messages of QPs with this context, and the one before it. */
static struct wf_work *first_for(const struct wf_busy *queue, const void *context,
				 struct wf_work **before)
{
	struct wf_work *receive = queue->receives.first;

	*before = NULL;
	while (receive != NULL && source_of(receive) != NULL && source_of(receive) != context) {
		*before = receive;
		receive = receive->next;
	}
	return receive;
}

bool wf_receive_awaits(const struct wf_node *node, const struct wf_qp *qp)
{
	struct wf_work *before;

	return first_for(wf_receives_of(node, qp), qp->context, &before) != NULL;
}

static void unqueue(struct wf_busy *queue, struct wf_work *before, const struct wf_work *receive)
{
	*(before != NULL ? &before->next : &queue->receives.first) = receive->next;
	if (receive->next == NULL)
		queue->receives.last = before;
}

/* Move a receive out of its queue, to end once the messages that claimed it have landed. */
static void close_receive(struct wf_busy *queue, struct wf_work *before, struct wf_work *receive)
{
	unqueue(queue, before, receive);
	receive->state = WF_WORK_DONE;
	wf_list_append(&queue->filling, &receive->link);
}

void wf_receive_release(struct wf_node *node, struct wf_work *receive)
{
	struct wf_busy *queue = receive->busy;
	const struct weft_request *request = &receive->request;

	if (receive->state != WF_WORK_DONE || receive->fillers != 0)
		return;
	if (is_multi(receive))
		wf_complete(node, queue->client, request->id, request->qp, queue->qp->context,
			    WEFT_OP_RECV_MULTI, 0, &(struct wf_landing){.buffer = request->buffer},
			    WF_BUDGET_RECEIVE);
	wf_list_remove(&queue->filling, &receive->link);
	wf_pool_give(&queue->client->works, receive);
}

uint32_t wf_receive_claim(struct wf_node *node, const struct wf_qp *qp, uint32_t bytes,
			  struct wf_claim *claim)
{
	struct wf_busy *queue = wf_receives_of(node, qp);
	struct wf_work *before;
	struct wf_work *receive;

	while ((receive = first_for(queue, qp->context, &before)) != NULL &&
	       bytes > receive->request.length_bytes - receive->done_bytes) {
		const bool truncates = receive->request.flags & WEFT_TRUNCATE;

		if (receive->state == WF_WORK_QUEUED && truncates)
			break;
		/* Only a buffer that messages have been in gives way, and only if that can help. */
		if (receive->state == WF_WORK_QUEUED ||
		    (bytes > receive->request.length_bytes && receive->next == NULL && !truncates))
			return WF_QP_HALTED;
		close_receive(queue, before, receive);
		wf_receive_release(node, receive);
	}
	if (receive == NULL)
		return WF_QP_WANTS_RECEIVE;
	if (is_multi(receive) && !wf_arrival_reserve(queue->client))
		return WF_QP_WANTS_ARRIVAL;

	*claim = (struct wf_claim){receive, receive->done_bytes};
	receive->fillers++;
	receive->state = WF_WORK_SENDING;
	receive->done_bytes = (uint32_t)WF_MIN(wf_next_offset(claim->offset, bytes),
					       receive->request.length_bytes);
	if (!is_multi(receive) || receive->done_bytes >= wf_full_offset(&receive->request))
		close_receive(queue, before, receive);
	return 0;
}

void wf_receive_abandon(struct wf_node *node, const struct wf_qp *qp, struct wf_work *receive,
			enum wf_cause cause)
{
	struct wf_client *client = receive->busy->client;

	if (is_multi(receive))
		client->arrivals--;
	else
		wf_complete_failed(node, client, qp, &receive->request, cause, true);
	receive->fillers--;
	wf_receive_release(node, receive);
}

static void wake(struct wf_node *node, struct wf_qp *qp)
{
	wf_qp_change(node, qp, WF_QP_WANTS_RECEIVE, WF_QP_OWES_RESUME);
}

static void wake_waiters(struct wf_node *node, struct wf_busy *queue, unsigned count)
{
	for (; count > 0 && queue->waiters != 0; count--)
		wake(node, &node->qps[queue->waiters]);
	if (queue->waiters == 0)
		return;
	if (node->hungry == 0) {
		node->hungry_ns = node->flows.now_ns + HUNGRY_PERIOD_NS;
		node->chores_ns = WF_MIN(node->chores_ns, node->hungry_ns);
	}
	wf_qp_change(node, queue->qp, 0, WF_QP_HUNGRY);
}

static void wake_source(struct wf_node *node, const struct wf_busy *queue, const void *context)
{
	const uint32_t last = node->qps[queue->waiters].waiting.prev;

	for (uint32_t id = 0, next = queue->waiters; id != last;) {
		id = next;
		next = node->qps[id].waiting.next;
		if (node->qps[id].context == context)
			wake(node, &node->qps[id]);
	}
}

void wf_receive_wake(struct wf_node *node, struct wf_busy *queue)
{
	const struct wf_work *receive = queue->receives.last;

	if (!(queue->qp->flags & WF_QP_SHARED))
		wake(node, queue->qp);
	else if (source_of(receive) != NULL)
		wake_source(node, queue, source_of(receive));
	else
		wake_waiters(node, queue, is_multi(receive) ? HUNGRY_WAKES : 1);
}

void wf_receive_feed_hungry(struct wf_node *node)
{
	const uint32_t last = node->qps[node->hungry].waiting.prev;

	node->hungry_ns = node->flows.now_ns + HUNGRY_PERIOD_NS;
	for (uint32_t id = 0; id != last;) {
		id = node->hungry;

		struct wf_busy *queue = wf_busy_of(node, &node->qps[id]);
		struct wf_work *before;

		wf_qp_change(node, queue->qp, WF_QP_HUNGRY, 0);
		if (first_for(queue, NULL, &before) != NULL)
			wake_waiters(node, queue, HUNGRY_WAKES);
	}
}

static void fail(struct wf_node *node, struct wf_work *receive, enum wf_cause cause)
{
	struct wf_busy *queue = receive->busy;

	wf_complete_failed(node, queue->client, queue->qp, &receive->request, cause,
			   receive->state != WF_WORK_QUEUED);
	wf_pool_give(&queue->client->works, receive);
}

void wf_receives_end(struct wf_node *node, struct wf_busy *queue, enum wf_cause cause)
{
	while (queue->receives.first != NULL) {
		struct wf_work *receive = queue->receives.first;

		queue->receives.first = receive->next;
		fail(node, receive, cause);
	}
}

int wf_receive_cancel(struct wf_node *node, struct wf_busy *queue, uint64_t id)
{
	struct wf_work *before = NULL;
	struct wf_work *receive = queue->receives.first;

	for (struct wf_link *link = queue->filling.first; link != NULL; link = link->next)
		if (wf_work_at(link)->request.id == id)
			return -EBUSY;
	for (; receive != NULL && receive->request.id != id; receive = receive->next)
		before = receive;
	if (receive == NULL)
		return -ENOENT;

	const bool has_messages = receive->state != WF_WORK_QUEUED;

	if (has_messages) {
		close_receive(queue, before, receive);
		wf_receive_release(node, receive);
	} else {
		unqueue(queue, before, receive);
		fail(node, receive, WF_CAUSE_CANCELLED);
	}
	wf_busy_return(node, queue);
	return has_messages ? -EBUSY : 0;
}
