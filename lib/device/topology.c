/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeping threads and memory near a device. */
#include "topology.h"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <numa.h>
#include <numaif.h>
#include <stdbool.h>

/* Deal cpus out in units of type, neighbours together. False if there are too few units. */
static bool deal(hwloc_topology_t machine, hwloc_const_cpuset_t cpus, hwloc_obj_type_t type,
		 unsigned index, unsigned count, cpu_set_t *share)
{
	hwloc_obj_t unit = NULL;
	unsigned units = 0;

	while ((unit = hwloc_get_next_obj_covering_cpuset_by_type(machine, cpus, type, unit)))
		units++;
	if (units < count)
		return false;
	CPU_ZERO(share);
	for (unsigned i = 0; i < units; i++) {
		unit = hwloc_get_next_obj_covering_cpuset_by_type(machine, cpus, type, unit);
		for (unsigned cpu = 0; i * count / units == index && cpu < CPU_SETSIZE; cpu++)
			if (hwloc_bitmap_isset(unit->cpuset, cpu) && hwloc_bitmap_isset(cpus, cpu))
				CPU_SET(cpu, share);
	}
	return true;
}

cpu_set_t wf_topology_share(struct hwloc_topology *machine, unsigned node_id,
			    const cpu_set_t *allowed, unsigned index, unsigned count)
{
	const struct hwloc_obj *node = hwloc_get_numanode_obj_by_os_index(machine, node_id);
	hwloc_cpuset_t near = node == NULL ? NULL : hwloc_bitmap_alloc();
	cpu_set_t share = *allowed;

	if (near == NULL)
		return share;
	hwloc_cpuset_from_glibc_sched_affinity(machine, near, allowed, sizeof(*allowed));
	hwloc_bitmap_and(near, near, node->cpuset);
	/* A core's hardware threads go to different engines only when cores run out. */
	if (!deal(machine, near, HWLOC_OBJ_CORE, index, count, &share))
		deal(machine, near, HWLOC_OBJ_PU, index, count, &share);
	hwloc_bitmap_free(near);
	return share;
}

cpu_set_t wf_topology_engine_cpus(struct weft_numa_node node, const cpu_set_t *allowed,
				  unsigned index, unsigned count)
{
	cpu_set_t share = *allowed;
	hwloc_topology_t machine;

	if (!node.known || hwloc_topology_init(&machine) != 0)
		return share;
	/* Left to itself, hwloc would move this thread onto every CPU in turn. */
	if (hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING) == 0 &&
	    hwloc_topology_load(machine) == 0)
		share = wf_topology_share(machine, node.id, allowed, index, count);
	hwloc_topology_destroy(machine);
	return share;
}

void wf_topology_bind_memory(struct weft_numa_node node, void *mapping, size_t bytes)
{
	int policy;

	/* DPDK turns the default into MPOL_LOCAL on every thread that makes it map a huge page. */
	if (!node.known || get_mempolicy(&policy, NULL, 0, NULL, 0) != 0 ||
	    (policy != MPOL_DEFAULT && policy != MPOL_LOCAL))
		return;

	struct bitmask *nodes = numa_allocate_nodemask();

	if (node.id < nodes->size)
		mbind(mapping, bytes, MPOL_PREFERRED, numa_bitmask_setbit(nodes, node.id)->maskp,
		      nodes->size + 1, 0);
	numa_bitmask_free(nodes);
}
