/* SPDX-License-Identifier: BSD-3-Clause */

/* Cutting long sends and writes into records, and the order that reads impose. */
#include "ops/emit.h"

#include "ops/pack.h"

enum {
	/* Less room than this is not worth a record of its own. */
	MIN_PART_BYTES = 128,
	/* From here on, pointing at the user's buffer beats copying it. */
	MIN_ATTACH_BYTES = 512,
	/* So much is fetched before the driver copies it; after that the CPU sees a stream. */
	PREFETCH_BYTES = 4096,
};

bool wf_may_start_behind(const struct wf_busy *busy)
{
	const struct wf_work *work = busy->cursor;

	if (work->state != WF_WORK_QUEUED)
		return true;
	if (busy->qp->flags & WF_QP_THROTTLED && busy->requests.first != work) {
		const uint16_t oldest = busy->requests.first->number;

		if ((uint16_t)(busy->qp->started - oldest) >=
		    WF_THROTTLE_REQUESTS + (uint16_t)(oldest - busy->restart_number))
			return false;
	}
	if (work->request.op == WEFT_OP_READ)
		return busy->long_reads < WF_MAX_LONG_READS;
	/* An atomic's result would overtake theirs, so it waits for relaxed reads too. */
	return (wf_work_fetches(work) ? busy->long_reads : busy->barriers) == 0;
}

void wf_emit_payload(const struct wf_node *node, struct wf_traffic *traffic,
		     const struct weft_request *request, uint32_t offset, uint32_t bytes)
{
	/* Nothing can follow an attached tail, so the segment has to be nearly full. */
	const uint32_t spare_bytes =
		node->flows.config.mixes_sizes ? bytes / 4 : MIN_PART_BYTES / 2;

	if (bytes >= MIN_ATTACH_BYTES && wf_flow_room(traffic) < spare_bytes) {
		size_t run_bytes;
		const uint8_t *from = wf_locate(request, offset, &run_bytes);

		if (run_bytes >= bytes) {
			traffic->cursor -= bytes;
			if (offset < PREFETCH_BYTES)
				for (uint32_t at = 0; at < bytes; at += WF_CACHE_LINE)
					__builtin_prefetch(from + at);
			wf_flow_attach(traffic, from, bytes);
			return;
		}
	}
	wf_gather(traffic->cursor - bytes, request, offset, bytes);
}

WF_INLINE void advance(struct wf_peer *peer, struct wf_work *work, uint32_t bytes)
{
	work->done_bytes += bytes;
	work->state = WF_WORK_SENDING;
	if (work->done_bytes == work->request.length_bytes)
		wf_await_ack(peer, work);
}

/* Returns false if it has written nothing. A first record is never packed, so it goes empty. */
static WF_NOINLINE bool emit_packed(struct wf_node *node, struct wf_peer *peer,
				    struct wf_work *work, enum wf_record_type type, uint32_t flags)
{
	const struct wf_packable packable = {
		.busy = work->busy,
		.type = WF_RECORD_MORE,
		.left_bytes = work->request.length_bytes - work->done_bytes,
		.request = &work->request,
		.offset = work->done_bytes,
	};
	uint32_t bytes = 0;

	if (work->state == WF_WORK_QUEUED && wf_would_pack(work->busy, packable.left_bytes)) {
		wf_emit_lead(peer, work->busy->qp, work, &work->request, type, flags, 0);
	} else {
		bytes = wf_pack(node, &peer->traffic, &packable);
		if (bytes == 0)
			return false;
	}
	advance(peer, work, bytes);
	return true;
}

bool wf_emit_part(struct wf_node *node, struct wf_peer *peer, struct wf_work *work)
{
	const struct weft_request *request = &work->request;
	const enum wf_record_type type =
		request->op == WEFT_OP_WRITE ? WF_RECORD_WRITE : WF_RECORD_SEND;
	const bool starts = work->state == WF_WORK_QUEUED;
	const uint32_t left = request->length_bytes - work->done_bytes;
	struct wf_traffic *traffic = &peer->traffic;
	struct wf_qp *qp = work->busy->qp;
	uint32_t flags = wf_message_flags(request->op, request->flags) | WF_RECORD_LONG;
	const uint32_t lead = WF_RECORD_HEADER_BYTES + (starts ? wf_lead_bytes(type, flags) : 0);

	if (!wf_flow_reserve(&node->flows, traffic, lead + WF_MIN(left, MIN_PART_BYTES),
			     WF_IN_WINDOW))
		return false;
	if (unlikely(node->compresses) && emit_packed(node, peer, work, type, flags))
		return true;

	const uint32_t room = wf_flow_room(traffic) - lead;
	uint32_t bytes = left;

	/* A write ends each record on a word, so that the target has none to piece together. */
	if (left <= room)
		flags &= ~(uint32_t)WF_RECORD_LONG;
	else if (type == WF_RECORD_WRITE)
		bytes = room - (uint32_t)((request->remote_addr + work->done_bytes + room) % 8);
	else
		bytes = room;

	if (starts)
		wf_emit_lead(peer, qp, work, request, type, flags, bytes);
	else
		traffic->cursor =
			wf_record_encode(traffic->cursor, WF_RECORD_MORE, qp->remote_id, 0, bytes) +
			bytes;
	wf_emit_payload(node, traffic, request, work->done_bytes, bytes);
	advance(peer, work, bytes);
	return true;
}
