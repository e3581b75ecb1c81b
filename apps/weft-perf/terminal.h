/* SPDX-License-Identifier: BSD-3-Clause */

/* Lines of commands from a terminal, with rte_cmdline's editing, history and completion. */
#ifndef PERF_TERMINAL_H
#define PERF_TERMINAL_H

#include <termios.h>

#include "console.h"

/* The main thread owns it. */
struct terminal {
	struct rdline *editor;
	struct termios saved;
	char line[LINE_BYTES];
	bool editing; /* A line has been begun. */
	bool ended;   /* By Ctrl-D or a hang-up. */
};

/* Take over standard input. Complains on failure. */
bool terminal_open(struct terminal *terminal);
void terminal_close(struct terminal *terminal);

/* Take the keys that have been typed, without waiting. Returns a finished line, or NULL. */
const char *terminal_read(struct terminal *terminal);

/* Forget what has been typed of the line. */
void terminal_drop_line(struct terminal *terminal);

#endif
