/* SPDX-License-Identifier: BSD-3-Clause */

/* Engines and their memory follow the NIC, in a guest with a CPU and a NIC on each of two nodes. */
#include <numaif.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_ethdev.h>

#include "common/harness.h"
#include "engine/engine.h"

static const char *pci_address(const struct host *host)
{
	return strchr(host->info.device, ':') + 1;
}

static int node_in_sysfs(const struct host *host)
{
	char path[128];
	char text[16] = "";

	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%s/numa_node", pci_address(host));

	FILE *file = fopen(path, "re");

	CHECK(file != NULL);

	const bool has_line = fgets(text, sizeof(text), file) != NULL;

	fclose(file);
	CHECK(has_line);
	return (int)strtol(text, NULL, 10);
}

static int node_of(const void *address)
{
	int node = -1;

	CHECK_EQ(get_mempolicy(&node, NULL, 0, (void *)(uintptr_t)address,
			       MPOL_F_NODE | MPOL_F_ADDR),
		 0);
	return node;
}

static void check_packet_pool(const struct host *host, int node)
{
	struct rte_eth_rxq_info queue;
	uint16_t port_id;

	CHECK_EQ(rte_eth_dev_get_port_by_name(pci_address(host), &port_id), 0);
	CHECK_EQ(rte_eth_rx_queue_info_get(port_id, 0, &queue), 0);
	CHECK_EQ(node_of(STAILQ_FIRST(&queue.mp->mem_list)->addr), node);
}

static void check_placed(const struct channel *channel, int node)
{
	const struct wf_engine *engine = channel->raw->engine;
	const struct weft_numa_node reported = channel->host->ctx->device->numa_node;
	cpu_set_t cpus;

	CHECK_EQ(node_in_sysfs(channel->host), node);
	CHECK(reported.known && reported.id == node);
	CHECK_EQ(pthread_getaffinity_np(engine->thread, sizeof(cpus), &cpus), 0);
	/* The guest numbers each CPU as its node. */
	CHECK(CPU_COUNT(&cpus) == 1 && CPU_ISSET(node, &cpus));
	CHECK_EQ(node_of(engine), node);
	CHECK_EQ(node_of(engine->queue), node);
	CHECK_EQ(node_of(engine->node.flows.outbox.slots), node);
	CHECK_EQ(node_of(engine->node.flows.flows), node);
	CHECK_EQ(node_of(channel->raw), node);
	CHECK_EQ(node_of(channel->raw->requests.slots), node);
	check_packet_pool(channel->host, node);
}

/* One thread opens both ends, so whichever node it is on, first touch would misplace one. */
TEST(each_engine_is_on_the_node_of_its_nic)
{
	if (getenv("WEFT_VM") == NULL)
		skip("it needs the guest of devtools/vm/run --numa --pci e1000e");

	struct pair pair = pair_open();

	CHECK_WORKS(pair);
	check_placed(pair.client.channel, 0);
	check_placed(pair.server.channel, 1);
}
