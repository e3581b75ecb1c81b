/* SPDX-License-Identifier: BSD-3-Clause */

/* One thread owns the channel: it connects, sends what nbdkit's threads hand it, and reconnects. */
#include "link.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include <nbdkit-plugin.h>

#include "clock.h"

/* The pause after an attempt to connect doubles from the first to the second. */
#define LEAST_PAUSE_MS 2
#define MOST_PAUSE_MS 500
/* A server that answers may yet put off accepting, while its disk is stuck. */
#define ACCEPT_WITHIN_S 60
#define ALL_TAGS UINT64_MAX

_Static_assert(BLOCK_DEPTH == 64, "a set of tags is one word");

/* The caller's, except from its bit in `handed` until `ended` is posted. */
struct job {
	struct link_io *io;
	uint64_t give_up_ns; /* 0 until a connection, or an attempt at one, has failed it. */
	int error;
	sem_t ended;
};

struct link {
	const struct link_config *config;
	struct weft_context *ctx;
	struct weft_channel *channel;
	int wake_fd;
	pthread_t thread;
	struct job jobs[BLOCK_DEPTH];

	pthread_mutex_t lock; /* Guards the next four. */
	pthread_cond_t tag_freed;
	uint64_t taken;
	uint64_t handed;
	bool stopping;

	/* The thread's own. */
	uint64_t unsent;
	uint64_t sent;
	uint64_t restarts;
	uint64_t step_ns; /* When to start an attempt to connect, or abort the one under way. */
	unsigned pause_ms;
	bool is_gone_for_good;
	char logged_reason[INITIATOR_REASON_BYTES];
	struct block_welcome export_info; /* Its magic is 0 until the first connection. */
	struct initiator initiator;
};

static uint64_t bit(uint32_t tag)
{
	return UINT64_C(1) << tag;
}

static uint32_t first_tag(uint64_t tags)
{
	return (uint32_t)__builtin_ctzll(tags);
}

static void end_job(struct link *link, uint32_t tag, int error)
{
	struct job *job = &link->jobs[tag];

	link->sent &= ~bit(tag);
	link->unsent &= ~bit(tag);
	link->pause_ms = LEAST_PAUSE_MS;
	job->error = error;
	job->io->restarts = link->restarts;
	sem_post(&job->ended);
}

/* Why the server's disk is not the one that we had, or NULL. */
static const char *compare_disks(const struct block_welcome *had, const struct block_welcome *has)
{
	if (has->identity == had->identity)
		return has->size_bytes < had->size_bytes ? "its disk has shrunk" : NULL;
	if (had->flags & BLOCK_VOLATILE)
		return "it has restarted, and the disk in its memory is gone";
	return "it now serves another disk";
}

static void note_connection(struct link *link)
{
	const struct block_welcome *welcome = &link->initiator.welcome;

	if (link->export_info.magic == 0)
		link->export_info = *welcome;

	const char *difference = compare_disks(&link->export_info, welcome);

	if (difference != NULL) {
		link->is_gone_for_good = link->export_info.flags & BLOCK_VOLATILE;
		initiator_abort(&link->initiator, difference);
		return;
	}
	link->restarts += welcome->incarnation != link->export_info.incarnation;
	link->export_info.incarnation = welcome->incarnation;
	link->logged_reason[0] = '\0';
	nbdkit_debug("connected to %s", link->config->server);
}

/* A connection has ended, or an attempt has failed. */
static void note_outage(struct link *link)
{
	const char *reason = link->initiator.reason;
	uint64_t now_ns = clock_ns();

	if (strcmp(reason, link->logged_reason) != 0)
		nbdkit_error("no connection to %s: %s", link->config->server, reason);
	snprintf(link->logged_reason, sizeof(link->logged_reason), "%s", reason);
	link->unsent |= link->sent;
	link->sent = 0;
	for (uint64_t tags = link->unsent; tags != 0; tags &= tags - 1) {
		struct job *job = &link->jobs[first_tag(tags)];

		if (job->give_up_ns == 0)
			job->give_up_ns = now_ns + link->config->reconnect_s * NS_PER_SECOND;
		else if (now_ns >= job->give_up_ns)
			end_job(link, first_tag(tags), ENOTCONN);
	}
	link->step_ns = now_ns + link->pause_ms * NS_PER_MS;
	link->pause_ms = MIN(2 * link->pause_ms, MOST_PAUSE_MS);
}

static int poll_channel(struct link *link)
{
	struct weft_completion completions[BLOCK_DEPTH];
	int count = weft_poll(link->channel, completions, BLOCK_DEPTH);

	for (int i = 0; i < count; i++) {
		uint32_t tag = 0;

		switch (initiator_handle(&link->initiator, &completions[i], &tag)) {
		case INITIATOR_DONE:
			end_job(link, tag, block_status_errno(link->initiator.slots[tag].status));
			break;
		case INITIATOR_CONNECTED:
			note_connection(link);
			break;
		case INITIATOR_CLOSED:
			note_outage(link);
			break;
		case INITIATOR_NOTHING:
			break;
		}
	}
	return count;
}

static void send_jobs(struct link *link)
{
	while (link->unsent != 0 && link->initiator.connected) {
		uint32_t tag = first_tag(link->unsent);
		struct block_command command = link->jobs[tag].io->command;

		command.tag = tag;
		link->unsent &= ~bit(tag);
		link->sent |= bit(tag);
		initiator_queue(&link->initiator, &command);
	}
	initiator_push(&link->initiator);
}

static void dial(struct link *link)
{
	link->step_ns = clock_ns() + ACCEPT_WITHIN_S * NS_PER_SECOND;
	if (!initiator_connect(&link->initiator, link->config->server))
		note_outage(link);
}

/* Attempts are made only while a job waits, so they end when the last has given up. */
static void reconnect(struct link *link)
{
	if (link->is_gone_for_good) {
		while (link->unsent != 0)
			end_job(link, first_tag(link->unsent), ENOTCONN);
	} else if (clock_ns() >= link->step_ns) {
		if (link->initiator.qp != 0)
			initiator_abort(&link->initiator,
					"it has not accepted in time, so its disk may be stuck");
		else if (link->unsent != 0)
			dial(link);
	}
}

/* Returns false once the link is closing. */
static bool collect_jobs(struct link *link)
{
	pthread_mutex_lock(&link->lock);

	bool stopping = link->stopping;

	link->unsent |= link->handed;
	link->handed = 0;
	pthread_mutex_unlock(&link->lock);
	return !stopping;
}

/* It never spins: it shares its cores with nbdkit's threads. */
static void rest(struct link *link)
{
	struct pollfd fds[] = {
		{.fd = link->wake_fd, .events = POLLIN},
		{.fd = weft_channel_fd(link->channel), .events = POLLIN},
	};
	bool reconnects =
		!link->initiator.connected && (link->unsent != 0 || link->initiator.qp != 0);
	eventfd_t wakes;

	weft_arm(link->channel);
	if (poll_channel(link) > 0)
		return;
	poll(fds, sizeof(fds) / sizeof(fds[0]), reconnects ? (int)link->pause_ms : -1);
	if (fds[0].revents != 0)
		eventfd_read(link->wake_fd, &wakes);
}

static void run_pass(struct link *link)
{
	if (link->initiator.connected)
		send_jobs(link);
	else
		reconnect(link);
	if (poll_channel(link) == 0)
		rest(link);
}

static void *work(void *link)
{
	while (collect_jobs(link))
		run_pass(link);
	return NULL;
}

/* The lowest, so that few buffers become resident. */
static uint32_t take_tag(struct link *link)
{
	pthread_mutex_lock(&link->lock);
	while (link->taken == ALL_TAGS)
		pthread_cond_wait(&link->tag_freed, &link->lock);

	uint32_t tag = first_tag(~link->taken);

	link->taken |= bit(tag);
	pthread_mutex_unlock(&link->lock);
	return tag;
}

static void hand_over(struct link *link, uint32_t tag)
{
	pthread_mutex_lock(&link->lock);

	bool is_first = link->handed == 0;

	link->handed |= bit(tag);
	pthread_mutex_unlock(&link->lock);
	if (is_first)
		eventfd_write(link->wake_fd, 1);
}

int link_run(struct link *link, struct link_io *io)
{
	uint32_t tag = take_tag(link);
	struct job *job = &link->jobs[tag];
	uint8_t *buffer = initiator_buffer(&link->initiator, tag);

	if (io->command.op == BLOCK_WRITE)
		memcpy(buffer, io->source, io->command.length_bytes);
	job->io = io;
	job->give_up_ns = 0;
	hand_over(link, tag);
	while (sem_wait(&job->ended) != 0)
		continue;

	int error = job->error;

	if (io->command.op == BLOCK_READ && error == 0)
		memcpy(io->destination, buffer, io->command.length_bytes);
	pthread_mutex_lock(&link->lock);
	link->taken &= ~bit(tag);
	pthread_cond_signal(&link->tag_freed);
	pthread_mutex_unlock(&link->lock);
	return error;
}

/* Returns why not, or NULL. */
static const char *open_channel(struct link *link)
{
	link->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (link->wake_fd < 0)
		return strerror(errno);
	if (weft_context_open(&link->config->context, &link->ctx) != 0 ||
	    weft_channel_open(link->ctx, NULL, &link->channel) != 0)
		return weft_last_error();
	if (!initiator_open(&link->initiator, link->ctx, link->channel, BLOCK_MAX_TRANSFER_BYTES))
		return link->initiator.reason;
	return NULL;
}

/* One attempt is all that the first connection gets. Logs why if it returns false. */
static bool start(struct link *link, struct block_welcome *welcome)
{
	const char *reason = open_channel(link);

	if (reason != NULL) {
		nbdkit_error("%s", reason);
		return false;
	}
	dial(link);
	while (link->initiator.qp != 0 && !link->initiator.connected)
		run_pass(link);
	if (!link->initiator.connected)
		return false;
	*welcome = link->export_info;

	int error = pthread_create(&link->thread, NULL, work, link);

	if (error != 0)
		nbdkit_error("can't start a thread: %s", strerror(error));
	return error == 0;
}

static void link_free(struct link *link)
{
	weft_channel_close(link->channel);
	initiator_close(&link->initiator);
	weft_context_close(link->ctx);
	if (link->wake_fd >= 0)
		close(link->wake_fd);
	free(link);
}

struct link *link_open(const struct link_config *config, struct block_welcome *welcome)
{
	struct link *link = calloc(1, sizeof(*link));

	if (link == NULL) {
		nbdkit_error("out of memory");
		return NULL;
	}
	link->config = config;
	link->pause_ms = LEAST_PAUSE_MS;
	pthread_mutex_init(&link->lock, NULL);
	pthread_cond_init(&link->tag_freed, NULL);
	for (unsigned tag = 0; tag < BLOCK_DEPTH; tag++)
		sem_init(&link->jobs[tag].ended, 0, 0);
	if (start(link, welcome))
		return link;
	link_free(link);
	return NULL;
}

void link_close(struct link *link)
{
	if (link == NULL)
		return;
	pthread_mutex_lock(&link->lock);
	link->stopping = true;
	pthread_mutex_unlock(&link->lock);
	eventfd_write(link->wake_fd, 1);
	pthread_join(link->thread, NULL);
	link_free(link);
}
