/* SPDX-License-Identifier: BSD-3-Clause */

/* Fabrics and domains, which hold locks and settings. */
#include "unsupported.h"

static bool detach(const struct wfi_domain *domain)
{
	WFI_HOLD(&domain->fabric->lock);

	domain->fabric->users -= domain->users == 0;
	return domain->users == 0;
}

static int domain_close(struct fid *fid)
{
	struct wfi_domain *domain = WFI_OBJECT(domain, fid);

	if (!detach(domain))
		return -FI_EBUSY;
	wfi_port_release(domain->port);
	fi_freeinfo(domain->info);
	free(domain);
	return 0;
}

static struct fi_ops domain_fid_ops = WFI_FID_OPS(domain_close, wfi_no_bind, wfi_no_control);

/* libfabric checks the size before it calls those that are left out. */
static struct fi_ops_domain domain_ops = {
	.size = offsetof(struct fi_ops_domain, endpoint2),
	.av_open = wfi_av_open,
	.cq_open = wfi_cq_open,
	.endpoint = wfi_endpoint_open,
	.scalable_ep = wfi_no_scalable,
	.cntr_open = wfi_counter_open,
	.poll_open = wfi_no_poll_set,
	.stx_ctx = wfi_no_shared_tx,
	.srx_ctx = wfi_no_shared_rx,
	.query_atomic = wfi_atomic_query,
	.query_collective = wfi_no_collective,
};

static int domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
		       void *context)
{
	if (!wfi_info_is_whole(info))
		return -FI_EINVAL;

	const struct fi_domain_attr *attr = info->domain_attr;
	struct wfi_domain *domain = malloc(sizeof(*domain));
	struct fi_info *copy = fi_dupinfo(info);

	if (domain == NULL || copy == NULL) {
		fi_freeinfo(copy);
		free(domain);
		return -FI_ENOMEM;
	}
	*domain = (struct wfi_domain){
		.fid = {{FI_CLASS_DOMAIN, context, &domain_fid_ops}, &domain_ops, &wfi_mr_ops},
		.fabric = WFI_OBJECT(fabric, fabric),
		.own_lock = PTHREAD_MUTEX_INITIALIZER,
		.family = info->addr_format == FI_SOCKADDR_IN6 ? AF_INET6 : AF_INET,
		.mr_mode = attr->mr_mode,
		.auto_progress = wfi_wants_auto_progress(attr),
		.has_one_port = info->ep_attr->type != FI_EP_MSG &&
				wfi_needs_one_port(info->caps, attr->mr_mode),
		.info = copy,
	};
	if (info->ep_attr->type == FI_EP_MSG)
		domain->lock = &domain->fabric->lock;
	else if (attr->threading != FI_THREAD_DOMAIN || domain->auto_progress)
		domain->lock = &domain->own_lock;

	WFI_HOLD(&domain->fabric->lock);

	domain->fabric->users++;
	*fid = &domain->fid;
	return 0;
}

static int fabric_close(struct fid *fid)
{
	if (WFI_OBJECT(fabric, fid)->users != 0)
		return -FI_EBUSY;
	free(fid);
	return 0;
}

static struct fi_ops fabric_fid_ops = WFI_FID_OPS(fabric_close, wfi_no_bind, wfi_no_control);

static struct fi_ops_fabric fabric_ops = {
	.size = offsetof(struct fi_ops_fabric, domain2),
	.domain = domain_open,
	.passive_ep = wfi_listener_open,
	.eq_open = wfi_eq_open,
	.wait_open = wfi_no_wait_set,
	.trywait = wfi_trywait,
};

int wfi_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid, void *context)
{
	struct wfi_fabric *fabric = malloc(sizeof(*fabric));

	if (fabric == NULL)
		return -FI_ENOMEM;
	*fabric = (struct wfi_fabric){
		.fid = {{FI_CLASS_FABRIC, context, &fabric_fid_ops},
			&fabric_ops,
			attr->api_version},
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	*fid = &fabric->fid;
	return 0;
}
