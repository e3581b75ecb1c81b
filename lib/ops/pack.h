/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Compressed records. Each holds the next bytes of one request and refers to no other record, so
 * no QP's data shares a block with another's, and one block of memory serves any message.
 */
#ifndef WF_PACK_H
#define WF_PACK_H

#include "ops/state.h"
#include "wire/record.h"

/* A record that may be worth compressing: the QP's next bytes, of left_bytes that remain. */
struct wf_packable {
	struct wf_busy *busy;
	enum wf_record_type type; /* What it would be otherwise. */
	uint32_t left_bytes;
	/* Where the bytes are: at offset in a request, or else in memory that is shared. */
	const struct weft_request *request;
	uint32_t offset;
	const uint8_t *shared;
};

/* Would wf_pack() try? */
bool wf_would_pack(struct wf_busy *busy, uint32_t left_bytes);
/* Write it, if that saves enough. Returns how many bytes it holds, or 0 after writing nothing. */
uint32_t wf_pack(struct wf_node *node, struct wf_traffic *traffic,
		 const struct wf_packable *packable);

/* Turn a packed record into the one that it stands for, which is good until the next call. */
bool wf_unpack(const struct wf_node *node, struct wf_record *record);

#endif
