/* SPDX-License-Identifier: BSD-3-Clause */

/* The data path: receiving and sending bursts on a queue. */
#include <endian.h>
#include <netinet/ip.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "common/ip_address.h"
#include "verbs.h"

/* "Weft": tells our messages from those of a program whose peer once had this QP number. */
#define MAGIC UINT32_C(0x74666557)

/*
 * A completion event costs an interrupt and a system call. While packets keep coming the last
 * event stays unread, so the descriptor stays readable and no further one is raised.
 */
#define QUIET_BEFORE_REARM_NS UINT64_C(100000)

#define RECLAIM_PATIENCE_NS (20 * VERBS_MS_NS)

/* Packets being gathered for the core. */
struct burst {
	struct weft_rx_packet *packets;
	unsigned count;
	unsigned max;
};

static struct verbs_header make_header(const uint8_t from_host[16], uint32_t from_port,
				       uint32_t to_port)
{
	struct verbs_header header = {
		.from_port = htole16((uint16_t)from_port),
		.to_port = htole16((uint16_t)to_port),
		.magic = htole32(MAGIC),
	};

	memcpy(header.from_host, from_host, sizeof(header.from_host));
	return header;
}

static void read_sender(const struct verbs_queue *queue, const struct verbs_header *header,
			struct weft_address *address)
{
	*address = (struct weft_address){.port = le16toh(header->from_port)};
	memcpy(address->host, header->from_host, sizeof(address->host));
	if (weft_ip_is_link_local(address->host))
		address->scope = queue->device->base.address.scope;
}

void weft_verbs_source(struct weft_queue *base, const struct weft_rx_packet *packet,
		       struct weft_address *address)
{
	read_sender((struct verbs_queue *)base, (struct verbs_header *)packet->data - 1, address);
}

/* On RoCE v2 the 40 bytes are an IPv6 header, or end with an IPv4 one. */
static bool is_congested(const struct verbs_device *device, const uint8_t *grh)
{
	if (grh == NULL || !device->roce)
		return false;
	if (weft_ip_is_v4(device->base.address.host)) {
		const uint8_t *ip = grh + sizeof(struct ibv_grh) - sizeof(struct iphdr);

		return ip[offsetof(struct iphdr, protocol)] == IPPROTO_UDP &&
		       IPTOS_ECN(ip[offsetof(struct iphdr, tos)]) == IPTOS_ECN_CE;
	}
	return grh[offsetof(struct ibv_grh, next_hdr)] == IPPROTO_UDP &&
	       IPTOS_ECN(grh[1] >> 4) == IPTOS_ECN_CE;
}

static void note_sender(struct verbs_queue *queue, const struct verbs_message *message)
{
	struct weft_address sender;

	read_sender(queue, message->header, &sender);

	struct verbs_path *path = weft_verbs_path_find(queue, &sender);

	if (path == NULL || path->link == NULL)
		return;
	path->stale = path->link->target.qp_number != message->from_qp;
	if (!path->stale)
		weft_verbs_path_heard(path);
}

static void receive_from(struct verbs_queue *queue, struct verbs_lane *lane, struct burst *burst)
{
	struct verbs_message messages[WEFT_MAX_BURST];
	unsigned count = weft_verbs_lane_receive(lane, messages, burst->max - burst->count);

	for (const struct verbs_message *message = messages; count-- > 0; message++) {
		if (le32toh(message->header->magic) != MAGIC ||
		    le16toh(message->header->to_port) != queue->base.port)
			continue;
		if (queue->device->datagrams)
			note_sender(queue, message);
		burst->packets[burst->count++] = (struct weft_rx_packet){
			.data = (uint8_t *)(message->header + 1),
			.length_bytes = (uint16_t)message->packet_bytes,
			.flags = is_congested(queue->device, message->network_header)
					 ? WEFT_PACKET_CONGESTED
					 : 0,
		};
	}
	if (lane->broken)
		weft_verbs_ask_tending(queue);
}

/* A credit message says all that it has to by arriving. */
static void return_credits(struct verbs_link *link)
{
	struct verbs_chain chain;

	verbs_chain_start(&chain);
	while (verbs_reached(link->lane->rx.posted, link->credit_until + VERBS_CREDIT_PACKETS) &&
	       weft_verbs_chain_add(&chain, link->lane, &link->target, &(struct verbs_header){0},
				    &(struct weft_tx_packet){0}))
		link->credit_until += VERBS_CREDIT_PACKETS;
	weft_verbs_chain_post(&chain);
}

static void take_back_packets(struct verbs_queue *queue)
{
	if (queue->device->datagrams)
		weft_verbs_lane_refill(&queue->lane);
	for (struct verbs_link *link = LIST_FIRST(&queue->inbound); link != NULL;
	     link = LIST_NEXT(link, entry)) {
		link->used |= verbs_lane_has_lent(link->lane);
		weft_verbs_lane_refill(link->lane);
		return_credits(link);
	}
}

void weft_verbs_raise(struct verbs_queue *queue)
{
	eventfd_write(queue->raise_fd, 1);
	queue->raised = true;
}

static void receive_bounces(struct verbs_queue *queue, struct burst *burst)
{
	queue->raised = false;
	for (struct verbs_held *held = queue->held; held < queue->held + VERBS_HELD_PACKETS;
	     held++) {
		if (held->state == VERBS_HELD_LENT)
			held->state = VERBS_HELD_FREE;
		if (held->state != VERBS_HELD_BOUNCED)
			continue;
		queue->raised = true;
		if (burst->count == burst->max)
			continue;
		held->state = VERBS_HELD_LENT;
		held->header = make_header(held->to.host, held->to.port, queue->base.port);
		burst->packets[burst->count++] = (struct weft_rx_packet){
			.data = held->data,
			.length_bytes = held->length_bytes,
			.flags = WEFT_PACKET_BOUNCED,
		};
	}
	if (!queue->raised)
		eventfd_read(queue->raise_fd, &(eventfd_t){0});
}

/* Connections take turns at being first, so that a busy one starves none. */
static void receive_arrivals(struct verbs_queue *queue, struct burst *burst)
{
	if (queue->device->datagrams && burst->count < burst->max)
		receive_from(queue, &queue->lane, burst);
	for (uint32_t i = 0; i < queue->inbound_count && burst->count < burst->max; i++) {
		struct verbs_link *link =
			queue->next_up != NULL ? queue->next_up : LIST_FIRST(&queue->inbound);

		queue->next_up = LIST_NEXT(link, entry);
		receive_from(queue, link->lane, burst);
	}
}

/* Every CQ is either armed or has an event in the channel. Returns whether there was one. */
static bool rearm(struct verbs_queue *queue)
{
	struct ibv_cq *cq;
	void *lane;
	bool any = false;

	while (ibv_get_cq_event(queue->arrivals, &cq, &lane) == 0) {
		/* The connector may be destroying a broken lane's CQ, which waits for the ack. */
		if (queue->device->datagrams || !((const struct verbs_lane *)lane)->broken)
			ibv_req_notify_cq(cq, 0);
		ibv_ack_cq_events(cq, 1);
		any = true;
	}
	return any;
}

unsigned weft_verbs_receive(struct weft_queue *base, struct weft_rx_packet *packets, unsigned max,
			    uint64_t now_ns)
{
	struct verbs_queue *queue = (struct verbs_queue *)base;
	struct burst burst = {.packets = packets, .max = MIN(max, WEFT_MAX_BURST)};

	if (pthread_mutex_trylock(&queue->lock) != 0)
		return 0;
	take_back_packets(queue);
	if (queue->raised)
		receive_bounces(queue, &burst);
	receive_arrivals(queue, &burst);
	if (burst.count > 0) {
		queue->rearm_ns = now_ns + QUIET_BEFORE_REARM_NS;
	} else if (now_ns >= queue->rearm_ns) {
		queue->rearm_ns = now_ns + QUIET_BEFORE_REARM_NS;
		/* What arrived just before a CQ was armed raises no event. */
		if (rearm(queue)) {
			receive_arrivals(queue, &burst);
			if (burst.count == burst.max)
				weft_verbs_raise(queue);
		}
	}
	pthread_mutex_unlock(&queue->lock);
	return burst.count;
}

static bool has_credit(struct verbs_link *link)
{
	struct verbs_message credits[VERBS_RC_DEPTH / VERBS_CREDIT_PACKETS];

	if (link->lane->tx.posted != link->credit_until)
		return true;

	unsigned count =
		weft_verbs_lane_receive(link->lane, credits, sizeof(credits) / sizeof(*credits));

	weft_verbs_lane_refill(link->lane);
	link->credit_until += count * VERBS_CREDIT_PACKETS;
	if (count > 0)
		weft_verbs_path_heard(link->path);
	return count > 0;
}

static bool add_packet(struct verbs_queue *queue, struct verbs_chain *chain,
		       struct verbs_link *link, const struct weft_tx_packet *packet)
{
	struct verbs_header header =
		make_header(queue->device->base.address.host, queue->base.port, packet->to->port);

	return weft_verbs_chain_add(chain, link->lane, &link->target, &header, packet);
}

/* Returns false only for the full UD lane. One slow RC peer must not hold up the others. */
static bool send_packet(struct verbs_queue *queue, struct verbs_chain *chain,
			const struct weft_tx_packet *packet, uint64_t now_ns)
{
	struct verbs_path *path = weft_verbs_path_find(queue, packet->to);

	if (path == NULL) {
		weft_verbs_hold(queue, packet);
		return true;
	}
	path->used = true;
	if (path->link == NULL || path->stale || path->link->lane->broken) {
		weft_verbs_hold(queue, packet);
		weft_verbs_path_want(queue, path);
	} else if (queue->device->datagrams) {
		if (!add_packet(queue, chain, path->link, packet))
			return false;
		weft_verbs_path_expect(queue, path, now_ns);
	} else if (!has_credit(path->link) || !add_packet(queue, chain, path->link, packet)) {
		weft_verbs_path_expect(queue, path, now_ns);
	}
	return true;
}

unsigned weft_verbs_send(struct weft_queue *base, const struct weft_tx_packet *packets,
			 unsigned count, uint64_t now_ns)
{
	struct verbs_queue *queue = (struct verbs_queue *)base;
	struct verbs_chain chain;
	unsigned taken = 0;

	if (pthread_mutex_trylock(&queue->lock) != 0)
		return 0;
	verbs_chain_start(&chain);
	while (taken < count && send_packet(queue, &chain, &packets[taken], now_ns))
		taken++;
	weft_verbs_chain_post(&chain);
	pthread_mutex_unlock(&queue->lock);
	return taken;
}

void weft_verbs_send_held(struct verbs_queue *queue, const struct verbs_path *path)
{
	struct verbs_chain chain;
	struct verbs_held *held;

	_Static_assert(VERBS_HELD_PACKETS <= VERBS_RC_DEPTH, "a new link has credit for them all");
	verbs_chain_start(&chain);
	while ((held = weft_verbs_first_held(queue, &path->address)) != NULL) {
		struct weft_tx_packet packet = {
			.to = &held->to,
			.data = held->data,
			.data_bytes = held->length_bytes,
		};

		add_packet(queue, &chain, path->link, &packet);
		held->state = VERBS_HELD_FREE;
	}
	weft_verbs_chain_post(&chain);
}

void weft_verbs_reclaim(struct weft_queue *base)
{
	struct verbs_queue *queue = (struct verbs_queue *)base;
	uint64_t deadline_ns = verbs_now_ns() + RECLAIM_PATIENCE_NS;

	pthread_mutex_lock(&queue->lock);
	if (queue->device->datagrams)
		weft_verbs_lane_reclaim(&queue->lane, deadline_ns);
	else
		for (struct verbs_link *link = LIST_FIRST(&queue->outbound); link != NULL;
		     link = LIST_NEXT(link, entry))
			weft_verbs_lane_reclaim(link->lane, deadline_ns);
	pthread_mutex_unlock(&queue->lock);
}
