/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Landing a run of short messages in one receive queue, with that queue's state in registers. It
 * stops at the first that needs a decision, which is wf_execute_send()'s to make.
 */
#ifndef WF_MESSAGES_H
#define WF_MESSAGES_H

#include "ops/target.h"

struct wf_message {
	struct wf_qp *qp;
	uint32_t qp_id;
	uint32_t bytes;
	const uint8_t *payload;
	struct wf_landing landing;
};

/* Is the record at `at` a whole message, that invalidates nothing, for this flow and queue? */
WF_INLINE bool wf_message_at(const struct wf_node *node, uint32_t flow_id, uint32_t receiver_id,
			     const uint8_t *at, const uint8_t *end, struct wf_message *message)
{
	struct wf_options options = {0};
	struct wf_record record;

	if (unlikely(!wf_record_decode(at, end, &record)) ||
	    unlikely(record.type != WF_RECORD_SEND))
		return false;
	if (unlikely(record.flags != 0) &&
	    (record.flags != WF_RECORD_IMMEDIATE || !wf_options_decode(&record, &options)))
		return false;

	struct wf_qp *qp = wf_qp_of_record(node, flow_id, &record);

	*message = (struct wf_message){
		qp,
		record.qp_id,
		record.body_bytes,
		record.body,
		{.immediate = options.immediate, .flags = record.flags},
	};
	return likely(qp != NULL) && likely(!(qp->flags & WF_QP_UNUSUAL)) &&
	       likely(qp->receiver_id == receiver_id);
}

WF_INLINE const uint8_t *wf_land_in_multi(struct wf_node *node, const struct wf_qp *qp,
					  struct wf_client *client, struct wf_work *receive,
					  const uint8_t *at, const uint8_t *end)
{
	const uint32_t flow_id = qp->flow_id;
	const uint32_t receiver_id = qp->receiver_id;
	const uint32_t full_offset = wf_full_offset(&receive->request);
	struct wf_ring ring = client->completions;
	const uint32_t last_position = ring.position + wf_arrival_room(client);
	uint32_t offset = receive->done_bytes;
	struct wf_message message;

	while (ring.position != last_position &&
	       wf_message_at(node, flow_id, receiver_id, at, end, &message) &&
	       wf_next_offset(offset, message.bytes) < full_offset) {
		message.landing.buffer = (uint8_t *)receive->request.buffer + offset;
		message.qp->executed++;
		wf_copy(message.landing.buffer, message.payload, message.bytes);
		wf_receive_report(&ring, client, message.qp, message.qp_id, receive->request.id,
				  message.bytes, message.landing, true);
		offset = (uint32_t)wf_next_offset(offset, message.bytes);
		at = message.payload + message.bytes;
	}

	const uint32_t count = ring.position - client->completions.position;

	if (count != 0)
		receive->state = WF_WORK_SENDING;
	receive->done_bytes = offset;
	client->arrivals += count;
	client->completions.position = ring.position;
	node->completed += count;
	return at;
}

WF_INLINE const uint8_t *wf_land_in_singles(struct wf_node *node, const struct wf_qp *qp,
					    struct wf_busy *queue, const uint8_t *at,
					    const uint8_t *end)
{
	const uint32_t flow_id = qp->flow_id;
	const uint32_t receiver_id = qp->receiver_id;
	struct wf_client *client = queue->client;
	struct wf_ring ring = client->completions;
	struct wf_work *receive = queue->receives.first;
	struct wf_work *last = NULL;
	struct wf_message message;

	while (receive != NULL && receive->request.op == WEFT_OP_RECV &&
	       receive->request.iov_count == 0 && receive->request.from == NULL &&
	       wf_message_at(node, flow_id, receiver_id, at, end, &message) &&
	       message.bytes <= receive->request.length_bytes) {
		message.landing.buffer = receive->request.buffer;
		message.qp->executed++;
		wf_copy(message.landing.buffer, message.payload, message.bytes);
		wf_receive_report(&ring, client, message.qp, message.qp_id, receive->request.id,
				  message.bytes, message.landing, false);
		at = message.payload + message.bytes;
		last = receive;
		receive = receive->next;
	}
	if (last == NULL)
		return at;

	const uint32_t count = ring.position - client->completions.position;

	wf_pool_give_run(&client->works, queue->receives.first, last, count);
	queue->receives.first = receive;
	client->completions.position = ring.position;
	node->completed += count;
	wf_busy_return(node, queue);
	return at;
}

/* Start with the send at `at`, which is this QP's. Returns the first record that it left. */
static WF_NOINLINE const uint8_t *wf_land_messages(struct wf_node *node, const struct wf_qp *qp,
						   const uint8_t *at, const uint8_t *end)
{
	struct wf_busy *queue = wf_receives_of(node, qp);
	struct wf_work *receive = queue->receives.first;

	if (receive != NULL && receive->request.op == WEFT_OP_RECV_MULTI)
		return wf_land_in_multi(node, qp, queue->client, receive, at, end);
	return receive != NULL ? wf_land_in_singles(node, qp, queue, at, end) : at;
}

#endif
