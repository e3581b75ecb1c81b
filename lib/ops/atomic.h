/* SPDX-License-Identifier: BSD-3-Clause */

/* The table of atomic operations. */
#ifndef WF_ATOMIC_H
#define WF_ATOMIC_H

#include <endian.h>
#include <stdbool.h>

#include "base/compiler.h"
#include "weft.h"

/* Apply an operation to each of one or more aligned elements. The other three may lie anywhere. */
typedef void wf_atomic_fn(uint8_t *target, const uint8_t *operand, const uint8_t *compare,
			  uint8_t *old, size_t bytes);

struct wf_atomic_type {
	const char *name;
	uint8_t bytes; /* A power of two. */
	uint8_t align_bytes;
	uint8_t part_bytes; /* Of each number in it: a complex one has two. */
	bool native;
	bool long_double;
	wf_atomic_fn *ops[WEFT_ATOMIC_OP_COUNT]; /* NULL where one has no meaning. */
};

extern const struct wf_atomic_type wf_atomic_types[WEFT_ATOMIC_TYPE_COUNT];

WF_INLINE bool wf_atomic_compares(unsigned op)
{
	return op >= WEFT_ATOMIC_CSWAP_EQ;
}

void wf_atomic_reorder(const struct wf_atomic_type *type, uint8_t *elements, size_t bytes);

/*
 * Turn elements into their form on the wire, or back: little-endian, except that a long double
 * stays as it is, with its padding cleared.
 */
WF_INLINE void wf_atomic_convert(const struct wf_atomic_type *type, uint8_t *elements, size_t bytes)
{
	if (BYTE_ORDER != LITTLE_ENDIAN || unlikely(type->long_double))
		wf_atomic_reorder(type, elements, bytes);
}

#endif
