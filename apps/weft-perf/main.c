/* SPDX-License-Identifier: BSD-3-Clause */

/* weft-perf measures Weft's rate and latency, as a client, a server or both. */
#include <stdio.h>
#include <stdlib.h>

#include "console.h"
#include "raw.h"

char program_name[] = "weft-perf";

static enum status serve(struct station *station)
{
	enum status status = STATUS_OK;

	while (status == STATUS_OK && !interrupted())
		status = station_work(station);
	return status;
}

static enum status run_once(struct station *station, uint32_t size_bytes)
{
	enum status status = STATUS_OK;

	run_start(&station->forward, &station->team, &station->options->plan, size_bytes,
		  &station->report);
	while (status == STATUS_OK && station_is_busy(station))
		status = station_work(station);
	return status;
}

/* A server in another process is told to expect raw frames by a run that only connects. */
static enum status turn_raw(struct station *station)
{
	enum status status = raw_check_sizes(&station->ends.client, &station->options->plan);

	if (status == STATUS_OK && station->options->connect != NULL)
		status = station_restart(station, false) ?: run_once(station, 0);
	return status ?: station_restart(station, true);
}

static enum status measure(struct station *station)
{
	const struct plan *plan = &station->options->plan;
	enum status status =
		plan->op == OP_RAW ? turn_raw(station) : station_restart(station, false);

	for (unsigned i = 0; i < plan->size_count && status == STATUS_OK; i++) {
		status = run_once(station, plan->sizes_bytes[i]);
		if (interrupted())
			break;
	}
	return status;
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

	if (status != STATUS_OK || options.answered)
		return (int)status;
	/* A peer's death gets one line, this program's own; but a capture's gaps must be told. */
	if (options.capture == NULL && getenv("WEFT_CAPTURE") == NULL)
		weft_log_set(WEFT_LOG_NONE, NULL, NULL);
	catch_signals();
	status = station_open(&station, &options) ?: operate(&station, &options);
	station_close(&station);
	return (int)status;
}
