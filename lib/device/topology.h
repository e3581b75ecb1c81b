/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeping threads and memory near a device. Any thread. Placement is advice, so nothing fails. */
#ifndef WF_DEVICE_TOPOLOGY_H
#define WF_DEVICE_TOPOLOGY_H

#include <sched.h>
#include <stddef.h>

#include "weft_driver.h"

struct hwloc_topology;

/*
 * The CPUs for the thread of engine index, of count. Each engine gets its own share of the node's
 * allowed cores; or all allowed CPUs, if the node is unknown or has too few. A share rather than
 * one CPU lets the scheduler keep apart the engines of several processes.
 */
cpu_set_t wf_topology_engine_cpus(struct weft_numa_node node, const cpu_set_t *allowed,
				  unsigned index, unsigned count);

/* The same, on a given machine. */
cpu_set_t wf_topology_share(struct hwloc_topology *machine, unsigned node_id,
			    const cpu_set_t *allowed, unsigned index, unsigned count);

/*
 * Have the pages of a fresh mapping come from node while it has any, unless it is unknown or
 * the user has set a policy (as with numactl).
 */
void wf_topology_bind_memory(struct weft_numa_node node, void *mapping, size_t bytes);

#endif
