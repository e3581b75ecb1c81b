/* SPDX-License-Identifier: BSD-3-Clause */

/* The simulator's only source of chance: SplitMix64, which any seed suits. */
#ifndef SIM_RANDOM_H
#define SIM_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

struct sim_random {
	uint64_t state;
};

static inline uint64_t sim_random_next(struct sim_random *random)
{
	uint64_t value = random->state += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

/* From 0 to just below bound, which is positive. */
static inline uint64_t sim_random_below(struct sim_random *random, uint64_t bound)
{
	return sim_random_next(random) % bound;
}

static inline bool sim_random_chance(struct sim_random *random, double probability)
{
	return probability > 0 && (double)(sim_random_next(random) >> 11) * 0x1p-53 < probability;
}

#endif
