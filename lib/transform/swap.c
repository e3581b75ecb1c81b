/* SPDX-License-Identifier: BSD-3-Clause */

/* Swapping a word at a time, whatever the size of the elements in it. */
#include "transform/swap.h"

#include "base/bytes.h"

WF_INLINE uint64_t swap_within(uint64_t word, uint32_t element_bytes)
{
	const uint64_t low_bytes = UINT64_C(0x00ff00ff00ff00ff);

	if (element_bytes == 2)
		return (word & low_bytes) << 8 | (word >> 8 & low_bytes);
	word = __builtin_bswap64(word);
	return element_bytes == 4 ? word << 32 | word >> 32 : word;
}

WF_INLINE void swap_all(uint8_t *to, const uint8_t *from, size_t bytes, uint32_t element_bytes)
{
	const size_t whole_bytes = bytes & ~(size_t)7;
	uint8_t rest[8] = {0};

	for (size_t at = 0; at < whole_bytes; at += 8)
		wf_store64(to + at, swap_within(wf_load64(from + at), element_bytes));
	if (whole_bytes == bytes)
		return;
	memcpy(rest, from + whole_bytes, bytes - whole_bytes);
	wf_store64(rest, swap_within(wf_load64(rest), element_bytes));
	memcpy(to + whole_bytes, rest, bytes - whole_bytes);
}

void wf_swap(uint8_t *to, const uint8_t *from, size_t bytes, uint32_t element_bytes)
{
	if (element_bytes == 2)
		swap_all(to, from, bytes, 2);
	else if (element_bytes == 4)
		swap_all(to, from, bytes, 4);
	else
		swap_all(to, from, bytes, 8);
}
