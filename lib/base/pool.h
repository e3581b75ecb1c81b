/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Fixed-size objects in address space that is reserved at once and touched only as it is used,
 * so a generous limit costs nothing and the data path never calls malloc.
 */
#ifndef WF_POOL_H
#define WF_POOL_H

#include <stdbool.h>

#include "base/compiler.h"
#include "weft_driver.h"

/* Where reserved memory should lie. The protocol makes its tables without knowing of it. */
struct wf_placement {
	void (*bind)(struct weft_numa_node node, void *mapping, size_t bytes);
	struct weft_numa_node node;
};

/* Apply placement to all that this thread reserves, until it passes NULL. */
void wf_reserve_with(const struct wf_placement *placement);

/* Zeroed memory on a pair of cache lines, or NULL. All of the core's tables come from here. */
void *wf_reserve(size_t bytes);
void wf_unreserve(void *memory, size_t bytes);

/* Overlays the start of a free object. The rest keeps what its last user left. */
struct __attribute__((may_alias)) wf_pool_link {
	struct wf_pool_link *next;
};

/* Owned by one thread. Objects have indices from 1, so that 0 can mean none. */
struct wf_pool {
	char *base;
	struct wf_pool_link *returned; /* Latest first: it is still in the cache. */
	uint32_t free;
	uint32_t touched; /* The highest index ever handed out. */
	uint32_t capacity;
	uint32_t stride_bytes;
};

/* Returns false if there is no address space. A zeroed pool may be destroyed. */
bool wf_pool_init(struct wf_pool *pool, uint32_t capacity, size_t object_bytes);
void wf_pool_destroy(struct wf_pool *pool);

/* The pool must have one free. An object is all zeroes the first time. */
WF_INLINE void *wf_pool_take(struct wf_pool *pool)
{
	struct wf_pool_link *object = pool->returned;

	pool->free--;
	if (unlikely(object == NULL))
		return pool->base + (size_t)++pool->touched * pool->stride_bytes;
	pool->returned = object->next;
	return object;
}

WF_INLINE void wf_pool_give(struct wf_pool *pool, void *object)
{
	struct wf_pool_link *link = object;

	link->next = pool->returned;
	pool->returned = link;
	pool->free++;
}

/* Give back a run of objects, each of which but the last starts with a pointer to the next. */
WF_INLINE void wf_pool_give_run(struct wf_pool *pool, void *first, void *last, uint32_t count)
{
	((struct wf_pool_link *)last)->next = pool->returned;
	pool->returned = first;
	pool->free += count;
}

/*
 * Runs are taken and given back in the order of their addresses. So whoever follows their links
 * can guess which object it will reach soon, and send for this many of its lines.
 */
WF_INLINE void wf_pool_look_ahead(const struct wf_pool *pool, const void *object, unsigned lines)
{
	const uintptr_t ahead = (uintptr_t)object + (uintptr_t)8 * pool->stride_bytes;

	for (unsigned i = 0; i < lines; i++)
		__builtin_prefetch((const void *)(ahead + (uintptr_t)i * WF_CACHE_LINE));
}

static inline uint32_t wf_pool_used(const struct wf_pool *pool)
{
	return pool->capacity - pool->free;
}

/*
 * May a user that holds this many take another? As in a switch's shared buffer, nobody gets
 * more than is left, so one greedy user ends with half and n of them with 1/(n + 1) each.
 */
static inline bool wf_pool_may_share(const struct wf_pool *pool, uint32_t held)
{
	return held < pool->free;
}

#endif
