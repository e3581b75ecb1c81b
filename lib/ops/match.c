/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Matching tagged messages with receives in constant time. Mostly the oldest of one kind matches
 * the newest of the other, so nothing is indexed until that has failed. Programs use few
 * combinations of an ignore mask and a source, so each then gets a pattern: receives are indexed
 * under their own, and waiting messages under all. Serial numbers keep the order across patterns.
 */
#include "ops/tags.h"

struct wf_tags *wf_tags_create(const struct wf_client *client, const struct weft_channel_attr *attr,
			       const struct wf_secret *secret)
{
	struct wf_tags *tags = wf_reserve(sizeof(*tags));

	if (tags == NULL)
		return NULL;
	for (uint64_t i = 0; i < WF_COUNT_OF(tags->salt); i++)
		tags->salt[i] = wf_siphash(secret, (const uint64_t[]){client->channel_bits, i}, 2);
	tags->works = (struct wf_work *)client->works.base;
	tags->posted_bytes = ((size_t)client->works.capacity + 1) * sizeof(*tags->posted);
	tags->posted = wf_reserve(tags->posted_bytes);
	if (tags->posted != NULL && wf_index_init(&tags->posted_index, attr->receive_depth) &&
	    wf_index_init(&tags->stored_index, attr->max_unexpected) &&
	    wf_pool_init(&tags->stored_pool, attr->max_unexpected, sizeof(struct wf_stored)) &&
	    wf_pool_init(&tags->chunk_pool, attr->max_unexpected_kib, sizeof(struct wf_chunk)) &&
	    wf_pool_init(&tags->parked_pool, attr->request_depth, sizeof(struct wf_parked)))
		return tags;
	wf_tags_destroy(tags);
	return NULL;
}

void wf_tags_destroy(struct wf_tags *tags)
{
	if (tags == NULL)
		return;
	wf_pool_destroy(&tags->parked_pool);
	wf_pool_destroy(&tags->chunk_pool);
	wf_pool_destroy(&tags->stored_pool);
	wf_index_destroy(&tags->stored_index);
	wf_index_destroy(&tags->posted_index);
	wf_unreserve(tags->posted, tags->posted_bytes);
	wf_unreserve(tags, sizeof(*tags));
}

static uint64_t fold(uint64_t a, uint64_t b)
{
	__extension__ const unsigned __int128 product = (unsigned __int128)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Salted, since peers choose the tags. It is never 0, which stands for having no pattern. */
static uint64_t hash_of(const struct wf_tags *tags, uint32_t slot, const struct wf_busy *queue,
			uint64_t tag, const void *source)
{
	const struct wf_pattern *pattern = &tags->patterns[slot];
	const uint64_t who = ((uintptr_t)queue + slot) * UINT64_C(0x9e3779b97f4a7c15) +
			     (pattern->by_source ? (uintptr_t)source : 0);

	return fold(fold((tag & ~pattern->ignore) ^ tags->salt[0], who ^ tags->salt[1]),
		    tags->salt[0] | 1) |
	       UINT64_C(1) << 63;
}

static uint64_t hash_of_message(const struct wf_tags *tags, uint32_t slot,
				const struct wf_envelope *envelope)
{
	return hash_of(tags, slot, envelope->queue, envelope->tag, envelope->context);
}

static uint64_t hash_of_receive(const struct wf_tags *tags, uint32_t slot,
				const struct wf_work *receive)
{
	return hash_of(tags, slot, receive->busy, receive->request.tag, receive->request.from);
}

WF_INLINE bool matches(const struct wf_work *receive, const struct wf_envelope *envelope)
{
	const struct weft_request *request = &receive->request;

	return receive->busy == envelope->queue &&
	       ((request->tag ^ envelope->tag) & ~request->ignore) == 0 &&
	       (request->from == NULL || request->from == envelope->context);
}

/* A slot for a new pattern: an unused one, or the stalest without receives; else WF_PATTERNS. */
static uint32_t spare_slot(const struct wf_tags *tags)
{
	uint32_t best = tags->pattern_count;

	for (uint32_t slot = 0; tags->pattern_count == WF_PATTERNS && slot < WF_PATTERNS; slot++)
		if (tags->patterns[slot].receives == 0 &&
		    (best == WF_PATTERNS ||
		     tags->patterns[slot].last_use < tags->patterns[best].last_use))
			best = slot;
	return best;
}

/* Indexing the waiting messages under a new pattern costs about what one search of them would. */
static void adopt(struct wf_tags *tags, uint32_t slot, const struct weft_request *request)
{
	const bool replaces = slot < tags->pattern_count;

	tags->pattern_count += !replaces;
	tags->patterns[slot] =
		(struct wf_pattern){.ignore = request->ignore, .by_source = request->from != NULL};
	for (struct wf_link *link = tags->waiting.first; replaces && link != NULL;
	     link = link->next)
		wf_index_remove(&tags->stored_index,
				&WF_CONTAINER_OF(link, struct wf_stored, in_channel)->links[slot]);
	for (struct wf_link *link = tags->waiting.first; link != NULL; link = link->next) {
		struct wf_stored *stored = WF_CONTAINER_OF(link, struct wf_stored, in_channel);

		wf_index_add(&tags->stored_index, &stored->links[slot],
			     hash_of_message(tags, slot, &stored->envelope));
	}
}

/* The slot of a request's pattern, or WF_PATTERNS if all are taken. */
static uint32_t pattern_for(struct wf_tags *tags, const struct weft_request *request)
{
	uint32_t slot = 0;

	while (slot < tags->pattern_count &&
	       (tags->patterns[slot].ignore != request->ignore ||
		tags->patterns[slot].by_source != (request->from != NULL)))
		slot++;
	if (slot == tags->pattern_count) {
		slot = spare_slot(tags);
		if (slot == WF_PATTERNS)
			return slot;
		adopt(tags, slot, request);
	}
	tags->patterns[slot].last_use = ++tags->serial;
	return slot;
}

static uint32_t *receives_with(struct wf_tags *tags, uint32_t slot)
{
	return slot < WF_PATTERNS ? &tags->patterns[slot].receives : &tags->patternless;
}

static void index_receive(struct wf_tags *tags, struct wf_work *receive)
{
	struct wf_posted *posted = &tags->posted[receive - tags->works];
	const uint32_t slot = pattern_for(tags, &receive->request);

	receive->seq = ++tags->serial;
	posted->pattern = slot;
	++*receives_with(tags, slot);
	wf_index_add(&tags->posted_index, &posted->link,
		     slot < WF_PATTERNS ? hash_of_receive(tags, slot, receive) : 0);
}

/* A posted receive has no serial until it is indexed. Those without are the newest of a queue. */
static void index_receives(struct wf_tags *tags, const struct wf_busy *queue)
{
	struct wf_link *oldest = NULL;

	for (struct wf_link *link = queue->tagged.last; link != NULL && wf_work_at(link)->seq == 0;
	     link = link->prev)
		oldest = link;
	for (struct wf_link *link = oldest; link != NULL; link = link->next)
		index_receive(tags, wf_work_at(link));
}

static WF_NOINLINE void unindex_receive(struct wf_tags *tags, const struct wf_work *receive)
{
	struct wf_posted *posted = &tags->posted[receive - tags->works];

	--*receives_with(tags, posted->pattern);
	wf_index_remove(&tags->posted_index, &posted->link);
}

WF_LINK_INLINE void wf_match_post(struct wf_busy *queue, struct wf_work *receive)
{
	receive->seq = 0;
	wf_list_append(&queue->tagged, &receive->link);
}

WF_LINK_INLINE void wf_match_unpost(struct wf_busy *queue, const struct wf_work *receive)
{
	if (receive->seq != 0)
		unindex_receive(queue->client->tags, receive);
	wf_list_remove(&queue->tagged, &receive->link);
}

void wf_match_store(struct wf_tags *tags, struct wf_stored *stored)
{
	wf_list_append(&tags->waiting, &stored->in_channel);
	for (uint32_t slot = 0; slot < tags->pattern_count; slot++)
		wf_index_add(&tags->stored_index, &stored->links[slot],
			     hash_of_message(tags, slot, &stored->envelope));
}

void wf_match_unstore(struct wf_tags *tags, struct wf_stored *stored)
{
	wf_list_remove(&tags->waiting, &stored->in_channel);
	for (uint32_t slot = 0; slot < tags->pattern_count; slot++)
		wf_index_remove(&tags->stored_index, &stored->links[slot]);
}

/* The older of best, which may be NULL, and the oldest receive with this hash that matches. */
static struct wf_work *improve(const struct wf_tags *tags, struct wf_work *best, uint64_t hash,
			       const struct wf_envelope *envelope)
{
	WF_INDEX_EACH (link, &tags->posted_index, hash) {
		struct wf_work *receive =
			&tags->works[WF_CONTAINER_OF(link, struct wf_posted, link) - tags->posted];

		if (matches(receive, envelope))
			return best == NULL || receive->seq < best->seq ? receive : best;
	}
	return best;
}

static WF_NOINLINE struct wf_work *look_up_receive(const struct wf_envelope *envelope)
{
	struct wf_tags *tags = envelope->queue->client->tags;
	struct wf_work *best = NULL;

	index_receives(tags, envelope->queue);
	for (uint32_t slot = 0; slot < tags->pattern_count; slot++)
		if (tags->patterns[slot].receives != 0)
			best = improve(tags, best, hash_of_message(tags, slot, envelope), envelope);
	return tags->patternless != 0 ? improve(tags, best, 0, envelope) : best;
}

WF_LINK_INLINE struct wf_work *wf_match_receive(const struct wf_envelope *envelope)
{
	struct wf_link *oldest = envelope->queue->tagged.first;

	if (oldest == NULL)
		return NULL;
	return matches(wf_work_at(oldest), envelope) ? wf_work_at(oldest)
						     : look_up_receive(envelope);
}

/* The oldest that matches among so many of the oldest messages of a receive's queue. */
static struct wf_stored *search(const struct wf_work *receive, size_t count)
{
	for (struct wf_link *link = receive->busy->stored.first; link != NULL && count-- > 0;
	     link = link->next) {
		struct wf_stored *stored = WF_CONTAINER_OF(link, struct wf_stored, in_queue);

		if (stored->state == WF_STORED_WAITING && matches(receive, &stored->envelope))
			return stored;
	}
	return NULL;
}

struct wf_stored *wf_match_message(struct wf_tags *tags, const struct wf_work *receive)
{
	struct wf_stored *oldest = search(receive, 1);

	if (oldest != NULL || receive->busy->stored.first == NULL)
		return oldest;

	const uint32_t slot = pattern_for(tags, &receive->request);

	if (slot == WF_PATTERNS)
		return search(receive, SIZE_MAX);
	WF_INDEX_EACH (link, &tags->stored_index, hash_of_receive(tags, slot, receive)) {
		struct wf_stored *stored = WF_CONTAINER_OF(link - slot, struct wf_stored, links);

		if (matches(receive, &stored->envelope))
			return stored;
	}
	return NULL;
}
