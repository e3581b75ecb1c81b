/* SPDX-License-Identifier: BSD-3-Clause */

/* Verified transfers through what on_veth puts between the hosts. */
#include "common/harness.h"

TEST(loss_damage_and_doubling_made_outside_the_process)
{
	CHECK_TRANSFERS(pair_open(), 4 * MIB);
	for (int i = 0; i < 2; i++) {
		struct weft_stats stats = host_stats(i == 0 ? &client : &server);

		CHECK_GE(stats.retransmits, 1);
		CHECK_GE(stats.drops_damaged, 1);
		CHECK_GE(stats.drops_duplicate, 1);
	}
}

/* One of its links has an MTU of 1400, which neither host is told. */
TEST(a_router_between_two_subnets)
{
	struct pair p = pair_open();

	CHECK_TRANSFERS(p, 4 * MIB);
	CHECK_GE(client.info.packet_bytes, 1400);
	CHECK_LE(qp_info(p.client).packet_bytes, 1400 - 28);
	CHECK(strcmp(qp_info(p.server).peer, client.info.address) == 0);
}
