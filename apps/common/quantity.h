/* SPDX-License-Identifier: BSD-3-Clause */

/* Values as people type them. Each parser complains, in the option's name, about bad ones. */
#ifndef APPS_QUANTITY_H
#define APPS_QUANTITY_H

#include <stdint.h>

#include "process.h"

/* Read a whole number, perhaps written as 1.5k or 1e6. Returns what follows it, or NULL. */
const char *scan_scaled(const char *text, double base, uint64_t most, uint64_t *number);
const char *scan_bytes(const char *text, uint64_t most, uint64_t *bytes);

/* A count, with k, M or G as powers of 1000. */
enum status parse_count(const char *option, const char *text, uint64_t least, uint64_t most,
			uint64_t *count);

enum status parse_u32(const char *option, const char *text, uint32_t least, uint32_t most,
		      uint32_t *count);

/* Bytes, with k, M or G as powers of 1024. */
enum status parse_bytes(const char *option, const char *text, uint64_t most, uint64_t *bytes);

/* Seconds, or with ms or s after it. */
enum status parse_duration(const char *option, const char *text, double least_s, uint64_t *ns);

enum status parse_timeout(const char *option, const char *text, uint32_t *timeout_ms);

/* "HOST:PORT". The driver judges the host. */
enum status parse_address(const char *option, const char *text, uint32_t least_port,
			  const char **address);

#endif
