/* SPDX-License-Identifier: BSD-3-Clause */

/* A count that one thread changes and any may read, at the cost of a plain variable. */
#ifndef WF_COUNTER_H
#define WF_COUNTER_H

#include <stdatomic.h>

#include "base/compiler.h"

/* Relaxed throughout: a reader learns a number, and relies on nothing that came with it. */
struct wf_counter {
	_Atomic uint64_t value;
};

WF_INLINE uint64_t wf_counter_get(const struct wf_counter *counter)
{
	return atomic_load_explicit(&counter->value, memory_order_relaxed);
}

WF_INLINE void wf_counter_set(struct wf_counter *counter, uint64_t value)
{
	atomic_store_explicit(&counter->value, value, memory_order_relaxed);
}

WF_INLINE void wf_count(struct wf_counter *counter, uint64_t amount)
{
	wf_counter_set(counter, wf_counter_get(counter) + amount);
}

#endif
