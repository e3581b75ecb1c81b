/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The structs that start with their own size, which may be that of any release.
 *
 * Such a struct grows only past its old size, since a program may have left anything in the padding
 * at its end. What is added has no padding of its own, and zero in it means "as before".
 */
#ifndef WF_ATTR_H
#define WF_ATTR_H

#include <stddef.h>
#include <stdint.h>

struct wf_sized {
	const char *name;
	size_t first_bytes; /* In the release that brought it in. This never changes. */
	size_t bytes;
};

extern const struct wf_sized wf_sized_atomic_info, wf_sized_channel_attr, wf_sized_context_attr,
	wf_sized_context_info, wf_sized_device_config, wf_sized_device_info, wf_sized_driver,
	wf_sized_mr_attr, wf_sized_peer_info, wf_sized_qp_attr, wf_sized_qp_info, wf_sized_stats;

/* Those that return int give 0 or the result of weft_fail(). */

/* Copy a program's struct into own, with zeroes for what it lacks; or for all, if it is NULL. */
int wf_attr_read(const struct wf_sized *sized, void *own, const void *given);
/* Give a zero field its default, and check its range. */
int wf_attr_limit(uint32_t *field, const char *name, uint32_t by_default, uint32_t least,
		  uint32_t most);
/* Is this a program's struct, with a size that some release could have? */
int wf_info_check(const struct wf_sized *sized, const void *given);
/* Fill in a checked struct from own, but for its size. Fields of later releases become zero. */
void wf_info_write(const struct wf_sized *sized, void *given, const void *own);

#endif
