/* SPDX-License-Identifier: BSD-3-Clause */

/* Virtual DPDK ports, and polling every device that is open on them. */
#include "dpdk_support.h"

#include <sched.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_eth_ring.h>

#include "common/clock.h"

enum {
	MAX_WATCHED = 4,
	MAX_RINGS = 4 * MAX_LANES,
	RING_FRAMES = 256,
	KEPT_ARRIVALS = 256,
	PATIENCE_MS = 20000,
};

#define NS_IN_MS UINT64_C(1000000)

struct mailbox {
	unsigned added;
	unsigned taken;
	struct arrival arrivals[KEPT_ARRIVALS];
};

static struct weft_device *watched[MAX_WATCHED];
static unsigned queue_counts[MAX_WATCHED];
static struct mailbox mailboxes[MAX_WATCHED][MAX_LANES];
static struct rte_ring *rings[MAX_RINGS];
static unsigned ring_count;
static uint64_t skipped_ns;
static int output_fd;

static void remove_rings(void)
{
	while (ring_count > 0) {
		struct rte_ring *ring = rings[--ring_count];
		void *mbuf;

		while (rte_ring_dequeue(ring, &mbuf) == 0)
			rte_pktmbuf_free(mbuf);
		rte_ring_free(ring);
	}
}

void begin(void)
{
	uint16_t id;

	RTE_ETH_FOREACH_DEV(id)
	{
		struct rte_eth_dev_info info;

		CHECK_EQ(rte_eth_dev_info_get(id, &info), 0);
		rte_eth_dev_stop(id);
		rte_eth_dev_close(id);
		rte_dev_remove(info.device);
	}
	remove_rings();
	memset(watched, 0, sizeof(watched));
	/* The first time, this starts the EAL. */
	CHECK_FAILS(TRY_OPEN("dpdk", .address = "198.18.0.1", .eal_args = EAL_ARGS), -ENODEV,
		    "found no port");
}

static struct port port_of(int id)
{
	struct port port = {.id = (uint16_t)id};
	char name[RTE_ETH_NAME_MAX_LEN];

	CHECK_GE(id, 0);
	CHECK_EQ(rte_eth_dev_get_name_by_port(port.id, name), 0);
	snprintf(port.device_name, sizeof(port.device_name), "dpdk:%.40s", name);
	return port;
}

bool try_add_port(struct port *port, const char *format, ...)
{
	char text[256];
	va_list arguments;
	uint16_t id;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (rte_dev_probe(text) != 0)
		return false;
	text[strcspn(text, ",")] = '\0';
	CHECK_EQ(rte_eth_dev_get_port_by_name(text, &id), 0);
	*port = port_of(id);
	return true;
}

struct cable add_cable(unsigned lanes)
{
	struct cable cable;
	char name[16];

	for (unsigned i = 0; i < 2 * lanes; i++) {
		CHECK(ring_count < MAX_RINGS);
		snprintf(name, sizeof(name), "lane%u", ring_count);
		rings[ring_count] = rte_ring_create(name, RING_FRAMES, SOCKET_ID_ANY, 0);
		CHECK(rings[ring_count] != NULL);
		cable.rings[i % 2][i / 2] = rings[ring_count++];
	}
	for (unsigned end = 0; end < 2; end++) {
		snprintf(name, sizeof(name), "%c%u", 'a' + end, ring_count);
		cable.ends[end] = port_of(rte_eth_from_rings(name, cable.rings[1 - end], lanes,
							     cable.rings[end], lanes, 0));
	}
	return cable;
}

const char *socket_path(void)
{
	static char path[64];
	static unsigned serial;

	snprintf(path, sizeof(path), "/tmp/weft-test-%d-%u.sock", getpid(), serial++);
	unlink(path);
	return path;
}

struct rte_mempool *test_pool(void)
{
	static struct rte_mempool *pool;

	if (pool == NULL)
		pool = rte_pktmbuf_pool_create("test", 1023, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
					       SOCKET_ID_ANY);
	CHECK(pool != NULL);
	return pool;
}

static size_t place_of(const struct weft_device *device)
{
	for (size_t i = 0; i < MAX_WATCHED; i++)
		if (watched[i] == device)
			return i;
	FAIL("the device is not watched, or too many are");
}

struct weft_device *open_watched(struct port port, struct weft_device_config config)
{
	struct weft_device *device = must_open(port.device_name, config);
	unsigned queues = RTE_MAX(config.queues, 1U);
	size_t place = place_of(NULL);

	CHECK_LE(queues, MAX_LANES);
	watched[place] = device;
	queue_counts[place] = queues;
	for (unsigned i = 0; i < queues; i++)
		mailboxes[place][i].taken = mailboxes[place][i].added;
	return device;
}

void close_watched(struct weft_device *device)
{
	watched[place_of(device)] = NULL;
	close_device(device);
}

uint64_t clock_ns(void)
{
	return now_ns() + skipped_ns;
}

void skip_ms(uint64_t ms)
{
	skipped_ns += ms * NS_IN_MS;
}

static void collect(struct weft_device *device, struct weft_queue *queue, struct mailbox *mailbox)
{
	struct weft_rx_packet packets[WEFT_MAX_BURST];
	unsigned count = device->driver->receive(queue, packets, WEFT_MAX_BURST, clock_ns());

	for (unsigned i = 0; i < count; i++) {
		struct arrival *arrival = &mailbox->arrivals[mailbox->added++ % KEPT_ARRIVALS];

		CHECK_LE(mailbox->added - mailbox->taken, KEPT_ARRIVALS);
		CHECK_LE(packets[i].length_bytes, WEFT_MAX_PACKET_BYTES);
		memset(&arrival->source, 0xdd, sizeof(arrival->source));
		device->driver->source(queue, &packets[i], &arrival->source);
		arrival->flags = packets[i].flags;
		arrival->length_bytes = packets[i].length_bytes;
		memcpy(arrival->data, packets[i].data, packets[i].length_bytes);
	}
}

void pump(void)
{
	for (size_t i = 0; i < MAX_WATCHED; i++)
		for (unsigned queue = 0; watched[i] != NULL && queue < queue_counts[i]; queue++)
			collect(watched[i], watched[i]->queues[queue], &mailboxes[i][queue]);
}

void pump_patiently(uint64_t since_ns)
{
	if (clock_ns() - since_ns > PATIENCE_MS * NS_IN_MS)
		FAIL("waited in vain");
	pump();
	sched_yield();
}

void settle(void)
{
	for (unsigned i = 0; i < 8; i++) {
		skip_ms(1);
		pump();
	}
}

unsigned arrivals_at(const struct weft_device *device, unsigned queue)
{
	const struct mailbox *mailbox = &mailboxes[place_of(device)][queue];

	return mailbox->added - mailbox->taken;
}

const struct arrival *next_arrival(const struct weft_device *device, unsigned queue)
{
	struct mailbox *mailbox = &mailboxes[place_of(device)][queue];

	for (uint64_t since_ns = clock_ns(); mailbox->added == mailbox->taken;)
		pump_patiently(since_ns);
	return &mailbox->arrivals[mailbox->taken++ % KEPT_ARRIVALS];
}

const struct arrival *expect(const struct weft_device *device, unsigned queue, uint8_t number,
			     uint16_t bytes)
{
	const struct arrival *arrival = next_arrival(device, queue);

	CHECK_EQ(arrival->length_bytes, bytes);
	CHECK_BYTES(arrival->data, pattern(number), bytes);
	CHECK_EQ(arrival->flags, 0);
	return arrival;
}

void put_packet(struct weft_device *from, unsigned queue, const struct weft_tx_packet *packet)
{
	for (uint64_t since_ns = clock_ns();
	     from->driver->send(from->queues[queue], packet, 1, clock_ns()) == 0;)
		pump_patiently(since_ns);
}

void put(struct weft_device *from, unsigned queue, const struct weft_address *to, uint8_t number,
	 uint16_t bytes)
{
	struct weft_tx_packet packet = make_packet(to, number, bytes);

	put_packet(from, queue, &packet);
}

struct weft_address path_between(struct weft_device *from, const struct weft_device *to,
				 unsigned queue)
{
	char text[WEFT_ADDRESS_BYTES];

	to->driver->format(to, &to->address, text, sizeof(text));
	*strrchr(text, ':') = '\0';
	return path_to(from, text, to->queues[queue]->port);
}

void exchange(struct weft_device *a, struct weft_device *b, uint16_t bytes)
{
	static uint8_t number;
	struct weft_address there = path_between(a, b, 0);
	struct weft_address back = path_between(b, a, 0);

	put(a, 0, &there, ++number, bytes);
	CHECK_BYTES(&expect(b, 0, number, bytes)->source, &back, sizeof(back));
	put(b, 0, &back, ++number, bytes);
	CHECK_BYTES(&expect(a, 0, number, bytes)->source, &there, sizeof(there));
}

uint64_t counter_of(struct port port, const char *name)
{
	struct weft_counter counters[WEFT_MAX_DRIVER_COUNTERS];
	bool is_known = false;
	uint64_t sum = 0;

	for (size_t place = 0; place < MAX_WATCHED; place++) {
		const struct weft_device *device = watched[place];

		if (device == NULL || strcmp(device->name, port.device_name) != 0)
			continue;
		for (uint32_t queue = 0; queue < queue_counts[place]; queue++)
			for (unsigned i = device->driver->counters(device, queue, counters);
			     i-- > 0;)
				if (strcmp(counters[i].name, name) == 0) {
					sum += counters[i].value;
					is_known = true;
				}
	}
	CHECK(is_known);
	return sum;
}

pid_t spawn(const char *const *words)
{
	/* posix_spawn() doesn't write to them, whatever its prototype says. */
	union {
		const char *const *constant;
		char *const *mutable;
	} argv = {words};
	posix_spawn_file_actions_t actions;
	pid_t child;

	output_fd = close_later(memfd_create("output", MFD_CLOEXEC));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);

	int error = posix_spawnp(&child, words[0], &actions, NULL, argv.mutable, environ);

	posix_spawn_file_actions_destroy(&actions);
	if (error != 0)
		FAIL("can't run %s: %s", words[0], strerror(error));
	return child;
}

const char *output_of_child(void)
{
	static char text[16384];
	ssize_t bytes = pread(output_fd, text, sizeof(text) - 1, 0);

	CHECK_GE(bytes, 0);
	text[bytes] = '\0';
	return text;
}

int await_child(pid_t child)
{
	int status = -1;

	for (uint64_t since_ns = clock_ns(); waitpid(child, &status, WNOHANG) == 0;)
		pump_patiently(since_ns);
	return status;
}
