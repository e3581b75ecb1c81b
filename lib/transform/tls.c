/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * TLS handshakes between memory buffers. A session's PSK and its identity are both derived from the
 * shared key and the flow's terms, so a handshake succeeds only if the two ends saw the same terms,
 * and nothing on the wire tells which key a cluster uses.
 */
#include "transform/tls.h"

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>
#include <string.h>

#include "base/list.h"

#define SENDER_LABEL(calls) ((calls) ? "EXPORTER-weft-caller" : "EXPORTER-weft-answerer")

enum purpose {
	PURPOSE_IDENTITY = 1,
	PURPOSE_PSK = 2,
};

struct wf_tls {
	SSL_CTX *context;
	struct wf_list sessions;
	struct wf_shared_keys keys;
};

struct wf_tls_session {
	struct wf_link link;
	const struct wf_tls *tls;
	const struct wf_exchange *exchange;
	SSL *ssl;
	uint8_t identity[SHA256_DIGEST_LENGTH];
};

static bool derive(const struct wf_shared_key *key, enum purpose purpose,
		   const uint8_t terms[WF_TERMS_BYTES], uint8_t derived[SHA256_DIGEST_LENGTH])
{
	uint8_t message[1 + WF_TERMS_BYTES] = {(uint8_t)purpose};

	memcpy(message + 1, terms, WF_TERMS_BYTES);
	return HMAC(EVP_sha256(), key->bytes, sizeof(key->bytes), message, sizeof(message), derived,
		    NULL) != NULL;
}

/* The form in which OpenSSL takes a PSK, or NULL. */
static SSL_SESSION *psk_for(const struct wf_tls_session *session, const struct wf_shared_key *key)
{
	static const uint8_t aes_128_gcm_sha256[] = {0x13, 0x01};
	SSL_SESSION *psk = SSL_SESSION_new();
	uint8_t secret[SHA256_DIGEST_LENGTH];

	if (psk == NULL || !derive(key, PURPOSE_PSK, session->exchange->terms, secret) ||
	    !SSL_SESSION_set1_master_key(psk, secret, sizeof(secret)) ||
	    !SSL_SESSION_set_cipher(psk, SSL_CIPHER_find(session->ssl, aes_128_gcm_sha256)) ||
	    !SSL_SESSION_set_protocol_version(psk, TLS1_3_VERSION)) {
		SSL_SESSION_free(psk);
		psk = NULL;
	}
	explicit_bzero(secret, sizeof(secret));
	return psk;
}

static int offer_psk(SSL *ssl, const EVP_MD *digest, const unsigned char **identity,
		     size_t *identity_bytes, SSL_SESSION **psk)
{
	struct wf_tls_session *session = SSL_get_app_data(ssl);
	const struct wf_shared_keys *keys = &session->tls->keys;
	const struct wf_shared_key *key = &keys->keys[session->exchange->key_index % keys->count];

	(void)digest;
	if (!derive(key, PURPOSE_IDENTITY, session->exchange->terms, session->identity))
		return 0;
	*identity = session->identity;
	*identity_bytes = sizeof(session->identity);
	*psk = psk_for(session, key);
	return *psk != NULL;
}

/* Which of the keys that are now in force gives the session's identity, or NULL. */
static const struct wf_shared_key *key_of(const struct wf_tls_session *session)
{
	const struct wf_shared_keys *keys = &session->tls->keys;
	uint8_t identity[sizeof(session->identity)];

	for (unsigned i = 0; i < keys->count; i++)
		if (derive(&keys->keys[i], PURPOSE_IDENTITY, session->exchange->terms, identity) &&
		    CRYPTO_memcmp(identity, session->identity, sizeof(identity)) == 0)
			return &keys->keys[i];
	return NULL;
}

static int find_psk(SSL *ssl, const unsigned char *identity, size_t identity_bytes,
		    SSL_SESSION **psk)
{
	struct wf_tls_session *session = SSL_get_app_data(ssl);

	*psk = NULL;
	if (identity_bytes != sizeof(session->identity))
		return 0;
	memcpy(session->identity, identity, identity_bytes);

	const struct wf_shared_key *key = key_of(session);

	if (key != NULL)
		*psk = psk_for(session, key);
	return *psk != NULL;
}

struct wf_tls *wf_tls_create(const struct wf_shared_keys *keys)
{
	struct wf_tls *tls = OPENSSL_zalloc(sizeof(*tls));
	int group = NID_X25519;

	if (tls == NULL)
		return NULL;
	tls->keys = *keys;
	tls->context = SSL_CTX_new(TLS_method());
	if (tls->context == NULL || !SSL_CTX_set_min_proto_version(tls->context, TLS1_3_VERSION) ||
	    !SSL_CTX_set_max_proto_version(tls->context, TLS1_3_VERSION) ||
	    !SSL_CTX_set_ciphersuites(tls->context, "TLS_AES_128_GCM_SHA256") ||
	    !SSL_CTX_set1_groups(tls->context, &group, 1) ||
	    !SSL_CTX_set_num_tickets(tls->context, 0)) {
		wf_tls_destroy(tls);
		return NULL;
	}
	/* Whatever the host's openssl.cnf says, there is always an ephemeral key. */
	SSL_CTX_clear_options(tls->context,
			      SSL_OP_ALLOW_NO_DHE_KEX | SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
	SSL_CTX_set_session_cache_mode(tls->context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_psk_use_session_callback(tls->context, offer_psk);
	SSL_CTX_set_psk_find_session_callback(tls->context, find_psk);
	return tls;
}

static void end_session(struct wf_tls *tls, struct wf_tls_session *session)
{
	wf_list_remove(&tls->sessions, &session->link);
	SSL_free(session->ssl);
	OPENSSL_free(session);
}

void wf_tls_destroy(struct wf_tls *tls)
{
	if (tls == NULL)
		return;
	while (tls->sessions.first != NULL)
		end_session(tls, WF_CONTAINER_OF(tls->sessions.first, struct wf_tls_session, link));
	SSL_CTX_free(tls->context);
	OPENSSL_clear_free(tls, sizeof(*tls));
}

void wf_tls_set_keys(struct wf_tls *tls, const struct wf_shared_keys *keys)
{
	tls->keys = *keys;
}

static bool begin_session(struct wf_tls *tls, struct wf_exchange *exchange)
{
	struct wf_tls_session *session = OPENSSL_zalloc(sizeof(*session));

	if (session == NULL)
		return false;
	session->tls = tls;
	session->exchange = exchange;
	session->ssl = SSL_new(tls->context);
	wf_list_append(&tls->sessions, &session->link);
	exchange->session = session;
	exchange->has_next_key = exchange->key_index + 1U < tls->keys.count;

	SSL *ssl = session->ssl;

	if (ssl == NULL)
		return false;
	SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
	if (exchange->task == WF_EXCHANGE_CALL) {
		/* With no roots to trust, this refuses every certificate. */
		SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
		SSL_set_connect_state(ssl);
	} else {
		SSL_set_accept_state(ssl);
	}
	return SSL_get_rbio(ssl) != NULL && SSL_get_wbio(ssl) != NULL &&
	       SSL_set_app_data(ssl, session);
}

/* Trade the peer's flight for this end's. Returns false unless TLS is then at the right point. */
static bool trade_flights(SSL *ssl, struct wf_exchange *exchange)
{
	BIO *out = SSL_get_wbio(ssl);
	const int in_bytes = exchange->flight_bytes;

	if (in_bytes != 0 && BIO_write(SSL_get_rbio(ssl), exchange->flight, in_bytes) != in_bytes)
		return false;

	const int error = SSL_get_error(ssl, SSL_do_handshake(ssl));
	const int out_bytes = BIO_read(out, exchange->flight, sizeof(exchange->flight));

	exchange->flight_bytes = (uint16_t)WF_MAX(out_bytes, 0);
	if (BIO_pending(out) != 0)
		return false;
	if (exchange->task == WF_EXCHANGE_CALL)
		return error == SSL_ERROR_WANT_READ && out_bytes > 0;
	/* OpenSSL counts a PSK as a session that is reused. */
	return error == (exchange->task == WF_EXCHANGE_CONCLUDE ? SSL_ERROR_NONE
								: SSL_ERROR_WANT_READ) &&
	       SSL_session_reused(ssl);
}

static bool export_secret(SSL *ssl, const char *label, const uint8_t terms[WF_TERMS_BYTES],
			  struct wf_packet_secret *secret)
{
	return SSL_export_keying_material(ssl, (uint8_t *)secret, sizeof(*secret), label,
					  strlen(label), terms, WF_TERMS_BYTES, 1) == 1;
}

static bool conclude(SSL *ssl, struct wf_exchange *exchange)
{
	const bool calls = !SSL_is_server(ssl);

	/* Whoever has a withdrawn key may have held back the last flight until now. */
	return key_of(exchange->session) != NULL && trade_flights(ssl, exchange) &&
	       export_secret(ssl, SENDER_LABEL(calls), exchange->terms, &exchange->sending) &&
	       export_secret(ssl, SENDER_LABEL(!calls), exchange->terms, &exchange->receiving);
}

void wf_tls_run(struct wf_tls *tls, struct wf_exchange *exchange)
{
	const bool begins =
		exchange->task == WF_EXCHANGE_CALL || exchange->task == WF_EXCHANGE_ANSWER;

	if (exchange->session != NULL && exchange->task != WF_EXCHANGE_CONCLUDE) {
		end_session(tls, exchange->session);
		exchange->session = NULL;
	}
	if (begins)
		exchange->succeeded = begin_session(tls, exchange) &&
				      trade_flights(exchange->session->ssl, exchange);
	else
		exchange->succeeded =
			exchange->session != NULL && conclude(exchange->session->ssl, exchange);
	if (exchange->session != NULL && !(begins && exchange->succeeded)) {
		end_session(tls, exchange->session);
		exchange->session = NULL;
	}
	ERR_clear_error();
	atomic_store_explicit(&exchange->busy, false, memory_order_release);
}
