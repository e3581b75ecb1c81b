/* SPDX-License-Identifier: BSD-3-Clause */

/* A queue's life, its timed work, and its access to lanes that are not its alone. */
#include <rte_malloc.h>

#include "device.h"

#define CHORES_NS DPDK_MS
#define CHORES_WHILE_WAITING_NS (DPDK_MS / 20)
#define AGEING_NS (1000 * DPDK_MS)

static void init_shells(struct dpdk_queue *queue)
{
	for (unsigned i = 0; i < RTE_DIM(queue->shells); i++) {
		for (unsigned part = 0; part < RTE_DIM(queue->shells[i]); part++) {
			struct rte_mbuf *shell = &queue->shells[i][part];

			shell->pool = queue->device->sink;
			shell->nb_segs = 1;
			rte_mbuf_refcnt_set(shell, 1);
		}
	}
}

struct dpdk_queue *wdpdk_queue_create(struct dpdk_device *device, uint16_t index,
				      unsigned inbox_frames)
{
	size_t inbox_bytes = (size_t)rte_ring_get_memsize(inbox_frames);
	struct dpdk_queue *queue = rte_zmalloc_socket("weft_queue", sizeof(*queue) + inbox_bytes,
						      RTE_CACHE_LINE_SIZE, device->port.socket);

	if (queue == NULL)
		return NULL;
	queue->base.port = device->link.first_port + index;
	queue->base.fd = -1;
	queue->device = device;
	queue->stack = device->stack;
	queue->port_id = device->port.id;
	queue->index = index;
	queue->next_lane = index % device->port.lanes;
	queue->lane = device->settings.first_lane + queue->next_lane;
	queue->header_bytes = dpdk_header_bytes(&device->link);
	queue->framing = device->link.framing;
	queue->guarded = device->shares_lanes;
	queue->wraps = device->sink != NULL;
	queue->verifies = !device->port.traits.memory_only;
	queue->inbox = (struct rte_ring *)(queue + 1);
	rte_ring_init(queue->inbox, "weft_inbox", inbox_frames, RING_F_SC_DEQ);
	wdpdk_pattern_init(&device->link, (uint16_t)queue->base.port, &queue->pattern);
	init_shells(queue);
	return queue;
}

void wdpdk_queue_destroy(struct dpdk_queue *queue)
{
	unsigned count = queue->lent_count;

	do {
		rte_pktmbuf_free_bulk(queue->lent, count);
		count = rte_ring_sc_dequeue_burst(queue->inbox, (void **)queue->lent,
						  RTE_DIM(queue->lent), NULL);
	} while (count != 0);
	for (unsigned i = 0; i < queue->waiting_count; i++)
		rte_pktmbuf_free(queue->waiting[i].mbuf);
	rte_free(queue);
}

/* Whichever queue gets here does these for all, since any of them may go unpolled. */
static void do_device_chores(struct dpdk_queue *queue, uint64_t now_ns)
{
	struct dpdk_device *device = queue->device;

	if (device->memif.present)
		wdpdk_memif_watch(queue, now_ns);
	if (now_ns < device->ageing_ns)
		return;
	device->ageing_ns = now_ns + AGEING_NS;
	/* Renewing a route is what ages its neighbour. */
	dpdk_void_routes(&device->neighbours);
	if (device->announcements_due != 0) {
		device->announcements_due--;
		wdpdk_announce(queue);
	}
}

void wdpdk_queue_chores(struct dpdk_queue *queue, uint64_t now_ns)
{
	struct dpdk_device *device = queue->device;

	queue->now_ns = now_ns;
	if (pthread_spin_trylock(&device->chores_lock) == 0) {
		do_device_chores(queue, now_ns);
		pthread_spin_unlock(&device->chores_lock);
	}
	queue->guarded = device->shares_lanes || !dpdk_port_runs(device);
	wdpdk_send_waiting(queue, now_ns);
	queue->chores_ns =
		now_ns + (queue->waiting_count != 0 ? CHORES_WHILE_WAITING_NS : CHORES_NS);
}

static unsigned read_lane(struct dpdk_device *device, uint16_t lane, struct rte_mbuf **mbufs,
			  unsigned max)
{
	unsigned count = 0;

	/* Whoever has the lock hands over what is ours. */
	if (pthread_spin_trylock(&device->lanes[lane].receive_lock) != 0)
		return 0;
	if (dpdk_port_runs(device))
		count = rte_eth_rx_burst(device->port.id, device->settings.first_lane + lane, mbufs,
					 (uint16_t)max);
	pthread_spin_unlock(&device->lanes[lane].receive_lock);
	return count;
}

/* With more lanes than queues, a queue takes turns over every port_count'th. */
unsigned wdpdk_guarded_receive(struct dpdk_queue *queue, struct rte_mbuf **mbufs, unsigned max)
{
	struct dpdk_device *device = queue->device;
	uint16_t first = queue->next_lane;
	unsigned count;

	do {
		count = read_lane(device, queue->next_lane, mbufs, max);
		queue->next_lane += device->link.port_count;
		if (queue->next_lane >= device->port.lanes)
			queue->next_lane = queue->index % device->port.lanes;
	} while (count == 0 && queue->next_lane != first);
	return count;
}

unsigned wdpdk_guarded_send(struct dpdk_queue *queue, struct rte_mbuf **mbufs, unsigned count)
{
	struct dpdk_device *device = queue->device;
	struct dpdk_lane *lane = &device->lanes[queue->lane - device->settings.first_lane];
	unsigned sent = 0;

	pthread_spin_lock(&lane->send_lock);
	if (dpdk_port_runs(device))
		sent = rte_eth_tx_burst(queue->port_id, queue->lane, mbufs, (uint16_t)count);
	pthread_spin_unlock(&lane->send_lock);
	return sent;
}

bool wdpdk_hand_over(struct dpdk_queue *queue, struct dpdk_queue *target, struct rte_mbuf *mbuf)
{
	/* A queue that has company looks into its inbox at every receive anyway. */
	queue->attend_ns = 0;
	return rte_ring_mp_enqueue(target->inbox, mbuf) == 0;
}

void wdpdk_frame_finish(struct rte_mbuf *mbuf, uint8_t *end)
{
	size_t bytes = (size_t)(end - rte_pktmbuf_mtod(mbuf, uint8_t *));

	if (unlikely(bytes < DPDK_MIN_FRAME_BYTES)) {
		memset(end, 0, DPDK_MIN_FRAME_BYTES - bytes);
		bytes = DPDK_MIN_FRAME_BYTES;
	}
	mbuf->data_len = (uint16_t)bytes;
	mbuf->pkt_len = (uint32_t)bytes;
}

void wdpdk_emit(struct dpdk_queue *queue, const struct dpdk_host *to, struct rte_mbuf *mbuf,
		uint8_t *end)
{
	const struct dpdk_device *device = queue->device;
	bool sent = false;

	wdpdk_frame_finish(mbuf, end);
	if (to != NULL && dpdk_same_host(to, &device->link.host))
		sent = wdpdk_hand_over(queue, queue, mbuf);
	else if (mbuf->pkt_len <= atomic_load_explicit(&device->frame_bytes, memory_order_relaxed))
		sent = wdpdk_guarded_send(queue, &mbuf, 1) == 1;
	if (!sent)
		rte_pktmbuf_free(mbuf);
}
