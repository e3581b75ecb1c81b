/* SPDX-License-Identifier: BSD-3-Clause */

/* Compressing records when that pays, and expanding them. */
#include "ops/pack.h"

#include "mem/copy.h"
#include "ops/scatter.h"

enum {
	/* A block has to save this part of its bytes. */
	LEAST_SAVING = 8,
	/* A first try offers this many times the room. */
	FIRST_REACH = 4,
	/* Each try that fails doubles the records that go untried, up to 2 to this power. */
	MAX_FAILURES = 10,
};

/* Another QP's history would hold back this one's data, and show in the lengths of its packets. */
static struct wf_packing *packing_of(struct wf_busy *busy)
{
	if (busy->packing.qp != busy->qp || busy->packing.generation != busy->qp->generation)
		busy->packing =
			(struct wf_packing){.qp = busy->qp, .generation = busy->qp->generation};
	return &busy->packing;
}

bool wf_would_pack(struct wf_busy *busy, uint32_t left_bytes)
{
	return packing_of(busy)->skips == 0 && left_bytes > WF_SHORT_READ_BYTES;
}

/* The codec gets a copy, since it reads bytes more than once and the application may be writing. */
static uint32_t stage(uint8_t *block, const struct wf_packable *packable, uint32_t room_bytes)
{
	const uint32_t reach_bytes =
		WF_MAX(packable->busy->packing.reach_bytes, FIRST_REACH * room_bytes);
	const uint32_t bytes =
		WF_MIN(WF_MIN(reach_bytes, WF_MAX_BLOCK_BYTES), packable->left_bytes);

	if (packable->request != NULL)
		wf_gather(block, packable->request, packable->offset, bytes);
	else
		wf_copy_from_shared(block, packable->shared, bytes);
	return bytes;
}

/* Short of the end, a record stops on a word of the remote memory, as any other does. */
static uint32_t excess_of(const struct wf_packable *packable, uint32_t bytes)
{
	const uint64_t start = packable->request != NULL
				       ? packable->request->remote_addr + packable->offset
				       : (uintptr_t)packable->shared;

	return bytes < packable->left_bytes ? (start + bytes) % 8 : 0;
}

uint32_t wf_pack(struct wf_node *node, struct wf_traffic *traffic,
		 const struct wf_packable *packable)
{
	struct wf_packing *packing = packing_of(packable->busy);

	if (!wf_would_pack(packable->busy, packable->left_bytes)) {
		packing->skips -= packing->skips != 0;
		return 0;
	}

	const uint32_t room = wf_flow_room(traffic) - WF_RECORD_HEADER_BYTES;
	uint8_t *body = traffic->cursor + WF_RECORD_HEADER_BYTES;
	uint32_t bytes = stage(node->block, packable, room);
	const uint32_t body_bytes = node->codec->pack(node->block, &bytes, body, room);
	const uint32_t excess = excess_of(packable, bytes);

	if (body_bytes + excess >= bytes - bytes / LEAST_SAVING) {
		packing->skips = (uint16_t)(1U << packing->failures);
		packing->failures += packing->failures < MAX_FAILURES;
		packing->reach_bytes = 0;
		return 0;
	}
	packing->failures = 0;
	packing->reach_bytes = 2 * bytes;
	wf_record_encode(traffic->cursor, WF_RECORD_PACKED, packable->busy->qp->remote_id,
			 excess | packable->type << WF_RECORD_DETAIL_SHIFT, body_bytes);
	traffic->cursor = body + body_bytes;
	/* A packet of many full blocks would keep both engines from their other flows. */
	if (bytes == WF_MAX_BLOCK_BYTES)
		traffic->limit = traffic->cursor;
	wf_count(&node->flows.stats.tx_saved_bytes, bytes - excess - body_bytes);
	return bytes - excess;
}

bool wf_unpack(const struct wf_node *node, struct wf_record *record)
{
	const uint32_t type = wf_record_detail(record);
	const uint32_t excess = record->flags & WF_RECORD_EXCESS;

	if (type != WF_RECORD_MORE && type != WF_RECORD_RESULT && type != WF_RECORD_PUSH)
		return false;

	const uint32_t bytes = node->codec->expand(record->body, record->body_bytes, node->block,
						   WF_MAX_BLOCK_BYTES);

	if (bytes <= excess)
		return false;
	*record = (struct wf_record){
		.body = node->block,
		.body_bytes = bytes - excess,
		.qp_id = record->qp_id,
		.type = (uint8_t)type,
	};
	return true;
}
