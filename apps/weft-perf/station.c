/* SPDX-License-Identifier: BSD-3-Clause */

/* Everything that this process is doing: its ends, its tasks and the runs that they are on. */
#include "station.h"

#include "clock.h"
#include "raw.h"

enum status station_open(struct station *station, const struct options *options)
{
	const struct endpoints *ends = &station->ends;

	*station = (struct station){.options = options};

	enum status status = endpoints_open(&station->ends, options);

	if (status != STATUS_OK)
		return status;

	const struct weft_device *device =
		options->listen != NULL ? ends->server.device : ends->client.device;

	station->report = (struct report){
		.options = options,
		.device = device->name,
		.packet_bytes = device->packet_bytes,
	};
	return STATUS_OK;
}

void station_close(struct station *station)
{
	team_stop(&station->team);
	endpoints_close(&station->ends);
}

static void abandon(struct run *run)
{
	run->phase = PHASE_IDLE;
	run->status = STATUS_OK;
}

enum status station_restart(struct station *station, bool raw)
{
	abandon(&station->forward);
	abandon(&station->reverse);
	team_stop(&station->team);
	station->restarts++;
	station->shown = (struct weft_stats){0};
	station->shown_ns = clock_ns();
	return team_start(&station->team, &station->ends, raw);
}

/* The reverse run lasts as long as the two-way client's own. */
static void follow_client(struct station *station)
{
	struct team *team = &station->team;
	struct run *run = &station->reverse;
	struct workload asked;
	char outcome[MESSAGE_BYTES];

	if (run->phase != PHASE_IDLE) {
		run->stopping =
			!sessions_have(&team->server.sessions, run->result.work.session, outcome);
		run_tick(run);
	} else if (sessions_find_two_way(&team->server.sessions, &asked, team->back_address) &&
		   asked.session != run->result.work.session) {
		run_start_reverse(run, team, &asked, &station->report);
	}
}

static void show_traffic(struct station *station)
{
	struct weft_stats stats = {.struct_bytes = sizeof(stats)};
	uint64_t now_ns = clock_ns();

	if (now_ns - station->shown_ns < station->options->stats_period_ns)
		return;
	weft_stats_get(station->ends.server.ctx, WEFT_ALL_ENGINES, &stats);
	report_traffic(&station->report, &station->shown, &stats,
		       (double)(now_ns - station->shown_ns) / 1e9);
	station->shown = stats;
	station->shown_ns = now_ns;
}

/* A client for raw frames has the bare device until it leaves; then the context comes back. */
static enum status keep_serving(struct station *station)
{
	struct team *team = &station->team;

	if (team->raw)
		return raw_server_is_done(team->server.servers[0]) ? station_restart(station, false)
								   : STATUS_OK;
	if (atomic_load_explicit(&team->server.sessions.raw_wanted, memory_order_relaxed))
		return station_restart(station, true);
	if (station->reverse.status != STATUS_OK) {
		abandon(&station->reverse);
		return team_renew_reverse_lanes(team);
	}
	if (station->options->stats_period_ns != 0)
		show_traffic(station);
	return STATUS_OK;
}

enum status station_work(struct station *station)
{
	crew_work(station->team.crew);
	run_tick(&station->forward);
	if (station->forward.status != STATUS_OK)
		return station->forward.status;
	if (station->team.server.lane_count != 0)
		follow_client(station);
	return station->options->listen != NULL ? keep_serving(station) : station->reverse.status;
}

bool station_is_busy(const struct station *station)
{
	return station->forward.phase != PHASE_IDLE ||
	       (station->options->listen == NULL && station->reverse.phase != PHASE_IDLE);
}
