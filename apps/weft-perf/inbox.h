/* SPDX-License-Identifier: BSD-3-Clause */

/* A shared receive queue and the buffers that keep it full. */
#ifndef PERF_INBOX_H
#define PERF_INBOX_H

#include <weft.h>

#include "workload.h"

/* Belongs to its channel's thread. */
struct inbox {
	struct weft_request receive; /* Any of them, but for its buffer and id. */
	uint32_t receives;           /* 0 when the work brings no messages. */
	uint8_t *memory;
	size_t memory_bytes;
	uint32_t misalign_bytes;
};

/* Receives on their way back to their queues, so that one post takes them all. */
struct reposts {
	struct weft_request requests[BATCH];
	int count;
};

/* Size an inbox for up to depth unread messages of this size. This allocates nothing. */
void inbox_plan(struct inbox *inbox, const struct workload *work, uint32_t message_bytes,
		uint32_t depth, uint32_t max_receives, bool tagged);

static inline bool is_message(const struct weft_completion *completion)
{
	return completion->op == WEFT_OP_RECV || completion->op == WEFT_OP_RECV_TAGGED;
}

/*
 * Open the queue and post the receives. Returns 0 or a negative errno. If receive.qp is set
 * afterwards, the queue or its channel must close before inbox_free(), even after a failure.
 */
int inbox_open(struct inbox *inbox, struct weft_channel *channel, void *context);
void inbox_free(struct inbox *inbox);

/* A receive's id is its buffer's offset. */
static inline void inbox_recycle(const struct inbox *inbox, uint64_t id, struct reposts *reposts)
{
	struct weft_request *receive = &reposts->requests[reposts->count++];

	*receive = inbox->receive;
	receive->id = id;
	receive->buffer = inbox->memory + id;
}

/* A receive's place in the channel is free once its completion is polled, so all of them fit. */
static inline void reposts_flush(struct reposts *reposts, struct weft_channel *channel)
{
	if (reposts->count != 0)
		weft_post(channel, reposts->requests, reposts->count);
	reposts->count = 0;
}

#endif
