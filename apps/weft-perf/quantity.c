/* SPDX-License-Identifier: BSD-3-Clause */

/* Values as people type them. */
#include "quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "clock.h"

#define MAX_SECONDS 1e6
#define MAX_WEIGHT 100

static bool starts_number(const char *text)
{
	return isdigit((unsigned char)text[0]) || text[0] == '.';
}

/* Read a whole number, perhaps written as 1.5k or 1e6. Returns what follows it, or NULL. */
static const char *scan_scaled(const char *text, double base, uint64_t most, uint64_t *number)
{
	static const char prefixes[] = "kmg";
	char *end;

	if (!starts_number(text))
		return NULL;

	double value = strtod(text, &end);
	const char *prefix = *end == '\0' ? NULL : strchr(prefixes, tolower((unsigned char)*end));

	if (end == text)
		return NULL;
	if (prefix != NULL) {
		for (const char *power = prefixes; power <= prefix; power++)
			value *= base;
		end++;
	}
	if (value > (double)most || value != (double)(uint64_t)value)
		return NULL;
	*number = (uint64_t)value;
	return end;
}

static const char *scan_bytes(const char *text, uint64_t most, uint64_t *bytes)
{
	const char *end = scan_scaled(text + strspn(text, " "), 1024, most, bytes);

	if (end == NULL)
		return NULL;
	if (*end == 'i' && isalpha((unsigned char)end[-1]))
		end++;
	return *end == 'B' || *end == 'b' ? end + 1 : end;
}

enum status parse_count(const char *option, const char *text, uint64_t least, uint64_t most,
			uint64_t *count)
{
	const char *end = scan_scaled(text, 1000, most, count);

	if (end == NULL || *end != '\0' || *count < least)
		return complain(STATUS_USAGE,
				"%s takes a whole number from %" PRIu64 " to %" PRIu64
				", not \"%s\"",
				option, least, most, text);
	return STATUS_OK;
}

enum status parse_u32(const char *option, const char *text, uint32_t least, uint32_t most,
		      uint32_t *count)
{
	uint64_t wide = 0;
	enum status status = parse_count(option, text, least, most, &wide);

	*count = (uint32_t)wide;
	return status;
}

enum status parse_bytes(const char *option, const char *text, uint64_t most, uint64_t *bytes)
{
	const char *end = scan_bytes(text, most, bytes);

	if (end == NULL || *end != '\0')
		return complain(STATUS_USAGE, "%s takes bytes, such as 512M or 4G, not \"%s\"",
				option, text);
	return STATUS_OK;
}

enum status parse_duration(const char *option, const char *text, double least_s, uint64_t *ns)
{
	char *unit;
	double seconds = strtod(text, &unit);
	bool milli = strcmp(unit, "ms") == 0;

	if (milli)
		seconds /= 1000;
	if (!starts_number(text) || !(milli || *unit == '\0' || strcmp(unit, "s") == 0) ||
	    seconds < least_s || seconds > MAX_SECONDS)
		return complain(
			STATUS_USAGE,
			"%s takes from %g to %.0f seconds, such as 2.5 or 500ms, not \"%s\"",
			option, least_s, MAX_SECONDS, text);
	*ns = (uint64_t)(seconds * (double)NS_PER_SECOND);
	return STATUS_OK;
}

enum status parse_sizes(const char *option, const char *text, struct plan *plan)
{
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

enum status parse_op(const char *option, const char *text, struct plan *plan)
{
	struct mix mix = {0};
	unsigned parts = 0;

	for (const char *next = text;; next++) {
		uint64_t weight = 0;
		enum op op;

		next = scan_part(next, &op, &weight);
		if (next == NULL || (*next != ',' && *next != '\0') || weight == 0)
			return complain(
				STATUS_USAGE,
				"%s takes rpc, send, write, read, fetch-add, raw, or a mix with "
				"weights from 1 to %d such as read:7,write:3, not \"%s\"",
				option, MAX_WEIGHT, text);
		if (++parts == 1 && *next == '\0') {
			plan->op = op;
			plan->mix = mix;
			return STATUS_OK;
		}
		if (op == OP_RAW || mix.weights[op] != 0)
			return complain(STATUS_USAGE, "%s can't mix %s%s, as \"%s\" does", option,
					op_names[op], op == OP_RAW ? "" : " in twice", text);
		mix.weights[op] = (uint8_t)weight;
		if (*next == '\0')
			break;
	}
	plan->op = OP_MIX;
	plan->mix = mix;
	return STATUS_OK;
}
