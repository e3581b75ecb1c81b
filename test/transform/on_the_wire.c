/* SPDX-License-Identifier: BSD-3-Clause */

/* What a capture of a keyed connection shows. */
#include <endian.h>

#include "common/harness.h"

enum secret {
	PRIVATE_DATA,
	ANSWER,
	MESSAGE,
	WRITTEN,
	READ_BACK,
	OPERAND,
	FETCHED,
	IMMEDIATE,
	REGION_KEY,
	SECRET_COUNT,
};

enum {
	PAYLOAD_WORDS = 4096
};

struct watch {
	uint64_t secrets[SECRET_COUNT]; /* As their bytes would be on the wire. */
	atomic_uint seen;               /* A bit for each. */
};

static void look_for_secrets(const struct tap_packet *packet, void *state)
{
	struct watch *watch = state;

	for (unsigned i = 0; i < SECRET_COUNT; i++)
		if (memmem(packet->bytes, packet->length_bytes, &watch->secrets[i], 8) != NULL)
			watch->seen |= 1U << i;
	tap_pass(packet);
}

static uint64_t *filled_with(uint64_t word)
{
	uint64_t *words = blank(8 * (size_t)PAYLOAD_WORDS);

	for (size_t i = 0; i < PAYLOAD_WORDS; i++)
		words[i] = word;
	return words;
}

/* Use every operation, and return which secrets the two ends' packets held. */
static unsigned secrets_seen(void)
{
	const size_t bytes = 8 * (size_t)PAYLOAD_WORDS;
	struct watch *watch = zeroed(sizeof(*watch));
	uint64_t *secrets = watch->secrets;
	uint64_t old = 0;

	client.tapped = server.tapped = true;
	fill_noise(secrets, sizeof(watch->secrets), 1);
	struct region *region =
		region_at(&server, filled_with(secrets[READ_BACK]), bytes, ALL_RIGHTS);

	secrets[REGION_KEY] = htole64(region->key);
	tap_set_filter(client.tap, look_for_secrets, watch);
	tap_set_filter(server.tap, look_for_secrets, watch);
	struct pair p = join_with(
		CHANNEL(&client),
		QP_ATTR(.private_data = &secrets[PRIVATE_DATA], .private_bytes = 8),
		CHANNEL(&server), QP_ATTR(.private_data = &secrets[ANSWER], .private_bytes = 8));

	POST(p.server, RECV(blank(bytes), bytes));
	RUN(p.client, SEND(filled_with(secrets[MESSAGE]), bytes), .flags = WEFT_IMMEDIATE,
	    .immediate = le64toh(secrets[IMMEDIATE]));
	EXPECT(p.server, WEFT_OP_RECV, 0, 0);
	RUN(p.client, READ(blank(bytes), bytes, region->key, 0));
	RUN(p.client, WRITE(filled_with(secrets[WRITTEN]), bytes, region->key, 0));
	CHECK_EQ(region->words[PAYLOAD_WORDS - 1], secrets[WRITTEN]);
	region->words[0] = le64toh(secrets[FETCHED]);
	RUN(p.client, FETCH_ADD(&old, le64toh(secrets[OPERAND]), region->key, 0));
	CHECK_EQ(old, le64toh(secrets[FETCHED]));
	return watch->seen;
}

TEST(a_capture_of_plain_traffic_holds_every_secret)
{
	CHECK_EQ(secrets_seen(), (1U << SECRET_COUNT) - 1);
}

TEST(a_capture_of_keyed_traffic_holds_none)
{
	client.attr.key_file = key_file_of('5');
	server.attr.key_file = client.attr.key_file;
	CHECK_EQ(secrets_seen(), 0);
}
