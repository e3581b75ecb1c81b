/* SPDX-License-Identifier: BSD-3-Clause */

/* The ordered copy, in the widest steps that the CPU has. */
#include "mem/copy.h"

#include <stdbool.h>

/* Racing with the application is this copy's purpose, as it is a NIC's. */
#define RACY __attribute__((no_sanitize("thread")))

/* Volatile, so that the compiler neither reorders the steps nor turns them into memcpy. */
#define STEP(width)                                                                      \
	do {                                                                             \
		typedef volatile uint8_t                                                 \
			__attribute__((vector_size(width), aligned(1), may_alias)) unit; \
		*(unit *)to = *(const unit *)from;                                       \
		to += (width);                                                           \
		from += (width);                                                         \
		bytes -= (width);                                                        \
	} while (0)

#define STEP_TO_ALIGN(width)                                \
	do {                                                \
		if (shared & (width) && bytes >= (width)) { \
			shared += (width);                  \
			STEP(width);                        \
		}                                           \
	} while (0)

#define STEP_IF_LEFT(width)          \
	do {                         \
		if (bytes & (width)) \
			STEP(width); \
	} while (0)

/* Orders one cache line's accesses before the next's. It is no instruction on x86. */
#define LINE_FENCE() atomic_thread_fence(memory_order_acq_rel)

#define COPY(widest)                                                      \
	do {                                                              \
		LINE_FENCE();                                             \
		STEP_TO_ALIGN(1);                                         \
		STEP_TO_ALIGN(2);                                         \
		STEP_TO_ALIGN(4);                                         \
		STEP_TO_ALIGN(8);                                         \
		STEP_TO_ALIGN(16);                                        \
		STEP_TO_ALIGN(32);                                        \
		LINE_FENCE();                                             \
		while (bytes >= WF_CACHE_LINE) {                          \
			for (int i = 0; i < WF_CACHE_LINE; i += (widest)) \
				STEP(widest);                             \
			LINE_FENCE();                                     \
		}                                                         \
		STEP_IF_LEFT(32);                                         \
		STEP_IF_LEFT(16);                                         \
		STEP_IF_LEFT(8);                                          \
		STEP_IF_LEFT(4);                                          \
		STEP_IF_LEFT(2);                                          \
		STEP_IF_LEFT(1);                                          \
		LINE_FENCE();                                             \
	} while (0)

#ifdef __x86_64__
#include <immintrin.h>

/* Masks take the ragged ends in one step each. */
RACY __attribute__((target("avx512bw,bmi2"))) static void
copy_avx512(uint8_t *to, const uint8_t *from, size_t bytes, uintptr_t shared)
{
	const size_t head = WF_MIN(-shared % WF_CACHE_LINE, bytes);
	__mmask64 mask = _bzhi_u64(UINT64_MAX, (unsigned)head);

	if (head != 0)
		_mm512_mask_storeu_epi8(to, mask, _mm512_maskz_loadu_epi8(mask, from));
	to += head;
	from += head;
	bytes -= head;
	LINE_FENCE();
#pragma GCC unroll 4
	while (bytes >= WF_CACHE_LINE)
		STEP(64);
	LINE_FENCE();
	mask = _bzhi_u64(UINT64_MAX, (unsigned)bytes);
	if (bytes != 0)
		_mm512_mask_storeu_epi8(to, mask, _mm512_maskz_loadu_epi8(mask, from));
}

RACY __attribute__((target("avx2"))) static void copy_avx2(uint8_t *to, const uint8_t *from,
							   size_t bytes, uintptr_t shared)
{
	COPY(32);
}
#endif

RACY void wf_copy_ordered(uint8_t *to, const uint8_t *from, size_t bytes, uintptr_t shared)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx512bw")) {
		copy_avx512(to, from, bytes, shared);
		return;
	}
	if (__builtin_cpu_supports("avx2")) {
		copy_avx2(to, from, bytes, shared);
		return;
	}
#endif
	COPY(16);
}
