/* SPDX-License-Identifier: BSD-3-Clause */

/* The verbs driver's devices and counters. Verbs would have to open a device, so this reads sysfs.
 */
#include <glob.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/netdev.h"
#include "common/sysfs.h"
#include "verbs.h"

#define DEVICE "class/infiniband/%s/"
#define PORT DEVICE "ports/%u/"

/* A RoCE port's first GIDs come one of each type that it speaks. */
enum {
	TYPICAL_GIDS = 2
};

/* What weft_device_info.specific holds. */
struct specific {
	unsigned port;
	char node_guid[24];
	char interface[IF_NAMESIZE];
	char transport[4]; /* Once it is open. */
};

static void describe_hardware(const char *name, struct weft_device_info *info)
{
	struct weft_hardware_info *hardware = &info->hardware;
	char parent[NAME_MAX];

	snprintf(hardware->os_name, sizeof(hardware->os_name), "%.63s", name);
	weft_sysfs_text(hardware->firmware, sizeof(hardware->firmware), DEVICE "fw_ver", name);
	/* Software devices have no parent on a bus, or borrow that of their interface. */
	if (weft_sysfs_text(parent, sizeof(parent), "devices/virtual/infiniband/%s/node_type",
			    name) ||
	    weft_sysfs_text(parent, sizeof(parent), DEVICE "parent", name)) {
		info->bus.type = WEFT_BUS_VIRTUAL;
		return;
	}
	weft_sysfs_link(hardware->os_driver, sizeof(hardware->os_driver), DEVICE "device/driver",
			name);
	if (weft_sysfs_link(parent, sizeof(parent), DEVICE "device", name))
		weft_sysfs_describe_pci(parent, info);
}

static uint32_t protocols_of(const char *name, unsigned port, enum weft_link_type type)
{
	uint32_t protocols = 0;
	char text[32];

	if (type == WEFT_LINK_INFINIBAND)
		return WEFT_PROTOCOL_INFINIBAND;
	if (weft_sysfs_number(DEVICE "node_type", name) == IBV_NODE_RNIC)
		return WEFT_PROTOCOL_IWARP;
	for (unsigned gid = 0; gid < TYPICAL_GIDS; gid++)
		if (weft_sysfs_text(text, sizeof(text), PORT "gid_attrs/types/%u", name, port, gid))
			protocols |= strstr(text, "v2") != NULL ? WEFT_PROTOCOL_ROCE_V2
								: WEFT_PROTOCOL_ROCE_V1;
	return protocols;
}

static void describe_link(const char *name, const struct specific *own, struct weft_link_info *link)
{
	const int64_t state = weft_sysfs_number(PORT "state", name, own->port);
	char text[64];

	/* Over Ethernet, a port's rate is only the nearest of InfiniBand's. */
	if (own->interface[0] != '\0')
		weft_netdev_describe_link(own->interface, link);
	else if (state == IBV_PORT_ACTIVE &&
		 weft_sysfs_text(text, sizeof(text), PORT "rate", name, own->port))
		link->speed_bps = (int64_t)(strtod(text, NULL) * 1e9) ?: WEFT_UNKNOWN;
	if (state != WEFT_UNKNOWN)
		link->state = state == IBV_PORT_ACTIVE ? WEFT_LINK_UP : WEFT_LINK_DOWN;
	weft_sysfs_text(text, sizeof(text), PORT "link_layer", name, own->port);
	if (strcmp(text, "Ethernet") == 0)
		link->type = WEFT_LINK_ETHERNET;
	if (strcmp(text, "InfiniBand") == 0) {
		link->type = WEFT_LINK_INFINIBAND;
		weft_sysfs_text(link->address, sizeof(link->address), PORT "gids/0", name,
				own->port);
	}
	link->protocols = protocols_of(name, own->port, link->type);
}

static void describe_port(const char *name, struct specific *own, struct weft_device_info *info)
{
	weft_sysfs_text(own->node_guid, sizeof(own->node_guid), DEVICE "node_guid", name);
	weft_sysfs_text(own->interface, sizeof(own->interface), PORT "gid_attrs/ndevs/0", name,
			own->port);
	describe_hardware(name, info);
	describe_link(name, own, &info->link);
	/* A software device makes its rate up. */
	if (info->bus.type == WEFT_BUS_VIRTUAL && own->interface[0] == '\0')
		info->link.speed_bps = WEFT_UNKNOWN;
	memcpy(info->specific, own, sizeof(*own));
	info->specific_bytes = sizeof(*own);
}

/* One entry for each port: the address that a context is given chooses among them. */
void weft_verbs_list(struct weft_listing *listing)
{
	glob_t ports;

	if (glob("/sys/class/infiniband/*/ports/*", 0, NULL, &ports) != 0)
		return;
	for (size_t i = 0; i < ports.gl_pathc; i++) {
		char *name = ports.gl_pathv[i] + strlen("/sys/class/infiniband/");
		struct specific own = {.port = (unsigned)strtoul(basename(name), NULL, 10)};
		struct weft_device_info *info = weft_listing_add(listing);

		if (info == NULL)
			break;
		name[strcspn(name, "/")] = '\0';
		snprintf(info->name, sizeof(info->name), "verbs:%s", name);
		describe_port(name, &own, info);
	}
	globfree(&ports);
}

static const char *name_of(const struct verbs_device *device)
{
	return ibv_get_device_name(device->pd->context->device);
}

void weft_verbs_describe(const struct weft_device *base, struct weft_device_info *info)
{
	const struct verbs_device *device = (const struct verbs_device *)base;
	struct specific own = {.port = device->anchor->port_num};
	struct ibv_port_attr port;

	snprintf(own.transport, sizeof(own.transport), device->datagrams ? "UD" : "RC");
	describe_port(name_of(device), &own, info);
	if (info->link.type == WEFT_LINK_INFINIBAND &&
	    ibv_query_port(device->pd->context, device->anchor->port_num, &port) == 0)
		info->link.mtu = 128 << port.active_mtu;
}

void weft_verbs_print_specific(const struct weft_device_info *info, char *text, size_t text_bytes)
{
	struct specific own;

	memcpy(&own, info->specific, sizeof(own));
	snprintf(text, text_bytes, "port %u, node GUID %s%s%s%s%s", own.port, own.node_guid,
		 own.interface[0] != '\0' ? ", interface " : "", own.interface,
		 own.transport[0] != '\0' ? ", transport " : "", own.transport);
}

unsigned weft_verbs_counters(const struct weft_device *base, uint32_t queue,
			     struct weft_counter counters[WEFT_MAX_DRIVER_COUNTERS])
{
	static const struct {
		const char *name;
		const char *file;
	} known[] = {
		{"drops_port_no_receive", "hw_counters/out_of_buffer"},
		{"drops_port_rx_errors", "counters/port_rcv_errors"},
		{"drops_port_tx_discards", "counters/port_xmit_discards"},
		{"drops_port_tx_errors", "hw_counters/send_err"},
	};
	const struct verbs_device *device = (const struct verbs_device *)base;
	unsigned count = 0;

	for (size_t i = 0; queue == 0 && i < sizeof(known) / sizeof(known[0]); i++) {
		const int64_t value = weft_sysfs_number(PORT "%s", name_of(device),
							device->anchor->port_num, known[i].file);

		if (value == WEFT_UNKNOWN)
			continue;
		snprintf(counters[count].name, sizeof(counters[count].name), "%s", known[i].name);
		counters[count++].value = (uint64_t)value;
	}
	return count;
}
