/* SPDX-License-Identifier: BSD-3-Clause */

/* The cipher from libipsec-mb, which has the wide vector instructions that OpenSSL 3.0 lacks. */
#include <immintrin.h>
#include <intel-ipsec-mb.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "transform/cipher.h"

_Static_assert(sizeof(struct gcm_key_data) <= sizeof(struct wf_gcm_key), "room for the key");

#define AVX2 __attribute__((target("avx2")))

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

/* The short inputs, each written by a single store. */
struct preamble {
	__m256i header;
	__m128i nonce;
};

/* Volatile, or the compiler would make one wide load of several. */
WF_INLINE int word_at(const uint8_t *bytes, size_t index)
{
	typedef const volatile int __attribute__((aligned(1), may_alias)) word;

	return ((word *)bytes)[index];
}

/*
 * The library takes the nonce and the header in one load each. If several recent stores wrote them,
 * that load waits for all earlier work, and no packet's cipher overlaps with the one's before.
 * Returns the header to give it.
 */
AVX2 WF_INLINE const uint8_t *restate(struct preamble *preamble, const struct wf_gcm_text *text)
{
	const uint8_t *nonce = text->nonce;
	const uint8_t *header = text->header;

	preamble->nonce =
		_mm_setr_epi32(word_at(nonce, 0), word_at(nonce, 1), word_at(nonce, 2), 0);
	if (unlikely(text->header_bytes != WF_GCM_USUAL_HEADER_BYTES))
		return header;
	preamble->header = _mm256_setr_epi32(
		word_at(header, 0), word_at(header, 1), word_at(header, 2), word_at(header, 3),
		word_at(header, 4), word_at(header, 5), word_at(header, 6), 0);
	return (const uint8_t *)&preamble->header;
}

AVX2 static void seal(struct wf_cipher *cipher, const struct wf_gcm_key *key,
		      const struct wf_gcm_text *text, uint8_t tag[WF_GCM_TAG_BYTES])
{
	struct ipsec_cipher *self = self_of(cipher);
	struct preamble preamble;
	const uint8_t *header = restate(&preamble, text);

	IMB_AES128_GCM_ENC(self->manager, (const struct gcm_key_data *)key, &self->context,
			   text->to, text->from, text->bytes, (const uint8_t *)&preamble.nonce,
			   header, text->header_bytes, tag, WF_GCM_TAG_BYTES);
}

AVX2 static bool open_text(struct wf_cipher *cipher, const struct wf_gcm_key *key,
			   const struct wf_gcm_text *text, const uint8_t tag[WF_GCM_TAG_BYTES])
{
	struct ipsec_cipher *self = self_of(cipher);
	struct preamble preamble;
	const uint8_t *header = restate(&preamble, text);
	uint8_t right[WF_GCM_TAG_BYTES];

	/* If the library refused its arguments, what is left here matches no tag. */
	wf_store64(right, ~wf_load64(tag));
	wf_store64(right + 8, 0);
	IMB_AES128_GCM_DEC(self->manager, (const struct gcm_key_data *)key, &self->context,
			   text->to, text->from, text->bytes, (const uint8_t *)&preamble.nonce,
			   header, text->header_bytes, right, WF_GCM_TAG_BYTES);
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
	const uint64_t needed = IMB_FEATURE_AESNI | IMB_FEATURE_PCLMULQDQ;

	/* The library asks only the CPU, but a kernel can turn AVX off too. */
	if (!__builtin_cpu_supports("avx2"))
		return NULL;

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
