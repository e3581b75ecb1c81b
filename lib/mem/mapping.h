/* SPDX-License-Identifier: BSD-3-Clause */

/* Asking the kernel what is mapped, so that no peer can make an engine fault. */
#ifndef WF_MAPPING_H
#define WF_MAPPING_H

#include <stdbool.h>
#include <stddef.h>

/* 0 if all of a range that does not wrap is readable, and if asked writable; or weft_fail()'s. */
int wf_mapping_check(void *addr, size_t bytes, bool writable);

#endif
