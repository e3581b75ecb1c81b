/* SPDX-License-Identifier: BSD-3-Clause */

/* Reserving a keyed engine's tables, and wiping them. */
#include "flow/meeting.h"

static size_t keyring_bytes(const struct wf_flow_table *table)
{
	return ((size_t)table->config.max_flows + 1) * sizeof(struct wf_keyring);
}

bool wf_keying_init(struct wf_flow_table *table)
{
	struct wf_keying *keying = wf_reserve(sizeof(*keying));

	if (keying == NULL)
		return false;
	table->keying = keying;
	table->config.epoch_shift = table->config.epoch_shift ?: WF_EPOCH_SHIFT;
	/* The cipher writes whole cache lines. */
	keying->opened.data = keying->room + WF_CACHE_LINE - WF_HEADER_BYTES;
	keying->keyrings = wf_reserve(keyring_bytes(table));
	keying->tend_ns = WF_NEVER;
	return keying->keyrings != NULL &&
	       wf_pool_init(&keying->meeting_pool, 2 * WF_MAX_MEETINGS, sizeof(struct wf_meeting));
}

void wf_keying_destroy(struct wf_flow_table *table)
{
	struct wf_keying *keying = table->keying;

	for (uint32_t id = 1; id <= table->flow_pool.touched; id++)
		wf_keyring_wipe(table, &table->flows[id]);
	for (struct wf_meeting *meeting = wf_meeting_first(table); meeting != NULL;
	     meeting = wf_meeting_next(meeting))
		explicit_bzero(&meeting->exchange, sizeof(meeting->exchange));
	wf_pool_destroy(&keying->meeting_pool);
	wf_unreserve(keying->keyrings, keyring_bytes(table));
	wf_unreserve(keying, sizeof(*keying));
	table->keying = NULL;
}
