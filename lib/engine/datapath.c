/* SPDX-License-Identifier: BSD-3-Clause */

/* Posting and polling, in both modes. */
#include <errno.h>

#include "engine/engine.h"

WF_INLINE void push(struct wf_ring *ring, const struct weft_request *request)
{
	uint64_t last_word;

	memcpy(wf_ring_slot(ring), request, offsetof(union wf_slot, words[7]));
	memcpy(&last_word, &request->length_bytes, sizeof(last_word));
	wf_ring_publish(ring, last_word & ~WF_PHASE);
}

static WF_NOINLINE int post_any_to_ring(struct weft_channel *channel, struct weft_request request)
{
	struct wf_ring *ring = &channel->requests;
	const int64_t length = wf_request_check(&request);
	const int error = length < 0
				  ? (int)length
				  : wf_ledger_admit(&channel->ops.ledger, request.qp, request.op);

	if (error != 0)
		return error;
	request.length_bytes = (uint32_t)length;
	if (wf_request_needs_capture(&request))
		wf_request_capture(&request, &channel->captured[ring->position & ring->mask]);
	push(ring, &request);
	return 0;
}

static int post_to_ring(struct weft_channel *channel, const struct weft_request *requests,
			int count)
{
	if (count > 1)
		wf_ring_prepare(&channel->requests);
	for (int i = 0; i < count; i++) {
		const struct weft_request *request = &requests[i];
		const unsigned op = request->op;
		int error;

		if ((op <= WEFT_OP_READ || op == WEFT_OP_RECV) &&
		    wf_request_is_plain(request, op)) {
			error = wf_ledger_admit(&channel->ops.ledger, request->qp, op);
			if (likely(error == 0))
				push(&channel->requests, request);
		} else {
			error = post_any_to_ring(channel, *request);
		}
		if (unlikely(error != 0))
			return i > 0 ? i : error;
	}
	return count;
}

int weft_post(struct weft_channel *channel, const struct weft_request *requests, int count)
{
	if (unlikely(channel == NULL || count < 0 || (requests == NULL && count != 0)))
		return -EINVAL;
	if (!channel->is_inline)
		return post_to_ring(channel, requests, count);

	struct wf_engine *engine = channel->engine;

	wf_lock_enter(&engine->lock);

	const int posted = wf_channel_post(&engine->node, &channel->ops, requests, count);

	if (engine->node.flows.active.first != NULL)
		wf_engine_transmit_posted(engine);
	if (unlikely(wf_sleeper_is_armed(&channel->sleeper)))
		wf_sleepers_wake(engine);
	wf_lock_leave(&engine->lock);
	return posted;
}

int weft_poll(struct weft_channel *channel, struct weft_completion *completions, int max)
{
	if (unlikely(channel == NULL || max < 0 || (completions == NULL && max != 0)))
		return -EINVAL;

	if (!channel->is_inline)
		return wf_ledger_collect(&channel->ops.ledger, completions, max, false);

	struct wf_engine *engine = channel->engine;

	wf_lock_enter(&engine->lock);
	wf_count(&engine->polls, 1);
	wf_engine_poll(engine);

	const int count = wf_channel_collect(&channel->ops, completions, max);

	if (count != 0) {
		channel->sleeper.seen = channel->ops.client.completions.position;
		atomic_store_explicit(&channel->sleeper.armed, false, memory_order_relaxed);
	} else if (unlikely(wf_sleeper_is_armed(&channel->sleeper))) {
		wf_sleeper_set_timer(channel);
	}
	wf_lock_leave(&engine->lock);
	return count;
}

void weft_flush(struct weft_channel *channel)
{
	/* An engine with a thread of its own is never long from its next poll. */
	if (channel == NULL || !channel->is_inline)
		return;
	wf_control_begin(channel);
	wf_engine_transmit(channel->engine, WF_PUSH_OPEN | WF_PUSH_ACK);
	wf_control_end(channel, 0);
}

int weft_bind(struct weft_channel *channel, weft_qp qp, const struct weft_mr *mr,
	      size_t offset_bytes, size_t length_bytes, uint32_t access, uint64_t *key)
{
	if (channel == NULL || mr == NULL || key == NULL || mr->ctx != channel->engine->ctx)
		return -EINVAL;
	if (!wf_ledger_owns(&channel->ops.ledger, qp))
		return -EBADF;
	return wf_bind(&channel->ops.client.bindings, qp, mr, offset_bytes, length_bytes, access,
		       key);
}
