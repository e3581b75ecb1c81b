/* SPDX-License-Identifier: BSD-3-Clause */

/* Results, for people and for scripts. */
#ifndef PERF_REPORT_H
#define PERF_REPORT_H

#include "histogram.h"
#include "process.h"
#include "workload.h"

/* What one run measured. */
struct result {
	struct workload work;
	uint32_t qps;
	double setup_s;
	double seconds;
	uint64_t ops;
	uint64_t packets;
	uint64_t retransmits;
	uint64_t lost_frames;
	uint64_t errors;
	double us_per_tick;
	struct histogram latency;
};

/* The main thread owns it. */
struct report {
	const char *device;
	const char *mode;
	uint32_t packet_bytes;
	bool json;
	bool has_heading;
	bool has_live_line;
};

/* Show the rate of the moment, if standard error is a terminal. */
void report_live(struct report *report, const struct workload *work, double elapsed_s,
		 double ops_per_s);
void report_clear_live(struct report *report);

enum status report_result(struct report *report, const struct result *result);

#endif
