/* SPDX-License-Identifier: BSD-3-Clause */

/* The dpdk driver's devices and counters. Starting the EAL resets NICs, so this never does. */
#include <ctype.h>
#include <glob.h>
#include <net/if.h>
#include <stdio.h>

#include <rte_bus.h>

#include "common/netdev.h"
#include "common/sysfs.h"
#include "device.h"

enum {
	PCI_CLASS_ETHERNET = 0x0200,
	ALL_PROTOCOLS = WEFT_PROTOCOL_UDP_IPV4 | WEFT_PROTOCOL_UDP_IPV6 | WEFT_PROTOCOL_ETHERNET,
};

/* What weft_device_info.specific holds. */
struct specific {
	bool is_probed; /* Otherwise the rest is unknown. */
	uint16_t port_id;
	uint16_t max_queues;
	uint16_t queues;
	uint16_t max_mtu;
	bool sums_udp;
	bool spreads;
};

static void store_specific(const struct specific *specific, struct weft_device_info *info)
{
	memcpy(info->specific, specific, sizeof(*specific));
	info->specific_bytes = sizeof(*specific);
}

static void describe_link(uint16_t port_id, const struct rte_eth_dev_info *port,
			  struct weft_device_info *info)
{
	const bool is_virtual = info->bus.type == WEFT_BUS_VIRTUAL;
	struct weft_link_info *link = &info->link;
	char interface[IF_NAMESIZE];
	struct rte_ether_addr mac;
	struct rte_eth_link state;
	uint16_t mtu;

	link->type = WEFT_LINK_ETHERNET;
	link->protocols = ALL_PROTOCOLS;
	if (rte_eth_dev_get_mtu(port_id, &mtu) == 0)
		link->mtu = mtu;
	/* A virtual port makes up its speed, and its state too if it rides on an interface. */
	if (is_virtual && port->if_index != 0) {
		link->state = WEFT_LINK_DOWN;
		if (if_indextoname(port->if_index, interface) != NULL)
			weft_netdev_describe_link(interface, link);
	} else if (rte_eth_link_get_nowait(port_id, &state) == 0) {
		link->state = state.link_status == RTE_ETH_LINK_UP ? WEFT_LINK_UP : WEFT_LINK_DOWN;
		if (!is_virtual && link->state == WEFT_LINK_UP &&
		    state.link_speed != RTE_ETH_SPEED_NUM_NONE &&
		    state.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN)
			link->speed_bps = state.link_speed * INT64_C(1000000);
	}
	if (rte_eth_macaddr_get(port_id, &mac) == 0 && !rte_is_zero_ether_addr(&mac))
		rte_ether_format_addr(link->address, sizeof(link->address), &mac);
	for (char *c = link->address; *c != '\0'; c++)
		*c = (char)tolower((unsigned char)*c);
}

static void describe_port(uint16_t port_id, struct weft_device_info *info)
{
	struct weft_hardware_info *hardware = &info->hardware;
	struct rte_eth_dev_info port;

	_Static_assert(sizeof(hardware->os_name) >= RTE_ETH_NAME_MAX_LEN, "a port's name fits");
	rte_eth_dev_get_name_by_port(port_id, hardware->os_name);
	if (rte_eth_dev_info_get(port_id, &port) != 0)
		return;
	snprintf(hardware->os_driver, sizeof(hardware->os_driver), "%s", port.driver_name);
	if (rte_eth_dev_fw_version_get(port_id, hardware->firmware, sizeof(hardware->firmware)) < 0)
		hardware->firmware[0] = '\0';
	if (strcmp(rte_bus_name(rte_dev_bus(port.device)), "vdev") == 0)
		info->bus =
			(struct weft_bus_info){.type = WEFT_BUS_VIRTUAL, .numa_node = WEFT_UNKNOWN};
	else
		weft_sysfs_describe_pci(rte_dev_name(port.device), info);
	describe_link(port_id, &port, info);
	store_specific(
		&(struct specific){
			.is_probed = true,
			.port_id = port_id,
			.max_queues = RTE_MIN(port.max_rx_queues, port.max_tx_queues),
			.queues = port.nb_rx_queues,
			.max_mtu = port.max_mtu,
			.sums_udp = port.tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_CKSUM,
			.spreads = port.flow_type_rss_offloads != 0,
		},
		info);
}

static bool is_bound_for_dpdk(const char *address, char *driver, size_t driver_bytes)
{
	weft_sysfs_link(driver, driver_bytes, "bus/pci/devices/%s/driver", address);
	return weft_sysfs_number("bus/pci/devices/%s/class", address) / 0x100 ==
		       PCI_CLASS_ETHERNET &&
	       (strcmp(driver, "vfio-pci") == 0 || strcmp(driver, "uio_pci_generic") == 0 ||
		strcmp(driver, "igb_uio") == 0);
}

static void list_unprobed(struct weft_listing *listing, const char *address)
{
	struct weft_device_info *info;
	char driver[sizeof(info->hardware.os_driver)];
	uint16_t port_id;

	if (!is_bound_for_dpdk(address, driver, sizeof(driver)) ||
	    (rte_lcore_count() != 0 && rte_eth_dev_get_port_by_name(address, &port_id) == 0))
		return;
	info = weft_listing_add(listing);
	if (info == NULL)
		return;
	snprintf(info->name, sizeof(info->name), "dpdk:%s", address);
	snprintf(info->hardware.os_name, sizeof(info->hardware.os_name), "%s", address);
	memcpy(info->hardware.os_driver, driver, sizeof(driver));
	weft_sysfs_describe_pci(address, info);
	info->link.type = WEFT_LINK_ETHERNET;
	info->link.protocols = ALL_PROTOCOLS;
	store_specific(&(struct specific){.is_probed = false}, info);
}

void wdpdk_list(struct weft_listing *listing)
{
	glob_t functions;
	uint16_t port_id;

	RTE_ETH_FOREACH_DEV(port_id)
	{
		struct weft_device_info *info = weft_listing_add(listing);

		if (info == NULL)
			return;
		describe_port(port_id, info);
		snprintf(info->name, sizeof(info->name), "dpdk:%.58s", info->hardware.os_name);
	}
	if (glob("/sys/bus/pci/devices/*", 0, NULL, &functions) != 0)
		return;
	for (size_t i = 0; i < functions.gl_pathc; i++)
		list_unprobed(listing, basename(functions.gl_pathv[i]));
	globfree(&functions);
}

void wdpdk_describe(const struct weft_device *base, struct weft_device_info *info)
{
	const struct dpdk_port *port = &container_of(base, const struct dpdk_device, base)->port;

	describe_port(port->id, info);
	if (port->traits.ignores_mtu && port->info.if_index == 0)
		info->link.mtu = port->mtu;
}

void wdpdk_print_specific(const struct weft_device_info *info, char *text, size_t text_bytes)
{
	struct specific own;

	memcpy(&own, info->specific, sizeof(own));
	if (own.is_probed)
		snprintf(
			text, text_bytes,
			"port %u, %u of %u queues, largest MTU %u, UDP checksum offload %s, RSS %s",
			own.port_id, own.queues, own.max_queues, own.max_mtu,
			own.sums_udp ? "yes" : "no", own.spreads ? "yes" : "no");
	else
		snprintf(text, text_bytes,
			 "not probed: only an EAL that takes it can see its link");
}

unsigned wdpdk_counters(const struct weft_device *base, uint32_t queue,
			struct weft_counter counters[WEFT_MAX_DRIVER_COUNTERS])
{
	const struct dpdk_device *device = container_of(base, const struct dpdk_device, base);
	const struct dpdk_counters *own = &dpdk_queue_of(base->queues[queue])->counters;
	struct rte_eth_stats port;
	unsigned count = 0;

#define ADD(name, value) counters[count++] = (struct weft_counter){name, value}
#define ADD_OWN(name) ADD(#name, atomic_load_explicit(&own->name, memory_order_relaxed))
	ADD_OWN(handed_off);
	ADD_OWN(hints_sent);
	ADD_OWN(drops_foreign);
	ADD_OWN(drops_no_room);
	ADD_OWN(drops_unsendable);
	if (queue != 0)
		return count;
	ADD("drops_fed", atomic_load_explicit(&device->feed_drops, memory_order_relaxed));
	/* A port in memory drops nothing, and memif may be rebuilding its queues. */
	if (!device->port.traits.memory_only && rte_eth_stats_get(device->port.id, &port) == 0) {
		ADD("drops_port_missed", port.imissed);
		ADD("drops_port_no_mbuf", port.rx_nombuf);
		ADD("drops_port_rx_errors", port.ierrors);
		ADD("drops_port_tx_errors", port.oerrors);
	}
	return count;
}
