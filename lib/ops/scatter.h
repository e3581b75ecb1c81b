/* SPDX-License-Identifier: BSD-3-Clause */

/* Copying to and from a request's buffer or scatter list. The range always lies within it. */
#ifndef WF_SCATTER_H
#define WF_SCATTER_H

#include "base/bytes.h"
#include "transform/swap.h"
#include "weft.h"

/* A list's byte at offset, and through run_bytes how many follow it in the same entry. */
static inline uint8_t *wf_locate_entry(const struct weft_request *request, size_t offset,
				       size_t *run_bytes)
{
	const struct iovec *entry = request->iov;

	for (; offset >= entry->iov_len; entry++)
		offset -= entry->iov_len;
	*run_bytes = entry->iov_len - offset;
	return (uint8_t *)entry->iov_base + offset;
}

/*
 * The byte at offset, and through run_bytes how many from there on can be used where they lie. A
 * request that swaps has been given a list when it was captured, so one buffer needs no such test.
 */
static inline uint8_t *wf_locate(const struct weft_request *request, size_t offset,
				 size_t *run_bytes)
{
	if (request->iov_count == 0) {
		*run_bytes = request->length_bytes - offset;
		return (uint8_t *)request->buffer + offset;
	}

	uint8_t *byte = wf_locate_entry(request, offset, run_bytes);

	if (request->flags & WF_SWAPS)
		*run_bytes = 0;
	return byte;
}

void wf_gather_list(uint8_t *to, const struct weft_request *request, size_t offset, size_t bytes);
void wf_scatter_list(const struct weft_request *request, size_t offset, const uint8_t *from,
		     size_t bytes);

WF_INLINE void wf_gather(uint8_t *to, const struct weft_request *request, size_t offset,
			 size_t bytes)
{
	if (likely(request->iov_count == 0 && bytes != 0))
		wf_copy(to, (const uint8_t *)request->source + offset, bytes);
	else
		wf_gather_list(to, request, offset, bytes);
}

WF_INLINE void wf_scatter(const struct weft_request *request, size_t offset, const uint8_t *from,
			  size_t bytes)
{
	if (likely(request->iov_count == 0 && bytes != 0))
		wf_copy((uint8_t *)request->buffer + offset, from, bytes);
	else
		wf_scatter_list(request, offset, from, bytes);
}

#endif
