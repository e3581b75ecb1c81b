/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Admitting and dropping clients. No write of an old connection may land after one of a newer, so
 * a newcomer is accepted only when its session's earlier connections are gone, and with them
 * whatever they had on the wire, and when every change that the disk had under way has landed,
 * since that may be the last word of a client that was killed.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "server.h"

/* All that a client can make the server hold. Only what it uses becomes resident. */
#define BUFFERS_BYTES ((size_t)CLIENT_COMMANDS * BLOCK_MAX_TRANSFER_BYTES)

static void reject(const struct reactor *reactor, weft_qp qp, const char *reason)
{
	weft_reject(reactor->channel, qp, reason, strlen(reason));
}

static struct client *client_new(struct reactor *reactor, const struct weft_completion *request)
{
	struct client *client = calloc(1, sizeof(*client));

	if (client == NULL)
		return NULL;

	uint8_t *buffers = mmap(NULL, BUFFERS_BYTES, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (buffers == MAP_FAILED) {
		free(client);
		return NULL;
	}
	madvise(buffers, BUFFERS_BYTES, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < CLIENT_COMMANDS; i++) {
		struct command *command = &client->commands[i];

		command->client = client;
		command->buffer = buffers + i * BLOCK_MAX_TRANSFER_BYTES;
		SLIST_INSERT_HEAD(&client->free_commands, command, in_free);
	}
	client->reactor = reactor;
	client->qp = request->qp;
	memcpy(&client->hello, request->buffer, sizeof(client->hello));
	LIST_INSERT_HEAD(&reactor->clients, client, in_reactor);
	reactor->client_count++;
	return client;
}

void client_free(struct client *client)
{
	struct server *server = client->reactor->server;

	pthread_mutex_lock(&server->roster_lock);
	LIST_REMOVE(client, in_roster);
	pthread_mutex_unlock(&server->roster_lock);
	LIST_REMOVE(client, in_reactor);
	client->reactor->client_count--;
	munmap(client->commands[0].buffer, BUFFERS_BYTES);
	free(client);
}

static bool share_session(const struct client *one, const struct client *other)
{
	return one != other &&
	       memcmp(one->hello.session, other->hello.session, sizeof(one->hello.session)) == 0;
}

/* Connects may arrive out of order, so the epoch tells which of two is the newer. */
static void enrol(struct server *server, struct client *client)
{
	struct client *other;

	pthread_mutex_lock(&server->roster_lock);
	LIST_FOREACH(other, &server->roster, in_roster)
	{
		if (!share_session(client, other))
			continue;
		if (le64toh(other->hello.epoch) >= le64toh(client->hello.epoch)) {
			client->superseded = true;
		} else {
			other->superseded = true;
			eventfd_write(other->reactor->wake_fd, 1);
		}
	}
	client->arrival = atomic_fetch_add_explicit(&server->arrivals, 1, memory_order_relaxed) + 1;
	LIST_INSERT_HEAD(&server->roster, client, in_roster);
	pthread_mutex_unlock(&server->roster_lock);
}

static bool is_hello(const struct weft_completion *request)
{
	const uint32_t magic = htole32(BLOCK_MAGIC);

	return request->length_bytes >= sizeof(struct block_hello) &&
	       memcmp(request->buffer, &magic, sizeof(magic)) == 0;
}

void client_arrive(struct reactor *reactor, const struct weft_completion *request)
{
	if (!is_hello(request)) {
		reject(reactor, request->qp, "this is weft-blockd, with block protocol 1");
		return;
	}

	struct client *client =
		reactor->client_count < REACTOR_CLIENTS ? client_new(reactor, request) : NULL;

	if (client == NULL) {
		reject(reactor, request->qp, "there is no room for another client");
		return;
	}
	enrol(reactor->server, client);
	reactor->has_waiting_clients = true;
}

static bool is_superseded(struct server *server, const struct client *client)
{
	pthread_mutex_lock(&server->roster_lock);

	bool superseded = client->superseded;

	pthread_mutex_unlock(&server->roster_lock);
	return superseded;
}

static bool must_wait(struct server *server, const struct client *client)
{
	const struct client *other;
	bool wait = false;

	pthread_mutex_lock(&server->roster_lock);
	LIST_FOREACH(other, &server->roster, in_roster)
	wait |= share_session(client, other);
	pthread_mutex_unlock(&server->roster_lock);
	for (unsigned i = 0; i < server->reactor_count; i++)
		wait |= atomic_load_explicit(&server->reactors[i].oldest_change,
					     memory_order_acquire) < client->arrival;
	return wait;
}

static void admit(const struct reactor *reactor, struct client *client)
{
	const struct weft_qp_attr attr = {
		.struct_bytes = sizeof(attr),
		.context = client,
		.shared_receives = reactor->receives,
		.private_data = &reactor->server->welcome,
		.private_bytes = sizeof(reactor->server->welcome),
	};

	if (weft_accept(reactor->channel, client->qp, &attr) == 0)
		client->state = CLIENT_OPEN;
	else
		client_free(client);
}

void clients_review(struct reactor *reactor)
{
	struct client *next;

	reactor->has_waiting_clients = false;
	for (struct client *client = LIST_FIRST(&reactor->clients); client != NULL; client = next) {
		bool ends = reactor->stopping || is_superseded(reactor->server, client);

		next = LIST_NEXT(client, in_reactor);
		if (client->state != CLIENT_WAITING) {
			if (ends)
				client_drop(client, NULL);
		} else if (ends) {
			reject(reactor, client->qp,
			       reactor->stopping ? "it is stopping"
						 : "the session has a newer connection");
			client_free(client);
		} else if (must_wait(reactor->server, client)) {
			reactor->has_waiting_clients = true;
		} else {
			admit(reactor, client);
		}
	}
}

void client_drop(struct client *client, const char *reason)
{
	struct weft_qp_info info = {.struct_bytes = sizeof(info)};

	if (client->state != CLIENT_OPEN)
		return;
	if (reason != NULL && weft_qp_query(client->reactor->channel, client->qp, &info) == 0)
		say("dropped %s: %s", info.peer, reason);
	client->state = CLIENT_CLOSING;
	weft_close(client->reactor->channel, client->qp, 0);
}

void client_closed(struct client *client)
{
	client->state = CLIENT_CLOSED;
	if (client->busy_commands == 0)
		client_free(client);
}
