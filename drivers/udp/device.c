/* SPDX-License-Identifier: BSD-3-Clause */

/* The kernel UDP driver: opening and closing a device of one socket for each queue. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/options.h"
#include "udp.h"

enum {
	IPV4_UDP_BYTES = 20 + 8,
	IPV6_UDP_BYTES = 40 + 8,
	MAX_MTU = 9000,
	DEFAULT_BUFFER_BYTES = 8 << 20,
	/* Both ends copy a burst of GSO blocks before either looks at the clock again. */
	BATCHING_NS = 250000,
};

static int parse_options(const char *text, struct udp_options *options)
{
	const struct weft_option table[] = {
		{"buffer_bytes", .integer = &options->buffer_bytes, .min = 65536, .max = 1 << 29},
		{"dscp", .integer = &options->dscp, .max = 63},
		{"ecn", .flag = &options->ecn},
		{"gro", .flag = &options->gro},
		{"gso", .flag = &options->gso},
		{.key = NULL},
	};

	*options = (struct udp_options){
		.buffer_bytes = DEFAULT_BUFFER_BYTES,
		.ecn = true,
		.gro = true,
		.gso = true,
	};
	return weft_options_parse("udp", text, table);
}

static int describe(struct weft_device *base, const struct weft_device_config *config)
{
	const char *interface = config->name;
	struct udp_link link;
	int error = weft_ip_parse_local(config->address, &base->address, NULL);

	if (error == 0)
		error = weft_udp_find_link(interface, &base->address, &link);
	if (error != 0)
		return error;

	uint32_t mtu = config->mtu != 0 ? config->mtu : link.mtu;

	if (weft_ip_is_wildcard(base->address.host) && !weft_udp_has_ipv6())
		weft_ip_map_v4(base->address.host, &(struct in_addr){INADDR_ANY});
	base->framing_bytes = weft_ip_is_v4(base->address.host) ? IPV4_UDP_BYTES : IPV6_UDP_BYTES;
	if (mtu < WEFT_MIN_PACKET_BYTES + base->framing_bytes)
		return weft_fail(-EINVAL,
				 "an MTU of %" PRIu32 " is too small: raise it to %" PRIu32
				 " or more",
				 mtu, WEFT_MIN_PACKET_BYTES + base->framing_bytes);
	base->packet_bytes = MIN(mtu, MAX_MTU) - base->framing_bytes;
	base->batching_ns = BATCHING_NS;
	base->numa_node = link.numa_node;
	((struct udp_device *)base)->link = link;
	snprintf(base->name, sizeof(base->name), "udp%s%s", interface != NULL ? ":" : "",
		 interface != NULL ? interface : "");
	return 0;
}

static int add_queue(struct udp_device *device, const struct udp_options *options)
{
	struct weft_address address = device->base.address;
	/* Fresh pages, so that the buffers land on the node of the engine that first fills them. */
	struct udp_queue *queue = mmap(NULL, sizeof(*queue), PROT_READ | PROT_WRITE,
				       /* cppcheck-suppress invalidFunctionArg ; -1 is right here */
				       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (queue == MAP_FAILED)
		return weft_fail(-ENOMEM, "no memory for a UDP queue");
	if (address.port != 0)
		address.port += device->queue_count;

	int error = weft_udp_socket_open(queue, &address, options);

	if (error != 0) {
		munmap(queue, sizeof(*queue));
		return error;
	}
	weft_udp_rx_init(&queue->rx);
	device->queues[device->queue_count++] = &queue->base;
	return 0;
}

static int add_queues(struct udp_device *device, uint32_t count, const struct udp_options *options)
{
	struct weft_device *base = &device->base;

	if (weft_ip_check_ports(base->address.port, count) != 0)
		return -EINVAL;
	do {
		int error = add_queue(device, options);

		if (error != 0)
			return error;
	} while (device->queue_count < count);
	base->queues = device->queues;
	base->address.port = device->queues[0]->port;
	weft_udp_socket_measure(udp_queue_of(device->queues[0]), base);
	return 0;
}

static void udp_close(struct weft_device *base)
{
	struct udp_device *device = (struct udp_device *)base;

	for (uint32_t i = 0; i < device->queue_count; i++) {
		close(device->queues[i]->fd);
		munmap(device->queues[i], sizeof(struct udp_queue));
	}
	free(device);
}

static int udp_open(const struct weft_device_config *config, struct weft_device **opened)
{
	struct udp_options options;
	int error = parse_options(config->options, &options);

	if (error != 0)
		return error;
	if (config->gateway != NULL)
		return weft_fail(-EINVAL, "the udp driver takes no gateway, as it follows the "
					  "kernel's routes: see \"ip route\"");

	struct udp_device *device =
		calloc(1, sizeof(*device) + config->queues * sizeof(struct weft_queue *));

	if (device == NULL)
		return weft_fail(-ENOMEM, "no memory for a UDP device");
	error = describe(&device->base, config);
	if (error == 0)
		error = add_queues(device, config->queues, &options);
	if (error != 0) {
		udp_close(&device->base);
		return error;
	}
	*opened = &device->base;
	return 0;
}

const struct weft_driver weft_udp_driver = {
	.struct_bytes = sizeof(struct weft_driver),
	.abi = WEFT_DRIVER_ABI,
	.name = "udp",
	.open = udp_open,
	.close = udp_close,
	.resolve = weft_udp_resolve,
	.receive = weft_udp_receive,
	.source = weft_udp_source,
	.send = weft_udp_send,
	.list = weft_udp_list,
	.describe = weft_udp_describe,
	.print_specific = weft_udp_print_specific,
	.counters = weft_udp_counters,
};
