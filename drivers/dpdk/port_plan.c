/* SPDX-License-Identifier: BSD-3-Clause */

/* Works out what a port can do and how it is to be used, without changing it. */
#include <errno.h>
#include <inttypes.h>
#include <net/if.h>
#include <stdlib.h>

#include <rte_devargs.h>
#include <rte_kvargs.h>

#include "common/netdev.h"
#include "compat.h"
#include "device.h"

enum {
	NIC_DESCRIPTORS = 1024,
	MIN_BUFFER_BYTES = 2048,
	/* Some NICs round their buffers down to this. */
	BUFFER_UNIT_BYTES = 1024,
	FRAME_OVERHEAD_BYTES = RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN + 2 * RTE_VLAN_HLEN,
	MEMIF_LOG2_RING_FRAMES = 10,
	AF_PACKET_FRAME_BYTES = 2048,
	AF_PACKET_RING_FRAMES = 512,
	/* The kernel's header and padding, in each frame of a packet socket's ring. */
	AF_PACKET_OVERHEAD_BYTES = 80,
};

/* What holds a port's MTU down. */
struct mtu_limit {
	uint32_t mtu;
	const char *remedy;
};

/* On a virtual port the CPUs move the frames, and a burst waits for the one before it. */
enum {
	MEMORY_BATCHING_NS = 100000,
	KERNEL_BATCHING_NS = 250000
};

static const struct dpdk_traits known_traits[] = {
	{"net_memif", MEMORY_BATCHING_NS, .memory_only = true, .copies = true, .ignores_mtu = true},
	{"net_ring", MEMORY_BATCHING_NS, .memory_only = true, .uses_all_lanes = true,
	 .ignores_mtu = true},
	{"net_af_packet", KERNEL_BATCHING_NS, .copies = true, .uses_all_lanes = true,
	 .ignores_mtu = true},
	{"net_af_xdp", KERNEL_BATCHING_NS, .uses_all_lanes = true, .ignores_mtu = true,
	 .set_up_once = true},
	{"net_e1000_em", .stop_resets = true},
	{"net_e1000_igb", .stop_resets = true},
	{"net_vmxnet3", .stop_resets = true},
};

static bool is_driven_by(const struct dpdk_port *port, const char *driver_name)
{
	return strcmp(port->info.driver_name, driver_name) == 0;
}

/* NULL if they are malformed, or have a key that is not among keys. */
static struct rte_kvargs *parse_arguments(const struct dpdk_port *port, const char *const *keys)
{
	const struct rte_devargs *devargs = rte_dev_devargs(port->info.device);

	return rte_kvargs_parse(devargs != NULL && devargs->args != NULL ? devargs->args : "",
				keys);
}

/* These two read a value as the poll-mode drivers do. */
static uint32_t number_argument(const struct rte_kvargs *arguments, const char *key,
				uint32_t fallback)
{
	const char *value = rte_kvargs_get(arguments, key);

	return value != NULL ? (uint32_t)strtoul(value, NULL, 10) : fallback;
}

static bool argument_says(const struct rte_kvargs *arguments, const char *key, const char *word)
{
	const char *value = rte_kvargs_get(arguments, key);

	return value != NULL && strstr(value, word) != NULL;
}

static uint32_t mtu_of_frame(const struct dpdk_link *link, uint32_t frame_bytes)
{
	return frame_bytes - RTE_MIN(frame_bytes, (uint32_t)dpdk_ethernet_bytes(link));
}

/* memif corrupts a frame that is longer than one buffer, and tells nobody how long that is. */
static int study_memif(struct dpdk_device *device, struct mtu_limit *limit)
{
	static const char *const keys[] = {
		"id",     "role",      "bsize",  "rsize",           "mac",
		"secret", "zero-copy", "socket", "socket-abstract", DPDK_MEMIF_LATER_ARGS NULL,
	};
	struct dpdk_port *port = &device->port;
	struct rte_kvargs *arguments = parse_arguments(port, keys);

	if (arguments == NULL)
		return weft_fail(-EINVAL,
				 "%s has an argument that memif doesn't know, so it ignored them "
				 "all: check the spelling of its --vdev",
				 port->name);

	bool zero_copy = argument_says(arguments, "zero-copy", "yes");

	device->memif.present = !device->settings.borrowed;
	device->memif.server = argument_says(arguments, "role", "server") ||
			       argument_says(arguments, "role", "master");
	device->memif.buffer_bytes =
		(uint16_t)number_argument(arguments, "bsize", DPDK_MEMIF_BUFFER_BYTES);
	port->ring_frames = 1U << number_argument(arguments, "rsize", MEMIF_LOG2_RING_FRAMES);
	rte_kvargs_free(arguments);
	*limit = (struct mtu_limit){mtu_of_frame(&device->link, device->memif.buffer_bytes),
				    "raise bsize at both ends (9152 suits an MTU of 9000)"};
	if (zero_copy)
		return weft_fail(-EINVAL, "%s: Weft needs memif's copy mode; drop zero-copy=yes",
				 port->name);
	return 0;
}

static void study_af_packet(struct dpdk_device *device, struct mtu_limit *limit)
{
	struct dpdk_port *port = &device->port;
	struct rte_kvargs *arguments = parse_arguments(port, NULL);
	uint32_t frame_bytes = number_argument(arguments, "framesz", AF_PACKET_FRAME_BYTES);

	port->ring_frames = number_argument(arguments, "framecnt", AF_PACKET_RING_FRAMES);
	port->buffer_bytes = (uint16_t)RTE_MIN(frame_bytes, UINT16_MAX - RTE_PKTMBUF_HEADROOM);
	rte_kvargs_free(arguments);
	*limit = (struct mtu_limit){
		mtu_of_frame(&device->link,
			     frame_bytes -
				     RTE_MIN(frame_bytes, (uint32_t)AF_PACKET_OVERHEAD_BYTES)),
		"raise framesz and blocksz (16384 suits an MTU of 9000)"};
}

/* 0 if the port is not one of the kernel's interfaces. */
static uint32_t kernel_mtu(const struct dpdk_port *port)
{
	char interface[IF_NAMESIZE];

	return if_indextoname(port->info.if_index, interface) != NULL ? weft_netdev_mtu(interface)
								      : 0;
}

static int choose_mtu(struct dpdk_device *device, struct mtu_limit limit)
{
	struct dpdk_port *port = &device->port;
	uint32_t overhead_bytes = dpdk_ip_bytes(&device->link) + sizeof(struct rte_udp_hdr);
	uint16_t port_mtu = RTE_ETHER_MTU;
	uint32_t usual = port->traits.ignores_mtu ? kernel_mtu(port) : 0;

	rte_eth_dev_get_mtu(port->id, &port_mtu);
	if (usual != 0 && usual < limit.mtu)
		limit = (struct mtu_limit){usual, "raise its interface's with \"ip link set\""};
	if (device->settings.borrowed && !port->traits.ignores_mtu)
		limit = (struct mtu_limit){port_mtu, "the application must configure more"};
	if (usual == 0)
		usual = port_mtu;

	uint32_t mtu = device->settings.mtu != 0 ? device->settings.mtu : RTE_MIN(usual, limit.mtu);

	if (mtu > limit.mtu || limit.mtu < WEFT_MIN_PACKET_BYTES + overhead_bytes)
		return weft_fail(-EINVAL, "%s carries an MTU of at most %" PRIu32 ": %s",
				 port->name, limit.mtu, limit.remedy);
	if (mtu < WEFT_MIN_PACKET_BYTES + overhead_bytes)
		return weft_fail(-EINVAL, "an MTU of %" PRIu32 " is too small: Weft needs %" PRIu32,
				 mtu, WEFT_MIN_PACKET_BYTES + overhead_bytes);
	port->mtu = (uint16_t)RTE_MIN(mtu, WEFT_MAX_PACKET_BYTES + overhead_bytes);

	/* The pool of a port that is set up once must suit whatever is asked of it later. */
	uint32_t room_bytes = port->traits.set_up_once
				      ? port->info.max_rx_pktlen
				      : RTE_ALIGN_CEIL(port->mtu + FRAME_OVERHEAD_BYTES,
						       (uint32_t)BUFFER_UNIT_BYTES);

	port->buffer_bytes = (uint16_t)RTE_MAX(port->buffer_bytes, room_bytes);
	return 0;
}

static int choose_lanes(struct dpdk_device *device)
{
	const struct dpdk_settings *settings = &device->settings;
	struct dpdk_port *port = &device->port;
	int available = RTE_MIN(port->info.max_rx_queues, port->info.max_tx_queues);
	int usual = device->link.port_count;

	if (settings->borrowed) {
		available = settings->fed
				    ? port->info.nb_tx_queues
				    : RTE_MIN(port->info.nb_rx_queues, port->info.nb_tx_queues);
		available -= settings->first_lane;
	} else if (port->traits.uses_all_lanes) {
		usual = available;
	} else if (device->memif.present) {
		/* Both ends must have the same number, and can't tell each other. */
		usual = 1;
	} else if (is_driven_by(port, "net_vmxnet3")) {
		/* It refuses any other number. */
		usual = (int)rte_align32prevpow2((uint32_t)usual);
	}
	if (available < RTE_MAX(settings->lanes, 1))
		return weft_fail(-EINVAL, "%s has %d queues from number %u on, which is too few",
				 port->name, RTE_MAX(available, 0), settings->first_lane);
	port->lanes = settings->lanes != 0 ? settings->lanes : (uint16_t)RTE_MIN(usual, available);
	device->shares_lanes = port->lanes != device->link.port_count ||
			       (device->memif.present && port->lanes > 1);
	return 0;
}

static void choose_offloads(struct dpdk_device *device)
{
	struct dpdk_port *port = &device->port;
	uint64_t offloads = port->info.tx_offload_capa;
	struct rte_eth_txq_info lane;

	if (device->settings.borrowed)
		offloads =
			rte_eth_tx_queue_info_get(port->id, device->settings.first_lane, &lane) == 0
				? lane.conf.offloads
				: 0;
	port->sums_udp = device->settings.offloads && device->link.framing != DPDK_ETHER &&
			 (offloads & RTE_ETH_TX_OFFLOAD_UDP_CKSUM) != 0;
}

static void choose_mac(struct dpdk_link *link, uint16_t port_id)
{
	/* Ring ports have none. */
	if (rte_eth_macaddr_get(port_id, &link->mac) != 0 ||
	    !rte_is_valid_assigned_ether_addr(&link->mac))
		rte_eth_random_addr(link->mac.addr_bytes);
	if (link->framing == DPDK_ETHER)
		memcpy(&link->host, &link->mac, sizeof(link->mac));
}

int wdpdk_port_plan(struct dpdk_device *device, uint16_t port_id)
{
	struct dpdk_port *port = &device->port;
	int error = rte_eth_dev_info_get(port_id, &port->info);

	port->id = port_id;
	rte_eth_dev_get_name_by_port(port_id, port->name);
	if (error != 0)
		return weft_fail(-EIO, "%s doesn't describe itself: %s", port->name,
				 strerror(-error));
	port->socket = rte_eth_dev_socket_id(port_id);
	port->ring_frames = NIC_DESCRIPTORS;
	port->buffer_bytes = MIN_BUFFER_BYTES;
	for (size_t i = 0; i < RTE_DIM(known_traits); i++)
		if (is_driven_by(port, known_traits[i].driver_name))
			port->traits = known_traits[i];
	choose_mac(&device->link, port_id);
	choose_offloads(device);

	struct mtu_limit limit = {
		RTE_MIN(port->info.max_mtu, mtu_of_frame(&device->link, port->info.max_rx_pktlen)),
		"ask for no more"};

	if (is_driven_by(port, "net_memif"))
		error = study_memif(device, &limit);
	else if (is_driven_by(port, "net_af_packet"))
		study_af_packet(device, &limit);
	if (error == 0)
		error = choose_mtu(device, limit);
	return error != 0 ? error : choose_lanes(device);
}
