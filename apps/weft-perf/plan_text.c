/* SPDX-License-Identifier: BSD-3-Clause */

/* The sizes and operations of a plan, as people type them. */
#include "plan_text.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <weft.h>

#define MAX_WEIGHT 100

enum status parse_sizes(const char *option, const char *text, void *place)
{
	struct plan *plan = place;

	plan->size_count = 0;
	for (const char *next = text;; next++) {
		uint64_t first = 0;

		next = scan_bytes(next, WEFT_MAX_MESSAGE_BYTES, &first);

		uint64_t last = first;

		if (next != NULL && *next == ':')
			next = scan_bytes(next + 1, WEFT_MAX_MESSAGE_BYTES, &last);
		if (next == NULL || (*next != ',' && *next != '\0') || last < first)
			return complain(STATUS_USAGE,
					"%s takes sizes up to 2G, such as 32,4k or the rising "
					"range 1:1M, not \"%s\"",
					option, text);
		for (uint64_t size = first; size <= last; size = size == 0 ? 1 : 2 * size) {
			if (plan->size_count == MAX_SIZES)
				return complain(STATUS_USAGE, "%s takes at most %d sizes", option,
						MAX_SIZES);
			plan->sizes_bytes[plan->size_count++] = (uint32_t)size;
		}
		if (*next == '\0')
			return STATUS_OK;
	}
}

/* Read "OP[:WEIGHT]". Returns what follows it, or NULL. */
static const char *scan_part(const char *text, enum op *op, uint64_t *weight)
{
	text += strspn(text, " ");

	size_t length = strcspn(text, ":=,");

	for (*op = 0; *op < OP_MIX; (*op)++)
		if (strlen(op_names[*op]) == length &&
		    strncasecmp(text, op_names[*op], length) == 0)
			break;
	if (*op == OP_MIX)
		return NULL;
	text += length;
	*weight = 1;
	if (*text != ':' && *text != '=')
		return text;
	text = scan_scaled(text + 1, 1000, MAX_WEIGHT, weight);
	return text != NULL && *text == '%' ? text + 1 : text;
}

enum status parse_op(const char *option, const char *text, void *place)
{
	struct workload *work = place;
	struct mix mix = {0};
	unsigned parts = 0;

	for (const char *next = text;; next++) {
		uint64_t weight = 0;
		enum op op;

		next = scan_part(next, &op, &weight);
		if (next == NULL || (*next != ',' && *next != '\0') || weight == 0)
			return complain(
				STATUS_USAGE,
				"%s takes rpc, send, write, read, fetch-add, atomic, raw, or a mix "
				"with weights from 1 to %d such as read:7,write:3, not \"%s\"",
				option, MAX_WEIGHT, text);
		if (++parts == 1 && *next == '\0') {
			work->op = op;
			work->mix = mix;
			return STATUS_OK;
		}
		if (op >= MIXABLE_OPS || mix.weights[op] != 0)
			return complain(STATUS_USAGE, "%s can't mix %s%s, as \"%s\" does", option,
					op_names[op], op >= MIXABLE_OPS ? "" : " in twice", text);
		mix.weights[op] = (uint8_t)weight;
		if (*next == '\0')
			break;
	}
	work->op = OP_MIX;
	work->mix = mix;
	return STATUS_OK;
}

enum status parse_atomic(const char *option, const char *text, void *place)
{
	struct workload *work = place;

	for (unsigned kind = 0; kind < WEFT_ATOMIC_OP_COUNT * WEFT_ATOMIC_TYPE_COUNT; kind++) {
		struct weft_atomic_info info = {.struct_bytes = sizeof(info)};
		char name[OP_NAME_BYTES];

		work->atomic_op = (uint8_t)(kind / WEFT_ATOMIC_TYPE_COUNT);
		work->atomic_type = (uint8_t)(kind % WEFT_ATOMIC_TYPE_COUNT);
		if (weft_atomic_query(work->atomic_op, work->atomic_type, &info) != 0)
			continue;
		snprintf(name, sizeof(name), "%s:%s", info.op_name, info.type_name);
		work->op = OP_ATOMIC;
		if (strcasecmp(name, text) == 0)
			return STATUS_OK;
	}
	return complain(STATUS_USAGE,
			"%s takes a pair from weft-info --atomics, such as min:double, not \"%s\"",
			option, text);
}
