/* SPDX-License-Identifier: BSD-3-Clause */

/* Attributes of a guest's devices, against what its sysfs says. */
#include <stdio.h>
#include <stdlib.h>

#include "common/harness.h"

static long in_sysfs(const char *address, const char *file)
{
	char text[128];

	snprintf(text, sizeof(text), "/sys/bus/pci/devices/%s/%s", address, file);

	FILE *stream = fopen(text, "re");

	CHECK(stream != NULL && fgets(text, sizeof(text), stream) != NULL && fclose(stream) == 0);
	return strtol(text, NULL, 0);
}

/* The guest has one CPU on each node, with the node's number. */
static void check_against_sysfs(const struct weft_device_info *info)
{
	const struct weft_pci_address *pci = &info->bus.pci;
	char address[32];

	snprintf(address, sizeof(address), "%04x:%02x:%02x.%x", pci->domain, pci->bus, pci->device,
		 pci->function);
	CHECK_EQ(info->bus.type, WEFT_BUS_PCI);
	CHECK_CONTAINS(info->name, address);
	CHECK_EQ(info->hardware.vendor_id, in_sysfs(address, "vendor"));
	CHECK_EQ(info->hardware.device_id, in_sysfs(address, "device"));
	CHECK_EQ(info->bus.numa_node, in_sysfs(address, "numa_node"));
	CHECK_EQ(info->bus.nearby_cpus[0], '0' + info->bus.numa_node);
}

static struct weft_device_info listed(const struct link_end *end)
{
	struct weft_device_info found = {0};
	struct weft_device_info *list;
	int count = 0;

	CHECK_OK(weft_device_list(&list));
	for (const struct weft_device_info *info = list; info != NULL; info = info->next)
		if (strcmp(info->name, end->device) == 0) {
			found = *info;
			count++;
		}
	weft_device_list_free(list);
	CHECK_EQ(count, 1);
	return found;
}

static struct weft_device_info opened(const struct host *host)
{
	struct weft_device_info *info;

	CHECK_OK(weft_context_device(host->ctx, &info));

	const struct weft_device_info copy = *info;

	weft_device_list_free(info);
	return copy;
}

TEST(pci_nics_match_sysfs_before_the_eal_starts_and_after)
{
	const struct weft_device_info before[] = {listed(&setup.client), listed(&setup.server)};

	CHECK_NE(before[0].bus.numa_node, before[1].bus.numa_node);
	for (size_t i = 0; i < COUNT_OF(before); i++) {
		check_against_sysfs(&before[i]);
		CHECK_CONTAINS(before[i].hardware.os_driver, "vfio-pci");
		CHECK_EQ(before[i].link.state, WEFT_LINK_STATE_UNKNOWN);
	}
	CHECK_WORKS(pair_open());

	const struct weft_device_info after[] = {listed(&setup.client), opened(&client),
						 opened(&server)};

	for (size_t i = 0; i < COUNT_OF(after); i++) {
		check_against_sysfs(&after[i]);
		CHECK_CONTAINS(after[i].hardware.os_driver, "net_e1000_em");
		CHECK_EQ(after[i].link.state, WEFT_LINK_UP);
		CHECK_EQ(after[i].link.speed_bps, 1000000000);
		CHECK_EQ(after[i].link.mtu, setup.mtu);
	}
}

TEST(verbs_devices_have_their_link_and_protocol)
{
	const struct weft_device_info iwarp = listed(&(struct link_end){.device = "verbs:siw0"});
	struct weft_counter counters[WEFT_MAX_COUNTERS];
	char text[256];

	CHECK_EQ(iwarp.link.protocols, WEFT_PROTOCOL_IWARP);
	CHECK_EQ(iwarp.link.speed_bps, WEFT_UNKNOWN);
	CHECK_WORKS(pair_open());

	const struct weft_device_info roce[] = {listed(&setup.client), opened(&client)};

	for (size_t i = 0; i < COUNT_OF(roce); i++) {
		CHECK_EQ(roce[i].bus.type, WEFT_BUS_VIRTUAL);
		CHECK_EQ(roce[i].link.type, WEFT_LINK_ETHERNET);
		CHECK_EQ(roce[i].link.protocols, WEFT_PROTOCOL_ROCE_V2);
		CHECK_EQ(roce[i].link.state, WEFT_LINK_UP);
		CHECK_GE(roce[i].link.mtu, 1500);
	}
	weft_device_format(&roce[1], WEFT_PART_SPECIFIC, text, sizeof(text));
	CHECK_CONTAINS(text, "transport UD");
	CHECK_GE(weft_driver_stats_get(client.ctx, 0, counters, WEFT_MAX_COUNTERS), 1);
}
