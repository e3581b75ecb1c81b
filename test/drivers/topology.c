/* SPDX-License-Identifier: BSD-3-Clause */

/* Tests of placement, on a described machine and on this one. */
#include "device/topology.h"

#include <hwloc.h>
#include <limits.h>
#include <numaif.h>
#include <stdio.h>
#include <sys/mman.h>

#include "common/numa_node.h"
#include "support.h"

enum {
	UNKNOWN = -1,

	MACHINE_CPUS = 16
};

/* Two nodes of four cores. Core i has CPUs i and i + 8, as Linux numbers them. */
#define MACHINE "node:2 core:4 pu:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)"

static unsigned mask_of(const cpu_set_t *cpus)
{
	unsigned mask = 0;

	for (int cpu = 0; cpu < MACHINE_CPUS; cpu++)
		mask |= CPU_ISSET(cpu, cpus) ? 1U << cpu : 0;
	return mask;
}

/* expected has each engine's CPUs as a hexadecimal mask. */
static void check_shares(unsigned allowed_mask, unsigned node, unsigned count, const char *expected)
{
	hwloc_topology_t machine;
	cpu_set_t allowed = {0};
	char masks[64] = "";

	for (int cpu = 0; cpu < MACHINE_CPUS; cpu++)
		if (allowed_mask & 1U << cpu)
			CPU_SET(cpu, &allowed);
	CHECK_EQ(hwloc_topology_init(&machine), 0);
	CHECK_EQ(hwloc_topology_set_synthetic(machine, MACHINE), 0);
	CHECK_EQ(hwloc_topology_load(machine), 0);
	for (unsigned i = 0; i < count; i++) {
		cpu_set_t share = wf_topology_share(machine, node, &allowed, i, count);

		snprintf(masks + strlen(masks), sizeof(masks) - strlen(masks), "%s%04x",
			 i == 0 ? "" : " ", mask_of(&share));
	}
	hwloc_topology_destroy(machine);
	if (strcmp(masks, expected) != 0)
		FAIL("the shares are \"%s\", not \"%s\"", masks, expected);
}

TEST(engines_share_the_cores_of_the_node)
{
	check_shares(0xffff, 0, 1, "0f0f");
	check_shares(0xffff, 1, 2, "3030 c0c0");
	check_shares(0xffff, 1, 3, "3030 4040 8080");
	check_shares(0xffff, 1, 8, "0010 1000 0020 2000 0040 4000 0080 8000");
	check_shares(0x103c, 1, 2, "1010 0020");
}

TEST(too_small_a_node_leaves_engines_all_allowed_cpus)
{
	check_shares(0x0003, 1, 1, "0003");
	check_shares(0x001c, 1, 2, "001c 001c");
	check_shares(0xffff, 7, 2, "ffff ffff");
}

static int policy_after_binding(int node, unsigned long *nodes)
{
	enum {
		BYTES = 1 << 20,
		MASK_BITS = 1024
	};
	void *mapping =
		/* cppcheck-suppress invalidFunctionArg ; -1 is right here */
		mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned long mask[MASK_BITS / LONG_WIDTH];
	int policy = -1;

	CHECK(mapping != MAP_FAILED);
	wf_topology_bind_memory(weft_numa_node_from_id(node), mapping, BYTES);
	CHECK_EQ(get_mempolicy(&policy, mask, MASK_BITS, mapping, MPOL_F_ADDR), 0);
	munmap(mapping, BYTES);
	*nodes = mask[0];
	return policy;
}

TEST(memory_prefers_a_known_node_unless_the_user_chose)
{
	unsigned long nodes = 1;

	if (set_mempolicy(MPOL_INTERLEAVE, &nodes, 2) != 0)
		skip("this kernel or container has no memory policies for node 0");

	int chosen = policy_after_binding(0, &nodes);

	CHECK_EQ(set_mempolicy(MPOL_DEFAULT, NULL, 0), 0);
	CHECK_EQ(chosen, MPOL_DEFAULT);
	CHECK_EQ(policy_after_binding(UNKNOWN, &nodes), MPOL_DEFAULT);
	CHECK_EQ(policy_after_binding(UINT16_MAX, &nodes), MPOL_DEFAULT);
	CHECK_EQ(policy_after_binding(0, &nodes), MPOL_PREFERRED);
	CHECK_EQ(nodes, 1);
}

/* The udp driver, claiming to be on node 0. */
static const struct weft_driver *udp;

static int open_on_node(const struct weft_device_config *config, struct weft_device **device)
{
	int error = udp->open(config, device);

	if (error == 0)
		(*device)->numa_node = weft_numa_node_from_id(0);
	return error;
}

static struct weft_context *open_context(const char *device)
{
	const struct weft_context_attr attr = {
		.struct_bytes = sizeof(attr),
		.device = device,
		.address = "127.0.0.1",
	};
	struct weft_context *ctx;

	CHECK_EQ(weft_context_open(&attr, &ctx), 0);
	return ctx;
}

static unsigned mappings_that_prefer_the_node(void)
{
	FILE *maps = fopen("/proc/self/numa_maps", "re");
	unsigned count = 0;
	char line[512];

	CHECK(maps != NULL);
	while (fgets(line, sizeof(line), maps) != NULL)
		count += strstr(line, " prefer:0") != NULL;
	fclose(maps);
	return count;
}

TEST(a_context_puts_its_engines_and_rings_on_the_node_of_its_device)
{
	const struct weft_channel_attr attr = {.struct_bytes = sizeof(attr),
					       .mode = WEFT_MODE_RING};
	struct weft_channel *near_channel;
	struct weft_channel *other_channel;
	int policy;

	if (get_mempolicy(&policy, NULL, 0, NULL, 0) != 0 || policy != MPOL_DEFAULT)
		skip("memory policies are forbidden, or one is set");
	CHECK_EQ(mappings_that_prefer_the_node(), 0);
	udp = OPEN("udp", .address = "127.0.0.1")->driver;

	struct weft_driver table = *udp;

	table.name = "near";
	table.open = open_on_node;
	CHECK_EQ(weft_driver_register(&table), 0);

	struct weft_context *near = open_context("near");

	CHECK_GE(mappings_that_prefer_the_node(), 1);
	CHECK_EQ(weft_channel_open(near, &attr, &near_channel), 0);

	struct weft_context *other = open_context("udp");

	CHECK_EQ(weft_channel_open(other, &attr, &other_channel), 0);
	CHECK_EQ(get_mempolicy(&policy, NULL, 0, near_channel, MPOL_F_ADDR), 0);
	CHECK_EQ(policy, MPOL_PREFERRED);
	weft_context_close(near);
	CHECK_EQ(mappings_that_prefer_the_node(), 0);
	weft_context_close(other);
}
