/* SPDX-License-Identifier: BSD-3-Clause */

/* What libfabric finds when it loads the provider. */
#include "provider.h"

struct fi_provider wfi_provider = {
	.version = FI_VERSION(WFI_MAJOR, WFI_MINOR),
	/* Callers of a later API don't get to see it. Within 2.x, structs only grow at the end. */
	.fi_version = FI_VERSION(2, UINT16_MAX),
	.name = "weft",
	.getinfo = wfi_getinfo,
	.fabric = wfi_fabric_open,
};

__attribute__((visibility("default"))) struct fi_provider *fi_prov_ini(void);

struct fi_provider *fi_prov_ini(void)
{
	wfi_parameters_define();
	return &wfi_provider;
}
