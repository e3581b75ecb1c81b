/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The handshake between ends that have a key. TLS's three flights ride in its packets:
 *
 *   HELLO ->  <- COOKIE   JOIN(1) ->  <- CHALLENGE(2)   PROOF(3) ->  <- WELCOME, signed
 *
 * All that precedes the proof lives in a meeting, so nothing unproven makes or replaces a flow.
 *
 * Anybody could forge a RESET, so it only raises a doubt: a meeting that names the flow, and that a
 * peer which still has the flow won't attend. There, a genuine CHALLENGE from an end with the
 * peer's view of the path proves the flow lost. Any other answer only names the cause, should the
 * flow then time out.
 */
#ifndef WF_MEETING_H
#define WF_MEETING_H

#include "flow/internal.h"
#include "flow/keying.h"

enum wf_meeting_role {
	WF_MEETING_CALLER,
	WF_MEETING_DOUBTER,
	WF_MEETING_ANSWERER,
};

enum wf_meeting_stage {
	WF_MEETING_GREETING,   /* It waits for a cookie. */
	WF_MEETING_OPENING,    /* This end has taken, or is making, the first flight. */
	WF_MEETING_CONCLUDING, /* It has taken the peer's last. */
	WF_MEETING_CLOSED,     /* It waits only to be freed. */
};

/* Its engine's, but for the exchange. */
struct wf_meeting {
	struct wf_link link;
	struct weft_address address;
	struct wf_handshake offer; /* The caller's, whichever end that is. */
	/* Unless it answers: the flow that it is for, as long as that has this nonce. */
	struct wf_flow *flow;
	uint64_t flow_nonce;
	uint64_t heard_number; /* A doubt ends once the flow's rx_number has passed this. */
	uint64_t opened_ns;
	uint64_t submitted_ns;
	uint64_t due_ns;
	uint8_t role;
	uint8_t stage;
	uint8_t tries;
	bool has_task; /* Whose result has not been taken. */
	struct wf_exchange exchange;
};

/* meeting.c */

/* Returns NULL at WF_MAX_MEETINGS. */
struct wf_meeting *wf_meeting_open(struct wf_flow_table *table, enum wf_meeting_role role,
				   const struct weft_address *address);
void wf_meeting_close(struct wf_flow_table *table, struct wf_meeting *meeting);
/* A flow to this address has been established, which settles every meeting there. */
void wf_meetings_settle(struct wf_flow_table *table, const struct weft_address *address);
void wf_meeting_due_in(struct wf_flow_table *table, struct wf_meeting *meeting, uint64_t delay_ns);
/* Set the terms from two handshake packets. */
void wf_meeting_bind(struct wf_meeting *meeting, const uint8_t call[WF_HANDSHAKE_BYTES],
		     const uint8_t answer[WF_HANDSHAKE_BYTES]);
/* Hand over the next task, with the flight in a packet unless that is NULL. */
void wf_meeting_submit(struct wf_flow_table *table, struct wf_meeting *meeting,
		       enum wf_exchange_task task, const struct weft_rx_packet *packet);

/* caller.c */

/* The meeting that this end has begun for a flow, or NULL. */
struct wf_meeting *wf_caller_find(const struct wf_flow_table *table, const struct wf_flow *flow);
/* Take a COOKIE, CHALLENGE, WELCOME or DECLINE. Returns false if it is of no use to a meeting. */
bool wf_caller_hear(struct wf_flow_table *table, struct wf_flow *flow,
		    const struct wf_handshake *answer, const struct weft_rx_packet *packet);
/* Find out whether the peer still has an established flow, and fail it if not. */
void wf_caller_doubt(struct wf_flow_table *table, struct wf_flow *flow);
/* Why a doubt's unproven answer says the flow is lost, unless the peer has been heard since. */
enum wf_cause wf_caller_suspicion(const struct wf_flow_table *table, const struct wf_flow *flow);
/* When it is due, and its task if any is done. */
void wf_caller_tend(struct wf_flow_table *table, struct wf_meeting *meeting, bool has_result);

/* answerer.c */

/* Is this the offer of a doubt about a flow that lives? Then it needs no meeting. */
bool wf_answerer_dispels(struct wf_flow_table *table, const struct wf_handshake *offer);
/* Take a JOIN or a PROOF that has a good cookie. flow is the one to that address, or NULL. */
void wf_answerer_hear(struct wf_flow_table *table, const struct wf_flow *flow,
		      const struct weft_address *from, const struct wf_handshake *offer,
		      const struct weft_rx_packet *packet);
void wf_answerer_tend(struct wf_flow_table *table, struct wf_meeting *meeting, bool has_result);

/* view.c */

uint64_t wf_view_from_here(const struct wf_flow_table *table, const struct weft_address *path);
/* What the far end's view is, if nothing on the way changes the addresses. */
uint64_t wf_view_from_there(const struct wf_flow_table *table, const struct weft_address *path);

static inline struct wf_meeting *wf_meeting_at(struct wf_link *link)
{
	return link != NULL ? WF_CONTAINER_OF(link, struct wf_meeting, link) : NULL;
}

static inline struct wf_meeting *wf_meeting_first(const struct wf_flow_table *table)
{
	return wf_meeting_at(table->keying->meetings.first);
}

static inline struct wf_meeting *wf_meeting_next(const struct wf_meeting *meeting)
{
	return wf_meeting_at(meeting->link.next);
}

static inline bool wf_meeting_is_with(const struct wf_meeting *meeting,
				      const struct weft_address *address)
{
	return meeting->stage != WF_MEETING_CLOSED &&
	       memcmp(&meeting->address, address, sizeof(*address)) == 0;
}

#endif
