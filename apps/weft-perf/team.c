/* SPDX-License-Identifier: BSD-3-Clause */

/* All the tasks of this process, and the crew that runs them. */
#include "team.h"

#include "client.h"
#include "raw.h"
#include "server.h"

static struct task *add_lane(const struct team *team, struct side *side, uint32_t index,
			     const char *peer)
{
	const struct options *options = side->end->options;
	/* Servers have the first engines, because a context's address is that of engine 0. */
	uint32_t engine = options->two_way ? options->engines + index : index;
	struct lane *lane = team->raw ? raw_client_create(side->end, peer)
				      : client_create(side->end->ctx, engine, options->mode, peer);

	if (lane == NULL)
		return NULL;
	side->lanes[side->lane_count++] = lane;
	return &lane->task;
}

static struct task *add_server(const struct team *team, struct side *side, uint32_t engine)
{
	struct task *server =
		team->raw ? raw_server_create(side->end)
			  : server_create(&side->sessions, engine, side->end->options->mode);

	if (server != NULL)
		side->servers[side->server_count++] = server;
	return server;
}

/* The ends alternate, so that on two cores each has one. Returns how many tasks it tried to make.
 */
static unsigned add_tasks(struct team *team, struct task **tasks)
{
	const struct endpoints *ends = team->ends;
	const struct options *options = ends->client.options;
	const char *peer = options->connect != NULL ? options->connect : ends->server.address;
	bool two_way = options->two_way && !team->raw;
	unsigned count = 0;

	for (uint32_t i = 0; i < (team->raw ? 1 : options->engines); i++) {
		if (ends->client.device != NULL)
			tasks[count++] = add_lane(team, &team->client, i, peer);
		if (ends->server.device != NULL)
			tasks[count++] = add_server(team, &team->server, i);
		if (two_way && ends->client.device != NULL)
			tasks[count++] = add_server(team, &team->client, i);
		if (two_way && ends->server.device != NULL)
			tasks[count++] = add_lane(team, &team->server, i, team->back_address);
	}
	return count;
}

enum status team_start(struct team *team, struct endpoints *ends, bool raw)
{
	const struct options *options = ends->client.options;
	struct task *tasks[2 * WEFT_MAX_ENGINES];

	*team = (struct team){
		.ends = ends, .raw = raw, .client.end = &ends->client, .server.end = &ends->server};

	enum status status = raw ? STATUS_OK : endpoints_start(ends);

	if (status != STATUS_OK)
		return status;
	sessions_init(&team->client.sessions, ends->client.ctx, options->max_memory_bytes, false,
		      false);
	sessions_init(&team->server.sessions, ends->server.ctx, options->max_memory_bytes,
		      options->listen != NULL, options->two_way);

	unsigned count = add_tasks(team, tasks);

	for (unsigned i = 0; i < count; i++)
		if (tasks[i] == NULL)
			return STATUS_FAILED;
	team->crew = crew_start(tasks, count, raw ? WEFT_MODE_INLINE : options->mode);
	return team->crew != NULL ? STATUS_OK : STATUS_FAILED;
}

static void disband(const struct side *side, bool raw)
{
	for (unsigned i = 0; i < side->lane_count; i++)
		side->lanes[i]->destroy(side->lanes[i]);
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
