/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A single-producer, single-consumer ring of cache lines. Each slot says whether it is new by a
 * phase bit that flips on every lap, so a message costs one line's transfer, and no index's. It
 * never checks for room: its users count what they may have in it.
 */
#ifndef WF_RING_H
#define WF_RING_H

#include <endian.h>
#include <stdbool.h>
#include <string.h>

#include "base/compiler.h"
#include "weft.h"

union wf_slot {
	_Alignas(WF_CACHE_LINE) uint64_t words[8];
	struct weft_request request;
	struct weft_completion completion;
};

_Static_assert(sizeof(union wf_slot) == WF_CACHE_LINE, "a request or completion fills a line");

/* The top bit of a slot's last byte: spare in atomic_type, and in reserved[1]. */
#define WF_PHASE htole64(UINT64_C(1) << 63)

/* One end of a ring, owned by the thread at that end. */
struct wf_ring {
	union wf_slot *slots;
	uint32_t mask;
	uint32_t position;
};

/* Set on the first lap, so that zeroed slots are empty. */
WF_INLINE uint64_t wf_ring_phase(const struct wf_ring *ring)
{
	return ring->position & (ring->mask + 1) ? 0 : WF_PHASE;
}

WF_INLINE union wf_slot *wf_ring_slot(const struct wf_ring *ring)
{
	return &ring->slots[ring->position & ring->mask];
}

/* Publish the current slot, whose other words are written. Pairs with wf_ring_peek(). */
WF_INLINE void wf_ring_publish(struct wf_ring *ring, uint64_t last_word)
{
	__atomic_store_n(&wf_ring_slot(ring)->words[7], last_word | wf_ring_phase(ring),
			 __ATOMIC_RELEASE);
	ring->position++;
}

/* Has the current slot been published? */
WF_INLINE bool wf_ring_peek(const struct wf_ring *ring)
{
	return (__atomic_load_n(&wf_ring_slot(ring)->words[7], __ATOMIC_ACQUIRE) & WF_PHASE) ==
	       wf_ring_phase(ring);
}

#endif
