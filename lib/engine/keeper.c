/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The keeper polls engines that their own threads have left alone, so that peers get their
 * answers while the application computes. It sleeps the rest of the time.
 */
#include <poll.h>

#include "engine/engine.h"

#define LOOK_PERIOD_NS (10 * WF_MS)
#define NEGLECT_NS (15 * WF_MS)
/* After a packet, more are likely; a port with no descriptor would keep them waiting. */
#define LINGER_NS (200 * WF_US)

/* An engine that is behind with its work counts as neglected unless it gets this many polls. */
enum {
	BRISK_POLLS = 64
};

/* What the keeper knows of one engine. */
struct watch {
	uint64_t polls;
	uint64_t polled_ns;
	uint64_t packet_ns;
};

/* Poll the engine if it is neglected. Returns when to look again, and sets what to wake for. */
static uint64_t look(struct wf_engine *engine, struct watch *watch, uint64_t now_ns, int *fd)
{
	const uint64_t polls = wf_counter_get(&engine->polls);

	*fd = -1;
	if (polls - watch->polls >=
	    (atomic_load_explicit(&engine->is_behind, memory_order_relaxed) ? BRISK_POLLS : 1)) {
		watch->polls = polls;
		watch->polled_ns = now_ns;
	}
	if (now_ns - watch->polled_ns < NEGLECT_NS)
		return WF_NEVER;

	wf_lock_borrow(&engine->lock);
	if (wf_engine_poll(engine) != 0)
		watch->packet_ns = now_ns;
	wf_sleepers_wake(engine);

	const uint64_t deadline_ns = wf_engine_deadline(engine);

	*fd = engine->queue->fd;
	wf_lock_return(&engine->lock);
	return now_ns - watch->packet_ns <= (*fd < 0 ? LINGER_NS : 0) ? now_ns : deadline_ns;
}

void wf_keeper_run(struct weft_context *ctx)
{
	const uint32_t count = ctx->roster.count;
	struct watch watches[WEFT_MAX_ENGINES];
	struct pollfd fds[WEFT_MAX_ENGINES + 1];

	for (uint32_t i = 0; i <= count; i++)
		fds[i] = (struct pollfd){.fd = ctx->keeper_fd, .events = POLLIN};
	for (uint32_t i = 0; i < count; i++)
		watches[i] = (struct watch){.polled_ns = wf_monotonic_ns()};

	while (!atomic_load_explicit(&ctx->closing, memory_order_relaxed)) {
		const uint64_t now_ns = wf_monotonic_ns();
		uint64_t wake_ns = now_ns + LOOK_PERIOD_NS;

		for (uint32_t i = 0; i < count; i++) {
			const uint64_t next_ns =
				look(ctx->engines[i], &watches[i], now_ns, &fds[i].fd);

			wake_ns = WF_MIN(wake_ns, next_ns);
		}
		if (wake_ns > now_ns)
			ppoll(fds, count + 1,
			      &(struct timespec){.tv_nsec = (long)(wake_ns - now_ns)}, NULL);
		else
			sched_yield();
	}
}
