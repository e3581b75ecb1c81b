/* SPDX-License-Identifier: BSD-3-Clause */

/* The life of a link, as librdmacm's events drive it. All of it runs on the connector. */
#include <errno.h>
#include <netinet/ip.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/ip_address.h"
#include "verbs.h"
#include "weft.h"

enum {
	/* The kernel sits out all of this when a neighbour answers before it starts to wait. */
	ADDRESS_TIMEOUT_MS = 100,
	ROUTE_TIMEOUT_MS = 2000,
	/* Twice what can be in flight, because a send's completion may lag its answer. */
	CREDIT_DEPTH = 2 * VERBS_RC_DEPTH / VERBS_CREDIT_PACKETS,
	MAX_RETRIES = 7,
	/* 4.096 us times 2 to this: 0.27 s. RoCE's default can be 2 s. */
	ACK_TIMEOUT_LOG2 = 16,
};

/* The kernel repeats a lost request only after 4 s, by when a peer counts as dead. */
#define FIRST_PATIENCE_NS (250 * VERBS_MS_NS)
#define MAX_PATIENCE_DOUBLINGS 4U

static struct verbs_link *new_link(struct verbs_queue *queue, struct verbs_path *path)
{
	struct verbs_link *link = malloc(sizeof(*link));

	if (link != NULL)
		*link = (struct verbs_link){
			.queue = queue,
			.path = path,
			.lane = queue->device->datagrams ? &queue->lane : &link->own_lane,
			.credit_until = VERBS_RC_DEPTH,
			.used = true,
		};
	return link;
}

void weft_verbs_link_free(struct verbs_link *link)
{
	if (link == NULL)
		return;
	if (link->target.ah != NULL)
		ibv_destroy_ah(link->target.ah);
	weft_verbs_lane_close(&link->own_lane);
	if (link->id != NULL)
		rdma_destroy_id(link->id);
	free(link);
}

void weft_verbs_link_retire(struct verbs_link *link)
{
	struct verbs_queue *queue = link->queue;

	if (link->path != NULL) {
		link->path->link = NULL;
		link->path = NULL;
	} else {
		queue->inbound_count--;
		queue->next_up = NULL;
	}
	if (!queue->device->datagrams) {
		/* Its successor's packets may overtake it, so it must read no more tails. */
		weft_verbs_lane_reclaim(link->lane, 0);
		link->lane->broken = true;
	}
	link->sent_until = link->lane->tx.posted;
	LIST_REMOVE(link, entry);
	LIST_INSERT_HEAD(&queue->retired, link, entry);
}

/* End an attempt. Its packets come back to the core if nobody has the port, else they are lost. */
static void fail_attempt(struct verbs_link *link, bool refused)
{
	struct verbs_queue *queue = link->queue;
	struct verbs_path *path = link->path;
	struct verbs_held *held;

	pthread_mutex_lock(&queue->lock);
	while ((held = weft_verbs_first_held(queue, &path->address)) != NULL)
		held->state = refused ? VERBS_HELD_BOUNCED : VERBS_HELD_FREE;
	if (refused) {
		weft_verbs_raise(queue);
		if (path->link != NULL)
			weft_verbs_link_retire(path->link);
	}
	pthread_mutex_unlock(&queue->lock);
	path->attempt = NULL;
	weft_verbs_link_free(link);
}

static int resolve_address(struct verbs_link *link)
{
	const struct verbs_device *device = link->queue->device;
	int family = weft_ip_family(device->base.address.host);
	struct weft_address any_port = device->base.address;
	uint8_t traffic_class = (uint8_t)(device->dscp << 2);
	union weft_sockaddr from;
	union weft_sockaddr to;

	if (rdma_create_id(device->events, &link->id, link, link->queue->listener->ps) != 0)
		return -1;
	if (traffic_class != 0 && rdma_set_option(link->id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS,
						  &traffic_class, sizeof(traffic_class)) != 0)
		return -1;
	/* The source address picks the GID, and of its types the kernel prefers RoCE v2. */
	any_port.port = 0;
	weft_ip_to_sockaddr(&any_port, family, &from);
	weft_ip_to_sockaddr(&link->path->address, family, &to);
	return rdma_resolve_addr(link->id, &from.any, &to.any, ADDRESS_TIMEOUT_MS);
}

void weft_verbs_link_start(struct verbs_queue *queue, struct verbs_path *path)
{
	uint64_t now_ns = verbs_now_ns();

	/* On iWARP, TCP repeats by itself, and giving up would block until the peer answers. */
	if (path->attempt != NULL &&
	    (now_ns < path->attempt_deadline_ns ||
	     queue->device->pd->context->device->transport_type == IBV_TRANSPORT_IWARP))
		return;
	path->abandoned = path->attempt == NULL ? 0 : path->abandoned + 1;
	path->attempt_deadline_ns =
		now_ns + (FIRST_PATIENCE_NS << MIN(path->abandoned, MAX_PATIENCE_DOUBLINGS));
	weft_verbs_link_free(path->attempt);
	path->attempt = new_link(queue, path);
	if (path->attempt != NULL && resolve_address(path->attempt) != 0)
		fail_attempt(path->attempt, false);
}

/* No call of the application's can return this failure, and a timeout would not name its cause. */
static int open_lane(struct verbs_link *link, const struct verbs_lane_shape *shape)
{
	struct verbs_device *device = link->queue->device;
	int error = weft_verbs_lane_open(link->lane, link->id, device->pd, shape);
	uint8_t ack_timeout = ACK_TIMEOUT_LOG2;

	/* Weft's own resends queue behind a loss that the NIC has yet to repair. */
	if (error == 0 && device->roce)
		rdma_set_option(link->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &ack_timeout,
				sizeof(ack_timeout));

	if (error != 0 && !device->has_warned) {
		weft_log(WEFT_LOG_ERROR, "a peer is left unconnected: %s", weft_last_error());
		device->has_warned = true;
	}
	return error;
}

/* Soft-iWARP makes its TCP connection inside this call, and so fails here, not by an event. */
static int connect_link(struct verbs_link *link)
{
	const struct verbs_device *device = link->queue->device;
	struct rdma_conn_param param = {.retry_count = MAX_RETRIES};
	struct verbs_lane_shape shape = {
		.tx_depth = VERBS_RC_DEPTH,
		.tx_packet_bytes = device->base.packet_bytes,
		.rx_depth = CREDIT_DEPTH,
	};

	if (link->id->verbs != device->pd->context)
		return -1;
	if (!device->datagrams && open_lane(link, &shape) != 0)
		return -1;
	return rdma_connect(link->id, &param) == 0 ? 0 : -errno;
}

static int make_target(struct verbs_link *link, const struct rdma_ud_param *answer)
{
	const struct verbs_device *device = link->queue->device;
	struct ibv_ah_attr route = answer->ah_attr;

	if (device->roce && IPTOS_ECN(route.grh.traffic_class) == IPTOS_ECN_NOT_ECT)
		route.grh.traffic_class |= IPTOS_ECN_ECT0;
	link->target = (struct verbs_target){
		.ah = ibv_create_ah(device->pd, &route),
		.qp_number = answer->qp_num,
		.qkey = answer->qkey,
	};
	rdma_destroy_id(link->id);
	link->id = NULL;
	return link->target.ah == NULL ? -1 : 0;
}

static int install(struct verbs_link *link, const struct rdma_cm_event *event)
{
	struct verbs_queue *queue = link->queue;
	struct verbs_path *path = link->path;

	if (queue->device->datagrams && make_target(link, &event->param.ud) != 0)
		return -1;
	path->attempt = NULL;
	pthread_mutex_lock(&queue->lock);
	if (path->link != NULL)
		weft_verbs_link_retire(path->link);
	if (path->wanted)
		LIST_REMOVE(path, wanted_entry);
	path->wanted = false;
	path->stale = false;
	path->link = link;
	LIST_INSERT_HEAD(&queue->outbound, link, entry);
	if (!queue->device->datagrams)
		weft_verbs_path_heard(path);
	weft_verbs_send_held(queue, path);
	pthread_mutex_unlock(&queue->lock);
	return 0;
}

static void advance_attempt(struct verbs_link *link, const struct rdma_cm_event *event)
{
	int error = -1;

	if (event->event == RDMA_CM_EVENT_ADDR_RESOLVED)
		error = rdma_resolve_route(link->id, ROUTE_TIMEOUT_MS);
	else if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED)
		error = connect_link(link);
	else if (event->event == RDMA_CM_EVENT_ESTABLISHED)
		error = install(link, event);
	/* InfiniBand's and RoCE's own refusals have a positive status; iWARP passes on TCP's. */
	if (error != 0)
		fail_attempt(link, event->status > 0 || event->status == -ECONNREFUSED ||
					   error == -ECONNREFUSED);
}

static void answer_lookup(struct verbs_queue *queue, struct rdma_cm_id *id)
{
	struct rdma_conn_param answer = {0};

	pthread_mutex_lock(&queue->lock);
	if (queue->lane.broken)
		weft_verbs_lane_renew(&queue->lane);
	if (!queue->lane.broken)
		answer.qp_num = queue->listener->qp->qp_num;
	pthread_mutex_unlock(&queue->lock);
	if (answer.qp_num != 0)
		rdma_accept(id, &answer);
	rdma_destroy_id(id);
}

static void accept_connection(struct verbs_queue *queue, struct rdma_cm_id *id)
{
	struct verbs_lane_shape shape = {
		.tx_depth = CREDIT_DEPTH,
		.rx_depth = VERBS_RC_DEPTH,
		.rx_packet_bytes = WEFT_MAX_PACKET_BYTES,
		.arrivals = queue->arrivals,
	};
	struct verbs_link *link =
		queue->inbound_count < queue->device->max_peers ? new_link(queue, NULL) : NULL;

	/* Destroying an id that was not accepted rejects it. */
	if (link == NULL) {
		rdma_destroy_id(id);
		return;
	}
	link->id = id;
	id->context = link;
	if (open_lane(link, &shape) != 0) {
		weft_verbs_link_free(link);
		return;
	}
	/* The queue must be able to see the lane before an arrival can wake it. */
	pthread_mutex_lock(&queue->lock);
	LIST_INSERT_HEAD(&queue->inbound, link, entry);
	queue->inbound_count++;
	pthread_mutex_unlock(&queue->lock);
	if (rdma_accept(id, &(struct rdma_conn_param){0}) == 0)
		return;
	pthread_mutex_lock(&queue->lock);
	weft_verbs_link_retire(link);
	pthread_mutex_unlock(&queue->lock);
}

/* An inbound link lasts until its queue has received all that arrived before the flush. */
static void end_connection(struct verbs_link *link)
{
	pthread_mutex_lock(&link->queue->lock);
	if (link->path != NULL)
		weft_verbs_link_retire(link);
	else if (!link->lane->broken)
		ibv_modify_qp(link->id->qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR},
			      IBV_QP_STATE);
	pthread_mutex_unlock(&link->queue->lock);
}

void weft_verbs_link_event(const struct verbs_device *device, const struct rdma_cm_event *event)
{
	struct verbs_link *link = event->id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		struct verbs_queue *queue = verbs_queue_at(device, 0);

		for (uint32_t i = 1; queue->listener != event->listen_id; i++)
			queue = verbs_queue_at(device, i);
		if (device->datagrams)
			answer_lookup(queue, event->id);
		else
			accept_connection(queue, event->id);
	} else if (link == NULL) {
		/* A listener's device or address is going away; its peers will time out. */
	} else if (link->path != NULL && link == link->path->attempt) {
		advance_attempt(link, event);
	} else if (event->event != RDMA_CM_EVENT_ESTABLISHED) {
		end_connection(link);
	}
}
