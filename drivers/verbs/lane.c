/* SPDX-License-Identifier: BSD-3-Clause */

/* Work requests and completions: everything that touches a QP. */
#include "lane.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "verbs.h"

enum {
	CACHE_LINE_BYTES = 64,
	/* A UD receive starts with room for the network's header. RC leaves it unused. */
	GRH_BYTES = sizeof(struct ibv_grh),
	/* Enough for a packet with one small record. */
	WANTED_INLINE_BYTES = 128,
};

static bool is_datagram(const struct verbs_lane *lane)
{
	return lane->id->qp_type == IBV_QPT_UD;
}

static uint8_t *slot_at(const struct verbs_ring *ring, uint32_t position)
{
	return ring->slots + (size_t)(position & (ring->depth - 1)) * ring->slot_bytes;
}

static size_t ring_bytes(const struct verbs_ring *ring)
{
	return (size_t)ring->depth * ring->slot_bytes;
}

static struct verbs_ring make_ring(uint32_t depth, uint32_t packet_bytes)
{
	size_t slot_bytes = GRH_BYTES + sizeof(struct verbs_header) + packet_bytes;

	return (struct verbs_ring){
		.depth = depth,
		.slot_bytes = (uint32_t)roundup(slot_bytes, CACHE_LINE_BYTES),
	};
}

static void post_receives(struct verbs_lane *lane, uint32_t until)
{
	struct verbs_ring *rx = &lane->rx;
	uint32_t skip_bytes = is_datagram(lane) ? 0 : GRH_BYTES;

	while (rx->posted != until && !lane->broken) {
		struct ibv_recv_wr requests[WEFT_MAX_BURST];
		struct ibv_sge pieces[WEFT_MAX_BURST];
		struct ibv_recv_wr *refused;
		uint32_t count = MIN(until - rx->posted, WEFT_MAX_BURST);

		for (uint32_t i = 0; i < count; i++) {
			pieces[i] = (struct ibv_sge){
				.addr = (uintptr_t)slot_at(rx, rx->posted++) + skip_bytes,
				.length = rx->slot_bytes - skip_bytes,
				.lkey = lane->mr->lkey,
			};
			requests[i] = (struct ibv_recv_wr){
				.next = i + 1 < count ? &requests[i + 1] : NULL,
				.sg_list = &pieces[i],
				.num_sge = 1,
			};
		}
		lane->broken = ibv_post_recv(lane->id->qp, requests, &refused) != 0;
	}
	rx->posted = until;
}

static int create_qp(struct verbs_lane *lane, uint32_t inline_bytes)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = lane->tx.cq,
		.recv_cq = lane->rx.cq,
		.qp_type = lane->id->qp_type,
		.cap.max_send_wr = lane->tx.depth,
		.cap.max_recv_wr = lane->rx.depth,
		.cap.max_send_sge = 2,
		.cap.max_recv_sge = 1,
		.cap.max_inline_data = inline_bytes,
	};

	lane->inline_bytes = inline_bytes;
	return rdma_create_qp(lane->id, lane->mr->pd, &attr);
}

void weft_verbs_lane_stop(struct verbs_lane *lane)
{
	if (lane->id != NULL && lane->id->qp != NULL)
		rdma_destroy_qp(lane->id);
	lane->broken = true;
	lane->borrowing = false;
	lane->tx.completed = lane->tx.posted;
}

static int register_slots(struct verbs_lane *lane, struct ibv_pd *pd)
{
	size_t bytes = ring_bytes(&lane->tx) + ring_bytes(&lane->rx);
	uint8_t *slots =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (slots == MAP_FAILED)
		return weft_verbs_fail("allocate packet buffers");
	lane->tx.slots = slots;
	lane->rx.slots = slots + ring_bytes(&lane->tx);
	lane->mr = ibv_reg_mr(pd, slots, bytes, IBV_ACCESS_LOCAL_WRITE);
	return lane->mr == NULL ? weft_verbs_fail("register packet buffers") : 0;
}

int weft_verbs_lane_open(struct verbs_lane *lane, struct rdma_cm_id *id, struct ibv_pd *pd,
			 const struct verbs_lane_shape *shape)
{
	*lane = (struct verbs_lane){
		.id = id,
		.tx = make_ring(shape->tx_depth, shape->tx_packet_bytes),
		.rx = make_ring(shape->rx_depth, shape->rx_packet_bytes),
	};

	int error = register_slots(lane, pd);

	if (error != 0)
		return error;
	lane->tx.cq = ibv_create_cq(id->verbs, (int)lane->tx.depth, lane, NULL, 0);
	if (lane->tx.cq != NULL)
		lane->rx.cq =
			ibv_create_cq(id->verbs, (int)lane->rx.depth, lane, shape->arrivals, 0);
	if (lane->rx.cq == NULL)
		return weft_verbs_fail("create a completion queue");
	if (shape->arrivals != NULL)
		ibv_req_notify_cq(lane->rx.cq, 0);
	/* Verbs has no query for how much a device can inline. */
	if (create_qp(lane, WANTED_INLINE_BYTES) != 0 && create_qp(lane, 0) != 0)
		return weft_verbs_fail("create a QP");
	weft_verbs_lane_refill(lane);
	return lane->broken ? weft_verbs_fail("post receives") : 0;
}

void weft_verbs_lane_close(struct verbs_lane *lane)
{
	weft_verbs_lane_stop(lane);
	if (lane->rx.cq != NULL)
		ibv_destroy_cq(lane->rx.cq);
	if (lane->tx.cq != NULL)
		ibv_destroy_cq(lane->tx.cq);
	if (lane->mr != NULL)
		ibv_dereg_mr(lane->mr);
	if (lane->tx.slots != NULL)
		munmap(lane->tx.slots, ring_bytes(&lane->tx) + ring_bytes(&lane->rx));
}

static void discard_completions(struct ibv_cq *cq)
{
	struct ibv_wc completion;

	while (ibv_poll_cq(cq, 1, &completion) > 0)
		;
}

void weft_verbs_lane_renew(struct verbs_lane *lane)
{
	uint32_t until = lane->rx.posted;

	weft_verbs_lane_stop(lane);
	discard_completions(lane->tx.cq);
	discard_completions(lane->rx.cq);
	if (create_qp(lane, lane->inline_bytes) != 0)
		return;
	lane->broken = false;
	lane->rx.posted = lane->rx.completed;
	post_receives(lane, until);
}

void weft_verbs_lane_reap(struct verbs_lane *lane)
{
	struct ibv_wc completions[16];

	while (lane->tx.completed != lane->tx.posted && !lane->broken) {
		int count = ibv_poll_cq(lane->tx.cq, 16, completions);

		lane->broken = count < 0;
		for (int i = 0; i < count && !lane->broken; i++) {
			if (completions[i].status == IBV_WC_SUCCESS)
				lane->tx.completed = (uint32_t)completions[i].wr_id;
			else
				lane->broken = true;
		}
		if (count < 16)
			break;
	}
	if (verbs_reached(lane->tx.completed, lane->borrowed_until))
		lane->borrowing = false;
}

void weft_verbs_lane_reclaim(struct verbs_lane *lane, uint64_t deadline_ns)
{
	weft_verbs_lane_reap(lane);
	while (lane->borrowing && !lane->broken && verbs_now_ns() < deadline_ns) {
		sched_yield();
		weft_verbs_lane_reap(lane);
	}
	if (lane->borrowing)
		weft_verbs_lane_stop(lane);
}

unsigned weft_verbs_lane_receive(struct verbs_lane *lane, struct verbs_message *messages,
				 unsigned max)
{
	struct ibv_wc completions[WEFT_MAX_BURST];
	uint32_t overhead_bytes = sizeof(struct verbs_header) + (is_datagram(lane) ? GRH_BYTES : 0);
	unsigned taken = 0;

	if (lane->broken)
		return 0;

	int count = ibv_poll_cq(lane->rx.cq, (int)max, completions);

	lane->broken = count < 0;
	for (int i = 0; i < count; i++) {
		const struct ibv_wc *completion = &completions[i];

		if (completion->status != IBV_WC_SUCCESS) {
			lane->broken = true;
			break;
		}

		uint8_t *slot = slot_at(&lane->rx, lane->rx.completed++);

		if (completion->byte_len >= overhead_bytes)
			messages[taken++] = (struct verbs_message){
				.header = (struct verbs_header *)(slot + GRH_BYTES),
				.packet_bytes = completion->byte_len - overhead_bytes,
				.from_qp = completion->src_qp,
				.network_header = completion->wc_flags & IBV_WC_GRH ? slot : NULL,
			};
	}
	return taken;
}

void weft_verbs_lane_refill(struct verbs_lane *lane)
{
	post_receives(lane, lane->rx.completed + lane->rx.depth);
}

/* Copy into the next slot all that the device doesn't borrow. Returns the number of pieces. */
static int gather(struct verbs_lane *lane, const struct verbs_header *header,
		  const struct weft_tx_packet *packet, struct ibv_sge pieces[2])
{
	uint8_t *slot = slot_at(&lane->tx, lane->tx.posted++);
	uint8_t *end = mempcpy(slot, header, sizeof(*header));

	if (packet->data_bytes > 0)
		end = mempcpy(end, packet->data, packet->data_bytes);
	if (packet->tail_key == 0 && packet->tail_bytes > 0)
		end = mempcpy(end, packet->tail, packet->tail_bytes);
	pieces[0] = (struct ibv_sge){(uintptr_t)slot, (uint32_t)(end - slot), lane->mr->lkey};
	if (packet->tail_key == 0)
		return 1;
	pieces[1] = (struct ibv_sge){(uintptr_t)packet->tail, packet->tail_bytes, packet->tail_key};
	lane->borrowed_until = lane->tx.posted;
	lane->borrowing = true;
	return 2;
}

bool weft_verbs_chain_add(struct verbs_chain *chain, struct verbs_lane *lane,
			  const struct verbs_target *target, const struct verbs_header *header,
			  const struct weft_tx_packet *packet)
{
	if (chain->lane != lane || chain->count == WEFT_MAX_BURST) {
		weft_verbs_chain_post(chain);
		weft_verbs_lane_reap(lane);
		chain->lane = lane;
	}
	if (lane->broken || lane->tx.posted - lane->tx.completed == lane->tx.depth)
		return false;

	struct ibv_send_wr *request = &chain->requests[chain->count];
	struct ibv_sge *pieces = chain->pieces[chain->count++];
	int piece_count = gather(lane, header, packet, pieces);

	*request = (struct ibv_send_wr){
		.wr_id = lane->tx.posted,
		.next = request + 1,
		.sg_list = pieces,
		.num_sge = piece_count,
		.opcode = IBV_WR_SEND,
		.wr.ud = {target->ah, target->qp_number, target->qkey},
	};
	if (piece_count == 1 && pieces[0].length <= lane->inline_bytes)
		request->send_flags = IBV_SEND_INLINE;
	/* Soft-iWARP leaves an unsignalled send's pages in its socket even after it completes. */
	if (piece_count == 2 && !is_datagram(lane))
		request->send_flags = IBV_SEND_SIGNALED;
	return true;
}

void weft_verbs_chain_post(struct verbs_chain *chain)
{
	if (chain->count == 0)
		return;

	struct ibv_send_wr *last = &chain->requests[chain->count - 1];
	struct ibv_send_wr *refused;

	/* Its completion frees the whole chain's slots, even if nothing is sent afterwards. */
	last->send_flags |= IBV_SEND_SIGNALED;
	last->next = NULL;
	if (ibv_post_send(chain->lane->id->qp, chain->requests, &refused) != 0)
		chain->lane->broken = true;
	chain->count = 0;
}
