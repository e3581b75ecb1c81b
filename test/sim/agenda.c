/* SPDX-License-Identifier: BSD-3-Clause */

/* A binary heap of events. */
#include "agenda.h"

#include <stdlib.h>
#include <string.h>

void *sim_allocate(size_t bytes)
{
	void *memory = NULL;

	sim_need_memory(posix_memalign(&memory, WF_CACHE_LINE, bytes) == 0);
	return memset(memory, 0, bytes);
}

static bool is_before(const struct sim_entry *a, const struct sim_entry *b)
{
	return a->when_ns != b->when_ns ? a->when_ns < b->when_ns : a->serial < b->serial;
}

static void put(struct sim_agenda *agenda, uint32_t place, struct sim_entry entry)
{
	agenda->heap[place] = entry;
	entry.event->place = place;
}

/* Move a hole up or down to where the entry belongs, and fill it. */
static void settle(struct sim_agenda *agenda, uint32_t hole, struct sim_entry entry)
{
	const struct sim_entry *heap = agenda->heap;

	for (; hole > 1 && is_before(&entry, &heap[hole / 2]); hole /= 2)
		put(agenda, hole, heap[hole / 2]);
	for (uint32_t child; (child = 2 * hole) <= agenda->count; hole = child) {
		child += child < agenda->count && is_before(&heap[child + 1], &heap[child]);
		if (!is_before(&heap[child], &entry))
			break;
		put(agenda, hole, heap[child]);
	}
	put(agenda, hole, entry);
}

static uint32_t add_hole(struct sim_agenda *agenda)
{
	if (++agenda->count >= agenda->capacity) {
		agenda->capacity = 2 * agenda->capacity + 256;
		agenda->heap = reallocarray(agenda->heap, agenda->capacity, sizeof(*agenda->heap));
		sim_need_memory(agenda->heap != NULL);
	}
	return agenda->count;
}

void sim_schedule(struct sim_agenda *agenda, struct sim_event *event, uint64_t when_ns)
{
	const struct sim_entry entry = {WF_MAX(when_ns, agenda->now_ns), agenda->serial++, event};

	if (event->place == 0)
		settle(agenda, add_hole(agenda), entry);
	else if (is_before(&entry, &agenda->heap[event->place]))
		settle(agenda, event->place, entry);
}

void sim_unschedule(struct sim_agenda *agenda, struct sim_event *event)
{
	if (event->place == 0)
		return;

	const struct sim_entry last = agenda->heap[agenda->count--];

	if (last.event != event)
		settle(agenda, event->place, last);
	event->place = 0;
}

bool sim_step(struct sim_agenda *agenda, uint64_t limit_ns)
{
	if (agenda->count == 0 || agenda->heap[1].when_ns > limit_ns) {
		agenda->now_ns = WF_MAX(agenda->now_ns, limit_ns);
		return false;
	}

	struct sim_event *event = agenda->heap[1].event;

	agenda->now_ns = agenda->heap[1].when_ns;
	sim_unschedule(agenda, event);
	event->fire(event);
	return true;
}

void sim_run_for(struct sim_agenda *agenda, uint64_t duration_ns)
{
	const uint64_t limit_ns = agenda->now_ns + duration_ns;

	while (sim_step(agenda, limit_ns))
		;
}

void sim_agenda_destroy(struct sim_agenda *agenda)
{
	free(agenda->heap);
}
