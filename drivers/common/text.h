/* SPDX-License-Identifier: BSD-3-Clause */

/* Pieces of text that users typed, for the parsers. */
#ifndef WEFT_DRIVERS_TEXT_H
#define WEFT_DRIVERS_TEXT_H

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Cut the blanks from both ends, in place. */
static inline char *text_trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* End text at its first separator, and return what follows; NULL if it has none. */
static inline char *text_split(char *text, char separator)
{
	char *rest = strchr(text, separator);

	if (rest != NULL)
		*rest++ = '\0';
	return rest;
}

/* Read decimal, or hexadecimal after "0x". A leading zero doesn't mean octal. */
static inline bool text_to_integer(const char *text, uint64_t max, uint64_t *value)
{
	bool hexadecimal = strncasecmp(text, "0x", 2) == 0;
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return false;
	errno = 0;
	*value = strtoull(text, &end, hexadecimal ? 16 : 10);
	return errno == 0 && *end == '\0' && *value <= max;
}

#endif
