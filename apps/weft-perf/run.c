/* SPDX-License-Identifier: BSD-3-Clause */

/* Directing the lanes through one run. */
#include "run.h"

#include <stdlib.h>

#include "clock.h"
#include "payload.h"
#include "raw.h"

#define FOREVER UINT64_MAX
#define LIVE_PERIOD_NS (250 * NS_PER_MS)
/* What requests in flight get after a signal. */
#define GRACE_NS (3 * NS_PER_SECOND)

/* The main thread owns it. */
struct run {
	struct team *team;
	struct report *report;
	struct result result;
	/* When the live line was last drawn, and the count then. */
	uint64_t shown_ns;
	uint64_t shown_ops;
};

/* Where the part'th of so many even parts begins. */
static uint64_t part_start(uint64_t total, uint32_t parts, uint32_t part)
{
	return total * part / parts;
}

static uint64_t part_of(uint64_t total, uint32_t parts, uint32_t part)
{
	return part_start(total, parts, part + 1) - part_start(total, parts, part);
}

static void share_out(struct run *run, const struct plan *plan, uint32_t size_bytes)
{
	const struct team *team = run->team;
	struct workload *work = &run->result.work;
	uint32_t depth = workload_default_depth(plan->op, size_bytes);

	if (team->raw)
		depth = RTE_MIN(depth, raw_max_depth(&team->ends->client));
	*work = (struct workload){
		.op = plan->op,
		.size_bytes = size_bytes,
		.depth = plan->depth != 0 ? plan->depth : RTE_MAX(depth, team->lane_count),
		.lanes = RTE_MIN(team->lane_count, plan->qps),
		.verify = plan->verify,
		.single_receives = plan->single_receives,
	};
	work->lanes = RTE_MIN(work->lanes, work->depth);
	arc4random_buf(&work->session, sizeof(work->session));
	run->result.qps = plan->qps;
	for (uint32_t i = 0; i < work->lanes; i++)
		team->lanes[i]->share = (struct share){
			.work = *work,
			.index = i,
			.qps = (uint32_t)part_of(plan->qps, work->lanes, i),
			.depth = (uint32_t)part_of(work->depth, work->lanes, i),
			.first_slot = (uint32_t)part_start(work->depth, work->lanes, i),
		};
}

static uint64_t count_ops(const struct run *run)
{
	uint64_t ops = 0;

	for (uint32_t i = 0; i < run->result.work.lanes; i++)
		ops += lane_ops(run->team->lanes[i]);
	return ops;
}

static void show_progress(struct run *run, uint64_t start_ns, uint64_t now_ns)
{
	if (now_ns - run->shown_ns < LIVE_PERIOD_NS)
		return;

	uint64_t ops = count_ops(run);

	report_live(run->report, &run->result.work, (double)(now_ns - start_ns) / 1e9,
		    (double)(ops - run->shown_ops) * 1e9 / (double)(now_ns - run->shown_ns));
	run->shown_ns = now_ns;
	run->shown_ops = ops;
}

/* count is shared out, unless it is FOREVER. */
static void give_order(const struct run *run, enum order order, uint64_t count)
{
	uint32_t lanes = run->result.work.lanes;

	for (uint32_t i = 0; i < lanes; i++) {
		struct lane *lane = run->team->lanes[i];

		lane->share.count = count == FOREVER ? FOREVER : part_of(count, lanes, i);
		atomic_store_explicit(&lane->ops, 0, memory_order_relaxed);
		atomic_store_explicit(&lane->stopping, false, memory_order_relaxed);
		atomic_store_explicit(&lane->order, order, memory_order_release);
	}
}

/* Give an order and see it through. Lanes stop posting after limit_ns, or on a signal. */
static enum status carry_out(struct run *run, enum order order, uint64_t count, uint64_t limit_ns)
{
	uint64_t start_ns = clock_ns();
	uint64_t calm_ns = start_ns;

	run->shown_ns = start_ns;
	run->shown_ops = 0;
	give_order(run, order, count);
	for (bool busy = true; busy;) {
		crew_work(run->team->crew);

		uint64_t now_ns = clock_ns();
		bool stop = interrupted() || now_ns - start_ns >= limit_ns;

		if (!interrupted())
			calm_ns = now_ns;
		busy = false;
		for (uint32_t i = 0; i < run->result.work.lanes; i++) {
			struct lane *lane = run->team->lanes[i];

			if (lane_has_failed(lane)) {
				report_clear_live(run->report);
				return complain(lane->status, "%s", lane->failure);
			}
			if (stop)
				atomic_store_explicit(&lane->stopping, true, memory_order_relaxed);
			busy |= atomic_load_explicit(&lane->obeyed, memory_order_acquire) != order;
		}
		if (busy && now_ns - calm_ns > (order == ORDER_CONNECT ? 0 : GRACE_NS)) {
			report_clear_live(run->report);
			return complain(STATUS_FAILED, "interrupted while waiting for %s",
					run->team->lanes[0]->peer);
		}
		if (order == ORDER_MEASURE)
			show_progress(run, start_ns, now_ns);
	}
	return STATUS_OK;
}

/* From the first lane's start of its latest order to the last one's end. */
static double span_s(const struct run *run)
{
	uint64_t start_ns = FOREVER;
	uint64_t end_ns = 0;

	for (uint32_t i = 0; i < run->result.work.lanes; i++) {
		start_ns = RTE_MIN(start_ns, run->team->lanes[i]->tally.start_ns);
		end_ns = RTE_MAX(end_ns, run->team->lanes[i]->tally.end_ns);
	}
	return (double)(end_ns - start_ns) / 1e9;
}

/* N adds of 1 must fetch 0 to N - 1, in any order: a gap or a repeat changes the sum of hashes. */
static enum status check_fetches(const struct run *run)
{
	uint64_t fetches = 0;
	uint64_t digest = 0;

	for (uint32_t i = 0; i < run->result.work.lanes; i++) {
		fetches += run->team->lanes[i]->tally.fetches;
		digest += run->team->lanes[i]->tally.fetch_digest;
	}
	for (uint64_t value = 0; value < fetches; value++)
		digest -= scramble(value);
	if (digest == 0)
		return STATUS_OK;
	report_clear_live(run->report);
	return complain(STATUS_FAILED,
			"verification against %s failed: the fetch-adds have a gap or a repeat",
			run->team->lanes[0]->peer);
}

static void collect(struct run *run)
{
	struct result *result = &run->result;

	result->seconds = span_s(run);
	for (uint32_t i = 0; i < result->work.lanes; i++)
		histogram_add(&result->latency, &run->team->lanes[i]->tally.latency);
	if (run->team->raw) {
		result->packets = run->team->lanes[0]->tally.raw_frames_sent;
		result->lost_frames = result->packets - RTE_MIN(result->ops, result->packets);
	}
}

static enum status measure(struct run *run, const struct plan *plan)
{
	struct result *result = &run->result;
	uint64_t packets;
	uint64_t retransmits;

	endpoints_count(run->team->ends, &packets, &retransmits);

	uint64_t start_ns = clock_ns();
	uint64_t start_ticks = clock_ticks();
	enum status status = plan->count != 0
				     ? carry_out(run, ORDER_MEASURE, plan->count, FOREVER)
				     : carry_out(run, ORDER_MEASURE, FOREVER, plan->run_ns);

	result->seconds = (double)(clock_ns() - start_ns) / 1e9;
	result->us_per_tick = result->seconds * 1e6 / (double)(clock_ticks() - start_ticks);
	result->ops = count_ops(run);
	endpoints_count(run->team->ends, &result->packets, &result->retransmits);
	result->packets -= packets;
	result->retransmits -= retransmits;
	/* After a failure, other lanes may still be writing their tallies. */
	if (status == STATUS_OK) {
		collect(run);
		status = check_fetches(run);
	}
	result->errors = status != STATUS_OK;

	enum status reported = report_result(run->report, result);

	return status != STATUS_OK ? status : reported;
}

enum status run_measure(struct team *team, const struct plan *plan, uint32_t size_bytes,
			struct report *report)
{
	struct run run = {.team = team, .report = report};

	share_out(&run, plan, size_bytes);

	enum status status = carry_out(&run, ORDER_CONNECT, 0, FOREVER);

	if (status != STATUS_OK)
		return status;
	run.result.setup_s = span_s(&run);
	if (plan->warmup_ns != 0)
		status = carry_out(&run, ORDER_WARM_UP, FOREVER, plan->warmup_ns);
	if (status == STATUS_OK)
		status = measure(&run, plan);
	return status != STATUS_OK ? status : carry_out(&run, ORDER_CLOSE, 0, FOREVER);
}

enum status run_announce(struct team *team, const struct plan *plan, struct report *report)
{
	struct run run = {.team = team, .report = report};

	share_out(&run, plan, 0);

	enum status status = carry_out(&run, ORDER_CONNECT, 0, FOREVER);

	return status != STATUS_OK ? status : carry_out(&run, ORDER_CLOSE, 0, FOREVER);
}
