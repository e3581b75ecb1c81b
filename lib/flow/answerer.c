/* SPDX-License-Identifier: BSD-3-Clause */

/* The end that answers a meeting, and admits its caller once that has proved to have a key. */
#include "flow/meeting.h"

/* When every place is taken, a meeting keeps its own for only this part of the timeout. */
enum {
	CROWDED_SHARE = 16
};

/*
 * Anybody can send doubts, and each answer uses up a number. This many in a timeout stay far short
 * of the leap that a peer accepts, even if it was paused and missed them all.
 */
enum {
	MAX_DISPELS = 1 << 16
};

static bool is_doubt(const struct wf_handshake *offer)
{
	return offer->echo != 0;
}

static void show_life(struct wf_flow_table *table, struct wf_flow *flow)
{
	struct wf_keyring *ring = wf_keyring_of(table, flow);

	if (table->now_ns < ring->next_dispel_ns)
		return;
	ring->next_dispel_ns = table->now_ns + table->config.timeout_ns / MAX_DISPELS;
	wf_flow_send_ack(table, flow);
}

/* The flow is found by its id, so that relaying the doubt from another address gains nothing. */
bool wf_answerer_dispels(struct wf_flow_table *table, const struct wf_handshake *offer)
{
	if (!is_doubt(offer) || offer->flow_id > table->flow_pool.touched)
		return false;

	struct wf_flow *flow = &table->flows[offer->flow_id];

	if (flow->nonce != offer->echo)
		return false;
	if (flow->state == WF_FLOW_ESTABLISHED)
		show_life(table, flow);
	/* One that still waits for its WELCOME can't say so yet, but is not lost either. */
	return flow->state == WF_FLOW_ESTABLISHED || flow->state == WF_FLOW_CONNECTING;
}

/* If both ends call at once, the call with the higher nonce goes through. */
static bool has_precedence(const struct wf_flow *flow, const struct wf_handshake *offer)
{
	return flow != NULL && flow->state == WF_FLOW_CONNECTING && flow->nonce > offer->nonce &&
	       !is_doubt(offer);
}

static struct wf_meeting *find(const struct wf_flow_table *table, const struct weft_address *from,
			       uint64_t nonce)
{
	for (struct wf_meeting *meeting = wf_meeting_first(table); meeting != NULL;
	     meeting = wf_meeting_next(meeting))
		if (meeting->offer.nonce == nonce && meeting->role == WF_MEETING_ANSWERER &&
		    wf_meeting_is_with(meeting, from))
			return meeting;
	return NULL;
}

static void begin(struct wf_flow_table *table, const struct weft_address *from,
		  const struct wf_handshake *offer, const struct weft_rx_packet *packet)
{
	struct wf_meeting *meeting = wf_meeting_open(table, WF_MEETING_ANSWERER, from);
	const struct wf_handshake cookie = wf_handshake_cookie_of(table, offer, 0);
	uint8_t answer[WF_HANDSHAKE_BYTES];

	if (meeting == NULL) {
		wf_count(&table->stats.drops_no_room, 1);
		return;
	}
	meeting->stage = WF_MEETING_OPENING;
	meeting->offer = *offer;
	wf_handshake_write(table, from, &cookie, answer);
	wf_meeting_bind(meeting, packet->data, answer);
	wf_meeting_submit(table, meeting, WF_EXCHANGE_ANSWER, packet);
}

static void challenge(struct wf_flow_table *table, struct wf_meeting *meeting)
{
	wf_handshake_send(
		table, &meeting->address,
		&(struct wf_handshake){.type = WF_PACKET_CHALLENGE, .echo = meeting->offer.nonce},
		meeting->exchange.flight, meeting->exchange.flight_bytes);
	if (is_doubt(&meeting->offer))
		wf_meeting_close(table, meeting);
}

static void admit(struct wf_flow_table *table, struct wf_meeting *meeting)
{
	const struct wf_handshake *offer = &meeting->offer;
	const struct wf_exchange *exchange = &meeting->exchange;
	struct wf_flow *flow = wf_flow_find(table, &meeting->address);
	uint8_t welcome[WF_HANDSHAKE_BYTES];

	if (table->leaving || has_precedence(flow, offer)) {
		wf_meeting_close(table, meeting);
		return;
	}
	/*
	 * Anybody could relay another member's call from the peer's address. Until that is settled,
	 * or while there is no room, the caller's next PROOF leads here again.
	 */
	if (flow != NULL && flow->state == WF_FLOW_ESTABLISHED &&
	    offer->view != wf_keyring_of(table, flow)->remote_view) {
		wf_caller_doubt(table, flow);
		return;
	}
	flow = wf_handshake_admit(table, flow, &meeting->address, offer);
	if (flow == NULL)
		return;
	/* A flow from this engine to itself receives what it sends. */
	wf_keyring_start(table, flow, &exchange->sending,
			 flow->nonce == offer->nonce ? &exchange->sending : &exchange->receiving,
			 offer->view);

	const struct wf_handshake answer = wf_handshake_welcome_of(table, flow);

	wf_handshake_write(table, &flow->address, &answer, welcome);
	wf_keyring_sign_welcome(table, flow, welcome);
	wf_handshake_welcome(table, flow);
	wf_meetings_settle(table, &flow->address);
}

void wf_answerer_hear(struct wf_flow_table *table, const struct wf_flow *flow,
		      const struct weft_address *from, const struct wf_handshake *offer,
		      const struct weft_rx_packet *packet)
{
	struct wf_meeting *meeting = find(table, from, offer->nonce);
	const bool proves = offer->type == WF_PACKET_PROOF;

	if (has_precedence(flow, offer)) {
		wf_count(&table->stats.drops_stale, 1);
	} else if (meeting == NULL) {
		if (proves)
			wf_handshake_decline(table, from, offer, WF_CAUSE_WAIT);
		else
			begin(table, from, offer, packet);
	} else if (meeting->has_task) {
		wf_count(&table->stats.drops_duplicate, 1);
	} else if (meeting->stage == WF_MEETING_CONCLUDING) {
		admit(table, meeting);
	} else if (proves) {
		meeting->stage = WF_MEETING_CONCLUDING;
		wf_meeting_submit(table, meeting, WF_EXCHANGE_CONCLUDE, packet);
	} else {
		challenge(table, meeting);
	}
}

static bool has_expired(const struct wf_flow_table *table, const struct wf_meeting *meeting)
{
	const bool is_crowded = table->keying->answering == WF_MAX_MEETINGS;

	return table->now_ns - meeting->opened_ns >=
	       table->config.timeout_ns / (is_crowded ? CROWDED_SHARE : 1);
}

void wf_answerer_tend(struct wf_flow_table *table, struct wf_meeting *meeting, bool has_result)
{
	const bool opens = meeting->stage == WF_MEETING_OPENING;

	wf_meeting_due_in(table, meeting, wf_visit_period_ns(table));
	if (!has_result) {
		if (has_expired(table, meeting))
			wf_meeting_close(table, meeting);
	} else if (!meeting->exchange.succeeded) {
		/* A proof can fail because it answers an earlier meeting's challenge. */
		wf_handshake_decline(table, &meeting->address, &meeting->offer,
				     opens ? WF_CAUSE_WRONG_KEY : WF_CAUSE_WAIT);
		wf_meeting_close(table, meeting);
	} else if (opens) {
		challenge(table, meeting);
	} else {
		admit(table, meeting);
	}
}
