/* SPDX-License-Identifier: BSD-3-Clause */

/* weft-perf measures Weft's rate and latency, as a client, a server or both. */
#include <stdio.h>

#include "raw.h"
#include "run.h"

/* A client for raw frames has the bare device until it leaves; then the context comes back. */
static enum status serve(struct endpoints *ends)
{
	enum status status = STATUS_OK;
	bool announced = false;

	for (bool raw = false; status == STATUS_OK && !interrupted(); raw = !raw) {
		struct team team;

		status = team_start(&team, ends, raw);
		if (status == STATUS_OK && !announced)
			fprintf(stderr, "listening on %s\n", ends->server.address);
		announced = true;
		while (status == STATUS_OK && !interrupted() &&
		       !(raw ? raw_server_is_done(team.servers[0])
			     : atomic_load_explicit(&team.sessions.raw_wanted,
						    memory_order_relaxed)))
			crew_work(team.crew);
		team_stop(&team);
	}
	return status;
}

static enum status prepare_raw(struct endpoints *ends, const struct plan *plan,
			       struct report *report)
{
	enum status status = raw_check_sizes(&ends->client, plan);
	struct team team;

	if (status != STATUS_OK || ends->server.device != NULL)
		return status;
	status = team_start(&team, ends, false);
	if (status == STATUS_OK)
		status = run_announce(&team, plan, report);
	team_stop(&team);
	return status;
}

static enum status measure(struct endpoints *ends, const struct options *options)
{
	const struct plan *plan = &options->plan;
	struct report report = {
		.device = ends->client.device->name,
		.mode = options->mode == WEFT_MODE_RING ? "ring" : "inline",
		.packet_bytes = ends->client.device->packet_bytes,
		.json = options->json,
	};
	enum status status = plan->op == OP_RAW ? prepare_raw(ends, plan, &report) : STATUS_OK;
	struct team team;

	if (status != STATUS_OK)
		return status;
	status = team_start(&team, ends, plan->op == OP_RAW);
	for (unsigned i = 0; i < plan->size_count && status == STATUS_OK; i++) {
		status = run_measure(&team, plan, plan->sizes_bytes[i], &report);
		if (interrupted())
			break;
	}
	team_stop(&team);
	return status;
}

int main(int argc, char **argv)
{
	struct options options;
	struct endpoints ends;
	enum status status = options_parse(&options, argc, argv);

	if (status != STATUS_OK || options.answered)
		return (int)status;
	catch_signals();
	status = endpoints_open(&ends, &options);
	if (status == STATUS_OK)
		status = options.listen != NULL ? serve(&ends) : measure(&ends, &options);
	endpoints_close(&ends);
	return (int)status;
}
