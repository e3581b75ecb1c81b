/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeping an engine's clock in step with the kernel's. */
#include "engine/clock.h"

#include <time.h>

enum {
	SPAN_TICKS = 1 << 19,
	/* A reading that took longer than this was interrupted, and pairs the two clocks badly. */
	MAX_READING_TICKS = 1 << 11,
};

#define RATE_PERIOD_NS (2 * WF_MS)

uint64_t wf_monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * WF_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t wf_clock_rebase(struct wf_clock *clock)
{
	const uint64_t before = wf_ticks();
	const uint64_t now_ns = wf_monotonic_ns();
	const uint64_t ticks = wf_ticks();
	const uint64_t period_ns = now_ns - clock->mark_ns;

	if (ticks - before > MAX_READING_TICKS)
		return now_ns;
	clock->base_ticks = ticks;
	clock->base_ns = now_ns;
	if (period_ns < RATE_PERIOD_NS)
		return now_ns;
	/* No counter worth using ticks less than once in 4 ns. */
	if (period_ns < WF_SECOND && ticks > clock->mark_ticks + period_ns / 4) {
		clock->ns_per_tick = (period_ns << 32) / (ticks - clock->mark_ticks);
		clock->span_ticks = SPAN_TICKS;
	}
	clock->mark_ticks = ticks;
	clock->mark_ns = now_ns;
	return now_ns;
}
