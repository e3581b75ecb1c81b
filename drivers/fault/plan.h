/* SPDX-License-Identifier: BSD-3-Clause */

/* Which harm comes to which packet. */
#ifndef WEFT_DRIVERS_FAULT_PLAN_H
#define WEFT_DRIVERS_FAULT_PLAN_H

#include <stdbool.h>
#include <stdint.h>

/* Each question about a packet has a random number of its own. */
enum fault_draw {
	FAULT_LOSS,
	FAULT_REORDER,
	FAULT_DUPLICATE,
	FAULT_CORRUPT,
	FAULT_CHANCES, /* Those above have a probability. */
	FAULT_WHICH_BIT = FAULT_CHANCES,
	FAULT_HOW_LATE,
	FAULT_DRAWS,
};

/*
 * The settings, which only change as a whole. A packet's fate depends only on them and on its
 * number, counted from 1, so it is the same however packets are batched or offered again.
 */
struct fault_plan {
	uint64_t seed;
	uint64_t thresholds[FAULT_CHANCES]; /* Probabilities, in units of 2^-63. */
	uint64_t delay_ns;
	uint64_t release_ns; /* How long packets wait in the device before it reads their tails. */
	uint64_t drop_nth;
	uint64_t max_bytes;
	uint64_t max_bytes_after;
};

/* Fails with -EINVAL. */
int weft_fault_plan_parse(const char *text, struct fault_plan *plan);

/* SplitMix64, which can jump to any place in its sequence. */
static inline uint64_t fault_random(uint64_t seed, uint64_t place)
{
	uint64_t value = seed + place * UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
	return value ^ (value >> 31);
}

static inline uint64_t fault_draw(const struct fault_plan *plan, uint64_t number,
				  enum fault_draw draw)
{
	return fault_random(plan->seed, number * FAULT_DRAWS + draw);
}

static inline bool fault_strikes(const struct fault_plan *plan, uint64_t number,
				 enum fault_draw chance)
{
	return fault_draw(plan, number, chance) >> 1 < plan->thresholds[chance];
}

static inline bool fault_drops(const struct fault_plan *plan, uint64_t number, uint32_t bytes)
{
	return fault_strikes(plan, number, FAULT_LOSS) || number == plan->drop_nth ||
	       (bytes > plan->max_bytes && number > plan->max_bytes_after);
}

static inline bool fault_never_drops(const struct fault_plan *plan)
{
	return plan->thresholds[FAULT_LOSS] == 0 && plan->drop_nth == 0 &&
	       plan->max_bytes == UINT64_MAX;
}

/* If so, packets that survive can go straight from the caller's memory. */
static inline bool fault_only_drops(const struct fault_plan *plan)
{
	return plan->delay_ns == 0 && plan->thresholds[FAULT_REORDER] == 0 &&
	       plan->thresholds[FAULT_DUPLICATE] == 0 && plan->thresholds[FAULT_CORRUPT] == 0;
}

#endif
