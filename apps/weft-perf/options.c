/* SPDX-License-Identifier: BSD-3-Clause */

/* The command line. */
#include "options.h"

#include <string.h>

#include "clock.h"

static const char usage[] =
	"[options]\n\n"
	"Measure Weft's rate and latency. Without --listen or --connect, both ends run in\n"
	"this process, over an in-memory port. Defaults are in brackets. The exit status is\n"
	"0 if every request succeeded, 1 for a failed run, and 2 for a wrong command line.\n\n"
	"  weft-perf --op write --size 1:1M --verify --fault loss=0.05\n"
	"  weft-perf --listen 127.0.0.1:7000\n"
	"  weft-perf --connect 127.0.0.1:7000 --depth 1\n"
	"  weft-perf -i --op read:7,write:3 --two-way --stats-period 1";

static enum status parse_mode(const char *option, const char *text, void *place)
{
	enum weft_mode *mode = place;

	*mode = strcmp(text, "ring") == 0 ? WEFT_MODE_RING : WEFT_MODE_INLINE;
	if (*mode == WEFT_MODE_INLINE && strcmp(text, "inline") != 0)
		return complain(STATUS_USAGE, "%s takes inline or ring, not \"%s\"", option, text);
	return STATUS_OK;
}

static enum status add_key_file(const char *option, const char *path, void *place)
{
	const char **key_files = place;

	if (key_files[1] != NULL)
		return complain(STATUS_USAGE, "give %s at most twice", option);
	key_files[key_files[0] != NULL] = path;
	return STATUS_OK;
}

static enum status parse_memory(const char *option, const char *text, void *place)
{
	return parse_bytes(option, text, UINT64_C(1) << 50, place);
}

static enum status parse_period(const char *option, const char *text, void *place)
{
	return parse_duration(option, text, 0.01, place);
}

static enum status parse_settings(struct options *options, int argc, char **argv)
{
	struct setting settings[MAX_SETTINGS + 1] = {
		{"listen", "IP:PORT", "serve clients, who choose the work, until SIGINT",
		 .address = &options->listen},
		{"connect", "IP:PORT", "be a client", .address = &options->connect, .least = 1},
		{"device", "NAME",
		 "udp, dpdk:PORT-NAME or verbs:DEVICE; in one process, also rings",
		 .text = &options->device},
		{"device-options", "K=V,...", "the driver's own settings",
		 .text = &options->device_options},
		{"local", "IP[/PREFIX]", "this end's address", .text = &options->local},
		{"gateway", "IP", "the next hop of a DPDK port", .text = &options->gateway},
		{"mtu", "N", "the link's IP MTU, where the device can't say",
		 .number = &options->mtu, .least = 1280, .most = 65536},
		{"engines", "N", "engines at this end (1)", .number = &options->engines, .least = 1,
		 .most = WEFT_MAX_ENGINES},
		{"mode", "inline|ring", "who runs the engines (inline)", .parse = parse_mode,
		 .place = &options->mode},
		{"sleep", "", "sleep on the channels' descriptors instead of spinning",
		 .flag = &options->sleep},
		{"crc", "", "check a CRC even on a memory-only link", .flag = &options->crc},
		{"key-file", "FILE", "encrypt, with a key from weft-info --new-key; at most two",
		 .parse = add_key_file, .place = options->key_files},
		{"compress", "", "compress what this end sends", .flag = &options->compress},
		{"timeout", "S", "the silence after which a peer is dead (5)",
		 .timeout_ms = &options->timeout_ms},
		{"fault", "K=V,...", "loss, reorder, duplicate, corrupt, delay_us, seed",
		 .text = &options->fault},
		{"capture", "FILE", "write this end's packets to a pcapng file",
		 .text = &options->capture},
		{"max-memory", "BYTES", "what a server's clients may use in all (8G)",
		 .parse = parse_memory, .place = &options->max_memory_bytes},
		{"two-way", "", "the server does the same work back; give it at both ends",
		 .flag = &options->two_way},
		{"stats-period", "S", "print the rates this often, on standard error",
		 .parse = parse_period, .place = &options->stats_period_ns},
		{"histogram", "", "print the spread of each run's latencies",
		 .flag = &options->histogram},
		{"interactive", "", "or -i: take commands at a console",
		 .flag = &options->interactive, .letter = 'i'},
		{"cmdline-file", "FILE", "take the console's commands from a file",
		 .text = &options->command_file},
		{"json", "", "print one JSON object for each size", .flag = &options->json},
		{"work-file", "FILE",
		 "do the work of each line, which has any of the options below",
		 .text = &options->work_file},
	};

	plan_add_settings(&options->plan, settings);
	return settings_parse(settings, usage, argc, argv);
}

static enum status check_combination(const struct options *options)
{
	const struct plan *plan = &options->plan;

	if (options->listen != NULL && options->connect != NULL)
		return complain(STATUS_USAGE, "give --listen or --connect, not both");
	if (options->work_file != NULL &&
	    (options->listen != NULL || options_want_console(options)))
		return complain(STATUS_USAGE, "--work-file is for a client with no console");
	if (plan->work.op == OP_RAW && options->listen == NULL &&
	    (options->fault != NULL || options->capture != NULL || options->crc ||
	     options->key_files[0] != NULL || options->compress || options->engines > 1 ||
	     options->mode == WEFT_MODE_RING || options->sleep || options->two_way ||
	     options_want_console(options)))
		return complain(
			STATUS_USAGE,
			"--op raw has no protocol, so it takes no --fault, --capture, --crc, "
			"--key-file, --compress, --engines, --sleep, --two-way, -i or --mode ring");
	if (options_all_engines(options) > WEFT_MAX_ENGINES)
		return complain(STATUS_USAGE,
				"--two-way doubles the engines, so --engines takes at most %d",
				WEFT_MAX_ENGINES / 2);
	if (options_want_console(options) && plan->size_count > 1)
		return complain(STATUS_USAGE, "the console takes one --size at a time");
	return plan_check(plan);
}

static void fill_defaults(struct options *options)
{
	struct plan *plan = &options->plan;

	if (plan->work.qps == 0)
		plan->work.qps = options->engines;
	if (plan->run_ns == 0 && !options_want_console(options))
		plan->run_ns = NS_PER_SECOND;
	/* Only a context that has a fault layer can be given faults later. */
	if (options_want_console(options) && (options->fault == NULL || options->fault[0] == '\0'))
		options->fault = HARMLESS_FAULT;
}

enum status options_parse(struct options *options, int argc, char **argv)
{
	int separator = find_separator(argc, argv);

	*options = (struct options){
		.engines = 1,
		.timeout_ms = 5000,
		.max_memory_bytes = UINT64_C(8) << 30,
	};
	plan_init(&options->plan);
	if (separator > 1) {
		options->eal_argc = separator;
		options->eal_argv = argv;
	}

	enum status status = parse_settings(options, argc, argv) ?: check_combination(options);

	fill_defaults(options);
	return status;
}

enum status options_parse_work(const struct options *options, char *line, struct plan *plan)
{
	struct setting settings[MAX_SETTINGS + 1] = {0};

	*plan = options->plan;
	plan->count = 0;
	plan->run_ns = 0;
	plan_add_settings(plan, settings);

	enum status status = settings_parse_line(settings, line) ?: plan_check(plan);

	if (status == STATUS_OK && plan->work.op == OP_RAW)
		return complain(STATUS_USAGE, "--op raw needs the device to itself: run it alone");
	if (plan->count == 0 && plan->run_ns == 0) {
		plan->count = options->plan.count;
		plan->run_ns = options->plan.run_ns;
	}
	return status;
}
