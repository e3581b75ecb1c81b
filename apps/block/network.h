/* SPDX-License-Identifier: BSD-3-Clause */

/* The options that choose and open a device, for the block server and its load generator. */
#ifndef BLOCK_NETWORK_H
#define BLOCK_NETWORK_H

#include <weft.h>

#include "command_line.h"
#include "eal.h"

struct network {
	struct weft_context_attr attr;
	const char *local;
	char port[DEVICE_NAME_BYTES];
};

/* clang-format off */
#define NETWORK_SETTINGS(network) \
	{"key-file", "FILE", "encrypt, with a key from weft-info --new-key", \
	 .text = &(network)->attr.key_file}, \
	{"device", "NAME", "udp, dpdk:PORT-NAME or verbs:DEVICE", \
	 .text = &(network)->attr.device}, \
	{"device-options", "K=V,...", "the driver's own settings", \
	 .text = &(network)->attr.device_options}, \
	{"local", "IP[/PREFIX]", "this end's address", .text = &(network)->local}, \
	{"gateway", "IP", "the next hop of a DPDK port", .text = &(network)->attr.gateway}, \
	{"mtu", "N", "the link's IP MTU, where the device can't say", \
	 .number = &(network)->attr.mtu, .least = 1280, .most = 65536}, \
	{"timeout", "S", "the silence after which a peer is dead (5)", \
	 .timeout_ms = &(network)->attr.timeout_ms}, \
	{"fault", "K=V,...", "loss, reorder, duplicate, corrupt, delay_us, seed", \
	 .text = &(network)->attr.fault}
/* clang-format on */

#define NETWORK_DEFAULTS                                                                        \
	{                                                                                       \
		.attr = {.struct_bytes = sizeof(struct weft_context_attr), .timeout_ms = 5000 } \
	}

/* Start the EAL if the command line or the device asks for it, and settle attr.device. */
enum status network_prepare(struct network *network, int argc, char **argv);

/* listen is NULL for a client. */
enum status network_open(const struct network *network, const char *listen,
			 struct weft_context **ctx);

#endif
