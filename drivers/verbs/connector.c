/* SPDX-License-Identifier: BSD-3-Clause */

/* The thread that does what may block: making links, mending lanes and freeing idle paths. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "verbs.h"

enum {
	/* Catches what had to wait for the device, or for a queue's next receive. */
	TEND_PERIOD_MS = 1000,
};

/* What goes unused from one sweep to the next is freed. */
#define SWEEP_PERIOD_NS (15000 * VERBS_MS_NS)

/* Give each address that packets wait for a path, as far as max_peers allows. */
static void add_paths(struct verbs_queue *queue)
{
	for (struct verbs_held *held = queue->held; held < queue->held + VERBS_HELD_PACKETS;
	     held++) {
		if (held->state != VERBS_HELD_WAITING ||
		    weft_verbs_path_find(queue, &held->to) != NULL)
			continue;

		struct verbs_path *path =
			queue->path_count < queue->device->max_peers ? malloc(sizeof(*path)) : NULL;

		if (path == NULL) {
			held->state = VERBS_HELD_FREE;
			continue;
		}
		*path = (struct verbs_path){.address = held->to, .used = true};
		LIST_INSERT_HEAD(weft_verbs_bucket(queue, &held->to), path, bucket_entry);
		queue->path_count++;
		weft_verbs_path_want(queue, path);
	}
}

static void retire_broken_inbound(struct verbs_queue *queue)
{
	struct verbs_link *next;

	for (struct verbs_link *link = LIST_FIRST(&queue->inbound); link != NULL; link = next) {
		next = LIST_NEXT(link, entry);
		if (link->lane->broken && !verbs_lane_has_lent(link->lane))
			weft_verbs_link_retire(link);
	}
}

static struct verbs_path *take_wanted(struct verbs_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	struct verbs_path *path = LIST_FIRST(&queue->wanted);

	if (path != NULL) {
		LIST_REMOVE(path, wanted_entry);
		path->wanted = false;
	}
	pthread_mutex_unlock(&queue->lock);
	return path;
}

/* An address handle must outlive the sends that name it, up to sent_until on the UD lane. */
static void free_retired(struct verbs_queue *queue, uint32_t completed)
{
	struct verbs_link *next;

	for (struct verbs_link *link = LIST_FIRST(&queue->retired); link != NULL; link = next) {
		next = LIST_NEXT(link, entry);
		if (!queue->device->datagrams || verbs_reached(completed, link->sent_until)) {
			LIST_REMOVE(link, entry);
			weft_verbs_link_free(link);
		}
	}
}

static void tend(struct verbs_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	weft_verbs_lane_reap(&queue->lane);
	if (queue->lane.broken)
		weft_verbs_lane_renew(&queue->lane);
	add_paths(queue);
	retire_broken_inbound(queue);
	queue->needs_tending = false;

	uint32_t completed = queue->lane.tx.completed;
	uint32_t at_most = queue->path_count;

	pthread_mutex_unlock(&queue->lock);

	free_retired(queue, completed);
	/* The engine can want paths again as fast as they are taken, and has then woken us again.
	 */
	for (struct verbs_path *path; at_most-- > 0 && (path = take_wanted(queue)) != NULL;)
		weft_verbs_link_start(queue, path);
}

static void sweep_path(struct verbs_queue *queue, struct verbs_path *path, bool closing)
{
	pthread_mutex_lock(&queue->lock);
	bool idle = closing || !(path->used || path->wanted);

	path->used = false;
	if (idle) {
		LIST_REMOVE(path, bucket_entry);
		queue->path_count--;
		if (path->link != NULL)
			weft_verbs_link_retire(path->link);
		for (struct verbs_held *held;
		     (held = weft_verbs_first_held(queue, &path->address)) != NULL;)
			held->state = VERBS_HELD_FREE;
	}
	pthread_mutex_unlock(&queue->lock);
	if (idle) {
		weft_verbs_link_free(path->attempt);
		free(path);
	}
}

static void sweep_paths(struct verbs_queue *queue, bool closing)
{
	for (size_t i = 0; i < sizeof(queue->buckets) / sizeof(queue->buckets[0]); i++) {
		struct verbs_path *next;

		for (struct verbs_path *path = LIST_FIRST(&queue->buckets[i]); path != NULL;
		     path = next) {
			next = LIST_NEXT(path, bucket_entry);
			sweep_path(queue, path, closing);
		}
	}
}

/* A host that lost power never closes its connections. A live one connects again. */
static void sweep_inbound(struct verbs_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	for (struct verbs_link *link = LIST_FIRST(&queue->inbound); link != NULL;
	     link = LIST_NEXT(link, entry)) {
		link->lane->broken |= !link->used;
		link->used = false;
	}
	pthread_mutex_unlock(&queue->lock);
}

static void handle_events(const struct verbs_device *device)
{
	struct rdma_cm_event *lent;

	for (unsigned i = 0; i < WEFT_MAX_BURST && rdma_get_cm_event(device->events, &lent) == 0;
	     i++) {
		/* Handling it may destroy its id, which waits for the acknowledgement. */
		struct rdma_cm_event event = *lent;

		rdma_ack_cm_event(lent);
		weft_verbs_link_event(device, &event);
	}
}

static void *run(void *argument)
{
	struct verbs_device *device = argument;
	uint64_t sweep_ns = verbs_now_ns() + SWEEP_PERIOD_NS;
	struct pollfd sources[] = {
		{.fd = device->events->fd, .events = POLLIN},
		{.fd = device->wake_fd, .events = POLLIN},
	};

	while (!atomic_load_explicit(&device->stopping, memory_order_relaxed)) {
		poll(sources, 2, TEND_PERIOD_MS);
		eventfd_read(device->wake_fd, &(eventfd_t){0});
		handle_events(device);

		bool sweeping = verbs_now_ns() >= sweep_ns;

		for (uint32_t i = 0; i < device->queue_count; i++) {
			if (sweeping) {
				sweep_paths(verbs_queue_at(device, i), false);
				sweep_inbound(verbs_queue_at(device, i));
			}
			tend(verbs_queue_at(device, i));
		}
		if (sweeping)
			sweep_ns = verbs_now_ns() + SWEEP_PERIOD_NS;
	}
	return NULL;
}

int weft_verbs_connector_start(struct verbs_device *device)
{
	device->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (device->wake_fd < 0 || fcntl(device->events->fd, F_SETFL, O_NONBLOCK) != 0)
		return weft_verbs_fail("make a descriptor");

	const int error = weft_thread_start(&device->connector, run, device, "weft-verbs");

	device->connector_running = error == 0;
	return error;
}

void weft_verbs_connector_stop(struct verbs_device *device)
{
	if (!device->connector_running)
		return;
	atomic_store_explicit(&device->stopping, true, memory_order_relaxed);
	eventfd_write(device->wake_fd, 1);
	pthread_join(device->connector, NULL);
	for (uint32_t i = 0; i < device->queue_count; i++) {
		struct verbs_queue *queue = verbs_queue_at(device, i);

		sweep_paths(queue, true);
		while (!LIST_EMPTY(&queue->inbound))
			weft_verbs_link_retire(LIST_FIRST(&queue->inbound));
		weft_verbs_lane_stop(&queue->lane);
		free_retired(queue, queue->lane.tx.completed);
	}
}
