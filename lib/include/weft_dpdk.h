/* SPDX-License-Identifier: BSD-3-Clause */

/**
 * @file
 * Sharing a DPDK port with Weft.
 *
 * An application that has configured and started a port lends Weft some of its
 * queues by opening a context on it with the device options "borrow,first_queue=N".
 * With "feed" as well, Weft only sends on those queues, and receives nothing
 * but what weft_dpdk_feed() gives it.
 */
#ifndef WEFT_DPDK_H
#define WEFT_DPDK_H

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

#ifdef __cplusplus
}
#endif

#endif
