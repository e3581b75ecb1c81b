/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A lock that is biased towards one thread at a time, its owner, who pays two plain stores and a
 * load. Any other thread borrows it, and pays for both with a barrier on every CPU.
 */
#ifndef WF_LOCK_H
#define WF_LOCK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/compiler.h"

struct wf_lock {
	_Atomic bool inside; /* The owner is. Its release pairs with a borrower's acquire. */
	/* The owner must go through the mutex. It stays set until then, so borrowing again is
	 * cheap. */
	_Atomic bool lent;
	_Atomic bool owner_waits; /* Relaxed: a hint that borrowers should let it in. */
	/* Borrowings and returns, counted under the mutex. Relaxed: a hint that more may follow. */
	_Atomic uint32_t turns;
	pthread_mutex_t mutex;
};

/* Once in a process, before any lock is used. Returns 0 or a negative errno. */
int wf_barrier_register(void);
/* A full barrier in every thread of the process; it pairs with their wf_compiler_barrier(). */
void wf_barrier_everywhere(void);

void wf_lock_init(struct wf_lock *lock);
void wf_lock_destroy(struct wf_lock *lock);
void wf_lock_borrow(struct wf_lock *lock);
void wf_lock_return(struct wf_lock *lock);
/* The owner's ways in, once wf_lock_try_enter() has failed. */
void wf_lock_reclaim(struct wf_lock *lock);
/* This one first lets borrowings that follow closely go on a little, so they share one barrier. */
void wf_lock_reclaim_after_run(struct wf_lock *lock);

WF_INLINE void wf_compiler_barrier(void)
{
	atomic_signal_fence(memory_order_seq_cst);
}

WF_INLINE bool wf_lock_try_enter(struct wf_lock *lock)
{
	atomic_store_explicit(&lock->inside, true, memory_order_relaxed);
	wf_compiler_barrier();
	/* Relaxed: only this thread clears it, and does so under the mutex. */
	if (unlikely(atomic_load_explicit(&lock->lent, memory_order_relaxed)))
		return false;
	wf_compiler_barrier();
	return true;
}

WF_INLINE void wf_lock_enter(struct wf_lock *lock)
{
	if (unlikely(!wf_lock_try_enter(lock)))
		wf_lock_reclaim(lock);
}

WF_INLINE void wf_lock_leave(struct wf_lock *lock)
{
	atomic_store_explicit(&lock->inside, false, memory_order_release);
}

#endif
