/* SPDX-License-Identifier: BSD-3-Clause */

/* The receive path. */
#include "device.h"

static __rte_always_inline bool matches(const struct dpdk_pattern *pattern, const uint8_t *frame)
{
	dpdk_words differences = {0};

#pragma GCC unroll 4
	for (size_t i = 0; i < RTE_DIM(pattern->mask); i++) {
		dpdk_words words;

		memcpy(&words, frame + i * sizeof(words), sizeof(words));
		differences |= (words & pattern->mask[i]) ^ pattern->value[i];
	}
	return (differences[0] | differences[1]) == 0;
}

static inline bool port_found_damage(const struct rte_mbuf *mbuf)
{
	return (mbuf->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_BAD;
}

/* Data is left to Weft's own check, but nothing else covers the addresses. */
static inline bool is_intact(const struct dpdk_queue *queue, const struct rte_mbuf *mbuf,
			     const struct rte_udp_hdr *udp)
{
	const size_t ip_bytes = sizeof(struct rte_ipv4_hdr);

	if (port_found_damage(mbuf))
		return false;
	return queue->framing != DPDK_IPV4 ||
	       (mbuf->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) == RTE_MBUF_F_RX_IP_CKSUM_GOOD ||
	       rte_raw_cksum((const uint8_t *)udp - ip_bytes, ip_bytes) == UINT16_MAX;
}

static __rte_always_inline bool take_plain(const struct dpdk_queue *queue,
					   const struct rte_mbuf *mbuf,
					   struct weft_rx_packet *packet)
{
	uint8_t *frame = rte_pktmbuf_mtod(mbuf, uint8_t *);
	uint8_t *data = frame + queue->header_bytes;
	const struct rte_udp_hdr *udp = (const struct rte_udp_hdr *)data - 1;
	int data_bytes = rte_be_to_cpu_16(udp->dgram_len) - (int)sizeof(*udp);

	if (unlikely(!matches(&queue->pattern, frame) || data_bytes <= DPDK_HINT_BYTES ||
		     data_bytes + queue->header_bytes > mbuf->data_len || mbuf->nb_segs != 1))
		return false;
	if (queue->verifies && unlikely(!is_intact(queue, mbuf, udp)))
		return false;
	packet->data = data;
	packet->length_bytes = (uint16_t)data_bytes;
	packet->flags = 0;
	return true;
}

static void hand_off(struct dpdk_queue *queue, struct dpdk_queue *target, struct rte_mbuf *mbuf)
{
	if (wdpdk_hand_over(queue, target, mbuf)) {
		dpdk_count(&queue->counters.handed_off, target != queue);
	} else {
		dpdk_count(&queue->counters.drops_no_room, 1);
		rte_pktmbuf_free(mbuf);
	}
}

/* Act on a frame that no engine is to see. */
static void consume(struct dpdk_queue *queue, const struct dpdk_frame *frame)
{
	switch (frame->kind) {
	case DPDK_FRAME_DATAGRAM:
		wdpdk_bounce(queue, frame);
		dpdk_count(&queue->counters.drops_foreign, 1);
		break;
	case DPDK_FRAME_HINT:
		wdpdk_take_hint(queue, frame);
		break;
	case DPDK_FRAME_ARP:
		wdpdk_take_arp(queue, frame);
		break;
	case DPDK_FRAME_NDP:
		wdpdk_take_ndp(queue, frame);
		break;
	case DPDK_FRAME_ECHO:
		wdpdk_answer_echo(queue, frame);
		break;
	case DPDK_FRAME_HELLO:
	case DPDK_FRAME_GOODBYE:
		wdpdk_memif_take(queue, frame);
		break;
	case DPDK_FRAME_BOUNCE:
	case DPDK_FRAME_FOREIGN:
		dpdk_count(&queue->counters.drops_foreign, 1);
		break;
	}
}

/* An application's port may scatter a frame. Returns it in one mbuf, or drops it. */
static struct rte_mbuf *gather(struct dpdk_queue *queue, struct rte_mbuf *mbuf)
{
	const struct dpdk_device *device = queue->device;
	struct rte_mbuf *whole = NULL;

	if (rte_pktmbuf_is_contiguous(mbuf))
		return mbuf;
	if (mbuf->pkt_len > device->port.buffer_bytes)
		dpdk_count(&queue->counters.drops_foreign, 1);
	else if ((whole = rte_pktmbuf_copy(mbuf, device->pool, 0, UINT32_MAX)) == NULL)
		dpdk_count(&queue->counters.drops_no_room, 1);
	rte_pktmbuf_free(mbuf);
	return whole;
}

/* Returns the mbuf that holds the packet, or NULL once a frame with none is disposed of. */
static __rte_noinline struct rte_mbuf *take_other(struct dpdk_queue *queue, struct rte_mbuf *mbuf,
						  struct weft_rx_packet *packet)
{
	const struct dpdk_link *link = &queue->device->link;
	struct dpdk_frame frame = {.kind = DPDK_FRAME_FOREIGN};

	mbuf = gather(queue, mbuf);
	if (mbuf == NULL)
		return NULL;
	if (!port_found_damage(mbuf))
		wdpdk_frame_parse(link, mbuf, &frame);

	bool for_engine = dpdk_is_for_engine(link, &frame);

	if (for_engine && frame.local_port != queue->base.port) {
		if (frame.kind == DPDK_FRAME_DATAGRAM)
			wdpdk_give_hint(queue, &frame);
		hand_off(queue, dpdk_queue_at(queue->device, frame.local_port), mbuf);
		return NULL;
	}
	if (!for_engine || frame.kind == DPDK_FRAME_HINT) {
		consume(queue, &frame);
		rte_pktmbuf_free(mbuf);
		return NULL;
	}
	packet->data = frame.payload;
	packet->length_bytes = frame.payload_bytes;
	packet->flags = (frame.congested ? WEFT_PACKET_CONGESTED : 0) |
			(frame.kind == DPDK_FRAME_BOUNCE ? WEFT_PACKET_BOUNCED : 0);
	return mbuf;
}

/* Turn the first count of queue->lent into packets, keeping only the mbufs that hold one. */
static __rte_always_inline unsigned lend(struct dpdk_queue *queue, unsigned count,
					 struct weft_rx_packet *packets)
{
	unsigned lent = 0;

	for (unsigned i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = queue->lent[i];

		if (unlikely(!take_plain(queue, mbuf, &packets[lent]))) {
			mbuf = take_other(queue, mbuf, &packets[lent]);
			if (mbuf == NULL)
				continue;
		}
		packets[lent].token = lent;
		queue->lent[lent++] = mbuf;
	}
	queue->lent_count = (uint16_t)lent;
	return lent;
}

static __rte_always_inline void reclaim(struct dpdk_queue *queue)
{
	struct dpdk_stack *stack = queue->stack;
	unsigned count = queue->lent_count;

	if (count == 0)
		return;
	queue->lent_count = 0;
	if (stack == NULL) {
		rte_pktmbuf_free_bulk(queue->lent, count);
		return;
	}
	/* Lent mbufs are unchained and unshared. In reverse, the next burst gets the same order. */
	struct rte_mbuf **top = &stack->mbufs[stack->count];

	stack->count += count;
	while (count != 0)
		*top++ = queue->lent[--count];
}

/* A frame that is for no engine stays with the queue that read it. */
static struct dpdk_queue *owner_of(struct dpdk_queue *reader, const struct rte_mbuf *mbuf)
{
	const struct dpdk_device *device = reader->device;
	struct dpdk_frame frame;

	if (matches(&reader->pattern, rte_pktmbuf_mtod(mbuf, const uint8_t *)))
		return reader;
	wdpdk_frame_parse(&device->link, mbuf, &frame);
	return dpdk_is_for_engine(&device->link, &frame) ? dpdk_queue_at(device, frame.local_port)
							 : reader;
}

/*
 * Several queues read this lane. Its frames all go into inboxes, the reader's own too, before the
 * next queue may read: otherwise fresh frames would overtake those that are being handed off.
 */
static void sort_lane(struct dpdk_queue *queue, unsigned max)
{
	struct dpdk_lane *lane = &queue->device->lanes[queue->next_lane];
	struct rte_mbuf *mbufs[WEFT_MAX_BURST];
	unsigned count = 0;

	if (pthread_spin_trylock(&lane->receive_lock) != 0)
		return;
	if (dpdk_port_runs(queue->device))
		count = rte_eth_rx_burst(queue->port_id, queue->lane, mbufs, (uint16_t)max);
	for (unsigned i = 0; i < count; i++)
		hand_off(queue, owner_of(queue, mbufs[i]), mbufs[i]);
	pthread_spin_unlock(&lane->receive_lock);
}

static unsigned read_inbox(struct dpdk_queue *queue, struct rte_mbuf **mbufs, unsigned max)
{
	return rte_ring_sc_dequeue_burst(queue->inbox, (void **)mbufs, max, NULL);
}

static __rte_noinline unsigned receive_attentively(struct dpdk_queue *queue,
						   struct weft_rx_packet *packets, unsigned max,
						   uint64_t now_ns)
{
	const struct dpdk_device *device = queue->device;
	bool fed = device->settings.fed;
	bool sorts = device->port.lanes < device->link.port_count;

	if (now_ns >= queue->chores_ns)
		wdpdk_queue_chores(queue, now_ns);

	/* Half a burst, so that a busy inbox can't starve the lane. */
	unsigned count = read_inbox(queue, queue->lent, fed || sorts ? max : (max + 1) / 2);
	bool inbox_is_quiet = !device->settings.borrowed && device->link.port_count == 1 &&
			      rte_ring_empty(queue->inbox);

	queue->attend_ns = inbox_is_quiet && !queue->guarded ? queue->chores_ns : 0;
	if (fed)
		return lend(queue, count, packets);
	if (sorts) {
		sort_lane(queue, max);
		count += read_inbox(queue, queue->lent + count, max - count);
	} else if (queue->guarded) {
		count += wdpdk_guarded_receive(queue, queue->lent + count, max - count);
	} else {
		count += rte_eth_rx_burst(queue->port_id, queue->lane, queue->lent + count,
					  (uint16_t)(max - count));
	}
	return lend(queue, count, packets);
}

unsigned wdpdk_receive(struct weft_queue *base, struct weft_rx_packet *packets, unsigned max,
		       uint64_t now_ns)
{
	struct dpdk_queue *queue = dpdk_queue_of(base);

	reclaim(queue);
	if (unlikely(now_ns >= queue->attend_ns))
		return receive_attentively(queue, packets, max, now_ns);

	unsigned count = rte_eth_rx_burst(queue->port_id, queue->lane, queue->lent, (uint16_t)max);

	return count == 0 ? 0 : lend(queue, count, packets);
}

void wdpdk_source(struct weft_queue *base, const struct weft_rx_packet *packet,
		  struct weft_address *address)
{
	struct dpdk_queue *queue = dpdk_queue_of(base);
	const struct dpdk_link *link = &queue->device->link;
	struct dpdk_frame frame;

	wdpdk_frame_parse(link, queue->lent[packet->token], &frame);
	*address = (struct weft_address){.port = frame.peer_port};
	memcpy(address->host, &frame.peer, sizeof(address->host));

	/* The answer need not wait for ARP, and finds its way back even with no gateway set. */
	if (frame.kind == DPDK_FRAME_DATAGRAM && link->framing != DPDK_ETHER &&
	    (!link->has_gateway || wdpdk_is_on_link(link, &frame.peer)))
		wdpdk_neighbour_learn(&queue->device->neighbours, &frame.peer, &frame.peer_mac,
				      true, queue->now_ns);
}
