/* SPDX-License-Identifier: BSD-3-Clause */

/* Finds the next hop to a destination, and prepares the headers for it. */
#include "route.h"

void wdpdk_route_fill(const struct dpdk_link *link, struct dpdk_route *route,
		      const struct rte_ether_addr *mac, uint16_t from_port)
{
	uint8_t *start = route->headers + sizeof(route->headers) - dpdk_header_bytes(link);
	const struct rte_ipv4_hdr *ip =
		(const struct rte_ipv4_hdr *)(start + dpdk_ethernet_bytes(link));

	wdpdk_write_datagram_headers(link, start, mac, &route->host, (uint16_t)route->port,
				     from_port);
	if (link->framing == DPDK_IPV4)
		route->ipv4_sum = (uint16_t)~rte_be_to_cpu_16(ip->hdr_checksum);
}

static enum dpdk_route_kind find_next_hop(struct dpdk_queue *queue, const struct dpdk_host *host,
					  uint64_t now_ns, struct rte_ether_addr *mac)
{
	const struct dpdk_link *link = &queue->device->link;

	if (dpdk_same_host(host, &link->host)) {
		*mac = link->mac;
		return DPDK_ROUTE_LOOPBACK;
	}
	if (link->framing == DPDK_ETHER) {
		memcpy(mac, host, sizeof(*mac));
		return DPDK_ROUTE_WIRE;
	}

	bool on_link = wdpdk_is_on_link(link, host);
	const struct dpdk_host *hop = on_link || !link->has_gateway ? host : &link->gateway;
	struct dpdk_lookup found = wdpdk_neighbour_find(&queue->device->neighbours, hop,
							on_link || link->has_gateway, now_ns);

	if (found.ask)
		wdpdk_ask_for(queue, hop);
	*mac = found.mac;
	return found.known ? DPDK_ROUTE_WIRE : DPDK_ROUTE_UNRESOLVED;
}

__rte_cold __rte_noinline void wdpdk_route_renew(struct dpdk_queue *queue, struct dpdk_route *route,
						 const struct weft_address *to, uint64_t now_ns)
{
	struct dpdk_device *device = queue->device;
	uint32_t generation =
		atomic_load_explicit(&device->neighbours.generation, memory_order_relaxed);
	struct rte_ether_addr mac = {0};

	if (!dpdk_route_leads_to(route, to->host, to->port)) {
		memcpy(&route->host, to->host, sizeof(route->host));
		route->port = to->port;
		route->steered_port = 0;
	}
	route->kind = route->port != 0 && wdpdk_is_unicast(&device->link, &route->host)
			      ? find_next_hop(queue, &route->host, now_ns, &mac)
			      : DPDK_ROUTE_NOWHERE;
	/* An unresolved route is void from the start, so that each use looks again. */
	route->generation = generation - (route->kind == DPDK_ROUTE_UNRESOLVED);
	route->wire_bytes = -1;
	if (route->kind == DPDK_ROUTE_WIRE)
		route->wire_bytes =
			atomic_load_explicit(&device->frame_bytes, memory_order_relaxed) -
			queue->header_bytes;
	wdpdk_route_fill(&device->link, route, &mac, (uint16_t)queue->base.port);
}
