/* SPDX-License-Identifier: BSD-3-Clause */

/* Driving one node as an engine would, and forging its peer's packets. */
#include "rig.h"

#include <stdio.h>
#include <stdlib.h>

#include "ops/tags.h"
#include "transform/seal.h"

void rig_abort(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: required %s\n", file, line, condition);
	abort();
}

void rig_open(struct rig *rig)
{
	const struct wf_node_config config = {
		.flow.secret = {{1, 2}},
		.flow.timeout_ns = RIG_TIMEOUT_NS,
		.flow.max_flows = RIG_MAX_PEERS,
		.flow.max_sent_packets = 64,
		.flow.max_held_packets = 64,
		.flow.packet_bytes = RIG_PACKET_BYTES,
		.flow.queue_packets = 256,
		.flow.crc_optional = true,
		.regions = &rig->regions,
		.roster = &rig->roster,
		.codec = &wf_lz4,
		.max_qps = RIG_MAX_QPS,
		.max_pending = 6,
	};
	const struct weft_channel_attr attr = {
		.request_depth = RIG_DEPTH,
		.receive_depth = RIG_DEPTH,
		.arrival_depth = RIG_ARRIVAL_DEPTH,
		.max_bindings = 4,
		.max_unexpected = 4,
		.max_unexpected_kib = 4,
	};

	rig->roster = (struct wf_roster){.count = 2, .ports = {7000, 7001}};
	rig->peer = (struct rig_peer){
		.address = {.host = {0x20, 0x01, 0x0d, 0xb8}, .port = 7000},
		.offer.flow_id = RIG_PEER_FLOW_ID,
		.offer.min_version = WF_VERSION,
		.offer.max_version = WF_VERSION,
		.offer.nonce = UINT64_C(0x1112131415161700),
		.offer.packet_bytes = WEFT_MIN_PACKET_BYTES,
		.offer.span_packets = 256,
		.offer.queue_packets = 256,
	};
	rig->sent_bytes = 0;
	rig->sent_count = 0;
	RIG_REQUIRE(wf_regions_init(&rig->regions, 8, &(struct wf_secret){{3, 4}}));
	RIG_REQUIRE(wf_node_init(&rig->node, &config, WF_SECOND));
	RIG_REQUIRE(wf_channel_open(&rig->node, &rig->channel, &attr) == 0);
	wf_client_listen(&rig->node, &rig->channel.client, true);
}

static void require_empty(const struct wf_client *client)
{
	const struct wf_tags *tags = client->tags;

	RIG_REQUIRE(wf_pool_used(&client->works) == 0 && wf_pool_used(&tags->parked_pool) == 0);
	RIG_REQUIRE(wf_pool_used(&tags->stored_pool) == 0 && wf_pool_used(&tags->chunk_pool) == 0);
}

void rig_close(struct rig *rig)
{
	struct wf_node *node = &rig->node;
	const struct wf_flow_table *flows = &node->flows;
	const struct wf_pool *const pools[] = {
		&node->qp_pool,    &node->busy_pool,  &node->stream_pool, &node->greeting_pool,
		&flows->sent_pool, &flows->held_pool, &flows->flow_pool,  &flows->traffic_pool,
	};

	wf_client_abort(node, &rig->channel.client);
	require_empty(&rig->channel.client);
	wf_channel_close(node, &rig->channel);
	rig_run(rig, RIG_TIMEOUT_NS);
	for (size_t i = 0; i < WF_COUNT_OF(pools); i++)
		RIG_REQUIRE(wf_pool_used(pools[i]) == 0);
	RIG_REQUIRE(node->connecting == 0 && node->answering == 0 && node->refusing == 0);
	RIG_REQUIRE(node->draining.first == NULL && node->hungry == 0 && flows->timer_count == 0);
	wf_node_destroy(node);
	wf_regions_destroy(&rig->regions);
}

static void require_whole_records(const struct rig_packet *packet)
{
	const uint8_t *end = packet->bytes + packet->length_bytes;
	struct wf_record record;

	for (const uint8_t *at = packet->bytes + WF_HEADER_BYTES; at != end;
	     at = record.body + record.body_bytes)
		RIG_REQUIRE(wf_record_decode(at, end, &record) &&
			    (record.type <= WF_RECORD_PULLED || record.type == WF_RECORD_PACKED));
}

static void overhear(struct rig_peer *peer, const struct rig_packet *packet)
{
	const struct wf_header header = wf_header_decode(packet->bytes);
	const unsigned type = header.type & ~(unsigned)WF_PACKET_FLAGS;

	if (type == WF_PACKET_DATA)
		require_whole_records(packet);
	if (type == WF_PACKET_DATA || type == WF_PACKET_PIECE) {
		peer->sent_number = header.number;
		if ((int16_t)(header.seq - peer->sent_end) >= 0)
			peer->sent_end = (uint16_t)(header.seq + 1);
	} else if (type >= WF_PACKET_HELLO && type != WF_PACKET_RESET) {
		peer->answer = wf_handshake_decode(packet->bytes);
	}
}

static void empty_outbox(struct rig *rig)
{
	struct wf_outbox *outbox = &rig->node.flows.outbox;

	for (uint32_t i = 0; i < outbox->count; i++) {
		const struct weft_tx_packet *packet = &outbox->packets[i];
		struct rig_packet *copy = &rig->sent[rig->sent_count % RIG_KEPT_PACKETS];

		copy->length_bytes = (uint32_t)packet->data_bytes + packet->tail_bytes;
		RIG_REQUIRE(copy->length_bytes <= RIG_PACKET_BYTES);
		memcpy(copy->bytes, packet->data, packet->data_bytes);
		wf_copy(copy->bytes + packet->data_bytes, packet->tail, packet->tail_bytes);
		rig->sent_count++;
		rig->sent_bytes += copy->length_bytes;
		if (memcmp(packet->to, &rig->peer.address, sizeof(*packet->to)) == 0)
			overhear(&rig->peer, copy);
	}
	wf_outbox_taken(outbox, outbox->count);
}

void rig_transmit(struct rig *rig, unsigned push)
{
	bool done;

	do {
		done = wf_node_transmit(&rig->node, push);
		empty_outbox(rig);
	} while (!done);
}

void rig_run(struct rig *rig, uint64_t elapsed_ns)
{
	wf_node_set_time(&rig->node, rig->node.flows.now_ns + elapsed_ns);
	if (wf_node_needs_tending(&rig->node))
		wf_node_tend(&rig->node);
	empty_outbox(rig);
	rig_transmit(rig, WF_PUSH_OPEN | WF_PUSH_ACK);
}

void rig_deliver(struct rig *rig, const struct weft_address *from, const uint8_t *bytes,
		 uint32_t length_bytes, uint16_t flags)
{
	/* Odd, as a packet's alignment may be. */
	uint8_t *room = malloc(length_bytes + 1);

	RIG_REQUIRE(room != NULL);

	const struct weft_rx_packet packet = {
		.data = memcpy(room + 1, bytes, length_bytes),
		.length_bytes = (uint16_t)length_bytes,
		.flags = flags,
	};

	if (wf_node_receive(&rig->node, &packet, 1) == 0)
		wf_node_receive_stray(&rig->node, &packet, from);
	free(room);
	empty_outbox(rig);
}

void rig_seal(uint8_t *bytes, uint32_t length_bytes)
{
	wf_seal(&(struct weft_tx_packet){.data = bytes, .data_bytes = (uint16_t)length_bytes});
}

void rig_offer(struct rig *rig, enum wf_packet_type type)
{
	struct rig_peer *peer = &rig->peer;
	struct wf_handshake offer = peer->offer;
	uint8_t packet[WF_HANDSHAKE_BYTES];

	offer.type = (uint8_t)type;
	offer.echo = peer->answer.nonce;
	if (type == WF_PACKET_JOIN)
		offer.cookie = peer->answer.cookie;
	wf_handshake_encode(packet, &offer);
	rig_seal(packet, sizeof(packet));
	rig_deliver(rig, &peer->address, packet, sizeof(packet), 0);
}

void rig_begin_stream(struct rig *rig)
{
	struct rig_peer *peer = &rig->peer;
	const struct wf_secret nonces = {{peer->offer.nonce, peer->answer.nonce}};

	peer->header = (struct wf_header){
		.flow_id = peer->answer.flow_id,
		.tag = (uint32_t)wf_siphash(&nonces, NULL, 0),
		.number = (uint32_t)WF_FIRST_COUNT,
		.refusals = (uint32_t)WF_FIRST_COUNT,
		.seq = (uint16_t)WF_FIRST_COUNT,
		.marks = (uint16_t)WF_FIRST_COUNT,
	};
	peer->sent_end = (uint16_t)WF_FIRST_COUNT;
	peer->sent_number = (uint32_t)WF_FIRST_COUNT - 1;
	peer->record_bytes = 0;
	rig_catch_up(rig);
}

void rig_join(struct rig *rig)
{
	rig->peer.offer.nonce++;
	rig_offer(rig, WF_PACKET_HELLO);
	rig_offer(rig, WF_PACKET_JOIN);
	rig_begin_stream(rig);
}

void rig_send(struct rig *rig, unsigned type, const uint8_t *body, uint32_t body_bytes,
	      uint16_t flags)
{
	struct rig_peer *peer = &rig->peer;
	uint8_t packet[RIG_PACKET_BYTES];

	peer->header.type = (uint8_t)type;
	wf_header_encode(packet, &peer->header);
	peer->header.number++;
	wf_copy(packet + WF_HEADER_BYTES, body, body_bytes);
	rig_seal(packet, WF_HEADER_BYTES + body_bytes);
	rig_deliver(rig, &peer->address, packet, WF_HEADER_BYTES + body_bytes, flags);
}

void rig_record(struct rig *rig, unsigned type, uint32_t qp_id, uint32_t flags, const uint8_t *body,
		uint32_t body_bytes)
{
	struct rig_peer *peer = &rig->peer;

	if (peer->record_bytes + WF_RECORD_HEADER_BYTES + body_bytes > sizeof(peer->records))
		rig_send_records(rig);
	wf_copy(wf_record_encode(peer->records + peer->record_bytes, type, qp_id, flags,
				 body_bytes),
		body, body_bytes);
	peer->record_bytes += WF_RECORD_HEADER_BYTES + body_bytes;
	peer->header.refusals += type == WF_RECORD_REFUSE || type == WF_RECORD_CLOSE;
}

void rig_send_records(struct rig *rig)
{
	rig_send(rig, WF_PACKET_DATA | rig->peer.data_flags, rig->peer.records,
		 rig->peer.record_bytes, 0);
	rig->peer.header.seq++;
	rig->peer.record_bytes = 0;
}

void rig_catch_up(struct rig *rig)
{
	rig->peer.header.ack = rig->peer.sent_end;
	rig->peer.header.echo = rig->peer.sent_number;
}
