/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeping threads and memory near a device. Any thread. Placement is advice, so nothing fails. */
#ifndef WF_DEVICE_TOPOLOGY_H
#define WF_DEVICE_TOPOLOGY_H

#include <sched.h>
#include <stddef.h>

#include "weft_driver.h"

struct hwloc_topology;
struct hwloc_bitmap_s;

/*
 * Choose the CPUs of count engine threads, among those that the process may use. Each gets its
 * own share of the node's cores, or of all cores if the node is unknown or has too few; when even
 * those are too few, each gets them all. A share rather than one CPU lets the scheduler keep
 * apart the engines of several processes. An empty set means that the machine can't be examined.
 */
void wf_topology_choose_cpus(struct weft_numa_node node, cpu_set_t *shares, unsigned count);

/* The same, for a given machine and its allowed CPUs. */
void wf_topology_share_cpus(struct hwloc_topology *machine, const struct hwloc_bitmap_s *allowed,
			    struct weft_numa_node node, cpu_set_t *shares, unsigned count);

/*
 * Have the pages of a fresh mapping come from node while it has any, unless it is unknown or
 * the user has set a policy (as with numactl).
 */
void wf_topology_bind_memory(struct weft_numa_node node, void *mapping, size_t bytes);

#endif
