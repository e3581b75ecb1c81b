/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The operations layer: QPs, and the requests that they carry over flows.
 *
 * Like the layers below, it does no I/O and reads no clock. Its user sets the time, hands it
 * packets and requests, and empties the outbox after every call that may fill it: wf_node_receive,
 * wf_node_receive_stray, wf_node_tend, wf_node_transmit and wf_channel_post.
 */
#ifndef WF_OPS_H
#define WF_OPS_H

#include "ops/state.h"

struct wf_node_config {
	struct wf_flow_config flow;
	const struct wf_regions *regions;
	struct wf_roster *roster;
	const struct wf_codec *codec; /* Every node expands what its peers compress. */
	bool compresses;
	uint32_t index;
	uint32_t max_qps;
	uint32_t max_pending;
};

/* A channel's two sides, and what they share. */
struct wf_channel {
	struct wf_ledger ledger;
	_Alignas(WF_CACHE_LINE) struct wf_client client;
	struct wf_tallies tallies;
};

/* node.c */

/* Returns false if there is no address space. A node that failed to start may be destroyed. */
bool wf_node_init(struct wf_node *node, const struct wf_node_config *config, uint64_t now_ns);
void wf_node_destroy(struct wf_node *node);
/* Run timers and chores, if any are due. */
void wf_node_tend(struct wf_node *node);
/* When the node next needs tending or has something to transmit; perhaps in the past. */
uint64_t wf_node_deadline(const struct wf_node *node);
/* Has every peer acknowledged all that this end has for it? */
bool wf_node_is_flushed(const struct wf_node *node);
/* Say goodbye to every peer. The node's count of peers falls as they answer. */
void wf_node_leave(struct wf_node *node);

/* execute.c */

/*
 * Take in the first of these packets, and any that make a run with it and are as long. Returns how
 * many, or 0 if the first is for no established flow: find its source, and call the next.
 */
unsigned wf_node_receive(struct wf_node *node, const struct weft_rx_packet *packets,
			 unsigned count);
void wf_node_receive_stray(struct wf_node *node, const struct weft_rx_packet *packet,
			   const struct weft_address *from);

/* transmit.c */

/* Fill the outbox from the active flows. Returns false if it filled up with more to come. */
bool wf_node_transmit(struct wf_node *node, unsigned push);

/* A short cut for when one flow is active and has one short packet. Returns false if not. */
bool wf_node_transmit_lone(struct wf_node *node);

/* post.c */

/* As weft_post(), on a channel whose thread runs the engine. Call wf_node_transmit() next. */
int wf_channel_post(struct wf_node *node, struct wf_channel *channel,
		    const struct weft_request *requests, int count);
/* Take up to max requests, at least 1, that the ledger has admitted out of a ring. Returns how
 * many. */
unsigned wf_client_consume(struct wf_node *node, struct wf_client *client, struct wf_ring *ring,
			   unsigned max);

/* channel.c: the attributes have their defaults filled in, and are in range. */

int wf_channel_open(struct wf_node *node, struct wf_channel *channel,
		    const struct weft_channel_attr *attr);
void wf_channel_close(struct wf_node *node, struct wf_channel *channel);
void wf_client_listen(struct wf_node *node, struct wf_client *client, bool listening);
void wf_client_abort(struct wf_node *node, struct wf_client *client);
/* Free the bound keys of QPs and regions that are gone, over the next few polls. */
void wf_client_sweep_bindings(struct wf_node *node, struct wf_client *client);

/* These are their public namesakes, with arguments that have been checked for form. */

int wf_connect(struct wf_node *node, struct wf_client *client, const struct weft_address *address,
	       const struct weft_qp_attr *attr, weft_qp *handle);
int wf_accept(struct wf_node *node, struct wf_client *client, weft_qp handle,
	      const struct weft_qp_attr *attr);
int wf_reject(struct wf_node *node, struct wf_client *client, weft_qp handle,
	      const struct weft_qp_attr *attr);
int wf_close(struct wf_node *node, struct wf_client *client, weft_qp handle, uint64_t drain_ns);
int wf_resume(struct wf_node *node, struct wf_client *client, weft_qp handle);
int wf_cancel(struct wf_node *node, struct wf_client *client, weft_qp handle, uint64_t id);
int wf_shared_open(struct wf_node *node, struct wf_client *client, void *context, weft_qp *handle);
/* NULL unless the handle names a QP that has not ended. */
const struct wf_flow *wf_flow_of_handle(const struct wf_node *node, const struct wf_client *client,
					weft_qp handle);

/* complete.c */

enum wf_cause wf_completion_cause(const struct weft_completion *completion);
/* The peer that a failed completion, or an event, names. Returns false if it names none. */
bool wf_completion_peer(const struct weft_completion *completion, struct weft_address *address);

/* As weft_poll() after its poll, on a channel whose thread runs the engine. */
WF_INLINE int wf_channel_collect(struct wf_channel *channel, struct weft_completion *completions,
				 int max)
{
	uint32_t *read = &channel->ledger.completions.position;
	uint32_t *written = &channel->client.completions.position;
	const uint32_t count = WF_MIN(*written - *read, (uint32_t)max);

	if (count == 0)
		return 0;
	wf_ledger_collect(&channel->ledger, completions, (int)count, true);
	/* With both its ends in hand, an empty ring can start over, and so stay in the cache. */
	if (*read == *written)
		*read = *written = 0;
	return (int)count;
}

/* Time never runs backwards. */
WF_INLINE void wf_node_set_time(struct wf_node *node, uint64_t now_ns)
{
	node->flows.now_ns = now_ns;
	node->flows.now_is_old = false;
}

/* Would wf_node_transmit() do anything, if told to push everything? */
WF_INLINE bool wf_node_has_output(const struct wf_node *node)
{
	const struct wf_flow_table *flows = &node->flows;

	return flows->active.first != NULL || flows->deferred.first != NULL ||
	       (flows->starved.first != NULL && flows->sent_pool.free != 0);
}

/* The same, or does the outbox hold what the driver has yet to take? */
WF_INLINE bool wf_node_has_packets(const struct wf_node *node)
{
	return wf_node_has_output(node) || node->flows.outbox.count != 0;
}

/* Would wf_node_tend() do anything? */
WF_INLINE bool wf_node_needs_tending(const struct wf_node *node)
{
	return node->has_chores || node->flows.now_ns >= node->flows.timer_ns ||
	       node->flows.now_ns >= node->flows.sweep_ns || node->flows.now_ns >= node->chores_ns;
}

#endif
