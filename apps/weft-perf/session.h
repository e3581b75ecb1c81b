/* SPDX-License-Identifier: BSD-3-Clause */

/* What a server's engines share: its clients' runs, and the memory that those may use. */
#ifndef PERF_SESSION_H
#define PERF_SESSION_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include <weft.h>

#include "hello.h"
#include "process.h"

/* The outcome of a session whose QPs were all drained. */
#define OUTCOME_DONE "done"

/* One run of one client. It never changes, but for what the table's lock guards. */
struct session {
	struct workload work;
	uint8_t hello[HELLO_BYTES];
	char peer[WEFT_ADDRESS_BYTES];
	/* The region, or the source of unchecked replies. */
	uint8_t *memory;
	size_t memory_bytes;
	struct region_layout layout;
	struct weft_mr *region;
	uint64_t key;
	/* Under the lock: */
	unsigned guests;
	LIST_ENTRY(session) link;
};

/* Any thread may use it. */
struct sessions {
	struct weft_context *ctx;
	bool logging;
	bool reverses; /* It has lanes to do two-way work with. */
	/* A client for raw frames has been let in and has left. Relaxed: it publishes nothing. */
	atomic_bool raw_wanted;
	pthread_mutex_t lock;
	/* Under the lock: */
	uint64_t free_bytes;
	uint64_t last_number; /* Of the run that left last. */
	char last_outcome[MESSAGE_BYTES / 2];
	LIST_HEAD(session_list, session) all;
};

void sessions_init(struct sessions *sessions, struct weft_context *ctx, uint64_t max_memory_bytes,
		   bool logging, bool reverses);

/*
 * Find or make the session of a valid hello, and charge it guest_bytes more. Returns NULL, or
 * the reason for refusing.
 */
const char *session_join(struct sessions *sessions, const struct workload *work, const char *peer,
			 size_t guest_bytes, struct session **joined);

/* Undo one join. The last one frees the session, and logs outcome. */
void session_leave(struct sessions *sessions, struct session *session, size_t guest_bytes,
		   const char *outcome);

/* Whether the run with this number is here. outcome is empty unless it was the last to leave. */
bool sessions_have(struct sessions *sessions, uint64_t number, char outcome[MESSAGE_BYTES]);

/* The work of the two-way client, if there is one, and where it listens. */
bool sessions_find_two_way(struct sessions *sessions, struct workload *work,
			   char address[WEFT_ADDRESS_BYTES]);

#endif
