/* SPDX-License-Identifier: BSD-3-Clause */

/* Sending from the application's memory on a NIC: mapping it, lending it, and taking it back. */
#define ALLOW_EXPERIMENTAL_API /* rte_dev_dma_map() is, in 22.11. */
#include <stdlib.h>
#include <unistd.h>

#include <rte_bus.h>
#include <rte_cycles.h>

#include "device.h"

enum {
	/* A second descriptor and mbuf, and a scalar transmit path, only pay for jumbo frames. */
	BORROW_BYTES = 2048,
	/* Each takes one of the 128 lists of memory that the whole process has. */
	MAX_MAPPINGS = 32,
	/* Configuration testing, which no host takes for traffic. */
	FILLER_ETHER_TYPE = 0x9000,
	STALL_MS = 20,
};

struct dpdk_pin {
	struct weft_pin base;
	void *start;
	size_t length_bytes;
	bool mapped; /* By this pin, rather than by the EAL. */
};

enum overlap {
	OVERLAP_NONE,
	OVERLAP_INSIDE_EAL,
	OVERLAP_OTHER,
};

/* All of a process's NICs share one IOMMU domain. */
static pthread_mutex_t mappings_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned mapping_count;

bool wdpdk_can_borrow(const struct dpdk_device *device)
{
	const struct dpdk_port *port = &device->port;

	return device->settings.zero_copy && !device->settings.borrowed && !device->shares_lanes &&
	       port->mtu > BORROW_BYTES && rte_eal_iova_mode() == RTE_IOVA_VA &&
	       strcmp(rte_bus_name(rte_dev_bus(port->info.device)), "pci") == 0 &&
	       port->info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS &&
	       (device->link.framing != DPDK_IPV6 || port->sums_udp);
}

/* Never called: the queue keeps a reference of its own. */
static void free_nothing(void *addr, void *opaque)
{
	(void)addr;
	(void)opaque;
}

/* Can a stalled queue be emptied by way of the whole port, with no other engine disturbed? */
static bool may_restart(const struct dpdk_port *port)
{
	return port->traits.stop_resets && port->lanes == 1;
}

void wdpdk_zero_copy_start(struct dpdk_device *device)
{
	const struct dpdk_port *port = &device->port;

	/* Starting a queue that runs only tells whether it could be stopped. */
	if (!wdpdk_can_borrow(device) ||
	    !(may_restart(port) || rte_eth_dev_tx_queue_start(port->id, 0) == 0))
		return;
	device->base.borrow_bytes = BORROW_BYTES;
	for (unsigned i = 0; i < device->link.port_count; i++) {
		struct dpdk_queue *queue = dpdk_queue_of(device->base.queues[i]);

		queue->tails.free_cb = free_nothing;
		rte_mbuf_ext_refcnt_set(&queue->tails, 1);
	}
}

static int compare(const struct rte_memseg_list *list, void *argument)
{
	const struct dpdk_pin *pin = argument;
	uintptr_t list_start = (uintptr_t)list->base_va;
	uintptr_t list_end = list_start + list->len;
	uintptr_t start = (uintptr_t)pin->start;
	uintptr_t end = start + pin->length_bytes;

	if (end <= list_start || start >= list_end)
		return OVERLAP_NONE;
	return !list->external && start >= list_start && end <= list_end ? OVERLAP_INSIDE_EAL
									 : OVERLAP_OTHER;
}

static bool map(const struct dpdk_device *device, struct dpdk_pin *pin)
{
	/* DPDK takes a mapping that overlaps another for a success, though vfio refuses it. */
	enum overlap overlap = rte_memseg_list_walk(compare, pin);

	if (overlap != OVERLAP_NONE)
		return overlap == OVERLAP_INSIDE_EAL;
	if (mapping_count == MAX_MAPPINGS ||
	    rte_extmem_register(pin->start, pin->length_bytes, NULL, 0,
				(size_t)sysconf(_SC_PAGESIZE)) != 0)
		return false;
	pin->mapped = rte_dev_dma_map(device->port.info.device, pin->start, (uintptr_t)pin->start,
				      pin->length_bytes) == 0;
	if (pin->mapped)
		mapping_count++;
	else
		rte_extmem_unregister(pin->start, pin->length_bytes);
	return pin->mapped;
}

struct weft_pin *wdpdk_pin(struct weft_device *base, void *start, size_t length_bytes)
{
	struct dpdk_pin *pin = malloc(sizeof(*pin));

	if (pin == NULL)
		return NULL;
	/* The NIC uses the process's own addresses, so the key need say nothing. */
	*pin = (struct dpdk_pin){.base.key = 1, .start = start, .length_bytes = length_bytes};
	pthread_mutex_lock(&mappings_lock);
	bool usable = map(dpdk_device_of(base), pin);

	pthread_mutex_unlock(&mappings_lock);
	if (usable)
		return &pin->base;
	free(pin);
	return NULL;
}

void wdpdk_unpin(struct weft_device *base, struct weft_pin *handle)
{
	struct dpdk_pin *pin = container_of(handle, struct dpdk_pin, base);

	if (pin->mapped) {
		pthread_mutex_lock(&mappings_lock);
		rte_dev_dma_unmap(dpdk_device_of(base)->port.info.device, pin->start,
				  (uintptr_t)pin->start, pin->length_bytes);
		rte_extmem_unregister(pin->start, pin->length_bytes);
		mapping_count--;
		pthread_mutex_unlock(&mappings_lock);
	}
	free(pin);
}

struct rte_mbuf *wdpdk_borrow_tail(struct dpdk_queue *queue, const struct weft_tx_packet *packet)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(queue->device->pool);
	uintptr_t address = (uintptr_t)packet->tail;

	if (mbuf == NULL)
		return NULL;
	rte_mbuf_ext_refcnt_update(&queue->tails, 1);
	rte_pktmbuf_attach_extbuf(mbuf, (void *)address, address, packet->tail_bytes,
				  &queue->tails);
	mbuf->data_len = packet->tail_bytes;
	return mbuf;
}

/* A shortest frame to the port's own address, which the first switch discards. */
static bool send_filler(const struct dpdk_queue *queue)
{
	const struct dpdk_device *device = queue->device;
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(device->pool);

	if (mbuf == NULL)
		return false;

	struct rte_ether_hdr *ethernet = rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *);

	*ethernet = (struct rte_ether_hdr){device->link.mac, device->link.mac,
					   RTE_BE16(FILLER_ETHER_TYPE)};
	wdpdk_frame_finish(mbuf, (uint8_t *)(ethernet + 1));
	if (rte_eth_tx_burst(queue->port_id, queue->lane, &mbuf, 1) == 1)
		return true;
	rte_pktmbuf_free(mbuf);
	return false;
}

static bool has_tails(const struct dpdk_queue *queue)
{
	return rte_mbuf_ext_refcnt_read(&queue->tails) > 1;
}

/* Most drivers free a sent mbuf only to reuse its descriptor, so go round the ring if need be. */
static void push_out_tails(const struct dpdk_queue *queue)
{
	const uint64_t stall_cycles = rte_get_timer_hz() / MS_PER_S * STALL_MS;
	uint64_t progress_cycles = rte_get_timer_cycles();

	for (uint32_t fillers = 0;
	     has_tails(queue) && fillers < 2 * queue->device->port.ring_frames;) {
		if (rte_eth_tx_done_cleanup(queue->port_id, queue->lane, 0) > 0) {
			progress_cycles = rte_get_timer_cycles();
		} else if (send_filler(queue)) {
			progress_cycles = rte_get_timer_cycles();
			fillers++;
		} else if (rte_get_timer_cycles() - progress_cycles > stall_cycles) {
			return;
		}
	}
}

void wdpdk_reclaim(struct weft_queue *base)
{
	const struct dpdk_queue *queue = dpdk_queue_of(base);

	push_out_tails(queue);
	if (!has_tails(queue))
		return;
	/* The link is down or paused. Stopping drops whatever the NIC has not sent. */
	if (rte_eth_dev_tx_queue_stop(queue->port_id, queue->lane) == 0) {
		rte_eth_dev_tx_queue_start(queue->port_id, queue->lane);
	} else if (may_restart(&queue->device->port)) {
		rte_eth_dev_stop(queue->port_id);
		rte_eth_dev_start(queue->port_id);
	}
}
