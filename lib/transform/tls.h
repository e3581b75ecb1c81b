/* SPDX-License-Identifier: BSD-3-Clause */

/* The key exchange itself: OpenSSL's TLS 1.3, with a pre-shared key and X25519. */
#ifndef WF_TLS_H
#define WF_TLS_H

#include "transform/exchange.h"

struct wf_shared_key {
	uint8_t bytes[32];
};

/* A context's keys, the preferred one first. */
struct wf_shared_keys {
	unsigned count;
	struct wf_shared_key keys[2];
};

/* One thread at a time uses it. Any call may allocate, and take a millisecond. */
struct wf_tls;

/* Returns NULL if OpenSSL lacks memory, or one of the algorithms. */
struct wf_tls *wf_tls_create(const struct wf_shared_keys *keys);
/* Ends the sessions that are left, without touching their exchanges. NULL does nothing. */
void wf_tls_destroy(struct wf_tls *tls);
/* A session that has begun can conclude only if its key is among these. */
void wf_tls_set_keys(struct wf_tls *tls, const struct wf_shared_keys *keys);
/* Do an exchange's task, and give it back to its engine. */
void wf_tls_run(struct wf_tls *tls, struct wf_exchange *exchange);

#endif
