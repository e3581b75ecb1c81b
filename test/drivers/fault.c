/* SPDX-License-Identifier: BSD-3-Clause */

/* Tests of the fault driver, in virtual time, over a device that records what it is given. */
#include <stdio.h>

#include "support.h"

enum {
	PACKETS = 20000,
	PACKET_BYTES = 64,
	QUEUES = 2,
	START_NS = 1000000
};

/* Sent from read-only memory, so that a write to it would crash. */
static const uint8_t tail[PACKET_BYTES - sizeof(uint32_t)] = "the application's own bytes";

/* What reached the device beneath. */
struct record {
	uint32_t number;
	uint32_t flipped_bits; /* In the tail. */
	bool copied;
};

static struct {
	struct weft_device device;
	struct weft_queue queues[QUEUES];
	unsigned burst_limit;
	bool closed;
	uint32_t count;
	struct record records[2 * PACKETS];
} wire;

static int wire_open(const struct weft_device_config *config, struct weft_device **device)
{
	static struct weft_queue *queues[] = {&wire.queues[0], &wire.queues[1]};

	(void)config;
	memset(&wire, 0, sizeof(wire));
	wire.burst_limit = WEFT_MAX_BURST;
	wire.device = (struct weft_device){
		.name = "wire",
		.queues = queues,
		.flags = WEFT_DEVICE_MEMORY_ONLY,
		.packet_bytes = WEFT_MIN_PACKET_BYTES,
		.numa_node = {.known = 1, .id = 3},
	};
	*device = &wire.device;
	return 0;
}

static void wire_close(struct weft_device *device)
{
	(void)device;
	wire.closed = true;
}

static unsigned wire_receive(struct weft_queue *queue, struct weft_rx_packet *packets, unsigned max,
			     uint64_t now_ns)
{
	(void)queue, (void)packets, (void)max, (void)now_ns;
	return 0;
}

static unsigned wire_send(struct weft_queue *queue, const struct weft_tx_packet *packets,
			  unsigned count, uint64_t now_ns)
{
	unsigned taken = 0;

	(void)queue, (void)now_ns;
	for (; taken < count && taken < wire.burst_limit; taken++) {
		const struct weft_tx_packet *packet = &packets[taken];
		struct record *record = &wire.records[wire.count++];

		memset(packet->data - WEFT_HEADROOM_BYTES, 0xff, WEFT_HEADROOM_BYTES);
		*record = (struct record){.copied = packet->tail_bytes == 0};
		memcpy(&record->number, packet->data, sizeof(record->number));
		for (size_t i = 0; record->copied && i < sizeof(tail); i++)
			record->flipped_bits += (uint32_t)__builtin_popcount(
				tail[i] ^ packet->data[sizeof(record->number) + i]);
	}
	return taken;
}

static struct weft_device *open_wire(void)
{
	/* Nothing here resolves or receives, so any driver's calls for that will do. */
	struct weft_device *udp = OPEN("udp", .address = "127.0.0.1");
	struct weft_driver driver = *udp->driver;

	close_device(udp);
	driver.name = "wire";
	driver.open = wire_open;
	driver.close = wire_close;
	driver.receive = wire_receive;
	driver.send = wire_send;

	int error = weft_driver_register(&driver);

	CHECK(error == 0 || error == -EEXIST);
	return OPEN("wire", .queues = QUEUES);
}

static struct weft_device *open_fault(const char *options)
{
	return OPEN("fault", .lower = open_wire(), .options = options, .queues = QUEUES);
}

/* Offer packets numbered from first, and return how many were taken. */
static unsigned offer(struct weft_device *device, unsigned queue, uint32_t first, unsigned count,
		      uint64_t now_ns)
{
	static const struct weft_address to;
	struct weft_tx_packet packets[WEFT_MAX_BURST] = {0};
	struct {
		uint8_t headroom[WEFT_HEADROOM_BYTES];
		uint32_t number;
	} buffers[WEFT_MAX_BURST] = {0};

	for (unsigned i = 0; i < count; i++) {
		buffers[i].number = first + i;
		packets[i] = (struct weft_tx_packet){
			.to = &to,
			.data = buffers[i].headroom + WEFT_HEADROOM_BYTES,
			.tail = tail,
			.data_bytes = sizeof(uint32_t),
			.tail_bytes = sizeof(tail),
		};
	}

	unsigned taken = device->driver->send(device->queues[queue], packets, count, now_ns);

	for (unsigned i = 0; i < count; i++)
		CHECK_EQ(buffers[i].number, first + i);
	return taken;
}

static void poll_at(struct weft_device *device, uint64_t now_ns)
{
	struct weft_rx_packet packet;

	CHECK_EQ(device->driver->receive(device->queues[0], &packet, 1, now_ns), 0);
}

/* Send packets 0 to PACKETS - 1, close the device, and return a digest of what came out. */
static uint64_t run(struct weft_device *device, unsigned queue, unsigned burst)
{
	uint64_t digest = 0;

	for (uint32_t next = 0; next < PACKETS;)
		next += offer(device, queue, next, burst < PACKETS - next ? burst : PACKETS - next,
			      START_NS);
	wire.burst_limit = WEFT_MAX_BURST;
	close_device(device);
	CHECK(wire.closed);
	for (uint32_t i = 0; i < wire.count; i++)
		digest = digest * 31 + wire.records[i].number + wire.records[i].flipped_bits;
	return digest;
}

/* Within five standard deviations of a tenth of the packets. */
static void check_a_tenth(uint32_t count)
{
	CHECK_GE(count, PACKETS / 10 - 212);
	CHECK_LE(count, PACKETS / 10 + 212);
}

TEST(loss_drops_its_share_and_copies_nothing)
{
	run(open_fault("loss=10%"), 0, WEFT_MAX_BURST);
	check_a_tenth(PACKETS - wire.count);
	for (uint32_t i = 1; i < wire.count; i++)
		CHECK(!wire.records[i].copied &&
		      wire.records[i].number > wire.records[i - 1].number);
	run(open_fault("loss=1"), 0, WEFT_MAX_BURST);
	CHECK_EQ(wire.count, 0);
	run(open_fault(""), 0, WEFT_MAX_BURST);
	CHECK_EQ(wire.count, PACKETS);
}

TEST(duplicates_come_in_their_share)
{
	uint32_t repeats = 0;

	run(open_fault("duplicate=0.1"), 0, WEFT_MAX_BURST);
	for (uint32_t i = 1; i < wire.count; i++)
		repeats += wire.records[i].number == wire.records[i - 1].number;
	check_a_tenth(repeats);
	CHECK_EQ(wire.count, PACKETS + repeats);
}

TEST(damage_flips_one_bit_of_a_copy)
{
	uint32_t damaged = 0;

	run(open_fault("corrupt=0.1"), 0, WEFT_MAX_BURST);
	CHECK_EQ(wire.count, PACKETS);
	for (uint32_t i = 0; i < PACKETS; i++) {
		uint32_t bits = wire.records[i].flipped_bits +
				(uint32_t)__builtin_popcount(wire.records[i].number ^ i);

		CHECK_LE(bits, 1);
		damaged += bits;
	}
	check_a_tenth(damaged);
}

TEST(reordering_loses_nothing)
{
	bool seen[PACKETS] = {false};
	uint32_t highest = 0;
	uint32_t late = 0;

	run(open_fault("reorder=0.1"), 0, 7);
	CHECK_EQ(wire.count, PACKETS);
	for (uint32_t i = 0; i < PACKETS; i++) {
		uint32_t number = wire.records[i].number;

		CHECK(number < PACKETS && !seen[number] && number + 30 > highest);
		seen[number] = true;
		if (number < highest)
			late++;
		else
			highest = number;
	}
	check_a_tenth(late);
}

TEST(harm_depends_only_on_the_seed_and_the_queue)
{
	static const char *const mixes[] = {"loss=0.1",
					    "loss=.1,reorder=.1,duplicate=.1,corrupt=.1"};

	for (size_t i = 0; i < COUNT_OF(mixes); i++) {
		uint64_t digest = run(open_fault(mixes[i]), 0, WEFT_MAX_BURST);
		struct weft_device *choked = open_fault(mixes[i]);
		char reseeded[80];

		wire.burst_limit = 3;
		CHECK_EQ(run(choked, 0, 50), digest);
		CHECK_EQ(run(open_fault(mixes[i]), 0, 1), digest);
		CHECK_NE(run(open_fault(mixes[i]), 1, 1), digest);
		snprintf(reseeded, sizeof(reseeded), "%s,seed=1", mixes[i]);
		CHECK_NE(run(open_fault(reseeded), 0, 1), digest);
	}
}

static void check_lone_packet_leaves_at(const char *options, uint64_t wait_ns)
{
	struct weft_device *device = open_fault(options);
	const struct weft_queue *queue = device->queues[0];
	uint64_t now_ns = START_NS;

	CHECK_EQ(offer(device, 0, 0, 1, now_ns), 1);
	while (queue->deadline_ns != 0) {
		CHECK_GE(queue->deadline_ns, now_ns + 1);
		now_ns = queue->deadline_ns;
		poll_at(device, now_ns - 1);
		CHECK_EQ(wire.count, 0);
		poll_at(device, now_ns);
	}
	CHECK_EQ(wire.count, 1);
	CHECK_EQ(now_ns - START_NS, wait_ns);
	close_device(device);
}

TEST(a_held_packet_leaves_at_the_deadline_with_no_other_traffic)
{
	check_lone_packet_leaves_at("delay_us=2500", 2500000);
	check_lone_packet_leaves_at("reorder=1", 100000);
	check_lone_packet_leaves_at("reorder=1,delay_us=50", 150000);
}

TEST(the_lower_deadline_shows_through)
{
	struct weft_device *device = open_fault("delay_us=1000");

	wire.queues[0].deadline_ns = START_NS + 5;
	poll_at(device, START_NS);
	CHECK_EQ(device->queues[0]->deadline_ns, START_NS + 5);
	offer(device, 0, 0, 1, START_NS);
	CHECK_EQ(device->queues[0]->deadline_ns, START_NS + 5);
}

TEST(a_full_line_pushes_back_and_drops_nothing)
{
	struct weft_device *device = open_fault("delay_us=1000");
	uint32_t taken = 0;

	for (int i = 0; i < PACKETS / WEFT_MAX_BURST; i++)
		taken += offer(device, 0, taken, WEFT_MAX_BURST, START_NS);
	CHECK(taken > 16000 && taken <= 16384);
	poll_at(device, START_NS + 1000000);
	CHECK_EQ(wire.count, taken);
	for (uint32_t i = 0; i < taken; i++)
		CHECK_EQ(wire.records[i].number, i);
	CHECK_EQ(offer(device, 0, taken, 1, START_NS + 1000000), 1);
}

TEST(drop_nth_and_max_bytes_pick_exactly)
{
	run(open_fault("drop_nth=3"), 0, 2);
	CHECK_EQ(wire.count, PACKETS - 1);
	CHECK(wire.records[1].number == 1 && wire.records[2].number == 3);
	run(open_fault("max_bytes=64"), 0, WEFT_MAX_BURST);
	CHECK_EQ(wire.count, PACKETS);
	run(open_fault("max_bytes=63"), 0, WEFT_MAX_BURST);
	CHECK_EQ(wire.count, 0);
	run(open_fault("max_bytes=63,max_bytes_after=100,delay_us=1"), 0, WEFT_MAX_BURST);
	CHECK_EQ(wire.count, 100);
}

TEST(the_layer_describes_the_real_device)
{
	struct weft_device *device = open_fault("loss=.5,reorder=.5,duplicate=.5,corrupt=0");

	CHECK_EQ(strcmp(device->name, "wire"), 0);
	CHECK_EQ(device->flags, WEFT_DEVICE_MEMORY_ONLY);
	CHECK_EQ(device->numa_node.id, 3);
	close_device(device);
	CHECK_EQ(open_fault("corrupt=1e-9")->flags, 0);
}

TEST(a_failed_open_leaves_the_lower_device_open)
{
	struct weft_device *lower = open_wire();

	CHECK_FAILS(TRY_OPEN("fault", .lower = lower, .options = "loss=5"), -EINVAL, "5%");
	CHECK_FAILS(TRY_OPEN("fault", .lower = lower, .options = "max_bytes_after=5"), -EINVAL,
		    "needs max_bytes");
	CHECK_FAILS(TRY_OPEN("fault", .options = "loss=0.1"), -EINVAL, "a layer");
	CHECK(!wire.closed);
}

TEST(it_works_over_udp)
{
	struct weft_device *device = OPEN("fault", .lower = OPEN("udp", .address = "127.0.0.1"),
					  .options = "duplicate=1,delay_us=2000");
	struct weft_address self = path_to(device, "127.0.0.1", device->queues[0]->port);
	char text[WEFT_ADDRESS_BYTES];

	send_one(device, &self, 1, 5000);
	expect_packet(device, 1, 5000);
	CHECK_BYTES(&expect_packet(device, 1, 5000)->source, &self, sizeof(self));
	expect_idle(device);
	device->driver->format(device, &self, text, sizeof(text));
	CHECK_CONTAINS(text, "127.0.0.1:");
}
