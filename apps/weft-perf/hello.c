/* SPDX-License-Identifier: BSD-3-Clause */

/* How a client tells the server its work. */
#include "hello.h"

#include <endian.h>
#include <string.h>

#include <rte_common.h>

#include <weft.h>

/* Little-endian. */
struct hello {
	char magic[8];
	uint64_t session;
	uint64_t warmup_ns;
	uint32_t size_bytes;
	uint32_t depth;
	uint32_t lanes;
	uint32_t qps;
	uint32_t back_port;
	uint32_t span_bytes;
	uint16_t op;
	uint16_t flags;
	struct mix mix;
	uint8_t swap_bytes;
	uint8_t iov_count;
	uint8_t misalign_bytes;
	uint8_t atomic_op;
	uint8_t atomic_type;
	uint8_t reserved[2];
};

_Static_assert(sizeof(struct hello) == HELLO_BYTES, "a hello has no padding");

static const char magic[8] = "wperf/3";

/* The bool that each bit of flags stands for. */
static const size_t flag_offsets[] = {
	offsetof(struct workload, verify),    offsetof(struct workload, single_receives),
	offsetof(struct workload, zeros),     offsetof(struct workload, tagged),
	offsetof(struct workload, immediate), offsetof(struct workload, copy),
	offsetof(struct workload, no_fetch),  offsetof(struct workload, registered),
};

void hello_encode(const struct workload *work, uint8_t hello[HELLO_BYTES])
{
	uint16_t flags = 0;

	for (unsigned bit = 0; bit < RTE_DIM(flag_offsets); bit++)
		flags |= *(const bool *)((const char *)work + flag_offsets[bit]) << bit;

	struct hello wire = {
		.session = htole64(work->session),
		.warmup_ns = htole64(work->warmup_ns),
		.size_bytes = htole32(work->size_bytes),
		.depth = htole32(work->depth),
		.lanes = htole32(work->lanes),
		.qps = htole32(work->qps),
		.back_port = htole32(work->back_port),
		.span_bytes = htole32((uint32_t)work->span_bytes),
		.op = htole16(work->op),
		.flags = htole16(flags),
		.mix = work->mix,
		.swap_bytes = (uint8_t)work->swap_bytes,
		.iov_count = (uint8_t)work->iov_count,
		.misalign_bytes = (uint8_t)work->misalign_bytes,
		.atomic_op = work->atomic_op,
		.atomic_type = work->atomic_type,
	};

	memcpy(wire.magic, magic, sizeof(magic));
	memcpy(hello, &wire, sizeof(wire));
}

const char *hello_decode(struct workload *work, const uint8_t *hello, size_t hello_bytes)
{
	struct hello wire;

	if (hello_bytes != sizeof(wire) || memcmp(hello, magic, sizeof(magic)) != 0)
		return "the client is not this version of weft-perf";
	memcpy(&wire, hello, sizeof(wire));

	unsigned op = le16toh(wire.op);
	unsigned flags = le16toh(wire.flags);

	if (op >= OP_COUNT || flags >> RTE_DIM(flag_offsets) != 0)
		return "the operation or an option is unknown";
	*work = (struct workload){
		.session = le64toh(wire.session),
		.warmup_ns = le64toh(wire.warmup_ns),
		.op = (enum op)op,
		.mix = wire.mix,
		.size_bytes = le32toh(wire.size_bytes),
		.depth = le32toh(wire.depth),
		.lanes = le32toh(wire.lanes),
		.qps = le32toh(wire.qps),
		.back_port = le32toh(wire.back_port),
		.span_bytes = le32toh(wire.span_bytes),
		.swap_bytes = wire.swap_bytes,
		.iov_count = wire.iov_count,
		.misalign_bytes = wire.misalign_bytes,
		.atomic_op = wire.atomic_op,
		.atomic_type = wire.atomic_type,
	};
	for (unsigned bit = 0; bit < RTE_DIM(flag_offsets); bit++)
		*(bool *)((char *)work + flag_offsets[bit]) = flags >> bit & 1;
	if (work->size_bytes > WEFT_MAX_MESSAGE_BYTES || work->depth > MAX_DEPTH ||
	    work->lanes == 0 || work->lanes > WEFT_MAX_ENGINES || work->lanes > work->depth)
		return "the size, depth or number of engines is out of range";
	if (work->iov_count > WEFT_MAX_IOV || work->misalign_bytes > MAX_MISALIGN_BYTES)
		return "the scatter list or the misalignment is out of range";
	if (work->back_port != 0 && (work->op == OP_RAW || work->qps == 0 || work->qps > MAX_QPS))
		return "that work can't be done both ways";
	return workload_flaw(work);
}
