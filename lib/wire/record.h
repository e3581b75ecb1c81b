/* SPDX-License-Identifier: BSD-3-Clause */

/* The formats of the records that a flow's stream carries. */
#ifndef WF_RECORD_H
#define WF_RECORD_H

#include <stdbool.h>

#include "base/bytes.h"

/* Each comment gives the body: fields with their sizes, bracketed where a flag adds them. */
enum wf_record_type {
	/* [total 4, bound key or cookie 4], [tag 8], [immediate 8], payload */
	WF_RECORD_SEND,
	/* key 8, address 8, [total 4, zero 4], [immediate 8], payload */
	WF_RECORD_WRITE,
	/* key 8, address 8, length 4 */
	WF_RECORD_READ,
	/* key 8, address 8, operands, compare values. A read has length 4 in their place. */
	WF_RECORD_ATOMIC,
	/* More payload of the send or write in progress. */
	WF_RECORD_MORE,
	/* Bytes for the oldest read or atomic that still lacks some. */
	WF_RECORD_RESULT,
	/* That read has lost its key. The detail is the cause. */
	WF_RECORD_RESULT_FAILED,
	/* Private data. The QP id is the sender's own. */
	WF_RECORD_OPEN,
	/* The sender's QP id 4, private data. */
	WF_RECORD_ACCEPT,
	/* The port to try instead 4, private data. The detail is the cause. */
	WF_RECORD_REJECT,
	/* The first request that was not executed 2. The detail is the cause. */
	WF_RECORD_REFUSE,
	/* Empty: what the refused request waited for is there. */
	WF_RECORD_RESUME,
	/* As a refusal, and for good. */
	WF_RECORD_CLOSE,
	/* Send an announced message: its cookie 4, how many of its bytes 4. */
	WF_RECORD_PULL = 32,
	/* Bytes of the oldest pulled message that still lacks some. */
	WF_RECORD_PUSH,
	/* How many more pulled messages have landed 4. */
	WF_RECORD_PULLED,
	/* An LZ4 block with the body of a MORE, RESULT or PUSH. The detail is which. */
	WF_RECORD_PACKED = 48,
};

enum wf_record_flags {
	/* Request: the first since a refusal. */
	WF_RECORD_RESTART = 1 << 0,
	/* Send, write: more records follow. Read: served in turn, behind earlier ones. */
	WF_RECORD_LONG = 1 << 1,
	WF_RECORD_IMMEDIATE = 1 << 2,
	WF_RECORD_INVALIDATE = 1 << 3,
	/* Atomic: return the old values. */
	WF_RECORD_FETCH = 1 << 4,
	/* Send: it has a tag; and besides, its payload waits to be pulled. */
	WF_RECORD_TAGGED = 1 << 14,
	WF_RECORD_ANNOUNCE = 1 << 15,
	/* Open: this follows a redirect. */
	WF_RECORD_DIRECT = 1 << 0,
	/* Refuse, close: the request had begun to land. */
	WF_RECORD_PARTLY = 1 << 0,
	/* Packed: how many bytes at the end of the block are no part of that body. */
	WF_RECORD_EXCESS = 7,
	/* The bits from here up are a detail: a cause, or an atomic's operation and type. */
	WF_RECORD_DETAIL_SHIFT = 7,
};

enum {
	WF_RECORD_HEADER_BYTES = 8,
	/* A key and an address. */
	WF_TARGET_BYTES = 16,
	/* The longest read that the target serves on the spot, in one record. */
	WF_SHORT_READ_BYTES = 512,
	/* The most that a packed record may expand to. */
	WF_MAX_BLOCK_BYTES = 32768,
	/* The number of each QP's first request: like WF_FIRST_COUNT, just short of wrapping. */
	WF_FIRST_REQUEST = 0xfff0,
};

struct wf_record {
	const uint8_t *body;
	uint32_t body_bytes;
	uint32_t qp_id; /* The receiver's. */
	uint32_t flags;
	uint8_t type;
};

/* Write a record's header, and return where its body goes. */
WF_INLINE uint8_t *wf_record_encode(uint8_t *at, enum wf_record_type type, uint32_t qp_id,
				    uint32_t flags, uint32_t body_bytes)
{
	wf_store64(at, (qp_id << 8 | type) | (uint64_t)(body_bytes | flags << 16) << 32);
	return at + WF_RECORD_HEADER_BYTES;
}

/* Returns false if what lies between at and end doesn't start with a whole record. */
WF_INLINE bool wf_record_decode(const uint8_t *at, const uint8_t *end, struct wf_record *record)
{
	if (unlikely(end - at < WF_RECORD_HEADER_BYTES))
		return false;
	*record = (struct wf_record){
		.body = at + WF_RECORD_HEADER_BYTES,
		.body_bytes = wf_load16(at + 4),
		.qp_id = wf_load32(at) >> 8,
		.flags = wf_load16(at + 6),
		.type = at[0],
	};
	return record->body_bytes <= (size_t)(end - record->body);
}

/* Does its body start with a key and an address? */
WF_INLINE bool wf_record_has_target(const struct wf_record *record)
{
	return record->type >= WF_RECORD_WRITE && record->type <= WF_RECORD_ATOMIC &&
	       record->body_bytes >= WF_TARGET_BYTES;
}

WF_INLINE uint32_t wf_record_detail(const struct wf_record *record)
{
	return record->flags >> WF_RECORD_DETAIL_SHIFT;
}

WF_INLINE uint32_t wf_atomic_detail(uint32_t op, uint32_t type)
{
	return op << 4 | type;
}

/* The fields of a send's or write's first record that its flags add. */
struct wf_options {
	uint32_t total_bytes;
	uint32_t bound_key;
	uint64_t immediate;
	uint64_t tag;
};

enum {
	WF_HAS_KEY = WF_RECORD_INVALIDATE | WF_RECORD_ANNOUNCE,
	WF_HAS_TOTAL = WF_RECORD_LONG | WF_RECORD_ANNOUNCE,
};

WF_INLINE uint32_t wf_options_bytes(uint32_t flags)
{
	return (flags & (WF_HAS_TOTAL | WF_HAS_KEY) ? 8 : 0) + (flags & WF_RECORD_TAGGED ? 8 : 0) +
	       (flags & WF_RECORD_IMMEDIATE ? 8 : 0);
}

WF_INLINE uint8_t *wf_options_encode(uint8_t *at, uint32_t flags, const struct wf_options *options)
{
	if (flags & (WF_HAS_TOTAL | WF_HAS_KEY)) {
		wf_store32(at, options->total_bytes);
		wf_store32(at + 4, flags & WF_HAS_KEY ? options->bound_key : 0);
		at += 8;
	}
	if (flags & WF_RECORD_TAGGED) {
		wf_store64(at, options->tag);
		at += 8;
	}
	if (flags & WF_RECORD_IMMEDIATE) {
		wf_store64(at, options->immediate);
		at += 8;
	}
	return at;
}

/*
 * Take the options off the front of a record's body, which leaves its payload. Returns false if
 * they are cut short or contradict the payload's length.
 */
WF_INLINE bool wf_options_decode(struct wf_record *record, struct wf_options *options)
{
	const uint32_t flags = record->flags;
	const uint32_t bytes = wf_options_bytes(flags);
	const uint8_t *at = record->body;

	if (record->body_bytes < bytes)
		return false;
	record->body += bytes;
	record->body_bytes -= bytes;
	*options = (struct wf_options){
		.total_bytes = flags & WF_HAS_TOTAL ? wf_load32(at) : record->body_bytes,
		.bound_key = flags & WF_HAS_KEY ? wf_load32(at + 4) : 0,
		.immediate = flags & WF_RECORD_IMMEDIATE ? wf_load64(record->body - 8) : 0,
		.tag = flags & WF_RECORD_TAGGED
			       ? wf_load64(at + (flags & (WF_HAS_TOTAL | WF_HAS_KEY) ? 8 : 0))
			       : 0,
	};
	return !(flags & WF_RECORD_LONG) || options->total_bytes > record->body_bytes;
}

#endif
