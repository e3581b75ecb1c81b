/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps reads or writes in flight on a block server's connections, from one thread. */
#ifndef BLOCK_LOAD_H
#define BLOCK_LOAD_H

#include "histogram.h"
#include "initiator.h"
#include "process.h"

enum {
	/* So that every command of every client fits the channel. */
	LOAD_MAX_CLIENTS = 500
};

struct load_plan {
	const char *server;
	uint64_t size_bytes;
	uint64_t run_ns; /* Or 0, to end by the count. */
	uint32_t count;
	uint32_t depth; /* Of each client. */
	uint32_t clients;
	bool writes;
	bool fua;
	bool sequential;
};

struct load_result {
	uint64_t ops;
	uint64_t elapsed_ns;
	struct histogram latencies_ns; /* Of one command in each client's depth. */
};

/* Complains if a command fails or a connection ends. A signal ends it early, and well. */
enum status load_run(struct weft_context *ctx, const struct load_plan *plan,
		     struct load_result *result);

#endif
