/* SPDX-License-Identifier: BSD-3-Clause */

/* The CPUs that an application chose for its engines. */
#ifndef WF_CPUS_H
#define WF_CPUS_H

#include "weft.h"

/* In the order given, as far as there can be engines. */
struct wf_cpu_list {
	uint32_t count;
	uint16_t cpus[WEFT_MAX_ENGINES];
};

/* Read a list such as "2,4-6"; NULL is an empty one. Returns 0 or the result of weft_fail(). */
int wf_cpus_parse(const char *text, struct wf_cpu_list *list);

#endif
