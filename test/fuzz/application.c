/* SPDX-License-Identifier: BSD-3-Clause */

/* The fuzzed node's application: its posts and control calls, and the checks on their results. */
#include "application.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>

enum {
	FILL = 0xa5,
	ALL_RIGHTS = WEFT_ACCESS_READ | WEFT_ACCESS_WRITE | WEFT_ACCESS_ATOMIC,
	/* All that is ever bound of the region that has no key of its own. */
	BOUND_FROM = 1024,
	BOUND_TO = 3072,
};

enum {
	OPEN_REGION,
	READ_ONLY_REGION,
	BOUND_REGION
};

static uint8_t *allocate(size_t bytes)
{
	uint8_t *memory = malloc(bytes ?: 1);

	RIG_REQUIRE(memory != NULL);
	return memset(memory, FILL, bytes);
}

static void add_region(struct application *app, unsigned index, uint32_t access, uint32_t open_from,
		       uint32_t open_to)
{
	uint8_t *memory = allocate(APP_REGION_BYTES);
	const struct weft_mr_attr attr = {
		.addr = memory, .length_bytes = APP_REGION_BYTES, .access = access};
	/* The table only asks that a region's context be other than NULL. */
	struct weft_mr *mr = wf_region_add(&app->rig->regions, (struct weft_context *)app, &attr);

	app->regions[index] = (struct app_region){mr, memory, open_from, open_to};
	app->keys[index] = wf_grant_key(&mr->grant);
}

static void remove_region(struct application *app, struct app_region *region)
{
	static uint8_t untouched[APP_REGION_BYTES];

	if (region->mr == NULL)
		return;
	wf_region_revoke(region->mr);
	wf_region_remove(&app->rig->regions, region->mr);
	wf_client_sweep_bindings(&app->rig->node, &app->rig->channel.client);
	ASAN_UNPOISON_MEMORY_REGION(region->memory, APP_REGION_BYTES);
	memset(untouched, FILL, sizeof(untouched));
	memset(region->memory + region->open_from, FILL, region->open_to - region->open_from);
	RIG_REQUIRE(memcmp(region->memory, untouched, sizeof(untouched)) == 0);
	free(region->memory);
	region->mr = NULL;
}

void app_start(struct application *app, struct rig *rig)
{
	*app = (struct application){.rig = rig};
	add_region(app, OPEN_REGION, ALL_RIGHTS, 0, APP_REGION_BYTES);
	add_region(app, READ_ONLY_REGION, WEFT_ACCESS_READ, 0, 0);
	add_region(app, BOUND_REGION, ALL_RIGHTS | WEFT_ACCESS_BIND_ONLY, BOUND_FROM, BOUND_TO);
	ASAN_POISON_MEMORY_REGION(app->regions[BOUND_REGION].memory, BOUND_FROM);
	ASAN_POISON_MEMORY_REGION(app->regions[BOUND_REGION].memory + BOUND_TO,
				  APP_REGION_BYTES - BOUND_TO);
}

static void end_request(struct app_request *request)
{
	RIG_REQUIRE(!request->ended);
	request->ended = true;
	free(request->memory);
}

/* These requests of the QP must have ended by now, and the quiet ones have done so unseen. */
static void require_ended(struct application *app, weft_qp qp, uint64_t end_id, bool unordered_too)
{
	for (struct app_request *request = app->requests; request < app->requests + end_id;
	     request++) {
		if (request->qp != qp || request->ended ||
		    (request->op > WEFT_OP_ATOMIC && !unordered_too))
			continue;
		RIG_REQUIRE(request->quiet);
		end_request(request);
	}
}

static void on_ending(struct application *app, const struct weft_completion *completion)
{
	RIG_REQUIRE(completion->id < app->request_count);

	struct app_request *request = &app->requests[completion->id];

	RIG_REQUIRE(!request->ended);
	RIG_REQUIRE(completion->status != 0 || completion->length_bytes <= request->length_bytes);
	if (completion->flags & WEFT_MULTI) {
		RIG_REQUIRE((uintptr_t)completion->buffer - (uintptr_t)request->memory <=
			    request->length_bytes - completion->length_bytes);
		return;
	}
	RIG_REQUIRE(completion->op == request->op && (completion->status != 0 || !request->quiet));
	if (completion->status == 0 && request->op <= WEFT_OP_ATOMIC)
		require_ended(app, request->qp, completion->id, false);
	end_request(request);
}

static void remember(struct application *app, weft_qp qp)
{
	app->qps[app->qp_count++ % APP_QPS] = qp;
}

/* A post that races with a QP's last event ends after it, so that event empties the ring. */
void app_poll(struct application *app, int max)
{
	weft_qp closed[RIG_ARRIVAL_DEPTH];
	unsigned closed_count = 0;
	struct weft_completion completion;

	while ((max-- > 0 || closed_count != 0) &&
	       wf_channel_collect(&app->rig->channel, &completion, 1) == 1) {
		if (completion.op == WEFT_EVENT_REQUEST)
			remember(app, completion.qp);
		else if (completion.op == WEFT_EVENT_CLOSED)
			closed[closed_count++] = completion.qp;
		else if (completion.op < WEFT_EVENT_WRITTEN)
			on_ending(app, &completion);
		if (completion.op < WEFT_EVENT_WRITTEN && completion.status != -ENOTCONN)
			for (unsigned i = 0; i < closed_count; i++)
				RIG_REQUIRE(completion.qp != closed[i]);
	}
	for (unsigned i = 0; i < closed_count; i++)
		require_ended(app, closed[i], app->request_count, true);
}

static weft_qp take_qp(const struct application *app, struct input *input)
{
	return app->qps[take8(input) % WF_MIN(app->qp_count, APP_QPS)];
}

void app_post(struct application *app, struct input *input)
{
	if (app->request_count == APP_REQUESTS)
		return;

	const uint32_t choice = take8(input);
	struct weft_request request = {.id = app->request_count, .op = choice % 8};

	if (request.op == WEFT_OP_RECV && choice & 64)
		request.op = WEFT_OP_RECV_TAGGED;
	request.qp = take_qp(app, input);
	request.flags = (uint8_t)(take8(input) & ~(WEFT_SWAP_2 | WEFT_SWAP_4 | WEFT_SWAP_8));
	request.length_bytes = (uint32_t)(take_number(input) % 0x8000);
	request.key = app->keys[choice / 8 % APP_KEYS];
	request.remote_addr = choice / 64;

	uint8_t *memory = allocate(request.length_bytes);
	const uint32_t third = request.length_bytes / 3;
	const struct iovec iov[] = {
		{memory, third}, {NULL, 0}, {memory + third, request.length_bytes - third}};

	request.buffer = memory;
	if (request.op == WEFT_OP_ATOMIC) {
		request.atomic_op = (uint8_t)take8(input);
		request.atomic_type = (uint8_t)take8(input);
		request.operand = request.compare = memory;
		request.buffer = choice & 0x80 ? NULL : memory;
	} else if (choice & 0x80) {
		request.iov = iov;
		request.iov_count = WF_COUNT_OF(iov);
	}
	if (wf_channel_post(&app->rig->node, &app->rig->channel, &request, 1) != 1) {
		free(memory);
		return;
	}
	app->requests[app->request_count++] = (struct app_request){
		.qp = request.qp,
		.memory = memory,
		.length_bytes = request.length_bytes,
		.op = request.op,
		.quiet = request.flags & WEFT_QUIET,
	};
	rig_transmit(app->rig, 0);
}

static struct weft_qp_attr qp_attr(struct application *app, weft_qp shared_receives,
				   size_t private_bytes)
{
	return (struct weft_qp_attr){
		.shared_receives = shared_receives,
		.private_data = app->answer,
		.private_bytes = private_bytes,
		.answer = private_bytes != 0 ? app->answer : NULL,
	};
}

void app_connect(struct application *app, weft_qp shared_receives, size_t private_bytes)
{
	const struct weft_qp_attr attr = qp_attr(app, shared_receives, private_bytes);
	struct rig *rig = app->rig;
	weft_qp qp;

	if (wf_connect(&rig->node, &rig->channel.client, &rig->peer.address, &attr, &qp) == 0)
		remember(app, qp);
}

static void bind_key(struct application *app, weft_qp qp, uint32_t choice)
{
	const struct weft_mr *mr = app->regions[BOUND_REGION].mr;

	if (mr != NULL)
		wf_bind(&app->rig->channel.client.bindings, qp, mr, BOUND_FROM,
			BOUND_TO - BOUND_FROM, ~choice & ALL_RIGHTS,
			&app->keys[APP_REGIONS + choice / 8 % (APP_KEYS - APP_REGIONS)]);
}

void app_control(struct application *app, struct input *input)
{
	struct wf_node *node = &app->rig->node;
	struct wf_client *client = &app->rig->channel.client;
	const uint32_t call = take8(input);
	const uint32_t value = take8(input);
	weft_qp qp = take_qp(app, input);
	const struct weft_qp_attr attr =
		qp_attr(app, call & 0x80 ? app->qps[value % APP_QPS] : 0, value & 0xf8);

	switch (call % 16) {
	case 0:
		app_connect(app, attr.shared_receives, attr.private_bytes);
		break;
	case 1:
		wf_reject(node, client, qp, &attr);
		break;
	case 2:
		wf_close(node, client, qp, value * 100 * WF_US);
		break;
	case 3:
		wf_resume(node, client, qp);
		break;
	case 4:
		wf_cancel(node, client, qp, value);
		break;
	case 5:
		if (wf_shared_open(node, client, NULL, &qp) == 0)
			remember(app, qp);
		break;
	case 6:
		bind_key(app, qp, value);
		break;
	case 7:
		remove_region(app, &app->regions[value % APP_REGIONS]);
		break;
	case 8:
		wf_client_listen(node, client, value & 1);
		atomic_store(&app->rig->roster.listeners[1], value & 2);
		break;
	case 9:
		wf_client_abort(node, client);
		break;
	default:
		wf_accept(node, client, qp, &attr);
	}
}

void app_finish(struct application *app)
{
	struct rig *rig = app->rig;
	const struct wf_bindings *bindings = &rig->channel.client.bindings;

	wf_client_abort(&rig->node, &rig->channel.client);
	for (unsigned i = 0; i < APP_REGIONS; i++)
		remove_region(app, &app->regions[i]);
	rig_run(rig, RIG_TIMEOUT_NS);
	do {
		app_poll(app, INT32_MAX);
		rig_run(rig, 0);
	} while (rig->node.has_chores);
	app_poll(app, INT32_MAX);

	wf_ledger_has_share(&rig->channel.ledger, 0);
	RIG_REQUIRE(rig->channel.ledger.requests == 0 && rig->channel.ledger.receives == 0);
	RIG_REQUIRE(rig->channel.client.arrivals ==
		    atomic_load(&rig->channel.tallies.arrivals_polled));
	RIG_REQUIRE(wf_counter_get(&bindings->made) == wf_counter_get(&bindings->freed));
	for (uint32_t id = 0; id < app->request_count; id++)
		RIG_REQUIRE(app->requests[id].ended);
}
