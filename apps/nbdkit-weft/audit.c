/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The entries' ends cut the disk into spans, and the newest entry over a span says what it must
 * hold. So no byte is read twice, however often it was written.
 */
#include "audit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* It ends where the next starts. The last is empty. */
struct span {
	uint64_t start;
	const struct journal_entry *newest; /* NULL if none covers it. */
	size_t skip_to; /* Its own index until it is claimed; then that of a later one. */
};

static int compare_starts(const void *one, const void *other)
{
	uint64_t a = ((const struct span *)one)->start;
	uint64_t b = ((const struct span *)other)->start;

	return (a > b) - (a < b);
}

/* spans has room for two for each entry. Returns how many there are. */
static size_t cut_spans(const struct journal *journal, struct span *spans)
{
	size_t ends = 0;
	size_t count = 0;

	for (const struct journal_entry *entry = TAILQ_FIRST(&journal->entries); entry != NULL;
	     entry = TAILQ_NEXT(entry, in_journal)) {
		spans[ends++].start = entry->offset_bytes;
		spans[ends++].start = entry->offset_bytes + entry->length_bytes;
	}
	qsort(spans, ends, sizeof(*spans), compare_starts);
	for (size_t i = 0; i < ends; i++) {
		if (count > 0 && spans[i].start == spans[count - 1].start)
			continue;
		spans[count] = (struct span){.start = spans[i].start, .skip_to = count};
		count++;
	}
	return count;
}

/* The first from this index on. It halves the way there, as in a disjoint-set forest. */
static size_t find_unclaimed(struct span *spans, size_t index)
{
	while (spans[index].skip_to != index) {
		spans[index].skip_to = spans[spans[index].skip_to].skip_to;
		index = spans[index].skip_to;
	}
	return index;
}

static void claim_spans(const struct journal_entry *entry, struct span *spans, size_t count)
{
	const struct span key = {.start = entry->offset_bytes};
	const struct span *first = bsearch(&key, spans, count, sizeof(*spans), compare_starts);
	uint64_t end = entry->offset_bytes + entry->length_bytes;

	for (size_t i = find_unclaimed(spans, (size_t)(first - spans)); spans[i].start < end;
	     i = find_unclaimed(spans, i)) {
		spans[i].newest = entry;
		spans[i].skip_to = i + 1;
	}
}

static bool holds(const struct journal_entry *entry, uint64_t offset_bytes, const uint8_t *found,
		  size_t bytes)
{
	if (entry->content == JOURNAL_DATA)
		return memcmp(found, entry->data + (offset_bytes - entry->offset_bytes), bytes) ==
		       0;
	return found[0] == 0 && memcmp(found, found + 1, bytes - 1) == 0;
}

static int check_span(const struct span *span, struct link *link, uint8_t *buffer)
{
	for (uint64_t at = span->start; at < span[1].start; at += BLOCK_MAX_TRANSFER_BYTES) {
		uint32_t bytes = (uint32_t)MIN(span[1].start - at, BLOCK_MAX_TRANSFER_BYTES);
		struct link_io io = {
			.command = {.op = BLOCK_READ, .offset_bytes = at, .length_bytes = bytes},
			.destination = buffer,
		};
		int error = link_run(link, &io);

		if (error == ENOTCONN)
			return error;
		if (error != 0 || !holds(span->newest, at, buffer, bytes))
			return EIO;
	}
	return 0;
}

static int check_spans(const struct journal *journal, struct link *link, uint64_t restarts,
		       struct span *spans, uint8_t *buffer)
{
	size_t count = cut_spans(journal, spans);
	int error = 0;

	for (const struct journal_entry *entry = TAILQ_LAST(&journal->entries, journal_entries);
	     entry != NULL; entry = TAILQ_PREV(entry, journal_entries, in_journal))
		claim_spans(entry, spans, count);
	for (size_t i = 0; i + 1 < count && error == 0; i++) {
		const struct journal_entry *entry = spans[i].newest;

		if (entry != NULL && entry->content != JOURNAL_ANYTHING &&
		    entry->restarts != restarts)
			error = check_span(&spans[i], link, buffer);
	}
	return error;
}

int audit_journal(const struct journal *journal, struct link *link, uint64_t restarts)
{
	if (journal->count == 0)
		return 0;

	struct span *spans = calloc(2 * journal->count, sizeof(*spans));
	uint8_t *buffer = malloc(BLOCK_MAX_TRANSFER_BYTES);
	int error = spans != NULL && buffer != NULL
			    ? check_spans(journal, link, restarts, spans, buffer)
			    : ENOMEM;

	free(buffer);
	free(spans);
	return error;
}
