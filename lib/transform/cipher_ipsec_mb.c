/* SPDX-License-Identifier: BSD-3-Clause */

/* The cipher from libipsec-mb, which has the wide vector instructions that OpenSSL 3.0 lacks. */
#include <intel-ipsec-mb.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "transform/cipher.h"

_Static_assert(sizeof(struct gcm_key_data) <= sizeof(struct wf_gcm_key), "room for the key");

struct ipsec_cipher {
	struct wf_cipher cipher;
	IMB_MGR *manager;
	struct gcm_context_data context;
};

static struct ipsec_cipher *self_of(struct wf_cipher *cipher)
{
	return WF_CONTAINER_OF(cipher, struct ipsec_cipher, cipher);
}

static void expand(struct wf_cipher *cipher, const uint8_t raw[WF_GCM_KEY_BYTES],
		   struct wf_gcm_key *key)
{
	IMB_AES128_GCM_PRE(self_of(cipher)->manager, raw, (struct gcm_key_data *)key);
}

static void seal(struct wf_cipher *cipher, const struct wf_gcm_key *key,
		 const struct wf_gcm_text *text, uint8_t tag[WF_GCM_TAG_BYTES])
{
	struct ipsec_cipher *self = self_of(cipher);

	IMB_AES128_GCM_ENC(self->manager, (const struct gcm_key_data *)key, &self->context,
			   text->to, text->from, text->bytes, text->nonce, text->header,
			   text->header_bytes, tag, WF_GCM_TAG_BYTES);
}

static bool open_text(struct wf_cipher *cipher, const struct wf_gcm_key *key,
		      const struct wf_gcm_text *text, const uint8_t tag[WF_GCM_TAG_BYTES])
{
	struct ipsec_cipher *self = self_of(cipher);
	uint8_t right[WF_GCM_TAG_BYTES];

	/* If the library refused its arguments, what is left here matches no tag. */
	wf_store64(right, ~wf_load64(tag));
	wf_store64(right + 8, 0);
	IMB_AES128_GCM_DEC(self->manager, (const struct gcm_key_data *)key, &self->context,
			   text->to, text->from, text->bytes, text->nonce, text->header,
			   text->header_bytes, right, WF_GCM_TAG_BYTES);
	/* One test of all the bits, so that its time tells nothing. */
	return ((wf_load64(right) ^ wf_load64(tag)) |
		(wf_load64(right + 8) ^ wf_load64(tag + 8))) == 0;
}

static void forget(struct wf_cipher *cipher)
{
	explicit_bzero(&self_of(cipher)->context, sizeof(struct gcm_context_data));
}

static void destroy(struct wf_cipher *cipher)
{
	forget(cipher);
	free_mb_mgr(self_of(cipher)->manager);
	free(self_of(cipher));
}

struct wf_cipher *wf_cipher_ipsec_mb(void)
{
	const uint64_t needed = IMB_FEATURE_AESNI | IMB_FEATURE_PCLMULQDQ | IMB_FEATURE_SSE4_2;
	struct ipsec_cipher *self = calloc(1, sizeof(*self));

	if (self == NULL)
		return NULL;
	self->cipher = (struct wf_cipher){expand, seal, open_text, forget, destroy};
	self->manager = alloc_mb_mgr(0);
	if (self->manager == NULL || (self->manager->features & needed) != needed) {
		destroy(&self->cipher);
		return NULL;
	}
	init_mb_mgr_auto(self->manager, NULL);
	return &self->cipher;
}
