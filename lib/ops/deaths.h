/* SPDX-License-Identifier: BSD-3-Clause */

/* The peers that an engine has lost, on their way to the thread that logs them. */
#ifndef WF_DEATHS_H
#define WF_DEATHS_H

#include <stdbool.h>

#include "base/counter.h"
#include "weft_driver.h"
#include "wire/cause.h"

enum {
	WF_DEATH_SLOTS = 16
};

struct wf_death {
	struct weft_address address;
	enum wf_cause cause;
};

/* The engine adds, and one other thread at a time takes. */
struct wf_deaths {
	/* Each side releases its own position, and acquires the other's. */
	_Atomic uint32_t added;
	_Atomic uint32_t taken;
	struct wf_counter unlisted[2]; /* Those that found it full, by wf_death_is_orderly(). */
	struct wf_death slots[WF_DEATH_SLOTS];
};

/* One end or the other meant it to happen. */
static inline bool wf_death_is_orderly(enum wf_cause cause)
{
	return cause == WF_CAUSE_PEER_LEFT || cause == WF_CAUSE_DISCONNECTED;
}

static inline void wf_deaths_add(struct wf_deaths *deaths, const struct weft_address *address,
				 enum wf_cause cause)
{
	const uint32_t added = atomic_load_explicit(&deaths->added, memory_order_relaxed);

	if (added - atomic_load_explicit(&deaths->taken, memory_order_acquire) == WF_DEATH_SLOTS) {
		wf_count(&deaths->unlisted[wf_death_is_orderly(cause)], 1);
		return;
	}
	deaths->slots[added % WF_DEATH_SLOTS] = (struct wf_death){*address, cause};
	atomic_store_explicit(&deaths->added, added + 1, memory_order_release);
}

static inline bool wf_deaths_take(struct wf_deaths *deaths, struct wf_death *death)
{
	const uint32_t taken = atomic_load_explicit(&deaths->taken, memory_order_relaxed);

	if (taken == atomic_load_explicit(&deaths->added, memory_order_acquire))
		return false;
	*death = deaths->slots[taken % WF_DEATH_SLOTS];
	atomic_store_explicit(&deaths->taken, taken + 1, memory_order_release);
	return true;
}

#endif
