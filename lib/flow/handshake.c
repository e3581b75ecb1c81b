/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * How flows begin and end, and the packets that belong to none.
 *
 *   HELLO ->    <- COOKIE    JOIN ->    <- WELCOME
 *
 * The answering end spends no memory before a JOIN returns its cookie. The cookie also covers the
 * flow that the JOIN would replace, so an old JOIN can't end a live flow.
 */
#include <float.h>

#include "flow/internal.h"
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

/* Add this end's offer to a handshake packet, and send it. */
static void send_handshake(struct wf_flow_table *table, const struct weft_address *to,
			   const struct wf_flow *flow, struct wf_handshake handshake)
{
	const struct wf_flow_config *config = &table->config;
	const struct weft_tx_packet *packet =
		wf_outbox_compose(&table->outbox, to, WF_HANDSHAKE_BYTES);

	if (packet == NULL)
		return;
	if (flow != NULL) {
		handshake.flow_id = wf_flow_id(table, flow);
		handshake.nonce = flow->nonce;
	}
	handshake.min_version = WF_VERSION;
	handshake.max_version = WF_VERSION;
	handshake.long_double = LONG_DOUBLE_FORMAT;
	handshake.features = config->crc_optional ? WF_FEATURE_NO_CRC : 0;
	handshake.packet_bytes = (uint16_t)config->packet_bytes;
	/* The bitmap of held packets starts on a word, so it covers one word less than its size. */
	handshake.span_packets = (uint16_t)WF_MIN(config->max_held_packets / 2, WF_MAX_SPAN - 64);
	handshake.queue_packets = config->queue_packets;
	handshake.queue_bytes = config->queue_bytes;
	handshake.batching_ns = config->batching_ns;
	wf_handshake_encode(packet->data, &handshake);
	wf_seal(packet);
}

void wf_handshake_transmit(struct wf_flow_table *table, struct wf_traffic *traffic)
{
	struct wf_flow *flow = traffic->flow;

	if (flow->state == WF_FLOW_LEAVING)
		wf_flow_signal(table, flow, WF_PACKET_GOODBYE, 0, NULL, 0);
	else
		send_handshake(
			table, &flow->address, flow,
			(struct wf_handshake){
				.type = traffic->cookie != 0 ? WF_PACKET_JOIN : WF_PACKET_HELLO,
				.cookie = traffic->cookie,
			});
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

static void establish(struct wf_flow_table *table, struct wf_flow *flow,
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
	flow->checksummed = !config->crc_optional || !(offer->features & WF_FEATURE_NO_CRC);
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

static void decline(struct wf_flow_table *table, const struct weft_address *to,
		    const struct wf_handshake *offer, enum wf_cause cause)
{
	send_handshake(table, to, NULL,
		       (struct wf_handshake){
			       .type = WF_PACKET_DECLINE,
			       .cause = (uint8_t)cause,
			       .echo = offer->nonce,
		       });
}

/* A JOIN with a good cookie. Returns the flow that it has led to, or NULL if there is no room. */
static struct wf_flow *admit(struct wf_flow_table *table, struct wf_flow *flow,
			     const struct weft_address *from, const struct wf_handshake *offer)
{
	/* If both ends start at once, each takes the other's JOIN for its answer. */
	if (flow == NULL || flow->state != WF_FLOW_CONNECTING) {
		if (flow != NULL)
			wf_flow_fail(table, flow, WF_CAUSE_PEER_RESET);
		flow = wf_flow_create(table, from);
	}
	if (flow != NULL)
		establish(table, flow, offer);
	return flow;
}

/* A HELLO or a JOIN. */
static void on_offer(struct wf_flow_table *table, struct wf_flow *flow,
		     const struct weft_address *from, const struct wf_handshake *offer)
{
	const bool joins = offer->type == WF_PACKET_JOIN;
	const bool repeats = flow != NULL && flow->state == WF_FLOW_ESTABLISHED &&
			     flow->remote_nonce == offer->nonce;

	if (table->leaving) {
		decline(table, from, offer, WF_CAUSE_NOT_LISTENING);
		return;
	}
	if (!joins || !repeats) {
		const uint64_t cookie = cookie_for(table, from, offer, flow, 0);

		if (!joins || (offer->cookie != cookie &&
			       offer->cookie != cookie_for(table, from, offer, flow, 1))) {
			wf_count(&table->stats.drops_stale, joins);
			send_handshake(table, from, NULL,
				       (struct wf_handshake){
					       .type = WF_PACKET_COOKIE,
					       .echo = offer->nonce,
					       .cookie = cookie,
				       });
			return;
		}
		const bool replaces = flow != NULL;

		flow = admit(table, flow, from, offer);
		/* The flow that it replaces makes room before the peer tries again. */
		if (flow == NULL && !replaces) {
			wf_count(&table->stats.drops_no_room, 1);
			decline(table, from, offer, WF_CAUSE_PEER_MAX_PEERS);
		}
	}
	if (flow != NULL)
		send_handshake(
			table, from, flow,
			(struct wf_handshake){.type = WF_PACKET_WELCOME, .echo = offer->nonce});
}

static bool answers(const struct wf_flow *flow, const struct wf_handshake *answer)
{
	return flow != NULL && flow->state == WF_FLOW_CONNECTING && answer->echo == flow->nonce;
}

static void on_cookie(struct wf_flow_table *table, struct wf_traffic *traffic, uint64_t cookie)
{
	const bool first = traffic->cookie == 0;

	/* A later one waits for the retry, or a peer that likes no cookie would set the pace. */
	traffic->cookie = cookie;
	/* When many flows start together, this is their last sight of empty queues. */
	if (first && traffic->backoff == 1 && traffic->sent_ns != table->false_ns &&
	    !table->now_is_old)
		traffic->flow->base_ns = (uint32_t)(table->now_ns - traffic->sent_ns);
	if (first)
		start_exchange(table, traffic);
}

static void on_handshake(struct wf_flow_table *table, struct wf_flow *flow,
			 const struct weft_address *from, const struct wf_handshake *handshake)
{
	const bool offers = handshake->type == WF_PACKET_HELLO || handshake->type == WF_PACKET_JOIN;

	if (!offers && !answers(flow, handshake)) {
		wf_count(&table->stats.drops_stale, 1);
	} else if (handshake->min_version > WF_VERSION || handshake->max_version < WF_VERSION) {
		if (offers)
			decline(table, from, handshake, WF_CAUSE_VERSION);
		else
			wf_flow_fail(table, flow, WF_CAUSE_VERSION);
	} else if (handshake->type == WF_PACKET_DECLINE) {
		const bool known = handshake->cause >= WF_CAUSE_NOT_LISTENING &&
				   handshake->cause <= WF_CAUSE_VERSION;

		wf_flow_fail(table, flow, known ? handshake->cause : WF_CAUSE_PROTOCOL);
	} else if (handshake->packet_bytes < WEFT_MIN_PACKET_BYTES ||
		   handshake->span_packets == 0 || handshake->queue_packets == 0) {
		wf_count(&table->stats.drops_malformed, 1);
	} else if (offers) {
		on_offer(table, flow, from, handshake);
	} else if (handshake->type == WF_PACKET_COOKIE) {
		on_cookie(table, flow->traffic, handshake->cookie);
	} else {
		establish(table, flow, handshake);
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
	if (flow->state == WF_FLOW_ESTABLISHED)
		wf_handshake_reset(table, &flow->address,
				   &(struct wf_header){.flow_id = wf_flow_id(table, flow),
						       .tag = flow->rx_tag});
	wf_flow_fail(table, flow, WF_CAUSE_DISCONNECTED);
}

/* Does this header repeat what the flow puts in its own, which nobody off the path can guess? */
static bool quotes(const struct wf_flow *flow, const struct wf_header *header)
{
	return flow != NULL && flow->state != WF_FLOW_CONNECTING &&
	       header->flow_id == flow->remote_id && header->tag == flow->tx_tag;
}

/* One of this end's packets has come back, perhaps cut short, from a port that is closed. */
static void on_bounce(struct wf_flow_table *table, struct wf_flow *flow,
		      const struct weft_rx_packet *packet)
{
	uint8_t start[WF_HANDSHAKE_BYTES] = {0};

	memcpy(start, packet->data, WF_MIN(packet->length_bytes, sizeof(start)));

	const struct wf_header header = wf_header_decode(start);

	if (header.type < WF_PACKET_HELLO && quotes(flow, &header))
		wf_flow_fail(table, flow, WF_CAUSE_PEER_GONE);
	else if (flow != NULL && flow->state == WF_FLOW_CONNECTING &&
		 wf_handshake_decode(start).nonce == flow->nonce)
		wf_flow_fail(table, flow, WF_CAUSE_PORT_CLOSED);
}

/* A packet of a flow that this end doesn't have, or not yet, or not for much longer. */
static void on_orphan(struct wf_flow_table *table, struct wf_flow *flow,
		      const struct weft_address *from, const struct wf_header *header)
{
	const bool same_id = flow != NULL && header->flow_id == wf_flow_id(table, flow);

	wf_count(&table->stats.drops_stale, 1);
	/* It may have overtaken the WELCOME. */
	if (same_id && flow->state == WF_FLOW_CONNECTING)
		return;
	/* A reset could overtake the goodbye, and with it the last acknowledgement. */
	if (same_id && flow->state == WF_FLOW_LEAVING && header->type != WF_PACKET_GOODBYE)
		return;
	wf_handshake_reset(table, from, header);
}

void wf_flow_receive_stray(struct wf_flow_table *table, const struct weft_rx_packet *packet,
			   const struct weft_address *from)
{
	struct wf_flow *flow = wf_flow_find(table, from);

	if (packet->flags & WEFT_PACKET_BOUNCED) {
		on_bounce(table, flow, packet);
		return;
	}
	if (packet->length_bytes < WF_HEADER_BYTES) {
		wf_count(&table->stats.drops_malformed, 1);
		return;
	}

	const struct wf_header header = wf_header_decode(packet->data);
	const bool may_lack_crc = header.type < WF_PACKET_HELLO && table->config.crc_optional &&
				  wf_load32(packet->data) == 0;

	if (!may_lack_crc && !wf_seal_holds(packet)) {
		wf_count(&table->stats.drops_damaged, 1);
	} else if (header.type < WF_PACKET_HELLO) {
		on_orphan(table, flow, from, &header);
	} else if (header.type == WF_PACKET_RESET) {
		if (quotes(flow, &header))
			wf_flow_fail(table, flow, WF_CAUSE_PEER_RESET);
		else
			wf_count(&table->stats.drops_stale, 1);
	} else if (header.type < WF_PACKET_RESET && packet->length_bytes >= WF_HANDSHAKE_BYTES) {
		const struct wf_handshake handshake = wf_handshake_decode(packet->data);

		on_handshake(table, flow, from, &handshake);
	} else {
		wf_count(&table->stats.drops_malformed, 1);
	}
}
