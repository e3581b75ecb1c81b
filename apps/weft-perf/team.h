/* SPDX-License-Identifier: BSD-3-Clause */

/* All the tasks of this process, and the crew that runs them. */
#ifndef PERF_TEAM_H
#define PERF_TEAM_H

#include "endpoint.h"
#include "lane.h"
#include "session.h"

/* One end's tasks. It has both kinds only for two-way work, each kind on engines of its own. */
struct side {
	const struct endpoint *end;
	struct lane *lanes[WEFT_MAX_ENGINES];
	unsigned lane_count;
	struct task *servers[WEFT_MAX_ENGINES];
	unsigned server_count;
	struct sessions sessions;
};

/* The main thread owns it. */
struct team {
	struct endpoints *ends;
	bool raw;
	struct crew *crew;
	struct side client;
	struct side server;
	char back_address[WEFT_ADDRESS_BYTES]; /* The peer of the server's lanes. */
};

/* Put the ends to work, with contexts or on their bare devices. Stop it even after a failure. */
enum status team_start(struct team *team, struct endpoints *ends, bool raw);
void team_stop(struct team *team);

/* Replace the server's lanes after a failure. Its clients stay. */
enum status team_renew_reverse_lanes(struct team *team);

#endif
