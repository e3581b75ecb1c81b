/* SPDX-License-Identifier: BSD-3-Clause */

/* The rings through which engines fill a capture's file without ever waiting. */
#ifndef WEFT_CAPTURE_SPOOL_H
#define WEFT_CAPTURE_SPOOL_H

#include <stdalign.h>
#include <stdatomic.h>

#include "file.h"
#include "pcapng.h"

enum {
	SPOOL_BYTES = 16 << 20
};

/* Whole blocks, from one engine to the writer. Each releases its position to the other. */
struct capture_spool {
	_Atomic uint64_t added_bytes;
	alignas(64) _Atomic uint64_t written_bytes;
	uint8_t *ring; /* SPOOL_BYTES, then room for a block that is about to wrap. */
};

/* For the engine. Returns false if there is no room. */
bool weft_capture_spool_add(struct capture_spool *spool, const struct pcapng_packet *packet);
/* For the writer. Returns false if it was empty. */
bool weft_capture_spool_drain(struct capture_spool *spool, struct capture_file *file);

#endif
