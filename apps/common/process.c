/* SPDX-License-Identifier: BSD-3-Clause */

/* How the process ends: exit statuses, messages on standard error, and signals. */
#include "process.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* Relaxed, all: they publish nothing but themselves. */
static atomic_bool got_sigint;
static atomic_bool got_sigterm;
static atomic_int open_line_fd = -1;

static _Thread_local const char *place;

void line_left_open(int terminal_fd)
{
	atomic_store_explicit(&open_line_fd, terminal_fd, memory_order_relaxed);
}

void line_closed(void)
{
	line_left_open(-1);
}

bool line_is_open(void)
{
	return atomic_load_explicit(&open_line_fd, memory_order_relaxed) >= 0;
}

void line_erase(void)
{
	int fd = atomic_exchange_explicit(&open_line_fd, -1, memory_order_relaxed);

	if (fd >= 0)
		dprintf(fd, "\r\033[K");
}

void say_where(const char *where)
{
	place = where;
}

void say(const char *format, ...)
{
	char line[MESSAGE_BYTES];
	va_list arguments;

	snprintf(line, sizeof(line) / 2, "%s", place != NULL ? place : "");
	va_start(arguments, format);
	vsnprintf(line + strlen(line), sizeof(line) - strlen(line), format, arguments);
	va_end(arguments);
	for (char *c = line; *c != '\0'; c++)
		if (!isprint((unsigned char)*c))
			*c = '?';
	line_erase();
	fprintf(stderr, "%s: %s\n", program_name, line);
}

void say_listening(const char *address)
{
	fprintf(stderr, "listening on %s\n", address);
}

enum status status_of(int error)
{
	return error == -EINVAL || error == -ENODEV || error == -ENOENT ? STATUS_USAGE
									: STATUS_FAILED;
}

static void note_signal(int number)
{
	atomic_store_explicit(number == SIGINT ? &got_sigint : &got_sigterm, true,
			      memory_order_relaxed);
}

void catch_signals(void)
{
	const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* A closed pipe must not skip the goodbye to the peer. */
	signal(SIGPIPE, SIG_IGN);
}

bool interrupted(void)
{
	return atomic_load_explicit(&got_sigint, memory_order_relaxed) ||
	       atomic_load_explicit(&got_sigterm, memory_order_relaxed);
}

bool forgive_interrupt(void)
{
	return atomic_exchange_explicit(&got_sigint, false, memory_order_relaxed);
}
