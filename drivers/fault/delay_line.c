/* SPDX-License-Identifier: BSD-3-Clause */

/* Copies of packets on their way to the device beneath, in a bounded pool. */
#include "delay_line.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
	/* How long a packet waits to be overtaken. */
	MAX_ASIDE_NS = 100000,
	UNDELAYED_PACKETS = 4 * WEFT_MAX_BURST,
	/* 10 ms of 20 Gb/s at MTU 1500. Slots are only touched once they are needed. */
	DELAYED_PACKETS = 16384,
};

static void init_lists(struct delay_line *line)
{
	TAILQ_INIT(&line->aside);
	TAILQ_INIT(&line->in_flight);
	TAILQ_INIT(&line->spare);
}

bool weft_delay_line_init(struct delay_line *line, uint32_t packet_bytes, uint64_t delay_ns)
{
	*line = (struct delay_line){
		.delay_ns = delay_ns,
		.slot_bytes = roundup(sizeof(struct held_packet) + packet_bytes,
				      alignof(struct held_packet)),
		.capacity = delay_ns == 0 ? UNDELAYED_PACKETS : DELAYED_PACKETS,
	};
	init_lists(line);
	line->slots = malloc(line->capacity * line->slot_bytes);
	return line->slots != NULL;
}

void weft_delay_line_free(struct delay_line *line)
{
	free(line->slots);
}

void weft_delay_line_replace(struct delay_line *line, struct delay_line *unused)
{
	weft_delay_line_free(line);
	*line = *unused;
	init_lists(line);
	*unused = (struct delay_line){0};
}

static struct held_packet *take_slot(struct delay_line *line)
{
	struct held_packet *slot = TAILQ_FIRST(&line->spare);

	line->held++;
	if (slot == NULL)
		return (struct held_packet *)(line->slots + line->touched++ * line->slot_bytes);
	TAILQ_REMOVE(&line->spare, slot, link);
	return slot;
}

static void launch(struct delay_line *line, struct held_packet *packet, uint64_t start_ns)
{
	packet->due_ns = start_ns + line->delay_ns;
	TAILQ_INSERT_TAIL(&line->in_flight, packet, link);
}

static void count_overtake(struct delay_line *line, uint64_t now_ns)
{
	for (struct held_packet *packet = TAILQ_FIRST(&line->aside), *next; packet != NULL;
	     packet = next) {
		next = TAILQ_NEXT(packet, link);
		if (--packet->overtakes_left == 0) {
			TAILQ_REMOVE(&line->aside, packet, link);
			launch(line, packet, now_ns);
		}
	}
}

uint8_t *weft_delay_line_add(struct delay_line *line, const struct weft_tx_packet *packet,
			     uint32_t overtakes, uint64_t now_ns)
{
	struct held_packet *copy = take_slot(line);

	copy->to = *packet->to;
	copy->tail = packet->tail;
	copy->tail_bytes = line->borrows && packet->tail_key != 0 ? packet->tail_bytes : 0;
	copy->length_bytes = (uint16_t)(packet->data_bytes + packet->tail_bytes - copy->tail_bytes);
	memcpy(copy->data, packet->data, packet->data_bytes);
	if (packet->tail_bytes != copy->tail_bytes)
		memcpy(copy->data + packet->data_bytes, packet->tail, packet->tail_bytes);

	if (overtakes == 0) {
		launch(line, copy, now_ns);
		count_overtake(line, now_ns);
	} else {
		copy->overtakes_left = overtakes;
		copy->due_ns = now_ns + MAX_ASIDE_NS;
		TAILQ_INSERT_TAIL(&line->aside, copy, link);
	}
	return copy->data;
}

static unsigned gather_due(struct delay_line *line, uint64_t until_ns,
			   struct weft_tx_packet burst[WEFT_MAX_BURST])
{
	unsigned count = 0;

	for (struct held_packet *packet = TAILQ_FIRST(&line->in_flight);
	     packet != NULL && packet->due_ns <= until_ns && count < WEFT_MAX_BURST;
	     packet = TAILQ_NEXT(packet, link))
		burst[count++] = (struct weft_tx_packet){
			.to = &packet->to,
			.data = packet->data,
			.tail = packet->tail,
			.data_bytes = packet->length_bytes,
			.tail_bytes = packet->tail_bytes,
		};
	return count;
}

static void retire(struct delay_line *line, unsigned count)
{
	for (line->held -= count; count > 0; count--) {
		struct held_packet *packet = TAILQ_FIRST(&line->in_flight);

		TAILQ_REMOVE(&line->in_flight, packet, link);
		TAILQ_INSERT_HEAD(&line->spare, packet, link);
	}
}

void weft_delay_line_drop(struct delay_line *line)
{
	while (!TAILQ_EMPTY(&line->in_flight))
		retire(line, 1);
}

static uint64_t first_due_ns(const struct held_list *list)
{
	return TAILQ_EMPTY(list) ? 0 : MAX(TAILQ_FIRST(list)->due_ns, 1);
}

uint64_t weft_delay_line_release(struct delay_line *line, const struct weft_driver *driver,
				 struct weft_queue *lower, uint64_t until_ns, uint64_t now_ns)
{
	struct weft_tx_packet burst[WEFT_MAX_BURST];
	struct held_packet *late;
	unsigned count;

	while ((late = TAILQ_FIRST(&line->aside)) != NULL && late->due_ns <= until_ns) {
		TAILQ_REMOVE(&line->aside, late, link);
		launch(line, late, late->due_ns);
	}
	while ((count = gather_due(line, until_ns, burst)) != 0) {
		unsigned taken = driver->send(lower, burst, count, now_ns);

		retire(line, taken);
		if (taken < count)
			break;
	}
	return earlier_deadline(first_due_ns(&line->aside), first_due_ns(&line->in_flight));
}
