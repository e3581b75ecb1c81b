/* SPDX-License-Identifier: BSD-3-Clause */

/* DPDK's EAL and its ports. */
#include "eal.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <rte_string_fns.h>

#include "leftovers.h"

enum {
	MEGABYTES_PER_THREAD = 256,
};

static bool running;
static bool keeps_hugepages;

enum status eal_start(int argc, char **argv)
{
	static char *bare[] = {program_name, NULL};

	/* Standard output is for results. */
	rte_openlog_stream(stderr);

	for (int i = 1; i < argc; i++)
		keeps_hugepages |= strcmp(argv[i], "--huge-unlink=never") == 0;

	int used = argc == 0 ? rte_eal_init(1, bare) : rte_eal_init(argc, argv);

	if (used < 0 && rte_errno == EINVAL)
		return complain(STATUS_USAGE, "DPDK rejected the EAL options before --");
	if (used < 0)
		return complain(STATUS_FAILED,
				"DPDK's EAL didn't start: %s; without root or hugepages, add "
				"--no-huge -m 512 --no-pci --no-shconf, or use --device udp",
				rte_strerror(rte_errno));
	running = true;
	if (argc > 0 && used + 1 < argc)
		return complain(STATUS_USAGE, "\"%s\" is not an EAL option", argv[used + 1]);
	return STATUS_OK;
}

enum status eal_start_private(unsigned threads)
{
	/* The EAL keeps pointers into its arguments. */
	static char line[128 + RTE_MAX_LCORE * sizeof(",1023@1023")];
	static char *argv[16];
	unsigned lcores = 0;
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		return complain(STATUS_FAILED, "can't list the CPUs: %s", strerror(errno));

	int used = snprintf(line, sizeof(line),
			    "%s --no-huge -m %u --no-pci --no-shconf --no-telemetry "
			    "--log-level=*:critical --lcores ",
			    program_name, threads * MEGABYTES_PER_THREAD);

	for (unsigned cpu = 0; cpu < CPU_SETSIZE && lcores < threads && lcores < RTE_MAX_LCORE;
	     cpu++) {
		if (!CPU_ISSET(cpu, &allowed))
			continue;
		used += snprintf(line + used, sizeof(line) - (size_t)used, "%s%u@%u",
				 lcores == 0 ? "" : ",", lcores, cpu);
		lcores++;
	}
	return eal_start(rte_strsplit(line, used, argv, RTE_DIM(argv) - 1, ' '), argv);
}

bool eal_is_running(void)
{
	return running;
}

/*
 * No rte_eal_cleanup(): once memif has been used, it can unmap memory that the interrupt thread
 * is reading. Closing the ports quiets a NIC, and removes a memif server's socket.
 */
void eal_stop(void)
{
	uint16_t port;

	if (!running)
		return;
	running = false;
	RTE_ETH_FOREACH_DEV(port)
	rte_eth_dev_close(port);
	leftovers_remove(keeps_hugepages);
}

unsigned eal_count_lcores(void)
{
	return rte_lcore_count();
}

static unsigned lcore_at(unsigned index)
{
	unsigned lcore = LCORE_ID_ANY;

	for (; index > 0; index--)
		lcore = rte_get_next_lcore(lcore, true, false);
	return lcore;
}

bool eal_launch(unsigned index, int (*run)(void *), void *argument)
{
	return rte_eal_remote_launch(run, argument, lcore_at(index)) == 0;
}

void eal_join(unsigned index)
{
	rte_eal_wait_lcore(lcore_at(index));
}

static enum status find_only_port(char device[DEVICE_NAME_BYTES])
{
	char found[MESSAGE_BYTES] = "";
	uint16_t port;

	RTE_ETH_FOREACH_DEV(port)
	{
		char name[RTE_ETH_NAME_MAX_LEN] = "";

		rte_eth_dev_get_name_by_port(port, name);
		snprintf(device, DEVICE_NAME_BYTES, "dpdk:%s", name);
		rte_strlcat(found, " ", sizeof(found));
		rte_strlcat(found, device, sizeof(found));
	}
	if (rte_eth_dev_count_avail() == 0)
		return complain(STATUS_USAGE,
				"the EAL found no DPDK port: bind a NIC, add a --vdev "
				"before --, or use --device udp");
	if (rte_eth_dev_count_avail() > 1)
		return complain(STATUS_USAGE, "choose a --device from the DPDK ports found:%s",
				found);
	return STATUS_OK;
}

enum status eal_choose_device(const char **device, char port[DEVICE_NAME_BYTES])
{
	enum status status = STATUS_OK;

	if (*device == NULL)
		*device = running ? "dpdk" : "udp";

	bool any_port = strcmp(*device, "dpdk") == 0;

	if (!running && (any_port || is_dpdk_port(*device)))
		status = eal_start(0, NULL);
	if (status != STATUS_OK || !any_port)
		return status;
	*device = port;
	return find_only_port(port);
}
