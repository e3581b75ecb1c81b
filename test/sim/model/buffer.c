/* SPDX-License-Identifier: BSD-3-Clause */

/* Laying buffers out, filling them and wiping them. */
#include "buffer.h"

#include <stdlib.h>
#include <string.h>

#include "agenda.h"

enum {
	MAX_GUARD_BYTES = 16
};

void buffer_init(struct buffer *buffer, uint32_t bytes, uint32_t piece_count,
		 struct sim_random *random)
{
	buffer->bytes = bytes;
	buffer->piece_count = piece_count;
	buffer->block_bytes = bytes + (piece_count + 1) * MAX_GUARD_BYTES;
	buffer->block = malloc(buffer->block_bytes);
	sim_need_memory(buffer->block != NULL);
	memset(buffer->block, BLANK, buffer->block_bytes);

	uint8_t *at = buffer->block;

	for (uint32_t i = 0; i < piece_count; i++) {
		const uint64_t length =
			i + 1 == piece_count ? bytes : sim_random_below(random, bytes / 2 + 1);

		at += 1 + sim_random_below(random, MAX_GUARD_BYTES);
		buffer->pieces[i] = (struct iovec){at, length};
		at += length;
		bytes -= (uint32_t)length;
	}
}

/* Run a statement for each run of the buffer's first bytes. */
#define FOR_EACH_RUN(buffer, bytes, statement)                                           \
	for (size_t i = 0, done = 0; done < (bytes); i++) {                              \
		uint8_t *run = (buffer)->pieces[i].iov_base;                             \
		const size_t length = WF_MIN((buffer)->pieces[i].iov_len, (bytes)-done); \
                                                                                         \
		(statement);                                                             \
		done += length;                                                          \
	}

void buffer_write(const struct buffer *buffer, const uint8_t *from, uint32_t bytes)
{
	FOR_EACH_RUN(buffer, bytes, memcpy(run, from + done, length))
}

void buffer_read(const struct buffer *buffer, uint8_t *to, uint32_t bytes)
{
	FOR_EACH_RUN(buffer, bytes, memcpy(to + done, run, length))
}

void buffer_wipe(const struct buffer *buffer, uint32_t bytes)
{
	FOR_EACH_RUN(buffer, bytes, memset(run, BLANK, length))
}

bool is_blank(const uint8_t *bytes, size_t count)
{
	return count == 0 || (bytes[0] == BLANK && memcmp(bytes, bytes + 1, count - 1) == 0);
}
