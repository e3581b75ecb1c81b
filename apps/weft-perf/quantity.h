/* SPDX-License-Identifier: BSD-3-Clause */

/* Values as people type them. Each parser complains, in the option's name, about bad ones. */
#ifndef PERF_QUANTITY_H
#define PERF_QUANTITY_H

#include "options.h"

/* A count, with k, M or G as powers of 1000. */
enum status parse_count(const char *option, const char *text, uint64_t least, uint64_t most,
			uint64_t *count);

enum status parse_u32(const char *option, const char *text, uint32_t least, uint32_t most,
		      uint32_t *count);

/* Bytes, with k, M or G as powers of 1024. */
enum status parse_bytes(const char *option, const char *text, uint64_t most, uint64_t *bytes);

/* Seconds, or with ms or s after it. */
enum status parse_duration(const char *option, const char *text, double least_s, uint64_t *ns);

/* "N", "A:B" and lists of them, appended to the plan. */
enum status parse_sizes(const char *option, const char *text, struct plan *plan);

/* An operation, or a mix such as "read:7,write:3". */
enum status parse_op(const char *option, const char *text, struct plan *plan);

#endif
