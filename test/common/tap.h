/* SPDX-License-Identifier: BSD-3-Clause */

/* A driver, "tap:DEVICE", that lets a test cut any link, or see and change what is sent on it. */
#ifndef TEST_TAP_H
#define TEST_TAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "weft_driver.h"

/** A packet on its way out. */
struct tap_packet {
	const uint8_t *bytes;
	size_t length_bytes;
	const struct weft_address *to;
	struct weft_queue *queue;
	uint64_t now_ns;
};

/** Decides what is sent in a packet's place. It runs on an engine's thread, one call at a time. */
typedef void tap_filter(const struct tap_packet *packet, void *state);

struct tap;

/** Register the driver, before a device name may start with "tap:". */
void tap_register(void);

/** The tap of the device that this thread opened last. It lives as long as that device. */
struct tap *tap_latest(void);

/** Drop what this end sends, or what it receives, or stop doing so. */
void tap_cut(struct tap *tap, bool sending, bool receiving);

/** Set the filter, or remove it with NULL. On return the one before is not running. */
void tap_set_filter(struct tap *tap, tap_filter *filter, void *state);

/** For filters: send any bytes to where packet was going. */
void tap_send(const struct tap_packet *packet, const uint8_t *bytes, size_t length_bytes);

/** For filters: send the packet as it is. */
void tap_pass(const struct tap_packet *packet);

/** The first packets that an end sent. The filter's, while it is set. */
struct recording {
	size_t count;
	size_t replays;
	struct {
		size_t length_bytes;
		uint8_t bytes[WEFT_MAX_PACKET_BYTES];
	} packets[64];
};

/** Filters, with a struct recording for their state. Replay sends it all ahead of each of the
 * next dozen packets. */
tap_filter tap_record, tap_replay;

#endif
