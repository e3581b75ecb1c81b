/* SPDX-License-Identifier: BSD-3-Clause */

/* Two clocks: nanoseconds for spans of a run, and the CPU's cheaper ticks for single requests. */
#ifndef PERF_CLOCK_H
#define PERF_CLOCK_H

#include <stdint.h>
#include <time.h>

#include <rte_cycles.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* Needs no EAL. Each run finds the length of a tick by reading both clocks at its two ends. */
static inline uint64_t clock_ticks(void)
{
	return rte_rdtsc();
}

#endif
