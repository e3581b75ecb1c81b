/* SPDX-License-Identifier: BSD-3-Clause */

/* What both ends of a raw run do with frames. */
#ifndef PERF_RAW_PORT_H
#define PERF_RAW_PORT_H

#include <endian.h>
#include <string.h>

#include <rte_branch_prediction.h>

#include "raw.h"
#include "ticks.h"

enum raw_kind {
	RAW_DATA = 0x57415200,
	RAW_DATA_ASK, /* Data that wants a bare RAW_ANSWER. */
	RAW_PING,     /* Data that wants one of its own size. */
	RAW_ASK,      /* Wants a bare one, and isn't counted. */
	RAW_ANSWER,
	RAW_GOODBYE,
};

/* Starts each frame's payload. Little-endian. */
struct raw_header {
	uint32_t kind;
	uint32_t sent;     /* The client's data frames so far; an answer returns it. */
	uint64_t received; /* In an answer: the server's. */
};

/* Its task's thread owns it. */
struct raw_port {
	const struct weft_driver *driver;
	struct weft_queue *queue;
	struct weft_address peer;
	uint64_t now_ns;
	uint32_t polls;
	uint32_t offset; /* Into area. */
	struct weft_rx_packet arrivals[WEFT_MAX_BURST];
	struct weft_tx_packet frames[WEFT_MAX_BURST];
	_Alignas(RTE_CACHE_LINE_SIZE) uint8_t area[AREA_BYTES];
};

enum {
	RAW_POLLS_PER_CLOCK_READ = 256
};

static inline void raw_port_init(struct raw_port *port, const struct endpoint *end)
{
	port->driver = end->driver;
	port->queue = end->device->queues[0];
	port->now_ns = clock_ns();
	memset(port->area, 0x5a, sizeof(port->area));
	for (unsigned i = 0; i < WEFT_MAX_BURST; i++)
		port->frames[i].to = &port->peer;
}

/* The next stretch of the application's buffer. */
static inline uint8_t *raw_port_place(struct raw_port *port, uint32_t bytes)
{
	uint32_t offset = port->offset + bytes > AREA_BYTES ? 0 : port->offset;

	port->offset = offset + bytes;
	return port->area + offset;
}

/*
 * Send count frames, the last with this header, straight from the application's buffer. Each
 * has its headroom there. Returns how many the port took.
 */
static inline unsigned raw_port_send(struct raw_port *port, unsigned count, uint16_t payload_bytes,
				     enum raw_kind kind, uint32_t sent, uint64_t received)
{
	const struct raw_header last = {htole32(kind), htole32(sent), htole64(received)};
	const uint32_t data = htole32(RAW_DATA);
	uint32_t stride_bytes =
		RTE_ALIGN_CEIL(WEFT_HEADROOM_BYTES + payload_bytes, RTE_CACHE_LINE_SIZE);

	for (unsigned i = 0; i < count; i++) {
		port->frames[i].data = raw_port_place(port, stride_bytes) + WEFT_HEADROOM_BYTES;
		port->frames[i].data_bytes = payload_bytes;
		memcpy(port->frames[i].data, &data, sizeof(data));
	}
	memcpy(port->frames[count - 1].data, &last, sizeof(last));
	return port->driver->send(port->queue, port->frames, count, port->now_ns);
}

static inline unsigned raw_port_receive(struct raw_port *port)
{
	if (unlikely(++port->polls % RAW_POLLS_PER_CLOCK_READ == 0))
		port->now_ns = clock_ns();
	return port->driver->receive(port->queue, port->arrivals, WEFT_MAX_BURST, port->now_ns);
}

/* Copy an arrival into the application's buffer. Its kind is 0 if it is no raw frame. */
static inline struct raw_header raw_port_deliver(struct raw_port *port,
						 const struct weft_rx_packet *arrival)
{
	struct raw_header header = {0};

	if (unlikely(arrival->length_bytes < sizeof(header) ||
		     (arrival->flags & WEFT_PACKET_BOUNCED)))
		return header;
	memcpy(&header, arrival->data, sizeof(header));
	memcpy(raw_port_place(port, arrival->length_bytes), arrival->data, arrival->length_bytes);
	return (struct raw_header){le32toh(header.kind), le32toh(header.sent),
				   le64toh(header.received)};
}

#endif
