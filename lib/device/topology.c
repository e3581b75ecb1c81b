/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeping threads and memory near a device. */
#include "topology.h"

#include <hwloc.h>
#include <numa.h>
#include <numaif.h>
#include <stdbool.h>
#include <string.h>

static void add_cpus(cpu_set_t *share, hwloc_const_cpuset_t cpus, hwloc_const_cpuset_t allowed)
{
	for (int cpu = hwloc_bitmap_first(cpus); cpu >= 0; cpu = hwloc_bitmap_next(cpus, cpu))
		if (hwloc_bitmap_isset(allowed, (unsigned)cpu))
			CPU_SET(cpu, share);
}

/* Deal the CPUs out by units of type, neighbours together. False if there are too few units. */
static bool deal(hwloc_topology_t machine, hwloc_const_cpuset_t cpus, hwloc_obj_type_t type,
		 cpu_set_t *shares, unsigned count)
{
	hwloc_obj_t unit = NULL;
	unsigned units = 0;

	while ((unit = hwloc_get_next_obj_covering_cpuset_by_type(machine, cpus, type, unit)) !=
	       NULL)
		units++;
	if (units < count)
		return false;
	for (unsigned i = 0; i < units; i++) {
		unit = hwloc_get_next_obj_covering_cpuset_by_type(machine, cpus, type, unit);
		add_cpus(&shares[i * count / units], unit->cpuset, cpus);
	}
	return true;
}

/* A core's hardware threads go to different engines only when cores run out. */
static bool split(hwloc_topology_t machine, hwloc_const_cpuset_t cpus, cpu_set_t *shares,
		  unsigned count)
{
	return deal(machine, cpus, HWLOC_OBJ_CORE, shares, count) ||
	       deal(machine, cpus, HWLOC_OBJ_PU, shares, count);
}

static bool split_node(hwloc_topology_t machine, hwloc_const_cpuset_t allowed, unsigned node_id,
		       cpu_set_t *shares, unsigned count)
{
	const struct hwloc_obj *node = hwloc_get_numanode_obj_by_os_index(machine, node_id);
	hwloc_cpuset_t near = hwloc_bitmap_alloc();
	bool done = node != NULL && near != NULL &&
		    hwloc_bitmap_and(near, node->cpuset, allowed) == 0 &&
		    split(machine, near, shares, count);

	hwloc_bitmap_free(near);
	return done;
}

void wf_topology_share_cpus(struct hwloc_topology *machine, const struct hwloc_bitmap_s *allowed,
			    struct weft_numa_node node, cpu_set_t *shares, unsigned count)
{
	memset(shares, 0, count * sizeof(*shares));
	if (node.known && split_node(machine, allowed, node.id, shares, count))
		return;
	if (!split(machine, allowed, shares, count))
		for (unsigned i = 0; i < count; i++)
			add_cpus(&shares[i], hwloc_topology_get_topology_cpuset(machine), allowed);
}

/* Left to itself, hwloc would move this thread onto every CPU in turn. */
static bool load(hwloc_topology_t machine)
{
	return hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING) == 0 &&
	       hwloc_topology_load(machine) == 0;
}

void wf_topology_choose_cpus(struct weft_numa_node node, cpu_set_t *shares, unsigned count)
{
	hwloc_topology_t machine;

	memset(shares, 0, count * sizeof(*shares));
	if (hwloc_topology_init(&machine) != 0)
		return;

	hwloc_cpuset_t allowed = hwloc_bitmap_alloc();

	/* The CPUs of all threads count, as the EAL or the application may have pinned this one. */
	if (allowed != NULL && load(machine) &&
	    hwloc_get_cpubind(machine, allowed, HWLOC_CPUBIND_PROCESS) == 0)
		wf_topology_share_cpus(machine, allowed, node, shares, count);
	hwloc_bitmap_free(allowed);
	hwloc_topology_destroy(machine);
}

void wf_topology_bind_memory(struct weft_numa_node node, void *mapping, size_t bytes)
{
	int policy;

	if (!node.known || get_mempolicy(&policy, NULL, 0, NULL, 0) != 0 || policy != MPOL_DEFAULT)
		return;

	struct bitmask *nodes = numa_allocate_nodemask();

	if (node.id < nodes->size)
		mbind(mapping, bytes, MPOL_PREFERRED, numa_bitmask_setbit(nodes, node.id)->maskp,
		      nodes->size + 1, 0);
	numa_bitmask_free(nodes);
}
