/* SPDX-License-Identifier: BSD-3-Clause */

/* Command lines of the form "[EAL options --] [options]". */
#ifndef APPS_COMMAND_LINE_H
#define APPS_COMMAND_LINE_H

#include <getopt.h>

#include "quantity.h"

/* The index of the "--" that ends the EAL's options, or 0. */
int find_separator(int argc, char *const *argv);

/* getopt_long(), for optind < argc. Complains and returns -1 if the next word is no option. */
int next_option(int argc, char *const *argv, const char *letters, const struct option *options);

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
	uint32_t least; /* Of a number, or of an address's port. */
	uint32_t most;  /* Of a number or of bytes. */
};

/* Parse what follows the EAL's options. --help and --version end the process. */
enum status settings_parse(const struct setting *settings, const char *usage, int argc,
			   char *const *argv);

#endif
