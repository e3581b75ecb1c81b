/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening and closing a verbs device, its addresses and pins, and the driver's table. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/ip_address.h"
#include "common/numa_node.h"
#include "common/options.h"
#include "verbs.h"

enum transport {
	TRANSPORT_AUTO,
	TRANSPORT_UD,
	TRANSPORT_RC,
};

enum {
	/* RoCE v2's UDP, BTH, DETH and ICRC, and ours. Other links come within tens of bytes. */
	TRANSPORT_HEADER_BYTES = 8 + 12 + 8 + 4 + sizeof(struct verbs_header),
	/* A second piece costs the device one more read across the bus. */
	BORROW_BYTES = 1024,
	/* A burst crosses a 10 Gb/s link in about this long. */
	BATCHING_NS = 200000,
};

struct settings {
	unsigned transport;
	uint64_t rx_packets;
	uint64_t tx_packets;
	uint64_t max_peers;
	uint64_t dscp;
	bool zero_copy;
};

struct verbs_pin {
	struct weft_pin base;
	struct ibv_mr *mr;
};

static int parse_settings(const char *text, struct settings *settings)
{
	static const char *const transports[] = {"auto", "ud", "rc", NULL};
	const struct weft_option options[] = {
		{.key = "transport", .choice = &settings->transport, .choices = transports},
		{.key = "rx_packets", .integer = &settings->rx_packets, .min = 128, .max = 16384},
		{.key = "tx_packets", .integer = &settings->tx_packets, .min = 64, .max = 16384},
		{.key = "max_peers", .integer = &settings->max_peers, .min = 1, .max = 1 << 24},
		{.key = "dscp", .integer = &settings->dscp, .max = 63},
		{.key = "zero_copy", .flag = &settings->zero_copy},
		{0},
	};

	*settings = (struct settings){.rx_packets = 512, .tx_packets = 128, .zero_copy = true};

	int error = weft_options_parse("verbs", text, options);

	if (error == 0 && !(powerof2(settings->rx_packets) && powerof2(settings->tx_packets)))
		return weft_fail(-EINVAL, "verbs: rx_packets and tx_packets must be powers of two");
	return error;
}

/* A packet has to fit one datagram, which RoCE's 1024 bytes on an MTU of 1500 are too few for. */
static int choose_transport(struct verbs_device *device, const struct rdma_cm_id *id,
			    unsigned transport)
{
	const char *name = ibv_get_device_name(id->verbs->device);
	bool iwarp = id->verbs->device->transport_type == IBV_TRANSPORT_IWARP;
	struct ibv_port_attr port;

	errno = ibv_query_port(id->verbs, id->port_num, &port);
	if (errno != 0)
		return weft_verbs_fail("query the port");

	uint32_t mtu_bytes = UINT32_C(128) << port.active_mtu;
	bool has_ud = !iwarp && mtu_bytes >= sizeof(struct verbs_header) + WEFT_MIN_PACKET_BYTES;

	if (transport == TRANSPORT_UD && iwarp)
		return weft_fail(-EINVAL, "verbs: %s is an iWARP device, which has no UD", name);
	if (transport == TRANSPORT_UD && !has_ud)
		return weft_fail(-EINVAL,
				 "verbs: the active MTU of %s, %" PRIu32 ", is too small for UD: "
				 "raise its interface's MTU to 2200 or more",
				 name, mtu_bytes);
	device->datagrams = has_ud && transport != TRANSPORT_RC;
	device->roce = !iwarp && port.link_layer == IBV_LINK_LAYER_ETHERNET;
	device->base.packet_bytes =
		device->datagrams ? mtu_bytes - sizeof(struct verbs_header) : WEFT_MAX_PACKET_BYTES;
	device->base.carrier = iwarp          ? "TCP to each engine's port, at both ends"
			       : device->roce ? "RoCE, which is UDP port 4791"
					      : "InfiniBand traffic in the partition of both ends";
	device->base.numa_node = weft_numa_node_of("infiniband", name);
	snprintf(device->base.name, sizeof(device->base.name), "verbs:%.57s", name);
	return 0;
}

/* Settle which device and address are meant. The port comes later, in the transport's space. */
static int identify(struct verbs_device *device, const char *name, unsigned transport)
{
	struct weft_address *address = &device->base.address;
	uint32_t port = address->port;
	int error = weft_verbs_check_device(name);

	if (error != 0)
		return error;
	device->events = rdma_create_event_channel();
	if (device->events == NULL)
		return weft_verbs_fail("open the connection manager");
	address->port = 0;
	error = weft_verbs_bind(device->events, RDMA_PS_TCP, name, address, &device->anchor);
	address->port = port;
	if (error != 0)
		return error;
	device->pd = ibv_alloc_pd(device->anchor->verbs);
	if (device->pd == NULL)
		return weft_verbs_fail("allocate a protection domain");
	return choose_transport(device, device->anchor, transport);
}

/* RC registers memory as peers come, when no call can fail for a limit that is too low. */
static int check_room_for_a_peer(struct ibv_pd *pd)
{
	size_t bytes = (size_t)2 * VERBS_RC_DEPTH * (WEFT_MAX_PACKET_BYTES + 256);
	void *memory = calloc(1, bytes);
	struct ibv_mr *mr =
		memory == NULL ? NULL : ibv_reg_mr(pd, memory, bytes, IBV_ACCESS_LOCAL_WRITE);
	int error = mr == NULL ? weft_verbs_fail("register packet buffers") : ibv_dereg_mr(mr);

	free(memory);
	return error;
}

static int watch(int epoll_fd, int fd)
{
	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

static int open_descriptors(struct verbs_queue *queue)
{
	queue->arrivals = ibv_create_comp_channel(queue->device->pd->context);
	queue->raise_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	queue->base.fd = epoll_create1(EPOLL_CLOEXEC);
	if (queue->arrivals == NULL || queue->raise_fd < 0 || queue->base.fd < 0 ||
	    fcntl(queue->arrivals->fd, F_SETFL, O_NONBLOCK) != 0 ||
	    watch(queue->base.fd, queue->arrivals->fd) != 0 ||
	    watch(queue->base.fd, queue->raise_fd) != 0)
		return weft_verbs_fail("make a descriptor");
	return 0;
}

static int open_queue(struct verbs_device *device, const struct settings *settings)
{
	struct weft_address address = device->base.address;
	struct verbs_queue *queue = calloc(1, sizeof(*queue));

	if (queue == NULL)
		return weft_fail(-ENOMEM, "verbs: out of memory");
	if (address.port != 0)
		address.port += device->queue_count;
	device->base.queues[device->queue_count++] = &queue->base;
	queue->device = device;
	pthread_mutex_init(&queue->lock, NULL);

	int error = open_descriptors(queue);
	struct verbs_lane_shape shape = {
		.tx_depth = (uint32_t)settings->tx_packets,
		.tx_packet_bytes = device->base.packet_bytes,
		.rx_depth = (uint32_t)settings->rx_packets,
		.rx_packet_bytes = VERBS_UD_MESSAGE_BYTES - sizeof(struct verbs_header),
		.arrivals = queue->arrivals,
	};

	if (error == 0)
		error = weft_verbs_bind(device->events,
					device->datagrams ? RDMA_PS_UDP : RDMA_PS_TCP,
					ibv_get_device_name(device->pd->context->device), &address,
					&queue->listener);
	if (error == 0 && device->datagrams)
		error = weft_verbs_lane_open(&queue->lane, queue->listener, device->pd, &shape);
	queue->base.port = address.port;
	return error != 0 ? error : weft_verbs_listen(queue->listener, &address);
}

static void close_queue(struct verbs_queue *queue)
{
	weft_verbs_lane_close(&queue->lane);
	if (queue->listener != NULL)
		rdma_destroy_id(queue->listener);
	if (queue->arrivals != NULL)
		ibv_destroy_comp_channel(queue->arrivals);
	if (queue->raise_fd >= 0)
		close(queue->raise_fd);
	if (queue->base.fd >= 0)
		close(queue->base.fd);
	pthread_mutex_destroy(&queue->lock);
	free(queue);
}

static void close_device(struct weft_device *base)
{
	struct verbs_device *device = (struct verbs_device *)base;

	weft_verbs_connector_stop(device);
	for (uint32_t i = 0; i < device->queue_count; i++)
		close_queue(verbs_queue_at(device, i));
	if (device->pd != NULL)
		ibv_dealloc_pd(device->pd);
	if (device->anchor != NULL)
		rdma_destroy_id(device->anchor);
	if (device->events != NULL)
		rdma_destroy_event_channel(device->events);
	if (device->wake_fd >= 0)
		close(device->wake_fd);
	free(base->queues);
	free(device);
}

static int check_config(const struct weft_device_config *config, struct weft_address *address)
{
	int error = weft_ip_parse_local(config->address, address, NULL);

	if (error != 0)
		return error;
	if (weft_ip_check_ports(address->port, config->queues) != 0)
		return -EINVAL;
	if (config->gateway != NULL)
		return weft_fail(-EINVAL,
				 "verbs: the kernel's routes apply, so it takes no gateway");
	return 0;
}

static int fit_mtu(struct weft_device *base, uint32_t mtu)
{
	base->framing_bytes =
		TRANSPORT_HEADER_BYTES +
		(weft_ip_is_v4(base->address.host) ? sizeof(struct iphdr) : sizeof(struct ip6_hdr));
	if (mtu == 0)
		return 0;
	if (mtu < WEFT_MIN_PACKET_BYTES + base->framing_bytes)
		return weft_fail(-EINVAL, "verbs: the MTU must be at least %" PRIu32,
				 WEFT_MIN_PACKET_BYTES + base->framing_bytes);
	base->packet_bytes = MIN(base->packet_bytes, mtu - base->framing_bytes);
	return 0;
}

/* Soft-iWARP holds even root to the limit. */
static bool may_lock_without_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
}

static void describe(struct verbs_device *device, const struct settings *settings)
{
	struct weft_device *base = &device->base;

	base->batching_ns = BATCHING_NS;
	/* Pins could use up a limit that RC needs for its next peer. */
	if (settings->zero_copy && (device->datagrams || may_lock_without_limit()))
		base->borrow_bytes = BORROW_BYTES;
	/* Less the slots that are lent to the core, or whose credit is on its way. */
	base->queue_packets = device->datagrams ? (uint32_t)settings->rx_packets - WEFT_MAX_BURST
						: VERBS_RC_DEPTH - 2 * VERBS_CREDIT_PACKETS;
	device->dscp = (uint8_t)settings->dscp;
	device->max_peers = (uint32_t)settings->max_peers;
	if (device->max_peers == 0)
		device->max_peers = device->datagrams ? 1 << 18 : 1024;
}

static int set_up(struct verbs_device *device, const struct weft_device_config *config)
{
	struct settings settings;
	int error = parse_settings(config->options, &settings);

	if (error == 0)
		error = check_config(config, &device->base.address);
	if (error == 0)
		error = identify(device, config->name, settings.transport);
	if (error == 0)
		error = fit_mtu(&device->base, config->mtu);
	if (error == 0 && !device->datagrams)
		error = check_room_for_a_peer(device->pd);
	if (error != 0)
		return error;
	describe(device, &settings);
	while (error == 0 && device->queue_count < config->queues)
		error = open_queue(device, &settings);
	if (error != 0)
		return error;
	device->base.address.port = device->base.queues[0]->port;
	return weft_verbs_connector_start(device);
}

static int open_device(const struct weft_device_config *config, struct weft_device **base)
{
	struct verbs_device *device = calloc(1, sizeof(*device));

	if (device == NULL)
		return weft_fail(-ENOMEM, "verbs: out of memory");
	device->wake_fd = -1;
	device->base.queues = calloc(config->queues, sizeof(struct weft_queue *));

	int error = device->base.queues == NULL ? weft_fail(-ENOMEM, "verbs: out of memory")
						: set_up(device, config);

	if (error != 0)
		close_device(&device->base);
	else
		*base = &device->base;
	return error;
}

static bool means_this_host(const uint8_t host[16])
{
	return weft_ip_is_wildcard(host) || memcmp(host, &in6addr_loopback, 16) == 0 ||
	       (weft_ip_is_v4(host) && host[WEFT_IPV4_OFFSET] == IN_LOOPBACKNET);
}

static int resolve(struct weft_device *device, const char *text, struct weft_address *address)
{
	const struct weft_address *own = &device->address;
	struct weft_address peer;
	int error = weft_ip_parse_peer(text, weft_ip_family(own->host), &peer);

	if (error != 0)
		return error;
	if (means_this_host(peer.host))
		memcpy(peer.host, own->host, sizeof(peer.host));
	if (weft_ip_is_v4(peer.host) != weft_ip_is_v4(own->host) ||
	    weft_ip_is_link_local(peer.host) != weft_ip_is_link_local(own->host))
		return weft_fail(-ENETUNREACH,
				 "verbs: can't reach %s: open this end on an %s address as well",
				 text,
				 weft_ip_is_v4(peer.host)           ? "IPv4"
				 : weft_ip_is_link_local(peer.host) ? "IPv6 link-local"
								    : "IPv6");
	peer.scope = own->scope;
	*address = peer;
	return 0;
}

static struct weft_pin *pin_pages(struct weft_device *base, void *start, size_t length_bytes)
{
	struct verbs_pin *pin = malloc(sizeof(*pin));

	if (pin == NULL)
		return NULL;
	pin->mr = ibv_reg_mr(((struct verbs_device *)base)->pd, start, length_bytes, 0);
	if (pin->mr == NULL) {
		free(pin);
		return NULL;
	}
	pin->base.key = pin->mr->lkey;
	return &pin->base;
}

static void unpin_pages(struct weft_device *device, struct weft_pin *base)
{
	struct verbs_pin *pin = (struct verbs_pin *)base;

	(void)device;
	ibv_dereg_mr(pin->mr);
	free(pin);
}

const struct weft_driver weft_verbs_driver = {
	.struct_bytes = sizeof(struct weft_driver),
	.abi = WEFT_DRIVER_ABI,
	.name = "verbs",
	.open = open_device,
	.close = close_device,
	.resolve = resolve,
	.receive = weft_verbs_receive,
	.source = weft_verbs_source,
	.send = weft_verbs_send,
	.pin = pin_pages,
	.unpin = unpin_pages,
	.reclaim = weft_verbs_reclaim,
	.list = weft_verbs_list,
	.describe = weft_verbs_describe,
	.print_specific = weft_verbs_print_specific,
	.counters = weft_verbs_counters,
};
