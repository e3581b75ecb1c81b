/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The floor: what a lossless DPDK port carries with no protocol and nothing of Weft's, when each
 * end copies every frame between the packet and its own memory.
 *
 *     floor EAL-OPTIONS -- server|client FRAME-BYTES BURST SECONDS
 *
 * A burst of 1 is a ping-pong, and any other a stream. The client prints one JSON line.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_ethdev.h>

enum {
	MAX_BURST = 128,
	RING_FRAMES = 1024,
	POOL_FRAMES = 4 * RING_FRAMES - 1,
	POOL_CACHE_FRAMES = 2 * MAX_BURST,
	AREA_BYTES = 1 << 20,
	/* A frame of this length, which no run uses, tells the server to stop polling. */
	LAST_FRAME_BYTES = 60,
	MAX_FRAME_BYTES = 9216,
	BURSTS_PER_CLOCK_READ = 16,
	/* Longer round trips count as this long. */
	MAX_TRIP_TICKS = 1 << 18,
	/* Untimed, so that no page is touched for the first time in a run. */
	WARMUP_FRAMES = 4 * POOL_FRAMES,
	/* An end whose peer has gone is killed this long after the run should have ended. */
	PATIENCE_S = 20,
};

/* One end. Its only thread owns it. */
struct end {
	struct rte_mempool *pool;
	uint16_t frame_bytes;
	uint16_t burst;
	bool finished;
	uint32_t offset;
	_Alignas(RTE_CACHE_LINE_SIZE) uint8_t area[AREA_BYTES];
};

static inline uint8_t *place(struct end *end)
{
	uint32_t offset = end->offset + end->frame_bytes > AREA_BYTES ? 0 : end->offset;

	end->offset = offset + end->frame_bytes;
	return end->area + offset;
}

static inline void transmit(struct end *end, uint16_t count, uint16_t frame_bytes)
{
	struct rte_mbuf *mbufs[MAX_BURST];

	if (rte_pktmbuf_alloc_bulk(end->pool, mbufs, count) != 0)
		rte_exit(EXIT_FAILURE, "the pool is empty\n");
	for (uint16_t i = 0; i < count; i++) {
		mbufs[i]->pkt_len = mbufs[i]->data_len = frame_bytes;
		memcpy(rte_pktmbuf_mtod(mbufs[i], uint8_t *), place(end), frame_bytes);
	}
	for (uint16_t taken = 0; taken < count;)
		taken += rte_eth_tx_burst(0, 0, &mbufs[taken], count - taken);
}

static inline uint16_t collect(struct end *end)
{
	struct rte_mbuf *mbufs[MAX_BURST];
	uint16_t count = rte_eth_rx_burst(0, 0, mbufs, RTE_MAX(end->burst, (uint16_t)16));

	if (count == 0)
		return 0;
	for (uint16_t i = 0; i < count; i++)
		memcpy(place(end), rte_pktmbuf_mtod(mbufs[i], const uint8_t *), end->frame_bytes);
	end->finished = mbufs[count - 1]->data_len == LAST_FRAME_BYTES;
	/* The bulk call costs more for a lone frame. */
	if (count == 1)
		rte_pktmbuf_free(mbufs[0]);
	else
		rte_pktmbuf_free_bulk(mbufs, count);
	return count;
}

static void serve(struct end *end)
{
	while (!end->finished)
		if (collect(end) != 0 && end->burst == 1 && !end->finished)
			transmit(end, 1, end->frame_bytes);
}

static void time_stream(struct end *end, uint64_t run_ticks)
{
	for (unsigned sent = 0; sent < WARMUP_FRAMES; sent += end->burst)
		transmit(end, end->burst, end->frame_bytes);

	uint64_t start = rte_rdtsc();
	uint64_t ticks = 0;
	uint64_t frames = 0;

	for (; ticks < run_ticks; ticks = rte_rdtsc() - start) {
		for (int i = 0; i < BURSTS_PER_CLOCK_READ; i++)
			transmit(end, end->burst, end->frame_bytes);
		frames += (uint64_t)BURSTS_PER_CLOCK_READ * end->burst;
	}

	double per_s = (double)frames * (double)rte_get_tsc_hz() / (double)ticks;

	printf("{\"ops_per_s\":%.0f,\"gbps\":%.3f}\n", per_s, per_s * end->frame_bytes * 8e-9);
}

static void time_ping_pong(struct end *end, uint64_t run_ticks)
{
	static uint32_t trips_of_length[MAX_TRIP_TICKS + 1] = {0};
	uint64_t previous = rte_rdtsc();
	uint64_t deadline = previous + run_ticks;
	uint64_t trips = 0;
	uint32_t median = 0;

	transmit(end, 1, end->frame_bytes);
	for (bool more = true; more; trips++) {
		while (collect(end) == 0)
			;

		uint64_t now = rte_rdtsc();

		more = now < deadline;
		if (more)
			transmit(end, 1, end->frame_bytes);
		trips_of_length[RTE_MIN(now - previous, (uint64_t)MAX_TRIP_TICKS)]++;
		previous = now;
	}
	for (uint64_t seen = trips_of_length[0]; 2 * seen < trips;)
		seen += trips_of_length[++median];
	printf("{\"p50_us\":%.3f}\n", median * 1e6 / (double)rte_get_tsc_hz());
}

static void await_link(unsigned status)
{
	struct rte_eth_link link;

	while (rte_eth_link_get_nowait(0, &link) != 0 || link.link_status != status)
		usleep(500);
}

static void open_port(struct end *end)
{
	static const struct rte_eth_conf plain;
	uint16_t room = RTE_MAX(end->frame_bytes + RTE_PKTMBUF_HEADROOM, RTE_MBUF_DEFAULT_DATAROOM);

	end->pool = rte_pktmbuf_pool_create("floor", POOL_FRAMES, POOL_CACHE_FRAMES, 0,
					    room + RTE_PKTMBUF_HEADROOM, (int)rte_socket_id());
	if (end->pool == NULL)
		rte_exit(EXIT_FAILURE, "no memory for packets\n");

	int error = rte_eth_dev_configure(0, 1, 1, &plain);

	if (error == 0)
		error = rte_eth_tx_queue_setup(0, 0, RING_FRAMES, rte_socket_id(), NULL);
	if (error == 0)
		error = rte_eth_rx_queue_setup(0, 0, RING_FRAMES, rte_socket_id(), NULL, end->pool);
	if (error == 0)
		error = rte_eth_dev_start(0);
	if (error != 0)
		rte_exit(EXIT_FAILURE, "the port didn't start: %s\n", rte_strerror(-error));
	fputs("listening on port 0\n", stderr);
	await_link(RTE_ETH_LINK_UP);
}

int main(int argc, char **argv)
{
	static struct end end;
	int first = rte_eal_init(argc, argv) + 1;

	if (first == 0 || argc != first + 4)
		rte_exit(2,
			 "usage: floor EAL-OPTIONS -- server|client FRAME-BYTES BURST SECONDS\n");

	unsigned long frame_bytes = strtoul(argv[first + 1], NULL, 10);
	unsigned long burst = strtoul(argv[first + 2], NULL, 10);
	double seconds = strtod(argv[first + 3], NULL);

	if (frame_bytes <= LAST_FRAME_BYTES || frame_bytes > MAX_FRAME_BYTES || burst == 0 ||
	    burst > MAX_BURST || !(seconds > 0))
		rte_exit(2, "frames take %d to %d bytes, bursts up to %d, and a run some time\n",
			 LAST_FRAME_BYTES + 1, MAX_FRAME_BYTES, MAX_BURST);
	end.frame_bytes = (uint16_t)frame_bytes;
	end.burst = (uint16_t)burst;
	memset(end.area, 1, sizeof(end.area));
	alarm((unsigned)seconds + PATIENCE_S);
	open_port(&end);
	if (strcmp(argv[first], "server") == 0) {
		serve(&end);
		return 0;
	}
	(burst == 1 ? time_ping_pong : time_stream)(&end,
						    (uint64_t)(seconds * (double)rte_get_tsc_hz()));

	/* memif unmaps its rings when a peer leaves, so neither end may be polling by then. */
	transmit(&end, 1, LAST_FRAME_BYTES);
	await_link(RTE_ETH_LINK_DOWN);
	return 0;
}
