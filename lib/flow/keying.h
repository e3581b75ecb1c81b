/* SPDX-License-Identifier: BSD-3-Clause */

/* What an engine that has a key adds to its flows. All of it belongs to that engine. */
#ifndef WF_KEYING_H
#define WF_KEYING_H

#include "flow/flow.h"

enum {
	/* A key seals 2^22 packets: a tenth of the bytes that RFC 8446 allows AES-GCM. */
	WF_EPOCH_SHIFT = 22,
	WF_REPLAY_WORDS = 64,
	/* Key exchanges under way: those that this end began, and as many that peers did. */
	WF_MAX_MEETINGS = 128,
};

struct wf_epoch_key {
	struct wf_gcm_key gcm;
	uint64_t epoch;
	uint8_t salt[WF_GCM_NONCE_BYTES];
};

/* A flow's keys. */
struct wf_keyring {
	struct wf_epoch_key sending;
	struct wf_epoch_key receiving;
	struct wf_epoch_key receiving_late; /* The one before. */
	uint64_t highest_number;            /* That has arrived. */
	uint64_t arrived[WF_REPLAY_WORDS];  /* A bit for each recent number. */
	uint64_t remote_view;               /* As the peer's handshake proved it. */
	uint64_t next_dispel_ns;            /* No doubt is answered before this. */
	uint64_t suspected_number;          /* The flow's rx_number at the time of the suspicion. */
	uint8_t suspicion; /* The cause that a doubt's answer gave, without proof. */
	uint8_t welcome_tag[WF_GCM_TAG_BYTES];
};

struct wf_keying {
	struct wf_keyring *keyrings; /* By flow id. */
	struct wf_pool meeting_pool;
	struct wf_list meetings;
	uint32_t answering; /* How many of them peers began. */
	uint64_t tend_ns;
	/* The latest packet to prove genuine, in plain text, until it is accepted. */
	struct weft_rx_packet opened;
	uint64_t opened_number;
	bool has_opened;
	_Alignas(WF_CACHE_LINE) uint8_t room[WF_CACHE_LINE + WEFT_MAX_PACKET_BYTES];
};

/* keying.c */

/* Returns false if there is no address space. */
bool wf_keying_init(struct wf_flow_table *table);
void wf_keying_destroy(struct wf_flow_table *table);

/* keyring.c */

/* Give a flow the keys that an exchange agreed on. */
void wf_keyring_start(struct wf_flow_table *table, const struct wf_flow *flow,
		      const struct wf_packet_secret *sending,
		      const struct wf_packet_secret *receiving, uint64_t remote_view);
void wf_keyring_wipe(struct wf_flow_table *table, const struct wf_flow *flow);
/* Make the welcome_tag of a flow that has sent nothing, or check the peer's. */
void wf_keyring_sign_welcome(struct wf_flow_table *table, const struct wf_flow *flow,
			     const uint8_t welcome[WF_HANDSHAKE_BYTES]);
bool wf_keyring_trusts_welcome(struct wf_flow_table *table, const struct wf_flow *flow,
			       const struct weft_rx_packet *welcome);

/* Encrypt the outbox's newest packet, the flow's latest transmission, into its own slot. */
void wf_keyring_seal(struct wf_flow_table *table, const struct wf_flow *flow);
/*
 * Put a packet's plain text into the table's `opened`, and return NULL; or return the counter of
 * the reason to drop it. Opening it again is free, until it is accepted.
 */
struct wf_counter *wf_keyring_open(struct wf_flow_table *table, const struct wf_flow *flow,
				   const struct weft_rx_packet *packet);
/* The opened packet has arrived: from now on it is a replay. */
void wf_keyring_accept(struct wf_flow_table *table, const struct wf_flow *flow);

static inline struct wf_keyring *wf_keyring_of(const struct wf_flow_table *table,
					       const struct wf_flow *flow)
{
	return &table->keying->keyrings[wf_flow_id(table, flow)];
}

/* meeting.c */

/* Collect finished tasks, and send again what went unanswered. Call it when tend_ns has come. */
void wf_meetings_tend(struct wf_flow_table *table);

#endif
