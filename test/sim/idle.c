/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What idle QPs and peers cost, in resident memory and in work, on two nodes wired back to back.
 * A packet arrives from the address that it was sent to, so each node can have any number of peers.
 * With --time it prints the cost of a poll instead of testing.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "host.h"

enum {
	MAX_MAPPINGS = 64,
	BATCH = 250,
	QP_BYTES = 64,
	PEER_BYTES = 256,
	PACKETS_PER_POLL = 32,
};

/* Long enough for a flow to fall asleep; and for each peer to be probed once. */
#define REST_NS (400 * WF_MS)
#define PROBE_ROUND_NS (1500 * WF_MS)

#define REQUIRE(condition) \
	((condition) ? (void)0 : errx(EXIT_FAILURE, "line %d: required %s", __LINE__, #condition))

struct side {
	struct wf_channel channel;
	struct wf_node node;
	struct wf_roster roster;
	struct iovec mappings[MAX_MAPPINGS];
	uint32_t mapping_count;
	uint32_t connected;
	uint32_t most_packets; /* That one poll has sent. */
	uint64_t busy_polls;
};

static struct side sides[2];
static struct side *const client = &sides[0];
static struct side *const server = &sides[1];
static struct wf_regions regions;
static uint64_t key;
static uint64_t now_ns;

/* The "NUMA node" is the side, whose memory is thus known apart from all else in the process. */
static void note_mapping(struct weft_numa_node node, void *mapping, size_t bytes)
{
	struct side *side = &sides[node.id];

	REQUIRE(side->mapping_count < MAX_MAPPINGS);
	side->mappings[side->mapping_count++] = (struct iovec){mapping, bytes};
	madvise(mapping, bytes, MADV_NOHUGEPAGE);
}

static size_t resident_bytes(const struct side *side)
{
	const size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
	size_t bytes = 0;

	for (const struct iovec *at = side->mappings; at < side->mappings + side->mapping_count;
	     at++) {
		const size_t pages = (at->iov_len + page_bytes - 1) / page_bytes;
		unsigned char *present = sim_allocate(pages);

		REQUIRE(mincore(at->iov_base, at->iov_len, present) == 0);
		for (size_t i = 0; i < pages; i++)
			bytes += (present[i] & 1) * page_bytes;
		free(present);
	}
	return bytes;
}

static void open_sides(void)
{
	static uint8_t byte;
	const struct weft_mr_attr grant = {
		.addr = &byte, .length_bytes = 1, .access = WEFT_ACCESS_WRITE};
	const struct weft_channel_attr attr = {
		.request_depth = 4096,
		.receive_depth = 4096,
		.arrival_depth = 4096,
		.max_bindings = 4096,
	};

	now_ns = WF_SECOND;
	REQUIRE(wf_regions_init(&regions, 1, &(struct wf_secret){{3, 4}}));
	key = wf_grant_key(&wf_region_add(&regions, (struct weft_context *)sides, &grant)->grant);
	for (unsigned i = 0; i < WF_COUNT_OF(sides); i++) {
		const struct wf_placement placement = {note_mapping, {.id = (uint16_t)i}};
		struct wf_node_config config = sim_host_defaults().node;
		struct side *side = memset(&sides[i], 0, sizeof(*side));

		side->roster.count = 1;
		config.flow.secret.words[0] = i;
		config.regions = &regions;
		config.roster = &side->roster;
		wf_reserve_with(&placement);
		REQUIRE(wf_node_init(&side->node, &config, now_ns));
		REQUIRE(wf_channel_open(&side->node, &side->channel, &attr) == 0);
		wf_reserve_with(NULL);
	}
	wf_client_listen(&server->node, &server->channel.client, true);
}

static void close_sides(void)
{
	for (unsigned i = 0; i < WF_COUNT_OF(sides); i++) {
		REQUIRE(wf_counter_get(&sides[i].node.flows.stats.peer_deaths) == 0);
		wf_channel_close(&sides[i].node, &sides[i].channel);
		wf_node_destroy(&sides[i].node);
	}
	wf_regions_destroy(&regions);
}

/* Hand the outbox to the other side. Returns how many packets it held. */
static uint32_t deliver(struct side *from)
{
	static uint8_t bytes[WEFT_MAX_PACKET_BYTES];
	struct wf_node *node = &(from == client ? server : client)->node;
	struct wf_outbox *outbox = &from->node.flows.outbox;
	const uint32_t count = outbox->count;

	for (const struct weft_tx_packet *sent = outbox->packets; sent < outbox->packets + count;
	     sent++) {
		const struct weft_rx_packet packet = {.data = bytes,
						      .length_bytes = sent->data_bytes};

		REQUIRE(sent->tail_bytes == 0);
		memcpy(bytes, sent->data, sent->data_bytes);
		if (wf_node_receive(node, &packet, 1) == 0)
			wf_node_receive_stray(node, &packet, sent->to);
	}
	wf_outbox_taken(outbox, count);
	return count;
}

/* Each end of each QP writes once, so that whatever a QP that has been used keeps is counted. */
static void serve(struct side *side)
{
	struct weft_completion event;

	while (wf_channel_collect(&side->channel, &event, 1) == 1) {
		const struct weft_request write = {
			.op = WEFT_OP_WRITE,
			.flags = WEFT_QUIET,
			.qp = event.qp,
			.source = "x",
			.length_bytes = 1,
			.key = key,
		};

		REQUIRE(event.status == 0);
		if (event.op == WEFT_EVENT_REQUEST)
			REQUIRE(wf_accept(&side->node, &side->channel.client, event.qp,
					  &(struct weft_qp_attr){0}) == 0);
		REQUIRE(wf_channel_post(&side->node, &side->channel, &write, 1) == 1);
		side->connected++;
	}
}

static void poll_side(struct side *side)
{
	struct wf_node *node = &side->node;

	if (!wf_node_needs_tending(node) && !wf_node_has_output(node))
		return;
	side->busy_polls++;
	wf_node_tend(node);
	wf_node_transmit(node, WF_PUSH_OPEN | WF_PUSH_ACK);

	const uint32_t packets = deliver(side);

	side->most_packets = WF_MAX(side->most_packets, packets);
	/* Some packets are answered on the spot. */
	do
		deliver(side == client ? server : client);
	while (deliver(side) != 0);
	serve(client);
	serve(server);
}

static void poll_both(uint64_t when_ns)
{
	now_ns = when_ns;
	wf_node_set_time(&client->node, now_ns);
	wf_node_set_time(&server->node, now_ns);
	poll_side(client);
	poll_side(server);
}

/* Poll only when there is something to do. */
static void run_for(uint64_t duration_ns)
{
	for (const uint64_t end_ns = now_ns + duration_ns; now_ns < end_ns;) {
		const uint64_t next_ns =
			WF_MIN(wf_node_deadline(&client->node), wf_node_deadline(&server->node));

		poll_both(WF_MIN(WF_MAX(next_ns, now_ns + WF_US), end_ns));
	}
}

/* A batch at a time: the memory that busy flows borrow follows how many are busy at once. */
static void connect_up_to(uint32_t qps, bool to_new_peers)
{
	while (client->connected < qps) {
		const uint32_t end = WF_MIN(qps, client->connected + BATCH);

		for (uint32_t i = client->connected; i < end; i++) {
			const struct weft_address address = {.port = to_new_peers ? i : 0};
			weft_qp qp;

			REQUIRE(wf_connect(&client->node, &client->channel.client, &address,
					   &(struct weft_qp_attr){0}, &qp) == 0);
		}
		run_for(to_new_peers ? REST_NS : WF_MS);
		REQUIRE(client->connected == end && server->connected == end);
	}
	run_for(REST_NS);
}

/* Returns how many of both sides' polls had anything to do. */
static uint64_t stay_idle(void)
{
	client->busy_polls = server->busy_polls = 0;
	client->most_packets = server->most_packets = 0;
	run_for(2 * PROBE_ROUND_NS);
	REQUIRE(WF_MAX(client->most_packets, server->most_packets) <= PACKETS_PER_POLL);
	return client->busy_polls + server->busy_polls;
}

static void a_million_idle_qps_are_small_and_need_no_work(void)
{
	const uint32_t qps = 1000000;

	open_sides();
	connect_up_to(1, false);

	const uint64_t polls_for_one = stay_idle();

	connect_up_to(qps, false);
	/* The two spans may cut the sweep's rounds differently. */
	REQUIRE(stay_idle() <= polls_for_one + 4);
	for (const struct side *side = client; side <= server; side++) {
		const double bytes = (double)resident_bytes(side) / qps;

		printf("%s: %.1f bytes for each idle QP, with the node's fixed costs\n",
		       side == client ? "client" : "server", bytes);
		REQUIRE(bytes <= QP_BYTES);
	}
	close_sides();
}

static void idle_peers_are_small_and_share_out_their_work(void)
{
	const uint32_t first_peers = 5000;
	const uint32_t more_peers = 15000;
	size_t before[WF_COUNT_OF(sides)];

	open_sides();
	connect_up_to(first_peers, true);
	for (unsigned i = 0; i < WF_COUNT_OF(sides); i++)
		before[i] = resident_bytes(&sides[i]);
	connect_up_to(first_peers + more_peers, true);
	stay_idle();
	for (unsigned i = 0; i < WF_COUNT_OF(sides); i++) {
		const double bytes = (double)(resident_bytes(&sides[i]) - before[i]) / more_peers;

		printf("%s: %.1f bytes for each further idle peer, with its QP\n",
		       &sides[i] == client ? "client" : "server", bytes);
		REQUIRE(wf_pool_used(&sides[i].node.flows.traffic_pool) == 0);
		REQUIRE(bytes <= PEER_BYTES + QP_BYTES);
	}
	close_sides();
}

static double cpu_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Poll every 100 ns of virtual time, as a spinning engine would, through a round of probes. */
static void time_polls(uint32_t qps, bool to_new_peers)
{
	const uint64_t step_ns = 100;
	const uint64_t steps = PROBE_ROUND_NS / step_ns;

	open_sides();
	connect_up_to(qps, to_new_peers);

	const double start_ns = cpu_ns();

	for (uint64_t i = 0; i < steps; i++)
		poll_both(now_ns + step_ns);
	printf("%7u %-5s %.2f ns a poll\n", qps, to_new_peers ? "peers" : "QPs",
	       (cpu_ns() - start_ns) / (2.0 * (double)steps));
	close_sides();
}

int main(int argc, char **argv)
{
	if (argc == 1) {
		a_million_idle_qps_are_small_and_need_no_work();
		idle_peers_are_small_and_share_out_their_work();
	} else if (argc == 2 && strcmp(argv[1], "--time") == 0) {
		for (uint32_t qps = 1; qps <= 1000000; qps *= 1000)
			time_polls(qps, false);
		for (uint32_t peers = 1000; peers <= 100000; peers *= 10)
			time_polls(peers, true);
	} else {
		errx(2, "usage: sim-idle [--time]");
	}
	return EXIT_SUCCESS;
}
