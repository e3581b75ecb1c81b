/* SPDX-License-Identifier: BSD-3-Clause */

/* One core's loop: poll the channel and the disk, spin a little when both are quiet, then sleep. */
#include <assert.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "clock.h"
#include "server.h"

enum {
	/* More than the clients: one that dies in mid-command holds one until it is missed. */
	RECEIVES = REACTOR_CLIENTS + 2,
	RECEIVE_BYTES = 16 << 10,
	SPIN_US = 100,
	/* How often it looks again at what no descriptor announces. */
	RECHECK_MS = 1,
	/* A busy reactor looks at its descriptors once in this many passes. */
	PASSES_PER_LOOK = 1024,
};

static void post_outbox(struct reactor *reactor)
{
	if (reactor->outbox_count == 0)
		return;

	/* The channel is deep enough for every client's commands; see REACTOR_CLIENTS. */
	int posted = weft_post(reactor->channel, reactor->outbox, reactor->outbox_count);

	assert(posted == reactor->outbox_count);
	(void)posted;
	reactor->outbox_count = 0;
}

struct weft_request *reactor_request(struct reactor *reactor)
{
	if (reactor->outbox_count == OUTBOX_REQUESTS)
		post_outbox(reactor);
	return &reactor->outbox[reactor->outbox_count++];
}

struct weft_request *reactor_last_request(struct reactor *reactor)
{
	return reactor->outbox_count > 0 ? &reactor->outbox[reactor->outbox_count - 1] : NULL;
}

static void receive_commands(struct reactor *reactor, uint64_t index)
{
	*reactor_request(reactor) = (struct weft_request){
		.id = index,
		.qp = reactor->receives,
		.op = WEFT_OP_RECV_MULTI,
		.buffer = reactor->receive_buffers + index * RECEIVE_BYTES,
		.length_bytes = RECEIVE_BYTES,
		.min_free_bytes = sizeof(struct block_command),
	};
}

static void handle(struct reactor *reactor, const struct weft_completion *completion)
{
	void *subject = (void *)(uintptr_t)(completion->id & ~(uint64_t)ROLL_CALL_BIT);

	switch (completion->op) {
	case WEFT_OP_RECV:
		if (completion->status == 0)
			command_arrive(completion->context, completion->buffer,
				       completion->length_bytes);
		break;
	case WEFT_OP_RECV_MULTI:
		receive_commands(reactor, completion->id);
		break;
	case WEFT_OP_READ:
		command_fetched(subject, completion->status);
		break;
	case WEFT_OP_SEND:
		if (completion->id & ROLL_CALL_BIT)
			admission_answer(subject, completion->status);
		else if (subject != NULL)
			command_replied(subject, completion->status);
		break;
	case WEFT_EVENT_REQUEST:
		admission_request(reactor, completion);
		break;
	case WEFT_EVENT_CLOSED:
		/* One that was never accepted has no context, and goes when it is reviewed. */
		if (completion->context != NULL)
			client_closed(completion->context);
		break;
	default:
		/* A failed write, which fails the reply behind it too. */
		break;
	}
}

/* Returns whether anything happened. */
static bool run_pass(struct reactor *reactor)
{
	struct weft_completion completions[REACTOR_BATCH];
	int count = weft_poll(reactor->channel, completions, REACTOR_BATCH);

	for (int i = 0; i < count; i++)
		handle(reactor, &completions[i]);

	unsigned ended = disk_poll(reactor);

	post_outbox(reactor);
	return count > 0 || ended > 0;
}

static void stop(struct reactor *reactor)
{
	reactor->stopping = true;
	weft_listen_stop(reactor->channel);
	for (struct client *client = LIST_FIRST(&reactor->clients); client != NULL;
	     client = LIST_NEXT(client, in_reactor))
		client_drop(client, NULL);
}

static void look_around(struct reactor *reactor, int timeout_ms)
{
	struct pollfd fds[] = {
		{.fd = reactor->stopping ? -1 : reactor->server->signal_fd, .events = POLLIN},
		{.fd = reactor->wake_fd, .events = POLLIN},
		{.fd = reactor->disk.ring.ring_fd, .events = POLLIN},
		{.fd = timeout_ms != 0 ? weft_channel_fd(reactor->channel) : -1, .events = POLLIN},
	};
	eventfd_t wakes;

	poll(fds, sizeof(fds) / sizeof(fds[0]), timeout_ms);
	if (fds[0].revents != 0)
		stop(reactor);
	if (fds[1].revents != 0)
		eventfd_read(reactor->wake_fd, &wakes);
	if (fds[0].revents != 0 || fds[1].revents != 0 || reactor->needs_review)
		reactor->needs_review = admission_review(reactor);
}

/* Sleep, unless a last pass finds work. Returns whether it did. */
static bool rest(struct reactor *reactor)
{
	const struct disk_queue *queue = &reactor->disk;

	weft_arm(reactor->channel);
	if (run_pass(reactor))
		return true;

	bool unsubmitted = queue->in_ring > 0 && io_uring_sq_ready(&queue->ring) > 0;
	bool rechecks = reactor->needs_review || reactor->stopping || unsubmitted;

	look_around(reactor, rechecks ? RECHECK_MS : -1);
	return false;
}

void reactor_run(struct reactor *reactor)
{
	/* 0 while it is busy. A wake-up that brings no work doesn't earn another spin. */
	uint64_t sleep_at_ns = 0;

	for (unsigned pass = 1; !reactor->stopping || !disk_is_idle(&reactor->disk); pass++) {
		bool sleepy = sleep_at_ns != 0 && clock_ns() > sleep_at_ns;

		if (sleepy ? rest(reactor) : run_pass(reactor))
			sleep_at_ns = 0;
		else if (sleep_at_ns == 0)
			sleep_at_ns = clock_ns() + SPIN_US * NS_PER_US;
		if (pass % PASSES_PER_LOOK == 0)
			look_around(reactor, 0);
	}
}

enum status reactor_open(struct reactor *reactor, struct server *server, unsigned engine)
{
	const struct weft_channel_attr attr = {
		.struct_bytes = sizeof(attr),
		.engine = engine,
		.mode = WEFT_MODE_INLINE,
		.request_depth = REACTOR_REQUESTS,
		/* Nothing takes tagged messages, which would stay after their client had gone. */
		.max_unexpected = 1,
		.max_unexpected_kib = 1,
	};

	*reactor = (struct reactor){.server = server, .wake_fd = -1};
	if (disk_open(reactor) != STATUS_OK)
		return STATUS_FAILED;
	reactor->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	reactor->receive_buffers = calloc(RECEIVES, RECEIVE_BYTES);
	if (reactor->wake_fd < 0 || reactor->receive_buffers == NULL || !clients_open(reactor))
		return complain(STATUS_FAILED, "can't make a reactor: %s", strerror(errno));
	if (weft_channel_open(server->ctx, &attr, &reactor->channel) != 0 ||
	    weft_shared_receives_open(reactor->channel, NULL, &reactor->receives) != 0 ||
	    weft_listen(reactor->channel) != 0)
		return complain(STATUS_FAILED, "%s", weft_last_error());
	for (unsigned i = 0; i < RECEIVES; i++)
		receive_commands(reactor, i);
	post_outbox(reactor);
	return STATUS_OK;
}

void reactor_close(struct reactor *reactor)
{
	weft_channel_close(reactor->channel);
	disk_close(reactor);
	clients_close(reactor);
	free(reactor->receive_buffers);
	if (reactor->wake_fd >= 0)
		close(reactor->wake_fd);
}
