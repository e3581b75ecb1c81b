/* SPDX-License-Identifier: BSD-3-Clause */

/* Two in-memory ports that are joined to each other, for running both ends in one process. */
#ifndef PERF_PORT_PAIR_H
#define PERF_PORT_PAIR_H

#include "eal.h"

/* Each makes two ports and gives their names. Open the server's first. */
enum status port_pair_make_memif(unsigned mtu, char server[DEVICE_NAME_BYTES],
				 char client[DEVICE_NAME_BYTES]);
enum status port_pair_make_rings(unsigned queues, char server[DEVICE_NAME_BYTES],
				 char client[DEVICE_NAME_BYTES]);

/* Part the memif ports, if they were made. Closing either would otherwise wait for the other to be
 * polled. */
void port_pair_part(void);

#endif
