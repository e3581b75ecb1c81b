/* SPDX-License-Identifier: BSD-3-Clause */

/* The work of one run, as both ends understand it. */
#include "workload.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

#include <rte_common.h>

#include <weft.h>

enum {
	HELLO_VERIFY = 1 << 0,
	HELLO_SINGLE_RECEIVES = 1 << 1,
	HELLO_ZEROS = 1 << 2,
};

/* Little-endian. */
struct hello {
	char magic[8];
	uint64_t session;
	uint32_t size_bytes;
	uint32_t depth;
	uint32_t lanes;
	uint16_t op;
	uint16_t flags;
	uint32_t qps;
	uint32_t back_port;
	struct mix mix;
	uint8_t swap_bytes;
	uint8_t reserved[2];
};

_Static_assert(sizeof(struct hello) == HELLO_BYTES, "a hello has no padding");

static const char magic[8] = "wperf/2";

const char *const op_names[OP_COUNT] = {
	[OP_RPC] = "rpc",   [OP_SEND] = "send",           [OP_WRITE] = "write",
	[OP_READ] = "read", [OP_FETCH_ADD] = "fetch-add", [OP_RAW] = "raw",
	[OP_MIX] = "mix",
};

/* Enough requests to keep a few MiB in flight, and two however large they are. */
uint32_t workload_default_depth(enum op op, uint32_t size_bytes)
{
	if (op == OP_RAW)
		return 1024;

	uint32_t most = op == OP_RPC ? 64 : 256;
	uint32_t filling = 4 * AREA_BYTES / RTE_MAX(size_bytes, 1U);

	return filling < 2 ? 2 : RTE_MIN(filling, most);
}

const char *workload_name(enum op op, const struct mix *mix, char name[OP_NAME_BYTES])
{
	size_t used = 0;

	snprintf(name, OP_NAME_BYTES, "%s", op_names[op]);
	for (unsigned part = 0; op == OP_MIX && part < MIXABLE_OPS; part++)
		if (mix->weights[part] != 0)
			used += (size_t)snprintf(name + used, OP_NAME_BYTES - used, "%s%s:%u",
						 used == 0 ? "" : ",", op_names[part],
						 mix->weights[part]);
	return name;
}

bool workload_has(const struct workload *work, enum op op)
{
	return work->op == OP_MIX ? work->mix.weights[op] != 0 : work->op == op;
}

static unsigned total_weight(const struct mix *mix)
{
	unsigned total = 0;

	for (unsigned op = 0; op < MIXABLE_OPS; op++)
		total += mix->weights[op];
	return total;
}

/* Steps of the golden ratio interleave the operations, and keep any stretch close to the mix. */
enum op workload_op_of(const struct workload *work, uint64_t ticket)
{
	if (work->op != OP_MIX)
		return work->op;

	uint64_t fraction = ticket / MAX_DEPTH * UINT64_C(0x9e3779b97f4a7c15) >> 32;
	uint64_t place = fraction * total_weight(&work->mix) >> 32;
	enum op op = 0;

	while (place >= work->mix.weights[op])
		place -= work->mix.weights[op++];
	return op;
}

uint32_t workload_payload_bytes(const struct workload *work, enum op op)
{
	return op == OP_FETCH_ADD ? sizeof(uint64_t) : work->size_bytes;
}

uint8_t workload_swap_flag(const struct workload *work)
{
	static const uint8_t flags[] = {[2] = WEFT_SWAP_2, [4] = WEFT_SWAP_4, [8] = WEFT_SWAP_8};

	return work->swap_bytes < RTE_DIM(flags) ? flags[work->swap_bytes] : 0;
}

bool workload_answers(const struct workload *work, enum op op)
{
	return op == OP_RPC || (work->verify && (op == OP_SEND || op == OP_WRITE));
}

bool workload_has_answers(const struct workload *work)
{
	for (enum op op = 0; op < MIXABLE_OPS; op++)
		if (workload_has(work, op) && workload_answers(work, op))
			return true;
	return false;
}

uint32_t workload_places(const struct workload *work)
{
	uint32_t fitting = AREA_BYTES / RTE_MAX(work->size_bytes, 1U);

	return fitting == 0 ? 1 : RTE_MIN(fitting, (uint32_t)BATCH);
}

struct region_layout workload_region(const struct workload *work)
{
	/* A region can't be empty. */
	size_t size_bytes = RTE_MAX(work->size_bytes, 1U);
	size_t pumped_bytes = size_bytes * workload_places(work) * work->lanes;
	bool slotted = workload_is_slotted(work);
	struct region_layout layout = {0};

	if (workload_has(work, OP_FETCH_ADD))
		layout.read_offset = RTE_CACHE_LINE_MIN_SIZE;
	if (workload_has(work, OP_READ))
		layout.read_bytes = slotted ? size_bytes + READ_SLACK_BYTES : pumped_bytes;
	layout.write_offset = layout.read_offset + layout.read_bytes;
	layout.total_bytes = layout.write_offset;
	if (workload_has(work, OP_WRITE))
		layout.total_bytes += slotted ? size_bytes * work->depth : pumped_bytes;
	return layout;
}

void workload_encode(const struct workload *work, uint8_t hello[HELLO_BYTES])
{
	struct hello wire = {
		.session = htole64(work->session),
		.size_bytes = htole32(work->size_bytes),
		.depth = htole32(work->depth),
		.lanes = htole32(work->lanes),
		.qps = htole32(work->qps),
		.back_port = htole32(work->back_port),
		.mix = work->mix,
		.swap_bytes = work->swap_bytes,
		.op = htole16(work->op),
		.flags = htole16((work->verify ? HELLO_VERIFY : 0) |
				 (work->zeros ? HELLO_ZEROS : 0) |
				 (work->single_receives ? HELLO_SINGLE_RECEIVES : 0)),
	};

	memcpy(wire.magic, magic, sizeof(magic));
	memcpy(hello, &wire, sizeof(wire));
}

const char *workload_decode(struct workload *work, const uint8_t *hello, size_t hello_bytes)
{
	struct hello wire;

	if (hello_bytes != sizeof(wire) || memcmp(hello, magic, sizeof(magic)) != 0)
		return "the client is not this version of weft-perf";
	memcpy(&wire, hello, sizeof(wire));

	unsigned op = le16toh(wire.op);
	unsigned flags = le16toh(wire.flags);

	if (op >= OP_COUNT || (flags & ~(HELLO_VERIFY | HELLO_SINGLE_RECEIVES | HELLO_ZEROS)) != 0)
		return "the operation or an option is unknown";
	*work = (struct workload){
		.session = le64toh(wire.session),
		.op = (enum op)op,
		.size_bytes = le32toh(wire.size_bytes),
		.depth = le32toh(wire.depth),
		.lanes = le32toh(wire.lanes),
		.qps = le32toh(wire.qps),
		.back_port = le32toh(wire.back_port),
		.mix = wire.mix,
		.swap_bytes = wire.swap_bytes,
		.zeros = flags & HELLO_ZEROS,
		.verify = flags & HELLO_VERIFY,
		.single_receives = flags & HELLO_SINGLE_RECEIVES,
	};
	if (work->size_bytes > WEFT_MAX_MESSAGE_BYTES || work->depth > MAX_DEPTH ||
	    work->lanes == 0 || work->lanes > WEFT_MAX_ENGINES || work->lanes > work->depth)
		return "the size, depth or number of engines is out of range";
	if (work->swap_bytes != 0 &&
	    (workload_swap_flag(work) == 0 || work->size_bytes % work->swap_bytes != 0))
		return "the size is not a whole number of elements to swap";
	if (work->op == OP_MIX && total_weight(&work->mix) == 0)
		return "the mix has no operation";
	if (work->back_port != 0 && (work->op == OP_RAW || work->qps == 0 || work->qps > MAX_QPS))
		return "that work can't be done both ways";
	return NULL;
}
