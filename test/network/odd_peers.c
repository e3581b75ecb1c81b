/* SPDX-License-Identifier: BSD-3-Clause */

/* Peers of another version, of another kind of machine, or broken: made by rewriting packets. */
#include "common/harness.h"
#include "transform/seal.h"
#include "wire/packet.h"

typedef void packet_edit(uint8_t *bytes, size_t length_bytes);

static void send_edited(const struct tap_packet *packet, void *state)
{
	packet_edit **edit = state;
	uint8_t bytes[WEFT_MAX_PACKET_BYTES];

	(*edit)(memcpy(bytes, packet->bytes, packet->length_bytes), packet->length_bytes);
	wf_seal(&(struct weft_tx_packet){.data = bytes,
					 .data_bytes = (uint16_t)packet->length_bytes});
	tap_send(packet, bytes, packet->length_bytes);
}

static void edit_packets_of(struct host *host, packet_edit *edit)
{
	packet_edit **state = blank(sizeof(*state));

	*state = edit;
	host_context(host);
	tap_set_filter(host->tap, send_edited, state);
}

static bool is_handshake(const uint8_t *bytes, size_t length_bytes)
{
	return length_bytes >= WF_HANDSHAKE_BYTES &&
	       wf_header_decode(bytes).type >= WF_PACKET_HELLO;
}

static void claim_later_versions(uint8_t *bytes, size_t length_bytes)
{
	if (!is_handshake(bytes, length_bytes))
		return;

	struct wf_handshake handshake = wf_handshake_decode(bytes);

	handshake.min_version = WF_VERSION + 1;
	handshake.max_version = WF_VERSION + 2;
	wf_handshake_encode(bytes, &handshake);
}

TEST(a_connect_to_a_peer_with_no_common_version_says_so_promptly)
{
	client.tapped = server.tapped = true;
	edit_packets_of(&client, claim_later_versions);
	edit_packets_of(&server, claim_later_versions);
	CHECK_OK(weft_listen(CHANNEL(&server)->raw));
	CHECK_CONNECT_FAILS(CHANNEL(&client), server.info.address, -EPROTONOSUPPORT, "version");
	CHECK_EQ(host_stats(&server).peers, 0);
}

static void claim_another_long_double(uint8_t *bytes, size_t length_bytes)
{
	if (!is_handshake(bytes, length_bytes))
		return;

	struct wf_handshake handshake = wf_handshake_decode(bytes);

	handshake.long_double++;
	wf_handshake_encode(bytes, &handshake);
}

TEST(long_double_atomics_fail_between_peers_whose_formats_differ)
{
	client.tapped = server.tapped = true;
	edit_packets_of(&client, claim_another_long_double);
	edit_packets_of(&server, claim_another_long_double);
	struct pair p = pair_open();
	struct region *region = region_open(64);
	const void *zero = zeroed(64);

	REFUSED(p.client, -EOPNOTSUPP,
		ATOMIC(WEFT_ATOMIC_SWAP, WEFT_LONG_DOUBLE, sizeof(long double), region->key, 0),
		.operand = zero);
	REFUSED(p.client, -EOPNOTSUPP,
		ATOMIC(WEFT_ATOMIC_SWAP, WEFT_LONG_DOUBLE_COMPLEX, 2 * sizeof(long double),
		       region->key, 0),
		.operand = zero);
	CHECK(is_blank(region->bytes, 64));
	RUN(p.client, ATOMIC(WEFT_ATOMIC_SWAP, WEFT_DOUBLE, 64, region->key, 0), .operand = zero);
	CHECK_BYTES(region->bytes, zero, 64);
}

static void spoil_records(uint8_t *bytes, size_t length_bytes)
{
	if ((wf_header_decode(bytes).type & ~WF_PACKET_FLAGS) == WF_PACKET_DATA)
		memset(bytes + WF_HEADER_BYTES, 0xff, length_bytes - WF_HEADER_BYTES);
}

TEST(a_peer_that_breaks_the_protocol_loses_its_own_qps_and_no_others)
{
	client.tapped = true;
	struct pair p = pair_open();
	struct pair bystander = join(p.server.channel, p.server.channel);

	edit_packets_of(&client, spoil_records);
	POST(p.client, SEND("spoiled", 8));
	EXPECT_CLOSED(p.server, -EPROTO);
	EXPECT(p.client, WEFT_OP_SEND, 0, -ECONNRESET);
	EXPECT_CLOSED(p.client, -ECONNRESET);
	CHECK_GE(host_stats(&server).drops_malformed, 1);
	CHECK_WORKS(bystander);
}
