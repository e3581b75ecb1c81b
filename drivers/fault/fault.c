/* SPDX-License-Identifier: BSD-3-Clause */

/* The fault driver: a layer over any device that harms what this end sends. */
#include <errno.h>
#include <limits.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "common/layer.h"
#include "delay_line.h"
#include "plan.h"
#include "weft_driver.h"

/* A reordered packet is passed by up to this many: enough to be mistaken for a lost one. */
enum {
	MAX_OVERTAKES = 8
};

/* It belongs to the thread that runs its engine, and shares no cache line with the next. */
struct fault_queue {
	alignas(64) struct weft_queue base;
	const struct weft_driver *lower_driver;
	struct weft_queue *lower;
	uint64_t taken_packets;
	uint64_t now_ns; /* The latest time that it was told. */
	uint32_t packet_bytes;
	struct fault_plan plan;
	struct delay_line unread; /* Under release_us: what the device has yet to read. */
	struct delay_line line;
};

/* Constant once it is open. */
struct fault_device {
	struct weft_device base;
	struct weft_pin any_pin;
	uint32_t queue_count;
	struct weft_queue *queues[];
};

static struct fault_queue *queue_of(struct weft_queue *queue)
{
	return (struct fault_queue *)queue;
}

static uint32_t bytes_of(const struct weft_tx_packet *packet)
{
	return (uint32_t)packet->data_bytes + packet->tail_bytes;
}

/* Pass on the survivors in one burst, without touching their bytes. */
static unsigned send_survivors(struct fault_queue *queue, const struct weft_tx_packet *packets,
			       unsigned count, uint64_t now_ns)
{
	struct weft_tx_packet survivors[WEFT_MAX_BURST];
	uint8_t positions[WEFT_MAX_BURST];
	unsigned kept = 0;

	if (fault_never_drops(&queue->plan))
		return queue->lower_driver->send(queue->lower, packets, count, now_ns);
	for (unsigned i = 0; i < count; i++)
		if (!fault_drops(&queue->plan, queue->taken_packets + i + 1,
				 bytes_of(&packets[i]))) {
			survivors[kept] = packets[i];
			positions[kept++] = (uint8_t)i;
		}
	if (kept == 0)
		return count;

	unsigned sent = queue->lower_driver->send(queue->lower, survivors, kept, now_ns);

	return sent < kept ? positions[sent] : count;
}

/* A duplicate is made before the damage and the detour, so it escapes both. */
static void harm(struct fault_queue *queue, const struct weft_tx_packet *packet, uint64_t number,
		 uint64_t now_ns)
{
	const struct fault_plan *plan = &queue->plan;
	uint32_t bytes = bytes_of(packet);
	uint32_t overtakes = 0;

	if (fault_drops(plan, number, bytes) || bytes == 0 || bytes > queue->packet_bytes)
		return;
	if (fault_strikes(plan, number, FAULT_REORDER))
		overtakes =
			1 + (uint32_t)(fault_draw(plan, number, FAULT_HOW_LATE) % MAX_OVERTAKES);

	uint8_t *copy = weft_delay_line_add(&queue->line, packet, overtakes, now_ns);

	if (fault_strikes(plan, number, FAULT_CORRUPT)) {
		uint64_t bit =
			fault_draw(plan, number, FAULT_WHICH_BIT) % ((uint64_t)bytes * CHAR_BIT);

		copy[bit / CHAR_BIT] ^= (uint8_t)(1U << bit % CHAR_BIT);
	}
	if (fault_strikes(plan, number, FAULT_DUPLICATE))
		weft_delay_line_add(&queue->line, packet, 0, now_ns);
}

static unsigned send_copies(struct fault_queue *queue, const struct weft_tx_packet *packets,
			    unsigned count, uint64_t now_ns)
{
	unsigned taken = 0;

	/* A packet may need a second slot for its duplicate. */
	for (; taken < count && delay_line_room(&queue->line) >= 2; taken++)
		harm(queue, &packets[taken], queue->taken_packets + taken + 1, now_ns);
	return taken;
}

static unsigned send_harmed(struct weft_queue *base, const struct weft_tx_packet *packets,
			    unsigned count, uint64_t now_ns)
{
	struct fault_queue *queue = queue_of(base);
	unsigned taken = fault_only_drops(&queue->plan)
				 ? send_survivors(queue, packets, count, now_ns)
				 : send_copies(queue, packets, count, now_ns);

	queue->taken_packets += taken;
	return taken;
}

/* Pass on the unread packets that are due by until_ns. Returns when more will be, or 0. */
static uint64_t read_late(struct fault_queue *queue, uint64_t until_ns)
{
	static const struct weft_driver next_stage = {.send = send_harmed};

	return weft_delay_line_release(&queue->unread, &next_stage, &queue->base, until_ns,
				       queue->now_ns);
}

/* Send what is due, and ask to be polled when more is, here or beneath. */
static void release(struct fault_queue *queue, uint64_t now_ns)
{
	uint64_t due_ns = 0;

	queue->now_ns = now_ns;
	if (queue->unread.held != 0)
		due_ns = read_late(queue, now_ns);
	if (queue->line.held != 0)
		due_ns = earlier_deadline(due_ns,
					  weft_delay_line_release(&queue->line, queue->lower_driver,
								  queue->lower, now_ns, now_ns));
	queue->base.deadline_ns = earlier_deadline(due_ns, queue->lower->deadline_ns);
}

static unsigned fault_send(struct weft_queue *base, const struct weft_tx_packet *packets,
			   unsigned count, uint64_t now_ns)
{
	struct fault_queue *queue = queue_of(base);
	unsigned taken = 0;

	if (queue->plan.release_ns == 0)
		taken = send_harmed(base, packets, count, now_ns);
	else
		for (; taken < count && delay_line_room(&queue->unread) != 0; taken++)
			if (bytes_of(&packets[taken]) <= queue->packet_bytes)
				weft_delay_line_add(&queue->unread, &packets[taken], 0, now_ns);
	release(queue, now_ns);
	return taken;
}

/* A device that reads late borrows for itself, and needs no pin to. Otherwise the lower does. */
static bool reads_late(const struct weft_device *device)
{
	return queue_of(device->queues[0])->plan.release_ns != 0;
}

static struct weft_pin *fault_pin(struct weft_device *device, void *start, size_t length_bytes)
{
	struct fault_device *own = (struct fault_device *)device;

	return reads_late(device) ? &own->any_pin
				  : device->lower->driver->pin(device->lower, start, length_bytes);
}

static void fault_unpin(struct weft_device *device, struct weft_pin *pin)
{
	if (!reads_late(device))
		device->lower->driver->unpin(device->lower, pin);
}

static void fault_reclaim(struct weft_queue *base)
{
	struct fault_queue *queue = queue_of(base);

	if (queue->plan.release_ns == 0) {
		queue->lower_driver->reclaim(queue->lower);
		return;
	}
	read_late(queue, UINT64_MAX);
	weft_delay_line_drop(&queue->unread);
	release(queue, queue->now_ns);
}

static unsigned fault_receive(struct weft_queue *base, struct weft_rx_packet *packets, unsigned max,
			      uint64_t now_ns)
{
	struct fault_queue *queue = queue_of(base);
	unsigned count = queue->lower_driver->receive(queue->lower, packets, max, now_ns);

	release(queue, now_ns);
	return count;
}

static void fault_source(struct weft_queue *base, const struct weft_rx_packet *packet,
			 struct weft_address *address)
{
	const struct fault_queue *queue = queue_of(base);

	queue->lower_driver->source(queue->lower, packet, address);
}

static void free_device(struct fault_device *device)
{
	for (uint32_t i = 0; i < device->queue_count; i++) {
		weft_delay_line_free(&queue_of(device->queues[i])->unread);
		weft_delay_line_free(&queue_of(device->queues[i])->line);
		free(device->queues[i]);
	}
	free(device);
}

static void flush_line(struct fault_queue *queue)
{
	weft_delay_line_release(&queue->line, queue->lower_driver, queue->lower, UINT64_MAX,
				queue->now_ns);
}

static void fault_close(struct weft_device *base)
{
	struct fault_device *device = (struct fault_device *)base;
	struct weft_device *lower = base->lower;

	/* A network delivers what was sent, such as a goodbye, even when its sender has left. */
	for (uint32_t i = 0; i < device->queue_count; i++) {
		struct fault_queue *queue = queue_of(device->queues[i]);

		read_late(queue, UINT64_MAX);
		flush_line(queue);
	}
	free_device(device);
	lower->driver->close(lower);
}

static bool add_queue(struct fault_device *device, const struct fault_plan *plan)
{
	struct fault_queue *queue = aligned_alloc(alignof(struct fault_queue), sizeof(*queue));
	const struct weft_device *beneath = device->base.lower;
	struct weft_queue *lower = beneath->queues[device->queue_count];

	if (queue == NULL)
		return false;
	*queue = (struct fault_queue){
		.base = *lower,
		.lower_driver = beneath->driver,
		.lower = lower,
		.packet_bytes = beneath->packet_bytes,
		.plan = *plan,
	};
	device->queues[device->queue_count++] = &queue->base;
	queue->plan.seed = fault_random(plan->seed, device->queue_count);
	if (plan->release_ns != 0 &&
	    !weft_delay_line_init(&queue->unread, queue->packet_bytes, plan->release_ns))
		return false;
	queue->unread.borrows = true;
	return fault_only_drops(plan) ||
	       weft_delay_line_init(&queue->line, queue->packet_bytes, plan->delay_ns);
}

static struct fault_device *make_device(struct weft_device *lower, uint32_t queues,
					const struct fault_plan *plan)
{
	struct fault_device *device =
		calloc(1, sizeof(*device) + queues * sizeof(struct weft_queue *));

	if (device == NULL)
		return NULL;
	device->base = *lower;
	device->base.queues = device->queues;
	device->base.lower = lower;
	device->any_pin.key = 1;
	if (plan->release_ns != 0)
		device->base.borrow_bytes = 1;
	if (plan->thresholds[FAULT_CORRUPT] != 0)
		device->base.flags &= ~(uint32_t)WEFT_DEVICE_MEMORY_ONLY;
	while (device->queue_count < queues)
		if (!add_queue(device, plan)) {
			free_device(device);
			return NULL;
		}
	return device;
}

static int fault_open(const struct weft_device_config *config, struct weft_device **opened)
{
	struct fault_plan plan;

	if (config->lower == NULL)
		return weft_fail(-EINVAL, "\"fault\" is a layer, not a device: name a real device, "
					  "and give the harm in the fault setting");

	int error = weft_fault_plan_parse(config->options, &plan);

	if (error != 0)
		return error;

	struct fault_device *device = make_device(config->lower, config->queues, &plan);

	if (device == NULL)
		return weft_fail(-ENOMEM, "no memory for the fault layer");
	*opened = &device->base;
	return 0;
}

static int fault_set(struct weft_device *base, const char *options, int checksummed)
{
	struct fault_device *device = (struct fault_device *)base;
	const uint64_t release_ns = queue_of(device->queues[0])->plan.release_ns;
	struct fault_plan plan;
	int error = weft_fault_plan_parse(options, &plan);

	if (error != 0)
		return error;
	if (plan.release_ns != 0 && plan.release_ns != release_ns)
		return weft_fail(-EINVAL, "fault option release_us can't change while it runs");
	if (plan.thresholds[FAULT_CORRUPT] != 0 && !checksummed)
		return weft_fail(-EOPNOTSUPP, "corrupt needs the CRC, which is off on this "
					      "memory-only link unless it is forced on");
	plan.release_ns = release_ns;

	/* All that can fail is done on a device of its own, whose parts are then taken. */
	struct fault_device *donor = make_device(base->lower, device->queue_count, &plan);

	if (donor == NULL)
		return weft_fail(-ENOMEM, "no memory for the fault layer");
	for (uint32_t i = 0; i < device->queue_count; i++) {
		struct fault_queue *queue = queue_of(device->queues[i]);

		flush_line(queue);
		weft_delay_line_replace(&queue->line, &queue_of(donor->queues[i])->line);
		queue->plan = queue_of(donor->queues[i])->plan;
		queue->taken_packets = 0;
	}
	free_device(donor);
	return 0;
}

const struct weft_driver weft_fault_driver = {
	.struct_bytes = sizeof(struct weft_driver),
	.abi = WEFT_DRIVER_ABI,
	.name = "fault",
	.open = fault_open,
	.close = fault_close,
	.resolve = weft_layer_resolve,
	.format = weft_layer_format,
	.receive = fault_receive,
	.source = fault_source,
	.send = fault_send,
	.pin = fault_pin,
	.unpin = fault_unpin,
	.reclaim = fault_reclaim,
	.set_fault = fault_set,
};
