/* SPDX-License-Identifier: BSD-3-Clause */

/* Compression as a table of functions, so that the protocol includes no library's header. */
#ifndef WF_CODEC_H
#define WF_CODEC_H

#include <stdint.h>

/* Each block stands alone. Nothing here allocates, or keeps any state. */
struct wf_codec {
	/* Take as many of *plain_bytes as fit, and set it to that. Returns the block's size. */
	uint32_t (*pack)(const uint8_t *plain, uint32_t *plain_bytes, uint8_t *block,
			 uint32_t room_bytes);
	/* Returns how many bytes the block held, or 0 if it is malformed or they don't fit. */
	uint32_t (*expand)(const uint8_t *block, uint32_t block_bytes, uint8_t *plain,
			   uint32_t room_bytes);
};

extern const struct wf_codec wf_lz4;

#endif
