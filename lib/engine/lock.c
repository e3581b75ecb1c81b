/* SPDX-License-Identifier: BSD-3-Clause */

/* The borrower's side of the biased lock. */
#include "engine/lock.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

int wf_barrier_register(void)
{
	return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0
		       ? 0
		       : -errno;
}

void wf_barrier_everywhere(void)
{
	syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

void wf_lock_init(struct wf_lock *lock)
{
	*lock = (struct wf_lock){.lent = true};
	pthread_mutex_init(&lock->mutex, NULL);
}

void wf_lock_destroy(struct wf_lock *lock)
{
	pthread_mutex_destroy(&lock->mutex);
}

void wf_lock_borrow(struct wf_lock *lock)
{
	/* A mutex isn't fair, and a thread that borrows in a loop must not stop the engine. */
	if (atomic_load_explicit(&lock->owner_waits, memory_order_relaxed))
		sched_yield();
	pthread_mutex_lock(&lock->mutex);
	if (atomic_load_explicit(&lock->lent, memory_order_relaxed))
		return;
	atomic_store_explicit(&lock->lent, true, memory_order_relaxed);
	/* Now either the owner sees that on entering, or this thread sees it inside. */
	wf_barrier_everywhere();
	while (atomic_load_explicit(&lock->inside, memory_order_acquire))
		sched_yield();
}

void wf_lock_return(struct wf_lock *lock)
{
	pthread_mutex_unlock(&lock->mutex);
}

void wf_lock_reclaim(struct wf_lock *lock)
{
	wf_lock_leave(lock);
	atomic_store_explicit(&lock->owner_waits, true, memory_order_relaxed);
	pthread_mutex_lock(&lock->mutex);
	atomic_store_explicit(&lock->owner_waits, false, memory_order_relaxed);
	atomic_store_explicit(&lock->lent, false, memory_order_relaxed);
	atomic_store_explicit(&lock->inside, true, memory_order_relaxed);
	pthread_mutex_unlock(&lock->mutex);
}
