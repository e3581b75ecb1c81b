/* SPDX-License-Identifier: BSD-3-Clause */

/* Virtual time: events fire in the order of their times, and ties in the order they were set. */
#ifndef SIM_AGENDA_H
#define SIM_AGENDA_H

#include <err.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/compiler.h"

/* Embed it, zeroed but for fire, and find its owner with WF_CONTAINER_OF(). */
struct sim_event {
	void (*fire)(struct sim_event *event);
	uint32_t place; /* In the heap; 0 while it isn't set. */
};

struct sim_entry {
	uint64_t when_ns;
	uint64_t serial;
	struct sim_event *event;
};

/* Like everything in the simulator, it belongs to the one thread. */
struct sim_agenda {
	uint64_t now_ns;
	uint64_t serial;
	struct sim_entry *heap; /* From index 1. */
	uint32_t count;
	uint32_t capacity;
};

/* Have the event fire then, or now if that is past. One that is already set only moves nearer. */
void sim_schedule(struct sim_agenda *agenda, struct sim_event *event, uint64_t when_ns);
void sim_unschedule(struct sim_agenda *agenda, struct sim_event *event);
/* Fire the next event. If none is due by limit_ns, advance to that and return false. */
bool sim_step(struct sim_agenda *agenda, uint64_t limit_ns);
void sim_run_for(struct sim_agenda *agenda, uint64_t duration_ns);
void sim_agenda_destroy(struct sim_agenda *agenda);

/* Zeroed and aligned to a cache line; for free(). Without memory, the process ends. */
void *sim_allocate(size_t bytes);

/* End the process unless the simulator got the memory that it asked for. */
static inline void sim_need_memory(bool has_memory)
{
	if (!has_memory)
		errx(EXIT_FAILURE, "out of memory");
}

#endif
