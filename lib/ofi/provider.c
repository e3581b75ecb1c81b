/* SPDX-License-Identifier: BSD-3-Clause */

/* What libfabric finds when it loads the provider, and the FI_WEFT_ parameters. */
#include "provider.h"

struct fi_provider wfi_provider = {
	.version = FI_VERSION(WFI_MAJOR, WFI_MINOR),
	/* The newest API that it has run under. Callers of a later one don't get to see it. */
	.fi_version = FI_VERSION(2, 7),
	.name = "weft",
	.getinfo = wfi_getinfo,
	.fabric = wfi_fabric_open,
};

static const struct {
	const char *name;
	enum fi_param_type type;
	const char *help;
} parameters[] = {
	{"device", FI_PARAM_STRING,
	 "DRIVER or DRIVER:NAME, as in dpdk:0000:3b:00.0 (default: udp)"},
	{"address", FI_PARAM_STRING,
	 "This end, as HOST[/PREFIX][:PORT], where the program names none. A DPDK port needs it "
	 "(default: each of the host's addresses is offered)"},
	{"gateway", FI_PARAM_STRING, "The next hop of a DPDK port"},
	{"device_options", FI_PARAM_STRING, "The driver's own settings, as KEY=VALUE[,...]"},
	{"eal_args", FI_PARAM_STRING, "Arguments that start DPDK's EAL, if it isn't running"},
	{"fault", FI_PARAM_STRING, "Harm what this end sends, as in loss=0.02 (default: none)"},
	{"mtu", FI_PARAM_SIZE_T, "The link's IP MTU (default: what the device says)"},
	{"timeout_ms", FI_PARAM_SIZE_T,
	 "A peer that is silent for this long is dead (default: 5000)"},
	{"tx_size", FI_PARAM_SIZE_T, "Transmits outstanding to one peer (default: 2048)"},
	{"rx_size", FI_PARAM_SIZE_T, "Receives posted to an endpoint (default: 8192)"},
};

const char *wfi_text_parameter(const char *name)
{
	char *value = NULL;

	fi_param_get_str(&wfi_provider, name, &value);
	return value != NULL && value[0] != '\0' ? value : NULL;
}

size_t wfi_number_parameter(const char *name, size_t fallback)
{
	size_t value = 0;

	fi_param_get_size_t(&wfi_provider, name, &value);
	return value != 0 ? value : fallback;
}

int wfi_explain(int error)
{
	if (error < 0)
		FI_WARN(&wfi_provider, FI_LOG_EP_CTRL, "%s\n", weft_last_error());
	return error;
}

__attribute__((visibility("default"))) struct fi_provider *fi_prov_ini(void);

struct fi_provider *fi_prov_ini(void)
{
	for (size_t i = 0; i < sizeof(parameters) / sizeof(*parameters); i++)
		fi_param_define(&wfi_provider, parameters[i].name, parameters[i].type, "%s",
				parameters[i].help);
	return &wfi_provider;
}
