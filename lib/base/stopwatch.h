/* SPDX-License-Identifier: BSD-3-Clause */

/* A total of time that one thread starts and stops, and any may read while it runs. */
#ifndef WF_STOPWATCH_H
#define WF_STOPWATCH_H

#include <stdbool.h>

#include "base/counter.h"

/*
 * One word, so that a reader needs no lock: twice the total, or while it runs, one more than twice
 * the total less the time of the start. Zeroed memory is a stopped one.
 */
struct wf_stopwatch {
	struct wf_counter word;
};

/* These two do nothing if it already runs, or stands. */
WF_INLINE void wf_stopwatch_start(struct wf_stopwatch *watch, uint64_t now_ns)
{
	const uint64_t word = wf_counter_get(&watch->word);

	if (!(word & 1))
		wf_counter_set(&watch->word, word - 2 * now_ns + 1);
}

WF_INLINE void wf_stopwatch_stop(struct wf_stopwatch *watch, uint64_t now_ns)
{
	const uint64_t word = wf_counter_get(&watch->word);

	if (word & 1)
		wf_counter_set(&watch->word, word + 2 * now_ns - 1);
}

/* The reader's now_ns may lie just before the start. */
static inline uint64_t wf_stopwatch_read_ns(const struct wf_stopwatch *watch, uint64_t now_ns)
{
	const uint64_t word = wf_counter_get(&watch->word);
	const int64_t twice_ns = (int64_t)(word & 1 ? word + 2 * now_ns - 1 : word);

	return (uint64_t)WF_MAX(twice_ns, 0) / 2;
}

#endif
