/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The server's parts. A reactor (reactor.c) polls one channel and one io_uring. It admits clients
 * (client.c), takes their commands from the wire to the reply (command.c) by way of the disk
 * (disk.c), and shares nothing with the others on the data path but the export.
 */
#ifndef BLOCKD_SERVER_H
#define BLOCKD_SERVER_H

#include <pthread.h>
#include <sys/queue.h>

#include <liburing.h>
#include <weft.h>

#include "export.h"
#include "protocol.h"

enum {
	/* A client may reuse its depth as soon as it has replies, before their sends complete. */
	CLIENT_COMMANDS = 2 * BLOCK_DEPTH,
	/* A command has at most two requests, and all of them fit the channel: no post waits. */
	REACTOR_REQUESTS = 65536,
	REACTOR_CLIENTS = REACTOR_REQUESTS / (2 * CLIENT_COMMANDS) - 2,
	REACTOR_BATCH = 32,
	/* Few, so that a client works on the first replies while we make the next. */
	OUTBOX_REQUESTS = 8,
};

/* Its client's reactor owns it. */
struct command {
	struct block_command header; /* In the host's byte order. */
	struct block_reply reply;
	struct client *client;
	uint8_t *buffer;     /* BLOCK_MAX_TRANSFER_BYTES of its own. */
	uint32_t done_bytes; /* Of its disk I/O. */
	bool writes_zeros;   /* The disk has no quicker way to zero the range. */
	uint64_t arrivals;   /* The server's, when it began to change the disk. */
	SLIST_ENTRY(command) in_free;
	TAILQ_ENTRY(command) in_queue;
	TAILQ_ENTRY(command) in_changes;
};

TAILQ_HEAD(command_list, command);

enum client_state {
	CLIENT_WAITING, /* For older writes to land, before it is accepted. */
	CLIENT_OPEN,
	CLIENT_CLOSING, /* It starts nothing more on the disk. */
	CLIENT_CLOSED,  /* It goes with its last command. */
};

/* A connection. Its reactor owns it; others read the first five fields under the roster's lock. */
struct client {
	LIST_ENTRY(client) in_roster;
	struct reactor *reactor;
	struct block_hello hello;
	uint64_t arrival; /* Its number among the server's arrivals. */
	bool superseded;  /* Written under that lock too. */

	LIST_ENTRY(client) in_reactor;
	weft_qp qp;
	enum client_state state;
	unsigned busy_commands;
	SLIST_HEAD(command_stack, command) free_commands;
	struct command commands[CLIENT_COMMANDS];
};

LIST_HEAD(client_list, client);

/* A reactor's way to a file or a device. */
struct disk_queue {
	struct io_uring ring;
	int sync_fd;
	unsigned in_ring;
	struct command_list unsubmitted;
	struct command_list changes;   /* Those that are changing the disk, oldest first. */
	struct command_list next_sync; /* Those that wait for a sync to start. */
	struct command_list this_sync; /* Those that the one under way vouches for. */
};

/* One thread owns it. Others use only the first two fields. */
struct reactor {
	_Alignas(64) int wake_fd;
	/* The first change's arrivals, or UINT64_MAX. Released once one lands; client.c acquires.
	 */
	_Atomic uint64_t oldest_change;

	struct server *server;
	struct weft_channel *channel;
	weft_qp receives;
	uint8_t *receive_buffers;
	struct client_list clients;
	unsigned client_count;
	bool has_waiting_clients;
	bool stopping;
	int outbox_count;
	struct weft_request outbox[OUTBOX_REQUESTS];
	struct disk_queue disk;
};

/* Shared by the reactors. */
struct server {
	struct export_disk disk;
	struct weft_context *ctx;
	struct block_welcome welcome;
	int signal_fd; /* Readable once it is time to stop. Nobody reads it, so all see it. */
	unsigned reactor_count;
	struct reactor *reactors;

	pthread_mutex_t roster_lock;
	struct client_list roster;
	/* Connections so far. Relaxed: a stale reading only makes a newcomer wait for more. */
	_Atomic uint64_t arrivals;
};

enum status reactor_open(struct reactor *reactor, struct server *server, unsigned engine);
void reactor_run(struct reactor *reactor);
void reactor_close(struct reactor *reactor);
/* Room for a request, which is posted before the next poll. */
struct weft_request *reactor_request(struct reactor *reactor);

void client_arrive(struct reactor *reactor, const struct weft_completion *request);
/* Drop those that are superseded, or all if it is stopping, and admit those whose wait is over. */
void clients_review(struct reactor *reactor);
/* Abort its connection. A reason is logged, unless NULL. */
void client_drop(struct client *client, const char *reason);
void client_closed(struct client *client);
void client_free(struct client *client);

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
