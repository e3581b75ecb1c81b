/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The other process of the dpdk driver's tests.
 *
 *     dpdk-peer EAL-ARGS ADDRESS [PEER]
 *
 * It sends a packet to PEER until one comes back, or without PEER returns the
 * first that it gets. Then it closes the device. Exit status 0 means all went
 * well, and 2 that opening failed, which standard output explains.
 */
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_eal.h>

#include "common/clock.h"
#include "weft.h"
#include "weft_driver.h"

enum {
	PATIENCE_MS = 20000,
	RESEND_MS = 20,
	EXIT_NOT_OPENED = 2
};

static void send_to(struct weft_device *device, const struct weft_address *to)
{
	uint8_t buffer[WEFT_HEADROOM_BYTES + 64] = {0};
	struct weft_tx_packet packet = {
		.to = to, .data = buffer + WEFT_HEADROOM_BYTES, .data_bytes = 64};

	device->driver->send(device->queues[0], &packet, 1, now_ns());
}

static bool talk(struct weft_device *device, const struct weft_address *peer)
{
	uint64_t sent_ns = 0;

	for (uint64_t start_ns = now_ns(); ms_since(start_ns) < PATIENCE_MS; sched_yield()) {
		struct weft_rx_packet packets[WEFT_MAX_BURST];
		struct weft_address source;

		if (peer != NULL && ms_since(sent_ns) >= RESEND_MS) {
			send_to(device, peer);
			sent_ns = now_ns();
		}
		if (device->driver->receive(device->queues[0], packets, WEFT_MAX_BURST, now_ns()) ==
		    0)
			continue;
		device->driver->source(device->queues[0], &packets[0], &source);
		if (peer == NULL)
			send_to(device, &source);
		return true;
	}
	return false;
}

int main(int argc, char **argv)
{
	struct weft_device *device;
	struct weft_address peer;
	cpu_set_t before;
	cpu_set_t after;

	if (argc < 3)
		return EXIT_FAILURE;

	struct weft_device_config config = {sizeof(config), .eal_args = argv[1], .address = argv[2],
					    .queues = 1};

	/* All the CPUs there are, so that being pinned to one would show. */
	CPU_ZERO(&before);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		CPU_SET(cpu, &before);
	sched_setaffinity(0, sizeof(before), &before);
	sched_getaffinity(0, sizeof(before), &before);
	if (weft_device_open("dpdk", &config, &device) != 0) {
		puts(weft_last_error());
		return EXIT_NOT_OPENED;
	}
	sched_getaffinity(0, sizeof(after), &after);

	bool has_peer = argc > 3;
	bool well = CPU_EQUAL(&before, &after) &&
		    (!has_peer || device->driver->resolve(device, argv[3], &peer) == 0) &&
		    talk(device, has_peer ? &peer : NULL);

	device->driver->close(device);
	/* No rte_eal_cleanup(): after memif, DPDK 22.11's races with its own interrupt thread. */
	return well ? EXIT_SUCCESS : EXIT_FAILURE;
}
