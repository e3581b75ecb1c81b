/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Header prediction for long transfers. Between its first record and its last, a send, a write or
 * a read's result is a run of packets that each need only a copy to the next bytes of one buffer.
 */
#include "flow/keying.h"
#include "ops/ops.h"
#include "ops/tags.h"
#include "ops/target.h"

/* Where a run's payload goes. */
struct sink {
	uint8_t *to;
	size_t room_bytes; /* Short of the transfer's last byte, which has more to do. */
	uint32_t *done_bytes;
	bool is_shared;
};

static bool sink_into(struct sink *sink, const struct weft_request *request, size_t offset,
		      uint32_t *done_bytes, uint32_t total_bytes)
{
	if (*done_bytes >= total_bytes)
		return false;
	sink->to = wf_locate(request, offset + *done_bytes, &sink->room_bytes);
	sink->room_bytes = WF_MIN(sink->room_bytes, total_bytes - *done_bytes - 1);
	sink->done_bytes = done_bytes;
	return true;
}

static bool find_sink(struct wf_node *node, const struct wf_qp *qp, unsigned type,
		      struct sink *sink)
{
	struct wf_busy *busy = wf_busy_of(node, qp);
	struct wf_inbound *inbound = &busy->inbound;

	if (type == WF_RECORD_RESULT && busy->awaiting.first != NULL) {
		struct wf_work *work = wf_work_at(busy->awaiting.first);

		return work->is_long && sink_into(sink, &work->request, 0, &work->done_bytes,
						  work->request.length_bytes);
	}
	if (type == WF_RECORD_PUSH && busy->pulling.first != busy->to_pull) {
		struct wf_work *receive = busy->pulling.first;

		return sink_into(sink, &receive->request, 0, &receive->done_bytes,
				 wf_pull_bytes(receive));
	}
	if (type != WF_RECORD_MORE || !(qp->flags & WF_QP_RECEIVING) || inbound->stored != NULL)
		return false;
	if (inbound->receive != NULL)
		return sink_into(sink, &inbound->receive->request, inbound->addr,
				 &inbound->done_bytes, wf_inbound_kept_bytes(inbound));

	const uint32_t left = inbound->total_bytes - inbound->done_bytes;

	sink->room_bytes = left - 1;
	sink->done_bytes = &inbound->done_bytes;
	sink->is_shared = true;
	return wf_grant_check(wf_qp_grant(node, qp, inbound->key),
			      inbound->addr + inbound->done_bytes, left, WEFT_ACCESS_WRITE,
			      &sink->to) == WF_CAUSE_NONE &&
	       (uintptr_t)sink->to % 8 == 0;
}

/* The packet's one record, if it has just one. */
WF_INLINE bool sole_record(const struct weft_rx_packet *packet, struct wf_record *record)
{
	const uint8_t *end = packet->data + packet->length_bytes;

	return packet->length_bytes > WF_HEADER_BYTES &&
	       wf_record_decode(packet->data + WF_HEADER_BYTES, end, record) &&
	       record->body + record->body_bytes == end;
}

/* The packet's plain text, or NULL. On a keyed flow that is a copy, good until the next. */
WF_INLINE const struct weft_rx_packet *plain_text(struct wf_flow_table *flows,
						  const struct wf_flow *flow,
						  const struct weft_rx_packet *packet, bool keyed)
{
	if (!keyed)
		return packet;
	return wf_keyring_open(flows, flow, packet) == NULL ? &flows->keying->opened : NULL;
}

WF_INLINE unsigned receive_run(struct wf_node *node, struct wf_flow *flow,
			       const struct weft_rx_packet *packets, unsigned count, bool keyed)
{
	const struct weft_rx_packet *plain = plain_text(&node->flows, flow, packets, keyed);
	struct sink sink = {0};
	struct wf_record first;

	if ((keyed && plain == NULL) || !sole_record(plain, &first))
		return 0;

	const uint32_t flow_id = wf_header_decode(packets->data).flow_id;
	const uint64_t record_header = wf_load64(plain->data + WF_HEADER_BYTES);
	const struct wf_qp *qp = wf_qp_of_record(node, flow_id, &first);
	const uint32_t bytes = first.body_bytes;

	if (qp == NULL || bytes == 0 || !find_sink(node, qp, first.type, &sink) ||
	    (sink.is_shared && bytes % 8 != 0))
		return 0;

	const struct weft_rx_packet *packet = packets;

	for (; packet < packets + count && sink.room_bytes >= bytes; packet++) {
		if (packet->length_bytes != packets->length_bytes ||
		    !wf_flow_continues(flow, flow_id, packet))
			break;
		plain = plain_text(&node->flows, flow, packet, keyed);
		if (keyed ? plain == NULL : flow->checksummed && !wf_seal_holds(packet))
			break;

		const uint8_t *record = plain->data + WF_HEADER_BYTES;

		if (wf_load64(record) != record_header)
			break;
		if (keyed)
			wf_keyring_accept(&node->flows, flow);
		wf_flow_continue(&node->flows, flow);
		if (sink.is_shared)
			wf_copy_to_shared(sink.to, record + WF_RECORD_HEADER_BYTES, bytes);
		else
			memcpy(sink.to, record + WF_RECORD_HEADER_BYTES, bytes);
		sink.to += bytes;
		sink.room_bytes -= bytes;
	}
	*sink.done_bytes += (uint32_t)(packet - packets) * bytes;
	return (unsigned)(packet - packets);
}

static WF_NOINLINE unsigned receive_keyed_run(struct wf_node *node, struct wf_flow *flow,
					      const struct weft_rx_packet *packets, unsigned count)
{
	return receive_run(node, flow, packets, count, true);
}

unsigned wf_node_receive_run(struct wf_node *node, const struct weft_rx_packet *packets,
			     unsigned count)
{
	struct wf_flow *flow = wf_flow_match(&node->flows, packets);

	if (flow == NULL || flow->traffic == NULL || flow->traffic->held != NULL)
		return 0;
	if (flow->checksummed && node->flows.keying != NULL)
		return receive_keyed_run(node, flow, packets, count);
	return receive_run(node, flow, packets, count, false);
}
