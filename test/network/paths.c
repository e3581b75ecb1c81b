/* SPDX-License-Identifier: BSD-3-Clause */

/* Paths and devices that are less than ideal, and connects that can't succeed. */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/harness.h"

enum {
	SMALL_MTU = 1300,
	HOP_BYTES = 1360
};

static void check_unequal_mtus(struct host *smaller)
{
	smaller->attr.mtu = SMALL_MTU;
	struct pair p = pair_open();

	CHECK_TRANSFERS(p, MIB);
	CHECK_LE(smaller->info.packet_bytes, SMALL_MTU);
	CHECK_LE(qp_info(p.client).packet_bytes, smaller->info.packet_bytes);
	CHECK_LE(qp_info(p.server).packet_bytes, smaller->info.packet_bytes);
	CHECK_GE(qp_info(p.client).packet_bytes, smaller->info.packet_bytes - 8);
}

TEST(the_client_has_the_smaller_mtu)
{
	check_unequal_mtus(&client);
}

TEST(the_server_has_the_smaller_mtu)
{
	check_unequal_mtus(&server);
}

static void check_fits_the_hop(struct pair p)
{
	CHECK_TRANSFERS(p, MIB);
	CHECK_LE(qp_info(p.client).packet_bytes, HOP_BYTES);
	CHECK_LE(qp_info(p.server).packet_bytes, HOP_BYTES);
}

TEST(a_hop_silently_drops_large_packets_from_the_start)
{
	client.attr.fault = server.attr.fault = "max_bytes=1360";
	check_fits_the_hop(pair_open());
}

static void drop_large(const struct tap_packet *packet, void *unused)
{
	(void)unused;
	if (packet->length_bytes <= HOP_BYTES)
		tap_pass(packet);
}

TEST(a_hop_silently_drops_large_packets_from_the_middle_of_a_transfer)
{
	const size_t bytes = 4 * MIB;

	client.tapped = server.tapped = true;
	struct pair p = pair_open();
	struct region *region = region_open(bytes);
	const uint8_t *data = noise(bytes);

	CHECK_TRANSFERS(p, MIB);
	CHECK_GE(qp_info(p.client).packet_bytes, HOP_BYTES + 1);
	POST(p.client, WRITE(data, bytes, region->key, 0));
	AWAIT(peek(region->bytes + 100 * KIB) == data[100 * KIB]);
	tap_set_filter(client.tap, drop_large, NULL);
	tap_set_filter(server.tap, drop_large, NULL);
	EXPECT(p.client, WEFT_OP_WRITE, 0, 0);
	CHECK_BYTES(region->bytes, data, bytes);
	check_fits_the_hop(p);
}

static const char *no_offloads(const struct link_end *link)
{
	return strncmp(link->device, "dpdk", 4) == 0 ? "offloads=off,flow_rules=off,rss_hints=off"
						     : "gso=off,gro=off,ecn=off";
}

/* A port of rings hands each packet to the queue with the sender's number: mostly the wrong one. */
TEST(a_device_has_no_offloads_and_delivers_to_the_wrong_queue)
{
	enum {
		ENGINES = 3
	};
	struct channel *from[ENGINES];
	struct channel *to[ENGINES];

	client.attr.engines = server.attr.engines = ENGINES;
	client.attr.device_options = no_offloads(client.link);
	server.attr.device_options = no_offloads(server.link);
	for (uint32_t i = 0; i < ENGINES; i++) {
		from[i] = CHANNEL(&client, .engine = i);
		to[i] = CHANNEL(&server, .engine = i);
	}
	for (size_t i = 0; i < ENGINES * ENGINES; i++)
		CHECK_TRANSFERS(join(from[i / ENGINES], to[i % ENGINES]), 200 * KIB);
}

/* A socket that is connected to itself keeps its port from others, and is closed to them. */
static int hold_closed_port(uint32_t *port)
{
	struct sockaddr_in self = {.sin_family = AF_INET,
				   .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t bytes = sizeof(self);
	int holder = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	CHECK_EQ(bind(holder, (struct sockaddr *)&self, bytes), 0);
	CHECK_EQ(getsockname(holder, (struct sockaddr *)&self, &bytes), 0);
	CHECK_EQ(connect(holder, (struct sockaddr *)&self, bytes), 0);
	*port = ntohs(self.sin_port);
	return holder;
}

TEST(a_connect_to_a_port_where_nobody_listens_says_so_promptly)
{
	host_context(&server);
	uint32_t port = server.info.port + 1;
	int holder = setup.loopback ? hold_closed_port(&port) : -1;

	CHECK_CONNECT_FAILS(CHANNEL(&client), with_port(server.info.address, port), -ECONNREFUSED,
			    "port");
	if (holder >= 0)
		close(holder);
}

TEST(a_connect_that_is_never_answered_names_the_port_to_open)
{
	uint32_t timeout_ms = use_short_timeout();

	server.tapped = true;
	host_context(&server);
	host_silence(&server);
	uint64_t start_ns = now_ns();

	CHECK_CONNECT_FAILS(CHANNEL(&client), server.info.address, -ETIMEDOUT, "firewall");
	CHECK_GE(ms_since(start_ns), timeout_ms / 2);
}

TEST(a_timeout_names_the_port_of_each_engine)
{
	struct weft_peer_info second = {.struct_bytes = sizeof(second)};
	char ports[64];

	use_short_timeout();
	client.attr.engines = 2;
	server.tapped = true;
	struct pair p = join(CHANNEL(&client, .engine = 1), CHANNEL(&server));

	CHECK_EQ(weft_peer_next(server.ctx, 0, 0, &second), 1);
	pair_abort(p);

	unsigned long port = strtoul(strrchr(second.address, ':') + 1, NULL, 10);

	snprintf(ports, sizeof(ports), "ports %u%s%lu here", client.info.port,
		 port == client.info.port + 1 ? " to " : ", ", port);
	host_silence(&server);
	CHECK_CONNECT_FAILS(CHANNEL(&client, .engine = 0), server.info.address, -ETIMEDOUT, ports);
}

TEST(a_timeout_names_what_really_carries_the_packets)
{
	bool raw = strncmp(client.link->device, "dpdk", 4) == 0;

	use_short_timeout();
	if (raw) {
		client.attr.device_options = server.attr.device_options = "protocol=ether";
		client.attr.address = server.attr.address = "*:7000";
	}
	server.tapped = true;
	host_context(&server);
	host_silence(&server);
	CHECK_CONNECT_FAILS(CHANNEL(&client), server.info.address, -ETIMEDOUT,
			    raw ? "must pass EtherType 0x88B5" : "must pass UDP port");
}
