/* SPDX-License-Identifier: BSD-3-Clause */

/* Runs random workloads on the simulator, one for each seed. */
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "model.h"

enum {
	EXIT_USAGE = 2,
	/* A run that takes this long on the real clock is in an endless loop. */
	WATCHDOG_SECONDS = 300,
};

static const char usage[] = "usage: weft-sim [OPTION]...\n"
			    "  --seed N    the first seed (default 1)\n"
			    "  --count N   how many seeds to run (default 1)\n"
			    "  --hosts N   up to 1024 (default: each seed picks up to 5)\n"
			    "  --encrypt   give every host a key\n"
			    "  --swap      have requests swap bytes\n"
			    "  --compress  have most hosts compress, and payloads compressible\n"
			    "  --twice     run each seed again, and require the same packets\n"
			    "  --trace     print every action, completion and packet\n";

struct options {
	uint64_t seed;
	uint64_t count;
	uint32_t hosts;
	unsigned transforms;
	bool twice;
	bool traces;
};

static uint64_t parse_number(const char *name, uint64_t least, uint64_t most)
{
	char *end;

	errno = 0;

	const uint64_t value = strtoull(optarg, &end, 10);

	if (*optarg < '0' || *optarg > '9' || *end != '\0' || errno != 0 || value < least ||
	    value > most)
		errx(EXIT_USAGE, "--%s takes a number from %" PRIu64 " to %" PRIu64, name, least,
		     most);
	return value;
}

static struct options parse(int argc, char **argv)
{
	static const struct option known[] = {
		{"seed", required_argument, NULL, 's'},  {"count", required_argument, NULL, 'c'},
		{"hosts", required_argument, NULL, 'n'}, {"encrypt", no_argument, NULL, 'e'},
		{"swap", no_argument, NULL, 'w'},        {"compress", no_argument, NULL, 'z'},
		{"twice", no_argument, NULL, '2'},       {"trace", no_argument, NULL, 't'},
		{"help", no_argument, NULL, 'h'},        {0},
	};
	struct options options = {.seed = 1, .count = 1};

	for (int key; (key = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
		if (key == 's')
			options.seed = parse_number("seed", 0, UINT64_MAX);
		else if (key == 'c')
			options.count = parse_number("count", 1, UINT64_MAX);
		else if (key == 'n')
			options.hosts = (uint32_t)parse_number("hosts", 1, SIM_MAX_STATIONS);
		options.transforms |= key == 'e'   ? ENCRYPT
				      : key == 'w' ? SWAP
				      : key == 'z' ? COMPRESS
						   : 0;
		options.twice |= key == '2';
		options.traces |= key == 't';
		if (key == 'h' || key == '?') {
			fputs(usage, key == 'h' ? stdout : stderr);
			exit(key == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
		}
	}
	if (optind != argc)
		errx(EXIT_USAGE, "unexpected argument; try --help");
	return options;
}

int main(int argc, char **argv)
{
	const struct options options = parse(argc, argv);

	/* Each run reuses the last one's heap, instead of faulting in fresh pages. */
	mallopt(M_TRIM_THRESHOLD, 1 << 30);
	mallopt(M_MMAP_THRESHOLD, 1 << 24);
	report_crashes();
	for (uint64_t i = 0; i < options.count; i++) {
		alarm(WATCHDOG_SECONDS);

		const uint64_t digest = run_seed(options.seed + i, options.hosts,
						 options.transforms, options.traces);

		REQUIRE(!options.twice || run_seed(options.seed + i, options.hosts,
						   options.transforms, false) == digest,
			"the same seed ran differently");
	}
	printf("%" PRIu64 " seeds from %" PRIu64 " kept every promise\n", options.count,
	       options.seed);
	return EXIT_SUCCESS;
}
