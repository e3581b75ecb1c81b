/* SPDX-License-Identifier: BSD-3-Clause */

/* memif's traps: the size of its buffers, and peers that leave. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "dpdk_support.h"

#define MEMIF "net_memif%u,socket=%s,socket-abstract=no,role=%s%s"

static struct port add_memif(const char *path, const char *role, const char *more)
{
	struct port port;

	CHECK(try_add_port(&port, MEMIF, role[0] == 's' ? 0U : 1U, path, role, more));
	return port;
}

/* Closing the port is what removes its socket file. */
static void end(struct weft_device *first, struct weft_device *second)
{
	close_watched(first);
	if (second != NULL)
		close_watched(second);
	begin();
}

TEST(jumbo_frames_fill_a_large_buffer)
{
	struct weft_tx_packet packets[WEFT_MAX_BURST];
	const char *path = socket_path();

	begin();

	struct port ports[] = {add_memif(path, "server", ",bsize=9152,rsize=5"),
			       add_memif(path, "client", ",bsize=9152,rsize=5")};
	struct weft_device *server = OPEN_ON(ports[0], .address = "198.18.0.1", .mtu = 9000);
	struct weft_device *client = OPEN_ON(ports[1], .address = "198.18.0.2", .mtu = 9000);
	struct weft_address to = path_between(client, server, 0);

	CHECK(client->packet_bytes == 8972 && client->queue_packets == 32);
	CHECK_EQ(client->flags, WEFT_DEVICE_MEMORY_ONLY | WEFT_DEVICE_MIXED_SIZES);
	CHECK(client->batching_ns != 0);
	for (uint16_t bytes = 8972; bytes > 0; bytes -= bytes > 300 ? 271 : 1)
		exchange(client, server, bytes);

	/* What a full ring refuses leaves no tail behind for the next packet. */
	for (unsigned i = 0; i < COUNT_OF(packets); i++)
		packets[i] = make_packet(&to, (uint8_t)i, 5000);

	unsigned taken =
		client->driver->send(client->queues[0], packets, WEFT_MAX_BURST, clock_ns());

	CHECK(taken >= 30 && taken <= 32);
	for (unsigned i = 0; i < taken; i++)
		expect(server, 0, (uint8_t)i, 5000);
	exchange(client, client, 8972);
	exchange(client, server, 100);
	end(client, server);
}

TEST(no_frame_spans_two_buffers)
{
	const char *path = socket_path();

	begin();

	struct port ports[] = {add_memif(path, "server", ",bsize=9152"),
			       add_memif(path, "client", ",bsize=1600")};

	CHECK_FAILS(TRY_OPEN(ports[1].device_name, .address = "198.18.0.2", .mtu = 1587), -EINVAL,
		    "at most 1586: raise bsize");

	struct weft_device *server = OPEN_ON(ports[0], .address = "198.18.0.1", .mtu = 9000);
	struct weft_device *client = OPEN_ON(ports[1], .address = "198.18.0.2", .mtu = 1586);
	struct weft_address to = path_between(server, client, 0);

	exchange(client, server, 1558);
	put(server, 0, &to, 1, 1559);
	CHECK_EQ(counter_of(ports[0], "drops_unsendable"), 1);
	exchange(server, client, 1558);
	end(server, client);
}

TEST(an_unknown_argument_is_refused)
{
	struct port port;

	begin();
	CHECK(try_add_port(&port, "net_memif0,bsize=9152,rolle=server"));
	CHECK_FAILS(TRY_OPEN(port.device_name, .address = "198.18.0.1"), -EINVAL,
		    "ignored them all");
}

TEST(a_client_without_a_server_says_so)
{
	begin();
	CHECK_FAILS(TRY_OPEN(add_memif(socket_path(), "client", "").device_name,
			     .address = "198.18.0.2"),
		    -EIO, "server first");
}

static pid_t spawn_peer(const char *path, const char *role, const char *address, const char *peer)
{
	char arguments[256];

	snprintf(arguments, sizeof(arguments), EAL_ARGS " --vdev " MEMIF, 0U, path, role, "");
	return spawn((const char *[]){DPDK_PEER, arguments, address, peer, NULL});
}

/*
 * This thread shares its CPU with DPDK's interrupt thread and never yields it, so
 * it is mostly inside a burst when that runs: the case that a bare close crashes.
 */
static int serve_until_exit(struct weft_device *device, unsigned queues, pid_t child)
{
	uint64_t start_ns = now_ns();
	int status = -1;

	while (waitpid(child, &status, WNOHANG) == 0) {
		struct weft_rx_packet packets[WEFT_MAX_BURST];
		uint64_t time_ns = clock_ns();

		CHECK_LE(ms_since(start_ns), 30000);
		for (unsigned i = 0; i < 10000; i++) {
			struct weft_queue *queue = device->queues[i % queues];
			struct weft_address source;

			if (device->driver->receive(queue, packets, WEFT_MAX_BURST, time_ns) == 0)
				continue;
			device->driver->source(queue, &packets[0], &source);
			put(device, i % queues, &source, 1, 64);
		}
	}
	return status;
}

static void serve_clients_in_turn(unsigned queues)
{
	const char *path = socket_path();

	begin();

	struct weft_device *server = OPEN_ON(add_memif(path, "server", ""),
					     .address = "198.18.0.1:7000", .queues = queues);

	for (unsigned i = 0; i < 4; i++)
		CHECK_EQ(serve_until_exit(
				 server, queues,
				 spawn_peer(path, "client", "198.18.0.2",
					    queues == 1 ? "198.18.0.1:7000" : "198.18.0.1:7001")),
			 0);
	end(server, NULL);
}

TEST(a_polling_server_outlives_its_clients)
{
	serve_clients_in_turn(1);
}

TEST(so_does_one_with_two_engines)
{
	serve_clients_in_turn(2);
}

TEST(a_client_finds_each_new_server)
{
	const char *path = socket_path();
	struct weft_device *client = NULL;

	begin();
	for (unsigned i = 0; i < 3; i++) {
		pid_t server = spawn_peer(path, "server", "198.18.0.1:7000", NULL);

		PUMP_UNTIL(access(path, F_OK) == 0);
		if (client == NULL)
			client = OPEN_ON(add_memif(path, "client", ""), .address = "198.18.0.2");

		struct weft_address to = path_to(client, "198.18.0.1", 7000);

		for (uint64_t since_ns = clock_ns(); arrivals_at(client, 0) == 0; usleep(1000)) {
			put(client, 0, &to, 1, 64);
			pump_patiently(since_ns);
		}
		next_arrival(client, 0);
		CHECK_EQ(await_child(server), 0);
		CHECK_NE(access(path, F_OK), 0);
	}
	end(client, NULL);
}
