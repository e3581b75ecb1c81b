/* SPDX-License-Identifier: BSD-3-Clause */

/* Letting clients in, and freeing what they held however they leave. */
#include "guest.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	/* A guest's small allocations, rounded up to pages. */
	GUEST_OVERHEAD_BYTES = 16 * 1024,
	FEWEST_RECEIVES = 2,
};

/* Too few receives only slow a client down, so half are kept back to serve thousands more. */
static uint32_t fair_receives(const struct lobby *lobby)
{
	uint32_t plenty = LOBBY_RECEIVES / 2;

	return FEWEST_RECEIVES + (lobby->receives < plenty ? (plenty - lobby->receives) / 8 : 0);
}

static void destroy(struct lobby *lobby, struct guest *guest)
{
	LIST_REMOVE(guest, link);
	lobby->receives -= guest->inbox.receives;
	inbox_free(&guest->inbox);
	session_leave(lobby->sessions, guest->session, guest->charged_bytes, guest->outcome);
	free(guest->backlog);
	free(guest);
}

/* The buffers are Weft's until the queue's last event, which is what frees the guest. */
static void dismiss_if_empty(struct lobby *lobby, struct guest *guest)
{
	if (guest->qps != 0)
		return;
	guest->backlog_count = 0;
	if (guest->inbox.receive.qp == 0)
		destroy(lobby, guest);
	else
		weft_close(lobby->channel, guest->inbox.receive.qp, 0);
}

static const char *create(struct lobby *lobby, const struct workload *work, weft_qp qp,
			  struct guest **created)
{
	bool messages = workload_has(work, OP_RPC) || workload_has(work, OP_SEND);
	struct weft_qp_info info = {.struct_bytes = sizeof(info)};
	struct guest *guest = calloc(1, sizeof(*guest));

	if (guest == NULL)
		return "the server is out of memory";
	weft_qp_query(lobby->channel, qp, &info);
	inbox_plan(&guest->inbox, work, work->size_bytes, messages ? work->depth : 0,
		   fair_receives(lobby), work->tagged);
	guest->charged_bytes = GUEST_OVERHEAD_BYTES + guest->inbox.memory_bytes +
			       work->depth * sizeof(*guest->backlog);

	const char *refusal = session_join(lobby->sessions, work, info.peer, guest->charged_bytes,
					   &guest->session);

	if (refusal != NULL) {
		free(guest);
		return refusal;
	}
	LIST_INSERT_HEAD(&lobby->guests, guest, link);
	lobby->receives += guest->inbox.receives;
	snprintf(guest->outcome, sizeof(guest->outcome), OUTCOME_DONE);
	guest->reply = work->op == OP_RPC ? guest->session->memory : NULL;
	guest->size_bytes = work->size_bytes;
	guest->slotted = workload_is_slotted(work);
	guest->backlog = calloc(work->depth, sizeof(*guest->backlog));
	if (guest->backlog == NULL || lobby->receives > LOBBY_RECEIVES ||
	    inbox_open(&guest->inbox, lobby->channel, guest) != 0) {
		snprintf(guest->outcome, sizeof(guest->outcome), "refused");
		dismiss_if_empty(lobby, guest);
		return "the server is out of memory or receives";
	}
	*created = guest;
	return NULL;
}

static const char *find_or_create(struct lobby *lobby, const struct weft_completion *request,
				  struct guest **found)
{
	struct workload work;
	const char *refusal = hello_decode(&work, request->buffer, request->length_bytes);

	if (refusal != NULL)
		return refusal;
	for (struct guest *guest = LIST_FIRST(&lobby->guests); guest != NULL;
	     guest = LIST_NEXT(guest, link)) {
		if (guest->qps != 0 &&
		    memcmp(guest->session->hello, request->buffer, HELLO_BYTES) == 0) {
			*found = guest;
			return NULL;
		}
	}
	return create(lobby, &work, request->qp, found);
}

void lobby_admit(struct lobby *lobby, const struct weft_completion *request)
{
	struct guest *guest = NULL;
	const char *refusal = find_or_create(lobby, request, &guest);

	if (refusal != NULL) {
		weft_reject(lobby->channel, request->qp, refusal, strlen(refusal));
		return;
	}

	uint64_t key = htole64(guest->session->key);
	const struct weft_qp_attr attr = {
		.struct_bytes = sizeof(attr),
		.context = guest,
		.shared_receives = guest->inbox.receive.qp,
		.private_data = &key,
		.private_bytes = sizeof(key),
	};

	if (weft_accept(lobby->channel, request->qp, &attr) == 0)
		guest->qps++;
	dismiss_if_empty(lobby, guest);
}

void lobby_closed(struct lobby *lobby, const struct weft_completion *event)
{
	struct guest *guest = event->context;

	if (guest == NULL)
		return;
	if (event->qp == guest->inbox.receive.qp) {
		destroy(lobby, guest);
		return;
	}
	if (--guest->qps == 0 && event->status != 0)
		weft_describe(lobby->sessions->ctx, event, guest->outcome, sizeof(guest->outcome));
	dismiss_if_empty(lobby, guest);
}

void lobby_close(struct lobby *lobby)
{
	struct guest *next;

	weft_channel_close(lobby->channel);
	for (struct guest *guest = LIST_FIRST(&lobby->guests); guest != NULL; guest = next) {
		next = LIST_NEXT(guest, link);
		if (guest->qps != 0)
			snprintf(guest->outcome, sizeof(guest->outcome), "cut short");
		destroy(lobby, guest);
	}
}
