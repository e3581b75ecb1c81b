/* SPDX-License-Identifier: BSD-3-Clause */

/* The dpdk driver against Linux's own stack, in the test's network namespace. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_flow.h>

#include "dpdk_support.h"

enum {
	KERNEL_PORT = 7100,
	WEFT_PORT = 7000
};

struct family {
	const char *kernel;
	const char *weft;
	const char *weft_address;
	const char *kernel_host; /* As a peer's address starts. */
	const char *beyond;      /* Another of the kernel's addresses, off the link. */
	const char *beyond_host;
};

static const struct family ipv4 = {"198.18.0.1", "198.18.0.2", "198.18.0.2/24:7000",
				   "198.18.0.1", "198.19.0.1", "198.19.0.1"};
static const struct family ipv6 = {"2001:db8::1",   "2001:db8::2",   "[2001:db8::2]/64:7000",
				   "[2001:db8::1]", "2001:db8:1::1", "[2001:db8:1::1]"};

static void set_sysctl(const char *path, const char *value)
{
	int fd = close_later(open(path, O_WRONLY | O_CLOEXEC));

	CHECK_GE(write(fd, value, strlen(value)), 0);
}

static void give_addresses(const char *interface)
{
	char command[96];

	snprintf(command, sizeof(command), "address add 198.18.0.1/24 dev %s", interface);
	CHECK(run_ip(command));
	snprintf(command, sizeof(command), "address add 2001:db8::1/64 dev %s nodad", interface);
	CHECK(run_ip(command));
}

/* The kernel is on "kernel", and keeps quiet on "wire", which is left to DPDK. */
static void add_veth(unsigned mtu)
{
	char command[96];

	begin();
	snprintf(command, sizeof(command), "link add kernel mtu %u type veth peer wire mtu %u", mtu,
		 mtu);
	if (!run_ip(command))
		skip("the kernel has no veth");
	set_sysctl("/proc/sys/net/ipv6/conf/wire/disable_ipv6", "1");
	set_sysctl("/proc/sys/net/ipv6/conf/kernel/accept_dad", "0");
	set_sysctl("/proc/sys/net/ipv4/conf/all/arp_ignore", "1");
	CHECK(run_ip("link set wire arp off up") && run_ip("link set kernel up"));
}

static struct port add_af_packet(const char *more)
{
	struct port port;

	CHECK(try_add_port(&port, "net_af_packet0,iface=wire%s", more));
	return port;
}

static struct addrinfo *look_up(const char *host, unsigned port)
{
	const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM};
	struct addrinfo *found;
	char service[8];

	snprintf(service, sizeof(service), "%u", port);
	CHECK_EQ(getaddrinfo(host, service, &hints, &found), 0);
	return found;
}

static int open_socket(const char *host, const char *peer, unsigned peer_port)
{
	struct addrinfo *local = look_up(host, KERNEL_PORT + peer_port - WEFT_PORT);
	struct addrinfo *remote = look_up(peer, peer_port);
	int fd =
		close_later(socket(local->ai_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	bool ready = bind(fd, local->ai_addr, local->ai_addrlen) == 0 &&
		     connect(fd, remote->ai_addr, remote->ai_addrlen) == 0;

	freeaddrinfo(local);
	freeaddrinfo(remote);
	CHECK(ready);
	return fd;
}

/* Weft speaks first, so it has to find the kernel, which checks every checksum there is. */
static void exchange_with(int fd, struct weft_device *device, const char *host, uint16_t bytes)
{
	static uint8_t received[WEFT_MAX_PACKET_BYTES];
	struct weft_address path = path_to(device, host, KERNEL_PORT);
	ssize_t received_bytes;

	put(device, 0, &path, 1, bytes);
	PUMP_UNTIL((received_bytes = recv(fd, received, sizeof(received), 0)) >= 0);
	CHECK_EQ(received_bytes, bytes);
	CHECK_BYTES(received, pattern(1), bytes);
	CHECK_EQ(send(fd, pattern(2), bytes, 0), bytes);
	CHECK_BYTES(&expect(device, 0, 2, bytes)->source, &path, sizeof(path));
}

static void check_closed_ports(struct weft_device *device, const struct family *family)
{
	struct weft_address closed = path_to(device, family->kernel_host, 9);
	int fd = open_socket(family->kernel, family->weft, WEFT_PORT + 9);
	char byte;

	put(device, 0, &closed, 3, 1200);

	const struct arrival *arrival = next_arrival(device, 0);

	CHECK(arrival->flags == WEFT_PACKET_BOUNCED && arrival->length_bytes >= 500);
	CHECK_BYTES(arrival->data, pattern(3), arrival->length_bytes);
	CHECK_BYTES(&arrival->source, &closed, sizeof(closed));

	CHECK_EQ(send(fd, pattern(4), 101, 0), 101);
	PUMP_UNTIL(recv(fd, &byte, 1, 0) < 0 && errno == ECONNREFUSED);
}

static void check_citizen(struct port port, const char *options, uint32_t packet_bytes)
{
	const struct family *families[] = {&ipv4, &ipv6};

	for (size_t i = 0; i < COUNT_OF(families); i++) {
		const struct family *family = families[i];
		struct weft_device *device =
			OPEN_ON(port, .address = family->weft_address, .options = options);
		int fd = open_socket(family->kernel, family->weft, WEFT_PORT);

		CHECK_EQ(device->flags, WEFT_DEVICE_MIXED_SIZES);
		CHECK_EQ(device->packet_bytes, packet_bytes - 20 * i);
		exchange_with(fd, device, family->kernel_host, 1);
		exchange_with(fd, device, family->kernel_host, 333);
		exchange_with(fd, device, family->kernel_host, (uint16_t)device->packet_bytes);
		check_closed_ports(device, family);

		/* Now the kernel has to find Weft. */
		CHECK(run_ip("neighbour flush all"));
		CHECK_EQ(await_child(spawn((const char *[]){"ping", "-nqc1", "-W10", "-s1001",
							    family->weft, NULL})),
			 0);
		close_watched(device);
	}
}

TEST(af_packet_is_a_good_citizen)
{
	add_veth(1500);
	give_addresses("kernel");
	check_citizen(add_af_packet(",qpairs=2"), NULL, 1472);
}

TEST(a_udp_peer_on_a_port_that_hints_hand_out_is_not_taken_for_steered)
{
	const struct family *families[] = {&ipv4, &ipv6};

	add_veth(1500);
	give_addresses("kernel");

	const struct port port = add_af_packet("");

	for (size_t i = 0; i < COUNT_OF(families); i++) {
		struct weft_device *device = OPEN_ON(port, .address = families[i]->weft_address);
		struct weft_device *peer = OPEN("udp", .address = "*:65100");
		const struct weft_address there =
			path_to(peer, i == 0 ? "198.18.0.2" : "[2001:db8::2]", WEFT_PORT);
		struct weft_tx_packet packet = make_packet(&there, 1, 100);

		/* Or it might look like a handshake, which is never steered. */
		memset(packet.data, 0, packet.data_bytes);
		send_all(peer, &packet, 1);
		CHECK_EQ(next_arrival(device, 0)->source.port, 65100);
		close_device(peer);
		close_watched(device);
	}
}

TEST(af_packet_keeps_to_its_frame_size)
{
	add_veth(9000);
	give_addresses("kernel");

	struct port port = add_af_packet("");

	CHECK_FAILS(TRY_OPEN(port.device_name, .address = ipv4.weft, .mtu = 9000), -EINVAL,
		    "framesz");
	check_citizen(port, NULL, 1926);
}

TEST(af_packet_carries_jumbo_frames)
{
	add_veth(9000);
	give_addresses("kernel");
	check_citizen(add_af_packet(",framesz=16384,blocksz=16384,framecnt=64"), NULL, 8972);
}

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* DPDK 22.11's af_xdp leaks its umem when the port is closed. */
const char *__lsan_default_suppressions(void)
{
	return "leak:xsk_umem__create";
}
#endif

static bool may_use_xdp(void)
{
	union bpf_attr map = {
		.map_type = BPF_MAP_TYPE_XSKMAP, .key_size = 4, .value_size = 4, .max_entries = 1};
	int fd = (int)syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map));

	return fd >= 0 && close(fd) == 0;
}

TEST(af_xdp_is_a_good_citizen)
{
	struct port port;

	add_veth(1500);
	give_addresses("kernel");
	if (!may_use_xdp())
		skip("af_xdp needs the kernel's support and the host's root");
	CHECK(try_add_port(&port, "net_af_xdp0,iface=wire"));
	check_citizen(port, NULL, 1472);
}

static struct port add_tap(void)
{
	struct port port;

	need_private_network();
	begin();
	if (!try_add_port(&port, "net_tap0,iface=kernel"))
		skip("it needs /dev/net/tun");
	set_sysctl("/proc/sys/net/ipv6/conf/kernel/accept_dad", "0");
	set_sysctl("/proc/sys/net/ipv6/conf/kernel/keep_addr_on_down", "1");
	give_addresses("kernel");
	return port;
}

/* tap does a NIC's checksum offload in software. */
TEST(offloaded_checksums_satisfy_the_kernel)
{
	struct port port = add_tap();
	struct rte_eth_dev_info info;

	CHECK_EQ(rte_eth_dev_info_get(port.id, &info), 0);
	CHECK(info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_CKSUM);
	check_citizen(port, NULL, 1472);
}

static bool takes_flow_rules(struct port port)
{
	const struct rte_flow_attr attributes = {.ingress = 1};
	const struct rte_flow_item pattern[] = {{.type = RTE_FLOW_ITEM_TYPE_ETH},
						{.type = RTE_FLOW_ITEM_TYPE_IPV4},
						{.type = RTE_FLOW_ITEM_TYPE_END}};
	const struct rte_flow_action_queue lane = {.index = 0};
	const struct rte_flow_action actions[] = {
		{.type = RTE_FLOW_ACTION_TYPE_QUEUE, .conf = &lane},
		{.type = RTE_FLOW_ACTION_TYPE_END}};
	struct rte_flow_error error;
	struct rte_flow *rule = rte_flow_create(port.id, &attributes, pattern, actions, &error);

	return rule != NULL && rte_flow_destroy(port.id, rule, &error) == 0;
}

/* How many of the datagrams from several source ports had to be handed off. */
static uint64_t count_strays(struct port port, const struct family *family, const char *options)
{
	struct weft_device *device = OPEN_ON(port, .address = family->weft_address,
					     .queues = MAX_LANES, .options = options);

	if (!takes_flow_rules(port))
		skip("tap's flow rules need the kernel's multiq, flower and skbedit");
	for (unsigned i = 0; i < 4 * MAX_LANES; i++) {
		struct addrinfo *to = look_up(family->weft, WEFT_PORT + i % MAX_LANES);
		int fd = socket(to->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
		ssize_t sent_bytes = sendto(fd, pattern(1), 100, 0, to->ai_addr, to->ai_addrlen);

		freeaddrinfo(to);
		close(fd);
		CHECK_EQ(sent_bytes, 100);
		expect(device, i % MAX_LANES, 1, 100);
	}

	uint64_t strays = counter_of(port, "handed_off");

	close_watched(device);
	return strays;
}

TEST(flow_rules_leave_nothing_to_hand_off)
{
	struct port port = add_tap();

	CHECK_EQ(count_strays(port, &ipv4, NULL), 0);
	CHECK_EQ(count_strays(port, &ipv6, NULL), 0);
	CHECK_NE(count_strays(port, &ipv4, "flow_rules=off"), 0);
}

TEST(a_vlan_reaches_the_kernels)
{
	add_veth(1500);
	if (!run_ip("link add link kernel name tagged up type vlan id 100"))
		skip("the kernel has no VLANs");
	give_addresses("tagged");
	check_citizen(add_af_packet(""), "vlan=100", 1472);
}

TEST(a_gateway_leads_off_the_link)
{
	const struct family *families[] = {&ipv4, &ipv6};

	add_veth(1500);
	give_addresses("kernel");
	CHECK(run_ip("address add 198.19.0.1 dev lo") &&
	      run_ip("address add 2001:db8:1::1 dev lo"));

	struct port port = add_af_packet("");

	/* With no prefix, the gateway itself is outside it. */
	for (size_t i = 0; i < COUNT_OF(families); i++) {
		const struct family *family = families[i];
		int fd = open_socket(family->beyond, family->weft, WEFT_PORT);
		struct weft_device *device =
			OPEN_ON(port, .address = i == 0 ? "198.18.0.2:7000" : family->weft_address,
				.gateway = family->kernel);

		exchange_with(fd, device, family->beyond_host, 100);
		close_watched(device);
	}
}

TEST(a_link_that_goes_down_comes_back)
{
	static const char *const commands[][2] = {{"link set kernel down", "link set kernel up"},
						  {"link set wire down", "link set wire up"}};

	add_veth(1500);
	give_addresses("kernel");

	struct weft_device *device = OPEN_ON(add_af_packet(""), .address = ipv4.weft_address);
	struct weft_address path = path_to(device, ipv4.kernel, KERNEL_PORT);
	int fd = open_socket(ipv4.kernel, ipv4.weft, WEFT_PORT);
	uint8_t received[100] = {0};

	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		exchange_with(fd, device, ipv4.kernel, 100);
		CHECK(run_ip(commands[i][0]));
		/* More than the port's ring holds. */
		for (unsigned sent = 0; sent < 1000; sent++) {
			struct weft_tx_packet packet = make_packet(&path, 8, 100);

			device->driver->send(device->queues[0], &packet, 1, clock_ns());
			pump();
		}
		CHECK(run_ip(commands[i][1]));

		/* What was queued may come out first, and the link takes a moment. */
		for (uint64_t since_ns = clock_ns(); received[0] != 9 + i; usleep(1000)) {
			put(device, 0, &path, (uint8_t)(9 + i), 100);
			pump_patiently(since_ns);
			while (recv(fd, received, sizeof(received), 0) > 0)
				continue;
		}
	}
	exchange_with(fd, device, ipv4.kernel, 100);
}
