/* SPDX-License-Identifier: BSD-3-Clause */

/* The simulator's only source of chance. */
#ifndef SIM_RANDOM_H
#define SIM_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

#include "../common/random.h"

struct sim_random {
	uint64_t state;
};

static inline uint64_t sim_random_next(struct sim_random *random)
{
	return random_next(&random->state);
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
