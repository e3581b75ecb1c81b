/* SPDX-License-Identifier: BSD-3-Clause */

/* Remote reads and writes. */
#include "post.h"

/* kind is FI_READ or FI_WRITE. */
WFI_INLINE ssize_t transfer(struct fid_ep *fid, uint64_t kind, const struct iovec *iov,
			    size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
			    uint64_t data, void *context, uint64_t flags)
{
	struct weft_request request = {
		.op = kind == FI_READ ? WEFT_OP_READ : WEFT_OP_WRITE,
		.remote_addr = address,
		.key = key,
		.immediate = data,
	};
	const struct wfi_operation record = {.context = context, .flags = FI_RMA | kind};

	return wfi_set_buffers(&request, iov, count)
		       ?: wfi_transmit(fid, &request, peer, record, flags);
}

static ssize_t transfer_message(struct fid_ep *fid, uint64_t kind, const struct fi_msg_rma *msg,
				uint64_t flags)
{
	if (msg->rma_iov_count != 1)
		return -FI_EINVAL;
	return transfer(fid, kind, msg->msg_iov, msg->iov_count, msg->addr, msg->rma_iov->addr,
			msg->rma_iov->key, msg->data, msg->context, flags & ~WFI_SILENT);
}

static ssize_t rma_read(struct fid_ep *fid, void *buffer, size_t bytes, void *desc, fi_addr_t peer,
			uint64_t address, uint64_t key, void *context)
{
	return transfer(fid, FI_READ, WFI_ONE(buffer, bytes), peer, address, key, 0, context,
			wfi_tx_flags(fid));
}

static ssize_t rma_read_vector(struct fid_ep *fid, const struct iovec *iov, void **desc,
			       size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
			       void *context)
{
	return transfer(fid, FI_READ, iov, count, peer, address, key, 0, context,
			wfi_tx_flags(fid));
}

static ssize_t rma_read_message(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
	return transfer_message(fid, FI_READ, msg, flags);
}

static ssize_t rma_write(struct fid_ep *fid, const void *buffer, size_t bytes, void *desc,
			 fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
	return transfer(fid, FI_WRITE, WFI_ONE(buffer, bytes), peer, address, key, 0, context,
			wfi_tx_flags(fid));
}

static ssize_t rma_write_vector(struct fid_ep *fid, const struct iovec *iov, void **desc,
				size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
				void *context)
{
	return transfer(fid, FI_WRITE, iov, count, peer, address, key, 0, context,
			wfi_tx_flags(fid));
}

static ssize_t rma_write_message(struct fid_ep *fid, const struct fi_msg_rma *msg, uint64_t flags)
{
	return transfer_message(fid, FI_WRITE, msg, flags);
}

static ssize_t rma_inject(struct fid_ep *fid, const void *buffer, size_t bytes, fi_addr_t peer,
			  uint64_t address, uint64_t key)
{
	return transfer(fid, FI_WRITE, WFI_ONE(buffer, bytes), peer, address, key, 0, NULL,
			WFI_INJECTION);
}

static ssize_t rma_write_data(struct fid_ep *fid, const void *buffer, size_t bytes, void *desc,
			      uint64_t data, fi_addr_t peer, uint64_t address, uint64_t key,
			      void *context)
{
	return transfer(fid, FI_WRITE, WFI_ONE(buffer, bytes), peer, address, key, data, context,
			wfi_tx_flags(fid) | FI_REMOTE_CQ_DATA);
}

static ssize_t rma_inject_data(struct fid_ep *fid, const void *buffer, size_t bytes, uint64_t data,
			       fi_addr_t peer, uint64_t address, uint64_t key)
{
	return transfer(fid, FI_WRITE, WFI_ONE(buffer, bytes), peer, address, key, data, NULL,
			WFI_INJECTION | FI_REMOTE_CQ_DATA);
}

struct fi_ops_rma wfi_rma_ops = {
	.size = sizeof(wfi_rma_ops),
	.read = rma_read,
	.readv = rma_read_vector,
	.readmsg = rma_read_message,
	.write = rma_write,
	.writev = rma_write_vector,
	.writemsg = rma_write_message,
	.inject = rma_inject,
	.writedata = rma_write_data,
	.injectdata = rma_inject_data,
};
