/* SPDX-License-Identifier: BSD-3-Clause */

/* How the process ends: exit statuses, messages on standard error, and signals. */
#ifndef APPS_PROCESS_H
#define APPS_PROCESS_H

#include <stdbool.h>

enum status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
};

enum {
	MESSAGE_BYTES = 512
};

/* Each program defines it. */
extern char program_name[];

/* Print one line, with unprintable bytes masked because peers and users supply some of it. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Put this before what the calling thread says, such as a file's name and line; NULL for nothing.
 */
void say_where(const char *where);

/*
 * A prompt or a live rate leaves a terminal's line open. Whoever prints next, from any thread,
 * erases it first; say() does so itself.
 */
void line_left_open(int terminal_fd);
void line_closed(void);
bool line_is_open(void);
void line_erase(void);

/* say(), yielding status. */
#define complain(status, ...) (say(__VA_ARGS__), (status))

/* The line that scripts wait for. */
void say_listening(const char *address);

/* Whether a control call's error is the command line's fault. */
enum status status_of(int error);

void catch_signals(void);

/* Whether SIGINT or SIGTERM has come. */
bool interrupted(void);

/* Forget a SIGINT, which at a console only ends what is going on. Returns whether one had come. */
bool forgive_interrupt(void);

#endif
