/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A DPDK-style program: it starts the EAL and hands it to Weft, with an inline engine on each
 * lcore. Every lcore listens, connects to the context's own address, and adds to one counter
 * through its QP. With no NIC or hugepages:
 *
 *     multicore -l 0-1 --no-huge -m 512 --no-pci --no-shconf --vdev net_ring0 -- \
 *             dpdk:net_ring0 198.18.0.1:7000
 */
#include <inttypes.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_debug.h>
#include <rte_eal.h>
#include <rte_launch.h>
#include <rte_lcore.h>

#include <weft.h>

enum {
	ADDS_PER_LCORE = 20000,
	DEPTH = 256,
	BURST = 32,
	IDLE_POLLS_PER_YIELD = 1024
};

/* One lcore owns it. */
struct worker {
	_Alignas(RTE_CACHE_LINE_SIZE) struct weft_channel *channel;
	struct weft_request add;
	unsigned posted;
	unsigned completed;
};

static struct weft_context *ctx;
static struct worker workers[RTE_MAX_LCORE];
/* An lcore serves the others until they are done too. Relaxed: it publishes nothing. */
static atomic_uint lcores_adding;

static void check(int result, const char *what)
{
	if (result < 0)
		rte_exit(EXIT_FAILURE, "can't %s: %s\n", what, weft_last_error());
}

static void handle(struct worker *worker, const struct weft_completion *completion)
{
	if (completion->status != 0) {
		char why[256];

		rte_exit(EXIT_FAILURE, "%s\n", weft_describe(ctx, completion, why, sizeof(why)));
	}
	if (completion->op == WEFT_EVENT_REQUEST)
		check(weft_accept(worker->channel, completion->qp, NULL), "accept");
	if (completion->op == WEFT_OP_ATOMIC && ++worker->completed == ADDS_PER_LCORE)
		atomic_fetch_sub_explicit(&lcores_adding, 1, memory_order_relaxed);
}

static int run_lcore(void *unused)
{
	struct worker *worker = &workers[rte_lcore_index((int)rte_lcore_id())];
	struct weft_completion completions[BURST];
	unsigned idle_polls = 0;

	(void)unused;
	while (atomic_load_explicit(&lcores_adding, memory_order_relaxed) != 0) {
		while (worker->posted < ADDS_PER_LCORE &&
		       worker->posted - worker->completed < DEPTH) {
			if (weft_post(worker->channel, &worker->add, 1) != 1)
				rte_exit(EXIT_FAILURE, "can't post\n");
			worker->posted++;
		}

		/* Polling also runs this lcore's engine, which executes the other lcores' adds. */
		int count = weft_poll(worker->channel, completions, BURST);

		for (int i = 0; i < count; i++)
			handle(worker, &completions[i]);
		/* In case lcores share a CPU. */
		if (count == 0 && ++idle_polls % IDLE_POLLS_PER_YIELD == 0)
			sched_yield();
	}
	return 0;
}

static void connect_workers(uint64_t key)
{
	static const uint64_t one = 1;
	struct weft_context_info info = {.struct_bytes = sizeof(info)};

	check(weft_context_query(ctx, &info), "query the context");
	for (uint32_t i = 0; i < info.engines; i++) {
		const struct weft_channel_attr attr = {.struct_bytes = sizeof(attr), .engine = i};

		check(weft_channel_open(ctx, &attr, &workers[i].channel), "open a channel");
		check(weft_listen(workers[i].channel), "listen");
	}
	/* Weft spreads the new QPs over the listening engines. */
	for (uint32_t i = 0; i < info.engines; i++) {
		workers[i].add = (struct weft_request){
			.op = WEFT_OP_ATOMIC,
			.atomic_op = WEFT_ATOMIC_SUM,
			.atomic_type = WEFT_UINT64,
			.key = key,
			.operand = &one,
			.length_bytes = sizeof(one),
		};
		check(weft_connect(workers[i].channel, info.address, NULL, &workers[i].add.qp),
		      "connect");
	}
}

int main(int argc, char **argv)
{
	static uint64_t counter;
	int used = rte_eal_init(argc, argv);

	if (used < 0 || argc - used != 3)
		rte_exit(2, "usage: multicore EAL-OPTIONS -- DEVICE IP:PORT\n");

	unsigned lcores = rte_lcore_count();
	const struct weft_context_attr attr = {
		.struct_bytes = sizeof(attr),
		.device = argv[used + 1],
		.address = argv[used + 2],
		.engines = lcores,
	};
	const struct weft_mr_attr memory = {
		.struct_bytes = sizeof(memory),
		.addr = &counter,
		.length_bytes = sizeof(counter),
		.access = WEFT_ACCESS_ATOMIC,
	};
	struct weft_mr *region;

	check(weft_context_open(&attr, &ctx), "open the device");
	check(weft_mr_register(ctx, &memory, &region), "register the counter");
	connect_workers(weft_mr_key(region));

	atomic_init(&lcores_adding, lcores);
	rte_eal_mp_remote_launch(run_lcore, NULL, CALL_MAIN);
	rte_eal_mp_wait_lcore();

	weft_context_close(ctx);
	rte_eal_cleanup();
	printf("%u lcores added 1, %d times each, and the counter is %" PRIu64 "\n", lcores,
	       ADDS_PER_LCORE, counter);
	return counter == (uint64_t)lcores * ADDS_PER_LCORE ? EXIT_SUCCESS : EXIT_FAILURE;
}
