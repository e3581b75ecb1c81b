/* SPDX-License-Identifier: BSD-3-Clause */

/* The state of the operations layer. All of it belongs to one engine. */
#ifndef WF_STATE_H
#define WF_STATE_H

#include "flow/flow.h"
#include "mem/keys.h"
#include "ops/deaths.h"
#include "ops/ledger.h"
#include "transform/codec.h"

enum wf_qp_flags {
	/* What it is. A slot with no flags is free. */
	WF_QP_LIVE = 1 << 0,
	WF_QP_SHARED = 1 << 1,     /* Not a QP but a shared receive queue. */
	WF_QP_CONNECTING = 1 << 2, /* The peer has not answered. */
	WF_QP_UNANSWERED = 1 << 3, /* The application has not. */
	WF_QP_DRAINING = 1 << 4,
	WF_QP_ENDED = 1 << 5,     /* It has no requests or receives, and takes none. */
	WF_QP_PEER_OPEN = 1 << 6, /* The peer may still use its id. */
	WF_QP_DIRECT = 1 << 7,    /* It has been redirected. */
	WF_QP_MAY_RETRY = 1 << 8, /* It joined a flow that the peer may have forgotten. */

	/* As an initiator. */
	WF_QP_PAUSED = 1 << 9,     /* Refused until the peer says to resume. */
	WF_QP_HALTED = 1 << 10,    /* A request failed, and the application has not resumed it. */
	WF_QP_RESTART = 1 << 11,   /* Its next request is the first since a refusal. */
	WF_QP_THROTTLED = 1 << 12, /* Recently refused: it starts few requests at a time. */

	/* As a target. */
	WF_QP_DISCARDING = 1 << 13,
	WF_QP_RECEIVING = 1 << 14,     /* A send or write is partly there. */
	WF_QP_PARTLY = 1 << 15,        /* The request that it refused had begun to land. */
	WF_QP_WANTS_RECEIVE = 1 << 16, /* What the refused request waits for. */
	WF_QP_WANTS_ARRIVAL = 1 << 17,

	/* Records that it owes the peer. */
	WF_QP_OWES_OPEN = 1 << 18,
	WF_QP_OWES_ACCEPT = 1 << 19,
	WF_QP_OWES_REJECT = 1 << 20,
	WF_QP_OWES_REFUSE = 1 << 21,
	WF_QP_OWES_RESUME = 1 << 22,
	WF_QP_OWES_CLOSE = 1 << 23,

	/* Events that it owes the application. */
	WF_QP_TELL_REQUEST = 1 << 24,
	WF_QP_TELL_CONNECTED = 1 << 25,
	WF_QP_TELL_CLOSED = 1 << 26,
	WF_QP_TELL_LATER = 1 << 27, /* That it closed, once nothing of it can land at the peer. */

	WF_QP_HUNGRY = 1 << 28,   /* A shared queue with both receives and QPs that wait for one. */
	WF_QP_NAMELESS = 1 << 29, /* It exists only to refuse a connect, and no channel knows it. */

	/* Tagged messages: it owes pulls or word of them; its refused send waits for the store. */
	WF_QP_OWES_PULL = 1 << 30,
#define WF_QP_WANTS_STORE (UINT32_C(1) << 31)

	WF_QP_OWES = WF_QP_OWES_PULL | WF_QP_OWES_OPEN | WF_QP_OWES_ACCEPT | WF_QP_OWES_REJECT |
		     WF_QP_OWES_REFUSE | WF_QP_OWES_RESUME | WF_QP_OWES_CLOSE,
	WF_QP_TELLS = WF_QP_TELL_REQUEST | WF_QP_TELL_CONNECTED | WF_QP_TELL_CLOSED,
#define WF_QP_WANTS (WF_QP_WANTS_RECEIVE | WF_QP_WANTS_ARRIVAL | WF_QP_WANTS_STORE)
	WF_QP_TAKES_NO_POSTS = WF_QP_UNANSWERED | WF_QP_DRAINING | WF_QP_ENDED,
	/* With one of these it can't simply execute the next request that comes. */
	WF_QP_UNUSUAL = WF_QP_CONNECTING | WF_QP_UNANSWERED | WF_QP_OWES_ACCEPT | WF_QP_ENDED |
			WF_QP_DISCARDING | WF_QP_RECEIVING,
	WF_QP_BLOCKED = WF_QP_CONNECTING | WF_QP_OWES_ACCEPT | WF_QP_PAUSED,
};

/* Neighbours in a circular list of QP ids, which is named by its first, or 0. */
struct wf_qp_link {
	uint32_t next;
	uint32_t prev;
};

/* All that an idle QP costs. */
struct wf_qp {
	void *context;
	uint32_t flags;
	uint16_t generation;
	uint8_t client;
	uint8_t cause; /* Of the refusal that it owes; once it has ended, of that. */
	uint32_t flow_id;
	union {
		uint32_t remote_id;
		uint32_t sharers; /* Of a shared queue. */
	};
	union {
		uint32_t receiver_id;   /* Whose receives it takes: its own, or a shared queue's. */
		uint32_t redirect_port; /* While it owes a reject. */
	};
	uint32_t busy_id;
	uint16_t started;  /* Requests, modulo 2^16: this end's that it has begun to send... */
	uint16_t executed; /* ...and the peer's that it has executed. */
	uint32_t next_to_tell;
	struct wf_qp_link sibling; /* Among its flow's QPs. */
	struct wf_qp_link waiting; /* In the list that its flags name; see wf_qp_change(). */
};

_Static_assert(sizeof(struct wf_qp) == 56, "with a channel's counts, a QP is under a cache line");

enum wf_work_state {
	WF_WORK_QUEUED,   /* Not started; a receive is posted. */
	WF_WORK_SENDING,  /* Partly written into segments; a receive is being filled. */
	WF_WORK_UNACKED,  /* In its peer's unacked list. */
	WF_WORK_AWAITING, /* In its QP's awaiting list, for a result. */
	WF_WORK_DONE,     /* Waits only for its turn to complete. */
};

/* A request or a receive, from its post until it ends. */
struct wf_work {
	struct wf_work *next;
	struct wf_link link;
	struct wf_busy *busy;
	uint64_t seq; /* The segment with its last record; a tagged receive's serial, then its
			 message's length. */
	uint32_t done_bytes; /* Sent, landed, or given to messages. */
	uint32_t fillers;    /* Messages that are partly in a multi-message receive; or a cookie. */
	uint16_t number;     /* Among its QP's started requests. */
	uint8_t state;
	uint8_t cause; /* It will fail, however it turns out. */
	bool maybe_executed;
	bool is_long; /* A read that the target serves in turn, or a send that is announced. */
	_Alignas(WF_CACHE_LINE) struct weft_request request;
};

struct wf_work_queue {
	struct wf_work *first;
	struct wf_work *last; /* Meaningless while first is NULL. */
};

/* A peer's send or write whose first record has come and whose last has not. */
struct wf_inbound {
	/* Where a send goes. A write has neither. */
	struct wf_work *receive;
	struct wf_stored *stored;
	uint64_t key;  /* A write's, or the one that a send invalidates. */
	uint64_t addr; /* Of its first byte, in the grant or the receive. */
	uint64_t immediate;
	uint32_t total_bytes;
	uint32_t done_bytes;
	uint8_t flags;
	uint8_t carry_bytes; /* The start of a word, kept back so that it lands whole. */
	uint8_t carry[8];
};

/* A peer's long read or, with no key, its pull: bytes that go out as the window allows. */
struct wf_stream {
	struct wf_stream *next;
	uint64_t key;
	uint64_t addr;
	uint32_t left_bytes;
};

/* A connection's private data, until it has been sent or answered. */
struct wf_greeting {
	uint8_t bytes[WEFT_MAX_PRIVATE_BYTES];
};

/* How compression has gone lately for one QP, which is often the next borrower too. */
struct wf_packing {
	const struct wf_qp *qp;
	uint16_t generation;
	uint32_t reach_bytes; /* How much to offer the codec. */
	uint16_t skips;       /* Records to send before the next try. */
	uint8_t failures;
};

/* Why a QP keeps its busy state even with no request or receive. */
enum wf_hold {
	WF_HOLD_INBOUND = 1 << 0,
	WF_HOLD_STREAMS = 1 << 1,
	WF_HOLD_GREETING = 1 << 2,
	WF_HOLD_ANSWER = 1 << 3,
	WF_HOLD_DRAIN = 1 << 4,
	WF_HOLD_SHARED = 1 << 5,
	WF_HOLD_MATCHING = 1 << 6,
	WF_HOLD_RENDEZVOUS = 1 << 7,
};

/* What a QP borrows while it has anything to do. It is given back empty, so needs no set-up. */
struct wf_busy {
	struct wf_qp *qp;
	struct wf_work_queue requests;
	struct wf_work *cursor; /* The next to send, or to go on sending. */
	struct wf_work_queue receives;
	uint8_t holds;
	bool is_ready;
	uint16_t long_reads; /* Awaiting results; and of those, the ones that aren't relaxed. */
	uint16_t barriers;
	uint16_t restart_number;
	struct wf_client *client;

	struct wf_link ready; /* In its peer's list, if is_ready. */
	struct wf_list awaiting;
	struct wf_list filling; /* Receives that have left the queue but not ended. */
	uint32_t waiters;       /* QPs that want one of a shared queue's receives. */
	uint16_t greeting_bytes;
	uint16_t answer_bytes;
	struct wf_greeting *greeting;

	uint8_t *answer;
	struct wf_stream *streams;
	struct wf_stream *last_stream;
	struct wf_link streaming; /* In its peer's list, while it has streams. */
	struct wf_link draining;
	uint64_t drain_ns;
	uint8_t stall; /* What the request at the cursor waits for, while it may not be sent. */

	struct wf_inbound inbound;
	struct wf_packing packing;

	/* Tagged messages: as a queue; then as their source; then as their sender. */
	struct wf_list tagged;
	struct wf_list stored;
	struct wf_list announced;
	struct wf_work_queue pulling;
	struct wf_work *to_pull;
	uint32_t pulled; /* Have landed, and the peer has yet to be told. */
	struct wf_list parked;
	struct wf_list pushing;
};

/* A flow that has traffic, and what its QPs want of it. */
struct wf_peer {
	struct wf_traffic traffic;
	struct wf_list unacked;   /* Of work, in the order of its last record. */
	struct wf_list ready;     /* Of QPs with a request that could be sent. */
	struct wf_list streaming; /* Of QPs with a long read to serve. */
	uint32_t owing;           /* QPs that owe it a record. */
	uint32_t streams;
	uint32_t refusing; /* Its connects that wait for their refusal to be sent. */
	bool requests_turn;
	uint8_t stall; /* What its records wait for. */
};

/* The engine's side of a channel. */
struct wf_client {
	struct wf_ring completions;
	struct wf_pool works;
	union wf_captured *captured; /* One for each of those; apart, since few use it. */
	uint64_t channel_bits;
	struct wf_tallies *tallies;
	uint32_t arrivals; /* Ever reserved. */
	uint32_t arrivals_polled;
	uint32_t arrival_depth;
	uint32_t waiters; /* QPs that want an arrival's completion. */
	struct wf_tags *tags;
	uint32_t first_to_tell;
	uint32_t last_to_tell;
	uint32_t bindings_to_sweep;
	uint32_t sweep_slot;
	/* The ids that its QPs have had lie between these, so a small channel closes quickly. */
	uint32_t least_qp_id;
	uint32_t most_qp_id;
	uint8_t index;
	bool listening;
	_Alignas(WF_CACHE_LINE) struct wf_bindings bindings;
};

/* Where a context's engines are, and which of them take connections. Shared by them all. */
struct wf_roster {
	uint32_t count;
	uint32_t ports[WEFT_MAX_ENGINES];
	/* Relaxed: a stale answer costs a redirect, or a refusal that was right a moment ago. */
	_Atomic uint32_t listeners[WEFT_MAX_ENGINES];
};

/* One engine's protocol state. */
struct wf_node {
	struct wf_qp *qps;      /* By id. */
	struct wf_busy *busies; /* By id. */
	const struct wf_regions *regions;
	uint32_t completed;  /* Counts completions, so that a poll can tell that it made some. */
	uint32_t client_end; /* No client has an index from here on. */
	bool has_chores; /* Some client may have events or waiters to serve, or keys to sweep. */
	bool compresses;
	uint64_t chores_ns;
	struct wf_pool qp_pool;
	struct wf_pool busy_pool;
	struct wf_flow_table flows;

	const struct wf_codec *codec;
	uint8_t *block; /* WF_MAX_BLOCK_BYTES, for one record at a time. */
	struct wf_pool stream_pool;
	struct wf_pool greeting_pool;
	struct wf_list draining;      /* Earliest deadline first. */
	struct wf_link *latest_drain; /* Where the latest went into that list, or NULL. */
	uint32_t hungry;              /* Shared queues. */
	uint64_t hungry_ns;
	uint32_t held_up; /* QPs that wait for a store of unexpected messages. */
	uint64_t held_up_ns;
	uint32_t max_qps;
	uint32_t max_pending;
	uint32_t connecting; /* This end's connects that the peer has not answered. */
	uint32_t answering;  /* Peers' connects whose answer has not been sent. */
	uint32_t refusing;   /* Slots that exist only to say no, beyond max_qps. */
	struct wf_roster *roster;
	uint32_t index; /* In the roster. */
	uint32_t next_engine;
	uint32_t next_listener;
	uint8_t channel_serial;
	struct wf_client *clients[WEFT_MAX_CHANNELS];
	struct wf_deaths deaths;
};

#endif
