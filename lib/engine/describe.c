/* SPDX-License-Identifier: BSD-3-Clause */

/* Completions in words. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "engine/engine.h"

enum {
	ADVICE_BYTES = 160,
	MAX_LISTED_PORTS = 4,
};

static const char *name_of(unsigned op)
{
	static const char *const names[] = {
		[WEFT_OP_SEND] = "send",
		[WEFT_OP_WRITE] = "write",
		[WEFT_OP_READ] = "read",
		[WEFT_OP_ATOMIC] = "atomic",
		[WEFT_OP_SEND_TAGGED] = "tagged send",
		[WEFT_OP_RECV_TAGGED] = "tagged receive",
		[WEFT_OP_RECV_CLAIMED] = "claimed receive",
		[WEFT_OP_PEEK] = "peek",
		[WEFT_OP_CLAIM] = "claim",
		[WEFT_EVENT_FULL] = "keeping a message",
		[WEFT_OP_INVALIDATE] = "invalidate",
		[WEFT_OP_RECV] = "receive",
		[WEFT_OP_RECV_MULTI] = "multi-message receive",
		[WEFT_EVENT_WRITTEN] = "write by the peer",
		[WEFT_EVENT_REQUEST] = "connect request",
		[WEFT_EVENT_CONNECTED] = "connect",
		[WEFT_EVENT_CLOSED] = "connection",
	};

	return op < WF_COUNT_OF(names) && names[op] != NULL ? names[op] : "unknown completion";
}

static const char *effect_of(const struct weft_completion *completion)
{
	if (completion->status == 0 || completion->op >= WEFT_OP_RECV)
		return "";
	return completion->flags & WEFT_MAYBE_EXECUTED ? " (it may have executed, in whole or part)"
						       : " (it was not executed)";
}

/* Engines that were left to choose their ports have no run of them. */
static void list_ports(const struct weft_context *ctx, char *text, size_t text_bytes)
{
	const uint32_t first = ctx->roster.ports[0];
	const uint32_t count = ctx->roster.count;
	uint32_t run = 1;

	while (run < count && ctx->roster.ports[run] == first + run)
		run++;
	snprintf(text, text_bytes, "port%s %" PRIu32, count > 1 ? "s" : "", first);
	if (run > 1 && run == count) {
		snprintf(text + strlen(text), text_bytes - strlen(text), " to %" PRIu32,
			 first + run - 1);
		return;
	}
	for (uint32_t i = 1; i < WF_MIN(count, MAX_LISTED_PORTS); i++)
		snprintf(text + strlen(text), text_bytes - strlen(text), ", %" PRIu32 "%s",
			 ctx->roster.ports[i],
			 i + 1 == MAX_LISTED_PORTS && count > MAX_LISTED_PORTS ? " and more" : "");
}

static void advise(const struct weft_context *ctx, uint32_t peer_port, char advice[ADVICE_BYTES])
{
	char own_ports[48];

	if (ctx->device->carrier != NULL) {
		snprintf(advice, ADVICE_BYTES, "; the network must pass %s", ctx->device->carrier);
		return;
	}
	list_ports(ctx, own_ports, sizeof(own_ports));
	snprintf(advice, ADVICE_BYTES,
		 "; a firewall must pass UDP port %" PRIu32
		 " and the next for each further engine there, and %s here",
		 peer_port, own_ports);
}

const char *weft_describe(const struct weft_context *ctx, const struct weft_completion *completion,
			  char *text, size_t text_bytes)
{
	const enum wf_cause cause = wf_completion_cause(completion);
	char peer[WEFT_ADDRESS_BYTES] = "";
	char advice[ADVICE_BYTES] = "";
	struct weft_address address;

	if (ctx != NULL && wf_completion_peer(completion, &address))
		ctx->device->driver->format(ctx->device, &address, peer, sizeof(peer));
	if (cause == WF_CAUSE_NO_ANSWER && peer[0] != '\0')
		advise(ctx, address.port, advice);
	snprintf(text, text_bytes, "%s%s%s%s: %s%s%s", name_of(completion->op),
		 peer[0] != '\0' ? " with " : "", peer, completion->status != 0 ? " failed" : "",
		 cause == WF_CAUSE_NONE && completion->op == WEFT_EVENT_CLOSED
			 ? "closed cleanly"
			 : wf_cause_text(cause),
		 effect_of(completion), advice);
	return text;
}
