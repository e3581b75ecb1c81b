/* SPDX-License-Identifier: BSD-3-Clause */

/* A channel's rings, and when its sleeper looks at a port. */
#include "engine/backoff.h"
#include "unit.h"

enum {
	RING_SLOTS = 128,
	SMALL_BATCH = 2 * WF_RING_GROUP_SLOTS - 1,
};

/* Each word of a message holds its position. */
static void produce(struct wf_ring *ring, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		union wf_slot *slot = wf_ring_blank(ring);

		for (size_t word = 0; word < WF_COUNT_OF(slot->words) - 1; word++)
			slot->words[word] = htole64(ring->position);
		wf_ring_push(ring, slot, htole64(ring->position));
	}
}

/* Returns how many messages there were. */
static uint32_t consume(struct wf_ring *ring)
{
	uint32_t count = 0;
	unsigned wrong = 0;

	for (; count <= RING_SLOTS && wf_ring_has_next(ring); count++, ring->position++) {
		union wf_slot slot = *wf_ring_next(ring);

		slot.words[7] &= ~WF_RING_BITS;
		for (size_t word = 0; word < WF_COUNT_OF(slot.words); word++)
			wrong += le64toh(slot.words[word]) != ring->position;
	}
	CU_ASSERT_EQUAL(wrong, 0);
	return count;
}

/* Each batch is expected to be like the last. They cross the ring's end, and its position's. */
static void a_large_batch_shows_at_its_commit_and_a_small_one_at_once(void)
{
	struct wf_ring producer;

	CU_ASSERT_FATAL(wf_ring_init(&producer, RING_SLOTS));
	producer.position = 0U - 8 * RING_SLOTS;
	wf_ring_start_batch(&producer, 0);

	struct wf_ring consumer = producer;

	for (uint32_t i = 1, last = 0; i <= RING_SLOTS; i++) {
		const uint32_t count = i * 37 % RING_SLOTS + 1;
		const uint32_t early = last <= SMALL_BATCH ? count : 0;

		produce(&producer, count);
		CU_ASSERT_EQUAL(consume(&consumer), early);
		wf_ring_commit(&producer);
		CU_ASSERT_EQUAL(consume(&consumer), count - early);
		wf_ring_commit(&producer);
		CU_ASSERT_EQUAL(consume(&consumer), 0);
		last = count;
	}
	wf_ring_destroy(&producer);
}

/* One silence after another, each ended by a packet. Waking takes a microsecond. */
static void a_sleeper_is_late_by_at_most_half_of_a_silence_and_looks_seldom(void)
{
	static const struct {
		uint64_t silence_ns;
		unsigned most_looks;
	} cases[] = {{2 * WF_MS, 20}, {WF_US, 1}, {100 * WF_US, 12}, {10 * WF_US, 5}};
	struct wf_backoff backoff = {0};
	uint64_t now_ns = WF_SECOND;

	for (size_t i = 0; i < WF_COUNT_OF(cases); i++) {
		const uint64_t packet_ns = now_ns + cases[i].silence_ns;
		unsigned looks = 0;

		for (; now_ns < packet_ns; looks++)
			now_ns = wf_backoff_next_ns(&backoff, i + 1, now_ns) + WF_US;
		CU_ASSERT(now_ns - packet_ns <= cases[i].silence_ns / 2 + WF_US);
		CU_ASSERT(looks <= cases[i].most_looks);
	}
}

CU_TestInfo channel_tests[] = {
	TEST(a_large_batch_shows_at_its_commit_and_a_small_one_at_once),
	TEST(a_sleeper_is_late_by_at_most_half_of_a_silence_and_looks_seldom),
	CU_TEST_INFO_NULL,
};
