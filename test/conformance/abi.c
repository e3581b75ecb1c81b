/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Programs that were built against another release keep working. The numbers here are those of the
 * first one: a change that needs another number breaks such programs.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "common/harness.h"
#include "weft_driver.h"

#define FIXED(type, last, offset, bytes)                                                          \
	_Static_assert(offsetof(struct type, last) == (offset) && sizeof(struct type) == (bytes), \
		       #type);
#define SIZED(type, last, offset, bytes)                                \
	_Static_assert(offsetof(struct type, last) == (offset), #type); \
	static const size_t first_##type = bytes;

SIZED(weft_atomic_info, native, 40, 48)
SIZED(weft_channel_attr, max_unexpected_kib, 36, 40)
SIZED(weft_context_attr, capture, 120, 128)
SIZED(weft_context_info, packet_bytes, 160, 168)
SIZED(weft_device_config, lower, 56, 64)
SIZED(weft_device_info, specific, 808, 936)
SIZED(weft_driver, counters, 136, 144)
SIZED(weft_mr_attr, access, 24, 32)
SIZED(weft_peer_info, stalled_credits_ns, 160, 168)
SIZED(weft_qp_attr, answer, 40, 48)
SIZED(weft_qp_info, encrypted, 104, 112)
SIZED(weft_stats, busy_ns, 168, 176)
FIXED(weft_request, atomic_type, 63, 64)
FIXED(weft_completion, flags, 61, 64)
FIXED(weft_counter, value, 48, 56)
FIXED(weft_hardware_info, firmware, 136, 200)
FIXED(weft_bus_info, nearby_cpus, 40, 296)
FIXED(weft_link_info, protocols, 84, 88)
FIXED(weft_address, local, 24, 40)
FIXED(weft_rx_packet, token, 12, 16)
FIXED(weft_tx_packet, tail_key, 28, 32)
FIXED(weft_pin, key, 0, 4)
FIXED(weft_queue, deadline_ns, 8, 16)
FIXED(weft_device, carrier, 160, 232)

_Static_assert(WEFT_OP_CLAIM == 11 && WEFT_EVENT_FULL == 36, "enum weft_op");
_Static_assert(WEFT_RELAXED == 16 && WEFT_SWAP_8 == 96 && WEFT_MORE == 128, "the flags");
_Static_assert(WEFT_ATOMIC_MSWAP == 18 && WEFT_LONG_DOUBLE_COMPLEX == 15, "the atomics");

enum {
	LATER_BYTES = 1024
};

/* A zeroed struct of this size, right before a page that faults. */
static void *sized(size_t bytes)
{
	const size_t page = (size_t)getpagesize();
	uint8_t *guard = (uint8_t *)pages(2 * page) + page;

	CHECK_EQ(mprotect(guard, page, PROT_NONE), 0);
	memset(guard - bytes, 0, bytes);
	return memcpy(guard - bytes, &bytes, sizeof(bytes));
}

/* As a program of the first release passes it, or one of a release that is yet to come. */
#define MAKE(type) ((struct type *)sized(is_later ? LATER_BYTES : first_##type))

static void check_attributes(bool is_later)
{
	struct weft_context_attr *context_attr = MAKE(weft_context_attr);
	struct weft_mr_attr *mr_attr = MAKE(weft_mr_attr);
	struct weft_device_config *config = MAKE(weft_device_config);
	struct weft_context *ctx;
	struct weft_channel *channel;
	struct weft_device *device;
	struct weft_mr *mr;

	config->queues = 1;
	mr_attr->addr = blank(1);
	mr_attr->length_bytes = 1;
	CHECK_OK(weft_device_open("udp", config, &device));
	device->driver->close(device);
	CHECK_OK(weft_context_open(context_attr, &ctx));

	const int error = weft_channel_open(ctx, MAKE(weft_channel_attr), &channel)
				  ?: weft_mr_register(ctx, mr_attr, &mr);

	weft_context_close(ctx);
	CHECK_OK(error);
}

static void check_queries(bool is_later)
{
	const struct pair p = join_with(CHANNEL(&client), MAKE(weft_qp_attr), CHANNEL(&server),
					MAKE(weft_qp_attr));
	struct weft_context_info *context = MAKE(weft_context_info);
	struct weft_atomic_info *atomic = MAKE(weft_atomic_info);
	struct weft_peer_info *peer = MAKE(weft_peer_info);
	struct weft_stats *stats = MAKE(weft_stats);
	struct weft_qp_info *qp = MAKE(weft_qp_info);

	CHECK_OK(weft_context_query(client.ctx, context));
	CHECK_EQ(context->packet_bytes, client.info.packet_bytes);
	CHECK_OK(weft_atomic_query(WEFT_ATOMIC_SUM, WEFT_INT8, atomic));
	CHECK_EQ(atomic->native, 1);
	/* Earlier tests may have left idle peers. */
	while (peer->qps == 0)
		CHECK_EQ(weft_peer_next(client.ctx, 0, peer->id, peer), 1);
	CHECK_OK(weft_stats_get(client.ctx, 0, stats));
	CHECK_EQ(stats->qps, 1);
	CHECK_OK(weft_qp_query(p.client.channel->raw, p.client.qp, qp));
	CHECK_CONTAINS(qp->peer, peer->address);
}

static void check_driver_and_device(bool is_later)
{
	struct weft_device_info *copy = MAKE(weft_device_info);
	struct weft_driver *table = MAKE(weft_driver);
	char text[256];

	strcpy(copy->name, "a copy");
	CHECK_GE(weft_device_format(copy, WEFT_PART_SUMMARY, text, sizeof(text)), 1);
	CHECK_CONTAINS(text, "a copy");
	/* The table gets as far as the check of its members. */
	table->abi = 1;
	CHECK_ERROR(weft_driver_register(table), -EINVAL);
	CHECK_CONTAINS(weft_last_error(), "required member");
}

TEST(structs_of_the_first_release_work)
{
	check_attributes(false);
	check_queries(false);
	check_driver_and_device(false);
}

TEST(structs_of_a_later_release_work)
{
	check_attributes(true);
	check_queries(true);
	check_driver_and_device(true);
}

TEST(a_field_of_a_later_release_is_refused_when_set_and_reads_as_zero)
{
	uint8_t *attr = sized(LATER_BYTES);
	uint8_t *info = sized(LATER_BYTES);
	struct weft_context *ctx;

	attr[LATER_BYTES - 1] = info[LATER_BYTES - 1] = 1;
	CHECK_ERROR(weft_context_open((void *)attr, &ctx), -EINVAL);
	CHECK_CONTAINS(weft_last_error(), "later libweft");
	CHECK_OK(weft_atomic_query(WEFT_ATOMIC_SUM, WEFT_INT8, (void *)info));
	CHECK_EQ(((struct weft_atomic_info *)info)->struct_bytes, LATER_BYTES);
	CHECK_EQ(info[LATER_BYTES - 1], 0);
}

TEST(a_size_that_no_release_has_is_refused)
{
	struct weft_atomic_info unset = {.struct_bytes = SIZE_MAX / 2};
	struct weft_context *ctx;

	CHECK_ERROR(weft_context_open(sized(first_weft_context_attr - 8), &ctx), -EINVAL);
	CHECK_CONTAINS(weft_last_error(), "sizeof(struct weft_context_attr)");
	CHECK_ERROR(weft_atomic_query(WEFT_ATOMIC_SUM, WEFT_INT8, &unset), -EINVAL);
}
