/* SPDX-License-Identifier: BSD-3-Clause */

/* What a client is asked to measure, and the options that say so. */
#ifndef PERF_PLAN_H
#define PERF_PLAN_H

#include "command_line.h"
#include "workload.h"

enum {
	MAX_SIZES = 256
};

/* One run for each size. */
struct plan {
	/* Each run fills in the size, the lanes and the session, and a depth or QPs that are 0. */
	struct workload work;
	uint32_t sizes_bytes[MAX_SIZES];
	unsigned size_count; /* 0: the operation's usual size. */
	uint64_t count;      /* 0: run for run_ns. */
	uint64_t run_ns;     /* 0: until it is stopped. */
	uint64_t pause_ns;
};

/* Set the defaults. */
void plan_init(struct plan *plan);

/* Add the plan's options to the end of a table. */
void plan_add_settings(struct plan *plan, struct setting settings[MAX_SETTINGS + 1]);

/* Complain unless each of its runs makes sense. */
enum status plan_check(const struct plan *plan);

unsigned plan_runs(const struct plan *plan);
uint32_t plan_size_bytes(const struct plan *plan, unsigned run);

#endif
