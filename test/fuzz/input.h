/* SPDX-License-Identifier: BSD-3-Clause */

/* Reading a fuzzer's input as a run of choices. Past its end, every choice is 0. */
#ifndef FUZZ_INPUT_H
#define FUZZ_INPUT_H

#include "base/bytes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
	const uint8_t *at;
	const uint8_t *end;
};

static inline uint32_t take8(struct input *input)
{
	return input->at != input->end ? *input->at++ : 0;
}

static inline uint32_t take16(struct input *input)
{
	const uint32_t low = take8(input);

	return low | take8(input) << 8;
}

static inline void take_bytes(struct input *input, uint8_t *to, size_t count)
{
	const size_t there = WF_MIN(count, (size_t)(input->end - input->at));

	wf_copy(to, input->at, there);
	memset(to + there, 0, count - there);
	input->at += there;
}

/* Mostly small, in one byte; else a few packets' worth, just below 2^64, or anything. */
static inline uint64_t take_number(struct input *input)
{
	const uint32_t first = take8(input);
	uint8_t word[8];

	if (first < 0x80)
		return first;
	if (first < 0xe0)
		return (first - 0x80) << 8 | take8(input);
	if (first < 0xff)
		return (uint64_t)first - 0xff;
	take_bytes(input, word, sizeof(word));
	return wf_load64(word);
}

/* From a nanosecond to two seconds. */
static inline uint64_t take_duration_ns(struct input *input)
{
	return UINT64_C(1) << take8(input) % 32;
}

#endif
