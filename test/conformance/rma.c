/* SPDX-License-Identifier: BSD-3-Clause */

/* Writes, reads, scatter lists, regions and bound keys. */
#include "common/harness.h"

TEST(a_write_with_immediate_data_tells_the_target_and_uses_no_receive)
{
	static const size_t sizes[] = {0, 8, 50000};
	struct pair p = pair_open();
	struct region *region = region_open(50100);

	POST(p.server, RECV(blank(8), 8));
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		const uint8_t *data = noise(sizes[i]);

		POST(p.client, WRITE(data, sizes[i], region->key, 100), .flags = WEFT_IMMEDIATE,
		     .immediate = UINT64_MAX - i);
		struct weft_completion c = EXPECT(p.server, WEFT_EVENT_WRITTEN, 0, 0);

		CHECK_BYTES(region->bytes + 100, data, sizes[i]);
		CHECK(c.flags & WEFT_IMMEDIATE);
		CHECK_EQ(c.immediate, UINT64_MAX - i);
		CHECK_EQ(c.length_bytes, sizes[i]);
		CHECK(c.buffer == region->bytes + 100 || sizes[i] == 0);
		EXPECT(p.client, WEFT_OP_WRITE, 0, 0);
	}
	REFUSED(p.client, -EACCES, WRITE("refused", 8, 0, 0), .flags = WEFT_IMMEDIATE);
	EXPECT_NOTHING(p.server);
}

TEST(a_relaxed_read_may_be_overtaken_but_completes_in_turn)
{
	const size_t bytes = 512 * KIB;
	struct pair p = pair_open();
	struct region *region = region_at(&server, noise(bytes + 8), bytes + 8, ALL_RIGHTS);
	uint8_t *seen = blank(bytes);

	POST(p.client, READ(seen, bytes, region->key, 0), .id = 1, .flags = WEFT_RELAXED);
	POST(p.client, WRITE("passing", 8, region->key, bytes), .id = 2);
	POST(p.client, WRITE("refused", 8, 0, 0), .id = 3);
	EXPECT(p.client, WEFT_OP_READ, 1, 0);
	CHECK_BYTES(seen, region->bytes, bytes);
	EXPECT(p.client, WEFT_OP_WRITE, 2, 0);
	EXPECT(p.client, WEFT_OP_WRITE, 3, -EACCES);
	CHECK_BYTES(region->bytes + bytes, "passing", 8);
}

TEST(a_write_overtakes_a_relaxed_read)
{
	const size_t bytes = WEFT_MAX_MESSAGE_BYTES;
	struct pair p = pair_open();
	struct region *source = region_at(&server, untouched(bytes), bytes, WEFT_ACCESS_READ);

	POST(p.client, READ(untouched(bytes), bytes, source->key, 0), .flags = WEFT_RELAXED);
	POST(p.client, WRITE(NULL, 0, region_open(8)->key, 0), .flags = WEFT_IMMEDIATE);
	EXPECT(p.server, WEFT_EVENT_WRITTEN, 0, 0);
	pair_abort(p);
	EXPECT(p.client, WEFT_OP_READ, 0, -ECANCELED);
	CHECK_EQ(NEXT(p.client, REQUESTS).op, WEFT_OP_WRITE);
}

enum {
	GAP_BYTES = 3
};

/* The most entries there may be, of uneven lengths, some empty, with a blank gap after each. */
static struct iovec *scatter(size_t bytes, uint64_t *seed)
{
	struct iovec *iov = zeroed(WEFT_MAX_IOV * sizeof(*iov));

	for (size_t i = 0; i < WEFT_MAX_IOV; i++) {
		size_t length = i % 5 == 1 ? 0 : random_next(seed) % (bytes / 3 + 1);

		length = i == WEFT_MAX_IOV - 1 ? bytes : length;
		iov[i] = (struct iovec){blank(length + GAP_BYTES), length};
		bytes -= length;
	}
	return iov;
}

static void check_scattered(const struct iovec *iov, const uint8_t *expected)
{
	for (size_t i = 0; i < WEFT_MAX_IOV; expected += iov[i++].iov_len) {
		CHECK_BYTES(iov[i].iov_base, expected, iov[i].iov_len);
		CHECK(is_blank((const uint8_t *)iov[i].iov_base + iov[i].iov_len, GAP_BYTES));
	}
}

/* The list itself is gone once the post returns. */
static void post_list(struct end end, enum weft_op op, const struct iovec *iov, uint64_t key)
{
	struct iovec copy[WEFT_MAX_IOV];

	memcpy(copy, iov, sizeof(copy));
	POST(end, .op = (uint8_t)op, .iov = copy, .iov_count = WEFT_MAX_IOV, .key = key,
	     .length_bytes = UINT32_MAX);
	explicit_bzero(copy, sizeof(copy));
}

TEST(scatter_lists_serve_reads_sends_receives_and_writes)
{
	struct pair p = pair_open();
	uint64_t seed = setup.seed;

	for (size_t bytes = 1; bytes < 200000; bytes = bytes * 5 + 2) {
		struct region *source = region_at(&server, noise(bytes), bytes, ALL_RIGHTS);
		struct region *target = region_open(bytes);
		const struct iovec *here = scatter(bytes, &seed);
		const struct iovec *there = scatter(bytes, &seed);

		post_list(p.client, WEFT_OP_READ, here, source->key);
		CHECK_EQ(EXPECT(p.client, WEFT_OP_READ, 0, 0).length_bytes, bytes);
		check_scattered(here, source->bytes);

		post_list(p.client, WEFT_OP_WRITE, here, target->key);
		post_list(p.client, WEFT_OP_SEND, here, 0);
		post_list(p.server, WEFT_OP_RECV, there, 0);
		CHECK_EQ(EXPECT(p.client, WEFT_OP_WRITE, 0, 0).length_bytes, bytes);
		CHECK_EQ(EXPECT(p.client, WEFT_OP_SEND, 0, 0).length_bytes, bytes);
		struct weft_completion c = EXPECT(p.server, WEFT_OP_RECV, 0, 0);

		CHECK(c.buffer == NULL);
		CHECK_EQ(c.length_bytes, bytes);
		check_scattered(there, source->bytes);
		CHECK_BYTES(target->bytes, source->bytes, bytes);
	}
}

TEST(regions_may_overlap_and_belong_to_several_contexts)
{
	struct pair p = pair_open();
	struct region *whole = region_open(24);
	struct region *part = region_at(&server, whole->bytes + 8, 16, ALL_RIGHTS);
	struct region *elsewhere = region_at(&client, whole->bytes, 24, ALL_RIGHTS);

	RUN(p.client, WRITE("by many", 8, whole->key, 0));
	region_close(whole);
	RUN(p.client, WRITE("by part", 8, part->key, 0));
	RUN(p.server, WRITE("by peer", 8, elsewhere->key, 16));
	CHECK_BYTES(whole->bytes, "by many\0by part\0by peer", 24);
}

TEST(a_region_may_be_larger_than_4_gib)
{
	const size_t bytes = 6 * KIB * MIB;
	struct pair p = pair_open();
	struct region *region = region_at(&server, untouched(bytes), bytes, ALL_RIGHTS);
	uint64_t bound = bind_key(p.server, region, 8, bytes - 8, ALL_RIGHTS);

	RUN(p.client, WRITE("far end", 8, region->key, bytes - 8));
	RUN(p.client, WRITE("near it", 8, bound, bytes - 24));
	CHECK_BYTES(region->bytes + bytes - 16, "near it\0far end", 16);
}

TEST(a_bound_key_works_only_on_its_own_qp)
{
	struct pair p = pair_open();
	struct pair other = pair_beside(p);
	struct region *region = region_at(&server, blank(8), 8, ALL_RIGHTS | WEFT_ACCESS_BIND_ONLY);
	uint64_t key = bind_key(p.server, region, 0, 8, WEFT_ACCESS_WRITE);

	REFUSED(p.client, -EACCES, WRITE("unbound", 8, region->key, 0));
	REFUSED(other.client, -EACCES, WRITE("foreign", 8, key, 0));
	POST(other.server, RECV(blank(8), 8));
	REFUSED(other.client, -EACCES, SEND("foreign", 8), .flags = WEFT_INVALIDATE, .key = key);
	POST(other.server, .op = WEFT_OP_INVALIDATE, .key = key);
	EXPECT(other.server, WEFT_OP_INVALIDATE, 0, -EACCES);
	CHECK(is_blank(region->bytes, 8));
	RUN(p.client, WRITE("granted", 8, key, 0));
	CHECK_BYTES(region->bytes, "granted", 8);
}

TEST(a_send_can_invalidate_a_bound_key_but_not_a_regions)
{
	struct pair p = pair_open();
	struct region *region = region_open(8);
	uint64_t key = bind_key(p.server, region, 0, 8, ALL_RIGHTS);

	POST(p.server, RECV(blank(8), 8), .id = 1);
	REFUSED(p.client, -EACCES, SEND("not his", 8), .flags = WEFT_INVALIDATE,
		.key = region->key);
	POST(p.client, WRITE("payload", 8, key, 0), .flags = WEFT_QUIET);
	RUN(p.client, SEND("done it", 8), .flags = WEFT_INVALIDATE | WEFT_IMMEDIATE, .key = key,
	    .immediate = 5);
	struct weft_completion c = EXPECT(p.server, WEFT_OP_RECV, 1, 0);

	CHECK_EQ(c.flags, WEFT_INVALIDATE | WEFT_IMMEDIATE);
	CHECK_EQ(c.invalidated, key);
	CHECK_EQ(c.immediate, 5);
	CHECK_BYTES(c.buffer, "done it", 8);
	REFUSED(p.client, -EACCES, WRITE("belated", 8, key, 0));
	CHECK_BYTES(region->bytes, "payload", 8);
	RUN(p.client, WRITE("granted", 8, region->key, 0));
}

TEST(a_send_that_waits_for_a_receive_invalidates_only_when_it_lands)
{
	struct pair p = pair_open();
	uint64_t key = bind_key(p.server, region_open(8), 0, 8, ALL_RIGHTS);

	POST(p.client, SEND("done it", 8), .flags = WEFT_INVALIDATE, .key = key);
	EXPECT_NOTHING(p.client);
	CHECK_EQ(RUN(p.server, RECV(blank(8), 8)).invalidated, key);
	EXPECT(p.client, WEFT_OP_SEND, 0, 0);
}

TEST(a_local_invalidation_does_not_wait_its_turn)
{
	struct pair p = pair_open();
	struct region *region = region_open(8);
	uint64_t key = bind_key(p.server, region, 0, 8, ALL_RIGHTS);

	POST(p.server, SEND("waiting", 8), .id = 1);
	RUN(p.server, .op = WEFT_OP_INVALIDATE, .key = key, .id = 2);
	REFUSED(p.client, -EACCES, WRITE("belated", 8, key, 0));
	CHECK(is_blank(region->bytes, 8));
	RUN(p.client, RECV(blank(8), 8));
	EXPECT(p.server, WEFT_OP_SEND, 1, 0);
}

TEST(every_way_of_ending_a_binding_frees_it_and_its_key_stays_dead)
{
	enum {
		ROUNDS = 24
	};
	struct channel *from = CHANNEL(&client);
	struct channel *to = CHANNEL(&server, .max_bindings = 2);
	uint64_t keys[ROUNDS];
	struct pair p = join(from, to);
	struct region *region = region_open(8);

	for (size_t i = 0; i < ROUNDS; i++) {
		AWAIT(weft_bind(to->raw, p.server.qp, region->mr, 0, 8, ALL_RIGHTS, &keys[i]) == 0);
		CHECK(i == 0 || keys[i] > keys[i - 1] || keys[i - 1] > UINT32_MAX - 4);
		RUN(p.client, WRITE("granted", 8, keys[i], 0));
		if (i > 0)
			REFUSED(p.client, -EACCES, WRITE("too old", 8, keys[i - 1], 0));
		if (i % 3 == 0) {
			POST(p.server, .op = WEFT_OP_INVALIDATE, .key = keys[i],
			     .flags = WEFT_QUIET);
			CHECK_WORKS(p);
		} else if (i % 3 == 1) {
			POST(p.server, RECV(NULL, 0));
			RUN(p.client, SEND(NULL, 0), .flags = WEFT_INVALIDATE, .key = keys[i]);
			EXPECT(p.server, WEFT_OP_RECV, 0, 0);
		} else {
			pair_abort(p);
			p = join(from, to);
		}
	}
}

TEST(deregistration_frees_the_regions_bindings)
{
	struct pair p = join(CHANNEL(&client), CHANNEL(&server, .max_bindings = 2));
	uint64_t key;

	for (int i = 0; i < 6; i++) {
		struct region *region = region_open(8);

		AWAIT(weft_bind(p.server.channel->raw, p.server.qp, region->mr, 0, 8, ALL_RIGHTS,
				&key) == 0);
		RUN(p.client, WRITE("granted", 8, key, 0));
		region_close(region);
	}
}
