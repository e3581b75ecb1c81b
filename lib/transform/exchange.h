/* SPDX-License-Identifier: BSD-3-Clause */

/* A key exchange as the protocol sees it: flights of bytes that somebody else computes. */
#ifndef WF_EXCHANGE_H
#define WF_EXCHANGE_H

#include <stdatomic.h>

#include "transform/cipher.h"

enum {
	/* Both ends' offers, which the exchange binds. */
	WF_TERMS_BYTES = 128,
	WF_MAX_FLIGHT_BYTES = 1024,
};

enum wf_exchange_task {
	WF_EXCHANGE_CALL,     /* Make the first flight. */
	WF_EXCHANGE_ANSWER,   /* Take a first flight, and make the second. */
	WF_EXCHANGE_CONCLUDE, /* Take the second and make the third, or take the third. */
	WF_EXCHANGE_ABANDON,
};

/* What protects the packets of one direction, for one epoch. */
struct wf_packet_secret {
	uint8_t key[WF_GCM_KEY_BYTES];
	uint8_t salt[WF_GCM_NONCE_BYTES];
};

/* The exchanger's while it is busy, and otherwise the engine's. */
struct wf_exchange {
	/* The engine sets it. The exchanger's release of false pairs with the engine's acquire. */
	_Atomic bool busy;
	uint8_t task;
	uint8_t key_index; /* Which of this end's keys to call with. */
	bool has_next_key;
	bool succeeded;
	uint16_t flight_bytes;
	struct wf_tls_session *session; /* Not NULL: it must be concluded or abandoned. */
	struct wf_exchange *next;       /* For the exchanger's queue. */
	struct wf_packet_secret sending;
	struct wf_packet_secret receiving;
	uint8_t terms[WF_TERMS_BYTES];
	uint8_t flight[WF_MAX_FLIGHT_BYTES]; /* The peer's, then this end's. */
};

/* Does tasks for any engine of one context, in its own time. */
struct wf_exchanger {
	uint64_t context_nonce; /* Random, and no secret: by it those engines know each other. */
	/* It never blocks or allocates. */
	void (*submit)(struct wf_exchanger *exchanger, struct wf_exchange *exchange);
};

#endif
