/* SPDX-License-Identifier: BSD-3-Clause */

/* Promise 5: no byte outside a grant. */
#include <stdlib.h>
#include <sys/mman.h>

#include "common/harness.h"

enum {
	GRANT_BYTES = 20000,
	MARGIN_BYTES = 64,
	MEMORY_BYTES = GRANT_BYTES + 2 * MARGIN_BYTES
};

/* The grant starts at base for the peer, and MARGIN_BYTES into memory. */
static void check_range_is_enforced(struct end end, const uint8_t *memory, uint64_t key,
				    uint64_t base)
{
	static const struct {
		int64_t start;
		uint32_t bytes;
	} outside[] = {
		{-8, 8},
		{-8, 16},
		{GRANT_BYTES, 8},
		{GRANT_BYTES - 8, 16},
		{0, GRANT_BYTES + 1},
		{1, GRANT_BYTES},
		{INT64_C(1) << 32, 8},
		{INT64_MIN, 8},
		{-GRANT_BYTES, GRANT_BYTES},
	};
	const uint8_t *data = noise(MEMORY_BYTES);
	uint8_t *seen = blank(MEMORY_BYTES);

	for (size_t i = 0; i < COUNT_OF(outside); i++) {
		uint64_t at = base + (uint64_t)outside[i].start;
		uint32_t bytes = outside[i].bytes;

		REFUSED(end, -EACCES, WRITE(data, bytes, key, at));
		REFUSED(end, -EACCES, READ(seen, bytes, key, at));
		if (bytes <= WEFT_MAX_ATOMIC_BYTES)
			REFUSED(end, -EACCES, ATOMIC(WEFT_ATOMIC_SWAP, WEFT_UINT64, bytes, key, at),
				.operand = data, .buffer = seen);
	}
	CHECK(is_blank(memory, MEMORY_BYTES));
	CHECK(is_blank(seen, MEMORY_BYTES));

	RUN(end, WRITE(data, GRANT_BYTES, key, base));
	CHECK_BYTES(memory + MARGIN_BYTES, data, GRANT_BYTES);
	CHECK(is_blank(memory, MARGIN_BYTES));
	CHECK(is_blank(memory + MARGIN_BYTES + GRANT_BYTES, MARGIN_BYTES));
}

TEST(a_region_grants_only_its_range_by_offset)
{
	uint8_t *memory = blank(MEMORY_BYTES);
	struct region *region = region_at(&server, memory + MARGIN_BYTES, GRANT_BYTES, ALL_RIGHTS);

	check_range_is_enforced(pair_open().client, memory, region->key, 0);
}

TEST(a_region_grants_only_its_range_by_virtual_address)
{
	uint8_t *memory = blank(MEMORY_BYTES);
	struct region *region = region_at(&server, memory + MARGIN_BYTES, GRANT_BYTES,
					  ALL_RIGHTS | WEFT_ACCESS_VIRTUAL);

	check_range_is_enforced(pair_open().client, memory, region->key, (uintptr_t)region->bytes);
}

TEST(a_bound_key_grants_only_its_range_by_offset)
{
	struct pair p = pair_open();
	struct region *region = region_open(MEMORY_BYTES);
	uint64_t key = bind_key(p.server, region, MARGIN_BYTES, GRANT_BYTES, ALL_RIGHTS);

	check_range_is_enforced(p.client, region->bytes, key, 0);
}

TEST(a_bound_key_grants_only_its_range_by_virtual_address)
{
	struct pair p = pair_open();
	struct region *region = region_open(MEMORY_BYTES);
	uint64_t key = bind_key(p.server, region, MARGIN_BYTES, GRANT_BYTES,
				ALL_RIGHTS | WEFT_ACCESS_VIRTUAL);

	check_range_is_enforced(p.client, region->bytes, key,
				(uintptr_t)region->bytes + MARGIN_BYTES);
}

static void check_rights_are_enforced(struct end end, uint64_t *word, uint64_t key, uint32_t rights)
{
	const uint64_t *written = noise(8);
	uint64_t *seen = zeroed(16);
	uint64_t expected = *word = 5;

	REFUSED(end, rights & WEFT_ACCESS_READ ? 0 : -EACCES, READ(&seen[0], 8, key, 0));
	CHECK_EQ(seen[0], rights & WEFT_ACCESS_READ ? 5 : 0);
	REFUSED(end, rights & WEFT_ACCESS_ATOMIC ? 0 : -EACCES, FETCH_ADD(&seen[1], 1, key, 0));
	CHECK_EQ(seen[1], rights & WEFT_ACCESS_ATOMIC ? 5 : 0);
	expected += (rights & WEFT_ACCESS_ATOMIC) != 0;
	CHECK_EQ(*word, expected);
	REFUSED(end, rights & WEFT_ACCESS_WRITE ? 0 : -EACCES, WRITE(written, 8, key, 0));
	CHECK_EQ(*word, rights & WEFT_ACCESS_WRITE ? *written : expected);
}

TEST(a_key_grants_only_its_rights)
{
	struct pair p = pair_open();
	struct region *full = region_open(8);

	for (uint32_t rights = 0; rights <= ALL_RIGHTS; rights++) {
		check_rights_are_enforced(p.client, full->words,
					  region_at(&server, full->words, 8, rights)->key, rights);
		check_rights_are_enforced(p.client, full->words,
					  bind_key(p.server, full, 0, 8, rights), rights);
	}
}

TEST(a_key_that_is_one_bit_off_grants_nothing)
{
	struct pair p = pair_open();
	struct region *region = region_open(8);
	uint64_t bound = bind_key(p.server, region, 0, 8, ALL_RIGHTS);

	for (int bit = 0; bit < 64; bit++) {
		REFUSED(p.client, -EACCES,
			WRITE("guessed", 8, region->key ^ UINT64_C(1) << bit, 0));
		REFUSED(p.client, -EACCES, WRITE("guessed", 8, bound ^ UINT64_C(1) << bit, 0));
	}
	REFUSED(p.client, -EACCES, WRITE("guessed", 8, 0, 0));
	REFUSED(p.client, -EACCES, WRITE("guessed", 8, UINT64_MAX, 0));
	CHECK(is_blank(region->bytes, 8));
}

static int by_value(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left;
	uint64_t b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

TEST(region_keys_look_random_and_never_come_back)
{
	enum {
		COUNT = 2000
	};
	uint64_t *keys = blank(COUNT * sizeof(*keys));
	uint64_t *memory = blank(8);
	int coin_like_bits = 0;

	for (size_t i = 0; i < COUNT; i++) {
		struct region *region = region_at(&server, memory, 8, ALL_RIGHTS);

		keys[i] = region->key;
		region_close(region);
	}
	/* In a counter, or anything near one, few bits flip about every second time. */
	for (int bit = 0; bit < 64; bit++) {
		int flips = 0;

		for (size_t i = 1; i < COUNT; i++)
			flips += (int)((keys[i] ^ keys[i - 1]) >> bit & 1);
		coin_like_bits += flips > COUNT * 4 / 10 && flips < COUNT * 6 / 10;
	}
	CHECK_GE(coin_like_bits, 40);
	qsort(keys, COUNT, sizeof(*keys), by_value);
	for (size_t i = 1; i < COUNT; i++)
		CHECK_NE(keys[i], keys[i - 1]);
}

TEST(a_key_is_good_only_in_its_own_context)
{
	struct pair p = pair_open();
	struct region *theirs = region_open(8);
	struct region *ours = region_at(&client, theirs->bytes, 8, ALL_RIGHTS);

	CHECK_NE(ours->key, theirs->key);
	REFUSED(p.client, -EACCES, WRITE("strayed", 8, ours->key, 0));
	REFUSED(p.server, -EACCES, WRITE("strayed", 8, theirs->key, 0));
	CHECK(is_blank(theirs->bytes, 8));
}

TEST(a_deregistered_key_stays_dead_when_the_memory_is_registered_again)
{
	struct pair p = pair_open();
	struct region *region = region_open(8);
	uint64_t bound = bind_key(p.server, region, 0, 8, ALL_RIGHTS);

	region_close(region);
	struct region *successor = region_at(&server, region->bytes, 8, ALL_RIGHTS);

	REFUSED(p.client, -EACCES, WRITE("too old", 8, region->key, 0));
	REFUSED(p.client, -EACCES, WRITE("too old", 8, bound, 0));
	CHECK(is_blank(region->bytes, 8));
	RUN(p.client, WRITE("current", 8, successor->key, 0));
}

enum {
	FENCED_BYTES = 16 * 1024 * 1024
};

enum fence {
	DEREGISTER,
	INVALIDATE
};

/* Take a grant away in the middle of a long transfer; touching the memory after that is a crash. */
static void check_fence(enum weft_op op, enum fence fence)
{
	struct pair p = pair_open();
	struct region *region = region_at(&server, pages(FENCED_BYTES), FENCED_BYTES, ALL_RIGHTS);
	uint8_t *local = zeroed(FENCED_BYTES);
	uint64_t key = fence == DEREGISTER
			       ? region->key
			       : bind_key(p.server, region, 0, FENCED_BYTES, ALL_RIGHTS);

	POST(p.client, .op = (uint8_t)op, .buffer = local, .length_bytes = FENCED_BYTES,
	     .key = key);
	AWAIT(peek(local) == peek(region->bytes));
	if (fence == DEREGISTER)
		region_close(region);
	else
		RUN(p.server, .op = WEFT_OP_INVALIDATE, .key = key);
	uint8_t last_byte = region->bytes[FENCED_BYTES - 1];

	CHECK_EQ(mprotect(region->bytes, FENCED_BYTES, PROT_NONE), 0);
	struct weft_completion c = NEXT(p.client, REQUESTS);

	/* The engines may have finished while this thread was descheduled. */
	if (c.status == 0) {
		CHECK_EQ(local[FENCED_BYTES - 1], last_byte);
		return;
	}
	CHECK_EQ(c.status, -EACCES);
	CHECK(op == WEFT_OP_READ || (c.flags & WEFT_MAYBE_EXECUTED) != 0);
	CHECK_OK(weft_resume(p.client.channel->raw, p.client.qp));
	CHECK_WORKS(p);
}

TEST(deregistration_stops_a_write_that_is_under_way)
{
	check_fence(WEFT_OP_WRITE, DEREGISTER);
}

TEST(deregistration_stops_a_read_that_is_under_way)
{
	check_fence(WEFT_OP_READ, DEREGISTER);
}

TEST(invalidation_stops_a_write_that_is_under_way)
{
	check_fence(WEFT_OP_WRITE, INVALIDATE);
}

TEST(invalidation_stops_a_read_that_is_under_way)
{
	check_fence(WEFT_OP_READ, INVALIDATE);
}
