/* SPDX-License-Identifier: BSD-3-Clause */

/* What an engine counts. */
#ifndef WF_STATS_H
#define WF_STATS_H

#include "base/counter.h"

/* Named as in struct weft_stats. */
#define WF_STATS(X)        \
	X(tx_packets)      \
	X(tx_bytes)        \
	X(tx_pinned)       \
	X(rx_packets)      \
	X(rx_bytes)        \
	X(retransmits)     \
	X(tail_probes)     \
	X(refusals)        \
	X(peer_deaths)     \
	X(drops_damaged)   \
	X(drops_malformed) \
	X(drops_stale)     \
	X(drops_duplicate) \
	X(drops_no_room)   \
	X(key_refusals)    \
	X(tx_saved_bytes)  \
	X(rekeys)          \
	X(peers)           \
	X(qps)

struct wf_stats {
#define WF_STATS_MEMBER(name) struct wf_counter name;
	WF_STATS(WF_STATS_MEMBER)
};

#endif
