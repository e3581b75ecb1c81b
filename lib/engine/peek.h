/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Reading an engine's flows from another thread, without its lock.
 *
 * A peer's figures are the protocol's own variables, read as they change, so that they cost the
 * engine nothing. Each is one aligned word, and flows and their traffic stay mapped as long as the
 * context, so the worst that a reader can meet is a mixture of two moments.
 */
#ifndef WF_PEEK_H
#define WF_PEEK_H

#include "flow/flow.h"

#define WF_PEEK(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
/* The engine's stores are plain ones, which a race detector would object to. */
#define WF_PEEKS __attribute__((no_sanitize("thread"), noinline))

/* The least id above after_id of a flow that is connecting or established; or 0. */
uint32_t wf_peek_next_flow(const struct wf_flow_table *table, uint32_t after_id);

/* Torn if the flow is being replaced. */
struct weft_address wf_peek_address(const struct wf_flow *flow);

#endif
