/* SPDX-License-Identifier: BSD-3-Clause */

/* The process's one log: its level and its sink. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/compiler.h"
#include "base/line.h"
#include "weft_driver.h"

static const char *const level_names[] = {"none", "error", "warning", "info"};

/* It guards the next three, and is held while the sink runs. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum weft_log_level chosen_level = WEFT_LOG_ERROR;
static weft_log_sink *chosen_sink;
static void *sink_argument;

static pthread_once_t started = PTHREAD_ONCE_INIT;
static int forced_level = -1; /* By the environment. */

static void write_stderr(void *unused, enum weft_log_level level, const char *line)
{
	(void)unused;
	fprintf(stderr, "weft: %s: %s\n", level_names[level], line);
}

/* The thread that held it may not exist in the child. */
static void renew_lock(void)
{
	pthread_mutex_init(&lock, NULL);
}

static void start(void)
{
	const char *name = secure_getenv("WEFT_LOG");

	pthread_atfork(NULL, NULL, renew_lock);
	if (name == NULL || name[0] == '\0')
		return;
	for (size_t i = 0; i < WF_COUNT_OF(level_names); i++)
		if (strcasecmp(name, level_names[i]) == 0)
			forced_level = (int)i;
	if (forced_level < 0)
		write_stderr(NULL, WEFT_LOG_ERROR,
			     "WEFT_LOG is ignored: set it to none, error, warning or info");
}

void weft_log_set(enum weft_log_level level, weft_log_sink *sink, void *argument)
{
	pthread_mutex_lock(&lock);
	chosen_level = WF_MIN(level, WEFT_LOG_INFO);
	chosen_sink = sink;
	sink_argument = argument;
	pthread_mutex_unlock(&lock);
}

void weft_log(enum weft_log_level level, const char *format, ...)
{
	char line[512];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	wf_make_one_line(line);

	pthread_once(&started, start);
	pthread_mutex_lock(&lock);
	if (level != WEFT_LOG_NONE &&
	    (int)level <= (forced_level >= 0 ? forced_level : (int)chosen_level))
		(chosen_sink ?: write_stderr)(sink_argument, level, line);
	pthread_mutex_unlock(&lock);
}
