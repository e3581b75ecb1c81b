/* SPDX-License-Identifier: BSD-3-Clause */

/* CRC32C over everything in a packet after the check itself. */
#include "transform/seal.h"

#include <isa-l/crc.h>

#include "wire/packet.h"

static uint32_t crc_add(uint32_t crc, const uint8_t *bytes, uint32_t count)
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
	MAX_SHORT_BYTES = 128
};

/*
 * Headers have just been stored a word at a time. Loads of the same words take them from the store
 * buffer, where ISA-L's wider ones would wait for every earlier store to reach the cache.
 */
__attribute__((target("sse4.2"))) static uint32_t crc_short(const uint8_t *packet, uint32_t bytes)
{
	uint64_t crc = __builtin_ia32_crc32si(UINT32_MAX, wf_load32(packet + WF_CHECK_BYTES));

	for (uint32_t at = 8; at < bytes; at += 8)
		crc = __builtin_ia32_crc32di(crc, wf_load64(packet + at));
	return (uint32_t)crc;
}
#endif

static uint32_t crc_start(const uint8_t *packet, uint32_t bytes)
{
#ifdef __x86_64__
	if (bytes - 8 < MAX_SHORT_BYTES && bytes % 8 == 0 && __builtin_cpu_supports("sse4.2"))
		return crc_short(packet, bytes);
#endif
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
