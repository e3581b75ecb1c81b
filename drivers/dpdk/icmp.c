/* SPDX-License-Identifier: BSD-3-Clause */

/* Answers pings, and datagrams for closed ports. */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "device.h"

/* Linux's limits: a thousand a second, in bursts of fifty. */
#define BOUNCE_INTERVAL_NS DPDK_MS
enum {
	BOUNCE_BURST = 50,
	MAX_QUOTED_BYTES = 512
};

void wdpdk_send_icmp(struct dpdk_queue *queue, const struct rte_ether_addr *to_mac,
		     const struct dpdk_host *to, const uint8_t header[DPDK_ICMP_HEADER_BYTES],
		     const uint8_t *body, uint16_t body_bytes)
{
	const struct dpdk_link *link = &queue->device->link;
	uint16_t message_bytes = DPDK_ICMP_HEADER_BYTES + body_bytes;

	if (dpdk_ip_bytes(link) + message_bytes > queue->device->port.mtu)
		return;

	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(queue->device->pool);

	if (mbuf == NULL)
		return;

	uint8_t *message = wdpdk_write_icmp_headers(link, rte_pktmbuf_mtod(mbuf, uint8_t *), to_mac,
						    to, message_bytes);
	uint8_t *end = mempcpy(mempcpy(message, header, DPDK_ICMP_HEADER_BYTES), body, body_bytes);
	uint16_t checksum =
		wdpdk_icmp_checksum(link, message - dpdk_ip_bytes(link), message, message_bytes);

	memcpy(message + offsetof(struct icmphdr, checksum), &checksum, sizeof(checksum));
	wdpdk_emit(queue, to, mbuf, end);
}

void wdpdk_answer_echo(struct dpdk_queue *queue, const struct dpdk_frame *frame)
{
	const size_t id_offset = offsetof(struct icmphdr, un);
	uint8_t header[DPDK_ICMP_HEADER_BYTES] = {
		queue->framing == DPDK_IPV6 ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY,
	};

	memcpy(header + id_offset, frame->payload + id_offset, sizeof(header) - id_offset);
	wdpdk_send_icmp(queue, &frame->peer_mac, &frame->peer, header,
			frame->payload + sizeof(header), frame->payload_bytes - sizeof(header));
}

static bool may_bounce(struct dpdk_queue *queue)
{
	uint64_t whole_ns = RTE_MAX(queue->icmp_ns, queue->now_ns) + BOUNCE_INTERVAL_NS;

	if (whole_ns > queue->now_ns + BOUNCE_BURST * BOUNCE_INTERVAL_NS)
		return false;
	queue->icmp_ns = whole_ns;
	return true;
}

static void bounce_over_ether(struct dpdk_queue *queue, const struct dpdk_frame *frame)
{
	uint16_t quoted_bytes = RTE_MIN(frame->payload_bytes, MAX_QUOTED_BYTES);
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(queue->device->pool);

	if (mbuf == NULL)
		return;

	uint8_t *quotation = wdpdk_write_ether_headers(
		&queue->device->link, rte_pktmbuf_mtod(mbuf, uint8_t *), &frame->peer_mac,
		DPDK_ETHER_BOUNCE, frame->peer_port, frame->local_port, quoted_bytes);

	wdpdk_emit(queue, &frame->peer, mbuf, mempcpy(quotation, frame->payload, quoted_bytes));
}

void wdpdk_bounce(struct dpdk_queue *queue, const struct dpdk_frame *frame)
{
	static const uint8_t ipv4_header[DPDK_ICMP_HEADER_BYTES] = {ICMP_DEST_UNREACH,
								    ICMP_PORT_UNREACH};
	static const uint8_t ipv6_header[DPDK_ICMP_HEADER_BYTES] = {ICMP6_DST_UNREACH,
								    ICMP6_DST_UNREACH_NOPORT};
	ptrdiff_t packet_bytes = frame->payload + frame->payload_bytes - frame->network;

	if (!may_bounce(queue))
		return;
	if (queue->framing == DPDK_ETHER)
		bounce_over_ether(queue, frame);
	else
		wdpdk_send_icmp(queue, &frame->peer_mac, &frame->peer,
				queue->framing == DPDK_IPV6 ? ipv6_header : ipv4_header,
				frame->network, (uint16_t)RTE_MIN(packet_bytes, MAX_QUOTED_BYTES));
}
