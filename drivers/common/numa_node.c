/* SPDX-License-Identifier: BSD-3-Clause */

/* The NUMA node of a device that the kernel drives. */
#include "numa_node.h"

#include "sysfs.h"

struct weft_numa_node weft_numa_node_of(const char *class_name, const char *name)
{
	int64_t id = weft_sysfs_number("class/%s/%s/device/numa_node", class_name, name);

	/* A virtio device hangs below the PCI function that has the node. */
	if (id == WEFT_UNKNOWN)
		id = weft_sysfs_number("class/%s/%s/device/../numa_node", class_name, name);
	return weft_numa_node_from_id(id);
}
