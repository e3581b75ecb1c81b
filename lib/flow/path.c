/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Finding the largest packet that a path carries (RFC 8899). A round of probes ends with one of
 * the size that every path carries, so its answer tells a small path from a silent peer.
 */
#include "flow/internal.h"

/* Rounds in which a size must go unanswered before chance is ruled out. */
enum {
	ROUNDS = 4
};

/* What common IP MTUs leave: 9000, 4096, 1500 under IPv4 and IPv6, and a tunnel's 1400. */
static const uint16_t common_sizes[] = {8952, 4048, 1472, 1448, 1352};

static const uint8_t padding[WEFT_MAX_PACKET_BYTES];

void wf_path_search(struct wf_flow_table *table, struct wf_traffic *traffic)
{
	if (traffic->search.retry_ns != 0 ||
	    traffic->flow->max_packet_bytes == WEFT_MIN_PACKET_BYTES)
		return;
	traffic->search = (struct wf_path_search){
		.retry_ns = table->now_ns,
		.best_bytes = WEFT_MIN_PACKET_BYTES,
	};
	traffic->duties |= WF_DUTY_PATH_PROBE;
	wf_flow_activate(table, traffic);
}

static void probe(struct wf_flow_table *table, struct wf_flow *flow, uint32_t bytes)
{
	wf_flow_signal(table, flow, WF_PACKET_PROBE, 0, padding,
		       bytes - WF_HEADER_BYTES - wf_trailer_bytes(table));
}

void wf_path_transmit(struct wf_flow_table *table, struct wf_traffic *traffic)
{
	struct wf_path_search *search = &traffic->search;
	struct wf_flow *flow = traffic->flow;

	probe(table, flow, flow->max_packet_bytes);
	for (size_t i = 0; search->rounds_answered != 0 && i < WF_COUNT_OF(common_sizes); i++)
		if (common_sizes[i] < flow->max_packet_bytes &&
		    common_sizes[i] > search->best_bytes)
			probe(table, flow, common_sizes[i]);
	probe(table, flow, WEFT_MIN_PACKET_BYTES);

	/* Tail probes already tell when a silent peer is back, so these back off twice as fast. */
	search->retry_ns =
		table->now_ns + wf_retry_after_ns(table, traffic, 2U * search->rounds_sent);
	search->rounds_sent += search->rounds_sent < UINT8_MAX;
	wf_timer_by(table, traffic, search->retry_ns);
}

void wf_path_set_size(struct wf_flow *flow, uint16_t bytes)
{
	const uint32_t fitting = WF_MIN(flow->offered_queue_bytes / bytes, WF_MAX_SPAN);

	flow->plain_bytes = (uint16_t)(bytes - (flow->packet_bytes - flow->plain_bytes));
	flow->packet_bytes = bytes;
	flow->queue_packets = (uint16_t)WF_MAX(flow->offered_queue_packets, fitting);
}

static void use_size(struct wf_traffic *traffic, uint16_t bytes)
{
	wf_congestion_resize(&traffic->congestion, bytes);
	wf_path_set_size(traffic->flow, bytes);
}

void wf_path_answered(struct wf_flow_table *table, struct wf_traffic *traffic, uint32_t bytes)
{
	struct wf_path_search *search = &traffic->search;
	const struct wf_flow *flow = traffic->flow;

	if (search->retry_ns == 0 || bytes > flow->max_packet_bytes || bytes % 8 != 0)
		return;
	search->best_bytes = (uint16_t)WF_MAX(search->best_bytes, bytes);
	if (search->best_bytes > flow->packet_bytes)
		use_size(traffic, search->best_bytes);
	if (bytes == WEFT_MIN_PACKET_BYTES) {
		search->rounds_answered++;
		search->rounds_sent = 0;
		traffic->duties |= WF_DUTY_PATH_PROBE;
	}
	if (bytes == flow->max_packet_bytes || search->rounds_answered == ROUNDS) {
		use_size(traffic, search->best_bytes);
		search->retry_ns = 0;
		search->ended_ns = table->now_ns;
		traffic->duties &= ~(uint32_t)WF_DUTY_PATH_PROBE;
	}
}
