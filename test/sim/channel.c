/* SPDX-License-Identifier: BSD-3-Clause */

/* A simulated application's way to its engine, inline or through rings. */
#include <stdlib.h>

#include "host.h"

enum {
	DEFAULT_DEPTH = 4096
};

void sim_channel_open(struct sim_channel *channel, struct sim_host *host,
		      const struct weft_channel_attr *attr)
{
	struct weft_channel_attr filled = attr != NULL ? *attr : (struct weft_channel_attr){0};

	filled.request_depth = filled.request_depth ?: DEFAULT_DEPTH;
	filled.receive_depth = filled.receive_depth ?: DEFAULT_DEPTH;
	filled.arrival_depth = filled.arrival_depth ?: DEFAULT_DEPTH;
	filled.max_bindings = filled.max_bindings ?: DEFAULT_DEPTH;
	*channel = (struct sim_channel){
		.engine = host->engines[filled.engine],
		.is_inline = filled.mode == WEFT_MODE_INLINE,
	};
	if (!channel->is_inline) {
		sim_need_memory(wf_ring_init(&channel->requests,
					     filled.request_depth + filled.receive_depth));
		channel->captured =
			sim_allocate((channel->requests.mask + 1) * sizeof(union wf_captured));
		channel->submitted = channel->requests;
	}
	sim_need_memory(wf_channel_open(&channel->engine->node, &channel->ops, &filled) == 0);
	wf_list_append(&channel->engine->channels, &channel->link);
}

void sim_channel_abandon(struct sim_channel *channel)
{
	wf_channel_close(sim_engine_enter(channel->engine), &channel->ops);
	wf_list_remove(&channel->engine->channels, &channel->link);
	wf_ring_destroy(&channel->requests);
	free(channel->captured);
	channel->engine = NULL;
}

void sim_channel_close(struct sim_channel *channel)
{
	struct sim_engine *engine = channel->engine;

	sim_control_begin(channel);
	sim_channel_abandon(channel);
	sim_engine_leave(engine, WF_PUSH_OPEN | WF_PUSH_ACK);
}

struct wf_node *sim_control_begin(struct sim_channel *channel)
{
	struct wf_node *node = sim_engine_enter(channel->engine);

	if (!channel->is_inline)
		wf_client_consume(node, &channel->ops.client, &channel->submitted, UINT32_MAX);
	return node;
}

int sim_control_end(struct sim_channel *channel, int result)
{
	sim_engine_leave(channel->engine, 0);
	return result;
}

void sim_listen(struct sim_channel *channel, bool listening)
{
	wf_client_listen(sim_control_begin(channel), &channel->ops.client, listening);
	sim_control_end(channel, 0);
}

int sim_post(struct sim_channel *channel, const struct weft_request *requests, int count)
{
	if (!channel->is_inline) {
		sim_engine_wake(channel->engine, 0);
		return wf_ledger_post(&channel->ops.ledger, &channel->requests, channel->captured,
				      requests, count);
	}

	struct wf_node *node = sim_engine_enter(channel->engine);

	return sim_control_end(channel, wf_channel_post(node, &channel->ops, requests, count));
}

int sim_collect(struct sim_channel *channel, struct weft_completion *completions, int max)
{
	const int count = channel->is_inline ? wf_channel_collect(&channel->ops, completions, max)
					     : wf_ledger_collect(&channel->ops.ledger, completions,
								 max, false);

	/* Events and refused peers may have been waiting for the room. */
	if (count != 0 && channel->engine->node.has_chores)
		sim_engine_wake(channel->engine, 0);
	return count;
}
