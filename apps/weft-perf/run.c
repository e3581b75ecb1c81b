/* SPDX-License-Identifier: BSD-3-Clause */

/* Directing the lanes through one run. */
#include "run.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "payload.h"
#include "raw.h"
#include "ticks.h"

#define FOREVER UINT64_MAX
#define LIVE_PERIOD_NS (250 * NS_PER_MS)
/* What requests in flight get after a signal. */
#define GRACE_NS (3 * NS_PER_SECOND)
/* Long enough for the server to say why it could not connect back. */
#define MEETING_TIMEOUTS 2

/* Where the part'th of so many even parts begins. */
static uint64_t part_start(uint64_t total, uint32_t parts, uint32_t part)
{
	return total * part / parts;
}

static uint64_t part_of(uint64_t total, uint32_t parts, uint32_t part)
{
	return part_start(total, parts, part + 1) - part_start(total, parts, part);
}

static void share_out(struct run *run, uint32_t size_bytes, uint64_t session)
{
	const struct plan *plan = &run->plan;
	const struct side *side = run->side;
	struct workload *work = &run->result.work;
	uint32_t depth = workload_default_depth(plan->work.op, size_bytes);
	bool two_way = side->server_count != 0 && !run->result.reverse;

	if (run->team->raw)
		depth = RTE_MIN(depth, raw_max_depth(side->end));
	*work = plan->work;
	work->session = session;
	work->size_bytes = size_bytes;
	if (work->depth == 0)
		work->depth = RTE_MAX(depth, side->lane_count);
	work->lanes = RTE_MIN(side->lane_count, work->qps);
	work->lanes = RTE_MIN(work->lanes, work->depth);
	work->back_port = two_way ? side->end->device->queues[side->servers[0]->engine]->port : 0;
	for (uint32_t i = 0; i < work->lanes; i++)
		side->lanes[i]->share = (struct share){
			.work = *work,
			.index = i,
			.qps = (uint32_t)part_of(work->qps, work->lanes, i),
			.depth = (uint32_t)part_of(work->depth, work->lanes, i),
			.first_slot = (uint32_t)part_start(work->depth, work->lanes, i),
		};
}

static const char *peer_of(const struct run *run)
{
	return run->side->lanes[0]->peer;
}

void run_sample(const struct run *run, struct result *result)
{
	*result = run->result;
	if (run->phase != PHASE_MEASURE)
		return;
	result->seconds = (double)(clock_ns() - run->phase_start_ns) / 1e9;
	result->us_per_tick = result->seconds * 1e6 / (double)(clock_ticks() - run->start_ticks);
	for (uint32_t i = 0; i < result->work.lanes; i++) {
		const struct lane *lane = run->side->lanes[i];

		result->ops += lane_ops(lane);
		for (unsigned op = 0; op < MIXABLE_OPS; op++)
			result->mixed_ops[op] +=
				atomic_load_explicit(&lane->mixed_ops[op], memory_order_relaxed);
		histogram_add(&result->latency, &lane->latency);
	}
	endpoints_count(run->team->ends, &result->packets, &result->retransmits);
	result->packets -= run->start_packets;
	result->retransmits -= run->start_retransmits;
}

static void show_progress(struct run *run, uint64_t now_ns)
{
	const struct options *options = run->report->options;
	uint64_t period_ns =
		options->stats_period_ns != 0 ? options->stats_period_ns : LIVE_PERIOD_NS;
	uint64_t shown_ns = (uint64_t)(run->shown.seconds * 1e9);

	if ((now_ns - run->phase_start_ns) / period_ns <= shown_ns / period_ns)
		return;
	if (options->stats_period_ns == 0 &&
	    (run->result.reverse || options_want_console(options) || !isatty(STDERR_FILENO))) {
		run->shown.seconds = (double)(now_ns - run->phase_start_ns) / 1e9;
		return;
	}

	struct result so_far;

	run_sample(run, &so_far);

	struct result stretch = so_far;

	result_subtract(&stretch, &run->shown);
	run->shown = so_far;
	if (options->stats_period_ns != 0)
		report_period(run->report, &stretch, so_far.seconds);
	else
		report_live(&stretch, so_far.seconds);
}

/* count is shared out, unless it is FOREVER. */
static void give_order(const struct run *run, enum order order, uint64_t count)
{
	uint32_t lanes = run->result.work.lanes;

	for (uint32_t i = 0; i < lanes; i++) {
		struct lane *lane = run->side->lanes[i];

		lane->share.count = count == FOREVER ? FOREVER : part_of(count, lanes, i);
		memset(&lane->latency, 0, sizeof(lane->latency));
		for (unsigned op = 0; op < MIXABLE_OPS; op++)
			atomic_store_explicit(&lane->mixed_ops[op], 0, memory_order_relaxed);
		atomic_store_explicit(&lane->ops, 0, memory_order_relaxed);
		atomic_store_explicit(&lane->stopping, false, memory_order_relaxed);
		atomic_store_explicit(&lane->order, order, memory_order_release);
	}
}

static uint64_t process_cpu_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}

static void enter(struct run *run, enum phase phase)
{
	run->phase = phase;
	run->phase_start_ns = clock_ns();
	run->calm_ns = run->phase_start_ns;
	if (phase == PHASE_CONNECT) {
		give_order(run, ORDER_CONNECT, 0);
	} else if (phase == PHASE_WARM_UP) {
		give_order(run, ORDER_WARM_UP, FOREVER);
	} else if (phase == PHASE_PAUSE) {
		run->pause_cpu_ns = process_cpu_ns();
	} else if (phase == PHASE_MEASURE) {
		run->start_ticks = clock_ticks();
		endpoints_count(run->team->ends, &run->start_packets, &run->start_retransmits);
		give_order(run, ORDER_MEASURE, run->plan.count != 0 ? run->plan.count : FOREVER);
	} else if (phase == PHASE_CLOSE) {
		give_order(run, ORDER_CLOSE, 0);
	}
}

static bool time_is_up(const struct run *run, uint64_t elapsed_ns)
{
	const struct plan *plan = &run->plan;

	if (run->phase == PHASE_WARM_UP)
		return elapsed_ns >= plan->work.warmup_ns;
	if (run->phase == PHASE_PAUSE)
		return elapsed_ns >= plan->pause_ns;
	return plan->count == 0 && plan->run_ns != 0 && elapsed_ns >= plan->run_ns;
}

/* Whether any lane has yet to obey. Lanes stop posting when time is up, or on a signal. */
static bool watch_lanes(struct run *run, uint64_t elapsed_ns)
{
	bool stop = run->stopping || interrupted() || time_is_up(run, elapsed_ns);
	bool busy = run->phase == PHASE_PAUSE && !stop;

	for (uint32_t i = 0; i < run->result.work.lanes; i++) {
		struct lane *lane = run->side->lanes[i];

		if (lane_has_failed(lane)) {
			run->status = complain(lane->status, "%s", lane->failure);
			return false;
		}
		if (stop)
			atomic_store_explicit(&lane->stopping, true, memory_order_relaxed);
		busy |= atomic_load_explicit(&lane->obeyed, memory_order_acquire) !=
			atomic_load_explicit(&lane->order, memory_order_relaxed);
	}
	return busy;
}

/* Notice a failure of the server's half of two-way work. Returns whether to wait for it. */
static bool watch_reverse(struct run *run, uint64_t elapsed_ns)
{
	const struct workload *work = &run->result.work;
	uint64_t patience_ns = MEETING_TIMEOUTS * NS_PER_MS * run->report->options->timeout_ms;
	char outcome[MESSAGE_BYTES];

	if (work->back_port == 0)
		return false;

	bool present = sessions_have(&run->side->sessions, work->session, outcome);
	/* Work that fails at once can come and go between two looks. */
	bool has_left = !present && outcome[0] != '\0';

	if (run->phase == PHASE_MEET && !present && !has_left && elapsed_ns > patience_ns)
		run->status = complain(STATUS_FAILED,
				       "%s didn't connect back to port %" PRIu32
				       ": see what it says, and let that port through",
				       peer_of(run), work->back_port);
	if (run->phase >= PHASE_MEET && has_left && strcmp(outcome, OUTCOME_DONE) != 0)
		run->status = complain(STATUS_FAILED, "the reverse work of %s failed: %s",
				       peer_of(run), outcome);
	return !has_left && run->phase == (present ? PHASE_PART : PHASE_MEET);
}

/* From the first lane's start of its latest order to the last one's end. */
static double span_s(const struct run *run)
{
	uint64_t start_ns = FOREVER;
	uint64_t end_ns = 0;

	for (uint32_t i = 0; i < run->result.work.lanes; i++) {
		start_ns = RTE_MIN(start_ns, run->side->lanes[i]->tally.start_ns);
		end_ns = RTE_MAX(end_ns, run->side->lanes[i]->tally.end_ns);
	}
	return (double)(end_ns - start_ns) / 1e9;
}

/* N adds of 1 must fetch 0 to N - 1, in any order: a gap or a repeat changes the sum of hashes. */
static enum status check_fetches(const struct run *run)
{
	uint64_t fetches = 0;
	uint64_t digest = 0;

	for (uint32_t i = 0; i < run->result.work.lanes; i++) {
		fetches += run->side->lanes[i]->tally.fetches;
		digest += run->side->lanes[i]->tally.fetch_digest;
	}
	for (uint64_t value = 0; value < fetches; value++)
		digest -= scramble(value);
	if (digest == 0)
		return STATUS_OK;
	return complain(STATUS_FAILED,
			"verification against %s failed: the fetch-adds have a gap or a repeat",
			peer_of(run));
}

static void conclude(struct run *run)
{
	struct result result;

	run_sample(run, &result);
	/* After a failure, other lanes may still be writing their tallies. */
	if (run->status == STATUS_OK) {
		result.seconds = span_s(run);
		if (run->team->raw) {
			result.packets = run->side->lanes[0]->tally.raw_frames_sent;
			result.lost_frames = result.packets - RTE_MIN(result.ops, result.packets);
		}
		run->status = check_fetches(run);
	}
	run->result = result;
	run->measured = true;
}

static void note_setup(struct run *run)
{
	struct result *result = &run->result;

	result->setup_s = span_s(run);
	for (uint32_t i = 0; i < result->work.lanes; i++) {
		const struct tally *tally = &run->side->lanes[i]->tally;

		result->connect_s = RTE_MAX(result->connect_s,
					    (double)(tally->end_ns - tally->prepared_ns) / 1e9);
		result->register_s += (double)tally->register_ns / 1e9;
	}
}

/* Note what the phase has measured. The result goes out after the last that measures anything. */
static void leave(struct run *run, uint64_t elapsed_ns)
{
	if (run->phase == PHASE_MEASURE)
		conclude(run);
	else if (run->phase == PHASE_PAUSE)
		run->result.pause_cpu =
			(double)(process_cpu_ns() - run->pause_cpu_ns) / (double)elapsed_ns;
	else if (run->phase == PHASE_CONNECT && run->status == STATUS_OK)
		note_setup(run);
	else if (run->phase == PHASE_CLOSE && run->status == STATUS_OK)
		run->result.close_s = span_s(run);
	if (!run->measured || (run->phase == PHASE_MEASURE && run->status == STATUS_OK))
		return;
	run->measured = false;
	run->result.errors = run->status != STATUS_OK;

	enum status reported = report_result(run->report, &run->result);

	if (run->status == STATUS_OK)
		run->status = reported;
}

static enum phase next_phase(const struct run *run)
{
	enum phase next = run->phase + 1;

	if (run->status != STATUS_OK || run->phase == PHASE_PART)
		return PHASE_IDLE;
	if (run->phase == PHASE_CONNECT && run->plan.work.op == OP_RAW && !run->team->raw)
		return PHASE_CLOSE;
	if (next == PHASE_WARM_UP && run->plan.work.warmup_ns == 0)
		next++;
	if (next == PHASE_PAUSE && run->plan.pause_ns == 0)
		next++;
	return next;
}

void run_tick(struct run *run)
{
	if (run->phase == PHASE_IDLE)
		return;

	uint64_t now_ns = clock_ns();
	uint64_t elapsed_ns = now_ns - run->phase_start_ns;
	bool busy = watch_lanes(run, elapsed_ns);

	if (run->status == STATUS_OK)
		busy |= watch_reverse(run, elapsed_ns);

	if (!interrupted())
		run->calm_ns = now_ns;
	if (busy && run->status == STATUS_OK &&
	    now_ns - run->calm_ns > (run->phase <= PHASE_MEET ? 0 : GRACE_NS))
		run->status =
			complain(STATUS_FAILED, "interrupted while waiting for %s", peer_of(run));
	if (busy && run->status == STATUS_OK) {
		if (run->phase == PHASE_MEASURE)
			show_progress(run, now_ns);
		return;
	}
	leave(run, elapsed_ns);
	enter(run, next_phase(run));
}

void run_start(struct run *run, struct team *team, const struct plan *plan, uint32_t size_bytes,
	       struct report *report)
{
	uint64_t session;

	arc4random_buf(&session, sizeof(session));
	*run = (struct run){.team = team, .side = &team->client, .report = report, .plan = *plan};
	share_out(run, size_bytes, session);
	enter(run, PHASE_CONNECT);
}

void run_start_reverse(struct run *run, struct team *team, const struct workload *asked,
		       struct report *report)
{
	*run = (struct run){
		.team = team,
		.side = &team->server,
		.report = report,
		.plan.work = *asked,
		.result.reverse = true,
	};
	share_out(run, asked->size_bytes, asked->session);
	enter(run, PHASE_CONNECT);
}
