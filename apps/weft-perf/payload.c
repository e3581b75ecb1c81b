/* SPDX-License-Identifier: BSD-3-Clause */

/* Payload memory, and the patterns that fill it. */
#include "payload.h"

#include <endian.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WORD_BYTES sizeof(uint64_t)

static size_t mapped_bytes(size_t bytes)
{
	return bytes == 0 ? 1 : bytes;
}

uint8_t *payload_alloc(size_t bytes, uint32_t misalign_bytes)
{
	uint8_t *payload = mmap(NULL, misalign_bytes + mapped_bytes(bytes), PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	return payload == MAP_FAILED ? NULL : payload + misalign_bytes;
}

void payload_free(uint8_t *payload, size_t bytes)
{
	size_t misalign_bytes = (uintptr_t)payload % (size_t)getpagesize();

	if (payload != NULL)
		munmap(payload - misalign_bytes, misalign_bytes + mapped_bytes(bytes));
}

static uint64_t pattern_word(uint64_t start, size_t offset)
{
	return htole64(start + offset * UINT64_C(0x9e3779b97f4a7c15));
}

void payload_fill(uint8_t *payload, size_t bytes, uint64_t seed)
{
	uint64_t start = scramble(seed);
	uint64_t word;
	size_t offset = 0;

	for (; bytes - offset >= WORD_BYTES; offset += WORD_BYTES) {
		word = pattern_word(start, offset);
		memcpy(payload + offset, &word, WORD_BYTES);
	}
	word = pattern_word(start, offset);
	memcpy(payload + offset, &word, bytes - offset);
}

bool payload_matches(const uint8_t *payload, size_t bytes, uint64_t seed)
{
	uint64_t start = scramble(seed);
	uint64_t differences = 0;
	uint64_t word;
	size_t offset = 0;

	for (; bytes - offset >= WORD_BYTES; offset += WORD_BYTES) {
		memcpy(&word, payload + offset, WORD_BYTES);
		differences |= word ^ pattern_word(start, offset);
	}
	word = pattern_word(start, offset);
	return differences == 0 && memcmp(payload + offset, &word, bytes - offset) == 0;
}

void payload_swap(uint8_t *payload, size_t bytes, size_t element_bytes)
{
	for (size_t at = 0; element_bytes != 0 && bytes - at >= element_bytes; at += element_bytes)
		for (size_t low = at, high = at + element_bytes - 1; low < high; low++, high--) {
			uint8_t byte = payload[low];

			payload[low] = payload[high];
			payload[high] = byte;
		}
}
