/* SPDX-License-Identifier: BSD-3-Clause */

/* Everything that this process is doing: its ends, its tasks and the runs that they are on. */
#ifndef PERF_STATION_H
#define PERF_STATION_H

#include "run.h"

/* The main thread owns it. */
struct station {
	const struct options *options;
	struct endpoints ends;
	struct team team;
	unsigned restarts; /* Each makes new contexts, whose counters start from 0. */
	struct report report;
	struct run forward;
	struct run reverse;
	/* A server's counters at the end of the last period. */
	struct weft_stats shown;
	uint64_t shown_ns;
};

/* Open the devices. Close it even after a failure. */
enum status station_open(struct station *station, const struct options *options);
void station_close(struct station *station);

/* Drop whatever is going on, and put the ends to work: with contexts, or on their bare devices. */
enum status station_restart(struct station *station, bool raw);

/*
 * Work for about a millisecond. After a failure, only a restart or closing is left. A server
 * outlives its clients' failures.
 */
enum status station_work(struct station *station);

/* Whether a run that this process started, or answers for itself, has yet to end. */
bool station_is_busy(const struct station *station);

#endif
