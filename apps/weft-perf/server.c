/* SPDX-License-Identifier: BSD-3-Clause */

/* The server's loop on one engine: take messages, check them if asked to, and answer. */
#include "server.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "guest.h"
#include "payload.h"

/* Its task's thread owns it. */
struct server {
	_Alignas(RTE_CACHE_LINE_SIZE) struct weft_request replies[BATCH];
	struct weft_completion completions[BATCH];
	struct reposts reposts;
	struct guest *askers[BATCH]; /* Of the replies. */
	int reply_count;
	bool backlogged; /* Some guest may be. */
	struct lobby lobby;
	struct task task;
};

/* A client that asks for more than the depth that it declared loses the QP. */
static void defer_reply(struct server *server, struct guest *guest,
			const struct weft_request *reply)
{
	uint32_t depth = guest->session->work.depth;

	if (guest->backlog_count == depth) {
		weft_close(server->lobby.channel, reply->qp, 0);
		return;
	}
	guest->backlog[(guest->backlog_first + guest->backlog_count++) % depth] = *reply;
	server->backlogged = true;
}

static void retry_backlogs(struct server *server)
{
	server->backlogged = false;
	for (struct guest *guest = LIST_FIRST(&server->lobby.guests); guest != NULL;
	     guest = LIST_NEXT(guest, link)) {
		while (guest->backlog_count != 0 &&
		       weft_post(server->lobby.channel, &guest->backlog[guest->backlog_first], 1) !=
			       -EAGAIN) {
			guest->backlog_first =
				(guest->backlog_first + 1) % guest->session->work.depth;
			guest->backlog_count--;
		}
		server->backlogged |= guest->backlog_count != 0;
	}
}

/* Replies go first: receives can be put back while those travel. */
static inline void flush(struct server *server)
{
	for (int next = 0; next < server->reply_count;) {
		int posted = weft_post(server->lobby.channel, &server->replies[next],
				       server->reply_count - next);

		if (unlikely(posted < 0)) {
			if (posted == -EAGAIN)
				defer_reply(server, server->askers[next], &server->replies[next]);
			posted = 1;
		}
		next += posted;
	}
	server->reply_count = 0;
	reposts_flush(&server->reposts, server->lobby.channel);
}

/* A quiet send that returns the message's immediate data, if it had any. */
static inline struct weft_request *add_reply(struct server *server, int index,
					     const struct weft_completion *message)
{
	struct weft_request *reply = &server->replies[index];
	struct guest *guest = message->context;

	server->askers[index] = guest;
	reply->qp = message->qp;
	reply->source = guest->reply;
	reply->length_bytes = guest->size_bytes;
	reply->immediate = message->immediate;
	reply->flags = WEFT_QUIET | (message->flags & WEFT_IMMEDIATE);
	return reply;
}

static bool is_intact(const struct session *session, enum op op,
		      const struct weft_completion *arrival)
{
	const struct workload *work = &session->work;
	uint64_t slot = arrival->immediate % MAX_DEPTH;

	if (!(arrival->flags & WEFT_IMMEDIATE) || arrival->length_bytes != work->size_bytes ||
	    slot >= work->depth || (arrival->op == WEFT_EVENT_WRITTEN) != (op == OP_WRITE))
		return false;
	return payload_matches(op == OP_WRITE ? session->memory + session->layout.write_offset +
							slot * work->size_bytes
					      : arrival->buffer,
			       work->size_bytes, work->session ^ arrival->immediate);
}

static void check_and_answer(struct server *server, const struct weft_completion *arrival)
{
	const struct guest *guest = arrival->context;
	const struct workload *work = &guest->session->work;
	enum op op = workload_op_of(work, arrival->immediate);

	if (is_message(arrival) && op != OP_RPC)
		inbox_recycle(&guest->inbox, arrival->id, &server->reposts);
	if (!workload_answers(work, op))
		return;

	struct weft_request *answer = add_reply(server, server->reply_count++, arrival);

	if (work->verify && !is_intact(guest->session, op, arrival))
		answer->immediate |= TICKET_WRONG_BYTES;
	answer->source = guest->session->memory;
	answer->length_bytes = 0;
	if (!is_message(arrival) || op != OP_RPC)
		return;
	/* The echo holds the receive's buffer until its own completion. */
	answer->id = arrival->id;
	answer->source = arrival->buffer;
	answer->length_bytes = arrival->length_bytes;
	answer->flags &= ~WEFT_QUIET;
}

/*
 * Anything but a message with no ticket. A failure needs nothing: its QP's last event follows.
 * Out of line, so that it takes no registers from the loop in handle().
 */
static __rte_noinline void handle_rarity(struct server *server,
					 const struct weft_completion *completion)
{
	const struct guest *guest = completion->context;

	if (completion->op == WEFT_EVENT_REQUEST) {
		lobby_admit(&server->lobby, completion);
	} else if (completion->op == WEFT_EVENT_CLOSED) {
		flush(server);
		lobby_closed(&server->lobby, completion);
	} else if (completion->status != 0) {
		/* Unless the client refused a reply, which would only stop the QP. */
		if (completion->op == WEFT_OP_SEND && completion->status == -EMSGSIZE)
			weft_close(server->lobby.channel, completion->qp, 0);
	} else if (completion->op == WEFT_OP_RECV_MULTI || completion->op == WEFT_OP_SEND) {
		inbox_recycle(&guest->inbox, completion->id, &server->reposts);
	} else if (guest->slotted) {
		check_and_answer(server, completion);
	}
}

/* Out of line, so that a poll that finds nothing saves no registers. */
static __rte_noinline void handle(struct server *server, int count)
{
	int replies = 0;

	for (int i = 0; i < count; i++) {
		const struct weft_completion *message = &server->completions[i];
		const struct guest *guest = message->context;

		if (unlikely(!is_message(message) || message->status != 0 || guest->slotted)) {
			server->reply_count = replies;
			handle_rarity(server, message);
			replies = server->reply_count;
			continue;
		}
		if (guest->reply != NULL)
			add_reply(server, replies++, message);
		if (!(message->flags & WEFT_MULTI))
			inbox_recycle(&guest->inbox, message->id, &server->reposts);
	}
	server->reply_count = replies;
	if (unlikely(server->backlogged))
		retry_backlogs(server);
	flush(server);
}

static int server_step(struct task *task)
{
	struct server *server = container_of(task, struct server, task);
	int count = weft_poll(server->lobby.channel, server->completions, BATCH);

	if (count != 0 || unlikely(server->backlogged))
		handle(server, count);
	return count;
}

struct task *server_create(struct sessions *sessions, uint32_t engine, enum weft_mode mode)
{
	struct server *server = aligned_alloc(_Alignof(struct server), sizeof(*server));
	const struct weft_channel_attr attr = {
		.struct_bytes = sizeof(attr),
		.engine = engine,
		.mode = mode,
		.receive_depth = LOBBY_RECEIVES,
	};

	if (server == NULL)
		return complain(NULL, "out of memory");
	*server = (struct server){
		.task = {.step = server_step, .ctx = sessions->ctx, .engine = engine},
		.lobby.sessions = sessions,
	};
	server->task.channel = &server->lobby.channel;
	for (int i = 0; i < BATCH; i++)
		server->replies[i].op = WEFT_OP_SEND;
	if (weft_channel_open(sessions->ctx, &attr, &server->lobby.channel) != 0 ||
	    weft_listen(server->lobby.channel) != 0) {
		say("can't listen: %s", weft_last_error());
		server_destroy(&server->task);
		return NULL;
	}
	return &server->task;
}

void server_destroy(struct task *task)
{
	struct server *server = container_of(task, struct server, task);

	lobby_close(&server->lobby);
	free(server);
}
