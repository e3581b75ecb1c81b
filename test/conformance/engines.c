/* SPDX-License-Identifier: BSD-3-Clause */

/* Who runs an engine: the keeper, ring threads and the application; and sleeping. */
#include <dirent.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "common/harness.h"

TEST(a_host_that_computes_for_several_timeouts_is_not_taken_for_dead)
{
	uint32_t timeout_ms = use_short_timeout();
	struct pair p = pair_open();
	struct region *region = region_open(8);
	char *landed = blank(16);

	POST(p.server, RECV(landed, 8), .id = 1);
	POST(p.server, SEND("by keep", 8), .id = 2);
	p.server.channel->paused = true;
	RUN(p.client, WRITE("written", 8, region->key, 0));
	RUN(p.client, SEND("message", 8));
	RUN(p.client, RECV(landed + 8, 8));

	/* Now neither end polls. */
	sleep_ms(5 * timeout_ms / 2);
	p.server.channel->paused = false;
	EXPECT(p.server, WEFT_OP_RECV, 1, 0);
	EXPECT(p.server, WEFT_OP_SEND, 2, 0);
	CHECK_BYTES(landed, "message\0by keep", 16);
	CHECK_WORKS(p);
}

TEST(a_thread_that_polls_now_and_then_shares_its_engine_with_the_keeper)
{
	enum {
		COUNT = 1000
	};
	struct pair p = pair_open();
	uint64_t *landed = blank(COUNT * sizeof(*landed));

	for (uint64_t i = 0; i < COUNT; i++) {
		POST(p.client, SEND(&i, 8), .flags = WEFT_INLINE, .id = i);
		POST(p.server, RECV(&landed[i], 8), .id = i);
		if (i % 200 == 100)
			sleep_ms(15 + (uint32_t)i / 30);
	}
	for (uint64_t i = 0; i < COUNT; i++) {
		EXPECT(p.client, WEFT_OP_SEND, i, 0);
		EXPECT(p.server, WEFT_OP_RECV, i, 0);
		CHECK_EQ(landed[i], i);
	}
}

/* Such polls keep an engine from seeming idle, but each takes only one burst of packets. */
TEST(a_thread_that_polls_slowly_gets_help_with_a_backlog)
{
	if (setup.mode != WEFT_MODE_INLINE)
		skip("a ring engine has a thread of its own");
	if (!setup.memory_only || setup.lossy)
		skip("only a clean in-memory link is sure to queue more than a burst");

	const size_t bytes = 64 * MIB;
	struct pair p = pair_open();
	struct region *region = region_at(&server, untouched(bytes), bytes, ALL_RIGHTS);
	uint64_t packets_between_polls = 0;
	struct weft_completion done;

	p.server.channel->paused = true;
	POST(p.client, WRITE(untouched(bytes), bytes, region->key, 0));
	while (packets_between_polls == 0) {
		CHECK(!take(p.client, REQUESTS, &done));
		CHECK_EQ(weft_poll(p.server.channel->raw, NULL, 0), 0);

		const uint64_t before = host_stats(&server).rx_packets;

		pump_for_ms(3);
		packets_between_polls = host_stats(&server).rx_packets - before;
	}
	p.server.channel->paused = false;
	CHECK_OK(weft_close(p.client.channel->raw, p.client.qp, 0));
	NEXT(p.client, REQUESTS);
	EXPECT_CLOSED(p.client, -ECANCELED);
	EXPECT_CLOSED(p.server, -ECONNRESET);
}

/* The keeper would send them too, but only after some 20 ms. */
TEST(a_flush_sends_what_waits_for_the_next_poll)
{
	/* New hosts, because no flush overrides a window that an earlier test has left paced. */
	client.attr.timeout_ms = scaled_ms(60000);

	struct pair p = pair_open();
	struct region *region = region_open(8);
	uint64_t best_ms = UINT64_MAX;

	for (int tries = 0; tries < 200 && best_ms >= scaled_ms(10); tries++) {
		uint64_t start_ns = now_ns();

		POST(p.client, WRITE("leading", 8, region->key, 0), .flags = WEFT_QUIET);
		POST(p.client, WRITE("trailer", 8, region->key, 0), .flags = WEFT_IMMEDIATE);
		weft_flush(p.client.channel->raw);
		p.client.channel->paused = true;
		EXPECT(p.server, WEFT_EVENT_WRITTEN, 0, 0);
		best_ms = ms_since(start_ns);
		p.client.channel->paused = false;
		EXPECT(p.client, WEFT_OP_WRITE, 0, 0);
	}
	CHECK_LE(best_ms, scaled_ms(10) - 1);
}

/* The documented way: arm, poll once more, sleep. A lost event would sleep for the whole time. */
static struct weft_completion sleep_for_completion(struct channel *channel, enum stream stream)
{
	struct pollfd descriptor = {.fd = weft_channel_fd(channel->raw), .events = POLLIN};
	struct weft_completion c;

	while (!take(any_qp(channel), stream, &c)) {
		weft_arm(channel->raw);
		int count = weft_poll(channel->raw, &c, 1);

		set_aside(channel, &c, count);
		if (count == 0)
			CHECK_EQ(poll(&descriptor, 1, (int)scaled_ms(10000)), 1);
	}
	CHECK_EQ(c.status, 0);
	return c;
}

enum {
	ECHOES = 100
};

static void echo_asleep(void *argument)
{
	const struct end *end = argument;

	for (int i = 0; i < ECHOES; i++) {
		POST(*end, RECV(NULL, 0));
		uint64_t immediate = sleep_for_completion(end->channel, ARRIVALS).immediate;

		POST(*end, SEND(NULL, 0), .flags = WEFT_IMMEDIATE, .immediate = immediate);
		sleep_for_completion(end->channel, REQUESTS);
	}
}

TEST(two_threads_that_sleep_on_their_descriptors_lose_no_event)
{
	struct pair *p = blank(sizeof(*p));

	*p = pair_open();
	worker_start(echo_asleep, &p->server, p->server.channel);
	for (uint64_t i = 0; i < ECHOES; i++) {
		POST(p->client, RECV(NULL, 0));
		POST(p->client, SEND(NULL, 0), .flags = WEFT_IMMEDIATE, .immediate = i);
		CHECK_EQ(sleep_for_completion(p->client.channel, ARRIVALS).immediate, i);
		sleep_for_completion(p->client.channel, REQUESTS);
	}
}

TEST(a_sleeper_wakes_for_a_timer)
{
	struct pair p = pair_open();
	struct weft_completion c;

	POST(p.client, SEND("waiting", 8));
	CHECK_OK(weft_close(p.client.channel->raw, p.client.qp, 30));
	CHECK_EQ(weft_wait(p.client.channel->raw, &c, 1, -1), 1);
	set_aside(p.client.channel, &c, 1);
	EXPECT(p.client, WEFT_OP_SEND, 0, -ETIMEDOUT);
	EXPECT_CLOSED(p.client, -ETIMEDOUT);
	EXPECT_CLOSED(p.server, -ECONNRESET);
}

static uint64_t thread_cpu_ms(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return (uint64_t)used.tv_sec * 1000 + (uint64_t)used.tv_nsec / NS_PER_MS;
}

TEST(waiting_in_vain_times_out_without_spinning)
{
	const uint32_t wait_ms = scaled_ms(100);
	struct pair p = pair_open();
	struct weft_completion c;
	uint64_t start_ns = now_ns();
	uint64_t start_cpu_ms = thread_cpu_ms();

	CHECK_EQ(weft_wait(p.client.channel->raw, &c, 1, 0), 0);
	CHECK_EQ(weft_wait(p.client.channel->raw, &c, 1, (int)wait_ms), 0);
	CHECK_GE(ms_since(start_ns), wait_ms - 1);
	CHECK_LE(thread_cpu_ms() - start_cpu_ms, wait_ms / 2);
}

static void do_nothing(int signal_number)
{
	(void)signal_number;
}

/* Weft's own threads must not take it. It repeats, as it may come while the waiter is awake. */
TEST(a_signal_to_the_process_interrupts_a_wait)
{
	const struct itimerval often = {.it_value.tv_usec = 10000, .it_interval.tv_usec = 10000};
	struct channel *channel = CHANNEL(&client);
	struct weft_completion c;

	CHECK_EQ(sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL), 0);
	CHECK_EQ(setitimer(ITIMER_REAL, &often, NULL), 0);
	int result = weft_wait(channel->raw, &c, 1, (int)scaled_ms(10000));

	setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
	CHECK_EQ(result, -EINTR);
}

static void unprotect(int signal_number, siginfo_t *info, void *context)
{
	(void)signal_number;
	(void)context;
	mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE);
}

/* As crash reporters need, and programs that track writes by protecting pages. */
TEST(a_fault_in_one_of_wefts_threads_reaches_the_applications_handler)
{
	const struct sigaction handler = {.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO};
	struct pair p = pair_open();
	struct region *region = region_at(&server, pages(8), 8, ALL_RIGHTS);
	struct sigaction before;

	CHECK_EQ(mprotect(region->bytes, 8, PROT_READ), 0);
	CHECK_EQ(sigaction(SIGSEGV, &handler, &before), 0);
	p.server.channel->paused = true;
	RUN(p.client, WRITE("written", 8, region->key, 0));
	p.server.channel->paused = false;
	sigaction(SIGSEGV, &before, NULL);
	CHECK_BYTES(region->bytes, "written", 8);
}

static struct channel *ring_channel(struct host *host, uint32_t engine)
{
	if (setup.mode != WEFT_MODE_RING)
		skip("only for ring mode");
	return CHANNEL(host, .engine = engine);
}

enum {
	SHARING_THREADS = 4,
	COUNTS = 500
};

/** Its worker's. */
struct counter {
	struct end end;
	uint64_t key;
	uint64_t seen[COUNTS];
};

static void count_up(void *argument)
{
	struct counter *counter = argument;

	for (uint64_t i = 0; i < COUNTS; i++)
		POST(counter->end, FETCH_ADD(&counter->seen[i], 1, counter->key, 0), .id = i);
	for (uint64_t i = 0; i < COUNTS; i++) {
		EXPECT(counter->end, WEFT_OP_ATOMIC, i, 0);
		CHECK_EQ(counter->seen[i], i);
	}
}

TEST(one_engine_serves_the_ring_channels_of_many_threads)
{
	struct channel *to = ring_channel(&server, 0);
	struct counter *counters = zeroed(SHARING_THREADS * sizeof(*counters));

	for (size_t i = 0; i < SHARING_THREADS; i++) {
		counters[i].end = join(ring_channel(&client, 0), to).client;
		counters[i].key = region_at(&server, zeroed(8), 8, ALL_RIGHTS)->key;
	}
	for (size_t i = 0; i < SHARING_THREADS; i++)
		worker_start(count_up, &counters[i], counters[i].end.channel);
	/* Channels come and go beside them. */
	for (int i = 0; i < 5; i++)
		channel_close(ring_channel(&client, 0));
	workers_await(SHARING_THREADS);
}

static void query_without_pause(void *argument)
{
	const struct end *end = argument;

	while (worker_continues())
		CHECK_NE(qp_info(*end).packet_bytes, 0);
}

TEST(control_calls_without_pause_do_not_stop_an_engine)
{
	struct channel *to = ring_channel(&server, 0);
	struct pair *queried = blank(sizeof(*queried));

	*queried = join(ring_channel(&client, 0), to);
	struct pair p = join(ring_channel(&client, 0), to);

	worker_start(query_without_pause, &queried->client, queried->client.channel);
	CHECK_TRANSFERS(p, 256 * KIB);
	workers_join();
}

TEST(the_application_may_run_the_engines)
{
	client.attr.flags = server.attr.flags = WEFT_CONTEXT_APP_POLLS_ENGINES;
	struct pair p = join(ring_channel(&client, 0), ring_channel(&server, 0));
	struct region *region = region_open(8);

	CHECK_WORKS(p);
	POST(p.client, WRITE("written", 8, region->key, 0));
	AWAIT(weft_engine_poll(client.ctx, 0) >= 0 && peek(region->bytes) != BLANK);
	EXPECT(p.client, WEFT_OP_WRITE, 0, 0);
	CHECK_BYTES(region->bytes, "written", 8);
	CHECK_EQ(weft_engine_poll(client.ctx, 1), -EINVAL);
}

static int threads_only_on(int cpu)
{
	DIR *tasks = opendir("/proc/self/task");
	const struct dirent *task;
	cpu_set_t cpus;
	int count = 0;

	CHECK(tasks != NULL);
	while ((task = readdir(tasks)) != NULL)
		count += task->d_name[0] != '.' &&
			 sched_getaffinity((pid_t)strtol(task->d_name, NULL, 10), sizeof(cpus),
					   &cpus) == 0 &&
			 CPU_COUNT(&cpus) == 1 && CPU_ISSET(cpu, &cpus);
	closedir(tasks);
	return count;
}

TEST(an_engine_thread_runs_on_the_cpu_that_was_asked_for)
{
	int cpu = CPU_SETSIZE - 1;
	cpu_set_t allowed;
	char text[16];

	CHECK_EQ(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
	while (!CPU_ISSET(cpu, &allowed))
		cpu--;
	/* The list's order counts, not the CPUs'. */
	snprintf(text, sizeof(text), "%d,0", cpu);
	server.attr.engine_cpus = text;
	struct channel *from = ring_channel(&client, 0);
	int before = threads_only_on(cpu);

	CHECK_WORKS(join(from, ring_channel(&server, 0)));
	CHECK_GE(threads_only_on(cpu), before + 1);
}

TEST(the_counters_follow_the_traffic)
{
	const size_t bytes = MIB;
	struct pair p = pair_open();
	struct region *region = region_open(bytes);
	struct weft_stats sender = host_stats(&client);
	struct weft_stats receiver = host_stats(&server);

	CHECK_EQ(sender.qps, 1);
	CHECK_GE(sender.peers, 1);
	RUN(p.client, WRITE(noise(bytes), bytes, region->key, 0));
	const uint64_t saved_bytes = host_stats(&client).tx_saved_bytes - sender.tx_saved_bytes;
	const uint64_t sent_bytes = bytes - saved_bytes;

	CHECK_EQ(saved_bytes != 0, setup.compresses);
	CHECK_LE(saved_bytes, bytes / 2);
	CHECK_GE(host_stats(&client).tx_bytes - sender.tx_bytes, sent_bytes);
	CHECK_GE(host_stats(&server).rx_bytes - receiver.rx_bytes, sent_bytes);
	CHECK_GE(host_stats(&client).tx_packets - sender.tx_packets,
		 sent_bytes / client.info.packet_bytes);
	CHECK_GE(host_stats(&server).rx_packets - receiver.rx_packets,
		 sent_bytes / client.info.packet_bytes);
	if (setup.lossy) {
		CHECK_GE(host_stats(&client).retransmits, sender.retransmits + 1);
		CHECK_GE(host_stats(&server).drops_duplicate, 1);
	}
}
