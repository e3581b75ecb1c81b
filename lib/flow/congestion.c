/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Delay-based congestion control. As in Swift (Kumar et al., SIGCOMM 2020), the window grows while
 * queueing is under a target, and is paced when it is tiny. A cut takes away just the flow's part
 * of the queue. So the link stays busy, random loss costs next to nothing, and the queue empties
 * often enough for every flow to learn the path's base delay.
 */
#include "flow/congestion.h"

enum {
	INITIAL_PACKETS = 10,
	MIN_WINDOW_BYTES = 16,
	MAX_WINDOW_BYTES = 1 << 28,
	TARGET_NS = 12000,
	/* Added to the target at a window of one packet, and up to four times over below that. */
	SMALL_WINDOW_BONUS_NS = 10000,
	/* A paced flow idles in units of the base delay and this. */
	PACING_QUEUE_NS = 20000,
	/* What two hops at 1 Gb/s add for each byte. The limit keeps a queue from passing for it.
	 */
	SERIAL_NS_PER_BYTE = 16,
	MAX_SERIAL_NS = 12000,
	/* A loss outweighs this many deliveries, so the debt grows once a quarter is lost. */
	LOSS_WEIGHT = 3,
	MAX_DEBT_PACKETS = 24,
	/* In a window below this many packets, a loss is much more than its part of the queue. */
	SMALL_WINDOW_PACKETS = 16,
	MAX_FUTILE_CUTS = 3,
	/* More than a fast switch queues, and less than a time slice or a sleeper's nap. */
	STALL_NS = 200000,
};

/* Shares of the window that a cut leaves. */
enum {
	WHOLE = 256,
	KEEP_AT_LEAST = WHOLE / 4,
	KEEP_AFTER_HEAVY_LOSS = WHOLE / 2,
	KEEP_AFTER_MARK = WHOLE * 7 / 8,
	KEEP_AFTER_STALL = WHOLE * 7 / 8,
	/* A cut that would leave more than this answers only the noise in a delay. */
	KEEP_AT_MOST = WHOLE * 31 / 32,
};

#define BASE_LIFETIME_NS (10 * WF_SECOND)

void wf_congestion_start(struct wf_congestion *congestion, uint32_t packet_bytes, uint32_t slack_ns,
			 uint32_t base_ns)
{
	*congestion = (struct wf_congestion){
		.window_bytes = INITIAL_PACKETS * packet_bytes,
		.packet_bytes = packet_bytes,
		.slack_ns = slack_ns,
		.base_ns = base_ns ?: UINT32_MAX,
		.floor_ns = base_ns ?: UINT32_MAX,
		.next_base_ns = UINT32_MAX,
		.starting = true,
	};
}

void wf_congestion_resize(struct wf_congestion *congestion, uint32_t packet_bytes)
{
	/* The first window counts packets, whatever their size turns out to be. */
	if (congestion->starting)
		congestion->window_bytes =
			WF_MAX(congestion->window_bytes, INITIAL_PACKETS * packet_bytes);
	/* Larger packets than these no longer come to renew the base. */
	congestion->base_bytes = WF_MIN(congestion->base_bytes, packet_bytes);
	congestion->packet_bytes = packet_bytes;
}

/*
 * The base is the least delay of the last two periods. On a slow link a packet's own length is
 * much of its delay, so only the largest packets count.
 */
static void sample(struct wf_congestion *congestion, uint32_t delay_ns, uint32_t bytes,
		   uint64_t now_ns)
{
	const uint32_t base_bytes = congestion->base_bytes;

	congestion->delay_ns = delay_ns;
	congestion->floor_ns = WF_MIN(congestion->floor_ns, delay_ns);
	if (unlikely(bytes > base_bytes + base_bytes / 8)) {
		const uint64_t longest_ns =
			(uint64_t)congestion->base_ns +
			WF_MIN((bytes - base_bytes) * SERIAL_NS_PER_BYTE, MAX_SERIAL_NS);

		congestion->base_ns = (uint32_t)WF_MIN(delay_ns, longest_ns);
		congestion->base_bytes = bytes;
	} else if (bytes < base_bytes - base_bytes / 8) {
		return;
	} else if (likely(now_ns < congestion->base_expiry_ns)) {
		congestion->base_ns = WF_MIN(congestion->base_ns, delay_ns);
		congestion->next_base_ns = WF_MIN(congestion->next_base_ns, delay_ns);
		return;
	} else {
		congestion->base_ns = WF_MIN(congestion->next_base_ns, delay_ns);
		congestion->floor_ns = congestion->base_ns;
	}
	congestion->next_base_ns = delay_ns;
	congestion->base_expiry_ns = now_ns + BASE_LIFETIME_NS;
}

/* Of a positive value, to within 7%. */
static uint32_t square_root(uint64_t value)
{
	const unsigned half = (64U - (unsigned)__builtin_clzll(value)) / 2;

	return (uint32_t)(((UINT64_C(1) << half) + (value >> half)) / 2);
}

/* A smaller window is allowed more queueing, so the larger ones give way first. */
static uint32_t target_ns(const struct wf_congestion *congestion)
{
	const uint32_t scale =
		square_root((congestion->packet_bytes << 16) / congestion->window_bytes + 1);

	return TARGET_NS + congestion->slack_ns + congestion->base_ns / 4 +
	       SMALL_WINDOW_BONUS_NS * WF_MIN(scale, 4 * 256) / 256;
}

static uint32_t queue_ns(const struct wf_congestion *congestion)
{
	return congestion->delay_ns - WF_MIN(congestion->base_ns, congestion->delay_ns);
}

/* Is the delay above a least one by this part of it, and more than the hosts would add? */
static bool is_above(const struct wf_congestion *congestion, uint32_t least_ns, uint32_t part)
{
	return congestion->delay_ns >=
	       (uint64_t)least_ns + least_ns / part + congestion->slack_ns / 2;
}

/*
 * A host may lose its CPU, or compute between polls, so a very long delay may be its own. But that
 * takes no window below the first one: on a NIC, a flow that is there has met a real queue.
 */
static bool may_be_stall(const struct wf_congestion *congestion)
{
	if (congestion->slack_ns == 0 &&
	    congestion->window_bytes < INITIAL_PACKETS * congestion->packet_bytes)
		return false;
	return queue_ns(congestion) > WF_MAX(2 * target_ns(congestion), STALL_NS);
}

/*
 * How long a window below one packet rests after each round trip. It doesn't depend on the delay:
 * a gap of many round trips would multiply every change in that, and make the queue swing.
 */
static uint64_t idle_ns(const struct wf_congestion *congestion)
{
	const uint32_t window = congestion->window_bytes;

	if (window >= congestion->packet_bytes)
		return 0;
	return ((uint64_t)congestion->base_ns + PACING_QUEUE_NS) *
	       (congestion->packet_bytes - window) / window;
}

/* What to add in a round trip; or for each packet, if that takes longer. */
static uint32_t step_bytes(const struct wf_congestion *congestion)
{
	const uint32_t packet = congestion->packet_bytes;
	const uint32_t window = congestion->window_bytes;

	if (congestion->starting)
		return window;
	/* The first term is the same in each unit of time for every flow, which evens them out. */
	if (window < packet)
		return WF_MIN(3 * window, packet * packet / window / 96 + window / 8);

	const uint32_t step = square_root((uint64_t)window * packet) / 6;

	return is_above(congestion, congestion->base_ns, 8) ? step : WF_MAX(step, window / 8);
}

static void grow(struct wf_congestion *congestion, uint32_t acked_bytes)
{
	const uint32_t window = congestion->window_bytes;
	const uint64_t per_byte =
		((uint64_t)step_bytes(congestion) << 16) / WF_MAX(window, congestion->packet_bytes);
	const uint64_t growth = congestion->growth + per_byte * acked_bytes;

	congestion->growth = growth & 0xffff;
	congestion->window_bytes = (uint32_t)WF_MIN(window + (growth >> 16), MAX_WINDOW_BYTES);
}

/* The share of the window that would be left without what it has in queues. */
static uint32_t unqueued_share(const struct wf_congestion *congestion, uint32_t slack_ns)
{
	const uint64_t rest_ns = idle_ns(congestion);
	const uint64_t unqueued_ns = rest_ns + congestion->base_ns + slack_ns;

	return (uint32_t)WF_MIN(WHOLE * unqueued_ns / (rest_ns + congestion->delay_ns), WHOLE);
}

static void shrink(struct wf_congestion *congestion, uint32_t keep, uint32_t least_bytes,
		   uint64_t now_ns)
{
	const uint32_t window = congestion->window_bytes;
	const uint64_t left = (uint64_t)window * WF_MAX(keep, KEEP_AT_LEAST) / WHOLE;

	congestion->window_bytes = (uint32_t)WF_MAX(left, WF_MIN(least_bytes, window));
	congestion->cut_ns = now_ns;
}

static bool base_has_fallen(const struct wf_congestion *congestion)
{
	const uint32_t before_ns = congestion->cut_base_ns;

	return (uint64_t)congestion->base_ns + congestion->slack_ns / 2 <
	       before_ns - before_ns / 16;
}

/* A base that is new, or still falling, may hide a standing queue: cut deeper, and look. */
static void cut(struct wf_congestion *congestion, uint32_t keep, uint64_t now_ns)
{
	const bool doubts = congestion->starting || base_has_fallen(congestion);

	shrink(congestion, doubts ? keep / 2 : keep, MIN_WINDOW_BYTES, now_ns);
	congestion->cut_base_ns = congestion->base_ns;
	congestion->starting = false;
}

/* Delay that no cut changes is a longer route, or a queue that others keep full. */
static bool cuts_are_futile(struct wf_congestion *congestion)
{
	const uint32_t before_ns = congestion->cut_delay_ns;
	const bool futile = congestion->over_ns < congestion->cut_ns &&
			    congestion->loss_debt_bytes == 0 &&
			    congestion->delay_ns > before_ns - before_ns / 32 &&
			    congestion->delay_ns < before_ns + before_ns / 32;

	congestion->cut_delay_ns = congestion->delay_ns;
	congestion->futile_cuts = futile ? (uint8_t)(congestion->futile_cuts + 1) : 0;
	return congestion->futile_cuts >= MAX_FUTILE_CUTS;
}

static void answer_delay(struct wf_congestion *congestion, uint64_t now_ns)
{
	if (cuts_are_futile(congestion)) {
		congestion->base_ns = congestion->delay_ns;
		congestion->next_base_ns = congestion->delay_ns;
		congestion->floor_ns = congestion->delay_ns;
		congestion->starting = true;
	} else if (may_be_stall(congestion)) {
		shrink(congestion, KEEP_AFTER_STALL, INITIAL_PACKETS * congestion->packet_bytes,
		       now_ns);
	} else {
		cut(congestion, unqueued_share(congestion, congestion->slack_ns / 2) * 15 / 16,
		    now_ns);
	}
}

/* Is more being lost than a merely noisy link would lose? */
static bool loss_is_heavy(struct wf_congestion *congestion, uint32_t lost_bytes,
			  uint32_t acked_bytes)
{
	const uint32_t most_bytes = MAX_DEBT_PACKETS * congestion->packet_bytes;
	uint64_t debt = congestion->loss_debt_bytes + (uint64_t)LOSS_WEIGHT * lost_bytes;

	debt -= WF_MIN(debt, acked_bytes);
	congestion->loss_debt_bytes = (uint32_t)WF_MIN(debt, most_bytes);
	return debt > most_bytes;
}

/* What a loss or a mark leaves of the window. */
static uint32_t share_after_signal(const struct wf_congestion *congestion, bool heavy, bool marked)
{
	const uint32_t most = heavy ? KEEP_AFTER_HEAVY_LOSS : marked ? KEEP_AFTER_MARK : WHOLE;
	/* Less slack than usual: a repair waits in the queue, and all that it trails is held. */
	const uint32_t unqueued = unqueued_share(congestion, congestion->slack_ns / 4);

	if (may_be_stall(congestion))
		return most;
	if (!marked && congestion->window_bytes < SMALL_WINDOW_PACKETS * congestion->packet_bytes &&
	    is_above(congestion, congestion->floor_ns, 16))
		return WF_MIN(unqueued / 2, most);
	return WF_MIN(unqueued, most);
}

void wf_congestion_adjust(struct wf_congestion *congestion, const struct wf_feedback *feedback,
			  uint64_t now_ns)
{
	if (feedback->delay_ns != 0)
		sample(congestion, feedback->delay_ns, feedback->sample_bytes, now_ns);
	else if (congestion->delay_ns == 0)
		return;

	/* From a host that may lose its CPU, silence is no sign of loss. */
	const uint32_t lost_bytes =
		feedback->lost_bytes + (congestion->slack_ns == 0 ? feedback->unanswered_bytes : 0);
	const bool heavy = loss_is_heavy(congestion, lost_bytes, feedback->acked_bytes);
	const uint32_t limit_ns = target_ns(congestion);
	const bool is_over = queue_ns(congestion) > limit_ns;

	congestion->over_ns = is_over ? congestion->over_ns ?: now_ns : 0;
	congestion->calm_ns = is_over || congestion->loss_debt_bytes != 0 ? 0 : limit_ns;
	if (feedback->sent_ns < congestion->cut_ns)
		return;

	const uint32_t keep = lost_bytes != 0 || feedback->marked
				      ? share_after_signal(congestion, heavy, feedback->marked)
				      : WHOLE;

	if (keep <= KEEP_AT_MOST || (lost_bytes != 0 && congestion->starting) ||
	    base_has_fallen(congestion)) {
		cut(congestion, keep, now_ns);
	} else if (is_over) {
		/* A host's pause delays only what was in flight; a queue, the next round too. */
		if (feedback->sent_ns >= congestion->over_ns)
			answer_delay(congestion, now_ns);
	} else if (feedback->flight_bytes >= congestion->window_bytes / 2 ||
		   wf_congestion_is_paced(congestion)) {
		grow(congestion, feedback->acked_bytes);
	}
}

uint64_t wf_congestion_gap_ns(const struct wf_congestion *congestion, uint32_t bytes)
{
	/* A host that was descheduled yields a delay that says nothing about the path. */
	const uint64_t longest_ns = congestion->base_ns + 4 * (uint64_t)target_ns(congestion);
	const uint64_t gap_ns = (WF_MIN(congestion->delay_ns, longest_ns) + idle_ns(congestion)) *
				bytes / WF_MAX(congestion->window_bytes, congestion->packet_bytes);
	/* Up to a sixteenth either way, by a hash of the delay, so that flows don't march in step.
	 */
	const uint32_t chance = congestion->delay_ns * UINT32_C(2654435761) >> 24;

	return gap_ns - gap_ns / 16 + gap_ns * chance / 2048;
}
