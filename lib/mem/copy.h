/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Copies to and from memory that the application may be using at that moment. Unlike memcpy they
 * touch each byte once, in ascending order, and never split an aligned word of that memory.
 */
#ifndef WF_COPY_H
#define WF_COPY_H

#include <stdatomic.h>
#include <string.h>

#include "base/compiler.h"

/* Copy in steps that are aligned as `shared` is: the address of either side. */
void wf_copy_ordered(uint8_t *to, const uint8_t *from, size_t bytes, uintptr_t shared);

/* Release: whoever acquires one of these words sees all that the engine wrote before. */
WF_INLINE void wf_copy_to_shared(uint8_t *to, const uint8_t *from, size_t bytes)
{
	if (bytes == sizeof(uint64_t) && (uintptr_t)to % sizeof(uint64_t) == 0) {
		uint64_t word;

		memcpy(&word, from, sizeof(word));
		__atomic_store_n((uint64_t *)to, word, __ATOMIC_RELEASE);
	} else {
		wf_copy_ordered(to, from, bytes, (uintptr_t)to);
	}
}

/* Acquire: later reads see what the application wrote before it released one of these words. */
WF_INLINE void wf_copy_from_shared(uint8_t *to, const uint8_t *from, size_t bytes)
{
	if (bytes == sizeof(uint64_t) && (uintptr_t)from % sizeof(uint64_t) == 0) {
		const uint64_t word = __atomic_load_n((const uint64_t *)from, __ATOMIC_ACQUIRE);

		memcpy(to, &word, sizeof(word));
	} else {
		wf_copy_ordered(to, from, bytes, (uintptr_t)from);
	}
}

#endif
