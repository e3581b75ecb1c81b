/* SPDX-License-Identifier: BSD-3-Clause */

/* Hints to the compiler, and the few macros that every layer uses. */
#ifndef WF_COMPILER_H
#define WF_COMPILER_H

#include <stddef.h>
#include <stdint.h>

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

/* A step of a per-request path, which a call would slow measurably. */
#define WF_INLINE static inline __attribute__((always_inline))
/* The same for a function that other files call; it takes effect with link-time optimisation. */
#define WF_LINK_INLINE inline __attribute__((always_inline))
/* Kept out of its caller, so that the caller's common case stays small. */
#define WF_NOINLINE __attribute__((noinline))

#define WF_CACHE_LINE 64

/* Start fetching a line to write it. Without -mprfchw the builtin would only fetch it to read. */
WF_INLINE void wf_prefetch_to_write(const void *line)
{
#ifdef __x86_64__
	__asm__("prefetchw %0" : : "m"(*(const char *)line));
#else
	__builtin_prefetch(line, 1);
#endif
}

#define WF_MIN(a, b) ((a) < (b) ? (a) : (b))
#define WF_MAX(a, b) ((a) > (b) ? (a) : (b))
#define WF_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define WF_CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define WF_US UINT64_C(1000)
#define WF_MS UINT64_C(1000000)
#define WF_SECOND UINT64_C(1000000000)
/* A deadline that never comes. */
#define WF_NEVER UINT64_MAX

/* The least power of two that is at least value, which is at most 2^31. */
static inline uint32_t wf_power_of_two(uint32_t value)
{
	return value <= 1 ? 1 : UINT32_C(1) << (32 - __builtin_clz(value - 1));
}

#endif
