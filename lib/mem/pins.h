/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The registration cache: which of a context's memory its device can read by itself.
 *
 * Pins are whole pages and never overlap, and every page of a pin belongs to a live region. Only
 * that keeps the page mapped, so a pin can't go stale. Memory that has no pin, for whatever
 * reason, is copied when it is sent.
 */
#ifndef WF_PINS_H
#define WF_PINS_H

#include <stdatomic.h>
#include <stdbool.h>

#include "weft_driver.h"

/* Of pins, and of regions that keep them. */
enum {
	WF_MAX_PINS = 4096
};

struct wf_pages {
	uintptr_t start;
	uintptr_t end;
};

/* Stores release and lookups acquire, so that a lookup that sees a change sees its version too. */
struct wf_pin {
	_Atomic uintptr_t start;
	_Atomic uintptr_t end;
	_Atomic uint32_t key; /* 0 once it is withdrawn. */
	bool withdrawn;
	struct weft_pin *handle;
};

/* Any thread may look up. Everything else needs the context's lock. */
struct wf_pins {
	_Atomic uint32_t version; /* Odd while pins are being moved. */
	_Atomic uint32_t count;
	struct weft_device *device;
	size_t budget_bytes; /* What may still be pinned. */
	uint32_t region_count;
	struct wf_pin pins[WF_MAX_PINS];      /* By address. */
	struct wf_pages regions[WF_MAX_PINS]; /* By start. */
};

/* Returns NULL if there is no memory. */
struct wf_pins *wf_pins_create(struct weft_device *device, size_t budget_bytes);

/* No queue may still have borrowed anything. NULL does nothing. */
void wf_pins_destroy(struct wf_pins *pins);

/* Pin what other regions haven't of a new one. */
void wf_pins_add(struct wf_pins *pins, const void *addr, size_t length_bytes);

/*
 * A region ends: hide the pins that the others don't wholly cover. If that returns true, let
 * every send that is under way finish, reclaim on every queue, and call wf_pins_settle().
 */
bool wf_pins_withdraw(struct wf_pins *pins, const void *addr, size_t length_bytes);

/* Free the withdrawn pins, and pin again the parts of them that regions still cover. */
void wf_pins_settle(struct wf_pins *pins);

/* The key of the pin that holds all of a range. 0 if there is none, or if pins are being moved. */
uint32_t wf_pins_find(const struct wf_pins *pins, const void *addr, size_t length_bytes);

/* Give a key to each packet whose tail the device can borrow. */
void wf_pins_tag(const struct wf_pins *pins, struct weft_tx_packet *packets, unsigned count);

#endif
