/* SPDX-License-Identifier: BSD-3-Clause */

/* The frames between two dpdk devices, looked at and tampered with on the way. */
#include <arpa/inet.h>
#include <netinet/ip.h>

#include <rte_arp.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include "dpdk_support.h"

enum {
	DATA_BYTES = 100
};

struct ipv4_frame {
	struct rte_ether_hdr ethernet;
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
	uint8_t data[DATA_BYTES];
} __attribute__((packed, aligned(2)));

static struct cable cable;
static struct weft_device *a;
static struct weft_device *b;
static struct weft_address a_to_b;

static void connect_pair(const char *a_address, const char *b_address, const char *options)
{
	begin();
	cable = add_cable(1);
	a = OPEN_ON(cable.ends[0], .address = a_address, .options = options);
	b = OPEN_ON(cable.ends[1], .address = b_address, .options = options);
	a_to_b = path_between(a, b, 0);
	exchange(a, b, DATA_BYTES);
	/* Let the announcements pass. */
	skip_ms(1000);
	settle();
}

static void close_pair(void)
{
	close_watched(a);
	close_watched(b);
}

/* Take the next frame that an end has sent off the cable. Returns its length, or 0. */
static uint16_t intercept(unsigned end, void *frame, size_t frame_bytes)
{
	struct rte_mbuf *mbuf;

	if (rte_ring_dequeue(cable.rings[end][0], (void **)&mbuf) != 0)
		return 0;

	uint16_t bytes = mbuf->data_len;

	CHECK_LE(bytes, frame_bytes);
	memcpy(frame, rte_pktmbuf_mtod(mbuf, void *), bytes);
	rte_pktmbuf_free(mbuf);
	return bytes;
}

static struct rte_mbuf *make_mbuf(const void *frame, size_t bytes)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(test_pool());

	CHECK(mbuf != NULL);
	memcpy(rte_pktmbuf_append(mbuf, (uint16_t)bytes), frame, bytes);
	return mbuf;
}

static void deliver(struct rte_mbuf *mbuf)
{
	CHECK_EQ(rte_ring_enqueue(cable.rings[0][0], mbuf), 0);
	pump();
}

static struct ipv4_frame sample_frame(const char *options)
{
	struct ipv4_frame frame;

	/* With this port, the header's sum carries when the data is about 700 bytes long. */
	connect_pair("198.18.0.1:43907", "198.18.0.2:7002", options);
	put(a, 0, &a_to_b, 1, DATA_BYTES);
	CHECK_EQ(intercept(0, &frame, sizeof(frame)), sizeof(frame));
	return frame;
}

static void deliver_resealed(struct ipv4_frame frame)
{
	frame.ip.hdr_checksum = 0;
	frame.ip.hdr_checksum = (uint16_t)~rte_raw_cksum(&frame.ip, sizeof(frame.ip));
	deliver(make_mbuf(&frame, sizeof(frame)));
}

TEST(ipv4_headers_are_right_at_every_length)
{
	struct ipv4_frame frame = sample_frame("dscp=26");
	uint8_t bytes[RTE_ETHER_MAX_LEN];

	CHECK_EQ(frame.ip.type_of_service, 26 << 2 | IPTOS_ECN_ECT0);
	CHECK_EQ(frame.ip.fragment_offset, RTE_BE16(RTE_IPV4_HDR_DF_FLAG));
	CHECK(frame.udp.src_port == RTE_BE16(43907) && frame.udp.dst_port == RTE_BE16(7002));
	for (uint32_t length = 1; length <= a->packet_bytes; length++) {
		put(a, 0, &a_to_b, 1, (uint16_t)length);
		CHECK_EQ(intercept(0, bytes, sizeof(bytes)), RTE_MAX(length + 42, 60U));
		memcpy(&frame, bytes, sizeof(frame));
		CHECK_EQ(rte_raw_cksum(&frame.ip, sizeof(frame.ip)), UINT16_MAX);
		CHECK_EQ(rte_be_to_cpu_16(frame.ip.total_length), length + 28);
		for (unsigned i = length + 42U; i < 60; i++)
			CHECK_EQ(bytes[i], 0);
	}
}

TEST(congestion_marks_are_reported)
{
	struct ipv4_frame frame = sample_frame(NULL);
	uint8_t ipv6[200];

	frame.ip.type_of_service |= IPTOS_ECN_CE;
	deliver_resealed(frame);
	CHECK_EQ(next_arrival(b, 0)->flags, WEFT_PACKET_CONGESTED);
	frame.ip.type_of_service = IPTOS_ECN_ECT1;
	deliver_resealed(frame);
	expect(b, 0, 1, DATA_BYTES);
	close_pair();

	connect_pair("2001:db8::1", "2001:db8::2", NULL);
	put(a, 0, &a_to_b, 1, DATA_BYTES);

	uint16_t bytes = intercept(0, ipv6, sizeof(ipv6));

	CHECK_EQ(ipv6[RTE_ETHER_HDR_LEN + 1] >> 4, IPTOS_ECN_ECT0);
	ipv6[RTE_ETHER_HDR_LEN + 1] |= IPTOS_ECN_CE << 4;
	deliver(make_mbuf(ipv6, bytes));
	CHECK_EQ(next_arrival(b, 0)->flags, WEFT_PACKET_CONGESTED);
}

TEST(frames_for_others_and_fragments_are_dropped)
{
	const struct ipv4_frame good = sample_frame(NULL);
	struct ipv4_frame bad[] = {good, good, good, good, good, good, good, good};
	uint64_t before = counter_of(cable.ends[1], "drops_foreign");

	bad[0].ethernet.dst_addr.addr_bytes[5] ^= 1;
	bad[1].ip.dst_addr ^= RTE_BE32(4);
	bad[2].ip.fragment_offset = RTE_BE16(RTE_IPV4_HDR_MF_FLAG);
	bad[3].ip.fragment_offset = RTE_BE16(1);
	bad[4].ip.next_proto_id = IPPROTO_TCP;
	bad[5].ip.version_ihl = 0x44;
	bad[6].udp.dgram_len = RTE_BE16(7);
	bad[7].udp.dgram_len = RTE_BE16(sizeof(good.udp) + DATA_BYTES + 1);
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		deliver_resealed(bad[i]);
	CHECK_EQ(arrivals_at(b, 0), 0);
	CHECK_EQ(counter_of(cable.ends[1], "drops_foreign") - before, COUNT_OF(bad));
	deliver_resealed(good);
	expect(b, 0, 1, DATA_BYTES);
}

TEST(no_answer_goes_to_a_group)
{
	struct ipv4_frame frame = sample_frame(NULL);

	frame.ip.src_addr = inet_addr("233.252.0.1");
	deliver_resealed(frame);
	put(b, 0, &next_arrival(b, 0)->source, 1, DATA_BYTES);
	CHECK(rte_ring_empty(cable.rings[1][0]));
	frame.udp.dst_port = RTE_BE16(9);
	deliver_resealed(frame);
	CHECK(rte_ring_empty(cable.rings[1][0]) && arrivals_at(a, 0) == 0);
}

TEST(a_frame_in_two_buffers_is_joined)
{
	const struct ipv4_frame frame = sample_frame(NULL);
	struct rte_mbuf *head = make_mbuf(&frame, 70);

	CHECK_EQ(rte_pktmbuf_chain(head, make_mbuf((const char *)&frame + 70, sizeof(frame) - 70)),
		 0);
	deliver(head);
	expect(b, 0, 1, DATA_BYTES);
}

TEST(another_vlan_is_not_heard)
{
	begin();
	cable = add_cable(1);
	a = OPEN_ON(cable.ends[0], .options = "protocol=ether,vlan=5");
	for (unsigned i = 0; i < 2; i++) {
		b = OPEN_ON(cable.ends[1],
			    .options = i == 0 ? "protocol=ether,vlan=6" : "protocol=ether");
		a_to_b = path_between(a, b, 0);
		put(a, 0, &a_to_b, 1, DATA_BYTES);
		settle();
		CHECK_EQ(arrivals_at(b, 0), 0);
		CHECK_EQ(counter_of(cable.ends[1], "drops_foreign"), 1);
		close_watched(b);
	}
}

struct sample {
	uint8_t bytes[700];
	uint16_t length_bytes;
};

/* A datagram, a bounce and, over IP, a question about a neighbour. */
static size_t gather_samples(struct sample *samples, const char *stranger)
{
	struct weft_address closed = path_between(b, a, 0);
	struct weft_rx_packet none[WEFT_MAX_BURST];
	size_t count = 0;

	closed.port = 9;
	put(a, 0, &a_to_b, 1, DATA_BYTES);
	put(b, 0, &closed, 1, DATA_BYTES);
	CHECK_EQ(a->driver->receive(a->queues[0], none, COUNT_OF(none), clock_ns()), 0);
	if (stranger != NULL) {
		closed = path_to(a, stranger, 9);
		put(a, 0, &closed, 1, DATA_BYTES);
	}
	for (; count < (stranger != NULL ? 3 : 2); count++) {
		samples[count].length_bytes =
			intercept(0, samples[count].bytes, sizeof(samples->bytes));
		CHECK_NE(samples[count].length_bytes, 0);
	}
	return count;
}

static void deliver_damaged(struct sample sample, uint64_t *seed)
{
	uint16_t bytes = sample.length_bytes;

	for (unsigned flips = random_below(seed, 3); flips > 0; flips--)
		sample.bytes[random_below(seed, bytes)] = (uint8_t)random_below(seed, 256);

	/* What lies beyond a cut is still in the buffer, to tempt a parser that overruns. */
	struct rte_mbuf *mbuf = make_mbuf(sample.bytes, bytes);

	if (random_below(seed, 2) == 0)
		rte_pktmbuf_trim(mbuf, (uint16_t)random_below(seed, bytes + 1U));
	bytes = mbuf->data_len;
	deliver(mbuf);
	while (arrivals_at(b, 0) > 0)
		CHECK_LE(next_arrival(b, 0)->length_bytes + b->framing_bytes, bytes);
	while (arrivals_at(a, 0) > 0)
		next_arrival(a, 0);
}

TEST(damaged_frames_yield_nothing_beyond_their_end)
{
	static const char *const setups[][4] = {
		{"198.18.0.1", "198.18.0.2", "vlan=7", "198.18.0.3"},
		{"2001:db8::1", "2001:db8::2", NULL, "[2001:db8::3]"},
		{NULL, NULL, "protocol=ether", NULL},
	};
	uint64_t seed = 1;

	for (size_t i = 0; i < COUNT_OF(setups); i++) {
		struct sample samples[3];

		connect_pair(setups[i][0], setups[i][1], setups[i][2]);

		size_t count = gather_samples(samples, setups[i][3]);

		for (unsigned round = 0; round < 30000; round++)
			deliver_damaged(samples[round % count], &seed);
		settle();
		CHECK_EQ(rte_mempool_in_use_count(test_pool()), 0);
		while (arrivals_at(a, 0) > 0)
			next_arrival(a, 0);
		exchange(a, b, DATA_BYTES);
		close_pair();
	}
}

/* Send a packet a second later, and say which kinds of frame that puts on the cable. */
static void send_later(unsigned *questions, unsigned *datagrams)
{
	struct weft_rx_packet none[WEFT_MAX_BURST];
	struct ipv4_frame frame;

	skip_ms(1001);
	CHECK_EQ(a->driver->receive(a->queues[0], none, COUNT_OF(none), clock_ns()), 0);
	put(a, 0, &a_to_b, 1, DATA_BYTES);
	*questions = *datagrams = 0;
	while (intercept(0, &frame, sizeof(frame)) != 0)
		++*(frame.ethernet.ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP) ? questions
									      : datagrams);
}

TEST(a_silent_neighbour_is_asked_then_forgotten_then_found)
{
	unsigned questions;
	unsigned datagrams;

	connect_pair("198.18.0.1", "198.18.0.2", NULL);
	send_later(&questions, &datagrams);
	CHECK(questions == 0 && datagrams == 1);

	skip_ms(30000);
	send_later(&questions, &datagrams);
	CHECK(questions == 1 && datagrams == 1);

	for (unsigned i = 0; i < 10; i++)
		send_later(&questions, &datagrams);
	CHECK(questions >= 1 && datagrams == 0);
	CHECK_GE(counter_of(cable.ends[0], "drops_unsendable"), 1);

	skip_ms(1001);
	settle();
	exchange(a, b, DATA_BYTES);
}

TEST(an_address_that_moves_is_followed)
{
	static const char *const addresses[][2] = {{"198.18.0.1", "198.18.0.2:7000"},
						   {"2001:db8::1", "[2001:db8::2]:7000"}};

	for (size_t i = 0; i < COUNT_OF(addresses); i++) {
		connect_pair(addresses[i][0], addresses[i][1], NULL);
		put(a, 0, &a_to_b, 1, DATA_BYTES);
		expect(b, 0, 1, DATA_BYTES);
		/* A ring port gets a new MAC address each time. */
		close_watched(b);
		b = OPEN_ON(cable.ends[1], .address = addresses[i][1]);
		pump();
		pump();
		exchange(a, b, DATA_BYTES);
		close_pair();
	}
}
