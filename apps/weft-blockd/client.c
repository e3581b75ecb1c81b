/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A connection's lifetime and memory. Each command has room for a short transfer. For long ones a
 * client has one buffer of its own, so that nobody can starve it, and borrows more from its
 * reactor while it has fewer than remain, so that many connections cost little more than one.
 */
#include <sys/mman.h>

#include "server.h"

/* Only the pages that are used become resident, and all are given back at the end. */
static void *map(size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, bytes, MADV_NOHUGEPAGE);
	return memory;
}

bool clients_open(struct reactor *reactor)
{
	struct buffer_pool *pool = &reactor->pool;

	pool->memory = map(POOL_BUFFERS * sizeof(*pool->memory));
	if (pool->memory == NULL)
		return false;
	for (; pool->free_count < POOL_BUFFERS; pool->free_count++)
		pool->free[pool->free_count] = pool->memory[pool->free_count];
	return true;
}

static void client_free(struct client *client)
{
	LIST_REMOVE(client, in_reactor);
	client->reactor->client_count--;
	munmap(client, sizeof(*client));
}

void clients_close(struct reactor *reactor)
{
	while (!LIST_EMPTY(&reactor->clients))
		client_free(LIST_FIRST(&reactor->clients));
	if (reactor->pool.memory != NULL)
		munmap(reactor->pool.memory, POOL_BUFFERS * sizeof(*reactor->pool.memory));
}

struct client *client_new(struct reactor *reactor, weft_qp qp)
{
	struct client *client =
		reactor->client_count < REACTOR_CLIENTS ? map(sizeof(*client)) : NULL;

	if (client == NULL)
		return NULL;
	client->reactor = reactor;
	client->qp = qp;
	client->holds = 1;
	TAILQ_INIT(&client->starved);
	TAILQ_INIT(&client->held);
	for (size_t i = 0; i < CLIENT_COMMANDS; i++) {
		client->commands[i].client = client;
		SLIST_INSERT_HEAD(&client->free_commands, &client->commands[i], in_free);
	}
	LIST_INSERT_HEAD(&reactor->clients, client, in_reactor);
	reactor->client_count++;
	return client;
}

void client_release(struct client *client)
{
	if (--client->holds == 0)
		client_free(client);
}

void client_drop(struct client *client, const char *reason)
{
	struct weft_qp_info info = {.struct_bytes = sizeof(info)};

	if (client->state != CLIENT_OPEN)
		return;
	if (reason != NULL && weft_qp_query(client->reactor->channel, client->qp, &info) == 0)
		say("dropped %s: %s", info.peer, reason);
	client->state = CLIENT_ENDED;
	weft_close(client->reactor->channel, client->qp, 0);
}

void client_closed(struct client *client)
{
	client->state = CLIENT_ENDED;
	client_release(client);
}

uint8_t *client_take_buffer(struct client *client)
{
	struct buffer_pool *pool = &client->reactor->pool;

	if (!client->uses_long_buffer) {
		client->uses_long_buffer = true;
		return client->long_buffer;
	}
	if (client->borrowed_buffers >= pool->free_count)
		return NULL;
	client->borrowed_buffers++;
	return pool->free[--pool->free_count];
}

void client_give_buffer(struct client *client, uint8_t *buffer)
{
	struct buffer_pool *pool = &client->reactor->pool;

	if (buffer == client->long_buffer) {
		client->uses_long_buffer = false;
		return;
	}
	client->borrowed_buffers--;
	pool->free[pool->free_count++] = buffer;
}
