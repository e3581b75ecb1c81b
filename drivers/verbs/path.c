/* SPDX-License-Identifier: BSD-3-Clause */

/* A queue's cache of paths, when to doubt one, and the packets that wait for one. */
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "verbs.h"

/*
 * A peer that restarts gets a new QP, and what goes to its old one vanishes, so silence is the
 * only sign. Looking up again costs UD nothing but a query, while RC loses what is in flight.
 */
#define FIRST_UD_SILENCE_NS (10 * VERBS_MS_NS)
#define LONGEST_SILENCE_NS (1000 * VERBS_MS_NS)

static bool same_peer(const struct weft_address *a, const struct weft_address *b)
{
	return a->port == b->port && memcmp(a->host, b->host, sizeof(a->host)) == 0;
}

struct verbs_paths *weft_verbs_bucket(struct verbs_queue *queue, const struct weft_address *address)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
	uint32_t words[4];
	uint64_t hash = address->port;

	memcpy(words, address->host, sizeof(words));
	for (size_t i = 0; i < 4; i++)
		hash = (hash + words[i]) * golden_ratio;
	return &queue->buckets[hash >> (64 - VERBS_PATH_BUCKET_BITS)];
}

struct verbs_path *weft_verbs_path_find(struct verbs_queue *queue,
					const struct weft_address *address)
{
	struct verbs_path *path = LIST_FIRST(weft_verbs_bucket(queue, address));

	while (path != NULL && !same_peer(&path->address, address))
		path = LIST_NEXT(path, bucket_entry);
	return path;
}

void weft_verbs_ask_tending(struct verbs_queue *queue)
{
	if (!queue->needs_tending)
		eventfd_write(queue->device->wake_fd, 1);
	queue->needs_tending = true;
}

void weft_verbs_path_want(struct verbs_queue *queue, struct verbs_path *path)
{
	if (!path->wanted)
		LIST_INSERT_HEAD(&queue->wanted, path, wanted_entry);
	path->wanted = true;
	weft_verbs_ask_tending(queue);
}

void weft_verbs_path_expect(struct verbs_queue *queue, struct verbs_path *path, uint64_t now_ns)
{
	/* The first may be an acknowledgement, which gets no answer. */
	if (!path->unanswered) {
		path->unanswered = true;
	} else if (path->doubt_ns == 0) {
		path->silence_ns =
			queue->device->datagrams ? FIRST_UD_SILENCE_NS : LONGEST_SILENCE_NS;
		path->doubt_ns = now_ns + path->silence_ns;
	} else if (now_ns >= path->doubt_ns) {
		path->silence_ns = MIN(2 * path->silence_ns, LONGEST_SILENCE_NS);
		path->doubt_ns = now_ns + path->silence_ns;
		weft_verbs_path_want(queue, path);
	}
}

void weft_verbs_path_heard(struct verbs_path *path)
{
	path->unanswered = false;
	path->doubt_ns = 0;
}

void weft_verbs_hold(struct verbs_queue *queue, const struct weft_tx_packet *packet)
{
	struct verbs_held *held = &queue->held[queue->held_next];

	if (held->state == VERBS_HELD_LENT)
		return;
	queue->held_next = (queue->held_next + 1) % VERBS_HELD_PACKETS;
	held->to = *packet->to;
	held->state = VERBS_HELD_WAITING;
	held->length_bytes = packet->data_bytes + packet->tail_bytes;
	if (packet->data_bytes > 0)
		memcpy(held->data, packet->data, packet->data_bytes);
	if (packet->tail_bytes > 0)
		memcpy(held->data + packet->data_bytes, packet->tail, packet->tail_bytes);
	weft_verbs_ask_tending(queue);
}

struct verbs_held *weft_verbs_first_held(struct verbs_queue *queue,
					 const struct weft_address *address)
{
	for (unsigned i = 0; i < VERBS_HELD_PACKETS; i++) {
		struct verbs_held *held = &queue->held[(queue->held_next + i) % VERBS_HELD_PACKETS];

		if (held->state == VERBS_HELD_WAITING && same_peer(&held->to, address))
			return held;
	}
	return NULL;
}
