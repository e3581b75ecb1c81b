/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening and closing channels, and lending their engine to control calls. */
#include <errno.h>

#include "engine/engine.h"

/* An engine's thread stands aside for a run of control calls, so they poll in its place. */
enum {
	CALLS_PER_POLL = 32
};

struct wf_node *wf_control_begin(struct weft_channel *channel)
{
	struct wf_engine *engine = channel->engine;

	if (channel->is_inline)
		wf_lock_enter(&engine->lock);
	else
		wf_lock_borrow(&engine->lock);
	wf_engine_read_clock(engine);
	if (!channel->is_inline)
		wf_client_consume(&engine->node, &channel->ops.client, &channel->submitted,
				  UINT32_MAX);
	return &engine->node;
}

int wf_control_end(struct weft_channel *channel, int result)
{
	struct wf_engine *engine = channel->engine;

	wf_engine_transmit(engine, 0);
	if (!channel->is_inline && ++engine->borrowed_calls % CALLS_PER_POLL == 0)
		wf_engine_poll(engine);
	wf_sleepers_wake(engine);
	if (channel->is_inline)
		wf_lock_leave(&engine->lock);
	else
		wf_lock_return(&engine->lock);
	return result;
}

static int read_attr(const struct weft_context *ctx, struct weft_channel_attr *attr,
		     const struct weft_channel_attr *given)
{
#define LIMIT(field, ...) wf_attr_limit(&attr->field, #field, __VA_ARGS__)
	if (wf_attr_read(&wf_sized_channel_attr, attr, given) ||
	    LIMIT(engine, 0, 0, ctx->roster.count - 1) || LIMIT(mode, 0, 0, WEFT_MODE_RING) ||
	    LIMIT(request_depth, 4096, 2, 1 << 16) || LIMIT(receive_depth, 4096, 1, 1 << 20) ||
	    LIMIT(arrival_depth, 4096, 1, 1 << 16) || LIMIT(max_bindings, 4096, 1, 1 << 20) ||
	    LIMIT(max_unexpected, 1 << 18, 1, WF_MAX_ID) ||
	    LIMIT(max_unexpected_kib, 1 << 16, 1, 1 << 30))
		return -EINVAL;
	return 0;
}

static size_t captured_bytes(const struct weft_channel *channel)
{
	return ((size_t)channel->requests.mask + 1) * sizeof(*channel->captured);
}

/* The ring holds all that the ledger can admit, so a post never finds it full. */
static int make_ring(struct weft_channel *channel, const struct weft_channel_attr *attr)
{
	if (wf_ring_init(&channel->requests, attr->request_depth + attr->receive_depth))
		channel->captured = wf_reserve(captured_bytes(channel));
	channel->submitted = channel->requests;
	if (channel->captured == NULL)
		return weft_fail(-ENOMEM, "no address space for the channel's ring");
	return 0;
}

static void destroy(struct weft_channel *channel)
{
	wf_sleeper_close(&channel->sleeper);
	wf_unreserve(channel->captured, captured_bytes(channel));
	wf_ring_destroy(&channel->requests);
	wf_unreserve(channel, sizeof(*channel));
}

/* With the context's lock and the engine's. */
static int attach(struct wf_engine *engine, struct weft_channel *channel,
		  const struct weft_channel_attr *attr)
{
	if (engine->channel_count != 0 && !engine->serves_rings)
		return weft_fail(-EBUSY, "engine %u belongs to an inline channel", attr->engine);
	if (channel->is_inline && engine->serves_rings)
		return weft_fail(-EBUSY, "engine %u serves ring channels", attr->engine);

	int error = wf_channel_open(&engine->node, &channel->ops, attr);

	if (error == 0 && !channel->is_inline) {
		error = wf_engine_thread_start(engine);
		if (error != 0)
			wf_channel_close(&engine->node, &channel->ops);
	}
	if (error != 0)
		return error;
	engine->serves_rings = !channel->is_inline;
	engine->channels[engine->channel_count++] = channel;
	return 0;
}

static int create(struct weft_context *ctx, const struct weft_channel_attr *attr,
		  struct weft_channel **channel)
{
	struct wf_engine *engine = ctx->engines[attr->engine];
	struct weft_channel *made = wf_reserve(sizeof(*made));

	if (made == NULL)
		return weft_fail(-ENOMEM, "no memory for the channel");
	made->engine = engine;
	made->is_inline = attr->mode == WEFT_MODE_INLINE;

	int error = wf_sleeper_open(made) ?: made->is_inline ? 0 : make_ring(made, attr);

	if (error == 0) {
		pthread_mutex_lock(&ctx->lock);
		wf_lock_borrow(&engine->lock);
		error = attach(engine, made, attr);
		wf_lock_return(&engine->lock);
		pthread_mutex_unlock(&ctx->lock);
	}
	if (error != 0)
		destroy(made);
	else
		*channel = made;
	return error;
}

int weft_channel_open(struct weft_context *ctx, const struct weft_channel_attr *attr,
		      struct weft_channel **channel)
{
	struct weft_channel_attr filled;

	if (ctx == NULL || channel == NULL)
		return weft_fail(-EINVAL, "the context, or the place for the channel, is NULL");
	if (read_attr(ctx, &filled, attr) != 0)
		return -EINVAL;

	wf_reserve_with(&ctx->placement);

	const int error = create(ctx, &filled, channel);

	wf_reserve_with(NULL);
	return error;
}

void weft_channel_abort(struct weft_channel *channel)
{
	if (channel == NULL)
		return;
	wf_client_abort(wf_control_begin(channel), &channel->ops.client);
	wf_control_end(channel, 0);
}

void weft_channel_close(struct weft_channel *channel)
{
	if (channel == NULL)
		return;

	struct wf_engine *engine = channel->engine;
	uint32_t index = 0;

	wf_channel_close(wf_control_begin(channel), &channel->ops);
	while (engine->channels[index] != channel)
		index++;
	engine->channels[index] = engine->channels[--engine->channel_count];
	wf_engine_transmit(engine, WF_PUSH_OPEN | WF_PUSH_ACK);
	wf_control_end(channel, 0);
	destroy(channel);
}
