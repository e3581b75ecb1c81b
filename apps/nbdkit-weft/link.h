/* SPDX-License-Identifier: BSD-3-Clause */

/* A way to one disk that outlasts connections. Any thread may run commands through it. */
#ifndef NBDKIT_WEFT_LINK_H
#define NBDKIT_WEFT_LINK_H

#include "initiator.h"

struct link;

struct link_config {
	struct weft_context_attr context;
	const char *server;
	/* How long a command waits for the server to come back. */
	unsigned reconnect_s;
};

struct link_io {
	struct block_command command; /* Without a tag or a key. */
	const void *source;           /* A write's data. */
	void *destination;            /* A read's. */
	/* Set by link_run(): how often the server had restarted by the time that this ended. */
	uint64_t restarts;
};

/* Connect, and describe the export. Logs why if it returns NULL. config must outlive the link. */
struct link *link_open(const struct link_config *config, struct block_welcome *welcome);
void link_close(struct link *link);

/*
 * Run a command, again on each new connection until it is answered. Returns 0, the server's errno,
 * or ENOTCONN if the disk stayed away. A change that got ENOTCONN may still land, but never after
 * a later command.
 */
int link_run(struct link *link, struct link_io *io);

#endif
