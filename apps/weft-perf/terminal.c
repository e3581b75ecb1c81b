/* SPDX-License-Identifier: BSD-3-Clause */

/* Lines of commands from a terminal, with rte_cmdline's editing, history and completion. */
#include "terminal.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include <cmdline_rdline.h>

#include "command.h"

#define PROMPT "weft-perf> "

/* A terminal is open both ways, and echoing there keeps redirected output clean. */
#define TERMINAL_FD STDIN_FILENO

static int write_key(struct rdline *editor, char c)
{
	(void)editor;
	return (int)write(TERMINAL_FD, &c, 1);
}

/* The editor stops at the end of a line, and terminal_read() takes it from there. */
static void leave_line(struct rdline *editor, const char *line, unsigned bytes)
{
	(void)editor;
	(void)line;
	(void)bytes;
}

/* state is 0 for Tab and -1 for "?"; after that it counts the choices that have been listed. */
static int complete(struct rdline *editor, const char *typed, char *text, unsigned text_bytes,
		    int *state)
{
	(void)editor;
	if (*state == 0 && command_complete(typed, text, text_bytes))
		return RDLINE_RES_COMPLETE;
	if (*state < 0)
		*state = 0;
	return command_describe(typed, (unsigned)(*state)++, text, text_bytes);
}

bool terminal_open(struct terminal *terminal)
{
	*terminal = (struct terminal){0};
	if (tcgetattr(TERMINAL_FD, &terminal->saved) != 0)
		return complain(false, "can't use the terminal: %s", strerror(errno));
	terminal->editor = rdline_new(write_key, leave_line, complete, NULL);
	if (terminal->editor == NULL)
		return complain(false, "out of memory");

	struct termios keywise = terminal->saved;

	/* Ctrl-C stays a signal, to end a command that waits. Other signals would strand the mode.
	 */
	keywise.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	keywise.c_cc[VQUIT] = _POSIX_VDISABLE;
	keywise.c_cc[VSUSP] = _POSIX_VDISABLE;
	keywise.c_cc[VMIN] = 1;
	tcsetattr(TERMINAL_FD, TCSANOW, &keywise);
	return true;
}

void terminal_close(struct terminal *terminal)
{
	line_erase();
	tcsetattr(TERMINAL_FD, TCSANOW, &terminal->saved);
	rdline_free(terminal->editor);
}

void terminal_drop_line(struct terminal *terminal)
{
	line_erase();
	terminal->editing = false;
}

static const char *finish_line(struct terminal *terminal)
{
	const char *typed = rdline_get_buffer(terminal->editor);
	const char *previous = rdline_get_history_item(terminal->editor, 0);

	line_closed();
	terminal->editing = false;
	snprintf(terminal->line, sizeof(terminal->line), "%.*s", (int)strcspn(typed, "#\n"), typed);
	if (terminal->line[0] != '\0' &&
	    (previous == NULL || strcmp(previous, terminal->line) != 0))
		rdline_add_history(terminal->editor, typed);
	return terminal->line;
}

const char *terminal_read(struct terminal *terminal)
{
	struct pollfd keys = {.fd = TERMINAL_FD, .events = POLLIN};

	if (!terminal->editing)
		rdline_newline(terminal->editor, PROMPT);
	else if (!line_is_open())
		rdline_redisplay(terminal->editor);
	terminal->editing = true;
	line_left_open(TERMINAL_FD);
	while (!terminal->ended && poll(&keys, 1, 0) == 1) {
		char c;
		int result = read(TERMINAL_FD, &c, 1) == 1 ? rdline_char_in(terminal->editor, c)
							   : RDLINE_RES_EOF;

		if (result == RDLINE_RES_VALIDATED)
			return finish_line(terminal);
		terminal->ended = result == RDLINE_RES_EOF;
	}
	return NULL;
}
