/* SPDX-License-Identifier: BSD-3-Clause */

/* A driver's settings, written as "KEY=VALUE[,...]". Any thread. */
#ifndef WEFT_DRIVERS_OPTIONS_H
#define WEFT_DRIVERS_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One key. Set exactly one of the pointers; what it points to holds the default. */
struct weft_option {
	const char *key;
	uint64_t *integer;   /* Decimal or "0x...", from min to max. */
	double *probability; /* "0.05" or "5%". */
	bool *flag;          /* 1, on, yes, true, their opposites, or the bare key. */
	unsigned *choice;    /* An index into choices. */
	uint64_t min;
	uint64_t max;
	const char *const *choices; /* Ends with NULL. */
};

/*
 * Store the values that text gives. The table ends with a NULL key; owner names the driver in
 * messages. Text may be NULL, blanks and empty items are skipped, and a repeated key keeps its
 * last value. Fails with -EINVAL, perhaps after storing earlier values.
 */
int weft_options_parse(const char *owner, const char *text, const struct weft_option *options);

#endif
