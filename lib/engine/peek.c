/* SPDX-License-Identifier: BSD-3-Clause */

/* Finding an engine's flows without its lock. */
#include "engine/peek.h"

WF_PEEKS uint32_t wf_peek_next_flow(const struct wf_flow_table *table, uint32_t after_id)
{
	const uint32_t last_id = WF_PEEK(table->flow_pool.touched);

	for (uint32_t id = after_id; id++ < last_id;) {
		const uint8_t state = WF_PEEK(table->flows[id].state);

		if (state == WF_FLOW_CONNECTING || state == WF_FLOW_ESTABLISHED)
			return id;
	}
	return 0;
}

WF_PEEKS struct weft_address wf_peek_address(const struct wf_flow *flow)
{
	struct weft_address address = {0};

	for (size_t i = 0; i < sizeof(address); i++)
		((uint8_t *)&address)[i] = WF_PEEK(((const uint8_t *)&flow->address)[i]);
	return address;
}
