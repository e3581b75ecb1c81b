/* SPDX-License-Identifier: BSD-3-Clause */

/* A bounded table of neighbours that ages as they are used. */
#include <rte_jhash.h>

#include "neighbour.h"

/* Questions come 10 ms apart at first, then up to 640 ms. */
#define FIRST_RETRY_NS (10 * DPDK_MS)
#define TRUSTED_NS (30000 * DPDK_MS)
enum {
	MAX_DOUBLINGS = 6,
	QUESTIONS_BEFORE_FORGETTING = 8
};

void wdpdk_neighbours_init(struct dpdk_neighbours *table)
{
	pthread_spin_init(&table->lock, PTHREAD_PROCESS_PRIVATE);
	/* A zeroed route must not look current. */
	atomic_init(&table->generation, 1);
}

/* A new entry displaces the one of its set that has gone unused the longest. */
static struct dpdk_neighbour *entry_of(struct dpdk_neighbours *table, const struct dpdk_host *host,
				       bool create, uint64_t now_ns)
{
	uint32_t words[sizeof(*host) / sizeof(uint32_t)];

	memcpy(words, host, sizeof(words));

	struct dpdk_neighbour *set =
		table->sets[rte_jhash_32b(words, RTE_DIM(words), 0) % DPDK_NEIGHBOUR_SETS];
	struct dpdk_neighbour *oldest = set;

	for (unsigned way = 0; way < DPDK_NEIGHBOUR_WAYS; way++) {
		if (dpdk_same_host(&set[way].host, host))
			return &set[way];
		if (set[way].used_ns < oldest->used_ns)
			oldest = &set[way];
	}
	if (!create)
		return NULL;
	*oldest = (struct dpdk_neighbour){.host = *host, .used_ns = now_ns};
	return oldest;
}

static void note_question(struct dpdk_neighbour *entry, uint64_t now_ns)
{
	entry->ask_ns = now_ns + (FIRST_RETRY_NS << RTE_MIN(entry->questions, MAX_DOUBLINGS));
	if (entry->questions < QUESTIONS_BEFORE_FORGETTING)
		entry->questions++;
	else
		entry->known = false;
}

struct dpdk_lookup wdpdk_neighbour_find(struct dpdk_neighbours *table, const struct dpdk_host *host,
					bool can_ask, uint64_t now_ns)
{
	pthread_spin_lock(&table->lock);

	struct dpdk_neighbour *entry = entry_of(table, host, true, now_ns);
	bool ask = can_ask && now_ns >= entry->ask_ns;

	if (ask)
		note_question(entry, now_ns);
	entry->used_ns = now_ns;

	struct dpdk_lookup found = {.mac = entry->mac, .known = entry->known, .ask = ask};

	pthread_spin_unlock(&table->lock);
	return found;
}

void wdpdk_neighbour_learn(struct dpdk_neighbours *table, const struct dpdk_host *host,
			   const struct rte_ether_addr *mac, bool create, uint64_t now_ns)
{
	pthread_spin_lock(&table->lock);

	struct dpdk_neighbour *entry = entry_of(table, host, create, now_ns);

	if (entry != NULL) {
		if (entry->known && !rte_is_same_ether_addr(&entry->mac, mac))
			dpdk_void_routes(table);
		entry->mac = *mac;
		entry->known = true;
		entry->questions = 0;
		entry->ask_ns = now_ns + TRUSTED_NS;
	}
	pthread_spin_unlock(&table->lock);
}
