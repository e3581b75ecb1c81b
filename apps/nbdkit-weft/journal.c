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
	STAILQ_INIT(&journal->entries);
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
	if (entry->content == JOURNAL_ANYTHING && STAILQ_EMPTY(&journal->entries)) {
		free(entry);
		return;
	}
	entry->number = journal->next_number++;
	journal->cost_bytes += cost_bytes(entry);
	STAILQ_INSERT_TAIL(&journal->entries, entry, in_journal);
}

void journal_forget_before(struct journal *journal, uint64_t number)
{
	struct journal_entry *entry;

	while ((entry = STAILQ_FIRST(&journal->entries)) != NULL && entry->number < number) {
		STAILQ_REMOVE_HEAD(&journal->entries, in_journal);
		journal->cost_bytes -= cost_bytes(entry);
		free(entry);
	}
}

bool journal_is_full(const struct journal *journal)
{
	return journal->cost_bytes >= FULL_BYTES;
}

/* A range of the disk: what is there, and what the entry that is being checked put there. */
struct piece {
	uint64_t start;
	uint64_t end;
	uint8_t found[BLOCK_MAX_TRANSFER_BYTES];
	uint8_t expected[BLOCK_MAX_TRANSFER_BYTES];
};

static bool piece_holds(struct piece *piece, const struct journal_entry *entry)
{
	size_t length_bytes = piece->end - piece->start;

	if (entry->content == JOURNAL_DATA)
		memcpy(piece->expected, entry->data + (piece->start - entry->offset_bytes),
		       length_bytes);
	else
		memset(piece->expected, 0, length_bytes);
	if (memcmp(piece->found, piece->expected, length_bytes) == 0)
		return true;

	/* What later changes cover is for them to answer for. */
	while ((entry = STAILQ_NEXT(entry, in_journal)) != NULL) {
		uint64_t start = MAX(piece->start, entry->offset_bytes);
		uint64_t end = MIN(piece->end, entry->offset_bytes + entry->length_bytes);

		if (start < end)
			memcpy(piece->expected + (start - piece->start),
			       piece->found + (start - piece->start), end - start);
	}
	return memcmp(piece->found, piece->expected, length_bytes) == 0;
}

static int check_entry(const struct journal_entry *entry, struct link *link, struct piece *piece)
{
	uint64_t end = entry->offset_bytes + entry->length_bytes;

	for (piece->start = entry->offset_bytes; piece->start < end; piece->start = piece->end) {
		piece->end = MIN(end, piece->start + BLOCK_MAX_TRANSFER_BYTES);

		struct link_io io = {
			.command = {.op = BLOCK_READ,
				    .offset_bytes = piece->start,
				    .length_bytes = (uint32_t)(piece->end - piece->start)},
			.destination = piece->found,
		};
		int error = link_run(link, &io);

		if (error == ENOTCONN)
			return error;
		if (error != 0 || !piece_holds(piece, entry))
			return EIO;
	}
	return 0;
}

int journal_check(const struct journal *journal, struct link *link, uint64_t restarts)
{
	struct piece *piece = malloc(sizeof(*piece));
	int error = piece == NULL ? ENOMEM : 0;

	for (const struct journal_entry *entry = STAILQ_FIRST(&journal->entries);
	     entry != NULL && error == 0; entry = STAILQ_NEXT(entry, in_journal))
		if (entry->content != JOURNAL_ANYTHING && entry->restarts != restarts)
			error = check_entry(entry, link, piece);
	free(piece);
	return error;
}
