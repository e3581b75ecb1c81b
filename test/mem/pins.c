/* SPDX-License-Identifier: BSD-3-Clause */

/* The registration cache against a model of which pages are mapped, and since when. */
#include "mem/pins.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/harness.h"

enum {
	PAGES = 256,
	BORROW_BYTES = 100,
	MAX_REGIONS = 12,
	READERS = 3,
	/* A key spells out its pin's first and last page, so that any thread can check it. */
	KEY_PAGE_BITS = 15,
	KEY_PAGE_MASK = (1 << KEY_PAGE_BITS) - 1,
};

struct range {
	size_t start;
	size_t bytes;
};

/* The main thread's. The addresses are never touched. */
static struct {
	struct wf_pins *pins;
	bool refusing;
	unsigned pins_made;
	unsigned pins_alive;
	bool pinned[2 * WF_MAX_PINS + PAGES];
	unsigned users[PAGES];
} model;

static size_t page_bytes;

static uint8_t *at(size_t offset)
{
	return (uint8_t *)((uintptr_t)1 << 30) + offset;
}

static size_t first_page(uint32_t key)
{
	return key >> KEY_PAGE_BITS & KEY_PAGE_MASK;
}

static size_t last_page(uint32_t key)
{
	return key & KEY_PAGE_MASK;
}

static void mark(uint32_t key, bool pinned)
{
	for (size_t page = first_page(key); page <= last_page(key); page++) {
		CHECK_NE(model.pinned[page], pinned);
		model.pinned[page] = pinned;
	}
}

static struct weft_pin *pin_pages(struct weft_device *device, void *start, size_t length_bytes)
{
	const size_t offset = (size_t)((uint8_t *)start - at(0));

	(void)device;
	CHECK(length_bytes != 0 && offset % page_bytes == 0 && length_bytes % page_bytes == 0);
	if (model.refusing)
		return NULL;

	struct weft_pin *pin = malloc(sizeof(*pin));

	CHECK(pin != NULL);
	pin->key = (uint32_t)(1U << 31 | offset / page_bytes << KEY_PAGE_BITS |
			      ((offset + length_bytes) / page_bytes - 1));
	mark(pin->key, true);
	model.pins_made++;
	model.pins_alive++;
	return pin;
}

static void unpin_pages(struct weft_device *device, struct weft_pin *pin)
{
	(void)device;
	mark(pin->key, false);
	model.pins_alive--;
	free(pin);
}

static void start(size_t budget_pages)
{
	static const struct weft_driver driver = {.pin = pin_pages, .unpin = unpin_pages};
	static struct weft_device device = {.driver = &driver, .borrow_bytes = BORROW_BYTES};

	page_bytes = (size_t)sysconf(_SC_PAGESIZE);
	memset(&model, 0, sizeof(model));
	model.pins = wf_pins_create(&device, budget_pages * page_bytes);
	CHECK(model.pins != NULL);
}

static void finish(void)
{
	wf_pins_destroy(model.pins);
	CHECK_EQ(model.pins_alive, 0);
}

static struct range pages_from(size_t first, size_t count)
{
	return (struct range){first * page_bytes, count * page_bytes};
}

static void add(struct range range)
{
	wf_pins_add(model.pins, at(range.start), range.bytes);
}

static void drop(struct range range)
{
	if (wf_pins_withdraw(model.pins, at(range.start), range.bytes))
		wf_pins_settle(model.pins);
}

static uint32_t find(struct range range)
{
	return wf_pins_find(model.pins, at(range.start), range.bytes);
}

TEST(any_range_of_a_region_is_found_and_none_beyond)
{
	start(PAGES);
	add((struct range){4 * page_bytes + 77, 3 * page_bytes});
	CHECK_NE(find((struct range){4 * page_bytes + 77, 3 * page_bytes}), 0);
	CHECK_NE(find((struct range){5 * page_bytes - 1, 3}), 0);
	CHECK_EQ(find((struct range){4 * page_bytes - 1, 200}), 0);
	CHECK_EQ(find((struct range){8 * page_bytes - 100, 101}), 0);
	CHECK_EQ(find(pages_from(9, 1)), 0);
	finish();
}

TEST(overlapping_regions_share_their_pin)
{
	start(PAGES);
	add(pages_from(10, 20));
	add(pages_from(10, 20));
	add((struct range){12 * page_bytes + 1, 5000});
	CHECK_EQ(model.pins_made, 1);
	drop(pages_from(10, 20));
	drop((struct range){12 * page_bytes + 1, 5000});
	CHECK_EQ(model.pins_made, 1);
	CHECK_NE(find(pages_from(10, 20)), 0);
	drop(pages_from(10, 20));
	CHECK_EQ(model.pins_alive, 0);
	finish();
}

TEST(a_shared_pin_shrinks_to_what_is_still_registered)
{
	start(PAGES);
	add(pages_from(0, 100));
	add(pages_from(10, 2));
	CHECK(wf_pins_withdraw(model.pins, at(0), 100 * page_bytes));
	CHECK_EQ(find(pages_from(50, 1)), 0);
	CHECK_EQ(model.pins_alive, 1);
	wf_pins_settle(model.pins);
	CHECK(!model.pinned[9] && !model.pinned[12]);
	CHECK_NE(find(pages_from(10, 2)), 0);
	finish();
}

TEST(what_cannot_be_pinned_is_left_to_be_copied)
{
	start(10);
	model.refusing = true;
	add(pages_from(0, 4));
	model.refusing = false;
	add(pages_from(20, 11));
	add((struct range){40 * page_bytes, BORROW_BYTES - 1});
	CHECK_EQ(model.pins_made, 0);
	drop(pages_from(0, 4));
	for (size_t first = 50; first < 100; first += 10) {
		add(pages_from(first, 10));
		CHECK_NE(find(pages_from(first, 10)), 0);
		drop(pages_from(first, 10));
	}
	finish();
}

TEST(a_full_table_keeps_what_it_has)
{
	const size_t count = WF_MAX_PINS + 10;

	start(2 * count);
	for (size_t i = 0; i < count; i++)
		add(pages_from(2 * i, 1));
	for (size_t i = 0; i < count; i++)
		CHECK_EQ(find(pages_from(2 * i, 1)) != 0, i < WF_MAX_PINS);
	for (size_t i = count; i-- > 0;)
		drop(pages_from(2 * i, 1));
	CHECK_EQ(model.pins_alive, 0);
	finish();
}

TEST(only_long_tails_in_a_pin_get_a_key)
{
	start(PAGES);
	add(pages_from(1, 1));

	struct weft_tx_packet packets[] = {
		{.tail = at(page_bytes), .tail_bytes = BORROW_BYTES},
		{.tail = at(page_bytes), .tail_bytes = BORROW_BYTES - 1},
		{.tail = at(0), .tail_bytes = BORROW_BYTES},
	};

	wf_pins_tag(model.pins, packets, COUNT_OF(packets));
	CHECK(packets[0].tail_key != 0 && packets[1].tail_key == 0 && packets[2].tail_key == 0);
	finish();
}

static struct range random_range(uint64_t *state, size_t max_bytes)
{
	const size_t bytes = BORROW_BYTES + random_next(state) % max_bytes;

	return (struct range){random_next(state) % (PAGES * page_bytes - bytes), bytes};
}

static void count_users(struct range range, int change)
{
	for (size_t page = range.start / page_bytes; page * page_bytes < range.start + range.bytes;
	     page++)
		model.users[page] += (unsigned)change;
}

/* Register a region in an empty slot, or deregister the one that is there. */
static void churn(struct range regions[MAX_REGIONS], uint64_t *state)
{
	struct range *region = &regions[random_next(state) % MAX_REGIONS];

	if (region->bytes == 0) {
		*region = random_range(state, 60 * page_bytes);
		count_users(*region, 1);
		add(*region);
	} else {
		drop(*region);
		count_users(*region, -1);
		region->bytes = 0;
	}
}

static void check_key(struct range range, uint32_t key)
{
	CHECK_LE(first_page(key) * page_bytes, range.start);
	CHECK_GE((last_page(key) + 1) * page_bytes, range.start + range.bytes);
}

/* A page with no user may be unmapped at once, so a pin that had it would be stale. */
TEST(pinned_pages_are_exactly_the_registered_ones)
{
	struct range regions[MAX_REGIONS] = {0};
	uint64_t state = setup.seed;

	start(PAGES);
	for (int step = 0; step < 3000; step++) {
		churn(regions, &state);
		for (size_t page = 0; page < PAGES; page++) {
			CHECK_EQ(model.pinned[page], model.users[page] != 0);
			CHECK_EQ(find(pages_from(page, 1)) != 0, model.pinned[page]);
		}

		const struct range range = random_range(&state, 3 * page_bytes);

		if (find(range) != 0)
			check_key(range, find(range));
	}
	finish();
}

/* Relaxed: it only tells the main thread how long to go on. */
static atomic_uint lookups_that_hit;

static void look_up(void *seed)
{
	uint64_t state = *(const uint64_t *)seed;

	while (worker_continues()) {
		const struct range range = random_range(&state, 2 * page_bytes);
		const uint32_t key = find(range);

		if (key == 0)
			continue;
		check_key(range, key);
		atomic_fetch_add_explicit(&lookups_that_hit, 1, memory_order_relaxed);
	}
}

TEST(lookups_never_get_another_pins_key_while_pins_move)
{
	static uint64_t seeds[READERS];
	struct range regions[MAX_REGIONS] = {0};
	uint64_t state = setup.seed;

	start(PAGES);
	for (size_t i = 0; i < READERS; i++) {
		seeds[i] = random_next(&state);
		worker_start(look_up, &seeds[i], NULL);
	}

	const uint64_t start_ns = now_ns();

	for (int step = 0; step < 100000 || lookups_that_hit < 100000; step++) {
		churn(regions, &state);
		if (ms_since(start_ns) > 10000)
			break;
	}
	workers_join();
	CHECK_NE(lookups_that_hit, 0);
	finish();
}
