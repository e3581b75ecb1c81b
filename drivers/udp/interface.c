/* SPDX-License-Identifier: BSD-3-Clause */

/* Finding the kernel's interface under a local address. */
#include <errno.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <sys/param.h>

#include "common/netdev.h"
#include "common/numa_node.h"
#include "udp.h"

enum {
	ETHERNET_MTU = 1500
};

/* False if the entry is not an IP address, or not on interface (NULL: any). */
static bool address_of(const struct ifaddrs *entry, const char *interface,
		       struct weft_address *address)
{
	const struct sockaddr *own = entry->ifa_addr;

	if (own == NULL || (own->sa_family != AF_INET && own->sa_family != AF_INET6) ||
	    (interface != NULL && strcmp(entry->ifa_name, interface) != 0))
		return false;
	weft_ip_from_sockaddr(own, address);
	return true;
}

/* A loopback interface answers to the whole of an IPv4 prefix. */
static bool answers_to(const struct ifaddrs *entry, const struct weft_address *own,
		       const struct weft_address *wanted)
{
	struct weft_address mask;

	memset(mask.host, 0xff, sizeof(mask.host));
	if ((entry->ifa_flags & IFF_LOOPBACK) != 0 && weft_ip_is_v4(own->host) &&
	    weft_ip_is_v4(wanted->host))
		weft_ip_from_sockaddr(entry->ifa_netmask, &mask);
	for (size_t i = 0; i < sizeof(mask.host); i++)
		if (((own->host[i] ^ wanted->host[i]) & mask.host[i]) != 0)
			return false;
	return wanted->scope == 0 || wanted->scope == own->scope;
}

static struct udp_link link_of(const struct ifaddrs *entry)
{
	struct udp_link link = {0};

	/* An address may be labelled as an alias, such as "eth0:1". */
	snprintf(link.interface, sizeof(link.interface), "%.*s", (int)strcspn(entry->ifa_name, ":"),
		 entry->ifa_name);
	link.numa_node = weft_numa_node_of("net", link.interface);
	link.mtu = weft_netdev_mtu(link.interface) ?: ETHERNET_MTU;
	return link;
}

/* The largest MTU, and the NUMA node if no two interfaces differ in it. */
static struct udp_link link_of_all(const struct ifaddrs *list)
{
	struct udp_link all = {0};
	struct weft_address own;
	bool nodes_differ = false;

	for (const struct ifaddrs *entry = list; entry != NULL; entry = entry->ifa_next) {
		if (!address_of(entry, NULL, &own) || (entry->ifa_flags & IFF_UP) == 0)
			continue;

		struct udp_link link = link_of(entry);

		all.mtu = MAX(all.mtu, link.mtu);
		if (link.numa_node.known) {
			nodes_differ |=
				all.numa_node.known && all.numa_node.id != link.numa_node.id;
			all.numa_node = link.numa_node;
		}
	}
	if (nodes_differ)
		all.numa_node = (struct weft_numa_node){0};
	/* Interfaces may yet come up. */
	if (all.mtu == 0)
		all.mtu = ETHERNET_MTU;
	return all;
}

static int fail_foreign(const struct ifaddrs *list, const char *interface,
			const struct weft_address *address)
{
	char host[WEFT_HOST_TEXT_BYTES];
	char known[256] = "*";
	struct weft_address own;

	for (const struct ifaddrs *entry = list; entry != NULL; entry = entry->ifa_next)
		if (address_of(entry, interface, &own))
			snprintf(known + strlen(known), sizeof(known) - strlen(known), ", %s",
				 weft_ip_format_host(&own, host, sizeof(host)));
	return weft_fail(-EADDRNOTAVAIL, "%s is not an address of %s: use one of %s",
			 weft_ip_format_host(address, host, sizeof(host)),
			 interface != NULL ? interface : "this host", known);
}

/* The kernel lists IPv4 addresses first, and an interface's link-local one last. */
static int search(const struct ifaddrs *list, const char *interface, struct weft_address *address,
		  struct udp_link *link)
{
	bool wildcard = weft_ip_is_wildcard(address->host);
	struct weft_address own;

	if (wildcard && interface == NULL) {
		*link = link_of_all(list);
		return 0;
	}
	for (const struct ifaddrs *entry = list; entry != NULL; entry = entry->ifa_next) {
		if (!address_of(entry, interface, &own) ||
		    !(wildcard || answers_to(entry, &own, address)))
			continue;
		if (wildcard)
			memcpy(address->host, own.host, sizeof(own.host));
		address->scope = own.scope;
		*link = link_of(entry);
		return 0;
	}
	if (interface != NULL && if_nametoindex(interface) == 0)
		return weft_fail(-ENODEV, "no network interface is named \"%s\": see \"ip link\"",
				 interface);
	if (wildcard)
		return weft_fail(-EADDRNOTAVAIL,
				 "%s has no IP address: give it one with \"ip address add\"",
				 interface);
	return fail_foreign(list, interface, address);
}

int weft_udp_find_link(const char *interface, struct weft_address *address, struct udp_link *link)
{
	struct ifaddrs *list;

	if (getifaddrs(&list) != 0)
		return weft_udp_fail_socket("list the network interfaces", errno);

	int error = search(list, interface, address, link);

	freeifaddrs(list);
	return error;
}
