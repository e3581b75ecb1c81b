/* SPDX-License-Identifier: BSD-3-Clause */

/* The CPU's ticks, which are cheaper than the clock, for timing single requests. */
#ifndef PERF_TICKS_H
#define PERF_TICKS_H

#include <rte_cycles.h>

#include "clock.h"

/* Needs no EAL. Each run finds the length of a tick by reading both clocks at its two ends. */
static inline uint64_t clock_ticks(void)
{
	return rte_rdtsc();
}

#endif
