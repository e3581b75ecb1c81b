/* SPDX-License-Identifier: BSD-3-Clause */

/* Changing the fault layer of a running context. */
#include <errno.h>

#include "engine/engine.h"

int weft_fault_set(struct weft_context *ctx, const char *fault)
{
	if (ctx == NULL)
		return weft_fail(-EINVAL, "the context is NULL");

	struct weft_device *device = ctx->device;

	if (device->driver->set_fault == NULL)
		return weft_fail(-ENODEV, "the context has no fault layer: open it with a fault, "
					  "such as \"loss=0\"");

	pthread_mutex_lock(&ctx->lock);
	for (uint32_t i = 0; i < ctx->roster.count; i++)
		wf_lock_borrow(&ctx->engines[i]->lock);

	const int error = device->driver->set_fault(
		device, fault, !ctx->engines[0]->node.flows.config.crc_optional);

	for (uint32_t i = 0; i < ctx->roster.count; i++)
		wf_lock_return(&ctx->engines[i]->lock);
	pthread_mutex_unlock(&ctx->lock);
	return error;
}
