/* SPDX-License-Identifier: BSD-3-Clause */

/* Threads that poll: the EAL's lcores if it is running, and otherwise ordinary ones. */
#include "worker.h"

#include <sched.h>

#include "eal.h"

unsigned count_cores(void)
{
	cpu_set_t allowed;

	if (eal_is_running())
		return eal_count_lcores();
	return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

static int lcore_main(void *argument)
{
	const struct worker *worker = argument;

	worker->run(worker->argument);
	return 0;
}

static void *thread_main(void *worker)
{
	lcore_main(worker);
	return NULL;
}

bool worker_start(struct worker *worker, unsigned core, void (*run)(void *), void *argument)
{
	*worker = (struct worker){.run = run, .argument = argument, .core = core};
	if (eal_is_running())
		return eal_launch(core, lcore_main, worker);
	return pthread_create(&worker->thread, NULL, thread_main, worker) == 0;
}

void worker_join(const struct worker *worker)
{
	if (eal_is_running())
		eal_join(worker->core);
	else
		pthread_join(worker->thread, NULL);
}
