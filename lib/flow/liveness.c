/* SPDX-License-Identifier: BSD-3-Clause */

/* The one slow sweep that probes quiet peers, finds dead ones and puts idle flows to sleep. */
#include "flow/meeting.h"

/* A step of the sweep stays this short, so that no poll pays for all the peers. */
enum {
	FLOWS_PER_STEP = 32
};

/* How long a flow uses a smaller packet than its ends allow before it looks again. */
#define SEARCH_AGAIN_NS (2 * WF_SECOND)

static bool is_drained(const struct wf_traffic *traffic)
{
	return traffic->oldest == NULL && traffic->held == NULL && traffic->queue == NULL &&
	       traffic->duties == 0 && traffic->search.retry_ns == 0;
}

/*
 * A pause can inflate the round trip until the timers would try only a few times in a timeout. So a
 * stream that has long been stuck tries at every visit, and asks whether its path has shrunk.
 */
static void prod(struct wf_flow_table *table, struct wf_traffic *traffic)
{
	if (table->now_ns - traffic->sent_ns < wf_visit_period_ns(table))
		return;
	if (traffic->flow->packet_bytes > WEFT_MIN_PACKET_BYTES) {
		wf_path_search(table, traffic);
		traffic->duties |= WF_DUTY_PATH_PROBE;
	}
	traffic->duties |= WF_DUTY_TAIL_PROBE;
	wf_flow_activate(table, traffic);
}

static void tend_traffic(struct wf_flow_table *table, struct wf_flow *flow,
			 bool (*user_is_idle)(const struct wf_traffic *))
{
	struct wf_traffic *traffic = flow->traffic;
	const uint64_t used_ns = WF_MAX(traffic->sent_ns, traffic->echo_ns);

	if (traffic->oldest != NULL &&
	    table->now_ns - traffic->progress_ns >= table->config.timeout_ns / 4)
		prod(table, traffic);
	if (is_drained(traffic) && table->now_ns - used_ns >= wf_visit_period_ns(table) &&
	    user_is_idle(traffic))
		wf_flow_sleep(table, flow);
	else if (traffic->oldest != NULL && flow->packet_bytes < flow->max_packet_bytes &&
		 table->now_ns - traffic->search.ended_ns >= SEARCH_AGAIN_NS)
		wf_path_search(table, traffic);
}

static void time_out(struct wf_flow_table *table, struct wf_flow *flow, enum wf_cause cause)
{
	wf_flow_fail(table, flow, wf_caller_suspicion(table, flow) ?: cause);
}

static void visit(struct wf_flow_table *table, struct wf_flow *flow,
		  bool (*user_is_idle)(const struct wf_traffic *))
{
	const struct wf_traffic *traffic = flow->traffic;
	/* The next visit would be too late for the promised timeout. */
	const uint64_t limit_ns = table->config.timeout_ns - wf_visit_period_ns(table);
	const uint64_t silence_ns = table->now_ns - flow->heard_ns;

	if (silence_ns >= limit_ns) {
		time_out(table, flow,
			 flow->state == WF_FLOW_CONNECTING ? WF_CAUSE_NO_ANSWER : WF_CAUSE_SILENT);
		return;
	}
	if (flow->state != WF_FLOW_ESTABLISHED)
		return;
	if (traffic != NULL && traffic->oldest != NULL &&
	    table->now_ns - traffic->progress_ns >= limit_ns) {
		time_out(table, flow, WF_CAUSE_STALLED);
		return;
	}
	/* This leaves some twenty tries, so loss alone is not taken for death. */
	if (flow->users != 0 && silence_ns >= table->config.timeout_ns / 4)
		wf_flow_signal(table, flow, WF_PACKET_PING, 0, NULL, 0);
	if (traffic != NULL)
		tend_traffic(table, flow, user_is_idle);
}

void wf_flow_sweep(struct wf_flow_table *table, bool (*user_is_idle)(const struct wf_traffic *))
{
	const uint32_t ids = table->flow_pool.touched;
	const uint32_t count = WF_MIN(ids, FLOWS_PER_STEP);
	const uint64_t period_ns = wf_visit_period_ns(table);

	if (ids == 0 || wf_pool_used(&table->flow_pool) == 0) {
		table->sweep_ns = WF_NEVER;
		return;
	}
	for (uint32_t i = 0; i < count; i++) {
		table->sweep_id = table->sweep_id % ids + 1;

		struct wf_flow *flow = &table->flows[table->sweep_id];

		if (flow->state != WF_FLOW_FREE && flow->state != WF_FLOW_FAILED)
			visit(table, flow, user_is_idle);
	}
	/* Steps that are late are made up for, but only to the end of one round. */
	const uint64_t step_ns = period_ns * count / ids;

	table->sweep_ns += step_ns;
	if (table->sweep_ns + period_ns < table->now_ns + step_ns)
		table->sweep_ns = table->now_ns + step_ns - period_ns;
}
