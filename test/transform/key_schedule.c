/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Known answers for each derivation in doc/protocol.md, worked out from that page with Python's
 * hmac and cryptography. Every input is the bytes 0, 1, 2 and so on.
 */
#include <openssl/ssl.h>

#include "engine/key_file.h"
#include "flow/keying.h"
#include "stage.h"

/* Users keep such files, so every release must take this one for the same key. */
#define KEY_FILE "000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F\n"
#define IDENTITY "a4a2ad556a9a47d64fcf97e9a00ef6215270e62e204db4030b81a4c9811fb8e8"
#define PSK "fd19431f8a791a39e331963e9d4fc86a655a3abf6c170f99d1e9ce093b797047"

static void count_up(void *memory, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		((uint8_t *)memory)[i] = (uint8_t)i;
}

/* Good until the next call. */
static const uint8_t *bytes_of(const char *digits)
{
	static uint8_t bytes[64];

	CHECK(OPENSSL_hexstr2buf_ex(bytes, sizeof(bytes), NULL, digits, '\0'));
	return bytes;
}

static int find_known_psk(SSL *ssl, const unsigned char *identity, size_t identity_bytes,
			  SSL_SESSION **psk)
{
	*psk = SSL_SESSION_new();
	return identity_bytes == 32 && memcmp(identity, bytes_of(IDENTITY), 32) == 0 &&
	       SSL_SESSION_set1_master_key(*psk, bytes_of(PSK), 32) &&
	       SSL_SESSION_set_cipher(*psk, SSL_CIPHER_find(ssl, bytes_of("1301"))) &&
	       SSL_SESSION_set_protocol_version(*psk, TLS1_3_VERSION);
}

static void check_exported(SSL *ssl, const char *label, const struct wf_exchange *exchange,
			   const struct wf_packet_secret *secret)
{
	uint8_t exported[28];

	CHECK(SSL_export_keying_material(ssl, exported, sizeof(exported), label, strlen(label),
					 exchange->terms, WF_TERMS_BYTES, 1) == 1);
	CHECK_BYTES(secret->key, exported, 16);
	CHECK_BYTES(secret->salt, exported + 16, 12);
}

/* The ephemeral key leaves no fixed answer, so a stock server takes the other end. */
TEST(a_server_that_knows_only_the_psk_exports_the_same_secrets)
{
	struct wf_shared_keys keys = {.count = 1};
	struct wf_exchange exchange = {.task = WF_EXCHANGE_CALL};
	SSL_CTX *context = SSL_CTX_new(TLS_server_method());
	SSL *ssl = SSL_new(context);

	CHECK_EQ(wf_key_parse("known.key", KEY_FILE, strlen(KEY_FILE), &keys.keys[0]), 0);
	count_up(exchange.terms, sizeof(exchange.terms));
	SSL_set_psk_find_session_callback(ssl, find_known_psk);
	SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));

	struct wf_tls *tls = wf_tls_create(&keys);

	wf_tls_run(tls, &exchange);
	BIO_write(SSL_get_rbio(ssl), exchange.flight, exchange.flight_bytes);
	CHECK_EQ(SSL_get_error(ssl, SSL_accept(ssl)), SSL_ERROR_WANT_READ);
	exchange.flight_bytes =
		(uint16_t)BIO_read(SSL_get_wbio(ssl), exchange.flight, sizeof(exchange.flight));
	exchange.task = WF_EXCHANGE_CONCLUDE;
	wf_tls_run(tls, &exchange);
	CHECK(exchange.succeeded);
	BIO_write(SSL_get_rbio(ssl), exchange.flight, exchange.flight_bytes);
	CHECK_EQ(SSL_accept(ssl), 1);
	CHECK_EQ(SSL_get_negotiated_group(ssl), NID_X25519);
	check_exported(ssl, "EXPORTER-weft-caller", &exchange, &exchange.sending);
	check_exported(ssl, "EXPORTER-weft-answerer", &exchange, &exchange.receiving);
	wf_tls_destroy(tls);
	SSL_free(ssl);
	SSL_CTX_free(context);
}

static void check_sealed(struct wf_flow_table *table, struct wf_flow *flow, uint64_t number,
			 const char *answer)
{
	const uint32_t bytes = WF_HEADER_BYTES + 8;
	const struct weft_tx_packet *packet =
		wf_outbox_compose(&table->outbox, &flow->address, bytes);

	count_up(packet->data, bytes);
	flow->tx_number = number + 1;
	wf_keyring_seal(table, flow);
	CHECK_EQ(packet->data_bytes, bytes + WF_TRAILER_BYTES);
	CHECK_BYTES(packet->data, bytes_of(answer), packet->data_bytes);
}

static void check_packets(struct wf_cipher *(*make_cipher)(void))
{
	struct sim_host_spec spec = keyed_spec();
	struct wf_packet_secret secret;
	uint8_t welcome[WF_HANDSHAKE_BYTES];

	spec.make_cipher = make_cipher;
	stage_open(&spec);
	connect_actors();

	struct wf_flow_table *table = &client.host->engines[0]->node.flows;
	struct wf_flow *flow = &table->flows[1];

	count_up(&secret, sizeof(secret));
	count_up(welcome, sizeof(welcome));
	wf_keyring_start(table, flow, &secret, &secret, 0);
	wf_keyring_sign_welcome(table, flow, welcome);
	CHECK_BYTES(wf_keyring_of(table, flow)->welcome_tag,
		    bytes_of("24b36f29e0966ffc0df2770f4ea81d1d"), WF_GCM_TAG_BYTES);
	check_sealed(table, flow, 0xffffffff,
		     "234a29310405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
		     "0086a471cef099817105058d4d301c2fc2c4f1ba");
	check_sealed(table, flow, 0x100000000,
		     "a497838c0405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
		     "1a8a7dcc4f95369498072c379690589eed24139f");
	check_sealed(table, flow, 0x1003fffff,
		     "3928f8720405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
		     "4eb680bc9d629c6d60614c14f2df5c652bbabc62");
	check_sealed(table, flow, 0x100400000,
		     "9073b7410405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
		     "9f00a8afea8c81eeed467bc9201c29a9a6c89314");
}

TEST(a_secret_gives_the_known_welcome_and_packets_of_three_epochs)
{
	check_packets(wf_cipher_create);
}

TEST(openssl_gives_the_same)
{
	check_packets(wf_cipher_openssl);
}
