/* SPDX-License-Identifier: BSD-3-Clause */

/* A sorted table of pins under a sequence lock whose readers never wait: they copy instead. */
#include "mem/pins.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/compiler.h"

#define LOAD(field) atomic_load_explicit(&(field), memory_order_acquire)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_release)

struct wf_pins *wf_pins_create(struct weft_device *device, size_t budget_bytes)
{
	struct wf_pins *pins = calloc(1, sizeof(*pins));

	if (pins != NULL) {
		pins->device = device;
		pins->budget_bytes = budget_bytes;
	}
	return pins;
}

void wf_pins_destroy(struct wf_pins *pins)
{
	for (uint32_t i = 0; pins != NULL && i < LOAD(pins->count); i++)
		pins->device->driver->unpin(pins->device, pins->pins[i].handle);
	free(pins);
}

/* The index of the first pin that ends after an address. */
static uint32_t first_after(const struct wf_pins *pins, uintptr_t address)
{
	uint32_t low = 0;

	for (uint32_t high = LOAD(pins->count); low < high;) {
		const uint32_t middle = (low + high) / 2;

		if (LOAD(pins->pins[middle].end) > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

uint32_t wf_pins_find(const struct wf_pins *pins, const void *addr, size_t length_bytes)
{
	const uint32_t version = LOAD(pins->version);
	const uintptr_t start = (uintptr_t)addr;
	const uint32_t index = first_after(pins, start);

	if (version % 2 != 0 || index >= LOAD(pins->count))
		return 0;

	const struct wf_pin *pin = &pins->pins[index];
	const bool holds = LOAD(pin->start) <= start && start + length_bytes <= LOAD(pin->end);
	const uint32_t key = LOAD(pin->key);

	return holds && LOAD(pins->version) == version ? key : 0;
}

void wf_pins_tag(const struct wf_pins *pins, struct weft_tx_packet *packets, unsigned count)
{
	for (struct weft_tx_packet *packet = packets; packet < packets + count; packet++)
		if (packet->tail_bytes >= pins->device->borrow_bytes)
			packet->tail_key = wf_pins_find(pins, packet->tail, packet->tail_bytes);
}

static void next_version(struct wf_pins *pins)
{
	STORE(pins->version, LOAD(pins->version) + 1);
}

static struct wf_pages pages_of_pin(const struct wf_pin *pin)
{
	return (struct wf_pages){LOAD(pin->start), LOAD(pin->end)};
}

static void set_pin(struct wf_pin *pin, struct wf_pages pages, struct weft_pin *handle)
{
	STORE(pin->start, pages.start);
	STORE(pin->end, pages.end);
	STORE(pin->key, handle->key);
	pin->withdrawn = false;
	pin->handle = handle;
}

static void move_pin(struct wf_pin *to, const struct wf_pin *from)
{
	set_pin(to, pages_of_pin(from), from->handle);
}

static void insert_pin(struct wf_pins *pins, struct wf_pages gap)
{
	const uint32_t count = LOAD(pins->count);
	const uint32_t index = first_after(pins, gap.start);
	const size_t bytes = gap.end - gap.start;

	if (count == WF_MAX_PINS || bytes > pins->budget_bytes)
		return;

	struct weft_pin *handle = pins->device->driver->pin(pins->device, (void *)gap.start, bytes);

	if (handle == NULL)
		return;
	pins->budget_bytes -= bytes;
	next_version(pins);
	for (uint32_t i = count; i > index; i--)
		move_pin(&pins->pins[i], &pins->pins[i - 1]);
	set_pin(&pins->pins[index], gap, handle);
	STORE(pins->count, count + 1);
	next_version(pins);
}

static void pin_gaps(struct wf_pins *pins, struct wf_pages pages)
{
	while (pages.start < pages.end) {
		const uint32_t index = first_after(pins, pages.start);
		const struct wf_pages next = index < LOAD(pins->count)
						     ? pages_of_pin(&pins->pins[index])
						     : (struct wf_pages){pages.end, pages.end};

		if (next.start > pages.start)
			insert_pin(pins,
				   (struct wf_pages){pages.start, WF_MIN(next.start, pages.end)});
		pages.start = next.end;
	}
}

static struct wf_pages pages_of(const void *addr, size_t length_bytes)
{
	const uintptr_t mask = (uintptr_t)sysconf(_SC_PAGESIZE) - 1;

	return (struct wf_pages){(uintptr_t)addr & ~mask,
				 ((uintptr_t)addr + length_bytes + mask) & ~mask};
}

/* No tail is worth borrowing from a shorter one, so it keeps no pin either. */
static bool is_too_short(const struct wf_pins *pins, size_t length_bytes)
{
	return length_bytes < pins->device->borrow_bytes;
}

void wf_pins_add(struct wf_pins *pins, const void *addr, size_t length_bytes)
{
	const struct wf_pages pages = pages_of(addr, length_bytes);
	uint32_t index = pins->region_count;

	if (is_too_short(pins, length_bytes) || pins->region_count == WF_MAX_PINS)
		return;
	for (pins->region_count++; index > 0 && pins->regions[index - 1].start > pages.start;
	     index--)
		pins->regions[index] = pins->regions[index - 1];
	pins->regions[index] = pages;
	pin_gaps(pins, pages);
}

/* A region that found no room may take its twin's place with it, which only costs copies. */
static bool forget_region(struct wf_pins *pins, struct wf_pages pages)
{
	struct wf_pages *end = pins->regions + pins->region_count;

	for (struct wf_pages *region = pins->regions; region < end; region++)
		if (region->start == pages.start && region->end == pages.end) {
			memmove(region, region + 1, (size_t)(end - region - 1) * sizeof(*region));
			pins->region_count--;
			return true;
		}
	return false;
}

/* The first unbroken run of pages within bounds that regions cover. Empty if there is none. */
static struct wf_pages first_covered(const struct wf_pins *pins, struct wf_pages bounds)
{
	struct wf_pages run = {bounds.end, bounds.end};
	const struct wf_pages *region = pins->regions;
	const struct wf_pages *end = pins->regions + pins->region_count;

	while (region < end && region->end <= bounds.start)
		region++;
	if (region < end && region->start < bounds.end)
		run = (struct wf_pages){WF_MAX(region->start, bounds.start), region->end};
	for (; region < end && region->start <= run.end; region++)
		run.end = WF_MAX(run.end, region->end);
	run.end = WF_MIN(run.end, bounds.end);
	return run;
}

bool wf_pins_withdraw(struct wf_pins *pins, const void *addr, size_t length_bytes)
{
	const struct wf_pages pages = pages_of(addr, length_bytes);
	const struct wf_pin *end = pins->pins + LOAD(pins->count);
	bool any = false;

	if (is_too_short(pins, length_bytes) || !forget_region(pins, pages))
		return false;
	for (struct wf_pin *pin = &pins->pins[first_after(pins, pages.start)];
	     pin < end && LOAD(pin->start) < pages.end; pin++) {
		const struct wf_pages pinned = pages_of_pin(pin);
		const struct wf_pages covered = first_covered(pins, pinned);

		if (covered.start != pinned.start || covered.end != pinned.end) {
			STORE(pin->key, 0);
			pin->withdrawn = true;
			any = true;
		}
	}
	return any;
}

void wf_pins_settle(struct wf_pins *pins)
{
	const struct wf_pin *end = pins->pins + LOAD(pins->count);
	struct wf_pages freed = {UINTPTR_MAX, 0};
	uint32_t kept = 0;

	for (const struct wf_pin *pin = pins->pins; pin < end; pin++)
		if (pin->withdrawn) {
			pins->device->driver->unpin(pins->device, pin->handle);
			pins->budget_bytes += LOAD(pin->end) - LOAD(pin->start);
			freed = (struct wf_pages){WF_MIN(freed.start, LOAD(pin->start)),
						  LOAD(pin->end)};
		}

	next_version(pins);
	for (const struct wf_pin *pin = pins->pins; pin < end; pin++)
		if (!pin->withdrawn)
			move_pin(&pins->pins[kept++], pin);
	STORE(pins->count, kept);
	next_version(pins);

	while (freed.start < freed.end) {
		const struct wf_pages covered = first_covered(pins, freed);

		pin_gaps(pins, covered);
		freed.start = covered.end;
	}
}
