/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The /weft commands. An engine's id is its device's times 128, plus its index; a peer's is its
 * engine's times 2^24, plus its own. Nothing here shows a key or a memory address.
 */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/peek.h"
#include "telemetry/monitor.h"

enum {
	/* Well within the 512 entries and 16 KiB past which DPDK silently cuts a reply. */
	PAGE_IDS = 256,
	PEER_ID_BITS = 24,
};

/* A list of ids that is being reported, in rising order. */
struct page {
	struct wf_report *report;
	uint64_t from;
	uint32_t count;
	uint64_t next; /* The first that didn't fit, or 0. */
};

static struct page page_start(struct wf_report *report, uint64_t from)
{
	report->open(report, "ids", WF_NUMBER_LIST);
	return (struct page){.report = report, .from = from};
}

static void page_add(struct page *page, uint64_t id)
{
	if (id < page->from || page->next != 0)
		return;
	if (page->count++ == PAGE_IDS)
		page->next = id;
	else
		page->report->number(page->report, NULL, id);
}

static bool page_end(const struct page *page)
{
	page->report->close(page->report);
	if (page->next != 0)
		page->report->number(page->report, "next", page->next);
	return true;
}

static const struct wf_watched *find_device(const struct wf_watched *list, uint64_t id)
{
	while (list != NULL && !(list->id == id && list->is_shown))
		list = list->next;
	return list;
}

static const struct wf_watched *find_engine(const struct wf_watched *list, uint64_t id,
					    uint32_t *index)
{
	const struct wf_watched *watched = find_device(list, id / WEFT_MAX_ENGINES);

	*index = id % WEFT_MAX_ENGINES;
	return watched != NULL && *index < watched->ctx->roster.count ? watched : NULL;
}

static bool list_devices(const struct wf_watched *list, const uint64_t *numbers,
			 struct wf_report *report)
{
	struct page page = page_start(report, numbers[0]);

	for (; list != NULL; list = list->next)
		if (list->is_shown)
			page_add(&page, list->id);
	return page_end(&page);
}

static bool list_engines(const struct wf_watched *list, const uint64_t *numbers,
			 struct wf_report *report)
{
	struct page page = page_start(report, numbers[0]);

	for (; list != NULL; list = list->next)
		for (uint32_t i = 0; list->is_shown && i < list->ctx->roster.count; i++)
			page_add(&page, (uint64_t)list->id * WEFT_MAX_ENGINES + i);
	return page_end(&page);
}

static bool list_peers(const struct wf_watched *list, const uint64_t *numbers,
		       struct wf_report *report)
{
	uint32_t engine;
	const struct wf_watched *watched = find_engine(list, numbers[0], &engine);

	if (watched == NULL)
		return false;

	const struct wf_flow_table *table = &watched->ctx->engines[engine]->node.flows;
	const uint64_t base = numbers[0] << PEER_ID_BITS;
	uint32_t id = numbers[1] > base ? (uint32_t)WF_MIN(numbers[1] - base - 1, WF_MAX_ID) : 0;
	struct page page = page_start(report, numbers[1]);

	while (page.next == 0 && (id = wf_peek_next_flow(table, id)) != 0)
		page_add(&page, base + id);
	return page_end(&page);
}

static struct weft_device_info *describe(const struct wf_watched *list, uint64_t id)
{
	const struct wf_watched *watched = find_device(list, id);
	struct weft_device_info *info;

	return watched != NULL && weft_context_device(watched->ctx, &info) == 0 ? info : NULL;
}

static bool show_device(const struct wf_watched *list, const uint64_t *numbers,
			struct wf_report *report)
{
	struct weft_device_info *info = describe(list, numbers[0]);

	if (info == NULL)
		return false;
	wf_report_device(report, info, WEFT_PART_ALL);
	weft_device_list_free(info);
	return true;
}

static bool show_link(const struct wf_watched *list, const uint64_t *numbers,
		      struct wf_report *report)
{
	struct weft_device_info *info = describe(list, numbers[0]);

	if (info == NULL)
		return false;
	wf_report_text(report, "name", info->name);
	wf_report_link(report, &info->link);
	weft_device_list_free(info);
	return true;
}

static bool show_engine(const struct wf_watched *list, const uint64_t *numbers,
			struct wf_report *report)
{
	uint32_t engine;
	const struct wf_watched *watched = find_engine(list, numbers[0], &engine);

	if (watched == NULL)
		return false;

	const struct weft_device *device = watched->ctx->device;
	struct weft_address own = device->address;
	struct weft_stats stats = {.struct_bytes = sizeof(stats)};
	struct weft_counter counters[WEFT_MAX_COUNTERS];
	const int counter_count =
		weft_driver_stats_get(watched->ctx, engine, counters, WEFT_MAX_COUNTERS);
	char address[WEFT_ADDRESS_BYTES];

	own.port = watched->ctx->roster.ports[engine];
	device->driver->format(device, &own, address, sizeof(address));
	weft_stats_get(watched->ctx, engine, &stats);

	report->number(report, "device_id", watched->id);
	wf_report_text(report, "device", device->name);
	wf_report_text(report, "address", address);
	report->number(report, "busy_percent",
		       wf_counter_get(&watched->loads[engine].busy_percent));
#define SHOW_STAT(name) report->number(report, #name, stats.name);
	SHOW_STAT(busy_ns)
	SHOW_STAT(uptime_ns)
	WF_STATS(SHOW_STAT)
	for (int i = 0; i < counter_count; i++)
		report->number(report, counters[i].name, counters[i].value);
	return true;
}

static bool show_peer(const struct wf_watched *list, const uint64_t *numbers,
		      struct wf_report *report)
{
	const uint32_t id = numbers[0] & WF_MAX_ID;
	uint32_t engine;
	const struct wf_watched *watched = find_engine(list, numbers[0] >> PEER_ID_BITS, &engine);
	struct weft_peer_info peer = {.struct_bytes = sizeof(peer)};

	if (watched == NULL || weft_peer_next(watched->ctx, engine, id - 1, &peer) != 1 ||
	    peer.id != id)
		return false;
	wf_report_text(report, "address", peer.address);
	wf_report_text(report, "state", peer.connected ? "connected" : "connecting");
	wf_report_measure(report, "round_trip_ns",
			  peer.round_trip_ns != 0 ? (int64_t)peer.round_trip_ns : WEFT_UNKNOWN);
#define SHOW_PEER(name) report->number(report, #name, peer.name)
	SHOW_PEER(window_bytes);
	SHOW_PEER(packet_bytes);
	SHOW_PEER(qps);
	SHOW_PEER(stalled_qps);
	SHOW_PEER(queued_bytes);
	SHOW_PEER(tx_packets);
	SHOW_PEER(retransmits);
	SHOW_PEER(last_heard_ns);
	SHOW_PEER(stalled_receives_ns);
	SHOW_PEER(stalled_window_ns);
	SHOW_PEER(stalled_credits_ns);
	return true;
}

static const struct wf_command commands[] = {
	{"/weft/devices", "Lists the open devices. Parameters: [FROM]", list_devices,
	 .is_paged = true},
	{"/weft/device", "A device's attributes. Parameters: DEVICE", show_device,
	 .takes_id = true},
	{"/weft/link", "A device's link, live. Parameters: DEVICE", show_link, .takes_id = true},
	{"/weft/engines", "Lists the engines. Parameters: [FROM]", list_engines, .is_paged = true},
	{"/weft/engine", "An engine's counters. Parameters: ENGINE", show_engine, .takes_id = true},
	{"/weft/peers", "Lists an engine's peers. Parameters: ENGINE[,FROM]", list_peers,
	 .takes_id = true, .is_paged = true},
	{"/weft/peer", "A peer's path and stalls. Parameters: PEER", show_peer, .takes_id = true},
};

const struct wf_command *wf_command_at(size_t index)
{
	return index < WF_COUNT_OF(commands) ? &commands[index] : NULL;
}

const struct wf_command *wf_command_find(const char *name)
{
	for (size_t i = 0; i < WF_COUNT_OF(commands); i++)
		if (strcmp(commands[i].name, name) == 0)
			return &commands[i];
	return NULL;
}

/* Read up to most decimal numbers between commas. Returns how many, or -1 for anything else. */
static int parse_numbers(const char *text, uint64_t *numbers, int most)
{
	static const char blanks[] = " \t\r\n";
	int count = 0;

	for (text += strspn(text, blanks); *text != '\0'; text += strspn(text, blanks)) {
		char *end;

		if (count == most || !isdigit((unsigned char)*text))
			return -1;
		errno = 0;
		numbers[count++] = strtoull(text, &end, 10);
		text = end + strspn(end, blanks);
		if (errno != 0 || (*text != '\0' && *text++ != ','))
			return -1;
	}
	return count;
}

void wf_command_run(const struct wf_command *command, const char *parameters,
		    struct wf_report *report)
{
	uint64_t numbers[2] = {0};
	char error[128];

	if (parse_numbers(parameters ?: "", numbers, command->takes_id + command->is_paged) <
	    command->takes_id) {
		snprintf(error, sizeof(error), "it takes numbers. %s",
			 strstr(command->help, "Parameters"));
		wf_report_text(report, "error", error);
		return;
	}
	if (!command->answer(wf_monitor_hold(), numbers, report))
		wf_report_text(
			report, "error",
			"nothing has that id: see /weft/devices, /weft/engines and /weft/peers");
	wf_monitor_release();
}
