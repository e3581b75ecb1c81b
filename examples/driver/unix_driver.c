/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A whole driver, as a plug-in: Weft between the processes of one host, over AF_UNIX datagram
 * sockets. Open it as "PATH/weft_unix.so[:NETWORK]". Only devices that name the same network
 * reach each other, at "localhost:PORT".
 */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <weft_driver.h>

enum {
	/* What the kernel queues for a socket, at least: net.unix.max_dgram_qlen. */
	QUEUE_PACKETS = 10,
	PACKET_BYTES = 9000,
	MAX_NETWORK_BYTES = 48,
	FIRST_FREE_PORT = 32768,
	LAST_PORT = 65535,
};

/* Weft uses a queue from one thread at a time, so it needs no lock. */
struct unix_queue {
	struct weft_queue base; /* First, so that one pointer serves Weft and the driver. */
	const char *network;
	/* A packet that found nobody at its port, until the next receive returns it. */
	uint32_t bounced_port;
	uint16_t bounced_bytes;
	uint8_t bounced[256];
	uint8_t lent[QUEUE_PACKETS][PACKET_BYTES];
};

/* Constant once it is open. */
struct unix_device {
	struct weft_device base;
	char network[MAX_NETWORK_BYTES];
	uint32_t queue_count;
	struct weft_queue *queues[];
};

/* With 127.0.0.1 as every host, Weft's own IP notation prints these addresses. */
static struct weft_address address_of(uint32_t port)
{
	return (struct weft_address){.host = {[10] = 0xff, 0xff, 127, 0, 0, 1}, .port = port};
}

/* The leading zero byte makes the name abstract: it vanishes with its socket. */
static socklen_t name_of(const char *network, uint32_t port, struct sockaddr_un *name)
{
	*name = (struct sockaddr_un){.sun_family = AF_UNIX};

	int length = snprintf(name->sun_path + 1, sizeof(name->sun_path) - 1, "weft/%s/%u", network,
			      port);

	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static int parse_port(const char *text, uint32_t *port)
{
	static const char *const hosts[] = {"", "*", "localhost", "127.0.0.1"};
	size_t host_bytes = strcspn(text, ":");
	const char *digits = text[host_bytes] == ':' ? text + host_bytes + 1 : "0";
	char *end;
	unsigned long number = strtoul(digits, &end, 10);

	if (end == digits || *end != '\0' || number > LAST_PORT)
		return weft_fail(-EINVAL, "bad port in \"%s\": write localhost:PORT", text);
	*port = (uint32_t)number;
	for (size_t i = 0; i < sizeof(hosts) / sizeof(hosts[0]); i++)
		if (strncmp(text, hosts[i], host_bytes) == 0 && hosts[i][host_bytes] == '\0')
			return 0;
	return weft_fail(-EADDRNOTAVAIL, "\"%s\" is not this host: write localhost:PORT", text);
}

static int bind_port(struct unix_queue *queue, uint32_t wanted)
{
	uint32_t first = wanted != 0 ? wanted : FIRST_FREE_PORT;
	uint32_t last = wanted != 0 ? wanted : LAST_PORT;
	struct sockaddr_un name;

	for (queue->base.port = first; queue->base.port <= last; queue->base.port++) {
		socklen_t name_bytes = name_of(queue->network, queue->base.port, &name);

		if (bind(queue->base.fd, (struct sockaddr *)&name, name_bytes) == 0)
			return 0;
		if (errno != EADDRINUSE)
			return weft_fail(-EIO, "can't bind a socket: %s", strerror(errno));
	}
	return weft_fail(-EADDRINUSE, "port %u is in use: choose another", last);
}

static int add_queue(struct unix_device *device, uint32_t port)
{
	struct unix_queue *queue = calloc(1, sizeof(*queue));
	/* A sender pays for its packets until they are read, however many peers are slow. */
	const int buffer_bytes = 4 << 20;

	if (queue == NULL)
		return weft_fail(-ENOMEM, "no memory for a queue");
	device->queues[device->queue_count++] = &queue->base;
	queue->network = device->network;
	queue->base.fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (queue->base.fd < 0)
		return weft_fail(-ENOMEM, "can't make a socket: %s", strerror(errno));
	setsockopt(queue->base.fd, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof(buffer_bytes));
	return bind_port(queue, port);
}

static void unix_close(struct weft_device *base)
{
	struct unix_device *device = (struct unix_device *)base;

	for (uint32_t i = 0; i < device->queue_count; i++) {
		if (device->queues[i]->fd >= 0)
			close(device->queues[i]->fd);
		free(device->queues[i]);
	}
	free(device);
}

static int unix_open(const struct weft_device_config *config, struct weft_device **opened)
{
	const char *network = config->name != NULL ? config->name : "default";
	uint32_t port = 0;
	int error = parse_port(config->address != NULL ? config->address : "", &port);

	if (error != 0)
		return error;
	if (strlen(network) >= MAX_NETWORK_BYTES || port + config->queues - 1 > LAST_PORT)
		return weft_fail(-EINVAL, "the network's name is too long, or the port too high");
	if (config->options != NULL)
		return weft_fail(-EINVAL, "the unix driver has no options");

	struct unix_device *device =
		calloc(1, sizeof(*device) + config->queues * sizeof(struct weft_queue *));

	if (device == NULL)
		return weft_fail(-ENOMEM, "no memory for a device");
	snprintf(device->network, sizeof(device->network), "%s", network);
	do
		error = add_queue(device, port == 0 ? 0 : port + device->queue_count);
	while (error == 0 && device->queue_count < config->queues);
	if (error != 0) {
		unix_close(&device->base);
		return error;
	}
	device->base = (struct weft_device){
		.address = address_of(device->queues[0]->port),
		.queues = device->queues,
		.packet_bytes = PACKET_BYTES,
		.queue_packets = QUEUE_PACKETS,
		.batching_ns = 100000,
		.carrier = "Unix datagrams, which stay in one network namespace",
	};
	snprintf(device->base.name, sizeof(device->base.name), "unix:%s", network);
	*opened = &device->base;
	return 0;
}

static int unix_resolve(struct weft_device *device, const char *text, struct weft_address *address)
{
	uint32_t port = 0;
	int error = parse_port(text, &port);

	(void)device;
	if (error != 0)
		return error;
	if (port == 0)
		return weft_fail(-EINVAL, "\"%s\" lacks a port", text);
	*address = address_of(port);
	return 0;
}

/* The token carries the sender's port. False if nothing waits. */
static bool take_packet(const struct unix_queue *queue, struct weft_rx_packet *packet)
{
	/* The spare zero ends even the longest name. */
	struct {
		struct sockaddr_un name;
		char zero;
	} sender = {0};
	socklen_t name_bytes = sizeof(sender.name);
	ssize_t bytes = recvfrom(queue->base.fd, packet->data, PACKET_BYTES, 0,
				 (struct sockaddr *)&sender.name, &name_bytes);

	if (bytes < 0)
		return false;

	const char *slash = strrchr(sender.name.sun_path + 1, '/');

	packet->length_bytes = (uint16_t)bytes;
	packet->token = slash == NULL ? 0 : (uint32_t)strtoul(slash + 1, NULL, 10);
	return true;
}

static unsigned unix_receive(struct weft_queue *base, struct weft_rx_packet *packets, unsigned max,
			     uint64_t now_ns)
{
	struct unix_queue *queue = (struct unix_queue *)base;
	unsigned count = 0;

	(void)now_ns;
	for (; count < max && count < QUEUE_PACKETS; count++) {
		struct weft_rx_packet *packet = &packets[count];

		*packet = (struct weft_rx_packet){.data = queue->lent[count]};
		if (base->deadline_ns != 0) {
			memcpy(packet->data, queue->bounced, queue->bounced_bytes);
			packet->length_bytes = queue->bounced_bytes;
			packet->flags = WEFT_PACKET_BOUNCED;
			packet->token = queue->bounced_port;
			base->deadline_ns = 0;
		} else if (!take_packet(queue, packet)) {
			break;
		}
	}
	return count;
}

static void unix_source(struct weft_queue *queue, const struct weft_rx_packet *packet,
			struct weft_address *address)
{
	(void)queue;
	*address = address_of(packet->token);
}

/* The descriptor knows nothing of a bounce, so a deadline in the past asks for a receive. */
static void bounce(struct unix_queue *queue, const struct weft_tx_packet *packet)
{
	queue->bounced_port = packet->to->port;
	queue->bounced_bytes = packet->data_bytes < sizeof(queue->bounced) ? packet->data_bytes
									   : sizeof(queue->bounced);
	memcpy(queue->bounced, packet->data, queue->bounced_bytes);
	queue->base.deadline_ns = 1;
}

static unsigned unix_send(struct weft_queue *base, const struct weft_tx_packet *packets,
			  unsigned count, uint64_t now_ns)
{
	struct unix_queue *queue = (struct unix_queue *)base;

	(void)now_ns;
	for (const struct weft_tx_packet *packet = packets; packet < packets + count; packet++) {
		/* The kernel only reads the tail, but struct iovec has no const. */
		union {
			const uint8_t *read_only;
			void *base;
		} tail = {packet->tail};
		struct iovec parts[] = {
			{packet->data, packet->data_bytes},
			{tail.base, packet->tail_bytes},
		};
		struct sockaddr_un name;
		struct msghdr message = {
			.msg_name = &name,
			.msg_namelen = name_of(queue->network, packet->to->port, &name),
			.msg_iov = parts,
			.msg_iovlen = 2,
		};

		/* A peer's full queue drops the packet: keeping it would stall the other peers. */
		if (sendmsg(base->fd, &message, 0) < 0 && errno == ECONNREFUSED)
			bounce(queue, packet);
	}
	return count;
}

static const struct weft_driver unix_driver = {
	.struct_bytes = sizeof(struct weft_driver),
	.abi = WEFT_DRIVER_ABI,
	.name = "unix",
	.open = unix_open,
	.close = unix_close,
	.resolve = unix_resolve,
	.receive = unix_receive,
	.source = unix_source,
	.send = unix_send,
};

WEFT_DRIVER_PLUGIN(unix_driver);
