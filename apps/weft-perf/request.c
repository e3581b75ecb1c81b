/* SPDX-License-Identifier: BSD-3-Clause */

/* The requests that a workload asks for. */
#include "client.h"

/* Its bytes make a normal number in every floating-point format. */
#define OPERAND_BYTE 0xbf

static struct weft_request atomic_request(const struct workload *work, enum op op)
{
	__extension__ static const _Alignas(max_align_t) uint8_t operand[WEFT_MAX_ATOMIC_BYTES] = {
		[0 ... WEFT_MAX_ATOMIC_BYTES - 1] = OPERAND_BYTE};
	static const uint64_t one = 1;

	if (op == OP_FETCH_ADD)
		return (struct weft_request){.op = WEFT_OP_ATOMIC,
					     .operand = &one,
					     .atomic_op = WEFT_ATOMIC_SUM,
					     .atomic_type = WEFT_UINT64};
	return (struct weft_request){.op = WEFT_OP_ATOMIC,
				     .operand = operand,
				     .compare = operand,
				     .atomic_op = work->atomic_op,
				     .atomic_type = work->atomic_type};
}

static struct weft_request transfer_request(const struct workload *work, enum op op)
{
	struct weft_request request = {.flags = workload_swap_flag(work),
				       .iov_count = (uint8_t)work->iov_count};

	if (op == OP_READ) {
		request.op = WEFT_OP_READ;
		return request;
	}
	request.op = op == OP_WRITE ? WEFT_OP_WRITE
		     : work->tagged ? WEFT_OP_SEND_TAGGED
				    : WEFT_OP_SEND;
	request.flags |= (work->copy ? WEFT_INLINE : 0) | (work->immediate ? WEFT_IMMEDIATE : 0);
	return request;
}

struct weft_request client_request(const struct client *client, enum op op)
{
	const struct workload *work = &client->lane.share.work;
	struct weft_request request = op == OP_FETCH_ADD || op == OP_ATOMIC
					      ? atomic_request(work, op)
					      : transfer_request(work, op);

	request.length_bytes = workload_payload_bytes(work, op);
	if (op != OP_RPC && op != OP_SEND)
		request.key = client->key;
	return request;
}

void client_aim(const struct client *client, struct weft_request *request, size_t local_offset,
		uint64_t remote_offset, struct iovec iov[WEFT_MAX_IOV])
{
	const struct workload *work = &client->lane.share.work;
	bool atomic = request->op == WEFT_OP_ATOMIC;
	uint8_t *local = (atomic || request->op == WEFT_OP_READ ? client->sink : client->source) +
			 local_offset;

	request->buffer = work->no_fetch ? NULL : local;
	request->remote_addr = remote_offset;
	if (atomic || work->iov_count == 0)
		return;
	for (size_t i = 0, start = 0; i < work->iov_count; i++) {
		size_t end = (i + 1) * work->size_bytes / work->iov_count;

		iov[i] = (struct iovec){local + start, end - start};
		start = end;
	}
	request->iov = iov;
}
