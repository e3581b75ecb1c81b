/* SPDX-License-Identifier: BSD-3-Clause */

/* All the tasks of this process, and the crew that runs them. */
#include "team.h"

#include "client.h"
#include "raw.h"
#include "server.h"

/*
 * Forward work has the first engines at both ends, and reverse work the rest. On a link that joins
 * queue to queue, such as memif, no packet then has to be handed from one engine to another.
 */
static bool add_lanes(const struct team *team, struct side *side, const char *peer)
{
	const struct options *options = side->end->options;
	uint32_t first_engine = side == &team->server ? options->engines : 0;

	while (side->lane_count < (team->raw ? 1 : options->engines)) {
		struct lane *lane =
			team->raw ? raw_client_create(side->end, peer)
				  : client_create(side->end->ctx, first_engine + side->lane_count,
						  options->mode, peer);

		if (lane == NULL)
			return false;
		side->lanes[side->lane_count++] = lane;
	}
	return true;
}

static bool add_servers(const struct team *team, struct side *side)
{
	const struct options *options = side->end->options;
	uint32_t first_engine = side == &team->client ? options->engines : 0;

	while (side->server_count < (team->raw ? 1 : options->engines)) {
		struct task *server =
			team->raw ? raw_server_create(side->end)
				  : server_create(&side->sessions,
						  first_engine + side->server_count, options->mode);

		if (server == NULL)
			return false;
		side->servers[side->server_count++] = server;
	}
	return true;
}

/* Make whichever tasks are missing. */
static bool add_tasks(struct team *team)
{
	const struct endpoints *ends = team->ends;
	const struct options *options = ends->client.options;
	const char *peer = options->connect != NULL ? options->connect : ends->server.address;
	bool two_way = options->two_way && !team->raw;

	if (ends->client.device != NULL && (!add_lanes(team, &team->client, peer) ||
					    (two_way && !add_servers(team, &team->client))))
		return false;
	return ends->server.device == NULL ||
	       (add_servers(team, &team->server) &&
		(!two_way || add_lanes(team, &team->server, team->back_address)));
}

static enum status put_to_work(struct team *team)
{
	const struct options *options = team->ends->client.options;
	struct task *tasks[2 * WEFT_MAX_ENGINES];
	unsigned count = 0;

	if (!add_tasks(team))
		return STATUS_FAILED;
	/* The ends alternate, so that on two cores each has one. */
	for (unsigned i = 0; i < WEFT_MAX_ENGINES; i++) {
		if (i < team->client.lane_count)
			tasks[count++] = &team->client.lanes[i]->task;
		if (i < team->server.server_count)
			tasks[count++] = team->server.servers[i];
		if (i < team->client.server_count)
			tasks[count++] = team->client.servers[i];
		if (i < team->server.lane_count)
			tasks[count++] = &team->server.lanes[i]->task;
	}
	team->crew = crew_start(tasks, count, team->raw ? WEFT_MODE_INLINE : options->mode,
				options->sleep);
	return team->crew != NULL ? STATUS_OK : STATUS_FAILED;
}

enum status team_start(struct team *team, struct endpoints *ends, bool raw)
{
	const struct options *options = ends->client.options;

	*team = (struct team){
		.ends = ends, .raw = raw, .client.end = &ends->client, .server.end = &ends->server};

	enum status status = raw ? STATUS_OK : endpoints_start(ends);

	if (status != STATUS_OK)
		return status;
	sessions_init(&team->client.sessions, ends->client.ctx, options->max_memory_bytes, false,
		      false);
	sessions_init(&team->server.sessions, ends->server.ctx, options->max_memory_bytes,
		      options->listen != NULL, options->two_way);
	return put_to_work(team);
}

static void destroy_lanes(struct side *side)
{
	for (unsigned i = 0; i < side->lane_count; i++)
		side->lanes[i]->destroy(side->lanes[i]);
	side->lane_count = 0;
}

enum status team_renew_reverse_lanes(struct team *team)
{
	crew_stop(team->crew);
	team->crew = NULL;
	destroy_lanes(&team->server);
	return put_to_work(team);
}

static void disband(struct side *side, bool raw)
{
	destroy_lanes(side);
	for (unsigned i = 0; i < side->server_count; i++) {
		if (raw)
			raw_server_destroy(side->servers[i]);
		else
			server_destroy(side->servers[i]);
	}
}

void team_stop(struct team *team)
{
	if (team->ends == NULL)
		return;
	crew_stop(team->crew);
	disband(&team->client, team->raw);
	disband(&team->server, team->raw);
	endpoints_stop(team->ends);
	*team = (struct team){0};
}
