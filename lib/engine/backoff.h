/* SPDX-License-Identifier: BSD-3-Clause */

/* When a sleeper next looks at a port that has no descriptor to wake it. */
#ifndef WF_BACKOFF_H
#define WF_BACKOFF_H

#include <stdint.h>

/* Under the engine's lock: its packets so far, and when they were seen to grow. */
struct wf_backoff {
	uint64_t packets;
	uint64_t traffic_ns;
};

/*
 * Packets come in company, so the port is looked at again after half of the time that it has been
 * quiet. A wait then grows by at most half, for a few more wake-ups after each.
 */
static inline uint64_t wf_backoff_next_ns(struct wf_backoff *backoff, uint64_t packets,
					  uint64_t now_ns)
{
	if (packets != backoff->packets)
		*backoff = (struct wf_backoff){packets, now_ns};
	return now_ns + (now_ns - backoff->traffic_ns) / 2;
}

#endif
