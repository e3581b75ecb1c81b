/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A single-producer, single-consumer ring of cache lines. Each slot says whether it is new by a
 * phase bit that flips on every lap, so a message costs one line's transfer, and no index's. It
 * never checks for room: its users count what they may have in it.
 *
 * A consumer that followed the producer slot by slot, or fetched ahead by guesswork, would take
 * lines that the producer is about to write. So a batch's first slot is drafted aside and goes in
 * last, and it says how many follow.
 */
#ifndef WF_RING_H
#define WF_RING_H

#include <endian.h>
#include <stdbool.h>
#include <string.h>

#include "base/pool.h"
#include "weft.h"

union wf_slot {
	_Alignas(WF_CACHE_LINE) uint64_t words[8];
	struct weft_request request;
	struct weft_completion completion;
};

_Static_assert(sizeof(union wf_slot) == WF_CACHE_LINE, "a request or completion fills a line");

/* The ring has the top half of a slot's last byte: spare in atomic_type, and in reserved[1]. */
#define WF_RING_BITS htole64(UINT64_C(0xf) << 60)
#define WF_PHASE htole64(UINT64_C(1) << 63)
enum {
	WF_RING_USER_MASK = 0x0f,
	/* The other three bits count the batch's groups of slots. */
	WF_RING_GROUPS_SHIFT = 60,
	WF_RING_MAX_GROUPS = 7,
	WF_RING_GROUP_SLOTS = 8,
	/* Enough slots to cover a line's trip between distant cores, at the producer's pace. */
	WF_RING_LOOKAHEAD = 64,
};

/* One end of a ring, owned by the thread at that end. */
struct wf_ring {
	union wf_slot *slots;
	uint32_t mask;
	uint32_t position;
	/* The producer's: where its batch starts, and where that slot is written. */
	uint32_t batch_position;
	uint32_t draft_index;
	uint32_t batch_slots; /* That it is likely to need at once. */
};

/* The draft lies behind the last slot. */
static inline size_t wf_ring_bytes(const struct wf_ring *ring)
{
	return ((size_t)ring->mask + 2) * sizeof(*ring->slots);
}

/* Make a ring of at least this many slots; copy it for the other end. False if there is no room. */
static inline bool wf_ring_init(struct wf_ring *ring, uint32_t slots)
{
	*ring = (struct wf_ring){.mask = wf_power_of_two(slots) - 1};
	ring->slots = wf_reserve(wf_ring_bytes(ring));
	return ring->slots != NULL;
}

static inline void wf_ring_destroy(const struct wf_ring *ring)
{
	wf_unreserve(ring->slots, wf_ring_bytes(ring));
}

WF_INLINE union wf_slot *wf_ring_at(const struct wf_ring *ring, uint32_t position)
{
	return &ring->slots[position & ring->mask];
}

/* Set on the first lap, so that zeroed slots are empty. */
WF_INLINE uint64_t wf_ring_phase(const struct wf_ring *ring)
{
	return ring->position & (ring->mask + 1) ? 0 : WF_PHASE;
}

/* The producer's side. */

/* Start a batch that will have about this many messages. Those of a small one count at once. */
WF_INLINE void wf_ring_start_batch(struct wf_ring *ring, uint32_t count)
{
	ring->batch_position = ring->position;
	ring->batch_slots = WF_MIN(count + WF_RING_GROUP_SLOTS, WF_RING_LOOKAHEAD);
	ring->draft_index =
		count < 2 * WF_RING_GROUP_SLOTS ? ring->position & ring->mask : ring->mask + 1;
}

/* Where to write the next message. */
WF_INLINE union wf_slot *wf_ring_blank(const struct wf_ring *ring)
{
	if (likely(ring->draft_index <= ring->mask) ||
	    likely(ring->position != ring->batch_position))
		return wf_ring_at(ring, ring->position);
	/* The consumer's hardware has read on past the last batch: take those lines back. */
	for (uint32_t i = 1; i < ring->batch_slots; i++)
		wf_prefetch_to_write(wf_ring_at(ring, ring->position + i));
	return &ring->slots[ring->draft_index];
}

/* Finish the blank slot, whose other words are written. Pairs with wf_ring_has_next(). */
WF_INLINE void wf_ring_push(struct wf_ring *ring, union wf_slot *slot, uint64_t last_word)
{
	__atomic_store_n(&slot->words[7], last_word | wf_ring_phase(ring), __ATOMIC_RELEASE);
	wf_prefetch_to_write(wf_ring_at(ring, ring->position + WF_RING_LOOKAHEAD));
	ring->position++;
}

/* Show the consumer the batch, and start one like it. Pairs with wf_ring_has_next(). */
WF_INLINE void wf_ring_commit(struct wf_ring *ring)
{
	const uint32_t count = ring->position - ring->batch_position;
	const uint64_t groups =
		WF_MIN((count + WF_RING_GROUP_SLOTS / 2) / WF_RING_GROUP_SLOTS, WF_RING_MAX_GROUPS);
	const union wf_slot *draft = &ring->slots[ring->draft_index];
	union wf_slot *first = wf_ring_at(ring, ring->batch_position);

	if (count == 0)
		return;
	if (draft != first) {
		memcpy(first, draft, offsetof(union wf_slot, words[7]));
		__atomic_store_n(&first->words[7],
				 draft->words[7] | htole64(groups << WF_RING_GROUPS_SHIFT),
				 __ATOMIC_RELEASE);
	}
	wf_ring_start_batch(ring, count);
}

/* The consumer's side. */

WF_INLINE const union wf_slot *wf_ring_next(const struct wf_ring *ring)
{
	return wf_ring_at(ring, ring->position);
}

/* Is the next slot new? If it starts a batch, this sends for the rest. */
WF_INLINE bool wf_ring_has_next(const struct wf_ring *ring)
{
	const uint64_t last_word = __atomic_load_n(&wf_ring_next(ring)->words[7], __ATOMIC_ACQUIRE);
	const uint32_t groups = le64toh(last_word) >> WF_RING_GROUPS_SHIFT & WF_RING_MAX_GROUPS;

	if ((last_word & WF_PHASE) != wf_ring_phase(ring))
		return false;
	for (uint32_t i = 1; i <= groups * WF_RING_GROUP_SLOTS; i++)
		__builtin_prefetch(wf_ring_at(ring, ring->position + i));
	return true;
}

#endif
