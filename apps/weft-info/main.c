/* SPDX-License-Identifier: BSD-3-Clause */

/* weft-info: the command line. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "info.h"

static const char help[] =
	"Usage: weft-info [--verbose] [--json] [DEVICE]\n"
	"       weft-info --check [--json] [DEVICE]\n"
	"       weft-info --atomics [--json]\n"
	"       weft-info --watch [PID] [--interval S] [--count N] [--top N] [--json]\n"
	"       weft-info --new-key FILE\n"
	"\n"
	"List the devices that Weft can use, without opening any. DEVICE is a name such as\n"
	"udp:eth0 or eth0, or a driver such as dpdk. Defaults are in brackets.\n"
	"\n"
	"  -v, --verbose    every attribute, as when a DEVICE is named\n"
	"  --check          what stands between this host and full speed, and how to mend it\n"
	"  --atomics        which atomics are native and which emulated\n"
	"  --watch [PID]    a running process's engines and peers, worst peer first\n"
	"  --interval S     seconds between reports (1)\n"
	"  --count N        stop after this many (when the process ends)\n"
	"  --top N          peers to show (20)\n"
	"  --new-key FILE   write a new key for encryption, which only its owner can read\n"
	"  --json           JSON on standard output, and nothing else there\n"
	"  -h, --help       print this text\n"
	"  --version        print the version\n"
	"\n"
	"Exit status: 0 on success, whatever --check advises; 1 on failure; 2 for a wrong\n"
	"command line.";

static const struct option long_options[] = {
	{"atomics", no_argument, NULL, 'a'},        {"check", no_argument, NULL, 'c'},
	{"count", required_argument, NULL, 'n'},    {"help", no_argument, NULL, 'h'},
	{"interval", required_argument, NULL, 'i'}, {"json", no_argument, NULL, 'j'},
	{"new-key", required_argument, NULL, 'k'},  {"top", required_argument, NULL, 't'},
	{"verbose", no_argument, NULL, 'v'},        {"version", no_argument, NULL, 'V'},
	{"watch", optional_argument, NULL, 'w'},    {0},
};

struct command {
	enum status (*mode)(const struct options *options);
	struct options options;
	const char *operand;
	bool has_watch_option;
};

static enum status show_help(const struct options *options)
{
	(void)options;
	puts(help);
	return STATUS_OK;
}

static enum status show_version(const struct options *options)
{
	(void)options;
	printf("weft-info %s\n", weft_version());
	return STATUS_OK;
}

static enum status make_key(const struct options *options)
{
	if (weft_key_file_create(options->key_file) != 0)
		return complain(STATUS_FAILED, "%s", weft_last_error());
	return STATUS_OK;
}

static enum status parse_count(const char *name, const char *text, unsigned *count)
{
	char *end;
	const long value = strtol(text, &end, 10);

	if (*end != '\0' || value < 1 || value > INT_MAX)
		return complain(STATUS_USAGE, "%s takes a whole number from 1, not \"%s\"", name,
				text);
	*count = (unsigned)value;
	return STATUS_OK;
}

static enum status parse_interval(const char *text, double *seconds)
{
	char *unit;

	*seconds = strtod(text, &unit) / (strstr(text, "ms") != NULL ? 1000 : 1);
	if ((*unit != '\0' && strcmp(unit, "s") != 0 && strcmp(unit, "ms") != 0) ||
	    !(*seconds >= 0.01 && *seconds <= 86400))
		return complain(STATUS_USAGE,
				"--interval takes seconds from 0.01 to 86400, not \"%s\"", text);
	return STATUS_OK;
}

static enum status set_mode(struct command *command, enum status (*mode)(const struct options *))
{
	if (command->mode != show_devices && command->mode != mode)
		return complain(STATUS_USAGE, "give only one of --check, --atomics, --watch, "
					      "--new-key, --help and --version");
	command->mode = mode;
	return STATUS_OK;
}

static enum status set_operand(struct command *command, const char *text)
{
	if (command->operand != NULL)
		return complain(STATUS_USAGE, "\"%s\" is one argument too many: see --help", text);
	command->operand = text;
	return STATUS_OK;
}

static enum status set_option(struct command *command, int key, const char *word)
{
	struct options *options = &command->options;

	command->has_watch_option |= key == 'i' || key == 'n' || key == 't';
	options->json |= key == 'j';
	options->verbose |= key == 'v';
	switch (key) {
	case 'a':
		return set_mode(command, show_atomics);
	case 'c':
		return set_mode(command, check_host);
	case 'h':
		command->mode = show_help;
		return STATUS_OK;
	case 'k':
		if (options->key_file != NULL)
			return complain(STATUS_USAGE, "--new-key writes one file at a time");
		options->key_file = optarg;
		return set_mode(command, make_key);
	case 'V':
		return set_mode(command, show_version);
	case 'w':
		return set_mode(command, watch_process)
			       ?: optarg != NULL ? set_operand(command, optarg)
						 : STATUS_OK;
	case 'i':
		return parse_interval(optarg, &options->interval_s);
	case 'n':
		return parse_count("--count", optarg, &options->count);
	case 't':
		return parse_count("--top", optarg, &options->top);
	case 1:
		return set_operand(command, optarg);
	case ':':
		return complain(STATUS_USAGE, "%s needs a value", word);
	case '?':
		return complain(STATUS_USAGE, "\"%s\" is not an option: see --help", word);
	default:
		return STATUS_OK;
	}
}

static enum status apply_operand(struct command *command)
{
	unsigned pid = 0;

	if (command->has_watch_option && command->mode != watch_process)
		return complain(STATUS_USAGE, "--interval, --count and --top go with --watch");
	if (command->operand != NULL && command->mode == make_key)
		return complain(STATUS_USAGE, "--new-key takes one FILE, and no device");
	if (command->operand != NULL && command->mode == show_atomics)
		return complain(STATUS_USAGE, "--atomics takes no device: the CPU executes them");
	if (command->operand != NULL && command->mode == watch_process &&
	    parse_count("--watch", command->operand, &pid) != STATUS_OK)
		return STATUS_USAGE;
	command->options.pid = (pid_t)pid;
	command->options.device = command->operand;
	return STATUS_OK;
}

static enum status parse(struct command *command, int argc, char **argv)
{
	enum status status = STATUS_OK;
	bool options_ended = false;

	while (status == STATUS_OK && optind < argc) {
		const char *word = argv[optind];

		if (options_ended) {
			status = set_operand(command, argv[optind++]);
		} else {
			const int key = getopt_long(argc, argv, "-:hv", long_options, NULL);

			options_ended = key == -1;
			status = set_option(command, key, word);
		}
		if (command->mode == show_help)
			return status;
	}
	return status ?: apply_operand(command);
}

int main(int argc, char **argv)
{
	struct command command = {.mode = show_devices, .options = {.interval_s = 1, .top = 20}};
	enum status status = parse(&command, argc, argv) ?: command.mode(&command.options);

	if (fflush(stdout) != 0 || ferror(stdout))
		status = complain(STATUS_FAILED, "can't write the output: %s", strerror(errno));
	return (int)status;
}
