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
	OP_RAW,
	OP_COUNT
};

enum {
	/* Requests in one post, and completions in one poll. */
	BATCH = 64,
	MAX_DEPTH = 16384,
	/* What a stream of unchecked payloads cycles through, unless one payload is larger. */
	AREA_BYTES = 1 << 20,
	/* Checked reads start anywhere in this many bytes, so that their payloads differ. */
	READ_SLACK_BYTES = 1 << 16,
	HELLO_BYTES = 32,
};

/*
 * A checked request carries a ticket as its immediate data: a serial number times MAX_DEPTH,
 * plus its slot. The ticket seeds the payload, and comes back in the server's answer.
 */
#define TICKET_WRONG_BYTES (UINT64_C(1) << 63)

struct workload {
	uint64_t session; /* Random; tells the server which QPs belong together. */
	enum op op;
	uint32_t size_bytes;
	uint32_t depth;
	uint32_t lanes; /* The client's engines that take part. */
	bool verify;
	bool single_receives;
};

extern const char *const op_names[OP_COUNT];

uint32_t workload_default_depth(enum op op, uint32_t size_bytes);

/* Whether the server's application sends something back for each request. */
bool workload_is_answered(const struct workload *work);

/* How many unchecked payloads lie side by side in one lane's buffer. */
uint32_t workload_places(const struct workload *work);

/* The memory that the server must register; 0 for none. */
size_t workload_region_bytes(const struct workload *work);

/* The private data of each connect. An accept's is the region's key, and a reject's is text. */
void workload_encode(const struct workload *work, uint8_t hello[HELLO_BYTES]);

/* Returns NULL, or what is wrong with the hello. */
const char *workload_decode(struct workload *work, const uint8_t *hello, size_t hello_bytes);

#endif
