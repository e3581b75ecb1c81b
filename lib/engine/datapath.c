/* SPDX-License-Identifier: BSD-3-Clause */

/* Posting and polling, in both modes. */
#include <errno.h>

#include "engine/engine.h"

int weft_post(struct weft_channel *channel, const struct weft_request *requests, int count)
{
	if (unlikely(channel == NULL || count < 0 || (requests == NULL && count != 0)))
		return -EINVAL;
	if (!channel->is_inline)
		return wf_ledger_post(&channel->ops.ledger, &channel->requests, channel->captured,
				      requests, count);

	struct wf_engine *engine = channel->engine;

	wf_lock_enter(&engine->lock);

	const int posted = wf_channel_post(&engine->node, &channel->ops, requests, count);

	if (engine->node.flows.active.first != NULL)
		wf_engine_transmit_posted(engine, 0);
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

/* A key that was bound just after its QP had ended has missed the sweep that the ending began. */
static WF_NOINLINE void free_stranded_keys(struct weft_channel *channel)
{
	const uint64_t made = wf_counter_get(&channel->ops.client.bindings.made);

	if (made == channel->swept_bindings)
		return;
	channel->swept_bindings = made;
	wf_client_sweep_bindings(wf_control_begin(channel), &channel->ops.client);
	wf_control_end(channel, 0);
}

int weft_bind(struct weft_channel *channel, weft_qp qp, const struct weft_mr *mr,
	      size_t offset_bytes, size_t length_bytes, uint32_t access, uint64_t *key)
{
	if (channel == NULL || mr == NULL || key == NULL || mr->ctx != channel->engine->ctx)
		return -EINVAL;
	if (!wf_ledger_owns(&channel->ops.ledger, qp))
		return -EBADF;

	const int error = wf_bind(&channel->ops.client.bindings, qp, mr, offset_bytes, length_bytes,
				  access, key);

	if (unlikely(error == -EAGAIN))
		free_stranded_keys(channel);
	return error;
}
