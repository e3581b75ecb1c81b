/* SPDX-License-Identifier: BSD-3-Clause */

/* An active endpoint's life: binding, enabling, options and closing. */
#include <poll.h>

#include "unsupported.h"

enum {
	DEFAULT_MIN_MULTI_RECEIVE_BYTES = 16384,
	FEEDS = WFI_COUNTED + 3,
	CLOSING_POLL_MS = 10,
};

/* The i-th of what it reports to, or NULL. */
static struct wfi_waitable *feed(const struct wfi_endpoint *endpoint, int i)
{
	if (i < WFI_COUNTED)
		return WFI_OBJECT(waitable, endpoint->counters[i]);
	if (i == FEEDS - 1)
		return WFI_OBJECT(waitable, endpoint->eq);
	return WFI_OBJECT(waitable, i == WFI_COUNTED ? endpoint->tx.cq : endpoint->rx.cq);
}

int wfi_endpoint_place(struct wfi_endpoint *endpoint)
{
	if (endpoint->port != NULL)
		return 0;
	return wfi_port_for(endpoint->domain, endpoint->info, &endpoint->port);
}

static void unwatch(const struct wfi_endpoint *endpoint, int feeds)
{
	for (int i = 0; i < feeds; i++)
		wfi_unwatch(feed(endpoint, i), endpoint->port);
}

int wfi_endpoint_enable(struct wfi_endpoint *endpoint)
{
	int watched = 0;

	if (endpoint->state != WFI_DISABLED)
		return 0;
	if (endpoint->is_connected_type && endpoint->eq == NULL)
		return -FI_ENOEQ;
	if (!endpoint->is_connected_type && endpoint->av == NULL)
		return -FI_ENOAV;

	int error = wfi_endpoint_place(endpoint);

	while (error == 0 && watched < FEEDS) {
		error = wfi_watch(feed(endpoint, watched), endpoint->port);
		watched += error == 0;
	}
	if (error == 0)
		error = wfi_explain(weft_shared_receives_open(
			endpoint->port->channel, &endpoint->sole_peer, &endpoint->receives));
	if (error != 0) {
		unwatch(endpoint, watched);
		return error;
	}
	endpoint->state = WFI_ENABLED;
	if (endpoint->is_connected_type)
		return 0;
	endpoint->port->datagrams = endpoint;
	return weft_listen(endpoint->port->channel);
}

static int bind_cq(struct wfi_endpoint *endpoint, struct wfi_cq *cq, uint64_t flags)
{
	struct wfi_direction *const directions[] = {flags & FI_TRANSMIT ? &endpoint->tx : NULL,
						    flags & FI_RECV ? &endpoint->rx : NULL};

	if (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION))
		return -FI_EBADFLAGS;
	if ((flags & FI_TRANSMIT && endpoint->tx.cq != NULL) ||
	    (flags & FI_RECV && endpoint->rx.cq != NULL))
		return -FI_EINVAL;
	for (int i = 0; i < 2; i++) {
		if (directions[i] == NULL)
			continue;
		directions[i]->cq = cq;
		directions[i]->forced = flags & FI_SELECTIVE_COMPLETION ? 0 : FI_COMPLETION;
		cq->base.users++;
	}
	return 0;
}

static int bind_counter(struct wfi_endpoint *endpoint, struct wfi_counter *counter, uint64_t flags)
{
	static const uint64_t flag_of[WFI_COUNTED] = {
		[WFI_COUNT_SEND] = FI_SEND,
		[WFI_COUNT_RECV] = FI_RECV,
		[WFI_COUNT_READ] = FI_READ,
		[WFI_COUNT_WRITE] = FI_WRITE,
	};

	if (flags & ~(FI_SEND | FI_RECV | FI_READ | FI_WRITE))
		return -FI_EBADFLAGS;
	for (int i = 0; i < WFI_COUNTED; i++)
		if (flags & flag_of[i] && endpoint->counters[i] != NULL)
			return -FI_EINVAL;
	for (int i = 0; i < WFI_COUNTED; i++) {
		if (flags & flag_of[i]) {
			endpoint->counters[i] = counter;
			counter->base.users++;
		}
	}
	return 0;
}

static int endpoint_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct wfi_endpoint *endpoint = WFI_OBJECT(endpoint, fid);
	struct wfi_waitable *waitable = WFI_OBJECT(waitable, other);
	WFI_HOLD(endpoint->lock);

	if (endpoint->state != WFI_DISABLED)
		return -FI_EOPBADSTATE;
	switch (other->fclass) {
	case FI_CLASS_CQ:
	case FI_CLASS_CNTR:
		if (waitable->owner_users != &endpoint->domain->users)
			return -FI_EDOMAIN;
		return other->fclass == FI_CLASS_CQ
			       ? bind_cq(endpoint, WFI_OBJECT(cq, other), flags)
			       : bind_counter(endpoint, WFI_OBJECT(counter, other), flags);
	case FI_CLASS_EQ:
		if (!endpoint->is_connected_type)
			return 0; /* It has no events. */
		if (endpoint->eq != NULL || waitable->lock != endpoint->lock)
			return -FI_EINVAL;
		endpoint->eq = WFI_OBJECT(eq, other);
		waitable->users++;
		return 0;
	case FI_CLASS_AV:
		if (endpoint->av != NULL || WFI_OBJECT(av, other)->domain != endpoint->domain)
			return -FI_EINVAL;
		endpoint->av = WFI_OBJECT(av, other);
		LIST_INSERT_HEAD(&endpoint->av->endpoints, endpoint, in_av);
		return 0;
	default:
		return -FI_EINVAL;
	}
}

static int endpoint_control(struct fid *fid, int command, void *argument)
{
	struct wfi_endpoint *endpoint = WFI_OBJECT(endpoint, fid);
	WFI_HOLD(endpoint->lock);
	uint64_t *flags = argument;

	if (command == FI_ENABLE)
		return wfi_endpoint_enable(endpoint);
	if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG)
		return -FI_ENOSYS;

	const uint64_t side = *flags & (FI_TRANSMIT | FI_RECV);
	struct wfi_direction *direction = side == FI_RECV ? &endpoint->rx : &endpoint->tx;

	if (side != FI_TRANSMIT && side != FI_RECV)
		return -FI_EINVAL;
	if (command == FI_GETOPSFLAG)
		*flags = direction->flags;
	else if (*flags & ~(side | (side == FI_RECV ? WFI_RX_FLAGS : WFI_TX_FLAGS)))
		return -FI_EBADFLAGS;
	else
		direction->flags = *flags & ~side;
	return 0;
}

/* Poll for what a close waits for. Fails if another endpoint's full queue is in the way. */
static int await_closing(struct wfi_port *port)
{
	weft_arm(port->channel);

	const int delivered = wfi_port_progress(port);

	if (delivered == 0)
		poll(&(struct pollfd){.fd = weft_channel_fd(port->channel), .events = POLLIN}, 1,
		     CLOSING_POLL_MS);
	return MIN(delivered, 0);
}

/* End all that Weft holds of it. After a failure, it can be called again. */
static int wind_down(struct wfi_endpoint *endpoint)
{
	struct wfi_port *port = endpoint->port;
	int error = 0;

	endpoint->state = WFI_CLOSING;
	if (port->datagrams == endpoint) {
		port->datagrams = NULL;
		weft_listen_stop(port->channel);
	}
	wfi_peer_close(&endpoint->sole_peer);
	for (struct wfi_peer *at = TAILQ_FIRST(&endpoint->peers); at; at = TAILQ_NEXT(at, link))
		wfi_peer_close(at);
	while (error == 0 && endpoint->open_qps != 0)
		error = await_closing(port);
	while (error == 0 && endpoint->receives != 0) {
		weft_close(port->channel, endpoint->receives, 0);
		error = await_closing(port);
	}
	if (error == 0)
		unwatch(endpoint, FEEDS);
	return error;
}

static int detach(struct wfi_endpoint *endpoint)
{
	WFI_HOLD(endpoint->lock);
	const int error = endpoint->state != WFI_DISABLED ? wind_down(endpoint) : 0;

	if (error != 0)
		return error;
	if (endpoint->unanswered != 0)
		weft_reject(endpoint->port->channel, endpoint->unanswered, NULL, 0);
	for (int i = 0; i < FEEDS; i++)
		if (feed(endpoint, i) != NULL)
			feed(endpoint, i)->users--;
	if (endpoint->eq != NULL)
		wfi_eq_forget(endpoint->eq, &endpoint->fid.fid);
	if (endpoint->av != NULL)
		LIST_REMOVE(endpoint, in_av);
	endpoint->domain->endpoints--;
	endpoint->domain->users--;
	return 0;
}

static void destroy(struct wfi_endpoint *endpoint)
{
	wfi_port_release(endpoint->port);
	wfi_peers_free(endpoint);
	fi_freeinfo(endpoint->info);
	free(endpoint->tx.operations);
	free(endpoint->rx.operations);
	free(endpoint);
}

static int endpoint_close(struct fid *fid)
{
	const int error = detach(WFI_OBJECT(endpoint, fid));

	if (error == 0)
		destroy(WFI_OBJECT(endpoint, fid));
	return error;
}

static int give_size(size_t size, void *value, size_t *bytes)
{
	const size_t room = *bytes;

	*bytes = sizeof(size);
	if (room < sizeof(size))
		return -FI_ETOOSMALL;
	memcpy(value, &size, sizeof(size));
	return 0;
}

int wfi_common_option(fid_t fid, int level, int name, void *value, size_t *bytes)
{
	if (level != FI_OPT_ENDPOINT || name != FI_OPT_CM_DATA_SIZE)
		return -FI_ENOPROTOOPT;
	return give_size(WEFT_MAX_PRIVATE_BYTES, value, bytes);
}

static int endpoint_get_option(fid_t fid, int level, int name, void *value, size_t *bytes)
{
	if (level == FI_OPT_ENDPOINT && name == FI_OPT_MIN_MULTI_RECV)
		return give_size(WFI_OBJECT(endpoint, fid)->min_multi_receive_bytes, value, bytes);
	return wfi_common_option(fid, level, name, value, bytes);
}

static int endpoint_set_option(fid_t fid, int level, int name, const void *value, size_t bytes)
{
	if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
		return -FI_ENOPROTOOPT;
	if (bytes != sizeof(size_t))
		return -FI_EINVAL;
	memcpy(&WFI_OBJECT(endpoint, fid)->min_multi_receive_bytes, value, bytes);
	return 0;
}

static struct fi_ops endpoint_fid_ops =
	WFI_FID_OPS(endpoint_close, endpoint_bind, endpoint_control);

static struct fi_ops_ep endpoint_ops = {
	.size = sizeof(endpoint_ops),
	.cancel = wfi_cancel,
	.getopt = endpoint_get_option,
	.setopt = endpoint_set_option,
	.tx_ctx = wfi_no_tx_context,
	.rx_ctx = wfi_no_rx_context,
	.rx_size_left = wfi_no_size_left,
	.tx_size_left = wfi_no_size_left,
};

static int attach(struct wfi_endpoint *endpoint, struct fid *handle)
{
	struct wfi_domain *domain = endpoint->domain;
	WFI_HOLD(endpoint->lock);

	if (domain->has_one_port && domain->endpoints != 0) {
		FI_WARN(&wfi_provider, FI_LOG_EP_CTRL,
			"with RMA or atomics, a second endpoint in a domain needs "
			"FI_MR_ENDPOINT\n");
		return -FI_ENOSPC;
	}

	const int error = handle != NULL && endpoint->is_connected_type
				  ? wfi_listener_hand_over(handle, endpoint)
				  : 0;

	domain->endpoints += error == 0;
	domain->users += error == 0;
	return error;
}

static struct wfi_direction direction_of(struct wfi_endpoint *endpoint, uint64_t flags, size_t size)
{
	return (struct wfi_direction){
		.endpoint = endpoint,
		.flags = flags,
		.operations = calloc(size, sizeof(struct wfi_operation)),
		.max_operations = size,
	};
}

int wfi_endpoint_open(struct fid_domain *owner, struct fi_info *info, struct fid_ep **fid,
		      void *context)
{
	struct wfi_domain *domain = WFI_OBJECT(domain, owner);

	if (!wfi_info_is_whole(info) ||
	    info->ep_attr->type != (domain->lock == &domain->fabric->lock ? FI_EP_MSG : FI_EP_RDM))
		return -FI_EINVAL;

	struct wfi_endpoint *endpoint = malloc(sizeof(*endpoint));

	if (endpoint == NULL)
		return -FI_ENOMEM;
	*endpoint = (struct wfi_endpoint){
		.fid = {{FI_CLASS_EP, context, &endpoint_fid_ops},
			&endpoint_ops,
			&wfi_connection_ops,
			&wfi_message_ops,
			&wfi_rma_ops,
			&wfi_tagged_ops,
			&wfi_atomic_ops,
			NULL},
		.domain = domain,
		.lock = domain->lock,
		.info = fi_dupinfo(info),
		.is_connected_type = info->ep_attr->type == FI_EP_MSG,
		.directs_receives =
			info->ep_attr->type == FI_EP_RDM && info->caps & FI_DIRECTED_RECV,
		.min_multi_receive_bytes = DEFAULT_MIN_MULTI_RECEIVE_BYTES,
		.tx = direction_of(endpoint, info->tx_attr->op_flags, wfi_request_depth(info)),
		.rx = direction_of(endpoint, info->rx_attr->op_flags, wfi_receive_depth(info)),
		.max_peers = wfi_number_parameter("max_peers", WFI_DEFAULT_MAX_PEERS),
		.sole_peer = {.endpoint = endpoint, .fi_addr = FI_ADDR_NOTAVAIL},
	};
	endpoint->rx.names_source = info->caps & FI_SOURCE;
	TAILQ_INIT(&endpoint->peers);

	const int error = endpoint->info != NULL && endpoint->tx.operations != NULL &&
					  endpoint->rx.operations != NULL
				  ? attach(endpoint, info->handle)
				  : -FI_ENOMEM;

	if (error != 0) {
		destroy(endpoint);
		return error;
	}
	*fid = &endpoint->fid;
	return 0;
}
