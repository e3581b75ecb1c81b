/* SPDX-License-Identifier: BSD-3-Clause */

/* Reserving address space for pools and tables. */
#include "base/pool.h"

#include <sys/mman.h>

static _Thread_local const struct wf_placement *current;

void wf_reserve_with(const struct wf_placement *placement)
{
	current = placement;
}

/*
 * Tables are busiest at their start. If all began on a page boundary, those lines would crowd
 * one set of the first-level cache, so each begins a little further into its page than the last.
 */
enum {
	PAGE_BYTES = 4096,
	STAGGER_BYTES = 5 * 128
};

void *wf_reserve(size_t bytes)
{
	static _Thread_local size_t stagger;

	stagger = (stagger + STAGGER_BYTES) % PAGE_BYTES;

	char *memory = mmap(NULL, stagger + bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	if (current != NULL)
		current->bind(current->node, memory, stagger + bytes);
	return memory + stagger;
}

void wf_unreserve(void *memory, size_t bytes)
{
	const size_t stagger = (uintptr_t)memory % PAGE_BYTES;

	if (memory != NULL)
		munmap((char *)memory - stagger, stagger + bytes);
}

static size_t pool_bytes(const struct wf_pool *pool)
{
	return ((size_t)pool->capacity + 1) * pool->stride_bytes;
}

bool wf_pool_init(struct wf_pool *pool, uint32_t capacity, size_t object_bytes)
{
	*pool = (struct wf_pool){
		.free = capacity,
		.capacity = capacity,
		.stride_bytes = (uint32_t)object_bytes,
	};
	pool->base = wf_reserve(pool_bytes(pool));
	return pool->base != NULL;
}

void wf_pool_destroy(struct wf_pool *pool)
{
	wf_unreserve(pool->base, pool_bytes(pool));
	pool->base = NULL;
}
