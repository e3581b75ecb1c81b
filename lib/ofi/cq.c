/* SPDX-License-Identifier: BSD-3-Clause */

/* Completion queues. Errors keep their place among the successes. */
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "unsupported.h"

enum {
	/* Only as many are touched as are ever unread at once. */
	MIN_ENTRIES = 1 << 16,
	MAX_ENTRIES = 1 << 24,
};

static bool has_news(const struct wfi_waitable *waitable)
{
	const struct wfi_cq *cq = (const struct wfi_cq *)waitable;

	return cq->head != cq->tail;
}

static void advance(struct wfi_cq *cq, size_t count)
{
	cq->head += count;
	if (cq->head == cq->tail)
		cq->head = cq->tail = 0;
}

static inline size_t copy_out(const struct wfi_cq *cq, uint8_t *to, size_t entry_bytes, size_t max,
			      fi_addr_t *sources)
{
	size_t count = 0;

	for (const struct wfi_cq_entry *entry = &cq->entries[cq->head & cq->mask];
	     count < max && entry->error == 0; count++, entry++) {
		memcpy(to + count * entry_bytes, &entry->entry, entry_bytes);
		if (sources != NULL)
			sources[count] = entry->source;
	}
	return count;
}

/*
 * Programs read until the queue is empty, and only then answer. A poll for that last read would
 * send an acknowledgement that the answer could have carried.
 */
static bool has_just_emptied(struct wfi_cq *cq)
{
	const bool was_read = cq->was_read;

	cq->was_read = false;
	return was_read;
}

static ssize_t take(struct wfi_cq *cq, void *to, size_t max, fi_addr_t *sources)
{
	if (max == 0 || (cq->head == cq->tail && !has_just_emptied(cq)))
		wfi_progress(&cq->base);
	if (cq->head == cq->tail)
		return -FI_EAGAIN;
	if (cq->entries[cq->head & cq->mask].error != 0)
		return -FI_EAVAIL;

	size_t count = MIN(max, MIN(cq->tail - cq->head, cq->mask + 1 - (cq->head & cq->mask)));

	if (cq->format == FI_CQ_FORMAT_TAGGED)
		count = copy_out(cq, to, sizeof(struct fi_cq_tagged_entry), count, sources);
	else if (cq->format == FI_CQ_FORMAT_DATA)
		count = copy_out(cq, to, sizeof(struct fi_cq_data_entry), count, sources);
	else if (cq->format == FI_CQ_FORMAT_MSG)
		count = copy_out(cq, to, sizeof(struct fi_cq_msg_entry), count, sources);
	else
		count = copy_out(cq, to, sizeof(struct fi_cq_entry), count, sources);
	advance(cq, count);
	cq->was_read = true;
	return (ssize_t)count;
}

static ssize_t cq_read_from(struct fid_cq *fid, void *to, size_t max, fi_addr_t *sources)
{
	struct wfi_cq *cq = WFI_OBJECT(cq, fid);
	WFI_HOLD(cq->base.lock);

	return take(cq, to, max, sources);
}

static ssize_t cq_read(struct fid_cq *fid, void *to, size_t max)
{
	return cq_read_from(fid, to, max, NULL);
}

static ssize_t cq_wait_from(struct fid_cq *fid, void *to, size_t max, fi_addr_t *sources,
			    const void *condition, int timeout_ms)
{
	struct wfi_cq *cq = WFI_OBJECT(cq, fid);
	const int64_t deadline_ms = wfi_deadline_ms(timeout_ms);
	WFI_HOLD(cq->base.lock);
	ssize_t count;

	do
		count = take(cq, to, max, sources);
	while (count == -FI_EAGAIN && !atomic_exchange(&cq->signalled, false) &&
	       wfi_sleep(&cq->base, deadline_ms));
	return count;
}

static ssize_t cq_wait(struct fid_cq *fid, void *to, size_t max, const void *condition,
		       int timeout_ms)
{
	return cq_wait_from(fid, to, max, NULL, condition, timeout_ms);
}

/* It comes from another thread even where the domain has no lock. */
static int cq_signal(struct fid_cq *fid)
{
	struct wfi_cq *cq = WFI_OBJECT(cq, fid);

	atomic_store(&cq->signalled, true);
	eventfd_write(cq->base.event_fd, 1);
	return 0;
}

/* Later versions' entries are longer, and only this version's fields are written. */
static ssize_t cq_read_error(struct fid_cq *fid, struct fi_cq_err_entry *to, uint64_t flags)
{
	struct wfi_cq *cq = WFI_OBJECT(cq, fid);
	WFI_HOLD(cq->base.lock);
	const struct wfi_cq_entry *entry = &cq->entries[cq->head & cq->mask];

	if (cq->head == cq->tail || entry->error == 0)
		return -FI_EAGAIN;
	memcpy(to, &entry->entry, sizeof(entry->entry));
	to->olen = entry->overflow_bytes;
	to->err = to->prov_errno = entry->error;
	snprintf(cq->words, sizeof(cq->words), "%s", entry->words ?: fi_strerror(entry->error));
	wfi_error_data(cq->words, strlen(cq->words) + 1, &to->err_data, &to->err_data_size);
	if (to->err_data != NULL)
		((char *)to->err_data)[to->err_data_size - 1] = '\0';
	free(entry->words);
	advance(cq, 1);
	return 1;
}

static const char *cq_words(struct fid_cq *fid, int error, const void *data, char *text,
			    size_t bytes)
{
	return wfi_error_words(data ?: fi_strerror(error), text, bytes);
}

static int cq_close(struct fid *fid)
{
	struct wfi_cq *cq = WFI_OBJECT(cq, fid);
	const int error = wfi_waitable_end(&cq->base);

	if (error != 0)
		return error;
	for (size_t i = cq->head; i != cq->tail; i++)
		if (cq->entries[i & cq->mask].error != 0)
			free(cq->entries[i & cq->mask].words);
	free(cq->entries);
	free(cq);
	return 0;
}

static struct fi_ops cq_fid_ops = WFI_FID_OPS(cq_close, wfi_no_bind, wfi_waitable_control);

static struct fi_ops_cq cq_ops = {
	.size = sizeof(cq_ops),
	.read = cq_read,
	.readfrom = cq_read_from,
	.readerr = cq_read_error,
	.sread = cq_wait,
	.sreadfrom = cq_wait_from,
	.signal = cq_signal,
	.strerror = cq_words,
};

int wfi_cq_open(struct fid_domain *owner, struct fi_cq_attr *attr, struct fid_cq **fid,
		void *context)
{
	struct wfi_domain *domain = WFI_OBJECT(domain, owner);
	size_t size = MIN_ENTRIES;

	if (attr == NULL || attr->format > FI_CQ_FORMAT_TAGGED || attr->size > MAX_ENTRIES)
		return -FI_EINVAL;
	if (attr->flags & ~FI_AFFINITY)
		return -FI_EBADFLAGS;
	while (size < attr->size)
		size *= 2;

	struct wfi_cq *cq = calloc(1, sizeof(*cq));
	struct wfi_cq_entry *entries = calloc(size, sizeof(*entries));
	const int error =
		cq != NULL && entries != NULL
			? wfi_waitable_init(&cq->base, attr->wait_obj, domain->lock, &domain->users)
			: -FI_ENOMEM;

	if (error != 0) {
		free(entries);
		free(cq);
		return error;
	}
	cq->base.fid.cq = (struct fid_cq){{FI_CLASS_CQ, context, &cq_fid_ops}, &cq_ops};
	cq->base.has_news = has_news;
	cq->entries = entries;
	cq->mask = size - 1;
	cq->format = attr->format = attr->format ?: FI_CQ_FORMAT_CONTEXT;
	*fid = &cq->base.fid.cq;
	return 0;
}
