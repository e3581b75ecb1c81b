/* SPDX-License-Identifier: BSD-3-Clause */

/* The work of one run, as both ends understand it. */
#include "workload.h"

#include <endian.h>
#include <string.h>

#include <rte_common.h>

#include <weft.h>

enum {
	HELLO_VERIFY = 1 << 0,
	HELLO_SINGLE_RECEIVES = 1 << 1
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
};

_Static_assert(sizeof(struct hello) == HELLO_BYTES, "a hello has no padding");

static const char magic[8] = "wperf/1";

const char *const op_names[OP_COUNT] = {
	[OP_RPC] = "rpc",   [OP_SEND] = "send",           [OP_WRITE] = "write",
	[OP_READ] = "read", [OP_FETCH_ADD] = "fetch-add", [OP_RAW] = "raw",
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

bool workload_is_answered(const struct workload *work)
{
	return work->op == OP_RPC ||
	       (work->verify && (work->op == OP_SEND || work->op == OP_WRITE));
}

uint32_t workload_places(const struct workload *work)
{
	uint32_t fitting = AREA_BYTES / RTE_MAX(work->size_bytes, 1U);

	return fitting == 0 ? 1 : RTE_MIN(fitting, (uint32_t)BATCH);
}

size_t workload_region_bytes(const struct workload *work)
{
	if (work->op == OP_FETCH_ADD)
		return sizeof(uint64_t);
	if (work->op != OP_WRITE && work->op != OP_READ)
		return 0;

	/* A region can't be empty. */
	size_t size_bytes = RTE_MAX(work->size_bytes, 1U);

	if (!work->verify)
		return size_bytes * workload_places(work) * work->lanes;
	return work->op == OP_READ ? size_bytes + READ_SLACK_BYTES : size_bytes * work->depth;
}

void workload_encode(const struct workload *work, uint8_t hello[HELLO_BYTES])
{
	struct hello wire = {
		.session = htole64(work->session),
		.size_bytes = htole32(work->size_bytes),
		.depth = htole32(work->depth),
		.lanes = htole32(work->lanes),
		.op = htole16(work->op),
		.flags = htole16((work->verify ? HELLO_VERIFY : 0) |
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

	if (op >= OP_COUNT || (flags & ~(HELLO_VERIFY | HELLO_SINGLE_RECEIVES)) != 0)
		return "the operation or an option is unknown";
	*work = (struct workload){
		.session = le64toh(wire.session),
		.op = (enum op)op,
		.size_bytes = le32toh(wire.size_bytes),
		.depth = le32toh(wire.depth),
		.lanes = le32toh(wire.lanes),
		.verify = flags & HELLO_VERIFY,
		.single_receives = flags & HELLO_SINGLE_RECEIVES,
	};
	if (work->size_bytes > WEFT_MAX_MESSAGE_BYTES || work->depth > MAX_DEPTH ||
	    work->lanes == 0 || work->lanes > WEFT_MAX_ENGINES || work->lanes > work->depth)
		return "the size, depth or number of engines is out of range";
	return NULL;
}
