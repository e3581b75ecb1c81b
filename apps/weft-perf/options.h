/* SPDX-License-Identifier: BSD-3-Clause */

/* The command line. */
#ifndef PERF_OPTIONS_H
#define PERF_OPTIONS_H

#include <weft.h>

#include "plan.h"

#define HARMLESS_FAULT "loss=0"

/* Strings point into argv, and are NULL when absent. */
struct options {
	int eal_argc; /* Counts the program's name; 0 without EAL options. */
	char **eal_argv;
	const char *listen;
	const char *connect;
	const char *device;
	const char *device_options;
	const char *local;
	const char *gateway;
	const char *fault;
	const char *capture;
	const char *key_files[2];
	const char *command_file;
	const char *work_file;
	enum weft_mode mode;
	uint32_t engines;
	uint32_t mtu;
	uint32_t timeout_ms;
	uint64_t max_memory_bytes;
	uint64_t stats_period_ns; /* 0 for none. */
	bool crc;
	bool compress;
	bool sleep;
	bool two_way;
	bool histogram;
	bool interactive;
	bool json;
	struct plan plan;
};

enum status options_parse(struct options *options, int argc, char **argv);

/* The command line's plan, as a line of the work file changes it. */
enum status options_parse_work(const struct options *options, char *line, struct plan *plan);

/* At each end: two-way work has as many again for the other direction. */
static inline uint32_t options_all_engines(const struct options *options)
{
	return options->two_way ? 2 * options->engines : options->engines;
}

static inline bool options_want_console(const struct options *options)
{
	return options->interactive || options->command_file != NULL;
}

#endif
