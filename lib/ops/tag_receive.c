/* SPDX-License-Identifier: BSD-3-Clause */

/* The receiving side of tagged messages: arrivals, receives, peeks, and pulling long ones. */
#include "ops/close.h"
#include "ops/tags.h"
#include "ops/target.h"

/* A claim is a stored message's index, under its generation. */
enum {
	CLAIM_INDEX_BITS = 24
};

static struct wf_stored *stored_at(const struct wf_tags *tags, uint32_t index)
{
	return (struct wf_stored *)tags->stored_pool.base + index;
}

/* End a receive or a peek, which is in no list, with what it matched. */
WF_INLINE void report(struct wf_node *node, struct wf_work *receive,
		      const struct wf_envelope *envelope, uint32_t claim)
{
	struct wf_client *client = envelope->queue->client;
	const struct weft_request *request = &receive->request;
	const bool takes = request->op < WEFT_OP_PEEK;

	wf_complete(node, client, request->id, envelope->qp, envelope->context, request->op,
		    envelope->bytes,
		    &(struct wf_landing){
			    .buffer = takes && request->iov_count == 0 ? request->buffer : NULL,
			    .immediate = envelope->immediate,
			    .tag = envelope->tag,
			    .invalidated = claim,
			    .flags = envelope->flags,
			    .is_cut = takes && envelope->bytes > request->length_bytes,
		    },
		    WF_BUDGET_RECEIVE);
	wf_pool_give(&client->works, receive);
}

/* The same for a stored message, whose QP may have ended since. */
static void report_stored(struct wf_node *node, struct wf_work *receive,
			  const struct wf_stored *stored, uint32_t claim)
{
	struct wf_envelope envelope = stored->envelope;
	const struct wf_qp *source = wf_qp_find(node, stored->queue->client, envelope.qp);

	if (source == NULL || source->flags & WF_QP_ENDED)
		envelope.qp = receive->request.qp;
	report(node, receive, &envelope, claim);
}

/* An envelope for a QP's messages, which has yet to be told of one. */
WF_INLINE struct wf_envelope envelope_from(const struct wf_node *node, const struct wf_qp *qp,
					   const struct wf_busy *queue)
{
	return (struct wf_envelope){
		.queue = queue,
		.context = qp->context,
		.qp = wf_handle_of(queue->client, qp, wf_qp_id(node, qp)),
	};
}

WF_INLINE void label(struct wf_envelope *envelope, const struct wf_options *options, uint32_t flags)
{
	envelope->tag = options->tag;
	envelope->immediate = options->immediate;
	envelope->bytes = options->total_bytes;
	envelope->flags = flags & WF_RECORD_IMMEDIATE;
}

static void fail(struct wf_node *node, struct wf_work *receive, const struct wf_qp *qp,
		 enum wf_cause cause)
{
	struct wf_client *client = receive->busy->client;

	wf_complete_failed(node, client, qp, &receive->request, cause, receive->done_bytes != 0);
	wf_pool_give(&client->works, receive);
}

/* Have the source send an announced message into this receive, which keeps its envelope. */
static void pull(struct wf_node *node, struct wf_work *receive, struct wf_qp *source,
		 const struct wf_envelope *envelope, uint32_t cookie)
{
	struct wf_busy *busy = wf_busy_hold(node, source, WF_HOLD_RENDEZVOUS);

	receive->request.tag = envelope->tag;
	receive->request.immediate = envelope->immediate;
	receive->request.flags = (uint8_t)envelope->flags;
	receive->seq = envelope->bytes;
	receive->fillers = cookie;
	receive->state = WF_WORK_SENDING;
	wf_list_append(&receive->busy->filling, &receive->link);
	wf_work_queue_append(&busy->pulling, receive);
	if (busy->to_pull == NULL)
		busy->to_pull = receive;
	wf_qp_change(node, source, 0, WF_QP_OWES_PULL);
}

/* Give a stored message to a receive that is in no list. */
static void take(struct wf_node *node, struct wf_tags *tags, struct wf_work *receive,
		 struct wf_stored *stored)
{
	struct wf_qp *source = stored->source != NULL ? stored->source->qp : NULL;

	if (stored->cause != WF_CAUSE_NONE) {
		fail(node, receive, receive->busy->qp, stored->cause);
	} else if (source != NULL) {
		pull(node, receive, source, &stored->envelope, stored->cookie);
	} else {
		wf_stored_read(stored, &receive->request,
			       WF_MIN(stored->envelope.bytes, receive->request.length_bytes));
		report_stored(node, receive, stored, 0);
	}
	wf_stored_free(tags, stored);
	if (source != NULL)
		wf_tags_settle(node, source);
}

static uint32_t claim_of(const struct wf_tags *tags, const struct wf_stored *stored)
{
	const uint32_t index = (uint32_t)(stored - stored_at(tags, 0));

	return index | (uint32_t)stored->generation << CLAIM_INDEX_BITS;
}

static struct wf_stored *find_claimed(const struct wf_tags *tags, const struct wf_work *receive)
{
	const uint64_t claim = receive->request.claim;
	const uint32_t index = claim & ((1 << CLAIM_INDEX_BITS) - 1);
	struct wf_stored *stored = stored_at(tags, index <= tags->stored_pool.touched ? index : 0);

	return stored->state == WF_STORED_CLAIMED &&
			       stored->generation == claim >> CLAIM_INDEX_BITS &&
			       stored->queue == receive->busy
		       ? stored
		       : NULL;
}

static WF_NOINLINE void post_among_stored(struct wf_node *node, struct wf_busy *queue,
					  struct wf_work *receive)
{
	struct wf_tags *tags = queue->client->tags;
	const unsigned op = receive->request.op;
	struct wf_stored *stored = op == WEFT_OP_RECV_CLAIMED ? find_claimed(tags, receive)
							      : wf_match_message(tags, receive);

	if (stored == NULL && op == WEFT_OP_RECV_TAGGED) {
		wf_match_post(queue, receive);
	} else if (stored == NULL) {
		fail(node, receive, queue->qp, WF_CAUSE_NO_MESSAGE);
	} else if (op == WEFT_OP_PEEK) {
		report_stored(node, receive, stored, 0);
	} else if (op == WEFT_OP_CLAIM) {
		wf_match_unstore(tags, stored);
		stored->state = WF_STORED_CLAIMED;
		report_stored(node, receive, stored, claim_of(tags, stored));
	} else {
		take(node, tags, receive, stored);
	}
	wf_tags_settle(node, queue->qp);
}

WF_LINK_INLINE void wf_tagged_post(struct wf_node *node, struct wf_busy *queue,
				   struct wf_work *receive, unsigned op)
{
	queue->holds |= WF_HOLD_MATCHING;
	if (op == WEFT_OP_RECV_TAGGED && queue->stored.first == NULL)
		wf_match_post(queue, receive);
	else
		post_among_stored(node, queue, receive);
}

static void keep(struct wf_tags *tags, struct wf_stored *stored)
{
	stored->state = WF_STORED_WAITING;
	stored->queue->holds |= WF_HOLD_MATCHING;
	wf_list_append(&stored->queue->stored, &stored->in_queue);
	wf_match_store(tags, stored);
}

void wf_tagged_arrived(struct wf_node *node, struct wf_stored *stored)
{
	struct wf_busy *queue = stored->queue;
	struct wf_tags *tags = queue->client->tags;
	struct wf_work *receive = wf_match_receive(&stored->envelope);

	if (receive == NULL) {
		keep(tags, stored);
		return;
	}
	wf_match_unpost(queue, receive);
	take(node, tags, receive, stored);
	wf_tags_settle(node, queue->qp);
}

/* The store can't take the QP's next message, behind which the awaited one may be stuck. */
static void refuse(struct wf_node *node, struct wf_client *client, struct wf_qp *qp,
		   enum wf_cause cause)
{
	if (cause == WF_CAUSE_ANNOUNCE) {
		wf_refuse(node, qp, cause, 0);
		return;
	}
	wf_refuse(node, qp, WF_CAUSE_WAIT, WF_QP_WANTS_STORE);
	if (!client->tags->said_full && wf_arrival_reserve(client)) {
		client->tags->said_full = true;
		wf_complete_event(node, client, qp, WEFT_EVENT_FULL, cause);
	}
}

static void store(struct wf_node *node, struct wf_qp *qp, struct wf_busy *queue,
		  const struct wf_envelope *envelope, const struct wf_record *record,
		  uint32_t cookie)
{
	const bool announced = record->flags & WF_RECORD_ANNOUNCE;
	struct wf_tags *tags = queue->client->tags;
	enum wf_cause cause = WF_CAUSE_ANNOUNCE;
	struct wf_stored *stored = NULL;

	/* A sender can close a QP's own queue, and so lose a message that it took for sent. */
	if (announced || queue->qp != qp)
		stored = wf_stored_create(tags, queue, envelope, announced ? 0 : envelope->bytes,
					  &cause);
	if (stored == NULL) {
		refuse(node, queue->client, qp,
		       record->flags & WF_RECORD_LONG ? WF_CAUSE_ANNOUNCE : cause);
		return;
	}
	wf_stored_write(stored, 0, record->body, record->body_bytes);
	if (record->flags & WF_RECORD_LONG) {
		wf_busy_hold(node, qp, WF_HOLD_INBOUND)->inbound = (struct wf_inbound){
			.stored = stored,
			.total_bytes = envelope->bytes,
			.done_bytes = record->body_bytes,
		};
		qp->flags |= WF_QP_RECEIVING;
		return;
	}
	if (announced) {
		stored->cookie = cookie;
		stored->source = wf_busy_hold(node, qp, WF_HOLD_MATCHING);
		wf_list_append(&stored->source->announced, &stored->in_source);
	}
	keep(tags, stored);
	qp->executed++;
}

/* Put a message of one record into the posted receive that it matches. */
WF_INLINE void land(struct wf_node *node, struct wf_busy *queue, struct wf_work *receive,
		    const struct wf_envelope *envelope, const uint8_t *payload)
{
	wf_match_unpost(queue, receive);
	wf_scatter(&receive->request, 0, payload,
		   WF_MIN(envelope->bytes, receive->request.length_bytes));
	report(node, receive, envelope, 0);
}

WF_NOINLINE const uint8_t *wf_land_tagged(struct wf_node *node, struct wf_qp *qp, const uint8_t *at,
					  const uint8_t *end)
{
	struct wf_busy *queue = wf_receives_of(node, qp);

	if (queue->tagged.first == NULL)
		return at;

	const uint32_t qp_id = wf_qp_id(node, qp);
	struct wf_envelope envelope = envelope_from(node, qp, queue);
	struct wf_options options;
	struct wf_record record;

	while (wf_record_decode(at, end, &record) && record.type == WF_RECORD_SEND &&
	       record.qp_id == qp_id &&
	       (record.flags & ~(uint32_t)WF_RECORD_IMMEDIATE) == WF_RECORD_TAGGED) {
		/* The same value, in a form that spares the decoding its other options. */
		record.flags = WF_RECORD_TAGGED | (record.flags & WF_RECORD_IMMEDIATE);
		if (!wf_options_decode(&record, &options) ||
		    record.body_bytes > WEFT_MAX_EAGER_BYTES)
			break;
		label(&envelope, &options, record.flags);

		struct wf_work *receive = wf_match_receive(&envelope);

		if (receive == NULL)
			break;
		land(node, queue, receive, &envelope, record.body);
		qp->executed++;
		at = record.body + record.body_bytes;
	}
	wf_tags_settle(node, queue->qp);
	return at;
}

/* Have a posted receive take a message of several records, as a plain one would. */
static void dedicate(struct wf_work *receive, const struct wf_envelope *envelope)
{
	wf_match_unpost(receive->busy, receive);
	receive->request.tag = envelope->tag;
	receive->state = WF_WORK_DONE;
	receive->fillers = 1;
	wf_list_append(&receive->busy->filling, &receive->link);
}

bool wf_tagged_arrive(struct wf_node *node, struct wf_qp *qp, const struct wf_record *record,
		      const struct wf_options *options)
{
	const bool announced = record->flags & WF_RECORD_ANNOUNCE;

	if (record->flags & WF_RECORD_INVALIDATE ||
	    (announced ? record->body_bytes != 0 || record->flags & WF_RECORD_LONG
		       : options->total_bytes > WEFT_MAX_EAGER_BYTES))
		return false;

	struct wf_busy *queue = wf_busy_hold(node, &node->qps[qp->receiver_id], WF_HOLD_MATCHING);
	struct wf_envelope envelope = envelope_from(node, qp, queue);

	label(&envelope, options, record->flags);

	struct wf_work *receive = wf_match_receive(&envelope);
	bool is_valid = true;

	if (receive == NULL) {
		store(node, qp, queue, &envelope, record, options->bound_key);
	} else if (record->flags & WF_RECORD_LONG) {
		dedicate(receive, &envelope);
		is_valid = wf_start_receiving(node, qp, record, options, receive, 0, 0);
	} else if (announced) {
		wf_match_unpost(queue, receive);
		pull(node, receive, qp, &envelope, options->bound_key);
		qp->executed++;
	} else {
		land(node, queue, receive, &envelope, record->body);
		qp->executed++;
	}
	wf_tags_settle(node, queue->qp);
	return is_valid;
}

static struct wf_work *stop_pulling(struct wf_busy *busy)
{
	struct wf_work *receive = busy->pulling.first;

	busy->pulling.first = receive->next;
	wf_list_remove(&receive->busy->filling, &receive->link);
	return receive;
}

bool wf_on_push(struct wf_node *node, struct wf_qp *qp, const struct wf_record *record)
{
	struct wf_busy *busy = wf_busy_of(node, qp);
	struct wf_work *receive = busy->pulling.first;

	if (receive == NULL || receive == busy->to_pull ||
	    record->body_bytes > wf_pull_bytes(receive) - receive->done_bytes)
		return false;
	wf_scatter(&receive->request, receive->done_bytes, record->body, record->body_bytes);
	receive->done_bytes += record->body_bytes;
	if (receive->done_bytes != wf_pull_bytes(receive))
		return true;

	struct wf_envelope envelope = envelope_from(node, qp, receive->busy);

	envelope.tag = receive->request.tag;
	envelope.immediate = receive->request.immediate;
	envelope.bytes = (uint32_t)receive->seq;
	envelope.flags = receive->request.flags;
	report(node, stop_pulling(busy), &envelope, 0);
	busy->pulled++;
	wf_qp_change(node, qp, 0, WF_QP_OWES_PULL);
	return true;
}

void wf_pull_emit(struct wf_node *node, struct wf_traffic *traffic, struct wf_qp *qp)
{
	struct wf_busy *busy = wf_busy_of(node, qp);
	const struct wf_work *receive = busy->to_pull;
	uint8_t *body = wf_record_encode(traffic->cursor,
					 receive != NULL ? WF_RECORD_PULL : WF_RECORD_PULLED,
					 qp->remote_id, 0, receive != NULL ? 8 : 4);

	if (receive != NULL) {
		wf_store32(body, receive->fillers);
		wf_store32(body + 4, wf_pull_bytes(receive));
		traffic->cursor = body + 8;
		busy->to_pull = receive->next;
	} else {
		wf_store32(body, busy->pulled);
		traffic->cursor = body + 4;
		busy->pulled = 0;
	}
	if (busy->to_pull != NULL || busy->pulled != 0)
		return;
	wf_debt_paid(node, qp, WF_QP_OWES_PULL);
	wf_tags_settle(node, qp);
	wf_drain_check(node, qp);
}

int wf_tagged_cancel(struct wf_node *node, struct wf_busy *queue, uint64_t id)
{
	for (struct wf_link *link = queue->tagged.first; link != NULL; link = link->next) {
		struct wf_work *receive = wf_work_at(link);

		if (receive->request.id == id) {
			wf_match_unpost(queue, receive);
			fail(node, receive, queue->qp, WF_CAUSE_CANCELLED);
			wf_tags_settle(node, queue->qp);
			return 0;
		}
	}
	return wf_parked_has(queue, id) ? -EBUSY : -ENOENT;
}

/* The QP's announced messages can be pulled no longer. A claim on one learns why. */
static void drop_announced(struct wf_busy *busy, enum wf_cause cause)
{
	while (busy->announced.first != NULL) {
		struct wf_stored *stored =
			WF_CONTAINER_OF(busy->announced.first, struct wf_stored, in_source);

		wf_list_remove(&busy->announced, &stored->in_source);
		stored->source = NULL;
		stored->cause = (uint8_t)cause;
		if (stored->state != WF_STORED_CLAIMED)
			wf_stored_free(busy->client->tags, stored);
	}
}

void wf_tagged_receives_end(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause)
{
	struct wf_busy *busy = wf_busy_of(node, qp);
	struct wf_tags *tags = busy->client->tags;

	busy->to_pull = NULL;
	while (busy->pulling.first != NULL)
		fail(node, stop_pulling(busy), qp, cause);
	/* What has landed is still confirmed, ahead of the close. */
	if (busy->pulled == 0)
		wf_qp_change(node, qp, WF_QP_OWES_PULL, 0);
	drop_announced(busy, cause);
	while (busy->stored.first != NULL)
		wf_stored_free(tags,
			       WF_CONTAINER_OF(busy->stored.first, struct wf_stored, in_queue));
	while (busy->tagged.first != NULL) {
		struct wf_work *receive = wf_work_at(busy->tagged.first);

		wf_match_unpost(busy, receive);
		fail(node, receive, qp, cause);
	}
	wf_tags_settle(node, qp);
}
