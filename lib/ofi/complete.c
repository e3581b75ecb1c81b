/* SPDX-License-Identifier: BSD-3-Clause */

/* From Weft's completions to libfabric's queues and counters. */
#include "post.h"

static size_t room_in(const struct wfi_cq *cq)
{
	return cq->mask + 1 - (cq->tail - cq->head);
}

/* The operations of an endpoint that is closing end unreported. */
static bool reports(const struct wfi_direction *direction)
{
	return direction->cq != NULL && direction->endpoint->state != WFI_CLOSING;
}

static bool is_full(const struct wfi_direction *direction)
{
	return reports(direction) && room_in(direction->cq) == 0;
}

/* A kept message may be from a peer that has since been given another address. */
static fi_addr_t source_of(const struct weft_completion *completion)
{
	struct wfi_peer *peer = wfi_peer_of(completion->context);

	return peer != NULL && wfi_peer_context(peer) == completion->context ? peer->fi_addr
									     : FI_ADDR_NOTAVAIL;
}

/*
 * What only arrivals have is zero in other completions. A struct's assignment would go by way of
 * the stack, in stores that are too narrow to be forwarded to its loads.
 */
WFI_INLINE void fill(struct wfi_cq_entry *entry, const struct weft_completion *completion,
		     void *context, uint64_t flags, bool names_source)
{
	entry->entry.op_context = context;
	entry->entry.flags = flags | (completion->flags & WEFT_IMMEDIATE ? FI_REMOTE_CQ_DATA : 0);
	entry->entry.len = completion->length_bytes;
	entry->entry.buf = completion->buffer;
	entry->entry.data = completion->immediate;
	entry->entry.tag = completion->tag;
	entry->source = names_source ? source_of(completion) : FI_ADDR_NOTAVAIL;
	entry->overflow_bytes = 0;
	entry->error = 0;
}

static struct wfi_cq_entry *append(const struct wfi_direction *direction,
				   const struct weft_completion *completion, void *context,
				   uint64_t flags)
{
	struct wfi_cq *cq = direction->cq;
	struct wfi_cq_entry *entry = &cq->entries[cq->tail++ & cq->mask];

	fill(entry, completion, context, flags & ~WFI_PROBING, direction->names_source);
	wfi_wake(&cq->base);
	return entry;
}

static void count(const struct wfi_operation *operation, bool succeeded)
{
	struct wfi_counter *counter =
		operation->direction->endpoint->counters[wfi_counted(operation->flags)];

	if (counter == NULL || operation->flags & FI_PEEK)
		return;
	counter->successes += succeeded;
	counter->errors += !succeeded;
	counter->changed = true;
	wfi_wake(&counter->base);
}

/* Only the completion that gives a multi-receive buffer back says FI_MULTI_RECV. */
static uint64_t flags_of(const struct wfi_operation *operation,
			 const struct weft_completion *completion)
{
	if (completion->op != WEFT_OP_RECV_MULTI)
		return operation->flags & ~FI_MULTI_RECV;
	return completion->status == 0 && operation->verdict == 0 ? FI_MULTI_RECV
								  : operation->flags;
}

static void report_failure(const struct wfi_operation *operation,
			   const struct weft_completion *completion, int error)
{
	const struct wfi_port *port = operation->direction->endpoint->port;
	const struct wfi_peer *peer = wfi_peer_of(completion->context);
	char words[WFI_ERROR_BYTES];

	/*
	 * A request that its target failed has stopped the QP. Those behind it have been
	 * cancelled, and the application hears of each.
	 */
	if (!(operation->flags & FI_RECV) && peer != NULL && completion->qp == peer->qp)
		weft_resume(port->channel, completion->qp);
	count(operation, false);
	if (!reports(operation->direction))
		return;

	struct wfi_cq_entry *entry = append(operation->direction, completion, operation->context,
					    flags_of(operation, completion));

	entry->error = error;
	entry->words = NULL;
	if (error == EMSGSIZE && operation->flags & FI_RECV) {
		entry->error = FI_ETRUNC;
		entry->entry.len = operation->length_bytes;
		entry->overflow_bytes = completion->length_bytes - operation->length_bytes;
	} else {
		entry->entry.data = entry->entry.tag = 0;
	}
	/* Programs poll with peeks that find nothing, so those get no words of their own. */
	if (error == -completion->status && error != ENOMSG)
		entry->words = strdup(weft_describe(port->ctx, completion, words, sizeof(words)));
}

static void report_success(const struct wfi_operation *operation,
			   const struct weft_completion *completion)
{
	const bool gives_back = completion->op == WEFT_OP_RECV_MULTI;
	const bool reported = reports(operation->direction);

	if (reported && completion->op == WEFT_OP_CLAIM)
		memcpy(operation->context, &completion->claim, sizeof(completion->claim));
	if (reported && (gives_back || operation->wants_completion))
		append(operation->direction, completion, operation->context,
		       flags_of(operation, completion));
	if (!gives_back)
		count(operation, true);
}

/* 0, or the error with which a completion ends an operation or one of its messages. */
static int error_of(const struct wfi_operation *operation, const struct weft_completion *completion)
{
	if (completion->status == -EMSGSIZE && operation->flags & FI_DISCARD)
		return 0;
	return operation->verdict != 0 && !(completion->flags & WEFT_MULTI) ? operation->verdict
									    : -completion->status;
}

/* Go on to throw away the message that an operation has claimed. Returns 0 or an error. */
static int discard(const struct wfi_operation *operation, const struct weft_completion *completion)
{
	const struct wfi_endpoint *endpoint = operation->direction->endpoint;
	const struct weft_request request = {
		.id = completion->id,
		.qp = endpoint->receives,
		.op = WEFT_OP_RECV_CLAIMED,
		.claim = completion->claim,
	};
	const int posted = weft_post(endpoint->port->channel, &request, 1);

	return posted < 0 ? -posted : 0;
}

WFI_INLINE void end(struct wfi_direction *direction, struct wfi_operation *operation,
		    const struct weft_completion *completion)
{
	if (completion->op == WEFT_OP_SEND_TAGGED)
		operation->peer->tagged_sends--;
	wfi_operation_give(direction, operation);
}

/* These return false if the completion has to wait for room. */

static bool on_ending(struct wfi_operation *operation, const struct weft_completion *completion)
{
	int error = error_of(operation, completion);

	if (is_full(operation->direction))
		return false;
	if (error == 0 && completion->op == WEFT_OP_CLAIM && operation->flags & FI_DISCARD &&
	    operation->direction->endpoint->state != WFI_CLOSING) {
		error = discard(operation, completion);
		if (error == 0)
			return true;
	}
	if (error == 0)
		report_success(operation, completion);
	else
		report_failure(operation, completion, error);
	if (operation->bounce != NULL)
		wfi_bounce_end(operation->bounce, error == 0);
	if (!(completion->flags & WEFT_MULTI))
		end(operation->direction, operation, completion);
	return true;
}

/* An injection that nothing counts has no operation, and ends only if it fails. */
static bool on_quiet_failure(const struct weft_completion *completion)
{
	static const uint64_t flags[] = {
		[WEFT_OP_SEND] = FI_SEND | FI_MSG,
		[WEFT_OP_SEND_TAGGED] = FI_SEND | FI_TAGGED,
		[WEFT_OP_WRITE] = FI_WRITE | FI_RMA,
		[WEFT_OP_ATOMIC] = FI_WRITE | FI_ATOMIC,
	};
	const struct wfi_operation operation = {
		.flags = flags[completion->op],
		.direction = &wfi_quiet_peer_of(completion->id)->endpoint->tx,
	};

	if (is_full(operation.direction))
		return false;
	report_failure(&operation, completion, -completion->status);
	return true;
}

static bool on_written(const struct wfi_peer *peer, const struct weft_completion *completion)
{
	const struct wfi_direction *rx = &peer->endpoint->rx;

	if (is_full(rx))
		return false;
	if (reports(rx))
		append(rx, completion, NULL, FI_RMA | FI_REMOTE_WRITE);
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
	struct wfi_peer *peer = wfi_peer_of(event->context);
	char words[WFI_ERROR_BYTES];

	if (event->op == WEFT_EVENT_REQUEST)
		on_request(port, event);
	else if (event->op == WEFT_EVENT_FULL)
		wfi_complain(weft_describe(port->ctx, event, words, sizeof(words)));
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
	if (completion->id & WFI_QUIET_ID)
		return on_quiet_failure(completion);
	return on_ending(wfi_operation_of(completion->id), completion);
}

/* The direction of an operation that has succeeded and needs only an entry; else NULL. */
WFI_INLINE struct wfi_direction *plain_direction(const struct weft_completion *completion)
{
	if (completion->status != 0 || completion->op >= WEFT_EVENT_WRITTEN)
		return NULL;
	return wfi_operation_of(completion->id)->plain;
}

/* Deliver a run of those, with their queue's state in registers. Returns the first that it left. */
static const struct weft_completion *deliver_plain(const struct weft_completion *next,
						   const struct weft_completion *last)
{
	struct wfi_direction *direction = plain_direction(next);

	if (direction == NULL || !reports(direction))
		return next;

	struct wfi_cq *cq = direction->cq;
	const size_t slot = cq->tail & cq->mask;
	const bool names_source = direction->names_source;
	struct wfi_cq_entry *entry = &cq->entries[slot];

	last = next + MIN((size_t)(last - next), MIN(room_in(cq), cq->mask + 1 - slot));
	for (; next != last && plain_direction(next) == direction; next++) {
		struct wfi_operation *operation = wfi_operation_of(next->id);

		fill(entry++, next, operation->context, operation->flags, names_source);
		end(direction, operation, next);
	}
	cq->tail += (size_t)(entry - &cq->entries[slot]);
	wfi_wake(&cq->base);
	return next;
}

int wfi_port_progress(struct wfi_port *port)
{
	port->polls++;
	port->run = 0;
	if (port->delivered == port->polled) {
		port->polled = weft_poll(port->channel, port->batch, WFI_BATCH);
		port->delivered = 0;
	} else {
		weft_poll(port->channel, NULL, 0);
	}

	const struct weft_completion *const first = &port->batch[port->delivered];
	const struct weft_completion *const last = &port->batch[port->polled];
	const struct weft_completion *next = first;

	while (next != last) {
		const struct weft_completion *rest = deliver_plain(next, last);

		if (rest == next && !deliver(port, rest++))
			break;
		next = rest;
	}
	port->delivered = (int)(next - port->batch);
	return next == first && next != last ? -FI_EBUSY : (int)(next - first);
}
