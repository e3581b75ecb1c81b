/* SPDX-License-Identifier: BSD-3-Clause */

/* Starts DPDK's environment, and finds ports in it. */
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rte_devargs.h>
#include <rte_eal.h>
#include <rte_errno.h>

#include "device.h"

enum {
	MAX_ARGUMENTS = 256,
	PORT_LIST_BYTES = 256
};

static int fail_start(int cause)
{
	switch (cause) {
	case EINVAL:
	case ENODEV:
		return weft_fail(-EINVAL, "DPDK rejected its EAL arguments: see its log above");
	case EACCES:
	case ENOMEM:
		return weft_fail(
			cause == EACCES && geteuid() != 0 ? -EACCES : -ENOMEM,
			"DPDK got no hugepages: reserve some (dpdk-hugepages.py --setup 1G) "
			"and give this user access to them, or for a virtual port add "
			"\"--no-huge -m 256\" to the EAL arguments");
	default:
		return weft_fail(-EIO, "DPDK failed to start (%s): see its log above",
				 rte_strerror(cause));
	}
}

/* Returns 0 or an rte_errno. The EAL keeps pointers into its arguments, so they stay for good. */
static int start(const char *arguments)
{
	static char program[] = "weft";
	static char *words;
	static char *argv[MAX_ARGUMENTS + 1] = {program};
	int argc = 1;
	char *rest;
	cpu_set_t cpus;

	words = strdup(arguments != NULL ? arguments : "");
	if (words == NULL || sched_getaffinity(0, sizeof(cpus), &cpus) != 0)
		return EIO;
	for (char *word = strtok_r(words, " \t\r\n", &rest); word != NULL;
	     word = strtok_r(NULL, " \t\r\n", &rest)) {
		if (argc == MAX_ARGUMENTS)
			return E2BIG;
		argv[argc++] = word;
	}

	int cause = rte_eal_init(argc, argv) < 0 ? rte_errno : 0;

	/* The EAL pins its caller, who only asked to open a device. */
	sched_setaffinity(0, sizeof(cpus), &cpus);
	return cause;
}

int wdpdk_eal_start(const char *arguments, bool *started_here)
{
	/* The EAL gets one try in a process. */
	static int failure;

	*started_here = failure == 0 && rte_lcore_count() == 0;
	if (*started_here)
		failure = start(arguments);
	return failure != 0 ? fail_start(failure) : 0;
}

static unsigned list_ports(char *text, size_t text_bytes, uint16_t *last)
{
	unsigned count = 0;
	size_t used = 0;
	uint16_t id;

	RTE_ETH_FOREACH_DEV(id)
	{
		char name[RTE_ETH_NAME_MAX_LEN] = "";

		rte_eth_dev_get_name_by_port(id, name);
		if (used < text_bytes)
			used += (size_t)snprintf(text + used, text_bytes - used, "%sdpdk:%s",
						 count == 0 ? "" : ", ", name);
		count++;
		*last = id;
	}
	return count;
}

/* The EAL starts even if it can't set up a device that it was given. */
static const char *failed_device(const char *name)
{
	const struct rte_devargs *given;

	RTE_EAL_DEVARGS_FOREACH(NULL, given)
	{
		if (given->policy == RTE_DEV_ALLOWED &&
		    (name == NULL || strcmp(name, given->name) == 0))
			return given->name;
	}
	return NULL;
}

/* vfio locks all of DPDK's memory. If it may not, the NIC is merely missing afterwards. */
static const char *lock_limit_advice(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
		return "";
	return ". Without root, the memory-lock limit must cover DPDK's memory: "
	       "\"ulimit -l unlimited\"";
}

int wdpdk_port_find(const char *name, uint16_t *port_id)
{
	const bool named = name != NULL;
	char found[PORT_LIST_BYTES] = "";

	if (named && rte_eth_dev_get_port_by_name(name, port_id) == 0)
		return 0;

	unsigned count = list_ports(found, sizeof(found), port_id);
	const char *failed = named || count == 0 ? failed_device(name) : NULL;

	if (failed != NULL)
		return weft_fail(
			-ENODEV,
			"DPDK could not set up %s: see its log above. A NIC must be bound "
			"(dpdk-devbind.py) and /dev/vfio open to this user; af_packet and "
			"af_xdp need root and an interface; a killed memif server leaves a "
			"socket file to be removed%s",
			failed, lock_limit_advice());
	if (count == 0)
		return weft_fail(
			-ENODEV,
			"DPDK found no port: bind a NIC (dpdk-devbind.py -b vfio-pci ADDRESS) "
			"and give this user access to /dev/vfio, or add a --vdev to the EAL "
			"arguments%s",
			lock_limit_advice());
	if (named)
		return weft_fail(-ENODEV, "DPDK has no port named \"%s\" (there are: %s)", name,
				 found);
	if (count > 1)
		return weft_fail(-ENODEV, "DPDK found %u ports, so name one of them: %s", count,
				 found);
	return 0;
}
