/* SPDX-License-Identifier: BSD-3-Clause */

/* Payload memory, and the patterns that fill it. */
#ifndef PERF_PAYLOAD_H
#define PERF_PAYLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A one-to-one hash: the finaliser of SplitMix64. */
static inline uint64_t scramble(uint64_t value)
{
	value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
	return value ^ (value >> 31);
}

/*
 * Zeroed memory that starts so far into a page. It is all present, so that no run times page
 * faults. NULL if there is none.
 */
uint8_t *payload_alloc(size_t bytes, uint32_t misalign_bytes);
void payload_free(uint8_t *payload, size_t bytes);

/* The pattern differs with the seed and the position, and not with the host's byte order. */
void payload_fill(uint8_t *payload, size_t bytes, uint64_t seed);
bool payload_matches(const uint8_t *payload, size_t bytes, uint64_t seed);
/* Reverse each element, unless element_bytes is 0: a check that owes nothing to Weft's own swap. */
void payload_swap(uint8_t *payload, size_t bytes, size_t element_bytes);

#endif
