/* SPDX-License-Identifier: BSD-3-Clause */

/* The NUMA node of a device that the kernel drives. Any thread. */
#ifndef WEFT_DRIVERS_NUMA_NODE_H
#define WEFT_DRIVERS_NUMA_NODE_H

#include "weft_driver.h"

/* From a number that is negative when unknown, as the kernel and DPDK give it. */
static inline struct weft_numa_node weft_numa_node_from_id(long id)
{
	if (id < 0 || id > UINT16_MAX)
		return (struct weft_numa_node){0};
	return (struct weft_numa_node){.known = 1, .id = (uint16_t)id};
}

/* Of the device called name in a sysfs class, such as "net" or "infiniband". */
struct weft_numa_node weft_numa_node_of(const char *class_name, const char *name);

#endif
