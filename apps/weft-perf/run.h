/* SPDX-License-Identifier: BSD-3-Clause */

/* Directing the lanes through one run. */
#ifndef PERF_RUN_H
#define PERF_RUN_H

#include "report.h"
#include "team.h"

/* Connect, warm up, measure, report and close. After a failure, only team_stop() is left. */
enum status run_measure(struct team *team, const struct plan *plan, uint32_t size_bytes,
			struct report *report);

/* Connect and close, which tells a server to expect raw frames. */
enum status run_announce(struct team *team, const struct plan *plan, struct report *report);

#endif
