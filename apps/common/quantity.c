/* SPDX-License-Identifier: BSD-3-Clause */

/* Values as people type them. */
#include "quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"

#define MAX_SECONDS 1e6

static bool starts_number(const char *text)
{
	return isdigit((unsigned char)text[0]) || text[0] == '.';
}

const char *scan_scaled(const char *text, double base, uint64_t most, uint64_t *number)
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

const char *scan_bytes(const char *text, uint64_t most, uint64_t *bytes)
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

enum status parse_timeout(const char *option, const char *text, uint32_t *timeout_ms)
{
	uint64_t timeout_ns = 0;
	enum status status = parse_duration(option, text, 0.1, &timeout_ns);

	*timeout_ms = (uint32_t)(timeout_ns / NS_PER_MS);
	return status;
}

enum status parse_address(const char *option, const char *text, uint32_t least_port,
			  const char **address)
{
	const char *colon = strrchr(text, ':');
	char name[48];
	uint32_t port;

	if (colon == NULL || text[strlen(text) - 1] == ']')
		return complain(STATUS_USAGE, "%s takes IP:PORT, not \"%s\"", option, text);
	*address = text;
	snprintf(name, sizeof(name), "%s's port", option);
	return parse_u32(name, colon + 1, least_port, UINT32_MAX, &port);
}
