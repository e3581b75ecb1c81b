/* SPDX-License-Identifier: BSD-3-Clause */

/* The console's commands that only look. Each is the obey of a struct command. */
#ifndef PERF_SHOW_H
#define PERF_SHOW_H

#include "console.h"

bool show_config(struct console *console, const char *value);
bool show_port_info(struct console *console, const char *value);
bool show_stats(struct console *console, const char *value);
bool show_histogram(struct console *console, const char *value);
bool clear_stats(struct console *console, const char *value);

#endif
