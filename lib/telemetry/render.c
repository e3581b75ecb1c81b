/* SPDX-License-Identifier: BSD-3-Clause */

/* A device's attributes as a report. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/attr.h"
#include "base/compiler.h"
#include "device/registry.h"
#include "telemetry/report.h"

#define NAME_OF(value, names) ((value) < WF_COUNT_OF(names) ? (names)[value] : NULL)

/* names has one for each bit from the lowest, and ends with NULL. */
static void report_bits(struct wf_report *report, const char *name, uint32_t bits,
			const char *const *names)
{
	report->open(report, name, WF_STRING_LIST);
	for (; *names != NULL; names++, bits >>= 1)
		if (bits & 1)
			wf_report_text(report, NULL, *names);
	report->close(report);
}

static void report_summary(struct wf_report *report, const struct weft_device_info *info)
{
	static const char *const operations[] = {"datagram", "send",   "write",
						 "read",     "atomic", NULL};
	char layers[sizeof(info->layers)];
	char *rest = layers;

	wf_report_text(report, "name", info->name);
	wf_report_text(report, "driver", info->driver);
	memcpy(layers, info->layers, sizeof(layers));
	report->open(report, "layers", WF_STRING_LIST);
	while (rest != NULL)
		wf_report_text(report, NULL, strsep(&rest, ","));
	report->close(report);
	report_bits(report, "native_operations", info->native_operations, operations);
	report_bits(report, "emulated_operations", info->emulated_operations, operations);
}

static void report_id(struct wf_report *report, const char *name, int32_t id)
{
	char text[16];

	snprintf(text, sizeof(text), "0x%04x", (unsigned)id);
	wf_report_text(report, name, id != WEFT_UNKNOWN ? text : NULL);
}

static void report_hardware(struct wf_report *report, const struct weft_hardware_info *hardware)
{
	report->open(report, "hardware", WF_GROUP);
	wf_report_text(report, "os_name", hardware->os_name);
	wf_report_text(report, "os_driver", hardware->os_driver);
	report_id(report, "vendor_id", hardware->vendor_id);
	report_id(report, "device_id", hardware->device_id);
	wf_report_text(report, "version", hardware->version);
	wf_report_text(report, "firmware", hardware->firmware);
	report->close(report);
}

static void report_bus(struct wf_report *report, const struct weft_bus_info *bus)
{
	static const char *const types[] = {[WEFT_BUS_VIRTUAL] = "virtual", [WEFT_BUS_PCI] = "pci"};
	char address[32];

	report->open(report, "bus", WF_GROUP);
	wf_report_text(report, "type", NAME_OF(bus->type, types));
	if (bus->type == WEFT_BUS_PCI) {
		snprintf(address, sizeof(address), "%04x:%02x:%02x.%x", bus->pci.domain,
			 bus->pci.bus, bus->pci.device, bus->pci.function);
		wf_report_text(report, "address", address);
	}
	wf_report_measure(report, "numa_node", bus->numa_node);
	wf_report_text(report, "nearby_cpus", bus->nearby_cpus);
	report->close(report);
}

void wf_report_link(struct wf_report *report, const struct weft_link_info *link)
{
	static const char *const states[] = {[WEFT_LINK_DOWN] = "down", [WEFT_LINK_UP] = "up"};
	static const char *const types[] = {
		[WEFT_LINK_ETHERNET] = "ethernet",
		[WEFT_LINK_INFINIBAND] = "infiniband",
		[WEFT_LINK_LOOPBACK] = "loopback",
	};
	static const char *const protocols[] = {
		"udp-ipv4", "udp-ipv6", "ethernet", "infiniband",
		"roce-v1",  "roce-v2",  "iwarp",    NULL,
	};

	wf_report_text(report, "address", link->address);
	wf_report_measure(report, "mtu", link->mtu);
	wf_report_text(report, "state", NAME_OF(link->state, states));
	wf_report_measure(report, "speed_bps", link->speed_bps);
	wf_report_text(report, "type", NAME_OF(link->type, types));
	if (link->protocols != 0)
		report_bits(report, "protocols", link->protocols, protocols);
	else
		wf_report_text(report, "protocols", NULL);
}

static void report_specific(struct wf_report *report, const struct weft_device_info *info)
{
	const struct weft_driver *driver;
	char text[256] = "";

	for (unsigned i = 0; info->specific_bytes != 0 && (driver = wf_driver_at(i)) != NULL; i++)
		if (strcmp(driver->name, info->driver) == 0 && driver->print_specific != NULL)
			driver->print_specific(info, text, sizeof(text));
	wf_report_text(report, "specific", text);
}

void wf_report_device(struct wf_report *report, const struct weft_device_info *info, uint32_t parts)
{
	if (parts & WEFT_PART_SUMMARY)
		report_summary(report, info);
	if (parts & WEFT_PART_HARDWARE)
		report_hardware(report, &info->hardware);
	if (parts & WEFT_PART_BUS)
		report_bus(report, &info->bus);
	if (parts & WEFT_PART_LINK) {
		report->open(report, "link", WF_GROUP);
		wf_report_link(report, &info->link);
		report->close(report);
	}
	if (parts & WEFT_PART_SPECIFIC)
		report_specific(report, info);
}

int weft_device_format(const struct weft_device_info *info, uint32_t flags, char *text,
		       size_t text_bytes)
{
	struct wf_text_report report;
	struct weft_device_info own;

	if (info == NULL || (text == NULL && text_bytes != 0))
		return weft_fail(-EINVAL, "the device, or the place for its text, is NULL");
	if (flags & ~(uint32_t)(WEFT_PART_ALL | WEFT_FORMAT_JSON))
		return weft_fail(-EINVAL, "the format's flags %#x include an unknown one", flags);
	if (wf_attr_read(&wf_sized_device_info, &own, info) != 0)
		return -EINVAL;
	wf_text_report_start(&report, flags & WEFT_FORMAT_JSON, text, text_bytes);
	wf_report_device(&report.base, &own, flags);
	return (int)wf_text_report_end(&report);
}
