/* SPDX-License-Identifier: BSD-3-Clause */

/* Serving long reads and pulls: their bytes are taken a record at a time, as the window opens. */
#include "ops/close.h"
#include "ops/pack.h"
#include "ops/tags.h"
#include "ops/target.h"

/* Less room than this is not worth a record of its own. */
enum {
	MIN_RESULT_BYTES = 128
};

void wf_stream_append(struct wf_node *node, struct wf_peer *peer, struct wf_qp *qp,
		      struct wf_stream *stream)
{
	struct wf_busy *busy = wf_busy_hold(node, qp, WF_HOLD_STREAMS);

	if (busy->streams == NULL) {
		busy->streams = stream;
		wf_list_append(&peer->streaming, &busy->streaming);
	} else {
		busy->last_stream->next = stream;
	}
	busy->last_stream = stream;
}

void wf_stream_start(struct wf_node *node, struct wf_peer *peer, struct wf_qp *qp, uint64_t key,
		     uint64_t addr, uint32_t bytes)
{
	if (!wf_pool_may_share(&node->stream_pool, peer->streams)) {
		wf_refuse(node, qp, WF_CAUSE_WAIT, WF_QP_OWES_RESUME);
		return;
	}

	struct wf_stream *stream = wf_pool_take(&node->stream_pool);

	*stream = (struct wf_stream){.key = key, .addr = addr, .left_bytes = bytes};
	wf_stream_append(node, peer, qp, stream);
	peer->streams++;
	qp->executed++;
}

static void end_first(struct wf_node *node, struct wf_peer *peer, struct wf_busy *busy)
{
	struct wf_stream *stream = busy->streams;

	busy->streams = stream->next;
	if (stream->key != 0) {
		wf_pool_give(&node->stream_pool, stream);
		peer->streams--;
	}
	if (busy->streams == NULL) {
		wf_list_remove(&peer->streaming, &busy->streaming);
		wf_peer_unstall(node, peer);
		wf_busy_unhold(node, busy->qp, WF_HOLD_STREAMS);
	}
}

/* Write a read's next record, for which there is room. Returns how many bytes that settles. */
static uint32_t emit_result(struct wf_node *node, struct wf_traffic *traffic,
			    const struct wf_qp *qp, const struct wf_stream *stream)
{
	const uint32_t room = wf_flow_room(traffic) - WF_RECORD_HEADER_BYTES;
	uint32_t bytes = stream->left_bytes;
	uint8_t *from;
	const enum wf_cause cause = wf_grant_check(wf_qp_grant(node, qp, stream->key), stream->addr,
						   bytes, WEFT_ACCESS_READ, &from);

	if (unlikely(cause != WF_CAUSE_NONE)) {
		traffic->cursor =
			wf_record_encode(traffic->cursor, WF_RECORD_RESULT_FAILED, qp->remote_id,
					 cause << WF_RECORD_DETAIL_SHIFT, 0);
		return bytes;
	}
	if (unlikely(node->compresses)) {
		const uint32_t packed = wf_pack(node, traffic,
						&(struct wf_packable){
							.busy = wf_busy_of(node, qp),
							.type = WF_RECORD_RESULT,
							.left_bytes = bytes,
							.shared = from,
						});

		if (packed != 0)
			return packed;
	}
	/* End on a word, so that none is taken in two steps. */
	if (bytes > room)
		bytes = room - (uint32_t)((uintptr_t)(from + room) % 8);

	uint8_t *to = wf_record_encode(traffic->cursor, WF_RECORD_RESULT, qp->remote_id, 0, bytes);

	wf_copy_from_shared(to, from, bytes);
	traffic->cursor = to + bytes;
	return bytes;
}

bool wf_stream_emit(struct wf_node *node, struct wf_peer *peer)
{
	struct wf_busy *busy = WF_CONTAINER_OF(peer->streaming.first, struct wf_busy, streaming);
	struct wf_traffic *traffic = &peer->traffic;
	struct wf_stream *stream = busy->streams;
	struct wf_qp *qp = busy->qp;

	if (!wf_flow_reserve(&node->flows, traffic,
			     WF_RECORD_HEADER_BYTES + WF_MIN(stream->left_bytes, MIN_RESULT_BYTES),
			     WF_IN_WINDOW))
		return false;

	const uint32_t bytes = stream->key != 0 ? emit_result(node, traffic, qp, stream)
						: wf_push_emit(node, traffic, qp, stream);

	stream->addr += bytes;
	stream->left_bytes -= bytes;
	if (busy->streaming.next != NULL) {
		wf_list_remove(&peer->streaming, &busy->streaming);
		wf_list_append(&peer->streaming, &busy->streaming);
	}
	if (stream->left_bytes == 0) {
		end_first(node, peer, busy);
		wf_drain_check(node, qp);
	}
	return true;
}

void wf_streams_end(struct wf_node *node, struct wf_qp *qp)
{
	while (wf_busy_of(node, qp)->streams != NULL)
		end_first(node, wf_peer_of(node, qp), wf_busy_of(node, qp));
}
