/* SPDX-License-Identifier: BSD-3-Clause */

/* Promise 2: success means done, and a failure says whether it may have executed. */
#include "common/harness.h"

TEST(a_completed_write_is_in_the_target)
{
	enum {
		BYTES = 5000
	};
	struct pair p = pair_open();
	struct region *region = region_open(BYTES);

	for (int round = 0; round < 50; round++) {
		const uint8_t *data = noise(BYTES);

		CHECK_EQ(RUN(p.client, WRITE(data, BYTES, region->key, 0)).length_bytes, BYTES);
		CHECK_BYTES(region->bytes, data, BYTES);
	}
}

TEST(success_vouches_for_every_earlier_quiet_request)
{
	enum {
		COUNT = 100,
		BYTES = 1000,
		TOTAL = COUNT * BYTES
	};
	struct pair p = pair_open();
	struct region *written = region_open(TOTAL);
	struct region *read = region_at(&server, noise(TOTAL), TOTAL, WEFT_ACCESS_READ);
	struct region *counter = region_at(&server, zeroed(8), 8, WEFT_ACCESS_ATOMIC);
	const uint8_t *data = noise(TOTAL);
	uint8_t *seen = blank(TOTAL);
	uint8_t *landed = blank(TOTAL);
	uint64_t *old = blank(COUNT * sizeof(*old));

	for (size_t i = 0, at = 0; i < COUNT; i++, at += BYTES) {
		POST(p.server, RECV(landed + at, BYTES), .id = i);
		POST(p.client, WRITE(data + at, BYTES, written->key, at), .flags = WEFT_QUIET);
		POST(p.client, SEND(data + at, BYTES), .flags = WEFT_QUIET);
		POST(p.client, FETCH_ADD(&old[i], 1, counter->key, 0), .flags = WEFT_QUIET);
		POST(p.client, READ(seen + at, BYTES, read->key, at),
		     .flags = WEFT_QUIET | WEFT_RELAXED);
	}
	RUN(p.client, WRITE(NULL, 0, written->key, 0), .id = 1);

	CHECK_BYTES(written->bytes, data, TOTAL);
	CHECK_BYTES(landed, data, TOTAL);
	CHECK_BYTES(seen, read->bytes, TOTAL);
	for (size_t i = 0; i < COUNT; i++) {
		CHECK_EQ(old[i], i);
		EXPECT(p.server, WEFT_OP_RECV, i, 0);
	}
}

/* With loss, the acknowledgement of a refused request often outruns the refusal. */
TEST(a_refused_request_never_succeeds_and_neither_do_those_behind_it)
{
	struct pair p = pair_open();
	struct pair other = pair_beside(p);
	struct region *region = region_open(24);

	for (uint64_t round = 0; round < 60; round++) {
		POST(p.client, WRITE(&round, 8, region->key, 0), .id = 1, .flags = WEFT_INLINE);
		POST(p.client, WRITE("refused", 8, region->key, 24), .id = 2, .flags = WEFT_QUIET);
		POST(p.client, WRITE("flushed", 8, region->key, 8), .id = 3, .flags = WEFT_QUIET);
		RUN(other.client, WRITE("another", 8, region->key, 16));

		EXPECT(p.client, WEFT_OP_WRITE, 1, 0);
		CHECK_EQ(EXPECT(p.client, WEFT_OP_WRITE, 2, -EACCES).flags & WEFT_MAYBE_EXECUTED,
			 0);
		CHECK_EQ(EXPECT(p.client, WEFT_OP_WRITE, 3, -ECANCELED).flags & WEFT_MAYBE_EXECUTED,
			 0);
		CHECK_EQ(region->words[0], round);
		CHECK(is_blank(&region->words[1], 8));
		CHECK_OK(weft_resume(p.client.channel->raw, p.client.qp));
	}
}

TEST(a_request_that_executed_unacknowledged_says_that_it_may_have)
{
	server.tapped = true;
	struct pair p = pair_open();
	struct region *region = region_open(8);

	tap_cut(server.tap, true, false);
	POST(p.client, WRITE("written", 8, region->key, 0), .id = 1, .flags = WEFT_IMMEDIATE);
	EXPECT(p.server, WEFT_EVENT_WRITTEN, 0, 0);
	CHECK_OK(weft_close(p.client.channel->raw, p.client.qp, 0));
	CHECK(EXPECT(p.client, WEFT_OP_WRITE, 1, -ECANCELED).flags & WEFT_MAYBE_EXECUTED);

	tap_cut(server.tap, false, false);
	EXPECT_CLOSED(p.client, -ECANCELED);
	EXPECT_CLOSED(p.server, -ECONNRESET);
}

static void check_verdicts_of_an_abort(bool by_target)
{
	enum {
		COUNT = 300,
		BYTES = 30000
	};
	struct pair p = pair_open();
	struct region *region = region_open((size_t)COUNT * BYTES);
	const uint8_t *data = noise(BYTES);
	struct end closer = by_target ? p.server : p.client;
	bool failed = false;

	for (size_t i = 0; i < COUNT; i++)
		POST(p.client, WRITE(data, BYTES, region->key, i * BYTES), .id = i);
	EXPECT(p.client, WEFT_OP_WRITE, 0, 0);
	CHECK_OK(weft_close(closer.channel->raw, closer.qp, 0));
	EXPECT_CLOSED(p.client, by_target ? -ECONNRESET : -ECANCELED);
	EXPECT_CLOSED(p.server, by_target ? -ECANCELED : -ECONNRESET);

	for (size_t i = 1; i < COUNT; i++) {
		struct weft_completion c = NEXT(p.client, REQUESTS);

		CHECK_EQ(c.id, i);
		if (c.status == 0) {
			CHECK(!failed);
			CHECK_BYTES(region->bytes + i * BYTES, data, BYTES);
		} else if ((c.flags & WEFT_MAYBE_EXECUTED) == 0) {
			CHECK(is_blank(region->bytes + i * BYTES, BYTES));
		}
		failed = c.status != 0;
	}
}

TEST(each_verdict_is_true_when_the_initiator_aborts)
{
	check_verdicts_of_an_abort(false);
}

TEST(each_verdict_is_true_when_the_target_aborts)
{
	check_verdicts_of_an_abort(true);
}
