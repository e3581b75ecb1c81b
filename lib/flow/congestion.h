/* SPDX-License-Identifier: BSD-3-Clause */

/* How much a flow may have in flight. */
#ifndef WF_CONGESTION_H
#define WF_CONGESTION_H

#include <stdbool.h>
#include <stdint.h>

/* Owned by the flow's engine. It starts afresh whenever the flow wakes. */
struct wf_congestion {
	uint32_t window_bytes; /* Below packet_bytes, packets are paced. */
	uint32_t packet_bytes;
	uint32_t slack_ns;     /* Queueing that the two hosts cause by themselves. */
	uint32_t base_ns;      /* The path's delay with empty queues. */
	uint32_t next_base_ns; /* The least delay since base_expiry_ns was set. */
	uint32_t delay_ns;     /* The latest sample. */
	uint32_t growth;       /* Bytes times the window, not yet added to it. */
	uint32_t round_acked_bytes;
	uint32_t round_lost_bytes;
	bool starting; /* Doubling each round trip, until the first sign of congestion. */
	uint64_t base_expiry_ns;
	uint64_t cut_ns; /* Packets sent before this can't cause another cut. */
};

/* What one acknowledgement showed. */
struct wf_feedback {
	uint32_t acked_bytes;
	uint32_t lost_bytes;
	uint32_t flight_bytes; /* Before it. */
	uint32_t delay_ns; /* A round trip less the peer's own delay; 0 if there is no sample. */
	bool marked;
	uint64_t sent_ns; /* When the newest packet that it settles was sent. */
};

void wf_congestion_start(struct wf_congestion *congestion, uint32_t packet_bytes,
			 uint32_t slack_ns);
void wf_congestion_update(struct wf_congestion *congestion, const struct wf_feedback *feedback,
			  uint64_t now_ns);
/* With a window below one packet: how long after a packet of this size the next may go. */
uint64_t wf_congestion_gap_ns(const struct wf_congestion *congestion, uint32_t bytes);

#endif
