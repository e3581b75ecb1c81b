/* SPDX-License-Identifier: BSD-3-Clause */

/* Making up requests and receives, and posting them. */
#include <stdlib.h>

#include "model.h"

enum {
	MAX_BATCH = 24,
	/* weft.h: operands of up to this length are copied at once. */
	COPIED_OPERAND_BYTES = 128,
};

static struct request *request_create(struct end *end, enum weft_op op)
{
	struct request *request = sim_allocate(sizeof(*request));

	request->posted = (struct weft_request){.qp = end->qp, .op = (uint8_t)op};
	request->end = end;
	request->resumes = end->resumes;
	request->is_misposted = end->state != OPEN || end->is_closing ||
				(wf_op_receives(op) ? end->queue != end : end->peer == NULL);
	return request;
}

static void add_buffer(struct request *request, uint32_t bytes, bool may_scatter)
{
	struct weft_request *posted = &request->posted;
	const uint32_t pieces = may_scatter && chance(0.25) ? 1 + below(WEFT_MAX_IOV) : 0;

	buffer_init(&request->buffer, bytes, pieces ?: 1, &world.random);
	posted->length_bytes = bytes;
	if (pieces != 0)
		posted->iov_count = (uint8_t)pieces;
	else
		posted->buffer = request->buffer.pieces[0].iov_base;
}

static void remember(struct request *request)
{
	const struct weft_request *posted = &request->posted;
	struct end *end = request->end;

	trace("end %u posts %u: op %u, flags %#x, %u bytes at %u, key %llx%s", end->index,
	      world.request_count, posted->op, posted->flags, posted->length_bytes, request->offset,
	      (unsigned long long)posted->key, request->is_forbidden ? ", forbidden" : "");
	world.requests = grow(world.requests, world.request_count, sizeof(struct request *));
	world.requests[world.request_count++] = request;
	if (wf_op_receives(posted->op)) {
		end->receives++;
		end->least_receive_bytes = WF_MIN(end->least_receive_bytes, posted->length_bytes);
		return;
	}
	if (request->grant != NULL &&
	    (posted->op == WEFT_OP_INVALIDATE || posted->flags & WEFT_INVALIDATE))
		request->grant->is_doomed = true;
	if (posted->op == WEFT_OP_INVALIDATE)
		return;
	*(end->last != NULL ? &end->last->next : &end->first) = request;
	end->last = request;
	end->turn = end->turn ?: request;
}

/* What Weft may read only during the post. */
struct transient {
	struct iovec iov[WEFT_MAX_IOV];
	uint8_t operands[2 * COPIED_OPERAND_BYTES];
};

static struct weft_request lend(const struct request *request, struct transient *transient)
{
	struct weft_request lent = request->posted;
	const uint32_t bytes = lent.length_bytes;

	if (lent.op == WEFT_OP_ATOMIC) {
		const uint8_t *operands =
			bytes <= COPIED_OPERAND_BYTES
				? memcpy(transient->operands, request->payload, 2 * (size_t)bytes)
				: request->payload;

		lent.operand = operands;
		lent.compare = operands + bytes;
	} else if (lent.iov_count != 0) {
		lent.iov = memcpy(transient->iov, request->buffer.pieces, sizeof(transient->iov));
	}
	return lent;
}

/* Post one end's requests in one call, and forget those that don't fit. Returns how many did. */
static int post(struct request **requests, int count)
{
	static struct transient transients[MAX_BATCH];
	static struct weft_request lent[MAX_BATCH];

	for (int i = 0; i < count; i++) {
		requests[i]->posted.id = world.request_count + (uint32_t)i;
		lent[i] = lend(requests[i], &transients[i]);
	}

	const int posted = sim_post(&requests[0]->end->app->channel, lent, count);

	REQUIRE(posted > 0 || posted == -EAGAIN, "a post failed with %d", posted);
	memset(transients, BLANK, (size_t)count * sizeof(*transients));
	for (int i = 0; i < count; i++) {
		if (i >= posted) {
			free(requests[i]->buffer.block);
			free(requests[i]);
			continue;
		}
		remember(requests[i]);
		if (lent[i].flags & WEFT_INLINE)
			buffer_wipe(&requests[i]->buffer, lent[i].length_bytes);
	}
	return WF_MAX(posted, 0);
}

/* A key that the peer never gave to this QP: none, a guess, or one bound to a neighbour. */
static uint64_t foreign_key(const struct end *target)
{
	struct end *other = world.ends[below(world.end_count)];
	const struct grant *grant = grant_pick(other);

	if (other != target && other->app == target->app && target->state == OPEN &&
	    other->state == OPEN && grant != NULL && wf_key_is_bound(grant->key))
		return grant->key;
	return chance(0.5) ? 0 : sim_random_next(&world.random) | UINT64_C(1) << 63;
}

static void choose_key(struct request *request, struct end *target)
{
	request->grant = target != NULL && !chance(world.blunder / 4) ? grant_pick(target) : NULL;
	request->is_forbidden = request->grant == NULL || request->grant->is_dead;
	if (request->grant != NULL)
		request->posted.key = request->grant->key;
	else if (target != NULL)
		request->posted.key = foreign_key(target);
}

static void choose_bound_key(struct request *request, struct end *target)
{
	choose_key(request, target);
	if (!wf_key_is_bound(request->posted.key)) {
		request->grant = NULL;
		request->is_forbidden = true;
	}
}

/* Choose a place for this many bytes, or fewer if the key has no room. Returns how many. */
static uint32_t aim(struct request *request, uint32_t bytes, uint32_t unit, enum weft_access right)
{
	choose_key(request, request->end->peer);

	const struct grant *grant = request->grant;

	if (grant == NULL)
		return bytes;
	bytes = WF_MAX(WF_MIN(bytes, grant->bytes) / unit * unit,
		       right == WEFT_ACCESS_ATOMIC ? unit : 0);

	const int64_t last = (int64_t)grant->bytes - bytes;
	int64_t start = chance(0.2) ? last : (int64_t)any_scale((uint64_t)WF_MAX(last, 0));

	if (chance(world.blunder / 2))
		start = chance(0.5) ? -1 - (int64_t)below(16) : last + 1 + below(16);
	if (!chance(world.blunder)) {
		start -= (start + grant->offset) % unit;
		start += start < 0 && start + unit <= last && unit > 1 ? unit : 0;
	}
	request->posted.remote_addr = grant->first_addr + (uint64_t)start;
	request->offset = (uint32_t)(grant->offset + start);
	request->is_misaligned = request->offset % unit != 0;
	request->is_forbidden |= start < 0 || start > last || !(grant->access & right) ||
				 grant->access & WEFT_ACCESS_BIND_ONLY;
	return bytes;
}

static uint32_t draw_bytes(void)
{
	/* Near a whole packet of some size, or near where requests change their form. */
	if (chance(0.15)) {
		const uint64_t edge = ONE_OF(300, 540, 1200, 1472, 2900);
		const uint64_t bytes = edge - below(80);

		return (uint32_t)WF_MIN(bytes, world.memory_bytes);
	}
	return (uint32_t)(chance(0.15) ? below(world.memory_bytes) : any_scale(world.memory_bytes));
}

static void maybe_swap(struct request *request)
{
	if (!(world.transforms & SWAP) || chance(0.3))
		return;

	const uint32_t order = below(3);

	if (request->buffer.bytes % (2U << order) == 0)
		request->posted.flags |= (uint8_t)(WEFT_SWAP_2 * (order + 1));
}

void request_swap(const struct request *request, uint8_t *bytes)
{
	const unsigned flags = request->posted.flags & (WEFT_SWAP_2 | WEFT_SWAP_4 | WEFT_SWAP_8);
	const uint32_t unit = flags == WEFT_SWAP_8   ? 8
			      : flags == WEFT_SWAP_4 ? 4
			      : flags == WEFT_SWAP_2 ? 2
						     : 0;

	for (uint32_t at = 0; unit != 0 && at < request->buffer.bytes; at += unit)
		for (uint8_t *low = bytes + at, *high = low + unit - 1; low < high; low++, high--) {
			const uint8_t byte = *low;

			*low = *high;
			*high = byte;
		}
}

static void add_payload(struct request *request, uint32_t bytes)
{
	static uint8_t source[MAX_REQUEST_BYTES];

	add_buffer(request, bytes, true);
	request->payload = noise + below(MAX_REQUEST_BYTES);
	maybe_swap(request);
	request_swap(request, memcpy(source, request->payload, bytes));
	buffer_write(&request->buffer, source, bytes);
	if (bytes <= WEFT_MAX_INLINE_BYTES && chance(0.4))
		request->posted.flags |= WEFT_INLINE;
	if (chance(0.3)) {
		request->posted.flags |= WEFT_IMMEDIATE;
		request->posted.immediate = sim_random_next(&world.random);
	}
}

static void draw_send(struct request *request)
{
	struct end *target = request->end->peer;

	add_payload(request, draw_bytes());
	if (target == NULL || !chance(0.15))
		return;
	choose_bound_key(request, target);
	if (!request->is_forbidden || chance(world.blunder)) {
		request->posted.flags |= WEFT_INVALIDATE;
	} else {
		request->grant = NULL;
		request->is_forbidden = false;
	}
}

static void draw_atomic(struct request *request)
{
	struct weft_request *posted = &request->posted;
	const uint32_t order = below(4);
	const uint32_t unit = 1U << order;
	const uint32_t count = 1 + (uint32_t)any_scale(WEFT_MAX_ATOMIC_BYTES / unit - 1);
	const uint32_t bytes = aim(request, count * unit, unit, WEFT_ACCESS_ATOMIC);

	posted->atomic_op = (uint8_t)ONE_OF(WEFT_ATOMIC_SUM, WEFT_ATOMIC_SUM, WEFT_ATOMIC_BXOR,
					    WEFT_ATOMIC_READ, WEFT_ATOMIC_SWAP,
					    WEFT_ATOMIC_CSWAP_LT, WEFT_ATOMIC_MSWAP);
	posted->atomic_type = (uint8_t)(WEFT_UINT8 + 2 * order);
	request->payload = noise + below(MAX_REQUEST_BYTES);
	request->fetches = posted->atomic_op == WEFT_ATOMIC_READ || chance(0.6);
	add_buffer(request, request->fetches ? bytes : 0, false);
	posted->length_bytes = bytes;
	if (!request->fetches)
		posted->buffer = NULL;
}

static struct request *draw_request(struct end *end, enum weft_op op)
{
	struct request *request = request_create(end, op);

	if (op == WEFT_OP_SEND) {
		draw_send(request);
	} else if (op == WEFT_OP_WRITE) {
		add_payload(request, aim(request, draw_bytes(), 1, WEFT_ACCESS_WRITE));
	} else if (op == WEFT_OP_READ) {
		add_buffer(request, aim(request, draw_bytes(), 1, WEFT_ACCESS_READ), true);
		request->fetches = true;
		request->posted.flags = chance(0.3) ? WEFT_RELAXED : 0;
		maybe_swap(request);
	} else {
		draw_atomic(request);
	}
	if (chance(0.3))
		request->posted.flags |= WEFT_QUIET;
	return request;
}

static bool post_batch(struct end *end, int count, enum weft_op op, bool are_alike)
{
	struct request *requests[MAX_BATCH];

	for (int i = 0; i < count; i++)
		requests[i] = draw_request(end, are_alike ? op : below(WEFT_OP_ATOMIC + 1));
	return post(requests, count) == count;
}

void act_request(struct end *end)
{
	const enum weft_op op = below(WEFT_OP_ATOMIC + 1);
	const bool are_alike = chance(0.3);

	if ((end->peer == NULL || end->state != OPEN) && !chance(world.blunder))
		return;
	post_batch(end, 1 + (int)any_scale(chance(0.2) ? MAX_BATCH - 1 : 2), op, are_alike);
	/* Now and then, as many as the channel takes. */
	if (world.floods && chance(0.1))
		while (post_batch(end, MAX_BATCH, op, are_alike) && chance(0.97))
			;
}

/* With a handle whose id may belong to another QP by now. */
void act_post_late(struct app *app)
{
	for (unsigned tries = 0; tries < 8 && world.end_count != 0; tries++) {
		struct end *end = world.ends[below(world.end_count)];

		if (end->app == app && end->state == GONE && !end->is_forgotten)
			post(&(struct request *){draw_request(end, WEFT_OP_SEND)}, 1);
	}
}

bool post_fence(struct end *end)
{
	struct request *request = request_create(end, WEFT_OP_READ);

	add_buffer(request, aim(request, 0, 1, WEFT_ACCESS_READ), false);
	return post(&request, 1) == 1;
}

bool post_receive(struct end *queue, uint32_t bytes, bool multi)
{
	struct request *request = request_create(queue, multi ? WEFT_OP_RECV_MULTI : WEFT_OP_RECV);

	add_buffer(request, bytes, !multi);
	if (multi)
		request->posted.min_free_bytes = any_scale(bytes);
	return post(&request, 1) == 1;
}

void act_receive(struct end *end)
{
	struct end *queue = chance(world.blunder) || end->queue->state != OPEN ? end : end->queue;
	const uint32_t bytes = chance(4 * world.blunder) ? draw_bytes() : world.memory_bytes;

	post_receive(queue, bytes, chance(0.4));
}

void act_invalidate(struct end *end)
{
	struct request *request = request_create(end, WEFT_OP_INVALIDATE);

	choose_bound_key(request, end);
	add_buffer(request, 0, false);
	request->posted.flags = chance(0.3) ? WEFT_QUIET : 0;
	post(&request, 1);
}

void act_cancel(struct end *end)
{
	if (world.request_count == 0)
		return;

	struct request *request = end->turn != NULL && chance(0.5)
					  ? end->turn
					  : world.requests[world.request_count - 1 -
							   any_scale(world.request_count - 1)];

	end = request->end;
	if (end->state != OPEN || !app_can_act(end->app))
		return;

	const int error = SIM_CONTROL(&end->app->channel, wf_cancel, end->qp, request->posted.id);

	trace("end %u cancels %u: %d", end->index, (uint32_t)request->posted.id, error);
	REQUIRE(error == -ENOENT || error == -EBADF ||
			(request->outcome == PENDING && !request->is_cancelled),
		"cancelling found a request that had ended");
	request->is_cancelled |= error == 0;
}

void act_resume(struct end *end)
{
	if (end->state != OPEN || end->peer == NULL)
		return;

	const int error = SIM_CONTROL(&end->app->channel, wf_resume, end->qp);

	trace("end %u resumes: %d", end->index, error);
	REQUIRE(error == 0 || end_may_fail(end, -ENOTCONN), "resuming failed with %d", error);
	end->resumes++;
	if (error == 0)
		end->flush_end_id = WF_MIN(end->flush_end_id, world.request_count);
}
