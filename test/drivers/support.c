/* SPDX-License-Identifier: BSD-3-Clause */

/* Driving devices with no engine on them, and the entry point of these tests. */
#include "support.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"

enum {
	MAX_OPEN = 32,
	PATIENCE_MS = 10000,
	PACKET_BUFFERS = 2 * WEFT_MAX_BURST
};

static struct weft_device *devices[MAX_OPEN];
static size_t device_count;
static int descriptors[MAX_OPEN];
static size_t descriptor_count;
static bool private_network;

static void forget(const struct weft_device *device)
{
	for (size_t i = 0; i < device_count; i++)
		if (devices[i] == device)
			devices[i] = devices[--device_count];
}

int try_open(const char *name, struct weft_device_config config, struct weft_device **device)
{
	CHECK(device_count < MAX_OPEN);
	config.struct_bytes = sizeof(config);
	if (config.queues == 0)
		config.queues = 1;

	struct weft_device *opened;
	int error = weft_device_open(name, &config, &opened);

	if (error != 0)
		return error;
	forget(config.lower);
	devices[device_count++] = opened;
	if (device != NULL)
		*device = opened;
	return 0;
}

struct weft_device *must_open(const char *name, struct weft_device_config config)
{
	struct weft_device *device = NULL;

	if (try_open(name, config, &device) != 0)
		FAIL("%s", weft_last_error());
	return device;
}

void close_device(struct weft_device *device)
{
	forget(device);
	device->driver->close(device);
}

int close_later(int fd)
{
	CHECK(fd >= 0 && descriptor_count < MAX_OPEN);
	descriptors[descriptor_count++] = fd;
	return fd;
}

struct weft_address path_to(struct weft_device *from, const char *host, uint32_t port)
{
	struct weft_address path;
	char text[WEFT_ADDRESS_BYTES];

	/* The driver must set every byte. */
	memset(&path, 0xee, sizeof(path));
	snprintf(text, sizeof(text), "%s:%u", host, port);
	if (from->driver->resolve(from, text, &path) != 0)
		FAIL("%s", weft_last_error());
	return path;
}

uint32_t random_below(uint64_t *state, uint32_t bound)
{
	*state = *state * UINT64_C(6364136223846793005) + 1;
	return (uint32_t)(((*state >> 32) * bound) >> 32);
}

const uint8_t *pattern(uint8_t number)
{
	static uint8_t patterns[UINT8_MAX + 1][WEFT_MAX_PACKET_BYTES];
	static bool made[UINT8_MAX + 1];
	uint64_t state = number;

	if (!made[number]) {
		patterns[number][0] = number;
		for (size_t i = 1; i < WEFT_MAX_PACKET_BYTES; i++)
			patterns[number][i] = (uint8_t)random_below(&state, UINT8_MAX + 1);
		made[number] = true;
	}
	return patterns[number];
}

struct weft_tx_packet make_packet(const struct weft_address *to, uint8_t number, uint16_t bytes)
{
	static uint8_t buffers[PACKET_BUFFERS][WEFT_HEADROOM_BYTES + WEFT_MAX_PACKET_BYTES];
	static unsigned next;
	uint16_t tail_bytes = bytes > 200 ? bytes / 2 : 0;
	uint16_t data_bytes = bytes - tail_bytes;

	return (struct weft_tx_packet){
		.to = to,
		.data = memcpy(buffers[next++ % PACKET_BUFFERS] + WEFT_HEADROOM_BYTES,
			       pattern(number), data_bytes),
		.data_bytes = data_bytes,
		.tail = tail_bytes == 0 ? NULL : pattern(number) + data_bytes,
		.tail_bytes = tail_bytes,
	};
}

void send_all(struct weft_device *from, const struct weft_tx_packet *packets, unsigned count)
{
	uint64_t start_ns = now_ns();

	for (unsigned taken = 0; taken < count;) {
		CHECK_LE(ms_since(start_ns), PATIENCE_MS);
		taken += from->driver->send(from->queues[0], packets + taken, count - taken,
					    now_ns());
	}
}

void send_one(struct weft_device *from, const struct weft_address *to, uint8_t number,
	      uint16_t bytes)
{
	struct weft_tx_packet packet = make_packet(to, number, bytes);

	send_all(from, &packet, 1);
}

static bool wakes_within(const struct weft_queue *queue, int timeout_ms)
{
	struct pollfd ready = {.fd = queue->fd, .events = POLLIN};

	return queue->deadline_ns != 0 || poll(&ready, 1, timeout_ms) == 1;
}

const struct arrival *await_packet(struct weft_device *device, unsigned queue)
{
	static struct arrival arrival;
	struct weft_queue *own = device->queues[queue];
	struct weft_rx_packet packet;
	uint64_t start_ns = now_ns();

	do
		CHECK(wakes_within(own, PATIENCE_MS) && ms_since(start_ns) <= PATIENCE_MS);
	while (device->driver->receive(own, &packet, 1, now_ns()) == 0);

	CHECK_LE(packet.length_bytes, WEFT_MAX_PACKET_BYTES);
	memset(&arrival.source, 0xdd, sizeof(arrival.source));
	device->driver->source(own, &packet, &arrival.source);
	arrival.flags = packet.flags;
	arrival.length_bytes = packet.length_bytes;
	memcpy(arrival.data, packet.data, packet.length_bytes);
	return &arrival;
}

const struct arrival *expect_packet(struct weft_device *device, uint8_t number, uint16_t bytes)
{
	const struct arrival *arrival = await_packet(device, 0);

	CHECK_EQ(arrival->data[0], number);
	CHECK_EQ(arrival->length_bytes, bytes);
	CHECK_BYTES(arrival->data, pattern(number), bytes);
	return arrival;
}

void expect_idle(struct weft_device *device)
{
	struct weft_rx_packet packet;
	uint64_t start_ns = now_ns();

	do {
		CHECK_EQ(device->driver->receive(device->queues[0], &packet, 1, now_ns()), 0);
		CHECK_LE(ms_since(start_ns), PATIENCE_MS);
	} while (wakes_within(device->queues[0], 0));
}

static bool spawn_ip(const char *arguments)
{
	char line[256];
	char *words[32];
	char *rest = line;
	size_t count = 0;
	pid_t child;
	int status;

	snprintf(line, sizeof(line), "ip %s", arguments);
	while (rest != NULL && count < COUNT_OF(words) - 1)
		words[count++] = strsep(&rest, " ");
	words[count] = NULL;
	return posix_spawnp(&child, "ip", NULL, NULL, words, environ) == 0 &&
	       waitpid(child, &status, 0) == child && status == 0;
}

void need_private_network(void)
{
	if (!private_network)
		skip("it needs a network namespace and the ip command");
}

bool run_ip(const char *arguments)
{
	need_private_network();
	return spawn_ip(arguments);
}

/* Root in a user namespace may make network namespaces, and so may the programs that it runs. */
static bool become_root(void)
{
	uid_t user = geteuid();

	if (unshare(CLONE_NEWUSER) != 0)
		return false;

	int fd = open("/proc/self/uid_map", O_WRONLY | O_CLOEXEC);
	bool mapped = dprintf(fd, "0 %u 1\n", user) > 0;

	close(fd);
	return mapped;
}

static bool enter_new_network(void)
{
	return unshare(CLONE_NEWNET) == 0 && spawn_ip("link set lo up");
}

/* The first try is made in a child, as a namespace whose loopback stays down is a dead end. */
static bool can_make_network(void)
{
	int status;
	pid_t child = fork();

	if (child == 0)
		_exit(enter_new_network() ? EXIT_SUCCESS : EXIT_FAILURE);
	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void renew_network(void)
{
	if (private_network && !enter_new_network())
		abort();
}

static void verify(void)
{
}

static void tear_down(bool passed)
{
	(void)passed;
	while (device_count > 0)
		close_device(devices[0]);
	while (descriptor_count > 0)
		close(descriptors[--descriptor_count]);
	renew_network();
}

int main(int argc, char **argv)
{
	static const struct fixture fixture = {verify, tear_down};
	cpu_set_t one_cpu = {0};

	/* Loopback keeps packets in order only while their sender stays on one CPU. */
	CPU_SET(sched_getcpu(), &one_cpu);
	sched_setaffinity(0, sizeof(one_cpu), &one_cpu);
	private_network = can_make_network() || (become_root() && can_make_network());
	renew_network();
	return check_run(&fixture, argv + 1, argc - 1);
}
