/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The changes that no flush has covered. They are kept to be compared, never to be written again:
 * that could undo what another client has written since.
 */
#include "journal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
	FULL_BYTES = 64 << 20,
	/* Each entry may have to be read back by itself. */
	LEAST_COST_BYTES = 4096,
	/* Zeros take no memory, but reading them back takes time. */
	ZEROS_PER_COST = 16,
};

void journal_init(struct journal *journal)
{
	*journal = (struct journal){0};
	TAILQ_INIT(&journal->entries);
}

struct journal_entry *journal_entry_new(const struct link_io *io, enum journal_content content)
{
	size_t data_bytes = content == JOURNAL_DATA ? io->command.length_bytes : 0;
	struct journal_entry *entry = malloc(sizeof(*entry) + data_bytes);

	if (entry == NULL)
		return NULL;
	*entry = (struct journal_entry){
		.offset_bytes = io->command.offset_bytes,
		.length_bytes = io->command.length_bytes,
		.content = content,
	};
	if (data_bytes > 0)
		memcpy(entry->data, io->source, data_bytes);
	return entry;
}

static size_t cost_bytes(const struct journal_entry *entry)
{
	size_t bytes = entry->content == JOURNAL_DATA    ? entry->length_bytes
		       : entry->content == JOURNAL_ZEROS ? entry->length_bytes / ZEROS_PER_COST
							 : 0;

	return MAX(bytes, LEAST_COST_BYTES);
}

void journal_add(struct journal *journal, struct journal_entry *entry)
{
	if (entry->content == JOURNAL_ANYTHING && TAILQ_EMPTY(&journal->entries)) {
		free(entry);
		return;
	}
	entry->number = journal->next_number++;
	journal->count++;
	journal->cost_bytes += cost_bytes(entry);
	TAILQ_INSERT_TAIL(&journal->entries, entry, in_journal);
}

void journal_forget_before(struct journal *journal, uint64_t number)
{
	struct journal_entry *next;

	for (struct journal_entry *entry = TAILQ_FIRST(&journal->entries);
	     entry != NULL && entry->number < number; entry = next) {
		next = TAILQ_NEXT(entry, in_journal);
		TAILQ_REMOVE(&journal->entries, entry, in_journal);
		journal->count--;
		journal->cost_bytes -= cost_bytes(entry);
		free(entry);
	}
}

bool journal_is_full(const struct journal *journal)
{
	return journal->cost_bytes >= FULL_BYTES;
}
