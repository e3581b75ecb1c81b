/* SPDX-License-Identifier: BSD-3-Clause */

/* An engine's protocol state as a whole: its start, its timed work and its end. */
#include "flow/keying.h"
#include "ops/close.h"
#include "ops/connect.h"
#include "ops/ops.h"
#include "ops/receive.h"
#include "wire/record.h"

enum {
	/* Long reads being served at once; peers that ask for more are told to ask again. */
	MAX_STREAMS = 1 << 16,
	/* QP slots beyond max_qps, in which connects wait for their refusal to be sent. */
	REFUSAL_SLOTS = 1 << 16,
	BINDINGS_PER_CHORE = 1024,
};

/* How soon a sleeping engine looks whether an application on another thread has made room. */
#define ROOM_CHECK_NS WF_MS

bool wf_node_init(struct wf_node *node, const struct wf_node_config *config, uint64_t now_ns)
{
	const uint32_t slots = WF_MIN(config->max_qps + REFUSAL_SLOTS, WF_MAX_ID);

	*node = (struct wf_node){
		.regions = config->regions,
		.compresses = config->compresses,
		.codec = config->codec,
		.block = wf_reserve(WF_MAX_BLOCK_BYTES),
		.chores_ns = WF_NEVER,
		.max_qps = config->max_qps,
		.max_pending = config->max_pending,
		.roster = config->roster,
		.index = config->index,
		.channel_serial = (uint8_t)wf_siphash(&config->flow.secret, NULL, 0),
	};
	if (node->block == NULL ||
	    !wf_flow_table_init(&node->flows, &config->flow, sizeof(struct wf_peer), now_ns) ||
	    !wf_pool_init(&node->qp_pool, slots, sizeof(struct wf_qp)) ||
	    !wf_pool_init(&node->busy_pool, slots, sizeof(struct wf_busy)) ||
	    !wf_pool_init(&node->stream_pool, MAX_STREAMS, sizeof(struct wf_stream)) ||
	    !wf_pool_init(&node->greeting_pool,
			  config->max_pending + wf_max_connecting(config->max_pending),
			  sizeof(struct wf_greeting)))
		return false;
	node->qps = (struct wf_qp *)node->qp_pool.base;
	node->busies = (struct wf_busy *)node->busy_pool.base;
	return true;
}

void wf_node_destroy(struct wf_node *node)
{
	wf_unreserve(node->block, WF_MAX_BLOCK_BYTES);
	wf_pool_destroy(&node->greeting_pool);
	wf_pool_destroy(&node->stream_pool);
	wf_pool_destroy(&node->busy_pool);
	wf_pool_destroy(&node->qp_pool);
	wf_flow_table_destroy(&node->flows);
}

static void sweep_bindings(const struct wf_node *node, struct wf_client *client)
{
	struct wf_bindings *bindings = &client->bindings;

	for (unsigned i = 0; i < BINDINGS_PER_CHORE && client->bindings_to_sweep != 0; i++) {
		struct wf_binding *binding =
			&bindings->slots[client->sweep_slot++ & bindings->mask];

		client->bindings_to_sweep--;
		if (wf_grant_key(&binding->grant) == 0)
			continue;

		const struct wf_qp *qp = wf_qp_find(node, client, binding->qp);

		if (qp == NULL || qp->flags & WF_QP_ENDED || !wf_binding_has_region(binding))
			wf_unbind(bindings, binding);
	}
}

/* Returns true if the client has more for a later poll. */
static bool serve(struct wf_node *node, struct wf_client *client)
{
	wf_tell_owed(node, client);
	/* Wake them all: one that no longer wants its turn must not strand the others. */
	if (client->waiters != 0 && wf_arrival_room(client) != 0)
		while (client->waiters != 0)
			wf_qp_change(node, &node->qps[client->waiters], WF_QP_WANTS_ARRIVAL,
				     WF_QP_OWES_RESUME);
	sweep_bindings(node, client);
	return client->first_to_tell != 0 || client->waiters != 0 || client->bindings_to_sweep != 0;
}

/* Only its sender knows a refused message's tag, so it just offers it again now and then. */
static void retry_held_up(struct wf_node *node)
{
	if (node->held_up == 0)
		return;
	if (node->flows.now_ns < node->held_up_ns) {
		node->chores_ns = node->held_up_ns;
		return;
	}
	node->held_up_ns = node->flows.now_ns + ROOM_CHECK_NS;
	while (node->held_up != 0)
		wf_qp_change(node, &node->qps[node->held_up], WF_QP_WANTS_STORE, WF_QP_OWES_RESUME);
}

static bool peer_is_idle(const struct wf_traffic *traffic)
{
	const struct wf_peer *peer = (const struct wf_peer *)traffic;

	return !wf_peer_has_records(peer) && peer->unacked.first == NULL;
}

static void tend_meetings(struct wf_node *node)
{
	wf_meetings_tend(&node->flows);
	wf_reap_failed(node);
	node->chores_ns = WF_MIN(node->chores_ns, node->flows.keying->tend_ns);
}

void wf_node_tend(struct wf_node *node)
{
	const uint64_t now_ns = node->flows.now_ns;

	wf_flow_run_timers(&node->flows);
	if (now_ns >= node->flows.sweep_ns) {
		wf_flow_sweep(&node->flows, peer_is_idle);
		wf_reap_failed(node);
	}
	if (now_ns >= node->chores_ns) {
		if (node->hungry != 0 && now_ns >= node->hungry_ns)
			wf_receive_feed_hungry(node);
		node->chores_ns = WF_NEVER;
		retry_held_up(node);
		if (node->flows.keying != NULL)
			tend_meetings(node);

		const uint64_t drain_ns = wf_drains_expire(node);

		node->chores_ns = WF_MIN(node->chores_ns, drain_ns);
		if (node->hungry != 0)
			node->chores_ns = WF_MIN(node->chores_ns, node->hungry_ns);
	}
	if (node->has_chores) {
		node->has_chores = false;
		for (uint32_t i = 0; i < node->client_end; i++)
			if (node->clients[i] != NULL && serve(node, node->clients[i]))
				node->has_chores = true;
	}
}

uint64_t wf_node_deadline(const struct wf_node *node)
{
	const struct wf_flow_table *flows = &node->flows;
	const uint64_t timed_ns = WF_MIN(WF_MIN(flows->timer_ns, flows->sweep_ns), node->chores_ns);

	if (wf_node_has_output(node))
		return flows->now_ns;
	return node->has_chores ? WF_MIN(timed_ns, flows->now_ns + ROOM_CHECK_NS) : timed_ns;
}

bool wf_node_is_flushed(const struct wf_node *node)
{
	return wf_pool_used(&node->flows.sent_pool) == 0 && !wf_node_has_output(node);
}

void wf_node_leave(struct wf_node *node)
{
	wf_flow_leave_all(&node->flows);
	wf_reap_failed(node);
}
