/* SPDX-License-Identifier: BSD-3-Clause */

/* Checking a range against the process's mappings. */
#include "mem/mapping.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "weft_driver.h"

/* Up to here, faulting the pages in is quicker than reading the list of mappings. */
enum {
	MAX_POPULATE_BYTES = 256 << 10
};

static int check_listed(uintptr_t start, uintptr_t end, bool writable)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	size_t line_bytes = 0;
	char *line = NULL;

	if (maps == NULL)
		return weft_fail(-ENOMEM, "cannot read /proc/self/maps to check the range: %s",
				 strerror(errno));
	/* Lines ascend, and begin "FROM-TO rwxp". */
	while (start < end && getline(&line, &line_bytes, maps) > 0) {
		char *at;
		const uintptr_t from = strtoumax(line, &at, 16);
		const uintptr_t to = strtoumax(at + 1, &at, 16);

		if (to <= start)
			continue;
		if (from > start || at[1] != 'r' || (writable && at[2] != 'w'))
			break;
		start = to;
	}
	free(line);
	fclose(maps);
	if (start < end)
		return weft_fail(-EFAULT, "not all of the range is mapped and %s",
				 writable ? "writable" : "readable");
	return 0;
}

int wf_mapping_check(void *addr, size_t bytes, bool writable)
{
	const size_t skew = (uintptr_t)addr % (size_t)getpagesize();

	if (bytes <= MAX_POPULATE_BYTES &&
	    madvise((char *)addr - skew, bytes + skew,
		    writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0)
		return 0;
	return check_listed((uintptr_t)addr, (uintptr_t)addr + bytes, writable);
}
