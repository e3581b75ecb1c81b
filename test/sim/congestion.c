/* SPDX-License-Identifier: BSD-3-Clause */

/* What congestion control must achieve on its defaults, in virtual time. */
#include <stdlib.h>
#include <string.h>

#include "traffic.h"

/* A bound of zero is no bound. No scenario may have a failure. */
struct scenario {
	const char *name;
	struct traffic_plan plan;
	struct traffic_result least;
	struct traffic_result most;
};

#define MS(warm_up, run) .warm_up_ns = (warm_up)*WF_MS, .run_ns = (run)*WF_MS
#define KIB(count) ((count)*1024)
#define SHARED_WELL .goodput = 0.9, .fairness = 0.95

/* clang-format off */
static const struct scenario scenarios[] = {
	{"one-flow", {MS(1, 4)}, {.goodput = 0.95}, {.queue_us = 20}},
	{"loss-1%", {.loss = 0.01, MS(1, 4)}, {.goodput = 0.9}, {.queue_us = 20}},
	{"loss-10%", {.loss = 0.1, MS(1, 4)}, {.goodput = 0.7}, {.queue_us = 20}},
	{"incast-2", {.senders = 2, .stagger_ns = WF_MS, MS(4, 6)}, {SHARED_WELL}, {.queue_us = 20}},
	{"incast-16", {.senders = 16, MS(2, 6)}, {SHARED_WELL}, {.queue_us = 20}},
	{"incast-256", {.senders = 256, MS(2, 10)}, {SHARED_WELL}, {.dropped = 0.001}},
	{"incast-1000", {.senders = 1000, MS(4, 20)}, {SHARED_WELL}, {.dropped = 0.001}},
	{"incast-staggered", {.senders = 256, .stagger_ns = 20 * WF_US, MS(7, 10)},
	 {SHARED_WELL}, {.dropped = 0.001}},
	{"incast-shallow", {.senders = 256, .buffer_bytes = KIB(64), MS(2, 20)},
	 {.goodput = 0.9, .fairness = 0.8, .least_share = 0.25}, {.dropped = 0.15}},
	{"incast-25g", {.senders = 256, .mbps = 25000, MS(20, 20)},
	 {SHARED_WELL, .least_share = 0.5}, {.dropped = 0.001, .queue_us = 50}},
	{"small-same-flow", {.small = TRAFFIC_SMALL_SAME_FLOW, MS(1, 8)},
	 {.goodput = 0.95}, {.small_p99_us = 50}},
	{"small-other-host", {.senders = 4, .small = TRAFFIC_SMALL_OTHER_HOST, MS(1, 8)},
	 {.goodput = 0.95}, {.small_p99_us = 50}},
	{"long-path", {.mbps = 1000, .base_ns = 20 * WF_MS, MS(400, 1000)},
	 {.goodput = 0.85}, {.dropped = 0.01}},
	{"drop-tail", {.mbps = 25000, .sender_mbps = 100000, .buffer_bytes = KIB(24), MS(1, 10)},
	 {.goodput = 0.9}, {.dropped = 0.02, .window_packets = 45}},
	{"ecn", {.senders = 4, .ecn_bytes = KIB(40), .buffer_bytes = KIB(128), MS(2, 20)},
	 {SHARED_WELL}, {.dropped = 0.0001, .queue_us = 4}},
	{"descheduled", {.mbps = 10000, .pause_ns = 2 * WF_MS, MS(2, 40)},
	 {.goodput = 0.47}, {.resent_packets = 100}},
	{"memory-link", {.base_ns = 400, .batching_ns = 100000, .loss = 0.01, MS(1, 4)},
	 {.goodput = 0.9, .window_packets = 200}, {.dropped = 0.0001}},
	{"slow-jumbo", {.mbps = 1000, .packet_bytes = 8952, .senders = 2, MS(50, 200)},
	 {SHARED_WELL}, {.dropped = 0.0001}},
	{"longer-route", {.mbps = 10000, .later_base_ns = 200 * WF_US, MS(100, 20)},
	 {.goodput = 0.9}, {.dropped = 0.0001}},
};
/* clang-format on */

#define FIGURES(X)        \
	X(goodput)        \
	X(fairness)       \
	X(least_share)    \
	X(dropped)        \
	X(queue_us)       \
	X(window_packets) \
	X(resent_packets) \
	X(small_p50_us)   \
	X(small_p99_us)

/* Print a figure, with a mark if it is out of bounds. */
static bool check(const char *name, double value, double least, double most)
{
	const bool holds = value >= least && (most == 0 || value <= most);

	printf(" %s=%.4g%s", name, value, holds ? "" : "(FAILED)");
	return holds;
}

static bool run(const struct scenario *scenario, uint32_t seed, bool traces)
{
	struct traffic_plan plan = scenario->plan;

	plan.seed = seed;

	const struct traffic_result result = traffic_run(&plan, traces ? stdout : NULL);
	bool holds = true;

	printf("%s", scenario->name);
#define CHECK(name) holds &= check(#name, result.name, scenario->least.name, scenario->most.name);
	FIGURES(CHECK)
	holds &= check("failures", result.failures, 0, 0.5);
	printf("\n");
	return holds;
}

int main(int argc, char **argv)
{
	const char *only = NULL;
	uint32_t seed = 1;
	bool traces = false;
	unsigned passed = 0;
	unsigned failed = 0;

	for (int i = 1; i < argc; i++)
		if (strcmp(argv[i], "--trace") == 0)
			traces = true;
		else if (strcmp(argv[i], "--seed") == 0 && i + 1 < argc)
			seed = (uint32_t)strtoul(argv[++i], NULL, 0);
		else
			only = argv[i];
	for (size_t i = 0; i < WF_COUNT_OF(scenarios); i++)
		if (only == NULL || strcmp(only, scenarios[i].name) == 0)
			++*(run(&scenarios[i], seed, traces) ? &passed : &failed);
	if (passed + failed == 0) {
		fprintf(stderr, "no scenario is named '%s'\n", only);
		fprintf(stderr, "usage: %s [--trace] [--seed N] [SCENARIO]\n", argv[0]);
		return 2;
	}
	printf("%u passed, %u failed, 0 skipped\n", passed, failed);
	return failed != 0;
}
