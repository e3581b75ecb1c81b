/* SPDX-License-Identifier: BSD-3-Clause */

/* Two DPDK ports whose rings are crossed, under an EAL that the test starts. */
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_eth_ring.h>
#include <rte_string_fns.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "setup.h"

enum {
	QUEUES = 4,
	RING_PACKETS = 1024,
	MAX_ARGS = 16
};

static void require(bool condition, const char *what)
{
	if (!condition) {
		fprintf(stderr, "can't %s: %s\n", what, rte_strerror(rte_errno));
		exit(EXIT_FAILURE);
	}
}

static void start_eal(const char *eal_args)
{
	static char line[256];
	char *argv[MAX_ARGS];
	cpu_set_t cpus;

	snprintf(line, sizeof(line), "test %s", eal_args);
	int argc = rte_strsplit(line, (int)strlen(line), argv, MAX_ARGS, ' ');

	/* The EAL pins its caller, and the tests' threads would inherit that. */
	sched_getaffinity(0, sizeof(cpus), &cpus);
	require(rte_eal_init(argc, argv) >= 0, "start the EAL");
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void make_rings(const char *port, struct rte_ring **rings)
{
	for (int i = 0; i < QUEUES; i++) {
		char name[RTE_RING_NAMESIZE];

		snprintf(name, sizeof(name), "to_%s_%d", port, i);
		rings[i] = rte_ring_create(name, RING_PACKETS, SOCKET_ID_ANY,
					   RING_F_SP_ENQ | RING_F_SC_DEQ);
		require(rings[i] != NULL, "make a ring");
	}
}

void setup_rings(const char *eal_args, const char *client_port, const char *server_port)
{
	struct rte_ring *to_client[QUEUES];
	struct rte_ring *to_server[QUEUES];

	start_eal(eal_args);
	make_rings(client_port, to_client);
	make_rings(server_port, to_server);
	require(rte_eth_from_rings(client_port, to_client, QUEUES, to_server, QUEUES, 0) >= 0 &&
			rte_eth_from_rings(server_port, to_server, QUEUES, to_client, QUEUES, 0) >=
				0,
		"make a port");
}
