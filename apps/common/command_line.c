/* SPDX-License-Identifier: BSD-3-Clause */

/* Command lines of the form "[EAL options --] [options]". */
#include "command_line.h"

#include <assert.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <weft.h>

enum {
	MAX_LINE_WORDS = 2 * MAX_SETTINGS,
	/* Above the characters of short options. */
	KEY_VERSION = 256,
	KEY_FIRST_SETTING,
};

int find_separator(int argc, char *const *argv)
{
	for (int i = 1; i < argc; i++)
		if (strcmp(argv[i], "--") == 0)
			return i;
	return 0;
}

/* Complains and returns -1 if the next word is no option. */
static int next_option(int argc, char *const *argv, const char *letters,
		       const struct option *options)
{
	const char *word = argv[optind == 0 ? 1 : optind];
	int key = getopt_long(argc, argv, letters, options, NULL);

	if (key == ':')
		return complain(-1, "%s needs a value", word);
	if (key == '?' || key == -1)
		return complain(
			-1, "\"%s\" is not an option: see --help, and end any EAL options with --",
			word);
	return key;
}

static void print_option(const char *name, const char *argument, const char *help)
{
	printf("  --%s %-*s %s\n", name, 22 - (int)strlen(name), argument, help);
}

static _Noreturn void answer(int key, const struct setting *settings, const char *usage)
{
	if (key == KEY_VERSION) {
		printf("%s %s\n", program_name, weft_version());
		exit(STATUS_OK);
	}
	printf("Usage: %s [EAL options --] %s\n\n", program_name, usage);
	for (; settings->name != NULL; settings++)
		print_option(settings->name, settings->argument, settings->help);
	print_option("help", "", "print this text");
	print_option("version", "", "print the version");
	exit(STATUS_OK);
}

static enum status set(const struct setting *setting, const char *text)
{
	char name[32];

	snprintf(name, sizeof(name), "--%s", setting->name);
	if (setting->parse != NULL)
		return setting->parse(name, text, setting->place);
	if (setting->address != NULL)
		return parse_address(name, text, setting->least, setting->address);
	if (setting->number != NULL)
		return parse_u32(name, text, setting->least, setting->most, setting->number);
	if (setting->bytes != NULL)
		return parse_bytes(name, text, setting->most, setting->bytes);
	if (setting->duration_ns != NULL)
		return parse_duration(name, text, 0.001, setting->duration_ns);
	if (setting->timeout_ms != NULL)
		return parse_timeout(name, text, setting->timeout_ms);
	if (setting->text != NULL)
		*setting->text = text;
	else
		*setting->flag = true;
	return STATUS_OK;
}

/* With no usage, --help and --version are not options. */
static enum status parse_words(const struct setting *settings, const char *usage, int argc,
			       char *const *argv)
{
	struct option options[MAX_SETTINGS + 3] = {
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, KEY_VERSION},
	};
	char letters[MAX_SETTINGS + 4] = "+:h";
	enum status status = STATUS_OK;

	for (int i = 0; settings[i].name != NULL; i++) {
		assert(i < MAX_SETTINGS);
		options[2 + i] =
			(struct option){settings[i].name,
					settings[i].flag != NULL ? no_argument : required_argument,
					NULL, KEY_FIRST_SETTING + i};
		letters[strlen(letters)] = settings[i].letter;
	}
	/* 0 makes getopt_long() start afresh. */
	for (optind = 0; status == STATUS_OK && argc > 1 && optind < argc;) {
		int key = usage != NULL ? next_option(argc, argv, letters, options)
					: next_option(argc, argv, "+:", options + 2);

		if (key < 0)
			return STATUS_USAGE;
		if (key == 'h' || key == KEY_VERSION)
			answer(key, settings, usage);
		for (int i = 0; key < KEY_FIRST_SETTING; i++)
			if (settings[i].letter == key)
				key = KEY_FIRST_SETTING + i;
		status = set(&settings[key - KEY_FIRST_SETTING], optarg);
	}
	return status;
}

enum status settings_parse(const struct setting *settings, const char *usage, int argc,
			   char *const *argv)
{
	int separator = find_separator(argc, argv);

	return parse_words(settings, usage, argc - separator, argv + separator);
}

enum status settings_parse_line(const struct setting *settings, char *line)
{
	char *words[MAX_LINE_WORDS + 1] = {program_name};
	int count = 1;

	while ((words[count] = strtok_r(line, " \t", &line)) != NULL)
		if (count++ == MAX_LINE_WORDS)
			return complain(STATUS_USAGE, "a line has fewer than %d words",
					MAX_LINE_WORDS);
	return parse_words(settings, NULL, count, words);
}
