/* SPDX-License-Identifier: BSD-3-Clause */

/* The window's rules, one at a time. test/sim shows what they achieve together. */
#include "unit.h"

enum {
	PACKET_BYTES = 1472,
	BASE_NS = 10000,
};

/* Owned by the test's thread. */
struct path {
	struct wf_congestion congestion;
	uint64_t now_ns;
};

/* Acknowledge a whole window at once, this long after it was sent. Returns the new window. */
static uint32_t round_trip(struct path *path, uint32_t delay_ns, uint32_t lost_bytes)
{
	const struct wf_feedback feedback = {
		.acked_bytes = path->congestion.window_bytes,
		.lost_bytes = lost_bytes,
		.flight_bytes = path->congestion.window_bytes,
		.delay_ns = delay_ns,
		.sample_bytes = PACKET_BYTES,
		.sent_ns = path->now_ns,
	};

	path->now_ns += delay_ns;
	wf_congestion_update(&path->congestion, &feedback, path->now_ns);
	return path->congestion.window_bytes;
}

/* A flow that is past its start. Returns its window. */
static uint32_t settle(struct path *path)
{
	path->now_ns = WF_SECOND;
	wf_congestion_start(&path->congestion, PACKET_BYTES, 0, BASE_NS);
	for (int i = 0; i < 4; i++)
		round_trip(path, BASE_NS, 0);
	return round_trip(path, BASE_NS * 9 / 8, PACKET_BYTES);
}

static void an_unused_window_does_not_grow(void)
{
	struct path path;
	const uint32_t window = settle(&path);
	const struct wf_feedback feedback = {
		.acked_bytes = 64, .flight_bytes = 64, .delay_ns = BASE_NS, .sent_ns = path.now_ns};

	for (int i = 0; i < 1000; i++)
		wf_congestion_update(&path.congestion, &feedback, path.now_ns);
	CU_ASSERT(path.congestion.window_bytes == window);
}

static void one_late_round_is_forgiven_and_two_are_not(void)
{
	struct path path;
	uint32_t window = settle(&path);

	CU_ASSERT(round_trip(&path, 5 * WF_MS, 0) == window);
	window = round_trip(&path, BASE_NS, 0);
	CU_ASSERT(round_trip(&path, 3 * BASE_NS, 0) == window);
	CU_ASSERT(round_trip(&path, 3 * BASE_NS, 0) < window / 3);
}

static void loss_cuts_only_with_a_queue_or_when_heavy(void)
{
	struct path path;
	uint32_t window = settle(&path);

	CU_ASSERT(round_trip(&path, BASE_NS, PACKET_BYTES) > window);
	window = path.congestion.window_bytes;
	CU_ASSERT(round_trip(&path, BASE_NS * 3 / 2, PACKET_BYTES) <= window * 2 / 3);
	window = path.congestion.window_bytes;
	CU_ASSERT(round_trip(&path, BASE_NS, window) == window / 2);
}

static void stalls_of_a_host_never_lead_to_pacing(void)
{
	for (uint32_t slack_ns = 0; slack_ns <= 100 * WF_US; slack_ns += 100 * WF_US) {
		struct path path = {.now_ns = WF_SECOND};

		wf_congestion_start(&path.congestion, PACKET_BYTES, slack_ns, 400);
		for (uint32_t i = 0; i < 100; i++)
			CU_ASSERT(round_trip(&path, (uint32_t)((1 + i % 7) * WF_MS), 0) ==
				  10 * PACKET_BYTES);
	}
}

static void the_window_survives_any_delay(void)
{
	struct path path;

	settle(&path);
	for (uint32_t delay_ns = BASE_NS; delay_ns < WF_SECOND / 2; delay_ns += delay_ns / 4)
		CU_ASSERT(round_trip(&path, delay_ns, 0) != 0);
	CU_ASSERT(wf_congestion_is_paced(&path.congestion));
	CU_ASSERT(wf_congestion_gap_ns(&path.congestion, PACKET_BYTES) < 10 * WF_MS);
	for (int i = 0; i < 1000; i++)
		round_trip(&path, BASE_NS, 0);
	CU_ASSERT(path.congestion.window_bytes > 1000 * PACKET_BYTES);
}

CU_TestInfo congestion_tests[] = {
	TEST(an_unused_window_does_not_grow),
	TEST(one_late_round_is_forgiven_and_two_are_not),
	TEST(loss_cuts_only_with_a_queue_or_when_heavy),
	TEST(stalls_of_a_host_never_lead_to_pacing),
	TEST(the_window_survives_any_delay),
	CU_TEST_INFO_NULL,
};
