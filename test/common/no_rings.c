/* SPDX-License-Identifier: BSD-3-Clause */

/* Takes the place of rings.c in a build without DPDK. */
#include <stdio.h>
#include <stdlib.h>

#include "setup.h"

void setup_rings(const char *eal_args, const char *client_port, const char *server_port)
{
	(void)eal_args;
	printf("skipped: the ports %s and %s need DPDK\n", client_port, server_port);
	exit(77);
}
