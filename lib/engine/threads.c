/* SPDX-License-Identifier: BSD-3-Clause */

/* The threads that Weft starts: each context's keeper, and one for each engine of ring channels. */
#include <errno.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "device/topology.h"
#include "engine/engine.h"

/* Empty polls after which an engine's thread lets another that shares its CPU have a turn. */
enum {
	POLLS_BEFORE_YIELD = 256
};

static void *run_keeper(void *ctx)
{
	wf_keeper_run(ctx);
	return NULL;
}

int wf_keeper_start(struct weft_context *ctx)
{
	ctx->keeper_fd = eventfd(0, EFD_CLOEXEC);
	if (ctx->keeper_fd < 0)
		return weft_fail(-ENOMEM, "no descriptor for the keeper: %s", strerror(errno));

	const int error = weft_thread_start(&ctx->keeper, run_keeper, ctx, "weft-keeper");

	if (error != 0)
		close(ctx->keeper_fd);
	return error;
}

static void *run_engine(void *argument)
{
	struct wf_engine *engine = argument;
	unsigned idle_polls = 0;

	while (!atomic_load_explicit(&engine->ctx->closing, memory_order_relaxed)) {
		if (wf_engine_run_once(engine) != 0)
			idle_polls = 0;
		else if (atomic_load_explicit(&engine->channel_count, memory_order_relaxed) == 0)
			usleep(1000);
		else if (idle_polls < POLLS_BEFORE_YIELD / (engine->queue->fd < 0 ? 1 : 16))
			idle_polls++;
		else
			sched_yield();
	}
	return NULL;
}

/* Engine i takes the i-th of the chosen CPUs, going round again if there are too few. */
static cpu_set_t cpus_for(const struct wf_engine *engine)
{
	const struct wf_cpu_list *chosen = &engine->ctx->engine_cpus;
	cpu_set_t cpus;

	if (chosen->count == 0)
		return wf_topology_engine_cpus(engine->ctx->device->numa_node, wf_process_cpus(),
					       engine->node.index, engine->ctx->roster.count);
	CPU_ZERO(&cpus);
	CPU_SET(chosen->cpus[engine->node.index % chosen->count], &cpus);
	return cpus;
}

int wf_engine_thread_start(struct wf_engine *engine)
{
	if (engine->has_thread || engine->ctx->flags & WEFT_CONTEXT_APP_POLLS_ENGINES)
		return 0;

	const cpu_set_t cpus = cpus_for(engine);
	char name[16];

	snprintf(name, sizeof(name), "weft-engine%u", engine->node.index % WEFT_MAX_ENGINES);

	const int error = wf_thread_start(&engine->thread, run_engine, engine, &cpus, name);

	engine->has_thread = error == 0;
	return error;
}

void wf_threads_stop(struct weft_context *ctx)
{
	atomic_store_explicit(&ctx->closing, true, memory_order_relaxed);
	eventfd_write(ctx->keeper_fd, 1);
	pthread_join(ctx->keeper, NULL);
	close(ctx->keeper_fd);
	for (uint32_t i = 0; i < ctx->roster.count; i++)
		if (ctx->engines[i]->has_thread)
			pthread_join(ctx->engines[i]->thread, NULL);
}
