/* SPDX-License-Identifier: BSD-3-Clause */

/* Tests of opening the udp driver, and of the paths that it makes. */
#include <dirent.h>
#include <poll.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/capability.h>

#include "common/clock.h"
#include "support.h"

static unsigned open_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	unsigned count = 0;

	CHECK(directory != NULL);
	while (readdir(directory) != NULL)
		count++;
	closedir(directory);
	return count;
}

TEST(queues_take_consecutive_ports_or_free_ones)
{
	need_private_network();

	struct weft_device *fixed = OPEN("udp", .address = "127.0.0.1:7000", .queues = 3);
	struct weft_device *any = OPEN("udp", .queues = 3);

	CHECK_EQ(fixed->address.port, 7000);
	CHECK_EQ(any->address.port, any->queues[0]->port);
	for (uint8_t i = 0; i < 3; i++) {
		struct weft_address there = path_to(any, "127.0.0.1", 7000 + i);
		struct weft_address back = path_to(fixed, "localhost", any->queues[i]->port);

		CHECK_EQ(fixed->queues[i]->port, 7000 + i);
		send_one(any, &there, i, 10);
		CHECK_EQ(await_packet(fixed, i)->data[0], i);
		send_one(fixed, &back, i, 10);
		CHECK_EQ(await_packet(any, i)->data[0], i);
	}
}

TEST(a_taken_port_is_named_and_nothing_leaks)
{
	need_private_network();
	OPEN("udp", .address = "127.0.0.1:7002");

	unsigned before = open_descriptors();

	CHECK_FAILS(TRY_OPEN("udp", .address = "*:7000", .queues = 3), -EADDRINUSE,
		    "[::]:7002: the port is in use");
	CHECK_CONTAINS(weft_last_error(), "choose another port");
	close_device(OPEN("udp", .address = "*:7000", .queues = 2));
	CHECK_EQ(open_descriptors(), before);
}

TEST(a_privileged_port_names_the_capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct all[_LINUX_CAPABILITY_U32S_3];
	struct __user_cap_data_struct fewer[_LINUX_CAPABILITY_U32S_3];

	need_private_network();
	CHECK_EQ(syscall(SYS_capget, &header, all), 0);
	memcpy(fewer, all, sizeof(all));
	fewer[0].effective = 0;
	CHECK_EQ(syscall(SYS_capset, &header, fewer), 0);

	int plain_error = TRY_OPEN("udp", .address = "127.0.0.1:7000");
	int error = TRY_OPEN("udp", .address = "127.0.0.1:700");

	CHECK_EQ(syscall(SYS_capset, &header, all), 0);
	CHECK_EQ(plain_error, 0);
	CHECK_EQ(error, -EACCES);
	CHECK_CONTAINS(weft_last_error(), "CAP_NET_BIND_SERVICE");
}

TEST(wrong_settings_are_named)
{
	CHECK_FAILS(TRY_OPEN("udp", .address = "198.19.255.254"), -EADDRNOTAVAIL,
		    "198.19.255.254 is not an address of this host: use one of *, 127.0.0.1");
	CHECK_FAILS(TRY_OPEN("udp", .address = "*:65535", .queues = 2), -EINVAL, "pass port 65535");
	CHECK_FAILS(TRY_OPEN("udp", .address = "127.0.0.1", .mtu = 1227), -EINVAL, "1228 or more");
	CHECK_FAILS(TRY_OPEN("udp", .options = "dscp=64"), -EINVAL, "dscp");
	CHECK_FAILS(TRY_OPEN("udp", .gateway = "198.18.0.1"), -EINVAL, "no gateway");
	CHECK_FAILS(TRY_OPEN("udp:absent0", .queues = 1), -ENODEV, "\"absent0\"");
}

TEST(packet_size_follows_the_mtu_or_the_interface)
{
	CHECK(run_ip("link set lo mtu 1500"));
	CHECK_EQ(OPEN("udp", .address = "127.0.0.9")->packet_bytes, 1472);
	CHECK_EQ(OPEN("udp", .address = "::1")->packet_bytes, 1452);
	CHECK_EQ(OPEN("udp", .address = "127.0.0.1", .mtu = 1228)->packet_bytes, 1200);
	CHECK_EQ(OPEN("udp", .address = "127.0.0.1", .mtu = 65536)->packet_bytes, 8972);

	if (!run_ip("link add near mtu 4000 up type veth peer name far"))
		skip("the kernel has no veth");
	CHECK_FAILS(TRY_OPEN("udp:far", .queues = 1), -EADDRNOTAVAIL, "far has no IP address");
	CHECK(run_ip("address add 198.18.0.1/24 dev near"));
	CHECK_EQ(OPEN("udp", .address = "0.0.0.0")->packet_bytes, 3972);
	CHECK_EQ(OPEN("udp", .address = "*")->packet_bytes, 3952);
	CHECK_FAILS(TRY_OPEN("udp:near", .address = "127.0.0.1"), -EADDRNOTAVAIL, "198.18.0.1");

	struct weft_device *named = OPEN("udp:near", .address = "*:7000");
	char text[WEFT_ADDRESS_BYTES];

	named->driver->format(named, &named->address, text, sizeof(text));
	CHECK_CONTAINS(text, "198.18.0.1:7000");
	CHECK_CONTAINS(named->name, "udp:near");
	CHECK_EQ(named->packet_bytes, 3972);
	CHECK(!named->numa_node.known);
}

/* The reply, sent back along the request's source, must arrive on the resolved path. */
static void check_round_trip(const char *client_address, const char *server_address,
			     const char *host)
{
	struct weft_device *client = OPEN("udp", .address = client_address);
	struct weft_device *server = OPEN("udp", .address = server_address);
	struct weft_address there = path_to(client, host, server->address.port);

	send_one(client, &there, 1, 100);

	struct weft_address back = expect_packet(server, 1, 100)->source;

	send_one(server, &back, 2, 300);
	CHECK_BYTES(&expect_packet(client, 2, 300)->source, &there, sizeof(there));
	close_device(client);
	close_device(server);
}

static void check_path_to_self(const char *address, const char *host)
{
	struct weft_device *device = OPEN("udp", .address = address);
	struct weft_address path = path_to(device, host, device->address.port);

	send_one(device, &path, 3, 100);
	CHECK_BYTES(&expect_packet(device, 3, 100)->source, &path, sizeof(path));
	close_device(device);
}

TEST(ipv4_replies_come_from_the_address_that_was_contacted)
{
	static const char *const addresses[] = {"*", "0.0.0.0", "127.0.0.2"};

	for (size_t i = 0; i < COUNT_OF(addresses); i++) {
		check_round_trip("127.0.0.1", addresses[i], "127.0.0.2");
		for (size_t j = 0; j < COUNT_OF(addresses); j++)
			check_round_trip(addresses[j], addresses[i], "127.0.0.2");
		check_path_to_self(addresses[i], "127.0.0.2");
	}
	check_path_to_self("*", "[::]");
	check_path_to_self("0.0.0.0", "0.0.0.0");
}

/* The kernel finishes adding an IPv6 address in the background, so wait until it answers. */
static void add_ipv6_address(const char *host, const char *prefix)
{
	char text[96];

	snprintf(text, sizeof(text), "address add %s/%s dev lo nodad", host, prefix);
	CHECK(run_ip(text));

	struct weft_device *device = OPEN("udp", .address = "*");
	struct pollfd arrival = {.fd = device->queues[0]->fd, .events = POLLIN};
	struct weft_address self;

	snprintf(text, sizeof(text), "[%s%%lo]:%u", host, device->address.port);
	for (int tries = 0; (arrival.revents & POLLIN) == 0; tries++) {
		CHECK_LE(tries, 1000);
		sleep_ms(tries == 0 ? 0 : 10);
		if (device->driver->resolve(device, text, &self) == 0)
			send_one(device, &self, 0, 1);
		poll(&arrival, 1, 0);
	}
	close_device(device);
}

TEST(ipv6_replies_come_from_the_address_that_was_contacted)
{
	add_ipv6_address("2001:db8::1", "128");
	add_ipv6_address("2001:db8::2", "128");
	add_ipv6_address("fe80::1", "64");
	check_round_trip("2001:db8::1", "*", "[2001:db8::2]");
	check_round_trip("*", "2001:db8::2", "[2001:db8::2]");
	check_round_trip("*", "*", "[fe80::1%lo]");
	check_round_trip("2001:db8::1", "*", "[fe80::1%lo]");
	check_round_trip("fe80::1", "fe80::1%lo", "[fe80::1]");
	check_path_to_self("*", "[2001:db8::2]");
	check_path_to_self("*", "[fe80::1%lo]");
	check_path_to_self("::1", "[::1]");
}

TEST(a_peer_that_cannot_be_reached_is_named_at_once)
{
	need_private_network();

	struct weft_device *any = OPEN("udp", .address = "*");
	struct weft_device *v4 = OPEN("udp", .address = "127.0.0.1");
	int (*resolve)(struct weft_device *, const char *, struct weft_address *) =
		any->driver->resolve;
	struct weft_address path;

	CHECK_FAILS(resolve(any, "198.18.0.1:1", &path), -ENETUNREACH, "198.18.0.1:1");
	CHECK_FAILS(resolve(v4, "198.18.0.1:1", &path), -ENETUNREACH, "from 127.0.0.1");
	CHECK_FAILS(resolve(v4, "[::1]:1", &path), -ENETUNREACH, "IP version");
	CHECK_FAILS(resolve(any, "[fe80::1]:1", &path), -EINVAL, "%INTERFACE");
	CHECK_FAILS(resolve(any, "224.0.0.1:1", &path), -EINVAL, "multicast");
	CHECK_FAILS(resolve(any, "", &path), -EINVAL, "lacks a port");
}
