/* SPDX-License-Identifier: BSD-3-Clause */

/* The documented errors of the calls on contexts, channels and regions. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/harness.h"

static void check_open_fails(const struct weft_context_attr *attr, int error, const char *cause)
{
	struct weft_context *const before = blank(1);
	struct weft_context *ctx = before;

	CHECK_ERROR(weft_context_open(attr, &ctx), error);
	CHECK(ctx == before);
	CHECK_CONTAINS(weft_last_error(), cause);
}

/* These are on udp, whatever the link is: it is the one device that can be opened at will. */
#define CHECK_OPEN_FAILS(error, cause, ...)                                                        \
	HERE(check_open_fails(                                                                     \
		&(struct weft_context_attr){sizeof(struct weft_context_attr), __VA_ARGS__}, error, \
		cause))

TEST(a_context_refuses_fields_that_are_out_of_range)
{
	CHECK_ERROR(weft_context_open(NULL, NULL), -EINVAL);
	check_open_fails(&(struct weft_context_attr){.struct_bytes = 4}, -EINVAL, "struct_bytes");
	CHECK_OPEN_FAILS(-EINVAL, "flag", .flags = 1 << 30);
	CHECK_OPEN_FAILS(-EINVAL, "engines", .engines = WEFT_MAX_ENGINES + 1);
	CHECK_OPEN_FAILS(-EINVAL, "MTU", .mtu = 576);
	CHECK_OPEN_FAILS(-EINVAL, "timeout_ms", .timeout_ms = 99);
	CHECK_OPEN_FAILS(-EINVAL, "max_regions", .max_regions = (1 << 24) + 1);
	CHECK_OPEN_FAILS(-EINVAL, "max_qps", .max_qps = 1 << 24);
	CHECK_OPEN_FAILS(-EINVAL, "max_peers", .max_peers = 1 << 24);
	CHECK_OPEN_FAILS(-EINVAL, "max_sent_packets", .max_sent_packets = 63);
	CHECK_OPEN_FAILS(-EINVAL, "max_held_packets", .max_held_packets = 63);
}

TEST(a_context_refuses_malformed_text_and_quotes_it)
{
	CHECK_OPEN_FAILS(-EINVAL, "65536", .address = "127.0.0.1:65536");
	CHECK_OPEN_FAILS(-EINVAL, "12x", .address = "127.0.0.1:12x");
	CHECK_OPEN_FAILS(-EINVAL, "65535", .address = "127.0.0.1:65535", .engines = 2);
	CHECK_OPEN_FAILS(-EINVAL, "loss", .fault = "loss=2");
	CHECK_OPEN_FAILS(-EINVAL, "lots", .fault = "lots=0.1");
	CHECK_OPEN_FAILS(-EINVAL, "speed", .device_options = "speed=high");
	CHECK_OPEN_FAILS(-EINVAL, "first", .engine_cpus = "first");
	CHECK_OPEN_FAILS(-EINVAL, "3-1", .engine_cpus = "3-1");
	CHECK_OPEN_FAILS(-ENODEV, "pigeon", .device = "pigeon:0");
}

TEST(a_context_refuses_an_address_that_it_cannot_have)
{
	if (!setup.loopback)
		skip("only for sockets on loopback");
	host_context(&server);
	CHECK_OPEN_FAILS(-EADDRINUSE, strrchr(server.info.address, ':') + 1,
			 .address = server.info.address);
	CHECK_OPEN_FAILS(-EADDRNOTAVAIL, "198.19.255.254", .address = "198.19.255.254:0");
	/* An empty label makes the lookup fail without asking any server. */
	CHECK_OPEN_FAILS(-EADDRNOTAVAIL, "no..host", .address = "no..host:0");
	CHECK_WORKS(pair_open());
}

TEST(a_dpdk_port_opens_once_and_needs_a_name_and_a_host)
{
	if (strncmp(setup.server.device, "dpdk:", 5) != 0)
		skip("only for a DPDK port");
	host_context(&server);
	CHECK_OPEN_FAILS(-EBUSY, setup.server.device + 5, .device = setup.server.device,
			 .address = setup.server.address);
	CHECK_OPEN_FAILS(-ENODEV, "net_absent", .device = "dpdk:net_absent",
			 .address = setup.server.address);
	CHECK_WORKS(pair_open());
}

static int lowest_free_descriptor(void)
{
	int descriptor = dup(STDERR_FILENO);

	close(descriptor);
	return descriptor;
}

/* Allow one descriptor more each time, so that every step of opening fails once. */
TEST(running_out_of_descriptors_is_enomem_and_leaks_none)
{
	struct weft_context_attr attr = {sizeof(attr), .address = "127.0.0.1:0", .engines = 2};
	struct weft_channel_attr channel_attr = {sizeof(channel_attr), .mode = setup.mode};
	int lowest = lowest_free_descriptor();
	int before = footprint().descriptors;
	struct rlimit usual;
	int error = -ENOMEM;

	if (!setup.loopback)
		skip("only for sockets on loopback");
	CHECK_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
	for (rlim_t limit = (rlim_t)lowest; error != 0; limit++) {
		struct weft_context *ctx = NULL;
		struct weft_channel *channel;

		CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, usual.rlim_max}), 0);
		error = weft_context_open(&attr, &ctx);
		if (error == 0)
			error = weft_channel_open(ctx, &channel_attr, &channel);
		setrlimit(RLIMIT_NOFILE, &usual);
		weft_context_close(ctx);
		CHECK(limit > (rlim_t)lowest || error != 0);
		if (error != 0)
			CHECK_EQ(error, -ENOMEM);
		CHECK_EQ(footprint().descriptors, before);
	}
}

TEST(null_attributes_mean_defaults_and_closing_null_does_nothing)
{
	struct weft_context_info info = {.struct_bytes = sizeof(info)};
	struct weft_context *ctx;
	struct weft_channel *channel;

	CHECK_OK(weft_context_open(NULL, &ctx));
	int errors = weft_context_query(ctx, &info) | weft_channel_open(ctx, NULL, &channel);

	weft_context_close(ctx);
	CHECK_EQ(errors, 0);
	CHECK_CONTAINS(info.device, "udp");
	CHECK_EQ(info.engines, 1);
	CHECK_NE(info.port, 0);
	CHECK_EQ(strspn(weft_version(), "0123456789."), strlen(weft_version()));
	weft_context_close(NULL);
	weft_channel_close(NULL);
	weft_mr_deregister(NULL);
}

TEST(a_null_channel_or_region_crashes_no_call)
{
	struct weft_completion c;

	CHECK_EQ(weft_post(NULL, &(struct weft_request){0}, 1), -EINVAL);
	CHECK_EQ(weft_poll(NULL, &c, 1), -EINVAL);
	CHECK_ERROR(weft_wait(NULL, &c, 1, -1), -EINVAL);
	CHECK_ERROR(weft_channel_fd(NULL), -EINVAL);
	CHECK_EQ(weft_mr_key(NULL), 0);
	weft_arm(NULL);
	weft_flush(NULL);
	weft_listen_stop(NULL);
	weft_channel_abort(NULL);
}

TEST(queries_refuse_bad_arguments)
{
	struct weft_context *ctx = host_context(&server);
	struct weft_context_info info = {.struct_bytes = sizeof(info)};
	struct weft_stats stats = {.struct_bytes = sizeof(stats)};
	struct weft_atomic_info atomic = {.struct_bytes = sizeof(atomic)};

	CHECK_ERROR(weft_context_query(NULL, &info), -EINVAL);
	CHECK_ERROR(weft_context_query(ctx, NULL), -EINVAL);
	CHECK_ERROR(weft_stats_get(NULL, 0, &stats), -EINVAL);
	CHECK_ERROR(weft_stats_get(ctx, 0, NULL), -EINVAL);
	CHECK_ERROR(weft_stats_get(ctx, 1, &stats), -EINVAL);
	CHECK_ERROR(weft_engine_poll(ctx, 0), -EINVAL);
	CHECK_ERROR(weft_atomic_query(WEFT_ATOMIC_OP_COUNT, WEFT_INT8, &atomic), -EINVAL);
	CHECK_ERROR(weft_atomic_query(WEFT_ATOMIC_SUM, WEFT_ATOMIC_TYPE_COUNT, &atomic), -EINVAL);
	CHECK_ERROR(weft_atomic_query(WEFT_ATOMIC_SUM, WEFT_INT8, NULL), -EINVAL);

	info.struct_bytes = stats.struct_bytes = atomic.struct_bytes = 4;
	CHECK_ERROR(weft_context_query(ctx, &info), -EINVAL);
	CHECK_ERROR(weft_stats_get(ctx, 0, &stats), -EINVAL);
	CHECK_ERROR(weft_atomic_query(WEFT_ATOMIC_SUM, WEFT_INT8, &atomic), -EINVAL);
	CHECK_EQ(info.engines, 0);
	CHECK_EQ(atomic.element_bytes, 0);
}

static void check_channel_fails(const struct weft_channel_attr *attr, int error)
{
	struct weft_channel *channel = NULL;

	CHECK_ERROR(weft_channel_open(host_context(&server), attr, &channel), error);
	CHECK(channel == NULL);
}

#define CHECK_CHANNEL_FAILS(error, ...)                                                     \
	HERE(check_channel_fails(                                                           \
		&(struct weft_channel_attr){sizeof(struct weft_channel_attr), __VA_ARGS__}, \
		error))

TEST(a_channel_refuses_fields_that_are_out_of_range)
{
	struct weft_channel *channel;

	CHECK_ERROR(weft_channel_open(NULL, NULL, &channel), -EINVAL);
	CHECK_ERROR(weft_channel_open(host_context(&server), NULL, NULL), -EINVAL);
	check_channel_fails(&(struct weft_channel_attr){.struct_bytes = 4}, -EINVAL);
	CHECK_CHANNEL_FAILS(-EINVAL, .engine = 1);
	CHECK_CHANNEL_FAILS(-EINVAL, .mode = 2);
	CHECK_CHANNEL_FAILS(-EINVAL, .request_depth = 1);
	CHECK_CHANNEL_FAILS(-EINVAL, .request_depth = 65537);
	CHECK_CHANNEL_FAILS(-EINVAL, .receive_depth = (1 << 20) + 1);
	CHECK_CHANNEL_FAILS(-EINVAL, .arrival_depth = 65537);
	CHECK_CHANNEL_FAILS(-EINVAL, .max_bindings = (1 << 20) + 1);
}

TEST(a_channel_works_at_both_ends_of_its_ranges)
{
	CHECK_WORKS(join(CHANNEL(&client, .request_depth = 2, .receive_depth = 1,
				 .arrival_depth = 1, .max_bindings = 1),
			 CHANNEL(&server, .request_depth = 65536, .receive_depth = 1 << 20,
				 .arrival_depth = 65536, .max_bindings = 1 << 20)));
}

TEST(an_engine_refuses_channels_that_it_cannot_serve)
{
	struct pair p = pair_open();

	CHECK_CHANNEL_FAILS(-EBUSY, .mode = WEFT_MODE_INLINE);
	if (setup.mode == WEFT_MODE_INLINE) {
		CHECK_CHANNEL_FAILS(-EBUSY, .mode = WEFT_MODE_RING);
	} else {
		struct channel *last = NULL;

		for (int i = 1; i < WEFT_MAX_CHANNELS; i++)
			last = CHANNEL(&server, .request_depth = 2, .receive_depth = 2,
				       .arrival_depth = 2, .max_bindings = 2);
		CHECK_CHANNEL_FAILS(-ENOSPC, .mode = WEFT_MODE_RING);
		CHECK_WORKS(join(p.client.channel, last));
	}
	CHECK_WORKS(p);
}

static void check_region_fails(void *addr, size_t bytes, uint32_t access, int error)
{
	struct weft_mr_attr attr = {sizeof(attr), addr, bytes, access};
	struct weft_mr *mr = NULL;

	CHECK_ERROR(weft_mr_register(host_context(&server), &attr, &mr), error);
	CHECK(mr == NULL);
}

TEST(registration_refuses_bad_arguments)
{
	struct weft_context *ctx = host_context(&server);
	struct weft_mr_attr attr = {sizeof(attr), blank(8), 8, ALL_RIGHTS};
	struct weft_mr *mr;

	CHECK_ERROR(weft_mr_register(NULL, &attr, &mr), -EINVAL);
	CHECK_ERROR(weft_mr_register(ctx, NULL, &mr), -EINVAL);
	CHECK_ERROR(weft_mr_register(ctx, &attr, NULL), -EINVAL);
	HERE(check_region_fails(attr.addr, 0, ALL_RIGHTS, -EINVAL));
	HERE(check_region_fails(attr.addr, SIZE_MAX, ALL_RIGHTS, -EINVAL));
	HERE(check_region_fails(attr.addr, 8, 1 << 5, -EINVAL));
	attr.struct_bytes = 4;
	CHECK_ERROR(weft_mr_register(ctx, &attr, &mr), -EINVAL);
}

TEST(registration_refuses_memory_that_lacks_the_access)
{
	size_t page = (size_t)getpagesize();
	uint8_t *memory = pages(5 * page);

	host_context(&server);
	CHECK_EQ(mprotect(memory + page, page, PROT_READ), 0);
	CHECK_EQ(mprotect(memory + 3 * page, page, PROT_NONE), 0);
	HERE(check_region_fails(memory, 3 * page, WEFT_ACCESS_WRITE, -EFAULT));
	HERE(check_region_fails(memory, page + 1, WEFT_ACCESS_ATOMIC, -EFAULT));
	HERE(check_region_fails(memory, 5 * page, WEFT_ACCESS_READ, -EFAULT));
	region_at(&server, memory, 3 * page, WEFT_ACCESS_READ);
	CHECK_EQ(munmap(memory + 3 * page, page), 0);
	HERE(check_region_fails(memory + 2 * page, 3 * page, WEFT_ACCESS_READ, -EFAULT));
	/* Keep the hole from being given to anybody else before the whole range is freed. */
	CHECK(mmap(memory + 3 * page, page, PROT_NONE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != MAP_FAILED);
}

TEST(registration_stops_at_max_regions_until_one_is_given_back)
{
	server.attr.max_regions = 2;
	struct region *first = region_open(8);

	region_open(8);
	HERE(check_region_fails(first->bytes, 8, ALL_RIGHTS, -ENOSPC));
	CHECK_CONTAINS(weft_last_error(), "max_regions");
	region_close(first);
	RUN(pair_open().client, WRITE("written", 8, region_open(8)->key, 0));
}

TEST(registering_with_no_descriptor_left_does_not_blame_the_memory)
{
	const struct weft_mr_attr attr = {
		.struct_bytes = sizeof(attr),
		.addr = untouched(MIB),
		.length_bytes = MIB,
	};
	struct weft_context *ctx = host_context(&server);
	struct rlimit limit;
	struct weft_mr *mr;

	CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
	/* Not 0, or the keeper's poll would fail too. */
	CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}), 0);
	int result = weft_mr_register(ctx, &attr, &mr);

	setrlimit(RLIMIT_NOFILE, &limit);
	CHECK_EQ(result, -ENOMEM);
	CHECK_CONTAINS(weft_last_error(), strerror(EMFILE));
}
