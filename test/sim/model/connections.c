/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening and closing QPs and channels, and judging the events that follow. */
#include "model.h"

static struct end *end_create(struct machine *machine)
{
	struct end *end = sim_allocate(sizeof(*end));

	end->machine = machine;
	end->queue = end;
	end->index = world.end_count;
	end->born_ns = now_ns();
	end->drain_ns = WF_NEVER;
	end->least_receive_bytes = UINT32_MAX;
	world.ends = grow(world.ends, world.end_count, sizeof(struct end *));
	world.ends[world.end_count++] = end;
	return end;
}

/* An end's private data starts with its index. */
static void write_private(const struct end *end, uint8_t data[WEFT_MAX_PRIVATE_BYTES])
{
	memcpy(data, noise + end->index, WEFT_MAX_PRIVATE_BYTES);
	wf_store32(data, end->index);
}

static void check_private(const struct end *sender, const struct weft_completion *event)
{
	uint8_t data[WEFT_MAX_PRIVATE_BYTES];

	write_private(sender, data);
	REQUIRE(event->length_bytes == sender->private_bytes &&
			(event->length_bytes == 0 ||
			 memcmp(event->buffer, data, event->length_bytes) == 0),
		"the private data of end %u arrived changed", sender->index);
}

static struct weft_qp_attr draw_attr(struct end *end, uint8_t data[WEFT_MAX_PRIVATE_BYTES])
{
	struct end *shared = end->app->shared;

	write_private(end, data);
	if (shared != NULL && !shared->is_closing && chance(0.6))
		end->queue = shared;
	return (struct weft_qp_attr){
		.context = end,
		.shared_receives = end->queue != end ? end->queue->qp : 0,
		.private_data = data,
		.private_bytes = end->private_bytes,
	};
}

void connect_to(struct app *app, struct machine *machine)
{
	struct end *client = end_create(app->machine);
	struct end *server = end_create(machine);
	const struct weft_address address = sim_host_address(machine->host);
	uint8_t data[WEFT_MAX_PRIVATE_BYTES];

	client->peer = server;
	server->peer = client;
	client->app = app;
	client->is_client = true;
	if (world.anonymous == NULL)
		world.anonymous = client;
	else
		client->private_bytes = 4 + (uint32_t)any_scale(WEFT_MAX_PRIVATE_BYTES - 4);

	struct weft_qp_attr attr = draw_attr(client, data);

	attr.answer = client->answer;

	const int error = SIM_CONTROL(&app->channel, wf_connect, &address, &attr, &client->qp);

	trace("end %u on host %u.%u connects to host %u: %d, QP %u", client->index,
	      app->machine->host->station.index, app->attr.engine, machine->host->station.index,
	      error, (uint32_t)(client->qp & WF_MAX_ID));
	REQUIRE(error == 0 || (error == -ENOSPC && world.has_tight_limits), "a connect failed");
	if (error != 0)
		return;
	client->state = OPEN;
	memory_create(client);
	memory_create(server);
}

void act_connect(struct app *app)
{
	/* Host 0 is popular, so that a crowd has a server. */
	struct machine *machine = &world.machines[chance(0.3) ? 0 : below(world.machine_count)];

	connect_to(app, machine);
	if (chance(0.2) && app_can_act(machine->apps))
		connect_to(machine->apps, app->machine);
}

void act_answer(struct end *end)
{
	uint8_t data[WEFT_MAX_PRIVATE_BYTES];

	if (end->state != UNANSWERED)
		return;
	end->private_bytes = (uint32_t)any_scale(WEFT_MAX_PRIVATE_BYTES);

	const struct weft_qp_attr attr = draw_attr(end, data);
	struct sim_channel *channel = &end->app->channel;
	const bool accepts = chance(0.9);

	trace("end %u %s", end->index, accepts ? "accepts" : "rejects");
	end->state = accepts ? OPEN : GONE;
	end->is_connected = accepts;
	end->is_closing = !accepts;

	const int error = accepts ? SIM_CONTROL(channel, wf_accept, end->qp, &attr)
				  : SIM_CONTROL(channel, wf_reject, end->qp, &attr);

	REQUIRE(error == 0, "answering failed with %d", error);
}

void act_open_shared(struct app *app)
{
	if (app->shared != NULL && app->shared->state == OPEN)
		return;

	struct end *queue = end_create(app->machine);
	const int error = SIM_CONTROL(&app->channel, wf_shared_open, queue, &queue->qp);

	trace("end %u is a shared queue: %d", queue->index, error);
	REQUIRE(error == 0 || (error == -ENOSPC && world.has_tight_limits), "no shared queue");
	if (error != 0)
		return;
	queue->app = app;
	queue->state = OPEN;
	app->shared = queue;
}

void end_close(struct end *end, uint64_t drain_ns)
{
	const int error = SIM_CONTROL(&end->app->channel, wf_close, end->qp, drain_ns);

	trace("end %u closes within %llu ns: %d", end->index, (unsigned long long)drain_ns, error);
	if (error != 0) {
		REQUIRE(error == -EBUSY ? end->peer == NULL : end_may_fail(end, -ENOTCONN),
			"end %u could not close: %d", end->index, error);
		return;
	}
	end->is_closing = true;
	end->drain_ns = WF_MIN(end->drain_ns, now_ns() + drain_ns);
	if (drain_ns != 0)
		return;
	app_poll(end->app);
	for (const struct request *request = end->turn; request != NULL; request = request->next)
		REQUIRE(request->outcome != PENDING || request->posted.flags & WEFT_QUIET,
			"a request of end %u outlived its abort", end->index);
}

void act_close(struct end *end)
{
	if (end->state == OPEN)
		end_close(end, chance(0.4) ? 0 : 1 + any_scale(2 * world.timeout_ns));
}

void act_toggle_listening(struct app *app)
{
	app->machine->may_refuse = true;
	sim_listen(&app->channel, !app->channel.ops.client.listening);
}

static void abort_ends(struct app *app)
{
	app->machine->may_refuse = true;
	for (uint32_t i = 0; i < world.end_count; i++) {
		struct end *end = world.ends[i];

		if (end->app != app || end->state == GONE)
			continue;
		end->is_closing = true;
		if (end->state == UNANSWERED)
			end->state = GONE;
	}
}

void act_abort_channel(struct app *app)
{
	/* The private data of a request that is left unpolled would go with it. */
	app_poll(app);
	trace("a channel of host %u aborts", app->machine->host->station.index);
	abort_ends(app);
	wf_client_abort(sim_control_begin(&app->channel), &app->channel.ops.client);
	sim_control_end(&app->channel, 0);
	sim_listen(&app->channel, true);
}

void app_forget(struct app *app)
{
	abort_ends(app);
	for (uint32_t i = 0; i < world.end_count; i++) {
		if (world.ends[i]->app == app && world.ends[i]->state != UNBORN) {
			world.ends[i]->state = GONE;
			world.ends[i]->is_forgotten = true;
			memory_freeze(world.ends[i]);
		}
	}
	for (uint32_t i = 0; i < world.request_count; i++)
		if (world.requests[i]->end->app == app && world.requests[i]->outcome == PENDING)
			request_end(world.requests[i], MAYBE_EXECUTED);
}

void app_close(struct app *app)
{
	trace("a channel of host %u closes", app->machine->host->station.index);
	app_poll(app);
	sim_channel_close(&app->channel);
	app_forget(app);
}

void act_reopen_channel(struct app *app)
{
	app_close(app);
	app_open(app);
}

bool end_may_fail(const struct end *end, int status)
{
	const struct end *peer = end->peer;
	const bool is_unanswered = peer != NULL && end->is_client && !end->is_connected;
	const bool may_reset = end_is_troubled(end) || (peer != NULL && peer->is_closing);
	const bool may_be_refused = is_unanswered && (may_reset || peer->machine->may_refuse);
	const bool may_lack_room = is_unanswered && world.has_tight_limits;

	switch (status) {
	case -ECANCELED:
		return end->is_closing;
	case -ECONNRESET:
		return may_reset;
	case -ETIMEDOUT:
		return end_is_troubled(end) || now_ns() >= end->drain_ns;
	case -ECONNREFUSED:
		return may_be_refused;
	case -ENOSPC:
		return may_lack_room;
	case -ENOTCONN:
		return end->is_closing || may_reset || may_be_refused || may_lack_room;
	default:
		return false;
	}
}

static void on_request(struct app *app, const struct weft_completion *event)
{
	const uint32_t index =
		event->length_bytes >= 4 ? wf_load32(event->buffer) : world.anonymous->index;

	REQUIRE(index < world.end_count && world.ends[index]->is_client, "a request from nobody");

	struct end *end = world.ends[index]->peer;

	check_private(end->peer, event);
	REQUIRE(end->machine == app->machine, "end %u reached the wrong host", index);
	if (end->state != UNBORN) {
		/* A connect is made again if its flow is lost before the answer comes. */
		REQUIRE(end_is_troubled(end), "end %u asked to connect twice", index);
		SIM_CONTROL(&app->channel, wf_reject, event->qp, &(struct weft_qp_attr){0});
		return;
	}
	trace("end %u is on engine %u, QP %u", end->index, app->attr.engine,
	      (uint32_t)(event->qp & WF_MAX_ID));
	end->app = app;
	end->qp = event->qp;
	end->state = UNANSWERED;
	if (world.is_settling || chance(0.8))
		act_answer(end);
}

/* A dead peer is an error within the timeout, counted from when this end could first know. */
static void check_prompt(const struct end *end)
{
	const uint64_t awake_ns =
		WF_MAX(end->machine->host->paused_until_ns, end->app->asleep_until_ns);
	const uint64_t since_ns = WF_MAX(WF_MAX(end->bereaved_ns, world.replayed_ns), awake_ns);

	REQUIRE(end->bereaved_ns == 0 ||
			now_ns() <= since_ns + world.timeout_ns + world.transit_ns + 4 * WF_MS,
		"end %u was late to hear of its peer's death", end->index);
}

static void on_closed(struct end *end, const struct weft_completion *event)
{
	struct end *peer = end->peer;

	REQUIRE(event->status != 0 ? end_may_fail(end, event->status)
				   : end->is_closing || (peer != NULL && peer->is_closing),
		"end %u closed for no reason", end->index);
	end->state = GONE;
	if (peer == NULL)
		return;
	if (wf_completion_cause(event) == WF_CAUSE_REJECTED && !end_is_troubled(end))
		check_private(peer, event);
	check_prompt(end);
	memory_freeze(end);
	/* Packets may still be on their way to a peer that was only given up for dead. */
	if (!end_is_troubled(end))
		memory_freeze(peer);
}

void on_connection_event(struct app *app, const struct weft_completion *event)
{
	struct end *end = event->context;

	if (event->op == WEFT_EVENT_REQUEST) {
		on_request(app, event);
		return;
	}
	REQUIRE(end != NULL && end->app == app && end->qp == event->qp && end->state == OPEN,
		"an event for a QP that is not open");
	if (event->op == WEFT_EVENT_CLOSED) {
		on_closed(end, event);
		return;
	}
	REQUIRE(end->is_client && !end->is_connected && end->peer->is_connected,
		"end %u connected twice, or without being accepted", end->index);
	check_private(end->peer, event);
	end->is_connected = true;
}
