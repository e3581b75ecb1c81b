/* SPDX-License-Identifier: BSD-3-Clause */

/* A guest is one session's presence on one of the server's engines. */
#ifndef PERF_GUEST_H
#define PERF_GUEST_H

#include "inbox.h"
#include "process.h"
#include "session.h"

enum {
	LOBBY_RECEIVES = 8192
};

/* The context of all its QPs, which need no state of their own. Its channel's thread owns it. */
struct guest {
	const uint8_t *reply; /* Of unchecked requests; NULL if they get none. */
	uint32_t size_bytes;
	bool slotted;
	struct inbox inbox;
	/* Replies that the channel had no room for: a ring of the client's depth. */
	struct weft_request *backlog;
	uint32_t backlog_first;
	uint32_t backlog_count;
	uint32_t qps;
	struct session *session;
	size_t charged_bytes;
	LIST_ENTRY(guest) link;
	char outcome[MESSAGE_BYTES / 2];
};

/* The guests of one channel. Its thread owns it. */
struct lobby {
	struct weft_channel *channel;
	struct sessions *sessions;
	uint32_t receives; /* In all of its guests' inboxes. */
	LIST_HEAD(guest_list, guest) guests;
};

/* Accept or reject a WEFT_EVENT_REQUEST. */
void lobby_admit(struct lobby *lobby, const struct weft_completion *request);

/* Handle a WEFT_EVENT_CLOSED. A guest goes with its last QP. */
void lobby_closed(struct lobby *lobby, const struct weft_completion *event);

/* Close the channel, and free every guest. */
void lobby_close(struct lobby *lobby);

#endif
