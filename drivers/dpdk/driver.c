/* SPDX-License-Identifier: BSD-3-Clause */

/* The dpdk driver: opens and closes devices, one to a port. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_malloc.h>

#include "common/numa_node.h"
#include "device.h"

enum {
	/* Inboxes share this many buffers, within these bounds for each. */
	INBOX_BUDGET_FRAMES = 8192,
	MIN_INBOX_FRAMES = 128,
	MAX_INBOX_FRAMES = 1024,
	/* Frames lent, waiting for a neighbour, or on their way out. */
	QUEUE_FRAMES = 4 * WEFT_MAX_BURST,
	/* af_xdp ignores what it is asked for, and fills rings of its own size. */
	AF_XDP_LANE_FRAMES = 8192,
	ANNOUNCEMENTS = 2,
};

/* What Weft knows of a port. Written under control_lock. */
struct port_slot {
	pthread_rwlock_t lock; /* Keeps device alive for callers without control_lock. */
	struct dpdk_device *device;
	struct rte_mempool *lasting_pool; /* Of a port that is set up once. */
	uint16_t lasting_lanes;
};

static pthread_mutex_t control_lock = PTHREAD_MUTEX_INITIALIZER;
static struct port_slot slots[RTE_MAX_ETHPORTS] = {
	[0 ... RTE_MAX_ETHPORTS - 1] = {.lock = PTHREAD_RWLOCK_INITIALIZER}};
static pid_t eal_owner;

struct dpdk_device *wdpdk_device_hold(uint16_t port_id)
{
	if (port_id >= RTE_DIM(slots) || pthread_rwlock_tryrdlock(&slots[port_id].lock) != 0)
		return NULL;

	struct dpdk_device *device = slots[port_id].device;

	if (device == NULL)
		wdpdk_device_release(port_id);
	return device;
}

void wdpdk_device_release(uint16_t port_id)
{
	pthread_rwlock_unlock(&slots[port_id].lock);
}

static void publish(uint16_t port_id, struct dpdk_device *device)
{
	pthread_rwlock_wrlock(&slots[port_id].lock);
	slots[port_id].device = device;
	pthread_rwlock_unlock(&slots[port_id].lock);
}

/* Only closing a port removes its socket file or XDP program, and a closed port can't reopen. */
static void close_idle_ports(void)
{
	uint16_t id;

	if (getpid() != eal_owner || pthread_mutex_trylock(&control_lock) != 0)
		return;
	RTE_ETH_FOREACH_DEV(id)
	{
		if (slots[id].device == NULL)
			rte_eth_dev_close(id);
	}
	pthread_mutex_unlock(&control_lock);
}

static int start_eal(const char *arguments)
{
	bool started_here;
	int error = wdpdk_eal_start(arguments, &started_here);

	if (error == 0 && started_here) {
		eal_owner = getpid();
		atexit(close_idle_ports);
	}
	return error;
}

static unsigned inbox_frames(const struct dpdk_device *device)
{
	unsigned share = rte_align32prevpow2(INBOX_BUDGET_FRAMES / device->link.port_count);

	return RTE_MAX(RTE_MIN(share, (unsigned)MAX_INBOX_FRAMES), (unsigned)MIN_INBOX_FRAMES);
}

static void create_pools(struct dpdk_device *device)
{
	const struct dpdk_port *port = &device->port;
	bool copies =
		port->traits.copies && !device->settings.borrowed && wdpdk_private_pools_work();
	unsigned count = device->link.port_count * (inbox_frames(device) + QUEUE_FRAMES);

	/* A ring port has one ring each way, whatever lanes it has beyond those that send. */
	if (port->traits.memory_only && !port->traits.copies)
		count += RTE_MIN(port->lanes, device->link.port_count) * 2 * port->ring_frames;
	else if (!port->traits.copies)
		count += port->lanes *
			 (port->traits.set_up_once ? AF_XDP_LANE_FRAMES : 2 * port->ring_frames);

	/* A UDP checksum, which IPv6 must have, needs the packet in one piece. */
	if (copies && device->link.framing != DPDK_IPV6)
		device->sink = wdpdk_sink_pool_create(port->socket);
	if (copies && device->link.port_count == 1) {
		device->pool = wdpdk_private_pool_create(count, port->buffer_bytes, port->socket);
		device->stack = device->pool != NULL ? device->pool->pool_data : NULL;
	} else if (slots[port->id].lasting_pool != NULL) {
		device->pool = slots[port->id].lasting_pool;
	} else if (port->traits.set_up_once) {
		device->pool = wdpdk_gapless_pool_create(count, port->buffer_bytes, port->socket);
	} else {
		device->pool = wdpdk_shared_pool_create(count, port->buffer_bytes, port->socket);
	}
}

static bool create_queues(struct dpdk_device *device)
{
	device->lanes = rte_calloc_socket("weft_lanes", device->port.lanes, sizeof(*device->lanes),
					  RTE_CACHE_LINE_SIZE, device->port.socket);
	device->base.queues = calloc(device->link.port_count, sizeof(struct weft_queue *));
	if (device->lanes == NULL || device->base.queues == NULL)
		return false;
	for (unsigned i = 0; i < device->port.lanes; i++) {
		pthread_spin_init(&device->lanes[i].receive_lock, PTHREAD_PROCESS_PRIVATE);
		pthread_spin_init(&device->lanes[i].send_lock, PTHREAD_PROCESS_PRIVATE);
	}
	for (uint16_t i = 0; i < device->link.port_count; i++) {
		struct dpdk_queue *queue = wdpdk_queue_create(device, i, inbox_frames(device));

		if (queue == NULL)
			return false;
		device->base.queues[i] = &queue->base;
	}
	return true;
}

static void destroy(struct dpdk_device *device)
{
	for (unsigned i = 0; device->base.queues != NULL && i < device->link.port_count; i++)
		if (device->base.queues[i] != NULL)
			wdpdk_queue_destroy(dpdk_queue_of(device->base.queues[i]));
	if (device->stack != NULL)
		rte_mempool_free(device->pool);
	else if (device->pool != NULL && device->pool != slots[device->port.id].lasting_pool)
		wdpdk_shared_pool_retire(device->pool);
	rte_mempool_free(device->sink);
	rte_free(device->lanes);
	free(device->base.queues);
	rte_free(device);
}

static void describe(struct dpdk_device *device)
{
	const struct dpdk_link *link = &device->link;
	const struct dpdk_port *port = &device->port;
	struct weft_device *base = &device->base;
	uint16_t frame_bytes = port->mtu + dpdk_ethernet_bytes(link);

	snprintf(base->name, sizeof(base->name), "dpdk:%.*s",
		 (int)(sizeof(base->name) - sizeof("dpdk:")), port->name);
	memcpy(base->address.host, &link->host, sizeof(link->host));
	base->address.port = link->first_port;
	base->flags =
		WEFT_DEVICE_MIXED_SIZES | (port->traits.memory_only ? WEFT_DEVICE_MEMORY_ONLY : 0);
	base->framing_bytes = dpdk_header_bytes(link);
	base->packet_bytes = frame_bytes - base->framing_bytes;
	base->queue_packets = port->ring_frames;
	if (link->port_count > 1 || device->settings.fed)
		base->queue_packets = RTE_MIN(base->queue_packets, inbox_frames(device) - 1);
	base->batching_ns = port->traits.batching_ns;
	base->carrier =
		link->framing == DPDK_ETHER ? "EtherType 0x88B5, which no router does" : NULL;
	base->numa_node = weft_numa_node_from_id(port->socket);
	atomic_init(&device->frame_bytes, frame_bytes);
}

static int fail_memory(void)
{
	return weft_fail(-ENOMEM,
			 "DPDK has too little memory on the port's NUMA node: reserve more "
			 "hugepages there, or raise -m in the EAL arguments");
}

static int start(struct dpdk_device *device)
{
	struct port_slot *slot = &slots[device->port.id];

	/* The port that had this number has been unplugged. */
	if (!device->port.traits.set_up_once || device->port.info.nb_rx_queues == 0) {
		rte_mempool_free(slot->lasting_pool);
		slot->lasting_pool = NULL;
	}

	bool is_set_up = slot->lasting_pool != NULL;

	if (is_set_up && slot->lasting_lanes != device->port.lanes)
		return weft_fail(-EBUSY, "%s keeps the %u queues that it was first opened with",
				 device->port.name, slot->lasting_lanes);
	describe(device);
	pthread_spin_init(&device->chores_lock, PTHREAD_PROCESS_PRIVATE);
	wdpdk_neighbours_init(&device->neighbours);
	device->announcements_due = ANNOUNCEMENTS;
	create_pools(device);
	if (device->pool == NULL || !create_queues(device))
		return fail_memory();
	if (!device->settings.borrowed) {
		int error = wdpdk_port_start(device, is_set_up);

		if (error != 0)
			return error;
		if (device->port.traits.set_up_once) {
			slot->lasting_pool = device->pool;
			slot->lasting_lanes = device->port.lanes;
		}
	}
	wdpdk_steering_start(device);
	wdpdk_zero_copy_start(device);
	return 0;
}

static int open_port(const char *name, const struct dpdk_settings *settings,
		     const struct dpdk_link *link, struct weft_device **base)
{
	uint16_t port_id;
	int error = wdpdk_port_find(name, &port_id);

	if (error != 0)
		return error;
	if (slots[port_id].device != NULL)
		return weft_fail(-EBUSY,
				 "another context has %s: close it, or give it more engines",
				 slots[port_id].device->base.name);

	struct dpdk_device *device =
		rte_zmalloc_socket("weft_device", sizeof(*device), RTE_CACHE_LINE_SIZE,
				   rte_eth_dev_socket_id(port_id));

	if (device == NULL)
		return fail_memory();
	device->settings = *settings;
	device->link = *link;
	error = wdpdk_port_plan(device, port_id);
	if (error == 0)
		error = start(device);
	if (error != 0) {
		destroy(device);
		return error;
	}
	publish(port_id, device);
	*base = &device->base;
	return 0;
}

static int dpdk_open(const struct weft_device_config *config, struct weft_device **base)
{
	struct dpdk_settings settings;
	struct dpdk_link link;
	int error = wdpdk_settings_parse(config, &settings, &link);

	if (error != 0)
		return error;
	pthread_mutex_lock(&control_lock);
	error = start_eal(config->eal_args);
	if (error == 0)
		error = open_port(config->name, &settings, &link, base);
	pthread_mutex_unlock(&control_lock);
	return error;
}

static void dpdk_close(struct weft_device *base)
{
	struct dpdk_device *device = dpdk_device_of(base);

	pthread_mutex_lock(&control_lock);
	publish(device->port.id, NULL);
	wdpdk_steering_stop(device);
	if (!device->settings.borrowed)
		wdpdk_port_stop(device);
	destroy(device);
	pthread_mutex_unlock(&control_lock);
}

const struct weft_driver weft_dpdk_driver = {
	.struct_bytes = sizeof(struct weft_driver),
	.abi = WEFT_DRIVER_ABI,
	.name = "dpdk",
	.open = dpdk_open,
	.close = dpdk_close,
	.resolve = wdpdk_resolve,
	.format = wdpdk_format,
	.receive = wdpdk_receive,
	.source = wdpdk_source,
	.send = wdpdk_send,
	.pin = wdpdk_pin,
	.unpin = wdpdk_unpin,
	.reclaim = wdpdk_reclaim,
	.list = wdpdk_list,
	.describe = wdpdk_describe,
	.print_specific = wdpdk_print_specific,
	.counters = wdpdk_counters,
};
