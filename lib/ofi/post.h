/* SPDX-License-Identifier: BSD-3-Clause */

/* From libfabric's calls to Weft's requests. It is inlined so that each call sheds what it lacks.
 */
#ifndef WFI_POST_H
#define WFI_POST_H

#include "provider.h"

#define WFI_INLINE static inline __attribute__((always_inline))

/* Set in the id of a quiet request, which is otherwise its peer's address. */
#define WFI_QUIET_ID UINT64_C(1)
/* Among a call's flags: it is one of the fi_inject() family, and has no completion. */
#define WFI_SILENT (UINT64_C(1) << 63)
#define WFI_INJECTION (FI_INJECT | WFI_SILENT)
/* One buffer, as the two arguments of a vector. */
#define WFI_ONE(buffer, bytes) (&(struct iovec){wfi_writable(buffer), (bytes)}), 1

static inline struct wfi_operation *wfi_operation_of(uint64_t id)
{
	return (struct wfi_operation *)(uintptr_t)id;
}

static inline struct wfi_peer *wfi_quiet_peer_of(uint64_t id)
{
	return (struct wfi_peer *)wfi_operation_of(id & ~WFI_QUIET_ID);
}

static inline enum wfi_counted wfi_counted(uint64_t flags)
{
	if (flags & (FI_SEND | FI_RECV))
		return flags & FI_SEND ? WFI_COUNT_SEND : WFI_COUNT_RECV;
	return flags & FI_READ ? WFI_COUNT_READ : WFI_COUNT_WRITE;
}

static inline struct wfi_operation *wfi_operation_take(struct wfi_endpoint *endpoint)
{
	struct wfi_operation *operation = endpoint->free_operations;

	if (operation != NULL)
		endpoint->free_operations = operation->next_free;
	else if (endpoint->operations_used < endpoint->max_operations)
		operation = &endpoint->operations[endpoint->operations_used++];
	return operation;
}

static inline void wfi_operation_give(struct wfi_endpoint *endpoint,
				      struct wfi_operation *operation)
{
	operation->flags = 0;
	operation->next_free = endpoint->free_operations;
	endpoint->free_operations = operation;
}

/* Put a call's buffers into a request. */
WFI_INLINE int wfi_set_buffers(struct weft_request *request, const struct iovec *iov, size_t count)
{
	size_t bytes = 0;

	if (count > WEFT_MAX_IOV)
		return -FI_EINVAL;
	for (size_t i = 0; i < count; i++)
		bytes += MIN(iov[i].iov_len, (size_t)WEFT_MAX_MESSAGE_BYTES + 1);
	if (bytes > WEFT_MAX_MESSAGE_BYTES)
		return -FI_EMSGSIZE;
	request->length_bytes = (uint32_t)bytes;
	if (count == 1) {
		request->buffer = iov->iov_base;
	} else if (count > 1) {
		request->iov = iov;
		request->iov_count = (uint8_t)count;
	}
	return 0;
}

WFI_INLINE int wfi_peer_at(struct wfi_endpoint *endpoint, fi_addr_t fi_addr, struct wfi_peer **peer)
{
	if (fi_addr < endpoint->mapped_peers && endpoint->peer_by_fi_addr[fi_addr] != NULL) {
		*peer = endpoint->peer_by_fi_addr[fi_addr];
		return 0;
	}
	if (endpoint->is_connected_type) {
		*peer = &endpoint->sole_peer;
		return endpoint->state == WFI_CONNECTED ? 0 : -FI_ENOTCONN;
	}
	return endpoint->state == WFI_ENABLED ? wfi_peer_map(endpoint, fi_addr, peer)
					      : -FI_EOPBADSTATE;
}

/* Applications retry without reading a queue that, to them, has nothing to do with it. */
static inline ssize_t wfi_try_again(struct wfi_endpoint *endpoint)
{
	wfi_port_progress(endpoint->port);
	return -FI_EAGAIN;
}

/* Post a request, with a copy of `record` to complete it by unless that is NULL. */
WFI_INLINE ssize_t wfi_post(struct wfi_endpoint *endpoint, struct weft_request *request,
			    const struct wfi_operation *record)
{
	struct wfi_operation *operation = NULL;

	if (record != NULL) {
		operation = wfi_operation_take(endpoint);
		if (operation == NULL)
			return wfi_try_again(endpoint);
		*operation = *record;
		operation->endpoint = endpoint;
		request->id = (uintptr_t)operation;
	}

	const int posted = weft_post(endpoint->port->channel, request, 1);

	if (posted == 1)
		return 0;
	if (operation != NULL)
		wfi_operation_give(endpoint, operation);
	return posted == -EAGAIN ? wfi_try_again(endpoint) : posted;
}

/* The record has the context, and as its flags what kind of operation it is. */
WFI_INLINE ssize_t wfi_transmit(struct fid_ep *fid, struct weft_request *request, fi_addr_t to,
				struct wfi_operation record, uint64_t flags)
{
	struct wfi_endpoint *endpoint = WFI_OBJECT(endpoint, fid);
	const unsigned op = request->op;
	WFI_HOLD(endpoint->lock);
	struct wfi_peer *peer;

	if (flags & (FI_MATCH_COMPLETE | FI_COMMIT_COMPLETE | FI_TRIGGER | FI_MULTICAST))
		return -FI_EBADFLAGS;
	if (flags & FI_INJECT && op != WEFT_OP_READ && request->length_bytes > WFI_INJECT_BYTES)
		return -FI_EMSGSIZE;

	ssize_t error = wfi_peer_at(endpoint, to, &peer);

	if (error == 0 && peer->qp == 0)
		error = wfi_peer_join(peer, 0, &endpoint->port->address, sizeof(union wfi_address));
	if (error != 0)
		return error;
	/* A QP runs its requests in order, but for tagged sends that await their receives. */
	if (flags & FI_FENCE && peer->tagged_sends != 0)
		return wfi_try_again(endpoint);
	request->qp = peer->qp;
	if (flags & FI_INJECT && op != WEFT_OP_READ && op != WEFT_OP_ATOMIC)
		request->flags |= WEFT_INLINE;
	if (flags & FI_REMOTE_CQ_DATA)
		request->flags |= WEFT_IMMEDIATE;
	if (flags & WFI_SILENT && endpoint->counters[wfi_counted(record.flags)] == NULL) {
		request->flags |= WEFT_QUIET;
		request->id = (uintptr_t)peer | WFI_QUIET_ID;
		error = wfi_post(endpoint, request, NULL);
	} else {
		if (!(flags & WFI_SILENT))
			record.flags |= (flags | endpoint->tx.forced) & FI_COMPLETION;
		record.peer = peer;
		error = wfi_post(endpoint, request, &record);
		if (op == WEFT_OP_SEND_TAGGED)
			peer->tagged_sends += error == 0;
	}
	endpoint->port->posts[op] += error == 0;
	return error;
}

static inline uint64_t wfi_tx_flags(const struct fid_ep *fid)
{
	return ((const struct wfi_endpoint *)fid)->tx.flags & WFI_TX_FLAGS;
}

#endif
