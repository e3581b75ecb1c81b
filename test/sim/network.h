/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The simulated network. A packet crosses its sender's uplink, the trunk out of the sender's
 * switch if the receiver is on another, and the receiver's downlink. Each of these links is a
 * drop-tail queue followed by a wire, so a downlink's queue is the switch's buffer for that port.
 */
#ifndef SIM_NETWORK_H
#define SIM_NETWORK_H

#include "agenda.h"
#include "base/list.h"
#include "random.h"
#include "weft_driver.h"

enum {
	SIM_MAX_STATIONS = 1024,
	SIM_MAX_SWITCHES = 8,
	/* UDP, IPv4 and Ethernet, with its check, preamble and gap. */
	SIM_FRAMING_BYTES = 66,
};

#define SIM_GBPS UINT64_C(1000000000)

/* Zero means no limit, or no harm. All of it may be changed at any time. */
struct sim_link_spec {
	uint64_t bits_per_second;
	uint64_t delay_ns;
	uint64_t jitter_ns; /* Up to this much more, but never overtaking. */
	uint32_t buffer_bytes;
	uint32_t ecn_bytes;    /* A packet that finds more than this queued is marked. */
	uint32_t packet_bytes; /* Longer ones vanish. */
	double loss;           /* The chance that a packet is lost... */
	double loss_again;     /* ...and that the one after a lost one is too. */
	double reorder;        /* The chance that it is held back by up to reorder_ns. */
	double duplicate;      /* The chance that a copy follows within reorder_ns. */
	uint64_t reorder_ns;
	double damage; /* The chance that a bit flips, or that its end is cut off. */
};

struct sim_link_stats {
	uint64_t packets; /* That went on the wire. */
	uint64_t overflows;
};

struct sim_link {
	struct sim_link_spec spec;
	struct sim_link_stats stats;
	uint64_t idle_ns;   /* When its queue will be empty... */
	uint64_t remainder; /* ...and the fraction of a nanosecond, times the rate. */
	uint64_t arrival_ns;
	bool just_lost;
};

struct sim_packet {
	struct sim_event hop;
	struct wf_link link; /* Among all that are on their way; after that, its holder's. */
	struct sim_network *network;
	struct weft_address from;
	struct weft_address to;
	uint16_t length_bytes;
	uint16_t flags; /* enum weft_packet_flags */
	uint8_t links_crossed;
	uint8_t data[]; /* No longer than need be, so that a sanitizer sees overruns. */
};

/* Where a host plugs in. */
struct sim_station {
	struct sim_link uplink;
	struct sim_link downlink;
	uint32_t index;
	uint32_t switch_index;
	uint32_t partition; /* Packets pass only between stations that agree on this. */
	/* Takes the packet over, to free() it or pass it to sim_network_bounce(). */
	void (*deliver)(struct sim_station *station, struct sim_packet *packet);
};

struct sim_network {
	struct sim_agenda agenda;
	struct sim_random random;
	struct sim_link trunks[SIM_MAX_SWITCHES]; /* Out of each switch. */
	/* Optional: sees each packet as it is sent, and returns false to lose it. */
	bool (*filter)(struct sim_network *network, const struct sim_packet *packet);
	struct wf_list packets;
	uint32_t station_count;
	struct sim_station *stations[SIM_MAX_STATIONS];
};

void sim_network_init(struct sim_network *network, uint64_t seed, uint64_t start_ns);
/* Destroy its hosts first. */
void sim_network_destroy(struct sim_network *network);
void sim_network_attach(struct sim_network *network, struct sim_station *station);
struct weft_address sim_station_address(const struct sim_station *station, uint32_t port);
/* The station that an address names. */
struct sim_station *sim_network_find(const struct sim_network *network,
				     const struct weft_address *address);

/* Copy a packet and send it. One for the sender's own station arrives at once, and unharmed. */
void sim_network_send(struct sim_network *network, const struct weft_address *from,
		      const struct weft_tx_packet *packet);
/* Return the start of a delivered packet to its sender, as ICMP does for a closed port. */
void sim_network_bounce(struct sim_packet *packet);

/* Free up to max from the front of a list. */
void sim_packets_free(struct wf_list *packets, uint32_t max);

uint64_t sim_link_queue_bytes(const struct sim_link *link, uint64_t now_ns);
/* When the link's queue has room for any packet; perhaps in the past. */
uint64_t sim_link_room_ns(const struct sim_link *link);

static inline struct sim_packet *sim_packet_at(struct wf_link *link)
{
	return WF_CONTAINER_OF(link, struct sim_packet, link);
}

#endif
