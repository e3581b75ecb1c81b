/* SPDX-License-Identifier: BSD-3-Clause */

/* weft-perf measures Weft's rate and latency, as a client, a server or both. */
#include <stdlib.h>
#include <string.h>

#include "console.h"
#include "raw.h"
#include "script.h"

char program_name[] = "weft-perf";

static enum status serve(struct station *station)
{
	enum status status = STATUS_OK;

	while (status == STATUS_OK && !interrupted())
		status = station_work(station);
	return status;
}

static enum status run_once(struct station *station, const struct plan *plan, uint32_t size_bytes)
{
	enum status status = STATUS_OK;

	run_start(&station->forward, &station->team, plan, size_bytes, &station->report);
	while (status == STATUS_OK && station_is_busy(station))
		status = station_work(station);
	return status;
}

static enum status run_sizes(struct station *station, const struct plan *plan)
{
	enum status status = STATUS_OK;

	station->report.has_heading = false;
	for (unsigned i = 0; i < plan_runs(plan) && status == STATUS_OK; i++) {
		status = run_once(station, plan, plan_size_bytes(plan, i));
		if (interrupted())
			break;
	}
	return status;
}

/* A server in another process is told to expect raw frames by a run that only connects. */
static enum status turn_raw(struct station *station, const struct plan *plan)
{
	enum status status = raw_check_sizes(&station->ends.client, plan);

	if (status == STATUS_OK && station->options->connect != NULL)
		status = station_restart(station, false) ?: run_once(station, plan, 0);
	return status ?: station_restart(station, true);
}

/* It ends at the first line that is wrong or fails. */
static enum status run_work_file(struct station *station)
{
	struct script script;
	struct plan plan;
	enum status status =
		script_open(&script, station->options->work_file) ? STATUS_OK : STATUS_USAGE;

	while (status == STATUS_OK && !interrupted()) {
		say_where(script.where);

		enum script_news news = script_read(&script);

		if (news == SCRIPT_ENDED)
			break;
		if (news == SCRIPT_NOTHING_YET)
			status = station_work(station);
		else if (news != SCRIPT_LINE)
			status = STATUS_USAGE;
		else if (script.line[strspn(script.line, " \t")] != '\0')
			status = options_parse_work(station->options, script.line, &plan)
					 ?: run_sizes(station, &plan);
	}
	say_where(NULL);
	script_close(&script);
	if (status == STATUS_OK && !interrupted() && station->forward.team == NULL)
		return complain(STATUS_USAGE, "%s has no work", script.name);
	return status;
}

static enum status measure(struct station *station)
{
	const struct plan *plan = &station->options->plan;

	if (station->options->work_file != NULL)
		return station_restart(station, false) ?: run_work_file(station);
	return (plan->work.op == OP_RAW ? turn_raw(station, plan) : station_restart(station, false))
		       ?: run_sizes(station, plan);
}

static enum status operate(struct station *station, struct options *options)
{
	if (options->listen == NULL && !options_want_console(options))
		return measure(station);

	enum status status = station_restart(station, false);

	if (status != STATUS_OK)
		return status;
	if (options->listen != NULL)
		say_listening(station->ends.server.address);
	return options_want_console(options) ? console_run(station, options) : serve(station);
}

int main(int argc, char **argv)
{
	static struct station station;
	static struct options options;
	enum status status = options_parse(&options, argc, argv);

	if (status != STATUS_OK)
		return (int)status;
	/* A peer's death gets one line, this program's own; but a capture's gaps must be told. */
	if (options.capture == NULL && getenv("WEFT_CAPTURE") == NULL)
		weft_log_set(WEFT_LOG_NONE, NULL, NULL);
	catch_signals();
	status = station_open(&station, &options) ?: operate(&station, &options);
	station_close(&station);
	return (int)status;
}
