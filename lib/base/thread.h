/* SPDX-License-Identifier: BSD-3-Clause */

/* Starting threads on chosen CPUs. Any thread. */
#ifndef WF_THREAD_H
#define WF_THREAD_H

#include <pthread.h>
#include <sched.h>

/* Those that the process could use when it started. */
const cpu_set_t *wf_process_cpus(void);

/* As weft_thread_start(), but on these CPUs. */
int wf_thread_start(pthread_t *thread, void *(*run)(void *), void *argument, const cpu_set_t *cpus,
		    const char *name);

#endif
