/* SPDX-License-Identifier: BSD-3-Clause */

/* What compression saves and costs, on a simulated link of 1 Gb/s. */
#include "stage.h"
#include "wire/record.h"

static uint32_t packs;

static uint32_t count_and_pack(const uint8_t *plain, uint32_t *plain_bytes, uint8_t *block,
			       uint32_t room_bytes)
{
	packs++;
	return wf_lz4.pack(plain, plain_bytes, block, room_bytes);
}

static void open_slow_link(const struct wf_codec *codec)
{
	struct sim_host_spec spec = keyed_spec();

	spec.uplink.bits_per_second = SIM_GBPS;
	spec.node.codec = codec;
	spec.node.compresses = true;
	stage_open(&spec);
	connect_actors();
	run_for(WF_MS);
}

static void run_request(enum weft_op op, uint32_t offset, uint32_t bytes)
{
	const struct weft_request request = {
		.qp = client.qp,
		.op = (uint8_t)op,
		.buffer = client.memory + offset,
		.length_bytes = bytes,
		.key = server.key,
		.remote_addr = offset,
	};

	CHECK_EQ(sim_post(&client.channel, &request, 1), 1);
	expect(&client, op, 0);
}

/* In virtual time, where computing is free. */
static uint64_t time_request(enum weft_op op)
{
	const uint64_t start_ns = network.agenda.now_ns;

	run_request(op, 0, STAGE_MEMORY_BYTES);
	CHECK_BYTES(server.memory, client.memory, STAGE_MEMORY_BYTES);
	return network.agenda.now_ns - start_ns;
}

TEST(zeros_cross_at_twenty_times_the_links_rate)
{
	const uint64_t plain_ns = 8 * (uint64_t)STAGE_MEMORY_BYTES;

	open_slow_link(&wf_lz4);
	memset(server.memory, 0, STAGE_MEMORY_BYTES);
	CHECK_LE(time_request(WEFT_OP_READ), plain_ns / 20);
	memset(server.memory, 1, STAGE_MEMORY_BYTES);
	CHECK_LE(time_request(WEFT_OP_WRITE), plain_ns / 20);
	CHECK_GE(STAT(client, tx_saved_bytes), STAGE_MEMORY_BYTES / 20 * 19);
	CHECK_GE(STAT(server, tx_saved_bytes), STAGE_MEMORY_BYTES / 20 * 19);
}

TEST(noise_is_tried_rarely_and_zeros_after_it_are_found)
{
	const struct wf_codec counting = {count_and_pack, wf_lz4.expand};

	open_slow_link(&counting);
	client.host->engines[0]->node.compresses = false;
	time_request(WEFT_OP_WRITE);
	const uint64_t plain_ns = time_request(WEFT_OP_WRITE);

	client.host->engines[0]->node.compresses = true;
	packs = 0;
	for (int i = 0; i < 4; i++)
		CHECK_LE(time_request(WEFT_OP_WRITE), plain_ns + plain_ns / 100);
	CHECK_GE(packs, 1);
	CHECK_LE(packs, 16);
	CHECK_EQ(STAT(client, tx_saved_bytes), 0);

	memset(client.memory, 0, STAGE_MEMORY_BYTES);
	time_request(WEFT_OP_WRITE);
	time_request(WEFT_OP_WRITE);
	CHECK_LE(time_request(WEFT_OP_WRITE), plain_ns / 20);
}

static void check_zeros_are_packed_from_the_start(void)
{
	const uint64_t saved_bytes = STAT(client, tx_saved_bytes);

	memset(client.memory, 0, 4096);
	run_request(WEFT_OP_WRITE, 0, 4096);
	CHECK_GE(STAT(client, tx_saved_bytes), saved_bytes + 4000);
}

TEST(one_qps_noise_does_not_hold_back_the_next_qp)
{
	open_slow_link(&wf_lz4);
	time_request(WEFT_OP_WRITE);
	connect_actors();
	check_zeros_are_packed_from_the_start();

	/* Nor one that has its id. */
	time_request(WEFT_OP_WRITE);
	CHECK_EQ(SIM_CONTROL(&client.channel, wf_close, client.qp, WF_SECOND), 0);
	expect(&client, WEFT_EVENT_CLOSED, 0);
	expect(&server, WEFT_EVENT_CLOSED, 0);
	run_for(WF_MS);
	connect_actors();
	check_zeros_are_packed_from_the_start();
}

/* Were there a shared block or dictionary, the later copies would shrink. */
TEST(the_same_noise_in_several_requests_saves_nothing)
{
	struct weft_request requests[32];

	open_slow_link(&wf_lz4);
	const weft_qp first = client.qp;

	connect_actors();
	for (size_t i = 0; i < COUNT_OF(requests); i++)
		requests[i] = (struct weft_request){
			.qp = i % 2 == 0 ? first : client.qp,
			.op = WEFT_OP_WRITE,
			.source = client.memory,
			.length_bytes = 600,
			.key = server.key,
		};
	const uint64_t sent_bytes = STAT(client, tx_bytes);

	CHECK_EQ(sim_post(&client.channel, requests, COUNT_OF(requests)), COUNT_OF(requests));
	for (size_t i = 0; i < COUNT_OF(requests); i++)
		expect(&client, WEFT_OP_WRITE, 0);
	CHECK_GE(STAT(client, tx_bytes) - sent_bytes, 600 * COUNT_OF(requests));
	CHECK_EQ(STAT(client, tx_saved_bytes), 0);
}

TEST(every_length_and_alignment_survives)
{
	open_slow_link(&wf_lz4);
	for (uint32_t i = 0; i < STAGE_MEMORY_BYTES; i++)
		if (i % 96 >= 24)
			client.memory[i] = 0;
	for (uint32_t bytes = 500; bytes < 70000; bytes += 1 + bytes / 16) {
		const uint32_t offset = 1 + bytes % 8;

		memset(server.memory, 0xee, bytes + 16);
		run_request(WEFT_OP_WRITE, offset, bytes);
		CHECK_BYTES(server.memory + offset, client.memory + offset, bytes);
		CHECK(server.memory[offset - 1] == 0xee && server.memory[offset + bytes] == 0xee);
		memset(client.memory + offset, 0xdd, bytes);
		run_request(WEFT_OP_READ, offset, bytes);
		CHECK_BYTES(client.memory + offset, server.memory + offset, bytes);
	}
	CHECK_GE(STAT(client, tx_saved_bytes), 100000);
	CHECK_GE(STAT(server, tx_saved_bytes), 100000);
}

static uint32_t claimed_bytes;

/* A peer's encoder that packs more than it says. */
static uint32_t pack_too_much(const uint8_t *plain, uint32_t *plain_bytes, uint8_t *block,
			      uint32_t room_bytes)
{
	uint32_t bytes = claimed_bytes;

	(void)plain;
	*plain_bytes = WF_MIN(*plain_bytes, bytes);
	return wf_lz4.pack(client.memory, &bytes, block, room_bytes);
}

static void check_breaks_protocol(uint32_t write_bytes, uint32_t block_bytes)
{
	static struct wf_codec lying;
	static uint8_t before[STAGE_MEMORY_BYTES];

	lying = (struct wf_codec){pack_too_much, wf_lz4.expand};
	claimed_bytes = block_bytes;
	open_slow_link(&lying);
	memset(client.memory, 0, STAGE_MEMORY_BYTES);
	memset(server.memory, 0xee, STAGE_MEMORY_BYTES);
	memset(before, 0xee, STAGE_MEMORY_BYTES);
	post_write(write_bytes);
	expect(&server, WEFT_EVENT_CLOSED, -EPROTO);
	CHECK_BYTES(server.memory, before, STAGE_MEMORY_BYTES);
}

TEST(a_block_that_expands_past_the_limit_lands_nothing)
{
	check_breaks_protocol(STAGE_MEMORY_BYTES, WF_MAX_BLOCK_BYTES + 1);
}

TEST(a_block_that_expands_past_its_request_lands_nothing)
{
	check_breaks_protocol(4000, 4001);
}
