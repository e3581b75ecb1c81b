/* SPDX-License-Identifier: BSD-3-Clause */

/* The command line. */
#ifndef PERF_OPTIONS_H
#define PERF_OPTIONS_H

#include <weft.h>

#include "process.h"
#include "workload.h"

#define HARMLESS_FAULT "loss=0"

enum {
	MAX_SIZES = 256
};

/* What a client is asked to measure: one run for each size. */
struct plan {
	enum op op;
	struct mix mix;
	uint32_t sizes_bytes[MAX_SIZES];
	unsigned size_count;
	uint32_t depth; /* 0: the default for each size. */
	uint32_t qps;
	uint64_t count;  /* 0: run for run_ns. */
	uint64_t run_ns; /* 0: until it is stopped. */
	uint64_t warmup_ns;
	uint8_t swap_bytes;
	bool zeros;
	bool verify;
	bool single_receives;
};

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
	enum weft_mode mode;
	uint32_t engines;
	uint32_t mtu;
	uint32_t timeout_ms;
	uint64_t max_memory_bytes;
	uint64_t stats_period_ns; /* 0 for none. */
	bool crc;
	bool compress;
	bool two_way;
	bool histogram;
	bool interactive;
	bool json;
	bool answered; /* --help or --version was all there was to do. */
	struct plan plan;
};

enum status options_parse(struct options *options, int argc, char **argv);

/* At each end: two-way work has as many again for the other direction. */
static inline uint32_t options_all_engines(const struct options *options)
{
	return options->two_way ? 2 * options->engines : options->engines;
}

/* The console keeps its one size while it does fetch-adds, which have their own. */
static inline uint32_t plan_size_bytes(const struct plan *plan)
{
	return plan->op == OP_FETCH_ADD ? sizeof(uint64_t) : plan->sizes_bytes[0];
}

static inline bool options_want_console(const struct options *options)
{
	return options->interactive || options->command_file != NULL;
}

#endif
