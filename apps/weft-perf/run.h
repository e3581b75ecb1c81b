/* SPDX-License-Identifier: BSD-3-Clause */

/* Directing the lanes through one run. */
#ifndef PERF_RUN_H
#define PERF_RUN_H

#include "report.h"
#include "team.h"

/* A run goes through these in turn, and ends idle. */
enum phase {
	PHASE_IDLE,
	PHASE_CONNECT,
	PHASE_MEET, /* Two-way work: until the server has connected back. */
	PHASE_WARM_UP,
	PHASE_PAUSE,
	PHASE_MEASURE,
	PHASE_CLOSE,
	PHASE_PART, /* Two-way work: until the server has finished too. */
};

/* The main thread owns it. All zeros is idle. */
struct run {
	struct team *team;
	struct side *side; /* Whose lanes do the work. */
	struct report *report;
	struct plan plan;
	enum phase phase;
	enum status status; /* After a failure, its lanes are of no more use. */
	bool stopping;      /* Set it to end the work early, and well. */
	uint64_t phase_start_ns;
	uint64_t calm_ns;      /* When there was last no signal. */
	uint64_t pause_cpu_ns; /* The process's CPU time when the pause began. */
	bool measured;
	uint64_t start_ticks;
	/* The counters when measuring began. */
	uint64_t start_packets;
	uint64_t start_retransmits;
	struct result result; /* Complete once the QPs have closed. */
	struct result shown;  /* At the end of the last period. */
};

/* Start to connect, warm up, measure, close and report. Raw work with a context only connects. */
void run_start(struct run *run, struct team *team, const struct plan *plan, uint32_t size_bytes,
	       struct report *report);

/* Start a two-way client's work from the server's end. It goes on until it is stopped. */
void run_start_reverse(struct run *run, struct team *team, const struct workload *asked,
		       struct report *report);

/* Move it on, after each crew_work(). */
void run_tick(struct run *run);

/* What has been measured so far. */
void run_sample(const struct run *run, struct result *result);

#endif
