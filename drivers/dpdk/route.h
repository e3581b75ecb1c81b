/* SPDX-License-Identifier: BSD-3-Clause */

/* Each queue's cache of headers, by destination. */
#ifndef WEFT_DPDK_ROUTE_H
#define WEFT_DPDK_ROUTE_H

#include "device.h"

/* The only place where the route to this destination can be. */
static inline struct dpdk_route *dpdk_route_slot(struct dpdk_queue *queue, const uint8_t host[16],
						 uint32_t port)
{
	uint32_t mac_end;
	uint32_t ip_end;

	memcpy(&mac_end, host + RTE_ETHER_ADDR_LEN - sizeof(mac_end), sizeof(mac_end));
	memcpy(&ip_end, host + DPDK_IPV4_OFFSET, sizeof(ip_end));

	uint32_t hash = rte_be_to_cpu_32(mac_end ^ ip_end) * UINT32_C(0x9e3779b1) >> 22;

	return &queue->routes[(hash + port) % DPDK_ROUTES];
}

static inline bool dpdk_route_leads_to(const struct dpdk_route *route, const uint8_t host[16],
				       uint32_t port)
{
	return memcmp(&route->host, host, sizeof(route->host)) == 0 && route->port == port;
}

/* Write the headers of a route for host and port. */
void wdpdk_route_fill(const struct dpdk_link *link, struct dpdk_route *route,
		      const struct rte_ether_addr *mac, uint16_t from_port);

/* Make route lead to the address, asking for its next hop if need be. */
void wdpdk_route_renew(struct dpdk_queue *queue, struct dpdk_route *route,
		       const struct weft_address *to, uint64_t now_ns);

static inline const struct dpdk_route *dpdk_route_to(struct dpdk_queue *queue,
						     const struct weft_address *to, uint64_t now_ns)
{
	struct dpdk_route *route = dpdk_route_slot(queue, to->host, to->port);
	uint32_t generation =
		atomic_load_explicit(&queue->device->neighbours.generation, memory_order_relaxed);

	if (unlikely(!dpdk_route_leads_to(route, to->host, to->port) ||
		     route->generation != generation))
		wdpdk_route_renew(queue, route, to, now_ns);
	return route;
}

#endif
