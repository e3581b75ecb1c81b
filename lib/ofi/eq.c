/* SPDX-License-Identifier: BSD-3-Clause */

/* Event queues, for connections and for the application's own events. */
#include "unsupported.h"

struct event {
	TAILQ_ENTRY(event) link;
	struct fid *about; /* NULL if the application wrote it. */
	struct fi_info *info;
	uint32_t type;
	int error;
	size_t bytes;
	uint8_t data[]; /* What a read returns; of an error, the peer's private data. */
};

struct wfi_eq {
	struct wfi_waitable base;
	TAILQ_HEAD(event_list, event) events;
	uint8_t error_data[WFI_ERROR_BYTES]; /* Of the last error that was read. */
};

static bool has_news(const struct wfi_waitable *waitable)
{
	return !TAILQ_EMPTY(&((const struct wfi_eq *)waitable)->events);
}

/* Append an event, whose data the caller fills in. */
static struct event *append(struct wfi_eq *eq, uint32_t type, size_t bytes)
{
	struct event *event = calloc(1, sizeof(*event) + bytes);

	if (event == NULL)
		return NULL;
	event->type = type;
	event->bytes = bytes;
	TAILQ_INSERT_TAIL(&eq->events, event, link);
	wfi_wake(&eq->base);
	return event;
}

static void discard(struct wfi_eq *eq, struct event *event)
{
	TAILQ_REMOVE(&eq->events, event, link);
	free(event);
}

bool wfi_eq_report(struct wfi_eq *eq, uint32_t type, int error, struct fid *fid,
		   struct fi_info *info, const void *data, size_t bytes)
{
	const struct fi_eq_cm_entry entry = {fid, info};
	const size_t entry_bytes = error == 0 ? sizeof(entry) : 0;
	struct event *event = append(eq, type, entry_bytes + bytes);

	if (event == NULL) {
		FI_WARN(&wfi_provider, FI_LOG_EQ, "no memory for a connection's event\n");
		return false;
	}
	event->about = fid;
	event->info = info;
	event->error = error;
	memcpy(event->data, &entry, entry_bytes);
	if (bytes != 0)
		memcpy(event->data + entry_bytes, data, bytes);
	return true;
}

void wfi_eq_forget(struct wfi_eq *eq, const struct fid *fid)
{
	for (struct event *event = TAILQ_FIRST(&eq->events), *next; event != NULL; event = next) {
		next = TAILQ_NEXT(event, link);
		if (event->about == fid) {
			fi_freeinfo(event->info);
			discard(eq, event);
		}
	}
}

static ssize_t take(struct wfi_eq *eq, uint32_t *type, void *to, size_t bytes, uint64_t flags)
{
	wfi_progress(&eq->base);

	struct event *event = TAILQ_FIRST(&eq->events);

	if (event == NULL)
		return -FI_EAGAIN;
	if (event->error != 0)
		return -FI_EAVAIL;
	/* Private data is cut to the room that there is. */
	if (bytes < (event->about != NULL ? sizeof(struct fi_eq_cm_entry) : event->bytes))
		return -FI_ETOOSMALL;
	bytes = MIN(bytes, event->bytes);
	memcpy(to, event->data, bytes);
	*type = event->type;
	if (!(flags & FI_PEEK))
		discard(eq, event);
	return (ssize_t)bytes;
}

static ssize_t eq_wait(struct fid_eq *fid, uint32_t *type, void *to, size_t bytes, int timeout_ms,
		       uint64_t flags)
{
	struct wfi_eq *eq = WFI_OBJECT(eq, fid);
	const int64_t deadline_ms = wfi_deadline_ms(timeout_ms);
	WFI_HOLD(eq->base.lock);
	ssize_t result;

	do
		result = take(eq, type, to, bytes, flags);
	while (result == -FI_EAGAIN && wfi_sleep(&eq->base, deadline_ms));
	return result;
}

static ssize_t eq_read(struct fid_eq *fid, uint32_t *type, void *to, size_t bytes, uint64_t flags)
{
	return eq_wait(fid, type, to, bytes, 0, flags);
}

static ssize_t eq_read_error(struct fid_eq *fid, struct fi_eq_err_entry *to, uint64_t flags)
{
	struct wfi_eq *eq = WFI_OBJECT(eq, fid);
	WFI_HOLD(eq->base.lock);
	struct event *event = TAILQ_FIRST(&eq->events);

	if (event == NULL || event->error == 0)
		return -FI_EAGAIN;
	to->fid = event->about;
	to->context = event->about->context;
	to->data = 0;
	to->err = to->prov_errno = event->error;
	memcpy(eq->error_data, event->data, event->bytes);
	wfi_error_data(eq->error_data, event->bytes, &to->err_data, &to->err_data_size);
	if (!(flags & FI_PEEK))
		discard(eq, event);
	return sizeof(*to);
}

static ssize_t eq_write(struct fid_eq *fid, uint32_t type, const void *from, size_t bytes,
			uint64_t flags)
{
	struct wfi_eq *eq = WFI_OBJECT(eq, fid);
	WFI_HOLD(eq->base.lock);
	struct event *event = append(eq, type, bytes);

	if (event == NULL)
		return -FI_ENOMEM;
	memcpy(event->data, from, bytes);
	return (ssize_t)bytes;
}

static const char *eq_words(struct fid_eq *fid, int error, const void *data, char *text,
			    size_t bytes)
{
	return wfi_error_words(fi_strerror(error), text, bytes);
}

static int eq_close(struct fid *fid)
{
	struct wfi_eq *eq = WFI_OBJECT(eq, fid);
	const int error = wfi_waitable_end(&eq->base);

	if (error != 0)
		return error;
	wfi_eq_forget(eq, NULL);
	free(eq);
	return 0;
}

static struct fi_ops eq_fid_ops = WFI_FID_OPS(eq_close, wfi_no_bind, wfi_waitable_control);

static struct fi_ops_eq eq_ops = {
	.size = sizeof(eq_ops),
	.read = eq_read,
	.readerr = eq_read_error,
	.write = eq_write,
	.sread = eq_wait,
	.strerror = eq_words,
};

int wfi_eq_open(struct fid_fabric *owner, struct fi_eq_attr *attr, struct fid_eq **fid,
		void *context)
{
	struct wfi_fabric *fabric = WFI_OBJECT(fabric, owner);

	if (attr == NULL || attr->flags & ~(FI_WRITE | FI_AFFINITY))
		return -FI_EINVAL;

	struct wfi_eq *eq = calloc(1, sizeof(*eq));

	if (eq == NULL)
		return -FI_ENOMEM;

	const int error =
		wfi_waitable_init(&eq->base, attr->wait_obj, &fabric->lock, &fabric->users);

	if (error != 0) {
		free(eq);
		return error;
	}
	eq->base.fid.eq = (struct fid_eq){{FI_CLASS_EQ, context, &eq_fid_ops}, &eq_ops};
	eq->base.has_news = has_news;
	TAILQ_INIT(&eq->events);
	*fid = &eq->base.fid.eq;
	return 0;
}
