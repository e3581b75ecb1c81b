/* SPDX-License-Identifier: BSD-3-Clause */

/* Asking the kernel what is mapped, so that no peer can make an engine fault. */
#ifndef WF_MAPPING_H
#define WF_MAPPING_H

#include <stdbool.h>
#include <stddef.h>

/* Can this process read the whole range, and if asked, write it? It must not wrap. */
bool wf_is_mapped(void *addr, size_t bytes, bool writable);

#endif
