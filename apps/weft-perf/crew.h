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
	/* Where it keeps the channel that it polls, if it is that kind of task. */
	struct weft_channel *const *channel;
	struct task *next;
};

struct crew;

/*
 * Start to run the tasks: on the EAL's lcores if it runs, else on a thread for each CPU. Inline
 * tasks are dealt out in turn. In ring mode they all stay with the caller, and their engines are
 * dealt out to the other threads. With sleep, a thread that has only channels to poll sleeps on
 * them. Complains and returns NULL on failure.
 */
struct crew *crew_start(struct task *const *tasks, unsigned count, enum weft_mode mode, bool sleep);

/* Do the caller's own share for about a millisecond, or ten if it sleeps. */
void crew_work(struct crew *crew);

/* NULL does nothing. */
void crew_stop(struct crew *crew);

#endif
