/* SPDX-License-Identifier: BSD-3-Clause */

/* Reading the sized structs that applications pass. */
#include <errno.h>
#include <inttypes.h>

#include "engine/engine.h"

static size_t size_of(const void *given)
{
	size_t bytes;

	memcpy(&bytes, given, sizeof(bytes));
	return bytes;
}

int wf_info_check(const void *info, size_t info_bytes, const char *name)
{
	if (info == NULL)
		return weft_fail(-EINVAL, "the %s is NULL", name);
	if (size_of(info) < info_bytes)
		return weft_fail(-EINVAL, "struct_bytes is %zu: set it to sizeof(struct %s)",
				 size_of(info), name);
	return 0;
}

int wf_attr_read(void *attr, size_t attr_bytes, const void *given, const char *name)
{
	enum {
		MAX_ATTR_BYTES = 4096
	};

	memset(attr, 0, attr_bytes);
	if (given == NULL)
		return 0;
	if (wf_info_check(given, attr_bytes, name) != 0)
		return -EINVAL;
	/* A program built against a later header works for as long as it asks for nothing new. */
	for (size_t i = attr_bytes; i < size_of(given); i++)
		if (size_of(given) > MAX_ATTR_BYTES || ((const uint8_t *)given)[i] != 0)
			return weft_fail(-EINVAL, "the %s has fields that Weft %s doesn't know",
					 name, weft_version());
	memcpy(attr, given, attr_bytes);
	return 0;
}

int wf_attr_limit(uint32_t *field, const char *name, uint32_t by_default, uint32_t least,
		  uint32_t most)
{
	if (*field == 0)
		*field = by_default;
	if (*field < least || *field > most)
		return weft_fail(-EINVAL,
				 "%s is %" PRIu32 ", but must be from %" PRIu32 " to %" PRIu32,
				 name, *field, least, most);
	return 0;
}
