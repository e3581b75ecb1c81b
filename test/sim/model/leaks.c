/* SPDX-License-Identifier: BSD-3-Clause */

/* The one look inside: once every QP has closed and every flow expired, nothing is left in use. */
#include "flow/keying.h"
#include "model.h"

#define REQUIRE_NONE(count) \
	REQUIRE((count) == 0, "host %u leaked: %s", machine->host->station.index, #count)

static void check_node(const struct machine *machine, const struct wf_node *node)
{
	REQUIRE_NONE(wf_pool_used(&node->qp_pool));
	REQUIRE_NONE(wf_pool_used(&node->busy_pool));
	REQUIRE_NONE(world.streams - node->stream_pool.free);
	REQUIRE_NONE(wf_pool_used(&node->greeting_pool));
	REQUIRE_NONE(wf_pool_used(&node->flows.flow_pool));
	REQUIRE_NONE(wf_pool_used(&node->flows.traffic_pool));
	REQUIRE_NONE(wf_pool_used(&node->flows.sent_pool));
	REQUIRE_NONE(wf_pool_used(&node->flows.held_pool));
	if (node->flows.keying != NULL)
		REQUIRE_NONE(wf_pool_used(&node->flows.keying->meeting_pool));
	REQUIRE_NONE(node->connecting);
	REQUIRE_NONE(node->answering);
	REQUIRE_NONE(node->refusing);
	REQUIRE_NONE(node->flows.timer_count);
	REQUIRE(wf_node_deadline(node) == WF_NEVER, "host %u never comes to rest",
		machine->host->station.index);
}

static void check_channel(const struct machine *machine, const struct wf_channel *channel,
			  uint32_t ids)
{
	const struct wf_ledger *ledger = &channel->ledger;
	const struct wf_client *client = &channel->client;

	REQUIRE_NONE(wf_pool_used(&client->works));
	REQUIRE_NONE(ledger->requests - (channel->tallies.quiet - ledger->quiet_seen));
	REQUIRE_NONE(ledger->receives);
	REQUIRE_NONE(client->arrivals - channel->tallies.arrivals_polled);
	for (uint32_t id = 1; id <= ids; id++)
		REQUIRE_NONE(ledger->requests_by_qp[id] - channel->tallies.quiet_by_qp[id].count);
}

void check_no_leaks(const struct machine *machine)
{
	for (uint32_t i = 0; i < machine->host->roster.count; i++)
		check_node(machine, &machine->host->engines[i]->node);
	for (uint32_t i = 0; i < machine->app_count; i++) {
		const struct app *app = &machine->apps[i];
		const struct wf_bindings *bindings = &app->channel.ops.client.bindings;

		check_channel(machine, &app->channel.ops,
			      app->channel.engine->node.qp_pool.touched);
		/* weft_bind() has those freed when it runs out. */
		if (!app->may_have_stranded_keys)
			REQUIRE_NONE(wf_counter_get(&bindings->made) -
				     wf_counter_get(&bindings->freed));
	}
}
