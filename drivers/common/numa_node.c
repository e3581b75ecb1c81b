/* SPDX-License-Identifier: BSD-3-Clause */

/* The NUMA node of a device that the kernel drives. */
#include "numa_node.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static FILE *open_attribute(const char *class_name, const char *name, const char *attribute)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/class/%s/%s/%s", class_name, name, attribute);
	return fopen(path, "re");
}

struct weft_numa_node weft_numa_node_of(const char *class_name, const char *name)
{
	FILE *file = open_attribute(class_name, name, "device/numa_node");
	char line[16];
	long id = -1;

	/* A virtio device hangs below the PCI function that has the node. */
	if (file == NULL)
		file = open_attribute(class_name, name, "device/../numa_node");
	if (file != NULL) {
		if (fgets(line, sizeof(line), file) != NULL)
			id = strtol(line, NULL, 10);
		fclose(file);
	}
	return weft_numa_node_from_id(id);
}
