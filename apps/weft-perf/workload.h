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
	/* What a stream of unchecked payloads cycles through, unless one payload is larger. */
	AREA_BYTES = 1 << 20,
	/* Checked reads start anywhere in this many bytes, so that their payloads differ. */
	READ_SLACK_BYTES = 1 << 16,
	HELLO_BYTES = 48,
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
	uint8_t swap_bytes; /* The size of the elements that requests swap, or 0. */
	bool zeros;
	bool verify;
	bool single_receives;
};

extern const char *const op_names[OP_COUNT];

/* The flag of its sends, writes and reads, or 0. */
uint8_t workload_swap_flag(const struct workload *work);

uint32_t workload_default_depth(enum op op, uint32_t size_bytes);

/* The operation or the mix, as --op takes it. Returns name. */
const char *workload_name(enum op op, const struct mix *mix, char name[OP_NAME_BYTES]);

/* Whether each request has a slot, with buffers and a ticket of its own. */
static inline bool workload_is_slotted(const struct workload *work)
{
	return work->verify || work->op == OP_MIX;
}

/* Whether any of its requests is of this kind, which is one that can be mixed. */
bool workload_has(const struct workload *work, enum op op);

enum op workload_op_of(const struct workload *work, uint64_t ticket);
uint32_t workload_payload_bytes(const struct workload *work, enum op op);

/* Whether the server's application sends something back for such a request, or for any. */
bool workload_answers(const struct workload *work, enum op op);
bool workload_has_answers(const struct workload *work);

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

/* The private data of each connect. An accept's is the region's key, and a reject's is text. */
void workload_encode(const struct workload *work, uint8_t hello[HELLO_BYTES]);

/* Returns NULL, or what is wrong with the hello. */
const char *workload_decode(struct workload *work, const uint8_t *hello, size_t hello_bytes);

#endif
