/* SPDX-License-Identifier: BSD-3-Clause */

/* What a server's engines share: its clients' runs, and the memory that those may use. */
#include "session.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "payload.h"
#include "process.h"

/* A source, a sink, what reads should find, and two receives for replies. */
enum {
	REVERSE_BUFFERS_PER_REQUEST = 5
};

static const char over_budget[] =
	"it needs more memory than the server has free: lower --size or --depth, or raise the "
	"server's --max-memory";

void sessions_init(struct sessions *sessions, struct weft_context *ctx, uint64_t max_memory_bytes,
		   bool logging, bool reverses)
{
	*sessions = (struct sessions){
		.ctx = ctx,
		.logging = logging,
		.reverses = reverses,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.free_bytes = max_memory_bytes,
	};
}

static void log_event(const struct sessions *sessions, const struct session *session,
		      const char *event)
{
	const struct workload *work = &session->work;
	char name[OP_NAME_BYTES];

	if (sessions->logging && work->op != OP_RAW)
		say("%s, %s of %" PRIu32 " B: %s", session->peer, workload_name(work, name),
		    work->size_bytes, event);
}

static size_t memory_bytes(const struct workload *work)
{
	return work->op == OP_RPC && !work->verify ? work->size_bytes
						   : workload_region(work).total_bytes;
}

/* With, at most, the buffers of the lanes that do its work in reverse. */
static size_t charge_bytes(const struct workload *work)
{
	size_t reverse_bytes =
		(size_t)REVERSE_BUFFERS_PER_REQUEST * work->size_bytes * work->depth +
		workload_area_bytes(work) * REVERSE_BUFFERS_PER_REQUEST * work->lanes;

	return memory_bytes(work) + (work->back_port != 0 ? reverse_bytes : 0);
}

static bool register_region(struct weft_context *ctx, struct session *session)
{
	static const uint32_t rights[OP_COUNT] = {
		[OP_WRITE] = WEFT_ACCESS_WRITE,
		[OP_READ] = WEFT_ACCESS_READ,
		[OP_FETCH_ADD] = WEFT_ACCESS_ATOMIC,
		[OP_ATOMIC] = WEFT_ACCESS_ATOMIC,
	};
	struct weft_mr_attr attr = {
		.struct_bytes = sizeof(attr),
		.addr = session->memory,
		.length_bytes = session->memory_bytes,
	};

	for (enum op op = 0; op < OP_COUNT; op++)
		if (workload_has(&session->work, op))
			attr.access |= rights[op];
	if (attr.access == 0)
		return true;
	if (weft_mr_register(ctx, &attr, &session->region) != 0)
		return false;
	session->key = weft_mr_key(session->region);
	return true;
}

static void destroy(struct session *session)
{
	weft_mr_deregister(session->region);
	payload_free(session->memory, session->memory_bytes);
	free(session);
}

static struct session *create(struct weft_context *ctx, const struct workload *work,
			      const char *peer)
{
	struct session *session = calloc(1, sizeof(*session));

	if (session == NULL)
		return NULL;
	session->work = *work;
	hello_encode(work, session->hello);
	snprintf(session->peer, sizeof(session->peer), "%s", peer);
	session->memory_bytes = memory_bytes(work);
	session->memory = payload_alloc(session->memory_bytes, work->misalign_bytes);
	session->layout = workload_region(work);
	if (session->memory != NULL && (!work->zeros || work->verify))
		payload_fill(session->memory + session->layout.read_offset,
			     work->op == OP_RPC ? session->memory_bytes
						: session->layout.read_bytes,
			     work->session);
	if (session->memory == NULL || !register_region(ctx, session)) {
		destroy(session);
		return NULL;
	}
	return session;
}

static struct session *find(const struct sessions *sessions, const struct workload *work)
{
	uint8_t hello[HELLO_BYTES];

	hello_encode(work, hello);
	for (struct session *session = LIST_FIRST(&sessions->all); session != NULL;
	     session = LIST_NEXT(session, link))
		if (memcmp(session->hello, hello, sizeof(hello)) == 0)
			return session;
	return NULL;
}

static const char *join_locked(struct sessions *sessions, const struct workload *work,
			       const char *peer, size_t guest_bytes, struct session **joined)
{
	const struct session *other = LIST_FIRST(&sessions->all);
	struct session *session = find(sessions, work);
	size_t bytes = guest_bytes + (session == NULL ? charge_bytes(work) : 0);

	if (atomic_load_explicit(&sessions->raw_wanted, memory_order_relaxed) ||
	    (other != NULL && (work->op == OP_RAW || other->work.op == OP_RAW)))
		return "--op raw needs the server to itself, and it has another client";
	if (work->back_port != 0 && !sessions->reverses)
		return "start the server with --two-way too";
	if (session == NULL && other != NULL &&
	    (work->back_port != 0 || other->work.back_port != 0))
		return "--two-way needs the server to itself, and it has another client";
	if (bytes > sessions->free_bytes)
		return over_budget;
	if (session == NULL) {
		session = create(sessions->ctx, work, peer);
		if (session == NULL)
			return "the server is out of memory";
		LIST_INSERT_HEAD(&sessions->all, session, link);
		log_event(sessions, session, "started");
	}
	sessions->free_bytes -= bytes;
	session->guests++;
	*joined = session;
	return NULL;
}

const char *session_join(struct sessions *sessions, const struct workload *work, const char *peer,
			 size_t guest_bytes, struct session **joined)
{
	pthread_mutex_lock(&sessions->lock);
	const char *refusal = join_locked(sessions, work, peer, guest_bytes, joined);

	pthread_mutex_unlock(&sessions->lock);
	return refusal;
}

void session_leave(struct sessions *sessions, struct session *session, size_t guest_bytes,
		   const char *outcome)
{
	pthread_mutex_lock(&sessions->lock);
	bool last = --session->guests == 0;

	sessions->free_bytes += guest_bytes;
	if (last) {
		sessions->free_bytes += charge_bytes(&session->work);
		sessions->last_number = session->work.session;
		snprintf(sessions->last_outcome, sizeof(sessions->last_outcome), "%s", outcome);
		LIST_REMOVE(session, link);
		if (session->work.op == OP_RAW)
			atomic_store_explicit(&sessions->raw_wanted, true, memory_order_relaxed);
	}
	pthread_mutex_unlock(&sessions->lock);
	if (!last)
		return;
	log_event(sessions, session, outcome);
	destroy(session);
}

bool sessions_have(struct sessions *sessions, uint64_t number, char outcome[MESSAGE_BYTES])
{
	pthread_mutex_lock(&sessions->lock);

	const struct session *session = LIST_FIRST(&sessions->all);

	while (session != NULL && session->work.session != number)
		session = LIST_NEXT(session, link);
	snprintf(outcome, MESSAGE_BYTES, "%s",
		 sessions->last_number == number ? sessions->last_outcome : "");
	pthread_mutex_unlock(&sessions->lock);
	return session != NULL;
}

bool sessions_find_two_way(struct sessions *sessions, struct workload *work,
			   char address[WEFT_ADDRESS_BYTES])
{
	pthread_mutex_lock(&sessions->lock);

	const struct session *only = LIST_FIRST(&sessions->all);
	const char *colon = only != NULL ? strrchr(only->peer, ':') : NULL;
	bool found = colon != NULL && only->work.back_port != 0;

	/* The client picks the port, but the host is always the one that it came from. */
	if (found) {
		*work = only->work;
		snprintf(address, WEFT_ADDRESS_BYTES, "%.*s:%" PRIu32, (int)(colon - only->peer),
			 only->peer, work->back_port);
	}
	pthread_mutex_unlock(&sessions->lock);
	return found;
}
