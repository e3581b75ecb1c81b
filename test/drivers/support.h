/* SPDX-License-Identifier: BSD-3-Clause */

/* Driving devices with no engine on them. For the main thread. */
#ifndef TEST_DRIVERS_SUPPORT_H
#define TEST_DRIVERS_SUPPORT_H

#include <errno.h>
#include <string.h>

#include "common/check.h"
#include "weft.h"
#include "weft_driver.h"

/* A call fails with this error, and its words contain part. */
#define CHECK_FAILS(call, error, part)                   \
	do {                                             \
		weft_fail(0, "no words");                \
		CHECK_EQ(call, error);                   \
		CHECK_CONTAINS(weft_last_error(), part); \
	} while (0)

/* Further arguments set weft_device_config's fields. The device is closed after the test. */
#define TRY_OPEN(name, ...) try_open(name, (struct weft_device_config){__VA_ARGS__}, NULL)
#define OPEN(name, ...) HERE(must_open(name, (struct weft_device_config){__VA_ARGS__}))

int try_open(const char *name, struct weft_device_config config, struct weft_device **device);
struct weft_device *must_open(const char *name, struct weft_device_config config);
void close_device(struct weft_device *device);
/* Have a descriptor closed after the test. Returns it. */
int close_later(int fd);

/* A copy of a received packet. */
struct arrival {
	struct weft_address source;
	uint16_t flags;
	uint16_t length_bytes;
	uint8_t data[WEFT_MAX_PACKET_BYTES];
};

/* The path to host, at a port. */
struct weft_address path_to(struct weft_device *from, const char *host, uint32_t port);
/* The bytes of the packet that has this number. They start with it, and are never rewritten. */
const uint8_t *pattern(uint8_t number);
/* A packet of that pattern, whose second half is a tail if it is long. Good for 128 more calls. */
struct weft_tx_packet make_packet(const struct weft_address *to, uint8_t number, uint16_t bytes);
/* These use queue 0, and see that it takes everything. */
void send_all(struct weft_device *from, const struct weft_tx_packet *packets, unsigned count);
void send_one(struct weft_device *from, const struct weft_address *to, uint8_t number,
	      uint16_t bytes);
/* Sleep on a queue as an engine would, until it lends a packet. Good until the next call. */
const struct arrival *await_packet(struct weft_device *device, unsigned queue);
/* The next packet on queue 0 is this one. */
const struct arrival *expect_packet(struct weft_device *device, uint8_t number, uint16_t bytes);
/* Queue 0 has no packet, and would let an engine sleep. */
void expect_idle(struct weft_device *device);

/* A seeded number below bound. */
uint32_t random_below(uint64_t *state, uint32_t bound);

/* Skip the test unless it has a network namespace of its own. */
void need_private_network(void);
/* Run "ip ARGUMENTS" there; false if it fails. */
bool run_ip(const char *arguments);

#endif
