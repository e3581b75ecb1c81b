/* SPDX-License-Identifier: BSD-3-Clause */

/* The console: commands from a terminal, a pipe or a file, carried out while traffic flows. */
#ifndef PERF_CONSOLE_H
#define PERF_CONSOLE_H

#include "station.h"

enum {
	/* Of a command, with its terminator. */
	LINE_BYTES = 512,
	ENDS = 2,
	CORE_COUNTERS = 15,
};

/* One end's counters: the core's, then its driver's. */
struct readings {
	struct weft_counter counters[CORE_COUNTERS + WEFT_MAX_COUNTERS];
	int count;
};

/* The main thread owns it. */
struct console {
	struct station *station;
	struct options *options; /* The station's, which "set" changes. */
	char fault[LINE_BYTES];  /* What options->fault points to once it has been set. */
	FILE *out;               /* For words: standard error when standard output is for JSON. */
	bool quitting;
	enum status status; /* For the process to exit with. */
	/* What "clear stats" saw at the client's end and the server's, and in which contexts. */
	struct result cleared_results[ENDS];
	struct readings cleared_readings[ENDS];
	unsigned cleared_restarts;
};

/* Take commands until told to quit. The station has been started. */
enum status console_run(struct station *station, struct options *options);

/*
 * Let traffic flow for about a millisecond. Returns false if a command should wait no longer,
 * because a run has failed or a signal has come.
 */
bool console_work(struct console *console);

/* Start afresh after a failure, or to open the contexts with other options. */
void console_restart(struct console *console);

/* End the run, if there is one, which prints its result. */
void console_stop(struct console *console);

/* The console keeps its one size while it does fetch-adds, which have their own. */
static inline uint32_t console_size_bytes(const struct plan *plan)
{
	return plan->work.op == OP_FETCH_ADD ? sizeof(uint64_t) : plan_size_bytes(plan, 0);
}

#endif
