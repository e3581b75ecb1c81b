/* SPDX-License-Identifier: BSD-3-Clause */

/* Promise 8: damage is detected, nothing that arrives crashes, and nothing uninitialised leaves. */
#include <malloc.h>

#include "common/harness.h"

/* A key brings a stronger check, in place of the CRC. */
static void check_seal(struct pair p, bool needs_crc)
{
	const bool is_keyed = setup.key_file != NULL;

	CHECK_EQ(qp_info(p.client).checksummed, needs_crc && !is_keyed);
	CHECK_EQ(qp_info(p.server).checksummed, needs_crc && !is_keyed);
	CHECK_EQ(qp_info(p.client).encrypted, is_keyed);
	CHECK_EQ(qp_info(p.server).encrypted, is_keyed);
}

TEST(packets_carry_a_crc_unless_the_link_only_copies_memory)
{
	check_seal(pair_open(), !setup.memory_only || setup.lossy);
}

TEST(one_end_can_force_a_crc_on_both)
{
	server.attr.flags = WEFT_CONTEXT_FORCE_CRC;
	struct pair p = pair_open();

	check_seal(p, true);
	CHECK_TRANSFERS(p, 100 * KIB);
}

TEST(damage_is_dropped_and_counted_on_default_settings)
{
	client.attr.fault = "corrupt=0.2,seed=1";
	server.attr.fault = "corrupt=0.2,seed=2";
	CHECK_TRANSFERS(pair_open(), MIB);
	CHECK_GE(host_stats(&client).drops_damaged, 1);
	CHECK_GE(host_stats(&server).drops_damaged, 1);
}

/* Ahead of each packet go spoiled copies: a bit flipped, cut short, grown, and partly noise. */
static void send_garbage_first(const struct tap_packet *packet, void *state)
{
	uint8_t copy[WEFT_MAX_PACKET_BYTES];
	size_t bytes = packet->length_bytes;
	size_t early = random_next(state) % (bytes < 64 ? bytes : 64);

	memcpy(copy, packet->bytes, bytes);
	tap_send(packet, copy, 1 + random_next(state) % (bytes - 1));
	if (bytes < WEFT_MIN_PACKET_BYTES) {
		fill_noise(copy + bytes, WEFT_MIN_PACKET_BYTES - bytes, random_next(state));
		tap_send(packet, copy,
			 bytes + 1 + random_next(state) % (WEFT_MIN_PACKET_BYTES - bytes));
	}
	copy[early] ^= (uint8_t)(1 << random_next(state) % 8);
	tap_send(packet, copy, bytes);
	fill_noise(copy + early + 1, bytes - early - 1, random_next(state));
	tap_send(packet, copy, bytes);
	tap_pass(packet);
}

TEST(garbage_among_the_packets_harms_nothing)
{
	client.tapped = server.tapped = true;
	client.attr.flags = server.attr.flags = WEFT_CONTEXT_FORCE_CRC;
	struct channel *from = CHANNEL(&client);
	struct channel *to = CHANNEL(&server);

	tap_set_filter(client.tap, send_garbage_first, noise(8));
	tap_set_filter(server.tap, send_garbage_first, noise(8));
	for (int i = 0; i < 10; i++) {
		struct pair p = join(from, to);

		CHECK_TRANSFERS(p, 30 * KIB);
		pair_abort(p);
	}
	struct weft_stats stats = host_stats(&server);

	CHECK_GE(stats.drops_damaged + stats.drops_malformed + stats.drops_stale, 50);
}

enum {
	POISON = 0xd7,
	POISON_RUN = 5
};

static void count_poison(const struct tap_packet *packet, void *state)
{
	static const uint8_t poison[POISON_RUN] = {POISON, POISON, POISON, POISON, POISON};
	atomic_uint *found = state;

	if (memmem(packet->bytes, packet->length_bytes, poison, sizeof(poison)) != NULL)
		(*found)++;
	tap_pass(packet);
}

__attribute__((noinline)) static void poison_the_stack(void)
{
	volatile uint8_t below[32 * 1024];

	for (size_t i = 0; i < sizeof(below); i++)
		below[i] = POISON;
}

static void *poisoned(size_t bytes)
{
	return memset(blank(bytes), POISON, bytes);
}

/* Poison is in the heap, the stack, unused fields, around the payload and in old packets. */
TEST(no_uninitialised_or_stale_byte_is_sent)
{
	const size_t bytes = 256 * KIB;
	const uint64_t unused = POISON * UINT64_C(0x0101010101010101);

	if (setup.key_file != NULL)
		skip("encryption hides the poison");
	client.tapped = server.tapped = true;
	/* A fault would send a packet of the poisoned past late. */
	client.attr.fault = server.attr.fault = setup.lossy ? "loss=0.1" : NULL;
	mallopt(M_PERTURB, POISON ^ 0xff);
	struct pair p = pair_open();
	struct region *region = region_at(&server, poisoned(bytes), bytes, ALL_RIGHTS);
	uint8_t *local = poisoned(bytes);
	atomic_uint *found = zeroed(sizeof(*found));

	mallopt(M_PERTURB, 0);
	RUN(p.client, WRITE(local, bytes, region->key, 0));
	RUN(p.client, READ(local, bytes, region->key, 0));
	CHECK_WORKS(p);
	CHECK_WORKS(p);
	tap_set_filter(client.tap, count_poison, found);
	tap_set_filter(server.tap, count_poison, found);

	for (size_t length = 1; length < 40; length++) {
		poison_the_stack();
		memset(local + 65, 1, length);
		POST(p.client, WRITE(local + 65, length, region->key, 67), .immediate = unused,
		     .flags = WEFT_QUIET | (length % 2 == 0 ? WEFT_INLINE : 0));
		POST(p.client, READ(local + KIB, length, region->key, 67), .immediate = unused,
		     .flags = WEFT_QUIET);
		POST(p.server, RECV(blank(length), length));
		RUN(p.client, SEND(local + 65, length), .immediate = unused, .key = unused,
		    .remote_addr = unused);
		EXPECT(p.server, WEFT_OP_RECV, 0, 0);
	}
	REFUSED(p.client, -EACCES, READ(local, 8, region->key, bytes));
	pair_abort(join_with(
		p.client.channel, QP_ATTR(.private_data = local + 65, .private_bytes = 3),
		p.server.channel, QP_ATTR(.private_data = local + 65, .private_bytes = 5)));
	CHECK_EQ(*found, 0);

	RUN(p.client, WRITE(local, POISON_RUN, region->key, 0));
	CHECK_GE(*found, 1);
}
