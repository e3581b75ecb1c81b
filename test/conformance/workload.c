/* SPDX-License-Identifier: BSD-3-Clause */

/* Random work in both directions of several QPs, against a model that does each request at once. */
#include "common/harness.h"

enum {
	QPS = 3,
	LANES = 2 * QPS,
	ROUNDS = 25,
	STEPS = 24,
	MEMORY_BYTES = 64 * 1024
};

/** A request, and what the model says of it. */
struct step {
	struct weft_request request;
	struct iovec iov[2];
	uint64_t addend;
	int status;
	uint8_t local[MEMORY_BYTES];
	uint8_t expected[MEMORY_BYTES]; /**< What a read, an atomic or the receive gets. */
};

/** One direction of a QP, with memory at the target that only it uses. */
struct lane {
	struct end from;
	struct end to;
	struct region *region;
	bool stopped;
	size_t posted;
	size_t received; /**< Steps before this one have their receives posted. */
	uint8_t model[MEMORY_BYTES];
	uint8_t landed[STEPS][MEMORY_BYTES];
	struct step steps[STEPS];
};

static uint64_t seed;

static size_t below(size_t limit)
{
	return random_next(&seed) % limit;
}

static uint8_t one_time_in(size_t odds, uint8_t flag)
{
	return below(odds) == 0 ? flag : 0;
}

static struct weft_request invent(const struct lane *lane, struct step *step)
{
	struct weft_request r = {.op = (uint8_t)below(WEFT_OP_ATOMIC + 1), .buffer = step->local};

	r.length_bytes = r.op == WEFT_OP_ATOMIC ? 8 : (uint32_t)below((size_t)2 << below(16));
	r.remote_addr = below(MEMORY_BYTES - r.length_bytes + 1);
	r.key = lane->region->key;
	r.flags = one_time_in(3, WEFT_QUIET);
	fill_noise(step->local, r.length_bytes, random_next(&seed));
	if (r.op == WEFT_OP_ATOMIC) {
		step->addend = random_next(&seed);
		r.remote_addr -= r.remote_addr % 8;
		r.atomic_op = WEFT_ATOMIC_SUM;
		r.atomic_type = WEFT_UINT64;
		r.operand = &step->addend;
		return r;
	}
	if (r.op != WEFT_OP_READ) {
		r.immediate = random_next(&seed);
		r.flags |= one_time_in(3, WEFT_IMMEDIATE);
		r.flags |=
			r.length_bytes <= WEFT_MAX_INLINE_BYTES ? one_time_in(2, WEFT_INLINE) : 0;
	}
	if (below(4) == 0) {
		size_t cut = below(r.length_bytes + 1);

		step->iov[0] = (struct iovec){step->local, cut};
		step->iov[1] = (struct iovec){step->local + cut, r.length_bytes - cut};
		r.iov = step->iov;
		r.iov_count = 2;
	}
	return r;
}

static void model(struct lane *lane, struct step *step)
{
	struct weft_request *r = &step->request;
	uint8_t *target = lane->model + r->remote_addr;
	uint64_t word;

	step->status = lane->stopped ? -ECANCELED : 0;
	if (!lane->stopped && r->op != WEFT_OP_SEND && r->length_bytes > 0 && below(60) == 0) {
		r->key = ~r->key;
		step->status = -EACCES;
		lane->stopped = true;
	}
	if (lane->stopped)
		return;

	memcpy(step->expected, r->op == WEFT_OP_SEND ? step->local : target, r->length_bytes);
	if (r->op == WEFT_OP_WRITE)
		memcpy(target, step->local, r->length_bytes);
	if (r->op == WEFT_OP_ATOMIC) {
		memcpy(&word, target, sizeof(word));
		word += step->addend;
		memcpy(target, &word, sizeof(word));
	}
}

static void post_step(struct lane *lane)
{
	struct step *step = &lane->steps[lane->posted];

	step->request = invent(lane, step);
	step->request.id = lane->posted++;
	if (lane->posted == STEPS)
		step->request.flags &= (uint8_t)~WEFT_QUIET;
	model(lane, step);
	post(lane->from, step->request);
}

static void post_receives(struct lane *lane)
{
	for (; lane->received < lane->posted; lane->received++) {
		const struct step *step = &lane->steps[lane->received];

		if (step->request.op == WEFT_OP_SEND && step->status == 0)
			POST(lane->to, RECV(lane->landed[lane->received], MEMORY_BYTES),
			     .id = lane->received);
	}
}

static void check_at_target(const struct lane *lane, const struct step *step)
{
	const struct weft_request *r = &step->request;
	bool is_send = r->op == WEFT_OP_SEND;

	if (!is_send && (r->flags & WEFT_IMMEDIATE) == 0)
		return;

	struct weft_completion c = is_send ? EXPECT(lane->to, WEFT_OP_RECV, r->id, 0)
					   : EXPECT(lane->to, WEFT_EVENT_WRITTEN, 0, 0);

	CHECK_EQ(c.length_bytes, r->length_bytes);
	CHECK_EQ(c.flags & WEFT_IMMEDIATE, r->flags & WEFT_IMMEDIATE);
	CHECK((c.flags & WEFT_IMMEDIATE) == 0 || c.immediate == r->immediate);
	if (is_send)
		CHECK_BYTES(lane->landed[r->id], step->expected, r->length_bytes);
}

static void check_round(struct lane *lane)
{
	for (const struct step *step = lane->steps; step < lane->steps + STEPS; step++)
		if (step->status != 0 || (step->request.flags & WEFT_QUIET) == 0)
			EXPECT(lane->from, step->request.op, step->request.id, step->status);
	for (const struct step *step = lane->steps; step < lane->steps + STEPS; step++) {
		if (step->status != 0)
			break;
		if (step->request.op >= WEFT_OP_READ)
			CHECK_BYTES(step->local, step->expected, step->request.length_bytes);
		check_at_target(lane, step);
	}
	CHECK_BYTES(lane->region->bytes, lane->model, MEMORY_BYTES);
	CHECK_OK(weft_resume(lane->from.channel->raw, lane->from.qp));
	lane->stopped = false;
	lane->posted = lane->received = 0;
}

TEST(random_work_matches_the_model)
{
	struct lane *lanes = untouched(LANES * sizeof(*lanes));
	struct pair p = pair_open();

	seed = setup.seed;
	for (size_t i = 0; i < LANES; i++) {
		p = i % 2 == 0 ? pair_beside(p) : p;
		lanes[i].from = i % 2 == 0 ? p.client : p.server;
		lanes[i].to = i % 2 == 0 ? p.server : p.client;
		lanes[i].region = region_at(lanes[i].to.channel->host, zeroed(MEMORY_BYTES),
					    MEMORY_BYTES, ALL_RIGHTS);
	}
	for (int round = 0; round < ROUNDS; round++) {
		for (int left = LANES * STEPS; left > 0;) {
			struct lane *lane = &lanes[below(LANES)];

			if (lane->posted < STEPS) {
				post_step(lane);
				left--;
			}
			if (below(4) == 0)
				post_receives(lane);
			if (below(3) == 0)
				pump();
		}
		for (size_t i = 0; i < LANES; i++)
			post_receives(&lanes[i]);
		for (size_t i = 0; i < LANES; i++)
			check_round(&lanes[i]);
	}
}
