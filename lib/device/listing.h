/* SPDX-License-Identifier: BSD-3-Clause */

/* Describing an open device. Any thread. */
#ifndef WF_DEVICE_LISTING_H
#define WF_DEVICE_LISTING_H

#include "weft_driver.h"

/* As weft_context_device(). transforms names the layers above the device's, and ends with NULL. */
int wf_device_describe(const struct weft_device *device, const char *const *transforms,
		       struct weft_device_info **info);

#endif
