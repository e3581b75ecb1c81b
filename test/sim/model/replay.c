/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The reference: a QP is its requests, executed one at a time and in order on plain memory. Bytes
 * that a "may have executed" request could have changed are unknown until they are written again.
 */
#include <isa-l/crc.h>

#include "model.h"

static uint8_t expected[MAX_REQUEST_BYTES];
static uint8_t unknown[MAX_REQUEST_BYTES];

uint32_t content_of(const uint8_t *bytes, uint32_t count)
{
	return crc32_gzip_refl(0, bytes, count);
}

static bool may_have_executed(const struct request *request)
{
	return request->outcome != NOT_EXECUTED && !request->is_forbidden &&
	       !request->is_misaligned && !request->is_misposted;
}

static bool changes_memory(const struct request *request)
{
	return may_have_executed(request) &&
	       (request->posted.op == WEFT_OP_WRITE || request->posted.op == WEFT_OP_ATOMIC);
}

/* May a relaxed read have seen a later request's work in this byte? */
static bool is_overtaken(const struct request *read, uint32_t offset)
{
	if (!(read->posted.flags & WEFT_RELAXED))
		return false;
	for (const struct request *later = read->next; later != NULL; later = later->next)
		if (changes_memory(later) && offset - later->offset < later->posted.length_bytes)
			return true;
	return false;
}

static void check_result(const struct request *request)
{
	const uint32_t offset = request->offset;

	if (memcmp(request->result, expected + offset, request->buffer.bytes) == 0)
		return;
	for (uint32_t i = 0; i < request->buffer.bytes; i++)
		REQUIRE(request->result[i] == expected[offset + i] || unknown[offset + i] ||
				is_overtaken(request, offset + i),
			"request %u fetched a wrong byte at %u", (uint32_t)request->posted.id,
			offset + i);
}

static uint64_t load(const uint8_t *from, uint32_t bytes)
{
	uint64_t value = 0;

	memcpy((uint8_t *)&value + (BYTE_ORDER == BIG_ENDIAN ? 8 - bytes : 0), from, bytes);
	return value;
}

static uint64_t apply(unsigned op, uint64_t target, uint64_t operand, uint64_t compare)
{
	switch (op) {
	case WEFT_ATOMIC_SUM:
		return target + operand;
	case WEFT_ATOMIC_BXOR:
		return target ^ operand;
	case WEFT_ATOMIC_SWAP:
		return operand;
	case WEFT_ATOMIC_CSWAP_LT:
		return compare < target ? operand : target;
	case WEFT_ATOMIC_MSWAP:
		return (operand & compare) | (target & ~compare);
	default:
		return target;
	}
}

static void execute_atomic(const struct request *request)
{
	const uint32_t bytes = request->posted.length_bytes;
	const uint32_t unit = 1U << request->posted.atomic_type / 2;

	for (uint32_t at = 0; at < bytes; at += unit) {
		const uint32_t offset = request->offset + at;
		const uint64_t value =
			apply(request->posted.atomic_op, load(expected + offset, unit),
			      load(request->payload + at, unit),
			      load(request->payload + bytes + at, unit));

		memcpy(expected + offset,
		       (const uint8_t *)&value + (BYTE_ORDER == BIG_ENDIAN ? 8 - unit : 0), unit);
		memset(unknown + offset, load(unknown + offset, unit) != 0, unit);
	}
}

static void execute(const struct request *request)
{
	const uint32_t bytes = request->posted.length_bytes;

	if (request->result != NULL)
		check_result(request);
	if (!changes_memory(request))
		return;
	if (request->outcome != DONE) {
		memset(unknown + request->offset, true, bytes);
	} else if (request->posted.op == WEFT_OP_ATOMIC) {
		execute_atomic(request);
	} else {
		memcpy(expected + request->offset, request->payload, bytes);
		memset(unknown + request->offset, false, bytes);
	}
}

/* A send that has killed a key has killed it for all that come after. */
static void check_key_is_spent(const struct request *send)
{
	for (const struct request *later = send->next; later != NULL; later = later->next)
		REQUIRE(later->outcome != DONE || later->grant != send->grant,
			"request %u used a key that had been invalidated",
			(uint32_t)later->posted.id);
}

static bool may_arrive(const struct request *request)
{
	return may_have_executed(request) &&
	       (request->posted.op == WEFT_OP_SEND || request->posted.flags & WEFT_IMMEDIATE);
}

static bool arrived_as(const struct request *request, const struct arrival *arrival)
{
	const struct weft_request *posted = &request->posted;
	const bool is_send = posted->op == WEFT_OP_SEND;

	return arrival->op == (is_send ? WEFT_OP_RECV : WEFT_EVENT_WRITTEN) &&
	       arrival->flags == (posted->flags & (WEFT_IMMEDIATE | WEFT_INVALIDATE)) &&
	       arrival->bytes == posted->length_bytes && arrival->immediate == posted->immediate &&
	       arrival->invalidated == (posted->flags & WEFT_INVALIDATE ? posted->key : 0) &&
	       arrival->content ==
		       (is_send ? content_of(request->payload, arrival->bytes) : request->offset);
}

/* Are the arrivals just the requests that succeeded and some that may have, in order? */
// NOLINTNEXTLINE(misc-no-recursion): it branches only at a request whose fate is unknown.
static bool accounts_for(const struct request *request, const struct arrival *arrivals,
			 uint32_t count)
{
	for (; request != NULL; request = request->next) {
		if (!may_arrive(request))
			continue;

		const bool matches = count != 0 && arrived_as(request, arrivals);

		if (request->outcome == DONE) {
			if (!matches)
				return false;
			arrivals++;
			count--;
		} else if (matches && accounts_for(request->next, arrivals + 1, count - 1)) {
			return true;
		}
	}
	return count == 0;
}

void replay(const struct end *end)
{
	const struct end *target = end->peer;

	memcpy(expected, memory_origin(target), world.memory_bytes);
	memset(unknown, false, world.memory_bytes);
	for (const struct request *request = end->first; request != NULL; request = request->next) {
		execute(request);
		if (request->outcome == DONE && request->posted.flags & WEFT_INVALIDATE)
			check_key_is_spent(request);
	}
	REQUIRE(accounts_for(end->first, target->arrivals, target->arrival_count),
		"what arrived at end %u is not what was sent, once each and in order",
		target->index);
	if (memcmp(target->memory, expected, world.memory_bytes) == 0)
		return;
	for (uint32_t i = 0; i < world.memory_bytes; i++)
		REQUIRE(target->memory[i] == expected[i] || unknown[i],
			"end %u has a wrong byte at %u", target->index, i);
}
