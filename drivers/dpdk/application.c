/* SPDX-License-Identifier: BSD-3-Clause */

/* The calls of weft_dpdk.h. */
#include <errno.h>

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

static uint64_t read_counter(const _Atomic uint64_t *counter)
{
	return atomic_load_explicit(counter, memory_order_relaxed);
}

int weft_dpdk_stats_get(uint16_t port_id, struct weft_dpdk_stats *stats)
{
	if (stats == NULL || stats->struct_bytes < sizeof(*stats))
		return weft_fail(-EINVAL, "stats is NULL, or its struct_bytes is too small");

	struct dpdk_device *device = wdpdk_device_hold(port_id);

	if (device == NULL)
		return weft_fail(-ENODEV, "no context is open on DPDK port %u", port_id);
	*stats = (struct weft_dpdk_stats){
		.struct_bytes = stats->struct_bytes,
		.drops_no_room = read_counter(&device->feed_drops),
	};
	for (unsigned i = 0; i < device->link.port_count; i++) {
		const struct dpdk_counters *counters =
			&dpdk_queue_of(device->base.queues[i])->counters;

		stats->handed_off += read_counter(&counters->handed_off);
		stats->hints_sent += read_counter(&counters->hints_sent);
		stats->drops_foreign += read_counter(&counters->drops_foreign);
		stats->drops_no_room += read_counter(&counters->drops_no_room);
		stats->drops_unsendable += read_counter(&counters->drops_unsendable);
	}
	wdpdk_device_release(port_id);
	return 0;
}
