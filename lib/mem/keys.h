/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Keys, and what they grant. A context's regions have 64-bit keys; a channel binds 32-bit keys to
 * parts of them. Either kind is its own index: its low bits pick a slot, which holds all of it.
 */
#ifndef WF_KEYS_H
#define WF_KEYS_H

#include <stdbool.h>

#include "base/counter.h"
#include "base/siphash.h"
#include "weft.h"
#include "wire/cause.h"

/* Its owner fills it in and then releases key; engines acquire key and then read the rest. */
struct wf_grant {
	_Atomic uint64_t key; /* 0 if it grants nothing. */
	uint8_t *base;
	uint64_t first_addr; /* How peers address base. */
	uint64_t bytes;
	uint32_t rights; /* enum weft_access */
};

struct weft_mr {
	struct wf_grant grant;
	struct weft_context *ctx; /* NULL while the slot is free. */
	uint32_t access;          /* As registered: what bound keys may grant. */
};

/* Changed under the context's lock; engines only look keys up. */
struct wf_regions {
	struct weft_mr *slots;
	uint32_t mask;
	uint32_t count;
	uint32_t max_count;
	uint64_t serial;
	struct wf_secret secret;
};

struct wf_binding {
	struct wf_grant grant;
	weft_qp qp;
	const struct weft_mr *region;
	uint64_t region_key; /* The binding dies with it. */
};

/* The channel's thread fills free slots, and its engine frees them. */
struct wf_bindings {
	struct wf_binding *slots;
	uint32_t mask;
	uint32_t max_count;
	uint32_t last_key;
	struct wf_counter made;  /* By the channel's thread. */
	struct wf_counter freed; /* By the engine. */
};

bool wf_regions_init(struct wf_regions *regions, uint32_t max_count,
		     const struct wf_secret *secret);
void wf_regions_destroy(struct wf_regions *regions);
/* Returns NULL at max_count. */
struct weft_mr *wf_region_add(struct wf_regions *regions, struct weft_context *ctx,
			      const struct weft_mr_attr *attr);
/* No engine that starts a poll after this finds the key. */
void wf_region_revoke(struct weft_mr *region);
/* Once every poll that began before the key was revoked has ended. */
void wf_region_remove(struct wf_regions *regions, struct weft_mr *region);

bool wf_bindings_init(struct wf_bindings *bindings, uint32_t max_count);
void wf_bindings_destroy(struct wf_bindings *bindings);
/* As weft_bind(). */
int wf_bind(struct wf_bindings *bindings, weft_qp qp, const struct weft_mr *region,
	    size_t offset_bytes, size_t length_bytes, uint32_t access, uint64_t *key);
void wf_unbind(struct wf_bindings *bindings, struct wf_binding *binding);

WF_INLINE uint64_t wf_grant_key(const struct wf_grant *grant)
{
	return atomic_load_explicit(&grant->key, memory_order_acquire);
}

WF_INLINE bool wf_key_is_bound(uint64_t key)
{
	return key <= UINT32_MAX;
}

WF_INLINE const struct wf_grant *wf_region_find(const struct wf_regions *regions, uint64_t key)
{
	const struct wf_grant *grant = &regions->slots[key & regions->mask].grant;

	return wf_grant_key(grant) == key ? grant : NULL;
}

WF_INLINE bool wf_binding_has_region(const struct wf_binding *binding)
{
	return wf_grant_key(&binding->region->grant) == binding->region_key;
}

WF_INLINE struct wf_binding *wf_binding_find(const struct wf_bindings *bindings, weft_qp qp,
					     uint64_t key)
{
	struct wf_binding *binding = &bindings->slots[key & bindings->mask];

	if (key == 0 || wf_grant_key(&binding->grant) != key)
		return NULL;
	return binding->qp == qp && wf_binding_has_region(binding) ? binding : NULL;
}

/* Find where a peer's range lies, if the grant, which may be NULL, gives it with this right. */
WF_INLINE enum wf_cause wf_grant_check(const struct wf_grant *grant, uint64_t addr, uint64_t bytes,
				       enum weft_access right, uint8_t **where)
{
	if (unlikely(grant == NULL))
		return WF_CAUSE_BAD_KEY;
	if (unlikely(!(grant->rights & right)))
		return WF_CAUSE_BAD_RIGHT;

	const uint64_t offset = addr - grant->first_addr;

	if (unlikely(offset > grant->bytes || bytes > grant->bytes - offset))
		return WF_CAUSE_BAD_RANGE;
	*where = grant->base + offset;
	return WF_CAUSE_NONE;
}

#endif
