/* SPDX-License-Identifier: BSD-3-Clause */

/* Peers that are killed, stopped and started again, as real processes on default settings. */
#include <signal.h>
#include <sys/mman.h>

#include "peer.h"

enum {
	DEFAULT_TIMEOUT_MS = 5000,
	WARM_UP_RESTARTS = 5
};

/* The last test's peer may still have this test's address. */
static void leave_to_a_peer(struct host *host)
{
	peer_kill();
	host->elsewhere = true;
}

/* A transfer that is well begun, and far from its end. */
static void await_packets(struct host *host, uint64_t count)
{
	struct weft_stats before = host_stats(host);

	AWAIT(host_stats(host).rx_packets + host_stats(host).tx_packets >=
	      before.rx_packets + before.tx_packets + count);
}

static void expect_failure(struct end end, uint64_t id, int status, const char *peer)
{
	struct weft_completion c = NEXT(end, REQUESTS);
	char text[256];

	CHECK_EQ(c.id, id);
	CHECK_EQ(c.status, status);
	CHECK_CONTAINS(weft_describe(end.channel->host->ctx, &c, text, sizeof(text)), peer);
}

/* Starting DPDK takes a third of a second, which a run of the tests can't spend 200 times. */
static int restarts(void)
{
	return setup.loopback ? 100 : 12;
}

/* On a loaded machine, a restart can take so long that the timeout comes first. */
static int expect_orphan_closed(struct end orphan, uint64_t down_ms)
{
	int status = NEXT(orphan, EVENTS).status;

	if (status != -ETIMEDOUT || down_ms < scaled_ms(DEFAULT_TIMEOUT_MS / 2))
		CHECK_EQ(status, -ECONNRESET);
	return status;
}

TEST(a_server_is_killed_and_restarted_over_and_over_under_traffic)
{
	leave_to_a_peer(&server);
	struct channel *channel = CHANNEL(&client);
	struct pair bystander = join(channel, channel);
	const void *data = untouched(PEER_REGION_BYTES);
	uint64_t *old = blank(8);
	struct footprint warm = {0};
	uint64_t key;

	peer_start(PEER_SERVES);
	struct end end = connect_for_key(channel, server.info.address, &key);

	for (int restart = 0; restart < restarts(); restart++) {
		struct end orphan = end;

		/* No receive is posted, so the send outlasts the peer even if the write doesn't. */
		POST(orphan, WRITE(data, PEER_REGION_BYTES, key, 0), .flags = WEFT_QUIET, .id = 1);
		POST(orphan, SEND(data, 8), .id = 2);
		await_packets(&client, 1 + (uint64_t)restart);
		uint64_t killed_ns = now_ns();

		peer_start(PEER_SERVES);
		uint64_t down_ms = ms_since(killed_ns);

		end = connect_for_key(channel, server.info.address, &key);
		RUN(end, FETCH_ADD(old, 1, key, 0));
		CHECK_LE(ms_since(killed_ns) - down_ms, scaled_ms(DEFAULT_TIMEOUT_MS / 2));
		CHECK_EQ(*old, 0);
		int status = expect_orphan_closed(orphan, down_ms);

		expect_failure(orphan, 1, status, server.info.address);
		expect_failure(orphan, 2, status, server.info.address);
		if (restart == WARM_UP_RESTARTS)
			warm = footprint();
	}
	CHECK_FLAT(warm);
	AWAIT(host_stats(&client).qps == 3 && host_stats(&client).peers == 2);
	CHECK_WORKS(bystander);
}

static struct end accept_with_key(struct channel *listener, const struct region *region)
{
	struct end end = await_request(listener);

	CHECK_OK(weft_accept(
		listener->raw, end.qp,
		QP_ATTR(.private_data = &region->key, .private_bytes = sizeof(region->key))));
	return end;
}

static struct region *serve(struct channel *listener)
{
	CHECK_OK(weft_listen(listener->raw));
	return region_at(&server, untouched(PEER_REGION_BYTES), PEER_REGION_BYTES, ALL_RIGHTS);
}

TEST(a_client_is_killed_and_restarted_over_and_over_under_traffic)
{
	leave_to_a_peer(&client);
	struct channel *listener = CHANNEL(&server);
	struct region *region = serve(listener);
	struct footprint warm = {0};

	/* How far the transfers get must not count as growth. */
	memset(region->bytes, BLANK, PEER_REGION_BYTES);
	peer_start(PEER_WRITES);
	struct end end = accept_with_key(listener, region);

	for (int restart = 0; restart < restarts(); restart++) {
		struct end orphan = end;

		await_packets(&server, 10 + (uint64_t)restart);
		uint64_t killed_ns = now_ns();

		peer_start(restart % 2 == 0 ? PEER_READS : PEER_WRITES);
		uint64_t down_ms = ms_since(killed_ns);

		end = accept_with_key(listener, region);
		expect_orphan_closed(orphan, down_ms);
		if (restart == WARM_UP_RESTARTS)
			warm = footprint();
	}
	CHECK_FLAT(warm);
	AWAIT(host_stats(&server).qps == 1 && host_stats(&server).peers == 1);
	peer_signal(SIGTERM);
	host_close(&server);
}

static void check_server_recovers(enum peer_role role)
{
	leave_to_a_peer(&client);
	server.attr.timeout_ms = scaled_ms(1000);
	struct channel *listener = CHANNEL(&server);
	struct region *region = serve(listener);

	peer_start(role);
	struct end end = accept_with_key(listener, region);

	await_packets(&server, 200);
	peer_kill();
	int status = NEXT(end, EVENTS).status;

	/* A kernel says that the port has closed; behind a DPDK port there is only silence. */
	CHECK(status == -ECONNRESET || status == -ETIMEDOUT);
	AWAIT(host_stats(&server).qps == 0 && host_stats(&server).peers == 0);
	CHECK_EQ(host_stats(&server).peer_deaths, 1);
	region_close(region);
	CHECK_EQ(mprotect(region->bytes, PEER_REGION_BYTES, PROT_NONE), 0);
	CHECK_WORKS(join(listener, listener));
}

TEST(a_client_is_killed_in_the_middle_of_a_large_write)
{
	check_server_recovers(PEER_WRITES);
}

TEST(a_client_is_killed_in_the_middle_of_a_large_read)
{
	check_server_recovers(PEER_READS);
}

static uint64_t fill_with_writes(struct end end, uint64_t key)
{
	uint64_t count = 0;

	while (TRY_POST(end, WRITE("written", 8, key, 0), .id = count) == 1)
		count++;
	return count;
}

TEST(a_peer_is_stopped_for_1_s_and_then_for_good)
{
	leave_to_a_peer(&server);
	struct channel *channel = CHANNEL(&client);
	uint64_t key;

	peer_start(PEER_SERVES);
	struct end end = connect_for_key(channel, server.info.address, &key);

	peer_signal(SIGSTOP);
	uint64_t count = fill_with_writes(end, key);

	pump_for_ms(1000);
	EXPECT_NOTHING(end);
	peer_signal(SIGCONT);
	for (uint64_t id = 0; id < count; id++)
		EXPECT(end, WEFT_OP_WRITE, id, 0);

	peer_signal(SIGSTOP);
	uint64_t start_ns = now_ns();

	CHECK_EQ(fill_with_writes(end, key), count);
	pump_for_ms(scaled_ms(DEFAULT_TIMEOUT_MS * 8 / 10));
	for (uint64_t id = 0; id < count; id++)
		expect_failure(end, id, -ETIMEDOUT, server.info.address);
	EXPECT_CLOSED(end, -ETIMEDOUT);
	CHECK_LE(ms_since(start_ns), scaled_ms(DEFAULT_TIMEOUT_MS + 1000));

	/* A program that goes on posting gets endings, never "try again". */
	CHECK_EQ(TRY_POST(end, WRITE("written", 8, key, 0)), 1);
	EXPECT(end, WEFT_OP_WRITE, 0, -ENOTCONN);
}

static void post_work(struct end end, uint64_t key, uint8_t *buffer)
{
	POST(end, WRITE(buffer, MIB, key, 0), .id = 1);
	POST(end, READ(buffer + MIB, MIB, key, 0), .id = 2);
	POST(end, RECV(buffer + MIB, MIB), .id = 3);
}

static void expect_work_cancelled(struct end end)
{
	EXPECT(end, WEFT_OP_WRITE, 1, -ECANCELED);
	EXPECT(end, WEFT_OP_READ, 2, -ECANCELED);
	EXPECT(end, WEFT_OP_RECV, 3, -ECANCELED);
}

/* A stopped peer is the worst kind of dead: not even its kernel answers. */
TEST(a_qp_a_channel_and_a_context_close_promptly_with_work_in_flight_to_a_dead_peer)
{
	leave_to_a_peer(&server);
	client.attr.engines = 3;
	uint8_t *buffers[3];
	struct end ends[3];
	uint64_t key;

	host_context(&client);
	peer_start(PEER_SERVES);
	for (uint32_t i = 0; i < 3; i++)
		ends[i] = connect_for_key(CHANNEL(&client, .engine = i), server.info.address, &key);
	struct end sibling = connect_for_key(ends[0].channel, server.info.address, &key);

	peer_signal(SIGSTOP);
	post_work(sibling, key, pages(2 * MIB));
	for (size_t i = 0; i < 3; i++)
		post_work(ends[i], key, buffers[i] = pages(2 * MIB));
	EXPECT_NOTHING(sibling);
	uint64_t start_ns = now_ns();

	CHECK_OK(weft_close(ends[0].channel->raw, ends[0].qp, 0));
	expect_work_cancelled(ends[0]);
	CHECK_EQ(mprotect(buffers[0], 2 * MIB, PROT_NONE), 0);
	weft_channel_abort(sibling.channel->raw);
	expect_work_cancelled(sibling);

	channel_close(ends[1].channel);
	CHECK_EQ(mprotect(buffers[1], 2 * MIB, PROT_NONE), 0);
	EXPECT_NOTHING(ends[2]);
	host_close(&client);
	CHECK_LE(ms_since(start_ns), scaled_ms(500 + 2000));
}
