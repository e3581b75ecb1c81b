/* SPDX-License-Identifier: BSD-3-Clause */

/* A request's buffer: in one piece or scattered, at any alignment, with guards all round. */
#ifndef MODEL_BUFFER_H
#define MODEL_BUFFER_H

#include "random.h"
#include "weft.h"

/* What fills the guards, and a buffer that is new or has been given back. */
enum {
	BLANK = 0xb7
};

struct buffer {
	uint8_t *block;
	uint32_t block_bytes;
	uint32_t bytes;
	uint32_t piece_count;
	struct iovec pieces[WEFT_MAX_IOV];
};

void buffer_init(struct buffer *buffer, uint32_t bytes, uint32_t piece_count,
		 struct sim_random *random);
/* These work on its first bytes. */
void buffer_write(const struct buffer *buffer, const uint8_t *from, uint32_t bytes);
void buffer_read(const struct buffer *buffer, uint8_t *to, uint32_t bytes);
void buffer_wipe(const struct buffer *buffer, uint32_t bytes);

bool is_blank(const uint8_t *bytes, size_t count);

#endif
