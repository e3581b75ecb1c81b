/* SPDX-License-Identifier: BSD-3-Clause */

/* CLOCK_MONOTONIC, at the price of reading the CPU's counter. */
#ifndef WF_CLOCK_H
#define WF_CLOCK_H

#include "base/compiler.h"

/*
 * Owned by one engine. It extrapolates from the kernel's clock for a fraction of a millisecond
 * at a time, so it needs no calibration at the start and survives a counter that jumps.
 */
struct wf_clock {
	uint64_t base_ticks;
	uint64_t base_ns;
	uint64_t ns_per_tick; /* Times 2^32. */
	uint64_t span_ticks;  /* How far from the base it may extrapolate; 0 at first. */
	uint64_t last_ns;
	uint64_t mark_ticks; /* Where the current measurement of the rate began. */
	uint64_t mark_ns;
};

uint64_t wf_monotonic_ns(void);
uint64_t wf_clock_rebase(struct wf_clock *clock);

/* On other CPUs it stands still, and so every reading asks the kernel. */
WF_INLINE uint64_t wf_ticks(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

/* Never less than the last reading. */
WF_INLINE uint64_t wf_clock_read(struct wf_clock *clock)
{
	const uint64_t ticks = wf_ticks() - clock->base_ticks;
	const uint64_t now_ns = likely(ticks < clock->span_ticks)
					? clock->base_ns + (ticks * clock->ns_per_tick >> 32)
					: wf_clock_rebase(clock);

	clock->last_ns = WF_MAX(clock->last_ns, now_ns);
	return clock->last_ns;
}

#endif
