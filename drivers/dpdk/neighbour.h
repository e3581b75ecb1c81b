/* SPDX-License-Identifier: BSD-3-Clause */

/* The MAC addresses of the hosts on the link, and when to ask for them again. */
#ifndef WEFT_DPDK_NEIGHBOUR_H
#define WEFT_DPDK_NEIGHBOUR_H

#include <pthread.h>
#include <stdatomic.h>

#include "frame.h"

#define DPDK_MS UINT64_C(1000000)

enum {
	DPDK_NEIGHBOUR_SETS = 1024,
	DPDK_NEIGHBOUR_WAYS = 8
};

struct dpdk_neighbour {
	struct dpdk_host host;
	struct rte_ether_addr mac;
	bool known;
	uint8_t questions; /* Asked since it was last heard. */
	uint64_t ask_ns;   /* When to ask next, if it is in use then. */
	uint64_t used_ns;
};

/* Shared by a device's queues, under its lock. Only a miss in a queue's routes comes here. */
struct dpdk_neighbours {
	/*
	 * Routes made in another generation are void. Relaxed: whoever sees a new
	 * value takes the lock before reading what changed.
	 */
	_Atomic uint32_t generation;
	_Alignas(RTE_CACHE_LINE_SIZE) pthread_spinlock_t lock;
	struct dpdk_neighbour sets[DPDK_NEIGHBOUR_SETS][DPDK_NEIGHBOUR_WAYS];
};

struct dpdk_lookup {
	struct rte_ether_addr mac;
	bool known;
	bool ask; /* The caller is to send a request for this host. */
};

static inline void dpdk_void_routes(struct dpdk_neighbours *table)
{
	atomic_fetch_add_explicit(&table->generation, 1, memory_order_relaxed);
}

/* The table must be zeroed. */
void wdpdk_neighbours_init(struct dpdk_neighbours *table);

/* A host that can't be asked, being beyond a router, keeps the address it was last heard from. */
struct dpdk_lookup wdpdk_neighbour_find(struct dpdk_neighbours *table, const struct dpdk_host *host,
					bool can_ask, uint64_t now_ns);

/* Note a host's address. Without create, only a host that is in the table is noted. */
void wdpdk_neighbour_learn(struct dpdk_neighbours *table, const struct dpdk_host *host,
			   const struct rte_ether_addr *mac, bool create, uint64_t now_ns);

#endif
