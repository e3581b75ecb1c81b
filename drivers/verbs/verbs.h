/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The state that the verbs driver's files share.
 *
 * Each queue listens at its port in librdmacm. To send to an address, a queue needs a link to it,
 * which the device's connector thread makes while the first packets are held, much as ARP does.
 * On UD a link is an address handle and a QP number, and one lane serves all links. On RC it is a
 * connection with a lane of its own, which carries packets one way and credits the other.
 */
#ifndef WEFT_VERBS_H
#define WEFT_VERBS_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <time.h>

#include "lane.h"

#define VERBS_MS_NS UINT64_C(1000000)

enum {
	/* The largest MTU of any port, so that no peer's datagram overruns a slot. */
	VERBS_UD_MESSAGE_BYTES = 4096,
	/* Receives of one RC connection. A send that finds none would end the connection. */
	VERBS_RC_DEPTH = 64,
	/* Receives that each credit message says were posted again. */
	VERBS_CREDIT_PACKETS = 8,
	VERBS_HELD_PACKETS = 64,
	VERBS_PATH_BUCKET_BITS = 12,
};

/* A way to send to one address, or an RC connection that a peer made to send to us. */
struct verbs_link {
	LIST_ENTRY(verbs_link) entry; /* In one of its queue's lists. */
	struct verbs_queue *queue;
	struct verbs_path *path; /* NULL if inbound or retired. */
	struct rdma_cm_id *id;
	struct verbs_lane own_lane; /* RC only. */
	struct verbs_lane *lane;
	struct verbs_target target; /* UD only. */
	/* RC: outbound, the first send that has no credit; inbound, the first that was given none.
	 */
	uint32_t credit_until;
	uint32_t sent_until; /* The lane's position when the link was retired. */
	bool used;           /* Inbound: since the last sweep. */
};

LIST_HEAD(verbs_links, verbs_link);

/* What a queue knows about one address that it sends to. */
struct verbs_path {
	LIST_ENTRY(verbs_path) bucket_entry;
	LIST_ENTRY(verbs_path) wanted_entry;
	struct weft_address address;
	struct verbs_link *link;
	uint64_t doubt_ns;   /* When a silent peer is looked up again; 0 if it isn't silent. */
	uint64_t silence_ns; /* How much later the next time will be. */
	bool unanswered;     /* Something was sent since the peer was last heard. */
	bool stale;          /* The peer was heard from another QP than the link's. */
	bool wanted;         /* It is in the wanted list. */
	bool used;           /* Since the last sweep. */

	/* The connector's alone. */
	struct verbs_link *attempt; /* Under way, to replace link. */
	uint64_t attempt_deadline_ns;
	unsigned abandoned; /* Attempts in a row. */
};

LIST_HEAD(verbs_paths, verbs_path);

enum verbs_held_state {
	VERBS_HELD_FREE,
	VERBS_HELD_WAITING, /* For its link. */
	VERBS_HELD_BOUNCED, /* Nobody has its port; the next receive returns it. */
	VERBS_HELD_LENT,
};

struct verbs_held {
	struct weft_address to;
	enum verbs_held_state state;
	uint16_t length_bytes;
	struct verbs_header header; /* Just before data, as in a received message. */
	uint8_t data[WEFT_MAX_PACKET_BYTES];
};

/*
 * Its engine and the connector share it, and its paths and links, under its lock. The data path
 * only tries the lock, so it never waits for the connector.
 */
struct verbs_queue {
	struct weft_queue base; /* Its fd is an epoll set of arrivals and raise_fd. */
	struct verbs_device *device;
	struct rdma_cm_id *listener;
	struct ibv_comp_channel *arrivals;
	int raise_fd;
	pthread_mutex_t lock;

	struct verbs_lane lane;     /* UD only. */
	uint64_t rearm_ns;          /* When an idle receive next looks at arrivals. */
	struct verbs_link *next_up; /* The inbound link to poll first; NULL for the list's first. */
	struct verbs_links inbound; /* RC only. */
	struct verbs_links outbound; /* Those that have a path and work. */
	struct verbs_links retired;  /* Freed once the device is done with them. */
	struct verbs_paths wanted;   /* They need a new link. */
	uint32_t inbound_count;
	uint32_t path_count;
	bool needs_tending; /* The connector has been woken for this queue. */

	bool raised; /* raise_fd is readable, and held packets may be bounced or lent. */
	unsigned held_next;
	struct verbs_held held[VERBS_HELD_PACKETS]; /* A ring; held_next is the oldest. */
	/* Only the connector changes the buckets, so it can read them without the lock. */
	struct verbs_paths buckets[1 << VERBS_PATH_BUCKET_BITS];
};

/* Constant once it is open, but for its last members. */
struct verbs_device {
	struct weft_device base;
	struct rdma_event_channel *events;
	struct rdma_cm_id *anchor; /* Keeps librdmacm's context for the device open. */
	struct ibv_pd *pd;
	bool datagrams; /* UD, not RC. */
	bool roce;
	uint8_t dscp; /* 0 leaves the system's choice. */
	uint32_t max_peers;
	uint32_t queue_count;

	pthread_t connector;
	bool connector_running;
	bool has_warned; /* The connector's. */
	int wake_fd;
	atomic_bool stopping; /* Relaxed: the write to wake_fd that follows orders it. */
};

static inline struct verbs_queue *verbs_queue_at(const struct verbs_device *device, uint32_t index)
{
	return (struct verbs_queue *)device->base.queues[index];
}

static inline uint64_t verbs_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 * VERBS_MS_NS + (uint64_t)now.tv_nsec;
}

/* Compare counters that wrap. */
static inline bool verbs_reached(uint32_t position, uint32_t mark)
{
	return (int32_t)(position - mark) >= 0;
}

/* attributes.c: members of struct weft_driver. */
void weft_verbs_list(struct weft_listing *listing);
void weft_verbs_describe(const struct weft_device *base, struct weft_device_info *info);
void weft_verbs_print_specific(const struct weft_device_info *info, char *text, size_t text_bytes);
unsigned weft_verbs_counters(const struct weft_device *base, uint32_t queue,
			     struct weft_counter counters[WEFT_MAX_DRIVER_COUNTERS]);

/* locate.c */

/* weft_fail() for a call that left errno, with the remedy where one is known. */
int weft_verbs_fail(const char *action);

/* Check that the device exists and may be opened; with a NULL name, that some device does. */
int weft_verbs_check_device(const char *name);

/*
 * Bind an id to address, which must be the named device's, or any device's if name is NULL. A
 * wildcard host becomes the device's best address, and port 0 a free port.
 */
int weft_verbs_bind(struct rdma_event_channel *events, enum rdma_port_space space, const char *name,
		    struct weft_address *address, struct rdma_cm_id **id);

/* Listen on an id that is bound to address. */
int weft_verbs_listen(struct rdma_cm_id *id, const struct weft_address *address);

/* queue.c: the driver's entry points for a queue, then what needs the queue's lock held. */

unsigned weft_verbs_receive(struct weft_queue *base, struct weft_rx_packet *packets, unsigned max,
			    uint64_t now_ns);
void weft_verbs_source(struct weft_queue *base, const struct weft_rx_packet *packet,
		       struct weft_address *address);
unsigned weft_verbs_send(struct weft_queue *base, const struct weft_tx_packet *packets,
			 unsigned count, uint64_t now_ns);
void weft_verbs_reclaim(struct weft_queue *base);

/* Make the queue's descriptor readable until its bounced packets have been received. */
void weft_verbs_raise(struct verbs_queue *queue);

/* Send what is held for a path that has just got its link. */
void weft_verbs_send_held(struct verbs_queue *queue, const struct verbs_path *path);

/* path.c: all need the queue's lock held. */

struct verbs_paths *weft_verbs_bucket(struct verbs_queue *queue,
				      const struct weft_address *address);
struct verbs_path *weft_verbs_path_find(struct verbs_queue *queue,
					const struct weft_address *address);

/* Wake the connector. */
void weft_verbs_ask_tending(struct verbs_queue *queue);

/* Ask for a new link. The old one serves meanwhile. */
void weft_verbs_path_want(struct verbs_queue *queue, struct verbs_path *path);

/* Note a send that the peer ought to answer, and look the peer up again if it never does. */
void weft_verbs_path_expect(struct verbs_queue *queue, struct verbs_path *path, uint64_t now_ns);

/* Note a sign of life from the QP that the path's link leads to. */
void weft_verbs_path_heard(struct verbs_path *path);

/* Keep a copy of a packet until its path has a link, at the expense of the oldest. */
void weft_verbs_hold(struct verbs_queue *queue, const struct weft_tx_packet *packet);

/* The oldest packet that waits for this address, or NULL. */
struct verbs_held *weft_verbs_first_held(struct verbs_queue *queue,
					 const struct weft_address *address);

/* link.c: for the connector, without the lock. */

/* Start to make a link for a path, unless an attempt is under way and still has hope. */
void weft_verbs_link_start(struct verbs_queue *queue, struct verbs_path *path);

/* Take a link, or a peer's request for one, to its next state. */
void weft_verbs_link_event(const struct verbs_device *device, const struct rdma_cm_event *event);

/* Move a link to the retired list. This one needs the lock held. */
void weft_verbs_link_retire(struct verbs_link *link);

/* Free a link that is in no list. NULL does nothing. */
void weft_verbs_link_free(struct verbs_link *link);

/* connector.c */

int weft_verbs_connector_start(struct verbs_device *device);

/* Stop it if it runs, and free every path and link. */
void weft_verbs_connector_stop(struct verbs_device *device);

#endif
