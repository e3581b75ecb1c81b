/* SPDX-License-Identifier: BSD-3-Clause */

/* Real time, for tests. */
#ifndef TEST_CLOCK_H
#define TEST_CLOCK_H

#include <stdint.h>
#include <time.h>

#define NS_PER_MS UINT64_C(1000000)

static inline uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 * NS_PER_MS + (uint64_t)now.tv_nsec;
}

static inline uint64_t ms_since(uint64_t start_ns)
{
	return (now_ns() - start_ns) / NS_PER_MS;
}

static inline void sleep_ms(uint32_t ms)
{
	struct timespec length = {.tv_sec = ms / 1000, .tv_nsec = (long)(ms % 1000 * NS_PER_MS)};

	nanosleep(&length, NULL);
}

/** Let other threads run. On a loaded machine, sched_yield() would lose a whole time slice. */
static inline void give_way(void)
{
	nanosleep(&(struct timespec){.tv_nsec = 1}, NULL);
}

#endif
