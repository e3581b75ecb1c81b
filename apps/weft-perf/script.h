/* SPDX-License-Identifier: BSD-3-Clause */

/* Lines of commands from a file or a pipe, read without ever waiting. */
#ifndef PERF_SCRIPT_H
#define PERF_SCRIPT_H

#include "console.h"

/* The main thread owns it. */
struct script {
	int fd;
	const char *name;
	unsigned number;               /* Of the line being read. */
	char where[MESSAGE_BYTES / 2]; /* The same, for say_where(). */
	char line[LINE_BYTES];         /* Without its comment or its end. */
	size_t length;                 /* Counts what didn't fit. */
	bool in_comment;
	bool finished_line;
	char previous;
};

enum script_news {
	SCRIPT_LINE,
	SCRIPT_NOTHING_YET,
	SCRIPT_ENDED,
	/* These two have been complained about. */
	SCRIPT_BAD_LINE,
	SCRIPT_UNREADABLE,
};

/* "-" is standard input. Complains on failure; close it even then. */
bool script_open(struct script *script, const char *path);
void script_close(struct script *script);

enum script_news script_read(struct script *script);

#endif
