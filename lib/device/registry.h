/* SPDX-License-Identifier: BSD-3-Clause */

/* Going through the drivers that this process knows. Any thread. */
#ifndef WF_DEVICE_REGISTRY_H
#define WF_DEVICE_REGISTRY_H

#include "weft_driver.h"

/* In the order of their registration; NULL past the last. */
const struct weft_driver *wf_driver_at(unsigned index);

/* A registered driver, or the one whose data path it merely offers under another name. */
const struct weft_driver *wf_driver_original(const struct weft_driver *driver);

#endif
