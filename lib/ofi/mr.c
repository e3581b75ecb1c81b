/* SPDX-License-Identifier: BSD-3-Clause */

/* Memory regions. One becomes Weft's, and gets its key, once it has a port. */
#include "unsupported.h"

struct wfi_mr {
	struct fid_mr fid;
	struct wfi_domain *domain;
	struct weft_mr_attr attr;
	struct wfi_port *port;
	struct weft_mr *region;
};

static int mr_close(struct fid *fid)
{
	struct wfi_mr *mr = WFI_OBJECT(mr, fid);

	weft_mr_deregister(mr->region);
	wfi_port_release(mr->port);

	WFI_HOLD(mr->domain->lock);

	mr->domain->users--;
	free(mr);
	return 0;
}

static int mr_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct wfi_mr *mr = WFI_OBJECT(mr, fid);
	struct wfi_endpoint *endpoint = WFI_OBJECT(endpoint, other);

	if (other->fclass != FI_CLASS_EP)
		return -FI_ENOSYS;
	if (mr->port != NULL || endpoint->domain != mr->domain)
		return -FI_EINVAL;

	WFI_HOLD(endpoint->lock);
	const int error = wfi_endpoint_place(endpoint);

	if (error == 0) {
		mr->port = endpoint->port;
		mr->port->users++;
	}
	return error;
}

static int mr_enable(struct wfi_mr *mr)
{
	if (mr->port == NULL)
		return -FI_EOPBADSTATE;
	if (mr->fid.key != FI_KEY_NOTAVAIL)
		return 0;

	const int error = wfi_explain(weft_mr_register(mr->port->ctx, &mr->attr, &mr->region));

	if (error == 0)
		mr->fid.key = weft_mr_key(mr->region);
	return error;
}

static int mr_control(struct fid *fid, int command, void *argument)
{
	return command == FI_ENABLE ? mr_enable(WFI_OBJECT(mr, fid)) : -FI_ENOSYS;
}

static struct fi_ops mr_fid_ops = WFI_FID_OPS(mr_close, mr_bind, mr_control);

/* Any of Weft's atomics may both change its target and return it, so they take both rights. */
static uint32_t rights_of(uint64_t access)
{
	const uint32_t rights = (access & FI_REMOTE_READ ? WEFT_ACCESS_READ : 0) |
				(access & FI_REMOTE_WRITE ? WEFT_ACCESS_WRITE : 0);

	return rights == (WEFT_ACCESS_READ | WEFT_ACCESS_WRITE) ? rights | WEFT_ACCESS_ATOMIC
								: rights;
}

static int attach(struct wfi_mr *mr)
{
	struct wfi_domain *domain = mr->domain;
	WFI_HOLD(domain->lock);

	domain->users++;
	if (!domain->has_one_port || mr->fid.key != FI_KEY_NOTAVAIL)
		return 0;
	return wfi_port_for(domain, domain->info, &mr->port) ?: mr_enable(mr);
}

static int mr_register_vector(struct fid *owner, const struct iovec *iov, size_t count,
			      uint64_t access, uint64_t offset, uint64_t requested_key,
			      uint64_t flags, struct fid_mr **fid, void *context)
{
	struct wfi_domain *domain = WFI_OBJECT(domain, owner);
	const struct iovec range = count == 1 ? *iov : (struct iovec){0};
	const uint32_t rights = rights_of(access);

	if (count > 1 || offset != 0)
		return -FI_EINVAL;
	if (flags != 0)
		return -FI_EBADFLAGS;

	struct wfi_mr *mr = malloc(sizeof(*mr));

	if (mr == NULL)
		return -FI_ENOMEM;
	/* One that gives peers nothing needs nothing of Weft's. Key 0 grants nothing. */
	*mr = (struct wfi_mr){
		.fid = {{FI_CLASS_MR, context, &mr_fid_ops},
			mr,
			rights != 0 && range.iov_len != 0 ? FI_KEY_NOTAVAIL : 0},
		.domain = domain,
		.attr = {sizeof(mr->attr), range.iov_base, range.iov_len,
			 rights | (domain->mr_mode & FI_MR_VIRT_ADDR ? WEFT_ACCESS_VIRTUAL : 0)},
	};

	const int error = attach(mr);

	if (error != 0) {
		mr_close(&mr->fid.fid);
		return error;
	}
	*fid = &mr->fid;
	return 0;
}

static int mr_register(struct fid *owner, const void *buffer, size_t bytes, uint64_t access,
		       uint64_t offset, uint64_t requested_key, uint64_t flags, struct fid_mr **fid,
		       void *context)
{
	return mr_register_vector(owner, &(struct iovec){wfi_writable(buffer), bytes}, 1, access,
				  offset, requested_key, flags, fid, context);
}

static int mr_register_attr(struct fid *owner, const struct fi_mr_attr *attr, uint64_t flags,
			    struct fid_mr **fid)
{
	return mr_register_vector(owner, attr->mr_iov, attr->iov_count, attr->access, attr->offset,
				  attr->requested_key, flags, fid, attr->context);
}

struct fi_ops_mr wfi_mr_ops = {
	.size = sizeof(wfi_mr_ops),
	.reg = mr_register,
	.regv = mr_register_vector,
	.regattr = mr_register_attr,
};
