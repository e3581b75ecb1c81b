/* SPDX-License-Identifier: BSD-3-Clause */

/* Two memif ports that are joined to each other, for running both ends in one process. */
#include "port_pair.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_dev.h>
#include <rte_ethdev.h>

#define PAIR_PREFIX "net_memif_perf_"

enum {
	MEMIF_DEFAULT_BUFFER_BYTES = 2048,
	/* The Ethernet header, with room to spare. */
	MEMIF_OVERHEAD_BYTES = 128,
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

enum status port_pair_make(unsigned mtu, char server[DEVICE_NAME_BYTES],
			   char client[DEVICE_NAME_BYTES])
{
	uint64_t pair;

	arc4random_buf(&pair, sizeof(pair));

	enum status status = make_memif("server", pair, mtu, server);

	return status != STATUS_OK ? status : make_memif("client", pair, mtu, client);
}

void port_pair_part(void)
{
	uint16_t port;

	if (eal_is_running() && rte_eth_dev_get_port_by_name(PAIR_PREFIX "client", &port) == 0)
		rte_eth_dev_stop(port);
}
