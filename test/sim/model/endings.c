/* SPDX-License-Identifier: BSD-3-Clause */

/* Judging each completion as it is polled. */
#include <stdlib.h>

#include "model.h"

static uint8_t scratch[MAX_REQUEST_BYTES];

static uint32_t id_of(const struct request *request)
{
	return (uint32_t)request->posted.id;
}

static bool is_source(const struct request *request)
{
	return request->posted.op <= WEFT_OP_WRITE && !(request->posted.flags & WEFT_INLINE);
}

void request_end(struct request *request, enum outcome outcome)
{
	const struct buffer *buffer = &request->buffer;
	const unsigned op = request->posted.op;

	request->outcome = outcome;
	request->end->receives -= wf_op_receives(op);
	if (is_source(request)) {
		buffer_read(buffer, scratch, buffer->bytes);
		request_swap(request, scratch);
		REQUIRE(memcmp(scratch, request->payload, buffer->bytes) == 0,
			"the source of request %u was written to", id_of(request));
	} else if (request->fetches && outcome == DONE) {
		request->result = sim_allocate(buffer->bytes + 1U);
		buffer_read(buffer, request->result, buffer->bytes);
		request_swap(request, request->result);
	}
	if (op == WEFT_OP_RECV && outcome == DONE)
		buffer_wipe(buffer, request->taken_bytes);
	else if (is_source(request) || outcome != NOT_EXECUTED)
		buffer_wipe(buffer, buffer->bytes);
	REQUIRE(is_blank(buffer->block, buffer->block_bytes),
		"request %u changed bytes that it should have left", id_of(request));
}

static bool may_change(const struct request *later, const struct request *request)
{
	return (later->posted.op == WEFT_OP_WRITE || later->posted.op == WEFT_OP_ATOMIC) &&
	       later->offset < request->offset + request->posted.length_bytes &&
	       request->offset < later->offset + later->posted.length_bytes;
}

/* Success means done: the bytes are there now, unless a later request may have covered them. */
static void check_written(const struct request *request)
{
	for (const struct request *later = request->next; later != NULL; later = later->next)
		if (may_change(later, request))
			return;
	REQUIRE(memcmp(memory_view(request->end->peer) + request->offset, request->payload,
		       request->posted.length_bytes) == 0,
		"write %u succeeded, but its bytes are not there", id_of(request));
}

static void succeed(struct request *request)
{
	REQUIRE(!request->is_forbidden && !request->is_misaligned && !request->is_misposted &&
			!request->is_cancelled,
		"request %u should have failed", id_of(request));
	if (request->posted.op == WEFT_OP_INVALIDATE)
		request->grant->is_dead = true;
	else if (!wf_op_receives(request->posted.op))
		REQUIRE(request->resumes + 1 != request->end->halted_resumes,
			"request %u succeeded behind one that failed", id_of(request));
	if (request->posted.op == WEFT_OP_WRITE)
		check_written(request);
	request_end(request, DONE);
}

void request_succeed_quietly(struct request *request)
{
	REQUIRE(request->posted.flags & WEFT_QUIET, "request %u did not end in its turn",
		id_of(request));
	succeed(request);
}

/* Is there a reason for the target to have failed the request? */
static bool deserves(const struct request *request, int status)
{
	const struct end *target = request->end->peer;

	if (status == -EACCES)
		return request->is_forbidden ||
		       (request->grant != NULL && request->grant->is_doomed);
	if (status == -EMSGSIZE)
		return request->posted.op == WEFT_OP_SEND &&
		       request->posted.length_bytes > target->queue->least_receive_bytes;
	return status == -EINVAL && request->is_misaligned;
}

static void fail(struct request *request, const struct weft_completion *completion)
{
	const int status = completion->status;
	const bool maybe = completion->flags & WEFT_MAYBE_EXECUTED;
	const bool takes_turns = request->posted.op <= WEFT_OP_ATOMIC;
	struct end *end = request->end;

	if (request->is_cancelled) {
		REQUIRE(status == -ECANCELED && !maybe, "request %u was cancelled", id_of(request));
	} else if (deserves(request, status)) {
		if (takes_turns) {
			end->halted_resumes = request->resumes + 1;
			end->flush_end_id = UINT64_MAX;
		}
	} else {
		/* A shared receive fails with the QP whose message was landing in it. */
		REQUIRE((status == -ENOTCONN && request->is_misposted) ||
				(status == -ECANCELED && takes_turns &&
				 completion->id < end->flush_end_id) ||
				end_may_fail(completion->context ?: end, status),
			"request %u failed for no reason", id_of(request));
	}
	request_end(request, maybe ? MAYBE_EXECUTED : NOT_EXECUTED);
}

/* Requests end in order, so the quiet ones before this one have succeeded. */
static void take_turn(const struct request *request)
{
	struct end *end = request->end;

	for (; end->turn != request; end->turn = end->turn->next)
		if (end->turn->outcome == PENDING)
			request_succeed_quietly(end->turn);
	end->turn = request->next;
}

static void record_arrival(struct app *app, const struct weft_completion *completion,
			   uint32_t content)
{
	struct end *end = completion->context;
	const uint8_t flags = completion->flags & (WEFT_IMMEDIATE | WEFT_INVALIDATE);

	REQUIRE(end->app == app && end->qp == completion->qp && end->state == OPEN,
		"something arrived at end %u, which is not open", end->index);
	end->arrivals = grow(end->arrivals, end->arrival_count, sizeof(*end->arrivals));
	end->arrivals[end->arrival_count++] = (struct arrival){
		.immediate = flags & WEFT_IMMEDIATE ? completion->immediate : 0,
		.invalidated = flags & WEFT_INVALIDATE ? completion->invalidated : 0,
		.bytes = completion->length_bytes,
		.content = content,
		.op = completion->op,
		.flags = flags,
	};
	for (uint32_t i = 0; flags & WEFT_INVALIDATE && i < end->grant_count; i++)
		end->grants[i].is_dead |= end->grants[i].key == completion->invalidated;
}

static void on_message(struct app *app, struct request *receive,
		       const struct weft_completion *completion)
{
	const bool multi = receive->posted.op == WEFT_OP_RECV_MULTI;
	const uint32_t bytes = completion->length_bytes;
	const size_t offset = (uintptr_t)completion->buffer - (uintptr_t)receive->posted.buffer;
	struct end *end = completion->context;

	REQUIRE(end != NULL && end->queue == receive->end && completion->id >= end->last_receive_id,
		"a message took receive %u out of turn", id_of(receive));
	REQUIRE(multi == !!(completion->flags & WEFT_MULTI) && (multi ? offset % 8 : offset) == 0 &&
			offset + bytes <= receive->buffer.bytes &&
			(end->queue != end || offset >= receive->taken_bytes),
		"a message lies in the wrong place in receive %u", id_of(receive));
	end->last_receive_id = completion->id;
	receive->taken_bytes = (uint32_t)offset + bytes;
	if (!multi)
		buffer_read(&receive->buffer, scratch, bytes);
	record_arrival(app, completion, content_of(multi ? completion->buffer : scratch, bytes));
	if (multi)
		return;
	succeed(receive);
	if (world.reposts && receive->end->state == OPEN)
		post_receive(receive->end, receive->buffer.bytes, false);
}

static void on_ending(struct app *app, const struct weft_completion *completion)
{
	REQUIRE(completion->id < world.request_count, "a completion for nothing");

	struct request *request = world.requests[completion->id];
	const struct weft_request *posted = &request->posted;

	REQUIRE(request->outcome == PENDING && request->end->app == app, "request %u ended twice",
		id_of(request));
	REQUIRE(request->end->state != GONE || completion->status == -ENOTCONN,
		"request %u ended after its QP had closed", id_of(request));
	if (completion->status == 0 && completion->op == WEFT_OP_RECV) {
		on_message(app, request, completion);
		return;
	}
	REQUIRE(completion->op == posted->op && completion->qp == posted->qp,
		"the completion of request %u describes another", id_of(request));
	if (posted->op <= WEFT_OP_ATOMIC && !request->is_cancelled)
		take_turn(request);
	if (completion->status != 0) {
		fail(request, completion);
		return;
	}
	REQUIRE(!(posted->flags & WEFT_QUIET) && completion->context == request->end &&
			(wf_op_receives(posted->op) ||
			 completion->length_bytes == posted->length_bytes),
		"the completion of request %u is wrong", id_of(request));
	succeed(request);
}

static void judge(struct app *app, const struct weft_completion *completion)
{
	const struct end *end = completion->context;

	trace("end %d polls %u: op %u, flags %#x, %u bytes, status %d: %s",
	      end != NULL ? (int)end->index : -1, (uint32_t)completion->id, completion->op,
	      completion->flags, completion->length_bytes, completion->status,
	      wf_cause_text(wf_completion_cause(completion)));
	world.progress_ns = now_ns();
	REQUIRE(end != NULL || completion->op != WEFT_EVENT_WRITTEN, "a write landed on no QP");
	if (completion->op == WEFT_EVENT_WRITTEN)
		record_arrival(app, completion,
			       (uint32_t)((const uint8_t *)completion->buffer - end->memory));
	else if (completion->op > WEFT_EVENT_WRITTEN)
		on_connection_event(app, completion);
	else
		on_ending(app, completion);
}

void app_poll(struct app *app)
{
	struct weft_completion completions[8];
	int count;

	while ((count = sim_collect(&app->channel, completions, WF_COUNT_OF(completions))) != 0)
		for (int i = 0; i < count; i++)
			judge(app, &completions[i]);
}
