/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An engine runs in the application's floating-point mode, or inherits it. A peer's atomic must
 * neither trap there nor round differently, so it executes in the default mode.
 */
#ifndef WF_FLOAT_MODE_H
#define WF_FLOAT_MODE_H

#include <stdbool.h>

#include "base/compiler.h"

/* The calling thread's. */
struct wf_float_mode {
	uint32_t sse;
	uint16_t x87;
};

#ifdef __x86_64__
enum {
	WF_SSE_DEFAULT = 0x1f80,
	WF_SSE_FLAGS = 0x3f,
	WF_X87_DEFAULT = 0x37f
};

/* The x87's flags go first: one that is raised would trap as soon as it is unmasked. */
WF_INLINE void wf_float_mode_set(const struct wf_float_mode *mode)
{
	__asm__ volatile("fnclex; fldcw %0; ldmxcsr %1"
			 :
			 : "m"(mode->x87), "m"(mode->sse)
			 : "memory");
}

/* Switch to the default mode. Returns false if the thread was in it; else set `saved` again. */
WF_INLINE bool wf_float_mode_reset(struct wf_float_mode *saved)
{
	__asm__ volatile("fnstcw %0; stmxcsr %1" : "=m"(saved->x87), "=m"(saved->sse));
	if (likely(saved->x87 == WF_X87_DEFAULT &&
		   (saved->sse & ~(uint32_t)WF_SSE_FLAGS) == WF_SSE_DEFAULT))
		return false;
	wf_float_mode_set(&(struct wf_float_mode){WF_SSE_DEFAULT, WF_X87_DEFAULT});
	return true;
}
#else
/* Other CPUs keep the application's mode. */
WF_INLINE void wf_float_mode_set(const struct wf_float_mode *mode)
{
	(void)mode;
}

WF_INLINE bool wf_float_mode_reset(struct wf_float_mode *saved)
{
	(void)saved;
	return false;
}
#endif

#endif
