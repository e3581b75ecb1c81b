/* SPDX-License-Identifier: BSD-3-Clause */

/* Polling loops, shared out over however many threads there are. */
#ifndef PERF_CREW_H
#define PERF_CREW_H

#include <weft.h>

#include "process.h"

/* Something to poll. It belongs to one thread from crew_start() to crew_stop(). */
struct task {
	/* Do a little, never waiting, and return how much there was to do. */
	int (*step)(struct task *task);
	/* The engine behind it, if any. */
	struct weft_context *ctx;
	uint32_t engine;
	struct task *next;
};

struct crew;

/*
 * Start to run the tasks: on the EAL's lcores if it runs, else on a thread for each CPU. Inline
 * tasks are dealt out in turn. In ring mode they all stay with the caller, and their engines are
 * dealt out to the other threads. Complains and returns NULL on failure.
 */
struct crew *crew_start(struct task *const *tasks, unsigned count, enum weft_mode mode);

/* Do the caller's own share for about a millisecond. */
void crew_work(struct crew *crew);

/* NULL does nothing. */
void crew_stop(struct crew *crew);

#endif
