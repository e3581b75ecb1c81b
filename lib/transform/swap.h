/* SPDX-License-Identifier: BSD-3-Clause */

/* Reversing the byte order of each element of an array. */
#ifndef WF_SWAP_H
#define WF_SWAP_H

#include <stddef.h>
#include <stdint.h>

#include "weft.h"

enum {
	WF_SWAPS = WEFT_SWAP_2 | WEFT_SWAP_4 | WEFT_SWAP_8
};

/* The size of the elements that a request's flags name: 2, 4 or 8, or 0 for none. */
static inline uint32_t wf_swap_element_bytes(unsigned flags)
{
	return flags & WF_SWAPS ? 1U << (flags & WF_SWAPS) / WEFT_SWAP_2 : 0;
}

/* bytes is a multiple of element_bytes. to and from are the same place, or don't overlap. */
void wf_swap(uint8_t *to, const uint8_t *from, size_t bytes, uint32_t element_bytes);

#endif
