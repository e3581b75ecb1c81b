/* SPDX-License-Identifier: BSD-3-Clause */

/* Taking messages and ICMP errors from a socket, and lending them as packets. */
#include <errno.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sys/param.h>
#include <time.h>

#include <linux/errqueue.h>

#include "udp.h"

/* How to cut a message into packets. */
struct layout {
	uint32_t segment_bytes; /* 0: it holds nothing for the core. */
	uint16_t flags;
};

static void reset_lengths(struct msghdr *message)
{
	message->msg_namelen = sizeof(union weft_sockaddr);
	message->msg_controllen = UDP_RX_CONTROL_BYTES;
}

void weft_udp_rx_init(struct udp_rx *rx)
{
	for (unsigned i = 0; i < UDP_RX_SLOTS; i++) {
		struct udp_rx_slot *slot = &rx->slots[i];

		slot->iov = (struct iovec){rx->data[i], UDP_RX_SLOT_BYTES};
		rx->messages[i].msg_hdr = (struct msghdr){
			.msg_name = &slot->peer,
			.msg_iov = &slot->iov,
			.msg_iovlen = 1,
			.msg_control = slot->control,
		};
		reset_lengths(&rx->messages[i].msg_hdr);
	}
}

/* Errors get half of the slots at most, so that they can't shut packets out. */
static void take_errors(struct udp_queue *queue)
{
	enum {
		MAX_ERRORS = UDP_RX_SLOTS / 2
	};
	int taken = recvmmsg(queue->base.fd, queue->rx.messages, MAX_ERRORS, MSG_ERRQUEUE, NULL);

	queue->rx.count = (unsigned)MAX(taken, 0);
	queue->errors_pending = taken == MAX_ERRORS;
}

/* recvmmsg() ends with a try that fails, which a lone packet should not have to wait for. */
static int call_kernel(int fd, struct mmsghdr *messages, unsigned max)
{
	if (max > 1)
		return recvmmsg(fd, messages, max, 0, NULL);

	ssize_t bytes = recvmsg(fd, &messages->msg_hdr, 0);

	messages->msg_len = (unsigned)bytes;
	return bytes < 0 ? -1 : 1;
}

static void take_packets(struct udp_queue *queue, unsigned max)
{
	struct udp_rx *rx = &queue->rx;
	int taken = call_kernel(queue->base.fd, &rx->messages[rx->count], max);

	if (taken > 0)
		rx->count += (unsigned)taken;
	else if (errno != EAGAIN)
		queue->errors_pending = true;
}

static void refill(struct udp_queue *queue)
{
	struct udp_rx *rx = &queue->rx;
	bool was_idle = rx->count == 0;

	for (unsigned i = 0; i < rx->count; i++)
		reset_lengths(&rx->messages[i].msg_hdr);
	rx->count = 0;
	rx->next = 0;
	if (!queue->errors_pending)
		take_packets(queue, was_idle ? 1 : UDP_RX_SLOTS);
	if (queue->errors_pending) {
		take_errors(queue);
		take_packets(queue, UDP_RX_SLOTS - rx->count);
	}
}

static bool control_is(const struct cmsghdr *control, int level, int type)
{
	return control->cmsg_level == level && control->cmsg_type == type;
}

static int control_integer(const struct cmsghdr *control)
{
	int value;

	memcpy(&value, CMSG_DATA(control), sizeof(value));
	return value;
}

static uint16_t ecn_flags(int traffic_class)
{
	return IPTOS_ECN(traffic_class) == IPTOS_ECN_CE ? WEFT_PACKET_CONGESTED : 0;
}

static struct layout layout_of(struct mmsghdr *received)
{
	struct msghdr *message = &received->msg_hdr;
	struct layout layout = {.segment_bytes = received->msg_len};
	struct sock_extended_err error = {0};

	for (struct cmsghdr *control = CMSG_FIRSTHDR(message); control != NULL;
	     control = CMSG_NXTHDR(message, control)) {
		if (control_is(control, SOL_IP, IP_TOS))
			layout.flags = ecn_flags(*CMSG_DATA(control));
		else if (control_is(control, SOL_IPV6, IPV6_TCLASS))
			layout.flags = ecn_flags(control_integer(control));
		else if (control_is(control, SOL_UDP, UDP_GRO))
			layout.segment_bytes = (uint32_t)control_integer(control);
		else if (control_is(control, SOL_IP, IP_RECVERR) ||
			 control_is(control, SOL_IPV6, IPV6_RECVERR))
			memcpy(&error, CMSG_DATA(control), sizeof(error));
	}
	if ((message->msg_flags & MSG_ERRQUEUE) != 0) {
		/* Other errors, such as a missing route, may pass: the core's timeout judges. */
		layout.flags = WEFT_PACKET_BOUNCED;
		if (error.ee_errno != ECONNREFUSED)
			layout.segment_bytes = 0;
	}
	if ((message->msg_flags & MSG_TRUNC) != 0 || layout.segment_bytes > WEFT_MAX_PACKET_BYTES)
		layout.segment_bytes = 0;
	return layout;
}

/* Lend from the next slot, and step past it once it is used up. */
static unsigned lend(struct udp_rx *rx, struct weft_rx_packet *packets, unsigned max)
{
	struct layout layout = layout_of(&rx->messages[rx->next]);
	uint32_t end_bytes = layout.segment_bytes == 0 ? 0 : rx->messages[rx->next].msg_len;
	uint32_t offset_bytes = rx->offset_bytes;
	unsigned count = 0;

	for (; count < max && offset_bytes < end_bytes; offset_bytes += layout.segment_bytes)
		packets[count++] = (struct weft_rx_packet){
			.data = rx->data[rx->next] + offset_bytes,
			.length_bytes =
				(uint16_t)MIN(layout.segment_bytes, end_bytes - offset_bytes),
			.flags = layout.flags,
			.token = rx->next,
		};
	if (offset_bytes >= end_bytes) {
		offset_bytes = 0;
		rx->next++;
	}
	rx->offset_bytes = offset_bytes;
	return count;
}

unsigned weft_udp_receive(struct weft_queue *base, struct weft_rx_packet *packets, unsigned max,
			  uint64_t now_ns)
{
	struct udp_queue *queue = udp_queue_of(base);
	struct udp_rx *rx = &queue->rx;
	unsigned count = 0;

	if (rx->next == rx->count)
		refill(queue);
	while (rx->next < rx->count && count < max)
		count += lend(rx, packets + count, max - count);
	/* The descriptor knows nothing of packets that have left the socket. */
	base->deadline_ns = rx->next < rx->count ? MAX(now_ns, 1) : 0;
	return count;
}

void weft_udp_source(struct weft_queue *base, const struct weft_rx_packet *packet,
		     struct weft_address *path)
{
	struct msghdr *message = &udp_queue_of(base)->rx.messages[packet->token].msg_hdr;

	weft_ip_from_sockaddr(message->msg_name, path);
	for (struct cmsghdr *control = CMSG_FIRSTHDR(message); control != NULL;
	     control = CMSG_NXTHDR(message, control)) {
		if (control_is(control, SOL_IP, IP_PKTINFO)) {
			weft_ip_map_v4(path->local,
				       CMSG_DATA(control) + offsetof(struct in_pktinfo, ipi_addr));
		} else if (control_is(control, SOL_IPV6, IPV6_PKTINFO)) {
			struct in6_pktinfo info;

			memcpy(&info, CMSG_DATA(control), sizeof(info));
			memcpy(path->local, &info.ipi6_addr, sizeof(path->local));
			if (path->scope == 0 && weft_ip_is_link_local(path->local))
				path->scope = info.ipi6_ifindex;
		}
	}
}
