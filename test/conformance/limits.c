/* SPDX-License-Identifier: BSD-3-Clause */

/* Each limit of a context refuses promptly, says which it is, and gives way once there is room. */
#include "common/harness.h"

static void check_connect_hits(struct channel *from, const char *address, const char *limit)
{
	weft_qp qp;

	CHECK_ERROR(try_connect(from, address, NULL, &qp), -ENOSPC);
	CHECK_CONTAINS(weft_last_error(), limit);
}

TEST(max_qps_at_the_client)
{
	client.attr.max_qps = 2;
	struct pair p = pair_open();
	struct pair second = pair_beside(p);
	weft_qp queue;

	check_connect_hits(p.client.channel, server.info.address, "max_qps");
	CHECK_ERROR(weft_shared_receives_open(p.client.channel->raw, NULL, &queue), -ENOSPC);
	pair_abort(second);
	AWAIT(host_stats(&client).qps == 1);
	CHECK_WORKS(pair_beside(p));
}

TEST(max_qps_at_the_server)
{
	server.attr.max_qps = 4;
	struct pair p = pair_open();
	struct pair second = pair_beside(p);

	CHECK_OK(weft_listen(p.server.channel->raw));
	CHECK_CONNECT_FAILS(p.client.channel, server.info.address, -ENOSPC, "max_qps");
	pair_abort(second);
	AWAIT(host_stats(&server).qps == 1);
	CHECK_WORKS(pair_beside(p));
}

TEST(max_peers_at_the_client)
{
	client.attr.max_peers = 1;
	struct pair p = pair_open();

	check_connect_hits(p.client.channel, client.info.address, "max_peers");
	CHECK_WORKS(pair_beside(p));
}

TEST(max_peers_at_the_server)
{
	client.attr.engines = 2;
	server.attr.max_peers = 1;
	struct pair p = pair_open();

	CHECK_OK(weft_listen(p.server.channel->raw));
	CHECK_CONNECT_FAILS(CHANNEL(&client, .engine = 1), server.info.address, -ENOSPC,
			    "max_peers");
	CHECK_GE(host_stats(&server).drops_no_room, 1);
	CHECK_WORKS(pair_beside(p));
}

static void check_max_pending(struct host *limited)
{
	limited->attr.max_pending = 4;
	struct channel *from = CHANNEL(&client);
	struct channel *to = CHANNEL(&server);
	struct pair waiting[2];

	CHECK_OK(weft_listen(to->raw));
	for (size_t i = 0; i < 2; i++) {
		waiting[i].client = dial(from, server.info.address, NULL);
		waiting[i].server = await_request(to);
	}
	if (limited == &client)
		check_connect_hits(from, server.info.address, "max_pending");
	else
		CHECK_CONNECT_FAILS(from, server.info.address, -ENOSPC, "max_pending");

	CHECK_OK(weft_accept(to->raw, waiting[0].server.qp, NULL));
	EXPECT(waiting[0].client, WEFT_EVENT_CONNECTED, 0, 0);
	CHECK_WORKS(join(from, to));
}

TEST(max_pending_at_the_client)
{
	check_max_pending(&client);
}

TEST(max_pending_at_the_server)
{
	check_max_pending(&server);
}

/* Each of the client's engines is a peer. Of 8, the first gets 4 and the next 2. */
static void check_shares(const char *limit, bool accepts)
{
	static const unsigned shares[] = {4, 2};

	client.attr.engines = COUNT_OF(shares);
	struct channel *to = CHANNEL(&server);

	CHECK_OK(weft_listen(to->raw));
	for (uint32_t i = 0; i < COUNT_OF(shares); i++) {
		struct channel *from = CHANNEL(&client, .engine = i);

		for (unsigned taken = 0; taken < shares[i]; taken++) {
			const struct end caller = dial(from, server.info.address, NULL);
			const struct end called = await_request(to);

			if (accepts) {
				CHECK_OK(weft_accept(to->raw, called.qp, NULL));
				EXPECT(caller, WEFT_EVENT_CONNECTED, 0, 0);
			}
		}
		CHECK_CONNECT_FAILS(from, server.info.address, -ENOSPC, limit);
	}
}

TEST(a_peer_gets_half_of_the_qps_that_others_leave)
{
	server.attr.max_qps = 8;
	check_shares("max_qps", true);
}

TEST(a_peer_gets_half_of_the_unanswered_connects_that_others_leave)
{
	server.attr.max_pending = 8;
	check_shares("max_pending", false);
}
