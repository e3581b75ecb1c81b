/* SPDX-License-Identifier: BSD-3-Clause */

/* Misfortunes: sleepy applications, pauses, partitions, restarts, shrinking paths, old packets. */
#include <stdlib.h>

#include "model.h"

static struct machine *recovering(struct sim_event *event)
{
	return WF_CONTAINER_OF(event, struct machine, recovery);
}

static void then(struct machine *machine, uint64_t wait_ns, void (*fire)(struct sim_event *))
{
	machine->recovery.fire = fire;
	sim_schedule(&world.network.agenda, &machine->recovery, now_ns() + wait_ns);
}

/*
 * Returns false if the host is in one already. While all of a run's outages add up to a quarter of
 * the timeout or less, they excuse no lost connection.
 */
static bool begin_outage(struct machine *machine, const char *kind)
{
	if (machine->recovery.place != 0)
		return false;
	machine->outage_ns = chance(0.3) ? sim_random_below(&world.random, 2 * world.timeout_ns)
					 : any_scale(world.timeout_ns / 4);
	trace("host %u %s for %llu ns", machine->host->station.index, kind,
	      (unsigned long long)machine->outage_ns);
	world.outages_ns += machine->outage_ns;
	if (world.outages_ns > world.timeout_ns / 4)
		machine->troubled_until_ns =
			WF_MAX(machine->troubled_until_ns,
			       now_ns() + machine->outage_ns + 2 * world.timeout_ns);
	return true;
}

/* The host's peers must now find out that it is dead. */
static void bereave(const struct machine *machine)
{
	for (uint32_t i = 0; i < world.end_count; i++) {
		struct end *end = world.ends[i];

		if (end->is_connected && end->peer->machine == machine && end->machine != machine &&
		    end->bereaved_ns == 0)
			end->bereaved_ns = now_ns();
	}
}

static void wake(struct sim_event *alarm)
{
	const struct app *app = WF_CONTAINER_OF(alarm, struct app, alarm);

	if (app->channel.engine != NULL)
		sim_engine_wake(app->channel.engine, 0);
}

/* The engine runs on, as the keeper would have it, but nobody polls the channel. */
void act_sleep(struct app *app)
{
	app->asleep_until_ns =
		now_ns() + any_scale(chance(0.1) ? 2 * world.timeout_ns : 64 * world.pace_ns);
	trace("a channel of host %u sleeps for %llu ns", app->machine->host->station.index,
	      (unsigned long long)(app->asleep_until_ns - now_ns()));
	app->alarm.fire = wake;
	sim_unschedule(&world.network.agenda, &app->alarm);
	sim_schedule(&world.network.agenda, &app->alarm, app->asleep_until_ns);
}

static void rejoin(struct sim_event *event)
{
	recovering(event)->host->station.partition = 0;
}

void act_pause(struct app *app)
{
	if (!begin_outage(app->machine, "pauses"))
		return;
	sim_host_pause(app->machine->host, app->machine->outage_ns);
	then(app->machine, app->machine->outage_ns, rejoin);
}

void act_partition(struct app *app)
{
	struct machine *machine = app->machine;

	if (!begin_outage(machine, "is cut off"))
		return;
	machine->host->station.partition = machine->host->station.index + 1;
	then(machine, machine->outage_ns, rejoin);
}

/* By a peer that may still have a flow to the host's former self. */
static void reconnect(struct sim_event *event)
{
	struct machine *machine = recovering(event);
	struct app *app = world.machines[below(world.machine_count)].apps;

	if (app_can_act(app))
		connect_to(app, machine);
}

static void restart(struct sim_event *event)
{
	struct machine *machine = recovering(event);

	trace("host %u restarts", machine->host->station.index);
	sim_host_start(machine->host);
	machine_age(machine);
	for (uint32_t i = 0; i < machine->app_count; i++)
		app_open(&machine->apps[i]);
	then(machine, 2 * world.transit_ns + 1, reconnect);
}

static void stop(struct sim_event *event)
{
	struct machine *machine = recovering(event);

	sim_host_stop(machine->host);
	for (uint32_t i = 0; i < world.end_count; i++)
		if (world.ends[i]->machine == machine)
			grants_die(world.ends[i]);
	bereave(machine);
	/* Connections made once its last packets are gone work at once. */
	machine->troubled_until_ns = WF_MAX(machine->troubled_until_ns,
					    now_ns() + machine->outage_ns + 2 * world.transit_ns);
	then(machine, machine->outage_ns, restart);
}

void act_kill(struct app *app)
{
	struct machine *machine = app->machine;

	if (!begin_outage(machine, "is killed"))
		return;
	for (uint32_t i = 0; i < machine->app_count; i++)
		app_poll(&machine->apps[i]);
	for (uint32_t i = 0; i < machine->app_count; i++)
		app_forget(&machine->apps[i]);
	stop(&machine->recovery);
}

static void say_goodbye(struct sim_event *event)
{
	struct machine *machine = recovering(event);

	for (uint32_t i = 0; i < machine->host->roster.count; i++) {
		wf_node_leave(sim_engine_enter(machine->host->engines[i]));
		sim_engine_leave(machine->host->engines[i], 0);
	}
	then(machine, any_scale(2 * world.transit_ns), stop);
}

/* As weft_context_close(), whose waits may or may not be long enough. */
void act_leave(struct app *app)
{
	struct machine *machine = app->machine;

	if (!begin_outage(machine, "leaves"))
		return;
	machine->troubled_until_ns =
		WF_MAX(machine->troubled_until_ns, now_ns() + 4 * world.transit_ns);
	for (uint32_t i = 0; i < machine->app_count; i++)
		app_close(&machine->apps[i]);
	then(machine, any_scale(2 * world.transit_ns), say_goodbye);
}

void act_change_mtu(struct app *app)
{
	struct sim_station *station = &app->machine->host->station;
	struct sim_link *link = chance(0.5) ? &station->uplink : &station->downlink;

	link->spec.packet_bytes = (uint32_t)ONE_OF(0, 1200, 1200, 1400, 1472, 4100);
	trace("a link of host %u now carries %u bytes", station->index, link->spec.packet_bytes);
}

bool watch_packet(struct sim_network *network, const struct sim_packet *packet)
{
	const uint32_t slot = below(WF_COUNT_OF(world.recordings));

	world.digest = (world.digest ^ network->agenda.now_ns) * 31 + packet->length_bytes;
	if (world.traces)
		trace_packet(packet);
	if (chance((packet->data[WF_CHECK_BYTES] & ~WF_PACKET_FLAGS) >= WF_PACKET_GOODBYE ? 0.3
											  : 0.02)) {
		const size_t bytes = sizeof(*packet) + packet->length_bytes;

		free(world.recordings[slot]);
		world.recordings[slot] = memcpy(sim_allocate(bytes), packet, bytes);
	}
	return true;
}

/* However old it is, and whatever has become of its flow. */
void act_replay_packet(struct app *app)
{
	struct sim_packet *packet = world.recordings[below(WF_COUNT_OF(world.recordings))];

	(void)app;
	if (packet == NULL)
		return;
	trace("an old packet turns up");
	world.replayed_ns = now_ns();
	sim_network_send(&world.network, &packet->from,
			 &(struct weft_tx_packet){
				 .to = &packet->to,
				 .data = packet->data,
				 .data_bytes = packet->length_bytes,
			 });
}
