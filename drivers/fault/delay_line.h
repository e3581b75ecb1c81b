/* SPDX-License-Identifier: BSD-3-Clause */

/* Copies of packets on their way to the device beneath, in a bounded pool. */
#ifndef WEFT_DRIVERS_FAULT_DELAY_LINE_H
#define WEFT_DRIVERS_FAULT_DELAY_LINE_H

#include <stdbool.h>
#include <sys/queue.h>

#include "weft_driver.h"

struct held_packet {
	TAILQ_ENTRY(held_packet) link;
	struct weft_address to;
	uint64_t due_ns;         /* When it leaves the list that it is on. */
	uint32_t overtakes_left; /* Packets that have yet to pass it. */
	uint16_t length_bytes;
	uint16_t tail_bytes; /* Borrowed, not copied. */
	const uint8_t *tail;
	uint8_t headroom[WEFT_HEADROOM_BYTES];
	uint8_t data[];
};

TAILQ_HEAD(held_list, held_packet);

/* It belongs to the thread that uses its queue. All zeros is an empty line with no room. */
struct delay_line {
	struct held_list aside;     /* Waiting to be overtaken, oldest first. */
	struct held_list in_flight; /* In the order of leaving. */
	struct held_list spare;
	uint64_t delay_ns;
	uint8_t *slots;
	size_t slot_bytes;
	uint32_t capacity;
	uint32_t touched; /* Slots that have ever been used. */
	uint32_t held;
	bool borrows; /* Pinned tails are read only when their packets leave. */
};

/* False if there is no memory. */
bool weft_delay_line_init(struct delay_line *line, uint32_t packet_bytes, uint64_t delay_ns);
void weft_delay_line_free(struct delay_line *line);
/* Free a line with what it holds, and move an unused one into its place. */
void weft_delay_line_replace(struct delay_line *line, struct delay_line *unused);

static inline uint32_t delay_line_room(const struct delay_line *line)
{
	return line->capacity - line->held;
}

/*
 * Copy a packet in; there must be room. It waits until overtakes others have passed it, or
 * briefly if none come. Returns the copy's bytes, which the caller may change.
 */
uint8_t *weft_delay_line_add(struct delay_line *line, const struct weft_tx_packet *packet,
			     uint32_t overtakes, uint64_t now_ns);

/* Send to lower what is due by until_ns. Returns when more will be; 0 if the line is empty. */
uint64_t weft_delay_line_release(struct delay_line *line, const struct weft_driver *driver,
				 struct weft_queue *lower, uint64_t until_ns, uint64_t now_ns);

/* Lose every packet that is not set aside. */
void weft_delay_line_drop(struct delay_line *line);

/* The earlier of two deadlines, of which 0 means never. */
static inline uint64_t earlier_deadline(uint64_t a_ns, uint64_t b_ns)
{
	return a_ns == 0 || (b_ns != 0 && b_ns < a_ns) ? b_ns : a_ns;
}

#endif
