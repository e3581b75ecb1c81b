/* SPDX-License-Identifier: BSD-3-Clause */

/* Asking drivers for their devices' attributes, and adding what the core knows. */
#include "device/listing.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/sysfs.h"
#include "device/registry.h"

/* The calling thread's. */
struct weft_listing {
	struct weft_device_info **end;
	const char *driver;
	bool lacks_memory;
};

struct weft_device_info *weft_listing_add(struct weft_listing *listing)
{
	struct weft_device_info *info = malloc(sizeof(*info));

	if (info == NULL) {
		listing->lacks_memory = true;
		return NULL;
	}
	/* Even an RDMA NIC only moves Weft's packets. */
	*info = (struct weft_device_info){
		.struct_bytes = sizeof(*info),
		.layers = "operations,reliability,congestion-control",
		.native_operations = WEFT_OPERATION_DATAGRAM,
		.emulated_operations = WEFT_OPERATION_SEND | WEFT_OPERATION_WRITE |
				       WEFT_OPERATION_READ | WEFT_OPERATION_ATOMIC,
		.hardware = {.vendor_id = WEFT_UNKNOWN, .device_id = WEFT_UNKNOWN},
		.bus = {.numa_node = WEFT_UNKNOWN},
		.link = {.speed_bps = WEFT_UNKNOWN, .mtu = WEFT_UNKNOWN},
	};
	snprintf(info->driver, sizeof(info->driver), "%s", listing->driver);
	*listing->end = info;
	listing->end = &info->next;
	return info;
}

static int finish(const struct weft_listing *listing, struct weft_device_info *first,
		  struct weft_device_info **list)
{
	if (listing->lacks_memory) {
		weft_device_list_free(first);
		return weft_fail(-ENOMEM, "no memory to describe a device");
	}
	for (struct weft_device_info *info = first; info != NULL; info = info->next)
		if (info->bus.numa_node != WEFT_UNKNOWN && info->bus.nearby_cpus[0] == '\0')
			weft_sysfs_text(info->bus.nearby_cpus, sizeof(info->bus.nearby_cpus),
					"devices/system/node/node%d/cpulist", info->bus.numa_node);
	*list = first;
	return 0;
}

int weft_device_list(struct weft_device_info **list)
{
	struct weft_device_info *first = NULL;
	struct weft_listing listing = {.end = &first};
	const struct weft_driver *driver;

	if (list == NULL)
		return weft_fail(-EINVAL, "there is nowhere to store the list");
	for (unsigned i = 0; (driver = wf_driver_at(i)) != NULL; i++) {
		listing.driver = driver->name;
		if (driver->list != NULL && wf_driver_original(driver) == driver)
			driver->list(&listing);
	}
	return finish(&listing, first, list);
}

static void add_layer(struct weft_device_info *info, const char *name)
{
	const size_t used = strlen(info->layers);

	snprintf(info->layers + used, sizeof(info->layers) - used, ",%s", name);
}

static void describe(const struct weft_device *device, const char *const *transforms,
		     struct weft_device_info *info)
{
	for (; *transforms != NULL; transforms++)
		add_layer(info, *transforms);
	for (; device->lower != NULL; device = device->lower)
		add_layer(info, device->driver->name);
	snprintf(info->driver, sizeof(info->driver), "%s",
		 wf_driver_original(device->driver)->name);
	snprintf(info->name, sizeof(info->name), "%s", device->name);
	if (device->numa_node.known)
		info->bus.numa_node = device->numa_node.id;
	if (device->driver->describe != NULL)
		device->driver->describe(device, info);
}

int wf_device_describe(const struct weft_device *device, const char *const *transforms,
		       struct weft_device_info **info)
{
	struct weft_device_info *first = NULL;
	struct weft_listing listing = {.end = &first, .driver = ""};

	if (weft_listing_add(&listing) != NULL)
		describe(device, transforms, first);
	return finish(&listing, first, info);
}

void weft_device_list_free(struct weft_device_info *list)
{
	while (list != NULL) {
		struct weft_device_info *next = list->next;

		free(list);
		list = next;
	}
}
