/* SPDX-License-Identifier: BSD-3-Clause */

/* The capture driver: a layer over any device that copies its packets to a pcapng file. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/layer.h"
#include "spool.h"

enum {
	WRITER_SLEEP_US = 2000
};

/* It belongs to the thread that runs its engine. */
struct capture_queue {
	struct weft_queue base;
	const struct weft_driver *lower_driver;
	struct weft_queue *lower;
	uint32_t index;
	struct weft_address address;
	/* Relaxed: they are only counts. */
	_Atomic uint64_t packets;
	_Atomic uint64_t missed;
	struct capture_spool spool;
};

/* Constant once it is open, but for the file, which is the writer's. */
struct capture_device {
	struct weft_device base;
	struct capture_file file;
	pthread_t writer;
	atomic_bool
		closing; /* Its release pairs with the writer's acquire, before its last round. */
	uint32_t queue_count;
	struct weft_queue *queues[];
};

static struct capture_queue *queue_of(struct weft_queue *queue)
{
	return (struct capture_queue *)queue;
}

static uint64_t wall_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void record(struct capture_queue *queue, struct pcapng_packet *packet)
{
	packet->queue = queue->index;
	packet->own = &queue->address;
	atomic_fetch_add_explicit(weft_capture_spool_add(&queue->spool, packet) ? &queue->packets
										: &queue->missed,
				  1, memory_order_relaxed);
}

static unsigned capture_send(struct weft_queue *base, const struct weft_tx_packet *packets,
			     unsigned count, uint64_t now_ns)
{
	struct capture_queue *queue = queue_of(base);
	const uint64_t time_ns = wall_clock_ns();
	const unsigned taken = queue->lower_driver->send(queue->lower, packets, count, now_ns);

	base->deadline_ns = queue->lower->deadline_ns;
	for (const struct weft_tx_packet *sent = packets; sent != packets + taken; sent++)
		record(queue, &(struct pcapng_packet){
				      .time_ns = time_ns,
				      .peer = sent->to,
				      .is_sent = true,
				      .parts = {{sent->data, sent->data_bytes},
						{sent->tail, sent->tail_bytes}},
			      });
	return taken;
}

static void capture_source(struct weft_queue *base, const struct weft_rx_packet *packet,
			   struct weft_address *address)
{
	queue_of(base)->lower_driver->source(queue_of(base)->lower, packet, address);
}

static unsigned capture_receive(struct weft_queue *base, struct weft_rx_packet *packets,
				unsigned max, uint64_t now_ns)
{
	struct capture_queue *queue = queue_of(base);
	const unsigned count = queue->lower_driver->receive(queue->lower, packets, max, now_ns);
	const uint64_t time_ns = count != 0 ? wall_clock_ns() : 0;

	base->deadline_ns = queue->lower->deadline_ns;
	for (const struct weft_rx_packet *lent = packets; lent != packets + count; lent++) {
		struct weft_address peer = {0};

		capture_source(base, lent, &peer);
		record(queue, &(struct pcapng_packet){
				      .time_ns = time_ns,
				      .peer = &peer,
				      .flags = lent->flags,
				      .parts = {{lent->data, lent->length_bytes}},
			      });
	}
	return count;
}

static struct weft_pin *capture_pin(struct weft_device *device, void *start, size_t length_bytes)
{
	return device->lower->driver->pin(device->lower, start, length_bytes);
}

static void capture_unpin(struct weft_device *device, struct weft_pin *pin)
{
	device->lower->driver->unpin(device->lower, pin);
}

static void capture_reclaim(struct weft_queue *base)
{
	queue_of(base)->lower_driver->reclaim(queue_of(base)->lower);
}

static unsigned capture_counters(const struct weft_device *device, uint32_t index,
				 struct weft_counter counters[WEFT_MAX_DRIVER_COUNTERS])
{
	const struct capture_queue *queue = queue_of(device->queues[index]);

	counters[0] = (struct weft_counter){
		"packets", atomic_load_explicit(&queue->packets, memory_order_relaxed)};
	counters[1] = (struct weft_counter){
		"missed", atomic_load_explicit(&queue->missed, memory_order_relaxed)};
	return 2;
}

static void write_totals(struct capture_device *device, uint8_t *block)
{
	uint64_t all_missed = 0;

	for (uint32_t i = 0; i < device->queue_count; i++) {
		const uint64_t missed = atomic_load_explicit(&queue_of(device->queues[i])->missed,
							     memory_order_relaxed);

		weft_capture_file_write(&device->file, block,
					weft_pcapng_statistics(block, i, wall_clock_ns(), missed));
		all_missed += missed;
	}
	if (all_missed != 0)
		weft_log(WEFT_LOG_ERROR,
			 "%s lacks %" PRIu64 " packets, which came faster than it could be written",
			 device->file.path, all_missed);
}

/* This thread does all the writing, since it alone is safe from SIGPIPE. */
static void *run_writer(void *argument)
{
	struct capture_device *device = argument;
	uint8_t block[PCAPNG_MAX_BLOCK_BYTES];

	weft_capture_file_write(&device->file, block, weft_pcapng_section(block));
	for (uint32_t i = 0; i < device->queue_count; i++)
		weft_capture_file_write(&device->file, block,
					weft_pcapng_interface(block, device->base.name, i));
	for (bool is_last = false; !is_last;) {
		bool wrote = false;

		is_last = atomic_load_explicit(&device->closing, memory_order_acquire);
		for (uint32_t i = 0; i < device->queue_count; i++)
			wrote |= weft_capture_spool_drain(&queue_of(device->queues[i])->spool,
							  &device->file);
		if (!wrote && !is_last)
			usleep(WRITER_SLEEP_US);
	}
	write_totals(device, block);
	return NULL;
}

static void free_device(struct capture_device *device)
{
	for (uint32_t i = 0; i < device->queue_count; i++) {
		free(queue_of(device->queues[i])->spool.ring);
		free(device->queues[i]);
	}
	if (device->file.fd >= 0)
		close(device->file.fd);
	free(device);
}

static void capture_close(struct weft_device *base)
{
	struct capture_device *device = (struct capture_device *)base;

	atomic_store_explicit(&device->closing, true, memory_order_release);
	pthread_join(device->writer, NULL);
	base->lower->driver->close(base->lower);
	free_device(device);
}

static int fail_memory(void)
{
	return weft_fail(-ENOMEM, "no memory for the capture");
}

static int add_queue(struct capture_device *device, const struct weft_device *lower)
{
	struct capture_queue *queue = aligned_alloc(alignof(struct capture_queue), sizeof(*queue));
	const uint32_t index = device->queue_count;

	if (queue == NULL)
		return fail_memory();
	*queue = (struct capture_queue){
		.base = *lower->queues[index],
		.lower_driver = lower->driver,
		.lower = lower->queues[index],
		.index = index,
		.address = lower->address,
		.spool.ring = malloc(SPOOL_BYTES + PCAPNG_MAX_BLOCK_BYTES),
	};
	queue->address.port = queue->base.port;
	device->queues[device->queue_count++] = &queue->base;
	return queue->spool.ring != NULL ? 0 : fail_memory();
}

/* The options are the file's path, whatever it holds. */
static int capture_open(const struct weft_device_config *config, struct weft_device **opened)
{
	if (config->lower == NULL || config->options == NULL)
		return weft_fail(-EINVAL, "\"capture\" is a layer, not a device: name a real "
					  "device, and give a file in the capture setting");

	struct capture_device *device =
		calloc(1, sizeof(*device) + config->queues * sizeof(struct weft_queue *));

	if (device == NULL)
		return fail_memory();
	device->base = *config->lower;
	device->base.queues = device->queues;

	int error = weft_capture_file_open(&device->file, config->options);

	while (error == 0 && device->queue_count < config->queues)
		error = add_queue(device, config->lower);
	if (error == 0)
		error = weft_thread_start(&device->writer, run_writer, device, "weft-capture");
	if (error != 0)
		free_device(device);
	else
		*opened = &device->base;
	return error;
}

const struct weft_driver weft_capture_driver = {
	.struct_bytes = sizeof(struct weft_driver),
	.abi = WEFT_DRIVER_ABI,
	.name = "capture",
	.open = capture_open,
	.close = capture_close,
	.resolve = weft_layer_resolve,
	.format = weft_layer_format,
	.receive = capture_receive,
	.source = capture_source,
	.send = capture_send,
	.pin = capture_pin,
	.unpin = capture_unpin,
	.reclaim = capture_reclaim,
	.counters = capture_counters,
};
