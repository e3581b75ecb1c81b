/* SPDX-License-Identifier: BSD-3-Clause */

/* Atomics the slow way: widen every integer to 128 bits and every other number to long double. */
#include "atomic_reference.h"

#include <math.h>

#include "common/harness.h"

typedef unsigned __int128 wide;

/** An element of any type. Bits are sign-extended; a real number has no imaginary part. */
struct value {
	wide bits;
	long double real;
	long double imaginary;
};

static bool is_integer(enum weft_atomic_type type)
{
	return type <= WEFT_UINT128;
}

static bool is_signed(enum weft_atomic_type type)
{
	return type % 2 == WEFT_INT8 % 2;
}

static bool is_complex(enum weft_atomic_type type)
{
	return type >= WEFT_FLOAT_COMPLEX;
}

static size_t part_bytes(enum weft_atomic_type type)
{
	static const size_t of_real[] = {sizeof(float), sizeof(double), sizeof(long double)};

	return is_integer(type) ? (size_t)1 << (type / 2) : of_real[(type - WEFT_FLOAT) % 3];
}

size_t reference_bytes(enum weft_atomic_type type)
{
	return part_bytes(type) * (is_complex(type) ? 2 : 1);
}

bool reference_supports(enum weft_atomic_op op, enum weft_atomic_type type)
{
	if ((op >= WEFT_ATOMIC_BOR && op <= WEFT_ATOMIC_BXOR) || op == WEFT_ATOMIC_MSWAP)
		return is_integer(type);
	if (op <= WEFT_ATOMIC_MAX || op >= WEFT_ATOMIC_CSWAP_LE)
		return !is_complex(type);
	return true;
}

union real {
	float single;
	double twice;
	long double extended;
};

static long double load_real(const uint8_t *from, size_t bytes)
{
	union real real = {0};

	memcpy(&real, from, bytes);
	if (bytes == sizeof(float))
		return real.single;
	return bytes == sizeof(double) ? real.twice : real.extended;
}

static void store_real(uint8_t *to, size_t bytes, long double number)
{
	union real real;

	/* Padding that differs from element to element must not matter to a comparison. */
	fill_noise(&real, sizeof(real), (uintptr_t)to);
	if (bytes == sizeof(float))
		real.single = (float)number;
	else if (bytes == sizeof(double))
		real.twice = (double)number;
	else
		real.extended = number;
	memcpy(to, &real, bytes);
}

/* Where an integer's byte of this significance lies. */
static size_t place_of(size_t significance, size_t bytes)
{
	return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? significance : bytes - 1 - significance;
}

static struct value load(enum weft_atomic_type type, const uint8_t *from)
{
	size_t bytes = part_bytes(type);
	struct value value = {0};

	if (!is_integer(type)) {
		value.real = load_real(from, bytes);
		value.imaginary = is_complex(type) ? load_real(from + bytes, bytes) : 0;
		return value;
	}
	if (is_signed(type) && from[place_of(bytes - 1, bytes)] >= 0x80)
		value.bits = ~(wide)0;
	for (size_t i = bytes; i-- > 0;)
		value.bits = value.bits << 8 | from[place_of(i, bytes)];
	return value;
}

static void store(enum weft_atomic_type type, uint8_t *to, struct value value)
{
	size_t bytes = part_bytes(type);

	if (is_integer(type)) {
		for (size_t i = 0; i < bytes; i++)
			to[place_of(i, bytes)] = (uint8_t)(value.bits >> 8 * i);
		return;
	}
	store_real(to, bytes, value.real);
	if (is_complex(type))
		store_real(to + bytes, bytes, value.imaginary);
}

void reference_pick(enum weft_atomic_type type, uint64_t *seed, uint8_t *element)
{
	/* Sums and products of these are exact in every type. */
	static const long double reals[] = {0, 1, -2.5L, 1024.25L, -0.0L, INFINITY, NAN};
	wide top = (wide)1 << (8 * part_bytes(type) - 1);
	wide any = (wide)random_next(seed) << 64 | *seed;
	const wide integers[] = {0, 1, ~(wide)0, top, top - 1, any, any >> 3};
	size_t choice = random_next(seed) % COUNT_OF(reals);

	store(type, element,
	      (struct value){integers[choice], reals[is_complex(type) ? choice % 3 : choice],
			     reals[random_next(seed) % 2 * 3]});
}

/* The fields that a type doesn't use are zero, so one expression serves for all types. */
static bool is_true(struct value v)
{
	return v.bits != 0 || v.real != 0 || v.imaginary != 0;
}

static bool equal(struct value a, struct value b)
{
	return a.bits == b.bits && a.real == b.real && a.imaginary == b.imaginary;
}

static bool less(enum weft_atomic_type type, struct value a, struct value b)
{
	if (!is_integer(type))
		return a.real < b.real;
	return is_signed(type) ? (__int128)a.bits < (__int128)b.bits : a.bits < b.bits;
}

static struct value truth(bool condition)
{
	return (struct value){.bits = condition, .real = condition};
}

static struct value product(enum weft_atomic_type type, struct value t, struct value o)
{
	if (!is_complex(type))
		return (struct value){.bits = t.bits * o.bits, .real = t.real * o.real};
	return (struct value){.real = t.real * o.real - t.imaginary * o.imaginary,
			      .imaginary = t.real * o.imaginary + t.imaginary * o.real};
}

void reference_apply(enum weft_atomic_op op, enum weft_atomic_type type, uint8_t *target,
		     const uint8_t *operand, const uint8_t *compare)
{
	struct value t = load(type, target);
	struct value o = load(type, operand);
	struct value c = load(type, compare);
	const struct value results[WEFT_ATOMIC_OP_COUNT] = {
		[WEFT_ATOMIC_MIN] = less(type, o, t) ? o : t,
		[WEFT_ATOMIC_MAX] = less(type, t, o) ? o : t,
		[WEFT_ATOMIC_SUM] = {t.bits + o.bits, t.real + o.real, t.imaginary + o.imaginary},
		[WEFT_ATOMIC_PROD] = product(type, t, o),
		[WEFT_ATOMIC_LOR] = truth(is_true(t) || is_true(o)),
		[WEFT_ATOMIC_LAND] = truth(is_true(t) && is_true(o)),
		[WEFT_ATOMIC_LXOR] = truth(is_true(t) != is_true(o)),
		[WEFT_ATOMIC_BOR] = {.bits = t.bits | o.bits},
		[WEFT_ATOMIC_BAND] = {.bits = t.bits & o.bits},
		[WEFT_ATOMIC_BXOR] = {.bits = t.bits ^ o.bits},
		[WEFT_ATOMIC_READ] = t,
		[WEFT_ATOMIC_SWAP] = o,
		[WEFT_ATOMIC_CSWAP_EQ] = equal(c, t) ? o : t,
		[WEFT_ATOMIC_CSWAP_NE] = equal(c, t) ? t : o,
		[WEFT_ATOMIC_CSWAP_LE] = less(type, c, t) || equal(c, t) ? o : t,
		[WEFT_ATOMIC_CSWAP_LT] = less(type, c, t) ? o : t,
		[WEFT_ATOMIC_CSWAP_GE] = less(type, t, c) || equal(c, t) ? o : t,
		[WEFT_ATOMIC_CSWAP_GT] = less(type, t, c) ? o : t,
		[WEFT_ATOMIC_MSWAP] = {.bits = (o.bits & c.bits) | (t.bits & ~c.bits)},
	};

	store(type, target, results[op]);
}

bool reference_same(enum weft_atomic_type type, const uint8_t *left, const uint8_t *right)
{
	struct value a = load(type, left);
	struct value b = load(type, right);

	if (isnan(a.real) || isnan(b.real))
		return isnan(a.real) && isnan(b.real);
	return equal(a, b) && (signbit(a.real) != 0) == (signbit(b.real) != 0);
}
