/* SPDX-License-Identifier: BSD-3-Clause */

/* Two in-memory ports that are joined to each other, for running both ends in one process. */
#include "port_pair.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_dev.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#define PAIR_PREFIX "net_memif_perf_"

enum {
	MEMIF_DEFAULT_BUFFER_BYTES = 2048,
	/* The Ethernet header, with room to spare. */
	MEMIF_OVERHEAD_BYTES = 128,
	RING_FRAMES = 1024,
};

static enum status make_memif(const char *role, uint64_t pair, unsigned mtu,
			      char device[DEVICE_NAME_BYTES])
{
	unsigned buffer_bytes = RTE_ALIGN_CEIL(mtu + MEMIF_OVERHEAD_BYTES, RTE_CACHE_LINE_SIZE);
	char arguments[128];
	char name[32];

	snprintf(name, sizeof(name), PAIR_PREFIX "%s", role);
	snprintf(device, DEVICE_NAME_BYTES, "dpdk:%s", name);
	snprintf(arguments, sizeof(arguments),
		 "role=%s,socket=weft-perf-%" PRIx64 ",socket-abstract=yes,bsize=%u", role, pair,
		 RTE_MAX(buffer_bytes, (unsigned)MEMIF_DEFAULT_BUFFER_BYTES));
	if (rte_eal_hotplug_add("vdev", name, arguments) != 0)
		return complain(STATUS_FAILED, "can't make an in-memory port: install DPDK's "
					       "net_memif driver, or use --device udp");
	return STATUS_OK;
}

enum status port_pair_make_memif(unsigned mtu, char server[DEVICE_NAME_BYTES],
				 char client[DEVICE_NAME_BYTES])
{
	uint64_t pair;

	arc4random_buf(&pair, sizeof(pair));

	enum status status = make_memif("server", pair, mtu, server);

	return status != STATUS_OK ? status : make_memif("client", pair, mtu, client);
}

static bool make_rings(const char *role, struct rte_ring **rings, unsigned queues)
{
	for (unsigned i = 0; i < queues; i++) {
		char name[RTE_RING_NAMESIZE];

		snprintf(name, sizeof(name), "to_%s_%u", role, i);
		rings[i] = rte_ring_create(name, RING_FRAMES, SOCKET_ID_ANY,
					   RING_F_SP_ENQ | RING_F_SC_DEQ);
		if (rings[i] == NULL)
			return false;
	}
	return true;
}

enum status port_pair_make_rings(unsigned queues, char server[DEVICE_NAME_BYTES],
				 char client[DEVICE_NAME_BYTES])
{
	struct rte_ring *to_server[RTE_PMD_RING_MAX_RX_RINGS];
	struct rte_ring *to_client[RTE_PMD_RING_MAX_RX_RINGS];
	unsigned socket = rte_socket_id();

	if (queues > RTE_PMD_RING_MAX_RX_RINGS)
		return complain(STATUS_USAGE, "rings serve at most %d engines",
				RTE_PMD_RING_MAX_RX_RINGS);
	if (!make_rings("server", to_server, queues) || !make_rings("client", to_client, queues) ||
	    rte_eth_from_rings("server", to_server, queues, to_client, queues, socket) < 0 ||
	    rte_eth_from_rings("client", to_client, queues, to_server, queues, socket) < 0)
		return complain(STATUS_FAILED, "can't make the ring ports: %s",
				rte_strerror(rte_errno));
	snprintf(server, DEVICE_NAME_BYTES, "dpdk:net_ring_server");
	snprintf(client, DEVICE_NAME_BYTES, "dpdk:net_ring_client");
	return STATUS_OK;
}

void port_pair_part(void)
{
	uint16_t port;

	if (eal_is_running() && rte_eth_dev_get_port_by_name(PAIR_PREFIX "client", &port) == 0)
		rte_eth_dev_stop(port);
}
