/* SPDX-License-Identifier: BSD-3-Clause */

/* Lines of commands from a file or a pipe, read without ever waiting. */
#include "script.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static void start_line(struct script *script)
{
	script->length = 0;
	script->in_comment = false;
	script->finished_line = false;
	snprintf(script->where, sizeof(script->where), "%.200s:%u: ", script->name,
		 ++script->number);
}

bool script_open(struct script *script, const char *path)
{
	bool is_stdin = strcmp(path, "-") == 0;

	*script = (struct script){
		.fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC),
		.name = is_stdin ? "standard input" : path,
	};
	if (script->fd < 0)
		return complain(false, "can't open %s: %s", script->name, strerror(errno));
	start_line(script);
	return true;
}

void script_close(struct script *script)
{
	if (script->fd >= 0)
		close(script->fd);
}

static enum script_news finish_line(struct script *script)
{
	script->finished_line = true;
	if (script->length >= sizeof(script->line))
		return complain(SCRIPT_BAD_LINE, "a command has at most %d characters",
				LINE_BYTES - 1);
	script->line[script->length] = '\0';
	return SCRIPT_LINE;
}

static void append(struct script *script, char c)
{
	const size_t mark_bytes = strlen(BYTE_ORDER_MARK);

	script->in_comment |= c == '#';
	if (script->in_comment)
		return;
	if (script->length < sizeof(script->line))
		script->line[script->length] = c;
	if (++script->length == mark_bytes &&
	    memcmp(script->line, BYTE_ORDER_MARK, mark_bytes) == 0)
		script->length = 0;
}

/* A byte at a time, so that what follows "quit" in a pipe is left for its next reader. */
enum script_news script_read(struct script *script)
{
	struct pollfd input = {.fd = script->fd, .events = POLLIN};

	if (script->finished_line)
		start_line(script);
	while (poll(&input, 1, 0) == 1 && !interrupted()) {
		char c;
		ssize_t count = read(script->fd, &c, 1);

		if (count < 0)
			return complain(SCRIPT_UNREADABLE, "can't read it: %s", strerror(errno));
		if (count == 0)
			return script->length != 0 ? finish_line(script) : SCRIPT_ENDED;
		if (c == '\0')
			return complain(SCRIPT_UNREADABLE,
					"this is binary or UTF-16: save it as UTF-8 text");

		bool ends_crlf = c == '\n' && script->previous == '\r';

		script->previous = c;
		if (c != '\n' && c != '\r')
			append(script, c);
		else if (!ends_crlf)
			return finish_line(script);
	}
	return SCRIPT_NOTHING_YET;
}
