/* SPDX-License-Identifier: BSD-3-Clause */

/* What is served: a file, a block device or memory. Its bytes are the disk's, with no format. */
#ifndef BLOCKD_EXPORT_H
#define BLOCKD_EXPORT_H

#include <stdatomic.h>
#include <stdint.h>

#include "process.h"

/* Shared by the reactors. Only sync_error changes once it is open. */
struct export_disk {
	const char *path;
	uint64_t size_bytes;
	bool read_only;
	uint8_t *memory; /* NULL if fd is in use. */
	int fd;
	/*
	 * Linux drops what it failed to write back and reports that once, so a later sync would
	 * vouch for lost data: the first failure stays. Relaxed: each reactor hears of a failure
	 * on a descriptor of its own too.
	 */
	atomic_int sync_error;
};

/* Waits up to patience_ms for another server, or the last I/O of a dead one, to let go of it. */
enum status export_open(struct export_disk *disk, const char *path, bool read_only,
			uint32_t patience_ms);

/* Make everything durable first. */
enum status export_close(struct export_disk *disk);

/* Start fetching the first page of a range of a memory export into the cache. */
void export_prefetch(const uint8_t *place, uint32_t length_bytes);

/* Zero part of a memory export, and give its whole pages back. */
void export_zero_memory(const struct export_disk *disk, uint64_t offset_bytes,
			uint64_t length_bytes);

#endif
