/* SPDX-License-Identifier: BSD-3-Clause */

/* The console: commands from a terminal, a pipe or a file, carried out while traffic flows. */
#include "console.h"

#include <unistd.h>

#include "command.h"
#include "script.h"
#include "terminal.h"

void console_restart(struct console *console)
{
	if (station_restart(console->station, false) == STATUS_OK)
		return;
	console->status = STATUS_FAILED;
	console->quitting = true;
}

bool console_work(struct console *console)
{
	if (station_work(console->station) == STATUS_OK)
		return !interrupted();
	console->status = STATUS_FAILED;
	console_restart(console);
	return false;
}

void console_stop(struct console *console)
{
	console->station->forward.stopping = true;
	while (station_is_busy(console->station))
		console_work(console);
}

static bool goes_on(const struct console *console)
{
	return !console->quitting && !interrupted();
}

static void obey_script(struct console *console, const char *path)
{
	struct script script;
	enum script_news news = script_open(&script, path) ? SCRIPT_NOTHING_YET : SCRIPT_UNREADABLE;

	while (news != SCRIPT_ENDED && news != SCRIPT_UNREADABLE && goes_on(console)) {
		say_where(script.where);
		news = script_read(&script);

		bool wrong = news == SCRIPT_BAD_LINE ||
			     (news == SCRIPT_LINE && !command_obey(console, script.line));

		say_where(NULL);
		if (wrong && console->status == STATUS_OK)
			console->status = STATUS_USAGE;
		if (news == SCRIPT_NOTHING_YET)
			console_work(console);
	}
	if (news == SCRIPT_UNREADABLE) {
		console->status = STATUS_USAGE;
		console->quitting = true;
	}
	script_close(&script);
}

static void obey_terminal(struct console *console)
{
	struct terminal terminal;

	if (!terminal_open(&terminal)) {
		console->status = STATUS_FAILED;
		return;
	}
	fputs("Type \"help\" for the commands; Tab completes them.\n", console->out);
	while (goes_on(console)) {
		const char *line = terminal_read(&terminal);

		if (line != NULL)
			command_obey(console, line);
		else if (terminal.ended)
			console->quitting = true;
		else
			console_work(console);
		if (!interrupted())
			continue;
		console_stop(console);
		if (forgive_interrupt())
			terminal_drop_line(&terminal);
	}
	terminal_close(&terminal);
}

enum status console_run(struct station *station, struct options *options)
{
	/* Static, because options outlives this call and may point into it. */
	static struct console console;

	console = (struct console){
		.station = station,
		.options = options,
		.out = options->json ? stderr : stdout,
	};
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (options->command_file != NULL)
		obey_script(&console, options->command_file);
	if (!options->interactive) {
		while (options->listen != NULL && goes_on(&console))
			console_work(&console);
	} else if (goes_on(&console) && isatty(STDIN_FILENO)) {
		obey_terminal(&console);
	} else if (goes_on(&console)) {
		obey_script(&console, "-");
	}
	console_stop(&console);
	return console.status;
}
