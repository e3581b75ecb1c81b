/* SPDX-License-Identifier: BSD-3-Clause */

/* The ways in which transports like this one have lost or spoiled their users' data. */
#include <sys/mman.h>

#include "common/harness.h"

enum {
	BATCH = 64,
	GUARD_BYTES = 16
};

/* Move first_bytes, first_bytes + 1 ... bytes at once, each to an odd address of its own slot. */
static void check_batch_of_sizes(struct pair p, enum weft_op op, size_t first_bytes,
				 size_t slot_bytes, const struct region *remote, uint8_t *local,
				 const struct region *source)
{
	uint8_t *target = op == WEFT_OP_READ ? local : remote->bytes;

	memset(target, BLANK, BATCH * slot_bytes);
	for (size_t i = 0; i < BATCH; i++) {
		size_t bytes = first_bytes + i;
		size_t from = 1 + 2 * (i % 7);
		size_t to = i * slot_bytes + 1 + 2 * (i % 8);

		if (op == WEFT_OP_SEND) {
			POST(p.server, RECV(target + to, bytes + i % 2), .id = i);
			POST(p.client, SEND(source->bytes + from, bytes), .id = i);
		} else if (op == WEFT_OP_WRITE) {
			POST(p.client, WRITE(source->bytes + from, bytes, remote->key, to),
			     .id = i);
		} else {
			POST(p.client, READ(target + to, bytes, source->key, from), .id = i);
		}
	}
	for (size_t i = 0; i < BATCH; i++) {
		size_t bytes = first_bytes + i;
		size_t lead = 1 + 2 * (i % 8);
		const uint8_t *slot = target + i * slot_bytes;

		CHECK_EQ(EXPECT(p.client, op, i, 0).length_bytes, bytes);
		if (op == WEFT_OP_SEND)
			CHECK_EQ(EXPECT(p.server, WEFT_OP_RECV, i, 0).length_bytes, bytes);
		CHECK_BYTES(slot + lead, source->bytes + 1 + 2 * (i % 7), bytes);
		CHECK(is_blank(slot, lead));
		CHECK(is_blank(slot + lead + bytes, slot_bytes - lead - bytes));
	}
}

static void check_sizes(struct pair p, size_t first_bytes, size_t last_bytes)
{
	size_t slot_bytes = (last_bytes + BATCH + (size_t)2 * GUARD_BYTES) / 2 * 2;
	struct region *source = region_at(&server, noise(slot_bytes), slot_bytes, WEFT_ACCESS_READ);
	struct region *remote = region_open(BATCH * slot_bytes);
	uint8_t *local = blank(BATCH * slot_bytes);

	for (size_t bytes = first_bytes; bytes <= last_bytes; bytes += BATCH)
		for (enum weft_op op = WEFT_OP_SEND; op <= WEFT_OP_READ; op++)
			check_batch_of_sizes(p, op, bytes, slot_bytes, remote, local, source);
}

TEST(every_size_up_to_three_packets_arrives_intact_at_odd_addresses)
{
	client.attr.mtu = server.attr.mtu = 1280;
	struct pair p = pair_open();

	check_sizes(p, 0, 3 * (size_t)client.info.packet_bytes + 1);
}

TEST(sizes_around_the_links_largest_packets_arrive_intact)
{
	struct pair p = pair_open();

	for (size_t packets = 1; packets <= 2; packets++)
		check_sizes(p, packets * (client.info.packet_bytes - (size_t)BATCH),
			    packets * client.info.packet_bytes);
}

TEST(a_source_may_be_overwritten_the_moment_it_completes)
{
	enum {
		SLOTS = 8,
		ROUNDS = 128,
		BYTES = 20000
	};

	client.attr.fault = "loss=0.05,duplicate=0.2,reorder=0.2,release_us=300,seed=1";
	server.attr.fault = "loss=0.05,seed=2";
	struct pair p = pair_open();
	struct region *region = region_open((size_t)ROUNDS * BYTES);
	const uint8_t *originals = noise((size_t)ROUNDS * BYTES);
	/* A device may borrow from registered memory, and this one reads it late. */
	uint8_t *slots =
		region_at(&client, pages((size_t)SLOTS * BYTES), (size_t)SLOTS * BYTES, 0)->bytes;

	for (size_t i = 0; i < ROUNDS + SLOTS; i++) {
		uint8_t *slot = slots + i % SLOTS * BYTES;

		if (i >= SLOTS) {
			EXPECT(p.client, WEFT_OP_WRITE, i - SLOTS, 0);
			memset(slot, 0, BYTES);
		}
		if (i < ROUNDS)
			POST(p.client,
			     WRITE(memcpy(slot, originals + i * BYTES, BYTES), BYTES, region->key,
				   i * BYTES),
			     .id = i);
	}
	EXPECT_NOTHING(p.client);
	/* Only a device that gets the bytes as they are can read them from the source. */
	CHECK_EQ(host_stats(&client).tx_pinned != 0, setup.key_file == NULL && !setup.swaps);
	CHECK_BYTES(region->bytes, originals, (size_t)ROUNDS * BYTES);
}

TEST(many_messages_fill_one_buffer_which_is_released_once_and_last)
{
	enum {
		COUNT = 500,
		STEP = 7
	};
	struct pair p = pair_open();
	const uint8_t *sent = noise((size_t)COUNT * STEP + COUNT);
	size_t bytes = 0;

	for (size_t i = 0; i < COUNT; i++)
		bytes += (i * STEP + 7) / 8 * 8;
	uint8_t *buffer = blank(bytes);

	POST(p.server, RECV_MULTI(buffer, bytes, 8), .id = 9);
	for (size_t i = 0; i < COUNT; i++)
		POST(p.client, SEND(sent + i, i * STEP), .flags = WEFT_QUIET);
	for (size_t i = 0, at = 0; i < COUNT; at += (i++ * STEP + 7) / 8 * 8) {
		struct weft_completion c = EXPECT(p.server, WEFT_OP_RECV, 9, 0);

		CHECK(c.flags & WEFT_MULTI);
		CHECK(c.buffer == buffer + at);
		CHECK_EQ(c.length_bytes, i * STEP);
		CHECK_BYTES(c.buffer, sent + i, i * STEP);
	}
	EXPECT(p.server, WEFT_OP_RECV_MULTI, 9, 0);
	CHECK_WORKS(p);
}

TEST(a_tiny_send_does_not_overtake_a_huge_one)
{
	const size_t bytes = 64 * MIB;
	struct pair p = pair_open();
	const uint8_t *huge = noise(bytes);
	uint8_t *first = untouched(bytes);
	uint8_t *second = untouched(bytes);

	POST(p.server, RECV(first, bytes), .id = 1);
	POST(p.server, RECV(second, bytes), .id = 2);
	POST(p.client, SEND(huge, bytes), .id = 1);
	POST(p.client, SEND("!", 1), .id = 2);
	CHECK_EQ(EXPECT(p.server, WEFT_OP_RECV, 1, 0).length_bytes, bytes);
	CHECK_EQ(EXPECT(p.server, WEFT_OP_RECV, 2, 0).length_bytes, 1);
	EXPECT(p.client, WEFT_OP_SEND, 1, 0);
	EXPECT(p.client, WEFT_OP_SEND, 2, 0);
	CHECK_BYTES(first, huge, bytes);
	CHECK_EQ(second[0], '!');
}

/* Loss and the scheduler can delay any one delivery, so the best of many has to be prompt. */
TEST(receives_posted_2_s_late_are_no_error_and_fill_within_1_ms)
{
	enum {
		QPS = 64
	};
	struct pair pairs[QPS];
	char *landed = blank(8);
	uint64_t best_ns = UINT64_MAX;

	server.attr.timeout_ms = client.attr.timeout_ms = scaled_ms(900);
	pairs[0] = pair_open();
	for (size_t i = 1; i < QPS; i++)
		pairs[i] = pair_beside(pairs[0]);
	for (size_t i = 0; i < QPS; i++)
		POST(pairs[i].client, SEND("belated", 8));
	pump_for_ms(2000);
	EXPECT_NOTHING(any_qp(pairs[0].client.channel));

	for (size_t i = 0; i < QPS; i++) {
		uint64_t start_ns = now_ns();

		RUN(pairs[i].server, RECV(landed, 8));
		uint64_t took_ns = now_ns() - start_ns;

		best_ns = took_ns < best_ns ? took_ns : best_ns;
		CHECK_BYTES(landed, "belated", 8);
		EXPECT(pairs[i].client, WEFT_OP_SEND, 0, 0);
	}
	CHECK_LE(best_ns, scaled_ms(1) * NS_PER_MS);
}

TEST(streaming_at_a_receiver_that_posts_nothing_costs_no_memory_or_bandwidth)
{
	const size_t bytes = 4 * MIB;
	struct pair ignored = pair_open();
	struct pair beside = pair_beside(ignored);
	struct region *region = region_open(bytes);
	const uint8_t *data = noise(bytes);

	RUN(beside.client, WRITE(data, bytes, region->key, 0));
	size_t resident_bytes = footprint().resident_bytes;

	/* That is 8 GiB. */
	while (TRY_POST(ignored.client, SEND(data, bytes)) == 1)
		pump();
	AWAIT(host_stats(&server).refusals > 0);
	pump_for_ms(scaled_ms(20));
	uint64_t sent_bytes = host_stats(&client).tx_bytes;

	/* Counting the bytes on the link says that the second QP has it all, on any machine. */
	RUN(beside.client, WRITE(data, bytes, region->key, 0));
	CHECK_LE(host_stats(&client).tx_bytes - sent_bytes, 2 * bytes);
	CHECK_LE(footprint().resident_bytes, resident_bytes + 64 * MIB);
	EXPECT_NOTHING(ignored.client);
}

TEST(both_ends_send_without_receives_then_read_then_post)
{
	const size_t bytes = 100 * KIB;
	struct pair p = pair_open();
	struct end ends[] = {p.client, p.server};
	struct region *regions[] = {region_at(&client, noise(bytes), bytes, WEFT_ACCESS_READ),
				    region_at(&server, noise(bytes), bytes, WEFT_ACCESS_READ)};
	uint8_t *landed[] = {blank(3 * bytes), blank(3 * bytes)};

	for (int i = 0; i < 2; i++) {
		POST(ends[i], READ(landed[i], bytes, regions[1 - i]->key, 0), .id = 1,
		     .flags = WEFT_RELAXED);
		POST(ends[i], SEND(regions[i]->bytes, bytes), .id = 2);
		POST(ends[i], READ(landed[i] + bytes, bytes, regions[1 - i]->key, 0), .id = 3);
	}
	/* Results get through a QP whose own requests are held back. */
	for (int i = 0; i < 2; i++)
		EXPECT(ends[i], WEFT_OP_READ, 1, 0);
	EXPECT_NOTHING(p.client);
	for (int i = 0; i < 2; i++)
		POST(ends[i], RECV(landed[i] + 2 * bytes, bytes), .id = 4);
	for (int i = 0; i < 2; i++) {
		EXPECT(ends[i], WEFT_OP_SEND, 2, 0);
		EXPECT(ends[i], WEFT_OP_READ, 3, 0);
		EXPECT(ends[i], WEFT_OP_RECV, 4, 0);
		for (size_t part = 0; part < 3; part++)
			CHECK_BYTES(landed[i] + part * bytes, regions[1 - i]->bytes, bytes);
	}
}

/* A version in the first and the last cache line, and data between them. */
enum {
	RECORD_WORDS = 3000,
	RECORD_BYTES = RECORD_WORDS * 8
};

/* A reader ascends, so the writer opens a version at the far end and closes it at the near one. */
RACES_BY_DESIGN static void rewrite_record(void *argument)
{
	_Atomic uint64_t *words = argument;

	for (uint64_t version = 1; worker_continues(); version++) {
		atomic_store(&words[RECORD_WORDS - 1], version);
		for (size_t i = 8; i < RECORD_WORDS - 8; i++)
			atomic_store_explicit(&words[i], version, memory_order_release);
		atomic_store(&words[0], version);
		if (version % 16 == 0)
			sleep_ms(1);
	}
}

TEST(no_torn_record_passes_its_version_check)
{
	struct pair p = pair_open();
	struct region *region = region_at(&server, zeroed(RECORD_BYTES), RECORD_BYTES, ALL_RIGHTS);
	uint64_t *seen = blank(RECORD_BYTES);
	uint64_t since_ns = now_ns();

	worker_start(rewrite_record, region->words, NULL);
	for (int passed = 0; passed < 100; keep_waiting(since_ns, "records that pass")) {
		RUN(p.client, READ(seen, RECORD_BYTES, region->key, 0));
		if (seen[0] != seen[RECORD_WORDS - 1] || seen[0] == 0)
			continue;
		for (size_t i = 8; i < RECORD_WORDS - 8; i++)
			CHECK_EQ(seen[i], seen[0]);
		passed++;
	}
}

enum {
	SERVING_ENGINES = 3,
	SERVED_BYTES = 64 * 1024
};

TEST(a_region_that_several_engines_serve_can_be_deregistered_and_unmapped)
{
	enum {
		ROUNDS = 8,
		BYTES = SERVING_ENGINES * SERVED_BYTES
	};

	server.attr.engines = SERVING_ENGINES;
	struct channel *channel = CHANNEL(&client);
	struct region *region = region_at(&server, pages(BYTES), BYTES, ALL_RIGHTS);
	uint8_t *buffers = zeroed((size_t)2 * BYTES);
	struct pair pairs[SERVING_ENGINES];

	for (uint32_t i = 0; i < SERVING_ENGINES; i++)
		pairs[i] = join(channel, CHANNEL(&server, .engine = i));
	for (size_t i = 0; i < SERVING_ENGINES; i++) {
		uint8_t *buffer = buffers + 2 * i * SERVED_BYTES;
		size_t at = i * SERVED_BYTES;

		worker_start(keep_polling, NULL, pairs[i].server.channel);
		for (int round = 0; round < ROUNDS; round++) {
			POST(pairs[i].client, WRITE(buffer, SERVED_BYTES, region->key, at));
			POST(pairs[i].client, FETCH_ADD(NULL, 1, region->key, at));
			POST(pairs[i].client,
			     READ(buffer + SERVED_BYTES, SERVED_BYTES, region->key, at));
		}
	}
	for (size_t i = 0; i < SERVING_ENGINES; i++)
		EXPECT(pairs[i].client, WEFT_OP_WRITE, 0, 0);
	region_close(region);
	CHECK_EQ(mprotect(region->bytes, BYTES, PROT_NONE), 0);

	for (size_t i = 0; i < SERVING_ENGINES; i++) {
		int refusals = 0;

		POST(pairs[i].client, WRITE(buffers, 8, region->key, 0));
		for (int left = 3 * ROUNDS; left > 0; left--) {
			int status = NEXT(pairs[i].client, REQUESTS).status;

			CHECK(refusals > 0 ? status == -ECANCELED
					   : status == 0 || status == -EACCES);
			refusals += status == -EACCES;
		}
		CHECK_EQ(refusals, 1);
	}
}
