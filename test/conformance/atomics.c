/* SPDX-License-Identifier: BSD-3-Clause */

/* The atomic table against a reference, and atomics under contention. */
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <sys/mman.h>

#include "atomic_reference.h"
#include "common/harness.h"

static struct weft_atomic_info query(enum weft_atomic_op op, enum weft_atomic_type type)
{
	struct weft_atomic_info info = {.struct_bytes = sizeof(info)};

	CHECK_EQ(weft_atomic_query(op, type, &info),
		 reference_supports(op, type) ? 0 : -EOPNOTSUPP);
	return info;
}

TEST(the_query_describes_the_whole_table)
{
	for (int op = 0; op < WEFT_ATOMIC_OP_COUNT; op++) {
		for (int type = 0; type < WEFT_ATOMIC_TYPE_COUNT; type++) {
			struct weft_atomic_info info = query(op, type);

			CHECK(op == 0 || strcmp(info.op_name, query(op - 1, type).op_name) != 0);
			CHECK(type == 0 ||
			      strcmp(info.type_name, query(op, type - 1).type_name) != 0);
			if (!reference_supports(op, type))
				continue;
			CHECK_EQ(info.element_bytes, reference_bytes(type));
			CHECK_EQ(info.element_bytes % info.align_bytes, 0);
			CHECK_EQ(info.max_count, WEFT_MAX_ATOMIC_BYTES / info.element_bytes);
			CHECK_EQ(info.software, 1);
			CHECK(info.native || info.element_bytes > 8);
			CHECK(!info.native || info.element_bytes <= 16);
		}
	}
}

/** One request, with all that it works on. */
struct trial {
	_Alignas(64) uint8_t room[WEFT_MAX_ATOMIC_BYTES + 64];
	uint8_t *target; /* Narrow elements may start anywhere in a word. */
	uint8_t before[WEFT_MAX_ATOMIC_BYTES];
	/* Local buffers are odd by one byte, as they may be. */
	uint8_t odd;
	uint8_t operand[WEFT_MAX_ATOMIC_BYTES];
	uint8_t compare[WEFT_MAX_ATOMIC_BYTES];
	uint8_t fetched[WEFT_MAX_ATOMIC_BYTES];
	bool fetches;
	size_t bytes;
};

static void prepare(struct trial *trial, enum weft_atomic_type type, size_t count, bool fetches,
		    uint64_t *seed)
{
	memset(trial, BLANK, sizeof(*trial));
	trial->target = trial->room + random_next(seed) * reference_bytes(type) % sizeof(uint64_t);
	trial->bytes = count * reference_bytes(type);
	trial->fetches = fetches;
	for (size_t at = 0; at < trial->bytes; at += reference_bytes(type)) {
		reference_pick(type, seed, trial->target + at);
		reference_pick(type, seed, trial->operand + at);
		reference_pick(type, seed, trial->compare + at);
	}
	memcpy(trial->before, trial->target, trial->bytes);
}

static void judge(struct trial *trial, enum weft_atomic_op op, enum weft_atomic_type type)
{
	size_t fetched_bytes = trial->fetches ? trial->bytes : 0;

	for (size_t at = 0; at < trial->bytes; at += reference_bytes(type)) {
		bool fetched_right = !trial->fetches ||
				     reference_same(type, trial->fetched + at, trial->before + at);

		reference_apply(op, type, trial->before + at, trial->operand + at,
				trial->compare + at);
		if (!fetched_right || !reference_same(type, trial->target + at, trial->before + at))
			FAIL("%s on %s: the %s value at byte %zu of %zu is wrong",
			     query(op, type).op_name, query(op, type).type_name,
			     fetched_right ? "new" : "fetched", at, trial->bytes);
	}
	memset(trial->target, BLANK, trial->bytes);
	CHECK(is_blank(trial->room, sizeof(trial->room)));
	CHECK(is_blank(trial->fetched + fetched_bytes, sizeof(trial->fetched) - fetched_bytes));
}

enum {
	TRIALS = 32,
	SCALAR_TRIALS = 24
};

static void post_trials(struct end end, const struct region *region, enum weft_atomic_op op,
			enum weft_atomic_type type, struct trial *trials, uint64_t *seed)
{
	size_t max_count = WEFT_MAX_ATOMIC_BYTES / reference_bytes(type);

	for (size_t i = 0; i < TRIALS; i++) {
		struct trial *trial = &trials[i];
		size_t count = i < TRIALS - 4 ? 2 + random_next(seed) % (max_count - 2) : max_count;

		prepare(trial, type, i < SCALAR_TRIALS ? 1 : count,
			i % 2 == 0 || op == WEFT_ATOMIC_READ, seed);
		POST(end, ATOMIC(op, type, trial->bytes, region->key, (uintptr_t)trial->target),
		     .operand = op == WEFT_ATOMIC_READ ? NULL : trial->operand,
		     .compare = op >= WEFT_ATOMIC_CSWAP_EQ ? trial->compare : NULL,
		     .buffer = trial->fetches ? trial->fetched : NULL, .id = i);
	}
}

TEST(every_operation_on_every_type_matches_the_reference)
{
	const size_t bytes = sizeof(struct trial) * TRIALS * WEFT_ATOMIC_TYPE_COUNT;
	struct pair p = pair_open();
	struct trial(*trials)[TRIALS] = blank(bytes);
	struct region *region =
		region_at(&server, trials, bytes, WEFT_ACCESS_ATOMIC | WEFT_ACCESS_VIRTUAL);
	uint64_t seed = setup.seed;

	for (int op = 0; op < WEFT_ATOMIC_OP_COUNT; op++) {
		for (int type = 0; type < WEFT_ATOMIC_TYPE_COUNT; type++)
			if (reference_supports(op, type))
				post_trials(p.client, region, op, type, trials[type], &seed);
		for (int type = 0; type < WEFT_ATOMIC_TYPE_COUNT; type++) {
			for (size_t i = 0; i < TRIALS && reference_supports(op, type); i++) {
				EXPECT(p.client, WEFT_OP_ATOMIC, i, 0);
				judge(&trials[type][i], op, type);
			}
		}
	}
}

TEST(a_misaligned_target_fails_and_stays_as_it_was)
{
	struct pair p = pair_open();
	struct region *region = region_open(128);
	struct region *odd = region_at(&server, region->bytes + 1, 127, ALL_RIGHTS);
	const uint8_t *operand = zeroed(32);
	uint8_t *fetched = blank(32);

	for (int type = WEFT_INT16; type < WEFT_ATOMIC_TYPE_COUNT; type++) {
		struct weft_atomic_info info = query(WEFT_ATOMIC_SWAP, type);

		REFUSED(p.client, -EINVAL,
			ATOMIC(WEFT_ATOMIC_SWAP, type, info.element_bytes, region->key,
			       info.align_bytes / 2),
			.operand = operand, .buffer = fetched);
	}
	/* It is the address that counts, not the offset. */
	REFUSED(p.client, -EINVAL, FETCH_ADD(fetched, 1, odd->key, 0));
	CHECK(is_blank(region->bytes, 128));
	CHECK(is_blank(fetched, 32));
	RUN(p.client, FETCH_ADD(fetched, 1, odd->key, 7));
}

/* Such a store could undo a write by another engine: the release of a lock, say. */
TEST(an_emulated_swap_that_fails_stores_nothing)
{
	struct pair p = pair_open();
	uint8_t *target = pages(32);
	struct region *region = region_at(&server, target, 32, ALL_RIGHTS);
	const uint8_t *zeroes = zeroed(32);

	CHECK_EQ(mprotect(target, 32, PROT_READ), 0);
	for (int type = 0; type < WEFT_ATOMIC_TYPE_COUNT; type++) {
		struct weft_atomic_info info = query(WEFT_ATOMIC_CSWAP_EQ, type);

		if (!info.native)
			RUN(p.client,
			    ATOMIC(WEFT_ATOMIC_CSWAP_EQ, type, info.element_bytes, region->key, 0),
			    .operand = zeroes, .compare = zeroes);
	}
	CHECK(is_blank(target, 32));
}

TEST(a_peers_atomic_ignores_the_applications_floating_point_mode)
{
#ifndef __x86_64__
	skip("only x86-64 has a mode of its own for atomics");
#endif
	struct {
		long double wide;
		double narrow;
	} *target = blank(sizeof(*target));

	target->wide = LDBL_MAX;
	target->narrow = DBL_MAX;
	/* Before the hosts open, so that their threads inherit it. */
	feclearexcept(FE_ALL_EXCEPT);
	feenableexcept(FE_OVERFLOW);
	fesetround(FE_TOWARDZERO);

	struct pair p = pair_open();
	uint64_t key = region_at(&server, target, sizeof(*target), ALL_RIGHTS)->key;

	RUN(p.client, ATOMIC(WEFT_ATOMIC_SUM, WEFT_LONG_DOUBLE, sizeof(long double), key, 0),
	    .operand = &(const long double){LDBL_MAX});
	RUN(p.client, ATOMIC(WEFT_ATOMIC_SUM, WEFT_DOUBLE, 8, key, sizeof(long double)),
	    .operand = &(const double){DBL_MAX});

	bool kept = fegetexcept() == FE_OVERFLOW && fegetround() == FE_TOWARDZERO;

	fesetenv(FE_DFL_ENV);
	CHECK(kept);
	CHECK(isinf(target->wide));
	CHECK(isinf(target->narrow));
}

TEST(short_operands_are_copied_at_the_post)
{
	enum {
		WORDS = 16
	};
	struct pair p = pair_open();
	struct region *region = region_at(&server, zeroed(128), 128, ALL_RIGHTS);
	const uint64_t *original = noise(128);
	uint64_t *operand = memcpy(blank(128), original, 128);
	uint64_t *compare = zeroed(128);

	POST(p.client, SEND(NULL, 0), .flags = WEFT_QUIET);
	POST(p.client, ATOMIC(WEFT_ATOMIC_CSWAP_EQ, WEFT_UINT64, 128, region->key, 0),
	     .operand = operand, .compare = compare);
	for (int i = 0; i < WORDS; i++)
		operand[i] = compare[i] = 1;
	RUN(p.server, RECV(NULL, 0));
	EXPECT(p.client, WEFT_OP_ATOMIC, 0, 0);
	CHECK_BYTES(region->bytes, original, 128);
}

enum {
	ENGINES = 3,
	ADDS = 20000,
	ADDS_PER_BATCH = 100,
	VECTOR_ADDS = 2000
};

/** Its worker's. */
struct hammer {
	struct end end;
	uint64_t key;
	enum weft_atomic_type type;
	const void *ones;
};

static void add_through_qp(void *argument)
{
	const struct hammer *h = argument;

	for (int i = 1; i <= ADDS; i++) {
		bool last_of_batch = i % ADDS_PER_BATCH == 0;

		POST(h->end, ATOMIC(WEFT_ATOMIC_SUM, h->type, reference_bytes(h->type), h->key, 0),
		     .operand = h->ones, .flags = last_of_batch ? 0 : WEFT_QUIET);
	}
	for (int i = 0; i < ADDS / ADDS_PER_BATCH; i++)
		EXPECT(h->end, WEFT_OP_ATOMIC, 0, 0);
}

/* Each engine of the server gets a thread of its own, and a QP from a thread of the client. */
static void start_hammers(const struct region *word, enum weft_atomic_type type, const void *one)
{
	struct hammer *hammers = zeroed(ENGINES * sizeof(*hammers));
	struct channel *targets[ENGINES];

	for (uint32_t i = 0; i < ENGINES; i++) {
		targets[i] = CHANNEL(&server, .engine = i);
		hammers[i] = (struct hammer){join(CHANNEL(&client, .engine = i), targets[i]).client,
					     word->key, type, one};
	}
	for (size_t i = 0; i < ENGINES; i++) {
		worker_start(keep_polling, NULL, targets[i]);
		worker_start(add_through_qp, &hammers[i], hammers[i].end.channel);
	}
}

/** The word, and how much the application's thread has added to it. */
struct contended {
	_Atomic uint64_t word;
	uint64_t added;
};

static void add_with_c11(void *argument)
{
	struct contended *contended = argument;

	for (; worker_continues(); contended->added += ADDS)
		for (int i = 0; i < ADDS; i++)
			atomic_fetch_add(&contended->word, 1);
}

TEST(engines_and_a_threads_own_c11_atomics_lose_no_update)
{
	client.attr.engines = server.attr.engines = ENGINES;
	static const uint64_t one = 1;
	struct contended *contended = zeroed(sizeof(*contended));

	CHECK(query(WEFT_ATOMIC_SUM, WEFT_UINT64).native);
	/* It has to be at work already, or the engines could finish before it starts. */
	worker_start(add_with_c11, contended, NULL);
	AWAIT(contended->word != 0);
	start_hammers(region_at(&server, contended, 8, ALL_RIGHTS), WEFT_UINT64, &one);
	workers_await(ENGINES);
	workers_join();
	CHECK_EQ(contended->word, (uint64_t)ENGINES * ADDS + contended->added);
}

/** The application adds to one element of a vector, and to its neighbours in the same words. */
struct lanes {
	_Alignas(8) _Atomic uint16_t elements[12];
	uint16_t added;
};

static void add_to_lanes(void *argument)
{
	struct lanes *lanes = argument;

	for (; worker_continues(); lanes->added += ADDS)
		for (int i = 0; i < ADDS; i++)
			for (size_t lane = 0; lane < COUNT_OF(lanes->elements); lane += 5)
				atomic_fetch_add(&lanes->elements[lane], 1);
}

TEST(a_vector_of_narrow_elements_loses_none_of_a_threads_own_updates)
{
	static const uint16_t ones[] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
	struct pair p = pair_open();
	struct lanes *lanes = zeroed(sizeof(*lanes));
	const uint64_t key = region_at(&server, lanes, sizeof(lanes->elements), ALL_RIGHTS)->key;

	worker_start(add_to_lanes, lanes, NULL);
	AWAIT(lanes->elements[0] != 0);
	for (int i = 1; i <= VECTOR_ADDS; i++)
		POST(p.client, ATOMIC(WEFT_ATOMIC_SUM, WEFT_UINT16, sizeof(ones), key, 2),
		     .operand = ones, .flags = i < VECTOR_ADDS ? WEFT_QUIET : 0);
	EXPECT(p.client, WEFT_OP_ATOMIC, 0, 0);
	workers_join();
	for (size_t lane = 0; lane < COUNT_OF(lanes->elements); lane++) {
		const int remote = lane >= 1 && lane <= COUNT_OF(ones) ? VECTOR_ADDS : 0;

		CHECK_EQ(lanes->elements[lane],
			 (uint16_t)(remote + (lane % 5 == 0 ? lanes->added : 0)));
	}
}

TEST(engines_and_a_thread_with_its_own_qp_lose_no_update_of_an_emulated_type)
{
	client.attr.engines = ENGINES;
	server.attr.engines = ENGINES + 1;
	static const long double one[2] = {1, -1};
	long double *word = zeroed(sizeof(one));
	struct region *region = region_at(&server, word, sizeof(one), ALL_RIGHTS);
	struct channel *own = CHANNEL(&server, .engine = ENGINES);
	struct hammer local = {join(own, own).client, region->key, WEFT_LONG_DOUBLE_COMPLEX, one};

	CHECK(!query(WEFT_ATOMIC_SUM, local.type).native);
	start_hammers(region, local.type, one);
	add_through_qp(&local);
	workers_await(ENGINES);
	workers_join();
	CHECK_EQ(word[0], (ENGINES + 1) * ADDS);
	CHECK_EQ(word[1], -(ENGINES + 1) * ADDS);
}
