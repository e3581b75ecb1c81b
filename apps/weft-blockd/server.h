/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The server's parts. A reactor (reactor.c) polls one channel and one io_uring. It admits
 * (admission.c) clients (client.c), takes their commands from the wire to the reply (command.c) by
 * way of the disk (disk.c), and shares nothing with the others on the data path but the export.
 */
#ifndef BLOCKD_SERVER_H
#define BLOCKD_SERVER_H

#include <sys/queue.h>

#include <liburing.h>
#include <weft.h>

#include "export.h"
#include "protocol.h"

enum {
	/* Replies in a row that wait for a later one's completion. */
	QUIET_REPLIES = 11,
	/*
	 * Replies that are sent and have not completed. A client reuses its depth as soon as it has
	 * them, but they complete only after the fetches before them, so any more have to wait.
	 */
	CLIENT_REPLIES = BLOCK_DEPTH + QUIET_REPLIES,
	CLIENT_COMMANDS = BLOCK_DEPTH + CLIENT_REPLIES,
	/* Two for each command, and the roll call. */
	CLIENT_REQUESTS = 2 * CLIENT_COMMANDS + 1,
	/* All of them fit the channel, of which a QP gets half of what is left: no post waits. */
	REACTOR_REQUESTS = 65536,
	REACTOR_CLIENTS = REACTOR_REQUESTS / CLIENT_REQUESTS - 1,
	POOL_BUFFERS = 2 * BLOCK_DEPTH,
	REACTOR_BATCH = 32,
	/* Few, so that a client works on the first replies while we make the next. */
	OUTBOX_REQUESTS = 24,
	/* A send's id is its command's address, 0 if it is quiet, or with this bit its client's. */
	ROLL_CALL_BIT = 1,
};

/* Its client's reactor owns it. */
struct command {
	struct block_command header; /* In the host's byte order. */
	struct block_reply reply;
	struct client *client;
	uint8_t *buffer;     /* For the data of a read or a write. */
	uint32_t done_bytes; /* Of its disk I/O. */
	enum block_status status;
	bool has_long_buffer;
	bool writes_zeros;           /* The disk has no quicker way to zero the range. */
	uint8_t quiet_before;        /* The run of quiet replies that came just before its own, */
	struct command *vouches_for; /* and the last of them. */
	SLIST_ENTRY(command) in_free;
	TAILQ_ENTRY(command) in_queue;
};

TAILQ_HEAD(command_list, command);

enum client_state {
	CLIENT_WAITING, /* To be accepted. */
	CLIENT_OPEN,
	CLIENT_ENDED, /* It starts no more changes. */
};

/* A connection. Its reactor owns it. */
struct client {
	struct reactor *reactor;
	LIST_ENTRY(client) in_reactor;
	weft_qp qp;
	enum client_state state;
	unsigned holds; /* Its QP, its commands and its roll call. It goes with the last. */

	/* These three count the server's arrivals. */
	uint64_t arrival;  /* Its own. */
	uint64_t called;   /* At its latest roll call. */
	uint64_t outlived; /* At the latest that it answered. */
	uint64_t answer_by_ns;

	bool uses_long_buffer;
	unsigned borrowed_buffers;
	struct command_list starved; /* Waiting for one of its long buffers to come back. */
	unsigned replies;            /* Up to CLIENT_REPLIES. */
	struct command_list held;    /* Done, and waiting for one of those to complete. */
	SLIST_HEAD(command_stack, command) free_commands;
	struct command commands[CLIENT_COMMANDS];
	_Alignas(4096) uint8_t short_buffers[CLIENT_COMMANDS][BLOCK_MAX_INLINE_BYTES];
	uint8_t long_buffer[BLOCK_MAX_TRANSFER_BYTES];
};

/* The long buffers that a reactor lends. */
struct buffer_pool {
	uint8_t (*memory)[BLOCK_MAX_TRANSFER_BYTES];
	unsigned free_count;
	uint8_t *free[POOL_BUFFERS];
};

/* A reactor's way to a file or a device. */
struct disk_queue {
	struct io_uring ring;
	int sync_fd;
	unsigned in_ring;
	struct command_list unsubmitted;
	struct command_list next_sync; /* Those that wait for a sync to start. */
	struct command_list this_sync; /* Those that the one under way vouches for. */
};

/* One thread owns it. Others use only the first two fields. */
struct reactor {
	_Alignas(64) int wake_fd;
	/*
	 * The arrivals that all of its clients have outlived. Released after the last change of any
	 * that didn't; admission_review() acquires it.
	 */
	_Atomic uint64_t outlived;

	struct server *server;
	struct weft_channel *channel;
	weft_qp receives;
	uint8_t *receive_buffers;
	LIST_HEAD(client_list, client) clients;
	unsigned client_count;
	bool needs_review;
	bool stopping;
	int outbox_count;
	struct weft_request outbox[OUTBOX_REQUESTS];
	struct disk_queue disk;
	struct buffer_pool pool;
};

/* Shared by the reactors. */
struct server {
	struct export_disk disk;
	struct weft_context *ctx;
	struct block_welcome welcome;
	int signal_fd; /* Readable once it is time to stop. Nobody reads it, so all see it. */
	unsigned reactor_count;
	struct reactor *reactors;
	uint64_t patience_ns; /* For the answer to a roll call. */
	/* Connects so far. Relaxed: a reactor reads it again after each, woken by its wake_fd. */
	_Atomic uint64_t arrivals;
};

enum status reactor_open(struct reactor *reactor, struct server *server, unsigned engine);
void reactor_run(struct reactor *reactor);
void reactor_close(struct reactor *reactor);
/* Room for a request, which is posted before the next poll. */
struct weft_request *reactor_request(struct reactor *reactor);
/* The newest request, unless it has been posted. */
struct weft_request *reactor_last_request(struct reactor *reactor);

void admission_request(struct reactor *reactor, const struct weft_completion *request);
/* A roll call has ended. */
void admission_answer(struct client *client, int status);
/* Call the roll, and answer those whose wait is over. Returns whether it has to look again soon. */
bool admission_review(struct reactor *reactor);

bool clients_open(struct reactor *reactor);
/* Once neither Weft nor the disk has any of their buffers. */
void clients_close(struct reactor *reactor);
/* It starts with its QP's hold. NULL if there is no room. */
struct client *client_new(struct reactor *reactor, weft_qp qp);
void client_release(struct client *client);
/* Abort its connection, if that is open. A reason is logged, unless NULL. */
void client_drop(struct client *client, const char *reason);
void client_closed(struct client *client);
/* A long buffer. NULL only while the client has another. */
uint8_t *client_take_buffer(struct client *client);
void client_give_buffer(struct client *client, uint8_t *buffer);

void command_arrive(struct client *client, const uint8_t *message, uint32_t message_bytes);
void command_fetched(struct command *command, int status);
/* The disk is done with it. error is a positive errno, or 0. */
void command_finish(struct command *command, int error);
void command_replied(struct command *command, int status);

enum status disk_open(struct reactor *reactor);
void disk_close(struct reactor *reactor);
void disk_start(struct command *command);
/* Submit and reap, without waiting. Returns how many I/Os ended. */
unsigned disk_poll(struct reactor *reactor);
bool disk_is_idle(const struct disk_queue *queue);

#endif
