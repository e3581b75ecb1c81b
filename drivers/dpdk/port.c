/* SPDX-License-Identifier: BSD-3-Clause */

/* Configures, starts and stops a port that Weft owns. */
#include <errno.h>

#include <rte_bus.h>
#include <rte_cycles.h>

#include "device.h"

/* Copper links can take this long to train. */
enum {
	LINK_WAIT_MS = 9000,
	LINK_POLL_MS = 10
};

static int fail_port(const struct dpdk_port *port, const char *step, int error)
{
	if (error == -EBUSY)
		return weft_fail(-EBUSY,
				 "%s is in use: stop its other user, or if that is this program, "
				 "lend Weft some queues with the option borrow",
				 port->name);
	if (error == -EACCES || error == -EPERM)
		return weft_fail(
			-EACCES,
			"no permission to %s %s: run as root or with the capabilities that "
			"its driver needs, and raise the memory-lock limit (ulimit -l)",
			step, port->name);
	return weft_fail(error == -ENOMEM ? -ENOMEM : -EIO, "could not %s %s (%s): see DPDK's log",
			 step, port->name, strerror(abs(error)));
}

static int configure(const struct dpdk_device *device)
{
	const struct dpdk_port *port = &device->port;
	struct rte_eth_conf conf = {.rxmode.mtu = port->traits.ignores_mtu ? 0 : port->mtu};
	uint64_t hash_fields =
		port->info.flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP);

	if (device->settings.offloads)
		conf.rxmode.offloads = port->info.rx_offload_capa & (RTE_ETH_RX_OFFLOAD_IPV4_CKSUM |
								     RTE_ETH_RX_OFFLOAD_UDP_CKSUM);
	if (port->sums_udp)
		conf.txmode.offloads |= RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
	if (port->traits.copies || wdpdk_can_borrow(device))
		conf.txmode.offloads |= RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	if (port->lanes > 1 && hash_fields != 0) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = hash_fields;
	}
	return rte_eth_dev_configure(port->id, port->lanes, port->lanes, &conf);
}

static int set_up(struct dpdk_device *device)
{
	const struct dpdk_port *port = &device->port;
	uint16_t receive_frames = (uint16_t)port->ring_frames;
	uint16_t send_frames = receive_frames;
	int error = configure(device);

	if (error != 0)
		return fail_port(port, "configure", error);
	error = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &receive_frames, &send_frames);
	for (uint16_t lane = 0; lane < port->lanes && error == 0; lane++) {
		error = rte_eth_rx_queue_setup(port->id, lane, receive_frames,
					       (unsigned)port->socket, NULL, device->pool);
		if (error == 0)
			error = rte_eth_tx_queue_setup(port->id, lane, send_frames,
						       (unsigned)port->socket, NULL);
	}
	device->base.queue_packets = RTE_MIN(device->base.queue_packets, receive_frames);
	return error != 0 ? fail_port(port, "set up the queues of", error) : 0;
}

bool wdpdk_link_is_up(uint16_t port_id)
{
	struct rte_eth_link link;

	return rte_eth_link_get_nowait(port_id, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}

/* Spares a first connection its timeout. A link that stays down is no error: it may yet come. */
static void await_link(const struct dpdk_port *port)
{
	if (strcmp(rte_bus_name(rte_dev_bus(port->info.device)), "vdev") == 0)
		return;
	for (unsigned ms = 0; ms < LINK_WAIT_MS && !wdpdk_link_is_up(port->id); ms += LINK_POLL_MS)
		rte_delay_us_sleep(LINK_POLL_MS * 1000);
}

int wdpdk_port_start(struct dpdk_device *device, bool is_set_up)
{
	const struct dpdk_port *port = &device->port;
	int error = is_set_up ? 0 : set_up(device);

	if (error != 0)
		return error;
	if (device->memif.present)
		return wdpdk_memif_start(device);
	error = rte_eth_dev_start(port->id);
	if (error != 0)
		return fail_port(port, "start", error);
	/* Solicitations are multicast. A port that has no such switch has no such filter. */
	if (device->link.framing == DPDK_IPV6)
		rte_eth_allmulticast_enable(port->id);
	await_link(port);
	return 0;
}

/* What waits in a ring port belongs to its peer's pool, which can't be freed without it. */
static void drain(const struct dpdk_port *port)
{
	struct rte_mbuf *mbufs[WEFT_MAX_BURST];

	for (uint16_t lane = 0; lane < port->lanes; lane++) {
		uint16_t count = RTE_DIM(mbufs);

		for (unsigned seen = 0; count != 0 && seen < UINT16_MAX; seen += count) {
			count = rte_eth_rx_burst(port->id, lane, mbufs, RTE_DIM(mbufs));
			rte_pktmbuf_free_bulk(mbufs, count);
		}
	}
}

void wdpdk_port_stop(struct dpdk_device *device)
{
	if (device->memif.present) {
		wdpdk_memif_stop(device);
		return;
	}
	if (device->port.traits.memory_only)
		drain(&device->port);
	rte_eth_dev_stop(device->port.id);
}
