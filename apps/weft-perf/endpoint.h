/* SPDX-License-Identifier: BSD-3-Clause */

/* One end of the link: a device, and a context on it except while it carries raw frames. */
#ifndef PERF_ENDPOINT_H
#define PERF_ENDPOINT_H

#include <weft_driver.h>

#include "options.h"

/* The main thread opens and closes it. */
struct endpoint {
	const struct options *options;
	struct weft_device *device;
	const struct weft_driver *driver;
	struct weft_context *ctx; /* NULL unless started. */
	char address[WEFT_ADDRESS_BYTES];
};

/* The ends that this process plays. The other one, if any, has no device. */
struct endpoints {
	struct endpoint client;
	struct endpoint server;
};

/* Start the EAL if it is needed, and open the devices. Close them even after a failure. */
enum status endpoints_open(struct endpoints *ends, const struct options *options);
void endpoints_close(struct endpoints *ends);

/* Open and close the contexts of both ends. */
enum status endpoints_start(struct endpoints *ends);
void endpoints_stop(struct endpoints *ends);

/* The counters of both ends, summed. */
void endpoints_count(const struct endpoints *ends, uint64_t *packets, uint64_t *retransmits);

#endif
