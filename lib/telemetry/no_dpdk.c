/* SPDX-License-Identifier: BSD-3-Clause */

/* A build without DPDK has only Weft's own telemetry socket. */
#include "telemetry/monitor.h"

void wf_dpdk_telemetry_register(void)
{
}
