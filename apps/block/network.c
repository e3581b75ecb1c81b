/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening the device that the options chose. */
#include "network.h"

#include <stdio.h>
#include <string.h>

enum status network_prepare(struct network *network, int argc, char **argv)
{
	int separator = find_separator(argc, argv);
	enum status status = separator > 1 ? eal_start(separator, argv) : STATUS_OK;

	return status ?: eal_choose_device(&network->attr.device, network->port);
}

enum status network_open(const struct network *network, const char *listen,
			 struct weft_context **ctx)
{
	struct weft_context_attr attr = network->attr;
	char address[MESSAGE_BYTES];

	attr.address = listen ?: network->local;
	if (listen != NULL && network->local != NULL) {
		snprintf(address, sizeof(address), "%s%s", network->local, strrchr(listen, ':'));
		attr.address = address;
	}
	if (attr.address == NULL && is_dpdk_port(attr.device))
		return complain(STATUS_USAGE, "%s needs an address: add --local IP[/PREFIX]",
				attr.device);

	int error = weft_context_open(&attr, ctx);

	return error == 0 ? STATUS_OK : complain(status_of(error), "%s", weft_last_error());
}
