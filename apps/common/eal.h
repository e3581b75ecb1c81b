/* SPDX-License-Identifier: BSD-3-Clause */

/* DPDK's EAL and its ports. */
#ifndef APPS_EAL_H
#define APPS_EAL_H

#include <string.h>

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

/* While it runs. The main lcore has index 0, and the others follow in order. */
unsigned eal_count_lcores(void);
bool eal_launch(unsigned index, int (*run)(void *), void *argument);
void eal_join(unsigned index);

static inline bool is_dpdk_port(const char *device)
{
	return strncmp(device, "dpdk:", strlen("dpdk:")) == 0;
}

/*
 * Settle the user's --device, which may be NULL, and start the EAL if it needs one. The default is
 * udp or, with an EAL, its only port, whose name goes into port.
 */
enum status eal_choose_device(const char **device, char port[DEVICE_NAME_BYTES]);

#endif
