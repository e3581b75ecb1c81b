/* SPDX-License-Identifier: BSD-3-Clause */

/* Both ciphers against a published vector, and the nonces that flows give them. */
#include <openssl/crypto.h>
#include <stdlib.h>

#include "stage.h"

/* Test case 2 of McGrew and Viega's GCM specification: key, nonce and text are all zeros. */
static void check_known_answer(struct wf_cipher *cipher)
{
	static const uint8_t zeros[16];
	static const uint8_t sealed[] = {0x03, 0x88, 0xda, 0xce, 0x60, 0xb6, 0xa3, 0x92,
					 0xf3, 0x28, 0xc2, 0xb9, 0x71, 0xb2, 0xfe, 0x78};
	static const uint8_t right_tag[] = {0xab, 0x6e, 0x47, 0xd4, 0x2c, 0xec, 0x13, 0xbd,
					    0xf5, 0x3a, 0x67, 0xb2, 0x12, 0x57, 0xbd, 0xdf};
	uint8_t out[16];
	uint8_t tag[WF_GCM_TAG_BYTES];
	struct wf_gcm_text text = {.bytes = sizeof(out), .from = zeros, .to = out, .header = zeros};
	struct wf_gcm_key key;

	CHECK(cipher != NULL);
	cipher->expand(cipher, zeros, &key);
	cipher->seal(cipher, &key, &text, tag);
	CHECK_BYTES(out, sealed, sizeof(out));
	CHECK_BYTES(tag, right_tag, sizeof(tag));
	text.from = sealed;
	for (size_t i = 0; i < sizeof(tag); i++) {
		tag[i] ^= 1;
		CHECK(!cipher->open(cipher, &key, &text, tag));
		tag[i] ^= 1;
	}
	CHECK(cipher->open(cipher, &key, &text, tag));
	CHECK_BYTES(out, zeros, sizeof(out));
	cipher->destroy(cipher);
}

TEST(each_cipher_is_aes_128_gcm)
{
	check_known_answer(wf_cipher_openssl());
	check_known_answer(wf_cipher_create());
}

/* A key and a nonce that sealed something. */
struct use {
	uint8_t key[WF_GCM_KEY_BYTES];
	uint8_t nonce[WF_GCM_NONCE_BYTES];
};

static struct use uses[1 << 16];
static size_t use_count;
static void (*real_seal)(struct wf_cipher *, const struct wf_gcm_key *, const struct wf_gcm_text *,
			 uint8_t[WF_GCM_TAG_BYTES]);

/* Both ends also work out each next key, from the same bytes: that is no second use. */
static void note_and_seal(struct wf_cipher *cipher, const struct wf_gcm_key *key,
			  const struct wf_gcm_text *text, uint8_t tag[WF_GCM_TAG_BYTES])
{
	if (text->header_bytes != 0) {
		CHECK_LE(use_count + 1, COUNT_OF(uses));
		memcpy(uses[use_count].key, key->bytes, WF_GCM_KEY_BYTES);
		memcpy(uses[use_count++].nonce, text->nonce, WF_GCM_NONCE_BYTES);
	}
	real_seal(cipher, key, text, tag);
}

/* This cipher's keys start with their raw bytes. */
static struct wf_cipher *watched_cipher(void)
{
	struct wf_cipher *cipher = wf_cipher_openssl();

	real_seal = cipher->seal;
	cipher->seal = note_and_seal;
	return cipher;
}

static int compare_uses(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct use));
}

static void check_no_repeats(size_t least_keys)
{
	size_t longest_run = 0;
	size_t keys = 1;

	qsort(uses, use_count, sizeof(*uses), compare_uses);
	for (size_t i = 1, run = 1; i < use_count; i++) {
		const bool same_key = memcmp(uses[i - 1].key, uses[i].key, WF_GCM_KEY_BYTES) == 0;

		CHECK_NE(compare_uses(&uses[i - 1], &uses[i]), 0);
		run = same_key ? run + 1 : 1;
		keys += !same_key;
		longest_run = WF_MAX(longest_run, run);
	}
	CHECK_GE(keys, least_keys);
	CHECK_EQ(longest_run, 256);
	use_count = 0;
}

TEST(no_nonce_repeats_under_loss_rekeying_and_a_restart)
{
	struct sim_host_spec spec = keyed_spec();

	spec.make_cipher = watched_cipher;
	spec.node.flow.epoch_shift = 8;
	spec.uplink.loss = 0.1;
	spec.uplink.duplicate = 0.05;
	spec.uplink.reorder = 0.1;
	spec.uplink.reorder_ns = 20 * WF_US;
	stage_open(&spec);
	for (int life = 0; life < 2; life++) {
		connect_actors();
		check_write(STAGE_MEMORY_BYTES);
		/* What is in flight now goes again in pieces. */
		server.host->station.downlink.spec.packet_bytes = WEFT_MIN_PACKET_BYTES;
		check_write(STAGE_MEMORY_BYTES);
		server.host->station.downlink.spec.packet_bytes = 0;
		CHECK_GE(STAT(client, retransmits), 100);
		CHECK_GE(STAT(client, rekeys), 6);
		actor_restart(&client);
		actor_restart(&server);
	}
	check_no_repeats(16);
}

static bool lose_some(struct sim_network *net, const struct sim_packet *packet)
{
	(void)packet;
	return !sim_random_chance(&net->random, 0.1);
}

/* There one key serves both directions. */
TEST(no_nonce_repeats_on_a_flow_from_an_engine_to_itself)
{
	struct sim_host_spec spec = keyed_spec();

	spec.make_cipher = watched_cipher;
	spec.node.flow.epoch_shift = 8;
	stage_open(&spec);
	network.filter = lose_some;
	start_connecting(&server, &server);

	const weft_qp accepted = expect(&server, WEFT_EVENT_REQUEST, 0).qp;
	const struct weft_request write = {
		.qp = server.qp,
		.op = WEFT_OP_WRITE,
		.source = client.memory,
		.length_bytes = STAGE_MEMORY_BYTES,
		.key = server.key,
	};

	CHECK_EQ(SIM_CONTROL(&server.channel, wf_accept, accepted, &(struct weft_qp_attr){0}), 0);
	expect(&server, WEFT_EVENT_CONNECTED, 0);
	CHECK_EQ(sim_post(&server.channel, &write, 1), 1);
	expect(&server, WEFT_OP_WRITE, 0);
	CHECK_BYTES(server.memory, client.memory, STAGE_MEMORY_BYTES);
	CHECK_EQ(STAT(server, peers), 1);
	CHECK_GE(STAT(server, retransmits), 50);
	check_no_repeats(4);
}

static size_t allocations;

static void *count_realloc(void *memory, size_t bytes, const char *file, int line)
{
	(void)file;
	(void)line;
	allocations++;
	return realloc(memory, bytes);
}

static void *count_malloc(size_t bytes, const char *file, int line)
{
	return count_realloc(NULL, bytes, file, line);
}

/* OpenSSL takes these only before its first allocation. */
__attribute__((constructor)) static void watch_allocations(void)
{
	CRYPTO_set_mem_functions(count_malloc, count_realloc, NULL);
}

TEST(sealing_opening_and_rekeying_allocate_nothing)
{
	struct sim_host_spec spec = keyed_spec();

	spec.make_cipher = wf_cipher_openssl;
	spec.node.flow.epoch_shift = 8;
	stage_open(&spec);
	connect_actors();
	const size_t after_handshake = allocations;

	CHECK_GE(after_handshake, 1);
	check_write(STAGE_MEMORY_BYTES);
	CHECK_GE(STAT(client, rekeys), 3);
	CHECK_EQ(allocations, after_handshake);
}
