/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The cipher from OpenSSL, for every CPU. Its contexts come from the heap, so an engine has one for
 * each direction, and gives it another key when the peer changes.
 */
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "transform/cipher.h"

struct direction {
	EVP_CIPHER_CTX *context;
	uint8_t key[WF_GCM_KEY_BYTES]; /* The one that the context has. */
};

struct openssl_cipher {
	struct wf_cipher cipher;
	struct direction sealing;
	struct direction opening;
};

static struct openssl_cipher *self_of(struct wf_cipher *cipher)
{
	return WF_CONTAINER_OF(cipher, struct openssl_cipher, cipher);
}

static void expand(struct wf_cipher *cipher, const uint8_t raw[WF_GCM_KEY_BYTES],
		   struct wf_gcm_key *key)
{
	(void)cipher;
	memcpy(key->bytes, raw, WF_GCM_KEY_BYTES);
}

static bool run(struct direction *direction, const struct wf_gcm_key *key,
		const struct wf_gcm_text *text)
{
	const bool has_key = CRYPTO_memcmp(direction->key, key->bytes, WF_GCM_KEY_BYTES) == 0;
	EVP_CIPHER_CTX *context = direction->context;
	int bytes;

	memcpy(direction->key, key->bytes, WF_GCM_KEY_BYTES);
	return EVP_CipherInit_ex(context, NULL, NULL, has_key ? NULL : key->bytes, text->nonce,
				 -1) &&
	       EVP_CipherUpdate(context, NULL, &bytes, text->header, (int)text->header_bytes) &&
	       EVP_CipherUpdate(context, text->to, &bytes, text->from, (int)text->bytes);
}

static void seal(struct wf_cipher *cipher, const struct wf_gcm_key *key,
		 const struct wf_gcm_text *text, uint8_t tag[WF_GCM_TAG_BYTES])
{
	struct direction *direction = &self_of(cipher)->sealing;
	int bytes;

	/* No input makes these fail, and to go on would be to send plain text. */
	if (!run(direction, key, text) || !EVP_CipherFinal_ex(direction->context, tag, &bytes) ||
	    EVP_CIPHER_CTX_ctrl(direction->context, EVP_CTRL_AEAD_GET_TAG, WF_GCM_TAG_BYTES, tag) <=
		    0)
		abort();
}

static bool open_text(struct wf_cipher *cipher, const struct wf_gcm_key *key,
		      const struct wf_gcm_text *text, const uint8_t tag[WF_GCM_TAG_BYTES])
{
	struct direction *direction = &self_of(cipher)->opening;
	uint8_t given[WF_GCM_TAG_BYTES];
	int bytes;

	memcpy(given, tag, sizeof(given));
	return run(direction, key, text) &&
	       EVP_CIPHER_CTX_ctrl(direction->context, EVP_CTRL_AEAD_SET_TAG, sizeof(given),
				   given) > 0 &&
	       EVP_CipherFinal_ex(direction->context, given, &bytes) > 0;
}

static void zero_key(struct direction *direction)
{
	explicit_bzero(direction->key, sizeof(direction->key));
	EVP_CipherInit_ex(direction->context, NULL, NULL, direction->key, NULL, -1);
}

static void forget(struct wf_cipher *cipher)
{
	zero_key(&self_of(cipher)->sealing);
	zero_key(&self_of(cipher)->opening);
}

static void destroy(struct wf_cipher *cipher)
{
	struct openssl_cipher *self = self_of(cipher);

	EVP_CIPHER_CTX_free(self->sealing.context);
	EVP_CIPHER_CTX_free(self->opening.context);
	OPENSSL_clear_free(self, sizeof(*self));
}

static bool start(struct direction *direction, bool seals)
{
	direction->context = EVP_CIPHER_CTX_new();
	return direction->context != NULL &&
	       EVP_CipherInit_ex(direction->context, EVP_aes_128_gcm(), NULL, direction->key, NULL,
				 seals);
}

struct wf_cipher *wf_cipher_openssl(void)
{
	struct openssl_cipher *self = OPENSSL_zalloc(sizeof(*self));

	if (self == NULL)
		return NULL;
	self->cipher = (struct wf_cipher){expand, seal, open_text, forget, destroy};
	if (start(&self->sealing, true) && start(&self->opening, false))
		return &self->cipher;
	destroy(&self->cipher);
	return NULL;
}
