/* SPDX-License-Identifier: BSD-3-Clause */

/* The remote disk, with flushes that tell the truth across restarts. Any thread may use it. */
#ifndef NBDKIT_WEFT_VOLUME_H
#define NBDKIT_WEFT_VOLUME_H

#include <pthread.h>

#include "journal.h"

struct volume {
	struct link *link;
	struct block_welcome export_info;

	/* Shared by each command until it is accounted for; an audit has it alone. */
	pthread_rwlock_t gate;
	uint64_t audited_restarts; /* Written under the gate alone. */

	pthread_mutex_t lock; /* Guards the rest. */
	pthread_cond_t change_ended;
	LIST_HEAD(change_list, change) changes; /* Those under way. No two overlap. */
	struct journal journal;
	bool has_lost_writes;
};

/* Logs why if it returns false. */
bool volume_open(struct volume *volume, const struct link_config *config);
void volume_close(struct volume *volume);

/* Run a command no longer than the protocol allows. Returns 0 or a positive errno. */
int volume_run(struct volume *volume, struct link_io *io);

#endif
