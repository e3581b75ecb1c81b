/* SPDX-License-Identifier: BSD-3-Clause */

/* The tap driver, which wraps the device under test. */
#include "tap.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "weft.h"

enum {
	MAX_REPLAYS = 12
};

/** Its engine's. */
struct tap_queue {
	struct weft_queue queue;
	struct weft_queue *lower;
	struct tap *tap;
};

/** Shared by the test and the engines. */
struct tap {
	struct weft_device device;
	struct weft_device *lower;
	struct tap_queue queues[WEFT_MAX_ENGINES];
	struct weft_queue *queue_list[WEFT_MAX_ENGINES];
	/* Switches that publish nothing. */
	atomic_bool cut_sending;
	atomic_bool cut_receiving;
	pthread_mutex_t filter_lock;
	tap_filter *filter;
	void *filter_state;
};

static _Thread_local struct tap *latest;

static int tap_open(const struct weft_device_config *config, struct weft_device **device)
{
	struct weft_device *lower;
	int error = weft_device_open(config->name, config, &lower);

	if (error != 0)
		return error;

	struct tap *tap = calloc(1, sizeof(*tap));

	if (tap == NULL) {
		lower->driver->close(lower);
		return weft_fail(-ENOMEM, "no memory for a tap");
	}
	tap->device = *lower;
	tap->device.queues = tap->queue_list;
	tap->lower = lower;
	pthread_mutex_init(&tap->filter_lock, NULL);
	for (uint32_t i = 0; i < config->queues; i++) {
		tap->queues[i] = (struct tap_queue){*lower->queues[i], lower->queues[i], tap};
		tap->queue_list[i] = &tap->queues[i].queue;
	}
	latest = tap;
	*device = &tap->device;
	return 0;
}

static void tap_close(struct weft_device *device)
{
	struct tap *tap = (struct tap *)device;

	tap->lower->driver->close(tap->lower);
	free(tap);
}

static int tap_resolve(struct weft_device *device, const char *text, struct weft_address *address)
{
	struct weft_device *lower = ((struct tap *)device)->lower;

	return lower->driver->resolve(lower, text, address);
}

static void tap_format(const struct weft_device *device, const struct weft_address *address,
		       char *text, size_t text_bytes)
{
	const struct weft_device *lower = ((const struct tap *)device)->lower;

	lower->driver->format(lower, address, text, text_bytes);
}

static unsigned tap_receive(struct weft_queue *queue, struct weft_rx_packet *packets, unsigned max,
			    uint64_t now_ns)
{
	struct tap_queue *self = (struct tap_queue *)queue;
	unsigned count = self->tap->lower->driver->receive(self->lower, packets, max, now_ns);

	queue->deadline_ns = self->lower->deadline_ns;
	return self->tap->cut_receiving ? 0 : count;
}

static void tap_source(struct weft_queue *queue, const struct weft_rx_packet *packet,
		       struct weft_address *address)
{
	struct tap_queue *self = (struct tap_queue *)queue;

	self->tap->lower->driver->source(self->lower, packet, address);
}

static unsigned send_below(struct weft_queue *queue, const struct weft_tx_packet *packets,
			   unsigned count, uint64_t now_ns)
{
	struct tap_queue *self = (struct tap_queue *)queue;
	unsigned taken = self->tap->lower->driver->send(self->lower, packets, count, now_ns);

	queue->deadline_ns = self->lower->deadline_ns;
	return taken;
}

void tap_send(const struct tap_packet *packet, const uint8_t *bytes, size_t length_bytes)
{
	uint8_t frame[WEFT_HEADROOM_BYTES + WEFT_MAX_PACKET_BYTES];
	struct weft_tx_packet copy = {
		.to = packet->to,
		.data = memcpy(frame + WEFT_HEADROOM_BYTES, bytes, length_bytes),
		.data_bytes = (uint16_t)length_bytes,
	};

	send_below(packet->queue, &copy, 1, packet->now_ns);
}

void tap_pass(const struct tap_packet *packet)
{
	tap_send(packet, packet->bytes, packet->length_bytes);
}

static void run_filter(struct tap_queue *self, const struct weft_tx_packet *packet, uint64_t now_ns)
{
	uint8_t bytes[WEFT_MAX_PACKET_BYTES];
	struct tap_packet joined = {
		.bytes = memcpy(bytes, packet->data, packet->data_bytes),
		.length_bytes = (size_t)packet->data_bytes + packet->tail_bytes,
		.to = packet->to,
		.queue = &self->queue,
		.now_ns = now_ns,
	};

	if (packet->tail_bytes > 0)
		memcpy(bytes + packet->data_bytes, packet->tail, packet->tail_bytes);
	self->tap->filter(&joined, self->tap->filter_state);
}

static unsigned tap_transmit(struct weft_queue *queue, const struct weft_tx_packet *packets,
			     unsigned count, uint64_t now_ns)
{
	struct tap_queue *self = (struct tap_queue *)queue;
	struct tap *tap = self->tap;

	if (tap->cut_sending)
		return count;
	pthread_mutex_lock(&tap->filter_lock);
	bool filtered = tap->filter != NULL;

	for (unsigned i = 0; filtered && i < count; i++)
		run_filter(self, &packets[i], now_ns);
	pthread_mutex_unlock(&tap->filter_lock);
	return filtered ? count : send_below(queue, packets, count, now_ns);
}

void tap_register(void)
{
	static const struct weft_driver driver = {
		.struct_bytes = sizeof(struct weft_driver),
		.abi = WEFT_DRIVER_ABI,
		.name = "tap",
		.open = tap_open,
		.close = tap_close,
		.resolve = tap_resolve,
		.format = tap_format,
		.receive = tap_receive,
		.source = tap_source,
		.send = tap_transmit,
	};

	weft_driver_register(&driver);
}

struct tap *tap_latest(void)
{
	return latest;
}

void tap_cut(struct tap *tap, bool sending, bool receiving)
{
	tap->cut_sending = sending;
	tap->cut_receiving = receiving;
}

void tap_set_filter(struct tap *tap, tap_filter *filter, void *state)
{
	pthread_mutex_lock(&tap->filter_lock);
	tap->filter = filter;
	tap->filter_state = state;
	pthread_mutex_unlock(&tap->filter_lock);
}

void tap_record(const struct tap_packet *packet, void *state)
{
	struct recording *recording = state;

	if (recording->count < sizeof(recording->packets) / sizeof(recording->packets[0])) {
		memcpy(recording->packets[recording->count].bytes, packet->bytes,
		       packet->length_bytes);
		recording->packets[recording->count++].length_bytes = packet->length_bytes;
	}
	tap_pass(packet);
}

void tap_replay(const struct tap_packet *packet, void *state)
{
	struct recording *recording = state;
	/* A replay draws answers, so two ends that both replayed for ever would make a storm. */
	size_t count = recording->replays++ < MAX_REPLAYS ? recording->count : 0;

	for (size_t i = 0; i < count; i++)
		tap_send(packet, recording->packets[i].bytes, recording->packets[i].length_bytes);
	tap_pass(packet);
}
