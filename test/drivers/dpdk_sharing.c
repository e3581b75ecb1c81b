/* SPDX-License-Identifier: BSD-3-Clause */

/* A port that the application owns, and one that spreads frames by RSS. */
#include <rte_ip.h>
#include <rte_thash.h>
#include <rte_udp.h>

#include "dpdk_support.h"

enum {
	RSS_LANES = 4,
	RSS_ENTRIES = 128,
	RSS_KEY_BYTES = 40
};

static void start_as_application(struct port port, uint16_t lanes)
{
	const struct rte_eth_conf conf = {0};

	CHECK_EQ(rte_eth_dev_configure(port.id, lanes, lanes, &conf), 0);
	for (uint16_t i = 0; i < lanes; i++) {
		CHECK_EQ(rte_eth_rx_queue_setup(port.id, i, 128, 0, NULL, test_pool()), 0);
		CHECK_EQ(rte_eth_tx_queue_setup(port.id, i, 128, 0, NULL), 0);
	}
	CHECK_EQ(rte_eth_dev_start(port.id), 0);
}

/* Feed Weft what is on lane 0, and count what it leaves of each EtherType. */
static void run_application(struct port port, unsigned *arps, unsigned *others)
{
	for (unsigned round = 0; round < 8; round++) {
		struct rte_mbuf *mbufs[32];
		uint16_t count = rte_eth_rx_burst(port.id, 0, mbufs, COUNT_OF(mbufs));

		count = weft_dpdk_feed(port.id, mbufs, count);
		for (uint16_t i = 0; i < count; i++) {
			rte_be16_t type =
				rte_pktmbuf_mtod(mbufs[i], struct rte_ether_hdr *)->ether_type;

			++*(type == RTE_BE16(RTE_ETHER_TYPE_ARP) ? arps : others);
		}
		rte_pktmbuf_free_bulk(mbufs, count);
		pump();
	}
}

TEST(a_feeding_application_keeps_the_rest)
{
	unsigned arps = 0;
	unsigned others = 0;

	begin();

	struct cable cable = add_cable(2);

	start_as_application(cable.ends[1], 2);
	CHECK_FAILS(TRY_OPEN(cable.ends[1].device_name, .address = "198.18.0.2"), -EBUSY, "borrow");

	struct weft_device *a = OPEN_ON(cable.ends[0], .address = "198.18.0.1");
	struct weft_device *b = OPEN_ON(cable.ends[1], .address = "198.18.0.2:7000", .queues = 2,
					.options = "borrow,feed,first_queue=1");
	struct weft_address weft = path_between(a, b, 1);
	struct weft_address application = path_to(a, "198.18.0.2", 53);

	put(a, 0, &weft, 1, 100);
	put(a, 0, &application, 2, 100);
	run_application(cable.ends[1], &arps, &others);
	CHECK(arps >= 1 && others == 1);

	struct weft_address back = expect(b, 1, 1, 100)->source;

	put(b, 1, &back, 3, 100);
	CHECK(rte_ring_empty(cable.rings[1][0]) && !rte_ring_empty(cable.rings[1][1]));
	expect(a, 0, 3, 100);

	/* The port runs on, and everything is the application's again. */
	close_watched(b);
	put(a, 0, &weft, 1, 100);
	run_application(cable.ends[1], &arps, &others);
	CHECK_EQ(others, 2);
}

/* Put the frame that waits in a ring into 2 KiB buffers, as a NIC with scatter does. */
static void scatter(struct rte_ring *ring)
{
	struct rte_mbuf *whole;

	CHECK_EQ(rte_ring_dequeue(ring, (void **)&whole), 0);

	struct rte_mbuf *pieces = rte_pktmbuf_copy(whole, test_pool(), 0, UINT32_MAX);

	rte_pktmbuf_free(whole);
	CHECK(pieces != NULL && pieces->nb_segs > 1);
	CHECK_EQ(rte_ring_enqueue(ring, pieces), 0);
}

TEST(an_applications_port_may_scatter_jumbo_frames)
{
	for (int fed = 0; fed < 2; fed++) {
		unsigned arps = 0;
		unsigned others = 0;

		begin();

		struct cable cable = add_cable(1);

		start_as_application(cable.ends[1], 1);

		struct weft_device *a =
			OPEN_ON(cable.ends[0], .address = "198.18.0.1", .mtu = 9000);
		struct weft_device *b = OPEN_ON(cable.ends[1], .address = "198.18.0.2", .mtu = 9000,
						.options = fed ? "borrow,feed" : "borrow");
		struct weft_address path = path_between(a, b, 0);

		put(a, 0, &path, 1, 100);
		run_application(cable.ends[1], &arps, &others);
		expect(b, 0, 1, 100);

		put(a, 0, &path, 2, 8000);
		scatter(cable.rings[0][0]);
		if (fed)
			run_application(cable.ends[1], &arps, &others);
		CHECK_EQ(others, 0);
		CHECK_EQ(expect(b, 0, 2, 8000)->source.port, a->queues[0]->port);
		close_watched(a);
		close_watched(b);
	}
}

TEST(lent_queues_are_the_only_ones_read)
{
	begin();

	struct cable cable = add_cable(2);

	start_as_application(cable.ends[1], 2);

	struct weft_device *a = OPEN_ON(cable.ends[0], .options = "protocol=ether", .queues = 2);
	struct weft_device *b =
		OPEN_ON(cable.ends[1], .options = "protocol=ether,borrow,first_queue=1");
	struct weft_address path = path_between(a, b, 0);

	put(a, 0, &path, 1, 100);
	put(a, 1, &path, 2, 100);
	expect(b, 0, 2, 100);
	settle();
	CHECK_EQ(arrivals_at(b, 0), 0);
	CHECK_EQ(rte_ring_count(cable.rings[0][0]), 1);
}

/* A NIC with RSS and no flow rules: a null port whose callbacks join it to a cable. */
static struct {
	struct cable wire;
	struct cable lanes; /* Only its rings are used. */
	_Alignas(uint32_t) uint8_t key[RSS_KEY_BYTES];
	uint16_t table[RSS_ENTRIES];
	const struct rte_eth_rxtx_callback *receivers[RSS_LANES];
	const struct rte_eth_rxtx_callback *senders[RSS_LANES];
} nic;

static uint16_t lane_for(const struct rte_mbuf *mbuf)
{
	const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
	bool v6 = frame[RTE_ETHER_HDR_LEN] >> 4 == 6;
	/* The addresses end the IP header, and the ports come right after. */
	const uint8_t *tuple = frame + RTE_ETHER_HDR_LEN + (v6 ? 8 : 12);
	uint32_t count = v6 ? RTE_THASH_V6_L4_LEN : RTE_THASH_V4_L4_LEN;
	uint32_t words[RTE_THASH_V6_L4_LEN];

	memcpy(words, tuple, count * sizeof(*words));
	for (uint32_t i = 0; i < count; i++)
		words[i] = rte_be_to_cpu_32(words[i]);
	return nic.table[rte_softrss(words, count, nic.key) % RSS_ENTRIES];
}

static uint16_t nic_receive(uint16_t port, uint16_t lane, struct rte_mbuf **mbufs, uint16_t count,
			    uint16_t max, void *argument)
{
	struct rte_mbuf *mbuf;

	(void)port, (void)count, (void)argument;
	while (rte_ring_dequeue(nic.wire.rings[0][0], (void **)&mbuf) == 0)
		CHECK_EQ(rte_ring_enqueue(nic.lanes.rings[0][lane_for(mbuf)], mbuf), 0);
	return (uint16_t)rte_ring_dequeue_burst(nic.lanes.rings[0][lane], (void **)mbufs, max,
						NULL);
}

static uint16_t nic_send(uint16_t port, uint16_t lane, struct rte_mbuf **mbufs, uint16_t count,
			 void *argument)
{
	(void)port, (void)lane, (void)argument;
	for (uint16_t i = 0; i < count; i++)
		CHECK_EQ(rte_ring_enqueue(nic.wire.rings[1][0],
					  rte_pktmbuf_copy(mbufs[i], test_pool(), 0, UINT32_MAX)),
			 0);
	return count;
}

static void program_rss(struct port port)
{
	struct rte_eth_rss_reta_entry64 groups[RSS_ENTRIES / RTE_ETH_RETA_GROUP_SIZE];
	struct rte_eth_rss_conf conf = {.rss_key = nic.key, .rss_key_len = sizeof(nic.key)};
	uint64_t seed = 7;

	for (unsigned i = 0; i < RSS_ENTRIES; i++) {
		struct rte_eth_rss_reta_entry64 *group = &groups[i / RTE_ETH_RETA_GROUP_SIZE];

		nic.table[i] = (uint16_t)random_below(&seed, RSS_LANES);
		group->mask = UINT64_MAX;
		group->reta[i % RTE_ETH_RETA_GROUP_SIZE] = nic.table[i];
	}
	CHECK_EQ(rte_eth_dev_rss_reta_update(port.id, groups, RSS_ENTRIES), 0);
	CHECK_EQ(rte_eth_dev_rss_hash_conf_get(port.id, &conf), 0);
}

static struct weft_device *open_nic(struct port *port, const char *address)
{
	nic.wire = add_cable(1);
	nic.lanes = add_cable(RSS_LANES);
	CHECK(try_add_port(port, "net_null0,no-rx=1"));
	/* The table can only be set on a configured port, and outlasts the first device. */
	close_watched(OPEN_ON(*port, .address = address, .queues = RSS_LANES));
	program_rss(*port);

	struct weft_device *device = OPEN_ON(*port, .address = address, .queues = RSS_LANES);

	for (unsigned lane = 0; lane < RSS_LANES; lane++) {
		nic.receivers[lane] = rte_eth_add_rx_callback(port->id, lane, nic_receive, NULL);
		nic.senders[lane] = rte_eth_add_tx_callback(port->id, lane, nic_send, NULL);
	}
	return device;
}

/* Byte 4 tells a handshake from a packet of a flow. */
static void send_to_each_queue(struct weft_device *from, struct weft_device *to, uint8_t byte_4)
{
	for (unsigned i = 0; i < 2 * RSS_LANES; i++) {
		struct weft_address path = path_between(from, to, i / 2);
		struct weft_tx_packet packet = make_packet(&path, 1, 100);

		packet.data[4] = byte_4;
		put_packet(from, i % 2, &packet);
		CHECK_EQ(next_arrival(to, i / 2)->source.port, from->queues[i % 2]->port);
		settle();
	}
}

static void check_hints(const char *sender_address, const char *nic_address)
{
	struct port port;

	begin();

	struct weft_device *receiver = open_nic(&port, nic_address);
	struct weft_device *sender =
		OPEN_ON(nic.wire.ends[0], .address = sender_address, .queues = 2);

	send_to_each_queue(sender, receiver, 0x80);

	uint64_t strays = counter_of(port, "handed_off");

	CHECK(strays > 0 && counter_of(port, "hints_sent") == 0);
	send_to_each_queue(sender, receiver, 0);
	CHECK_EQ(counter_of(port, "hints_sent"), strays);
	CHECK_EQ(counter_of(port, "handed_off"), 2 * strays);

	/* From now on the NIC is right, even when the routes have been renewed. */
	skip_ms(2000);
	send_to_each_queue(sender, receiver, 0);
	CHECK_EQ(counter_of(port, "handed_off"), 2 * strays);
	/* Handshakes still come from the true ports. */
	send_to_each_queue(sender, receiver, 0x80);
	CHECK_EQ(counter_of(port, "handed_off"), 3 * strays);
	CHECK_EQ(arrivals_at(sender, 0) + arrivals_at(sender, 1), 0);

	/* DPDK would leave them to the next port that gets this number. */
	for (unsigned lane = 0; lane < RSS_LANES; lane++) {
		CHECK_EQ(rte_eth_remove_rx_callback(port.id, lane, nic.receivers[lane]), 0);
		CHECK_EQ(rte_eth_remove_tx_callback(port.id, lane, nic.senders[lane]), 0);
	}
}

TEST(hints_get_ipv4_to_the_right_lane)
{
	check_hints("198.18.0.1:7000", "198.18.0.2:8000");
}

TEST(hints_get_ipv6_to_the_right_lane)
{
	check_hints("[2001:db8::1]:7000", "[2001:db8::2]:8000");
}
