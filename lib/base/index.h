/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An intrusive multimap from 64-bit hashes to objects, oldest first. Only the oldest of each hash
 * is in a bucket's chain, so a hash with very many objects slows no other.
 */
#ifndef WF_INDEX_H
#define WF_INDEX_H

#include <stdbool.h>

#include "base/compiler.h"

struct wf_index_link {
	struct wf_index_link *next; /* A circle of those with the same hash. */
	struct wf_index_link *prev;
	struct wf_index_link *chain;
	uint64_t hash;
};

struct wf_index {
	struct wf_index_link **buckets;
	uint32_t mask;
};

bool wf_index_init(struct wf_index *index, uint32_t capacity);
void wf_index_destroy(struct wf_index *index);
void wf_index_add(struct wf_index *index, struct wf_index_link *link, uint64_t hash);
void wf_index_remove(struct wf_index *index, struct wf_index_link *link);
/* The oldest with this hash, or NULL. */
struct wf_index_link *wf_index_first(const struct wf_index *index, uint64_t hash);

#define WF_INDEX_EACH(link, index, hash)                                                   \
	for (struct wf_index_link *first_ = wf_index_first(index, hash), *(link) = first_; \
	     (link) != NULL; (link) = (link)->next != first_ ? (link)->next : NULL)

#endif
