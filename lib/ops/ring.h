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

/* Enough slots to cover a line's trip between distant cores, at the pace that they are handled. */
enum {
	WF_RING_LOOKAHEAD = 32
};

WF_INLINE const union wf_slot *wf_ring_ahead(const struct wf_ring *ring, uint32_t slots)
{
	return &ring->slots[(ring->position + slots) & ring->mask];
}

/* The producer is about to write several slots: take their lines back from the consumer. */
WF_INLINE void wf_ring_prepare(const struct wf_ring *ring)
{
	for (uint32_t i = 0; i < WF_RING_LOOKAHEAD; i++)
		wf_prefetch_to_write(wf_ring_ahead(ring, i));
}

/*
 * The consumer has taken this many slots in a row, and sees another. A lone message fetches
 * nothing more, since that would take the producer's next lines from it.
 */
WF_INLINE void wf_ring_look_ahead(const struct wf_ring *ring, uint32_t taken)
{
	if (taken == 1)
		for (uint32_t i = 1; i < WF_RING_LOOKAHEAD; i++)
			__builtin_prefetch(wf_ring_ahead(ring, i));
	if (taken != 0)
		__builtin_prefetch(wf_ring_ahead(ring, WF_RING_LOOKAHEAD));
}

/* Publish the current slot, whose other words are written. Pairs with wf_ring_peek(). */
WF_INLINE void wf_ring_publish(struct wf_ring *ring, uint64_t last_word)
{
	__atomic_store_n(&wf_ring_slot(ring)->words[7], last_word | wf_ring_phase(ring),
			 __ATOMIC_RELEASE);
	wf_prefetch_to_write(wf_ring_ahead(ring, WF_RING_LOOKAHEAD));
	ring->position++;
}

/* Has the current slot been published? */
WF_INLINE bool wf_ring_peek(const struct wf_ring *ring)
{
	return (__atomic_load_n(&wf_ring_slot(ring)->words[7], __ATOMIC_ACQUIRE) & WF_PHASE) ==
	       wf_ring_phase(ring);
}

#endif
