/* SPDX-License-Identifier: BSD-3-Clause */

/* Tests of what the udp driver does with packets, and with the kernel's errors. */
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include "common/ip_address.h"
#include "support.h"

/* Each kind of socket, and a host that it reaches. */
static const struct family {
	const char *address;
	const char *host;
} families[] = {
	{"127.0.0.1", "127.0.0.1"}, {"0.0.0.0", "127.0.0.1"}, {"*", "127.0.0.1"}, {"*", "[::1]"},
	{"::1", "[::1]"},
};

struct link {
	struct weft_device *sender;
	struct weft_device *receiver;
	struct weft_address path;
};

static struct link open_link(const struct family *family, const char *options, uint32_t mtu)
{
	/* It is sure to have IPv6, and no other program can take a port that is meant to be dead.
	 */
	need_private_network();

	struct link link = {
		.sender = OPEN("udp", .address = family->address, .options = options, .mtu = mtu),
		.receiver = OPEN("udp", .address = family->address, .options = options, .mtu = mtu),
	};

	link.path = path_to(link.sender, family->host, link.receiver->address.port);
	return link;
}

static void for_each_family(void (*check)(const struct family *))
{
	for (size_t i = 0; i < COUNT_OF(families); i++)
		check(&families[i]);
}

static void set_option(int fd, int level, int name, int value)
{
	CHECK_EQ(setsockopt(fd, level, name, &value, sizeof(value)), 0);
}

static int get_option(int fd, int level, int name)
{
	int value;
	socklen_t value_bytes = sizeof(value);

	CHECK_EQ(getsockopt(fd, level, name, &value, &value_bytes), 0);
	return value;
}

/* Runs of equal sizes, some of them to a second peer, so that blocks start and end everywhere. */
static void check_random_burst(const struct link *link, const struct link *other, uint64_t *state)
{
	struct weft_tx_packet packets[WEFT_MAX_BURST];
	uint8_t count = (uint8_t)(1 + random_below(state, WEFT_MAX_BURST));
	uint32_t budget_bytes = link->sender->packet_bytes;
	const struct link *via = link;
	uint16_t bytes = 1;

	if (count > link->receiver->queue_packets)
		count = (uint8_t)link->receiver->queue_packets;
	for (uint8_t i = 0; i < count; i++) {
		if (i == 0 || random_below(state, 8) == 0)
			bytes = (uint16_t)(1 + random_below(state, budget_bytes >>
									   random_below(state, 6)));
		if (random_below(state, 16) == 0)
			via = via == link ? other : link;
		packets[i] = make_packet(&via->path, i, bytes);
	}
	send_all(link->sender, packets, count);
	for (uint8_t i = 0; i < count; i++)
		expect_packet(packets[i].to == &link->path ? link->receiver : other->receiver, i,
			      packets[i].data_bytes + packets[i].tail_bytes);
	expect_idle(link->receiver);
}

static void check_random_bursts(const struct family *family, const char *options)
{
	struct link link = open_link(family, options, 0);
	struct link other = open_link(family, options, 0);
	uint64_t state = 4;

	for (int i = 0; i < 100; i++)
		check_random_burst(&link, &other, &state);
}

TEST(bursts_keep_their_bytes_bounds_and_order)
{
	for (size_t i = 0; i < COUNT_OF(families); i++)
		check_random_bursts(&families[i], NULL);
	check_random_bursts(&families[0], "gso=off");
	check_random_bursts(&families[0], "gro=off");
}

static void send_run(struct weft_device *from, const struct weft_address *to, uint8_t count,
		     uint16_t bytes)
{
	struct weft_tx_packet packets[WEFT_MAX_BURST];

	for (uint8_t i = 0; i < count; i++)
		packets[i] = make_packet(to, i, bytes);
	send_all(from, packets, count);
}

static void check_blocks(const struct family *family)
{
	struct link link = open_link(family, NULL, 0);
	struct weft_rx_packet packets[WEFT_MAX_BURST];
	struct weft_queue *queue = link.receiver->queues[0];

	send_run(link.sender, &link.path, 41, 1000);
	expect_packet(link.receiver, 0, 1000);
	CHECK_NE(queue->deadline_ns, 0);
	/* Only GSO and GRO together can have put them side by side. */
	CHECK_EQ(link.receiver->driver->receive(queue, packets, WEFT_MAX_BURST, 1), 40);
	CHECK_EQ(packets[39].data - packets[0].data, 39 * 1000);
	CHECK_EQ(queue->deadline_ns, 0);
}

TEST(equal_packets_cross_as_one_block)
{
	for_each_family(check_blocks);
}

TEST(a_block_that_the_kernel_refuses_goes_singly)
{
	struct link link = open_link(&families[0], NULL, 0);

	/* GSO needs checksums. */
	set_option(link.sender->queues[0]->fd, SOL_SOCKET, SO_NO_CHECK, 1);
	send_run(link.sender, &link.path, 15, 8000);
	for (uint8_t i = 0; i < 15; i++)
		expect_packet(link.receiver, i, 8000);
}

static void check_oversized(const struct family *family)
{
	struct link link = open_link(family, NULL, 9000);
	static const uint16_t sizes[] = {100, 2000, 2000, 1400, 3000, 1400, 1400, 2000};
	struct weft_tx_packet packets[COUNT_OF(sizes)];

	for (size_t i = 0; i < COUNT_OF(sizes); i++)
		packets[i] = make_packet(&link.path, (uint8_t)i, sizes[i]);
	send_all(link.sender, packets, COUNT_OF(sizes));
	send_one(link.sender, &link.path, 9, 50);
	for (size_t i = 0; i < COUNT_OF(sizes); i++)
		if (sizes[i] < 1500)
			expect_packet(link.receiver, (uint8_t)i, sizes[i]);
	expect_packet(link.receiver, 9, 50);
	expect_idle(link.sender);
}

TEST(oversized_packets_are_dropped_not_fragmented)
{
	CHECK(run_ip("link set lo mtu 1500"));
	for_each_family(check_oversized);
}

static void check_bounce(const struct family *family)
{
	struct link link = open_link(family, NULL, 0);
	struct weft_address dead = path_to(link.sender, family->host, 9);

	send_one(link.sender, &dead, 5, 120);

	const struct arrival *arrival = expect_packet(link.sender, 5, 120);

	CHECK_EQ(arrival->flags, WEFT_PACKET_BOUNCED);
	CHECK_BYTES(&arrival->source, &dead, sizeof(dead));
	expect_idle(link.sender);
}

TEST(a_packet_to_a_dead_port_bounces)
{
	for_each_family(check_bounce);
}

static void check_errors_cost_nothing(const struct family *family)
{
	enum {
		PAIRS = 20
	};
	struct link link = open_link(family, NULL, 1500);
	struct weft_address dead = path_to(link.sender, family->host, 9);
	struct weft_address self = path_to(link.sender, family->host, link.sender->address.port);
	struct weft_tx_packet packets[2 * PAIRS];
	unsigned bounced = 0;
	unsigned good = 0;

	for (size_t i = 0; i < PAIRS; i++) {
		packets[2 * i] = make_packet(&dead, 0, 64);
		packets[2 * i + 1] = make_packet(&self, (uint8_t)i, 64);
	}
	send_all(link.sender, packets, 2 * PAIRS);
	while (good < PAIRS || bounced < PAIRS) {
		const struct arrival *arrival = await_packet(link.sender, 0);

		if (arrival->flags == WEFT_PACKET_BOUNCED)
			bounced++;
		else
			CHECK_EQ(arrival->data[0], good++);
	}
	expect_idle(link.sender);
}

TEST(pending_errors_cost_no_packet_and_leave_the_descriptor_quiet)
{
	for_each_family(check_errors_cost_nothing);
}

static void check_ecn(const struct family *family)
{
	struct link link = open_link(family, "dscp=46", 0);
	int level = weft_ip_is_v4(link.path.host) ? SOL_IP : SOL_IPV6;
	int name = level == SOL_IP ? IP_TOS : IPV6_TCLASS;
	int fd = link.sender->queues[0]->fd;

	CHECK_EQ(get_option(fd, level, name), 46 << 2 | IPTOS_ECN_ECT0);
	send_one(link.sender, &link.path, 0, 500);
	CHECK_EQ(expect_packet(link.receiver, 0, 500)->flags, 0);
	set_option(fd, level, name, IPTOS_ECN_CE);
	send_run(link.sender, &link.path, 3, 500);
	for (uint8_t i = 0; i < 3; i++)
		CHECK_EQ(expect_packet(link.receiver, i, 500)->flags, WEFT_PACKET_CONGESTED);
}

TEST(packets_offer_ecn_and_report_its_mark)
{
	for_each_family(check_ecn);
}

TEST(empty_and_giant_datagrams_are_not_lent)
{
	static const uint8_t giant[60000];
	struct link link = open_link(&families[0], NULL, 0);
	int fd = link.sender->queues[0]->fd;
	union weft_sockaddr name;
	socklen_t name_bytes = weft_ip_to_sockaddr(&link.path, AF_INET, &name);

	CHECK_EQ(sendto(fd, giant, 0, 0, &name.any, name_bytes), 0);
	CHECK_EQ(sendto(fd, giant, sizeof(giant), 0, &name.any, name_bytes), sizeof(giant));
	send_one(link.sender, &link.path, 7, 10);
	expect_packet(link.receiver, 7, 10);
}

static void check_holds(const struct link *link, uint32_t count, uint16_t bytes)
{
	CHECK_GE(count, 16);
	for (uint32_t n = 0; n < count; n++)
		send_one(link->sender, &link->path, (uint8_t)n, bytes);
	for (uint32_t n = 0; n < count; n++)
		expect_packet(link->receiver, (uint8_t)n, bytes);
}

TEST(an_unpolled_queue_holds_what_it_promises)
{
	static const uint32_t mtus[] = {1280, 1500, 4000, 9000};

	for (size_t i = 0; i < COUNT_OF(mtus); i++) {
		struct link link = open_link(&families[0], "buffer_bytes=200000", mtus[i]);

		check_holds(&link, link.receiver->queue_packets,
			    (uint16_t)link.sender->packet_bytes);
		for (uint16_t bytes = WEFT_MIN_PACKET_BYTES; i == 0 && bytes < 6000; bytes += 100)
			check_holds(&link, link.receiver->queue_bytes / bytes, bytes);
	}
}

TEST(a_full_socket_leaves_packets_untaken)
{
	if (!run_ip("link add near up type veth peer name far"))
		skip("the kernel has no veth");
	CHECK(run_ip("link set far up"));
	CHECK(run_ip("address add 198.18.0.1/24 dev near"));

	/* They wait, charged to the socket, for an answer to ARP that never comes. */
	struct weft_device *device = OPEN("udp:near", .options = "buffer_bytes=65536,gso=off");
	struct weft_address silent = path_to(device, "198.18.0.2", 7000);
	struct weft_tx_packet packets[WEFT_MAX_BURST];
	unsigned taken = WEFT_MAX_BURST;

	for (uint8_t i = 0; i < WEFT_MAX_BURST; i++)
		packets[i] = make_packet(&silent, i, 1400);
	for (int i = 0; i < 100 && taken == WEFT_MAX_BURST; i++)
		taken = device->driver->send(device->queues[0], packets, WEFT_MAX_BURST, 1);
	CHECK_LE(taken, WEFT_MAX_BURST - 1);
}
