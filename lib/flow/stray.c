/* SPDX-License-Identifier: BSD-3-Clause */

/* Sorting the packets that match no established flow, and what they tell of flows that are lost. */
#include "flow/meeting.h"
#include "transform/seal.h"

/* Does this header repeat what the flow puts in its own, which nobody off the path can guess? */
static bool quotes(const struct wf_flow *flow, const struct wf_header *header)
{
	return flow != NULL && flow->state != WF_FLOW_CONNECTING &&
	       header->flow_id == flow->remote_id && header->tag == flow->tx_tag;
}

/* Nothing that lacks a tag ends a keyed flow, unless this end is leaving it anyway. */
static bool needs_proof(const struct wf_flow_table *table, const struct wf_flow *flow)
{
	return table->keying != NULL && flow->state == WF_FLOW_ESTABLISHED;
}

static void on_reset(struct wf_flow_table *table, struct wf_flow *flow,
		     const struct wf_header *header)
{
	if (!quotes(flow, header))
		wf_count(&table->stats.drops_stale, 1);
	else if (needs_proof(table, flow))
		wf_caller_doubt(table, flow);
	else
		wf_flow_fail(table, flow, WF_CAUSE_PEER_RESET);
}

/* One of this end's packets has come back, perhaps cut short, from a port that is closed. */
static void on_bounce(struct wf_flow_table *table, struct wf_flow *flow,
		      const struct weft_rx_packet *packet)
{
	uint8_t start[WF_HANDSHAKE_BYTES] = {0};

	memcpy(start, packet->data, WF_MIN(packet->length_bytes, sizeof(start)));

	const struct wf_header header = wf_header_decode(start);

	if (header.type < WF_PACKET_HELLO && quotes(flow, &header) && !needs_proof(table, flow))
		wf_flow_fail(table, flow, WF_CAUSE_PEER_GONE);
	else if (flow != NULL && flow->state == WF_FLOW_CONNECTING &&
		 wf_handshake_decode(start).nonce == flow->nonce)
		wf_flow_fail(table, flow, WF_CAUSE_PORT_CLOSED);
}

/* A packet of a flow that this end doesn't have, or not yet, or not for much longer. */
static void on_orphan(struct wf_flow_table *table, struct wf_flow *flow,
		      const struct weft_address *from, const struct wf_header *header)
{
	const bool same_id = flow != NULL && header->flow_id == wf_flow_id(table, flow);

	wf_count(&table->stats.drops_stale, 1);
	/* It may have overtaken the WELCOME. */
	if (same_id && flow->state == WF_FLOW_CONNECTING)
		return;
	/* A reset could overtake the goodbye, and with it the last acknowledgement. */
	if (same_id && flow->state == WF_FLOW_LEAVING && header->type != WF_PACKET_GOODBYE)
		return;
	wf_handshake_reset(table, from, header);
}

void wf_flow_receive_stray(struct wf_flow_table *table, const struct weft_rx_packet *packet,
			   const struct weft_address *from)
{
	struct wf_flow *flow = wf_flow_find(table, from);

	if (packet->flags & WEFT_PACKET_BOUNCED) {
		on_bounce(table, flow, packet);
		return;
	}
	if (packet->length_bytes < WF_HEADER_BYTES) {
		wf_count(&table->stats.drops_malformed, 1);
		return;
	}

	const struct wf_header header = wf_header_decode(packet->data);
	const bool may_lack_crc = header.type < WF_PACKET_HELLO &&
				  (table->keying != NULL ||
				   (table->config.crc_optional && wf_load32(packet->data) == 0));

	if (!may_lack_crc && !wf_seal_holds(packet)) {
		wf_count(&table->stats.drops_damaged, 1);
		/* It may be sealed with a key that this end had before it restarted. */
		if ((header.type & ~WF_PACKET_FLAGS) <= WF_PACKET_GOODBYE && flow == NULL)
			wf_handshake_reset(table, from, &header);
	} else if (header.type < WF_PACKET_HELLO) {
		on_orphan(table, flow, from, &header);
	} else if (header.type == WF_PACKET_RESET) {
		on_reset(table, flow, &header);
	} else if (header.type <= (table->keying != NULL ? WF_PACKET_PROOF : WF_PACKET_DECLINE) &&
		   packet->length_bytes >= WF_HANDSHAKE_BYTES) {
		wf_handshake_receive(table, flow, from, packet);
	} else {
		wf_count(&table->stats.drops_malformed, 1);
	}
}
