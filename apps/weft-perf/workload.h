/* SPDX-License-Identifier: BSD-3-Clause */

/* The work of one run, as both ends understand it. */
#ifndef PERF_WORKLOAD_H
#define PERF_WORKLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum op {
	OP_RPC,
	OP_SEND,
	OP_WRITE,
	OP_READ,
	OP_FETCH_ADD,
	MIXABLE_OPS, /* Those above. */
	OP_RAW = MIXABLE_OPS,
	OP_ATOMIC,
	OP_MIX,
	OP_COUNT
};

/* Each operation's share of an OP_MIX. */
struct mix {
	uint8_t weights[MIXABLE_OPS];
};

enum {
	/* Requests in one post, and completions in one poll. */
	BATCH = 64,
	MAX_DEPTH = 16384,
	MAX_QPS = 2000000,
	AREA_BYTES = 1 << 20,
	/* Checked reads start anywhere in this many bytes, so that their payloads differ. */
	READ_SLACK_BYTES = 1 << 16,
	MAX_MISALIGN_BYTES = 63,
	OP_NAME_BYTES = 64,
};

/*
 * A slotted request has a ticket: a serial number times MAX_DEPTH, plus its slot. The ticket
 * picks the operation of a mix, seeds the payload, and travels both ways as immediate data.
 */
#define TICKET_WRONG_BYTES (UINT64_C(1) << 63)

struct workload {
	uint64_t session; /* Random; tells the server which QPs belong together. */
	enum op op;
	struct mix mix;
	uint32_t size_bytes;
	uint32_t depth;
	uint32_t lanes; /* The client's engines that take part. */
	uint32_t qps;
	uint32_t back_port; /* Where the client listens for the same work in reverse, or 0. */
	/* The rest are as their options give them, and 0 where absent. */
	uint64_t warmup_ns;
	uint64_t span_bytes;
	uint32_t swap_bytes;
	uint32_t iov_count;
	uint32_t misalign_bytes;
	uint8_t atomic_op;
	uint8_t atomic_type;
	bool zeros;
	bool verify;
	bool single_receives;
	bool tagged;
	bool immediate;
	bool copy;
	bool no_fetch;
	bool registered;
};

extern const char *const op_names[OP_COUNT];

/* The flag of its sends, writes and reads, or 0. */
uint8_t workload_swap_flag(const struct workload *work);

/* NULL, or why its options don't go together. */
const char *workload_flaw(const struct workload *work);

uint32_t workload_default_bytes(const struct workload *work);
uint32_t workload_default_depth(enum op op, uint32_t size_bytes);

/* The operation, the mix or the atomic, as its option takes it. Returns name. */
const char *workload_name(const struct workload *work, char name[OP_NAME_BYTES]);

/* Whether each request has a slot, with buffers and a ticket of its own. */
static inline bool workload_is_slotted(const struct workload *work)
{
	return work->verify || work->op == OP_MIX;
}

/* Whether any of its requests is of this kind. */
bool workload_has(const struct workload *work, enum op op);

enum op workload_op_of(const struct workload *work, uint64_t ticket);
uint32_t workload_payload_bytes(const struct workload *work, enum op op);

/* Whether the server's application sends something back for such a request, or for any. */
bool workload_answers(const struct workload *work, enum op op);
bool workload_has_answers(const struct workload *work);

/* What a stream of unchecked payloads cycles through, unless one payload is larger. */
static inline size_t workload_area_bytes(const struct workload *work)
{
	return work->span_bytes != 0 ? work->span_bytes : AREA_BYTES;
}

/* How many unchecked payloads lie side by side in one lane's buffer. */
uint32_t workload_places(const struct workload *work);

/* The memory that the server must register: fetch-add's word, what is read, what is written. */
struct region_layout {
	size_t read_offset;
	size_t read_bytes;
	size_t write_offset;
	size_t total_bytes; /* 0 for no region. */
};

struct region_layout workload_region(const struct workload *work);

#endif
