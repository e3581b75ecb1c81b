/* SPDX-License-Identifier: BSD-3-Clause */

/* Further application threads, whose failures fail the test. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "fixture.h"

enum {
	MAX_WORKERS = 16,
	LOOPS_PER_YIELD = 16
};

/** The worker's own while it runs, otherwise the main thread's. */
struct worker {
	pthread_t thread;
	void (*body)(void *);
	void *argument;
	struct channel *channel;
	char *failure;
};

static struct worker workers[MAX_WORKERS];
static unsigned worker_count;
/* These publish nothing: results pass through pthread_join(). */
static atomic_bool stopping;
static atomic_uint returned;

static void *work(void *argument)
{
	struct worker *worker = argument;

	if (worker->channel != NULL)
		channel_adopt(worker->channel);
	worker->failure = check_catch(worker->body, worker->argument);
	if (worker->channel != NULL)
		channel_release(worker->channel);
	returned++;
	return NULL;
}

void worker_start(void (*body)(void *), void *argument, struct channel *channel)
{
	CHECK(worker_count < MAX_WORKERS);

	struct worker *worker = &workers[worker_count];

	*worker = (struct worker){.body = body, .argument = argument, .channel = channel};
	if (channel != NULL)
		channel_release(channel);
	CHECK_EQ(pthread_create(&worker->thread, NULL, work, worker), 0);
	worker_count++;
}

bool worker_continues(void)
{
	static _Thread_local unsigned loops;

	if (++loops % LOOPS_PER_YIELD == 0)
		give_way();
	return !stopping;
}

void keep_polling(void *unused)
{
	(void)unused;
	while (worker_continues())
		pump();
}

void workers_await(unsigned count)
{
	AWAIT(returned >= count);
	returned -= count;
}

char *workers_stop(void)
{
	char *failure = NULL;

	stopping = true;
	for (struct worker *worker = workers; worker < workers + worker_count; worker++) {
		pthread_join(worker->thread, NULL);
		if (worker->channel != NULL)
			channel_adopt(worker->channel);
		if (failure == NULL)
			failure = worker->failure;
		else
			free(worker->failure);
	}
	worker_count = 0;
	returned = 0;
	stopping = false;
	return failure;
}

void workers_join(void)
{
	char text[512];
	char *failure = workers_stop();

	if (failure == NULL)
		return;
	snprintf(text, sizeof(text), "%s", failure);
	free(failure);
	FAIL("on another thread: %s", text);
}
