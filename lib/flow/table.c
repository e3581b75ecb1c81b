/* SPDX-License-Identifier: BSD-3-Clause */

/* Making, finding, waking and ending flows. */
#include "flow/internal.h"
#include "flow/keying.h"

static size_t timer_bytes(const struct wf_flow_table *table)
{
	return ((size_t)table->config.max_flows + 1) * sizeof(struct wf_traffic *);
}

static size_t bucket_bytes(const struct wf_flow_table *table)
{
	return ((size_t)table->bucket_mask + 1) * sizeof(*table->buckets);
}

static size_t whole_lines(size_t bytes)
{
	return (bytes + WF_CACHE_LINE - 1) & ~(size_t)(WF_CACHE_LINE - 1);
}

bool wf_flow_table_init(struct wf_flow_table *table, const struct wf_flow_config *config,
			size_t traffic_bytes, uint64_t now_ns)
{
	*table = (struct wf_flow_table){
		.now_ns = now_ns,
		.timer_ns = WF_NEVER,
		.sweep_ns = WF_NEVER,
		.bucket_mask = wf_power_of_two(config->max_flows / 8) - 1,
		.config = *config,
	};
	/* Whole words keep the records of a long write the same length, and aligned. */
	table->config.packet_bytes = WF_MIN(config->packet_bytes, WEFT_MAX_PACKET_BYTES) & ~7U;

	const size_t segment_bytes =
		whole_lines(offsetof(struct wf_segment, header) + table->config.packet_bytes);

	table->timers = wf_reserve(timer_bytes(table));
	table->buckets = wf_reserve(bucket_bytes(table));
	if (table->timers == NULL || table->buckets == NULL || !wf_outbox_init(&table->outbox) ||
	    !wf_pool_init(&table->sent_pool, config->max_sent_packets, segment_bytes) ||
	    !wf_pool_init(&table->held_pool, config->max_held_packets, segment_bytes) ||
	    !wf_pool_init(&table->flow_pool, config->max_flows, sizeof(struct wf_flow)) ||
	    !wf_pool_init(&table->traffic_pool, config->max_flows, whole_lines(traffic_bytes)))
		return false;
	table->flows = (struct wf_flow *)table->flow_pool.base;
	return config->cipher == NULL || wf_keying_init(table);
}

void wf_flow_table_destroy(struct wf_flow_table *table)
{
	if (table->keying != NULL)
		wf_keying_destroy(table);
	wf_pool_destroy(&table->traffic_pool);
	wf_pool_destroy(&table->flow_pool);
	wf_pool_destroy(&table->held_pool);
	wf_pool_destroy(&table->sent_pool);
	wf_outbox_destroy(&table->outbox);
	wf_unreserve(table->buckets, bucket_bytes(table));
	wf_unreserve(table->timers, timer_bytes(table));
}

uint64_t wf_flow_hash(const struct wf_flow_table *table, const struct weft_address *address,
		      const uint64_t extra[3])
{
	uint64_t words[3 + sizeof(*address) / sizeof(uint64_t)] = {extra[0], extra[1], extra[2]};

	memcpy(&words[3], address, sizeof(*address));
	return wf_siphash(&table->config.secret, words, WF_COUNT_OF(words));
}

static uint32_t *bucket_of(const struct wf_flow_table *table, const struct weft_address *address)
{
	static const uint64_t nothing[3];

	return &table->buckets[wf_flow_hash(table, address, nothing) & table->bucket_mask];
}

struct wf_flow *wf_flow_find(const struct wf_flow_table *table, const struct weft_address *address)
{
	for (uint32_t id = *bucket_of(table, address); id != 0; id = table->flows[id].hash_next)
		if (memcmp(&table->flows[id].address, address, sizeof(*address)) == 0)
			return &table->flows[id];
	return NULL;
}

uint64_t wf_flow_new_nonce(struct wf_flow_table *table)
{
	table->nonces++;
	return wf_siphash(&table->config.secret, &table->nonces, 1);
}

struct wf_flow *wf_flow_create(struct wf_flow_table *table, const struct weft_address *address)
{
	if (table->flow_pool.free == 0)
		return NULL;

	struct wf_flow *flow = wf_pool_take(&table->flow_pool);
	uint32_t *bucket = bucket_of(table, address);

	*flow = (struct wf_flow){
		.state = WF_FLOW_CONNECTING,
		.tx_number = WF_FIRST_COUNT,
		.tx_seq = WF_FIRST_COUNT,
		.rx_number = WF_FIRST_COUNT - 1,
		.rx_seq = WF_FIRST_COUNT,
		.heard_ns = table->now_ns,
		.rx_echo = (uint32_t)WF_FIRST_COUNT - 1,
		.refusals_made = (uint32_t)WF_FIRST_COUNT,
		.refusals_seen = (uint32_t)WF_FIRST_COUNT,
		.marks_received = (uint16_t)WF_FIRST_COUNT,
		.marks_reported = (uint16_t)WF_FIRST_COUNT,
		.packet_bytes = WEFT_MIN_PACKET_BYTES,
		/* Whole words keep the records of a long write aligned. */
		.plain_bytes = (uint16_t)((WEFT_MIN_PACKET_BYTES - wf_trailer_bytes(table)) & ~7U),
		.hash_next = *bucket,
		.address = *address,
		.nonce = wf_flow_new_nonce(table),
	};
	*bucket = wf_flow_id(table, flow);
	wf_counter_set(&table->stats.peers, wf_pool_used(&table->flow_pool));
	table->sweep_ns = WF_MIN(table->sweep_ns, table->now_ns + wf_visit_period_ns(table));
	wf_flow_wake(table, flow);
	return flow;
}

struct wf_traffic *wf_flow_wake(struct wf_flow_table *table, struct wf_flow *flow)
{
	struct wf_traffic *traffic = wf_pool_take(&table->traffic_pool);

	memset(traffic, 0, table->traffic_pool.stride_bytes);
	flow->traffic = traffic;
	traffic->flow = flow;
	traffic->acked = flow->tx_seq;
	traffic->vouched = flow->tx_seq;
	traffic->acked_refusals = flow->refusals_seen;
	traffic->delivered_number = (uint32_t)flow->tx_number - 1;
	traffic->echo_ns = table->now_ns;
	traffic->timer_ns = WF_NEVER;
	wf_recovery_start(traffic);
	wf_congestion_start(&traffic->congestion, flow->packet_bytes, flow->batching_ns,
			    flow->base_ns);
	return traffic;
}

static void give_all(struct wf_pool *pool, struct wf_segment *segment)
{
	while (segment != NULL) {
		struct wf_segment *next = segment->next;

		wf_pool_give(pool, segment);
		segment = next;
	}
}

void wf_flow_sleep(struct wf_flow_table *table, struct wf_flow *flow)
{
	struct wf_traffic *traffic = flow->traffic;

	flow->base_ns = traffic->congestion.base_ns;
	give_all(&table->sent_pool, traffic->oldest);
	give_all(&table->held_pool, traffic->held);
	wf_timer_set(table, traffic, WF_NEVER);
	wf_flow_enqueue(traffic, NULL);
	wf_pool_give(&table->traffic_pool, traffic);
	flow->traffic = NULL;
}

void wf_flow_fail(struct wf_flow_table *table, struct wf_flow *flow, enum wf_cause cause)
{
	if (flow->state == WF_FLOW_FAILED)
		return;

	struct wf_traffic *traffic = flow->traffic ?: wf_flow_wake(table, flow);
	uint32_t *id = bucket_of(table, &flow->address);

	while (&table->flows[*id] != flow)
		id = &table->flows[*id].hash_next;
	*id = flow->hash_next;
	wf_flow_reclaim(table, traffic);
	flow->state = WF_FLOW_FAILED;
	flow->cause = (uint8_t)cause;
	wf_timer_set(table, traffic, WF_NEVER);
	wf_flow_enqueue(traffic, &table->failed);
}

void wf_flow_free(struct wf_flow_table *table, struct wf_flow *flow)
{
	if (table->keying != NULL)
		wf_keyring_wipe(table, flow);
	flow->state = WF_FLOW_FREE;
	wf_pool_give(&table->flow_pool, flow);
	wf_counter_set(&table->stats.peers, wf_pool_used(&table->flow_pool));
}

WF_NOINLINE void wf_flow_stall(const struct wf_flow_table *table, struct wf_flow *flow,
			       uint8_t *stall, enum wf_stall next)
{
	if (*stall != WF_STALL_NONE && --flow->stalls[*stall - 1].waiters == 0)
		wf_stopwatch_stop(&flow->stalls[*stall - 1].watch, table->now_ns);
	if (next != WF_STALL_NONE && flow->stalls[next - 1].waiters++ == 0)
		wf_stopwatch_start(&flow->stalls[next - 1].watch, table->now_ns);
	*stall = (uint8_t)next;
}

uint32_t wf_flow_window_bytes(const struct wf_flow *flow)
{
	struct wf_congestion on_waking;

	if (flow->traffic != NULL)
		return flow->traffic->congestion.window_bytes;
	wf_congestion_start(&on_waking, flow->packet_bytes, flow->batching_ns, flow->base_ns);
	return on_waking.window_bytes;
}
