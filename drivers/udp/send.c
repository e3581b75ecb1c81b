/* SPDX-License-Identifier: BSD-3-Clause */

/* Gathering packets into GSO blocks, and handing those to a socket in one call. */
#include <errno.h>
#include <netinet/udp.h>
#include <sys/param.h>

#include "udp.h"

enum {
	MAX_GSO_SEGMENTS = 64,
	MAX_GSO_BYTES = 65507,
	/* Tries before an error is taken to be the message's own, and not left by an ICMP one. */
	MAX_ATTEMPTS = 4,
};

/* What a message points to, other than its bytes. */
struct envelope {
	union weft_sockaddr peer;
	unsigned packet_count;
	alignas(struct cmsghdr) uint8_t control[UDP_TX_CONTROL_BYTES];
};

/* The arguments of one call. It lives on the sender's stack. */
struct batch {
	unsigned count;
	unsigned iov_count;
	struct mmsghdr messages[WEFT_MAX_BURST];
	struct envelope envelopes[WEFT_MAX_BURST];
	struct iovec iov[2 * WEFT_MAX_BURST];
};

static uint32_t bytes_of(const struct weft_tx_packet *packet)
{
	return (uint32_t)packet->data_bytes + packet->tail_bytes;
}

static bool same_path(const struct weft_address *a, const struct weft_address *b)
{
	return a == b || memcmp(a, b, sizeof(*a)) == 0;
}

/*
 * How many packets make one block: they share a path and a size, but the last may be shorter.
 * A large packet with only a shorter one behind it goes alone. It may be a probe of the path's
 * MTU, and virtual links pass blocks whose segments they would drop.
 */
static unsigned block_length(const struct weft_tx_packet *packets, unsigned count)
{
	uint32_t segment_bytes = bytes_of(&packets[0]);
	uint32_t total_bytes = segment_bytes;
	unsigned length = 1;

	while (length < MIN(count, MAX_GSO_SEGMENTS)) {
		uint32_t bytes = bytes_of(&packets[length]);

		total_bytes += bytes;
		if (bytes == 0 || bytes > segment_bytes || total_bytes > MAX_GSO_BYTES ||
		    !same_path(packets[length].to, packets[0].to))
			break;
		if (bytes < segment_bytes)
			return length > 1 || segment_bytes <= WEFT_MIN_PACKET_BYTES ? length + 1
										    : 1;
		length++;
	}
	return length;
}

static void add_control(struct msghdr *message, int level, int type, const void *value,
			size_t value_bytes)
{
	uint8_t *end = (uint8_t *)message->msg_control + message->msg_controllen;
	struct cmsghdr *control = memset(end, 0, CMSG_SPACE(value_bytes));

	control->cmsg_len = CMSG_LEN(value_bytes);
	control->cmsg_level = level;
	control->cmsg_type = type;
	memcpy(CMSG_DATA(control), value, value_bytes);
	message->msg_controllen += CMSG_SPACE(value_bytes);
}

static void add_local_address(struct msghdr *message, int family, const struct weft_address *path)
{
	if (family == AF_INET) {
		struct in_pktinfo info = {0};

		memcpy(&info.ipi_spec_dst, path->local + WEFT_IPV4_OFFSET, sizeof(struct in_addr));
		add_control(message, SOL_IP, IP_PKTINFO, &info, sizeof(info));
	} else {
		struct in6_pktinfo info = {.ipi6_ifindex = path->scope};

		memcpy(&info.ipi6_addr, path->local, sizeof(info.ipi6_addr));
		add_control(message, SOL_IPV6, IPV6_PKTINFO, &info, sizeof(info));
	}
}

static void add_bytes(struct batch *batch, struct msghdr *message, const uint8_t *bytes,
		      size_t length_bytes)
{
	/* The kernel only reads, but struct iovec has no const. */
	union {
		const uint8_t *read_only;
		void *base;
	} pointer = {bytes};

	if (length_bytes != 0) {
		batch->iov[batch->iov_count++] = (struct iovec){pointer.base, length_bytes};
		message->msg_iovlen++;
	}
}

static void add_message(struct batch *batch, const struct udp_queue *queue,
			const struct weft_tx_packet *packets, unsigned count)
{
	struct envelope *envelope = &batch->envelopes[batch->count];
	struct msghdr *message = &batch->messages[batch->count++].msg_hdr;

	envelope->packet_count = count;
	*message = (struct msghdr){
		.msg_name = &envelope->peer,
		.msg_namelen = weft_ip_to_sockaddr(packets->to, queue->family, &envelope->peer),
		.msg_iov = &batch->iov[batch->iov_count],
		.msg_control = envelope->control,
	};
	for (unsigned i = 0; i < count; i++) {
		add_bytes(batch, message, packets[i].data, packets[i].data_bytes);
		add_bytes(batch, message, packets[i].tail, packets[i].tail_bytes);
	}
	if (queue->wildcard && !weft_ip_is_wildcard(packets->to->local))
		add_local_address(message, queue->family, packets->to);
	if (count > 1) {
		uint16_t segment_bytes = (uint16_t)bytes_of(packets);

		add_control(message, SOL_UDP, UDP_SEGMENT, &segment_bytes, sizeof(segment_bytes));
	}
}

static void gather(struct batch *batch, const struct udp_queue *queue,
		   const struct weft_tx_packet *packets, unsigned count, bool gso)
{
	batch->count = 0;
	batch->iov_count = 0;
	for (unsigned first = 0, length; first < count; first += length) {
		length = gso ? block_length(packets + first, count - first) : 1;
		add_message(batch, queue, packets + first, length);
	}
}

/* Returns how many messages went, or -1 with errno set. Each form spares the kernel a copy. */
static int call_kernel(int fd, struct mmsghdr *messages, unsigned count)
{
	const struct msghdr *only = &messages->msg_hdr;
	ssize_t sent_bytes;

	if (count > 1)
		return sendmmsg(fd, messages, count, 0);
	if (only->msg_iovlen == 1 && only->msg_controllen == 0)
		sent_bytes = sendto(fd, only->msg_iov->iov_base, only->msg_iov->iov_len, 0,
				    (const struct sockaddr *)only->msg_name, only->msg_namelen);
	else
		sent_bytes = sendmsg(fd, only, 0);
	return sent_bytes < 0 ? -1 : 1;
}

/*
 * Returns how many messages went, or the first one's negative errno. An ICMP error makes the
 * socket's next call fail in its place, and sendmmsg() hides an error that follows a success.
 */
static int transmit(struct udp_queue *queue, struct mmsghdr *messages, unsigned count)
{
	for (unsigned attempt = 1;; attempt++) {
		int sent = call_kernel(queue->base.fd, messages, count);

		if (sent == (int)count)
			return sent;
		queue->errors_pending = true;
		if (sent > 0)
			return sent;
		if (errno == EAGAIN || errno == ENOBUFS || attempt == MAX_ATTEMPTS)
			return -errno;
	}
}

/*
 * Returns how many packets were taken. It stops early at a full socket, or at a block that the
 * kernel won't segment, whose length then goes to unsegmented.
 */
static unsigned send_batch(struct udp_queue *queue, struct batch *batch, unsigned *unsegmented)
{
	unsigned taken = 0;

	for (unsigned next = 0; next < batch->count;) {
		int result = transmit(queue, &batch->messages[next], batch->count - next);

		/* A refusal is always some earlier packet's. */
		if (result == -EAGAIN || result == -ECONNREFUSED)
			break;
		if (batch->envelopes[next].packet_count > 1 &&
		    (result == -EINVAL || result == -EMSGSIZE || result == -EIO)) {
			/* EIO means that the interface lacks what GSO needs, which won't change. */
			if (result == -EIO)
				queue->gso = false;
			*unsegmented = batch->envelopes[next].packet_count;
			break;
		}
		/* Any other failure drops one message. ENOBUFS is one: it may last for ever. */
		for (int done = MAX(result, 1); done > 0; done--)
			taken += batch->envelopes[next++].packet_count;
	}
	return taken;
}

unsigned weft_udp_send(struct weft_queue *base, const struct weft_tx_packet *packets,
		       unsigned count, uint64_t now_ns)
{
	struct udp_queue *queue = udp_queue_of(base);
	unsigned unsegmented = 0;
	unsigned taken = 0;
	struct batch batch;

	(void)now_ns;
	while (taken < count) {
		unsigned offered = unsegmented != 0 ? unsegmented : count - taken;

		gather(&batch, queue, packets + taken, offered, queue->gso && unsegmented == 0);
		unsegmented = 0;

		unsigned sent = send_batch(queue, &batch, &unsegmented);

		taken += sent;
		if (sent < offered && unsegmented == 0)
			break;
	}
	return taken;
}
