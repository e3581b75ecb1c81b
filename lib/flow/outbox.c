/* SPDX-License-Identifier: BSD-3-Clause */

/* The outbox's own storage. */
#include "flow/outbox.h"

#include "base/bytes.h"
#include "base/pool.h"

bool wf_outbox_init(struct wf_outbox *outbox)
{
	outbox->slots = wf_reserve(WF_OUTBOX_SLOTS * sizeof(*outbox->slots));
	return outbox->slots != NULL;
}

void wf_outbox_destroy(struct wf_outbox *outbox)
{
	wf_unreserve(outbox->slots, WF_OUTBOX_SLOTS * sizeof(*outbox->slots));
}

struct weft_tx_packet *wf_outbox_compose(struct wf_outbox *outbox, const struct weft_address *to,
					 uint32_t data_bytes)
{
	if (outbox->count == WF_OUTBOX_SLOTS)
		return NULL;

	struct wf_outbox_slot *slot = &outbox->slots[outbox->count];
	struct weft_tx_packet *packet = &outbox->packets[outbox->count++];

	slot->to = *to;
	*packet = (struct weft_tx_packet){
		.to = &slot->to,
		.data = slot->data,
		.data_bytes = (uint16_t)data_bytes,
	};
	return packet;
}

void wf_outbox_keep(struct wf_outbox *outbox)
{
	for (uint32_t i = outbox->first; i < outbox->count; i++) {
		struct wf_outbox_slot *slot = &outbox->slots[i];
		struct weft_tx_packet *packet = &outbox->packets[i];

		if (packet->data != slot->data) {
			slot->to = *packet->to;
			memcpy(slot->data, packet->data, packet->data_bytes);
		}
		wf_copy(slot->data + packet->data_bytes, packet->tail, packet->tail_bytes);
		*packet = (struct weft_tx_packet){
			.to = &slot->to,
			.data = slot->data,
			.data_bytes = (uint16_t)(packet->data_bytes + packet->tail_bytes),
		};
	}
}
