/* SPDX-License-Identifier: BSD-3-Clause */

/* Cutting a peer off. */
#include <errno.h>
#include <netdb.h>
#include <stdio.h>

#include "engine/engine.h"
#include "engine/peek.h"
#include "ops/close.h"

/* The peers that a call means. Which of this end's addresses they use makes no difference. */
struct target {
	struct weft_address address;
	bool any_port;
};

static int parse(struct weft_device *device, const char *text, struct target *target)
{
	const size_t length = strlen(text);
	char some_port[NI_MAXHOST];

	target->any_port = length >= 2 && strcmp(text + length - 2, ":*") == 0;
	if (target->any_port) {
		snprintf(some_port, sizeof(some_port), "%.*s1", (int)length - 1, text);
		text = some_port;
	}
	return device->driver->resolve(device, text, &target->address);
}

static bool is_meant(const struct target *target, const struct wf_flow *flow)
{
	const struct weft_address address = wf_peek_address(flow);

	return memcmp(address.host, target->address.host, sizeof(address.host)) == 0 &&
	       address.scope == target->address.scope &&
	       (target->any_port || address.port == target->address.port);
}

/* Returns false if the flow has gone since it was found. */
static bool cut(struct wf_engine *engine, const struct target *target, uint32_t id)
{
	struct wf_flow_table *table = &engine->node.flows;

	wf_lock_borrow(&engine->lock);
	wf_engine_read_clock(engine);
	/* What was posted before the call ends with the peer, not as if posted to a closed QP. */
	for (uint32_t i = 0; engine->serves_rings && i < engine->channel_count; i++)
		wf_client_consume(&engine->node, &engine->channels[i]->ops.client,
				  &engine->channels[i]->submitted, UINT32_MAX);

	const bool is_there =
		wf_peek_next_flow(table, id - 1) == id && is_meant(target, &table->flows[id]);

	if (is_there) {
		wf_flow_cut(table, &table->flows[id]);
		wf_reap_failed(&engine->node);
	}
	wf_engine_transmit(engine, 0);
	wf_sleepers_wake(engine);
	wf_lock_return(&engine->lock);
	return is_there;
}

int weft_disconnect(struct weft_context *ctx, const char *address)
{
	struct target target = {0};
	int count = 0;

	if (ctx == NULL || address == NULL)
		return weft_fail(-EINVAL, "the context or the address is NULL");

	const int error = parse(ctx->device, address, &target);

	if (error != 0)
		return error;
	/* The search takes no lock, so an engine stops only for the peers that it loses. */
	for (uint32_t i = 0; i < ctx->roster.count; i++) {
		const struct wf_flow_table *table = &ctx->engines[i]->node.flows;

		for (uint32_t id = 0; (id = wf_peek_next_flow(table, id)) != 0;)
			count += is_meant(&target, &table->flows[id]) &&
				 cut(ctx->engines[i], &target, id);
	}
	return count != 0 ? count : weft_fail(-ENOENT, "no peer has the address %s", address);
}
