/* SPDX-License-Identifier: BSD-3-Clause */

/* The client's end of a block connection, for a thread that polls a channel. */
#ifndef BLOCK_INITIATOR_H
#define BLOCK_INITIATOR_H

#include <weft.h>

#include "protocol.h"

enum {
	INITIATOR_RECEIVES = 4,
	INITIATOR_REASON_BYTES = 512,
};

struct initiator_slot {
	struct block_command command;
	uint32_t status; /* The result, once INITIATOR_DONE has named this slot. */
	uint32_t key;
	bool awaits_reply;
	bool lends_buffer; /* To a send that has not completed. */
};

/* The channel's thread owns it. It is the context of its QP's completions. */
struct initiator {
	struct weft_context *ctx;
	struct weft_channel *channel;
	struct weft_mr *mr;
	uint8_t *buffers; /* One for each tag. */
	size_t buffer_bytes;

	weft_qp qp; /* 0 between connections. */
	bool connected;
	struct block_welcome welcome;        /* In the host's byte order. */
	char reason[INITIATOR_REASON_BYTES]; /* Why the last connection ended. */

	int queued;
	struct weft_request queue[BLOCK_DEPTH];
	struct iovec gather[BLOCK_DEPTH][2];
	struct initiator_slot slots[BLOCK_DEPTH];
	struct block_reply replies[INITIATOR_RECEIVES][4 * BLOCK_DEPTH];
	char answer[WEFT_MAX_PRIVATE_BYTES];
};

enum initiator_event {
	INITIATOR_NOTHING,
	INITIATOR_CONNECTED,
	INITIATOR_DONE,
	/* Unanswered commands may or may not have run. Their buffers are the caller's again. */
	INITIATOR_CLOSED,
};

/* Set it up in zeroed memory. Like the next, it returns false and sets reason on failure. */
bool initiator_open(struct initiator *initiator, struct weft_context *ctx,
		    struct weft_channel *channel, size_t buffer_bytes);

/* The server accepts once nothing of connections that have ended can land. */
bool initiator_connect(struct initiator *initiator, const char *address);

/* After the channel is closed, and before the context is. */
void initiator_close(struct initiator *initiator);

/* End the connection; INITIATOR_CLOSED follows. */
void initiator_abort(struct initiator *initiator, const char *reason);

static inline uint8_t *initiator_buffer(const struct initiator *initiator, uint32_t tag)
{
	return initiator->buffers + tag * initiator->buffer_bytes;
}

/* While connected. The tag is a free one below BLOCK_DEPTH, and the key is filled in here. */
void initiator_queue(struct initiator *initiator, const struct block_command *command);

/* Post what is queued. */
void initiator_push(struct initiator *initiator);

/* Take any completion of the QP. For INITIATOR_DONE, tag tells which command. */
enum initiator_event initiator_handle(struct initiator *initiator,
				      const struct weft_completion *completion, uint32_t *tag);

#endif
