/* SPDX-License-Identifier: BSD-3-Clause */

/* AES-128-GCM as a table of functions, so that the protocol includes no library's header. */
#ifndef WF_CIPHER_H
#define WF_CIPHER_H

#include <stdbool.h>
#include <stdint.h>

enum {
	WF_GCM_KEY_BYTES = 16,
	WF_GCM_NONCE_BYTES = 12,
	WF_GCM_TAG_BYTES = 16,
	/* A cipher may be quickest with this much that is not hidden, as packets have. */
	WF_GCM_USUAL_HEADER_BYTES = 28,
};

/* A key, in the form that one cipher works from. */
struct wf_gcm_key {
	_Alignas(64) uint8_t bytes[1344];
};

/* What one nonce protects. from and to are the same place, or don't overlap. */
struct wf_gcm_text {
	uint8_t nonce[WF_GCM_NONCE_BYTES];
	uint32_t bytes;
	const uint8_t *from;
	uint8_t *to;
	const uint8_t *header; /* Authenticated, but not hidden. */
	uint32_t header_bytes;
};

/* Belongs to one engine. Nothing here allocates or blocks. */
struct wf_cipher {
	void (*expand)(struct wf_cipher *cipher, const uint8_t raw[WF_GCM_KEY_BYTES],
		       struct wf_gcm_key *key);
	void (*seal)(struct wf_cipher *cipher, const struct wf_gcm_key *key,
		     const struct wf_gcm_text *text, uint8_t tag[WF_GCM_TAG_BYTES]);
	/* It writes to text->to even when it returns false. */
	bool (*open)(struct wf_cipher *cipher, const struct wf_gcm_key *key,
		     const struct wf_gcm_text *text, const uint8_t tag[WF_GCM_TAG_BYTES]);
	/* Wipe whatever it has kept of the keys that it has used. */
	void (*forget)(struct wf_cipher *cipher);
	void (*destroy)(struct wf_cipher *cipher);
};

/* These return NULL if there is no memory, or the library can't serve on this host. */
struct wf_cipher *wf_cipher_openssl(void);
struct wf_cipher *wf_cipher_ipsec_mb(void);

/* The faster of those that this build has. */
static inline struct wf_cipher *wf_cipher_create(void)
{
#ifdef WF_HAS_IPSEC_MB
	return wf_cipher_ipsec_mb() ?: wf_cipher_openssl();
#else
	return wf_cipher_openssl();
#endif
}

#endif
