/* SPDX-License-Identifier: BSD-3-Clause */

/* The udp driver's devices, which are the kernel's interfaces, and its counters. */
#include <ifaddrs.h>
#include <linux/sock_diag.h>
#include <stdio.h>

#include "common/netdev.h"
#include "udp.h"

enum {
	MAX_HOSTS = 6
};

/* What weft_device_info.specific holds. */
struct specific {
	uint32_t host_count;
	uint8_t hosts[MAX_HOSTS][16]; /* The first few of the device's IP addresses. */
};

static void store_specific(const struct specific *specific, struct weft_device_info *info)
{
	_Static_assert(sizeof(*specific) <= sizeof(info->specific), "it fits");
	memcpy(info->specific, specific, sizeof(*specific));
	info->specific_bytes = sizeof(*specific);
}

static uint32_t protocol_of(const uint8_t host[16])
{
	return weft_ip_is_v4(host) ? WEFT_PROTOCOL_UDP_IPV4 : WEFT_PROTOCOL_UDP_IPV6;
}

/* An address may be labelled as an alias, such as "eth0:1". */
static bool is_address_of(const struct ifaddrs *entry, const char *interface)
{
	const size_t length = strcspn(entry->ifa_name, ":");

	return entry->ifa_addr != NULL &&
	       (entry->ifa_addr->sa_family == AF_INET || entry->ifa_addr->sa_family == AF_INET6) &&
	       strncmp(entry->ifa_name, interface, length) == 0 && interface[length] == '\0';
}

static void describe_interface(const char *interface, const struct ifaddrs *addresses,
			       struct weft_device_info *info)
{
	struct specific specific = {0};
	struct weft_address address;

	snprintf(info->name, sizeof(info->name), "udp:%s", interface);
	weft_netdev_describe_hardware(interface, info);
	weft_netdev_describe_link(interface, &info->link);
	info->link.protocols =
		WEFT_PROTOCOL_UDP_IPV4 | (weft_udp_has_ipv6() ? WEFT_PROTOCOL_UDP_IPV6 : 0);
	for (const struct ifaddrs *entry = addresses;
	     entry != NULL && specific.host_count < MAX_HOSTS; entry = entry->ifa_next) {
		if (!is_address_of(entry, interface))
			continue;
		weft_ip_from_sockaddr(entry->ifa_addr, &address);
		memcpy(specific.hosts[specific.host_count++], address.host, sizeof(address.host));
	}
	store_specific(&specific, info);
}

void weft_udp_list(struct weft_listing *listing)
{
	struct if_nameindex *interfaces = if_nameindex();
	struct ifaddrs *addresses = NULL;

	if (interfaces == NULL)
		return;
	if (getifaddrs(&addresses) == 0) {
		for (const struct if_nameindex *at = interfaces; at->if_name != NULL; at++) {
			struct weft_device_info *info = weft_listing_add(listing);

			if (info != NULL)
				describe_interface(at->if_name, addresses, info);
		}
		freeifaddrs(addresses);
	}
	if_freenameindex(interfaces);
}

void weft_udp_describe(const struct weft_device *base, struct weft_device_info *info)
{
	const char *interface = ((const struct udp_device *)base)->link.interface;
	struct specific specific = {.host_count = 1};

	info->link.protocols = protocol_of(base->address.host);
	/* A wildcard uses whichever interface each route names, so it has no one link. */
	if (interface[0] != '\0') {
		weft_netdev_describe_hardware(interface, info);
		weft_netdev_describe_link(interface, &info->link);
	} else {
		info->link.protocols |= WEFT_PROTOCOL_UDP_IPV4;
	}
	memcpy(specific.hosts[0], base->address.host, sizeof(base->address.host));
	store_specific(&specific, info);
}

void weft_udp_print_specific(const struct weft_device_info *info, char *text, size_t text_bytes)
{
	struct specific specific;
	struct weft_address address = {0};
	char host[WEFT_HOST_TEXT_BYTES];

	memcpy(&specific, info->specific, sizeof(specific));
	snprintf(text, text_bytes, specific.host_count == 0 ? "no IP address" : "IP addresses");
	for (uint32_t i = 0; i < specific.host_count && i < MAX_HOSTS; i++) {
		memcpy(address.host, specific.hosts[i], sizeof(address.host));
		snprintf(text + strlen(text), text_bytes - strlen(text), " %s",
			 weft_ip_format_host(&address, host, sizeof(host)));
	}
}

unsigned weft_udp_counters(const struct weft_device *base, uint32_t queue,
			   struct weft_counter counters[WEFT_MAX_DRIVER_COUNTERS])
{
	uint32_t memory[SK_MEMINFO_VARS];
	socklen_t bytes = sizeof(memory);

	if (getsockopt(base->queues[queue]->fd, SOL_SOCKET, SO_MEMINFO, memory, &bytes) != 0)
		return 0;
	counters[0] = (struct weft_counter){"drops_socket", memory[SK_MEMINFO_DROPS]};
	return 1;
}
