/* SPDX-License-Identifier: BSD-3-Clause */

/* DPDK's EAL and its ports. */
#ifndef PERF_EAL_H
#define PERF_EAL_H

#include <stddef.h>

#include "process.h"

enum {
	DEVICE_NAME_BYTES = 80
};

/* Start with the user's options, which may be none. */
enum status eal_start(int argc, char **argv);

/* Start in a way that any user may: no hugepages, devices or files, on up to this many CPUs. */
enum status eal_start_private(unsigned threads);

bool eal_is_running(void);
void eal_stop(void);

/* Name the only port as a Weft device, or complain and list the ports. */
enum status eal_find_only_port(char device[DEVICE_NAME_BYTES]);

/* Make two ports that are joined in memory. Open the server's first. */
enum status eal_make_port_pair(unsigned mtu, char server[DEVICE_NAME_BYTES],
			       char client[DEVICE_NAME_BYTES]);

/* Part them, if they were made. Closing either would otherwise wait for the other to be polled. */
void eal_part_port_pair(void);

#endif
