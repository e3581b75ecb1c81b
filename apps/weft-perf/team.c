/* SPDX-License-Identifier: BSD-3-Clause */

/* All the tasks of this process, and the crew that runs them. */
#include "team.h"

#include "client.h"
#include "raw.h"
#include "server.h"

static struct task *add_lane(struct team *team, uint32_t engine)
{
	const struct endpoint *end = &team->ends->client;
	const struct options *options = end->options;
	const char *peer = options->connect != NULL ? options->connect : team->ends->server.address;
	struct lane *lane = team->raw ? raw_client_create(end, peer)
				      : client_create(end->ctx, engine, options->mode, peer);

	if (lane == NULL)
		return NULL;
	team->lanes[team->lane_count++] = lane;
	return &lane->task;
}

static struct task *add_server(struct team *team, uint32_t engine)
{
	const struct endpoint *end = &team->ends->server;
	struct task *server = team->raw
				      ? raw_server_create(end)
				      : server_create(&team->sessions, engine, end->options->mode);

	if (server != NULL)
		team->servers[team->server_count++] = server;
	return server;
}

enum status team_start(struct team *team, struct endpoints *ends, bool raw)
{
	const struct options *options = ends->client.options;
	struct task *tasks[2 * WEFT_MAX_ENGINES];
	unsigned count = 0;

	*team = (struct team){.ends = ends, .raw = raw};

	enum status status = raw ? STATUS_OK : endpoints_start(ends);

	if (status != STATUS_OK)
		return status;
	sessions_init(&team->sessions, ends->server.ctx, options->max_memory_bytes,
		      options->listen != NULL);
	/* Clients and servers alternate, so that on two cores each end has one. */
	for (uint32_t engine = 0; engine < (raw ? 1 : options->engines); engine++) {
		if (ends->client.device != NULL)
			tasks[count++] = add_lane(team, engine);
		if (ends->server.device != NULL)
			tasks[count++] = add_server(team, engine);
	}
	if (team->lane_count + team->server_count == count)
		team->crew = crew_start(tasks, count, raw ? WEFT_MODE_INLINE : options->mode);
	return team->crew != NULL ? STATUS_OK : STATUS_FAILED;
}

void team_stop(struct team *team)
{
	crew_stop(team->crew);
	for (unsigned i = 0; i < team->lane_count; i++)
		team->lanes[i]->destroy(team->lanes[i]);
	for (unsigned i = 0; i < team->server_count; i++) {
		if (team->raw)
			raw_server_destroy(team->servers[i]);
		else
			server_destroy(team->servers[i]);
	}
	endpoints_stop(team->ends);
}
