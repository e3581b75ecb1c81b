/* SPDX-License-Identifier: BSD-3-Clause */

/* The control calls on QPs: each checks its arguments, and takes the engine for a moment. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "engine/engine.h"

static int check_channel(const struct weft_channel *channel)
{
	return channel != NULL ? 0 : weft_fail(-EINVAL, "the channel is NULL");
}

static int check_qp(const struct weft_channel *channel, weft_qp qp)
{
	if (check_channel(channel) != 0)
		return -EINVAL;
	if (!wf_ledger_owns(&channel->ops.ledger, qp))
		return weft_fail(-EBADF, "%#" PRIx64 " is not a QP of this channel", qp);
	return 0;
}

static int read_attr(const struct weft_channel *channel, struct weft_qp_attr *attr,
		     const struct weft_qp_attr *given)
{
	if (wf_attr_read(&wf_sized_qp_attr, attr, given) != 0)
		return -EINVAL;
	if (attr->private_bytes > WEFT_MAX_PRIVATE_BYTES)
		return weft_fail(-EMSGSIZE, "%zu bytes of private data are more than %d",
				 attr->private_bytes, WEFT_MAX_PRIVATE_BYTES);
	if (attr->private_data == NULL && attr->private_bytes != 0)
		return weft_fail(-EINVAL, "the private data is NULL, but has a length");
	if (attr->shared_receives != 0 &&
	    !wf_ledger_owns(&channel->ops.ledger, attr->shared_receives))
		return weft_fail(-EINVAL, "shared_receives is not a queue of this channel");
	return 0;
}

/* Call an operation with the channel's engine and client in hand, and these arguments. */
#define CONTROL(channel, operation, ...) \
	wf_control_end(channel,          \
		       operation(wf_control_begin(channel), &(channel)->ops.client, __VA_ARGS__))

static int set_listening(struct weft_channel *channel, bool listening)
{
	if (check_channel(channel) != 0)
		return -EINVAL;
	wf_client_listen(wf_control_begin(channel), &channel->ops.client, listening);
	return wf_control_end(channel, 0);
}

int weft_listen(struct weft_channel *channel)
{
	return set_listening(channel, true);
}

void weft_listen_stop(struct weft_channel *channel)
{
	set_listening(channel, false);
}

/* A lookup can cost system calls, and programs connect to one address many times in a row. */
static int resolve(struct weft_channel *channel, const char *text)
{
	struct weft_device *device = channel->engine->ctx->device;
	struct wf_lookup *lookup = &channel->lookup;
	const uint64_t now_ns = wf_monotonic_ns();

	if (now_ns < lookup->expiry_ns && strcmp(text, lookup->text) == 0)
		return 0;
	*lookup = (struct wf_lookup){0};

	const int error = device->driver->resolve(device, text, &lookup->address);

	if (error == 0 &&
	    (size_t)snprintf(lookup->text, sizeof(lookup->text), "%s", text) < sizeof(lookup->text))
		lookup->expiry_ns = now_ns + 100 * WF_MS;
	return error;
}

int weft_connect(struct weft_channel *channel, const char *address, const struct weft_qp_attr *attr,
		 weft_qp *qp)
{
	struct weft_qp_attr filled;

	if (channel == NULL || address == NULL || qp == NULL)
		return weft_fail(-EINVAL,
				 "the channel, the address or the place for the QP is NULL");
	return read_attr(channel, &filled, attr)
		       ?: resolve(channel, address)
				  ?: CONTROL(channel, wf_connect, &channel->lookup.address, &filled, qp);
}

int weft_accept(struct weft_channel *channel, weft_qp qp, const struct weft_qp_attr *attr)
{
	struct weft_qp_attr filled;

	return check_qp(channel, qp)
		       ?: read_attr(channel, &filled, attr) ?: CONTROL(channel, wf_accept, qp, &filled);
}

int weft_reject(struct weft_channel *channel, weft_qp qp, const void *private_data,
		size_t private_bytes)
{
	const struct weft_qp_attr attr = {
		.struct_bytes = sizeof(attr),
		.private_data = private_data,
		.private_bytes = private_bytes,
	};
	struct weft_qp_attr filled;

	return check_qp(channel, qp)
		       ?: read_attr(channel, &filled, &attr) ?: CONTROL(channel, wf_reject, qp, &filled);
}

int weft_close(struct weft_channel *channel, weft_qp qp, uint32_t drain_ms)
{
	return check_qp(channel, qp) ?: CONTROL(channel, wf_close, qp, drain_ms * WF_MS);
}

int weft_resume(struct weft_channel *channel, weft_qp qp)
{
	return check_qp(channel, qp) ?: CONTROL(channel, wf_resume, qp);
}

int weft_cancel(struct weft_channel *channel, weft_qp qp, uint64_t id)
{
	return check_qp(channel, qp) ?: CONTROL(channel, wf_cancel, qp, id);
}

int weft_shared_receives_open(struct weft_channel *channel, void *context, weft_qp *queue)
{
	if (channel == NULL || queue == NULL)
		return weft_fail(-EINVAL, "the channel, or the place for the queue, is NULL");
	return CONTROL(channel, wf_shared_open, context, queue);
}

int weft_qp_query(struct weft_channel *channel, weft_qp qp, struct weft_qp_info *info)
{
	const int error = wf_info_check(&wf_sized_qp_info, info) ?: check_qp(channel, qp);

	if (error != 0)
		return error;

	const struct weft_device *device = channel->engine->ctx->device;
	const struct wf_flow *flow =
		wf_flow_of_handle(wf_control_begin(channel), &channel->ops.client, qp);

	if (flow == NULL)
		return wf_control_end(channel, weft_fail(-EBADF, "the QP has no peer"));

	struct weft_qp_info own = {
		.packet_bytes = flow->packet_bytes,
		.round_trip_ns = flow->round_trip_ns,
		.window_bytes = wf_flow_window_bytes(flow),
		.checksummed = flow->checksummed && channel->engine->ctx->handshaker == NULL,
		.encrypted = channel->engine->ctx->handshaker != NULL,
	};

	device->driver->format(device, &flow->address, own.peer, sizeof(own.peer));
	wf_info_write(&wf_sized_qp_info, info, &own);
	return wf_control_end(channel, 0);
}
