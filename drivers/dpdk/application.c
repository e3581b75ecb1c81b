/* SPDX-License-Identifier: BSD-3-Clause */

/* Taking frames that the application received from a port that it has lent. */
#include "device.h"

static void feed_queue(struct dpdk_queue *queue, struct rte_mbuf *mbuf)
{
	if (rte_ring_mp_enqueue(queue->inbox, mbuf) == 0)
		return;
	atomic_fetch_add_explicit(&queue->device->feed_drops, 1, memory_order_relaxed);
	rte_pktmbuf_free(mbuf);
}

/* True if Weft has taken the frame. */
static bool feed_one(struct dpdk_device *device, struct rte_mbuf *mbuf)
{
	struct dpdk_frame frame;

	wdpdk_frame_parse(&device->link, mbuf, &frame);
	if (dpdk_is_for_engine(&device->link, &frame)) {
		feed_queue(dpdk_queue_at(device, frame.local_port), mbuf);
		return true;
	}
	if (frame.kind == DPDK_FRAME_ARP || frame.kind == DPDK_FRAME_NDP) {
		struct rte_mbuf *copy = rte_pktmbuf_copy(mbuf, device->pool, 0, UINT32_MAX);

		if (copy != NULL)
			feed_queue(dpdk_queue_of(device->base.queues[0]), copy);
	}
	return false;
}

uint16_t weft_dpdk_feed(uint16_t port_id, struct rte_mbuf **mbufs, uint16_t count)
{
	struct dpdk_device *device = wdpdk_device_hold(port_id);
	uint16_t kept = 0;

	if (device == NULL)
		return count;
	for (uint16_t i = 0; i < count; i++)
		if (!device->settings.borrowed || !feed_one(device, mbufs[i]))
			mbufs[kept++] = mbufs[i];
	wdpdk_device_release(port_id);
	return kept;
}
