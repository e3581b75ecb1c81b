/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Fuzzes the packet parser and the handshake with arbitrary packets from several addresses. The
 * input may ask for the fields that no fuzzer could guess to be filled in.
 */
#include "input.h"
#include "rig.h"

enum {
	ADDRESSES = RIG_MAX_PEERS + 1
};

enum help {
	HELP_SEAL = 1 << 0,
	HELP_OFFER = 1 << 1,  /* The bytes are changes to a valid handshake packet... */
	HELP_HEADER = 1 << 2, /* ...or to the next header of the peer's stream... */
	HELP_QUOTE = 1 << 3,  /* ...or to the node's own latest packet. */
	HELP_BOUNCED = 1 << 4,
	HELP_CONGESTED = 1 << 5,
};

static struct rig rig;

static void write_template(uint8_t *packet, unsigned help)
{
	struct rig_peer *peer = &rig.peer;

	if (help & HELP_OFFER) {
		struct wf_handshake offer = peer->offer;

		offer.type = WF_PACKET_HELLO;
		offer.echo = peer->answer.nonce;
		offer.cookie = peer->answer.cookie;
		wf_handshake_encode(packet, &offer);
	} else if (help & HELP_HEADER) {
		peer->header.type = WF_PACKET_DATA;
		wf_header_encode(packet, &peer->header);
		peer->header.number++;
	} else if (help & HELP_QUOTE && rig.sent_count != 0) {
		memcpy(packet, rig.sent[(rig.sent_count - 1) % RIG_KEPT_PACKETS].bytes,
		       WF_HEADER_BYTES);
	}
}

static void send_packet(struct input *input)
{
	const unsigned help = take8(input);
	const uint32_t length = (uint32_t)(take_number(input) % (RIG_PACKET_BYTES + 1));
	const uint64_t sent_bytes = rig.sent_bytes;
	const uint32_t flows = wf_pool_used(&rig.node.flows.flow_pool);
	uint8_t packet[RIG_PACKET_BYTES] = {0};

	write_template(packet, help);
	for (uint32_t at = WF_CHECK_BYTES, count = take8(input); count > 0; count--)
		packet[at++] ^= (uint8_t)take8(input);
	if (help & HELP_SEAL && length >= WF_CHECK_BYTES)
		rig_seal(packet, length);
	rig_deliver(&rig, &rig.peer.address, packet, length,
		    (help & HELP_BOUNCED ? WEFT_PACKET_BOUNCED : 0) |
			    (help & HELP_CONGESTED ? WEFT_PACKET_CONGESTED : 0));

	/* A stranger gets no more than it sent, and no memory without a cookie. */
	if (flows == 0) {
		RIG_REQUIRE(rig.sent_bytes - sent_bytes <= length);
		RIG_REQUIRE(wf_pool_used(&rig.node.flows.flow_pool) == 0 ||
			    (packet[4] == WF_PACKET_JOIN && wf_load64(packet + 32) != 0));
	}
}

static void step(struct input *input)
{
	const uint32_t choice = take8(input);
	weft_qp qp;

	switch (choice % 8) {
	case 0:
		rig.peer.address.port = 7000 + choice / 8 % ADDRESSES;
		break;
	case 1:
		wf_connect(&rig.node, &rig.channel.client, &rig.peer.address,
			   &(struct weft_qp_attr){0}, &qp);
		rig_run(&rig, 0);
		break;
	case 2:
		rig_run(&rig, take_duration_ns(input));
		break;
	case 3:
		rig_offer(&rig, WF_PACKET_HELLO + choice / 8 % 5);
		rig_begin_stream(&rig);
		break;
	case 4:
		if (choice < 0x80)
			rig_join(&rig);
		else
			wf_node_leave(&rig.node);
		break;
	default:
		send_packet(input);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, data + size};

	rig_open(&rig);
	while (input.at != input.end)
		step(&input);
	rig_close(&rig);
	return 0;
}
