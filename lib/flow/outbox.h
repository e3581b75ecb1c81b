/* SPDX-License-Identifier: BSD-3-Clause */

/* Packets that the protocol has made and the driver has not yet taken. */
#ifndef WF_OUTBOX_H
#define WF_OUTBOX_H

#include <stdbool.h>

#include "base/compiler.h"
#include "weft_driver.h"

enum {
	/* Flows stop adding at this many; what is left is for one last step and for replies. */
	WF_OUTBOX_BURST = 48,
	WF_OUTBOX_SLOTS = 128,
};

/* Room for a packet that lives nowhere else. */
struct wf_outbox_slot {
	struct weft_address to;
	uint8_t headroom[WEFT_HEADROOM_BYTES];
	uint8_t data[WEFT_MAX_PACKET_BYTES];
};

/*
 * Owned by an engine. Packets point into segments and users' buffers, so whoever asked the
 * protocol to transmit calls wf_outbox_taken() before it does anything else with it.
 */
struct wf_outbox {
	uint32_t first; /* Those before it have been taken. */
	uint32_t count;
	struct wf_outbox_slot *slots;
	struct weft_tx_packet packets[WF_OUTBOX_SLOTS];
};

bool wf_outbox_init(struct wf_outbox *outbox);
void wf_outbox_destroy(struct wf_outbox *outbox);

/* Add a packet of data_bytes, for the caller to fill in. Returns NULL if there is no room. */
struct weft_tx_packet *wf_outbox_compose(struct wf_outbox *outbox, const struct weft_address *to,
					 uint32_t data_bytes);

/* Copy the packets that are left into their slots, so that they point at nothing else. */
void wf_outbox_keep(struct wf_outbox *outbox);

/* The driver took this many from packets[first] on, and no more for now. The rest are copied. */
WF_INLINE void wf_outbox_taken(struct wf_outbox *outbox, uint32_t count)
{
	outbox->first += count;
	if (unlikely(outbox->first != outbox->count)) {
		wf_outbox_keep(outbox);
		return;
	}
	outbox->first = 0;
	outbox->count = 0;
}

WF_INLINE bool wf_outbox_has_room(const struct wf_outbox *outbox)
{
	return outbox->count < WF_OUTBOX_BURST;
}

#endif
