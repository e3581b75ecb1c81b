/* SPDX-License-Identifier: BSD-3-Clause */

/* Blocks of the pcapng format, in this host's byte order. Each call returns the length written. */
#ifndef WEFT_CAPTURE_PCAPNG_H
#define WEFT_CAPTURE_PCAPNG_H

#include <stdbool.h>

#include "weft_driver.h"

/* Room for any block. */
enum {
	PCAPNG_MAX_BLOCK_BYTES = WEFT_MAX_PACKET_BYTES + 256
};

/* A packet that a queue sent or received. */
struct pcapng_packet {
	uint32_t queue;
	uint64_t time_ns; /* Since 1970. */
	const struct weft_address *own;
	const struct weft_address *peer;
	bool is_sent;
	uint16_t flags; /* weft_packet_flags */
	struct {
		const uint8_t *data;
		size_t bytes;
	} parts[2];
};

size_t weft_pcapng_section(uint8_t *block);
/* One follows the section for each queue, in order. */
size_t weft_pcapng_interface(uint8_t *block, const char *device_name, uint32_t queue);
size_t weft_pcapng_packet(uint8_t *block, const struct pcapng_packet *packet);
size_t weft_pcapng_statistics(uint8_t *block, uint32_t queue, uint64_t time_ns,
			      uint64_t dropped_packets);

#endif
