/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A server that restarts may have lost writes that it had acknowledged but not flushed. So the
 * first command that a new server answers is followed by an audit, which reads those writes back.
 * If any is missing, every flush fails from then on.
 */
#include "volume.h"

#include <stdlib.h>

#include <nbdkit-plugin.h>

#include "audit.h"

struct change {
	LIST_ENTRY(change) in_volume;
	uint64_t start;
	uint64_t end;
};

bool volume_open(struct volume *volume, const struct link_config *config)
{
	*volume = (struct volume){
		.gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.change_ended = PTHREAD_COND_INITIALIZER,
	};
	journal_init(&volume->journal);
	volume->link = link_open(config, &volume->export_info);
	return volume->link != NULL;
}

void volume_close(struct volume *volume)
{
	link_close(volume->link);
	volume->link = NULL;
	journal_forget_before(&volume->journal, UINT64_MAX);
}

/* Under the lock. */
static void declare_loss(struct volume *volume, const char *cause)
{
	if (!volume->has_lost_writes)
		nbdkit_error("%s, so every flush will fail until nbdkit is restarted", cause);
	volume->has_lost_writes = true;
	journal_forget_before(&volume->journal, UINT64_MAX);
}

/* Under the gate alone, which keeps everybody else from the journal. */
static int check_writes(struct volume *volume)
{
	struct link_io flush = {.command.op = BLOCK_FLUSH};
	int error = link_run(volume->link, &flush);

	/* After the flush, what can be read is durable, even if the server restarts again. */
	if (error == 0)
		error = audit_journal(&volume->journal, volume->link, flush.restarts);
	if (error == ENOTCONN || error == ENOMEM)
		return error;
	pthread_mutex_lock(&volume->lock);
	if (error != 0)
		declare_loss(volume, "the server restarted and has lost writes");
	journal_forget_before(&volume->journal, UINT64_MAX);
	pthread_mutex_unlock(&volume->lock);
	volume->audited_restarts = flush.restarts;
	return 0;
}

static int audit(struct volume *volume, uint64_t restarts)
{
	pthread_rwlock_wrlock(&volume->gate);

	int error = restarts > volume->audited_restarts ? check_writes(volume) : 0;

	pthread_rwlock_unlock(&volume->gate);
	return error;
}

static int run_flush(struct volume *volume, struct link_io *io)
{
	pthread_mutex_lock(&volume->lock);

	uint64_t covered = volume->journal.next_number;

	pthread_mutex_unlock(&volume->lock);

	int error = link_run(volume->link, io);

	pthread_mutex_lock(&volume->lock);
	if (error == 0 && io->restarts == volume->audited_restarts)
		journal_forget_before(&volume->journal, covered);
	else if (error != 0 && error != ENOTCONN)
		declare_loss(volume, "the server's disk has lost writes");
	pthread_mutex_unlock(&volume->lock);
	return error;
}

static bool overlaps_another(const struct volume *volume, const struct change *change)
{
	for (const struct change *other = LIST_FIRST(&volume->changes); other != NULL;
	     other = LIST_NEXT(other, in_volume))
		if (change->start < other->end && other->start < change->end)
			return true;
	return false;
}

static enum journal_content content_of(const struct volume *volume,
				       const struct block_command *command)
{
	/* A disk in memory never comes back to be audited. */
	if (volume->export_info.flags & BLOCK_VOLATILE || command->op == BLOCK_TRIM ||
	    command->flags & BLOCK_FUA)
		return JOURNAL_ANYTHING;
	return command->op == BLOCK_WRITE ? JOURNAL_DATA : JOURNAL_ZEROS;
}

/* Changes that overlap take turns, so the journal has them in the order in which they landed. */
static int run_change(struct volume *volume, struct link_io *io)
{
	struct journal_entry *entry = journal_entry_new(io, content_of(volume, &io->command));
	struct change change = {
		.start = io->command.offset_bytes,
		.end = io->command.offset_bytes + io->command.length_bytes,
	};

	if (entry == NULL)
		return ENOMEM;
	pthread_mutex_lock(&volume->lock);
	while (overlaps_another(volume, &change))
		pthread_cond_wait(&volume->change_ended, &volume->lock);
	LIST_INSERT_HEAD(&volume->changes, &change, in_volume);
	pthread_mutex_unlock(&volume->lock);

	int error = link_run(volume->link, io);

	entry->restarts = io->restarts;
	pthread_mutex_lock(&volume->lock);
	/* One that failed may never have been sent, so it doesn't excuse the writes beneath it. */
	if (error != 0 || volume->has_lost_writes)
		free(entry);
	else
		journal_add(&volume->journal, entry);
	LIST_REMOVE(&change, in_volume);
	pthread_cond_broadcast(&volume->change_ended);
	pthread_mutex_unlock(&volume->lock);
	return error;
}

static int run_audited(struct volume *volume, struct link_io *io)
{
	int error;

	pthread_rwlock_rdlock(&volume->gate);
	if (io->command.op == BLOCK_FLUSH)
		error = run_flush(volume, io);
	else if (block_op_changes(io->command.op))
		error = run_change(volume, io);
	else
		error = link_run(volume->link, io);

	bool restarted = io->restarts > volume->audited_restarts;

	pthread_rwlock_unlock(&volume->gate);
	return error == 0 && restarted ? audit(volume, io->restarts) : error;
}

static int make_room(struct volume *volume)
{
	struct link_io flush = {.command.op = BLOCK_FLUSH};

	pthread_mutex_lock(&volume->lock);

	bool is_full = journal_is_full(&volume->journal);

	pthread_mutex_unlock(&volume->lock);
	return is_full ? run_audited(volume, &flush) : 0;
}

int volume_run(struct volume *volume, struct link_io *io)
{
	int error = block_op_changes(io->command.op) ? make_room(volume) : 0;

	if (error == 0)
		error = run_audited(volume, io);
	if (error == 0 && io->command.op == BLOCK_FLUSH) {
		pthread_mutex_lock(&volume->lock);
		error = volume->has_lost_writes ? EIO : 0;
		pthread_mutex_unlock(&volume->lock);
	}
	return error;
}
