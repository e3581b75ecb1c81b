/* SPDX-License-Identifier: BSD-3-Clause */

/* Results, for people and for scripts. */
#ifndef PERF_REPORT_H
#define PERF_REPORT_H

#include <stdio.h>

#include "histogram.h"
#include "options.h"

/* What a run has measured, in all or over some stretch. */
struct result {
	struct workload work;
	bool reverse; /* It is the server's half of two-way work. */
	double setup_s;
	double connect_s;
	double register_s;
	double close_s;
	double pause_cpu; /* The CPUs that the process kept busy; 0 with no pause. */
	double seconds;
	uint64_t ops;
	uint64_t mixed_ops[MIXABLE_OPS];
	uint64_t packets;
	uint64_t retransmits;
	uint64_t lost_frames;
	uint64_t errors;
	double us_per_tick;
	struct histogram latency;
};

/* The main thread owns it. */
struct report {
	const struct options *options;
	const char *device;
	uint32_t packet_bytes;
	bool has_heading;
};

/* Leave only what has happened since an earlier result of the same run. */
void result_subtract(struct result *result, const struct result *earlier);

/* Show the rate of a stretch in place on standard error, which is a terminal. */
void report_live(const struct result *stretch, double elapsed_s);

/* Log a stretch on standard error. */
void report_period(const struct report *report, const struct result *stretch, double elapsed_s);

/* The same for a server, which counts packets since it sees no writes, reads or atomics. */
void report_traffic(const struct report *report, const struct weft_stats *before,
		    const struct weft_stats *after, double seconds);

/* Print a row or an object on standard output. */
enum status report_result(struct report *report, const struct result *result);

void report_histogram(FILE *out, const struct result *result);

#endif
