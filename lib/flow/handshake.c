/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * How the two ends agree that a flow begins, or that it ends.
 *
 *   HELLO ->    <- COOKIE    JOIN ->    <- WELCOME
 *
 * The answering end spends no memory before a JOIN returns its cookie. The cookie also covers the
 * flow that the JOIN would replace, so an old JOIN can't end a live flow. With a key, a meeting
 * (meeting.h) comes between the cookie and the flow.
 */
#include <float.h>

#include "flow/meeting.h"
#include "transform/seal.h"

/* A cookie is good for the rest of its period, and the next. */
#define COOKIE_PERIOD_NS (4 * WF_SECOND)

/* Precision tells the formats apart, and as they travel unchanged, byte order matters too. */
enum {
	LONG_DOUBLE_FORMAT =
		(LDBL_MANT_DIG + sizeof(long double)) % 128 | (BYTE_ORDER == BIG_ENDIAN) << 7
};

static uint64_t cookie_for(const struct wf_flow_table *table, const struct weft_address *from,
			   const struct wf_handshake *offer, const struct wf_flow *flow,
			   uint64_t age)
{
	const uint64_t words[3] = {
		offer->nonce,
		flow != NULL ? flow->nonce : 0,
		table->now_ns / COOKIE_PERIOD_NS - age,
	};

	return wf_flow_hash(table, from, words) | 1;
}

/* It depends on both nonces, so no packet of another pairing of the two ends carries it. */
static uint32_t tag_for(uint64_t sender_nonce, uint64_t receiver_nonce)
{
	const struct wf_secret both = {{sender_nonce, receiver_nonce}};

	return (uint32_t)wf_siphash(&both, NULL, 0);
}

void wf_handshake_write(const struct wf_flow_table *table, const struct weft_address *to,
			const struct wf_handshake *handshake, uint8_t packet[WF_HANDSHAKE_BYTES])
{
	const struct wf_flow_config *config = &table->config;
	struct wf_handshake whole = *handshake;

	whole.min_version = WF_VERSION;
	whole.max_version = WF_VERSION;
	whole.long_double = LONG_DOUBLE_FORMAT;
	whole.features = (config->crc_optional ? WF_FEATURE_NO_CRC : 0) |
			 (table->keying != NULL ? WF_FEATURE_KEYED : 0);
	whole.packet_bytes = (uint16_t)config->packet_bytes;
	/* The bitmap of held packets starts on a word, so it covers one word less than its size. */
	whole.span_packets = (uint16_t)WF_MIN(config->max_held_packets / 2, WF_MAX_SPAN - 64);
	whole.queue_packets = config->queue_packets;
	whole.queue_bytes = config->queue_bytes;
	whole.batching_ns = config->batching_ns;
	whole.view = table->keying != NULL ? wf_view_from_here(table, to) : 0;
	wf_handshake_encode(packet, &whole);
}

void wf_handshake_send(struct wf_flow_table *table, const struct weft_address *to,
		       const struct wf_handshake *handshake, const uint8_t *body,
		       uint32_t body_bytes)
{
	const struct weft_tx_packet *packet =
		wf_outbox_compose(&table->outbox, to, WF_HANDSHAKE_BYTES + body_bytes);

	if (packet == NULL)
		return;
	wf_handshake_write(table, to, handshake, packet->data);
	wf_copy(packet->data + WF_HANDSHAKE_BYTES, body, body_bytes);
	wf_seal(packet);
}

void wf_handshake_transmit(struct wf_flow_table *table, struct wf_traffic *traffic)
{
	struct wf_flow *flow = traffic->flow;

	if (flow->state == WF_FLOW_LEAVING)
		wf_flow_signal(table, flow, WF_PACKET_GOODBYE, 0, NULL, 0);
	else if (table->keying == NULL || wf_caller_find(table, flow) == NULL)
		wf_handshake_send(
			table, &flow->address,
			&(struct wf_handshake){
				.type = traffic->cookie != 0 ? WF_PACKET_JOIN : WF_PACKET_HELLO,
				.flow_id = wf_flow_id(table, flow),
				.nonce = flow->nonce,
				.cookie = traffic->cookie,
			},
			NULL, 0);
	traffic->backoff += traffic->backoff < UINT8_MAX;
	traffic->sent_ns = table->now_ns;
	wf_timer_by(table, traffic,
		    table->now_ns + wf_retry_after_ns(table, traffic, traffic->backoff));
}

static void start_exchange(struct wf_flow_table *table, struct wf_traffic *traffic)
{
	traffic->duties = WF_DUTY_HANDSHAKE;
	traffic->backoff = 0;
	wf_flow_enqueue(traffic, &table->active);
}

struct wf_flow *wf_flow_connect(struct wf_flow_table *table, const struct weft_address *address)
{
	struct wf_flow *flow = wf_flow_find(table, address);

	if (flow == NULL) {
		flow = wf_flow_create(table, address);
		if (flow != NULL)
			start_exchange(table, flow->traffic);
	}
	return flow;
}

void wf_flow_leave_all(struct wf_flow_table *table)
{
	table->leaving = true;
	for (uint32_t id = 1; id <= table->flow_pool.touched; id++) {
		struct wf_flow *flow = &table->flows[id];

		if (flow->state == WF_FLOW_CONNECTING) {
			wf_flow_fail(table, flow, WF_CAUSE_CLOSED);
		} else if (flow->state == WF_FLOW_ESTABLISHED) {
			flow->state = WF_FLOW_LEAVING;
			start_exchange(table, flow->traffic ?: wf_flow_wake(table, flow));
		}
	}
}

void wf_handshake_establish(struct wf_flow_table *table, struct wf_flow *flow,
			    const struct wf_handshake *offer)
{
	const struct wf_flow_config *config = &table->config;
	struct wf_traffic *traffic = flow->traffic;

	flow->state = WF_FLOW_ESTABLISHED;
	flow->heard_ns = table->now_ns;
	flow->remote_id = offer->flow_id;
	flow->remote_nonce = offer->nonce;
	flow->tx_tag = tag_for(flow->nonce, offer->nonce);
	flow->rx_tag = tag_for(offer->nonce, flow->nonce);
	flow->checksummed = table->keying != NULL || !config->crc_optional ||
			    !(offer->features & WF_FEATURE_NO_CRC);
	flow->foreign_long_double = offer->long_double != LONG_DOUBLE_FORMAT;
	flow->max_packet_bytes = (uint16_t)WF_MIN(config->packet_bytes, offer->packet_bytes & ~7U);
	flow->span_packets = (uint16_t)WF_MIN(offer->span_packets, WF_MAX_SPAN - 64);
	flow->offered_queue_packets = (uint16_t)WF_MIN(offer->queue_packets, WF_MAX_SPAN);
	flow->offered_queue_bytes = offer->queue_bytes;
	wf_path_set_size(flow, flow->packet_bytes);
	flow->batching_ns =
		WF_MAX(config->batching_ns, WF_MIN(offer->batching_ns, 10 * (uint32_t)WF_MS));

	traffic->duties = 0;
	traffic->backoff = 0;
	wf_congestion_start(&traffic->congestion, flow->packet_bytes, flow->batching_ns,
			    flow->base_ns);
	wf_path_search(table, traffic);
	wf_flow_activate(table, traffic);
}

void wf_handshake_decline(struct wf_flow_table *table, const struct weft_address *to,
			  const struct wf_handshake *offer, enum wf_cause cause)
{
	wf_count(&table->stats.key_refusals, wf_cause_concerns_keys(cause));
	wf_handshake_send(table, to,
			  &(struct wf_handshake){
				  .type = WF_PACKET_DECLINE,
				  .cause = (uint8_t)cause,
				  .echo = offer->nonce,
			  },
			  NULL, 0);
}

struct wf_flow *wf_handshake_admit(struct wf_flow_table *table, struct wf_flow *flow,
				   const struct weft_address *from,
				   const struct wf_handshake *offer)
{
	const bool replaces = flow != NULL;

	/* If both ends start at once, each takes the other's JOIN for its answer. */
	if (flow == NULL || flow->state != WF_FLOW_CONNECTING) {
		if (flow != NULL)
			wf_flow_fail(table, flow, WF_CAUSE_PEER_RESET);
		flow = wf_flow_create(table, from);
	}
	if (flow != NULL) {
		wf_handshake_establish(table, flow, offer);
	} else if (!replaces) {
		/* A flow that it replaces makes room before the peer tries again. */
		wf_count(&table->stats.drops_no_room, 1);
		wf_handshake_decline(table, from, offer, WF_CAUSE_PEER_MAX_PEERS);
	}
	return flow;
}

struct wf_handshake wf_handshake_welcome_of(const struct wf_flow_table *table,
					    const struct wf_flow *flow)
{
	return (struct wf_handshake){
		.type = WF_PACKET_WELCOME,
		.flow_id = wf_flow_id(table, flow),
		.nonce = flow->nonce,
		.echo = flow->remote_nonce,
	};
}

void wf_handshake_welcome(struct wf_flow_table *table, const struct wf_flow *flow)
{
	const struct wf_handshake welcome = wf_handshake_welcome_of(table, flow);

	if (table->keying != NULL)
		wf_handshake_send(table, &flow->address, &welcome,
				  wf_keyring_of(table, flow)->welcome_tag, WF_GCM_TAG_BYTES);
	else
		wf_handshake_send(table, &flow->address, &welcome, NULL, 0);
}

struct wf_handshake wf_handshake_cookie_of(const struct wf_flow_table *table,
					   const struct wf_handshake *offer, uint64_t cookie)
{
	return (struct wf_handshake){
		.type = WF_PACKET_COOKIE,
		.nonce = table->keying != NULL ? table->config.exchanger->context_nonce : 0,
		.echo = offer->nonce,
		.cookie = cookie,
	};
}

/* Has the offer a good cookie? If not, its sender is given one. */
static bool check_cookie(struct wf_flow_table *table, const struct wf_flow *flow,
			 const struct weft_address *from, const struct wf_handshake *offer)
{
	const bool joins = offer->type != WF_PACKET_HELLO;
	const uint64_t cookie = cookie_for(table, from, offer, flow, 0);

	if (joins &&
	    (offer->cookie == cookie || offer->cookie == cookie_for(table, from, offer, flow, 1)))
		return true;

	const struct wf_handshake answer = wf_handshake_cookie_of(table, offer, cookie);

	wf_count(&table->stats.drops_stale, joins);
	wf_handshake_send(table, from, &answer, NULL, 0);
	return false;
}

/* A HELLO, a JOIN or a PROOF. */
static void on_offer(struct wf_flow_table *table, struct wf_flow *flow,
		     const struct weft_address *from, const struct wf_handshake *offer,
		     const struct weft_rx_packet *packet)
{
	const bool repeats = offer->type != WF_PACKET_HELLO && flow != NULL &&
			     flow->state == WF_FLOW_ESTABLISHED &&
			     flow->remote_nonce == offer->nonce;

	if (table->leaving) {
		wf_handshake_decline(table, from, offer, WF_CAUSE_NOT_LISTENING);
	} else if (repeats) {
		wf_handshake_welcome(table, flow);
	} else if (table->keying != NULL) {
		if (!wf_answerer_dispels(table, offer) && check_cookie(table, flow, from, offer))
			wf_answerer_hear(table, flow, from, offer, packet);
	} else if (check_cookie(table, flow, from, offer)) {
		flow = wf_handshake_admit(table, flow, from, offer);
		if (flow != NULL)
			wf_handshake_welcome(table, flow);
	}
}

static bool answers(const struct wf_flow *flow, const struct wf_handshake *answer)
{
	return flow != NULL && flow->state == WF_FLOW_CONNECTING && answer->echo == flow->nonce;
}

/* When many flows start together, their first cookie is their last sight of empty queues. */
static void time_cookie(const struct wf_flow_table *table, const struct wf_traffic *traffic)
{
	if (traffic->cookie == 0 && traffic->flow->base_ns == 0 && traffic->backoff == 1 &&
	    traffic->sent_ns != table->false_ns && !table->now_is_old)
		traffic->flow->base_ns = (uint32_t)(table->now_ns - traffic->sent_ns);
}

static void on_cookie(struct wf_flow_table *table, struct wf_traffic *traffic, uint64_t cookie)
{
	const bool first = traffic->cookie == 0;

	/* A later one waits for the retry, or a peer that likes no cookie would set the pace. */
	traffic->cookie = cookie;
	if (first)
		start_exchange(table, traffic);
}

static bool is_offer(const struct wf_handshake *handshake)
{
	return handshake->type == WF_PACKET_HELLO || handshake->type == WF_PACKET_JOIN ||
	       handshake->type == WF_PACKET_PROOF;
}

/* Why the two ends can't talk, in the words of the end that connects. */
static enum wf_cause find_mismatch(const struct wf_flow_table *table,
				   const struct wf_handshake *handshake)
{
	const bool peer_is_keyed = handshake->features & WF_FEATURE_KEYED;

	if (handshake->min_version > WF_VERSION || handshake->max_version < WF_VERSION)
		return WF_CAUSE_VERSION;
	if (peer_is_keyed == (table->keying != NULL))
		return WF_CAUSE_NONE;
	return peer_is_keyed == is_offer(handshake) ? WF_CAUSE_PEER_LACKS_KEY : WF_CAUSE_NEEDS_KEY;
}

static void on_decline(struct wf_flow_table *table, struct wf_flow *flow, enum wf_cause cause)
{
	const bool known = wf_cause_concerns_keys(cause) ||
			   (cause >= WF_CAUSE_NOT_LISTENING && cause <= WF_CAUSE_VERSION);

	wf_flow_fail(table, flow, known ? cause : WF_CAUSE_PROTOCOL);
}

/* A packet that answers a flow that is connecting, and that agrees with it. */
static void on_answer(struct wf_flow_table *table, struct wf_flow *flow,
		      const struct wf_handshake *answer, const struct weft_rx_packet *packet)
{
	const bool is_keyed = table->keying != NULL;

	if (answer->type == WF_PACKET_COOKIE)
		time_cookie(table, flow->traffic);
	if (is_keyed && wf_caller_hear(table, flow, answer, packet))
		return;
	if (answer->type == WF_PACKET_DECLINE && !(is_keyed && answer->cause == WF_CAUSE_WAIT))
		on_decline(table, flow, answer->cause);
	else if (!is_keyed && answer->type == WF_PACKET_COOKIE)
		on_cookie(table, flow->traffic, answer->cookie);
	else if (!is_keyed && answer->type == WF_PACKET_WELCOME)
		wf_handshake_establish(table, flow, answer);
	else
		wf_count(&table->stats.drops_stale, 1);
}

void wf_handshake_receive(struct wf_flow_table *table, struct wf_flow *flow,
			  const struct weft_address *from, const struct weft_rx_packet *packet)
{
	const struct wf_handshake handshake = wf_handshake_decode(packet->data);
	const enum wf_cause mismatch = find_mismatch(table, &handshake);
	const bool offers = is_offer(&handshake);

	if (!offers && !answers(flow, &handshake)) {
		/* It may yet answer a doubt. */
		if (table->keying == NULL || flow == NULL || flow->state != WF_FLOW_ESTABLISHED ||
		    !wf_caller_hear(table, flow, &handshake, packet))
			wf_count(&table->stats.drops_stale, 1);
	} else if (mismatch != WF_CAUSE_NONE) {
		if (offers)
			wf_handshake_decline(table, from, &handshake, mismatch);
		else
			wf_flow_fail(table, flow, mismatch);
	} else if (handshake.type != WF_PACKET_DECLINE &&
		   (handshake.packet_bytes < WEFT_MIN_PACKET_BYTES || handshake.span_packets == 0 ||
		    handshake.queue_packets == 0)) {
		wf_count(&table->stats.drops_malformed, 1);
	} else if (offers) {
		on_offer(table, flow, from, &handshake, packet);
	} else {
		on_answer(table, flow, &handshake, packet);
	}
}

void wf_handshake_reset(struct wf_flow_table *table, const struct weft_address *to,
			const struct wf_header *header)
{
	const struct weft_tx_packet *packet =
		wf_outbox_compose(&table->outbox, to, WF_HEADER_BYTES);

	if (packet == NULL)
		return;
	wf_header_encode(packet->data, &(struct wf_header){
					       .type = WF_PACKET_RESET,
					       .flow_id = header->flow_id,
					       .tag = header->tag,
				       });
	wf_seal(packet);
}

void wf_flow_cut(struct wf_flow_table *table, struct wf_flow *flow)
{
	/* A keyed peer believes only what is sealed. */
	if (flow->state == WF_FLOW_ESTABLISHED && table->keying != NULL)
		wf_flow_signal(table, flow, WF_PACKET_GOODBYE, 0, NULL, 0);
	else if (flow->state == WF_FLOW_ESTABLISHED)
		wf_handshake_reset(table, &flow->address,
				   &(struct wf_header){.flow_id = wf_flow_id(table, flow),
						       .tag = flow->rx_tag});
	wf_flow_fail(table, flow, WF_CAUSE_DISCONNECTED);
}
