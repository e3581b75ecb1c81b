/* SPDX-License-Identifier: BSD-3-Clause */

/* The client's end of a block connection. */
#include "initiator.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* Keep the first reason: the rest are its effects. Returns false. */
static bool blame(struct initiator *initiator, const char *reason)
{
	if (initiator->reason[0] == '\0')
		snprintf(initiator->reason, sizeof(initiator->reason), "%s", reason);
	return false;
}

bool initiator_open(struct initiator *initiator, struct weft_context *ctx,
		    struct weft_channel *channel, size_t buffer_bytes)
{
	struct weft_mr_attr attr = {
		.struct_bytes = sizeof(attr),
		.length_bytes = BLOCK_DEPTH * buffer_bytes,
		.access = WEFT_ACCESS_READ | WEFT_ACCESS_WRITE | WEFT_ACCESS_BIND_ONLY,
	};

	attr.addr = mmap(NULL, attr.length_bytes, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (attr.addr == MAP_FAILED)
		return blame(initiator, "no memory for buffers");
	initiator->ctx = ctx;
	initiator->channel = channel;
	initiator->buffers = attr.addr;
	initiator->buffer_bytes = buffer_bytes;
	return weft_mr_register(ctx, &attr, &initiator->mr) == 0 ||
	       blame(initiator, weft_last_error());
}

void initiator_close(struct initiator *initiator)
{
	weft_mr_deregister(initiator->mr);
	if (initiator->buffers != NULL)
		munmap(initiator->buffers, BLOCK_DEPTH * initiator->buffer_bytes);
}

bool initiator_connect(struct initiator *initiator, const char *address)
{
	const struct block_hello hello = {.magic = htole32(BLOCK_MAGIC)};
	const struct weft_qp_attr attr = {
		.struct_bytes = sizeof(attr),
		.context = initiator,
		.private_data = &hello,
		.private_bytes = sizeof(hello),
		.answer = initiator->answer,
	};

	initiator->reason[0] = '\0';
	return weft_connect(initiator->channel, address, &attr, &initiator->qp) == 0 ||
	       blame(initiator, weft_last_error());
}

void initiator_abort(struct initiator *initiator, const char *reason)
{
	blame(initiator, reason);
	initiator->connected = false;
	initiator->queued = 0;
	weft_close(initiator->channel, initiator->qp, 0);
}

static void post(struct initiator *initiator, const struct weft_request *requests, int count)
{
	if (weft_post(initiator->channel, requests, count) != count)
		initiator_abort(initiator, "the channel has no room for requests");
}

static void receive_replies(struct initiator *initiator, uint64_t index)
{
	const struct weft_request receive = {
		.id = index,
		.qp = initiator->qp,
		.op = WEFT_OP_RECV_MULTI,
		.buffer = initiator->replies[index],
		.length_bytes = sizeof(initiator->replies[index]),
		.min_free_bytes = sizeof(struct block_reply),
	};

	post(initiator, &receive, 1);
}

void initiator_queue(struct initiator *initiator, const struct block_command *command)
{
	uint32_t tag = command->tag;
	struct initiator_slot *slot = &initiator->slots[tag];
	bool reads = command->op == BLOCK_READ;
	bool writes = command->op == BLOCK_WRITE;
	bool carries_data = writes && command->length_bytes <= BLOCK_MAX_INLINE_BYTES;
	uint64_t key = 0;

	if ((reads || writes) && !carries_data &&
	    weft_bind(initiator->channel, initiator->qp, initiator->mr,
		      tag * initiator->buffer_bytes, command->length_bytes,
		      reads ? WEFT_ACCESS_WRITE : WEFT_ACCESS_READ, &key) != 0) {
		initiator_abort(initiator, "a buffer could not be bound");
		return;
	}
	slot->command = *command;
	slot->command.key = slot->key = (uint32_t)key;
	slot->awaits_reply = true;
	slot->lends_buffer = carries_data;
	block_command_swap(&slot->command);

	struct weft_request *send = &initiator->queue[initiator->queued++];

	*send = (struct weft_request){.id = tag, .qp = initiator->qp, .op = WEFT_OP_SEND};
	if (carries_data) {
		struct iovec *parts = initiator->gather[tag];

		parts[0] = (struct iovec){&slot->command, sizeof(slot->command)};
		parts[1] = (struct iovec){initiator_buffer(initiator, tag), command->length_bytes};
		send->iov = parts;
		send->iov_count = 2;
	} else {
		send->source = &slot->command;
		send->length_bytes = sizeof(slot->command);
		send->flags = WEFT_INLINE | WEFT_QUIET;
	}
}

void initiator_push(struct initiator *initiator)
{
	if (initiator->queued > 0)
		post(initiator, initiator->queue, initiator->queued);
	initiator->queued = 0;
}

static enum initiator_event take_welcome(struct initiator *initiator, uint32_t length_bytes)
{
	struct block_welcome welcome;

	memcpy(&welcome, initiator->answer, sizeof(welcome));
	if (length_bytes < sizeof(welcome) || le32toh(welcome.magic) != BLOCK_MAGIC) {
		initiator_abort(initiator, "what listens there is not weft-blockd");
		return INITIATOR_NOTHING;
	}
	initiator->welcome = (struct block_welcome){
		.magic = BLOCK_MAGIC,
		.flags = le32toh(welcome.flags),
		.size_bytes = le64toh(welcome.size_bytes),
		.identity = le64toh(welcome.identity),
		.incarnation = le64toh(welcome.incarnation),
	};
	initiator->connected = true;
	for (unsigned i = 0; i < INITIATOR_RECEIVES; i++)
		receive_replies(initiator, i);
	return INITIATOR_CONNECTED;
}

static enum initiator_event take_closing(struct initiator *initiator,
					 const struct weft_completion *event)
{
	char text[INITIATOR_REASON_BYTES];

	if (event->status == -ECONNREFUSED && event->length_bytes > 0)
		snprintf(text, sizeof(text), "the server refused: %.*s", (int)event->length_bytes,
			 initiator->answer);
	else
		weft_describe(initiator->ctx, event, text, sizeof(text));
	for (char *c = text; *c != '\0'; c++)
		if (!isprint((unsigned char)*c))
			*c = '?';
	blame(initiator, text);
	initiator->qp = 0;
	initiator->connected = false;
	initiator->queued = 0;
	memset(initiator->slots, 0, sizeof(initiator->slots));
	return INITIATOR_CLOSED;
}

static enum initiator_event take_reply(struct initiator *initiator,
				       const struct weft_completion *message, uint32_t *tag)
{
	const struct block_reply *reply = message->buffer;
	uint32_t invalidated = message->flags & WEFT_INVALIDATE ? message->invalidated : 0;

	*tag = message->length_bytes == sizeof(*reply) ? le32toh(reply->tag) : BLOCK_DEPTH;
	/* With its key alive, the server could still touch a buffer that has been reused. */
	if (*tag >= BLOCK_DEPTH || !initiator->slots[*tag].awaits_reply ||
	    initiator->slots[*tag].key != invalidated) {
		initiator_abort(initiator, "the server sent a malformed reply");
		return INITIATOR_NOTHING;
	}

	struct initiator_slot *slot = &initiator->slots[*tag];

	slot->status = le32toh(reply->status);
	slot->awaits_reply = false;
	return slot->lends_buffer ? INITIATOR_NOTHING : INITIATOR_DONE;
}

enum initiator_event initiator_handle(struct initiator *initiator,
				      const struct weft_completion *completion, uint32_t *tag)
{
	if (completion->op == WEFT_EVENT_CLOSED)
		return take_closing(initiator, completion);
	if (completion->op == WEFT_EVENT_CONNECTED)
		return take_welcome(initiator, completion->length_bytes);
	/* Any other failure comes of the QP's closing, whose event tells why. */
	if (completion->status == -EMSGSIZE)
		initiator_abort(initiator, "the server refused a command for its length");
	if (completion->status != 0 || !initiator->connected)
		return INITIATOR_NOTHING;

	switch (completion->op) {
	case WEFT_OP_RECV:
		/* An empty message is the server's roll call, which receiving it has answered. */
		if (completion->length_bytes == 0)
			return INITIATOR_NOTHING;
		return take_reply(initiator, completion, tag);
	case WEFT_OP_RECV_MULTI:
		receive_replies(initiator, completion->id);
		return INITIATOR_NOTHING;
	case WEFT_OP_SEND:
		*tag = (uint32_t)completion->id;
		initiator->slots[*tag].lends_buffer = false;
		return initiator->slots[*tag].awaits_reply ? INITIATOR_NOTHING : INITIATOR_DONE;
	default:
		return INITIATOR_NOTHING;
	}
}
