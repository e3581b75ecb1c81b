/* SPDX-License-Identifier: BSD-3-Clause */

/* Issuing and revoking keys. Tables stay at most half full, so a free slot is soon found. */
#include "mem/keys.h"

#include <errno.h>

#include "base/pool.h"

enum {
	RIGHTS = WEFT_ACCESS_READ | WEFT_ACCESS_WRITE | WEFT_ACCESS_ATOMIC
};

static void publish(struct wf_grant *grant, uint64_t key, uint8_t *base, uint64_t bytes,
		    uint32_t access)
{
	grant->base = base;
	grant->first_addr = access & WEFT_ACCESS_VIRTUAL ? (uintptr_t)base : 0;
	grant->bytes = bytes;
	grant->rights = access & WEFT_ACCESS_BIND_ONLY ? 0 : access & RIGHTS;
	atomic_store_explicit(&grant->key, key, memory_order_release);
}

bool wf_regions_init(struct wf_regions *regions, uint32_t max_count, const struct wf_secret *secret)
{
	*regions = (struct wf_regions){
		.mask = 2 * wf_power_of_two(max_count) - 1,
		.max_count = max_count,
		.secret = *secret,
	};
	regions->slots = wf_reserve((regions->mask + (size_t)1) * sizeof(*regions->slots));
	return regions->slots != NULL;
}

void wf_regions_destroy(struct wf_regions *regions)
{
	wf_unreserve(regions->slots, (regions->mask + (size_t)1) * sizeof(*regions->slots));
}

/* A Feistel network: a secret permutation, so keys look random and yet never repeat. */
static uint64_t encipher(const struct wf_secret *secret, uint64_t serial)
{
	uint32_t left = (uint32_t)(serial >> 32);
	uint32_t right = (uint32_t)serial;

	for (uint64_t round = 0; round < 8; round++) {
		const uint64_t input = round << 32 | right;
		const uint32_t mixed = left ^ (uint32_t)wf_siphash(secret, &input, 1);

		left = right;
		right = mixed;
	}
	return (uint64_t)left << 32 | right;
}

struct weft_mr *wf_region_add(struct wf_regions *regions, struct weft_context *ctx,
			      const struct weft_mr_attr *attr)
{
	if (regions->count == regions->max_count)
		return NULL;
	for (;;) {
		const uint64_t key = encipher(&regions->secret, regions->serial++);
		struct weft_mr *region = &regions->slots[key & regions->mask];

		if (wf_key_is_bound(key) || region->ctx != NULL)
			continue;
		regions->count++;
		region->ctx = ctx;
		region->access = attr->access;
		publish(&region->grant, key, attr->addr, attr->length_bytes, attr->access);
		return region;
	}
}

void wf_region_revoke(struct weft_mr *region)
{
	atomic_store(&region->grant.key, 0);
}

void wf_region_remove(struct wf_regions *regions, struct weft_mr *region)
{
	region->ctx = NULL;
	regions->count--;
}

bool wf_bindings_init(struct wf_bindings *bindings, uint32_t max_count)
{
	bindings->mask = 2 * wf_power_of_two(max_count) - 1;
	bindings->max_count = max_count;
	bindings->slots = wf_reserve((bindings->mask + (size_t)1) * sizeof(*bindings->slots));
	return bindings->slots != NULL;
}

void wf_bindings_destroy(struct wf_bindings *bindings)
{
	wf_unreserve(bindings->slots, (bindings->mask + (size_t)1) * sizeof(*bindings->slots));
}

int wf_bind(struct wf_bindings *bindings, weft_qp qp, const struct weft_mr *region,
	    size_t offset_bytes, size_t length_bytes, uint32_t access, uint64_t *key)
{
	if (access & ~(uint32_t)(RIGHTS | WEFT_ACCESS_VIRTUAL))
		return -EINVAL;
	if (length_bytes == 0 || offset_bytes > region->grant.bytes ||
	    length_bytes > region->grant.bytes - offset_bytes)
		return -ERANGE;
	if (access & RIGHTS & ~region->access)
		return -EACCES;
	if (wf_counter_get(&bindings->made) - wf_counter_get(&bindings->freed) >=
	    bindings->max_count)
		return -EAGAIN;

	struct wf_binding *binding;

	/* The acquire pairs with wf_unbind(): the engine is done with a slot whose key is 0. */
	do
		binding = &bindings->slots[++bindings->last_key & bindings->mask];
	while (bindings->last_key == 0 || wf_grant_key(&binding->grant) != 0);

	wf_count(&bindings->made, 1);
	binding->qp = qp;
	binding->region = region;
	binding->region_key = wf_grant_key(&region->grant);
	publish(&binding->grant, bindings->last_key, region->grant.base + offset_bytes,
		length_bytes, access);
	*key = bindings->last_key;
	return 0;
}

void wf_unbind(struct wf_bindings *bindings, struct wf_binding *binding)
{
	atomic_store_explicit(&binding->grant.key, 0, memory_order_release);
	wf_count(&bindings->freed, 1);
}
