/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Sealing and opening a keyed flow's packets. A transmission's 64-bit number is its nonce, and the
 * high bits of that number are its epoch. Each epoch's key comes from the one before, so both ends
 * change keys at the same packet with no message, and a key tells nothing of earlier ones.
 */
#include "flow/keying.h"

/* Keeps apart the nonces of the three things that a key does. */
enum nonce_kind {
	NONCE_PACKET,
	NONCE_NEXT_KEY,
	NONCE_WELCOME,
};

enum {
	/* One word is being refilled. */
	REPLAY_WINDOW = (WF_REPLAY_WORDS - 1) * 64,
	/* A forged number must not cost more than one step to a later key. */
	MAX_LEAP = 1 << 20,
};

_Static_assert(WF_HEADER_BYTES - WF_CHECK_BYTES == WF_GCM_USUAL_HEADER_BYTES,
	       "or sealing is slower");
_Static_assert(WF_CHECK_BYTES + WF_TRAILER_BYTES == WF_GCM_TAG_BYTES, "the two hold the tag");
_Static_assert(WF_HEADER_BYTES + WF_PIECE_HEADER_BYTES + WF_PIECE_BYTES + WF_TRAILER_BYTES <=
		       WEFT_MIN_PACKET_BYTES,
	       "every path carries a sealed piece");

WF_INLINE void set_nonce(struct wf_gcm_text *text, const struct wf_epoch_key *key,
			 enum nonce_kind kind, uint64_t number)
{
	wf_store64(text->nonce, wf_load64(key->salt) ^ number);
	wf_store32(text->nonce + 8, wf_load32(key->salt + 8) ^ kind);
}

static void set_key(struct wf_cipher *cipher, struct wf_epoch_key *key,
		    const struct wf_packet_secret *secret, uint64_t epoch)
{
	cipher->expand(cipher, secret->key, &key->gcm);
	memcpy(key->salt, secret->salt, sizeof(key->salt));
	key->epoch = epoch;
}

/* The next secret is the key stream of a nonce that no packet has. */
static WF_NOINLINE void step(struct wf_cipher *cipher, struct wf_epoch_key *key)
{
	struct wf_packet_secret secret = {0};
	struct wf_gcm_text text = {
		.bytes = sizeof(secret),
		.from = (uint8_t *)&secret,
		.to = (uint8_t *)&secret,
		.header = key->salt,
	};
	uint8_t tag[WF_GCM_TAG_BYTES];

	set_nonce(&text, key, NONCE_NEXT_KEY, 0);
	cipher->seal(cipher, &key->gcm, &text, tag);
	set_key(cipher, key, &secret, key->epoch + 1);
	explicit_bzero(&secret, sizeof(secret));
}

void wf_keyring_start(struct wf_flow_table *table, const struct wf_flow *flow,
		      const struct wf_packet_secret *sending,
		      const struct wf_packet_secret *receiving, uint64_t remote_view)
{
	struct wf_keyring *ring = wf_keyring_of(table, flow);
	const uint64_t epoch = WF_FIRST_COUNT >> table->config.epoch_shift;

	memset(ring, 0, sizeof(*ring));
	ring->highest_number = WF_FIRST_COUNT - 1;
	ring->remote_view = remote_view;
	set_key(table->config.cipher, &ring->sending, sending, epoch);
	set_key(table->config.cipher, &ring->receiving, receiving, epoch);
	ring->receiving_late = ring->receiving;
}

void wf_keyring_wipe(struct wf_flow_table *table, const struct wf_flow *flow)
{
	explicit_bzero(wf_keyring_of(table, flow), sizeof(struct wf_keyring));
	table->config.cipher->forget(table->config.cipher);
	table->keying->has_opened = false;
}

static struct wf_gcm_text welcome_text(struct wf_keying *keying, const struct wf_epoch_key *key,
				       const uint8_t *welcome)
{
	struct wf_gcm_text text = {
		.from = keying->room,
		.to = keying->room,
		.header = welcome + WF_CHECK_BYTES,
		.header_bytes = WF_HANDSHAKE_BYTES - WF_CHECK_BYTES,
	};

	set_nonce(&text, key, NONCE_WELCOME, 0);
	return text;
}

void wf_keyring_sign_welcome(struct wf_flow_table *table, const struct wf_flow *flow,
			     const uint8_t welcome[WF_HANDSHAKE_BYTES])
{
	struct wf_keyring *ring = wf_keyring_of(table, flow);
	const struct wf_gcm_text text = welcome_text(table->keying, &ring->sending, welcome);

	table->config.cipher->seal(table->config.cipher, &ring->sending.gcm, &text,
				   ring->welcome_tag);
}

bool wf_keyring_trusts_welcome(struct wf_flow_table *table, const struct wf_flow *flow,
			       const struct weft_rx_packet *welcome)
{
	const struct wf_epoch_key *key = &wf_keyring_of(table, flow)->receiving;
	const struct wf_gcm_text text = welcome_text(table->keying, key, welcome->data);

	return welcome->length_bytes == WF_HANDSHAKE_BYTES + WF_GCM_TAG_BYTES &&
	       table->config.cipher->open(table->config.cipher, &key->gcm, &text,
					  welcome->data + WF_HANDSHAKE_BYTES);
}

/* The header has just been stored a word at a time, and a wider load would wait for the cache. */
WF_INLINE void copy_words(uint8_t *to, const uint8_t *from, size_t bytes)
{
	typedef volatile uint64_t __attribute__((aligned(1), may_alias)) word;

	for (size_t i = 0; i < bytes / sizeof(word); i++)
		((word *)to)[i] = ((const word *)from)[i];
}

void wf_keyring_seal(struct wf_flow_table *table, const struct wf_flow *flow)
{
	struct wf_cipher *cipher = table->config.cipher;
	struct wf_epoch_key *key = &wf_keyring_of(table, flow)->sending;
	struct wf_outbox_slot *slot = &table->outbox.slots[table->outbox.count - 1];
	struct weft_tx_packet *packet = &table->outbox.packets[table->outbox.count - 1];
	const uint32_t bytes = (uint32_t)packet->data_bytes + packet->tail_bytes;
	const uint64_t number = flow->tx_number - 1;
	struct wf_gcm_text text = {
		.bytes = bytes - WF_HEADER_BYTES,
		.from = packet->data + WF_HEADER_BYTES,
		.to = slot->data + WF_HEADER_BYTES,
		.header = slot->data + WF_CHECK_BYTES,
		.header_bytes = WF_HEADER_BYTES - WF_CHECK_BYTES,
	};
	uint8_t tag[WF_GCM_TAG_BYTES];

	while (unlikely(key->epoch != number >> table->config.epoch_shift)) {
		step(cipher, key);
		wf_count(&table->stats.rekeys, 1);
	}
	if (packet->data != slot->data) {
		slot->to = *packet->to;
		copy_words(slot->data, packet->data, WF_HEADER_BYTES);
	}
	/* Joining the two parts costs less than a cipher that stops in the middle of a block. */
	if (packet->tail_bytes != 0) {
		wf_copy(text.to, text.from, packet->data_bytes - WF_HEADER_BYTES);
		memcpy(slot->data + packet->data_bytes, packet->tail, packet->tail_bytes);
		text.from = text.to;
		/* The next packet's bytes most likely follow, and can come while the cipher works.
		 */
		for (uint32_t at = 0; at < packet->tail_bytes; at += WF_CACHE_LINE)
			__builtin_prefetch(
				(const void *)((uintptr_t)packet->tail + packet->tail_bytes + at));
	}
	set_nonce(&text, key, NONCE_PACKET, number);
	cipher->seal(cipher, &key->gcm, &text, tag);
	memcpy(slot->data, tag, WF_CHECK_BYTES);
	memcpy(slot->data + bytes, tag + WF_CHECK_BYTES, WF_TRAILER_BYTES);
	*packet = (struct weft_tx_packet){
		.to = &slot->to,
		.data = slot->data,
		.data_bytes = (uint16_t)(bytes + WF_TRAILER_BYTES),
	};
}

/* `opened` has the packet's header and length already. */
WF_INLINE bool decrypt(const struct wf_flow_table *table, const struct wf_epoch_key *key,
		       const struct weft_rx_packet *packet, uint64_t number)
{
	const struct weft_rx_packet *opened = &table->keying->opened;
	const uint8_t *trailer = packet->data + opened->length_bytes;
	struct wf_gcm_text text = {
		.bytes = opened->length_bytes - (uint32_t)WF_HEADER_BYTES,
		.from = packet->data + WF_HEADER_BYTES,
		.to = opened->data + WF_HEADER_BYTES,
		.header = opened->data + WF_CHECK_BYTES,
		.header_bytes = WF_HEADER_BYTES - WF_CHECK_BYTES,
	};
	uint8_t tag[WF_GCM_TAG_BYTES];

	/* In whole words, as they will be loaded. */
	wf_store64(tag, wf_load32(opened->data) | (uint64_t)wf_load32(trailer) << 32);
	wf_store64(tag + 8, wf_load64(trailer + 4));
	set_nonce(&text, key, NONCE_PACKET, number);
	return table->config.cipher->open(table->config.cipher, &key->gcm, &text, tag);
}

/* Only a packet that proves genuine moves the flow on to a later key. */
static WF_NOINLINE bool decrypt_in_other_epoch(const struct wf_flow_table *table,
					       struct wf_keyring *ring,
					       const struct weft_rx_packet *packet, uint64_t number)
{
	const uint64_t epoch = number >> table->config.epoch_shift;

	if (epoch < ring->receiving.epoch)
		return epoch == ring->receiving_late.epoch &&
		       decrypt(table, &ring->receiving_late, packet, number);

	struct wf_epoch_key later = ring->receiving;

	while (later.epoch != epoch)
		step(table->config.cipher, &later);

	const bool is_genuine = decrypt(table, &later, packet, number);

	if (is_genuine) {
		ring->receiving_late = ring->receiving;
		ring->receiving = later;
	}
	explicit_bzero(&later, sizeof(later));
	return is_genuine;
}

WF_INLINE uint64_t *word_of(struct wf_keyring *ring, uint64_t number)
{
	return &ring->arrived[number / 64 % WF_REPLAY_WORDS];
}

struct wf_counter *wf_keyring_open(struct wf_flow_table *table, const struct wf_flow *flow,
				   const struct weft_rx_packet *packet)
{
	struct wf_keying *keying = table->keying;
	struct wf_keyring *ring = wf_keyring_of(table, flow);

	if (keying->has_opened &&
	    keying->opened.length_bytes + WF_TRAILER_BYTES == packet->length_bytes &&
	    memcmp(keying->opened.data, packet->data, WF_HEADER_BYTES) == 0)
		return NULL;
	keying->has_opened = false;
	if (unlikely(packet->length_bytes < WF_HEADER_BYTES + WF_TRAILER_BYTES ||
		     packet->length_bytes > WEFT_MAX_PACKET_BYTES))
		return &table->stats.drops_damaged;
	memcpy(keying->opened.data, packet->data, WF_HEADER_BYTES);
	keying->opened.length_bytes = (uint16_t)(packet->length_bytes - WF_TRAILER_BYTES);
	keying->opened.flags = packet->flags;

	const int32_t leap = (int32_t)(wf_header_decode(keying->opened.data).number -
				       (uint32_t)ring->highest_number);
	const uint64_t number = ring->highest_number + (uint64_t)leap;

	if (unlikely(leap <= -REPLAY_WINDOW || leap > MAX_LEAP))
		return &table->stats.drops_stale;
	if (unlikely(leap <= 0) && *word_of(ring, number) >> number % 64 & 1)
		return &table->stats.drops_duplicate;
	if (likely(number >> table->config.epoch_shift == ring->receiving.epoch)
		    ? !decrypt(table, &ring->receiving, packet, number)
		    : !decrypt_in_other_epoch(table, ring, packet, number))
		return &table->stats.drops_damaged;
	keying->opened_number = number;
	keying->has_opened = true;
	return NULL;
}

void wf_keyring_accept(struct wf_flow_table *table, const struct wf_flow *flow)
{
	struct wf_keyring *ring = wf_keyring_of(table, flow);
	const uint64_t number = table->keying->opened_number;

	for (uint64_t word = ring->highest_number / 64; word < number / 64; word++)
		*word_of(ring, (word + 1) * 64) = 0;
	ring->highest_number = WF_MAX(ring->highest_number, number);
	*word_of(ring, number) |= UINT64_C(1) << number % 64;
	table->keying->has_opened = false;
}
