/* SPDX-License-Identifier: BSD-3-Clause */

/* Reading an engine's state from another thread, without its lock. */
#ifndef WF_TELEMETRY_COUNTERS_H
#define WF_TELEMETRY_COUNTERS_H

#include "engine/engine.h"

/* The least id above after_id of a flow that is connecting or established; or 0. */
uint32_t wf_peek_next_flow(const struct wf_flow_table *table, uint32_t after_id);

/* Torn if the flow is being replaced. */
struct weft_address wf_peek_address(const struct wf_flow *flow);

#endif
