/* SPDX-License-Identifier: BSD-3-Clause */

/* Packets between two dpdk devices on ring ports. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "common/clock.h"
#include "dpdk_support.h"

struct framing {
	const char *addresses[2];
	const char *options;
	uint32_t header_bytes;
};

static const struct framing framings[] = {
	{{"198.18.0.1/24:7000", "198.18.0.2"}, NULL, 42},
	{{"198.18.0.1:65100", "198.18.0.2:65534"}, "vlan=100,dscp=26", 46},
	{{"[2001:db8::1]:7000", "2001:db8::2/64"}, NULL, 62},
	{{"[2001:db8::1]:7000", "2001:db8::2"}, "vlan=4094", 66},
	{{"*:7000", NULL}, "protocol=ether", 22},
	{{"*:7000", NULL}, "protocol=ether,vlan=1", 26},
};

static struct cable open_pair(const struct framing *framing, unsigned lanes, uint32_t queues,
			      struct weft_device *devices[2])
{
	struct cable cable = add_cable(lanes);

	for (unsigned end = 0; end < 2; end++)
		devices[end] = OPEN_ON(cable.ends[end], .address = framing->addresses[end],
				       .options = framing->options, .queues = queues, .mtu = 9000);
	return cable;
}

static void with_each_framing(uint32_t queues,
			      void (*body)(struct weft_device *, struct weft_device *))
{
	for (size_t i = 0; i < COUNT_OF(framings); i++) {
		struct weft_device *devices[2];

		begin();
		open_pair(&framings[i], 1, queues, devices);
		CHECK_EQ(devices[0]->framing_bytes, framings[i].header_bytes);
		CHECK_EQ(devices[0]->flags, WEFT_DEVICE_MEMORY_ONLY | WEFT_DEVICE_MIXED_SIZES);
		body(devices[0], devices[1]);
		close_watched(devices[0]);
		close_watched(devices[1]);
	}
}

static void exchange_sizes(struct weft_device *a, struct weft_device *b)
{
	struct weft_address path = path_between(a, b, 0);

	for (uint16_t bytes = 1; bytes < 300; bytes++)
		exchange(a, b, bytes);
	CHECK_GE(a->packet_bytes, 8952);
	put(a, 0, &path, 1, (uint16_t)(a->packet_bytes + 1));
	exchange(a, b, (uint16_t)a->packet_bytes);
}

TEST(every_size_up_to_the_limit_arrives)
{
	with_each_framing(1, exchange_sizes);
}

static void talk_to_self(struct weft_device *a, struct weft_device *b)
{
	struct weft_address first = path_between(a, a, 0);
	struct weft_address second = path_between(a, a, 1);

	exchange(a, a, 3000);
	put(a, 0, &second, 5, 64);
	CHECK_BYTES(&expect(a, 1, 5, 64)->source, &first, sizeof(first));
	CHECK_EQ(arrivals_at(b, 0) + arrivals_at(b, 1), 0);
}

TEST(a_device_reaches_its_own_ports)
{
	with_each_framing(2, talk_to_self);
}

static void bounce(struct weft_device *a, struct weft_device *b)
{
	struct weft_address closed[] = {path_between(a, b, 0), path_between(a, a, 0)};

	for (size_t i = 0; i < COUNT_OF(closed); i++) {
		closed[i].port = 9;
		put(a, 1, &closed[i], 7, 1000);

		const struct arrival *arrival = next_arrival(a, 1);

		CHECK_EQ(arrival->flags, WEFT_PACKET_BOUNCED);
		CHECK_BYTES(&arrival->source, &closed[i], sizeof(closed[i]));
		CHECK_GE(arrival->length_bytes, 400);
		CHECK_BYTES(arrival->data, pattern(7), arrival->length_bytes);
	}
}

TEST(a_packet_for_a_closed_port_returns_to_its_queue)
{
	with_each_framing(2, bounce);
}

TEST(bounces_are_rationed)
{
	struct weft_device *devices[2];

	begin();
	open_pair(&framings[0], 1, 1, devices);
	exchange(devices[0], devices[1], 50);

	struct weft_address closed = path_to(devices[0], "198.18.0.2", 9);
	uint64_t start_ns = clock_ns();

	for (unsigned i = 0; i < 200; i++)
		put(devices[0], 0, &closed, 1, 50);
	settle();
	CHECK_GE(arrivals_at(devices[0], 0), 50);
	CHECK_LE(arrivals_at(devices[0], 0), 52 + (clock_ns() - start_ns) / 1000000);
}

TEST(a_burst_waits_for_arp_and_keeps_its_order)
{
	struct weft_tx_packet packets[WEFT_MAX_BURST];

	begin();

	struct cable cable = add_cable(1);
	struct weft_device *a = OPEN_ON(cable.ends[0], .address = "198.18.0.1");
	struct weft_address path = path_to(a, "198.18.0.2", 7000);

	for (unsigned i = 0; i < COUNT_OF(packets); i++)
		packets[i] = make_packet(&path, (uint8_t)i, 500);
	CHECK_EQ(a->driver->send(a->queues[0], packets, COUNT_OF(packets), clock_ns()),
		 COUNT_OF(packets));

	struct weft_device *b = OPEN_ON(cable.ends[1], .address = "198.18.0.2:7000");

	for (unsigned i = 0; i < COUNT_OF(packets); i++)
		expect(b, 0, (uint8_t)i, 500);
}

TEST(a_full_queue_refuses_and_loses_nothing)
{
	struct weft_device *devices[2];
	unsigned taken = 0;
	unsigned count;

	begin();
	open_pair(&framings[0], 1, 1, devices);
	exchange(devices[0], devices[1], 50);

	struct weft_address path = path_between(devices[0], devices[1], 0);

	do {
		struct weft_tx_packet packets[10];

		for (unsigned i = 0; i < COUNT_OF(packets); i++)
			packets[i] = make_packet(&path, (uint8_t)(taken + i), 300);
		count = devices[0]->driver->send(devices[0]->queues[0], packets, COUNT_OF(packets),
						 clock_ns());
		taken += count;
		CHECK_LE(taken, 256);
	} while (count != 0);
	CHECK_GE(taken, 250);
	for (unsigned i = 0; i < taken; i++)
		expect(devices[1], 0, (uint8_t)i, 300);
}

TEST(queues_that_share_a_lane_keep_the_order)
{
	enum {
		HANDED_OFF = 40,
		ALL = 48
	};
	struct weft_rx_packet packets[WEFT_MAX_BURST];

	begin();

	struct cable cable = add_cable(1);
	struct weft_device *a = OPEN_ON(cable.ends[0], .options = "protocol=ether");
	struct weft_device *b = OPEN_ON(cable.ends[1], .options = "protocol=ether", .queues = 2);
	struct weft_address path = path_between(a, b, 1);

	for (unsigned i = 0; i < ALL; i++) {
		if (i == HANDED_OFF)
			CHECK_EQ(b->driver->receive(b->queues[0], packets, COUNT_OF(packets),
						    clock_ns()),
				 0);
		put(a, 0, &path, (uint8_t)i, 100);
	}
	CHECK_EQ(b->driver->receive(b->queues[1], packets, COUNT_OF(packets), clock_ns()), ALL);
	for (unsigned i = 0; i < ALL; i++)
		CHECK_BYTES(packets[i].data, pattern((uint8_t)i), 100);
	CHECK_EQ(counter_of(cable.ends[1], "handed_off"), HANDED_OFF);
}

TEST(packets_reach_their_queue_whatever_lanes_there_are)
{
	enum {
		QUEUES = 3
	};

	for (unsigned lanes = 1; lanes <= MAX_LANES; lanes++) {
		struct weft_device *devices[2];
		unsigned strays = 0;

		begin();

		struct cable cable = open_pair(&framings[0], lanes, QUEUES, devices);

		exchange(devices[0], devices[1], 50);
		for (unsigned from = 0; from < QUEUES; from++) {
			for (unsigned to = 0; to < QUEUES; to++) {
				struct weft_address path = path_between(devices[0], devices[1], to);

				put(devices[0], from, &path, (uint8_t)to, 80);
				CHECK_EQ(expect(devices[1], to, (uint8_t)to, 80)->source.port,
					 7000 + from);
				/* The first queue that reads a lane is the one of its number. */
				strays += from % lanes != to;
			}
		}
		CHECK_EQ(counter_of(cable.ends[1], "handed_off"), strays);
		close_watched(devices[0]);
		close_watched(devices[1]);
	}
}

enum {
	THREADS = 3,
	PACKETS_EACH = 3000,
	WINDOW = 16
};

struct runner {
	struct weft_device *device;
	unsigned index;
	struct weft_address next;
	_Atomic unsigned received; /* Only paces the sender. */
	struct runner *receiver;
	bool damaged;
	pthread_t thread;
};

/* Send numbered packets to the next queue, and add up those from the one before. */
static void *run_queue(void *argument)
{
	struct runner *runner = argument;
	const struct weft_driver *driver = runner->device->driver;
	struct weft_queue *queue = runner->device->queues[runner->index];
	uint8_t buffer[WEFT_HEADROOM_BYTES + sizeof(uint64_t)];
	struct weft_tx_packet packet = {
		.to = &runner->next, .data = buffer + WEFT_HEADROOM_BYTES, .data_bytes = 8};
	uint64_t sent = 0;
	uint64_t sum = 0;

	for (uint64_t start_ns = now_ns(); ms_since(start_ns) < 30000; sched_yield()) {
		struct weft_rx_packet packets[WEFT_MAX_BURST];
		unsigned count = driver->receive(queue, packets, WEFT_MAX_BURST, clock_ns());

		for (unsigned i = 0; i < count; i++) {
			uint64_t number;

			memcpy(&number, packets[i].data, sizeof(number));
			sum += number;
		}
		runner->received += count;
		while (sent < PACKETS_EACH && sent < runner->receiver->received + WINDOW) {
			memcpy(packet.data, &sent, sizeof(sent));
			if (driver->send(queue, &packet, 1, clock_ns()) == 0)
				break;
			sent++;
		}
		if (sent == PACKETS_EACH && runner->received == PACKETS_EACH)
			break;
	}
	runner->damaged = sum != PACKETS_EACH * (PACKETS_EACH - 1) / 2;
	return NULL;
}

TEST(threads_that_dpdk_never_met_share_one_lane)
{
	struct weft_device *devices[2];
	struct runner runners[2 * THREADS] = {0};

	begin();
	open_pair(&framings[0], 1, THREADS, devices);
	exchange(devices[0], devices[1], 50);
	for (unsigned i = 0; i < COUNT_OF(runners); i++) {
		unsigned next = (i + 1) % COUNT_OF(runners);

		runners[i].device = devices[i % 2];
		runners[i].index = i / 2;
		runners[i].next = path_between(devices[i % 2], devices[next % 2], next / 2);
		runners[i].receiver = &runners[next];
	}
	for (unsigned i = 0; i < COUNT_OF(runners); i++)
		CHECK_EQ(pthread_create(&runners[i].thread, NULL, run_queue, &runners[i]), 0);
	for (unsigned i = 0; i < COUNT_OF(runners); i++)
		pthread_join(runners[i].thread, NULL);
	for (unsigned i = 0; i < COUNT_OF(runners); i++)
		CHECK(runners[i].received == PACKETS_EACH && !runners[i].damaged);
}
