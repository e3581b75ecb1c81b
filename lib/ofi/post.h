/* SPDX-License-Identifier: BSD-3-Clause */

/* From libfabric's calls to Weft's requests: inlined, so that each call sheds what it lacks. */
#ifndef WFI_POST_H
#define WFI_POST_H

#include "provider.h"

#define WFI_INLINE static inline __attribute__((always_inline))

/* Set in the id of a quiet request, which is otherwise its peer's address. */
#define WFI_QUIET_ID UINT64_C(1)
/* Among a call's flags: it is one of the fi_inject() family, and has no completion. */
#define WFI_SILENT (UINT64_C(1) << 63)
#define WFI_INJECTION (FI_INJECT | WFI_SILENT)
#define WFI_PROBING (FI_PEEK | FI_CLAIM | FI_DISCARD)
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

static inline struct wfi_operation *wfi_operation_take(struct wfi_direction *direction)
{
	struct wfi_operation *operation = direction->free_operations;

	if (operation != NULL) {
		direction->free_operations = operation->next_free;
	} else if (direction->operations_used < direction->max_operations) {
		operation = &direction->operations[direction->operations_used++];
		operation->direction = direction;
	}
	return operation;
}

static inline void wfi_operation_give(struct wfi_direction *direction,
				      struct wfi_operation *operation)
{
	operation->flags = 0;
	operation->next_free = direction->free_operations;
	direction->free_operations = operation;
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

WFI_INLINE ssize_t wfi_post(struct wfi_endpoint *endpoint, const struct weft_request *request)
{
	const int posted = weft_post(endpoint->port->channel, request, 1);

	if (posted == 1)
		return 0;
	return posted == -EAGAIN ? wfi_try_again(endpoint) : posted;
}

/* Post a request, with an operation like `record` to complete it by. */
WFI_INLINE ssize_t wfi_start(struct wfi_endpoint *endpoint, struct wfi_direction *direction,
			     struct weft_request *request, struct wfi_operation record,
			     bool wants_completion)
{
	struct wfi_operation *operation = wfi_operation_take(direction);

	if (operation == NULL)
		return wfi_try_again(endpoint);

	const bool is_plain = wants_completion && record.bounce == NULL &&
			      !(record.flags & (WFI_PROBING | FI_MULTI_RECV)) &&
			      endpoint->counters[wfi_counted(record.flags)] == NULL;

	operation->context = record.context;
	operation->flags = record.flags;
	operation->plain = is_plain ? direction : NULL;
	operation->peer = record.peer;
	operation->bounce = record.bounce;
	operation->length_bytes = request->length_bytes;
	operation->verdict = 0;
	operation->wants_completion = wants_completion;
	request->id = (uintptr_t)operation;

	const ssize_t error = wfi_post(endpoint, request);

	if (error != 0)
		wfi_operation_give(direction, operation);
	return error;
}

/*
 * libfabric's calls post one request each, and few programs say FI_MORE. But a long run goes on,
 * and so does one that answers many completions, whose own will have to be polled for.
 */
WFI_INLINE bool wfi_expects_more(const struct wfi_port *port, uint64_t flags)
{
	return flags & FI_MORE ||
	       port->run + (flags & WFI_SILENT ? 0 : (uint64_t)port->polled) >= port->long_run;
}

/*
 * Should the latest transmit leave now, since the program may compute next and not poll? That is
 * likely if it has no completion, or if the program has been pausing between transmits.
 */
WFI_INLINE bool wfi_is_urgent(struct wfi_port *port, uint64_t flags)
{
	if (port->flushes != 0 || port->run % WFI_CLOCK_STRIDE == 0)
		wfi_port_earn_flushes(port);
	if (flags & WFI_SILENT && port->run < WFI_PROMPT_INJECTIONS)
		return true;
	if (port->flushes == 0 || flags & FI_MORE)
		return false;
	port->flushes--;
	return true;
}

/* The record has the context, and as its flags what kind of operation it is. */
WFI_INLINE ssize_t wfi_transmit(struct fid_ep *fid, struct weft_request *request, fi_addr_t to,
				struct wfi_operation record, uint64_t flags)
{
	struct wfi_endpoint *endpoint = WFI_OBJECT(endpoint, fid);
	const unsigned op = request->op;
	WFI_HOLD(endpoint->lock);
	struct wfi_port *port = endpoint->port;
	struct wfi_peer *peer;

	if (flags & (FI_MATCH_COMPLETE | FI_COMMIT_COMPLETE | FI_TRIGGER | FI_MULTICAST))
		return -FI_EBADFLAGS;
	if (flags & FI_INJECT && op != WEFT_OP_READ && request->length_bytes > WFI_INJECT_BYTES)
		return -FI_EMSGSIZE;

	ssize_t error = wfi_peer_at(endpoint, to, &peer);

	if (error == 0 && peer->qp == 0)
		error = wfi_peer_join(peer, 0, NULL, 0);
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
	if (op != WEFT_OP_READ && wfi_expects_more(port, flags))
		request->flags |= WEFT_MORE;
	if (flags & WFI_SILENT && endpoint->counters[wfi_counted(record.flags)] == NULL) {
		request->flags |= WEFT_QUIET;
		request->id = (uintptr_t)peer | WFI_QUIET_ID;
		error = wfi_post(endpoint, request);
	} else {
		record.peer = peer;
		error = wfi_start(endpoint, &endpoint->tx, request, record,
				  !(flags & WFI_SILENT) &&
					  (flags | endpoint->tx.forced) & FI_COMPLETION);
	}
	if (error != 0)
		return error;
	peer->tagged_sends += op == WEFT_OP_SEND_TAGGED && !(request->flags & WEFT_QUIET);
	port->posts[op]++;
	if (endpoint->tx.cq != NULL)
		endpoint->tx.cq->was_read = false;
	if (wfi_is_urgent(port, flags))
		weft_flush(port->channel);
	port->run++;
	return 0;
}

static inline uint64_t wfi_tx_flags(const struct fid_ep *fid)
{
	return ((const struct wfi_endpoint *)fid)->tx.flags & WFI_TX_FLAGS;
}

#endif
