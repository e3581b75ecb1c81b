/* SPDX-License-Identifier: BSD-3-Clause */

/* How much a flow may have in flight. doc/congestion.md explains the rules. */
#ifndef WF_CONGESTION_H
#define WF_CONGESTION_H

#include <stdbool.h>

#include "base/compiler.h"

/* Owned by the flow's engine. It starts afresh whenever the flow wakes. */
struct wf_congestion {
	uint32_t window_bytes;
	uint32_t base_ns; /* The path's delay with empty queues. */
	uint32_t calm_ns; /* Queueing below this needs no thought; 0 while something else does. */
	uint32_t packet_bytes;
	uint32_t slack_ns;        /* Queueing that the two hosts cause by themselves. */
	uint32_t floor_ns;        /* The same for packets of any size. */
	uint32_t base_bytes;      /* The size of the packets that base_ns holds for. */
	uint32_t next_base_ns;    /* The least delay since base_expiry_ns was set. */
	uint32_t delay_ns;        /* The latest sample that needed thought. */
	uint32_t cut_delay_ns;    /* The delay that caused the latest cut. */
	uint32_t cut_base_ns;     /* The base at the latest cut. */
	uint32_t growth;          /* Not yet added to the window, in 65,536ths of a byte. */
	uint32_t loss_debt_bytes; /* Rises with losses and falls with deliveries. */
	uint8_t futile_cuts;      /* In a row, after which the delay was no lower. */
	bool starting;            /* Doubling each round trip, until the first cut. */
	uint64_t base_expiry_ns;
	uint64_t over_ns; /* Since when every sample has been over the target; or 0. */
	uint64_t cut_ns;  /* Packets sent before this can't cause another cut. */
};

/* What one acknowledgement showed. */
struct wf_feedback {
	uint32_t acked_bytes;
	uint32_t lost_bytes;
	uint32_t unanswered_bytes; /* Sent into silence, before a probe got through. */
	uint32_t flight_bytes;     /* Before it. */
	uint32_t delay_ns; /* A round trip less the peer's own delay; 0 if there is no sample. */
	uint32_t sample_bytes; /* The size of the packet that took that long. */
	bool marked;
	uint64_t sent_ns; /* When the newest packet that it settles was sent. */
};

/* base_ns is the least delay that the path has shown before, or 0. */
void wf_congestion_start(struct wf_congestion *congestion, uint32_t packet_bytes, uint32_t slack_ns,
			 uint32_t base_ns);
/* The path has turned out to carry packets of this size. */
void wf_congestion_resize(struct wf_congestion *congestion, uint32_t packet_bytes);
void wf_congestion_adjust(struct wf_congestion *congestion, const struct wf_feedback *feedback,
			  uint64_t now_ns);
/* For a paced flow: how long after a packet of this size the next may go. */
uint64_t wf_congestion_gap_ns(const struct wf_congestion *congestion, uint32_t bytes);

/* A flow that leaves most of its window unused, on a calm path, has nothing to learn. */
WF_INLINE void wf_congestion_update(struct wf_congestion *congestion,
				    const struct wf_feedback *feedback, uint64_t now_ns)
{
	if (feedback->flight_bytes >= congestion->window_bytes / 2 ||
	    feedback->delay_ns - congestion->base_ns >= congestion->calm_ns ||
	    (feedback->lost_bytes | feedback->unanswered_bytes) != 0 || feedback->marked)
		wf_congestion_adjust(congestion, feedback, now_ns);
}

/* Whole packets are too coarse a measure for a window this small, so time meters it out. */
WF_INLINE bool wf_congestion_is_paced(const struct wf_congestion *congestion)
{
	return congestion->window_bytes < 2 * congestion->packet_bytes;
}

#endif
