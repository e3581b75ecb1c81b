/* SPDX-License-Identifier: BSD-3-Clause */

/**
 * @file
 * Sharing a DPDK port with Weft, and the dpdk driver's counters.
 *
 * An application that has configured and started a port lends Weft some of its
 * queues by opening a context on it with the device options "borrow,first_queue=N".
 * With "feed" as well, Weft only sends on those queues, and receives nothing
 * but what weft_dpdk_feed() gives it.
 */
#ifndef WEFT_DPDK_H
#define WEFT_DPDK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct rte_mbuf;

/**
 * Offer Weft a burst that the application received from a port it has lent.
 *
 * Weft takes the frames for its own address and ports, and frees them later.
 * It copies the ARP and neighbour discovery frames that it may need, so that
 * the application still sees them. The frames that remain the application's are
 * moved to the front of mbufs, in order and unchanged.
 *
 * Thread: any, and several at once. Never blocks.
 *
 * Lifetime: keep the mbufs' pool until the context is closed.
 *
 * @return How many frames remain: all, if no context has borrowed the port.
 */
uint16_t weft_dpdk_feed(uint16_t port_id, struct rte_mbuf **mbufs, uint16_t count);

/** What the driver has counted on a port since its context was opened. */
struct weft_dpdk_stats {
	size_t struct_bytes;    /**< Set by the caller. */
	uint64_t handed_off;    /**< Frames that one engine received for another. */
	uint64_t hints_sent;    /**< Requests to peers to use another source port. */
	uint64_t drops_foreign; /**< Malformed, or for another host or a closed port. */
	uint64_t drops_no_room; /**< Handed off or fed to an engine that had too many waiting. */
	/** Too long for the link, sent while it was down, or to a host that never answered. */
	uint64_t drops_unsendable;
};

/**
 * Read a port's counters without stalling its engines. Thread: any.
 *
 * @retval 0        Filled in.
 * @retval -EINVAL  NULL stats, or struct_bytes too small.
 * @retval -ENODEV  No context is open on the port.
 */
int weft_dpdk_stats_get(uint16_t port_id, struct weft_dpdk_stats *stats);

#ifdef __cplusplus
}
#endif

#endif
