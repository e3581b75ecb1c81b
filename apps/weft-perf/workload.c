/* SPDX-License-Identifier: BSD-3-Clause */

/* The work of one run, as both ends understand it. */
#include "workload.h"

#include <stdio.h>

#include <rte_common.h>

#include <weft.h>

const char *const op_names[OP_COUNT] = {
	[OP_RPC] = "rpc",
	[OP_SEND] = "send",
	[OP_WRITE] = "write",
	[OP_READ] = "read",
	[OP_FETCH_ADD] = "fetch-add",
	[OP_RAW] = "raw",
	[OP_ATOMIC] = "atomic",
	[OP_MIX] = "mix",
};

static unsigned total_weight(const struct mix *mix)
{
	unsigned total = 0;

	for (unsigned op = 0; op < MIXABLE_OPS; op++)
		total += mix->weights[op];
	return total;
}

/* All zeros if there is no such atomic. */
static struct weft_atomic_info atomic_of(const struct workload *work)
{
	struct weft_atomic_info info = {.struct_bytes = sizeof(info)};

	if (weft_atomic_query(work->atomic_op, work->atomic_type, &info) != 0)
		return (struct weft_atomic_info){0};
	return info;
}

static const char *atomic_flaw(const struct workload *work)
{
	const struct weft_atomic_info atomic = atomic_of(work);

	if (work->swap_bytes != 0)
		return "an atomic has its own byte order: leave out --swap";
	if (work->iov_count != 0 || work->misalign_bytes != 0)
		return "an atomic takes no --iov or --misalign";
	if (work->op == OP_FETCH_ADD &&
	    (work->size_bytes != sizeof(uint64_t) || work->span_bytes != 0))
		return "--op fetch-add works on one word of 8 bytes: leave out --size and --span";
	if (work->op == OP_FETCH_ADD)
		return NULL;
	if (work->verify)
		return "of the atomics, --verify checks only --op fetch-add";
	if (atomic.element_bytes == 0 || work->size_bytes == 0 ||
	    work->size_bytes % atomic.element_bytes != 0 ||
	    work->size_bytes > WEFT_MAX_ATOMIC_BYTES)
		return "an atomic's --size is whole elements, of up to 512 bytes in all";
	if (work->no_fetch && work->atomic_op == WEFT_ATOMIC_READ)
		return "an atomic read must fetch: leave out --no-fetch";
	return NULL;
}

/* An option that would change nothing. */
static const char *idle_option(const struct workload *work)
{
	bool sends = workload_has(work, OP_RPC) || workload_has(work, OP_SEND);

	if (work->op == OP_RAW && (work->verify || work->qps > 1 || work->swap_bytes != 0 ||
				   work->zeros || work->iov_count != 0 || work->span_bytes != 0 ||
				   work->misalign_bytes != 0 || work->registered))
		return "--op raw has no protocol, so it takes no --verify, --qps, --swap, --zeros, "
		       "--iov, --span, --misalign or --register";
	if (work->tagged && !sends)
		return "--tagged needs --op rpc or send";
	if (work->immediate && !workload_has(work, OP_SEND) && !workload_has(work, OP_WRITE))
		return "--immediate needs --op send or write";
	if (work->copy && !sends && !workload_has(work, OP_WRITE))
		return "--copy needs --op rpc, send or write";
	if (work->no_fetch && work->op != OP_ATOMIC)
		return "--no-fetch needs --op atomic";
	if (work->span_bytes != 0 && workload_is_slotted(work))
		return "checked or mixed requests have buffers of their own: leave out --span";
	return NULL;
}

const char *workload_flaw(const struct workload *work)
{
	const char *flaw = idle_option(work);

	if (flaw != NULL)
		return flaw;
	if (work->op == OP_MIX && total_weight(&work->mix) == 0)
		return "the mix has no operation";
	if (work->zeros && work->verify)
		return "--verify varies every payload: leave out --zeros";
	if (work->op == OP_FETCH_ADD || work->op == OP_ATOMIC)
		return atomic_flaw(work);
	if (work->misalign_bytes != 0 && workload_has(work, OP_FETCH_ADD))
		return "an atomic takes no --misalign";
	if (work->copy && work->size_bytes > WEFT_MAX_INLINE_BYTES)
		return "--copy takes a --size of up to 256";
	if (work->swap_bytes != 0 && work->tagged)
		return "a tagged send takes no --swap";
	if (work->swap_bytes != 0 &&
	    (workload_swap_flag(work) == 0 || work->size_bytes % work->swap_bytes != 0))
		return "--swap needs a --size of whole elements";
	return NULL;
}

uint32_t workload_default_bytes(const struct workload *work)
{
	switch (work->op) {
	case OP_ATOMIC:
		return atomic_of(work).element_bytes;
	case OP_FETCH_ADD:
		return sizeof(uint64_t);
	case OP_RAW:
		return 96;
	default:
		return 32;
	}
}

/* Enough requests to keep a few MiB in flight, and two however large they are. */
uint32_t workload_default_depth(enum op op, uint32_t size_bytes)
{
	if (op == OP_RAW)
		return 1024;

	uint32_t most = op == OP_RPC ? 64 : 256;
	uint32_t filling = 4 * AREA_BYTES / RTE_MAX(size_bytes, 1U);

	return filling < 2 ? 2 : RTE_MIN(filling, most);
}

const char *workload_name(const struct workload *work, char name[OP_NAME_BYTES])
{
	const struct mix *mix = &work->mix;
	size_t used = 0;

	if (work->op == OP_ATOMIC)
		snprintf(name, OP_NAME_BYTES, "%s:%s", atomic_of(work).op_name,
			 atomic_of(work).type_name);
	else
		snprintf(name, OP_NAME_BYTES, "%s", op_names[work->op]);
	for (unsigned part = 0; work->op == OP_MIX && part < MIXABLE_OPS; part++)
		if (mix->weights[part] != 0)
			used += (size_t)snprintf(name + used, OP_NAME_BYTES - used, "%s%s:%u",
						 used == 0 ? "" : ",", op_names[part],
						 mix->weights[part]);
	return name;
}

bool workload_has(const struct workload *work, enum op op)
{
	return work->op == OP_MIX && op < MIXABLE_OPS ? work->mix.weights[op] != 0 : work->op == op;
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
	uint32_t fitting = (uint32_t)(workload_area_bytes(work) / RTE_MAX(work->size_bytes, 1U));

	if (work->span_bytes == 0)
		fitting = RTE_MIN(fitting, (uint32_t)BATCH);
	return RTE_MAX(fitting, 1U);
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
	if (workload_has(work, OP_WRITE) || work->op == OP_ATOMIC)
		layout.total_bytes += slotted ? size_bytes * work->depth : pumped_bytes;
	return layout;
}
