/* SPDX-License-Identifier: BSD-3-Clause */

/* The counters of engines, drivers and peers. */
#include <errno.h>
#include <stdio.h>

#include "device/registry.h"
#include "engine/engine.h"
#include "engine/peek.h"

static int check_engine(const struct weft_context *ctx, uint32_t engine, bool may_be_all)
{
	if (ctx == NULL ||
	    (engine >= ctx->roster.count && !(may_be_all && engine == WEFT_ALL_ENGINES)))
		return weft_fail(-EINVAL, "there is no such engine");
	return 0;
}

int weft_stats_get(const struct weft_context *ctx, uint32_t engine, struct weft_stats *stats)
{
	if (check_engine(ctx, engine, true) || wf_info_check(&wf_sized_stats, stats))
		return -EINVAL;

	const uint64_t now_ns = wf_monotonic_ns();
	struct weft_stats sum = {0};

	for (uint32_t i = 0; i < ctx->roster.count; i++) {
		const struct wf_stats *counters = &ctx->engines[i]->node.flows.stats;

		if (engine != i && engine != WEFT_ALL_ENGINES)
			continue;
#define ADD(name) sum.name += wf_counter_get(&counters->name);
		WF_STATS(ADD)
		sum.uptime_ns += now_ns - ctx->engines[i]->created_ns;
		sum.busy_ns += wf_stopwatch_read_ns(&ctx->engines[i]->busy, now_ns);
	}
	wf_info_write(&wf_sized_stats, stats, &sum);
	return 0;
}

/* Add to the counter of this driver and name among count, or start it. Returns the new count. */
static int merge(struct weft_counter *totals, int count, int max, const char *driver,
		 const struct weft_counter *counter)
{
	struct weft_counter named = {.value = counter->value};

	snprintf(named.name, sizeof(named.name), "%.15s_%.31s", driver, counter->name);
	for (int i = 0; i < count; i++)
		if (strcmp(totals[i].name, named.name) == 0) {
			totals[i].value += named.value;
			return count;
		}
	if (count < max)
		totals[count++] = named;
	return count;
}

int weft_driver_stats_get(const struct weft_context *ctx, uint32_t engine,
			  struct weft_counter *counters, int max)
{
	int count = 0;

	if (check_engine(ctx, engine, true) != 0)
		return -EINVAL;
	if (counters == NULL || max < 0)
		return weft_fail(-EINVAL, "there is nowhere to store the counters");
	for (const struct weft_device *device = ctx->device; device != NULL; device = device->lower)
		for (uint32_t i = 0; device->driver->counters != NULL && i < ctx->roster.count;
		     i++) {
			struct weft_counter own[WEFT_MAX_DRIVER_COUNTERS];

			if (engine != i && engine != WEFT_ALL_ENGINES)
				continue;

			const unsigned own_count = device->driver->counters(device, i, own);

			for (unsigned j = 0; j < own_count; j++)
				count = merge(counters, count, max,
					      wf_driver_original(device->driver)->name, &own[j]);
		}
	return count;
}

static WF_PEEKS void peek_traffic(const struct wf_flow_table *table, const struct wf_flow *flow,
				  struct weft_peer_info *peer)
{
	const struct wf_traffic *traffic = WF_PEEK(flow->traffic);
	const struct wf_pool *pool = &table->traffic_pool;
	struct wf_congestion on_waking;

	/* If the flow has just been freed, the pointer is its pool's link instead. */
	if ((uintptr_t)traffic - (uintptr_t)pool->base <=
	    (size_t)pool->capacity * pool->stride_bytes) {
		peer->window_bytes = WF_PEEK(traffic->congestion.window_bytes);
		peer->queued_bytes =
			WF_PEEK(traffic->flight_bytes) + WF_PEEK(traffic->backlog_bytes);
	} else {
		wf_congestion_start(&on_waking, peer->packet_bytes, WF_PEEK(flow->batching_ns),
				    WF_PEEK(flow->base_ns));
		peer->window_bytes = on_waking.window_bytes;
	}
}

static uint64_t stalled_ns(const struct wf_flow *flow, enum wf_stall stall, uint64_t now_ns)
{
	return wf_stopwatch_read_ns(&flow->stalls[stall - 1].watch, now_ns);
}

/* Returns false if another peer took the flow's place meanwhile. */
static WF_PEEKS bool peek_flow(const struct weft_context *ctx, const struct wf_flow_table *table,
			       uint32_t id, struct weft_peer_info *peer)
{
	const struct wf_flow *flow = &table->flows[id];
	const uint64_t nonce = __atomic_load_n(&flow->nonce, __ATOMIC_ACQUIRE);
	const struct weft_address address = wf_peek_address(flow);
	const uint64_t heard_ns = WF_PEEK(flow->heard_ns);
	const uint64_t now_ns = wf_monotonic_ns();

	*peer = (struct weft_peer_info){
		.id = id,
		.connected = WF_PEEK(flow->state) == WF_FLOW_ESTABLISHED,
		.round_trip_ns = WF_PEEK(flow->round_trip_ns),
		.packet_bytes = WF_PEEK(flow->packet_bytes),
		.qps = WF_PEEK(flow->user_count),
		.stalled_qps = WF_PEEK(flow->stalls[WF_STALL_RECEIVES - 1].waiters),
		.tx_packets = WF_PEEK(flow->tx_number) - WF_FIRST_COUNT,
		.retransmits = WF_PEEK(flow->retransmits),
		.last_heard_ns = now_ns - WF_MIN(heard_ns, now_ns),
		.stalled_receives_ns = stalled_ns(flow, WF_STALL_RECEIVES, now_ns),
		.stalled_window_ns = stalled_ns(flow, WF_STALL_WINDOW, now_ns),
		.stalled_credits_ns = stalled_ns(flow, WF_STALL_CREDITS, now_ns),
	};
	peek_traffic(table, flow, peer);
	ctx->device->driver->format(ctx->device, &address, peer->address, sizeof(peer->address));
	return nonce != 0 && WF_PEEK(flow->nonce) == nonce;
}

int weft_peer_next(const struct weft_context *ctx, uint32_t engine, uint32_t after_id,
		   struct weft_peer_info *peer)
{
	if (check_engine(ctx, engine, false) || wf_info_check(&wf_sized_peer_info, peer))
		return -EINVAL;

	const struct wf_flow_table *table = &ctx->engines[engine]->node.flows;
	struct weft_peer_info own;

	for (uint32_t id = after_id; (id = wf_peek_next_flow(table, id)) != 0;)
		if (peek_flow(ctx, table, id, &own)) {
			wf_info_write(&wf_sized_peer_info, peer, &own);
			return 1;
		}
	return 0;
}
