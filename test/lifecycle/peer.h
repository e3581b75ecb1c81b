/* SPDX-License-Identifier: BSD-3-Clause */

/* Another process that plays one host, for a test to kill or stop. There is one at a time. */
#ifndef TEST_PEER_H
#define TEST_PEER_H

#include "common/harness.h"

/** The size of the region that a server's accept gives the key of. */
#define PEER_REGION_BYTES (256 * MIB)

enum peer_role {
	PEER_SERVES, /**< The server: accepts with its region's key, and posts nothing. */
	PEER_WRITES, /**< The client: connects, and writes all of the region over and over. */
	PEER_READS,
};

/** Start it, on the address that it had before in this test, and wait until its host is open. */
void peer_start(enum peer_role role);
void peer_signal(int signal_number);
/** SIGKILL it, if there is one, and wait until it is gone. */
void peer_kill(void);

/** Connect to a server, and get its key. */
struct end connect_for_key(struct channel *from, const char *address, uint64_t *key);

#endif
