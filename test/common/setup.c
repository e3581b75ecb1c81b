/* SPDX-License-Identifier: BSD-3-Clause */

/* The command line of the test programs. */
#include "setup.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define EAL_ARGS "--no-huge -m 512 --no-pci --no-shconf --no-telemetry --log-level=error"

struct setup setup = {
	.client = {.device = "udp", .address = "127.0.0.1:0"},
	.server = {.device = "udp", .address = "127.0.0.1:0"},
	.max_engines = WEFT_MAX_ENGINES,
	.time_scale = 1,
	.seed = 1,
	.loopback = true,
};

static const char usage[] =
	"Usage: %s [OPTION...] [PATTERN...]\n"
	"Run the tests whose names contain a PATTERN, leaving out those that match ^PATTERN.\n"
	"\n"
	"  --link udp|rings|memif  a ready-made link (default: udp, on loopback)\n"
	"  --mode inline|ring      the channel mode (default: inline)\n"
	"  --faults clean|lossy    lossy: 10%% loss, with reordering, doubling and damage\n"
	"  --encrypt               give both ends a key\n"
	"  --compress              have both ends compress, and make half of all noise repeat\n"
	"  --swap                  have requests swap bytes, from and to copies that undo it\n"
	"  --seed N                for the faults and the random workloads\n"
	"  --time-scale N          multiply every deadline and timeout, for a slow machine\n"
	"\n"
	"Any other link, with END being client or server:\n"
	"  --END-device NAME, --END-address ADDRESS, --END-gateway HOST, --END-options LIST\n"
	"                          as in struct weft_context_attr\n"
	"  --END-netns NAME        the network namespace, as \"ip netns\" names it\n"
	"  --END-eal ARGUMENTS     start DPDK's EAL, if this is a process's first end to need it\n"
	"  --eal ARGUMENTS         the same for both ends\n"
	"  --mtu N                 the link's IP MTU\n"
	"  --max-engines N         skip the tests that need more on one end\n";

static _Noreturn void refuse(const char *option, const char *value)
{
	fprintf(stderr, "--%s doesn't take \"%s\"; try --help\n", option, value);
	exit(2);
}

static uint32_t parse_positive(const char *option, const char *value)
{
	char *end;
	unsigned long long number = strtoull(value, &end, 10);

	if (*end != '\0' || number == 0 || number > UINT32_MAX)
		refuse(option, value);
	return (uint32_t)number;
}

static bool parse_choice(const char *option, const char *value, const char *no, const char *yes)
{
	if (strcmp(value, no) != 0 && strcmp(value, yes) != 0)
		refuse(option, value);
	return strcmp(value, yes) == 0;
}

const char *file_holding(const void *bytes, size_t length_bytes)
{
	static char paths[64][32];
	static size_t count;
	const int fd = memfd_create("weft-test", MFD_CLOEXEC);

	if (fd < 0 || count == sizeof(paths) / sizeof(paths[0]) ||
	    write(fd, bytes, length_bytes) != (ssize_t)length_bytes) {
		perror("no room for a test's file");
		exit(EXIT_FAILURE);
	}
	snprintf(paths[count], sizeof(paths[count]), "/proc/self/fd/%d", fd);
	return paths[count++];
}

const char *key_file_of(char digit)
{
	char digits[64];

	return file_holding(memset(digits, digit, sizeof(digits)), sizeof(digits));
}

static void use_memory_link(const char *client_device, const char *server_device)
{
	setup.client = (struct link_end){.device = client_device, .address = "198.18.0.1/24:7000"};
	setup.server = (struct link_end){.device = server_device, .address = "198.18.0.2/24:7000"};
	setup.memory_only = true;
	setup.loopback = false;
}

/* On rings Weft is handed a running EAL, and on memif it starts its own. */
static void choose_link(const char *name)
{
	static char memif_args[512];

	if (strcmp(name, "rings") == 0) {
		setup_rings(EAL_ARGS, "client", "server");
		use_memory_link("dpdk:net_ring_client", "dpdk:net_ring_server");
	} else if (strcmp(name, "memif") == 0) {
		snprintf(memif_args, sizeof(memif_args),
			 EAL_ARGS " --vdev net_memif0,role=server,socket=/weft-test-%d"
				  " --vdev net_memif1,role=client,socket=/weft-test-%d",
			 getpid(), getpid());
		use_memory_link("dpdk:net_memif1", "dpdk:net_memif0");
		setup.server.eal_args = memif_args;
	} else if (strcmp(name, "udp") != 0) {
		refuse("link", name);
	}
}

static void set_end(struct link_end *end, const char *field, const char *value)
{
	if (strcmp(field, "device") == 0)
		end->device = value;
	else if (strcmp(field, "address") == 0)
		end->address = value;
	else if (strcmp(field, "gateway") == 0)
		end->gateway = value;
	else if (strcmp(field, "options") == 0)
		end->options = value;
	else if (strcmp(field, "eal") == 0)
		end->eal_args = value;
	else
		end->netns = value;
	setup.loopback = false;
}

static void apply(int letter, const char *option, const char *value)
{
	switch (letter) {
	case 'l':
		choose_link(value);
		break;
	case 'm':
		setup.mode = parse_choice(option, value, "inline", "ring") ? WEFT_MODE_RING
									   : WEFT_MODE_INLINE;
		break;
	case 'f':
		setup.lossy = parse_choice(option, value, "clean", "lossy");
		break;
	case 'k':
		/* The same in every process, since a test's peer may be another. */
		setup.key_file = key_file_of('7');
		break;
	case 'z':
		setup.compresses = true;
		break;
	case 'w':
		setup.swaps = true;
		break;
	case 'r':
		setup.seed = parse_positive(option, value);
		break;
	case 't':
		setup.time_scale = parse_positive(option, value);
		break;
	case 'e':
		setup.client.eal_args = setup.server.eal_args = value;
		break;
	case 'u':
		setup.mtu = parse_positive(option, value);
		break;
	case 'n':
		setup.max_engines = parse_positive(option, value);
		break;
	default:
		set_end(letter == 'c' ? &setup.client : &setup.server, strchr(option, '-') + 1,
			value);
	}
}

int setup_parse(int argc, char **argv)
{
	static const struct option options[] = {
		{"link", required_argument, NULL, 'l'},
		{"mode", required_argument, NULL, 'm'},
		{"faults", required_argument, NULL, 'f'},
		{"encrypt", no_argument, NULL, 'k'},
		{"compress", no_argument, NULL, 'z'},
		{"swap", no_argument, NULL, 'w'},
		{"seed", required_argument, NULL, 'r'},
		{"time-scale", required_argument, NULL, 't'},
		{"eal", required_argument, NULL, 'e'},
		{"mtu", required_argument, NULL, 'u'},
		{"max-engines", required_argument, NULL, 'n'},
		{"client-device", required_argument, NULL, 'c'},
		{"client-address", required_argument, NULL, 'c'},
		{"client-gateway", required_argument, NULL, 'c'},
		{"client-options", required_argument, NULL, 'c'},
		{"client-eal", required_argument, NULL, 'c'},
		{"client-netns", required_argument, NULL, 'c'},
		{"server-device", required_argument, NULL, 's'},
		{"server-address", required_argument, NULL, 's'},
		{"server-gateway", required_argument, NULL, 's'},
		{"server-options", required_argument, NULL, 's'},
		{"server-eal", required_argument, NULL, 's'},
		{"server-netns", required_argument, NULL, 's'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	int index = 0;
	int letter;

	while ((letter = getopt_long(argc, argv, "", options, &index)) != -1) {
		if (letter == 'h' || letter == '?') {
			fprintf(letter == 'h' ? stdout : stderr, usage,
				program_invocation_short_name);
			exit(letter == 'h' ? EXIT_SUCCESS : 2);
		}
		apply(letter, options[index].name, optarg);
	}
	return optind;
}
