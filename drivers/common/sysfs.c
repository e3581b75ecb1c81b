/* SPDX-License-Identifier: BSD-3-Clause */

/* Reading what the kernel says of devices. */
#include "sysfs.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "text.h"

#define ROOT "/sys/"

/* In a function whose last named argument is format. */
#define EXPAND(full, format)                                                              \
	do {                                                                              \
		va_list args;                                                             \
		va_start(args, format);                                                   \
		vsnprintf(stpcpy(full, ROOT), sizeof(full) - strlen(ROOT), format, args); \
		va_end(args);                                                             \
	} while (0)

static bool read_line(const char *path, char *text, size_t text_bytes)
{
	memset(text, 0, text_bytes);

	FILE *file = fopen(path, "re");
	const bool has_line = file != NULL && fgets(text, (int)text_bytes, file) != NULL;

	if (file != NULL)
		fclose(file);
	text_trim(text);
	return has_line;
}

bool weft_sysfs_text(char *text, size_t text_bytes, const char *path, ...)
{
	char full[PATH_MAX];

	EXPAND(full, path);
	return read_line(full, text, text_bytes);
}

int64_t weft_sysfs_number(const char *path, ...)
{
	char full[PATH_MAX];
	char line[32];

	EXPAND(full, path);
	read_line(full, line, sizeof(line));
	return isdigit((unsigned char)line[0]) ? strtoll(line, NULL, 0) : WEFT_UNKNOWN;
}

bool weft_sysfs_link(char *text, size_t text_bytes, const char *path, ...)
{
	char full[PATH_MAX];
	char target[PATH_MAX] = "";

	EXPAND(full, path);

	const bool exists = readlink(full, target, sizeof(target) - 1) > 0;

	snprintf(text, text_bytes, "%s", basename(target));
	return exists;
}

static bool parse_pci(const char *text, struct weft_pci_address *address)
{
	static const char ends[] = "::.";
	unsigned long fields[sizeof(ends)];

	for (size_t i = 0; i < sizeof(ends); i++) {
		char *end;

		fields[i] = strtoul(text, &end, 16);
		if (end == text || *end != ends[i])
			return false;
		text = end + 1;
	}
	*address = (struct weft_pci_address){(uint32_t)fields[0], (uint8_t)fields[1],
					     (uint8_t)fields[2], (uint8_t)fields[3]};
	return true;
}

bool weft_sysfs_describe_pci(const char *address, struct weft_device_info *info)
{
	struct weft_hardware_info *hardware = &info->hardware;

	if (!parse_pci(address, &info->bus.pci))
		return false;
	info->bus.type = WEFT_BUS_PCI;
	info->bus.numa_node = (int32_t)weft_sysfs_number("bus/pci/devices/%s/numa_node", address);
	hardware->vendor_id = (int32_t)weft_sysfs_number("bus/pci/devices/%s/vendor", address);
	hardware->device_id = (int32_t)weft_sysfs_number("bus/pci/devices/%s/device", address);
	weft_sysfs_text(hardware->version, sizeof(hardware->version), "bus/pci/devices/%s/revision",
			address);
	return true;
}
