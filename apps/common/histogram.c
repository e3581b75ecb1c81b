/* SPDX-License-Identifier: BSD-3-Clause */

/* Latencies in ticks, kept to better than 1% in fixed space. */
#include "histogram.h"

void histogram_add(struct histogram *sum, const struct histogram *part)
{
	for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		sum->counts[bucket] += __atomic_load_n(&part->counts[bucket], __ATOMIC_RELAXED);
}

void histogram_subtract(struct histogram *sum, const struct histogram *part)
{
	for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		sum->counts[bucket] -= part->counts[bucket];
}

uint64_t histogram_samples(const struct histogram *histogram)
{
	uint64_t samples = 0;

	for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		samples += histogram->counts[bucket];
	return samples;
}

static double middle_ticks(unsigned bucket)
{
	unsigned row = bucket >> HISTOGRAM_BITS;
	unsigned shift = row == 0 ? 0 : row - 1;
	uint64_t least = (uint64_t)(bucket - (shift << HISTOGRAM_BITS)) << shift;

	return (double)least + (double)((UINT64_C(1) << shift) - 1) / 2;
}

uint64_t histogram_samples_up_to(const struct histogram *histogram, double ticks)
{
	uint64_t samples = 0;

	for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS && middle_ticks(bucket) <= ticks;
	     bucket++)
		samples += histogram->counts[bucket];
	return samples;
}

double histogram_quantile_ticks(const struct histogram *histogram, double fraction)
{
	double wanted = fraction * (double)histogram_samples(histogram);
	uint64_t seen = 0;

	for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		seen += histogram->counts[bucket];
		if (seen > 0 && (double)seen >= wanted)
			return middle_ticks(bucket);
	}
	return 0;
}
