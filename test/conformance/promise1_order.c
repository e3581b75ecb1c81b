/* SPDX-License-Identifier: BSD-3-Clause */

/* Promise 1: once, in order. */
#include "common/harness.h"

enum {
	LINE_WORDS = 8
};

TEST(atomics_take_effect_once_each_in_the_order_posted)
{
	enum {
		COUNT = 3000
	};
	struct pair p = pair_open();
	struct region *counter = region_at(&server, zeroed(8), 8, ALL_RIGHTS);
	uint64_t *old = blank(COUNT * sizeof(*old));

	/* Frequent polls spread them over many packets, for the network to shuffle. */
	for (uint64_t i = 0; i < COUNT; i++) {
		POST(p.client, FETCH_ADD(&old[i], 1, counter->key, 0), .id = i);
		if (i % 8 == 0)
			pump();
	}
	for (uint64_t i = 0; i < COUNT; i++) {
		EXPECT(p.client, WEFT_OP_ATOMIC, i, 0);
		CHECK_EQ(old[i], i);
	}
	CHECK_EQ(counter->words[0], COUNT);
}

TEST(messages_arrive_once_each_in_the_order_posted)
{
	enum {
		COUNT = 1000,
		BYTES = 300
	};
	struct pair p = pair_open();
	const uint8_t *sent = noise((size_t)COUNT * BYTES);
	uint8_t *landed = blank((size_t)(COUNT + 1) * BYTES);

	for (size_t i = 0; i <= COUNT; i++)
		POST(p.server, RECV(landed + i * BYTES, BYTES), .id = i);
	for (size_t i = 0; i < COUNT; i++)
		POST(p.client, SEND(sent + i * BYTES, BYTES), .id = i);
	for (size_t i = 0; i < COUNT; i++) {
		EXPECT(p.client, WEFT_OP_SEND, i, 0);
		EXPECT(p.server, WEFT_OP_RECV, i, 0);
	}
	CHECK_BYTES(landed, sent, (size_t)COUNT * BYTES);
	EXPECT_NOTHING(p.server);
}

TEST(a_read_sees_the_write_before_it_and_not_the_one_after)
{
	enum {
		ROUNDS = 20,
		BYTES = 40000
	};
	struct pair p = pair_open();
	struct region *region = region_open(BYTES);
	const uint8_t *versions = noise((size_t)ROUNDS * BYTES);
	uint8_t *seen = blank((size_t)ROUNDS * BYTES);

	for (size_t i = 0; i < ROUNDS; i++) {
		POST(p.client, WRITE(versions + i * BYTES, BYTES, region->key, 0), .id = i);
		POST(p.client, READ(seen + i * BYTES, BYTES, region->key, 0), .id = i);
	}
	for (size_t i = 0; i < ROUNDS; i++) {
		EXPECT(p.client, WEFT_OP_WRITE, i, 0);
		EXPECT(p.client, WEFT_OP_READ, i, 0);
	}
	CHECK_BYTES(seen, versions, (size_t)ROUNDS * BYTES);
}

TEST(an_atomic_or_a_send_waits_for_the_read_before_it)
{
	const size_t bytes = 256 * KIB;
	struct pair p = pair_open();
	struct region *region = region_open(bytes);
	uint8_t *seen = zeroed(bytes);

	POST(p.client, READ(seen, bytes, region->key, 0), .id = 1);
	POST(p.client, FETCH_ADD(NULL, 1, region->key, bytes - 8), .id = 2);
	EXPECT(p.client, WEFT_OP_READ, 1, 0);
	EXPECT(p.client, WEFT_OP_ATOMIC, 2, 0);
	CHECK(is_blank(seen, bytes));

	POST(p.server, RECV(region->bytes + bytes - 16, 8), .id = 3);
	POST(p.client, READ(seen, bytes - 8, region->key, 0), .id = 4);
	POST(p.client, SEND("message", 8), .id = 5);
	EXPECT(p.client, WEFT_OP_READ, 4, 0);
	EXPECT(p.client, WEFT_OP_SEND, 5, 0);
	EXPECT(p.server, WEFT_OP_RECV, 3, 0);
	CHECK(is_blank(seen, bytes - 8));
}

TEST(a_message_finds_the_write_before_it_in_place)
{
	const size_t bytes = 256 * KIB;
	struct pair p = pair_open();
	struct region *region = region_open(bytes);
	const uint8_t *data = noise(bytes);

	POST(p.server, RECV(NULL, 0), .id = 1);
	POST(p.client, WRITE(data, bytes, region->key, 0), .flags = WEFT_QUIET);
	POST(p.client, SEND(NULL, 0), .id = 2);
	EXPECT(p.server, WEFT_OP_RECV, 1, 0);
	CHECK_BYTES(region->bytes, data, bytes);
	EXPECT(p.client, WEFT_OP_SEND, 2, 0);
}

enum {
	RACED_WORDS = 4096,
	RACED_BYTES = RACED_WORDS * 8,
	RACED_ROUNDS = 40
};

/* The last line always has the newest count, so a reader that ascends never sees it fall. */
RACES_BY_DESIGN static void count_from_the_last_line(void *argument)
{
	_Atomic uint64_t *words = argument;

	for (uint64_t count = 1; worker_continues(); count++)
		for (int i = RACED_WORDS - LINE_WORDS; i >= 0; i -= LINE_WORDS)
			atomic_store_explicit(&words[i], count, memory_order_release);
}

TEST(a_read_takes_each_byte_once_in_ascending_cache_lines)
{
	struct pair p = pair_open();
	struct region *region = region_at(&server, zeroed(RACED_BYTES), RACED_BYTES, ALL_RIGHTS);
	uint64_t *seen = zeroed(RACED_BYTES);

	worker_start(count_from_the_last_line, region->words, NULL);
	for (int round = 0; round < RACED_ROUNDS; round += seen[0] != 0) {
		RUN(p.client, READ(seen, RACED_BYTES, region->key, 0));
		for (size_t i = LINE_WORDS; i < RACED_WORDS; i += LINE_WORDS)
			CHECK_GE(seen[i], seen[i - LINE_WORDS]);
	}
}

static bool is_whole(uint64_t word)
{
	return word == (word & 0xff) * UINT64_C(0x0101010101010101);
}

RACES_BY_DESIGN static void watch_for_torn_words(void *argument)
{
	_Atomic uint64_t *words = argument;

	while (worker_continues())
		for (size_t i = 1; i < RACED_WORDS; i++)
			if (!is_whole(atomic_load_explicit(&words[i], memory_order_relaxed)))
				FAIL("word %zu is torn", i);
}

TEST(a_write_never_tears_an_aligned_word)
{
	struct pair p = pair_open();
	struct region *region = region_open(RACED_BYTES);
	uint8_t *source = blank(RACED_BYTES);

	/* An odd start tempts a sender to cut records in the middle of words. */
	worker_start(watch_for_torn_words, region->words, NULL);
	for (int round = 0; round < RACED_ROUNDS; round++) {
		size_t start = (size_t)round % 8;

		memset(source, round, RACED_BYTES);
		RUN(p.client, WRITE(source, RACED_BYTES - start, region->key, start));
	}
}

RACES_BY_DESIGN static void store_whole_words(void *argument)
{
	_Atomic uint64_t *words = argument;

	for (uint8_t byte = 0; worker_continues(); byte++)
		for (size_t i = 0; i < RACED_WORDS; i++)
			atomic_store_explicit(&words[i], byte * UINT64_C(0x0101010101010101),
					      memory_order_relaxed);
}

TEST(a_read_never_tears_an_aligned_word)
{
	struct pair p = pair_open();
	struct region *region = region_open(RACED_BYTES);
	uint64_t *seen = blank(RACED_BYTES);

	worker_start(store_whole_words, region->words, NULL);
	for (size_t round = 0; round < RACED_ROUNDS; round++) {
		size_t start = round % 8;

		RUN(p.client,
		    READ((uint8_t *)seen + start, RACED_BYTES - start, region->key, start));
		for (size_t i = 1; i < RACED_WORDS; i++)
			CHECK(is_whole(seen[i]));
	}
}

enum {
	BLOCK_WORDS = 400,
	BLOCKS = 300
};

/* Word 0 says which version of the block behind it has been written. */
RACES_BY_DESIGN static void acquire_and_look(void *argument)
{
	_Atomic uint64_t *words = argument;

	while (worker_continues()) {
		uint64_t version = atomic_load_explicit(&words[0], memory_order_acquire);

		for (size_t i = BLOCK_WORDS; i > 0; i--)
			if (atomic_load_explicit(&words[i], memory_order_relaxed) < version)
				FAIL("word %zu is older than the flag", i);
	}
}

TEST(acquiring_a_written_word_shows_the_earlier_writes)
{
	const size_t block_bytes = BLOCK_WORDS * sizeof(uint64_t);
	struct pair p = pair_open();
	struct region *region =
		region_at(&server, zeroed(8 + block_bytes), 8 + block_bytes, ALL_RIGHTS);
	uint64_t *block = blank(BLOCKS * block_bytes);

	worker_start(acquire_and_look, region->words, NULL);
	for (uint64_t version = 1; version <= BLOCKS; version++, block += BLOCK_WORDS) {
		for (size_t i = 0; i < BLOCK_WORDS; i++)
			block[i] = version;
		POST(p.client, WRITE(block, block_bytes, region->key, 8), .flags = WEFT_QUIET);
		POST(p.client, WRITE(block, 8, region->key, 0), .id = version);
		pump();
	}
	for (uint64_t version = 1; version <= BLOCKS; version++)
		EXPECT(p.client, WEFT_OP_WRITE, version, 0);
	CHECK_EQ(region->words[0], BLOCKS);
}
