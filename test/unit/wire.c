/* SPDX-License-Identifier: BSD-3-Clause */

/* The codecs by themselves. Each field's value spells out its offsets in the packet. */
#include "unit.h"

static bool counts_up(const uint8_t *packet, size_t from, size_t to)
{
	while (from < to && packet[from] == from)
		from++;
	return from == to;
}

static void header_fields_lie_where_the_protocol_says(void)
{
	const struct wf_header header = {
		.type = 0x04,
		.flow_id = 0x070605,
		.tag = 0x0b0a0908,
		.number = 0x0f0e0d0c,
		.echo = 0x13121110,
		.refusals = 0x17161514,
		.seq = 0x1918,
		.ack = 0x1b1a,
		.delay = 0x1d1c,
		.marks = 0x1f1e,
	};
	uint8_t packet[WF_HEADER_BYTES];

	wf_header_encode(packet, &header);
	CU_ASSERT(counts_up(packet, WF_CHECK_BYTES, sizeof(packet)));

	const struct wf_header decoded = wf_header_decode(packet);

	memset(packet, 0, sizeof(packet));
	wf_header_encode(packet, &decoded);
	CU_ASSERT(counts_up(packet, WF_CHECK_BYTES, sizeof(packet)));
}

static void handshake_fields_lie_where_the_protocol_says(void)
{
	const struct wf_handshake handshake = {
		.type = 0x04,
		.flow_id = 0x070605,
		.min_version = 0x08,
		.max_version = 0x09,
		.cause = 0x0a,
		.long_double = 0x0b,
		.features = 0x0f0e0d0c,
		.nonce = UINT64_C(0x1716151413121110),
		.echo = UINT64_C(0x1f1e1d1c1b1a1918),
		.cookie = UINT64_C(0x2726252423222120),
		.packet_bytes = 0x2928,
		.span_packets = 0x2b2a,
		.queue_packets = 0x2f2e2d2c,
		.batching_ns = 0x33323130,
		.queue_bytes = 0x37363534,
		.view = UINT64_C(0x3f3e3d3c3b3a3938),
	};
	uint8_t packet[WF_HANDSHAKE_BYTES];

	wf_handshake_encode(packet, &handshake);
	CU_ASSERT(counts_up(packet, WF_CHECK_BYTES, WF_HANDSHAKE_BYTES));

	const struct wf_handshake decoded = wf_handshake_decode(packet);

	memset(packet, 0xff, sizeof(packet));
	wf_handshake_encode(packet, &decoded);
	CU_ASSERT(counts_up(packet, WF_CHECK_BYTES, WF_HANDSHAKE_BYTES));
}

static void a_delay_is_rounded_down_and_saturates(void)
{
	for (uint64_t delay_ns = 1; delay_ns < 2 * WF_SECOND; delay_ns += delay_ns / 3 + 1) {
		const uint64_t decoded_ns = wf_delay_decode(wf_delay_encode(delay_ns));

		CU_ASSERT(delay_ns - decoded_ns < (delay_ns < 2 * WF_MS ? 64U : 65536U));
	}
	CU_ASSERT(wf_delay_encode(UINT64_MAX) == 0xffff);
}

static void records_and_options_that_are_cut_short_are_rejected(void)
{
	static const uint8_t bytes[] = {
		WF_RECORD_SEND, 1, 2, 3, 9, 0, WF_RECORD_LONG, 0, 2, 0, 0, 0, 0, 0, 0, 0, 'x'};
	struct wf_options options;
	struct wf_record record;

	for (size_t length = 0; length < sizeof(bytes); length++)
		CU_ASSERT(!wf_record_decode(bytes, bytes + length, &record));
	CU_ASSERT_FATAL(wf_record_decode(bytes, bytes + sizeof(bytes), &record));
	CU_ASSERT(record.qp_id == 0x030201);
	for (uint32_t length = 0; length <= 10; length++) {
		struct wf_record cut = record;

		/* With two bytes of payload, it would not be a long one. */
		cut.body_bytes = length;
		CU_ASSERT(wf_options_decode(&cut, &options) == (length == 8 || length == 9));
	}
}

CU_TestInfo wire_tests[] = {
	TEST(header_fields_lie_where_the_protocol_says),
	TEST(handshake_fields_lie_where_the_protocol_says),
	TEST(a_delay_is_rounded_down_and_saturates),
	TEST(records_and_options_that_are_cut_short_are_rejected),
	CU_TEST_INFO_NULL,
};
