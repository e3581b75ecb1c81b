/* SPDX-License-Identifier: BSD-3-Clause */

/* Adding to a spool, and writing it out. */
#include "spool.h"

#include <string.h>
#include <sys/param.h>

bool weft_capture_spool_add(struct capture_spool *spool, const struct pcapng_packet *packet)
{
	const uint64_t added = atomic_load_explicit(&spool->added_bytes, memory_order_relaxed);
	const size_t offset = added % SPOOL_BYTES;

	if (added - atomic_load_explicit(&spool->written_bytes, memory_order_acquire) >
	    SPOOL_BYTES - PCAPNG_MAX_BLOCK_BYTES)
		return false;

	const size_t bytes = weft_pcapng_packet(spool->ring + offset, packet);

	if (offset + bytes > SPOOL_BYTES)
		memcpy(spool->ring, spool->ring + SPOOL_BYTES, offset + bytes - SPOOL_BYTES);
	atomic_store_explicit(&spool->added_bytes, added + bytes, memory_order_release);
	return true;
}

bool weft_capture_spool_drain(struct capture_spool *spool, struct capture_file *file)
{
	const uint64_t added = atomic_load_explicit(&spool->added_bytes, memory_order_acquire);
	const uint64_t written = atomic_load_explicit(&spool->written_bytes, memory_order_relaxed);
	const size_t offset = written % SPOOL_BYTES;
	const size_t first_bytes = MIN(added - written, SPOOL_BYTES - offset);

	weft_capture_file_write(file, spool->ring + offset, first_bytes);
	weft_capture_file_write(file, spool->ring, added - written - first_bytes);
	atomic_store_explicit(&spool->written_bytes, added, memory_order_release);
	return added != written;
}
