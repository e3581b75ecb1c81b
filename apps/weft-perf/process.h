/* SPDX-License-Identifier: BSD-3-Clause */

/* How the process ends: exit statuses, messages on standard error, and signals. */
#ifndef PERF_PROCESS_H
#define PERF_PROCESS_H

#include <stdbool.h>

enum status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
};

enum {
	MESSAGE_BYTES = 512
};

/* Print one line, with unprintable bytes masked because peers and users supply some of it. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* say(), yielding status. */
#define complain(status, ...) (say(__VA_ARGS__), (status))

/* Whether a control call's error is the command line's fault. */
enum status status_of(int error);

void catch_signals(void);

/* Whether SIGINT or SIGTERM has come. */
bool interrupted(void);

#endif
