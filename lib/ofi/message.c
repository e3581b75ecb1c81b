/* SPDX-License-Identifier: BSD-3-Clause */

/* Sends and receives, plain and tagged. */
#include "post.h"

/* kind is FI_MSG or FI_TAGGED. */
WFI_INLINE ssize_t send_any(struct fid_ep *fid, uint64_t kind, const struct iovec *iov,
			    size_t count, fi_addr_t to, uint64_t tag, uint64_t data, void *context,
			    uint64_t flags)
{
	struct weft_request request = {
		.op = kind == FI_TAGGED ? WEFT_OP_SEND_TAGGED : WEFT_OP_SEND,
		.tag = tag,
		.immediate = data,
	};
	const struct wfi_operation record = {.context = context, .flags = kind | FI_SEND};

	return wfi_set_buffers(&request, iov, count)
		       ?: wfi_transmit(fid, &request, to, record, flags);
}

/* The request has its op, and whatever that matches by. */
WFI_INLINE ssize_t receive_any(struct fid_ep *fid, uint64_t kind, struct weft_request *request,
			       const struct iovec *iov, size_t count, fi_addr_t from, void *context,
			       uint64_t flags)
{
	struct wfi_endpoint *endpoint = WFI_OBJECT(endpoint, fid);
	struct wfi_operation record = {.context = context, .flags = kind | FI_RECV};
	int error = wfi_set_buffers(request, iov, count);
	WFI_HOLD(endpoint->lock);

	if (endpoint->receives == 0)
		return -FI_EOPBADSTATE;
	if (error == 0 && endpoint->directs_receives && from != FI_ADDR_UNSPEC)
		error = wfi_peer_at(endpoint, from, &record.peer);
	if (error != 0)
		return error;
	request->qp = endpoint->receives;
	if (request->op != WEFT_OP_RECV_MULTI)
		request->from = record.peer != NULL ? wfi_peer_context(record.peer) : NULL;
	else if (record.peer == NULL)
		request->min_free_bytes = endpoint->min_multi_receive_bytes;
	else
		return -FI_EOPNOTSUPP;
	return wfi_start(endpoint, &endpoint->rx, request, record,
			 (flags | endpoint->rx.forced) & FI_COMPLETION);
}

WFI_INLINE ssize_t receive_plain(struct fid_ep *fid, const struct iovec *iov, size_t count,
				 fi_addr_t from, void *context, uint64_t flags)
{
	struct weft_request request = {
		.op = flags & FI_MULTI_RECV ? WEFT_OP_RECV_MULTI : WEFT_OP_RECV,
		.flags = WEFT_TRUNCATE,
	};

	return receive_any(fid, FI_MSG | (flags & FI_MULTI_RECV), &request, iov, count, from,
			   context, flags);
}

static uint64_t rx_flags(struct fid_ep *fid)
{
	return WFI_OBJECT(endpoint, fid)->rx.flags;
}

static ssize_t plain_receive(struct fid_ep *fid, void *buffer, size_t bytes, void *desc,
			     fi_addr_t from, void *context)
{
	return receive_plain(fid, WFI_ONE(buffer, bytes), from, context, rx_flags(fid));
}

static ssize_t plain_receive_vector(struct fid_ep *fid, const struct iovec *iov, void **desc,
				    size_t count, fi_addr_t from, void *context)
{
	return receive_plain(fid, iov, count, from, context, rx_flags(fid));
}

static ssize_t plain_receive_message(struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)
{
	return receive_plain(fid, msg->msg_iov, msg->iov_count, msg->addr, msg->context, flags);
}

static ssize_t plain_send(struct fid_ep *fid, const void *buffer, size_t bytes, void *desc,
			  fi_addr_t to, void *context)
{
	return send_any(fid, FI_MSG, WFI_ONE(buffer, bytes), to, 0, 0, context, wfi_tx_flags(fid));
}

static ssize_t plain_send_vector(struct fid_ep *fid, const struct iovec *iov, void **desc,
				 size_t count, fi_addr_t to, void *context)
{
	return send_any(fid, FI_MSG, iov, count, to, 0, 0, context, wfi_tx_flags(fid));
}

static ssize_t plain_send_message(struct fid_ep *fid, const struct fi_msg *msg, uint64_t flags)
{
	return send_any(fid, FI_MSG, msg->msg_iov, msg->iov_count, msg->addr, 0, msg->data,
			msg->context, flags & ~WFI_SILENT);
}

static ssize_t plain_inject(struct fid_ep *fid, const void *buffer, size_t bytes, fi_addr_t to)
{
	return send_any(fid, FI_MSG, WFI_ONE(buffer, bytes), to, 0, 0, NULL, WFI_INJECTION);
}

static ssize_t plain_send_data(struct fid_ep *fid, const void *buffer, size_t bytes, void *desc,
			       uint64_t data, fi_addr_t to, void *context)
{
	return send_any(fid, FI_MSG, WFI_ONE(buffer, bytes), to, 0, data, context,
			wfi_tx_flags(fid) | FI_REMOTE_CQ_DATA);
}

static ssize_t plain_inject_data(struct fid_ep *fid, const void *buffer, size_t bytes,
				 uint64_t data, fi_addr_t to)
{
	return send_any(fid, FI_MSG, WFI_ONE(buffer, bytes), to, 0, data, NULL,
			WFI_INJECTION | FI_REMOTE_CQ_DATA);
}

struct fi_ops_msg wfi_message_ops = {
	.size = sizeof(wfi_message_ops),
	.recv = plain_receive,
	.recvv = plain_receive_vector,
	.recvmsg = plain_receive_message,
	.send = plain_send,
	.sendv = plain_send_vector,
	.sendmsg = plain_send_message,
	.inject = plain_inject,
	.senddata = plain_send_data,
	.injectdata = plain_inject_data,
};

static ssize_t tagged_receive_vector(struct fid_ep *fid, const struct iovec *iov, void **desc,
				     size_t count, fi_addr_t from, uint64_t tag, uint64_t ignore,
				     void *context)
{
	struct weft_request request = {.op = WEFT_OP_RECV_TAGGED, .tag = tag, .ignore = ignore};

	return receive_any(fid, FI_TAGGED, &request, iov, count, from, context, rx_flags(fid));
}

static ssize_t tagged_receive(struct fid_ep *fid, void *buffer, size_t bytes, void *desc,
			      fi_addr_t from, uint64_t tag, uint64_t ignore, void *context)
{
	return tagged_receive_vector(fid, &(struct iovec){buffer, bytes}, NULL, 1, from, tag,
				     ignore, context);
}

/* A claim is kept in the fi_context that the application has to give with FI_CLAIM. */
static ssize_t tagged_receive_message(struct fid_ep *fid, const struct fi_msg_tagged *msg,
				      uint64_t flags)
{
	struct weft_request request = {
		.op = WEFT_OP_RECV_TAGGED,
		.tag = msg->tag,
		.ignore = msg->ignore,
	};
	const uint64_t probing = flags & WFI_PROBING;
	uint32_t claim;

	if (flags & FI_MULTI_RECV || probing == FI_DISCARD)
		return -FI_EBADFLAGS;
	if (flags & FI_CLAIM && msg->context == NULL)
		return -FI_EINVAL;
	if (flags & FI_PEEK) {
		request.op = probing == FI_PEEK ? WEFT_OP_PEEK : WEFT_OP_CLAIM;
	} else if (flags & FI_CLAIM) {
		memcpy(&claim, msg->context, sizeof(claim));
		request.op = WEFT_OP_RECV_CLAIMED;
		request.claim = claim;
	}
	return receive_any(fid, FI_TAGGED | probing, &request, msg->msg_iov,
			   flags & (FI_PEEK | FI_DISCARD) ? 0 : msg->iov_count,
			   request.op == WEFT_OP_RECV_CLAIMED ? FI_ADDR_UNSPEC : msg->addr,
			   msg->context, flags);
}

static ssize_t tagged_send(struct fid_ep *fid, const void *buffer, size_t bytes, void *desc,
			   fi_addr_t to, uint64_t tag, void *context)
{
	return send_any(fid, FI_TAGGED, WFI_ONE(buffer, bytes), to, tag, 0, context,
			wfi_tx_flags(fid));
}

static ssize_t tagged_send_vector(struct fid_ep *fid, const struct iovec *iov, void **desc,
				  size_t count, fi_addr_t to, uint64_t tag, void *context)
{
	return send_any(fid, FI_TAGGED, iov, count, to, tag, 0, context, wfi_tx_flags(fid));
}

static ssize_t tagged_send_message(struct fid_ep *fid, const struct fi_msg_tagged *msg,
				   uint64_t flags)
{
	return send_any(fid, FI_TAGGED, msg->msg_iov, msg->iov_count, msg->addr, msg->tag,
			msg->data, msg->context, flags & ~WFI_SILENT);
}

static ssize_t tagged_inject(struct fid_ep *fid, const void *buffer, size_t bytes, fi_addr_t to,
			     uint64_t tag)
{
	return send_any(fid, FI_TAGGED, WFI_ONE(buffer, bytes), to, tag, 0, NULL, WFI_INJECTION);
}

static ssize_t tagged_send_data(struct fid_ep *fid, const void *buffer, size_t bytes, void *desc,
				uint64_t data, fi_addr_t to, uint64_t tag, void *context)
{
	return send_any(fid, FI_TAGGED, WFI_ONE(buffer, bytes), to, tag, data, context,
			wfi_tx_flags(fid) | FI_REMOTE_CQ_DATA);
}

static ssize_t tagged_inject_data(struct fid_ep *fid, const void *buffer, size_t bytes,
				  uint64_t data, fi_addr_t to, uint64_t tag)
{
	return send_any(fid, FI_TAGGED, WFI_ONE(buffer, bytes), to, tag, data, NULL,
			WFI_INJECTION | FI_REMOTE_CQ_DATA);
}

struct fi_ops_tagged wfi_tagged_ops = {
	.size = sizeof(wfi_tagged_ops),
	.recv = tagged_receive,
	.recvv = tagged_receive_vector,
	.recvmsg = tagged_receive_message,
	.send = tagged_send,
	.sendv = tagged_send_vector,
	.sendmsg = tagged_send_message,
	.inject = tagged_inject,
	.senddata = tagged_send_data,
	.injectdata = tagged_inject_data,
};
