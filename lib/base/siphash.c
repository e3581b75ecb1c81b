/* SPDX-License-Identifier: BSD-3-Clause */

/* SipHash-2-4 (Aumasson and Bernstein, 2012) over whole words. */
#include "base/siphash.h"

static uint64_t rotate(uint64_t word, unsigned bits)
{
	return word << bits | word >> (64 - bits);
}

static void half_round(uint64_t *a, uint64_t *b, uint64_t *c, uint64_t *d, unsigned b_bits,
		       unsigned d_bits)
{
	*a += *b;
	*c += *d;
	*b = rotate(*b, b_bits) ^ *a;
	*d = rotate(*d, d_bits) ^ *c;
	*a = rotate(*a, 32);
}

static void mix(uint64_t v[4], unsigned rounds)
{
	while (rounds-- > 0) {
		half_round(&v[0], &v[1], &v[2], &v[3], 13, 16);
		half_round(&v[2], &v[1], &v[0], &v[3], 17, 21);
	}
}

uint64_t wf_siphash(const struct wf_secret *secret, const uint64_t *words, size_t count)
{
	uint64_t v[4] = {
		secret->words[0] ^ UINT64_C(0x736f6d6570736575),
		secret->words[1] ^ UINT64_C(0x646f72616e646f6d),
		secret->words[0] ^ UINT64_C(0x6c7967656e657261),
		secret->words[1] ^ UINT64_C(0x7465646279746573),
	};

	for (size_t i = 0; i <= count; i++) {
		/* A last word holds the length in bytes, in its top byte. */
		uint64_t word = i < count ? words[i] : (uint64_t)count * 8 << 56;

		v[3] ^= word;
		mix(v, 2);
		v[0] ^= word;
	}
	v[2] ^= 0xff;
	mix(v, 4);
	return v[0] ^ v[1] ^ v[2] ^ v[3];
}
