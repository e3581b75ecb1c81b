/* SPDX-License-Identifier: BSD-3-Clause */

/* The multimap's buckets and circles. */
#include "base/index.h"

#include "base/pool.h"

static size_t bucket_bytes(const struct wf_index *index)
{
	return ((size_t)index->mask + 1) * sizeof(struct wf_index_link *);
}

bool wf_index_init(struct wf_index *index, uint32_t capacity)
{
	index->mask = wf_power_of_two(capacity) - 1;
	index->buckets = wf_reserve(bucket_bytes(index));
	return index->buckets != NULL;
}

void wf_index_destroy(struct wf_index *index)
{
	wf_unreserve(index->buckets, bucket_bytes(index));
}

/* What points to the oldest with this hash; or the end of its bucket's chain. */
static struct wf_index_link **place_of(const struct wf_index *index, uint64_t hash)
{
	struct wf_index_link **place = &index->buckets[hash & index->mask];

	while (*place != NULL && (*place)->hash != hash)
		place = &(*place)->chain;
	return place;
}

struct wf_index_link *wf_index_first(const struct wf_index *index, uint64_t hash)
{
	return *place_of(index, hash);
}

void wf_index_add(struct wf_index *index, struct wf_index_link *link, uint64_t hash)
{
	struct wf_index_link **place = place_of(index, hash);
	struct wf_index_link *oldest = *place;

	*link = (struct wf_index_link){.next = link, .prev = link, .hash = hash};
	if (oldest == NULL) {
		*place = link;
		return;
	}
	link->next = oldest;
	link->prev = oldest->prev;
	link->prev->next = link;
	oldest->prev = link;
}

void wf_index_remove(struct wf_index *index, struct wf_index_link *link)
{
	struct wf_index_link **place = place_of(index, link->hash);

	link->prev->next = link->next;
	link->next->prev = link->prev;
	if (*place != link)
		return;
	link->next->chain = link->chain;
	*place = link->next != link ? link->next : link->chain;
}
