/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening, describing and closing contexts. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "device/topology.h"
#include "engine/engine.h"
#include "telemetry/monitor.h"

/* How long a closing context waits for its last records to arrive, and for its goodbyes to. */
#define FLUSH_NS (250 * WF_MS)
#define GOODBYE_NS (100 * WF_MS)

const char *weft_version(void)
{
	return WEFT_VERSION;
}

static int read_attr(struct weft_context_attr *attr, const struct weft_context_attr *given)
{
#define LIMIT(field, ...) wf_attr_limit(&attr->field, #field, __VA_ARGS__)
	if (wf_attr_read(&wf_sized_context_attr, attr, given) ||
	    LIMIT(engines, 1, 1, WEFT_MAX_ENGINES) || LIMIT(timeout_ms, 5000, 100, UINT32_MAX) ||
	    LIMIT(max_regions, 1 << 16, 1, 1 << 24) || LIMIT(max_qps, 1 << 21, 1, WF_MAX_ID) ||
	    LIMIT(max_peers, 1 << 18, 1, WF_MAX_ID) || LIMIT(max_pending, 1 << 17, 1, WF_MAX_ID) ||
	    LIMIT(max_sent_packets, 1 << 14, 64, 1 << 24) ||
	    LIMIT(max_held_packets, 1 << 14, 64, 1 << 24))
		return -EINVAL;
	if (attr->flags & ~(uint32_t)(WEFT_CONTEXT_NO_TELEMETRY | WEFT_CONTEXT_FORCE_CRC |
				      WEFT_CONTEXT_APP_POLLS_ENGINES | WEFT_CONTEXT_COMPRESS))
		return weft_fail(-EINVAL, "the context's flags %#x include an unknown one",
				 attr->flags);
	return 0;
}

static struct wf_secret new_secret(void)
{
	struct wf_secret secret;

	arc4random_buf(&secret, sizeof(secret));
	return secret;
}

/* A pin makes its pages resident, which must not exhaust a host that has a huge sparse region. */
static size_t pin_budget_bytes(void)
{
	return (size_t)sysconf(_SC_PHYS_PAGES) / 4 * (size_t)sysconf(_SC_PAGESIZE);
}

static int create_engines(struct weft_context *ctx, const struct weft_context_attr *attr)
{
	const struct weft_device *device = ctx->device;
	const struct wf_secret region_secret = new_secret();
	struct wf_node_config config = {
		.flow =
			{
				.timeout_ns = attr->timeout_ms * WF_MS,
				.max_flows = attr->max_peers,
				.max_sent_packets = attr->max_sent_packets,
				.max_held_packets = attr->max_held_packets,
				.packet_bytes = device->packet_bytes,
				.queue_packets = device->queue_packets,
				.queue_bytes = device->queue_bytes,
				.batching_ns = device->batching_ns,
				.crc_optional = device->flags & WEFT_DEVICE_MEMORY_ONLY &&
						!(attr->flags & WEFT_CONTEXT_FORCE_CRC),
				.mixes_sizes = device->flags & WEFT_DEVICE_MIXED_SIZES,
			},
		.regions = &ctx->regions,
		.roster = &ctx->roster,
		.codec = &wf_lz4,
		.compresses = attr->flags & WEFT_CONTEXT_COMPRESS,
		.max_qps = attr->max_qps,
		.max_pending = attr->max_pending,
	};

	ctx->placement = (struct wf_placement){wf_topology_bind_memory, device->numa_node};
	wf_reserve_with(&ctx->placement);

	bool has_memory = wf_regions_init(&ctx->regions, attr->max_regions, &region_secret);

	if (has_memory && device->borrow_bytes != 0) {
		config.flow.reclaim = device->driver->reclaim;
		ctx->pins = wf_pins_create(ctx->device, pin_budget_bytes());
		has_memory = ctx->pins != NULL;
	}
	for (; has_memory && config.index < attr->engines; config.index++) {
		config.flow.queue = device->queues[config.index];
		config.flow.secret = new_secret();
		ctx->roster.ports[config.index] = device->queues[config.index]->port;
		config.flow.address = device->address;
		config.flow.address.port = device->queues[config.index]->port;
		if (ctx->handshaker == NULL || wf_handshaker_equip(ctx->handshaker, &config.flow))
			ctx->engines[config.index] = wf_engine_create(ctx, &config);
		has_memory = ctx->engines[config.index] != NULL;
		ctx->roster.count += has_memory;
	}
	wf_reserve_with(NULL);
	return has_memory
		       ? 0
		       : weft_fail(-ENOMEM, "no address space for the context's tables: lower its "
					    "max_ limits, or raise ulimit -v");
}

static void destroy(struct weft_context *ctx)
{
	wf_monitor_remove(ctx);
	wf_handshaker_stop(ctx->handshaker);
	if (ctx->pins != NULL)
		wf_context_reclaim(ctx);
	wf_pins_destroy(ctx->pins);
	if (ctx->device != NULL)
		ctx->device->driver->close(ctx->device);
	for (uint32_t i = 0; i < ctx->roster.count; i++)
		wf_engine_destroy(ctx->engines[i]);
	wf_handshaker_destroy(ctx->handshaker);
	wf_regions_destroy(&ctx->regions);
	pthread_mutex_destroy(&ctx->lock);
	free(ctx);
}

int weft_context_open(const struct weft_context_attr *attr, struct weft_context **ctx)
{
	struct weft_context_attr filled;

	if (ctx == NULL)
		return weft_fail(-EINVAL, "there is nowhere to store the context");
	if (read_attr(&filled, attr) != 0)
		return -EINVAL;

	int error = wf_barrier_register();

	if (error != 0)
		return weft_fail(-EACCES, "Weft needs the membarrier system call: %s",
				 strerror(-error));

	struct weft_context *made = calloc(1, sizeof(*made));

	if (made == NULL)
		return weft_fail(-ENOMEM, "no memory for the context");
	made->flags = filled.flags;
	pthread_mutex_init(&made->lock, NULL);
	error = wf_cpus_parse(filled.engine_cpus, &made->engine_cpus)
		?: wf_handshaker_start(&filled, &made->handshaker) ?: wf_context_device_open(made, &filled) ?: create_engines(made, &filled) ?: wf_monitor_add(made) ?: wf_keeper_start(made);
	if (error != 0)
		destroy(made);
	else
		*ctx = made;
	return error;
}

static bool has_no_peers(const struct wf_node *node)
{
	return wf_counter_get(&node->flows.stats.peers) == 0;
}

/* Poll every engine until each is done, or the time is up. No other thread is left. */
static void linger(struct weft_context *ctx, bool (*is_done)(const struct wf_node *),
		   uint64_t limit_ns)
{
	const uint64_t deadline_ns = wf_monotonic_ns() + limit_ns;

	for (;;) {
		unsigned packets = 0;
		bool done = true;

		for (uint32_t i = 0; i < ctx->roster.count; i++) {
			packets += wf_engine_poll(ctx->engines[i]);
			done &= is_done(&ctx->engines[i]->node);
		}
		if (done || wf_monotonic_ns() >= deadline_ns)
			return;
		if (packets == 0)
			nanosleep(&(struct timespec){.tv_nsec = 20 * WF_US}, NULL);
	}
}

void weft_context_close(struct weft_context *ctx)
{
	if (ctx == NULL)
		return;
	wf_threads_stop(ctx);
	for (uint32_t i = 0; i < ctx->roster.count; i++)
		while (ctx->engines[i]->channel_count != 0)
			weft_channel_close(ctx->engines[i]->channels[0]);
	linger(ctx, wf_node_is_flushed, FLUSH_NS);
	for (uint32_t i = 0; i < ctx->roster.count; i++)
		wf_node_leave(&ctx->engines[i]->node);
	linger(ctx, has_no_peers, GOODBYE_NS);
	destroy(ctx);
}

int weft_context_query(const struct weft_context *ctx, struct weft_context_info *info)
{
	if (ctx == NULL)
		return weft_fail(-EINVAL, "the context is NULL");
	if (wf_info_check(&wf_sized_context_info, info) != 0)
		return -EINVAL;

	const struct weft_device *device = ctx->device;
	struct weft_context_info own = {
		.port = device->address.port,
		.engines = ctx->roster.count,
		.packet_bytes = ctx->engines[0]->node.flows.config.packet_bytes,
	};
	snprintf(own.device, sizeof(own.device), "%s", device->name);
	device->driver->format(device, &device->address, own.address, sizeof(own.address));
	wf_info_write(&wf_sized_context_info, info, &own);
	return 0;
}

int weft_engine_poll(struct weft_context *ctx, uint32_t engine)
{
	if (unlikely(ctx == NULL || engine >= ctx->roster.count ||
		     !(ctx->flags & WEFT_CONTEXT_APP_POLLS_ENGINES)))
		return weft_fail(-EINVAL, "there is no such engine, or its context lacks "
					  "WEFT_CONTEXT_APP_POLLS_ENGINES");
	/* Until then, it may be an inline channel's to run. */
	if (unlikely(!atomic_load_explicit(&ctx->engines[engine]->serves_rings,
					   memory_order_relaxed)))
		return 0;
	return (int)wf_engine_run_once(ctx->engines[engine]);
}

int weft_keys_set(struct weft_context *ctx, const char *key_file, const char *second_key_file)
{
	if (ctx == NULL)
		return weft_fail(-EINVAL, "the context is NULL");
	if (ctx->handshaker == NULL)
		return weft_fail(-ENOKEY,
				 "the context was opened with no key_file, and stays plain");
	return wf_handshaker_set_keys(ctx->handshaker, key_file, second_key_file);
}
