/* SPDX-License-Identifier: BSD-3-Clause */

/* An active endpoint's name, and a connected one's connection. */
#include "unsupported.h"

int wfi_set_source(struct fi_info *info, const struct wfi_port *port, const void *given,
		   size_t bytes)
{
	union wfi_address address;

	if (port != NULL)
		return -FI_EOPBADSTATE;
	if (!wfi_address_read(given, bytes, &address))
		return -FI_EINVAL;
	return wfi_address_store(&address, &info->src_addr, &info->src_addrlen) ? 0 : -FI_ENOMEM;
}

static int set_name(fid_t fid, void *address, size_t bytes)
{
	const struct wfi_endpoint *endpoint = WFI_OBJECT(endpoint, fid);
	WFI_HOLD(endpoint->lock);

	return wfi_set_source(endpoint->info, endpoint->port, address, bytes);
}

static int get_name(fid_t fid, void *address, size_t *bytes)
{
	struct wfi_endpoint *endpoint = WFI_OBJECT(endpoint, fid);
	WFI_HOLD(endpoint->lock);

	return wfi_endpoint_place(endpoint)
		       ?: wfi_address_write(&endpoint->port->address, address, bytes);
}

static int get_peer(struct fid_ep *fid, void *address, size_t *bytes)
{
	const struct wfi_endpoint *endpoint = WFI_OBJECT(endpoint, fid);
	WFI_HOLD(endpoint->lock);

	if (endpoint->sole_peer.address.any.sa_family == AF_UNSPEC)
		return -FI_ENOTCONN;
	return wfi_address_write(&endpoint->sole_peer.address, address, bytes);
}

/* Connecting or accepting enables an endpoint, and each does so once. */
static int prepare(struct wfi_endpoint *endpoint, bool accepts)
{
	if (!endpoint->is_connected_type)
		return -FI_ENOSYS;
	if (endpoint->state > WFI_ENABLED || accepts != (endpoint->unanswered != 0))
		return -FI_EOPBADSTATE;
	return wfi_endpoint_enable(endpoint);
}

static int join(struct wfi_endpoint *endpoint, const void *data, size_t bytes)
{
	if (bytes > WEFT_MAX_PRIVATE_BYTES)
		return -FI_EINVAL;
	return wfi_peer_join(&endpoint->sole_peer, endpoint->unanswered, data, bytes);
}

static int connect_to(struct fid_ep *fid, const void *address, const void *data, size_t bytes)
{
	struct wfi_endpoint *endpoint = WFI_OBJECT(endpoint, fid);
	WFI_HOLD(endpoint->lock);
	int error = prepare(endpoint, false);

	if (error == 0 && !wfi_address_read(address ?: endpoint->info->dest_addr,
					    wfi_address_bytes(endpoint->domain->family),
					    &endpoint->sole_peer.address))
		return -FI_EINVAL;
	error = error ?: join(endpoint, data, bytes);
	if (error == 0)
		endpoint->state = WFI_CONNECTING;
	return error;
}

static int accept_request(struct fid_ep *fid, const void *data, size_t bytes)
{
	struct wfi_endpoint *endpoint = WFI_OBJECT(endpoint, fid);
	WFI_HOLD(endpoint->lock);
	const int error = prepare(endpoint, true) ?: join(endpoint, data, bytes);

	if (error != 0)
		return error;
	endpoint->unanswered = 0;
	endpoint->state = WFI_CONNECTED;
	wfi_eq_report(endpoint->eq, FI_CONNECTED, 0, &fid->fid, NULL, NULL, 0);
	return 0;
}

static int shut_down(struct fid_ep *fid, uint64_t flags)
{
	struct wfi_endpoint *endpoint = WFI_OBJECT(endpoint, fid);
	WFI_HOLD(endpoint->lock);

	if (endpoint->state < WFI_CONNECTING)
		return -FI_ENOTCONN;
	endpoint->state = WFI_SHUT_DOWN;
	wfi_peer_close(&endpoint->sole_peer);
	weft_flush(endpoint->port->channel);
	return 0;
}

void wfi_connection_on_event(struct wfi_endpoint *endpoint, const struct weft_completion *event)
{
	const bool connected = event->op == WEFT_EVENT_CONNECTED;

	if (endpoint->state == WFI_CONNECTING)
		wfi_eq_report(endpoint->eq, FI_CONNECTED,
			      connected ? 0 : -event->status ?: FI_ECONNRESET, &endpoint->fid.fid,
			      NULL, endpoint->answer, event->length_bytes);
	else if (endpoint->state != WFI_CLOSING && !connected)
		wfi_eq_report(endpoint->eq, FI_SHUTDOWN, 0, &endpoint->fid.fid, NULL, NULL, 0);
	else
		return;
	endpoint->state = connected ? WFI_CONNECTED : WFI_SHUT_DOWN;
}

struct fi_ops_cm wfi_connection_ops = {
	.size = sizeof(wfi_connection_ops),
	.setname = set_name,
	.getname = get_name,
	.getpeer = get_peer,
	.connect = connect_to,
	.listen = wfi_no_listen,
	.accept = accept_request,
	.reject = wfi_no_reject,
	.shutdown = shut_down,
	.join = wfi_no_join,
};
