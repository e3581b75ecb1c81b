/* SPDX-License-Identifier: BSD-3-Clause */

/* The FI_WEFT_ parameters. */
#include "provider.h"

static const struct {
	const char *name;
	enum fi_param_type type;
	const char *help;
} parameters[] = {
	{"device", FI_PARAM_STRING,
	 "DRIVER or DRIVER:NAME, as in dpdk:0000:3b:00.0 (default: udp)"},
	{"address", FI_PARAM_STRING,
	 "This end, as HOST[/PREFIX][:PORT], where the program names none. A DPDK port needs it "
	 "(default: each address that other hosts can reach is offered, or else loopback)"},
	{"gateway", FI_PARAM_STRING, "The next hop of a DPDK port"},
	{"device_options", FI_PARAM_STRING, "The driver's own settings, as KEY=VALUE[,...]"},
	{"eal_args", FI_PARAM_STRING, "Arguments that start DPDK's EAL, if it isn't running"},
	{"key_file", FI_PARAM_STRING,
	 "Encrypt and authenticate everything with the key in this file (default: plain text)"},
	{"second_key_file", FI_PARAM_STRING, "Another key to accept, while keys are changed"},
	{"fault", FI_PARAM_STRING, "Harm what this end sends, as in loss=0.02 (default: none)"},
	{"mtu", FI_PARAM_SIZE_T, "The link's IP MTU (default: what the device says)"},
	{"timeout_ms", FI_PARAM_SIZE_T,
	 "A peer that is silent for this long is dead (default: 5000)"},
	{"tx_size", FI_PARAM_SIZE_T, "Transmits outstanding to one peer (default: 2048)"},
	{"rx_size", FI_PARAM_SIZE_T, "Receives posted to an endpoint (default: 8192)"},
	{"max_peers", FI_PARAM_SIZE_T, "Peers of an endpoint at one time (default: 262144)"},
	{"max_unexpected", FI_PARAM_SIZE_T,
	 "Tagged messages kept until a receive matches (default: 262144)"},
	{"max_unexpected_kib", FI_PARAM_SIZE_T,
	 "Memory for their payloads; beyond it, senders keep them (default: 65536)"},
};

void wfi_parameters_define(void)
{
	for (size_t i = 0; i < sizeof(parameters) / sizeof(*parameters); i++)
		fi_param_define(&wfi_provider, parameters[i].name, parameters[i].type, "%s",
				parameters[i].help);
}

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

const char *wfi_device(void)
{
	return wfi_text_parameter("device") ?: "udp";
}

bool wfi_uses_sockets(void)
{
	return strcmp(wfi_device(), "udp") == 0 || strncmp(wfi_device(), "udp:", 4) == 0;
}
