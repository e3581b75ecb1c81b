/* SPDX-License-Identifier: BSD-3-Clause */

/* What the files of the kernel UDP driver share. */
#ifndef WEFT_DRIVERS_UDP_H
#define WEFT_DRIVERS_UDP_H

#include <net/if.h>
#include <stdalign.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "common/ip_address.h"
#include "weft.h"
#include "weft_driver.h"

enum {
	/* Messages in one receive call. Each is a datagram, or a GRO block of them. */
	UDP_RX_SLOTS = 16,
	/* The largest GRO block, plus lines that keep the slots in different cache sets. */
	UDP_RX_SLOT_BYTES = 65536 + 256,
	/* Room for a local address, a traffic class, and a segment size or an ICMP error. */
	UDP_RX_CONTROL_BYTES = 192,
	/* Room for a local address and a segment size. */
	UDP_TX_CONTROL_BYTES = 64,
};

struct udp_options {
	uint64_t buffer_bytes;
	uint64_t dscp;
	bool ecn;
	bool gro;
	bool gso;
};

/* What the kernel says about one received message. */
struct udp_rx_slot {
	struct iovec iov;
	union weft_sockaddr peer;
	alignas(struct cmsghdr) uint8_t control[UDP_RX_CONTROL_BYTES];
};

/* Messages taken from the socket, and how far they have been lent. */
struct udp_rx {
	unsigned count;        /* Slots that are filled. */
	unsigned next;         /* The slot to lend from. */
	uint32_t offset_bytes; /* How much of that slot is lent. */
	struct mmsghdr messages[UDP_RX_SLOTS];
	struct udp_rx_slot slots[UDP_RX_SLOTS];
	alignas(64) uint8_t data[UDP_RX_SLOTS][UDP_RX_SLOT_BYTES];
};

/* One socket. It belongs to the thread that runs its engine. */
struct udp_queue {
	struct weft_queue base;
	int family;
	bool wildcard; /* Bound to every address, so each path names its own. */
	bool gso;
	/* The error queue may hold something, which keeps the descriptor ready until it is read. */
	bool errors_pending;
	struct udp_rx rx;
};

/* What lies under a local address. */
struct udp_link {
	uint32_t mtu;
	struct weft_numa_node numa_node;
	char interface[IF_NAMESIZE]; /* Empty for a wildcard. */
};

/* Constant once it is open. */
struct udp_device {
	struct weft_device base;
	struct udp_link link;
	uint32_t queue_count;
	struct weft_queue *queues[];
};

static inline struct udp_queue *udp_queue_of(struct weft_queue *queue)
{
	return (struct udp_queue *)queue;
}

/*
 * Find the interface that has address, or sum up all of them for a wildcard. Given the name of
 * an interface, look only there, and replace a wildcard by its address.
 */
int weft_udp_find_link(const char *interface, struct weft_address *address, struct udp_link *link);

/* Report that "can't ACTION" for an errno value, as an error of weft_context_open(). */
int weft_udp_fail_socket(const char *action, int cause);

/* False on a kernel without it. */
bool weft_udp_has_ipv6(void);

/* Give queue a socket that is bound to address, and fill in all but its rx. */
int weft_udp_socket_open(struct udp_queue *queue, const struct weft_address *address,
			 const struct udp_options *options);

/* Tell device, whose packet_bytes is set, how much the socket's receive buffer holds. */
void weft_udp_socket_measure(const struct udp_queue *queue, struct weft_device *device);

/* Prepare a zeroed rx. */
void weft_udp_rx_init(struct udp_rx *rx);

/* attributes.c: members of struct weft_driver. */
void weft_udp_list(struct weft_listing *listing);
void weft_udp_describe(const struct weft_device *base, struct weft_device_info *info);
void weft_udp_print_specific(const struct weft_device_info *info, char *text, size_t text_bytes);
unsigned weft_udp_counters(const struct weft_device *base, uint32_t queue,
			   struct weft_counter counters[WEFT_MAX_DRIVER_COUNTERS]);

/* The other members. */
int weft_udp_resolve(struct weft_device *device, const char *text, struct weft_address *path);
unsigned weft_udp_receive(struct weft_queue *base, struct weft_rx_packet *packets, unsigned max,
			  uint64_t now_ns);
void weft_udp_source(struct weft_queue *base, const struct weft_rx_packet *packet,
		     struct weft_address *path);
unsigned weft_udp_send(struct weft_queue *base, const struct weft_tx_packet *packets,
		       unsigned count, uint64_t now_ns);

#endif
