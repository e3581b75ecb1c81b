/* SPDX-License-Identifier: BSD-3-Clause */

/* The sending side of announced messages: parking them, pushing them, and their endings. */
#include "ops/close.h"
#include "ops/initiator.h"
#include "ops/pack.h"
#include "ops/tags.h"
#include "ops/target.h"

static struct wf_parked *parked_by(const struct wf_client *client, uint32_t cookie)
{
	const struct wf_pool *pool = &client->tags->parked_pool;

	return (struct wf_parked *)pool->base + (cookie <= pool->touched ? cookie : 0);
}

static struct wf_parked *parked_at(struct wf_link *link)
{
	return WF_CONTAINER_OF(link, struct wf_parked, link);
}

/* There is one for each request that the channel admits. Returns its cookie. */
static uint32_t park(struct wf_work *work)
{
	struct wf_busy *busy = work->busy;
	struct wf_parked *parked = wf_pool_take(&busy->client->tags->parked_pool);

	parked->busy = busy;
	parked->state = WF_PARKED_WAITING;
	parked->cause = WF_CAUSE_NONE;
	parked->has_work = true;
	parked->request = work->request;
	if (wf_request_needs_capture(&parked->request))
		wf_request_capture(&parked->request, &parked->captured);
	busy->holds |= WF_HOLD_RENDEZVOUS;
	wf_list_append(&busy->parked, &parked->link);
	return (uint32_t)(parked - parked_by(busy->client, 0));
}

bool wf_announce(struct wf_node *node, struct wf_peer *peer, struct wf_work *work)
{
	const struct weft_request *request = &work->request;
	const uint32_t flags = wf_message_flags(request->op, request->flags) | WF_RECORD_ANNOUNCE;

	if (!wf_flow_reserve(&node->flows, &peer->traffic,
			     WF_RECORD_HEADER_BYTES + wf_options_bytes(flags), WF_IN_WINDOW))
		return false;
	/* One that was refused is parked already. */
	if (work->fillers == 0)
		work->fillers = park(work);
	work->is_long = true;
	wf_options_encode(wf_emit_start(peer, work->busy->qp, work, request, WF_RECORD_SEND, flags,
					wf_options_bytes(flags)),
			  flags,
			  &(struct wf_options){
				  .total_bytes = request->length_bytes,
				  .bound_key = work->fillers,
				  .immediate = request->immediate,
				  .tag = request->tag,
			  });
	wf_await_ack(peer, work);
	return true;
}

static void discard(struct wf_parked *parked)
{
	parked->state = WF_PARKED_FREE;
	wf_pool_give(&parked->busy->client->tags->parked_pool, parked);
}

/* Report one that has neither a work entry nor a place in a list. */
static void finish(struct wf_node *node, struct wf_parked *parked)
{
	struct wf_client *client = parked->busy->client;
	const struct wf_qp *qp = parked->busy->qp;

	if (parked->cause != WF_CAUSE_NONE)
		wf_complete_failed(node, client, qp, &parked->request, parked->cause,
				   parked->state != WF_PARKED_WAITING);
	else
		wf_count_quiet(client, parked->request.qp,
			       wf_complete_request(node, client, qp, &parked->request));
	discard(parked);
}

bool wf_parked_outlives(struct wf_node *node, const struct wf_work *work)
{
	if (work->request.op != WEFT_OP_SEND_TAGGED || work->fillers == 0)
		return false;

	struct wf_parked *parked = parked_by(work->busy->client, work->fillers);

	/* The peer never heard of it, so will not pull it. */
	if (work->cause != WF_CAUSE_NONE && !work->maybe_executed &&
	    parked->state == WF_PARKED_WAITING) {
		wf_list_remove(&work->busy->parked, &parked->link);
		discard(parked);
		wf_tags_settle(node, work->busy->qp);
		return false;
	}
	parked->has_work = false;
	parked->cause = work->cause;
	if (parked->state == WF_PARKED_LANDED)
		finish(node, parked);
	return true;
}

bool wf_on_pull(struct wf_node *node, struct wf_peer *peer, struct wf_qp *qp,
		const struct wf_record *record)
{
	if (record->body_bytes != 8)
		return false;

	struct wf_busy *busy = wf_busy_of(node, qp);
	struct wf_parked *parked = parked_by(wf_client_of(node, qp), wf_load32(record->body));
	const uint32_t bytes = wf_load32(record->body + 4);

	if (parked->state != WF_PARKED_WAITING || parked->busy != busy ||
	    bytes > parked->request.length_bytes)
		return false;
	parked->state = WF_PARKED_PUSHING;
	parked->stream = (struct wf_stream){.left_bytes = bytes};
	wf_list_remove(&busy->parked, &parked->link);
	wf_list_append(&busy->pushing, &parked->link);
	wf_stream_append(node, peer, qp, &parked->stream);
	return true;
}

uint32_t wf_push_emit(struct wf_node *node, struct wf_traffic *traffic, const struct wf_qp *qp,
		      struct wf_stream *stream)
{
	struct wf_parked *parked = WF_CONTAINER_OF(stream, struct wf_parked, stream);
	uint32_t bytes = 0;

	if (unlikely(node->compresses))
		bytes = wf_pack(node, traffic,
				&(struct wf_packable){
					.busy = parked->busy,
					.type = WF_RECORD_PUSH,
					.left_bytes = stream->left_bytes,
					.request = &parked->request,
					.offset = (uint32_t)stream->addr,
				});
	if (bytes == 0) {
		bytes = WF_MIN(stream->left_bytes, wf_flow_room(traffic) - WF_RECORD_HEADER_BYTES);
		traffic->cursor =
			wf_record_encode(traffic->cursor, WF_RECORD_PUSH, qp->remote_id, 0, bytes) +
			bytes;
		wf_emit_payload(node, traffic, &parked->request, (uint32_t)stream->addr, bytes);
	}
	if (bytes == stream->left_bytes) {
		parked->state = WF_PARKED_PUSHED;
		parked->seq = traffic->newest->seq;
	}
	return bytes;
}

bool wf_on_pulled(struct wf_node *node, const struct wf_peer *peer, struct wf_qp *qp,
		  const struct wf_record *record)
{
	struct wf_busy *busy = wf_busy_of(node, qp);

	if (record->body_bytes != 4)
		return false;
	for (uint32_t count = wf_load32(record->body); count > 0; count--) {
		if (busy->pushing.first == NULL)
			return false;

		struct wf_parked *parked = parked_at(busy->pushing.first);

		/* Until they are acknowledged, segments may point into its buffer. */
		if (parked->state != WF_PARKED_PUSHED || parked->seq >= peer->traffic.acked)
			return false;
		wf_list_remove(&busy->pushing, &parked->link);
		parked->state = WF_PARKED_LANDED;
		if (!parked->has_work)
			finish(node, parked);
	}
	wf_tags_settle(node, qp);
	wf_drain_check(node, qp);
	return true;
}

static bool list_has(const struct wf_list *list, uint64_t id)
{
	struct wf_link *link = list->first;

	while (link != NULL && parked_at(link)->request.id != id)
		link = link->next;
	return link != NULL;
}

bool wf_parked_has(const struct wf_busy *busy, uint64_t id)
{
	return list_has(&busy->parked, id) || list_has(&busy->pushing, id);
}

static void fail_all(struct wf_node *node, struct wf_list *list, enum wf_cause cause)
{
	while (list->first != NULL) {
		struct wf_parked *parked = parked_at(list->first);

		wf_list_remove(list, &parked->link);
		parked->cause = parked->cause ?: (uint8_t)cause;
		finish(node, parked);
	}
}

bool wf_parked_end(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause)
{
	struct wf_busy *busy = wf_busy_of(node, qp);
	const bool may_land = busy->pushing.first != NULL;

	if (may_land)
		wf_release_buffers(node, qp);
	fail_all(node, &busy->pushing, cause);
	fail_all(node, &busy->parked, cause);
	return may_land;
}
