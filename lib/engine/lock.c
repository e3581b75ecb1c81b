/* SPDX-License-Identifier: BSD-3-Clause */

/* The borrower's side of the biased lock. */
#include "engine/lock.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/clock.h"

/* A run of borrowings ends with a pause about as long as a barrier takes, or at this length. */
#define RUN_PAUSE_NS (2 * WF_US)
#define MAX_RUN_NS (50 * WF_US)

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

static uint32_t turns_of(const struct wf_lock *lock)
{
	return atomic_load_explicit(&lock->turns, memory_order_relaxed);
}

static void count_turn(struct wf_lock *lock)
{
	atomic_store_explicit(&lock->turns, turns_of(lock) + 1, memory_order_relaxed);
}

void wf_lock_borrow(struct wf_lock *lock)
{
	/* A mutex isn't fair, and a thread that borrows in a loop must not stop the engine. */
	if (atomic_load_explicit(&lock->owner_waits, memory_order_relaxed))
		sched_yield();
	pthread_mutex_lock(&lock->mutex);
	count_turn(lock);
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
	count_turn(lock);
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

void wf_lock_reclaim_after_run(struct wf_lock *lock)
{
	wf_lock_leave(lock);

	uint64_t now_ns = wf_monotonic_ns();
	const uint64_t limit_ns = now_ns + MAX_RUN_NS;
	uint32_t seen;

	/* Each look takes the lock's line from the borrower, so they are a whole pause apart. */
	do {
		seen = turns_of(lock);
		for (const uint64_t look_ns = now_ns + RUN_PAUSE_NS; now_ns < look_ns;)
			now_ns = wf_monotonic_ns();
	} while ((seen % 2 != 0 || turns_of(lock) != seen) && now_ns < limit_ns);
	wf_lock_reclaim(lock);
}
