/* SPDX-License-Identifier: BSD-3-Clause */

/* Latencies in ticks, kept to better than 1% in fixed space. */
#ifndef APPS_HISTOGRAM_H
#define APPS_HISTOGRAM_H

#include <stdint.h>

enum {
	/* Each power of two is cut into 2^HISTOGRAM_BITS buckets. */
	HISTOGRAM_BITS = 7,
	HISTOGRAM_BUCKETS = (64 - HISTOGRAM_BITS + 1) << HISTOGRAM_BITS,
};

/* One thread records, while any may add it to a sum. Relaxed: a count publishes nothing. */
struct histogram {
	uint64_t counts[HISTOGRAM_BUCKETS];
};

static inline void histogram_record(struct histogram *histogram, uint64_t ticks)
{
	unsigned shift = 63 - HISTOGRAM_BITS - __builtin_clzll(ticks | 1 << HISTOGRAM_BITS);
	uint64_t bucket = ((uint64_t)shift << HISTOGRAM_BITS) + (ticks >> shift);

	__atomic_store_n(&histogram->counts[bucket], histogram->counts[bucket] + 1,
			 __ATOMIC_RELAXED);
}

void histogram_add(struct histogram *sum, const struct histogram *part);
void histogram_subtract(struct histogram *sum, const struct histogram *part);

uint64_t histogram_samples(const struct histogram *histogram);
uint64_t histogram_samples_up_to(const struct histogram *histogram, double ticks);

/* The latency that this fraction of the samples doesn't exceed; 0 if there are none. */
double histogram_quantile_ticks(const struct histogram *histogram, double fraction);

#endif
