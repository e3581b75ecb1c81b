/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Header prediction for long transfers. Between its first record and its last, a send, a write or
 * a read's result is a run of packets that each need only a copy to the next bytes of one buffer.
 */
#include "ops/bulk.h"

#include "flow/keying.h"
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

/* Packets that each hold one record with this header. */
struct run {
	struct sink sink;
	uint64_t record_header;
	uint32_t body_bytes;
};

/* Can a packet with these records start a run? */
WF_INLINE bool start_run(struct wf_node *node, uint32_t flow_id, const uint8_t *records,
			 uint32_t bytes, struct run *run)
{
	struct wf_record record;

	if (!wf_record_decode(records, records + bytes, &record) || record.body_bytes == 0 ||
	    WF_RECORD_HEADER_BYTES + record.body_bytes != bytes)
		return false;

	const struct wf_qp *qp = wf_qp_of_record(node, flow_id, &record);

	*run = (struct run){.record_header = wf_load64(records), .body_bytes = record.body_bytes};
	return qp != NULL && find_sink(node, qp, record.type, &run->sink) &&
	       (!run->sink.is_shared || record.body_bytes % 8 == 0);
}

/* Land the records of a packet that is as long as the run's first, if they belong to it. */
WF_INLINE bool extend_run(struct run *run, const uint8_t *records)
{
	struct sink *sink = &run->sink;

	if (wf_load64(records) != run->record_header || sink->room_bytes < run->body_bytes)
		return false;
	if (sink->is_shared)
		wf_copy_to_shared(sink->to, records + WF_RECORD_HEADER_BYTES, run->body_bytes);
	else
		memcpy(sink->to, records + WF_RECORD_HEADER_BYTES, run->body_bytes);
	sink->to += run->body_bytes;
	sink->room_bytes -= run->body_bytes;
	*sink->done_bytes += run->body_bytes;
	return true;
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
	const uint32_t flow_id = wf_header_decode(packets->data).flow_id;
	const struct weft_rx_packet *packet = packets;
	struct run run;

	if ((keyed && plain == NULL) ||
	    !start_run(node, flow_id, plain->data + WF_HEADER_BYTES,
		       plain->length_bytes - (uint32_t)WF_HEADER_BYTES, &run))
		return 0;
	for (; packet < packets + count; packet++) {
		if (packet->length_bytes != packets->length_bytes ||
		    !wf_flow_continues(flow, flow_id, flow->rx_seq, packet))
			break;
		plain = plain_text(&node->flows, flow, packet, keyed);
		if (keyed ? plain == NULL : flow->checksummed && !wf_seal_holds(packet))
			break;
		if (!extend_run(&run, plain->data + WF_HEADER_BYTES))
			break;
		if (keyed)
			wf_keyring_accept(&node->flows, flow);
		flow->rx_seq++;
		wf_flow_continue(&node->flows, flow);
	}
	return (unsigned)(packet - packets);
}

static WF_NOINLINE unsigned receive_keyed_run(struct wf_node *node, struct wf_flow *flow,
					      const struct weft_rx_packet *packets, unsigned count)
{
	return receive_run(node, flow, packets, count, true);
}

WF_NOINLINE unsigned wf_run_receive(struct wf_node *node, struct wf_flow *flow,
				    const struct weft_rx_packet *packets, unsigned count)
{
	if (flow->traffic == NULL)
		return 0;
	if (unlikely(flow->traffic->held != NULL))
		return wf_flow_hold_run(&node->flows, flow, packets, count);
	if (flow->checksummed && node->flows.keying != NULL)
		return receive_keyed_run(node, flow, packets, count);
	return receive_run(node, flow, packets, count, false);
}

bool wf_run_next_held(struct wf_node *node, struct wf_flow *flow, struct wf_payload *payload)
{
	struct wf_flow_table *flows = &node->flows;
	struct wf_traffic *traffic = flow->traffic;
	struct run run;

	if (payload->is_held)
		wf_flow_pass(flows, traffic);

	const struct wf_segment *segment = wf_flow_ripe(flows, traffic);

	if (segment != NULL &&
	    start_run(node, wf_flow_id(flows, flow), segment->records, segment->record_bytes, &run))
		while (segment != NULL &&
		       segment->record_bytes == WF_RECORD_HEADER_BYTES + run.body_bytes &&
		       extend_run(&run, segment->records)) {
			wf_flow_pass(flows, traffic);
			segment = wf_flow_ripe(flows, traffic);
		}
	if (segment == NULL)
		return false;
	*payload = (struct wf_payload){segment->records, segment->records + segment->record_bytes,
				       .is_held = true};
	return true;
}
