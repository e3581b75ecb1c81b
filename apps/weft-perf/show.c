/* SPDX-License-Identifier: BSD-3-Clause */

/* The console's commands that only look. */
#include "show.h"

#include <inttypes.h>
#include <string.h>

enum {
	/* The first so many readings are of the moment, so clearing leaves them alone. */
	LEVELS = 2,
	DESCRIPTION_BYTES = 4096,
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
	if (plan->work.depth != 0)
		snprintf(depth, sizeof(depth), "%" PRIu32, plan->work.depth);
	if (options->listen == NULL)
		fprintf(console->out,
			"op      %s\nsize    %" PRIu32 "\ndepth   %s\nqps     %" PRIu32
			"\nverify  %s\n",
			workload_name(&plan->work, name), console_size_bytes(plan), depth,
			plan->work.qps, plan->work.verify ? "on" : "off");
	fprintf(console->out, "fault   %s\n",
		strcmp(options->fault, HARMLESS_FAULT) == 0 ? "none" : options->fault);
	return true;
}

static void show_device(FILE *out, const struct weft_context *ctx)
{
	struct weft_device_info *info;
	char text[DESCRIPTION_BYTES];

	if (weft_context_device(ctx, &info) != 0) {
		say("%s", weft_last_error());
		return;
	}
	weft_device_format(info, WEFT_PART_ALL, text, sizeof(text));
	weft_device_list_free(info);
	fputs(text, out);
}

bool show_port_info(struct console *console, const char *value)
{
	(void)value;
	for (unsigned i = 0; i < ENDS; i++) {
		const struct endpoint *end = end_of(console, i);

		if (end->device == NULL)
			continue;
		fprintf(console->out, "--- %s: %s at %s, %" PRIu32 "-byte packets\n", end_names[i],
			end->device->name, end->address, end->device->packet_bytes);
		if (end->ctx != NULL)
			show_device(console->out, end->ctx);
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

static struct readings take_readings(const struct console *console, unsigned end)
{
	const struct weft_context *ctx = end_of(console, end)->ctx;
	struct weft_stats stats = {.struct_bytes = sizeof(stats)};

	if (ctx == NULL)
		return (struct readings){0};
	weft_stats_get(ctx, WEFT_ALL_ENGINES, &stats);

#define READ(member)                  \
	{                             \
#member, stats.member \
	}
	struct readings readings = {{
					    READ(peers),
					    READ(qps),
					    READ(tx_packets),
					    READ(tx_bytes),
					    READ(rx_packets),
					    READ(rx_bytes),
					    READ(retransmits),
					    READ(tail_probes),
					    READ(refusals),
					    READ(peer_deaths),
					    READ(drops_damaged),
					    READ(drops_malformed),
					    READ(drops_stale),
					    READ(drops_duplicate),
					    READ(drops_no_room),
				    },
				    CORE_COUNTERS};
	int added = weft_driver_stats_get(ctx, WEFT_ALL_ENGINES, &readings.counters[CORE_COUNTERS],
					  WEFT_MAX_COUNTERS);

	readings.count += RTE_MAX(added, 0);
	return readings;
}

static struct readings since_cleared(const struct console *console, unsigned end)
{
	struct readings readings = take_readings(console, end);

	if (console->cleared_restarts == console->station->restarts)
		for (int i = LEVELS; i < readings.count; i++)
			readings.counters[i].value -=
				console->cleared_readings[end].counters[i].value;
	return readings;
}

/* Both ends of one process have the same driver, and so the same counters. */
static void show_counters(const struct console *console)
{
	const struct readings ends[ENDS] = {since_cleared(console, 0), since_cleared(console, 1)};
	const struct readings *any = &ends[ends[0].count == 0];

	fprintf(console->out, "%-28s", "");
	for (unsigned end = 0; end < ENDS; end++)
		if (ends[end].count != 0)
			fprintf(console->out, " %16s", end_names[end]);
	for (int i = 0; i < any->count; i++) {
		/* Drivers count many things that seldom happen. */
		if (i >= CORE_COUNTERS && ends[0].counters[i].value == 0 &&
		    ends[1].counters[i].value == 0)
			continue;
		fprintf(console->out, "\n%-28s", any->counters[i].name);
		for (unsigned end = 0; end < ENDS; end++)
			if (ends[end].count != 0)
				fprintf(console->out, " %16" PRIu64, ends[end].counters[i].value);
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
		console->cleared_readings[end] = take_readings(console, end);
	}
	console->cleared_restarts = console->station->restarts;
	return true;
}
