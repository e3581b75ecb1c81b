/* SPDX-License-Identifier: BSD-3-Clause */

/* One thread owns the channel: it connects, sends what nbdkit's threads hand it, and reconnects. */
#include "link.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <nbdkit-plugin.h>

#include "clock.h"

#define RETRY_MS 20
#define ALL_TAGS UINT64_MAX

_Static_assert(BLOCK_DEPTH == 64, "a set of tags is one word");

/* The caller's, except from its bit in `handed` until `ended` is posted. */
struct job {
	struct link_io *io;
	uint64_t since_ns; /* When it began to wait for a connection. */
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
	uint64_t retry_at_ns;
	bool outage_is_logged;
	struct block_welcome export_info;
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
	job->error = error;
	job->io->restarts = link->restarts;
	sem_post(&job->ended);
}

static void note_connection(struct link *link)
{
	const struct block_welcome *welcome = &link->initiator.welcome;

	if (welcome->size_bytes < link->export_info.size_bytes ||
	    (welcome->flags ^ link->export_info.flags) & BLOCK_VOLATILE) {
		link->outage_is_logged = false;
		initiator_abort(&link->initiator, "it now serves a smaller disk, or another kind");
		return;
	}
	link->restarts += welcome->incarnation != link->export_info.incarnation;
	link->export_info.incarnation = welcome->incarnation;
	link->outage_is_logged = false;
	nbdkit_debug("reconnected to %s", link->config->server);
}

static void note_outage(struct link *link)
{
	uint64_t now_ns = clock_ns();

	if (!link->outage_is_logged)
		nbdkit_error("reconnecting to %s: %s", link->config->server,
			     link->initiator.reason);
	link->outage_is_logged = true;
	link->retry_at_ns = now_ns + RETRY_MS * NS_PER_MS;
	for (uint64_t tags = link->sent; tags != 0; tags &= tags - 1)
		link->jobs[first_tag(tags)].since_ns = now_ns;
	link->unsent |= link->sent;
	link->sent = 0;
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

static void reconnect(struct link *link)
{
	uint64_t now_ns = clock_ns();

	if (link->initiator.qp == 0 && now_ns >= link->retry_at_ns &&
	    !initiator_connect(&link->initiator, link->config->server))
		note_outage(link);
	for (uint64_t tags = link->unsent; tags != 0; tags &= tags - 1)
		if (now_ns >= link->jobs[first_tag(tags)].since_ns +
				      link->config->reconnect_s * NS_PER_SECOND)
			end_job(link, first_tag(tags), ENOTCONN);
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
	eventfd_t wakes;

	weft_arm(link->channel);
	if (poll_channel(link) > 0)
		return;
	poll(fds, sizeof(fds) / sizeof(fds[0]), link->initiator.connected ? -1 : RETRY_MS);
	if (fds[0].revents != 0)
		eventfd_read(link->wake_fd, &wakes);
}

static void *work(void *argument)
{
	struct link *link = argument;

	while (collect_jobs(link)) {
		if (link->initiator.connected)
			send_jobs(link);
		else
			reconnect(link);
		if (poll_channel(link) == 0)
			rest(link);
	}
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
	job->since_ns = clock_ns();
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
static const char *connect_first(struct link *link)
{
	struct initiator *initiator = &link->initiator;

	link->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (link->wake_fd < 0)
		return strerror(errno);
	if (weft_context_open(&link->config->context, &link->ctx) != 0 ||
	    weft_channel_open(link->ctx, NULL, &link->channel) != 0)
		return weft_last_error();
	if (!initiator_open(initiator, link->ctx, link->channel, BLOCK_MAX_TRANSFER_BYTES) ||
	    !initiator_connect(initiator, link->config->server))
		return initiator->reason;
	while (initiator->qp != 0 && !initiator->connected) {
		struct weft_completion completion;
		uint32_t tag;

		if (weft_wait(link->channel, &completion, 1, -1) == 1)
			initiator_handle(initiator, &completion, &tag);
	}
	link->export_info = initiator->welcome;
	return initiator->connected ? NULL : initiator->reason;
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
	pthread_mutex_init(&link->lock, NULL);
	pthread_cond_init(&link->tag_freed, NULL);
	for (unsigned tag = 0; tag < BLOCK_DEPTH; tag++)
		sem_init(&link->jobs[tag].ended, 0, 0);

	const char *reason = connect_first(link);

	*welcome = link->export_info;
	if (reason == NULL && pthread_create(&link->thread, NULL, work, link) == 0)
		return link;
	nbdkit_error("can't connect to %s: %s", config->server, reason ?: "no thread to be had");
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
