/* SPDX-License-Identifier: BSD-3-Clause */

/* The far end of a raw run: count frames, and answer those that ask. */
#include <stdlib.h>

#include "raw_port.h"

/* Its task's thread owns it. */
struct raw_server {
	struct task task;
	uint64_t received;
	uint64_t heard_ns;
	uint64_t timeout_ns;
	bool dismissed;
	struct raw_port port;
};

static struct raw_server *server_of(struct task *task)
{
	return container_of(task, struct raw_server, task);
}

static void handle_control(struct raw_server *server, const struct weft_rx_packet *arrival,
			   struct raw_header header)
{
	struct raw_port *port = &server->port;
	uint16_t answer_bytes = sizeof(header);

	switch (header.kind) {
	case RAW_PING:
		answer_bytes = arrival->length_bytes;
		server->received++;
		break;
	case RAW_DATA_ASK:
		server->received++;
		break;
	case RAW_ASK:
		port->driver->source(port->queue, arrival, &port->peer);
		break;
	case RAW_GOODBYE:
		server->dismissed = true;
		return;
	default:
		return;
	}
	server->heard_ns = port->now_ns;
	/* A run starts with RAW_ASK. If the port is full, the client asks again. */
	if (port->peer.port != 0)
		raw_port_send(port, 1, answer_bytes, RAW_ANSWER, header.sent, server->received);
}

static int raw_server_step(struct task *task)
{
	struct raw_server *server = server_of(task);
	unsigned count = raw_port_receive(&server->port);

	for (unsigned i = 0; i < count; i++) {
		struct raw_header header =
			raw_port_deliver(&server->port, &server->port.arrivals[i]);

		if (header.kind == RAW_DATA)
			server->received++;
		else
			handle_control(server, &server->port.arrivals[i], header);
	}
	return (int)count;
}

struct task *raw_server_create(const struct endpoint *end)
{
	struct raw_server *server = aligned_alloc(_Alignof(struct raw_server), sizeof(*server));

	if (server == NULL)
		return complain(NULL, "out of memory");
	memset(server, 0, sizeof(*server));
	server->task.step = raw_server_step;
	server->timeout_ns = end->options->timeout_ms * NS_PER_MS;
	server->heard_ns = clock_ns();
	raw_port_init(&server->port, end);
	return &server->task;
}

bool raw_server_is_done(struct task *task)
{
	const struct raw_server *server = server_of(task);

	return server->dismissed || clock_ns() - server->heard_ns > server->timeout_ns;
}

void raw_server_destroy(struct task *task)
{
	free(server_of(task));
}
