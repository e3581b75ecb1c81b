/* SPDX-License-Identifier: BSD-3-Clause */

/* How a client tells the server its work. */
#ifndef PERF_HELLO_H
#define PERF_HELLO_H

#include "workload.h"

enum {
	HELLO_BYTES = 64
};

/* The private data of each connect. An accept's is the region's key, and a reject's is text. */
void hello_encode(const struct workload *work, uint8_t hello[HELLO_BYTES]);

/* Returns NULL, or what is wrong with the hello. */
const char *hello_decode(struct workload *work, const uint8_t *hello, size_t hello_bytes);

#endif
