/* SPDX-License-Identifier: BSD-3-Clause */

/* Threads that poll: the EAL's lcores if it is running, and otherwise ordinary ones. */
#ifndef APPS_WORKER_H
#define APPS_WORKER_H

#include <pthread.h>
#include <stdbool.h>

/* The main thread owns it. */
struct worker {
	void (*run)(void *argument);
	void *argument;
	unsigned core;
	pthread_t thread;
};

/* The lcores, or the CPUs that the process may use. Core 0 is the main thread's. */
unsigned count_cores(void);

/* With an EAL, core must be from 1 to below count_cores(), and have no other worker. */
bool worker_start(struct worker *worker, unsigned core, void (*run)(void *), void *argument);
void worker_join(const struct worker *worker);

#endif
