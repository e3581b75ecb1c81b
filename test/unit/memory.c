/* SPDX-License-Identifier: BSD-3-Clause */

/* Copies and keys. */
#include "unit.h"

/* The copy is compiled once more here, so that a test can hide instructions from it. */
#ifdef __x86_64__
#include <immintrin.h>

static const char *hidden_features;
#define __builtin_cpu_supports(feature) /* NOLINT */ \
	(strstr(hidden_features, feature) == NULL && __builtin_cpu_supports(feature))
#endif
#define wf_copy_ordered copy_ordered_again
#include "mem/copy.c" /* NOLINT(bugprone-suspicious-include) */

enum {
	LONGEST_BYTES = 5 * WF_CACHE_LINE,
	ROOM_BYTES = LONGEST_BYTES + 3 * WF_CACHE_LINE,
};

static void short_copy(uint8_t *to, const uint8_t *from, size_t bytes)
{
	wf_copy(to, from, bytes);
}

static void check_copy(void (*copy)(uint8_t *to, const uint8_t *from, size_t bytes))
{
	_Alignas(WF_CACHE_LINE) uint8_t from[ROOM_BYTES];
	_Alignas(WF_CACHE_LINE) uint8_t to[ROOM_BYTES];
	uint8_t expected[ROOM_BYTES];
	unsigned wrong = 0;

	for (size_t i = 0; i < sizeof(from); i++)
		from[i] = (uint8_t)(i % 251 + 1);
	for (size_t offset = 0; offset < WF_CACHE_LINE; offset++)
		for (size_t bytes = 0; bytes <= LONGEST_BYTES; bytes++) {
			const uint8_t *source = from + offset * 5 % WF_CACHE_LINE;

			memset(to, 0, sizeof(to));
			memset(expected, 0, sizeof(expected));
			memcpy(expected + WF_CACHE_LINE + offset, source, bytes);
			copy(to + WF_CACHE_LINE + offset, source, bytes);
			wrong += memcmp(to, expected, sizeof(to)) != 0;
		}
	CU_ASSERT_EQUAL(wrong, 0);
}

static void to_shared(uint8_t *to, const uint8_t *from, size_t bytes)
{
	copy_ordered_again(to, from, bytes, (uintptr_t)to);
}

static void from_shared(uint8_t *to, const uint8_t *from, size_t bytes)
{
	copy_ordered_again(to, from, bytes, (uintptr_t)from);
}

static void the_short_copy_is_exact(void)
{
	check_copy(short_copy);
}

static void the_ordered_copy_is_exact_on_each_path_that_this_cpu_has(void)
{
#ifdef __x86_64__
	static const char *const hidden[] = {"", "avx512bw", "avx512bw avx2"};

	for (size_t i = 0; i < WF_COUNT_OF(hidden); i++) {
		hidden_features = hidden[i];
		check_copy(to_shared);
		check_copy(from_shared);
	}
#else
	check_copy(to_shared);
	check_copy(from_shared);
#endif
}

static uint8_t memory[100];

static struct weft_mr *add_region(struct wf_regions *regions, uint32_t access)
{
	const struct weft_mr_attr attr = {
		.addr = memory, .length_bytes = sizeof(memory), .access = access};

	return wf_region_add(regions, (struct weft_context *)regions, &attr);
}

static void region_keys_never_come_back(void)
{
	static uint64_t keys[500];
	struct wf_regions regions;

	CU_ASSERT_FATAL(wf_regions_init(&regions, 1, &(struct wf_secret){{5, 6}}));
	for (size_t i = 0; i < WF_COUNT_OF(keys); i++) {
		struct weft_mr *region = add_region(&regions, WEFT_ACCESS_READ);
		size_t live = 0;

		keys[i] = wf_grant_key(&region->grant);
		for (size_t earlier = 0; earlier <= i; earlier++)
			live += wf_region_find(&regions, keys[earlier]) != NULL;
		CU_ASSERT(live == 1 && !wf_key_is_bound(keys[i]));
		CU_ASSERT_PTR_NULL(add_region(&regions, WEFT_ACCESS_READ));
		wf_region_revoke(region);
		wf_region_remove(&regions, region);
	}
	wf_regions_destroy(&regions);
}

static void a_grant_gives_only_its_range_and_rights(void)
{
	static const struct {
		uint64_t addr;
		uint64_t bytes;
		enum wf_cause cause;
	} cases[] = {
		{1000, 100, WF_CAUSE_NONE},
		{1100, 0, WF_CAUSE_NONE},
		{999, 1, WF_CAUSE_BAD_RANGE},
		{1000, 101, WF_CAUSE_BAD_RANGE},
		{1101, 0, WF_CAUSE_BAD_RANGE},
		{1001, UINT64_MAX, WF_CAUSE_BAD_RANGE},
		{UINT64_MAX, 1002, WF_CAUSE_BAD_RANGE},
	};
	const struct wf_grant grant = {
		.base = memory, .first_addr = 1000, .bytes = 100, .rights = WEFT_ACCESS_READ};
	uint8_t *where = NULL;

	for (size_t i = 0; i < WF_COUNT_OF(cases); i++)
		CU_ASSERT(wf_grant_check(&grant, cases[i].addr, cases[i].bytes, WEFT_ACCESS_READ,
					 &where) == cases[i].cause);
	CU_ASSERT(where == memory + 100);
	CU_ASSERT(wf_grant_check(&grant, 1000, 1, WEFT_ACCESS_WRITE, &where) == WF_CAUSE_BAD_RIGHT);
	CU_ASSERT(wf_grant_check(NULL, 1000, 1, WEFT_ACCESS_READ, &where) == WF_CAUSE_BAD_KEY);
}

static void bound_keys_wrap_past_zero_and_die_with_their_region(void)
{
	struct wf_bindings bindings = {.last_key = UINT32_MAX - 1};
	struct wf_regions regions;
	uint64_t keys[3];

	CU_ASSERT_FATAL(wf_regions_init(&regions, 1, &(struct wf_secret){{5, 6}}));
	CU_ASSERT_FATAL(wf_bindings_init(&bindings, 2));

	struct weft_mr *region = add_region(&regions, WEFT_ACCESS_READ);

	CU_ASSERT(wf_bind(&bindings, 7, region, 1, 100, WEFT_ACCESS_READ, keys) == -ERANGE);
	CU_ASSERT(wf_bind(&bindings, 7, region, 0, 1, WEFT_ACCESS_WRITE, keys) == -EACCES);
	for (int i = 0; i < 3; i++)
		CU_ASSERT(wf_bind(&bindings, 7, region, 0, 1, WEFT_ACCESS_READ, &keys[i]) ==
			  (i < 2 ? 0 : -EAGAIN));
	CU_ASSERT(keys[0] == UINT32_MAX && keys[1] == 1);
	CU_ASSERT_PTR_NOT_NULL(wf_binding_find(&bindings, 7, keys[1]));
	CU_ASSERT_PTR_NULL(wf_binding_find(&bindings, 8, keys[1]));
	wf_region_revoke(region);
	CU_ASSERT_PTR_NULL(wf_binding_find(&bindings, 7, keys[1]));
	wf_bindings_destroy(&bindings);
	wf_regions_destroy(&regions);
}

CU_TestInfo memory_tests[] = {
	TEST(the_short_copy_is_exact),
	TEST(the_ordered_copy_is_exact_on_each_path_that_this_cpu_has),
	TEST(region_keys_never_come_back),
	TEST(a_grant_gives_only_its_range_and_rights),
	TEST(bound_keys_wrap_past_zero_and_die_with_their_region),
	CU_TEST_INFO_NULL,
};
