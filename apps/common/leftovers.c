/* SPDX-License-Identifier: BSD-3-Clause */

/* The files that an EAL leaves behind when its process ends. A hugepage file keeps its page. */
#include "leftovers.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_memory.h>

static void remove_runtime_file(const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", rte_eal_get_runtime_dir(), name);
	unlink(path);
}

/* A port may have mapped a peer's hugepages too, but not as the EAL's own memory. */
static bool is_eal_memory(const void *address)
{
	const struct rte_memseg_list *list = rte_mem_virt2memseg_list(address);

	return list != NULL && !list->external;
}

/*
 * Other processes may use the same directories, so a file counts as ours only if it is mapped
 * here. Mapping the runtime files makes the few beside them ours as well.
 */
void leftovers_remove(bool keep_hugepages)
{
	char directory[PATH_MAX] = "";
	char line[PATH_MAX + 128];
	bool has_runtime_files = false;
	FILE *maps =
		rte_eal_process_type() == RTE_PROC_PRIMARY ? fopen("/proc/self/maps", "re") : NULL;

	if (maps == NULL)
		return;

	size_t length =
		realpath(rte_eal_get_runtime_dir(), directory) != NULL ? strlen(directory) : 0;

	while (fgets(line, sizeof(line), maps) != NULL) {
		char *path = strchr(line, '/');
		void *start;

		if (path == NULL || sscanf(line, "%p", &start) != 1)
			continue;
		path[strcspn(path, "\n")] = '\0';

		bool is_runtime_file =
			length != 0 && strncmp(path, directory, length) == 0 && path[length] == '/';

		if (is_runtime_file || (!keep_hugepages && is_eal_memory(start)))
			unlink(path);
		has_runtime_files |= is_runtime_file;
	}
	fclose(maps);
	if (!has_runtime_files)
		return;
	remove_runtime_file("mp_socket");
	remove_runtime_file("hugepage_info");
	remove_runtime_file("hugepage_data");
}
