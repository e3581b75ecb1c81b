/* SPDX-License-Identifier: BSD-3-Clause */

/* A capture's file, and the spools through which engines fill it without ever waiting. */
#ifndef WEFT_CAPTURE_FILE_H
#define WEFT_CAPTURE_FILE_H

#include <limits.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "pcapng.h"

enum {
	SPOOL_BYTES = 16 << 20
};

/* A ring of whole blocks, from one engine to the writer. Each releases its position to the other.
 */
struct capture_spool {
	_Atomic uint64_t added_bytes;
	alignas(64) _Atomic uint64_t written_bytes;
	uint8_t *ring; /* SPOOL_BYTES, then room for a block that is about to wrap. */
};

/* One thread at a time. */
struct capture_file {
	int fd;
	bool has_failed;
	char path[PATH_MAX];
};

/*
 * Start a file at path, or at a numbered name beside it if another capture has that or this process
 * has just used it. Fails as weft_context_open() does.
 */
int weft_capture_file_open(struct capture_file *file, const char *path);
/* The first failure is logged, and ends the file. */
void weft_capture_file_write(struct capture_file *file, const uint8_t *bytes, size_t count);

/* For the engine. Returns false if there is no room. */
bool weft_capture_spool_add(struct capture_spool *spool, const struct pcapng_packet *packet);
/* For the writer. Returns false if it was empty. */
bool weft_capture_spool_drain(struct capture_spool *spool, struct capture_file *file);

#endif
