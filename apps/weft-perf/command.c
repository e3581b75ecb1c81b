/* SPDX-License-Identifier: BSD-3-Clause */

/* Matching, completing and describing commands, all from their one table. */
#include "command.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include <rte_string_fns.h>

/* What a command copied from a web page has for a space. */
#define NO_BREAK_SPACE "\xc2\xa0"

/* Copy a line with no blanks at its start, and one space for each other run of them. */
static size_t tidy(const char *line, char tidied[LINE_BYTES])
{
	size_t length = 0;

	for (; *line != '\0' && length < LINE_BYTES - 1; line++) {
		bool no_break = strncmp(line, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0;

		if (no_break)
			line += strlen(NO_BREAK_SPACE) - 1;
		if (!no_break && !isspace((unsigned char)*line))
			tidied[length++] = *line;
		else if (length != 0 && tidied[length - 1] != ' ')
			tidied[length++] = ' ';
	}
	tidied[length] = '\0';
	return length;
}

static size_t common_length(const char *a, const char *b)
{
	size_t length = 0;

	while (a[length] != '\0' &&
	       tolower((unsigned char)a[length]) == tolower((unsigned char)b[length]))
		length++;
	return length;
}

static bool ends_word(char c)
{
	return c == ' ' || c == '\0';
}

/* Where the first word of line that differs from name begins. */
static size_t agreed_length(const char *line, const char *name)
{
	size_t length = common_length(line, name);

	if (ends_word(line[length]) && ends_word(name[length]))
		return length;
	while (length > 0 && line[length - 1] != ' ')
		length--;
	return length == 0 ? 0 : length - 1;
}

/* List the words that may follow the first agreed bytes of line. Such names are neighbours. */
static void list_next_words(const char *line, size_t agreed, char list[MESSAGE_BYTES])
{
	const char *previous = "";

	list[0] = '\0';
	for (const struct command *command = commands; command->name != NULL; command++) {
		if (agreed_length(line, command->name) != agreed)
			continue;

		const char *word = command->name + agreed + (agreed != 0);
		size_t used = strlen(list);

		if (agreed_length(word, previous) == 0)
			snprintf(list + used, MESSAGE_BYTES - used, "%s%.*s", used == 0 ? "" : ", ",
				 (int)strcspn(word, " "), word);
		previous = word;
	}
}

static void explain_mismatch(const char *line, size_t agreed)
{
	const char *word = line + agreed + (line[agreed] == ' ');
	int word_length = (int)RTE_MIN(strcspn(word, " "), (size_t)80);
	char list[MESSAGE_BYTES];

	list_next_words(line, agreed, list);
	if (agreed == 0)
		say("\"%.*s\" is not a command: there are %s", word_length, word, list);
	else if (word_length == 0)
		say("\"%s\" needs one of: %s", line, list);
	else
		say("\"%.*s\" can't follow \"%.*s\", which takes: %s", word_length, word,
		    (int)agreed, line, list);
}

static bool obey(struct console *console, const struct command *command, const char *value)
{
	if (command->argument == NULL && *value != '\0')
		return complain(false, "\"%s\" takes nothing more, not \"%s\"", command->name,
				value);
	if (command->argument != NULL && *value == '\0')
		return complain(false, "\"%s\" needs a value: %s", command->name,
				command->argument);
	if (command->for_clients && console->options->listen != NULL)
		return complain(false, "\"%s\" is for a client: a server's clients choose its work",
				command->name);
	return command->obey(console, value);
}

bool command_obey(struct console *console, const char *line)
{
	char tidied[LINE_BYTES];
	size_t length = tidy(line, tidied);
	size_t best = 0;

	if (length == 0)
		return true;
	if (tidied[length - 1] == ' ')
		tidied[length - 1] = '\0';
	for (const struct command *command = commands; command->name != NULL; command++) {
		size_t agreed = agreed_length(tidied, command->name);

		if (command->name[agreed] == '\0')
			return obey(console, command, tidied + agreed + (tidied[agreed] == ' '));
		best = RTE_MAX(best, agreed);
	}
	explain_mismatch(tidied, best);
	return false;
}

/* What all the phrases that start with typed have next, to the end of a word. */
struct completion {
	char typed[LINE_BYTES];
	char next[LINE_BYTES];
	bool found;
};

static void consider(struct completion *completion, const char *name, const char *choice)
{
	size_t typed_length = strlen(completion->typed);
	char phrase[LINE_BYTES];

	/* A value follows "KEY=" with no space. */
	snprintf(phrase, sizeof(phrase), "%s %s%s", name, choice,
		 *choice == '\0' || strchr(choice, '=') != NULL ? "" : " ");
	if (common_length(completion->typed, phrase) != typed_length ||
	    phrase[typed_length] == '\0')
		return;

	const char *next = phrase + typed_length;

	if (completion->found)
		completion->next[common_length(completion->next, next)] = '\0';
	else
		snprintf(completion->next, sizeof(completion->next), "%.*s",
			 (int)strcspn(next, " ") + 1, next);
	completion->found = true;
}

bool command_complete(const char *typed, char *text, size_t text_bytes)
{
	struct completion completion = {0};

	tidy(typed, completion.typed);
	for (const struct command *command = commands; command->name != NULL; command++) {
		consider(&completion, command->name, "");
		for (const char *const *choice = command->choices;
		     choice != NULL && *choice != NULL; choice++)
			consider(&completion, command->name, *choice);
	}
	rte_strlcpy(text, completion.next, text_bytes);
	return completion.next[0] != '\0';
}

bool command_describe(const char *typed, unsigned index, char *text, size_t text_bytes)
{
	char tidied[LINE_BYTES];
	char usage[LINE_BYTES];

	tidy(typed, tidied);
	for (const struct command *command = commands; command->name != NULL; command++) {
		size_t common = common_length(tidied, command->name);

		if ((tidied[common] != '\0' && command->name[common] != '\0') || index-- != 0)
			continue;
		snprintf(usage, sizeof(usage), "%s %s", command->name,
			 command->argument != NULL ? command->argument : "");
		snprintf(text, text_bytes, "%-23s %s", usage, command->help);
		return true;
	}
	return false;
}
