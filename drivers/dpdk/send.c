/* SPDX-License-Identifier: BSD-3-Clause */

/* The transmit path. */
#include "route.h"

#define MAX_WAIT_NS (1000 * DPDK_MS)

/* Ethernet with a tag, IPv4 and UDP fit in this. */
enum {
	SHORT_HEADER_BYTES = 48
};

static inline uint32_t packet_bytes(const struct weft_tx_packet *packet)
{
	return (uint32_t)packet->data_bytes + packet->tail_bytes;
}

/* Write the route's headers before data. Bytes before the headers are overwritten too. */
static __rte_always_inline void write_headers(enum dpdk_framing framing,
					      const struct dpdk_route *route, uint8_t *data,
					      uint16_t data_bytes, uint32_t total_bytes)
{
	const uint8_t *headers_end = route->headers + sizeof(route->headers);
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)data - 1;
	uint16_t udp_bytes = (uint16_t)(sizeof(*udp) + total_bytes);

	if (framing == DPDK_IPV6) {
		memcpy(data - sizeof(route->headers), route->headers, sizeof(route->headers));
		((struct rte_ipv6_hdr *)udp - 1)->payload_len = rte_cpu_to_be_16(udp_bytes);
	} else {
		memcpy(data - SHORT_HEADER_BYTES, headers_end - SHORT_HEADER_BYTES,
		       SHORT_HEADER_BYTES);
	}
	if (likely(framing == DPDK_IPV4)) {
		uint8_t *ip = (uint8_t *)udp - sizeof(struct rte_ipv4_hdr);
		uint32_t sum = route->ipv4_sum + total_bytes;
		rte_be16_t length = rte_cpu_to_be_16(sizeof(struct rte_ipv4_hdr) + udp_bytes);
		rte_be16_t checksum = rte_cpu_to_be_16((uint16_t) ~(sum + (sum >> 16)));

		/* The caller's data may lie at an odd address. */
		memcpy(ip + offsetof(struct rte_ipv4_hdr, total_length), &length, sizeof(length));
		memcpy(ip + offsetof(struct rte_ipv4_hdr, hdr_checksum), &checksum,
		       sizeof(checksum));
	}
	udp->dgram_len = rte_cpu_to_be_16(udp_bytes);
	if (unlikely(route->steered_port != 0) && !dpdk_is_handshake(data, data_bytes))
		udp->src_port = route->steered_port;
}

/* IPv4 does without a UDP checksum unless it is free: Weft's own check is stronger. */
static void set_udp_checksum(const struct dpdk_device *device, struct rte_mbuf *mbuf, bool offload)
{
	const struct dpdk_link *link = &device->link;
	const uint8_t *ip = rte_pktmbuf_mtod_offset(mbuf, uint8_t *, dpdk_ethernet_bytes(link));
	struct rte_udp_hdr *udp = rte_pktmbuf_mtod_offset(
		mbuf, struct rte_udp_hdr *, dpdk_ethernet_bytes(link) + dpdk_ip_bytes(link));

	if (!offload) {
		if (link->framing == DPDK_IPV6)
			udp->dgram_cksum =
				rte_ipv6_udptcp_cksum((const struct rte_ipv6_hdr *)ip, udp);
		return;
	}
	mbuf->l2_len = dpdk_ethernet_bytes(link);
	mbuf->l3_len = dpdk_ip_bytes(link);
	if (link->framing == DPDK_IPV6) {
		mbuf->ol_flags = RTE_MBUF_F_TX_UDP_CKSUM | RTE_MBUF_F_TX_IPV6;
		udp->dgram_cksum = rte_ipv6_phdr_cksum((const struct rte_ipv6_hdr *)ip, 0);
	} else {
		mbuf->ol_flags = RTE_MBUF_F_TX_UDP_CKSUM | RTE_MBUF_F_TX_IPV4;
		udp->dgram_cksum = rte_ipv4_phdr_cksum((const struct rte_ipv4_hdr *)ip, 0);
	}
}

static uint8_t *copy_packet(uint8_t *to, const struct weft_tx_packet *packet)
{
	to = mempcpy(to, packet->data, packet->data_bytes);
	return packet->tail_bytes == 0 ? to : mempcpy(to, packet->tail, packet->tail_bytes);
}

/* Returns where the frame ends. */
static uint8_t *copy_frame(const struct dpdk_queue *queue, const struct dpdk_route *route,
			   const struct weft_tx_packet *packet, struct rte_mbuf *mbuf)
{
	uint8_t *data = rte_pktmbuf_mtod_offset(mbuf, uint8_t *, queue->header_bytes);
	uint8_t *end = copy_packet(data, packet);

	write_headers(queue->framing, route, data, (uint16_t)(end - data), packet_bytes(packet));
	set_udp_checksum(queue->device, mbuf,
			 queue->device->port.sums_udp && route->kind == DPDK_ROUTE_WIRE);
	return end;
}

/* Copy only the data, and chain the pinned tail to it. False if there is no mbuf for that. */
static __rte_noinline bool chain_frame(struct dpdk_queue *queue, const struct dpdk_route *route,
				       const struct weft_tx_packet *packet, struct rte_mbuf *mbuf)
{
	uint8_t *data = rte_pktmbuf_mtod_offset(mbuf, uint8_t *, queue->header_bytes);

	mbuf->next = wdpdk_borrow_tail(queue, packet);
	if (mbuf->next == NULL)
		return false;
	memcpy(data, packet->data, packet->data_bytes);
	write_headers(queue->framing, route, data, packet->data_bytes, packet_bytes(packet));
	set_udp_checksum(queue->device, mbuf, queue->device->port.sums_udp);
	mbuf->nb_segs = 2;
	mbuf->data_len = queue->header_bytes + packet->data_bytes;
	mbuf->pkt_len = queue->header_bytes + packet_bytes(packet);
	return true;
}

static __rte_always_inline struct rte_mbuf *wrap_frame(const struct dpdk_queue *queue,
						       const struct dpdk_route *route,
						       const struct weft_tx_packet *packet,
						       struct rte_mbuf shells[2])
{
	const struct weft_tx_packet parts = *packet;
	uint16_t header_bytes = queue->header_bytes;

	write_headers(queue->framing == DPDK_IPV4 ? DPDK_IPV4 : DPDK_ETHER, route, parts.data,
		      parts.data_bytes, packet_bytes(&parts));
	shells[0].buf_addr = parts.data - header_bytes;
	shells[0].data_len = header_bytes + parts.data_bytes;
	shells[0].pkt_len = header_bytes + packet_bytes(&parts);
	/* Freeing a shell unchains it. */
	if (parts.tail_bytes != 0) {
		shells[0].nb_segs = 2;
		shells[0].next = &shells[1];
		/* An mbuf has no const, but the port only reads it. */
		memcpy(&shells[1].buf_addr, &parts.tail, sizeof(parts.tail));
		shells[1].data_len = parts.tail_bytes;
	}
	return shells;
}

static inline bool goes_to_wire(const struct dpdk_route *route, const struct weft_tx_packet *packet)
{
	return (int32_t)packet_bytes(packet) <= route->wire_bytes;
}

/* These two make frames of the packets up to the first that needs more than its route. */
static __rte_always_inline unsigned wrap_run(struct dpdk_queue *queue,
					     const struct weft_tx_packet *packets, unsigned count,
					     uint64_t now_ns, struct rte_mbuf **frames)
{
	const struct dpdk_route *route = dpdk_route_to(queue, packets[0].to, now_ns);
	unsigned made = 0;

	while (likely(goes_to_wire(route, &packets[made]))) {
		frames[made] = wrap_frame(queue, route, &packets[made], queue->shells[made]);
		if (++made == count)
			break;
		if (packets[made].to != packets[made - 1].to)
			route = dpdk_route_to(queue, packets[made].to, now_ns);
	}
	return made;
}

static unsigned copy_run(struct dpdk_queue *queue, const struct weft_tx_packet *packets,
			 unsigned count, uint64_t now_ns, struct rte_mbuf **frames)
{
	unsigned made = 0;

	if (unlikely(rte_pktmbuf_alloc_bulk(queue->device->pool, frames, count) != 0))
		return 0;
	for (; made < count; made++) {
		const struct dpdk_route *route = dpdk_route_to(queue, packets[made].to, now_ns);

		if (unlikely(!goes_to_wire(route, &packets[made]))) {
			rte_pktmbuf_free_bulk(frames + made, count - made);
			break;
		}
		if (unlikely(packets[made].tail_key != 0) &&
		    chain_frame(queue, route, &packets[made], frames[made]))
			continue;
		wdpdk_frame_finish(frames[made],
				   copy_frame(queue, route, &packets[made], frames[made]));
	}
	return made;
}

/* Dispose of frames that the port refused. Returns how many of their packets count as taken. */
static __rte_noinline unsigned take_back(struct dpdk_queue *queue, struct rte_mbuf **frames,
					 unsigned count)
{
	rte_pktmbuf_free_bulk(frames, count);
	if (!wdpdk_memif_is_down(queue->device))
		return 0;
	dpdk_count(&queue->counters.drops_unsendable, count);
	return count;
}

static __rte_always_inline unsigned transmit(struct dpdk_queue *queue, struct rte_mbuf **frames,
					     unsigned count)
{
	unsigned sent = unlikely(queue->guarded) ? wdpdk_guarded_send(queue, frames, count)
						 : rte_eth_tx_burst(queue->port_id, queue->lane,
								    frames, (uint16_t)count);

	return likely(sent == count) ? sent : sent + take_back(queue, frames + sent, count - sent);
}

static bool loop_back(struct dpdk_queue *queue, const struct dpdk_route *route,
		      const struct weft_tx_packet *packet, struct rte_mbuf *mbuf)
{
	const struct dpdk_device *device = queue->device;
	uint16_t port = (uint16_t)route->port;

	wdpdk_frame_finish(mbuf, copy_frame(queue, route, packet, mbuf));
	/* A packet for a closed port comes back here, to be bounced. */
	if (wdpdk_hand_over(queue,
			    dpdk_owns_port(&device->link, port) ? dpdk_queue_at(device, port)
								: queue,
			    mbuf))
		return true;
	rte_pktmbuf_free(mbuf);
	return false;
}

/* The oldest packet gives way, so that a dead host can't keep the others out. */
static void keep_waiting(struct dpdk_queue *queue, const struct weft_tx_packet *packet,
			 struct rte_mbuf *mbuf, uint64_t now_ns)
{
	if (queue->waiting_count == DPDK_MAX_WAITING) {
		rte_pktmbuf_free(queue->waiting[0].mbuf);
		dpdk_count(&queue->counters.drops_unsendable, 1);
		memmove(queue->waiting, queue->waiting + 1,
			--queue->waiting_count * sizeof(*queue->waiting));
	}
	copy_packet(rte_pktmbuf_mtod(mbuf, uint8_t *), packet);
	mbuf->data_len = (uint16_t)packet_bytes(packet);
	queue->waiting[queue->waiting_count++] = (struct dpdk_waiting){
		.to = *packet->to,
		.mbuf = mbuf,
		.expiry_ns = now_ns + MAX_WAIT_NS,
	};
	dpdk_call_for_chores(queue);
}

/* Deal with a packet that ended a run. False if it has to be offered again. */
static bool send_aside(struct dpdk_queue *queue, const struct weft_tx_packet *packet,
		       uint64_t now_ns)
{
	const struct dpdk_route *route = dpdk_route_to(queue, packet->to, now_ns);

	if (goes_to_wire(route, packet))
		return false;
	if (route->kind == DPDK_ROUTE_WIRE || route->kind == DPDK_ROUTE_NOWHERE ||
	    packet_bytes(packet) > queue->device->base.packet_bytes) {
		dpdk_count(&queue->counters.drops_unsendable, 1);
		return true;
	}

	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(queue->device->pool);

	if (mbuf == NULL)
		return false;
	if (route->kind == DPDK_ROUTE_LOOPBACK)
		return loop_back(queue, route, packet, mbuf);
	keep_waiting(queue, packet, mbuf, now_ns);
	return true;
}

static __rte_noinline unsigned send_in_runs(struct dpdk_queue *queue,
					    const struct weft_tx_packet *packets, unsigned count,
					    uint64_t now_ns)
{
	struct rte_mbuf *frames[WEFT_MAX_BURST];
	unsigned taken = 0;

	while (taken < count) {
		const struct weft_tx_packet *next = packets + taken;
		unsigned made = 0;

		if (goes_to_wire(dpdk_route_to(queue, next->to, now_ns), next))
			made = queue->wraps ? wrap_run(queue, next, count - taken, now_ns, frames)
					    : copy_run(queue, next, count - taken, now_ns, frames);
		if (made == 0) {
			if (!send_aside(queue, next, now_ns))
				break;
			taken++;
			continue;
		}

		unsigned sent = transmit(queue, frames, made);

		taken += sent;
		if (sent < made)
			break;
	}
	return taken;
}

unsigned wdpdk_send(struct weft_queue *base, const struct weft_tx_packet *packets, unsigned count,
		    uint64_t now_ns)
{
	struct dpdk_queue *queue = dpdk_queue_of(base);
	struct rte_mbuf *frames[WEFT_MAX_BURST];

	if (!queue->wraps || unlikely(count == 0))
		return send_in_runs(queue, packets, count, now_ns);

	unsigned made = wrap_run(queue, packets, count, now_ns, frames);
	unsigned sent = likely(made != 0) ? transmit(queue, frames, made) : 0;

	if (likely(made == count) || sent < made)
		return sent;
	return sent + send_in_runs(queue, packets + sent, count - sent, now_ns);
}

/* True once the packet is gone, one way or the other. */
static bool stop_waiting(struct dpdk_queue *queue, const struct dpdk_waiting *waiting,
			 uint64_t now_ns)
{
	const struct dpdk_route *route = dpdk_route_to(queue, &waiting->to, now_ns);
	struct weft_tx_packet packet = {
		.to = &waiting->to,
		.data = rte_pktmbuf_mtod(waiting->mbuf, uint8_t *),
		.data_bytes = waiting->mbuf->data_len,
	};
	struct rte_mbuf *frame;

	if (goes_to_wire(route, &packet) && copy_run(queue, &packet, 1, now_ns, &frame) == 1 &&
	    transmit(queue, &frame, 1) == 1)
		return true;
	if (now_ns < waiting->expiry_ns)
		return false;
	dpdk_count(&queue->counters.drops_unsendable, 1);
	return true;
}

void wdpdk_send_waiting(struct dpdk_queue *queue, uint64_t now_ns)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < queue->waiting_count; i++) {
		if (stop_waiting(queue, &queue->waiting[i], now_ns))
			rte_pktmbuf_free(queue->waiting[i].mbuf);
		else
			queue->waiting[kept++] = queue->waiting[i];
	}
	queue->waiting_count = kept;
}

void wdpdk_send_reply(struct dpdk_queue *queue, const struct dpdk_frame *frame, const uint8_t *data,
		      uint16_t data_bytes)
{
	struct dpdk_route route = {
		.host = frame->peer,
		.port = frame->peer_port,
		.kind = DPDK_ROUTE_WIRE,
	};
	struct weft_tx_packet packet = {
		.data = route.headers, .tail = data, .tail_bytes = data_bytes};
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(queue->device->pool);

	if (mbuf == NULL)
		return;
	wdpdk_route_fill(&queue->device->link, &route, &frame->peer_mac, frame->local_port);
	wdpdk_emit(queue, &frame->peer, mbuf, copy_frame(queue, &route, &packet, mbuf));
}
