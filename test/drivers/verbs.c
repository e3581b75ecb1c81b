/* SPDX-License-Identifier: BSD-3-Clause */

/* The verbs driver on the guest's Soft-RoCE and Soft-iWARP: devtools/vm/run --rxe --siw. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "support.h"

enum {
	PORT = 7000,
	NOBODY = 65534,
	PATIENCE_MS = 20000,
};

struct cable {
	const char *client_device;
	const char *client_host;
	const char *server_device;
	const char *server_host;
	const char *options;
};

static const struct cable ud = {"verbs:rxe0", "198.18.0.1", "verbs:rxe1", "198.18.0.2", NULL};
static const struct cable ud6 = {"verbs:rxe0", "[2001:db8::1]", "verbs:rxe1", "[2001:db8::2]",
				 NULL};
static const struct cable iwarp = {"verbs:siw0", "198.18.1.1", "verbs:siw0", "198.18.1.2", NULL};
static const struct cable rc = {"verbs:rxe0", "198.18.0.1", "verbs:rxe1", "198.18.0.2",
				"transport=rc"};

struct ends {
	const struct cable *cable;
	struct weft_device *client;
	struct weft_device *server;
	struct weft_address to_server;
};

/* The soft devices only work in the first network namespace, which other driver tests leave. */
static void need_guest(void)
{
	if (getenv("WEFT_VM") == NULL)
		skip("it needs the RDMA devices of devtools/vm/run --rxe --siw");
	CHECK_EQ(setns(close_later(open("/proc/1/ns/net", O_RDONLY | O_CLOEXEC)), CLONE_NEWNET), 0);
}

static struct weft_device *open_server(const struct cable *cable, uint32_t queues)
{
	char address[WEFT_ADDRESS_BYTES];

	snprintf(address, sizeof(address), "%s:%d", cable->server_host, PORT);
	return OPEN(cable->server_device, .address = address, .options = cable->options,
		    .queues = queues);
}

static struct ends open_ends(const struct cable *cable)
{
	struct ends ends = {.cable = cable};

	need_guest();
	ends.client = OPEN(cable->client_device, .address = cable->client_host,
			   .options = cable->options);
	ends.server = open_server(cable, 2);
	ends.to_server = path_to(ends.client, cable->server_host, PORT);
	return ends;
}

#define TEST_ON(name, cable)                            \
	TEST(name##_on_##cable)                         \
	{                                               \
		struct ends ends = open_ends(&(cable)); \
                                                        \
		name(&ends);                            \
	}
#define TEST_ON_ALL(name) \
	TEST_ON(name, ud) TEST_ON(name, ud6) TEST_ON(name, iwarp) TEST_ON(name, rc)

static unsigned receive(struct weft_device *device, struct weft_rx_packet *packets, unsigned max)
{
	return device->driver->receive(device->queues[0], packets, max, now_ns());
}

/* Repeat a packet, as the core would, until it gets through. */
static void insist(struct ends *ends, uint8_t number)
{
	struct weft_rx_packet packet;
	uint64_t start_ns = now_ns();

	for (;;) {
		CHECK_LE(ms_since(start_ns), PATIENCE_MS);
		receive(ends->client, &packet, 1);
		send_one(ends->client, &ends->to_server, number, 100);
		usleep(5000);
		while (receive(ends->server, &packet, 1) == 1)
			if (packet.data[0] == number)
				return;
	}
}

/* The sizes take every ring round several times, and include both sides of the inline limit. */
static void packets_arrive_intact(struct ends *ends)
{
	uint32_t largest = ends->client->packet_bytes;

	for (uint32_t i = 0; i < 600; i++) {
		uint16_t bytes = (uint16_t)(i < 300 ? 1 + i : largest - (i - 300) * 11);

		send_one(ends->client, &ends->to_server, (uint8_t)i, bytes);
		CHECK_EQ(HERE(expect_packet(ends->server, (uint8_t)i, bytes))->flags, 0);
	}
	expect_idle(ends->server);
}
TEST_ON_ALL(packets_arrive_intact)

static void source_is_what_resolve_gives(struct ends *ends)
{
	struct weft_address to_client =
		path_to(ends->server, ends->cable->client_host, ends->client->address.port);

	send_one(ends->client, &ends->to_server, 1, 50);
	CHECK_BYTES(&expect_packet(ends->server, 1, 50)->source, &to_client, sizeof(to_client));
	send_one(ends->server, &to_client, 2, 50);
	CHECK_BYTES(&expect_packet(ends->client, 2, 50)->source, &ends->to_server,
		    sizeof(to_client));
}
TEST_ON_ALL(source_is_what_resolve_gives)

static void port_picks_the_queue(struct ends *ends)
{
	struct weft_address second = ends->to_server;

	CHECK_EQ(ends->server->queues[1]->port, PORT + 1);
	second.port++;
	send_one(ends->client, &second, 1, 50);
	CHECK_EQ(await_packet(ends->server, 1)->data[0], 1);
	send_one(ends->server, &second, 2, 50);
	CHECK_EQ(await_packet(ends->server, 1)->data[0], 2);
	expect_idle(ends->server);
	send_one(ends->server, &ends->to_server, 3, 50);
	expect_packet(ends->server, 3, 50);
}
TEST_ON_ALL(port_picks_the_queue)

static void first_burst_waits_for_its_link(struct ends *ends)
{
	struct weft_tx_packet burst[WEFT_MAX_BURST];

	for (unsigned i = 0; i < WEFT_MAX_BURST; i++)
		burst[i] = make_packet(&ends->to_server, (uint8_t)i, 1000);
	send_all(ends->client, burst, WEFT_MAX_BURST);
	for (unsigned i = 0; i < WEFT_MAX_BURST; i++)
		expect_packet(ends->server, (uint8_t)i, 1000);
}
TEST_ON_ALL(first_burst_waits_for_its_link)

static void unused_port_bounces(struct ends *ends)
{
	struct weft_address nowhere = path_to(ends->client, ends->cable->server_host, PORT + 99);

	send_one(ends->client, &nowhere, 7, 300);

	const struct arrival *bounce = expect_packet(ends->client, 7, 300);

	CHECK_EQ(bounce->flags, WEFT_PACKET_BOUNCED);
	CHECK_BYTES(&bounce->source, &nowhere, sizeof(nowhere));
	expect_idle(ends->client);
}
TEST_ON_ALL(unused_port_bounces)

static void restarted_peer_is_reached(struct ends *ends)
{
	for (uint8_t life = 0; life < 4; life++) {
		insist(ends, life);
		close_device(ends->server);
		ends->server = open_server(ends->cable, 1);
	}
}
TEST_ON_ALL(restarted_peer_is_reached)

static void first_answer_reaches_a_restarted_peer(struct ends *ends)
{
	struct weft_address to_client =
		path_to(ends->server, ends->cable->client_host, ends->client->address.port);

	insist(ends, 1);
	close_device(ends->server);
	ends->server = open_server(ends->cable, 1);
	send_one(ends->server, &to_client, 2, 50);
	expect_packet(ends->client, 2, 50);
	send_one(ends->client, &ends->to_server, 3, 50);
	expect_packet(ends->server, 3, 50);
}
TEST_ON(first_answer_reaches_a_restarted_peer, ud)

/* On RC, one send too many would end the connection and lose what it had delivered. */
static void unpolled_queue_keeps_what_it_promises(struct ends *ends)
{
	uint32_t promised = ends->server->queue_packets;

	send_one(ends->client, &ends->to_server, 0, 50);
	expect_packet(ends->server, 0, 50);
	for (uint32_t i = 0; i < promised + 200; i++)
		send_one(ends->client, &ends->to_server, i < promised ? (uint8_t)(i % 200) : 200,
			 400);
	for (uint32_t i = 0; i < promised; i++)
		expect_packet(ends->server, (uint8_t)(i % 200), 400);
	insist(ends, 201);
}
TEST_ON_ALL(unpolled_queue_keeps_what_it_promises)

/* The tail's address is unreadable once it is pinned, so a driver that copied would crash. */
static void pinned_tail_is_not_copied(struct ends *ends)
{
	const size_t bytes = 8192;
	const struct weft_driver *driver = ends->client->driver;
	uint8_t *memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	send_one(ends->client, &ends->to_server, 0, 50);
	expect_packet(ends->server, 0, 50);

	struct weft_tx_packet packet = make_packet(&ends->to_server, 5, 4000);
	struct weft_pin *pin = driver->pin(ends->client, memory, bytes);

	CHECK(pin != NULL);
	packet.tail = memcpy(memory + 3001, packet.tail, packet.tail_bytes);
	packet.tail_key = pin->key;
	CHECK_EQ(mprotect(memory, bytes, PROT_NONE), 0);
	send_all(ends->client, &packet, 1);
	expect_packet(ends->server, 5, 4000);
	driver->reclaim(ends->client->queues[0]);
	driver->unpin(ends->client, pin);
	munmap(memory, bytes);
	insist(ends, 6);
}
TEST_ON_ALL(pinned_tail_is_not_copied)

static void bad_key_breaks_the_qp_for_a_while_only(struct ends *ends)
{
	struct weft_tx_packet packet = make_packet(&ends->to_server, 1, 4000);

	insist(ends, 0);
	packet.tail_key = 0x7fffff00;
	send_all(ends->client, &packet, 1);
	ends->client->driver->reclaim(ends->client->queues[0]);
	insist(ends, 2);
}
TEST_ON_ALL(bad_key_breaks_the_qp_for_a_while_only)

static void link_may_go_down_and_up(struct ends *ends)
{
	insist(ends, 0);
	CHECK(run_ip("link set roce1 down"));
	for (int i = 0; i < 20; i++) {
		send_one(ends->client, &ends->to_server, 1, 100);
		usleep(5000);
	}
	CHECK(run_ip("link set roce1 up"));
	CHECK(run_ip("route replace 198.18.0.1 dev roce1 src 198.18.0.2 table 11"));
	CHECK(run_ip("route replace 2001:db8::1 dev roce1 table 11"));
	CHECK(run_ip("address replace 2001:db8::2/64 dev roce1 nodad"));
	insist(ends, 2);
}
TEST_ON(link_may_go_down_and_up, ud)

static void congestion_marks_are_reported(struct ends *ends)
{
	/* NOLINTBEGIN(cert-env33-c): the commands are constant. */
	insist(ends, 0);
	CHECK_EQ(system("nft 'table inet marks { chain in { type filter hook prerouting priority 0;"
			" ip ecn ect0 ip ecn set ce; ip6 ecn ect0 ip6 ecn set ce; }; }'"),
		 0);
	send_one(ends->client, &ends->to_server, 1, 100);

	const struct arrival *arrival;

	do
		arrival = await_packet(ends->server, 0);
	while (arrival->data[0] != 1);
	CHECK_EQ(system("nft delete table inet marks"), 0);
	/* NOLINTEND(cert-env33-c) */
	CHECK_EQ(arrival->flags, WEFT_PACKET_CONGESTED);
}
TEST_ON(congestion_marks_are_reported, ud)
TEST_ON(congestion_marks_are_reported, ud6)

static void check_is(struct weft_device *device, const char *name, const char *host,
		     uint32_t packet_bytes)
{
	char text[WEFT_ADDRESS_BYTES];

	device->driver->format(device, &device->address, text, sizeof(text));
	CHECK_CONTAINS(text, host);
	CHECK_CONTAINS(device->name, name);
	CHECK_NE(device->address.port, 0);
	CHECK_EQ(device->packet_bytes, packet_bytes);
}

TEST(device_and_address_imply_each_other)
{
	need_guest();
	check_is(OPEN("verbs:rxe1", .address = NULL), "verbs:rxe1", "198.18.0.2:", 4072);
	check_is(OPEN("verbs:siw0", .address = "*:7000"), "verbs:siw0", "198.18.1.1:7000", 9216);
	check_is(OPEN("verbs", .address = "198.18.0.1", .mtu = 1500), "verbs:rxe0",
		 "198.18.0.1:", 1424);
}

TEST(localhost_means_this_device)
{
	struct ends ends = open_ends(&ud);
	struct weft_address self = path_to(ends.server, "localhost", PORT);

	CHECK_BYTES(&self, &ends.to_server, sizeof(self));
	CHECK_FAILS(ends.client->driver->resolve(ends.client, "[2001:db8::2]:7000", &self),
		    -ENETUNREACH, "IPv6");
}

TEST(plain_ethernet_mtu_falls_back_to_rc)
{
	static const struct cable small = {"verbs:small", "198.18.2.1", "verbs:small", "198.18.2.1",
					   NULL};

	need_guest();
	CHECK(run_ip("link add small0 mtu 1500 up type dummy"));
	/* NOLINTNEXTLINE(cert-env33-c): the command is constant. */
	CHECK_EQ(system("rdma link add small type rxe netdev small0"), 0);
	CHECK_FAILS(TRY_OPEN("verbs:small", .address = NULL), -EADDRNOTAVAIL, "has no IP address");
	CHECK(run_ip("address add 198.18.2.1/24 dev small0"));

	/* The kernel adds the address's GID in the background. */
	for (int i = 0; i < 1000 && TRY_OPEN("verbs:small", .address = NULL) != 0; i++)
		usleep(10000);
	CHECK_FAILS(TRY_OPEN("verbs:small", .options = "transport=ud"), -EINVAL, "raise its");

	struct ends ends = open_ends(&small);

	send_one(ends.client, &ends.to_server, 1, WEFT_MAX_PACKET_BYTES);
	expect_packet(ends.server, 1, WEFT_MAX_PACKET_BYTES);
}

TEST(mistakes_about_devices_name_their_cause)
{
	need_guest();
	CHECK_FAILS(TRY_OPEN("verbs:mlx5_9", .queues = 1), -ENODEV, "rxe0");
	CHECK_FAILS(TRY_OPEN("verbs:rxe0", .address = "198.18.1.1"), -EADDRNOTAVAIL,
		    "belongs to siw0");
	CHECK_FAILS(TRY_OPEN("verbs", .address = "198.18.9.9"), -EADDRNOTAVAIL, "rdma link");
	CHECK_FAILS(TRY_OPEN("verbs", .address = "127.0.0.1"), -EADDRNOTAVAIL, "rdma link");
	CHECK_FAILS(TRY_OPEN("verbs:siw0", .options = "transport=ud"), -EINVAL, "iWARP");
	CHECK_FAILS(TRY_OPEN("verbs:rxe0", .mtu = 1275), -EINVAL, "at least 1276");
	open_server(&ud, 1);
	open_server(&iwarp, 1);
	CHECK_FAILS(TRY_OPEN("verbs", .address = "198.18.0.2:6999", .queues = 2), -EADDRINUSE,
		    "198.18.0.2:7000 is in use");
	CHECK_FAILS(TRY_OPEN("verbs", .address = "198.18.1.2:7000"), -EADDRINUSE, "another port");
}

TEST(a_peer_beyond_the_lock_limit_is_reported_and_later_reached)
{
	struct ends ends = open_ends(&iwarp);
	const int words = close_later(memfd_create("stderr", MFD_CLOEXEC));
	const int saved_stderr = close_later(dup(STDERR_FILENO));
	const uint64_t start_ns = now_ns();
	struct rlimit saved;
	char text[512] = "";

	CHECK_EQ(getrlimit(RLIMIT_MEMLOCK, &saved), 0);
	CHECK_EQ(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){65536, saved.rlim_max}), 0);
	dup2(words, STDERR_FILENO);
	while (pread(words, text, sizeof(text) - 1, 0) <= 0 && ms_since(start_ns) < PATIENCE_MS) {
		send_one(ends.client, &ends.to_server, 1, 50);
		usleep(5000);
	}
	dup2(saved_stderr, STDERR_FILENO);
	CHECK_EQ(setrlimit(RLIMIT_MEMLOCK, &saved), 0);
	CHECK_CONTAINS(text, "ulimit -l");
	insist(&ends, 2);
}

/*
 * Only the effective user changes, which drops root's capabilities until it changes back. The
 * kernel then refuses sends on the soft devices that were open before, so no traffic may follow.
 */
static int open_as_nobody(const char *name, const char *address, rlim_t lock_limit_bytes)
{
	struct rlimit saved;

	CHECK_EQ(getrlimit(RLIMIT_MEMLOCK, &saved), 0);
	CHECK_EQ(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){lock_limit_bytes, saved.rlim_max}), 0);
	CHECK_EQ(seteuid(NOBODY), 0);

	int error = TRY_OPEN(name, .address = address);

	CHECK_EQ(seteuid(0), 0);
	CHECK_EQ(setrlimit(RLIMIT_MEMLOCK, &saved), 0);
	return error;
}

TEST(limits_of_a_plain_user_name_their_remedy)
{
	const rlim_t usual_bytes = 8 << 20;

	need_guest();
	CHECK_FAILS(open_as_nobody("verbs:rxe0", NULL, 65536), -ENOMEM,
		    "limit of 64 KiB: raise it");
	CHECK_FAILS(open_as_nobody("verbs:siw0", NULL, 65536), -ENOMEM, "ulimit -l");
	CHECK_FAILS(open_as_nobody("verbs:rxe0", "*:80", usual_bytes), -EACCES, "from 1024 up");
	CHECK_EQ(chmod("/dev/infiniband/uverbs0", 0600), 0);

	int error = open_as_nobody("verbs:rxe0", NULL, usual_bytes);

	CHECK_EQ(chmod("/dev/infiniband/uverbs0", 0666), 0);
	CHECK_EQ(error, -EACCES);
	CHECK_CONTAINS(weft_last_error(), "/dev/infiniband");
	CHECK_EQ(open_as_nobody("verbs:rxe0", NULL, usual_bytes), 0);
}

/* These are refused before any device is touched, so they run on every host. */
TEST(bad_settings_are_refused)
{
	CHECK_FAILS(TRY_OPEN("verbs", .options = "transport=uc"), -EINVAL, "transport");
	CHECK_FAILS(TRY_OPEN("verbs", .options = "rx_packets=1000"), -EINVAL, "powers of two");
	CHECK_FAILS(TRY_OPEN("verbs", .address = "*:65535", .queues = 2), -EINVAL, "lower port");
	CHECK_FAILS(TRY_OPEN("verbs", .gateway = "198.18.0.9"), -EINVAL, "gateway");
	CHECK_FAILS(TRY_OPEN("verbs:no-such-device", .queues = 1), -ENODEV, "RDMA device");
}
