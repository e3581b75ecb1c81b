/* SPDX-License-Identifier: BSD-3-Clause */

/* The codec from liblz4, in its block format. */
#include <lz4.h>

#include "transform/codec.h"

static uint32_t pack(const uint8_t *plain, uint32_t *plain_bytes, uint8_t *block,
		     uint32_t room_bytes)
{
	int taken = (int)*plain_bytes;
	const int bytes =
		LZ4_compress_destSize((const char *)plain, (char *)block, &taken, (int)room_bytes);

	*plain_bytes = bytes > 0 ? (uint32_t)taken : 0;
	return (uint32_t)bytes;
}

static uint32_t expand(const uint8_t *block, uint32_t block_bytes, uint8_t *plain,
		       uint32_t room_bytes)
{
	const int bytes = LZ4_decompress_safe((const char *)block, (char *)plain, (int)block_bytes,
					      (int)room_bytes);

	return bytes > 0 ? (uint32_t)bytes : 0;
}

const struct wf_codec wf_lz4 = {pack, expand};
