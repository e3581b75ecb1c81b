/* SPDX-License-Identifier: BSD-3-Clause */

/* The changes that the server has acknowledged and no flush has covered. The caller locks it. */
#ifndef NBDKIT_WEFT_JOURNAL_H
#define NBDKIT_WEFT_JOURNAL_H

#include <stddef.h>
#include <sys/queue.h>

#include "link.h"

enum journal_content {
	JOURNAL_DATA,
	JOURNAL_ZEROS,
	/* Trimmed, or durable already: it only voids what came before. */
	JOURNAL_ANYTHING,
};

struct journal_entry {
	TAILQ_ENTRY(journal_entry) in_journal;
	uint64_t number;
	uint64_t restarts; /* As in its link_io. */
	uint64_t offset_bytes;
	uint32_t length_bytes;
	enum journal_content content;
	uint8_t data[];
};

TAILQ_HEAD(journal_entries, journal_entry);

struct journal {
	struct journal_entries entries; /* In the order in which they landed. */
	size_t count;
	uint64_t next_number;
	size_t cost_bytes;
};

void journal_init(struct journal *journal);

/* Made before the change is sent, so that none goes unrecorded. NULL if out of memory. */
struct journal_entry *journal_entry_new(const struct link_io *io, enum journal_content content);

/* The journal takes the entry. */
void journal_add(struct journal *journal, struct journal_entry *entry);

void journal_forget_before(struct journal *journal, uint64_t number);

/* Whether it is time for a flush, which bounds its memory and the work after a restart. */
bool journal_is_full(const struct journal *journal);

#endif
