/* SPDX-License-Identifier: BSD-3-Clause */

/* The command line. */
#ifndef PERF_OPTIONS_H
#define PERF_OPTIONS_H

#include <weft.h>

#include "process.h"
#include "workload.h"

enum {
	MAX_SIZES = 256
};

/* What a client is asked to measure: one run for each size. */
struct plan {
	enum op op;
	uint32_t sizes_bytes[MAX_SIZES];
	unsigned size_count;
	uint32_t depth; /* 0: the default for each size. */
	uint32_t qps;
	uint64_t count; /* 0: run for run_ns. */
	uint64_t run_ns;
	uint64_t warmup_ns;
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
	enum weft_mode mode;
	uint32_t engines;
	uint32_t mtu;
	uint32_t timeout_ms;
	uint64_t max_memory_bytes;
	bool crc;
	bool json;
	bool answered; /* --help or --version was all there was to do. */
	struct plan plan;
};

enum status options_parse(struct options *options, int argc, char **argv);

#endif
