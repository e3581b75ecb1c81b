/* SPDX-License-Identifier: BSD-3-Clause */

/* Tests of the driver registry, of loading plug-ins, and of the example one. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support.h"

/* The example's device string, for a network that no other process uses. */
static const char *example(const char *network)
{
	static char text[PATH_MAX];
	const char *built_elsewhere = getenv("WEFT_TEST_PLUGIN");

	snprintf(text, sizeof(text), "%s:%s-%d",
		 built_elsewhere != NULL ? built_elsewhere : UNIX_PLUGIN, network, getpid());
	return text;
}

TEST(the_example_loads_by_path_and_carries_packets)
{
	struct weft_device *client = OPEN(example("a"), .queues = 1);
	struct weft_device *server = OPEN(example("a"), .address = "localhost:7000", .queues = 2);
	struct weft_address there = path_to(client, "localhost", 7000);
	char text[WEFT_ADDRESS_BYTES];

	CHECK(client->driver == server->driver);
	CHECK(client->carrier != NULL);
	CHECK_EQ(server->queues[1]->port, 7001);
	for (uint32_t i = 0; i < server->queue_packets; i++)
		send_one(client, &there, (uint8_t)i, 9000);
	for (uint32_t i = 0; i + 1 < server->queue_packets; i++)
		expect_packet(server, (uint8_t)i, 9000);

	struct weft_address back = await_packet(server, 0)->source;

	send_one(server, &back, 1, 1);
	CHECK_BYTES(&expect_packet(client, 1, 1)->source, &there, sizeof(there));
	client->driver->format(client, &there, text, sizeof(text));
	CHECK_CONTAINS(text, "127.0.0.1:7000");
	/* Once it is loaded, it answers to its name. */
	CHECK_FAILS(TRY_OPEN(server->name, .address = ":7001"), -EADDRINUSE, "7001");
	CHECK_FAILS(TRY_OPEN(server->name, .address = "198.18.0.1"), -EADDRNOTAVAIL, "localhost");
}

TEST(the_example_keeps_networks_apart_and_bounces)
{
	struct weft_device *device = OPEN(example("a"), .queues = 1);
	struct weft_device *stranger = OPEN(example("b"), .address = "*:7000");
	struct weft_address dead = path_to(device, "localhost", 7000);

	send_one(device, &dead, 1, 100);

	const struct arrival *arrival = expect_packet(device, 1, 100);

	CHECK_EQ(arrival->flags, WEFT_PACKET_BOUNCED);
	CHECK_BYTES(&arrival->source, &dead, sizeof(dead));
	expect_idle(device);
	expect_idle(stranger);
}

TEST(a_plugin_for_another_abi_is_refused)
{
	char words[128];

	snprintf(words, sizeof(words),
		 "other_abi.so: the driver was built for driver ABI %d, but this library has ABI "
		 "%d: "
		 "rebuild it",
		 WEFT_DRIVER_ABI + 1, WEFT_DRIVER_ABI);
	CHECK_FAILS(TRY_OPEN(BAD_PLUGINS "/other_abi.so:x", .queues = 1), -ENODEV, words);
}

TEST(what_is_no_plugin_is_refused)
{
	CHECK_FAILS(TRY_OPEN(BAD_PLUGINS "/absent.so", .queues = 1), -ENODEV, "absent.so");
	CHECK_FAILS(TRY_OPEN(BAD_PLUGINS "/no_table.so", .queues = 1), -ENODEV,
		    "lacks WEFT_DRIVER_PLUGIN");
	CHECK_FAILS(TRY_OPEN(BAD_PLUGINS "/incomplete.so", .queues = 1), -ENODEV,
		    "required member");
	CHECK_FAILS(TRY_OPEN("weft_unix.so", .queues = 1), -ENODEV, "with a slash");
	CHECK_FAILS(TRY_OPEN("ud:a/b", .queues = 1), -ENODEV, "no driver is named \"ud\"");
}

TEST(a_name_is_registered_once)
{
	struct weft_driver table = *OPEN("udp", .address = "127.0.0.1")->driver;

	CHECK_FAILS(weft_driver_register(&table), -EEXIST, "udp");
	table.abi++;
	CHECK_FAILS(weft_driver_register(&table), -EPROTO, "rebuild");
	CHECK_FAILS(weft_driver_register(NULL), -EINVAL, "required member");
}

TEST(a_driver_is_given_null_for_an_empty_string)
{
	static char text[PATH_MAX];

	snprintf(text, sizeof(text), "%.*s:", (int)strcspn(example(""), ":"), example(""));
	CHECK_CONTAINS(OPEN(text, .address = "", .options = "")->name, "unix:default");
}
