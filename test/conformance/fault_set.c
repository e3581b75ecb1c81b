/* SPDX-License-Identifier: BSD-3-Clause */

/* Changing the faults of a running context. */
#include "common/harness.h"

static void check_write(struct pair p)
{
	const size_t bytes = 200 * KIB;
	struct region *region = region_open(bytes);
	const uint8_t *data = noise(bytes);

	RUN(p.client, WRITE(data, bytes, region->key, 0));
	CHECK_BYTES(region->bytes, data, bytes);
}

TEST(faults_change_under_a_live_connection)
{
	client.attr.fault = "loss=0";
	client.attr.flags = WEFT_CONTEXT_FORCE_CRC;
	struct pair p = pair_open();

	CHECK_EQ(host_stats(&server).drops_damaged, 0);
	CHECK_EQ(weft_fault_set(client.ctx, "corrupt=0.3,delay_us=100"), 0);
	check_write(p);
	CHECK_GE(host_stats(&server).drops_damaged, 1);

	CHECK_EQ(weft_fault_set(client.ctx, "loss=1"), 0);
	CHECK_EQ(weft_fault_set(client.ctx, NULL), 0);
	check_write(p);
}

TEST(a_refused_change_of_faults_changes_nothing)
{
	client.attr.fault = "loss=0";
	server.attr.fault = "";
	struct pair p = pair_open();

	CHECK_EQ(weft_fault_set(NULL, ""), -EINVAL);
	CHECK_EQ(weft_fault_set(client.ctx, "loss=1,lose=1"), -EINVAL);
	CHECK_EQ(weft_fault_set(client.ctx, "loss=1,release_us=5"), -EINVAL);
	CHECK_EQ(weft_fault_set(server.ctx, "loss=1"), -ENODEV);
	if (setup.memory_only && setup.key_file == NULL)
		CHECK_EQ(weft_fault_set(client.ctx, "corrupt=1"), -EOPNOTSUPP);
	check_write(p);
}

TEST(a_key_finds_damage_so_corrupt_needs_no_crc)
{
	client.attr.key_file = server.attr.key_file = key_file_of('1');
	client.attr.fault = "loss=0";
	struct pair p = pair_open();

	CHECK_OK(weft_fault_set(client.ctx, "corrupt=0.3"));
	check_write(p);
	CHECK_GE(host_stats(&server).drops_damaged, 1);
}
