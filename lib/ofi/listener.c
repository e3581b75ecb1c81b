/* SPDX-License-Identifier: BSD-3-Clause */

/* Passive endpoints, and the requests to connect that they announce. */
#include "unsupported.h"

enum {
	/* Accepted endpoints share their listener's channel, which holds this many full queues. */
	FULL_ENDPOINTS = 16
};

/* The handle of an FI_CONNREQ. It ends in a new endpoint, a reject, or its listener's close. */
struct wfi_request {
	struct fid fid;
	LIST_ENTRY(wfi_request) link;
	struct wfi_port *port;
	weft_qp qp;
	union wfi_address peer;
};

struct wfi_listener {
	struct fid_pep fid;
	struct wfi_fabric *fabric;
	struct fi_info *info;
	struct wfi_port *port;
	struct wfi_eq *eq;
	LIST_HEAD(, wfi_request) requests;
};

static void forget(struct wfi_request *request)
{
	LIST_REMOVE(request, link);
	free(request);
}

static int refuse(struct wfi_request *request, const void *data, size_t bytes)
{
	struct weft_channel *channel = request->port->channel;
	const int error =
		weft_reject(channel, request->qp, data, MIN(bytes, WEFT_MAX_PRIVATE_BYTES));

	weft_flush(channel);
	forget(request);
	return wfi_explain(error);
}

static int request_close(struct fid *fid)
{
	WFI_HOLD(WFI_OBJECT(request, fid)->port->lock);

	return refuse(WFI_OBJECT(request, fid), NULL, 0);
}

static struct fi_ops request_fid_ops = WFI_FID_OPS(request_close, wfi_no_bind, wfi_no_control);

static bool announce(struct wfi_listener *listener, struct wfi_request *request,
		     struct fi_info *info, const struct weft_completion *event)
{
	*request = (struct wfi_request){
		.fid = {FI_CLASS_CONNREQ, NULL, &request_fid_ops},
		.port = listener->port,
		.qp = event->qp,
	};
	info->handle = &request->fid;
	return wfi_port_peer(listener->port, event->qp, &request->peer) &&
	       wfi_address_store(&request->peer, &info->dest_addr, &info->dest_addrlen) &&
	       wfi_address_store(&listener->port->address, &info->src_addr, &info->src_addrlen) &&
	       wfi_eq_report(listener->eq, FI_CONNREQ, 0, &listener->fid.fid, info, event->buffer,
			     event->length_bytes);
}

void wfi_listener_on_request(struct wfi_listener *listener, const struct weft_completion *event)
{
	struct wfi_request *request = malloc(sizeof(*request));
	struct fi_info *info = fi_dupinfo(listener->info);

	if (request != NULL && info != NULL && announce(listener, request, info, event)) {
		LIST_INSERT_HEAD(&listener->requests, request, link);
		return;
	}
	weft_reject(listener->port->channel, event->qp, NULL, 0);
	fi_freeinfo(info);
	free(request);
}

static int place(struct wfi_listener *listener)
{
	if (listener->port != NULL)
		return 0;
	return wfi_port_open(listener->info, FULL_ENDPOINTS, &listener->fabric->lock,
			     wfi_wants_auto_progress(listener->info->domain_attr), &listener->port);
}

int wfi_listener_hand_over(struct fid *handle, struct wfi_endpoint *endpoint)
{
	struct wfi_request *request = WFI_OBJECT(request, handle);
	struct wfi_listener *listener = WFI_OBJECT(listener, handle);

	if (handle->fclass == FI_CLASS_CONNREQ && request->port->lock == endpoint->lock) {
		endpoint->port = request->port;
		endpoint->unanswered = request->qp;
		endpoint->sole_peer.address = request->peer;
		forget(request);
	} else if (handle->fclass == FI_CLASS_PEP && listener->fabric == endpoint->domain->fabric) {
		const int error = place(listener);

		if (error != 0)
			return error;
		endpoint->port = listener->port;
	} else {
		return -FI_EINVAL;
	}
	endpoint->port->users++;
	return 0;
}

static int set_name(fid_t fid, void *address, size_t bytes)
{
	struct wfi_listener *listener = WFI_OBJECT(listener, fid);
	WFI_HOLD(&listener->fabric->lock);

	return wfi_set_source(listener->info, listener->port, address, bytes);
}

static int get_name(fid_t fid, void *address, size_t *bytes)
{
	struct wfi_listener *listener = WFI_OBJECT(listener, fid);
	WFI_HOLD(&listener->fabric->lock);

	return place(listener) ?: wfi_address_write(&listener->port->address, address, bytes);
}

static bool is_listening(const struct wfi_listener *listener)
{
	return listener->port != NULL && listener->port->listener == listener;
}

static int start_listening(struct fid_pep *fid)
{
	struct wfi_listener *listener = WFI_OBJECT(listener, fid);
	WFI_HOLD(&listener->fabric->lock);

	if (listener->eq == NULL)
		return -FI_ENOEQ;
	if (is_listening(listener))
		return 0;

	const int error =
		place(listener) ?: wfi_watch(WFI_OBJECT(waitable, listener->eq), listener->port);

	if (error != 0)
		return error;
	listener->port->listener = listener;
	return weft_listen(listener->port->channel);
}

static int reject(struct fid_pep *fid, fid_t handle, const void *data, size_t bytes)
{
	WFI_HOLD(&WFI_OBJECT(listener, fid)->fabric->lock);

	if (handle == NULL || handle->fclass != FI_CLASS_CONNREQ)
		return -FI_EINVAL;
	return refuse(WFI_OBJECT(request, handle), data, bytes);
}

static int listener_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct wfi_listener *listener = WFI_OBJECT(listener, fid);
	WFI_HOLD(&listener->fabric->lock);

	if (other->fclass != FI_CLASS_EQ || listener->eq != NULL ||
	    WFI_OBJECT(waitable, other)->lock != &listener->fabric->lock)
		return -FI_EINVAL;
	listener->eq = WFI_OBJECT(eq, other);
	WFI_OBJECT(waitable, other)->users++;
	return 0;
}

static void detach(struct wfi_listener *listener)
{
	struct wfi_waitable *eq = WFI_OBJECT(waitable, listener->eq);
	WFI_HOLD(&listener->fabric->lock);

	for (struct wfi_request *at = LIST_FIRST(&listener->requests), *next; at; at = next) {
		next = LIST_NEXT(at, link);
		refuse(at, NULL, 0);
	}
	if (is_listening(listener)) {
		weft_listen_stop(listener->port->channel);
		listener->port->listener = NULL;
		wfi_unwatch(eq, listener->port);
	}
	if (eq != NULL) {
		wfi_eq_forget(listener->eq, &listener->fid.fid);
		eq->users--;
	}
	listener->fabric->users--;
}

static int listener_close(struct fid *fid)
{
	struct wfi_listener *listener = WFI_OBJECT(listener, fid);

	detach(listener);
	wfi_port_release(listener->port);
	fi_freeinfo(listener->info);
	free(listener);
	return 0;
}

static struct fi_ops listener_fid_ops = WFI_FID_OPS(listener_close, listener_bind, wfi_no_control);

static struct fi_ops_ep listener_ops = {
	.size = sizeof(listener_ops),
	.cancel = wfi_no_cancel,
	.getopt = wfi_common_option,
	.setopt = wfi_no_setopt,
	.tx_ctx = wfi_no_tx_context,
	.rx_ctx = wfi_no_rx_context,
	.rx_size_left = wfi_no_size_left,
	.tx_size_left = wfi_no_size_left,
};

static struct fi_ops_cm listener_cm_ops = {
	.size = sizeof(listener_cm_ops),
	.setname = set_name,
	.getname = get_name,
	.getpeer = wfi_no_getpeer,
	.connect = wfi_no_connect,
	.listen = start_listening,
	.accept = wfi_no_accept,
	.reject = reject,
	.shutdown = wfi_no_shutdown,
	.join = wfi_no_join,
};

int wfi_listener_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **fid,
		      void *context)
{
	if (!wfi_info_is_whole(info))
		return -FI_EINVAL;

	struct wfi_listener *listener = malloc(sizeof(*listener));

	if (listener == NULL)
		return -FI_ENOMEM;
	*listener = (struct wfi_listener){
		.fid = {{FI_CLASS_PEP, context, &listener_fid_ops},
			&listener_ops,
			&listener_cm_ops},
		.fabric = WFI_OBJECT(fabric, fabric),
		.info = fi_dupinfo(info),
	};
	if (listener->info == NULL) {
		free(listener);
		return -FI_ENOMEM;
	}

	WFI_HOLD(&listener->fabric->lock);

	listener->fabric->users++;
	*fid = &listener->fid;
	return 0;
}
