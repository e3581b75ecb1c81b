/* SPDX-License-Identifier: BSD-3-Clause */

/* Tagged messages: matching, keeping, pulling, peeking and their endings. */
#include "common/harness.h"

#define SEND_TAGGED(from, bytes, value)                                                 \
	.op = WEFT_OP_SEND_TAGGED, .source = (from), .length_bytes = (uint32_t)(bytes), \
	.tag = (value)
#define RECV_TAGGED(to, bytes, value) \
	.op = WEFT_OP_RECV_TAGGED, .buffer = (to), .length_bytes = (uint32_t)(bytes), .tag = (value)

#define LONG_BYTES (200 * KIB)

/* Once this returns, the peer has seen all that the QP sent before. */
static void sync_with_peer(struct pair p)
{
	POST(p.server, RECV(NULL, 0));
	RUN(p.client, SEND(NULL, 0));
	EXPECT(any_qp(p.server.channel), WEFT_OP_RECV, 0, 0);
}

/* A control call makes the engine take the receives that are still in a ring. */
static void hand_over(struct end queue)
{
	CHECK_ERROR(weft_cancel(queue.channel->raw, queue.qp, UINT64_MAX), -ENOENT);
}

/* A connection whose server end is the shared queue that its messages go to. */
static struct pair pair_with(struct channel *to)
{
	const struct end queue = shared_receives(to, NULL);

	return (struct pair){
		join_with(CHANNEL(&client), NULL, to, QP_ATTR(.shared_receives = queue.qp)).client,
		queue,
	};
}

TEST(every_size_arrives_whether_its_receive_comes_first_or_last)
{
	static const size_t sizes[] = {0,
				       1,
				       64,
				       65,
				       1016,
				       1017,
				       5000,
				       WEFT_MAX_EAGER_BYTES,
				       WEFT_MAX_EAGER_BYTES + 1,
				       LONG_BYTES + 3};
	struct pair p = pair_with(CHANNEL(&server));
	const uint8_t *data = noise(LONG_BYTES + 4);

	for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
		const size_t bytes = sizes[i / 2];
		const uint64_t tag = UINT64_MAX - i;
		uint8_t *landed = blank(bytes + 9);

		if (i % 2 == 0)
			POST(p.server, RECV_TAGGED(landed + 1, bytes + 8, tag), .id = i);
		POST(p.client, SEND_TAGGED(data + 1, bytes, tag), .id = i, .flags = WEFT_IMMEDIATE,
		     .immediate = ~i);
		if (i % 2 == 1) {
			/* A short one needs no receive to end. */
			if (bytes <= WEFT_MAX_EAGER_BYTES)
				EXPECT(p.client, WEFT_OP_SEND_TAGGED, i, 0);
			sync_with_peer(p);
			POST(p.server, RECV_TAGGED(landed + 1, bytes + 8, tag), .id = i);
		}
		const struct weft_completion c =
			EXPECT(any_qp(p.server.channel), WEFT_OP_RECV_TAGGED, i, 0);

		if (i % 2 == 0 || bytes > WEFT_MAX_EAGER_BYTES)
			EXPECT(p.client, WEFT_OP_SEND_TAGGED, i, 0);
		CHECK_EQ(c.tag, tag);
		CHECK_EQ(c.immediate, ~i);
		CHECK_EQ(c.flags, WEFT_IMMEDIATE);
		CHECK_EQ(c.length_bytes, bytes);
		CHECK_BYTES(landed + 1, data + 1, bytes);
		CHECK(is_blank(landed, 1) && is_blank(landed + 1 + bytes, 8));
	}
}

TEST(an_inline_payload_is_copied_at_the_post)
{
	/* A QP's own queue keeps no payloads, so each is sent again long after its post. */
	struct pair p = pair_open();
	const uint8_t *data = noise(WEFT_MAX_INLINE_BYTES);
	uint8_t *scratch = blank(WEFT_MAX_INLINE_BYTES + 1);
	uint8_t *landed = blank(WEFT_MAX_INLINE_BYTES);
	const struct weft_request too_long = {SEND_TAGGED(scratch, WEFT_MAX_INLINE_BYTES + 1, 1),
					      .qp = p.client.qp, .flags = WEFT_INLINE};

	CHECK_EQ(weft_post(p.client.channel->raw, &too_long, 1), -EMSGSIZE);
	memcpy(scratch, data, WEFT_MAX_INLINE_BYTES);
	POST(p.client, SEND_TAGGED(scratch, WEFT_MAX_INLINE_BYTES, 1), .flags = WEFT_INLINE);
	memset(scratch, 0, WEFT_MAX_INLINE_BYTES);
	sync_with_peer(p);
	POST(p.server, RECV_TAGGED(landed, WEFT_MAX_INLINE_BYTES, 1));
	EXPECT(p.server, WEFT_OP_RECV_TAGGED, 0, 0);
	EXPECT(p.client, WEFT_OP_SEND_TAGGED, 0, 0);
	CHECK_BYTES(landed, data, WEFT_MAX_INLINE_BYTES);
}

TEST(scatter_lists_work_at_both_ends)
{
	struct pair p = pair_open();
	uint8_t *data = noise(LONG_BYTES);

	for (size_t bytes = 50; bytes <= LONG_BYTES; bytes *= 60) {
		uint8_t *landed = blank(bytes);
		const struct iovec from[] = {{data, 7}, {NULL, 0}, {data + 7, bytes - 7}};
		const struct iovec to[] = {{landed, bytes / 2}, {landed + bytes / 2, bytes / 2}};

		POST(p.client, .op = WEFT_OP_SEND_TAGGED, .iov = from, .iov_count = 3);
		POST(p.server, .op = WEFT_OP_RECV_TAGGED, .iov = to, .iov_count = 2);
		EXPECT(any_qp(p.server.channel), WEFT_OP_RECV_TAGGED, 0, 0);
		EXPECT(p.client, WEFT_OP_SEND_TAGGED, 0, 0);
		CHECK_BYTES(landed, data, bytes);
	}
}

TEST(a_message_that_is_too_long_is_cut_short)
{
	struct pair p = pair_open();
	const uint8_t *data = noise(LONG_BYTES);

	for (size_t bytes = 50; bytes <= LONG_BYTES; bytes *= 60) {
		uint8_t *landed = blank(64);

		POST(p.server, RECV_TAGGED(landed, 33, 5));
		RUN(p.client, SEND_TAGGED(data, bytes, 5));
		const struct weft_completion c =
			EXPECT(any_qp(p.server.channel), WEFT_OP_RECV_TAGGED, 0, -EMSGSIZE);

		CHECK_EQ(c.length_bytes, bytes);
		CHECK_EQ(c.tag, 5);
		CHECK_BYTES(landed, data, 33);
		CHECK(is_blank(landed + 33, 31));
	}
}

TEST(a_long_message_matches_before_a_later_short_one_which_passes_it)
{
	struct pair p = pair_with(CHANNEL(&server));
	const uint8_t *data = noise(LONG_BYTES);

	POST(p.client, SEND_TAGGED(data, LONG_BYTES, 1), .id = 1);
	RUN(p.client, SEND_TAGGED(data, 1, 1), .id = 2);
	CHECK_ERROR(weft_cancel(p.client.channel->raw, p.client.qp, 1), -EBUSY);
	POST(p.server, RECV_TAGGED(blank(LONG_BYTES), LONG_BYTES, 1), .id = 10);
	CHECK_EQ(EXPECT(any_qp(p.server.channel), WEFT_OP_RECV_TAGGED, 10, 0).length_bytes,
		 LONG_BYTES);
	EXPECT(p.client, WEFT_OP_SEND_TAGGED, 1, 0);
	POST(p.server, RECV_TAGGED(blank(8), 8, 1), .id = 11);
	CHECK_EQ(EXPECT(any_qp(p.server.channel), WEFT_OP_RECV_TAGGED, 11, 0).length_bytes, 1);
}

TEST(a_peek_leaves_a_message_and_a_claim_sets_it_aside)
{
	struct pair p = pair_open();
	const uint8_t *data = noise(LONG_BYTES);
	uint8_t *landed = blank(LONG_BYTES);

	POST(p.server, .op = WEFT_OP_PEEK, .ignore = UINT64_MAX);
	EXPECT(any_qp(p.server.channel), WEFT_OP_PEEK, 0, -ENOMSG);
	POST(p.client, SEND_TAGGED(data, LONG_BYTES, 0x17), .id = 1);
	POST(p.client, SEND_TAGGED(data, LONG_BYTES, 0x27), .id = 2);
	sync_with_peer(p);
	POST(p.server, .op = WEFT_OP_PEEK, .tag = 7, .ignore = 0xf0);
	CHECK_EQ(EXPECT(any_qp(p.server.channel), WEFT_OP_PEEK, 0, 0).length_bytes, LONG_BYTES);

	uint32_t claims[2];

	for (uint64_t i = 0; i < 2; i++) {
		POST(p.server, .op = WEFT_OP_CLAIM, .tag = 7, .ignore = 0xf0);
		const struct weft_completion c =
			EXPECT(any_qp(p.server.channel), WEFT_OP_CLAIM, 0, 0);

		CHECK_EQ(c.tag, 0x17 + 0x10 * i);
		claims[i] = c.claim;
	}
	POST(p.server, .op = WEFT_OP_PEEK, .ignore = UINT64_MAX);
	EXPECT(any_qp(p.server.channel), WEFT_OP_PEEK, 0, -ENOMSG);
	POST(p.server, .op = WEFT_OP_RECV_CLAIMED, .claim = claims[1], .buffer = landed,
	     .length_bytes = LONG_BYTES);
	CHECK_EQ(EXPECT(any_qp(p.server.channel), WEFT_OP_RECV_CLAIMED, 0, 0).tag, 0x27);
	EXPECT(p.client, WEFT_OP_SEND_TAGGED, 2, 0);
	CHECK_BYTES(landed, data, LONG_BYTES);
	/* With no buffer it is discarded, and a claim works once. */
	POST(p.server, .op = WEFT_OP_RECV_CLAIMED, .claim = claims[0]);
	EXPECT(any_qp(p.server.channel), WEFT_OP_RECV_CLAIMED, 0, -EMSGSIZE);
	EXPECT(p.client, WEFT_OP_SEND_TAGGED, 1, 0);
	POST(p.server, .op = WEFT_OP_RECV_CLAIMED, .claim = claims[0]);
	EXPECT(any_qp(p.server.channel), WEFT_OP_RECV_CLAIMED, 0, -ENOMSG);
}

TEST(a_cancelled_receive_matches_nothing)
{
	struct pair p = pair_open();

	POST(p.server, RECV_TAGGED(NULL, 0, 1), .id = 1);
	POST(p.server, RECV_TAGGED(NULL, 0, 1), .id = 2);
	CHECK_OK(weft_cancel(p.server.channel->raw, p.server.qp, 1));
	EXPECT(any_qp(p.server.channel), WEFT_OP_RECV_TAGGED, 1, -ECANCELED);
	RUN(p.client, SEND_TAGGED(NULL, 0, 1));
	EXPECT(any_qp(p.server.channel), WEFT_OP_RECV_TAGGED, 2, 0);
}

TEST(past_the_limit_on_payloads_senders_keep_them)
{
	enum {
		COUNT = 20,
		BYTES = 3000
	};
	struct pair p = pair_with(CHANNEL(&server, .max_unexpected_kib = 8));
	const uint8_t *data = noise((size_t)COUNT * BYTES);
	uint8_t *landed = blank((size_t)COUNT * BYTES);

	for (size_t i = 0; i < COUNT; i++)
		POST(p.client, SEND_TAGGED(data + i * BYTES, BYTES, i), .id = i);
	EXPECT(p.client, WEFT_OP_SEND_TAGGED, 0, 0);
	EXPECT(p.client, WEFT_OP_SEND_TAGGED, 1, 0);
	for (size_t i = COUNT; i-- > 0;) {
		POST(p.server, RECV_TAGGED(landed + i * BYTES, BYTES, i), .id = i);
		EXPECT(any_qp(p.server.channel), WEFT_OP_RECV_TAGGED, i, 0);
		if (i > 1)
			EXPECT(p.client, WEFT_OP_SEND_TAGGED, i, 0);
	}
	CHECK_BYTES(landed, data, (size_t)COUNT * BYTES);
}

TEST(a_full_store_says_so_and_lets_an_awaited_message_through)
{
	struct pair p = pair_with(CHANNEL(&server, .max_unexpected = 4));
	char words[256];

	for (uint64_t i = 0; i < 4; i++)
		RUN(p.client, SEND_TAGGED(NULL, 0, i));
	POST(p.client, SEND_TAGGED(NULL, 0, 4), .id = 4);
	const struct weft_completion c =
		EXPECT(any_qp(p.server.channel), WEFT_EVENT_FULL, 0, -ENOSPC);

	CHECK(strstr(weft_describe(server.ctx, &c, words, sizeof(words)), "max_unexpected") !=
	      NULL);
	EXPECT_NOTHING(p.client);
	for (uint64_t i = 5; i-- > 0;) {
		POST(p.server, RECV_TAGGED(NULL, 0, i), .id = i);
		EXPECT(any_qp(p.server.channel), WEFT_OP_RECV_TAGGED, i, 0);
	}
	EXPECT(p.client, WEFT_OP_SEND_TAGGED, 4, 0);
}

TEST(a_kept_message_outlives_its_qp_and_an_announced_one_does_not)
{
	struct channel *to = CHANNEL(&server);
	struct end queue = shared_receives(to, NULL);
	int source;
	struct pair p = join_with(CHANNEL(&client), NULL, to,
				  QP_ATTR(.shared_receives = queue.qp, .context = &source));
	const uint8_t *data = noise(LONG_BYTES);
	uint8_t *landed = blank(LONG_BYTES);

	POST(p.client, SEND_TAGGED(data, LONG_BYTES, 1), .id = 1);
	RUN(p.client, SEND_TAGGED(data, 9000, 1), .id = 2);
	pair_abort(p);
	CHECK_EQ(EXPECT(p.client, WEFT_OP_SEND_TAGGED, 1, -ECANCELED).flags, 0);
	POST(queue, RECV_TAGGED(landed, LONG_BYTES, 1), .from = &source);
	const struct weft_completion c = EXPECT(queue, WEFT_OP_RECV_TAGGED, 0, 0);

	CHECK(c.context == &source);
	CHECK_EQ(c.length_bytes, 9000);
	CHECK_BYTES(landed, data, 9000);
}

TEST(a_send_to_a_qps_own_queue_succeeds_only_once_it_is_received)
{
	struct pair p = pair_open();
	const uint8_t *data = noise(9000);
	uint8_t *landed = blank(9000);

	POST(p.client, SEND_TAGGED(data, 9000, 1), .id = 1);
	POST(p.client, SEND_TAGGED(data, 8, 2), .id = 2);
	sync_with_peer(p);
	POST(p.server, RECV_TAGGED(landed, 9000, 1));
	EXPECT(p.server, WEFT_OP_RECV_TAGGED, 0, 0);
	EXPECT(p.client, WEFT_OP_SEND_TAGGED, 1, 0);
	CHECK_BYTES(landed, data, 9000);
	pair_abort(p);
	EXPECT(p.client, WEFT_OP_SEND_TAGGED, 2, -ECANCELED);
}

TEST(a_draining_close_waits_for_a_long_message_and_its_receiver_may_close_at_once)
{
	struct pair p = pair_open();
	const uint8_t *data = noise(LONG_BYTES);

	POST(p.client, SEND_TAGGED(data, LONG_BYTES, 1), .id = 1);
	CHECK_OK(weft_close(p.client.channel->raw, p.client.qp, 600000));
	EXPECT_NOTHING(p.client);
	POST(p.server, RECV_TAGGED(blank(LONG_BYTES), LONG_BYTES, 1));
	EXPECT(any_qp(p.server.channel), WEFT_OP_RECV_TAGGED, 0, 0);
	/* The peer's close may have come first. */
	weft_close(p.server.channel->raw, p.server.qp, 600000);
	EXPECT(p.client, WEFT_OP_SEND_TAGGED, 1, 0);
	EXPECT_CLOSED(p.client, 0);
	EXPECT_CLOSED(p.server, 0);
}

TEST(an_abort_in_the_middle_of_a_pull_ends_both_sides)
{
	struct pair p = pair_open();
	const size_t bytes = WEFT_MAX_MESSAGE_BYTES;
	uint8_t *data = untouched(bytes);
	uint8_t *landed = untouched(bytes);

	data[0] = 1;
	POST(p.server, RECV_TAGGED(landed, bytes, 1));
	POST(p.client, SEND_TAGGED(data, bytes, 1));
	AWAIT(peek(landed) == 1);
	pair_abort(p);
	CHECK_EQ(EXPECT(p.client, WEFT_OP_SEND_TAGGED, 0, -ECANCELED).flags, WEFT_MAYBE_EXECUTED);
	CHECK_EQ(NEXT(any_qp(p.server.channel), ARRIVALS).status, -ECONNRESET);
}

/* A message or a receive that waits, in the model. */
struct waiting {
	uint64_t id;
	uint64_t tag;
	uint64_t ignore;
	const void *source;
};

struct waiting_list {
	struct waiting entries[1000];
	size_t count;
};

/* Take the oldest of a list that pairs with an entry, and return its id; else 0. */
static uint64_t model_match(struct waiting_list *list, const struct waiting *entry)
{
	for (struct waiting *other = list->entries; other < list->entries + list->count; other++) {
		const uint64_t id = other->id;

		if (((other->tag ^ entry->tag) & ~(other->ignore | entry->ignore)) != 0 ||
		    (other->source != NULL && entry->source != NULL &&
		     other->source != entry->source))
			continue;
		list->count--;
		memmove(other, other + 1,
			(size_t)(list->entries + list->count - other) * sizeof(*other));
		return id;
	}
	return 0;
}

TEST(matching_agrees_with_a_plain_list_for_more_masks_than_are_indexed)
{
	struct channel *from = CHANNEL(&client);
	struct channel *to = CHANNEL(&server);
	struct end queue = shared_receives(to, NULL);
	struct waiting_list *lists = zeroed(2 * sizeof(*lists));
	struct pair pairs[2];
	uint64_t seed = 7;

	for (size_t i = 0; i < 2; i++)
		pairs[i] = join_with(from, NULL, to,
				     QP_ATTR(.shared_receives = queue.qp, .context = &pairs[i]));
	for (uint64_t id = 1; id <= COUNT_OF(lists->entries); id++) {
		const uint64_t dice = random_next(&seed);
		/* Stretches of mostly one kind let both lists grow long. */
		const bool receives = (dice % 4 != 0) == (id / 150 % 2 == 0);
		struct pair *source = &pairs[dice >> 8 & 1];
		struct waiting entry = {id, dice >> 16 & 63, 0, source};

		if (receives) {
			entry.ignore = dice >> 24 & dice >> 32 & 63;
			entry.source = dice >> 40 & 1 ? source : NULL;
			POST(queue, RECV_TAGGED(NULL, 0, entry.tag), .id = id,
			     .ignore = entry.ignore, .from = entry.source);
		} else {
			hand_over(queue);
			RUN(source->client, SEND_TAGGED(NULL, 0, entry.tag),
			    .flags = WEFT_IMMEDIATE, .immediate = id);
		}

		const uint64_t other = model_match(&lists[!receives], &entry);

		if (other == 0)
			lists[receives].entries[lists[receives].count++] = entry;
		else
			CHECK_EQ(EXPECT(any_qp(to), WEFT_OP_RECV_TAGGED, receives ? id : other, 0)
					 .immediate,
				 receives ? other : id);
	}
	weft_channel_abort(to->raw);
	for (size_t i = 0; i < lists[1].count; i++)
		EXPECT(queue, WEFT_OP_RECV_TAGGED, lists[1].entries[i].id, -ECANCELED);
	EXPECT_CLOSED(queue, 0);
	for (size_t i = 0; i < 2; i++) {
		EXPECT_CLOSED(pairs[i].server, -ECANCELED);
		EXPECT_CLOSED(pairs[i].client, -ECONNRESET);
	}
}

/* In the worst order for a list, which would take five billion steps each way. */
TEST(a_hundred_thousand_wait_on_either_side_and_match_newest_first)
{
	enum {
		COUNT = 100000
	};
	struct pair p = pair_with(CHANNEL(&server, .receive_depth = COUNT + 1));

	for (uint64_t tag = 0; tag < COUNT; tag++)
		POST(p.client, SEND_TAGGED(NULL, 0, tag), .flags = WEFT_QUIET);
	sync_with_peer(p);
	for (uint64_t tag = COUNT; tag-- > 0;)
		POST(p.server, RECV_TAGGED(NULL, 0, tag), .id = tag);
	for (uint64_t tag = COUNT; tag-- > 0;) {
		CHECK_EQ(EXPECT(any_qp(p.server.channel), WEFT_OP_RECV_TAGGED, tag, 0).tag, tag);
		POST(p.server, RECV_TAGGED(NULL, 0, tag), .id = tag);
	}
	hand_over(p.server);
	for (uint64_t tag = 0; tag < COUNT; tag++)
		POST(p.client, SEND_TAGGED(NULL, 0, tag), .flags = WEFT_QUIET);
	for (uint64_t tag = 0; tag < COUNT; tag++)
		CHECK_EQ(EXPECT(any_qp(p.server.channel), WEFT_OP_RECV_TAGGED, tag, 0).tag, tag);
	sync_with_peer(p);
}
