/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Delay-based congestion control after Swift (Kumar et al., SIGCOMM 2020): grow while queueing
 * is under a target, and cut in proportion to the excess, at most once a round trip.
 */
#include "flow/congestion.h"

#include "base/compiler.h"

enum {
	INITIAL_PACKETS = 10,
	MIN_WINDOW_BYTES = 16,
	MAX_WINDOW_BYTES = 1 << 28,
};

#define TARGET_QUEUE_NS (15 * WF_US)
#define BASE_LIFETIME_NS (10 * WF_SECOND)

void wf_congestion_start(struct wf_congestion *congestion, uint32_t packet_bytes, uint32_t slack_ns)
{
	*congestion = (struct wf_congestion){
		.window_bytes = INITIAL_PACKETS * packet_bytes,
		.packet_bytes = packet_bytes,
		.slack_ns = slack_ns,
		.base_ns = UINT32_MAX,
		.next_base_ns = UINT32_MAX,
		.starting = true,
	};
}

/* The base is the least delay of the last two periods, so that it follows a change of route. */
static void sample(struct wf_congestion *congestion, uint32_t delay_ns, uint64_t now_ns)
{
	if (unlikely(now_ns >= congestion->base_expiry_ns)) {
		congestion->base_ns = congestion->next_base_ns;
		congestion->next_base_ns = UINT32_MAX;
		congestion->base_expiry_ns = now_ns + BASE_LIFETIME_NS;
	}
	congestion->delay_ns = delay_ns;
	congestion->next_base_ns = WF_MIN(congestion->next_base_ns, delay_ns);
	congestion->base_ns = WF_MIN(congestion->base_ns, delay_ns);
}

static void grow(struct wf_congestion *congestion, uint32_t acked_bytes, bool queue_is_empty)
{
	uint64_t window = congestion->window_bytes;

	if (congestion->starting) {
		window += acked_bytes;
	} else if (queue_is_empty) {
		window += acked_bytes / 8;
	} else {
		uint64_t scale = WF_MAX(window, congestion->packet_bytes);
		uint64_t growth =
			congestion->growth + (uint64_t)acked_bytes * congestion->packet_bytes / 4;

		window += growth / scale;
		congestion->growth = (uint32_t)(growth % scale);
	}
	congestion->window_bytes = (uint32_t)WF_MIN(window, MAX_WINDOW_BYTES);
}

/* Take away this many 256ths, and at most half. */
static void cut(struct wf_congestion *congestion, uint64_t share, uint64_t now_ns)
{
	uint64_t window = congestion->window_bytes;

	window -= window * WF_MIN(share, 128) / 256;
	congestion->window_bytes = (uint32_t)WF_MAX(window, MIN_WINDOW_BYTES);
	congestion->starting = false;
	congestion->cut_ns = now_ns;
}

/* Is more being lost than a merely noisy link would lose? */
static bool loss_is_heavy(struct wf_congestion *congestion, const struct wf_feedback *feedback)
{
	const uint32_t enough_bytes =
		WF_MAX(congestion->window_bytes, 64 * congestion->packet_bytes);

	congestion->round_acked_bytes += feedback->acked_bytes;
	congestion->round_lost_bytes += feedback->lost_bytes;
	if (congestion->round_acked_bytes + congestion->round_lost_bytes < enough_bytes)
		return false;

	bool heavy = congestion->round_lost_bytes > congestion->round_acked_bytes / 2;

	congestion->round_acked_bytes = 0;
	congestion->round_lost_bytes = 0;
	return heavy;
}

void wf_congestion_update(struct wf_congestion *congestion, const struct wf_feedback *feedback,
			  uint64_t now_ns)
{
	if (feedback->delay_ns != 0)
		sample(congestion, feedback->delay_ns, now_ns);
	else if (congestion->delay_ns == 0)
		return;

	const uint64_t queue_ns = congestion->delay_ns - congestion->base_ns;
	const uint64_t target_ns = TARGET_QUEUE_NS + congestion->base_ns / 4 + congestion->slack_ns;
	const bool may_cut = feedback->sent_ns > congestion->cut_ns;

	if (loss_is_heavy(congestion, feedback) ||
	    (feedback->lost_bytes != 0 && queue_ns > target_ns / 2 + congestion->slack_ns / 2)) {
		if (may_cut)
			cut(congestion, 64, now_ns);
	} else if (queue_ns > target_ns) {
		if (may_cut)
			cut(congestion, 205 * (queue_ns - target_ns) / congestion->delay_ns,
			    now_ns);
	} else if (feedback->marked) {
		if (may_cut)
			cut(congestion, 32, now_ns);
	} else if (feedback->flight_bytes >= congestion->window_bytes / 2) {
		grow(congestion, feedback->acked_bytes, queue_ns < target_ns / 4);
	}
}

uint64_t wf_congestion_gap_ns(const struct wf_congestion *congestion, uint32_t bytes)
{
	/* A host that was descheduled yields a delay that says nothing about the path. */
	const uint64_t round_trip_ns =
		WF_MIN(congestion->delay_ns, 2 * (uint64_t)congestion->base_ns + 100 * WF_US);

	return round_trip_ns * bytes / congestion->window_bytes;
}
