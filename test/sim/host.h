/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A simulated host: what lib/engine is to the protocol, with the network for a driver and events
 * for threads. An engine polls only when a real one's poll would find something to do.
 */
#ifndef SIM_HOST_H
#define SIM_HOST_H

#include "network.h"
#include "ops/ops.h"
#include "transform/tls.h"

enum {
	SIM_MAX_ENGINES = 4,
	SIM_FIRST_PORT = 7000,
};

struct sim_host_spec {
	/* The uplink's buffer is the NIC's: when it is full, the engine keeps its packets. */
	struct sim_link_spec uplink;
	struct sim_link_spec downlink;
	uint32_t switch_index;
	uint32_t engines;
	uint64_t poll_ns;   /* The least time from one poll to the next... */
	uint64_t packet_ns; /* ...and what each packet that it received adds. */
	bool bounces;       /* While stopped, it returns packets as a kernel would. */
	struct wf_shared_keys keys;
	struct wf_cipher *(*make_cipher)(void); /* NULL for the usual one. */
	struct wf_node_config node; /* The host sets its secret, regions, roster and index. */
};

struct sim_engine {
	struct wf_node node;
	struct sim_host *host;
	struct weft_address address;
	struct sim_event poll;
	uint64_t next_poll_ns;
	struct wf_list arrived; /* Of packets, up to the node's queue_packets. */
	uint32_t arrived_count;
	uint8_t tending_put_off;
	struct wf_list channels;
};

struct sim_host {
	struct sim_station station;
	struct sim_network *network;
	struct sim_host_spec spec;
	struct wf_regions regions;
	struct wf_roster roster;
	struct sim_keys *keys; /* While it runs, if it has any. */
	uint64_t paused_until_ns;
	struct sim_engine *engines[SIM_MAX_ENGINES]; /* NULL while it is stopped. */
};

/* Embed it in the application's state, aligned to a cache line. */
struct sim_channel {
	struct wf_channel ops;
	/* Optional: called after each poll of its engine. It must not close or stop anything. */
	void (*polled)(struct sim_channel *channel);
	struct sim_engine *engine; /* NULL once it is closed, or its host stops. */
	struct wf_link link;
	bool is_inline;
	struct wf_ring requests;
	struct wf_ring submitted;
	union wf_captured *captured;
};

/* host.c */

/* One engine on Weft's defaults, at 100 Gb/s, 10 us there and back, behind a 1 MiB buffer. */
struct sim_host_spec sim_host_defaults(void);
/* A host that is running. */
struct sim_host *sim_host_create(struct sim_network *network, const struct sim_host_spec *spec);
void sim_host_destroy(struct sim_host *host);
/* Lose all state and say nothing, as when a process is killed. */
void sim_host_stop(struct sim_host *host);
/* Start afresh on the same address. */
void sim_host_start(struct sim_host *host);
/* Poll no engine for so long, as under SIGSTOP. Its application must keep still too. */
void sim_host_pause(struct sim_host *host, uint64_t duration_ns);

/* keys.c: before a host's engines are made, and after they are gone. */

void sim_keys_start(struct sim_host *host);
void sim_keys_stop(struct sim_host *host);
/* What weft_keys_set() does, until the host restarts. */
void sim_keys_set(struct sim_host *host, const struct wf_shared_keys *keys);

/* engine.c */

struct sim_engine *sim_engine_create(struct sim_host *host, uint32_t index);
void sim_engine_destroy(struct sim_engine *engine);
void sim_engine_deliver(struct sim_engine *engine, struct sim_packet *packet);
/* Set the node's time, before calling it from outside a poll. */
struct wf_node *sim_engine_enter(struct sim_engine *engine);
/* Afterwards: send what is due, and poll soon. */
void sim_engine_leave(struct sim_engine *engine, unsigned push);
/* Have it poll by then, if it can. */
void sim_engine_wake(struct sim_engine *engine, uint64_t when_ns);

/* channel.c: as their public namesakes. */

/* attr may be NULL, or leave fields zero, for the defaults. Set polled afterwards. */
void sim_channel_open(struct sim_channel *channel, struct sim_host *host,
		      const struct weft_channel_attr *attr);
void sim_channel_close(struct sim_channel *channel);
/* Free it without a word to peers, because its node is about to go. */
void sim_channel_abandon(struct sim_channel *channel);
void sim_listen(struct sim_channel *channel, bool listening);
int sim_post(struct sim_channel *channel, const struct weft_request *requests, int count);
/* Only collects: the engine polls by itself. */
int sim_collect(struct sim_channel *channel, struct weft_completion *completions, int max);
struct wf_node *sim_control_begin(struct sim_channel *channel);
int sim_control_end(struct sim_channel *channel, int result);

/* Any other control call of ops.h, as in SIM_CONTROL(channel, wf_close, qp, drain_ns). */
#define SIM_CONTROL(channel, operation, ...)                                                   \
	sim_control_end(channel, operation(sim_control_begin(channel), &(channel)->ops.client, \
					   __VA_ARGS__))

/* Register memory; its key is wf_grant_key(&region->grant). */
struct weft_mr *sim_register(struct sim_host *host, void *addr, size_t bytes, uint32_t access);
void sim_deregister(struct sim_host *host, struct weft_mr *region);

/* What peers connect to. */
static inline struct weft_address sim_host_address(const struct sim_host *host)
{
	return sim_station_address(&host->station, SIM_FIRST_PORT);
}

static inline uint64_t sim_host_now_ns(const struct sim_host *host)
{
	return host->network->agenda.now_ns;
}

static inline struct sim_channel *sim_channel_at(struct wf_link *link)
{
	return WF_CONTAINER_OF(link, struct sim_channel, link);
}

#endif
