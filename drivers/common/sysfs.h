/* SPDX-License-Identifier: BSD-3-Clause */

/* Reading what the kernel says of devices. Paths are formats, below /sys. Any thread. */
#ifndef WEFT_DRIVERS_SYSFS_H
#define WEFT_DRIVERS_SYSFS_H

#include <stdbool.h>

#include "weft.h"

/* A file's first line, without the blanks at its end. False, and empty, if it can't be read. */
bool weft_sysfs_text(char *text, size_t text_bytes, const char *path, ...)
	__attribute__((format(printf, 3, 4)));

/* The decimal or hexadecimal number that a file starts with, or WEFT_UNKNOWN. */
int64_t weft_sysfs_number(const char *path, ...) __attribute__((format(printf, 1, 2)));

/* The last part of where a link leads, such as a driver's name. False, and empty, without one. */
bool weft_sysfs_link(char *text, size_t text_bytes, const char *path, ...)
	__attribute__((format(printf, 3, 4)));

/* Fill in the bus, ids and version of a PCI function. False if address is not "DDDD:BB:DD.F". */
bool weft_sysfs_describe_pci(const char *address, struct weft_device_info *info);

#endif
