/* SPDX-License-Identifier: BSD-3-Clause */

/* Running a traffic plan on hosts with default settings. */
#include "traffic.h"

#include <stdlib.h>

#include "wire/record.h"

enum {
	WRITE_BYTES = 16384,
	/* With hundreds of senders each completes little, so it is counted in finer steps. */
	INCAST_WRITE_BYTES = 4096,
	SMALL_BYTES = 32,
	MAX_SMALL_SAMPLES = 4096,
	STEPS = 400,
	PAUSES = 10,
};

#define START_NS WF_SECOND

struct sender {
	struct sim_channel channel;
	struct sim_host *host;
	struct run *run;
	struct sim_event start;
	weft_qp bulk_qp;
	uint64_t done_bytes;
};

struct run {
	struct sim_channel receiver;
	struct sim_network network;
	struct traffic_plan plan;
	struct sim_host *target;
	struct sender *senders; /* One more than the plan's, for small requests from elsewhere. */
	uint64_t key;
	uint64_t done_bytes;
	uint32_t failures;
	uint64_t small_posted_ns;
	uint32_t small_count;
	uint64_t small_ns[MAX_SMALL_SAMPLES];
	uint8_t source[WRITE_BYTES];
	uint8_t region[WRITE_BYTES];
};

static void post_write(struct sender *sender, weft_qp qp, uint32_t bytes)
{
	const struct weft_request request = {
		.qp = qp,
		.op = WEFT_OP_WRITE,
		.source = sender->run->source,
		.length_bytes = bytes,
		.key = sender->run->key,
	};

	sender->run->failures += sim_post(&sender->channel, &request, 1) != 1;
}

static void on_written(struct sender *sender, const struct weft_completion *completion)
{
	struct run *run = sender->run;

	if (completion->length_bytes == SMALL_BYTES) {
		const uint64_t now_ns = run->network.agenda.now_ns;

		if (run->small_count < MAX_SMALL_SAMPLES)
			run->small_ns[run->small_count++] = now_ns - run->small_posted_ns;
		run->small_posted_ns = now_ns;
	} else {
		sender->done_bytes += completion->length_bytes;
		run->done_bytes += completion->length_bytes;
	}
	post_write(sender, completion->qp, completion->length_bytes);
}

static void sender_polled(struct sim_channel *channel)
{
	struct sender *sender = WF_CONTAINER_OF(channel, struct sender, channel);
	struct weft_completion completion;

	while (sim_collect(channel, &completion, 1) == 1)
		if (completion.status != 0)
			sender->run->failures++;
		else if (completion.op == WEFT_OP_WRITE)
			on_written(sender, &completion);
}

static void receiver_polled(struct sim_channel *channel)
{
	struct weft_completion completion;

	while (sim_collect(channel, &completion, 1) == 1)
		if (completion.op == WEFT_EVENT_REQUEST)
			SIM_CONTROL(channel, wf_accept, completion.qp, &(struct weft_qp_attr){0});
		else
			WF_CONTAINER_OF(channel, struct run, receiver)->failures++;
}

static weft_qp connect_qp(struct sender *sender)
{
	const struct weft_address address = sim_host_address(sender->run->target);
	weft_qp qp = 0;

	SIM_CONTROL(&sender->channel, wf_connect, &address, &(struct weft_qp_attr){0}, &qp);
	return qp;
}

/* Each keeps far more posted than its share of any path here. */
static void start_bulk(struct sim_event *start)
{
	struct sender *sender = WF_CONTAINER_OF(start, struct sender, start);
	const bool is_incast = sender->run->plan.senders >= 64;

	sender->bulk_qp = connect_qp(sender);
	for (unsigned i = 0; i < (is_incast ? 64 : 1024); i++)
		post_write(sender, sender->bulk_qp, is_incast ? INCAST_WRITE_BYTES : WRITE_BYTES);
}

static void set_base(struct run *run, uint64_t base_ns)
{
	for (uint32_t i = 0; i < run->network.station_count; i++) {
		run->network.stations[i]->uplink.spec.delay_ns = base_ns / 4;
		run->network.stations[i]->downlink.spec.delay_ns = base_ns / 4;
	}
}

static struct sim_host *create_host(struct run *run, uint32_t mbps)
{
	struct sim_host_spec spec = sim_host_defaults();

	spec.uplink.bits_per_second = spec.downlink.bits_per_second = mbps * UINT64_C(1000000);
	spec.downlink.buffer_bytes = run->plan.buffer_bytes;
	spec.downlink.ecn_bytes = run->plan.ecn_bytes;
	spec.downlink.loss = run->plan.loss;
	spec.node.flow.packet_bytes = run->plan.packet_bytes;
	spec.node.flow.batching_ns = run->plan.batching_ns;
	return sim_host_create(&run->network, &spec);
}

static struct run *build(const struct traffic_plan *given)
{
	struct run *run = sim_allocate(sizeof(*run));
	struct traffic_plan *plan = &run->plan;

	*plan = *given;
	plan->senders = plan->senders ?: 1;
	plan->mbps = plan->mbps ?: 100000;
	plan->buffer_bytes = plan->buffer_bytes ?: 1 << 20;
	plan->packet_bytes = plan->packet_bytes ?: 1472;
	sim_network_init(&run->network, plan->seed, START_NS);
	run->target = create_host(run, plan->mbps);
	run->key = wf_grant_key(
		&sim_register(run->target, run->region, WRITE_BYTES, WEFT_ACCESS_WRITE)->grant);
	sim_channel_open(&run->receiver, run->target, NULL);
	run->receiver.polled = receiver_polled;
	sim_listen(&run->receiver, true);

	run->senders = sim_allocate((plan->senders + 1) * sizeof(*run->senders));
	for (uint32_t i = 0; i <= plan->senders; i++) {
		struct sender *sender = &run->senders[i];

		sender->run = run;
		sender->host = create_host(run, plan->sender_mbps ?: plan->mbps);
		sim_channel_open(&sender->channel, sender->host, NULL);
		sender->channel.polled = sender_polled;
		sender->start.fire = start_bulk;
		if (i < plan->senders)
			sim_schedule(&run->network.agenda, &sender->start,
				     START_NS + i * plan->stagger_ns);
	}
	set_base(run, plan->base_ns ?: 10 * WF_US);
	if (plan->small != TRAFFIC_NO_SMALL) {
		struct sender *sender =
			&run->senders[plan->small == TRAFFIC_SMALL_SAME_FLOW ? 0 : plan->senders];

		post_write(sender, connect_qp(sender), SMALL_BYTES);
	}
	return run;
}

static void demolish(struct run *run)
{
	for (uint32_t i = 0; i <= run->plan.senders; i++)
		sim_host_destroy(run->senders[i].host);
	sim_host_destroy(run->target);
	sim_network_destroy(&run->network);
	free(run->senders);
	free(run);
}

static double goodput(const struct traffic_plan *plan, uint64_t bytes, uint64_t elapsed_ns)
{
	const double payload_share =
		(double)(plan->packet_bytes - WF_HEADER_BYTES - WF_RECORD_HEADER_BYTES) /
		(plan->packet_bytes + SIM_FRAMING_BYTES);

	return (double)bytes * 8000 / ((double)elapsed_ns * plan->mbps * payload_share);
}

static double queue_us(const struct run *run)
{
	return (double)sim_link_queue_bytes(&run->target->station.downlink,
					    run->network.agenda.now_ns) *
	       8 / run->plan.mbps;
}

static double window_packets(const struct run *run)
{
	const struct sender *first = &run->senders[0];
	const struct wf_flow *flow = wf_flow_of_handle(&first->channel.engine->node,
						       &first->channel.ops.client, first->bulk_qp);

	return flow != NULL ? (double)wf_flow_window_bytes(flow) / flow->packet_bytes : 0;
}

static double resent_packets(const struct run *run)
{
	uint64_t count = 0;

	for (uint32_t i = 0; i < run->plan.senders; i++)
		count += wf_counter_get(
			&run->senders[i].channel.engine->node.flows.stats.retransmits);
	return (double)count;
}

static double fairness(const struct run *run)
{
	double squares = 0;

	for (uint32_t i = 0; i < run->plan.senders; i++)
		squares += (double)run->senders[i].done_bytes * (double)run->senders[i].done_bytes;
	return (double)run->done_bytes * (double)run->done_bytes / (run->plan.senders * squares);
}

static double least_share(const struct run *run)
{
	uint64_t bytes = UINT64_MAX;

	for (uint32_t i = 0; i < run->plan.senders; i++)
		bytes = WF_MIN(bytes, run->senders[i].done_bytes);
	return (double)bytes * run->plan.senders / (double)run->done_bytes;
}

static int compare_ns(const void *left, const void *right)
{
	const uint64_t *a = left;
	const uint64_t *b = right;

	return (*a > *b) - (*a < *b);
}

/* The samples must be sorted. */
static double small_us(const struct run *run, uint32_t percentile)
{
	const uint64_t latency_ns = run->small_ns[run->small_count * percentile / 100];

	return (double)latency_ns / 1000;
}

static uint64_t age_ns(const struct run *run)
{
	return run->network.agenda.now_ns - START_NS;
}

static void step(struct run *run, uint64_t step_ns, FILE *trace)
{
	const uint64_t before = run->done_bytes;

	sim_run_for(&run->network.agenda, step_ns);
	if (trace != NULL)
		fprintf(trace, "%.1f %.4f %.2f %.3f\n", (double)age_ns(run) / 1000,
			goodput(&run->plan, run->done_bytes - before, step_ns), queue_us(run),
			window_packets(run));
}

static struct traffic_result measure(struct run *run, FILE *trace)
{
	const struct sim_link_stats *link = &run->target->station.downlink.stats;
	const struct sim_link_stats before = *link;
	struct traffic_result result = {.resent_packets = -resent_packets(run)};

	for (uint32_t i = 0; i < run->plan.senders; i++)
		run->senders[i].done_bytes = 0;
	run->done_bytes = 0;
	run->small_count = 0;
	for (unsigned i = 0; i < STEPS; i++) {
		if (run->plan.pause_ns != 0 && i % (STEPS / PAUSES) == 0)
			sim_host_pause(run->target, run->plan.pause_ns);
		step(run, run->plan.run_ns / STEPS, trace);
		result.queue_us += queue_us(run) / STEPS;
		result.window_packets += window_packets(run) / STEPS;
	}

	const double dropped = (double)(link->overflows - before.overflows);

	qsort(run->small_ns, run->small_count, sizeof(*run->small_ns), compare_ns);
	result.goodput = goodput(&run->plan, run->done_bytes, run->plan.run_ns);
	result.fairness = fairness(run);
	result.least_share = least_share(run);
	result.dropped = dropped / (dropped + (double)(link->packets - before.packets));
	result.resent_packets += resent_packets(run);
	result.failures = run->failures + (run->plan.small != 0 && run->small_count < 100);
	result.small_p50_us = small_us(run, 50);
	result.small_p99_us = small_us(run, 99);
	return result;
}

struct traffic_result traffic_run(const struct traffic_plan *plan, FILE *trace)
{
	struct run *run = build(plan);

	while (age_ns(run) < plan->warm_up_ns) {
		if (plan->later_base_ns != 0 && age_ns(run) >= plan->warm_up_ns / 2)
			set_base(run, plan->later_base_ns);
		step(run, plan->run_ns / STEPS, trace);
	}

	const struct traffic_result result = measure(run, trace);

	demolish(run);
	return result;
}
