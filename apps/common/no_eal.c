/* SPDX-License-Identifier: BSD-3-Clause */

/* What stands for eal.c in a build without DPDK, where the EAL never starts. */
#include "eal.h"

enum status eal_start(int argc, char **argv)
{
	(void)argc;
	(void)argv;
	return complain(STATUS_USAGE, "this build has no DPDK, so it takes no EAL options");
}

bool eal_is_running(void)
{
	return false;
}

void eal_stop(void)
{
}

unsigned eal_count_lcores(void)
{
	return 0;
}

bool eal_launch(unsigned index, int (*run)(void *), void *argument)
{
	(void)index;
	(void)run;
	(void)argument;
	return false;
}

void eal_join(unsigned index)
{
	(void)index;
}

enum status eal_choose_device(const char **device, char port[DEVICE_NAME_BYTES])
{
	port[0] = '\0';
	if (*device == NULL)
		*device = "udp";
	return STATUS_OK;
}
