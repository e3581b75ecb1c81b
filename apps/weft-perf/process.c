/* SPDX-License-Identifier: BSD-3-Clause */

/* How the process ends: exit statuses, messages on standard error, and signals. */
#include "process.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

/* Relaxed: it publishes nothing but itself. */
static atomic_bool signalled;

void say(const char *format, ...)
{
	char line[MESSAGE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	for (char *c = line; *c != '\0'; c++)
		if (!isprint((unsigned char)*c))
			*c = '?';
	fprintf(stderr, "weft-perf: %s\n", line);
}

enum status status_of(int error)
{
	return error == -EINVAL || error == -ENODEV ? STATUS_USAGE : STATUS_FAILED;
}

static void note_signal(int number)
{
	(void)number;
	atomic_store_explicit(&signalled, true, memory_order_relaxed);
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
	return atomic_load_explicit(&signalled, memory_order_relaxed);
}
