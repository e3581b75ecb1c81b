/* SPDX-License-Identifier: BSD-3-Clause */

/* One deadline for each flow that has traffic, in a binary heap, and what happens at it. */
#include "flow/internal.h"

static void place(struct wf_flow_table *table, struct wf_traffic *traffic, uint32_t index)
{
	table->timers[index] = traffic;
	traffic->timer_index = index;
}

/* Put traffic into the hole at index, or as far above or below it as its deadline says. */
static void settle(struct wf_flow_table *table, struct wf_traffic *traffic, uint32_t index)
{
	struct wf_traffic *const *heap = table->timers;

	for (; index > 1 && heap[index / 2]->timer_ns > traffic->timer_ns; index /= 2)
		place(table, heap[index / 2], index);
	for (uint32_t child = index * 2; child <= table->timer_count; child = index * 2) {
		if (child < table->timer_count && heap[child + 1]->timer_ns < heap[child]->timer_ns)
			child++;
		if (heap[child]->timer_ns >= traffic->timer_ns)
			break;
		place(table, heap[child], index);
		index = child;
	}
	place(table, traffic, index);
}

void wf_timer_set(struct wf_flow_table *table, struct wf_traffic *traffic, uint64_t when_ns)
{
	const uint32_t index = traffic->timer_index;

	traffic->timer_ns = when_ns;
	if (when_ns != WF_NEVER) {
		settle(table, traffic, index != 0 ? index : ++table->timer_count);
	} else if (index != 0) {
		struct wf_traffic *last = table->timers[table->timer_count--];

		traffic->timer_index = 0;
		if (last != traffic)
			settle(table, last, index);
	}
	table->timer_ns = table->timer_count != 0 ? table->timers[1]->timer_ns : WF_NEVER;
}

/* Has this deadline come? If not, the timer will fire for it. */
static bool is_due(struct wf_flow_table *table, struct wf_traffic *traffic, uint64_t when_ns)
{
	if (when_ns <= table->now_ns)
		return true;
	wf_timer_by(table, traffic, when_ns);
	return false;
}

static void fire(struct wf_flow_table *table, struct wf_traffic *traffic)
{
	const uint64_t retry_ns =
		traffic->sent_ns + wf_retry_after_ns(table, traffic, traffic->backoff);

	if (traffic->flow->state != WF_FLOW_ESTABLISHED) {
		if (is_due(table, traffic, retry_ns))
			traffic->duties |= WF_DUTY_HANDSHAKE;
	} else {
		if (traffic->loss_ns != 0 && is_due(table, traffic, traffic->loss_ns))
			wf_recovery_recheck(table, traffic);
		if (traffic->flight_packets != 0 &&
		    is_due(table, traffic, WF_MAX(retry_ns, traffic->paced_ns)))
			traffic->duties |= WF_DUTY_TAIL_PROBE;
		if (traffic->search.retry_ns != 0 &&
		    is_due(table, traffic, traffic->search.retry_ns))
			traffic->duties |= WF_DUTY_PATH_PROBE;
	}
	/* A flow that waits for its pace sets the timer again when it finds that it is early. */
	if (wf_flow_has_output(traffic))
		wf_flow_activate(table, traffic);
}

void wf_flow_run_timers(struct wf_flow_table *table)
{
	while (table->timer_ns <= table->now_ns) {
		struct wf_traffic *traffic = table->timers[1];

		wf_timer_set(table, traffic, WF_NEVER);
		fire(table, traffic);
	}
}
