/* SPDX-License-Identifier: BSD-3-Clause */

/* The hash, the CRC, pools and sized structs. */
#include "base/attr.h"
#include "transform/seal.h"
#include "unit.h"

/* The reference vectors: the key is the bytes 0 to 15, and each message counts up from 0. */
static void siphash_matches_its_authors_vectors(void)
{
	static const uint64_t expected[] = {
		UINT64_C(0x726fdb47dd0e0e31),
		UINT64_C(0x93f5f5799a932462),
		UINT64_C(0x3f2acc7f57c29bdb),
		UINT64_C(0xb8ad50c6f649af94),
	};
	static const uint64_t words[] = {UINT64_C(0x0706050403020100), UINT64_C(0x0f0e0d0c0b0a0908),
					 UINT64_C(0x1716151413121110)};
	const struct wf_secret key = {{words[0], words[1]}};

	for (size_t count = 0; count < WF_COUNT_OF(expected); count++)
		CU_ASSERT_EQUAL(wf_siphash(&key, words, count), expected[count]);
}

/* The examples of RFC 3720, B.4, with every split between a packet's data and its tail. */
static void the_check_is_crc32c(void)
{
	static const struct {
		uint8_t first;
		int step;
		uint8_t check[WF_CHECK_BYTES];
	} cases[] = {
		{0x00, 0, {0xaa, 0x36, 0x91, 0x8a}},
		{0xff, 0, {0x43, 0xab, 0xa8, 0x62}},
		{0x00, 1, {0x4e, 0x79, 0xdd, 0x46}},
		{0x1f, -1, {0x5c, 0xdb, 0x3f, 0x11}},
	};
	uint8_t packet[WF_CHECK_BYTES + 32];

	for (size_t i = 0; i < WF_COUNT_OF(cases); i++)
		for (uint16_t split = WF_CHECK_BYTES; split <= (uint16_t)sizeof(packet); split++) {
			memset(packet, 0, WF_CHECK_BYTES);
			for (int at = 0; at < 32; at++)
				packet[WF_CHECK_BYTES + at] =
					(uint8_t)(cases[i].first + at * cases[i].step);
			wf_seal(&(struct weft_tx_packet){
				.data = packet,
				.data_bytes = split,
				.tail = packet + split,
				.tail_bytes = (uint16_t)(sizeof(packet) - split),
			});
			CU_ASSERT(memcmp(packet, cases[i].check, WF_CHECK_BYTES) == 0);
		}
}

static void the_seal_is_crc32c_at_every_length(void)
{
	uint8_t packet[1500] = {0};
	uint32_t crc = UINT32_MAX;

	for (size_t last = WF_CHECK_BYTES; last < sizeof(packet); last++) {
		packet[last] = (uint8_t)(last * last / 3);
		crc ^= packet[last];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
		rig_seal(packet, (uint32_t)last + 1);
		CU_ASSERT(wf_load32(packet) == ~crc);
	}
}

static void any_flipped_bit_breaks_the_seal(void)
{
	uint8_t bytes[300] = {0};
	const struct weft_rx_packet packet = {.data = bytes, .length_bytes = sizeof(bytes)};

	rig_seal(bytes, sizeof(bytes));
	CU_ASSERT(wf_seal_holds(&packet));
	for (size_t bit = 0; bit < 8 * sizeof(bytes); bit++) {
		bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
		CU_ASSERT(!wf_seal_holds(&packet));
		bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
	}
}

static void a_pool_reuses_before_it_grows_and_shares_half(void)
{
	struct wf_pool pool;
	uint32_t held = 0;

	CU_ASSERT_FATAL(wf_pool_init(&pool, 10, 64));

	void *first = wf_pool_take(&pool);

	wf_pool_give(&pool, first);
	CU_ASSERT(wf_pool_take(&pool) == first && pool.touched == 1);
	for (held++; wf_pool_may_share(&pool, held); held++)
		wf_pool_take(&pool);
	CU_ASSERT(held == 5 && wf_pool_used(&pool) == 5);
	wf_pool_destroy(&pool);
}

/* A struct as a later release has it, and as a program of the first one passes it. */
struct first {
	size_t struct_bytes;
	uint64_t old;
};

struct grown {
	size_t struct_bytes;
	uint64_t old;
	uint64_t added;
};

static void a_struct_that_has_grown_serves_old_programs(void)
{
	static const struct wf_sized sized = {"grown", sizeof(struct first), sizeof(struct grown)};
	struct {
		struct first given;
		uint64_t neighbour;
	} memory = {{sizeof(struct first), 1}, 2};
	struct grown own = {3, 4, 5};

	CU_ASSERT(wf_attr_read(&sized, &own, &memory) == 0);
	CU_ASSERT(own.struct_bytes == sizeof(own) && own.old == 1 && own.added == 0);

	own = (struct grown){.old = 6, .added = 7};
	CU_ASSERT(wf_info_check(&sized, &memory) == 0);
	wf_info_write(&sized, &memory, &own);
	CU_ASSERT(memory.given.struct_bytes == sizeof(struct first));
	CU_ASSERT(memory.given.old == 6 && memory.neighbour == 2);
}

CU_TestInfo base_tests[] = {
	TEST(siphash_matches_its_authors_vectors),
	TEST(the_check_is_crc32c),
	TEST(the_seal_is_crc32c_at_every_length),
	TEST(any_flipped_bit_breaks_the_seal),
	TEST(a_pool_reuses_before_it_grows_and_shares_half),
	TEST(a_struct_that_has_grown_serves_old_programs),
	CU_TEST_INFO_NULL,
};
