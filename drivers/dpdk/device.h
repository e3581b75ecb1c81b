/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The dpdk driver's device and queues, and what its files offer each other.
 *
 * A "queue" is an engine's; a "lane" is one of the port's pairs of receive and
 * transmit queues. Ideally each queue has a lane to itself.
 */
#ifndef WEFT_DPDK_DEVICE_H
#define WEFT_DPDK_DEVICE_H

#include <rte_ethdev.h>
#include <rte_ring.h>

#include "frame.h"
#include "neighbour.h"
#include "pool.h"
#include "weft_dpdk.h"

enum {
	DPDK_MEMIF_BUFFER_BYTES = 2048, /* Unless bsize says otherwise. */
	DPDK_ROUTES = 1024,
	DPDK_MAX_WAITING = 64,
	DPDK_ROUTE_HEADER_BYTES = 80,
	DPDK_MAX_RSS_KEY_BYTES = 64,
	DPDK_MAX_RSS_ENTRIES = 2048,
};

/* What the caller asked for, apart from addresses. */
struct dpdk_settings {
	uint32_t mtu;        /* 0: the port's. */
	uint16_t lanes;      /* 0: as suits the port. */
	uint16_t first_lane; /* Of a borrowed port. */
	bool borrowed;       /* The application has set up the port. */
	bool fed;            /* The application also receives from it. */
	bool offloads;
	bool flow_rules;
	bool hints;
	bool zero_copy;
};

/* How a poll-mode driver departs from a NIC's habits. */
struct dpdk_traits {
	const char *driver_name;
	uint32_t batching_ns;
	bool memory_only;
	bool copies;         /* It is done with an mbuf when a burst returns, and keeps none. */
	bool uses_all_lanes; /* Frames arrive on every lane it has, configured or not. */
	bool ignores_mtu;    /* It is configured for 1500 bytes whatever it carries. */
	bool set_up_once;    /* Its lanes, and so their pool, last as long as the port. */
	bool stop_resets;    /* Stopping the port empties its transmit queues; virtio's doesn't. */
};

/* The ethdev port. Constant once the device is open. */
struct dpdk_port {
	uint16_t id;
	char name[RTE_ETH_NAME_MAX_LEN];
	int socket;
	struct rte_eth_dev_info info;
	struct dpdk_traits traits;
	uint16_t lanes;
	uint16_t mtu;
	uint16_t buffer_bytes; /* Room for a received frame. */
	uint32_t ring_frames;  /* What a lane holds. */
	bool sums_udp;         /* The port fills in UDP checksums. */
};

/* Taken only by guarded queues. */
struct dpdk_lane {
	_Alignas(RTE_CACHE_LINE_SIZE) pthread_spinlock_t receive_lock;
	_Alignas(RTE_CACHE_LINE_SIZE) pthread_spinlock_t send_lock;
};

enum dpdk_memif_state {
	DPDK_MEMIF_RUNNING,  /* Also the state of every other kind of port. */
	DPDK_MEMIF_CHANGING, /* The interrupt thread has the port. */
	DPDK_MEMIF_STOPPED,
};

struct dpdk_memif {
	bool present;
	bool server;
	uint16_t buffer_bytes;
	/* A dpdk_memif_state. Storing RUNNING releases the port to the queues that load it. */
	_Atomic int state;
	/* Somebody sent while the link was down. Relaxed: it publishes nothing. */
	atomic_bool wanted;
	bool started; /* The interrupt thread's. */
	/* Under the device's chores_lock. */
	bool was_up;
	uint64_t retry_ns;
};

/* How the port spreads datagrams over lanes. Constant once the device is open. */
struct dpdk_steering {
	uint16_t rss_entries; /* 0: no hints are given. */
	uint32_t rss_key[DPDK_MAX_RSS_KEY_BYTES / sizeof(uint32_t)];
	uint16_t rss_table[DPDK_MAX_RSS_ENTRIES];
};

/* Any thread. Members that change say how they are guarded. */
struct dpdk_device {
	struct weft_device base;
	struct dpdk_link link;
	struct dpdk_settings settings;
	struct dpdk_port port;
	struct rte_mempool *pool;
	struct dpdk_stack *stack; /* The pool's, if it is private to the only queue. */
	struct rte_mempool *sink; /* Set if frames are sent from where they lie. */
	struct dpdk_lane *lanes;
	bool shares_lanes;
	/* Longest frame that the link takes now. Relaxed: a change voids the routes. */
	_Atomic uint16_t frame_bytes;
	struct dpdk_memif memif;
	struct dpdk_steering steering;
	_Alignas(RTE_CACHE_LINE_SIZE) pthread_spinlock_t chores_lock;
	uint64_t ageing_ns; /* Under chores_lock, as is the next. */
	unsigned announcements_due;
	/* Fed frames that found their inbox full. Relaxed: only a count. */
	_Atomic uint64_t feed_drops;
	struct dpdk_neighbours neighbours;
};

enum dpdk_route_kind {
	DPDK_ROUTE_UNRESOLVED,
	DPDK_ROUTE_NOWHERE, /* To the forged source of some packet. */
	DPDK_ROUTE_LOOPBACK,
	DPDK_ROUTE_WIRE
};

/* A queue's ready-made headers for one destination. */
struct dpdk_route {
	_Alignas(RTE_CACHE_LINE_SIZE) struct dpdk_host host;
	uint32_t port;
	uint32_t generation;
	int32_t wire_bytes;      /* Longest packet that goes straight to the port; -1 for none. */
	uint16_t ipv4_sum;       /* Of the IPv4 header, as for no data. */
	rte_be16_t steered_port; /* The source port that the peer asked for, or 0. */
	enum dpdk_route_kind kind;
	/* For no data; they end where the array does. */
	_Alignas(16) uint8_t headers[DPDK_ROUTE_HEADER_BYTES];
};

/* A packet whose next hop has not answered yet. The mbuf holds its data, without headers. */
struct dpdk_waiting {
	struct weft_address to;
	struct rte_mbuf *mbuf;
	uint64_t expiry_ns;
};

/* Written by the queue's thread and read by any. Relaxed: they are only counts. */
struct dpdk_counters {
	_Atomic uint64_t handed_off;
	_Atomic uint64_t hints_sent;
	_Atomic uint64_t drops_foreign;
	_Atomic uint64_t drops_no_room;
	_Atomic uint64_t drops_unsendable;
};

/* Belongs to the thread that runs its engine; others only add to its inbox. */
struct dpdk_queue {
	struct weft_queue base;
	struct dpdk_device *device;
	/* From this time on, receive has more to do than read the lane. */
	uint64_t attend_ns;
	struct dpdk_stack *stack;
	uint16_t port_id;
	uint16_t lane; /* The port's number for it. */
	uint16_t header_bytes;
	uint16_t lent_count;
	uint8_t framing; /* A dpdk_framing. */
	bool guarded;    /* The lanes are shared, or the port may be taken away. */
	bool wraps;      /* Packets go out in shells, uncopied. */
	bool verifies;   /* Frames may have been damaged on their way. */

	_Alignas(RTE_CACHE_LINE_SIZE) struct dpdk_pattern pattern;
	struct rte_mbuf *lent[WEFT_MAX_BURST];

	uint16_t index;
	uint16_t next_lane;     /* To read, counted from the device's first. */
	struct rte_ring *inbox; /* Frames from other queues, from itself, or fed. */
	struct rte_flow *rule;
	uint64_t now_ns; /* As of the latest chores. */
	uint64_t chores_ns;
	uint64_t icmp_ns; /* When the budget for ICMP will be whole again. */
	uint64_t hint_ns; /* When the next hint may leave. */
	struct dpdk_counters counters;
	/* Counts the mbufs that point into the application's memory, plus one. */
	struct rte_mbuf_ext_shared_info tails;
	unsigned waiting_count;
	struct dpdk_waiting waiting[DPDK_MAX_WAITING];

	/* mbufs with no buffer of their own, to point at a packet's data and at its tail. */
	struct rte_mbuf shells[WEFT_MAX_BURST][2];
	struct dpdk_route routes[DPDK_ROUTES];
};

static inline struct dpdk_device *dpdk_device_of(struct weft_device *device)
{
	return container_of(device, struct dpdk_device, base);
}

static inline struct dpdk_queue *dpdk_queue_of(struct weft_queue *queue)
{
	return container_of(queue, struct dpdk_queue, base);
}

/* The queue that has this UDP port, which must be one of the device's. */
static inline struct dpdk_queue *dpdk_queue_at(const struct dpdk_device *device, uint16_t port)
{
	return dpdk_queue_of(device->base.queues[port - device->link.first_port]);
}

static inline void dpdk_count(_Atomic uint64_t *counter, unsigned amount)
{
	atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
			      memory_order_relaxed);
}

static inline bool dpdk_port_runs(const struct dpdk_device *device)
{
	return atomic_load_explicit(&device->memif.state, memory_order_acquire) ==
	       DPDK_MEMIF_RUNNING;
}

/* Make the queue's next receive do its chores. */
static inline void dpdk_call_for_chores(struct dpdk_queue *queue)
{
	queue->chores_ns = 0;
	queue->attend_ns = 0;
}

/* settings.c: these fail as weft_context_open() and weft_connect() do. */
int wdpdk_settings_parse(const struct weft_device_config *config, struct dpdk_settings *settings,
			 struct dpdk_link *link);
int wdpdk_resolve(struct weft_device *base, const char *text, struct weft_address *address);
void wdpdk_format(const struct weft_device *base, const struct weft_address *address, char *text,
		  size_t text_bytes);

/* eal.c, port.c and steering_start: called under the control lock. */
int wdpdk_eal_start(const char *arguments, bool *started_here);
int wdpdk_port_find(const char *name, uint16_t *port_id);
/* Fill in the device's port, and its link's MAC address, changing nothing. */
int wdpdk_port_plan(struct dpdk_device *device, uint16_t port_id);
int wdpdk_port_start(struct dpdk_device *device, bool is_set_up);
void wdpdk_port_stop(struct dpdk_device *device);
bool wdpdk_link_is_up(uint16_t port_id);

/* attributes.c: members of struct weft_driver. */
void wdpdk_list(struct weft_listing *listing);
void wdpdk_describe(const struct weft_device *base, struct weft_device_info *info);
void wdpdk_print_specific(const struct weft_device_info *info, char *text, size_t text_bytes);
unsigned wdpdk_counters(const struct weft_device *base, uint32_t queue,
			struct weft_counter counters[WEFT_MAX_DRIVER_COUNTERS]);

/* queue.c */
struct dpdk_queue *wdpdk_queue_create(struct dpdk_device *device, uint16_t index,
				      unsigned inbox_frames);
void wdpdk_queue_destroy(struct dpdk_queue *queue);
/* Timed work: ageing, waiting packets, the state of the link. */
void wdpdk_queue_chores(struct dpdk_queue *queue, uint64_t now_ns);
unsigned wdpdk_guarded_receive(struct dpdk_queue *queue, struct rte_mbuf **mbufs, unsigned max);
unsigned wdpdk_guarded_send(struct dpdk_queue *queue, struct rte_mbuf **mbufs, unsigned count);
/* Put a frame into target's inbox; false if that is full. */
bool wdpdk_hand_over(struct dpdk_queue *queue, struct dpdk_queue *target, struct rte_mbuf *mbuf);
/* Set the length of a frame that ends at end, padding it if it is short. */
void wdpdk_frame_finish(struct rte_mbuf *mbuf, uint8_t *end);
/* Send one of the driver's own frames, or drop it. to is NULL if it isn't for one host. */
void wdpdk_emit(struct dpdk_queue *queue, const struct dpdk_host *to, struct rte_mbuf *mbuf,
		uint8_t *end);

/* receive.c */
unsigned wdpdk_receive(struct weft_queue *base, struct weft_rx_packet *packets, unsigned max,
		       uint64_t now_ns);
void wdpdk_source(struct weft_queue *base, const struct weft_rx_packet *packet,
		  struct weft_address *address);

/* send.c */
unsigned wdpdk_send(struct weft_queue *base, const struct weft_tx_packet *packets, unsigned count,
		    uint64_t now_ns);
void wdpdk_send_waiting(struct dpdk_queue *queue, uint64_t now_ns);
/* Send a datagram of the driver's own from another port, back the way that frame came. */
void wdpdk_send_reply(struct dpdk_queue *queue, const struct dpdk_frame *frame, const uint8_t *data,
		      uint16_t data_bytes);

/* discovery.c: ARP and NDP. */
void wdpdk_ask_for(struct dpdk_queue *queue, const struct dpdk_host *host);
void wdpdk_announce(struct dpdk_queue *queue);
void wdpdk_take_arp(struct dpdk_queue *queue, const struct dpdk_frame *frame);
void wdpdk_take_ndp(struct dpdk_queue *queue, const struct dpdk_frame *frame);

/* icmp.c */
void wdpdk_send_icmp(struct dpdk_queue *queue, const struct rte_ether_addr *to_mac,
		     const struct dpdk_host *to, const uint8_t header[DPDK_ICMP_HEADER_BYTES],
		     const uint8_t *body, uint16_t body_bytes);
void wdpdk_answer_echo(struct dpdk_queue *queue, const struct dpdk_frame *frame);
void wdpdk_bounce(struct dpdk_queue *queue, const struct dpdk_frame *frame);

/* steering.c */
void wdpdk_steering_start(struct dpdk_device *device);
void wdpdk_steering_stop(struct dpdk_device *device);
/* A datagram came to the wrong queue: tell its sender which source port would do better. */
void wdpdk_give_hint(struct dpdk_queue *queue, const struct dpdk_frame *frame);
void wdpdk_take_hint(struct dpdk_queue *queue, const struct dpdk_frame *frame);

/* zero_copy.c */
/* Does a planned port suit sending from pinned memory? */
bool wdpdk_can_borrow(const struct dpdk_device *device);
/* Once the port runs: offer the core to borrow tails, if they can be taken back. */
void wdpdk_zero_copy_start(struct dpdk_device *device);
/* An mbuf that points at a packet's pinned tail, or NULL. */
struct rte_mbuf *wdpdk_borrow_tail(struct dpdk_queue *queue, const struct weft_tx_packet *packet);
struct weft_pin *wdpdk_pin(struct weft_device *base, void *start, size_t length_bytes);
void wdpdk_unpin(struct weft_device *base, struct weft_pin *handle);
void wdpdk_reclaim(struct weft_queue *base);

/* memif.c */
int wdpdk_memif_start(struct dpdk_device *device);
void wdpdk_memif_stop(struct dpdk_device *device);
/* Called with chores_lock held. */
void wdpdk_memif_watch(struct dpdk_queue *queue, uint64_t now_ns);
void wdpdk_memif_take(struct dpdk_queue *queue, const struct dpdk_frame *frame);
/* The port refused frames: is that for lack of a peer, and not of room? */
bool wdpdk_memif_is_down(struct dpdk_device *device);

/* driver.c: the open device on a port, or NULL. It stays open until it is released. */
struct dpdk_device *wdpdk_device_hold(uint16_t port_id);
void wdpdk_device_release(uint16_t port_id);

#endif
