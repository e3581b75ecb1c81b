/* SPDX-License-Identifier: BSD-3-Clause */

/* A lane is one client engine's share of a run. The main thread directs it by orders. */
#ifndef PERF_LANE_H
#define PERF_LANE_H

#include <stdatomic.h>

#include <rte_common.h>

#include "crew.h"
#include "histogram.h"
#include "workload.h"

/* A run goes through these in turn. */
enum order {
	ORDER_NONE,
	ORDER_CONNECT,
	ORDER_WARM_UP,
	ORDER_MEASURE,
	ORDER_CLOSE
};

/* What to do. The main thread writes it between orders. */
struct share {
	struct workload work;
	uint32_t index; /* Among the run's lanes. */
	uint32_t qps;
	uint32_t depth;
	uint32_t first_slot; /* The depths of the lanes before it, summed. */
	uint64_t count;      /* Requests for the next warm-up or measurement. */
};

/* What came of the latest order. The main thread reads it between orders. */
struct tally {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t prepared_ns; /* When it had its buffers, and began to connect. */
	uint64_t register_ns; /* How long registering them took. */
	uint64_t raw_frames_sent;
	/* Checked fetch-adds since connecting, and the sum of their scrambled results. */
	uint64_t fetches;
	uint64_t fetch_digest;
};

/* Its task's thread owns what is not marked otherwise. */
struct lane {
	_Alignas(RTE_CACHE_LINE_SIZE) struct task task;
	uint64_t quota; /* Requests still to be posted. */
	/* Relaxed, both: the main thread wants an early end, and watches progress. */
	atomic_bool stopping;
	atomic_uint_least64_t ops;
	/* Released by the main thread with share; acquired by lane_take_order(). */
	_Atomic enum order order;
	/* Released by the lane with tally; acquired by the main thread. */
	_Atomic enum order obeyed;
	/* Released by the lane with failure; acquired by the main thread. It is final. */
	_Atomic enum status status;
	struct share share;
	const char *peer;
	char failure[MESSAGE_BYTES];
	struct tally tally;
	/* The main thread clears these between orders, and may read them at any time. */
	atomic_uint_least64_t mixed_ops[MIXABLE_OPS]; /* Relaxed, as ops is. */
	struct histogram latency;
	/* Once the crew has stopped. */
	void (*destroy)(struct lane *lane);
};

/* A new order, or ORDER_NONE. Warming up and measuring start with a fresh tally and quota. */
enum order lane_take_order(struct lane *lane);

/* Report the order as done. */
void lane_obeyed(struct lane *lane);

/* Give up for good. */
void lane_fail(struct lane *lane, enum status status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

static inline bool lane_has_failed(const struct lane *lane)
{
	return atomic_load_explicit(&lane->status, memory_order_acquire) != STATUS_OK;
}

static inline uint64_t lane_ops(const struct lane *lane)
{
	return atomic_load_explicit(&lane->ops, memory_order_relaxed);
}

/* Count completed requests. A lane only heeds a stop here, so every run completes something. */
static inline void lane_count(struct lane *lane, uint64_t ops)
{
	atomic_store_explicit(&lane->ops, lane_ops(lane) + ops, memory_order_relaxed);
	if (atomic_load_explicit(&lane->stopping, memory_order_relaxed))
		lane->quota = 0;
}

/* The same for one request that may be part of a mix. */
static inline void lane_count_mixed(struct lane *lane, enum op op)
{
	uint64_t before = atomic_load_explicit(&lane->mixed_ops[op], memory_order_relaxed);

	atomic_store_explicit(&lane->mixed_ops[op], before + 1, memory_order_relaxed);
	lane_count(lane, 1);
}

#endif
