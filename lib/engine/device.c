/* SPDX-License-Identifier: BSD-3-Clause */

/* A context's device, with the layers over it: opening, describing, and changing the faults. */
#include <errno.h>
#include <stdlib.h>

#include "device/listing.h"
#include "engine/engine.h"

static int open_top(struct weft_context *ctx, const char *name,
		    const struct weft_device_config *config)
{
	struct weft_device *device;
	const int error = weft_device_open(name, config, &device);

	if (error == 0)
		ctx->device = device;
	return error;
}

/* A layer without options isn't wanted. */
static int add_layer(struct weft_context *ctx, const char *name, const char *options,
		     struct weft_device_config config)
{
	config.options = options;
	config.lower = ctx->device;
	return options != NULL && options[0] != '\0' ? open_top(ctx, name, &config) : 0;
}

int wf_context_device_open(struct weft_context *ctx, const struct weft_context_attr *attr)
{
	struct weft_device_config config = {
		.struct_bytes = sizeof(config),
		.address = attr->address,
		.gateway = attr->gateway,
		.options = attr->device_options,
		.eal_args = attr->eal_args,
		.queues = attr->engines,
		.mtu = attr->mtu,
	};

	/* The capture lies under the faults, so it shows what really leaves. */
	return open_top(ctx, attr->device ?: "udp", &config)
		?: add_layer(ctx, "capture", attr->capture ?: secure_getenv("WEFT_CAPTURE"), config)
		?: add_layer(ctx, "fault", attr->fault, config);
}

/* Does every packet carry a CRC or a cipher's tag, whatever the peer offers? */
static bool detects_damage(const struct weft_context *ctx)
{
	return ctx->handshaker != NULL || !ctx->engines[0]->node.flows.config.crc_optional;
}

int weft_context_device(const struct weft_context *ctx, struct weft_device_info **info)
{
	const char *transforms[3] = {NULL};
	size_t count = 0;

	if (ctx == NULL || info == NULL)
		return weft_fail(-EINVAL, "the context, or the place for its device, is NULL");
	if (detects_damage(ctx))
		transforms[count++] = ctx->handshaker != NULL ? "encryption" : "crc32c";
	if (ctx->flags & WEFT_CONTEXT_COMPRESS)
		transforms[count] = "compression";
	return wf_device_describe(ctx->device, transforms, info);
}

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

	const int error = device->driver->set_fault(device, fault, detects_damage(ctx));

	for (uint32_t i = 0; i < ctx->roster.count; i++)
		wf_lock_return(&ctx->engines[i]->lock);
	pthread_mutex_unlock(&ctx->lock);
	return error;
}
