/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Fixed packets, which a node of either byte order must both produce and understand. They are the
 * example in doc/protocol.md. A change that fails here is a change of protocol version.
 */
#include <complex.h>
#include <stdlib.h>

#include "unit.h"

__extension__ typedef unsigned __int128 uint128;

#define KEY UINT64_C(0xedadeb034f20791a)
#define IMMEDIATE UINT64_C(0x0102030405060708)
#define OLD_WIDE ((uint128)0xa1a2 << 112 | 0xa3a4)
#define NEW_WIDE ((uint128)0xb1b2 << 112 | 0xb3b4)

/* A record's type, QP id, length and flags, then its fields. */
#define KEY_HEX "1a79204f03ebaded"
#define REQUESTS(qp)                                                           \
	"00" qp "0a00 0400 0807060504030201 6869"                              \
	"01" qp "1b00 0400" KEY_HEX "3000000000000000 0807060504030201 616263" \
	"03" qp "1400 9011" KEY_HEX "0000000000000000 0100 ff00"               \
	"03" qp "3000 9064" KEY_HEX "1000000000000000"                         \
	"b4b3000000000000 000000000000b2b1 a4a3000000000000 000000000000a2a1"  \
	"03" qp "1800 901e" KEY_HEX "0800000000000000 00000000 0000803f"       \
	"02" qp "1400 0000" KEY_HEX "3000000000000000 03000000"
#define RESULTS(qp)                                           \
	"05" qp "0400 0000 0201 0403"                         \
	"05" qp "1000 0000 a4a3000000000000 000000000000a2a1" \
	"05" qp "0800 0000 0000803f 00000040"                 \
	"05" qp "0300 0000 616263"

static const char requests_in[] =
	"7d878e8c 00010000 6a459d63 c2ffffff c0ffffff c0ffffff c1ff c1ff 0000 c0ff" REQUESTS(
		"010000");
static const char results_out[] =
	"c5f676d1 000c0b0a 2616f513 c1ffffff c2ffffff c0ffffff c1ff c2ff 0000 c0ff" RESULTS(
		"030201");
static const char requests_out[] =
	"74a31403 000c0b0a 2616f513 c1ffffff c0ffffff c0ffffff c1ff c1ff 9c00 c0ff" REQUESTS(
		"030201");
static const char results_in[] =
	"98b58465 00010000 6a459d63 c2ffffff c1ffffff c0ffffff c1ff c2ff 0000 c0ff" RESULTS(
		"010000");

static struct rig_packet parse(const char *hex)
{
	struct rig_packet packet = {0};

	for (; *hex != '\0'; hex += 2) {
		hex += *hex == ' ';
		packet.bytes[packet.length_bytes++] =
			(uint8_t)strtoul((const char[]){hex[0], hex[1], '\0'}, NULL, 16);
	}
	return packet;
}

static void deliver(const char *hex)
{
	const struct rig_packet packet = parse(hex);

	rig_deliver(&rig, &rig.peer.address, packet.bytes, packet.length_bytes, 0);
}

static void check_sent(const char *hex)
{
	const struct rig_packet expected = parse(hex);

	CU_ASSERT_FATAL(capture(0) == 1);
	CU_ASSERT(rig.sent[0].length_bytes == expected.length_bytes);
	CU_ASSERT(memcmp(rig.sent[0].bytes, expected.bytes, expected.length_bytes) == 0);
}

static void the_target_executes_the_requests_and_sends_the_results(void)
{
	static struct {
		uint16_t counters[4];
		float complex phase;
		_Alignas(16) uint128 wide;
		char unused[16];
		char text[4];
	} memory;
	static char message[8];

	rig_join(&rig);
	memory.counters[0] = 0x0102;
	memory.counters[1] = 0x0304;
	memory.phase = 1 + 2 * I;
	memory.wide = OLD_WIDE;
	CU_ASSERT(register_memory(&memory, sizeof(memory),
				  WEFT_ACCESS_READ | WEFT_ACCESS_WRITE | WEFT_ACCESS_ATOMIC) ==
		  KEY);
	post((struct weft_request){
		.op = WEFT_OP_RECV, .qp = accept_qp(), .buffer = message, .length_bytes = 8});

	deliver(requests_in);
	CU_ASSERT(completion().immediate == IMMEDIATE && strcmp(message, "hi") == 0);
	CU_ASSERT(completion().immediate == IMMEDIATE && strcmp(memory.text, "abc") == 0);
	CU_ASSERT(memory.counters[0] == 0x0103 && memory.counters[1] == 0x0403);
	CU_ASSERT(memory.wide == NEW_WIDE && memory.phase == -2 + I);
	check_sent(results_out);
}

static void the_initiator_sends_the_requests_and_takes_the_results(void)
{
	static const uint16_t addends[] = {0x0001, 0x00ff};
	static const uint128 wides[] = {NEW_WIDE, OLD_WIDE};
	static const float complex turn = I;
	static uint16_t counters[2];
	static uint128 wide;
	static float complex phase;
	static char text[4];
	/* clang-format off */
	struct weft_request requests[] = {
		{.op = WEFT_OP_SEND, .source = "hi", .length_bytes = 2,
		 .flags = WEFT_IMMEDIATE, .immediate = IMMEDIATE},
		{.op = WEFT_OP_WRITE, .source = "abc", .length_bytes = 3, .remote_addr = 48,
		 .flags = WEFT_IMMEDIATE, .immediate = IMMEDIATE},
		{.op = WEFT_OP_ATOMIC, .buffer = counters, .length_bytes = 4, .operand = addends,
		 .atomic_op = WEFT_ATOMIC_SUM, .atomic_type = WEFT_UINT16},
		{.op = WEFT_OP_ATOMIC, .buffer = &wide, .length_bytes = 16, .remote_addr = 16,
		 .operand = &wides[0], .compare = &wides[1],
		 .atomic_op = WEFT_ATOMIC_CSWAP_EQ, .atomic_type = WEFT_UINT128},
		{.op = WEFT_OP_ATOMIC, .buffer = &phase, .length_bytes = 8, .remote_addr = 8,
		 .operand = &turn, .atomic_op = WEFT_ATOMIC_PROD, .atomic_type = WEFT_FLOAT_COMPLEX},
		{.op = WEFT_OP_READ, .buffer = text, .length_bytes = 3, .remote_addr = 48},
	};
	/* clang-format on */

	rig_join(&rig);

	const weft_qp qp = accept_qp();

	for (size_t i = 0; i < WF_COUNT_OF(requests); i++) {
		requests[i].id = i;
		requests[i].qp = qp;
		requests[i].key = KEY;
		post(requests[i]);
	}
	check_sent(requests_out);

	deliver(results_in);
	for (size_t i = 0; i < WF_COUNT_OF(requests); i++) {
		const struct weft_completion done = completion();

		CU_ASSERT(done.id == i && done.status == 0 && done.op == requests[i].op);
	}
	CU_ASSERT(counters[0] == 0x0102 && counters[1] == 0x0304);
	CU_ASSERT(wide == OLD_WIDE && phase == 1 + 2 * I && strcmp(text, "abc") == 0);
}

CU_TestInfo capture_tests[] = {
	TEST(the_target_executes_the_requests_and_sends_the_results),
	TEST(the_initiator_sends_the_requests_and_takes_the_results),
	CU_TEST_INFO_NULL,
};
