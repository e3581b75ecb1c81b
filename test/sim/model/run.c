/* SPDX-License-Identifier: BSD-3-Clause */

/* A run: random actions; then calm, in which all work must finish; then closing, and the audit. */
#include "model.h"

/* Each works on an application or on one of its ends. */
static const struct action {
	uint32_t weight;
	double odds; /* That a run has it at all: a fault often hides behind another. */
	void (*on_app)(struct app *app);
	void (*on_end)(struct end *end);
} actions[] = {
	{400, 1, .on_end = act_request},        {200, 0.9, .on_end = act_receive},
	{40, 0.7, .on_end = act_bind},          {15, 0.5, .on_end = act_invalidate},
	{15, 0.4, .on_end = act_toggle_region}, {50, 0.5, .on_end = act_cancel},
	{80, 0.9, .on_end = act_resume},        {60, 1, .on_end = act_answer},
	{20, 0.6, .on_end = act_close},         {25, 0.8, .on_app = act_connect},
	{10, 0.5, .on_app = act_open_shared},   {20, 0.5, .on_app = act_sleep},
	{20, 0.3, .on_app = act_post_late},     {4, 0.2, .on_app = act_toggle_listening},
	{3, 0.2, .on_app = act_abort_channel},  {3, 0.2, .on_app = act_reopen_channel},
	{5, 0.3, .on_app = act_pause},          {5, 0.3, .on_app = act_partition},
	{5, 0.3, .on_app = act_kill},           {4, 0.2, .on_app = act_leave},
	{10, 0.3, .on_app = act_change_mtu},    {40, 0.4, .on_app = act_replay_packet},
};

/* More events than this with no completion are a loop that gets nowhere. */
enum {
	MAX_FRUITLESS_EVENTS = 2000000
};

static void run_for(uint64_t duration_ns)
{
	const uint64_t limit_ns = now_ns() + duration_ns;
	uint64_t progress_ns = world.progress_ns;

	for (uint64_t events = 0; sim_step(&world.network.agenda, limit_ns); events++) {
		if (progress_ns != world.progress_ns)
			events = 0;
		progress_ns = world.progress_ns;
		REQUIRE(events < (uint64_t)MAX_FRUITLESS_EVENTS * (1 + world.machine_count / 32),
			"the protocol spins without finishing anything");
	}
}

static bool is_live(const struct end *end)
{
	return end->state == OPEN || end->state == UNANSWERED;
}

/* NULL if a few tries find none that can act. */
static struct end *pick_end(void)
{
	for (unsigned tries = 0; tries < 12 && world.end_count != 0; tries++) {
		struct end *end = world.ends[below(world.end_count)];

		if (is_live(end) && app_can_act(end->app))
			return end;
	}
	return NULL;
}

static void perform(const struct action *action)
{
	const struct machine *machine = &world.machines[below(world.machine_count)];
	struct app *app = &machine->apps[below(machine->app_count)];
	struct end *end = pick_end();

	if (action->on_end != NULL && end != NULL)
		action->on_end(end);
	else if (app_can_act(app) && (action->on_app != NULL || chance(0.2)))
		(action->on_app ?: act_connect)(app);
}

static void act_at_random(void)
{
	uint32_t sums[WF_COUNT_OF(actions)] = {0};
	uint32_t sum = 0;
	const bool shares = chance(0.25);
	const double lull = chance(0.3) ? 0.01 : 0;

	for (size_t i = 0; i < WF_COUNT_OF(actions); i++)
		sums[i] = sum += chance(actions[i].odds) ? actions[i].weight << below(3) : 0;
	for (uint32_t i = 0; i < world.machine_count; i++)
		for (uint32_t a = 0; shares && a < world.machines[i].app_count; a++)
			act_open_shared(&world.machines[i].apps[a]);
	for (uint32_t i = 0; i < world.machine_count * (shares ? 3 : 1); i++)
		act_connect(world.machines[i % world.machine_count].apps);
	for (uint32_t left = (20 + below(100)) * (1 + world.machine_count / 2); left > 0; left--) {
		const uint32_t ticket = below(sum);
		size_t chosen = 0;

		while (chosen + 1 < WF_COUNT_OF(sums) && sums[chosen] <= ticket)
			chosen++;
		perform(&actions[chosen]);
		/* A lull ends near the time when an unused flow expires. */
		if (chance(lull / world.machine_count * 2))
			run_for(world.timeout_ns - any_scale(world.timeout_ns));
		else if (chance(0.6))
			run_for(any_scale(16 * world.pace_ns) / (1 + world.machine_count / 8));
	}
}

static void wait_for_calm(void)
{
	for (uint32_t i = 0; i < world.machine_count; i++) {
		const struct machine *machine = &world.machines[i];

		while (machine->recovery.place != 0)
			run_for(machine->outage_ns / 8 + world.transit_ns);
		for (uint32_t a = 0; a < machine->app_count; a++)
			if (machine->apps[a].asleep_until_ns > now_ns())
				run_for(machine->apps[a].asleep_until_ns - now_ns());
	}
	world.is_settling = true;
	trace("calm");
}

static const struct request *oldest_pending(const struct end *end)
{
	const struct request *request = end->turn;

	while (request != NULL && request->outcome != PENDING)
		request = request->next;
	return request;
}

/* Missing receives hold back their own QP alone. Returns true if other work is left. */
static bool help_nobody(struct end *end)
{
	for (const struct request *request = end->turn; request != NULL; request = request->next) {
		if (request->outcome != PENDING)
			continue;
		if (request->posted.op == WEFT_OP_SEND)
			return false;
		if (!(request->posted.flags & WEFT_QUIET))
			return end->is_connected;
	}
	return false;
}

/* Give the end's work all that it could be waiting for. Returns true if some is left. */
static bool help_finish(struct end *end)
{
	act_answer(end);
	if (end->state != OPEN || end->peer == NULL)
		return false;

	struct end *queue = end->peer->queue;

	if (oldest_pending(end) == NULL)
		return end->is_closing || !end->is_connected || end->bereaved_ns != 0 ||
		       end->peer->state == GONE;
	if (end->last->posted.flags & WEFT_QUIET || end->last->outcome != PENDING ||
	    end->last->is_cancelled)
		post_fence(end);
	/* Other QPs' receives may have taken up the whole depth. */
	if (end->peer->state == OPEN && !end->peer->is_closing && queue->receives == 0 &&
	    !post_receive(queue, world.memory_bytes, chance(0.5)) &&
	    now_ns() - world.progress_ns > world.timeout_ns / 4)
		end_close(end->peer, 0);
	return true;
}

static bool help_close(struct end *end)
{
	act_answer(end);
	if (end->state == OPEN && !end->is_closing)
		act_close(end);
	return is_live(end);
}

/* Until no end needs help. A draining close, then a death, is the longest fair wait. */
static void settle(bool (*help)(struct end *end))
{
	world.progress_ns = now_ns();
	for (;;) {
		const struct end *waiting = NULL;

		for (uint32_t i = 0; i < world.end_count; i++)
			if (help(world.ends[i]))
				waiting = world.ends[i];
		if (waiting == NULL)
			return;

		const uint64_t idle_ns = now_ns() - world.progress_ns;

		REQUIRE(idle_ns < 4 * world.timeout_ns, "end %u is stuck", waiting->index);
		run_for(idle_ns / 2 + world.pace_ns);
	}
}

static void audit(void)
{
	for (uint32_t i = 0; i < world.request_count; i++) {
		struct request *request = world.requests[i];

		if (request->outcome == PENDING)
			request_succeed_quietly(request);
		REQUIRE(is_blank(request->buffer.block, request->buffer.block_bytes),
			"the buffer of request %u was written after it had ended", i);
	}
	for (uint32_t i = 0; i < world.end_count; i++)
		memory_thaw(world.ends[i]);
	for (uint32_t i = 0; i < world.end_count; i++)
		if (world.ends[i]->memory != NULL)
			replay(world.ends[i]);
	for (uint32_t i = 0; i < world.machine_count; i++)
		check_no_leaks(&world.machines[i]);
}

uint64_t run_seed(uint64_t seed, uint32_t hosts, unsigned transforms, bool traces)
{
	world_create(seed, hosts, transforms, traces);
	act_at_random();
	wait_for_calm();
	settle(help_nobody);
	settle(help_finish);
	/* Idle QPs stay open. */
	if (chance(0.2))
		run_for(2 * world.timeout_ns);
	trace("closing");
	settle(help_close);
	/* Requests that were still on their way when their clients gave up. */
	do {
		run_for(5 * world.timeout_ns / 2);
	} while (now_ns() - world.progress_ns < 2 * world.timeout_ns);
	audit();
	world_destroy();
	return world.digest;
}
