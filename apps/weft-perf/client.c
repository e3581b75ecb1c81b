/* SPDX-License-Identifier: BSD-3-Clause */

/* A client lane's life: its channel, buffers and QPs, made anew for each run. */
#include "client.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "hello.h"
#include "payload.h"

enum {
	/* Leaves most of the server's max_pending to other lanes and clients. */
	MAX_CONNECTING = 4096,
	DEFAULT_CHANNEL_DEPTH = 4096,
	/* A QP gets half of the channel, and a quiet send may outlast its reply. */
	SLOTS_PER_REQUEST = 4,
	DRAIN_MS = 10000,
};

static int await_order(struct task *task);

void client_obeyed(struct client *client)
{
	client->lane.task.step = await_order;
	lane_obeyed(&client->lane);
}

void client_fail(struct client *client, const struct weft_completion *completion)
{
	struct lane *lane = &client->lane;
	char text[MESSAGE_BYTES];

	if (completion->status == 0)
		lane_fail(lane, STATUS_FAILED, "%s %s", lane->peer,
			  completion->op == WEFT_EVENT_CLOSED ? "closed the connection"
							      : "sent what wasn't asked for");
	else if (completion->op == WEFT_EVENT_CLOSED && completion->length_bytes != 0 &&
		 completion->status == -ECONNREFUSED)
		lane_fail(lane, STATUS_FAILED, "%s refused the work: %.*s", lane->peer,
			  (int)RTE_MIN(completion->length_bytes, sizeof(client->answer)),
			  (const char *)client->answer);
	else if (strstr(weft_describe(lane->task.ctx, completion, text, sizeof(text)),
			lane->peer) != NULL)
		lane_fail(lane, STATUS_FAILED, "%s", text);
	else
		lane_fail(lane, STATUS_FAILED, "server %s: %s", lane->peer, text);
}

void client_fail_post(struct client *client, int error)
{
	lane_fail(&client->lane, STATUS_FAILED, "can't post to %s: %s", client->lane.peer,
		  strerror(-error));
}

static void release(struct client *client)
{
	weft_channel_close(client->channel);
	for (unsigned i = 0; i < RTE_DIM(client->registered); i++) {
		weft_mr_deregister(client->registered[i]);
		client->registered[i] = NULL;
	}
	inbox_free(&client->inbox);
	payload_free(client->source, client->source_bytes);
	payload_free(client->sink, client->sink_bytes);
	checker_free(&client->checker);
	free(client->qps);
	client->channel = NULL;
	client->source = NULL;
	client->sink = NULL;
	client->qps = NULL;
}

static bool allocate(struct client *client)
{
	const struct share *share = &client->lane.share;
	const struct workload *work = &share->work;
	bool slotted = workload_is_slotted(work);

	if (slotted && !checker_allocate(&client->checker, share))
		return false;

	size_t area_bytes = slotted ? client->checker.slot_bytes * share->depth
				    : (size_t)work->size_bytes * workload_places(work);
	bool fetches = workload_has(work, OP_READ) || workload_has(work, OP_FETCH_ADD) ||
		       work->op == OP_ATOMIC;

	client->sink_bytes = fetches ? area_bytes : 0;
	client->source_bytes = fetches && work->op != OP_MIX ? 0 : area_bytes;
	client->source = payload_alloc(client->source_bytes, work->misalign_bytes);
	client->sink = payload_alloc(client->sink_bytes, work->misalign_bytes);
	client->qps = calloc(share->qps, sizeof(*client->qps));
	if (client->source == NULL || client->sink == NULL || client->qps == NULL)
		return false;
	if (!work->zeros)
		payload_fill(client->source, client->source_bytes, work->session);
	inbox_plan(&client->inbox, work, workload_has(work, OP_RPC) ? work->size_bytes : 0,
		   workload_has_answers(work) ? share->depth : 0, DEFAULT_CHANNEL_DEPTH, false);
	return inbox_open(&client->inbox, client->channel, NULL) == 0;
}

/* The regions grant nothing: they only let a device that can send from them do so. */
static int register_buffers(struct client *client)
{
	const struct iovec buffers[] = {{client->source, client->source_bytes},
					{client->sink, client->sink_bytes}};
	uint64_t start_ns = clock_ns();
	int error = 0;

	for (unsigned i = 0; i < RTE_DIM(buffers) && error == 0; i++) {
		const struct weft_mr_attr attr = {
			.struct_bytes = sizeof(attr),
			.addr = buffers[i].iov_base,
			.length_bytes = buffers[i].iov_len,
			.access = WEFT_ACCESS_READ | WEFT_ACCESS_BIND_ONLY,
		};

		if (attr.length_bytes != 0)
			error = weft_mr_register(client->lane.task.ctx, &attr,
						 &client->registered[i]);
	}
	client->lane.tally.register_ns = clock_ns() - start_ns;
	return error;
}

static int reopen_channel(struct client *client, uint32_t depth)
{
	uint32_t slots = RTE_MAX(SLOTS_PER_REQUEST * depth, (uint32_t)DEFAULT_CHANNEL_DEPTH);
	const struct weft_channel_attr attr = {
		.struct_bytes = sizeof(attr),
		.engine = client->lane.task.engine,
		.mode = client->mode,
		.request_depth = slots,
		.receive_depth = DEFAULT_CHANNEL_DEPTH,
		.arrival_depth = slots,
	};

	release(client);
	return weft_channel_open(client->lane.task.ctx, &attr, &client->channel);
}

static bool prepare(struct client *client)
{
	struct lane *lane = &client->lane;

	client->qps_started = 0;
	client->qps_open = 0;
	client->next_qp = 0;
	if (reopen_channel(client, lane->share.depth) != 0)
		lane_fail(lane, STATUS_FAILED, "can't open a channel: %s", weft_last_error());
	else if (!allocate(client))
		lane_fail(lane, STATUS_FAILED,
			  "out of memory for the run against %s: lower --size or --depth",
			  lane->peer);
	else if (lane->share.work.registered && register_buffers(client) != 0)
		lane_fail(lane, STATUS_FAILED, "can't register the buffers: %s", weft_last_error());
	lane->tally.prepared_ns = clock_ns();
	return !lane_has_failed(lane);
}

/* The first QP goes alone, and brings back the key or the reason for a refusal. */
static void start_qps(struct client *client)
{
	struct lane *lane = &client->lane;
	uint32_t limit = client->qps_open == 0 ? 1 : client->qps_open + MAX_CONNECTING;
	uint8_t hello[HELLO_BYTES];
	const struct weft_qp_attr attr = {
		.struct_bytes = sizeof(attr),
		.shared_receives = client->inbox.receive.qp,
		.private_data = hello,
		.private_bytes = sizeof(hello),
		.answer = client->qps_started == 0 ? client->answer : NULL,
	};

	hello_encode(&lane->share.work, hello);
	limit = RTE_MIN(limit, lane->share.qps);
	for (int i = 0; i < BATCH && client->qps_started < limit; i++) {
		int error = weft_connect(client->channel, lane->peer, &attr,
					 &client->qps[client->qps_started]);

		if (error == -ENOSPC && client->qps_started > client->qps_open)
			return;
		if (error != 0) {
			lane_fail(lane, status_of(error), "can't connect to %s: %s", lane->peer,
				  weft_last_error());
			return;
		}
		client->qps_started++;
	}
}

static int connect_step(struct task *task)
{
	struct client *client = client_of(task);
	int count = weft_poll(client->channel, client->completions, BATCH);

	for (int i = 0; i < count; i++) {
		if (client->completions[i].op != WEFT_EVENT_CONNECTED) {
			client_fail(client, &client->completions[i]);
			return count;
		}
		client->qps_open++;
	}
	if (client->qps_open < client->lane.share.qps) {
		start_qps(client);
		return count;
	}
	memcpy(&client->key, client->answer, sizeof(client->key));
	client->key = le64toh(client->key);
	client_obeyed(client);
	return count;
}

/* Every request has succeeded by now, so how each QP ends no longer matters. */
static int close_step(struct task *task)
{
	struct client *client = client_of(task);

	for (int i = 0; i < BATCH && client->qps_started > 0; i++)
		weft_close(client->channel, client->qps[--client->qps_started], DRAIN_MS);

	int count = weft_poll(client->channel, client->completions, BATCH);

	for (int i = 0; i < count; i++)
		client->qps_open -= client->completions[i].op == WEFT_EVENT_CLOSED;
	if (client->qps_open == 0) {
		release(client);
		client_obeyed(client);
	}
	return count;
}

static int await_order(struct task *task)
{
	struct client *client = client_of(task);

	switch (lane_take_order(&client->lane)) {
	case ORDER_NONE:
		/* Keeps an inline engine going, and leaves completions for the next order. */
		if (client->channel != NULL)
			weft_poll(client->channel, client->completions, 0);
		return 0;
	case ORDER_CONNECT:
		if (prepare(client))
			task->step = connect_step;
		break;
	case ORDER_WARM_UP:
	case ORDER_MEASURE:
		if (workload_is_slotted(&client->lane.share.work))
			checker_start(client);
		else
			pump_start(client);
		break;
	case ORDER_CLOSE:
		task->step = close_step;
		break;
	}
	return 1;
}

static void destroy(struct lane *lane)
{
	struct client *client = client_of(&lane->task);

	release(client);
	free(client);
}

struct lane *client_create(struct weft_context *ctx, uint32_t engine, enum weft_mode mode,
			   const char *peer)
{
	struct client *client = aligned_alloc(_Alignof(struct client), sizeof(*client));

	if (client == NULL)
		return complain(NULL, "out of memory");
	*client = (struct client){
		.mode = mode,
		.lane.task = {.step = await_order,
			      .ctx = ctx,
			      .engine = engine,
			      .channel = &client->channel},
		.lane.peer = peer,
		.lane.destroy = destroy,
	};
	/* Even a lane with no work must poll: its queue may get the other lanes' packets. */
	if (reopen_channel(client, 0) != 0) {
		free(client);
		return complain(NULL, "can't open a channel: %s", weft_last_error());
	}
	return &client->lane;
}
