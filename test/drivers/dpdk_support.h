/* SPDX-License-Identifier: BSD-3-Clause */

/* Virtual DPDK ports, and polling every device that is open on them. For the main thread. */
#ifndef TEST_DRIVERS_DPDK_SUPPORT_H
#define TEST_DRIVERS_DPDK_SUPPORT_H

#include <sys/types.h>

#include <rte_ethdev.h>
#include <rte_ring.h>

#include "support.h"
#include "weft_dpdk.h"

#define EAL_ARGS "--no-huge -m 512 --no-pci --no-shconf --no-telemetry --log-level=*:critical"

/* Poll until condition holds. */
#define PUMP_UNTIL(condition)                                \
	for (uint64_t since_ns_ = clock_ns(); !(condition);) \
	HERE(pump_patiently(since_ns_))

/* Further arguments set weft_device_config's fields. pump() polls the device from now on. */
#define OPEN_ON(port, ...) HERE(open_watched(port, (struct weft_device_config){__VA_ARGS__}))

enum {
	MAX_LANES = 4
};

struct port {
	uint16_t id;
	char device_name[48];
};

/* Ring ports that are joined back to back. What ends[i] sends on a lane waits in rings[i]. */
struct cable {
	struct port ends[2];
	struct rte_ring *rings[2][MAX_LANES];
};

/* Each test starts with this. It removes the ports of the one before. */
void begin(void);

/* Add "DRIVER_AND_NUMBER,ARGUMENTS", as --vdev would. False if DPDK refuses. */
bool try_add_port(struct port *port, const char *format, ...) __attribute__((format(printf, 2, 3)));
struct cable add_cable(unsigned lanes);
/* A path for a memif socket, which is free. */
const char *socket_path(void);
/* Buffers for the test's own frames. */
struct rte_mempool *test_pool(void);

struct weft_device *open_watched(struct port port, struct weft_device_config config);
void close_watched(struct weft_device *device);

/* The drivers' clock, which can be put forward. */
uint64_t clock_ns(void);
void skip_ms(uint64_t ms);

/* Receive once on each queue of each watched device, and keep what arrives. */
void pump(void);
void pump_patiently(uint64_t since_ns);
/* Long enough for anything that is due on in-memory ports, and for the queues' chores. */
void settle(void);
unsigned arrivals_at(const struct weft_device *device, unsigned queue);
/* Pump until a queue has a packet. Good until the next pump. */
const struct arrival *next_arrival(const struct weft_device *device, unsigned queue);
/* The next packet is this one of pattern(), with no flags. */
const struct arrival *expect(const struct weft_device *device, unsigned queue, uint8_t number,
			     uint16_t bytes);

void put_packet(struct weft_device *from, unsigned queue, const struct weft_tx_packet *packet);
void put(struct weft_device *from, unsigned queue, const struct weft_address *to, uint8_t number,
	 uint16_t bytes);
/* The path to a queue of another device, by way of its address as text. */
struct weft_address path_between(struct weft_device *from, const struct weft_device *to,
				 unsigned queue);
/* A packet of this size gets from a's queue 0 to b's, and one comes back to its source. */
void exchange(struct weft_device *a, struct weft_device *b, uint16_t bytes);

/* One of the driver's counters, over all queues of the device on a port. */
uint64_t counter_of(struct port port, const char *name);

/* Start a program; words ends with NULL. Its standard output goes to output_of_child(). */
pid_t spawn(const char *const *words);
const char *output_of_child(void);
/* Pump until it has ended, and return its status as waitpid() gives it. */
int await_child(pid_t child);

#endif
