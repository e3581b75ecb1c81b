/* SPDX-License-Identifier: BSD-3-Clause */

/* Little-endian loads and stores at any alignment, and a copy that is quick when short. */
#ifndef WF_BYTES_H
#define WF_BYTES_H

#include <endian.h>
#include <string.h>

#include "base/compiler.h"

#define WF_DEFINE_ACCESSORS(bits)                                        \
	WF_INLINE uint##bits##_t wf_load##bits(const uint8_t *from)      \
	{                                                                \
		uint##bits##_t value;                                    \
                                                                         \
		memcpy(&value, from, sizeof(value));                     \
		return le##bits##toh(value);                             \
	}                                                                \
	WF_INLINE void wf_store##bits(uint8_t *to, uint##bits##_t value) \
	{                                                                \
		value = htole##bits(value);                              \
		memcpy(to, &value, sizeof(value));                       \
	}

WF_DEFINE_ACCESSORS(16)
WF_DEFINE_ACCESSORS(32)
WF_DEFINE_ACCESSORS(64)

/* Copy the first and the last `width` bytes, which covers any length up to twice that. */
WF_INLINE void wf_copy_ends(uint8_t *to, const uint8_t *from, size_t bytes, size_t width)
{
	memcpy(to, from, width);
	memcpy(to + bytes - width, from + bytes - width, width);
}

/* memcpy, without a call for the sizes where the call would cost more than the copy. */
WF_INLINE void wf_copy(uint8_t *to, const uint8_t *from, size_t bytes)
{
	if (bytes - 8 <= 8)
		wf_copy_ends(to, from, bytes, 8);
	else if (bytes - 16 <= 16)
		wf_copy_ends(to, from, bytes, 16);
	else if (bytes - 32 <= 32)
		wf_copy_ends(to, from, bytes, 32);
	else if (bytes != 0)
		memcpy(to, from, bytes);
}

#endif
