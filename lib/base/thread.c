/* SPDX-License-Identifier: BSD-3-Clause */

/* Starting threads that stay out of the application's way. */
#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/compiler.h"
#include "weft_driver.h"

/* Taken at the start, because the EAL pins the thread that later threads would inherit from. */
static cpu_set_t process_cpus;

__attribute__((constructor)) static void note_process_cpus(void)
{
	sched_getaffinity(0, sizeof(process_cpus), &process_cpus);
}

const cpu_set_t *wf_process_cpus(void)
{
	return &process_cpus;
}

/*
 * Signals are the application's, so Weft's threads block them. But a fault that is blocked kills
 * the process without calling its handler, so those stay open.
 */
static sigset_t blocked_signals(void)
{
	static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
	sigset_t blocked;

	sigfillset(&blocked);
	for (size_t i = 0; i < WF_COUNT_OF(faults); i++)
		sigdelset(&blocked, faults[i]);
	return blocked;
}

int wf_thread_start(pthread_t *thread, void *(*run)(void *), void *argument, const cpu_set_t *cpus,
		    const char *name)
{
	const sigset_t blocked = blocked_signals();
	pthread_attr_t attr;

	pthread_attr_init(&attr);
	pthread_attr_setsigmask_np(&attr, &blocked);
	pthread_attr_setaffinity_np(&attr, sizeof(*cpus), cpus);

	const int error = pthread_create(thread, &attr, run, argument);

	pthread_attr_destroy(&attr);
	if (error == EINVAL)
		return weft_fail(-EINVAL, "this process may not use the CPU chosen for %s", name);
	if (error != 0)
		return weft_fail(-ENOMEM, "cannot start the thread %s: %s", name, strerror(error));
	pthread_setname_np(*thread, name);
	return 0;
}

int weft_thread_start(pthread_t *thread, void *(*run)(void *), void *argument, const char *name)
{
	return wf_thread_start(thread, run, argument, &process_cpus, name);
}
