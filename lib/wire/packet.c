/* SPDX-License-Identifier: BSD-3-Clause */

/* The handshake's format, whose first 32 bytes no version may change. */
#include "wire/packet.h"

void wf_handshake_encode(uint8_t *packet, const struct wf_handshake *handshake)
{
	wf_store32(packet, 0);
	wf_store32(packet + 4, handshake->flow_id << 8 | handshake->type);
	packet[8] = handshake->min_version;
	packet[9] = handshake->max_version;
	packet[10] = handshake->cause;
	packet[11] = handshake->long_double;
	wf_store32(packet + 12, handshake->features);
	wf_store64(packet + 16, handshake->nonce);
	wf_store64(packet + 24, handshake->echo);
	wf_store64(packet + 32, handshake->cookie);
	wf_store16(packet + 40, handshake->packet_bytes);
	wf_store16(packet + 42, handshake->span_packets);
	wf_store32(packet + 44, handshake->queue_packets);
	wf_store32(packet + 48, handshake->batching_ns);
	wf_store32(packet + 52, handshake->queue_bytes);
	wf_store64(packet + 56, handshake->view);
}

struct wf_handshake wf_handshake_decode(const uint8_t *packet)
{
	return (struct wf_handshake){
		.type = packet[4],
		.flow_id = wf_load32(packet + 4) >> 8,
		.min_version = packet[8],
		.max_version = packet[9],
		.cause = packet[10],
		.long_double = packet[11],
		.features = wf_load32(packet + 12),
		.nonce = wf_load64(packet + 16),
		.echo = wf_load64(packet + 24),
		.cookie = wf_load64(packet + 32),
		.packet_bytes = wf_load16(packet + 40),
		.span_packets = wf_load16(packet + 42),
		.queue_packets = wf_load32(packet + 44),
		.batching_ns = wf_load32(packet + 48),
		.queue_bytes = wf_load32(packet + 52),
		.view = wf_load64(packet + 56),
	};
}

void wf_handshake_terms(uint8_t *terms, const uint8_t *packet)
{
	memcpy(terms, packet, WF_HANDSHAKE_BYTES);
	memset(terms, 0, WF_CHECK_BYTES + 1);
	wf_store64(terms + 32, 0);
}
