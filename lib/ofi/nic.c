/* SPDX-License-Identifier: BSD-3-Clause */

/* Weft's description of a device, as a fid_nic. */
#include <stdio.h>

#include "unsupported.h"

/* Never changes once it is made. */
struct wfi_nic {
	struct fid_nic fid;
	struct fi_device_attr device_attr;
	struct fi_bus_attr bus_attr;
	struct fi_link_attr link_attr;
	struct weft_device_info device;
	char vendor_id[12];
	char device_id[12];
	char network_type[12];
};

static int nic_close(struct fid *fid)
{
	free(fid);
	return 0;
}

static int nic_control(struct fid *fid, int command, void *argument)
{
	struct fid_nic **copy = argument;

	if (command != FI_DUP)
		return -FI_ENOSYS;
	*copy = wfi_nic_create(&WFI_OBJECT(nic, fid)->device);
	return *copy != NULL ? 0 : -FI_ENOMEM;
}

/* fi_tostr() passes the text so far, to be added to. */
static int nic_print(const struct fid *fid, char *text, size_t bytes)
{
	char lines[2048];
	char *rest = lines;
	size_t used = strnlen(text, bytes);

	weft_device_format(&((const struct wfi_nic *)fid)->device, WEFT_PART_ALL, lines,
			   sizeof(lines));
	used += (size_t)snprintf(text + used, bytes - used, "    nic:\n");
	for (const char *line; used < bytes && (line = strtok_r(rest, "\n", &rest)) != NULL;)
		used += (size_t)snprintf(text + used, bytes - used, "        %s\n", line);
	return 0;
}

static struct fi_ops nic_ops = {
	.size = sizeof(nic_ops),
	.close = nic_close,
	.bind = wfi_no_bind,
	.control = nic_control,
	.ops_open = wfi_no_ops_open,
	.tostr = nic_print,
	.ops_set = wfi_no_ops_set,
};

static char *known(char *text)
{
	return text[0] != '\0' ? text : NULL;
}

static void describe_hardware(struct wfi_nic *nic)
{
	struct weft_hardware_info *hardware = &nic->device.hardware;
	const struct weft_pci_address *pci = &nic->device.bus.pci;

	if (hardware->vendor_id != WEFT_UNKNOWN)
		snprintf(nic->vendor_id, sizeof(nic->vendor_id), "0x%04x", hardware->vendor_id);
	if (hardware->device_id != WEFT_UNKNOWN)
		snprintf(nic->device_id, sizeof(nic->device_id), "0x%04x", hardware->device_id);
	nic->device_attr = (struct fi_device_attr){
		.name = known(hardware->os_name),
		.device_id = known(nic->device_id),
		.device_version = known(hardware->version),
		.vendor_id = known(nic->vendor_id),
		.driver = known(hardware->os_driver),
		.firmware = known(hardware->firmware),
	};
	if (nic->device.bus.type == WEFT_BUS_PCI)
		nic->bus_attr = (struct fi_bus_attr){
			FI_BUS_PCI,
			{{(uint16_t)pci->domain, pci->bus, pci->device, pci->function}}};
}

static void describe_link(struct wfi_nic *nic)
{
	struct weft_link_info *link = &nic->device.link;

	if (link->type == WEFT_LINK_ETHERNET || link->type == WEFT_LINK_INFINIBAND)
		snprintf(nic->network_type, sizeof(nic->network_type), "%s",
			 link->type == WEFT_LINK_ETHERNET ? "Ethernet" : "InfiniBand");
	nic->link_attr = (struct fi_link_attr){
		.address = known(link->address),
		.mtu = (size_t)MAX(link->mtu, 0),
		.speed = (size_t)MAX(link->speed_bps, 0),
		.state = link->state == WEFT_LINK_DOWN ? FI_LINK_DOWN : FI_LINK_UNKNOWN,
		.network_type = known(nic->network_type),
	};
	if (link->state == WEFT_LINK_UP)
		nic->link_attr.state = FI_LINK_UP;
}

struct fid_nic *wfi_nic_create(const struct weft_device_info *device)
{
	struct wfi_nic *nic = calloc(1, sizeof(*nic));

	if (nic == NULL)
		return NULL;
	nic->fid = (struct fid_nic){
		.fid = {FI_CLASS_NIC, NULL, &nic_ops},
		.device_attr = &nic->device_attr,
		.bus_attr = &nic->bus_attr,
		.link_attr = &nic->link_attr,
	};
	nic->device = *device;
	nic->device.struct_bytes = sizeof(nic->device);
	nic->device.next = NULL;
	describe_hardware(nic);
	describe_link(nic);
	return &nic->fid;
}
