/* SPDX-License-Identifier: BSD-3-Clause */

/* The end that begins a meeting: to connect a flow, or to learn whether its peer has lost one. */
#include "flow/meeting.h"

#define FIRST_RETRY_NS WF_MS

static bool is_wanted(const struct wf_meeting *meeting)
{
	const struct wf_flow *flow = meeting->flow;

	if (meeting->stage == WF_MEETING_CLOSED || flow->nonce != meeting->flow_nonce)
		return false;
	if (meeting->role == WF_MEETING_CALLER)
		return flow->state == WF_FLOW_CONNECTING;
	return flow->state == WF_FLOW_ESTABLISHED && flow->rx_number == meeting->heard_number;
}

struct wf_meeting *wf_caller_find(const struct wf_flow_table *table, const struct wf_flow *flow)
{
	for (struct wf_meeting *meeting = wf_meeting_first(table); meeting != NULL;
	     meeting = wf_meeting_next(meeting))
		if (meeting->role != WF_MEETING_ANSWERER && meeting->flow == flow &&
		    is_wanted(meeting))
			return meeting;
	return NULL;
}

static struct wf_meeting *open_for(struct wf_flow_table *table, struct wf_flow *flow,
				   enum wf_meeting_role role, const struct wf_handshake *offer)
{
	struct wf_meeting *meeting = wf_meeting_open(table, role, &flow->address);

	if (meeting != NULL) {
		meeting->offer = *offer;
		meeting->flow = flow;
		meeting->flow_nonce = flow->nonce;
		meeting->heard_number = flow->rx_number;
	}
	return meeting;
}

static void transmit(struct wf_flow_table *table, struct wf_meeting *meeting)
{
	static const uint8_t types[] = {
		[WF_MEETING_GREETING] = WF_PACKET_HELLO,
		[WF_MEETING_OPENING] = WF_PACKET_JOIN,
		[WF_MEETING_CONCLUDING] = WF_PACKET_PROOF,
	};
	const struct wf_exchange *exchange = &meeting->exchange;
	const uint64_t wait_ns = FIRST_RETRY_NS << meeting->tries;

	meeting->offer.type = types[meeting->stage];
	wf_handshake_send(table, &meeting->address, &meeting->offer, exchange->flight,
			  meeting->stage == WF_MEETING_GREETING ? 0 : exchange->flight_bytes);
	meeting->tries += wait_ns < wf_visit_period_ns(table);
	wf_meeting_due_in(table, meeting, WF_MIN(wait_ns, wf_visit_period_ns(table)));
}

static void fail(struct wf_flow_table *table, struct wf_meeting *meeting, enum wf_cause cause)
{
	wf_flow_fail(table, meeting->flow, cause);
	wf_meeting_close(table, meeting);
}

/* The answer may be forged, and the peer only paused. So it ends nothing, but is remembered. */
static void suspect(struct wf_flow_table *table, struct wf_meeting *meeting, enum wf_cause cause)
{
	struct wf_keyring *ring = wf_keyring_of(table, meeting->flow);

	ring->suspicion = (uint8_t)cause;
	ring->suspected_number = meeting->heard_number;
	wf_meeting_close(table, meeting);
}

enum wf_cause wf_caller_suspicion(const struct wf_flow_table *table, const struct wf_flow *flow)
{
	if (table->keying == NULL)
		return WF_CAUSE_NONE;

	const struct wf_keyring *ring = wf_keyring_of(table, flow);

	return ring->suspected_number == flow->rx_number ? ring->suspicion : WF_CAUSE_NONE;
}

/* A new nonce disowns the answers to the attempt before. The pause keeps the pace this end's. */
static void start_over(struct wf_flow_table *table, struct wf_meeting *meeting)
{
	meeting->stage = WF_MEETING_GREETING;
	meeting->offer.nonce = wf_flow_new_nonce(table);
	meeting->offer.cookie = 0;
	if (meeting->role == WF_MEETING_CALLER)
		meeting->flow->nonce = meeting->flow_nonce = meeting->offer.nonce;
	wf_meeting_due_in(table, meeting, FIRST_RETRY_NS);
}

void wf_caller_doubt(struct wf_flow_table *table, struct wf_flow *flow)
{
	if (wf_caller_find(table, flow) != NULL)
		return;

	const struct wf_handshake offer = {
		.flow_id = flow->remote_id,
		.nonce = wf_flow_new_nonce(table),
		.echo = flow->remote_nonce,
	};
	struct wf_meeting *meeting = open_for(table, flow, WF_MEETING_DOUBTER, &offer);

	if (meeting != NULL)
		transmit(table, meeting);
}

/* No NAT lies between a context and its own address, so there the two views must agree. */
static bool is_reflected(const struct wf_flow_table *table, const struct wf_meeting *meeting,
			 const struct wf_handshake *cookie)
{
	return cookie->nonce == table->config.exchanger->context_nonce &&
	       cookie->view != wf_view_from_there(table, &meeting->address);
}

static void on_first_cookie(struct wf_flow_table *table, struct wf_meeting *meeting,
			    const struct wf_handshake *answer, const struct weft_rx_packet *packet)
{
	uint8_t call[WF_HANDSHAKE_BYTES];

	meeting->offer.cookie = answer->cookie;
	/* The terms include the cookie's fields, so one that lies about them fails in TLS. */
	if (meeting->role == WF_MEETING_DOUBTER &&
	    answer->view != wf_keyring_of(table, meeting->flow)->remote_view) {
		suspect(table, meeting, WF_CAUSE_PEER_RESET);
	} else if (is_reflected(table, meeting, answer)) {
		wf_count(&table->stats.drops_stale, 1);
		fail(table, meeting, WF_CAUSE_REFLECTED);
	} else {
		meeting->stage = WF_MEETING_OPENING;
		wf_handshake_write(table, &meeting->address, &meeting->offer, call);
		wf_meeting_bind(meeting, call, packet->data);
		wf_meeting_submit(table, meeting, WF_EXCHANGE_CALL, NULL);
	}
}

/* Under other terms than the first's, as after a restart, TLS would fail as if for a wrong key. */
static void on_later_cookie(struct wf_flow_table *table, struct wf_meeting *meeting,
			    const struct wf_handshake *answer, const struct weft_rx_packet *packet)
{
	uint8_t terms[WF_HANDSHAKE_BYTES];

	wf_handshake_terms(terms, packet->data);
	if (memcmp(terms, meeting->exchange.terms + WF_HANDSHAKE_BYTES, sizeof(terms)) == 0)
		meeting->offer.cookie = answer->cookie;
	else
		start_over(table, meeting);
}

static bool on_decline(struct wf_flow_table *table, struct wf_meeting *meeting, enum wf_cause cause)
{
	const bool tries_next_key = cause == WF_CAUSE_WRONG_KEY && meeting->exchange.has_next_key;

	if (meeting->stage != WF_MEETING_GREETING && (tries_next_key || cause == WF_CAUSE_WAIT)) {
		meeting->exchange.key_index += tries_next_key;
		start_over(table, meeting);
	} else if (meeting->role == WF_MEETING_DOUBTER && wf_cause_concerns_keys(cause)) {
		suspect(table, meeting, cause);
	} else {
		return false;
	}
	return true;
}

static bool on_welcome(struct wf_flow_table *table, struct wf_meeting *meeting,
		       const struct wf_handshake *answer, const struct weft_rx_packet *packet)
{
	struct wf_flow *flow = meeting->flow;

	wf_keyring_start(table, flow, &meeting->exchange.sending, &meeting->exchange.receiving,
			 answer->view);
	if (!wf_keyring_trusts_welcome(table, flow, packet))
		return false;
	wf_handshake_establish(table, flow, answer);
	wf_meetings_settle(table, &flow->address);
	return true;
}

bool wf_caller_hear(struct wf_flow_table *table, struct wf_flow *flow,
		    const struct wf_handshake *answer, const struct weft_rx_packet *packet)
{
	struct wf_meeting *meeting = wf_caller_find(table, flow);

	/* If there is no room, the flow goes on sending its HELLO. */
	if (meeting == NULL && flow->state == WF_FLOW_CONNECTING && answer->echo == flow->nonce &&
	    answer->type == WF_PACKET_COOKIE)
		meeting = open_for(table, flow, WF_MEETING_CALLER,
				   &(struct wf_handshake){.flow_id = wf_flow_id(table, flow),
							  .nonce = flow->nonce});
	if (meeting == NULL || answer->echo != meeting->offer.nonce || meeting->has_task)
		return false;
	if (answer->type == WF_PACKET_COOKIE) {
		if (meeting->stage == WF_MEETING_GREETING)
			on_first_cookie(table, meeting, answer, packet);
		else
			on_later_cookie(table, meeting, answer, packet);
		return true;
	}
	if (answer->type == WF_PACKET_DECLINE)
		return on_decline(table, meeting, answer->cause);
	if (meeting->stage == WF_MEETING_CONCLUDING)
		return answer->type == WF_PACKET_WELCOME &&
		       on_welcome(table, meeting, answer, packet);
	if (meeting->stage != WF_MEETING_OPENING || answer->type != WF_PACKET_CHALLENGE)
		return false;
	meeting->stage = WF_MEETING_CONCLUDING;
	wf_meeting_submit(table, meeting, WF_EXCHANGE_CONCLUDE, packet);
	return true;
}

void wf_caller_tend(struct wf_flow_table *table, struct wf_meeting *meeting, bool has_result)
{
	if (has_result)
		meeting->tries = 0;
	if (!is_wanted(meeting)) {
		wf_meeting_close(table, meeting);
	} else if (has_result && !meeting->exchange.succeeded) {
		start_over(table, meeting);
	} else if (meeting->role == WF_MEETING_DOUBTER && meeting->stage == WF_MEETING_CONCLUDING) {
		fail(table, meeting, WF_CAUSE_PEER_RESET);
	} else {
		transmit(table, meeting);
	}
}
