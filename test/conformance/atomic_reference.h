/* SPDX-License-Identifier: BSD-3-Clause */

/* What each atomic does, worked out from the public header alone. */
#ifndef TEST_ATOMIC_REFERENCE_H
#define TEST_ATOMIC_REFERENCE_H

#include <stdbool.h>

#include "weft.h"

size_t reference_bytes(enum weft_atomic_type type);
bool reference_supports(enum weft_atomic_op op, enum weft_atomic_type type);

/** Store a value from a small set that has the type's edge cases, so that equal ones are common. */
void reference_pick(enum weft_atomic_type type, uint64_t *seed, uint8_t *element);

void reference_apply(enum weft_atomic_op op, enum weft_atomic_type type, uint8_t *target,
		     const uint8_t *operand, const uint8_t *compare);

/** Same value: any NaN is like any other, and padding doesn't count. */
bool reference_same(enum weft_atomic_type type, const uint8_t *left, const uint8_t *right);

#endif
