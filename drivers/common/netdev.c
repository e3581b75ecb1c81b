/* SPDX-License-Identifier: BSD-3-Clause */

/* An interface's attributes. They come by ioctl, as /sys may show another namespace's. */
#include "netdev.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "sysfs.h"

/* Returns 0 or an errno value. */
static int ask(const char *interface, unsigned long question, struct ifreq *request)
{
	const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return errno;
	snprintf(request->ifr_name, sizeof(request->ifr_name), "%s", interface);

	const int cause = ioctl(fd, question, request) == 0 ? 0 : errno;

	close(fd);
	return cause;
}

static bool ask_ethtool(const char *interface, void *command)
{
	return ask(interface, SIOCETHTOOL, &(struct ifreq){.ifr_data = command}) == 0;
}

static void describe_medium(const char *interface, struct weft_link_info *link)
{
	struct ifreq request = {0};
	const uint8_t *mac = (const uint8_t *)request.ifr_hwaddr.sa_data;

	if (ask(interface, SIOCGIFHWADDR, &request) != 0)
		return;
	if (request.ifr_hwaddr.sa_family == ARPHRD_INFINIBAND) {
		link->type = WEFT_LINK_INFINIBAND;
		weft_sysfs_text(link->address, sizeof(link->address), "class/net/%s/address",
				interface);
	} else if (request.ifr_hwaddr.sa_family == ARPHRD_ETHER ||
		   request.ifr_hwaddr.sa_family == ARPHRD_LOOPBACK) {
		link->type = request.ifr_hwaddr.sa_family == ARPHRD_ETHER ? WEFT_LINK_ETHERNET
									  : WEFT_LINK_LOOPBACK;
		snprintf(link->address, sizeof(link->address), "%02x:%02x:%02x:%02x:%02x:%02x",
			 mac[0], mac[1], mac[2], mac[3], mac[4], mac[5]);
	}
}

uint32_t weft_netdev_mtu(const char *interface)
{
	struct ifreq request = {0};

	return ask(interface, SIOCGIFMTU, &request) == 0 ? (uint32_t)request.ifr_mtu : 0;
}

void weft_netdev_describe_link(const char *interface, struct weft_link_info *link)
{
	struct ethtool_cmd settings = {.cmd = ETHTOOL_GSET};
	struct ifreq request = {0};
	const int cause = ask(interface, SIOCGIFFLAGS, &request);

	if (cause == 0 || cause == ENODEV)
		link->state = request.ifr_flags & IFF_RUNNING ? WEFT_LINK_UP : WEFT_LINK_DOWN;
	link->mtu = (int32_t)weft_netdev_mtu(interface) ?: link->mtu;
	describe_medium(interface, link);
	if (link->state == WEFT_LINK_UP && ask_ethtool(interface, &settings)) {
		const int32_t speed_mbps =
			(int32_t)((uint32_t)settings.speed_hi << 16 | settings.speed);

		if (speed_mbps > 0)
			link->speed_bps = speed_mbps * INT64_C(1000000);
	}
}

void weft_netdev_describe_hardware(const char *interface, struct weft_device_info *info)
{
	struct weft_hardware_info *hardware = &info->hardware;
	struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};

	snprintf(hardware->os_name, sizeof(hardware->os_name), "%s", interface);
	if (ask_ethtool(interface, &driver)) {
		snprintf(hardware->os_driver, sizeof(hardware->os_driver), "%s", driver.driver);
		if (strcmp(driver.fw_version, "N/A") != 0)
			snprintf(hardware->firmware, sizeof(hardware->firmware), "%s",
				 driver.fw_version);
	}
	if (!weft_sysfs_describe_pci(driver.bus_info, info) &&
	    weft_sysfs_number("devices/virtual/net/%s/ifindex", interface) ==
		    if_nametoindex(interface))
		info->bus.type = WEFT_BUS_VIRTUAL;
}
