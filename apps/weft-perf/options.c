/* SPDX-License-Identifier: BSD-3-Clause */

/* The command line. */
#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "clock.h"
#include "command_line.h"
#include "plan_text.h"

#define MAX_COUNT UINT64_C(1000000000000000)
#define MAX_MEMORY_BYTES (UINT64_C(1) << 50)

#define HELP_INDENT "                            "

/* Each option's key, name, argument and help. */
#define OPTIONS(X)                                                                            \
	X(LISTEN, "listen", "IP:PORT", "serve clients, who choose the work, until SIGINT")    \
	X(CONNECT, "connect", "IP:PORT", "be a client")                                       \
	X(DEVICE, "device", "NAME", "udp, dpdk:PORT-NAME or verbs:DEVICE")                    \
	X(DEVICE_OPTIONS, "device-options", "K=V,...", "the driver's own settings")           \
	X(LOCAL, "local", "IP[/PREFIX]", "this end's address")                                \
	X(GATEWAY, "gateway", "IP", "the next hop of a DPDK port")                            \
	X(MTU, "mtu", "N", "the link's IP MTU, where the device can't say")                   \
	X(ENGINES, "engines", "N", "engines at this end (1)")                                 \
	X(MODE, "mode", "inline|ring", "who runs the engines (inline)")                       \
	X(CRC, "crc", "", "check a CRC even on a memory-only link")                           \
	X(KEY_FILE, "key-file", "FILE",                                                       \
	  "encrypt, with a key from weft-info --new-key; at most two")                        \
	X(COMPRESS, "compress", "", "compress what this end sends")                           \
	X(TIMEOUT, "timeout", "S", "the silence after which a peer is dead (5)")              \
	X(FAULT, "fault", "K=V,...", "loss, reorder, duplicate, corrupt, delay_us, seed")     \
	X(CAPTURE, "capture", "FILE", "write this end's packets to a pcapng file")            \
	X(MAX_MEMORY, "max-memory", "BYTES", "what a server's clients may use in all (8G)")   \
	X(OP, "op", "OP",                                                                     \
	  "rpc (the default), send, write, read, fetch-add, raw,\n" HELP_INDENT               \
	  "or a mix such as read:7,write:3")                                                  \
	X(SIZE, "size", "N[,N...]", "payload bytes (32); takes k, M, G; A:B doubles")         \
	X(DEPTH, "depth", "N", "requests in flight, over all QPs (by op and size)")           \
	X(QPS, "qps", "N", "QPs to spread the work over (one for each engine)")               \
	X(SECONDS, "seconds", "S", "length of each size's run (1)")                           \
	X(COUNT, "count", "N", "or its number of requests")                                   \
	X(WARMUP, "warmup", "S", "untimed work before each run (0.05)")                       \
	X(SINGLE_RECEIVES, "single-receives", "",                                             \
	  "post a receive for each message, however small")                                   \
	X(VERIFY, "verify", "", "vary every payload, and check every byte and count")         \
	X(SWAP, "swap", "2|4|8", "swap the bytes of elements of this size in flight")         \
	X(ZEROS, "zeros", "", "make the payloads zeros, which compress; others don't")        \
	X(TWO_WAY, "two-way", "", "the server does the same work back; give it at both ends") \
	X(STATS_PERIOD, "stats-period", "S", "print the rates this often, on standard error") \
	X(HISTOGRAM, "histogram", "", "print the spread of each run's latencies")             \
	X(INTERACTIVE, "interactive", "", "or -i: take commands at a console")                \
	X(CMDLINE_FILE, "cmdline-file", "FILE", "take the console's commands from a file")    \
	X(JSON, "json", "", "print one JSON object for each size")                            \
	X(HELP, "help", "", "print this text")                                                \
	X(VERSION, "version", "", "print the version")

/* Keys lie above the characters of short options. */
enum key {
	KEY_BEFORE_FIRST = 255,
#define AS_KEY(key, name, argument, help) KEY_##key,
	OPTIONS(AS_KEY)
};

static const struct option long_options[] = {
#define AS_OPTION(key, name, argument, help) \
	{name, sizeof(argument) > 1 ? required_argument : no_argument, NULL, KEY_##key},
	OPTIONS(AS_OPTION){0},
};

static void print_help(void)
{
	puts("Usage: weft-perf [EAL options --] [options]\n\n"
	     "Measure Weft's rate and latency. Without --listen or --connect, both ends run in\n"
	     "this process, over an in-memory port. Defaults are in brackets.\n");
#define AS_HELP(key, name, argument, help) printf("  --%-23s %s\n", name " " argument, help);
	OPTIONS(AS_HELP)
	puts("\nExamples:\n"
	     "  weft-perf --op write --size 1:1M --verify --fault loss=0.05\n"
	     "  weft-perf --listen 127.0.0.1:7000\n"
	     "  weft-perf --connect 127.0.0.1:7000 --depth 1\n"
	     "  weft-perf -i --op read:7,write:3 --two-way --stats-period 1\n\n"
	     "Exit status: 0 if every request succeeded, 1 for a failed run, 2 for a wrong\n"
	     "command line.");
}

static enum status parse_mode(const char *text, enum weft_mode *mode)
{
	*mode = strcmp(text, "ring") == 0 ? WEFT_MODE_RING : WEFT_MODE_INLINE;
	if (*mode == WEFT_MODE_INLINE && strcmp(text, "inline") != 0)
		return complain(STATUS_USAGE, "--mode takes inline or ring, not \"%s\"", text);
	return STATUS_OK;
}

static enum status parse_swap(const char *text, uint8_t *swap_bytes)
{
	if (strlen(text) != 1 || strchr("248", text[0]) == NULL)
		return complain(STATUS_USAGE, "--swap takes 2, 4 or 8 (bytes), not \"%s\"", text);
	*swap_bytes = (uint8_t)(text[0] - '0');
	return STATUS_OK;
}

static enum status add_key_file(struct options *options, const char *path)
{
	if (options->key_files[1] != NULL)
		return complain(STATUS_USAGE, "give --key-file at most twice");
	options->key_files[options->key_files[0] != NULL] = path;
	return STATUS_OK;
}

/* Those that can't be wrong, or whose text the library judges. */
static void note_option(struct options *options, enum key key, const char *text)
{
	switch (key) {
	case KEY_COMPRESS:
		options->compress = true;
		break;
	case KEY_ZEROS:
		options->plan.zeros = true;
		break;
	case KEY_DEVICE:
		options->device = text;
		break;
	case KEY_DEVICE_OPTIONS:
		options->device_options = text;
		break;
	case KEY_LOCAL:
		options->local = text;
		break;
	case KEY_GATEWAY:
		options->gateway = text;
		break;
	case KEY_FAULT:
		options->fault = text;
		break;
	case KEY_CAPTURE:
		options->capture = text;
		break;
	case KEY_CRC:
		options->crc = true;
		break;
	case KEY_SINGLE_RECEIVES:
		options->plan.single_receives = true;
		break;
	case KEY_VERIFY:
		options->plan.verify = true;
		break;
	case KEY_TWO_WAY:
		options->two_way = true;
		break;
	case KEY_HISTOGRAM:
		options->histogram = true;
		break;
	case KEY_INTERACTIVE:
		options->interactive = true;
		break;
	case KEY_CMDLINE_FILE:
		options->command_file = text;
		break;
	case KEY_JSON:
		options->json = true;
		break;
	case KEY_HELP:
		print_help();
		options->answered = true;
		break;
	case KEY_VERSION:
		printf("weft-perf %s\n", weft_version());
		options->answered = true;
		break;
	default:
		break;
	}
}

static enum status set_option(struct options *options, enum key key, const char *text)
{
	struct plan *plan = &options->plan;
	char name[32];

	snprintf(name, sizeof(name), "--%s", long_options[key - KEY_BEFORE_FIRST - 1].name);
	switch (key) {
	case KEY_LISTEN:
		return parse_address(name, text, 0, &options->listen);
	case KEY_CONNECT:
		return parse_address(name, text, 1, &options->connect);
	case KEY_KEY_FILE:
		return add_key_file(options, text);
	case KEY_SWAP:
		return parse_swap(text, &plan->swap_bytes);
	case KEY_MTU:
		return parse_u32(name, text, 1280, 65536, &options->mtu);
	case KEY_ENGINES:
		return parse_u32(name, text, 1, WEFT_MAX_ENGINES, &options->engines);
	case KEY_MODE:
		return parse_mode(text, &options->mode);
	case KEY_TIMEOUT:
		return parse_timeout(name, text, &options->timeout_ms);
	case KEY_MAX_MEMORY:
		return parse_bytes(name, text, MAX_MEMORY_BYTES, &options->max_memory_bytes);
	case KEY_OP:
		return parse_op(name, text, plan);
	case KEY_SIZE:
		return parse_sizes(name, text, plan);
	case KEY_DEPTH:
		return parse_u32(name, text, 1, MAX_DEPTH, &plan->depth);
	case KEY_QPS:
		return parse_u32(name, text, 1, MAX_QPS, &plan->qps);
	case KEY_SECONDS:
		return parse_duration(name, text, 0.001, &plan->run_ns);
	case KEY_COUNT:
		return parse_count(name, text, 1, MAX_COUNT, &plan->count);
	case KEY_WARMUP:
		return parse_duration(name, text, 0, &plan->warmup_ns);
	case KEY_STATS_PERIOD:
		return parse_duration(name, text, 0.01, &options->stats_period_ns);
	default:
		note_option(options, key, text);
		return STATUS_OK;
	}
}

static enum status parse_own(struct options *options, int argc, char **argv)
{
	enum status status = STATUS_OK;

	while (status == STATUS_OK && !options->answered && optind < argc) {
		int key = next_option(argc, argv, "+:hi", long_options);

		if (key < 0)
			return STATUS_USAGE;
		if (key == 'h' || key == 'i')
			key = key == 'h' ? KEY_HELP : KEY_INTERACTIVE;
		status = set_option(options, (enum key)key, optarg);
	}
	return status;
}

static enum status check_transforms(const struct options *options)
{
	const struct plan *plan = &options->plan;

	if (plan->op == OP_RAW && (options->key_files[0] != NULL || options->compress ||
				   plan->swap_bytes != 0 || plan->zeros))
		return complain(STATUS_USAGE,
				"--op raw has no protocol, so it takes no --key-file, "
				"--compress, --swap or --zeros");
	if (plan->zeros && plan->verify)
		return complain(STATUS_USAGE, "--verify varies every payload: leave out --zeros");
	if (plan->swap_bytes != 0 && plan->op == OP_FETCH_ADD)
		return complain(STATUS_USAGE, "an atomic has its own byte order: leave out --swap");
	for (unsigned i = 0; plan->swap_bytes != 0 && i < plan->size_count; i++)
		if (plan->sizes_bytes[i] % plan->swap_bytes != 0)
			return complain(STATUS_USAGE,
					"--swap %u needs whole elements, and --size has %u",
					plan->swap_bytes, plan->sizes_bytes[i]);
	return STATUS_OK;
}

static enum status check_combination(const struct options *options)
{
	const struct plan *plan = &options->plan;

	if (options->listen != NULL && options->connect != NULL)
		return complain(STATUS_USAGE, "give --listen or --connect, not both");
	if (plan->count != 0 && plan->run_ns != 0)
		return complain(STATUS_USAGE, "give --seconds or --count, not both");
	if (plan->op == OP_RAW && options->listen == NULL &&
	    (plan->verify || options->fault != NULL || options->capture != NULL || options->crc ||
	     options->engines > 1 || plan->qps > 1 || options->mode == WEFT_MODE_RING ||
	     options->two_way || options_want_console(options)))
		return complain(STATUS_USAGE, "--op raw has no protocol, so it takes no --verify, "
					      "--fault, --capture, --crc, --engines, --qps, "
					      "--two-way, -i or --mode ring");
	if (options_all_engines(options) > WEFT_MAX_ENGINES)
		return complain(STATUS_USAGE,
				"--two-way doubles the engines, so --engines takes at most %d",
				WEFT_MAX_ENGINES / 2);
	if (options_want_console(options) && plan->size_count > 1)
		return complain(STATUS_USAGE, "the console takes one --size at a time");
	for (unsigned i = 0; i < plan->size_count; i++)
		if (plan->op == OP_FETCH_ADD && plan->sizes_bytes[i] != sizeof(uint64_t))
			return complain(STATUS_USAGE,
					"--op fetch-add works on 8 bytes: leave out --size");
	return check_transforms(options);
}

static void fill_defaults(struct options *options)
{
	static const uint32_t default_bytes[OP_COUNT] = {
		[OP_RPC] = 32,      [OP_SEND] = 32, [OP_WRITE] = 32, [OP_READ] = 32,
		[OP_FETCH_ADD] = 8, [OP_RAW] = 96,  [OP_MIX] = 32,
	};
	struct plan *plan = &options->plan;

	if (plan->size_count == 0)
		plan->sizes_bytes[plan->size_count++] = default_bytes[plan->op];
	if (plan->qps == 0)
		plan->qps = options->engines;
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
		.plan.warmup_ns = 50 * NS_PER_MS,
	};
	if (separator > 1) {
		options->eal_argc = separator;
		options->eal_argv = argv;
	}

	enum status status = parse_own(options, argc - separator, argv + separator);

	if (status != STATUS_OK || options->answered)
		return status;
	status = check_combination(options);
	fill_defaults(options);
	return status;
}
