/* SPDX-License-Identifier: BSD-3-Clause */

/* The list of devices. */
#include <stdio.h>
#include <string.h>

#include "info.h"

enum {
	DESCRIPTION_BYTES = 8192
};

static bool is_chosen(const struct weft_device_info *device, const char *choice)
{
	return choice == NULL || strcmp(choice, device->name) == 0 ||
	       strcmp(choice, device->driver) == 0 || strcmp(choice, device->hardware.os_name) == 0;
}

enum status devices_find(const struct options *options, struct weft_device_info **list)
{
	if (weft_device_list(list) != 0)
		return complain(STATUS_FAILED, "%s", weft_last_error());
	for (struct weft_device_info **place = list; *place != NULL;) {
		struct weft_device_info *device = *place;

		if (is_chosen(device, options->device)) {
			place = &device->next;
			continue;
		}
		*place = device->next;
		device->next = NULL;
		weft_device_list_free(device);
	}
	if (*list == NULL && options->device != NULL)
		return complain(STATUS_FAILED,
				"found no device for \"%s\": weft-info by itself lists them",
				options->device);
	return STATUS_OK;
}

static json_t *to_json(const struct weft_device_info *list)
{
	json_t *devices = json_array();
	char text[DESCRIPTION_BYTES];

	for (; list != NULL; list = list->next) {
		weft_device_format(list, WEFT_PART_ALL | WEFT_FORMAT_JSON, text, sizeof(text));
		json_array_append_new(devices, json_loads(text, 0, NULL));
	}
	return devices;
}

static void add_row(json_t *table, const json_t *device)
{
	const json_t *bus = json_object_get(device, "bus");
	const json_t *link = json_object_get(device, "link");
	const json_t *speed = json_object_get(link, "speed_bps");

	table_add(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s%s\t%s\t%s\t%s", cell_of(device, "name").text,
		  cell_of(json_object_get(device, "hardware"), "os_driver").text,
		  cell_of(bus, json_object_get(bus, "address") != NULL ? "address" : "type").text,
		  cell_of(bus, "numa_node").text, cell_of(link, "type").text,
		  cell_of(link, "state").text,
		  json_is_integer(speed) ? cell_scaled(json_number_value(speed)).text : "unknown",
		  json_is_integer(speed) ? "b/s" : "", cell_of(link, "mtu").text,
		  cell_of(link, "address").text, cell_of(link, "protocols").text);
}

static void print_table(json_t *devices)
{
	json_t *table = table_start(
		"DEVICE\tOS DRIVER\tBUS\tNUMA\tLINK\tSTATE\tSPEED\tMTU\tADDRESS\tPROTOCOLS");

	for (size_t i = 0; i < json_array_size(devices); i++)
		add_row(table, json_array_get(devices, i));
	table_print(table);
	json_decref(devices);
}

static void print_in_full(const struct weft_device_info *list)
{
	char text[DESCRIPTION_BYTES];

	for (; list != NULL; list = list->next) {
		weft_device_format(list, WEFT_PART_ALL, text, sizeof(text));
		printf("%s%s", text, list->next != NULL ? "\n" : "");
	}
}

enum status show_devices(const struct options *options)
{
	struct weft_device_info *list;
	const enum status status = devices_find(options, &list);

	if (status != STATUS_OK)
		return status;
	if (options->json)
		print_json(to_json(list));
	else if (options->verbose || options->device != NULL)
		print_in_full(list);
	else
		print_table(to_json(list));
	weft_device_list_free(list);
	return STATUS_OK;
}
