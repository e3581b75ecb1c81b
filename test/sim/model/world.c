/* SPDX-License-Identifier: BSD-3-Clause */

/* Drawing a run's network, hosts and channels from its seed. */
#include <stdlib.h>

#include "model.h"

enum {
	/* QP ids whose generations and tallies start near their wrap. */
	AGED_IDS = 8,
};

struct world world;
uint8_t noise[2 * MAX_REQUEST_BYTES];

void *grow(void *array, uint32_t count, size_t element_bytes)
{
	if ((count & (count - 1)) == 0)
		array = reallocarray(array, 2 * (size_t)count + 1, element_bytes);
	sim_need_memory(array != NULL);
	return array;
}

static void make_noise(bool compressible)
{
	static struct sim_random random;

	if (random.state != 0)
		return;
	for (size_t i = 0; i < sizeof(noise); i += sizeof(uint64_t))
		wf_store64(noise + i, sim_random_next(&random));
	/* Long stretches that repeat, between long ones that don't. */
	for (size_t i = 0; compressible && i < sizeof(noise); i++)
		if (i % 50000 >= 10000 && i % (50 << i / 50000 * 2) >= 23)
			noise[i] = noise[i - 23];
}

static double maybe_percent(double likelihood, uint32_t most)
{
	return chance(likelihood) ? below(most * UINT64_C(100)) / 1e4 : 0;
}

/* Harm stays below what could silence a live peer for a whole timeout by chance. */
static struct sim_link_spec draw_link(uint64_t delay_ns, double harm, bool damages)
{
	struct sim_link_spec link = {.delay_ns = delay_ns};

	link.bits_per_second = ONE_OF(1, 10, 100, 100) * SIM_GBPS;
	link.buffer_bytes = (uint32_t)ONE_OF(20000, 65536, 262144);
	link.ecn_bytes = (uint32_t)ONE_OF(0, 0, 3000, 30000);
	link.jitter_ns = any_scale(delay_ns);
	link.reorder_ns = any_scale(8 * delay_ns);
	link.packet_bytes = (uint32_t)ONE_OF(0, 0, 0, 0, 0, 0, 0, 0, 1200, 1400, 4100);
	link.loss = maybe_percent(harm, 6);
	link.loss_again = maybe_percent(harm, 30);
	link.reorder = maybe_percent(harm, 30);
	link.duplicate = maybe_percent(harm, 10);
	link.damage = damages ? maybe_percent(harm, 1) : 0;

	const uint64_t queue_ns = link.buffer_bytes * (8 * WF_SECOND) / link.bits_per_second;

	world.transit_ns = WF_MAX(world.transit_ns,
				  3 * (delay_ns + link.jitter_ns + link.reorder_ns + queue_ns));
	return link;
}

static void draw_limits(struct wf_node_config *node)
{
	const uint32_t plenty = 64 + 16 * world.machine_count;

	node->flow.max_sent_packets = (uint32_t)ONE_OF(64, 64, 1024);
	node->flow.max_held_packets = (uint32_t)ONE_OF(64, 64, 1024);
	node->flow.packet_bytes = (uint32_t)ONE_OF(1200, 1472, 1472, 1472, 4096, 8952);
	node->flow.queue_packets = (uint32_t)ONE_OF(8, 64, 1024);
	node->flow.batching_ns = (uint32_t)ONE_OF(0, 0, 50 * WF_US);
	node->flow.max_flows = world.has_tight_limits ? 1 + below(6) : plenty;
	node->max_qps = world.has_tight_limits ? 2 + below(12) : 8 * plenty;
	node->max_pending = world.has_tight_limits ? 1 + below(4) : 8 * plenty;
}

/* As halfway through a change of key: all have one of them, first or second. */
static void draw_keys(struct sim_host_spec *spec)
{
	spec->keys.count = (unsigned)ONE_OF(1, 1, 2);
	spec->keys.keys[below(spec->keys.count)].bytes[0] = 1;
	spec->make_cipher = chance(0.3) ? wf_cipher_openssl : NULL;
	/* Both ends must agree. The short epochs are shorter than a window. */
	spec->node.flow.epoch_shift = world.seed % 2 != 0 ? 7 : 0;
}

static void on_polled(struct sim_channel *channel)
{
	struct app *app = WF_CONTAINER_OF(channel, struct app, channel);

	if (app_can_act(app))
		app_poll(app);
}

/* A ring starts on an even lap, so that its zeroed slots are empty. */
static void age_ring(struct wf_ring *producer, struct wf_ring *consumer)
{
	producer->position = consumer->position = 0U - 2 * (producer->mask + 1);
}

static void age_channel(struct sim_channel *channel)
{
	struct wf_channel *ops = &channel->ops;
	const uint32_t nearly = UINT32_MAX - below(8);

	age_ring(&ops->client.completions, &ops->ledger.completions);
	age_ring(&channel->requests, &channel->submitted);
	ops->client.bindings.last_key = nearly;
	ops->client.sweep_slot = nearly;
	ops->client.arrivals = ops->client.arrivals_polled = nearly;
	ops->tallies.arrivals_polled = nearly;
	ops->tallies.quiet = ops->ledger.quiet_seen = nearly;
	for (uint32_t id = 1; id <= AGED_IDS; id++) {
		ops->tallies.quiet_by_qp[id].count = (uint16_t)nearly;
		ops->ledger.requests_by_qp[id] = (uint16_t)nearly;
	}
}

void machine_age(const struct machine *machine)
{
	for (uint32_t i = 0; i < machine->host->roster.count; i++) {
		struct wf_node *node = &machine->host->engines[i]->node;

		/* No setting sizes this pool, and it is far too large to run out here. */
		node->stream_pool.free = world.streams;
		if (!world.wraps)
			continue;
		node->completed = UINT32_MAX - below(64);
		for (uint32_t id = 1; id <= AGED_IDS; id++)
			node->qps[id].generation = (uint16_t)(UINT16_MAX - below(2));
	}
}

void app_open(struct app *app)
{
	sim_channel_open(&app->channel, app->machine->host, &app->attr);
	app->channel.polled = on_polled;
	if (world.wraps)
		age_channel(&app->channel);
	if (app == app->machine->apps || chance(0.8))
		sim_listen(&app->channel, true);
}

static void add_apps(struct machine *machine, uint32_t engine)
{
	const uint32_t mode = chance(0.3) ? WEFT_MODE_RING : WEFT_MODE_INLINE;

	for (uint32_t left = mode == WEFT_MODE_RING ? 1 + below(2) : 1; left > 0; left--) {
		struct app *app = &machine->apps[machine->app_count++];

		app->machine = machine;
		app->attr.engine = engine;
		app->attr.mode = mode;
		app->attr.request_depth =
			world.floods ? 2048 : (uint32_t)ONE_OF(2, 8, 32, 128, 128);
		app->attr.receive_depth = (uint32_t)ONE_OF(1, 8, 32, 64);
		app->attr.arrival_depth = (uint32_t)ONE_OF(1, 2, 8, 64);
		app->attr.max_bindings = (uint32_t)ONE_OF(1, 4, 16);
		app_open(app);
	}
}

static void start_machine(struct machine *machine, struct sim_host_spec *spec)
{
	spec->node.flow.timeout_ns = world.timeout_ns;
	machine->host = sim_host_create(&world.network, spec);
	machine->apps = sim_allocate(sizeof(struct app) * 2 * spec->engines);
	machine_age(machine);
	for (uint32_t engine = 0; engine < spec->engines; engine++)
		add_apps(machine, engine);
}

static void create_machines(void)
{
	struct sim_host_spec *specs = sim_allocate(world.machine_count * sizeof(*specs));
	const uint64_t delay_ns = ONE_OF(500, 2500, 2500, 50 * WF_US, 2 * WF_MS);
	const double harm = below(4) / 4.0;
	const bool damages = chance(0.7);

	for (uint32_t i = 0; i < 2; i++)
		world.network.trunks[i].spec = draw_link(delay_ns, 0, false);
	for (struct sim_host_spec *spec = specs; spec < specs + world.machine_count; spec++) {
		spec->uplink = draw_link(delay_ns, harm, damages);
		spec->downlink = draw_link(delay_ns, harm / 2, damages);
		spec->switch_index = below(2);
		spec->engines = (uint32_t)ONE_OF(1, 1, 1, 1, 2, 3);
		spec->poll_ns = ONE_OF(100, 1000, 20 * WF_US);
		spec->packet_ns = ONE_OF(0, 100, 2000);
		spec->bounces = chance(0.5);
		spec->node.flow.crc_optional = !damages && chance(0.7);
		spec->node.flow.mixes_sizes = (world.seed + (uint64_t)(spec - specs)) % 3 == 0;
		draw_limits(&spec->node);
		spec->node.codec = &wf_lz4;
		spec->node.compresses = world.transforms & COMPRESS && chance(0.8);
		if (world.transforms & ENCRYPT)
			draw_keys(spec);
	}
	world.timeout_ns = ONE_OF(100 * WF_MS, WF_SECOND, 5 * WF_SECOND);
	/* Finding that a path has shrunk takes some fifty round trips, and has to fit. */
	world.timeout_ns = WF_MAX(world.timeout_ns, 96 * world.transit_ns);
	world.pace_ns = delay_ns * ONE_OF(1, 4, 16, 64);
	world.machines = sim_allocate(world.machine_count * sizeof(*world.machines));
	for (uint32_t i = 0; i < world.machine_count; i++)
		start_machine(&world.machines[i], &specs[i]);
	free(specs);
}

void world_create(uint64_t seed, uint32_t hosts, unsigned transforms, bool traces)
{
	make_noise(transforms & COMPRESS);
	world = (struct world){
		.random = {seed}, .seed = seed, .traces = traces, .transforms = transforms};
	world.machine_count = (uint32_t)ONE_OF(1, 2, 2, 2, 2, 3, 3, 5);
	world.machine_count = hosts ?: world.machine_count;
	world.memory_bytes = (uint32_t)ONE_OF(1024, 8192, 8192, 32768, 32768, MAX_REQUEST_BYTES);
	world.blunder = (double)ONE_OF(0, 1, 10) / 100;
	world.has_tight_limits = chance(0.15);
	world.wraps = chance(0.5);
	world.reposts = chance(0.3);
	world.floods = world.memory_bytes <= 8192 && chance(0.05);
	world.streams = (uint32_t)ONE_OF(4, 4096) + 3 * world.machine_count;

	const uint64_t start_ns =
		ONE_OF(WF_SECOND, UINT64_C(1) << 32, UINT64_C(1) << 53, UINT64_C(1) << 63);
	const uint64_t network_seed = sim_random_next(&world.random);

	sim_network_init(&world.network, network_seed, start_ns - any_scale(WF_SECOND - 1));
	world.network.filter = watch_packet;
	create_machines();
}

void world_destroy(void)
{
	for (uint32_t i = 0; i < world.machine_count; i++) {
		sim_host_destroy(world.machines[i].host);
		free(world.machines[i].apps);
	}
	for (uint32_t i = 0; i < world.end_count; i++) {
		free(world.ends[i]->arrivals);
		free(world.ends[i]->memory);
		free(world.ends[i]);
	}
	for (uint32_t i = 0; i < world.request_count; i++) {
		free(world.requests[i]->buffer.block);
		free(world.requests[i]->result);
		free(world.requests[i]);
	}
	for (size_t i = 0; i < WF_COUNT_OF(world.recordings); i++)
		free(world.recordings[i]);
	free(world.machines);
	free(world.ends);
	free(world.requests);
	sim_network_destroy(&world.network);
}
