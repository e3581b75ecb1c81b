/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening DPDK ports, and what is refused. */
#include <sys/wait.h>

#include <rte_malloc.h>

#include "dpdk_support.h"

TEST(a_port_is_named_or_the_only_one)
{
	struct port port;

	begin();
	CHECK(try_add_port(&port, "net_ring0"));
	CHECK_CONTAINS(OPEN("dpdk", .address = "198.18.0.1")->name, "dpdk:net_ring0");
	CHECK_FAILS(TRY_OPEN("dpdk:net_ring0", .address = "198.18.0.2"), -EBUSY, "another context");
	CHECK(try_add_port(&port, "net_null0"));
	CHECK_FAILS(TRY_OPEN("dpdk", .address = "198.18.0.1"), -ENODEV,
		    "dpdk:net_ring0, dpdk:net_null0");
	CHECK_FAILS(TRY_OPEN("dpdk:eth9", .address = "198.18.0.1"), -ENODEV, "dpdk:net_null0");
}

TEST(an_eal_that_fails_names_the_remedy)
{
	static const char *const cases[][2] = {
		{"--no-pci --no-shconf --log-level=*:emergency --huge-dir /dev/null",
		 "dpdk-hugepages.py"},
		{EAL_ARGS " --lcores x", "rejected its EAL arguments"},
		{EAL_ARGS " --vdev net_af_packet0,iface=absent", "could not set up net_af_packet0"},
	};

	begin();
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		int status = await_child(
			spawn((const char *[]){DPDK_PEER, cases[i][0], "198.18.0.1", NULL}));

		CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 2);
		CHECK_CONTAINS(output_of_child(), cases[i][1]);
	}
}

TEST(a_missing_port_names_a_low_memory_lock_limit)
{
	static const char *const cases[] = {EAL_ARGS,
					    EAL_ARGS " --vdev net_af_packet0,iface=absent"};

	begin();
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		await_child(spawn((const char *[]){"prlimit", "--memlock=65536", DPDK_PEER,
						   cases[i], "198.18.0.1", NULL}));
		CHECK_CONTAINS(output_of_child(), "ulimit -l unlimited");
	}
}

TEST(bad_settings_name_their_fault)
{
	static const struct {
		struct weft_device_config config;
		int error;
		const char *words;
	} cases[] = {
		{{.address = NULL}, -EINVAL, "no address of its own"},
		{{.address = "*:7000"}, -EINVAL, "no address of its own"},
		{{.address = "224.0.0.1"}, -EADDRNOTAVAIL, "not one host's"},
		{{.address = "198.18.0.1:65535", .queues = 2}, -EINVAL, "pass port 65535"},
		{{.address = "198.18.0.1", .gateway = "2001:db8::1"}, -EINVAL, "IPv4"},
		{{.address = "198.18.0.1", .gateway = "198.18.0.1"}, -EINVAL, "another host"},
		{{.address = "198.18.0.1", .mtu = 1227}, -EINVAL, "needs 1228"},
		{{.address = "198.18.0.1", .options = "vlan=4095"}, -EINVAL, "vlan"},
		{{.address = "198.18.0.1", .options = "feed"}, -EINVAL, "need borrow"},
		{{.address = "198.18.0.1", .options = "port_queues=2"}, -EINVAL, "too few"},
		{{.address = "198.18.0.1", .options = "borrow,first_queue=1"}, -EINVAL, "too few"},
		{{.address = "198.18.0.1", .options = "protocol=ether"}, -EINVAL, "MAC address"},
	};

	begin();

	struct port port = add_cable(1).ends[0];

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		CHECK_FAILS(try_open(port.device_name, cases[i].config, NULL), cases[i].error,
			    cases[i].words);
	CHECK_EQ(OPEN_ON(port, .address = "198.18.0.1", .mtu = 1228)->packet_bytes, 1200);
}

TEST(peers_out_of_reach_are_refused)
{
	struct weft_address path;

	begin();

	struct cable cable = add_cable(1);
	struct weft_device *ip = OPEN_ON(cable.ends[0], .address = "198.18.0.1/23");
	struct weft_device *raw = OPEN_ON(cable.ends[1], .options = "protocol=ether");

	CHECK_EQ(ip->driver->resolve(ip, "198.18.1.9:7", &path), 0);
	CHECK_FAILS(ip->driver->resolve(ip, "198.18.2.9:7", &path), -ENETUNREACH, "gateway");
	CHECK_FAILS(ip->driver->resolve(ip, "[2001:db8::1]:7", &path), -ENETUNREACH, "IPv4");
	CHECK_EQ(raw->driver->resolve(raw, "02:00:00:00:00:0a:7", &path), 0);
	CHECK(path.port == 7 && path.host[5] == 10);
	CHECK_FAILS(raw->driver->resolve(raw, "198.18.0.1:7", &path), -EINVAL, "MAC address");
	CHECK_FAILS(raw->driver->resolve(raw, "[ff:ff:ff:ff:ff:ff]:7", &path), -EINVAL, "MAC");
	CHECK_FAILS(raw->driver->resolve(raw, ":", &path), -EINVAL, "MAC");
}

static size_t heap_bytes(void)
{
	struct rte_malloc_socket_stats stats;

	CHECK_EQ(rte_malloc_get_socket_stats(0, &stats), 0);
	return stats.heap_allocsz_bytes;
}

TEST(reopening_works_and_leaks_nothing)
{
	size_t first_bytes = 0;

	begin();

	struct cable cable = add_cable(1);
	struct weft_device *stays = OPEN_ON(cable.ends[0], .address = "198.18.0.1");

	for (unsigned round = 0; round < 10; round++) {
		struct weft_device *comes = OPEN_ON(cable.ends[1], .address = "198.18.0.2");
		struct weft_address path = path_between(comes, stays, 0);

		exchange(comes, stays, 100);
		if (round == 1)
			first_bytes = heap_bytes();
		if (round > 1)
			CHECK_LE(heap_bytes(), first_bytes + (1 << 20));
		/* Its buffer outlives the device that sent it. */
		put(comes, 0, &path, 1, 100);
		close_watched(comes);
		expect(stays, 0, 1, 100);
		pump();
	}
}
