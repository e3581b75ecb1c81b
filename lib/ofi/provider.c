/* SPDX-License-Identifier: BSD-3-Clause */

/* What libfabric finds when it loads the provider. */
#include "provider.h"

struct fi_provider wfi_provider = {
	.version = FI_VERSION(WFI_MAJOR, WFI_MINOR),
	/* The newest API that it has run under. Callers of a later one don't get to see it. */
	.fi_version = FI_VERSION(2, 7),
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
