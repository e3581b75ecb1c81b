/* SPDX-License-Identifier: BSD-3-Clause */

/* Shared objects that Weft must refuse as plug-ins; a macro picks the flaw. */
#include "weft_driver.h"

#if defined(OTHER_ABI)
/* Weft can't know the rest of such a table, so here it has none. */
static const struct {
	size_t struct_bytes;
	uint32_t abi;
} table = {sizeof(table), WEFT_DRIVER_ABI + 1};

const struct weft_driver *const weft_driver_plugin = (const void *)&table;
#elif defined(INCOMPLETE)
static const struct weft_driver table = {sizeof(table), .abi = WEFT_DRIVER_ABI,
					 .name = "incomplete"};

WEFT_DRIVER_PLUGIN(table);
#endif
