/* SPDX-License-Identifier: BSD-3-Clause */

/* Command lines of the form "[EAL options --] [options]". */
#ifndef APPS_COMMAND_LINE_H
#define APPS_COMMAND_LINE_H

#include "quantity.h"

/* The index of the "--" that ends the EAL's options, or 0. */
int find_separator(int argc, char *const *argv);

enum {
	MAX_SETTINGS = 64
};

/* An option, with exactly one of the places for its value. A table ends with a NULL name. */
struct setting {
	const char *name;
	const char *argument; /* "" for a flag. */
	const char *help;
	bool *flag;
	const char **text;
	const char **address;
	uint32_t *number;
	uint64_t *bytes;
	uint64_t *duration_ns;
	uint32_t *timeout_ms;
	void *place; /* For parse. */
	enum status (*parse)(const char *option, const char *text, void *place);
	char letter;    /* A flag's short name, if it has one. */
	uint32_t least; /* Of a number, or of an address's port. */
	uint32_t most;  /* Of a number or of bytes. */
};

/* Parse what follows the EAL's options. --help and --version end the process. */
enum status settings_parse(const struct setting *settings, const char *usage, int argc,
			   char *const *argv);

/* Parse a line of options, which is cut into words in place. */
enum status settings_parse_line(const struct setting *settings, char *line);

#endif
