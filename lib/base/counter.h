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

/* An engine's counters, named as in struct weft_stats. */
#define WF_STATS(X)        \
	X(tx_packets)      \
	X(tx_bytes)        \
	X(tx_pinned)       \
	X(rx_packets)      \
	X(rx_bytes)        \
	X(retransmits)     \
	X(tail_probes)     \
	X(refusals)        \
	X(peer_deaths)     \
	X(drops_damaged)   \
	X(drops_malformed) \
	X(drops_stale)     \
	X(drops_duplicate) \
	X(drops_no_room)   \
	X(key_refusals)    \
	X(tx_saved_bytes)  \
	X(rekeys)          \
	X(peers)           \
	X(qps)

struct wf_stats {
#define WF_STATS_MEMBER(name) struct wf_counter name;
	WF_STATS(WF_STATS_MEMBER)
};

#endif
