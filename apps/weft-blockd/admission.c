/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * When a newcomer may be accepted. It may stand in for a client that has died or given up, whose
 * last writes are still on the wire or in the disk's queue, and must not land after its own.
 *
 * So each arrival calls the roll: every reactor sends each of its clients an empty message. One
 * that takes it has outlived the arrival, and is nobody's predecessor. Any other is in time found
 * dead, and goes once the disk is done with its commands. Then the newcomer is accepted.
 */
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "clock.h"
#include "server.h"

static void reject(const struct reactor *reactor, weft_qp qp, const char *reason)
{
	weft_reject(reactor->channel, qp, reason, strlen(reason));
}

static bool is_hello(const struct weft_completion *request)
{
	const struct block_hello hello = {.magic = htole32(BLOCK_MAGIC)};

	return request->length_bytes >= sizeof(hello) &&
	       memcmp(request->buffer, &hello, sizeof(hello)) == 0;
}

void admission_request(struct reactor *reactor, const struct weft_completion *request)
{
	struct server *server = reactor->server;

	if (!is_hello(request)) {
		reject(reactor, request->qp, "this is weft-blockd, with block protocol 1");
		return;
	}

	struct client *client = client_new(reactor, request->qp);

	if (client == NULL) {
		reject(reactor, request->qp, "there is no room for another client");
		return;
	}
	/* Where nobody can write, there is nothing to wait for. */
	if (!server->disk.read_only)
		client->arrival =
			atomic_fetch_add_explicit(&server->arrivals, 1, memory_order_relaxed) + 1;
	for (unsigned i = 0; i < server->reactor_count; i++)
		eventfd_write(server->reactors[i].wake_fd, 1);
}

static void call(struct client *client, uint64_t arrivals, uint64_t now_ns)
{
	client->called = arrivals;
	client->answer_by_ns = now_ns + client->reactor->server->patience_ns;
	client->holds++;
	*reactor_request(client->reactor) = (struct weft_request){
		.id = (uintptr_t)client | ROLL_CALL_BIT,
		.qp = client->qp,
		.op = WEFT_OP_SEND,
	};
}

void admission_answer(struct client *client, int status)
{
	if (status == 0)
		client->outlived = client->called;
	client_release(client);
}

/* Returns how many of the arrivals all of the reactor's clients have outlived. */
static uint64_t call_roll(struct reactor *reactor, uint64_t arrivals)
{
	uint64_t outlived = arrivals;
	uint64_t now_ns = clock_ns();

	for (struct client *client = LIST_FIRST(&reactor->clients); client != NULL;
	     client = LIST_NEXT(client, in_reactor)) {
		if (client->state == CLIENT_WAITING || client->outlived == arrivals)
			continue;
		outlived = MIN(outlived, client->outlived);
		if (client->state == CLIENT_OPEN && client->called == client->outlived)
			call(client, arrivals, now_ns);
		else if (now_ns > client->answer_by_ns)
			client_drop(client, "it takes no replies, and keeps a newcomer waiting");
	}
	return outlived;
}

static void admit(struct client *client, uint64_t arrivals)
{
	const struct reactor *reactor = client->reactor;
	const struct weft_qp_attr attr = {
		.struct_bytes = sizeof(attr),
		.context = client,
		.shared_receives = reactor->receives,
		.private_data = &reactor->server->welcome,
		.private_bytes = sizeof(reactor->server->welcome),
	};

	/* It can send nothing unless it lives to see the accept. */
	client->called = client->outlived = arrivals;
	if (weft_accept(reactor->channel, client->qp, &attr) == 0)
		client->state = CLIENT_OPEN;
	else
		client_release(client);
}

bool admission_review(struct reactor *reactor)
{
	const struct server *server = reactor->server;
	uint64_t arrivals = atomic_load_explicit(&server->arrivals, memory_order_relaxed);
	uint64_t outlived = call_roll(reactor, arrivals);
	bool unsettled = outlived < arrivals;
	struct client *next;

	atomic_store_explicit(&reactor->outlived, outlived, memory_order_release);
	for (unsigned i = 0; i < server->reactor_count; i++) {
		uint64_t other =
			atomic_load_explicit(&server->reactors[i].outlived, memory_order_acquire);

		outlived = MIN(outlived, other);
	}
	for (struct client *client = LIST_FIRST(&reactor->clients); client != NULL; client = next) {
		next = LIST_NEXT(client, in_reactor);
		if (client->state != CLIENT_WAITING)
			continue;
		if (reactor->stopping) {
			reject(reactor, client->qp, "it is stopping");
			client_release(client);
		} else if (client->arrival <= outlived) {
			admit(client, arrivals);
		} else {
			unsettled = true;
		}
	}
	return unsettled;
}
