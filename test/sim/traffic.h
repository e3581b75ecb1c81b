/* SPDX-License-Identifier: BSD-3-Clause */

/* Bulk writes from many hosts into one, and what they achieve. */
#ifndef SIM_TRAFFIC_H
#define SIM_TRAFFIC_H

#include <stdio.h>

#include "host.h"

/* Where 32-byte writes come from, one at a time, beside the bulk. */
enum traffic_small {
	TRAFFIC_NO_SMALL,
	TRAFFIC_SMALL_SAME_FLOW,
	TRAFFIC_SMALL_OTHER_HOST,
};

/* Zero means none, or the default in brackets. The bottleneck is the receiver's switch port. */
struct traffic_plan {
	uint32_t senders;      /* [1] */
	uint32_t mbps;         /* Of the bottleneck [100,000]. */
	uint32_t sender_mbps;  /* [The bottleneck's.] */
	uint32_t buffer_bytes; /* [1 MiB] */
	uint32_t ecn_bytes;    /* Marks beyond this much queue. */
	uint32_t packet_bytes; /* [1472] */
	uint32_t batching_ns;  /* What the hosts' driver declares. */
	uint32_t seed;
	uint64_t base_ns;       /* The round trip's propagation delay [10 us]. */
	uint64_t later_base_ns; /* The same from half way through the warm-up. */
	double loss;            /* Each way. */
	uint64_t stagger_ns;    /* From one sender's start to the next's. */
	uint64_t pause_ns;      /* The receiver stops for this long, in every tenth of the run. */
	uint64_t warm_up_ns;    /* From the first connect until measuring starts. */
	uint64_t run_ns;
	enum traffic_small small;
};

/* All but failures are of the time after the warm-up. */
struct traffic_result {
	/* Payload of completed writes, over what back-to-back full packets would carry. */
	double goodput;
	double fairness;       /* Jain's index of the senders' payloads. */
	double least_share;    /* The least that a sender got, over the mean. */
	double dropped;        /* The share of packets that found the bottleneck's buffer full. */
	double queue_us;       /* The bottleneck's mean. */
	double window_packets; /* The first sender's mean. */
	double resent_packets; /* By all senders. */
	double small_p50_us;
	double small_p99_us;
	double failures; /* Requests and QPs that ended in an error. */
};

/* With a trace, write a line of microseconds, goodput, queue and window for each 1/400 of it all.
 */
struct traffic_result traffic_run(const struct traffic_plan *plan, FILE *trace);

#endif
