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
