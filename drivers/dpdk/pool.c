/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes and frees pools of packet buffers. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_malloc.h>

#include "pool.h"

#define STACK_OPS "weft_stack"

/* A cache holds up to half as much again as its size. */
enum {
	CACHE_MBUFS = 128,
	CACHE_MAX_MBUFS = CACHE_MBUFS * 3 / 2
};

struct pool_name {
	char text[RTE_MEMPOOL_NAMESIZE];
};

struct retired_pool {
	struct retired_pool *next;
	struct rte_mempool *pool;
};

static struct retired_pool *retired_pools;

static int stack_alloc(struct rte_mempool *pool)
{
	pool->pool_data = rte_zmalloc_socket(
		STACK_OPS, sizeof(struct dpdk_stack) + pool->size * sizeof(struct rte_mbuf *),
		RTE_CACHE_LINE_SIZE, pool->socket_id);
	return pool->pool_data == NULL ? -ENOMEM : 0;
}

static void stack_free(struct rte_mempool *pool)
{
	rte_free(pool->pool_data);
}

/* DPDK has few slots for kinds of pool, so a sink is this kind with no stack. */
static int stack_put(struct rte_mempool *pool, void *const *objects, unsigned count)
{
	struct dpdk_stack *stack = pool->pool_data;

	if (stack == NULL)
		return 0;
	for (unsigned i = 0; i < count; i++)
		stack->mbufs[stack->count++] = objects[i];
	return 0;
}

static int stack_get(struct rte_mempool *pool, void **objects, unsigned count)
{
	struct dpdk_stack *stack = pool->pool_data;

	if (unlikely(stack->count < count))
		return -ENOBUFS;
	if (likely(count == 1)) {
		objects[0] = stack->mbufs[--stack->count];
		return 0;
	}
	stack->count -= count;
	memcpy(objects, &stack->mbufs[stack->count], count * sizeof(*objects));
	return 0;
}

static unsigned stack_count(const struct rte_mempool *pool)
{
	const struct dpdk_stack *stack = pool->pool_data;

	return stack == NULL ? 0 : stack->count;
}

/* Not a constructor: that would renumber DPDK's own kinds, which secondary processes rely on. */
bool wdpdk_private_pools_work(void)
{
	static const struct rte_mempool_ops ops = {
		.name = STACK_OPS,
		.alloc = stack_alloc,
		.free = stack_free,
		.enqueue = stack_put,
		.dequeue = stack_get,
		.get_count = stack_count,
	};
	static bool registered;

	if (!registered)
		registered = rte_mempool_register_ops(&ops) >= 0;
	return registered;
}

static struct pool_name next_name(void)
{
	static unsigned serial;
	struct pool_name name;

	snprintf(name.text, sizeof(name.text), "weft_%u", serial++);
	return name;
}

struct rte_mempool *wdpdk_private_pool_create(unsigned count, uint16_t frame_bytes, int socket)
{
	struct pool_name name = next_name();

	return rte_pktmbuf_pool_create_by_ops(
		name.text, count, 0, 0, RTE_PKTMBUF_HEADROOM + frame_bytes, socket, STACK_OPS);
}

struct rte_mempool *wdpdk_sink_pool_create(int socket)
{
	struct pool_name name = next_name();
	struct rte_mempool *pool =
		rte_mempool_create_empty(name.text, 1, sizeof(struct rte_mbuf), 0,
					 sizeof(struct rte_pktmbuf_pool_private), socket, 0);

	if (pool != NULL)
		rte_mempool_set_ops_byname(pool, STACK_OPS, NULL);
	return pool;
}

static void free_returned_pools(void)
{
	for (struct retired_pool **link = &retired_pools; *link != NULL;) {
		struct retired_pool *entry = *link;

		if (!rte_mempool_full(entry->pool)) {
			link = &entry->next;
			continue;
		}
		*link = entry->next;
		rte_mempool_free(entry->pool);
		free(entry);
	}
}

struct rte_mempool *wdpdk_shared_pool_create(unsigned count, uint16_t frame_bytes, int socket)
{
	struct pool_name name = next_name();

	free_returned_pools();
	return rte_pktmbuf_pool_create(name.text, count + rte_lcore_count() * CACHE_MAX_MBUFS,
				       CACHE_MBUFS, 0, RTE_PKTMBUF_HEADROOM + frame_bytes, socket);
}

/*
 * af_xdp gives the kernel as many bytes as the mbufs add up to. With small pages a pool has a gap
 * in each, so its later mbufs would lie outside, and each would cost the port a receive slot.
 */
struct rte_mempool *wdpdk_gapless_pool_create(unsigned count, uint16_t frame_bytes, int socket)
{
	struct rte_pktmbuf_pool_private room = {
		.mbuf_data_room_size = RTE_PKTMBUF_HEADROOM + frame_bytes,
	};

	if (rte_eal_has_hugepages())
		return wdpdk_shared_pool_create(count, frame_bytes, socket);

	struct pool_name name = next_name();

	return rte_mempool_create(name.text, count + rte_lcore_count() * CACHE_MAX_MBUFS,
				  sizeof(struct rte_mbuf) + room.mbuf_data_room_size, CACHE_MBUFS,
				  sizeof(room), rte_pktmbuf_pool_init, &room, rte_pktmbuf_init,
				  NULL, socket, RTE_MEMPOOL_F_NO_IOVA_CONTIG);
}

void wdpdk_shared_pool_retire(struct rte_mempool *pool)
{
	struct retired_pool *entry = malloc(sizeof(*entry));

	/* Without an entry the pool stays for good, which is safe. */
	if (entry != NULL) {
		*entry = (struct retired_pool){.next = retired_pools, .pool = pool};
		retired_pools = entry;
	}
	free_returned_pools();
}
