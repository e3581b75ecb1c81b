/* SPDX-License-Identifier: BSD-3-Clause */

/* Atomics. Weft's take one buffer of each kind, so vectors go through a copy. */
#include "post.h"

static const uint8_t weft_types[] = {
	[FI_INT8] = WEFT_INT8,
	[FI_UINT8] = WEFT_UINT8,
	[FI_INT16] = WEFT_INT16,
	[FI_UINT16] = WEFT_UINT16,
	[FI_INT32] = WEFT_INT32,
	[FI_UINT32] = WEFT_UINT32,
	[FI_INT64] = WEFT_INT64,
	[FI_UINT64] = WEFT_UINT64,
	[FI_FLOAT] = WEFT_FLOAT,
	[FI_DOUBLE] = WEFT_DOUBLE,
	[FI_FLOAT_COMPLEX] = WEFT_FLOAT_COMPLEX,
	[FI_DOUBLE_COMPLEX] = WEFT_DOUBLE_COMPLEX,
	[FI_LONG_DOUBLE] = WEFT_LONG_DOUBLE,
	[FI_LONG_DOUBLE_COMPLEX] = WEFT_LONG_DOUBLE_COMPLEX,
	[FI_INT128] = WEFT_INT128,
	[FI_UINT128] = WEFT_UINT128,
};

static const uint8_t weft_ops[] = {
	[FI_MIN] = WEFT_ATOMIC_MIN,           [FI_MAX] = WEFT_ATOMIC_MAX,
	[FI_SUM] = WEFT_ATOMIC_SUM,           [FI_PROD] = WEFT_ATOMIC_PROD,
	[FI_LOR] = WEFT_ATOMIC_LOR,           [FI_LAND] = WEFT_ATOMIC_LAND,
	[FI_BOR] = WEFT_ATOMIC_BOR,           [FI_BAND] = WEFT_ATOMIC_BAND,
	[FI_LXOR] = WEFT_ATOMIC_LXOR,         [FI_BXOR] = WEFT_ATOMIC_BXOR,
	[FI_ATOMIC_READ] = WEFT_ATOMIC_READ,  [FI_ATOMIC_WRITE] = WEFT_ATOMIC_SWAP,
	[FI_CSWAP] = WEFT_ATOMIC_CSWAP_EQ,    [FI_CSWAP_NE] = WEFT_ATOMIC_CSWAP_NE,
	[FI_CSWAP_LE] = WEFT_ATOMIC_CSWAP_LE, [FI_CSWAP_LT] = WEFT_ATOMIC_CSWAP_LT,
	[FI_CSWAP_GE] = WEFT_ATOMIC_CSWAP_GE, [FI_CSWAP_GT] = WEFT_ATOMIC_CSWAP_GT,
	[FI_MSWAP] = WEFT_ATOMIC_MSWAP,
};

struct vector {
	const struct fi_ioc *parts;
	size_t count;
};

/* Any of libfabric's ten calls. */
struct call {
	uint64_t family; /* 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC. */
	struct vector operand;
	struct vector compare;
	struct vector result;
	fi_addr_t peer;
	uint64_t address;
	uint64_t key;
	enum fi_datatype datatype;
	enum fi_op op;
	void *context;
};

#define ONE(buffer, count) ((struct vector){&(struct fi_ioc){wfi_writable(buffer), (count)}, 1})

/* Its operation's. */
struct wfi_bounce {
	uint8_t operand[WEFT_MAX_ATOMIC_BYTES];
	uint8_t compare[WEFT_MAX_ATOMIC_BYTES];
	uint8_t result[WEFT_MAX_ATOMIC_BYTES];
	size_t element_bytes;
	size_t result_count;
	struct fi_ioc results[WEFT_MAX_IOV];
};

int wfi_atomic_query(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op op,
		     struct fi_atomic_attr *attr, uint64_t flags)
{
	struct weft_atomic_info info = {.struct_bytes = sizeof(info)};

	if (flags != 0 && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC)
		return flags & FI_TAGGED ? -FI_EOPNOTSUPP : -FI_EBADFLAGS;
	if ((size_t)datatype >= sizeof(weft_types) || (size_t)op >= sizeof(weft_ops) ||
	    (op >= FI_CSWAP) != (flags == FI_COMPARE_ATOMIC) ||
	    (op == FI_ATOMIC_READ && flags == 0) ||
	    weft_atomic_query(weft_ops[op], weft_types[datatype], &info) != 0)
		return -FI_EOPNOTSUPP;
	*attr = (struct fi_atomic_attr){.count = info.max_count, .size = info.element_bytes};
	return 0;
}

/* Too many for any atomic, if the vector is too long. */
static size_t elements_in(struct vector vector)
{
	size_t count = vector.count > WEFT_MAX_IOV ? WEFT_MAX_ATOMIC_BYTES + 1 : 0;

	for (size_t i = 0; i < vector.count; i++)
		count += MIN(vector.parts[i].count, WEFT_MAX_ATOMIC_BYTES + 1);
	return count;
}

static const void *gather(struct vector vector, size_t element_bytes, uint8_t *to)
{
	size_t offset = 0;

	for (const struct fi_ioc *at = vector.parts; vector.count > 0; vector.count--, at++) {
		if (at->count != 0)
			memcpy(to + offset, at->addr, at->count * element_bytes);
		offset += at->count * element_bytes;
	}
	return to;
}

static struct wfi_bounce *bounce_start(const struct call *call, size_t element_bytes,
				       struct weft_request *request)
{
	struct wfi_bounce *bounce = malloc(sizeof(*bounce));

	if (bounce == NULL)
		return NULL;
	bounce->element_bytes = element_bytes;
	bounce->result_count = call->result.count;
	for (size_t i = 0; i < call->result.count; i++)
		bounce->results[i] = call->result.parts[i];
	request->operand = gather(call->operand, element_bytes, bounce->operand);
	request->compare = gather(call->compare, element_bytes, bounce->compare);
	request->buffer = call->family != 0 ? bounce->result : NULL;
	return bounce;
}

void wfi_bounce_end(struct wfi_bounce *bounce, bool succeeded)
{
	const uint8_t *from = bounce->result;

	for (size_t i = 0; succeeded && i < bounce->result_count; i++) {
		const size_t bytes = bounce->results[i].count * bounce->element_bytes;

		if (bytes != 0)
			memcpy(bounce->results[i].addr, from, bytes);
		from += bytes;
	}
	free(bounce);
}

static void *only_part(struct vector vector)
{
	return vector.count == 1 ? vector.parts->addr : NULL;
}

static ssize_t post(struct fid_ep *fid, struct call call, uint64_t flags)
{
	struct fi_atomic_attr attr;
	ssize_t error = wfi_atomic_query(NULL, call.datatype, call.op, &attr, call.family);

	if (error != 0)
		return error;
	if (call.op == FI_ATOMIC_READ)
		call.operand.count = 0;

	const size_t count = elements_in(call.op == FI_ATOMIC_READ ? call.result : call.operand);

	if (count > attr.count)
		return -FI_EMSGSIZE;
	if ((call.family != 0 && elements_in(call.result) != count) ||
	    (call.family == FI_COMPARE_ATOMIC && elements_in(call.compare) != count))
		return -FI_EINVAL;

	struct weft_request request = {
		.op = WEFT_OP_ATOMIC,
		.atomic_op = weft_ops[call.op],
		.atomic_type = weft_types[call.datatype],
		.length_bytes = (uint32_t)(count * attr.size),
		.remote_addr = call.address,
		.key = call.key,
		.operand = only_part(call.operand),
		.compare = only_part(call.compare),
		.buffer = only_part(call.result),
	};
	struct wfi_operation record = {
		.context = call.context,
		.flags = FI_ATOMIC | (call.family != 0 ? FI_READ : FI_WRITE),
	};

	if (call.operand.count > 1 || call.compare.count > 1 || call.result.count > 1) {
		record.bounce = bounce_start(&call, attr.size, &request);
		if (record.bounce == NULL)
			return -FI_ENOMEM;
	}
	error = wfi_transmit(fid, &request, call.peer, record, flags);
	if (error != 0)
		free(record.bounce);
	return error; /* NOLINT(clang-analyzer-unix.Malloc): its operation has the copy. */
}

static ssize_t post_message(struct fid_ep *fid, const struct fi_msg_atomic *msg, uint64_t family,
			    struct vector compare, struct vector result, uint64_t flags)
{
	if (msg->rma_iov_count != 1)
		return -FI_EINVAL;
	if (flags & (FI_REMOTE_CQ_DATA | FI_TAGGED | WFI_SILENT))
		return -FI_EBADFLAGS;
	return post(fid,
		    (struct call){family,
				  {msg->msg_iov, msg->iov_count},
				  compare,
				  result,
				  msg->addr,
				  msg->rma_iov->addr,
				  msg->rma_iov->key,
				  msg->datatype,
				  msg->op,
				  msg->context},
		    flags);
}

#define NONE ((struct vector){0})
/* The parameters that most calls share, and the same as the last fields of a struct call. */
#define TARGET_PARAMETERS \
	fi_addr_t peer, uint64_t address, uint64_t key, enum fi_datatype datatype, enum fi_op op
#define TARGET peer, address, key, datatype, op

static ssize_t apply(struct fid_ep *fid, const void *operand, size_t count, void *desc,
		     TARGET_PARAMETERS, void *context)
{
	return post(fid, (struct call){0, ONE(operand, count), NONE, NONE, TARGET, context},
		    wfi_tx_flags(fid));
}

static ssize_t apply_vector(struct fid_ep *fid, const struct fi_ioc *operands, void **desc,
			    size_t count, TARGET_PARAMETERS, void *context)
{
	return post(fid, (struct call){0, {operands, count}, NONE, NONE, TARGET, context},
		    wfi_tx_flags(fid));
}

static ssize_t apply_message(struct fid_ep *fid, const struct fi_msg_atomic *msg, uint64_t flags)
{
	return post_message(fid, msg, 0, NONE, NONE, flags);
}

static ssize_t inject(struct fid_ep *fid, const void *operand, size_t count, TARGET_PARAMETERS)
{
	return post(fid, (struct call){0, ONE(operand, count), NONE, NONE, TARGET, NULL},
		    WFI_INJECTION);
}

static ssize_t fetch(struct fid_ep *fid, const void *operand, size_t count, void *desc,
		     void *result, void *result_desc, TARGET_PARAMETERS, void *context)
{
	return post(fid,
		    (struct call){FI_FETCH_ATOMIC, ONE(operand, count), NONE, ONE(result, count),
				  TARGET, context},
		    wfi_tx_flags(fid));
}

static ssize_t fetch_vector(struct fid_ep *fid, const struct fi_ioc *operands, void **desc,
			    size_t count, struct fi_ioc *results, void **result_desc,
			    size_t result_count, TARGET_PARAMETERS, void *context)
{
	const struct vector result = {results, result_count};

	return post(
		fid,
		(struct call){FI_FETCH_ATOMIC, {operands, count}, NONE, result, TARGET, context},
		wfi_tx_flags(fid));
}

static ssize_t fetch_message(struct fid_ep *fid, const struct fi_msg_atomic *msg,
			     struct fi_ioc *results, void **result_desc, size_t result_count,
			     uint64_t flags)
{
	return post_message(fid, msg, FI_FETCH_ATOMIC, NONE, (struct vector){results, result_count},
			    flags);
}

static ssize_t swap(struct fid_ep *fid, const void *operand, size_t count, void *desc,
		    const void *compare, void *compare_desc, void *result, void *result_desc,
		    TARGET_PARAMETERS, void *context)
{
	return post(fid,
		    (struct call){FI_COMPARE_ATOMIC, ONE(operand, count), ONE(compare, count),
				  ONE(result, count), TARGET, context},
		    wfi_tx_flags(fid));
}

static ssize_t swap_vector(struct fid_ep *fid, const struct fi_ioc *operands, void **desc,
			   size_t count, const struct fi_ioc *compares, void **compare_desc,
			   size_t compare_count, struct fi_ioc *results, void **result_desc,
			   size_t result_count, TARGET_PARAMETERS, void *context)
{
	const struct vector operand = {operands, count};
	const struct vector compare = {compares, compare_count};
	const struct vector result = {results, result_count};

	return post(fid,
		    (struct call){FI_COMPARE_ATOMIC, operand, compare, result, TARGET, context},
		    wfi_tx_flags(fid));
}

static ssize_t swap_message(struct fid_ep *fid, const struct fi_msg_atomic *msg,
			    const struct fi_ioc *compares, void **compare_desc,
			    size_t compare_count, struct fi_ioc *results, void **result_desc,
			    size_t result_count, uint64_t flags)
{
	return post_message(fid, msg, FI_COMPARE_ATOMIC, (struct vector){compares, compare_count},
			    (struct vector){results, result_count}, flags);
}

static int most_elements(enum fi_datatype datatype, enum fi_op op, uint64_t family, size_t *count)
{
	struct fi_atomic_attr attr;
	const int error = wfi_atomic_query(NULL, datatype, op, &attr, family);

	if (error == 0)
		*count = attr.count;
	return error;
}

static int can_apply(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return most_elements(datatype, op, 0, count);
}

static int can_fetch(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return most_elements(datatype, op, FI_FETCH_ATOMIC, count);
}

static int can_swap(struct fid_ep *fid, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	return most_elements(datatype, op, FI_COMPARE_ATOMIC, count);
}

struct fi_ops_atomic wfi_atomic_ops = {
	.size = sizeof(wfi_atomic_ops),
	.write = apply,
	.writev = apply_vector,
	.writemsg = apply_message,
	.inject = inject,
	.readwrite = fetch,
	.readwritev = fetch_vector,
	.readwritemsg = fetch_message,
	.compwrite = swap,
	.compwritev = swap_vector,
	.compwritemsg = swap_message,
	.writevalid = can_apply,
	.readwritevalid = can_fetch,
	.compwritevalid = can_swap,
};
