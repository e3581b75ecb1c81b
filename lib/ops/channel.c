/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening and closing the engine's side of a channel. */
#include "ops/close.h"
#include "ops/complete.h"
#include "ops/connect.h"
#include "ops/ops.h"
#include "ops/tags.h"

static size_t by_qp_bytes(const struct wf_ledger *ledger)
{
	return ((size_t)ledger->max_qp_id + 1) * sizeof(*ledger->requests_by_qp);
}

static size_t captured_bytes(const struct wf_ledger *ledger)
{
	return ((size_t)ledger->request_depth + ledger->receive_depth + 1) *
	       sizeof(union wf_captured);
}

static void release(struct wf_channel *channel)
{
	wf_tags_destroy(channel->client.tags);
	wf_bindings_destroy(&channel->client.bindings);
	wf_unreserve(channel->client.captured, captured_bytes(&channel->ledger));
	wf_pool_destroy(&channel->client.works);
	wf_unreserve(channel->tallies.quiet_by_qp, by_qp_bytes(&channel->ledger));
	wf_unreserve(channel->ledger.requests_by_qp, by_qp_bytes(&channel->ledger));
	wf_ring_destroy(&channel->ledger.completions);
}

static bool reserve(struct wf_channel *channel, const struct weft_channel_attr *attr)
{
	struct wf_ledger *ledger = &channel->ledger;
	const uint32_t works = attr->request_depth + attr->receive_depth;

	if (!wf_ring_init(&ledger->completions, works + attr->arrival_depth))
		return false;
	ledger->requests_by_qp = wf_reserve(by_qp_bytes(ledger));
	channel->tallies.quiet_by_qp = wf_reserve(by_qp_bytes(ledger));
	channel->client.captured = wf_reserve(captured_bytes(ledger));
	channel->client.completions = ledger->completions;
	return channel->client.captured != NULL && ledger->requests_by_qp != NULL &&
	       channel->tallies.quiet_by_qp != NULL &&
	       wf_pool_init(&channel->client.works, works, sizeof(struct wf_work)) &&
	       wf_bindings_init(&channel->client.bindings, attr->max_bindings);
}

int wf_channel_open(struct wf_node *node, struct wf_channel *channel,
		    const struct weft_channel_attr *attr)
{
	uint32_t index = 0;

	while (index < WEFT_MAX_CHANNELS && node->clients[index] != NULL)
		index++;
	if (index == WEFT_MAX_CHANNELS)
		return weft_fail(-ENOSPC, "the engine has %d channels already", WEFT_MAX_CHANNELS);

	/* The serial tells its handles from those of other contexts, and of earlier channels. */
	node->channel_serial = node->channel_serial % UINT8_MAX + 1;

	const uint64_t bits = (uint64_t)(index | node->index << 8 | node->channel_serial << 16)
			      << 24;

	*channel = (struct wf_channel){
		.ledger =
			{
				.channel_bits = bits,
				.max_qp_id = node->qp_pool.capacity,
				.request_depth = attr->request_depth,
				.receive_depth = attr->receive_depth,
				.tallies = &channel->tallies,
			},
		.client =
			{
				.channel_bits = bits,
				.tallies = &channel->tallies,
				.arrival_depth = attr->arrival_depth,
				.least_qp_id = UINT32_MAX,
				.index = (uint8_t)index,
			},
	};
	if (reserve(channel, attr))
		channel->client.tags =
			wf_tags_create(&channel->client, attr, &node->flows.config.secret);
	if (channel->client.tags == NULL) {
		release(channel);
		return weft_fail(-ENOMEM, "no address space for the channel's queues");
	}
	node->clients[index] = &channel->client;
	node->client_end = WF_MAX(node->client_end, index + 1);
	return 0;
}

void wf_client_listen(struct wf_node *node, struct wf_client *client, bool listening)
{
	atomic_fetch_add_explicit(&node->roster->listeners[node->index],
				  (uint32_t)(listening - client->listening), memory_order_relaxed);
	client->listening = listening;
}

/* The client's next QP or shared queue after id, or 0. */
static uint32_t next_of(const struct wf_node *node, const struct wf_client *client, uint32_t id)
{
	for (id = WF_MAX(id + 1, client->least_qp_id); id <= client->most_qp_id; id++)
		if (node->qps[id].flags != 0 && node->qps[id].client == client->index)
			return id;
	return 0;
}

/* Forget the events that these flags name, which the application will not be told. */
static void drop_events(struct wf_node *node, struct wf_client *client, uint32_t events)
{
	for (uint32_t *link = &client->first_to_tell; *link != 0;) {
		struct wf_qp *qp = &node->qps[*link];

		qp->flags &= ~events;
		if (qp->flags & WF_QP_TELLS) {
			client->last_to_tell = *link;
			link = &qp->next_to_tell;
		} else {
			*link = qp->next_to_tell;
		}
	}
}

void wf_client_abort(struct wf_node *node, struct wf_client *client)
{
	wf_client_listen(node, client, false);
	drop_events(node, client, WF_QP_TELL_REQUEST);
	for (uint32_t id = 0; (id = next_of(node, client, id)) != 0;) {
		struct wf_qp *qp = &node->qps[id];

		if (qp->flags & WF_QP_UNANSWERED)
			wf_turn_down(node, qp, WF_CAUSE_NOT_LISTENING);
		else if (!(qp->flags & (WF_QP_ENDED | WF_QP_SHARED)))
			wf_qp_end(node, qp, WF_CAUSE_CLOSED);
	}
	/* Only shared queues are left, and nothing uses them now. */
	for (uint32_t id = 0; (id = next_of(node, client, id)) != 0;)
		if (!(node->qps[id].flags & WF_QP_ENDED))
			wf_qp_end(node, &node->qps[id], WF_CAUSE_NONE);
}

void wf_channel_close(struct wf_node *node, struct wf_channel *channel)
{
	struct wf_client *client = &channel->client;

	wf_client_abort(node, client);
	drop_events(node, client, WF_QP_TELLS);
	for (uint32_t id = 0; (id = next_of(node, client, id)) != 0;) {
		struct wf_qp *qp = &node->qps[id];

		qp->flags &= ~(uint32_t)WF_QP_TELL_LATER;
		qp->client = UINT8_MAX;
		wf_busy_unhold(node, qp, WF_HOLD_ANSWER);
		wf_qp_reclaim(node, qp);
	}
	node->clients[client->index] = NULL;
	release(channel);
}

void wf_client_sweep_bindings(struct wf_node *node, struct wf_client *client)
{
	const struct wf_bindings *bindings = &client->bindings;

	if (wf_counter_get(&bindings->made) != wf_counter_get(&bindings->freed)) {
		client->bindings_to_sweep = bindings->mask + 1;
		node->has_chores = true;
	}
}
