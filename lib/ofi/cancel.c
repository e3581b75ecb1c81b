/* SPDX-License-Identifier: BSD-3-Clause */

/* Ending operations early: at the application's word, or because their peer has gone. */
#include "provider.h"

/* Returns false if it has ended, or has started and will complete as if nobody had asked. */
static bool cancel(struct wfi_operation *operation, int error)
{
	const struct wfi_endpoint *endpoint = operation->direction->endpoint;
	const weft_qp queue = operation->flags & FI_RECV ? endpoint->receives : operation->peer->qp;
	const int result = weft_cancel(endpoint->port->channel, queue, (uintptr_t)operation);

	/* A multi-receive buffer that is in use comes back too, behind its messages. */
	if (result != 0 && !(result == -EBUSY && operation->flags & FI_MULTI_RECV))
		return false;
	operation->verdict = error;
	return true;
}

static bool cancel_one(const struct wfi_direction *direction, const void *context)
{
	for (size_t i = 0; i < direction->operations_used; i++) {
		struct wfi_operation *operation = &direction->operations[i];

		if (operation->flags != 0 && operation->context == context &&
		    operation->verdict == 0 && cancel(operation, FI_ECANCELED))
			return true;
	}
	return false;
}

ssize_t wfi_cancel(fid_t fid, void *context)
{
	const struct wfi_endpoint *endpoint = WFI_OBJECT(endpoint, fid);
	WFI_HOLD(endpoint->lock);

	if (!cancel_one(&endpoint->rx, context))
		cancel_one(&endpoint->tx, context);
	return 0;
}

void wfi_cancel_receives(const struct wfi_peer *peer, int error)
{
	const struct wfi_endpoint *endpoint = peer->endpoint;

	for (size_t i = 0; i < endpoint->rx.operations_used; i++) {
		struct wfi_operation *operation = &endpoint->rx.operations[i];

		if (operation->flags != 0 &&
		    (operation->peer == peer || endpoint->is_connected_type))
			cancel(operation, error);
	}
}
