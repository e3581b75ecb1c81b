/* SPDX-License-Identifier: BSD-3-Clause */

/* Every atomic operation on every type, generated from the lists below. */
#include "ops/atomic.h"

#include <errno.h>
#include <float.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "base/attr.h"
#include "ops/float_mode.h"
#include "weft_driver.h"

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

/*
 * Operations: the new value from the target t, the operand o and the compare value c. Arithmetic
 * is done in `wide`, which is unsigned for integers so that it wraps.
 */
#define ANY_TYPE_OPS(X, ...)                         \
	X(SUM, ((wide)t + (wide)o), __VA_ARGS__)     \
	X(PROD, ((wide)t * (wide)o), __VA_ARGS__)    \
	X(LOR, (t != 0 || o != 0), __VA_ARGS__)      \
	X(LAND, (t != 0 && o != 0), __VA_ARGS__)     \
	X(LXOR, ((t != 0) != (o != 0)), __VA_ARGS__) \
	X(READ, t, __VA_ARGS__)                      \
	X(SWAP, o, __VA_ARGS__)                      \
	X(CSWAP_EQ, (c == t ? o : t), __VA_ARGS__)   \
	X(CSWAP_NE, (c != t ? o : t), __VA_ARGS__)

#define REAL_OPS(X, ...)                           \
	ANY_TYPE_OPS(X, __VA_ARGS__)               \
	X(MIN, (o < t ? o : t), __VA_ARGS__)       \
	X(MAX, (o > t ? o : t), __VA_ARGS__)       \
	X(CSWAP_LE, (c <= t ? o : t), __VA_ARGS__) \
	X(CSWAP_LT, (c < t ? o : t), __VA_ARGS__)  \
	X(CSWAP_GE, (c >= t ? o : t), __VA_ARGS__) \
	X(CSWAP_GT, (c > t ? o : t), __VA_ARGS__)

#define INTEGER_OPS(X, ...)                       \
	REAL_OPS(X, __VA_ARGS__)                  \
	X(BOR, ((wide)t | (wide)o), __VA_ARGS__)  \
	X(BAND, ((wide)t & (wide)o), __VA_ARGS__) \
	X(BXOR, ((wide)t ^ (wide)o), __VA_ARGS__) \
	X(MSWAP, (((wide)o & (wide)c) | ((wide)t & ~(wide)c)), __VA_ARGS__)

/* Types: name, C type, `wide`, the type of one part, its operations, and how it is made atomic. */
#define TYPES(X)                                                                        \
	X(INT8, int8_t, uint32_t, int8_t, INTEGER_OPS, 8)                               \
	X(UINT8, uint8_t, uint32_t, uint8_t, INTEGER_OPS, 8)                            \
	X(INT16, int16_t, uint32_t, int16_t, INTEGER_OPS, 16)                           \
	X(UINT16, uint16_t, uint32_t, uint16_t, INTEGER_OPS, 16)                        \
	X(INT32, int32_t, uint32_t, int32_t, INTEGER_OPS, 32)                           \
	X(UINT32, uint32_t, uint32_t, uint32_t, INTEGER_OPS, 32)                        \
	X(INT64, int64_t, uint64_t, int64_t, INTEGER_OPS, 64)                           \
	X(UINT64, uint64_t, uint64_t, uint64_t, INTEGER_OPS, 64)                        \
	X(INT128, int128, uint128, int128, INTEGER_OPS, 0)                              \
	X(UINT128, uint128, uint128, uint128, INTEGER_OPS, 0)                           \
	X(FLOAT, float, float, float, REAL_OPS, 32)                                     \
	X(DOUBLE, double, double, double, REAL_OPS, 64)                                 \
	X(LONG_DOUBLE, long double, long double, long double, REAL_OPS, 0)              \
	X(FLOAT_COMPLEX, float _Complex, float _Complex, float, ANY_TYPE_OPS, 64)       \
	X(DOUBLE_COMPLEX, double _Complex, double _Complex, double, ANY_TYPE_OPS, 0)    \
	X(LONG_DOUBLE_COMPLEX, long double _Complex, long double _Complex, long double, \
	  ANY_TYPE_OPS, 0)

/* Of the process, so that engines of different contexts exclude each other too. */
static struct {
	_Alignas(WF_CACHE_LINE) atomic_flag taken;
} stripes[64];

static atomic_flag *lock_element(const uint8_t *target)
{
	atomic_flag *lock = &stripes[(uintptr_t)target / 16 % WF_COUNT_OF(stripes)].taken;

	/* Pairs with the release that ends an emulated operation. The holder may lack a core. */
	while (atomic_flag_test_and_set_explicit(lock, memory_order_acquire))
		sched_yield();
	return lock;
}

/* The new value of the element at this offset in the request, from one copy of it to another. */
#define COMPUTE(op, result, type, offset, from, to)                \
	{                                                          \
		type t, o = 0, c = 0;                              \
                                                                   \
		memcpy(&t, from, sizeof(t));                       \
		if ((op) != WEFT_ATOMIC_READ)                      \
			memcpy(&o, operand + (offset), sizeof(o)); \
		if (wf_atomic_compares(op))                        \
			memcpy(&c, compare + (offset), sizeof(c)); \
		t = (type)(result);                                \
		memcpy(to, &t, sizeof(t));                         \
	}

/*
 * Each APPLY does what comes next, and moves `at` past it.
 *
 * With `bits` 0, under a lock. Whole words are stored, so that a reader sees none torn; and none if
 * the value stays, or a failed swap could undo a write that doesn't take the lock.
 */
#define APPLY_0(op, result, type, integer)                                              \
	atomic_flag *lock = lock_element(target + at);                                  \
	uint64_t *element = (uint64_t *)(target + at);                                  \
	uint64_t words[sizeof(type) / 8] = {0};                                         \
                                                                                        \
	for (size_t i = 0; i < WF_COUNT_OF(words); i++)                                 \
		words[i] = __atomic_load_n(element + i, __ATOMIC_ACQUIRE);              \
	memcpy(old + at, words, sizeof(type));                                          \
	COMPUTE(op, result, type, at, words, words)                                     \
	if (IS_LONG_DOUBLE((type)0)) {                                                  \
		clear_padding(old + at, sizeof(type));                                  \
		clear_padding((uint8_t *)words, sizeof(type));                          \
	}                                                                               \
	const bool changes =                                                            \
		(op) != WEFT_ATOMIC_READ && memcmp(words, old + at, sizeof(type)) != 0; \
                                                                                        \
	for (size_t i = 0; changes && i < WF_COUNT_OF(words); i++)                      \
		__atomic_store_n(element + i, words[i], __ATOMIC_RELEASE);              \
	atomic_flag_clear_explicit(lock, memory_order_release);                         \
	at += sizeof(type)

/*
 * Otherwise on a word that holds one element or several: by one instruction for a lone sum, or by
 * compare and swap.
 */
#define APPLY_WORD(op, result, type, integer, word)                                             \
	word seen, wanted;                                                                      \
                                                                                                \
	if ((op) == WEFT_ATOMIC_SUM && (integer) && sizeof(word) == sizeof(type)) {             \
		memcpy(&wanted, operand + at, sizeof(word));                                    \
		seen = __atomic_fetch_add((word *)(target + at), wanted, __ATOMIC_SEQ_CST);     \
	} else {                                                                                \
		seen = __atomic_load_n((word *)(target + at), __ATOMIC_SEQ_CST);                \
		do                                                                              \
			for (size_t lane = 0; lane < sizeof(word); lane += sizeof(type))        \
				COMPUTE(op, result, type, at + lane, (uint8_t *)&seen + lane,   \
					(uint8_t *)&wanted + lane)                              \
		while ((op) != WEFT_ATOMIC_READ &&                                              \
		       !__atomic_compare_exchange_n((word *)(target + at), &seen, wanted, true, \
						    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));       \
	}                                                                                       \
	memcpy(old + at, &seen, sizeof(word));                                                  \
	at += sizeof(word)

/* A locked instruction costs the same at any width, so narrow elements share one where they can. */
#define APPLY_NARROW(word, ...)                                                                   \
	if (bytes - at >= sizeof(uint64_t) && (uintptr_t)(target + at) % sizeof(uint64_t) == 0) { \
		APPLY_WORD(__VA_ARGS__, uint64_t);                                                \
		continue;                                                                         \
	}                                                                                         \
	APPLY_WORD(__VA_ARGS__, word)

#define APPLY_8(...) APPLY_NARROW(uint8_t, __VA_ARGS__)
#define APPLY_16(...) APPLY_NARROW(uint16_t, __VA_ARGS__)
#define APPLY_32(...) APPLY_NARROW(uint32_t, __VA_ARGS__)
#define APPLY_64(...) APPLY_WORD(__VA_ARGS__, uint64_t)

#define IS_LONG_DOUBLE(value) \
	_Generic((value), long double : true, long double _Complex : true, default : false)

/* x87's format fills ten bytes; the rest of each long double is whatever was there before. */
static void clear_padding(uint8_t *elements, size_t bytes)
{
	enum {
		USED_BYTES = LDBL_MANT_DIG == 64 ? 10 : sizeof(long double)
	};

	for (size_t i = 0; i < bytes; i += sizeof(long double))
		memset(elements + i + USED_BYTES, 0, sizeof(long double) - USED_BYTES);
}

#define DEFINE_OP(op, result, name, type, wide_type, bits)                                      \
	static void apply_##name##_##op(uint8_t *target, const uint8_t *operand,                \
					const uint8_t *compare, uint8_t *old, size_t bytes)     \
	{                                                                                       \
		typedef wide_type wide __attribute__((unused));                                 \
		struct wf_float_mode mode;                                                      \
		const bool reset = WEFT_##name >= WEFT_FLOAT && wf_float_mode_reset(&mode);     \
		size_t at = 0;                                                                  \
                                                                                                \
		do {                                                                            \
			APPLY_##bits(WEFT_ATOMIC_##op, result, type, WEFT_##name < WEFT_FLOAT); \
		} while (at < bytes);                                                           \
		if (reset)                                                                      \
			wf_float_mode_set(&mode);                                               \
	}
#define DEFINE_OPS(name, type, wide, part, OPS, bits) OPS(DEFINE_OP, name, type, wide, bits)
/* NOLINTNEXTLINE(readability-non-const-parameter): the atomic built-ins write the target. */
TYPES(DEFINE_OPS)

#define OP_ENTRY(op, result, name) [WEFT_ATOMIC_##op] = apply_##name##_##op,
#define TYPE_ENTRY(id, type, wide, part, OPS, bits)                         \
	[WEFT_##id] = {                                                     \
		.name = #id,                                                \
		.bytes = sizeof(type),                                      \
		.align_bytes = (bits) != 0 ? sizeof(type) : _Alignof(type), \
		.part_bytes = sizeof(part),                                 \
		.native = (bits) != 0,                                      \
		.long_double = IS_LONG_DOUBLE((part)0),                     \
		.ops = {OPS(OP_ENTRY, id)},                                 \
	},
const struct wf_atomic_type wf_atomic_types[WEFT_ATOMIC_TYPE_COUNT] = {TYPES(TYPE_ENTRY)};

#define OP_NAME(op, result, unused) [WEFT_ATOMIC_##op] = #op,
static const char *const op_names[WEFT_ATOMIC_OP_COUNT] = {INTEGER_OPS(OP_NAME, 0)};

void wf_atomic_reorder(const struct wf_atomic_type *type, uint8_t *elements, size_t bytes)
{
	if (type->long_double) {
		clear_padding(elements, bytes);
		return;
	}
	for (uint8_t *part = elements; part < elements + bytes; part += type->part_bytes)
		for (uint8_t *low = part, *high = part + type->part_bytes - 1; low < high;) {
			const uint8_t byte = *low;

			*low++ = *high;
			*high-- = byte;
		}
}

int weft_atomic_query(enum weft_atomic_op op, enum weft_atomic_type type,
		      struct weft_atomic_info *info)
{
	if ((unsigned)op >= WEFT_ATOMIC_OP_COUNT || (unsigned)type >= WEFT_ATOMIC_TYPE_COUNT)
		return weft_fail(-EINVAL, "no atomic has operation %d and type %d", op, type);
	if (wf_info_check(&wf_sized_atomic_info, info) != 0)
		return -EINVAL;

	const struct wf_atomic_type *entry = &wf_atomic_types[type];
	struct weft_atomic_info own = {.op_name = op_names[op], .type_name = entry->name};

	if (entry->ops[op] != NULL) {
		own.element_bytes = entry->bytes;
		own.align_bytes = entry->align_bytes;
		own.max_count = WEFT_MAX_ATOMIC_BYTES / entry->bytes;
		own.software = 1;
		own.native = entry->native;
	}
	wf_info_write(&wf_sized_atomic_info, info, &own);
	if (entry->ops[op] == NULL)
		return weft_fail(-EOPNOTSUPP, "%s has no meaning for %s", op_names[op],
				 entry->name);
	return 0;
}
