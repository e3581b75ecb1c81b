/* SPDX-License-Identifier: BSD-3-Clause */

/* Packet buffers. The caller of these functions holds the driver's control lock. */
#ifndef WEFT_DPDK_POOL_H
#define WEFT_DPDK_POOL_H

#include <stdbool.h>

#include <rte_mbuf.h>

/*
 * The store of a private pool, which one thread at a time uses. Unlike a pool's
 * lcore cache it serves any thread, and it always hands out the warmest buffer.
 */
struct dpdk_stack {
	unsigned count;
	struct rte_mbuf *mbufs[];
};

/* False if DPDK has no room for another kind of pool, and so for the next two calls. */
bool wdpdk_private_pools_work(void);
/* Its pool_data is a dpdk_stack. */
struct rte_mempool *wdpdk_private_pool_create(unsigned count, uint16_t frame_bytes, int socket);
/* An empty pool that ignores what is freed to it, for mbufs that live elsewhere. */
struct rte_mempool *wdpdk_sink_pool_create(int socket);

/* A pool for any number of threads, with count buffers beside those in lcore caches. */
struct rte_mempool *wdpdk_shared_pool_create(unsigned count, uint16_t frame_bytes, int socket);
/* The same, for af_xdp. */
struct rte_mempool *wdpdk_gapless_pool_create(unsigned count, uint16_t frame_bytes, int socket);
/* Free a shared pool once its buffers are back: a ring port's peer may still hold some. */
void wdpdk_shared_pool_retire(struct rte_mempool *pool);

#endif
