/* SPDX-License-Identifier: BSD-3-Clause */

/* A lane is a QP of either type with its two rings of registered packet slots. */
#ifndef WEFT_VERBS_LANE_H
#define WEFT_VERBS_LANE_H

#include <rdma/rdma_cma.h>
#include <stdbool.h>

#include "weft_driver.h"

/* Starts every message, because a completion doesn't name its sender's address or port. */
struct verbs_header {
	uint8_t from_host[16];
	uint16_t from_port; /* All three are little-endian. */
	uint16_t to_port;
	uint32_t magic;
};

/* Where a UD QP sends a message. */
struct verbs_target {
	struct ibv_ah *ah;
	uint32_t qp_number;
	uint32_t qkey;
};

/* Slots are posted, and complete, in order. The counters wrap. */
struct verbs_ring {
	struct ibv_cq *cq;
	uint8_t *slots;
	uint32_t slot_bytes;
	uint32_t depth; /* A power of two. */
	uint32_t posted;
	uint32_t completed;
};

/* Once its queue can reach it, it belongs to the holder of the queue's lock. */
struct verbs_lane {
	struct rdma_cm_id *id; /* Has the QP. Not owned. */
	struct ibv_mr *mr;     /* Of both rings. */
	struct verbs_ring tx;
	struct verbs_ring rx;
	uint32_t inline_bytes;
	uint32_t borrowed_until; /* Sends before this one may refer to the application's memory. */
	bool borrowing;          /* Some of those have not completed. */
	bool broken;             /* The QP has failed or is gone. */
};

struct verbs_lane_shape {
	uint32_t tx_depth;
	uint32_t tx_packet_bytes;
	uint32_t rx_depth;
	uint32_t rx_packet_bytes;
	struct ibv_comp_channel *arrivals; /* Told of receive completions; may be NULL. */
};

/* Sends that will share one doorbell. */
struct verbs_chain {
	struct verbs_lane *lane;
	unsigned count;
	struct ibv_send_wr requests[WEFT_MAX_BURST];
	struct ibv_sge pieces[WEFT_MAX_BURST][2];
};

/* A received message, good until the lane is refilled. */
struct verbs_message {
	struct verbs_header *header;
	uint32_t packet_bytes; /* After the header. */
	uint32_t from_qp;      /* UD only, as is the next. */
	const uint8_t *network_header;
};

/* Give id a QP with every receive posted. After a failure the lane must still be closed. */
int weft_verbs_lane_open(struct verbs_lane *lane, struct rdma_cm_id *id, struct ibv_pd *pd,
			 const struct verbs_lane_shape *shape);

/* Destroy the QP, so that the device touches no memory for it. Takes a lane of zeros too. */
void weft_verbs_lane_stop(struct verbs_lane *lane);

/* Stop the lane and free its rings. */
void weft_verbs_lane_close(struct verbs_lane *lane);

/* Replace a broken UD lane's QP, which gets a new number. Lent messages stay good. */
void weft_verbs_lane_renew(struct verbs_lane *lane);

/* Wait for borrowed tails until deadline_ns, then take them back by breaking the lane. */
void weft_verbs_lane_reclaim(struct verbs_lane *lane, uint64_t deadline_ns);

/* Collect send completions. */
void weft_verbs_lane_reap(struct verbs_lane *lane);

/* Take up to max messages, at most WEFT_MAX_BURST. Those too short for a header are dropped. */
unsigned weft_verbs_lane_receive(struct verbs_lane *lane, struct verbs_message *messages,
				 unsigned max);

/* Post the slots of all messages taken so far again. */
void weft_verbs_lane_refill(struct verbs_lane *lane);

static inline bool verbs_lane_has_lent(const struct verbs_lane *lane)
{
	return lane->rx.posted - lane->rx.completed != lane->rx.depth;
}

static inline void verbs_chain_start(struct verbs_chain *chain)
{
	chain->lane = NULL;
	chain->count = 0;
}

/* Add a send, unless the lane is full. The target is ignored on an RC lane. */
bool weft_verbs_chain_add(struct verbs_chain *chain, struct verbs_lane *lane,
			  const struct verbs_target *target, const struct verbs_header *header,
			  const struct weft_tx_packet *packet);

/* Hand the sends to the device, and empty the chain. */
void weft_verbs_chain_post(struct verbs_chain *chain);

#endif
