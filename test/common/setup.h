/* SPDX-License-Identifier: BSD-3-Clause */

/* What the command line chose: the link, the channel mode and the faults. */
#ifndef TEST_SETUP_H
#define TEST_SETUP_H

#include <stdbool.h>
#include <stdint.h>

#include "weft.h"

/** One end of the link. */
struct link_end {
	const char *device;
	const char *address;
	const char *gateway;
	const char *options;
	const char *eal_args;
	const char *netns; /**< As "ip netns" names it. */
};

/** Written before the first test, then only read. */
struct setup {
	struct link_end client;
	struct link_end server;
	uint32_t mtu;
	uint32_t max_engines;
	uint32_t time_scale;
	uint64_t seed;
	enum weft_mode mode;
	bool lossy;
	bool compresses;
	bool swaps;
	const char *key_file; /**< For both ends, unless a test gives one another. */
	bool memory_only;     /**< The link only copies memory, so it needs no CRC. */
	bool loopback;        /**< Both ends are sockets on this host's loopback. */
};

extern struct setup setup;

/** Fill in setup, or exit. Returns the index of the first argument that is no option. */
int setup_parse(int argc, char **argv);

/** Start the EAL as an application would, and make two crossed ports of rings. Exits on failure. */
void setup_rings(const char *eal_args, const char *client_port, const char *server_port);

/** A path, good for this process's life, to a file that holds these bytes. */
const char *file_holding(const void *bytes, size_t length_bytes);
/** The same, for a key that is one hexadecimal digit over and over. */
const char *key_file_of(char digit);

/** A span of time, stretched for a slow machine. */
static inline uint32_t scaled_ms(uint32_t ms)
{
	return ms * setup.time_scale;
}

#endif
