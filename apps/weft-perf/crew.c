/* SPDX-License-Identifier: BSD-3-Clause */

/* Polling loops, shared out over however many threads there are. */
#include "crew.h"

#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_common.h>

#include "clock.h"
#include "worker.h"

enum {
	MAX_TASKS = 2 * WEFT_MAX_ENGINES,
	/* Enough to hide the cost of reading the clock. */
	ROUNDS_PER_LOOK = 128,
	SLICE_NS = 1000 * 1000,
	/* Longer than any wait in a healthy run: the peer may need this very CPU. */
	YIELD_AFTER_NS = 50 * 1000,
	/* Nothing is being measured. */
	SLEEP_AFTER_NS = 250 * 1000 * 1000,
	SLEEP_US = 500,
	/* Orders come by no descriptor, so a sleeper looks for them this often. */
	DOZE_MS = 10,
};

/* One thread's share. */
struct hand {
	_Alignas(RTE_CACHE_LINE_SIZE) struct crew *crew;
	struct task *tasks; /* A circle. */
	uint64_t busy_ns;   /* When there was last something to do. */
	uint64_t packets;   /* What its engines had received by then. */
	bool sleeps;
	struct worker worker;
};

/* The main thread owns it, and is hand 0. */
struct crew {
	struct hand hands[MAX_TASKS + 1];
	struct task engines[MAX_TASKS];
	unsigned started;
	atomic_bool stopping; /* Relaxed: joining the threads orders the rest. */
};

static uint64_t count_packets(const struct hand *hand)
{
	const struct task *task = hand->tasks;
	uint64_t packets = 0;

	do {
		struct weft_stats stats = {.struct_bytes = sizeof(stats)};

		if (task->ctx != NULL && weft_stats_get(task->ctx, task->engine, &stats) == 0)
			packets += stats.rx_packets;
		task = task->next;
	} while (task != hand->tasks);
	return packets;
}

static void rest(struct hand *hand, uint64_t now_ns)
{
	uint64_t packets = count_packets(hand);

	/* An engine that serves remote memory is busy though it completes nothing. */
	if (packets != hand->packets) {
		hand->packets = packets;
		hand->busy_ns = now_ns;
	} else if (now_ns - hand->busy_ns > SLEEP_AFTER_NS) {
		usleep(SLEEP_US);
	} else {
		sched_yield();
	}
}

/* Step each task once, after arming its channel if there is a place for the descriptors. */
static int step_all(const struct hand *hand, struct pollfd *fds, nfds_t *count)
{
	struct task *task = hand->tasks;
	int done = 0;

	do {
		if (fds != NULL && *task->channel != NULL) {
			weft_arm(*task->channel);
			fds[(*count)++] =
				(struct pollfd){weft_channel_fd(*task->channel), POLLIN, 0};
		}
		done |= task->step(task);
		task = task->next;
	} while (task != hand->tasks);
	return done;
}

static void doze_slice(const struct hand *hand)
{
	for (uint64_t until_ns = clock_ns() + SLICE_NS; clock_ns() < until_ns;) {
		struct pollfd fds[MAX_TASKS];
		nfds_t count = 0;

		if (step_all(hand, NULL, NULL) == 0 && step_all(hand, fds, &count) == 0)
			poll(fds, count, DOZE_MS);
	}
}

static void spin_slice(struct hand *hand)
{
	uint64_t now_ns = clock_ns();
	uint64_t until_ns = now_ns + SLICE_NS;
	struct task *task = hand->tasks;

	while (now_ns < until_ns) {
		int done = 0;

		for (unsigned round = 0; round < ROUNDS_PER_LOOK; round++) {
			done |= task->step(task);
			task = task->next;
		}
		now_ns = clock_ns();
		if (done != 0)
			hand->busy_ns = now_ns;
		else if (now_ns - hand->busy_ns > YIELD_AFTER_NS)
			rest(hand, now_ns);
	}
	hand->tasks = task;
}

static void work_slice(struct hand *hand)
{
	if (hand->sleeps)
		doze_slice(hand);
	else
		spin_slice(hand);
}

static void work(void *argument)
{
	struct hand *hand = argument;

	while (!atomic_load_explicit(&hand->crew->stopping, memory_order_relaxed))
		work_slice(hand);
}

static int poll_engine(struct task *task)
{
	return weft_engine_poll(task->ctx, task->engine);
}

static void assign(struct hand *hand, struct task *task)
{
	hand->sleeps &= task->channel != NULL;
	if (hand->tasks == NULL) {
		task->next = task;
		hand->tasks = task;
	}
	task->next = hand->tasks->next;
	hand->tasks->next = task;
}

static void deal(struct crew *crew, struct task *const *tasks, unsigned count, enum weft_mode mode)
{
	unsigned cores = count_cores();

	for (unsigned i = 0; i < count; i++) {
		if (mode == WEFT_MODE_INLINE) {
			assign(&crew->hands[i % cores], tasks[i]);
			continue;
		}
		crew->engines[i] = (struct task){
			.step = poll_engine, .ctx = tasks[i]->ctx, .engine = tasks[i]->engine};
		assign(&crew->hands[0], tasks[i]);
		assign(&crew->hands[cores == 1 ? 0 : 1 + i % (cores - 1)], &crew->engines[i]);
	}
}

struct crew *crew_start(struct task *const *tasks, unsigned count, enum weft_mode mode, bool sleep)
{
	struct crew *crew = aligned_alloc(_Alignof(struct crew), sizeof(*crew));

	if (crew == NULL)
		return complain(NULL, "out of memory");
	*crew = (struct crew){.started = 1};
	for (unsigned i = 0; i < RTE_DIM(crew->hands); i++)
		crew->hands[i] =
			(struct hand){.crew = crew, .busy_ns = clock_ns(), .sleeps = sleep};
	deal(crew, tasks, count, mode);
	for (; crew->started < RTE_DIM(crew->hands); crew->started++) {
		struct hand *hand = &crew->hands[crew->started];

		if (hand->tasks == NULL)
			break;
		if (!worker_start(&hand->worker, crew->started, work, hand)) {
			crew_stop(crew);
			return complain(NULL, "can't start a thread");
		}
	}
	return crew;
}

void crew_work(struct crew *crew)
{
	work_slice(&crew->hands[0]);
}

void crew_stop(struct crew *crew)
{
	if (crew == NULL)
		return;
	atomic_store_explicit(&crew->stopping, true, memory_order_relaxed);
	for (unsigned i = 1; i < crew->started; i++)
		worker_join(&crew->hands[i].worker);
	free(crew);
}
