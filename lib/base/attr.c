/* SPDX-License-Identifier: BSD-3-Clause */

/* Reading and filling in the sized structs that programs pass. */
#include "base/attr.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/compiler.h"
#include "weft_driver.h"

/* A larger struct_bytes was never set. */
enum {
	MAX_STRUCT_BYTES = 4096
};

#define SIZED(tag, first_bytes)                                            \
	const struct wf_sized wf_sized_##tag = {"weft_" #tag, first_bytes, \
						sizeof(struct weft_##tag)}

SIZED(atomic_info, 48);
SIZED(channel_attr, 40);
SIZED(context_attr, 128);
SIZED(context_info, 168);
SIZED(device_config, 64);
SIZED(device_info, 936);
SIZED(driver, 144);
SIZED(mr_attr, 32);
SIZED(peer_info, 168);
SIZED(qp_attr, 48);
SIZED(qp_info, 112);
SIZED(stats, 176);

static size_t size_of(const void *given)
{
	size_t bytes;

	memcpy(&bytes, given, sizeof(bytes));
	return bytes;
}

int wf_info_check(const struct wf_sized *sized, const void *given)
{
	if (given == NULL)
		return weft_fail(-EINVAL, "the %s is NULL", sized->name);
	if (size_of(given) < sized->first_bytes || size_of(given) > MAX_STRUCT_BYTES)
		return weft_fail(-EINVAL, "struct_bytes is %zu: set it to sizeof(struct %s)",
				 size_of(given), sized->name);
	return 0;
}

void wf_info_write(const struct wf_sized *sized, void *given, const void *own)
{
	const size_t bytes = size_of(given);

	memset(given, 0, bytes);
	memcpy(given, own, WF_MIN(bytes, sized->bytes));
	memcpy(given, &bytes, sizeof(bytes));
}

int wf_attr_read(const struct wf_sized *sized, void *own, const void *given)
{
	memset(own, 0, sized->bytes);
	if (given != NULL) {
		if (wf_info_check(sized, given) != 0)
			return -EINVAL;
		/* A program built for a later release works for as long as it asks nothing new. */
		for (size_t i = sized->bytes; i < size_of(given); i++)
			if (((const uint8_t *)given)[i] != 0)
				return weft_fail(-EINVAL,
						 "the %s sets fields that need a later libweft",
						 sized->name);
		memcpy(own, given, WF_MIN(size_of(given), sized->bytes));
	}
	memcpy(own, &sized->bytes, sizeof(sized->bytes));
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
