/* SPDX-License-Identifier: BSD-3-Clause */

/* Registering memory, and deregistering it as a fence. */
#include <errno.h>

#include "engine/engine.h"
#include "mem/mapping.h"

enum {
	KNOWN_ACCESS = WEFT_ACCESS_READ | WEFT_ACCESS_WRITE | WEFT_ACCESS_ATOMIC |
		       WEFT_ACCESS_VIRTUAL | WEFT_ACCESS_BIND_ONLY,
};

static int check(const struct weft_mr_attr *attr)
{
	const bool writable = attr->access & (WEFT_ACCESS_WRITE | WEFT_ACCESS_ATOMIC);

	if (attr->addr == NULL || attr->length_bytes == 0 ||
	    attr->length_bytes > UINTPTR_MAX - (uintptr_t)attr->addr)
		return weft_fail(-EINVAL, "the range is NULL, empty or wraps around");
	if (attr->access & ~(uint32_t)KNOWN_ACCESS)
		return weft_fail(-EINVAL, "the access flags %#x include an unknown one",
				 attr->access);
	return wf_mapping_check(attr->addr, attr->length_bytes, writable);
}

int weft_mr_register(struct weft_context *ctx, const struct weft_mr_attr *attr, struct weft_mr **mr)
{
	struct weft_mr_attr filled;

	if (ctx == NULL || mr == NULL)
		return weft_fail(-EINVAL, "the context, or the place for the region, is NULL");

	const int error = wf_attr_read(&wf_sized_mr_attr, &filled, attr) ?: check(&filled);

	if (error != 0)
		return error;
	pthread_mutex_lock(&ctx->lock);

	struct weft_mr *made = wf_region_add(&ctx->regions, ctx, &filled);

	if (made != NULL && ctx->pins != NULL)
		wf_pins_add(ctx->pins, filled.addr, filled.length_bytes);
	pthread_mutex_unlock(&ctx->lock);
	if (made == NULL)
		return weft_fail(-ENOSPC, "the context is at its limit of %u regions (max_regions)",
				 ctx->regions.max_count);
	*mr = made;
	return 0;
}

uint64_t weft_mr_key(const struct weft_mr *mr)
{
	return mr != NULL ? wf_grant_key(&mr->grant) : 0;
}

void wf_context_reclaim(struct weft_context *ctx)
{
	for (uint32_t i = 0; i < ctx->roster.count; i++) {
		struct wf_engine *engine = ctx->engines[i];

		wf_lock_borrow(&engine->lock);
		ctx->device->driver->reclaim(engine->queue);
		wf_lock_return(&engine->lock);
	}
}

void weft_mr_deregister(struct weft_mr *mr)
{
	if (mr == NULL)
		return;

	struct weft_context *ctx = mr->ctx;

	wf_region_revoke(mr);
	/* An engine holds no region between polls, so getting its lock once is the fence. */
	for (uint32_t i = 0; i < ctx->roster.count; i++) {
		struct wf_engine *engine = ctx->engines[i];

		wf_lock_borrow(&engine->lock);
		for (uint32_t c = 0; c < engine->channel_count; c++)
			wf_client_sweep_bindings(&engine->node, &engine->channels[c]->ops.client);
		wf_lock_return(&engine->lock);
	}
	pthread_mutex_lock(&ctx->lock);
	if (ctx->pins != NULL && wf_pins_withdraw(ctx->pins, mr->grant.base, mr->grant.bytes)) {
		wf_context_reclaim(ctx);
		wf_pins_settle(ctx->pins);
	}
	wf_region_remove(&ctx->regions, mr);
	pthread_mutex_unlock(&ctx->lock);
}
