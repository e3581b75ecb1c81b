/* SPDX-License-Identifier: BSD-3-Clause */

/* From Weft's completions to libfabric's queues and counters. */
#include "post.h"

static bool is_full(const struct wfi_cq *cq)
{
	return cq != NULL && cq->tail - cq->head > cq->mask;
}

static struct wfi_cq_entry *append(struct wfi_cq *cq, const struct weft_completion *completion,
				   void *context, uint64_t flags)
{
	const struct wfi_peer *peer = completion->context;
	struct wfi_cq_entry *entry = &cq->entries[cq->tail++ & cq->mask];

	*entry = (struct wfi_cq_entry){
		.entry = {.op_context = context, .flags = flags},
		.source = FI_ADDR_NOTAVAIL,
	};
	if (flags & (FI_RECV | FI_REMOTE_WRITE)) {
		entry->entry.len = completion->length_bytes;
		entry->entry.buf = completion->buffer;
		entry->entry.tag = flags & FI_TAGGED ? completion->tag : 0;
		if (completion->flags & WEFT_IMMEDIATE) {
			entry->entry.flags |= FI_REMOTE_CQ_DATA;
			entry->entry.data = completion->immediate;
		}
		if (peer != NULL)
			entry->source = peer->fi_addr;
	}
	wfi_wake(&cq->base);
	return entry;
}

static void count(const struct wfi_endpoint *endpoint, uint64_t flags, bool succeeded)
{
	struct wfi_counter *counter = endpoint->counters[wfi_counted(flags)];

	if (counter == NULL || flags & FI_PEEK)
		return;
	counter->successes += succeeded;
	counter->errors += !succeeded;
	counter->changed = true;
	wfi_wake(&counter->base);
}

/* What an operation keeps among its flags that is not for its completion. */
#define PRIVATE_FLAGS (FI_COMPLETION | FI_PEEK | FI_CLAIM | FI_DISCARD)

static void report_failure(struct wfi_cq *cq, const struct wfi_operation *operation,
			   const struct weft_completion *completion)
{
	const struct wfi_port *port = operation->endpoint->port;
	const struct wfi_peer *peer = completion->context;
	char words[WFI_ERROR_BYTES];

	/*
	 * A request that its target failed has stopped the QP. Those behind it have been
	 * cancelled, and the application hears of each.
	 */
	if (!(operation->flags & FI_RECV) && peer != NULL && completion->qp == peer->qp)
		weft_resume(port->channel, completion->qp);
	count(operation->endpoint, operation->flags, false);
	if (cq == NULL)
		return;

	struct wfi_cq_entry *entry =
		append(cq, completion, operation->context, operation->flags & ~PRIVATE_FLAGS);

	entry->error = operation->verdict ?: -completion->status;
	if (completion->status == -EMSGSIZE) {
		entry->error = FI_ETRUNC;
		if (operation->flags & FI_RECV) {
			entry->entry.len = operation->length_bytes;
			entry->overflow_bytes = completion->length_bytes - operation->length_bytes;
		}
	}
	if (operation->verdict == 0 && completion->status != -ENOMSG)
		entry->words = strdup(weft_describe(port->ctx, completion, words, sizeof(words)));
}

/* Returns true if the operation goes on, to throw away the message that it has claimed. */
static bool on_claimed(const struct wfi_operation *operation,
		       const struct weft_completion *completion)
{
	const struct weft_request discard = {
		.id = completion->id,
		.qp = operation->endpoint->receives,
		.op = WEFT_OP_RECV_CLAIMED,
		.claim = completion->claim,
	};

	/* The claim's own slot has just come free. */
	if (operation->flags & FI_DISCARD)
		return weft_post(operation->endpoint->port->channel, &discard, 1) == 1;
	memcpy(operation->context, &completion->claim, sizeof(completion->claim));
	return false;
}

static struct wfi_cq *queue_of(const struct wfi_endpoint *endpoint, bool receives)
{
	if (endpoint->state == WFI_CLOSING)
		return NULL;
	return receives ? endpoint->rx.cq : endpoint->tx.cq;
}

/* These return false if the completion has to wait for room. */

static bool on_ending(const struct weft_completion *completion)
{
	struct wfi_operation *operation = wfi_operation_of(completion->id);
	struct wfi_endpoint *endpoint = operation->endpoint;
	uint64_t flags = operation->flags;
	struct wfi_cq *cq = queue_of(endpoint, flags & FI_RECV);
	const bool succeeded =
		completion->status == 0 || (completion->status == -EMSGSIZE && flags & FI_DISCARD);

	if (is_full(cq))
		return false;
	if (!succeeded) {
		report_failure(cq, operation, completion);
	} else if (completion->op == WEFT_OP_RECV_MULTI) {
		if (cq != NULL)
			append(cq, completion, operation->context, FI_MULTI_RECV);
	} else {
		if (completion->op == WEFT_OP_CLAIM && cq != NULL &&
		    on_claimed(operation, completion))
			return true;
		if (flags & FI_COMPLETION && cq != NULL)
			append(cq, completion, operation->context,
			       flags & ~(PRIVATE_FLAGS | FI_MULTI_RECV));
		count(endpoint, flags, true);
	}
	if (completion->flags & WEFT_MULTI)
		return true;
	if (completion->op == WEFT_OP_SEND_TAGGED)
		operation->peer->tagged_sends--;
	if (operation->bounce != NULL)
		wfi_bounce_end(operation->bounce, succeeded);
	wfi_operation_give(endpoint, operation);
	return true;
}

/* An injection that nothing counts has no operation, and ends only if it fails. */
static bool on_quiet_failure(const struct weft_completion *completion)
{
	const struct wfi_peer *peer = wfi_quiet_peer_of(completion->id);
	struct wfi_operation operation = {.endpoint = peer->endpoint};
	struct wfi_cq *cq = queue_of(peer->endpoint, false);

	if (is_full(cq))
		return false;
	if (completion->op == WEFT_OP_SEND || completion->op == WEFT_OP_SEND_TAGGED)
		operation.flags = FI_SEND | (completion->op == WEFT_OP_SEND ? FI_MSG : FI_TAGGED);
	else
		operation.flags = FI_WRITE | (completion->op == WEFT_OP_WRITE ? FI_RMA : FI_ATOMIC);
	report_failure(cq, &operation, completion);
	return true;
}

static bool on_written(const struct wfi_peer *peer, const struct weft_completion *completion)
{
	struct wfi_cq *cq = queue_of(peer->endpoint, true);

	if (is_full(cq))
		return false;
	if (cq != NULL)
		append(cq, completion, NULL, FI_RMA | FI_REMOTE_WRITE);
	return true;
}

static void on_request(const struct wfi_port *port, const struct weft_completion *event)
{
	if (port->datagrams != NULL)
		wfi_peer_on_request(port->datagrams, event);
	else if (port->listener != NULL)
		wfi_listener_on_request(port->listener, event);
	else
		weft_reject(port->channel, event->qp, NULL, 0);
}

static bool on_event(const struct wfi_port *port, const struct weft_completion *event)
{
	struct wfi_peer *peer = event->context;
	char words[WFI_ERROR_BYTES];

	if (event->op == WEFT_EVENT_REQUEST)
		on_request(port, event);
	else if (event->op == WEFT_EVENT_FULL)
		FI_WARN(&wfi_provider, FI_LOG_EP_DATA, "%s\n",
			weft_describe(port->ctx, event, words, sizeof(words)));
	else if (peer == NULL)
		return true;
	else if (event->op == WEFT_EVENT_WRITTEN)
		return on_written(peer, event);
	else if (event->op == WEFT_EVENT_CLOSED)
		wfi_peer_on_closed(peer, event);
	else if (event->op == WEFT_EVENT_CONNECTED && peer->endpoint->is_connected_type)
		wfi_connection_on_event(peer->endpoint, event);
	return true;
}

static bool deliver(const struct wfi_port *port, const struct weft_completion *completion)
{
	if (completion->op >= WEFT_EVENT_WRITTEN)
		return on_event(port, completion);
	return completion->id & WFI_QUIET_ID ? on_quiet_failure(completion) : on_ending(completion);
}

int wfi_port_progress(struct wfi_port *port)
{
	port->polls++;
	if (port->delivered == port->polled) {
		port->polled = weft_poll(port->channel, port->batch, WFI_BATCH);
		port->delivered = 0;
	} else {
		weft_poll(port->channel, NULL, 0);
	}

	const int first = port->delivered;

	for (; port->delivered < port->polled; port->delivered++)
		if (!deliver(port, &port->batch[port->delivered]))
			return port->delivered - first ?: -FI_EBUSY;
	return port->polled - first;
}
