/* SPDX-License-Identifier: BSD-3-Clause */

/* The console's commands: command.c matches and completes them, and action.c carries them out. */
#ifndef PERF_COMMAND_H
#define PERF_COMMAND_H

#include "console.h"

struct command {
	const char *name;     /* Its words, a space apart. */
	const char *argument; /* For help; NULL if it takes none. */
	const char *help;
	const char *const *choices; /* Values to complete, ending with NULL. May be NULL. */
	bool for_clients;           /* It is about the work, which a server doesn't choose. */
	/* Returns false, having complained and changed nothing, if the command is a mistake. */
	bool (*obey)(struct console *console, const char *value);
};

/* Ends with one that has no name. No name is the start of another. */
extern const struct command commands[];

/* Carry out a line, which may be blank. Returns as obey does. */
bool command_obey(struct console *console, const char *line);

/* Store what must follow typed, if anything must. */
bool command_complete(const char *typed, char *text, size_t text_bytes);

/* Store the help for the index'th command that typed could become, if there are that many. */
bool command_describe(const char *typed, unsigned index, char *text, size_t text_bytes);

#endif
