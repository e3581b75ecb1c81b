/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A command's way from the wire to its reply:
 *
 *     arrive -> get a buffer -> fetch a write's data -> disk -> write a read's data, and reply
 */
#include <string.h>

#include "server.h"

static void feed_starved(struct client *client);

static const struct export_disk *disk_of(const struct command *command)
{
	return &command->client->reactor->server->disk;
}

static void release(struct command *command)
{
	struct client *client = command->client;

	SLIST_INSERT_HEAD(&client->free_commands, command, in_free);
	if (command->has_long_buffer) {
		command->has_long_buffer = false;
		client_give_buffer(client, command->buffer);
		feed_starved(client);
	}
	client_release(client);
}

/*
 * In a run of replies to one client, the last one's completion will do for all. So make the one
 * before this command's quiet, unless that would keep a long buffer waiting.
 */
static void join_run(struct command *command)
{
	struct weft_request *last = reactor_last_request(command->client->reactor);

	command->vouches_for = NULL;
	command->quiet_before = 0;
	if (last == NULL || last->qp != command->client->qp || last->op != WEFT_OP_SEND ||
	    last->id & ROLL_CALL_BIT)
		return;

	struct command *before = (struct command *)(uintptr_t)last->id;

	if (before->has_long_buffer || before->quiet_before == QUIET_REPLIES)
		return;
	last->id = 0;
	last->flags |= WEFT_QUIET;
	command->vouches_for = before;
	command->quiet_before = before->quiet_before + 1;
}

/* The reply follows a read's data on the QP, and so vouches for it. */
static void reply(struct command *command, enum block_status status)
{
	const struct block_command *header = &command->header;
	struct client *client = command->client;
	uint32_t key = status == BLOCK_MALFORMED ? 0 : header->key;

	if (client->state != CLIENT_OPEN) {
		release(command);
		return;
	}
	if (client->replies == CLIENT_REPLIES) {
		command->status = status;
		TAILQ_INSERT_TAIL(&client->held, command, in_queue);
		return;
	}
	client->replies++;
	join_run(command);
	if (status == BLOCK_OK && header->op == BLOCK_READ)
		*reactor_request(client->reactor) = (struct weft_request){
			.qp = client->qp,
			.op = WEFT_OP_WRITE,
			.flags = WEFT_QUIET,
			.source = command->buffer,
			.length_bytes = header->length_bytes,
			.key = key,
		};
	command->reply = (struct block_reply){htole32(header->tag), htole32(status)};
	*reactor_request(client->reactor) = (struct weft_request){
		.id = (uintptr_t)command,
		.qp = client->qp,
		.op = WEFT_OP_SEND,
		.flags = key != 0 ? WEFT_INVALIDATE : 0,
		.source = &command->reply,
		.length_bytes = sizeof(command->reply),
		.key = key,
	};
}

/* A failed request stops its QP, so it ends the connection. */
static void note_transfer(struct client *client, int status)
{
	if (status != 0)
		client_drop(client, status == -EACCES ? "a command's key was bad" : NULL);
}

void command_replied(struct command *command, int status)
{
	struct client *client = command->client;
	struct command *held;

	note_transfer(client, status);
	client->replies -= command->quiet_before + 1U;
	while (client->replies < CLIENT_REPLIES && (held = TAILQ_FIRST(&client->held)) != NULL) {
		TAILQ_REMOVE(&client->held, held, in_queue);
		reply(held, held->status);
	}
	for (struct command *next; command != NULL; command = next) {
		next = command->vouches_for;
		release(command);
	}
}

void command_finish(struct command *command, int error)
{
	if (error == 0)
		reply(command, BLOCK_OK);
	else if (error == ENOSPC || error == EDQUOT || error == EFBIG)
		reply(command, BLOCK_NO_SPACE);
	else
		reply(command, BLOCK_IO_ERROR);
}

/* data is a write's. */
static void execute_in_memory(struct command *command, const uint8_t *data)
{
	const struct export_disk *disk = disk_of(command);
	const struct block_command *header = &command->header;
	uint8_t *place = disk->memory + header->offset_bytes;

	if (header->op == BLOCK_READ) {
		command->buffer = place;
		export_prefetch(place, header->length_bytes);
	} else if (header->op == BLOCK_WRITE) {
		memcpy(place, data, header->length_bytes);
	} else if (block_op_changes(header->op)) {
		export_zero_memory(disk, header->offset_bytes, header->length_bytes);
	}
	reply(command, BLOCK_OK);
}

/* Into a buffer even for a memory export, so that half a transfer changes nothing. */
static void fetch(struct command *command)
{
	*reactor_request(command->client->reactor) = (struct weft_request){
		.id = (uintptr_t)command,
		.qp = command->client->qp,
		.op = WEFT_OP_READ,
		.flags = WEFT_RELAXED,
		.buffer = command->buffer,
		.length_bytes = command->header.length_bytes,
		.key = command->header.key,
	};
}

void command_fetched(struct command *command, int status)
{
	note_transfer(command->client, status);
	if (command->client->state != CLIENT_OPEN)
		release(command);
	else if (disk_of(command)->memory != NULL)
		execute_in_memory(command, command->buffer);
	else
		disk_start(command);
}

static bool fetches(const struct block_command *header)
{
	return header->op == BLOCK_WRITE && header->key != 0;
}

/* It has its buffer. */
static void start(struct command *command)
{
	if (fetches(&command->header))
		fetch(command);
	else
		disk_start(command);
}

static void feed_starved(struct client *client)
{
	struct command *command;

	while ((command = TAILQ_FIRST(&client->starved)) != NULL &&
	       (command->buffer = client_take_buffer(client)) != NULL) {
		TAILQ_REMOVE(&client->starved, command, in_queue);
		command->has_long_buffer = true;
		start(command);
	}
}

/* data is what followed the header, in a receive buffer that is about to be used again. */
static void dispatch(struct command *command, const uint8_t *data)
{
	const struct block_command *header = &command->header;
	struct client *client = command->client;

	if (disk_of(command)->memory != NULL && !fetches(header)) {
		execute_in_memory(command, data);
	} else if (header->key != 0 && header->length_bytes > sizeof(client->short_buffers[0])) {
		TAILQ_INSERT_TAIL(&client->starved, command, in_queue);
		feed_starved(client);
	} else {
		command->buffer = client->short_buffers[command - client->commands];
		if (header->op == BLOCK_WRITE && header->key == 0)
			memcpy(command->buffer, data, header->length_bytes);
		start(command);
	}
}

static bool is_well_formed(const struct block_command *header, uint32_t data_bytes)
{
	uint32_t length_bytes = header->length_bytes;
	bool keyed = header->key != 0;
	bool transfers = length_bytes > 0 && length_bytes <= BLOCK_MAX_TRANSFER_BYTES;
	unsigned flags = (block_op_changes(header->op) ? BLOCK_FUA : 0) |
			 (header->op == BLOCK_ZERO ? BLOCK_MAY_TRIM : 0);

	if (header->reserved != 0 || (header->flags & ~flags) != 0 ||
	    data_bytes != (header->op == BLOCK_WRITE && !keyed ? length_bytes : 0))
		return false;
	switch (header->op) {
	case BLOCK_READ:
		return transfers && keyed;
	case BLOCK_WRITE:
		return transfers && data_bytes <= BLOCK_MAX_INLINE_BYTES;
	case BLOCK_FLUSH:
		return !keyed && length_bytes == 0 && header->offset_bytes == 0;
	case BLOCK_TRIM:
	case BLOCK_ZERO:
		return !keyed && length_bytes > 0;
	default:
		return false;
	}
}

static enum block_status parse(struct block_command *header, const struct export_disk *disk,
			       const uint8_t *message, uint32_t message_bytes)
{
	if (message_bytes < sizeof(*header)) {
		*header = (struct block_command){0};
		memcpy(header, message, message_bytes);
		block_command_swap(header);
		return BLOCK_MALFORMED;
	}
	memcpy(header, message, sizeof(*header));
	block_command_swap(header);
	if (!is_well_formed(header, message_bytes - sizeof(*header)))
		return BLOCK_MALFORMED;
	if (disk->read_only && block_op_changes(header->op))
		return BLOCK_NOT_WRITABLE;
	if (header->offset_bytes > disk->size_bytes ||
	    header->length_bytes > disk->size_bytes - header->offset_bytes)
		return BLOCK_OUT_OF_RANGE;
	return BLOCK_OK;
}

void command_arrive(struct client *client, const uint8_t *message, uint32_t message_bytes)
{
	struct command *command = SLIST_FIRST(&client->free_commands);

	if (client->state != CLIENT_OPEN)
		return;
	if (command == NULL) {
		client_drop(client, "it has too many commands unanswered");
		return;
	}
	SLIST_REMOVE_HEAD(&client->free_commands, in_free);
	client->holds++;

	enum block_status status =
		parse(&command->header, disk_of(command), message, message_bytes);

	if (status == BLOCK_OK)
		dispatch(command, message + sizeof(command->header));
	else
		reply(command, status);
}
