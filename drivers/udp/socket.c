/* SPDX-License-Identifier: BSD-3-Clause */

/* Making, setting up and binding a queue's socket. */
#include <errno.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "udp.h"

/* What the kernel keeps in and beside the buffer of each packet. */
enum {
	SKB_INLINE_BYTES = 512,
	SKB_BYTES = 256
};

int weft_udp_fail_socket(const char *action, int cause)
{
	static const struct {
		int cause;
		int error;
		const char *words;
	} known[] = {
		{EADDRINUSE, -EADDRINUSE,
		 "the port is in use; stop its owner (\"ss -ulpn\" names it), or choose another "
		 "port, or port 0 for a free one"},
		{EACCES, -EACCES,
		 "no permission; choose a port from 1024 up, or grant CAP_NET_BIND_SERVICE"},
		{EPERM, -EACCES, "a security policy forbids it; allow this process UDP sockets"},
		{EADDRNOTAVAIL, -EADDRNOTAVAIL,
		 "the address is not ready; see \"ip address\", or use \"*\""},
		{EMFILE, -ENOMEM, "out of descriptors; raise \"ulimit -n\""},
		{ENFILE, -ENOMEM, "out of descriptors; raise fs.file-max"},
		{ENOMEM, -ENOMEM, "out of memory"},
		{ENOBUFS, -ENOMEM, "out of memory"},
	};

	for (size_t i = 0; i < sizeof(known) / sizeof(known[0]); i++)
		if (known[i].cause == cause)
			return weft_fail(known[i].error, "can't %s: %s", action, known[i].words);
	return weft_fail(-EIO, "can't %s: %s", action, strerror(cause));
}

bool weft_udp_has_ipv6(void)
{
	int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return errno != EAFNOSUPPORT;
	close(fd);
	return true;
}

static bool set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) == 0;
}

/*
 * An IPv6 socket needs the IPv4 options too, for its mapped peers. "Probe" sets DF and ignores
 * what ICMP claims about the path's MTU, which the core finds for itself. A dpdk peer could take a
 * flow label for a port.
 */
static bool set_ip_options(const struct udp_queue *queue, const struct udp_options *options)
{
	int traffic_class = (int)(options->dscp << 2) | (options->ecn ? IPTOS_ECN_ECT0 : 0);
	int fd = queue->base.fd;

	if (!set_option(fd, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE) ||
	    !set_option(fd, SOL_IP, IP_RECVERR, 1) ||
	    !set_option(fd, SOL_IP, IP_TOS, traffic_class) ||
	    !set_option(fd, SOL_IP, IP_RECVTOS, 1))
		return false;
	if (queue->family == AF_INET)
		return set_option(fd, SOL_IP, IP_PKTINFO, queue->wildcard);
	return set_option(fd, SOL_IPV6, IPV6_V6ONLY, 0) &&
	       set_option(fd, SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE) &&
	       set_option(fd, SOL_IPV6, IPV6_DONTFRAG, 1) &&
	       set_option(fd, SOL_IPV6, IPV6_AUTOFLOWLABEL, 0) &&
	       set_option(fd, SOL_IPV6, IPV6_RECVERR, 1) &&
	       set_option(fd, SOL_IPV6, IPV6_TCLASS, traffic_class) &&
	       set_option(fd, SOL_IPV6, IPV6_RECVTCLASS, 1) &&
	       set_option(fd, SOL_IPV6, IPV6_RECVPKTINFO, queue->wildcard);
}

/* All of these only add speed, so a kernel may refuse them. */
static void set_speed_options(struct udp_queue *queue, const struct udp_options *options)
{
	int buffer_bytes = (int)options->buffer_bytes;
	int fd = queue->base.fd;

	/* Without CAP_NET_ADMIN, the kernel caps these at net.core.rmem_max and wmem_max. */
	if (!set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, buffer_bytes))
		set_option(fd, SOL_SOCKET, SO_RCVBUF, buffer_bytes);
	if (!set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, buffer_bytes))
		set_option(fd, SOL_SOCKET, SO_SNDBUF, buffer_bytes);
	set_option(fd, SOL_UDP, UDP_GRO, options->gro);
	/* A kernel that lacks GSO would ignore the segment size, and send a block as one packet. */
	queue->gso = options->gso && set_option(fd, SOL_UDP, UDP_SEGMENT, 0);
}

static int bind_to(struct udp_queue *queue, const struct weft_address *address)
{
	char action[WEFT_ADDRESS_BYTES + 16];
	char text[WEFT_ADDRESS_BYTES];
	struct weft_address bound;
	union weft_sockaddr name;
	socklen_t name_bytes = weft_ip_to_sockaddr(address, queue->family, &name);

	snprintf(action, sizeof(action), "bind UDP %s",
		 weft_ip_format(address, text, sizeof(text)));
	if (bind(queue->base.fd, &name.any, name_bytes) != 0 ||
	    getsockname(queue->base.fd, &name.any, &name_bytes) != 0)
		return weft_udp_fail_socket(action, errno);
	weft_ip_from_sockaddr(&name.any, &bound);
	queue->base.port = bound.port;
	return 0;
}

int weft_udp_socket_open(struct udp_queue *queue, const struct weft_address *address,
			 const struct udp_options *options)
{
	queue->family = weft_ip_family(address->host);
	queue->wildcard = weft_ip_is_wildcard(address->host);
	queue->base.fd = socket(queue->family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (queue->base.fd < 0)
		return weft_udp_fail_socket("make a UDP socket", errno);
	set_speed_options(queue, options);

	int error = set_ip_options(queue, options)
			    ? bind_to(queue, address)
			    : weft_udp_fail_socket("set up a UDP socket", errno);

	if (error != 0)
		close(queue->base.fd);
	return error;
}

void weft_udp_socket_measure(const struct udp_queue *queue, struct weft_device *device)
{
	int buffer_bytes = 0;
	socklen_t option_bytes = sizeof(buffer_bytes);
	uint32_t allocated_bytes = SKB_INLINE_BYTES;

	getsockopt(queue->base.fd, SOL_SOCKET, SO_RCVBUF, &buffer_bytes, &option_bytes);
	while (allocated_bytes < device->packet_bytes + SKB_INLINE_BYTES)
		allocated_bytes *= 2;

	/* Up to a quarter of the buffer stays charged for packets that have been read. */
	uint32_t usable_bytes = (uint32_t)buffer_bytes / 4 * 3;

	device->queue_packets = MAX(usable_bytes / (allocated_bytes + SKB_BYTES), 1);
	/* Rounded up like that, no packet is charged more than three times its size. */
	device->queue_bytes = usable_bytes / 3;
}
