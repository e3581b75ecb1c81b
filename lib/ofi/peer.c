/* SPDX-License-Identifier: BSD-3-Clause */

/* An endpoint's peers: made on first use, connected on the first request and after each death. */
#include <search.h>

#include "provider.h"

enum {
	EVICTION_TRIES = 64,
	/* For injected messages, whose senders were told nothing, to arrive before a close. */
	DRAIN_MS = 5000,
};

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(union wfi_address));
}

static struct wfi_peer *find(const struct wfi_endpoint *endpoint, const union wfi_address *address)
{
	struct wfi_peer *const *node = tfind(address, &endpoint->peer_tree, compare);

	return node != NULL ? *node : NULL;
}

/* Take a peer that has no QP and is not in the vector out of the tree, if one is soon found. */
static struct wfi_peer *evict(struct wfi_endpoint *endpoint)
{
	for (int i = 0; i < EVICTION_TRIES; i++) {
		struct wfi_peer *peer = TAILQ_FIRST(&endpoint->peers);

		TAILQ_REMOVE(&endpoint->peers, peer, link);
		TAILQ_INSERT_TAIL(&endpoint->peers, peer, link);
		if (peer->open_qps == 0 && peer->fi_addr == FI_ADDR_NOTAVAIL) {
			tdelete(peer, &endpoint->peer_tree, compare);
			peer->incarnation = (peer->incarnation + 1) % WFI_INCARNATIONS;
			return peer;
		}
	}
	return NULL;
}

/* There are max_peers, or a few times as many as are in use, however many come and go. */
static struct wfi_peer *spare_peer(struct wfi_endpoint *endpoint)
{
	struct wfi_peer *peer =
		endpoint->peer_count >= endpoint->max_peers ? evict(endpoint) : NULL;

	if (peer != NULL)
		return peer;
	peer = malloc(sizeof(*peer));
	if (peer == NULL)
		return NULL;
	*peer = (struct wfi_peer){.endpoint = endpoint};
	TAILQ_INSERT_TAIL(&endpoint->peers, peer, link);
	endpoint->peer_count++;
	return peer;
}

static struct wfi_peer *find_or_make(struct wfi_endpoint *endpoint,
				     const union wfi_address *address)
{
	struct wfi_peer *peer = find(endpoint, address);

	if (peer != NULL)
		return peer;
	peer = spare_peer(endpoint);
	if (peer == NULL)
		return NULL;
	peer->address = *address;
	peer->fi_addr = wfi_av_find(endpoint->av, address);
	if (tsearch(peer, &endpoint->peer_tree, compare) != NULL)
		return peer;
	/* So that evicting it removes no other. */
	peer->address = (union wfi_address){0};
	peer->fi_addr = FI_ADDR_NOTAVAIL;
	return NULL;
}

static void keep_peer(void *peer)
{
}

void wfi_peers_free(struct wfi_endpoint *endpoint)
{
	tdestroy(endpoint->peer_tree, keep_peer);
	for (struct wfi_peer *at = TAILQ_FIRST(&endpoint->peers), *next; at != NULL; at = next) {
		next = TAILQ_NEXT(at, link);
		free(at);
	}
	free(endpoint->peer_by_fi_addr);
}

int wfi_peer_map(struct wfi_endpoint *endpoint, fi_addr_t fi_addr, struct wfi_peer **peer)
{
	const union wfi_address *address = wfi_av_address(endpoint->av, fi_addr);
	const size_t capacity = endpoint->av->capacity;

	if (address == NULL)
		return -FI_EINVAL;
	if (fi_addr >= endpoint->mapped_peers) {
		struct wfi_peer **map = reallocarray(endpoint->peer_by_fi_addr, capacity,
						     sizeof(struct wfi_peer *));

		if (map == NULL)
			return -FI_ENOMEM;
		while (endpoint->mapped_peers < capacity)
			map[endpoint->mapped_peers++] = NULL;
		endpoint->peer_by_fi_addr = map;
	}
	*peer = endpoint->peer_by_fi_addr[fi_addr] = find_or_make(endpoint, address);
	return *peer != NULL ? 0 : -FI_ENOMEM;
}

void wfi_peer_remap(struct wfi_endpoint *endpoint, const union wfi_address *address,
		    fi_addr_t fi_addr, bool present)
{
	struct wfi_peer *peer = find(endpoint, address);

	if (peer != NULL)
		peer->fi_addr = present ? fi_addr : FI_ADDR_NOTAVAIL;
	if (fi_addr < endpoint->mapped_peers)
		endpoint->peer_by_fi_addr[fi_addr] = NULL;
}

int wfi_peer_join(struct wfi_peer *peer, weft_qp request, const void *data, size_t bytes)
{
	struct wfi_endpoint *endpoint = peer->endpoint;
	struct weft_channel *channel = endpoint->port->channel;
	const struct weft_qp_attr attr = {
		.struct_bytes = sizeof(attr),
		.context = wfi_peer_context(peer),
		.shared_receives = endpoint->receives,
		.private_data = data,
		.private_bytes = bytes,
		.answer = request == 0 ? endpoint->answer : NULL,
	};
	char address[WEFT_ADDRESS_BYTES];
	weft_qp qp = request;
	const int error =
		request != 0
			? weft_accept(channel, request, &attr)
			: weft_connect(channel, wfi_address_format(&peer->address, NULL, address),
				       &attr, &qp);

	if (error != 0)
		return wfi_explain(error);
	/* Requests keep to one QP for as long as it lives, and so to their order. */
	if (peer->qp == 0) {
		peer->qp = qp;
	} else {
		if (peer->other_qp != 0)
			weft_close(channel, peer->other_qp, 0);
		peer->other_qp = qp;
	}
	peer->open_qps++;
	endpoint->open_qps++;
	weft_flush(channel);
	return 0;
}

void wfi_peer_close(const struct wfi_peer *peer)
{
	struct weft_channel *channel = peer->endpoint->port->channel;

	if (peer->qp != 0)
		weft_close(channel, peer->qp, DRAIN_MS);
	if (peer->other_qp != 0)
		weft_close(channel, peer->other_qp, DRAIN_MS);
}

void wfi_peer_on_request(struct wfi_endpoint *endpoint, const struct weft_completion *event)
{
	struct wfi_peer *peer = NULL;
	union wfi_address address;

	if (wfi_port_peer(endpoint->port, event->qp, &address))
		peer = find_or_make(endpoint, &address);
	if (peer == NULL || wfi_peer_join(peer, event->qp, NULL, 0) != 0)
		weft_reject(endpoint->port->channel, event->qp, NULL, 0);
}

void wfi_peer_on_closed(struct wfi_peer *peer, const struct weft_completion *event)
{
	struct wfi_endpoint *endpoint = peer->endpoint;

	if (event->qp == endpoint->receives) {
		endpoint->receives = 0;
		return;
	}
	peer->open_qps--;
	endpoint->open_qps--;
	if (peer->qp == event->qp)
		peer->qp = 0;
	if (peer->other_qp == event->qp)
		peer->other_qp = 0;
	if (endpoint->is_connected_type)
		wfi_connection_on_event(endpoint, event);

	const int if_clean = endpoint->is_connected_type ? FI_ECANCELED : FI_ECONNRESET;

	if (peer->open_qps == 0 && endpoint->state != WFI_CLOSING)
		wfi_cancel_receives(peer, -event->status ?: if_clean);
}
