/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Tagged messages. A short one travels whole, and is stored if no receive matches it. A long one
 * is only announced: its sender parks it until the receiver pulls it, and ends it when the
 * receiver says that it has landed. All of this belongs to the channel's engine.
 */
#ifndef WF_TAGS_H
#define WF_TAGS_H

#include "base/index.h"
#include "ops/qp.h"
#include "wire/record.h"

enum {
	/* Ways of matching that are indexed at one time. Any further ones are searched. */
	WF_PATTERNS = 8,
	WF_CHUNK_BYTES = 1016,
	WF_BRIEF_BYTES = 64,
};

/* What matching looks at, and what a completion reports. */
struct wf_envelope {
	const struct wf_busy *queue;
	uint64_t tag;
	void *context; /* Of the QP that it came on, which may since have closed. */
	weft_qp qp;
	uint64_t immediate;
	uint32_t bytes;
	uint32_t flags;
};

struct wf_chunk {
	struct wf_chunk *next;
	uint8_t bytes[WF_CHUNK_BYTES];
};

enum wf_stored_state {
	WF_STORED_FREE,
	WF_STORED_ARRIVING,
	WF_STORED_WAITING, /* In the index. */
	WF_STORED_CLAIMED,
};

/* A message that no receive has taken. */
struct wf_stored {
	struct wf_link in_channel; /* In order of arrival, while it waits. */
	struct wf_link in_queue;   /* Once it has arrived. */
	struct wf_link in_source;  /* While it has a source. */
	struct wf_envelope envelope;
	struct wf_busy *queue;
	struct wf_busy *source; /* Of an announced one, until that QP ends. */
	uint32_t cookie;        /* What its sender calls an announced one. */
	uint8_t state;
	uint8_t generation;
	uint8_t cause; /* Why a claimed one can be pulled no longer. */
	struct wf_chunk *chunks;
	struct wf_chunk *filling;
	uint8_t brief[WF_BRIEF_BYTES]; /* The payload, if it fits. */
	struct wf_index_link links[WF_PATTERNS];
};

enum wf_parked_state {
	WF_PARKED_FREE,
	WF_PARKED_WAITING,
	WF_PARKED_PUSHING,
	WF_PARKED_PUSHED,
	WF_PARKED_LANDED,
};

/* An announced send. Its work entry stays in the QP's order only until the announcement ends. */
struct wf_parked {
	struct wf_link link; /* In its QP's parked list; once pulled, in its pushing list. */
	struct wf_stream stream;
	struct wf_busy *busy;
	uint64_t seq; /* The segment with its last byte. */
	uint8_t state;
	uint8_t cause; /* It will fail, however it turns out. */
	bool has_work;
	struct weft_request request;
	union wf_captured captured;
};

/* A way of matching: which bits of the tag don't count, and whether the source does. */
struct wf_pattern {
	uint64_t ignore;
	uint64_t last_use; /* 0 if the slot has never been used. */
	uint32_t receives; /* Posted with it. */
	bool by_source;
};

/* A posted receive's place in the index. */
struct wf_posted {
	struct wf_index_link link;
	uint32_t pattern; /* WF_PATTERNS if it has none. */
};

struct wf_tags {
	struct wf_pattern patterns[WF_PATTERNS];
	uint32_t pattern_count;
	uint32_t patternless; /* Posted receives. */
	uint64_t serial;
	uint64_t salt[2];
	struct wf_work *works;
	struct wf_posted *posted; /* One for each of those. */
	size_t posted_bytes;
	struct wf_index posted_index;
	struct wf_index stored_index;
	struct wf_list waiting;
	struct wf_pool stored_pool;
	struct wf_pool chunk_pool;
	struct wf_pool parked_pool;
	bool said_full;
};

/* match.c */

/* Returns NULL if there is no address space. The client's works must have been made. */
struct wf_tags *wf_tags_create(const struct wf_client *client, const struct weft_channel_attr *attr,
			       const struct wf_secret *secret);
void wf_tags_destroy(struct wf_tags *tags);
void wf_match_post(struct wf_busy *queue, struct wf_work *receive);
void wf_match_unpost(struct wf_busy *queue, const struct wf_work *receive);
void wf_match_store(struct wf_tags *tags, struct wf_stored *stored);
void wf_match_unstore(struct wf_tags *tags, struct wf_stored *stored);
/* The oldest posted receive that takes a message, or NULL. */
struct wf_work *wf_match_receive(const struct wf_envelope *envelope);
/* The oldest waiting message that a receive, or a peek, takes; or NULL. */
struct wf_stored *wf_match_message(struct wf_tags *tags, const struct wf_work *receive);

/* tag_store.c */

/* Room for a message, with this much payload; or NULL, with what ran out. */
struct wf_stored *wf_stored_create(struct wf_tags *tags, struct wf_busy *queue,
				   const struct wf_envelope *envelope, uint32_t payload_bytes,
				   enum wf_cause *cause);
void wf_stored_write(struct wf_stored *stored, uint32_t offset, const uint8_t *from,
		     uint32_t bytes);
void wf_stored_read(const struct wf_stored *stored, const struct weft_request *to, uint32_t bytes);
/* Take it out of all its lists, and free it. The caller then settles the QPs that it was on. */
void wf_stored_free(struct wf_tags *tags, struct wf_stored *stored);
/* Let a QP or a queue give back its busy state, if no tagged message needs it. */
void wf_tags_settle(struct wf_node *node, const struct wf_qp *qp);

/* tag_receive.c: those that return bool return false if the peer has broken the protocol. */

/* A receive, a peek or a claim, in a work entry of its queue's. */
void wf_tagged_post(struct wf_node *node, struct wf_busy *queue, struct wf_work *receive,
		    unsigned op);
/* Land the QP's whole messages from `at` on, while receives match. Returns where it stopped. */
const uint8_t *wf_land_tagged(struct wf_node *node, struct wf_qp *qp, const uint8_t *at,
			      const uint8_t *end);
bool wf_tagged_arrive(struct wf_node *node, struct wf_qp *qp, const struct wf_record *record,
		      const struct wf_options *options);
/* A message that has been stored record by record is whole. */
void wf_tagged_arrived(struct wf_node *node, struct wf_stored *stored);
bool wf_on_push(struct wf_node *node, struct wf_qp *qp, const struct wf_record *record);
/* Write the next record that WF_QP_OWES_PULL stands for. There is room. */
void wf_pull_emit(struct wf_node *node, struct wf_traffic *traffic, struct wf_qp *qp);
/* As weft_cancel(). */
int wf_tagged_cancel(struct wf_node *node, struct wf_busy *queue, uint64_t id);
/* End what a QP was receiving, and what waits in its own queue. */
void wf_tagged_receives_end(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause);

/* tag_send.c */

/* Write a tagged send's announcement. Returns false if the flow has no room. */
bool wf_announce(struct wf_node *node, struct wf_peer *peer, struct wf_work *work);
/* An announced send's work entry is ending. Returns true if the send goes on without it. */
bool wf_parked_outlives(struct wf_node *node, const struct wf_work *work);
bool wf_on_pull(struct wf_node *node, struct wf_peer *peer, struct wf_qp *qp,
		const struct wf_record *record);
/* Write a stream's next record, for which there is room. Returns its bytes of payload. */
uint32_t wf_push_emit(struct wf_node *node, struct wf_traffic *traffic, const struct wf_qp *qp,
		      struct wf_stream *stream);
bool wf_on_pulled(struct wf_node *node, const struct wf_peer *peer, struct wf_qp *qp,
		  const struct wf_record *record);
bool wf_parked_has(const struct wf_busy *busy, uint64_t id);
/* Fail a QP's parked sends, once its requests and streams have ended. True if one may yet land. */
bool wf_parked_end(struct wf_node *node, struct wf_qp *qp, enum wf_cause cause);

/* How much of its message a receive that is being pulled takes. */
static inline uint32_t wf_pull_bytes(const struct wf_work *receive)
{
	return (uint32_t)WF_MIN(receive->seq, receive->request.length_bytes);
}

#endif
