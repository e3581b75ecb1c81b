/* SPDX-License-Identifier: BSD-3-Clause */

/* Contexts, engines and channels: the threads, clocks and devices around the protocol. */
#ifndef WF_ENGINE_H
#define WF_ENGINE_H

#include <sched.h>

#include "base/attr.h"
#include "engine/backoff.h"
#include "engine/clock.h"
#include "engine/cpus.h"
#include "engine/handshaker.h"
#include "engine/lock.h"
#include "mem/pins.h"
#include "ops/ops.h"
#include "weft.h"
#include "weft_driver.h"

enum {
	WF_RX_BURST = 32
};

/* Whoever holds its lock owns it, except where noted. */
struct wf_engine {
	struct wf_lock lock;
	struct weft_queue *queue;
	/* The driver's, at hand. */
	unsigned (*receive)(struct weft_queue *queue, struct weft_rx_packet *packets, unsigned max,
			    uint64_t now_ns);
	unsigned (*send)(struct weft_queue *queue, const struct weft_tx_packet *packets,
			 unsigned count, uint64_t now_ns);
	const struct wf_pins *pins; /* The context's. */
	struct wf_clock clock;
	struct wf_counter polls; /* By the lock's owner. The keeper watches it. */
	/* Relaxed, a hint for the keeper: the last poll left packets, or peers to check. */
	_Atomic bool is_behind;
	uint32_t notified; /* The node's count of completions when sleepers were last woken. */
	uint64_t hold_acks_ns;
	struct wf_stopwatch busy;
	_Atomic uint32_t channel_count; /* Its thread reads it without the lock, to rest at 0. */
	uint8_t tending_put_off;
	uint8_t short_gaps;     /* Between readings of the clock, in a row. */
	uint8_t blind_polls;    /* That may yet go without one. */
	uint8_t borrowed_calls; /* Control calls on ring channels since its own thread had it. */
	/* For good, once it has had a ring channel. Relaxed: the lock orders what follows. */
	_Atomic bool serves_rings;
	struct weft_channel *channels[WEFT_MAX_CHANNELS];
	/* The burst that the driver has lent, and how much of it has been executed. */
	uint32_t lent_count;
	uint32_t lent_next;
	struct weft_rx_packet lent[WF_RX_BURST];
	struct wf_node node;

	struct weft_context *ctx;
	uint64_t created_ns;
	/* Under the context's lock. */
	bool has_thread;
	pthread_t thread;
};

/* What a sleeping channel waits on. */
struct wf_sleeper {
	/* Set by the channel's thread before a barrier everywhere; cleared by whoever wakes it. */
	_Atomic bool armed;
	int epoll_fd;
	int event_fd;
	int timer_fd;      /* Inline only. */
	int unwatched_fd;  /* The driver's, until the first arm; then -1. */
	uint64_t timer_ns; /* What that is set to; under the engine's lock. */
	struct wf_backoff backoff;
	uint32_t seen; /* The completion ring's position when the engine last looked. */
};

/* The latest address that a channel connected to. */
struct wf_lookup {
	uint64_t expiry_ns;
	struct weft_address address;
	char text[WEFT_ADDRESS_BYTES];
};

struct weft_channel {
	/* The channel's thread. */
	struct wf_engine *engine;
	bool is_inline;
	struct wf_ring requests;
	union wf_captured *captured; /* One for each slot of that ring. */
	struct wf_lookup lookup;
	uint64_t swept_bindings; /* How many it had made when it last ran out of them. */
	struct wf_channel ops;

	/* The engine. */
	_Alignas(WF_CACHE_LINE) struct wf_ring submitted;
	struct wf_sleeper sleeper;
};

struct weft_context {
	struct weft_device *device;
	struct wf_regions regions;
	struct wf_pins *pins;             /* NULL if the device borrows nothing. */
	struct wf_handshaker *handshaker; /* NULL if it has no key. */
	struct wf_roster roster;
	uint32_t flags;
	struct wf_placement placement;
	struct wf_cpu_list engine_cpus; /* Empty unless the application chose. */

	pthread_mutex_t lock; /* Regions, and opening and closing channels. */
	_Atomic bool closing; /* Relaxed: threads that see it end, and are then joined. */
	pthread_t keeper;
	int keeper_fd; /* Wakes it to end. */
	struct wf_engine *engines[WEFT_MAX_ENGINES];
};

/* engine.c: all but the first two need the engine's lock. */

/* Returns NULL if there is no memory. */
struct wf_engine *wf_engine_create(struct weft_context *ctx, const struct wf_node_config *config);
void wf_engine_destroy(struct wf_engine *engine);
/* Move requests and packets once. Returns how many. */
unsigned wf_engine_poll(struct wf_engine *engine);
/* Send what the protocol has, as far as the driver takes it. The time must be fresh. */
void wf_engine_transmit(struct wf_engine *engine, unsigned push);
/* The same after posts, whatever the time. */
void wf_engine_transmit_posted(struct wf_engine *engine, unsigned push);
/* When the engine next needs a poll if no packet comes; perhaps in the past. */
uint64_t wf_engine_deadline(const struct wf_engine *engine);
/* One poll by the thread that runs an engine of ring channels. It takes the lock. */
unsigned wf_engine_run_once(struct wf_engine *engine);

/* threads.c: these return 0 or the result of weft_fail(). */

int wf_keeper_start(struct weft_context *ctx);
int wf_engine_thread_start(struct wf_engine *engine);
void wf_threads_stop(struct weft_context *ctx);

/* device.c */

/* Open the device and its layers. After a failure, ctx has those that did open. */
int wf_context_device_open(struct weft_context *ctx, const struct weft_context_attr *attr);

/* region.c */

/* Wait until the device has given back what it borrowed, and no send holds a key from before. */
void wf_context_reclaim(struct weft_context *ctx);

/* keeper.c */

void wf_keeper_run(struct weft_context *ctx);

/* sleep.c */

int wf_sleeper_open(struct weft_channel *channel);
void wf_sleeper_close(struct wf_sleeper *sleeper);
/* With the lock: hand the channels their new completions, and wake those that are armed. */
void wf_sleepers_wake(struct wf_engine *engine);
/* With the lock: have an armed inline channel's descriptor fire when its engine needs a poll. */
void wf_sleeper_set_timer(struct weft_channel *channel);

/* channel.c */

/* Take the engine for a control call, with all that the channel has posted handed over. */
struct wf_node *wf_control_begin(struct weft_channel *channel);
/* Send what the call has made due, and give the engine back. Returns result. */
int wf_control_end(struct weft_channel *channel, int result);

WF_INLINE void wf_engine_read_clock(struct wf_engine *engine)
{
	wf_node_set_time(&engine->node, wf_clock_read(&engine->clock));
}

WF_INLINE bool wf_sleeper_is_armed(const struct wf_sleeper *sleeper)
{
	return atomic_load_explicit(&sleeper->armed, memory_order_relaxed);
}

#endif
