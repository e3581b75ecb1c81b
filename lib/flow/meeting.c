/* SPDX-License-Identifier: BSD-3-Clause */

/* An engine's meetings, and the tasks that they hand to the exchanger. */
#include "flow/meeting.h"

/* The engine looks whether a task is done, so that the exchanger never has to interrupt it. */
#define MIN_LOOK_NS (50 * WF_US)

struct wf_meeting *wf_meeting_open(struct wf_flow_table *table, enum wf_meeting_role role,
				   const struct weft_address *address)
{
	struct wf_keying *keying = table->keying;
	const bool answers = role == WF_MEETING_ANSWERER;
	const uint32_t calling = wf_pool_used(&keying->meeting_pool) - keying->answering;

	if ((answers ? keying->answering : calling) == WF_MAX_MEETINGS)
		return NULL;

	struct wf_meeting *meeting = wf_pool_take(&keying->meeting_pool);

	meeting->role = (uint8_t)role;
	meeting->address = *address;
	meeting->opened_ns = table->now_ns;
	wf_list_append(&keying->meetings, &meeting->link);
	keying->answering += answers;
	return meeting;
}

static void free_meeting(struct wf_keying *keying, struct wf_meeting *meeting)
{
	keying->answering -= meeting->role == WF_MEETING_ANSWERER;
	wf_list_remove(&keying->meetings, &meeting->link);
	explicit_bzero(meeting, sizeof(*meeting));
	wf_pool_give(&keying->meeting_pool, meeting);
}

void wf_meeting_due_in(struct wf_flow_table *table, struct wf_meeting *meeting, uint64_t delay_ns)
{
	meeting->due_ns = table->now_ns + delay_ns;
	table->keying->tend_ns = WF_MIN(table->keying->tend_ns, meeting->due_ns);
}

void wf_meeting_close(struct wf_flow_table *table, struct wf_meeting *meeting)
{
	meeting->stage = WF_MEETING_CLOSED;
	wf_meeting_due_in(table, meeting, 0);
}

void wf_meetings_settle(struct wf_flow_table *table, const struct weft_address *address)
{
	for (struct wf_meeting *meeting = wf_meeting_first(table); meeting != NULL;
	     meeting = wf_meeting_next(meeting))
		if (wf_meeting_is_with(meeting, address))
			wf_meeting_close(table, meeting);
}

void wf_meeting_bind(struct wf_meeting *meeting, const uint8_t call[WF_HANDSHAKE_BYTES],
		     const uint8_t answer[WF_HANDSHAKE_BYTES])
{
	_Static_assert(WF_TERMS_BYTES == 2 * WF_HANDSHAKE_BYTES, "one from each end");

	wf_handshake_terms(meeting->exchange.terms, call);
	wf_handshake_terms(meeting->exchange.terms + WF_HANDSHAKE_BYTES, answer);
}

void wf_meeting_submit(struct wf_flow_table *table, struct wf_meeting *meeting,
		       enum wf_exchange_task task, const struct weft_rx_packet *packet)
{
	struct wf_exchange *exchange = &meeting->exchange;

	exchange->task = (uint8_t)task;
	exchange->flight_bytes = 0;
	if (packet != NULL) {
		/* One that is cut short here fails in TLS. */
		exchange->flight_bytes = (uint16_t)WF_MIN(packet->length_bytes - WF_HANDSHAKE_BYTES,
							  WF_MAX_FLIGHT_BYTES);
		memcpy(exchange->flight, packet->data + WF_HANDSHAKE_BYTES, exchange->flight_bytes);
	}
	meeting->has_task = true;
	meeting->submitted_ns = table->now_ns;
	wf_meeting_due_in(table, meeting, MIN_LOOK_NS);
	/* Relaxed: the exchanger's queue publishes the task. */
	atomic_store_explicit(&exchange->busy, true, memory_order_relaxed);
	table->config.exchanger->submit(table->config.exchanger, exchange);
}

static void tend(struct wf_flow_table *table, struct wf_meeting *meeting)
{
	const bool has_result = meeting->has_task;

	if (atomic_load_explicit(&meeting->exchange.busy, memory_order_acquire)) {
		wf_meeting_due_in(table, meeting,
				  MIN_LOOK_NS + (table->now_ns - meeting->submitted_ns) / 4);
		return;
	}
	meeting->has_task = false;
	if (meeting->stage == WF_MEETING_CLOSED && meeting->exchange.session != NULL)
		wf_meeting_submit(table, meeting, WF_EXCHANGE_ABANDON, NULL);
	else if (meeting->stage == WF_MEETING_CLOSED)
		free_meeting(table->keying, meeting);
	else if (meeting->role == WF_MEETING_ANSWERER)
		wf_answerer_tend(table, meeting, has_result);
	else
		wf_caller_tend(table, meeting, has_result);
}

void wf_meetings_tend(struct wf_flow_table *table)
{
	struct wf_keying *keying = table->keying;

	keying->tend_ns = WF_NEVER;
	for (struct wf_link *link = keying->meetings.first, *next; link != NULL; link = next) {
		struct wf_meeting *meeting = wf_meeting_at(link);

		next = link->next;
		if (meeting->due_ns <= table->now_ns)
			tend(table, meeting);
		else
			keying->tend_ns = WF_MIN(keying->tend_ns, meeting->due_ns);
	}
}
