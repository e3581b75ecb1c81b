/* SPDX-License-Identifier: BSD-3-Clause */

/* Counters of completed operations. */
#include "unsupported.h"

static bool has_news(const struct wfi_waitable *waitable)
{
	return ((const struct wfi_counter *)waitable)->changed;
}

static uint64_t read_value(struct wfi_counter *counter, const uint64_t *value)
{
	WFI_HOLD(counter->base.lock);

	wfi_progress(&counter->base);
	counter->changed = false;
	return *value;
}

static uint64_t counter_read(struct fid_cntr *fid)
{
	return read_value(WFI_OBJECT(counter, fid), &WFI_OBJECT(counter, fid)->successes);
}

static uint64_t counter_read_errors(struct fid_cntr *fid)
{
	return read_value(WFI_OBJECT(counter, fid), &WFI_OBJECT(counter, fid)->errors);
}

static int change(struct wfi_counter *counter, uint64_t *value, bool adds, uint64_t amount)
{
	WFI_HOLD(counter->base.lock);

	*value = (adds ? *value : 0) + amount;
	wfi_wake(&counter->base);
	return 0;
}

static int counter_add(struct fid_cntr *fid, uint64_t amount)
{
	return change(WFI_OBJECT(counter, fid), &WFI_OBJECT(counter, fid)->successes, true, amount);
}

static int counter_set(struct fid_cntr *fid, uint64_t value)
{
	return change(WFI_OBJECT(counter, fid), &WFI_OBJECT(counter, fid)->successes, false, value);
}

static int counter_add_errors(struct fid_cntr *fid, uint64_t amount)
{
	return change(WFI_OBJECT(counter, fid), &WFI_OBJECT(counter, fid)->errors, true, amount);
}

static int counter_set_errors(struct fid_cntr *fid, uint64_t value)
{
	return change(WFI_OBJECT(counter, fid), &WFI_OBJECT(counter, fid)->errors, false, value);
}

static int counter_wait(struct fid_cntr *fid, uint64_t threshold, int timeout_ms)
{
	struct wfi_counter *counter = WFI_OBJECT(counter, fid);
	const int64_t deadline_ms = wfi_deadline_ms(timeout_ms);
	WFI_HOLD(counter->base.lock);
	const uint64_t errors = counter->errors;

	do {
		wfi_progress(&counter->base);
		counter->changed = false;
		if (counter->successes >= threshold)
			return 0;
		if (counter->errors != errors)
			return -FI_EAVAIL;
	} while (wfi_sleep(&counter->base, deadline_ms));
	return -FI_ETIMEDOUT;
}

static int counter_close(struct fid *fid)
{
	const int error = wfi_waitable_end(WFI_OBJECT(waitable, fid));

	if (error == 0)
		free(fid);
	return error;
}

static struct fi_ops counter_fid_ops =
	WFI_FID_OPS(counter_close, wfi_no_bind, wfi_waitable_control);

static struct fi_ops_cntr counter_ops = {
	.size = sizeof(counter_ops),
	.read = counter_read,
	.readerr = counter_read_errors,
	.add = counter_add,
	.set = counter_set,
	.wait = counter_wait,
	.adderr = counter_add_errors,
	.seterr = counter_set_errors,
};

int wfi_counter_open(struct fid_domain *owner, struct fi_cntr_attr *attr, struct fid_cntr **fid,
		     void *context)
{
	struct wfi_domain *domain = WFI_OBJECT(domain, owner);

	if (attr == NULL || attr->events != FI_CNTR_EVENTS_COMP || attr->flags != 0)
		return -FI_EINVAL;

	struct wfi_counter *counter = calloc(1, sizeof(*counter));

	if (counter == NULL)
		return -FI_ENOMEM;

	const int error =
		wfi_waitable_init(&counter->base, attr->wait_obj, domain->lock, &domain->users);

	if (error != 0) {
		free(counter);
		return error;
	}
	counter->base.fid.counter =
		(struct fid_cntr){{FI_CLASS_CNTR, context, &counter_fid_ops}, &counter_ops};
	counter->base.has_news = has_news;
	*fid = &counter->base.fid.counter;
	return 0;
}
