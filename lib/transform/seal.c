/* SPDX-License-Identifier: BSD-3-Clause */

/* CRC32C over everything in a packet after the check itself. */
#include "transform/seal.h"

#include <isa-l/crc.h>

#include "wire/packet.h"

static uint32_t crc_by_library(uint32_t crc, const uint8_t *bytes, uint32_t count)
{
	/* ISA-L only reads the buffer, but doesn't declare it const. */
	union {
		const uint8_t *given;
		unsigned char *taken;
	} buffer = {.given = bytes};

	return crc32_iscsi(buffer.taken, (int)count, crc);
}

#ifdef __x86_64__
enum {
	FOLD_BYTES = 256
};

/*
 * ISA-L is quick on whole folds, but the CPU's instruction takes half as long for what is left. It
 * also finds a header that was just stored in the store buffer, where wider loads would wait.
 */
__attribute__((target("sse4.2"))) static uint32_t crc_by_both(uint32_t start, const uint8_t *bytes,
							      uint32_t count)
{
	uint32_t at = count - count % FOLD_BYTES;
	uint64_t crc = at != 0 ? crc_by_library(start, bytes, at) : start;

	if (count & 4) {
		crc = __builtin_ia32_crc32si((uint32_t)crc, wf_load32(bytes + at));
		at += 4;
	}
	for (; at + 8 <= count; at += 8)
		crc = __builtin_ia32_crc32di(crc, wf_load64(bytes + at));
	for (; at < count; at++)
		crc = __builtin_ia32_crc32qi((uint32_t)crc, bytes[at]);
	return (uint32_t)crc;
}
#endif

static uint32_t crc_add(uint32_t crc, const uint8_t *bytes, uint32_t count)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("sse4.2"))
		return crc_by_both(crc, bytes, count);
#endif
	return crc_by_library(crc, bytes, count);
}

static uint32_t crc_start(const uint8_t *packet, uint32_t bytes)
{
	return crc_add(UINT32_MAX, packet + WF_CHECK_BYTES, bytes - WF_CHECK_BYTES);
}

void wf_seal(const struct weft_tx_packet *packet)
{
	uint32_t crc = crc_start(packet->data, packet->data_bytes);

	if (packet->tail_bytes != 0)
		crc = crc_add(crc, packet->tail, packet->tail_bytes);
	wf_store32(packet->data, ~crc);
}

bool wf_seal_holds(const struct weft_rx_packet *packet)
{
	return wf_load32(packet->data) == ~crc_start(packet->data, packet->length_bytes);
}
