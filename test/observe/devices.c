/* SPDX-License-Identifier: BSD-3-Clause */

/* Device attributes and engine counters, through the API. */
#include <stdio.h>

#include "common/harness.h"
#include "weft_driver.h"

static char text[4096];

static const char *format(const struct weft_device_info *info, uint32_t flags)
{
	const int length = weft_device_format(info, flags, text, sizeof(text));

	CHECK_EQ(length, strlen(text));
	return text;
}

static struct weft_device_info find(const char *name)
{
	struct weft_device_info found = {0};
	struct weft_device_info *list;

	CHECK_OK(weft_device_list(&list));
	for (const struct weft_device_info *info = list; info != NULL; info = info->next)
		if (strcmp(info->name, name) == 0)
			found = *info;
	weft_device_list_free(list);
	CHECK_GE(found.struct_bytes, sizeof(found));
	found.struct_bytes = sizeof(found);
	return found;
}

TEST(loopback_is_listed_and_nothing_is_guessed)
{
	const struct weft_device_info lo = find("udp:lo");

	CHECK_EQ(lo.link.type, WEFT_LINK_LOOPBACK);
	CHECK_EQ(lo.link.state, WEFT_LINK_UP);
	CHECK_EQ(lo.link.speed_bps, WEFT_UNKNOWN);
	CHECK_EQ(lo.bus.numa_node, WEFT_UNKNOWN);
	CHECK_CONTAINS(format(&lo, WEFT_PART_HARDWARE), "  vendor_id: unknown\n");
	CHECK(strstr(text, "mtu") == NULL);
	CHECK_CONTAINS(format(&lo, WEFT_PART_LINK | WEFT_FORMAT_JSON), "\"speed_bps\":null");
	CHECK_CONTAINS(format(&lo, WEFT_PART_SPECIFIC), "127.0.0.1");
}

static void list_oddity(struct weft_listing *listing)
{
	struct weft_device_info *info = weft_listing_add(listing);

	strcpy(info->name, "odd:0");
	strcpy(info->hardware.firmware, "a\"b\\c\n\xff");
	info->bus = (struct weft_bus_info){
		.type = WEFT_BUS_PCI, .pci = {0x10000, 0x3b, 0x1f, 7}, .numa_node = WEFT_UNKNOWN};
	info->link.state = UINT32_MAX;
	info->link.speed_bps = INT64_C(400000000000);
	info->specific[0] = 42;
	info->specific_bytes = 1;
}

static void print_oddity(const struct weft_device_info *info, char *line, size_t line_bytes)
{
	snprintf(line, line_bytes, "answer %d", info->specific[0]);
}

static unsigned receive_nothing(struct weft_queue *queue, struct weft_rx_packet *packets,
				unsigned max, uint64_t now)
{
	(void)queue, (void)packets, (void)max, (void)now;
	return 0;
}

TEST(a_drivers_own_attributes_stay_text)
{
	struct weft_device *device;

	CHECK_OK(weft_device_open("udp",
				  &(struct weft_device_config){sizeof(struct weft_device_config),
							       .address = "127.0.0.1", .queues = 1},
				  &device));

	struct weft_driver odd = *device->driver;

	odd.close(device);
	odd.struct_bytes = sizeof(odd);
	odd.name = "odd";
	odd.receive = receive_nothing;
	odd.list = list_oddity;
	odd.print_specific = print_oddity;
	CHECK_OK(weft_driver_register(&odd));

	const struct weft_device_info info = find("odd:0");

	format(&info, WEFT_PART_ALL | WEFT_FORMAT_JSON);
	CHECK_CONTAINS(text, "\"firmware\":\"a\\\"b\\\\c??\"");
	CHECK_CONTAINS(text, "\"address\":\"10000:3b:1f.7\"");
	CHECK_CONTAINS(text, "\"state\":null,\"speed_bps\":400000000000");
	CHECK_CONTAINS(text, "\"specific\":\"answer 42\"}");
}

TEST(text_is_cut_as_by_snprintf)
{
	const struct weft_device_info lo = find("udp:lo");
	const int length = (int)strlen(format(&lo, WEFT_PART_ALL));
	char *cut = blank(16);

	CHECK_EQ(weft_device_format(&lo, WEFT_PART_ALL, NULL, 0), length);
	CHECK_EQ(weft_device_format(&lo, WEFT_PART_ALL, cut, 8), length);
	CHECK_BYTES(cut, "name: u", 8);
	CHECK(is_blank(cut + 8, 8));
}

TEST(an_open_device_has_the_real_drivers_name_and_its_layers_beside_it)
{
	struct weft_device_info *info;

	client.attr.fault = "loss=0";
	client.attr.capture = "/dev/null";
	client.attr.flags = WEFT_CONTEXT_FORCE_CRC;
	CHECK_WORKS(pair_open());
	CHECK_OK(weft_context_device(client.ctx, &info));
	format(info, WEFT_PART_ALL);
	weft_device_list_free(info);
	CHECK_CONTAINS(text, setup.loopback ? "\ndriver: udp\n" : "\ndriver: dpdk\n");
	CHECK_CONTAINS(text, ", crc32c, fault, capture\n");
	CHECK_CONTAINS(
		text,
		"native_operations: datagram\nemulated_operations: send, write, read, atomic\n");
	CHECK_CONTAINS(text, "  speed_bps: unknown\n");
	CHECK_CONTAINS(text, "  state: up\n");
}

TEST(the_drivers_counters_and_the_busy_time_follow_traffic)
{
	struct weft_counter counters[WEFT_MAX_COUNTERS] = {0};
	const struct region *target = (client.attr.capture = "/dev/null", region_open(MIB));
	const struct pair p = pair_open();

	RUN(p.client, WRITE(noise(MIB), MIB, target->key, 0));
	pump_for_ms(20);

	const struct weft_stats stats = host_stats(&client);

	CHECK_EQ(weft_driver_stats_get(client.ctx, WEFT_ALL_ENGINES, counters, 2), 2);
	CHECK_EQ(counters[2].name[0], 0);
	CHECK_GE(weft_driver_stats_get(client.ctx, WEFT_ALL_ENGINES, counters, WEFT_MAX_COUNTERS),
		 3);
	CHECK_CONTAINS(counters[0].name, "capture_packets");
	CHECK_GE(counters[0].value, stats.tx_packets);
	CHECK_CONTAINS(counters[2].name, setup.loopback ? "udp_drops_socket" : "dpdk_handed_off");
	CHECK_GE(host_stats(&server).busy_ns, 1);
	CHECK_LE(stats.busy_ns, stats.uptime_ns - 1);
}

TEST(wrong_arguments_are_refused)
{
	const struct weft_device_info lo = find("udp:lo");
	struct weft_peer_info peer = {.struct_bytes = sizeof(peer)};
	struct weft_counter counters[WEFT_MAX_COUNTERS];
	struct weft_context *ctx = host_context(&client);

	CHECK_ERROR(weft_device_list(NULL), -EINVAL);
	CHECK_ERROR(weft_context_device(ctx, NULL), -EINVAL);
	CHECK_ERROR(weft_device_format(NULL, WEFT_PART_ALL, text, 1), -EINVAL);
	CHECK_ERROR(weft_device_format(&lo, WEFT_PART_ALL, NULL, 1), -EINVAL);
	CHECK_ERROR(weft_device_format(&lo, 1 << 20, text, 1), -EINVAL);
	CHECK_ERROR(weft_driver_stats_get(ctx, 1, counters, 1), -EINVAL);
	CHECK_ERROR(weft_driver_stats_get(ctx, 0, counters, -1), -EINVAL);
	CHECK_ERROR(weft_peer_next(ctx, WEFT_ALL_ENGINES, 0, &peer), -EINVAL);
	CHECK_ERROR(weft_peer_next(ctx, 0, 0, &(struct weft_peer_info){0}), -EINVAL);
	CHECK_EQ(weft_peer_next(ctx, 0, UINT32_MAX, &peer), 0);
	CHECK_ERROR(weft_disconnect(ctx, NULL), -EINVAL);
	CHECK_ERROR(weft_disconnect(ctx, "198.18.0.9"), -EINVAL);
	CHECK_ERROR(weft_disconnect(ctx, client.info.address), -ENOENT);
}
