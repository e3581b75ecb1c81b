/* SPDX-License-Identifier: BSD-3-Clause */

/* The bounded memory in which unexpected messages wait. */
#include "ops/scatter.h"
#include "ops/tags.h"

struct wf_stored *wf_stored_create(struct wf_tags *tags, struct wf_busy *queue,
				   const struct wf_envelope *envelope, uint32_t payload_bytes,
				   enum wf_cause *cause)
{
	uint32_t chunks = payload_bytes <= WF_BRIEF_BYTES
				  ? 0
				  : (payload_bytes + WF_CHUNK_BYTES - 1) / WF_CHUNK_BYTES;

	/* A message that needs only its receive can get past a full store once it is announced. */
	if (tags->stored_pool.free == 0 || tags->chunk_pool.free < chunks) {
		*cause = chunks != 0 ? WF_CAUSE_ANNOUNCE : WF_CAUSE_STORE_FULL;
		return NULL;
	}

	struct wf_stored *stored = wf_pool_take(&tags->stored_pool);

	stored->envelope = *envelope;
	stored->queue = queue;
	stored->source = NULL;
	stored->state = WF_STORED_ARRIVING;
	stored->cause = WF_CAUSE_NONE;
	stored->chunks = NULL;
	for (; chunks > 0; chunks--) {
		struct wf_chunk *chunk = wf_pool_take(&tags->chunk_pool);

		chunk->next = stored->chunks;
		stored->chunks = chunk;
	}
	stored->filling = stored->chunks;
	return stored;
}

void wf_stored_write(struct wf_stored *stored, uint32_t offset, const uint8_t *from, uint32_t bytes)
{
	if (stored->chunks == NULL) {
		wf_copy(stored->brief + offset, from, bytes);
		return;
	}
	for (uint32_t done = 0, run; done < bytes; done += run) {
		const uint32_t at = (offset + done) % WF_CHUNK_BYTES;

		run = WF_MIN(bytes - done, WF_CHUNK_BYTES - at);
		memcpy(stored->filling->bytes + at, from + done, run);
		if (at + run == WF_CHUNK_BYTES)
			stored->filling = stored->filling->next;
	}
}

void wf_stored_read(const struct wf_stored *stored, const struct weft_request *to, uint32_t bytes)
{
	const struct wf_chunk *chunk = stored->chunks;

	if (chunk == NULL) {
		wf_scatter(to, 0, stored->brief, bytes);
		return;
	}
	for (uint32_t done = 0; done < bytes; done += WF_CHUNK_BYTES, chunk = chunk->next)
		wf_scatter(to, done, chunk->bytes, WF_MIN(bytes - done, WF_CHUNK_BYTES));
}

void wf_stored_free(struct wf_tags *tags, struct wf_stored *stored)
{
	if (stored->state == WF_STORED_WAITING)
		wf_match_unstore(tags, stored);
	if (stored->state != WF_STORED_ARRIVING)
		wf_list_remove(&stored->queue->stored, &stored->in_queue);
	if (stored->source != NULL)
		wf_list_remove(&stored->source->announced, &stored->in_source);
	while (stored->chunks != NULL) {
		struct wf_chunk *chunk = stored->chunks;

		stored->chunks = chunk->next;
		wf_pool_give(&tags->chunk_pool, chunk);
	}
	stored->state = WF_STORED_FREE;
	stored->generation++;
	wf_pool_give(&tags->stored_pool, stored);
	if (tags->stored_pool.free > tags->stored_pool.capacity / 2)
		tags->said_full = false;
}

void wf_tags_settle(struct wf_node *node, const struct wf_qp *qp)
{
	const struct wf_busy *busy = wf_busy_of(node, qp);
	unsigned spent = 0;

	if (busy->tagged.first == NULL && busy->stored.first == NULL &&
	    busy->announced.first == NULL)
		spent |= WF_HOLD_MATCHING;
	if (busy->parked.first == NULL && busy->pushing.first == NULL &&
	    busy->pulling.first == NULL && busy->pulled == 0)
		spent |= WF_HOLD_RENDEZVOUS;
	wf_busy_unhold(node, qp, spent);
}
