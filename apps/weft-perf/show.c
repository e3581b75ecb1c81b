/* SPDX-License-Identifier: BSD-3-Clause */

/* The console's commands that only look. */
#include "show.h"

#include <inttypes.h>
#include <string.h>

enum {
	ENDS = 2
};

static const char *const end_names[ENDS] = {"client", "server"};

static const struct endpoint *end_of(const struct console *console, unsigned end)
{
	return end == 0 ? &console->station->ends.client : &console->station->ends.server;
}

/* The run that an end makes. */
static const struct run *run_of(const struct console *console, unsigned end)
{
	return end == 0 ? &console->station->forward : &console->station->reverse;
}

bool show_config(struct console *console, const char *value)
{
	const struct options *options = console->options;
	const struct plan *plan = &options->plan;
	char name[OP_NAME_BYTES];
	char depth[16] = "auto";

	(void)value;
	if (plan->depth != 0)
		snprintf(depth, sizeof(depth), "%" PRIu32, plan->depth);
	if (options->listen == NULL)
		fprintf(console->out,
			"op      %s\nsize    %" PRIu32 "\ndepth   %s\nqps     %" PRIu32
			"\nverify  %s\n",
			workload_name(plan->op, &plan->mix, name), plan_size_bytes(plan), depth,
			plan->qps, plan->verify ? "on" : "off");
	fprintf(console->out, "fault   %s\n",
		strcmp(options->fault, HARMLESS_FAULT) == 0 ? "none" : options->fault);
	return true;
}

bool show_port_info(struct console *console, const char *value)
{
	(void)value;
	for (unsigned i = 0; i < ENDS; i++) {
		const struct endpoint *end = end_of(console, i);

		if (end->device == NULL)
			continue;
		fprintf(console->out, "%s: %s at %s, %" PRIu32 "-byte packets\n", end_names[i],
			end->device->name, end->address, end->device->packet_bytes);
	}
	return true;
}

/* The latest run's result since it was cleared. False if it has measured nothing. */
static bool sample(const struct console *console, unsigned end, struct result *result)
{
	const struct result *cleared = &console->cleared_results[end];

	run_sample(run_of(console, end), result);
	if (cleared->work.session == result->work.session)
		result_subtract(result, cleared);
	return result->seconds > 0;
}

static struct weft_stats read_counters(const struct console *console, unsigned end)
{
	struct weft_stats stats = {.struct_bytes = sizeof(stats)};

	if (end_of(console, end)->ctx != NULL)
		weft_stats_get(end_of(console, end)->ctx, WEFT_ALL_ENGINES, &stats);
	return stats;
}

struct counter {
	const char *name;
	size_t offset;
	bool is_level; /* Of the moment, so clearing leaves it alone. */
};

#define COUNTER(member) .name = #member, .offset = offsetof(struct weft_stats, member)

static const struct counter counters[] = {
	{COUNTER(tx_packets)},
	{COUNTER(tx_bytes)},
	{COUNTER(rx_packets)},
	{COUNTER(rx_bytes)},
	{COUNTER(retransmits)},
	{COUNTER(tail_probes)},
	{COUNTER(refusals)},
	{COUNTER(peer_deaths)},
	{COUNTER(drops_damaged)},
	{COUNTER(drops_malformed)},
	{COUNTER(drops_stale)},
	{COUNTER(drops_duplicate)},
	{COUNTER(drops_no_room)},
	{COUNTER(peers), .is_level = true},
	{COUNTER(qps), .is_level = true},
};

static uint64_t value_of(const struct counter *counter, const struct weft_stats *stats)
{
	uint64_t value;

	memcpy(&value, (const char *)stats + counter->offset, sizeof(value));
	return value;
}

static void show_counters(const struct console *console)
{
	bool cleared = console->cleared_restarts == console->station->restarts;
	struct weft_stats now[ENDS];

	fprintf(console->out, "%-18s", "");
	for (unsigned end = 0; end < ENDS; end++) {
		now[end] = read_counters(console, end);
		if (end_of(console, end)->ctx != NULL)
			fprintf(console->out, " %16s", end_names[end]);
	}
	for (const struct counter *counter = counters; counter < counters + RTE_DIM(counters);
	     counter++) {
		fprintf(console->out, "\n%-18s", counter->name);
		for (unsigned end = 0; end < ENDS; end++) {
			uint64_t before =
				cleared && !counter->is_level
					? value_of(counter, &console->cleared_counters[end])
					: 0;

			if (end_of(console, end)->ctx != NULL)
				fprintf(console->out, " %16" PRIu64,
					value_of(counter, &now[end]) - before);
		}
	}
	putc('\n', console->out);
}

bool show_stats(struct console *console, const char *value)
{
	struct result result;

	(void)value;
	for (unsigned end = 0; end < ENDS; end++)
		if (sample(console, end, &result) &&
		    report_result(&console->station->report, &result) != STATUS_OK)
			console->status = STATUS_FAILED;
	show_counters(console);
	return true;
}

bool show_histogram(struct console *console, const char *value)
{
	struct result result;
	bool shown = false;

	(void)value;
	for (unsigned end = 0; end < ENDS; end++) {
		if (!sample(console, end, &result))
			continue;
		if (console->options->two_way)
			fputs(result.reverse ? "reverse\n" : "forward\n", console->out);
		report_histogram(console->out, &result);
		shown = true;
	}
	if (!shown)
		fputs("Nothing has been measured.\n", console->out);
	return true;
}

bool clear_stats(struct console *console, const char *value)
{
	(void)value;
	for (unsigned end = 0; end < ENDS; end++) {
		run_sample(run_of(console, end), &console->cleared_results[end]);
		console->cleared_counters[end] = read_counters(console, end);
	}
	console->cleared_restarts = console->station->restarts;
	return true;
}
