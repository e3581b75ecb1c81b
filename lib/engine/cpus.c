/* SPDX-License-Identifier: BSD-3-Clause */

/* Reading engine_cpus. */
#include "engine/cpus.h"

#include <ctype.h>
#include <errno.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "weft_driver.h"

static bool parse_cpu(const char **text, unsigned long *cpu)
{
	char *end;

	*text += strspn(*text, " ");
	if (!isdigit((unsigned char)**text))
		return false;
	*cpu = strtoul(*text, &end, 10);
	*text = end + strspn(end, " ");
	return *cpu < CPU_SETSIZE;
}

int wf_cpus_parse(const char *text, struct wf_cpu_list *list)
{
	list->count = 0;
	for (const char *at = text; at != NULL && *at != '\0'; at += *at == ',') {
		unsigned long first = 0;
		bool good = parse_cpu(&at, &first);
		unsigned long last = first;

		if (good && *at == '-') {
			at++;
			good = parse_cpu(&at, &last);
		}
		if (!good || last < first || (*at != ',' && *at != '\0'))
			return weft_fail(-EINVAL, "engine_cpus \"%s\" is not a list like 2,4-6",
					 text);
		if (last >= (unsigned long)sysconf(_SC_NPROCESSORS_CONF))
			return weft_fail(-EINVAL,
					 "engine_cpus names CPU %lu, which this host lacks", last);
		for (; first <= last && list->count < WEFT_MAX_ENGINES; first++)
			list->cpus[list->count++] = (uint16_t)first;
	}
	return 0;
}
