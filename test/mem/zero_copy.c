/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Sending from regions through a device that reads them after send has returned. A source is
 * unmapped or overwritten as soon as it is the application's again, so a late read crashes or
 * shows.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "common/harness.h"

enum {
	BYTES = 256 * 1024,
	HUGE_BYTES = 2 << 20,
};

/* Far longer than any test takes to end a request, so that the device still has its packets. */
#define SLOW_DEVICE "release_us=30000"

struct transfer {
	struct pair pair;
	struct region *source;
	struct region *target;
};

static struct transfer open_transfer(const char *fault)
{
	client.attr.fault = fault;

	struct transfer transfer = {.pair = pair_open(), .target = region_open(BYTES)};

	transfer.source = region_at(&client, pages(BYTES), BYTES, WEFT_ACCESS_READ);
	return transfer;
}

/* The guest's NICs borrow by themselves. Elsewhere the fault layer stands in for one. */
static const char *any_borrower(void)
{
	return getenv("WEFT_VM") != NULL ? "" : "release_us=50";
}

static uint64_t pinned_packets(void)
{
	return host_stats(&client).tx_pinned;
}

/* Returns how many packets went from a pin. */
static uint64_t write_noise(const struct transfer *t, uint8_t *from, size_t bytes, uint64_t seed)
{
	const uint64_t before = pinned_packets();

	fill_noise(from, bytes, seed);
	RUN(t->pair.client, WRITE(from, bytes, t->target->key, 0));
	CHECK_BYTES(t->target->bytes, from, bytes);
	return pinned_packets() - before;
}

/* Packets are small until the path has been probed. */
static struct transfer open_probed_transfer(void)
{
	struct transfer t = open_transfer(any_borrower());

	AWAIT(qp_info(t.pair.client).packet_bytes + 8 > client.info.packet_bytes);
	return t;
}

static void replace_pages(uint8_t *at, size_t bytes)
{
	CHECK(mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		   0) == at);
}

TEST(any_range_of_a_region_goes_without_a_copy)
{
	struct transfer t = open_probed_transfer();
	const size_t bytes = BYTES - 5000;

	/* A full queue has some packets copied, and a first one may wait for its neighbour. */
	CHECK_GE(write_noise(&t, t.source->bytes + 4099, bytes, 1),
		 bytes / client.info.packet_bytes / 2);
	CHECK_EQ(write_noise(&t, pages(BYTES), BYTES, 2), 0);
	CHECK_EQ(host_stats(&server).drops_damaged, 0);
}

TEST(memory_mapped_where_a_region_was_is_sent_as_it_is_now)
{
	struct transfer t = open_probed_transfer();
	uint8_t *memory = t.source->bytes;
	uint8_t *half = memory + BYTES / 2;

	region_at(&client, memory, BYTES / 2, WEFT_ACCESS_READ);
	CHECK_NE(write_noise(&t, half, BYTES / 2, 1), 0);
	region_close(t.source);
	replace_pages(half, BYTES / 2);
	CHECK_EQ(write_noise(&t, half, BYTES / 2, 2), 0);
	CHECK_NE(write_noise(&t, memory, BYTES / 2, 3), 0);
	region_at(&client, half, BYTES / 2, WEFT_ACCESS_READ);
	CHECK_NE(write_noise(&t, memory, BYTES, 4), 0);
	/* A stale pin would be hidden by the checksum and a copied retransmission. */
	CHECK_EQ(host_stats(&server).drops_damaged, 0);
}

/* QEMU's e1000e loses a frame whose buffer is not in one piece of the guest's physical memory. */
static uint8_t *huge_page(void)
{
	uint8_t *room = untouched(2 * (size_t)HUGE_BYTES);
	uint8_t *page = room + -(uintptr_t)room % HUGE_BYTES;

	CHECK(mmap(page, HUGE_BYTES, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_HUGETLB, -1, 0) == page);
	return memset(page, BLANK, HUGE_BYTES);
}

/*
 * Replacing a live region's pages breaks the rules, but shows who reads what: the checksum is of
 * the new pages, so only a device that reads the pinned ones by itself sends damaged packets.
 */
TEST(the_device_reads_the_pinned_pages_itself)
{
	if (getenv("WEFT_VM") == NULL)
		skip("it needs the NICs of devtools/vm/run");

	struct transfer t = open_probed_transfer();
	uint8_t *source = huge_page();

	region_at(&client, source, HUGE_BYTES, WEFT_ACCESS_READ);
	replace_pages(source, HUGE_BYTES);
	CHECK_NE(write_noise(&t, source, 4 * client.info.packet_bytes, 1), 0);
	CHECK_NE(host_stats(&server).drops_damaged, 0);
}

TEST(a_source_may_be_overwritten_the_moment_it_completes)
{
	struct transfer t = open_transfer("release_us=300,loss=0.05");
	uint8_t *original = blank(BYTES);

	for (uint64_t round = 1; round <= 40; round++) {
		const size_t bytes = BYTES / round;

		fill_noise(original, bytes, round);
		memcpy(t.source->bytes, original, bytes);
		RUN(t.pair.client, WRITE(t.source->bytes, bytes, t.target->key, 0));
		memset(t.source->bytes, 0, bytes);
		CHECK_EQ(mprotect(t.source->bytes, BYTES, PROT_NONE), 0);
		pump_for_ms(1);
		CHECK_EQ(mprotect(t.source->bytes, BYTES, PROT_READ | PROT_WRITE), 0);
		CHECK_BYTES(t.target->bytes, original, bytes);
	}
	CHECK_NE(pinned_packets(), 0);
	CHECK_NE(host_stats(&client).retransmits, 0);
	CHECK_EQ(host_stats(&server).drops_damaged, 0);
}

static void start_write(const struct transfer *t, uint64_t key)
{
	const uint64_t before = pinned_packets();

	POST(t->pair.client, WRITE(t->source->bytes, BYTES, key, 0));
	AWAIT(pinned_packets() != before);
}

static void forbid_source(const struct transfer *t)
{
	CHECK_EQ(mprotect(t->source->bytes, BYTES, PROT_NONE), 0);
	pump_for_ms(100);
}

static void abort_write(struct transfer t)
{
	t.pair.server.channel->paused = true;
	start_write(&t, t.target->key);
	CHECK_OK(weft_close(t.pair.client.channel->raw, t.pair.client.qp, 0));
	t.pair.server.channel->paused = false;

	/* An engine with a thread of its own may have been quicker than the abort. */
	const int status = NEXT(t.pair.client, REQUESTS).status;

	CHECK(status == -ECANCELED || status == 0);
	forbid_source(&t);
	EXPECT_CLOSED(t.pair.client, -ECANCELED);
	EXPECT_CLOSED(t.pair.server, -ECONNRESET);
	CHECK_WORKS(pair_beside(t.pair));
}

TEST(an_abort_takes_the_source_back_from_a_slow_device)
{
	abort_write(open_transfer(SLOW_DEVICE));
}

TEST(an_abort_takes_the_source_back_from_any_device)
{
	abort_write(open_probed_transfer());
}

TEST(a_refusal_takes_the_source_back)
{
	struct transfer t = open_transfer(SLOW_DEVICE);

	start_write(&t, t.target->key + 1);
	EXPECT(t.pair.client, WEFT_OP_WRITE, 0, -EACCES);
	forbid_source(&t);
}

TEST(a_peers_leaving_takes_the_source_back)
{
	/* Longer than the peer waits for an answer to its goodbye. */
	struct transfer t = open_transfer("release_us=500000");

	start_write(&t, t.target->key);
	host_close(&server);
	NEXT(t.pair.client, REQUESTS);
	CHECK_EQ(mprotect(t.source->bytes, BYTES, PROT_NONE), 0);
	pump_for_ms(600);
	NEXT(t.pair.client, EVENTS);
}

TEST(a_write_outlives_the_region_that_it_started_from)
{
	struct transfer t = open_probed_transfer();
	uint8_t *memory = t.source->bytes;

	fill_noise(memory, BYTES, 1);
	start_write(&t, t.target->key);
	region_close(t.source);
	EXPECT(t.pair.client, WEFT_OP_WRITE, 0, 0);
	CHECK_BYTES(t.target->bytes, memory, BYTES);
	CHECK_EQ(host_stats(&server).drops_damaged, 0);
}
