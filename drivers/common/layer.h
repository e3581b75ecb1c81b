/* SPDX-License-Identifier: BSD-3-Clause */

/* The members of struct weft_driver that a layer simply passes down. */
#ifndef WEFT_DRIVERS_LAYER_H
#define WEFT_DRIVERS_LAYER_H

#include "weft_driver.h"

static inline int weft_layer_resolve(struct weft_device *device, const char *text,
				     struct weft_address *address)
{
	return device->lower->driver->resolve(device->lower, text, address);
}

static inline void weft_layer_format(const struct weft_device *device,
				     const struct weft_address *address, char *text,
				     size_t text_bytes)
{
	device->lower->driver->format(device->lower, address, text, text_bytes);
}

#endif
