/* SPDX-License-Identifier: BSD-3-Clause */

/* The handshake, and one flow's recovery and liveness, a packet at a time. */
#include "unit.h"

static const uint8_t payload[4 * 1100];

static struct wf_header sent_header(uint32_t index)
{
	CU_ASSERT_FATAL(index < rig.sent_count);
	return wf_header_decode(rig.sent[index].bytes);
}

static void connect_qp(void)
{
	weft_qp qp = 0;

	CU_ASSERT(wf_connect(&rig.node, &rig.channel.client, &rig.peer.address,
			     &(struct weft_qp_attr){0}, &qp) == 0);
	rig_run(&rig, 0);
}

/* Post four packets' worth on a new flow. Returns how many leave. */
static uint32_t post_four(void)
{
	rig_join(&rig);
	post((struct weft_request){.op = WEFT_OP_SEND,
				   .qp = accept_qp(),
				   .source = payload,
				   .length_bytes = sizeof(payload)});
	return capture(0);
}

static void send_four(void)
{
	CU_ASSERT_FATAL(post_four() == 4);
}

static void only_a_fresh_cookie_makes_a_flow(void)
{
	rig_offer(&rig, WF_PACKET_JOIN);
	CU_ASSERT(rig.peer.answer.type == WF_PACKET_COOKIE && STAT(peers) == 0);
	rig_run(&rig, 9 * WF_SECOND);
	rig_offer(&rig, WF_PACKET_JOIN);
	CU_ASSERT(rig.peer.answer.type == WF_PACKET_COOKIE && STAT(peers) == 0);
	rig_offer(&rig, WF_PACKET_JOIN);
	CU_ASSERT(rig.peer.answer.type == WF_PACKET_WELCOME && STAT(peers) == 1);
}

static void an_old_join_leaves_a_live_flow_alone(void)
{
	rig_offer(&rig, WF_PACKET_HELLO);

	const struct rig_peer old = rig.peer;

	rig_join(&rig);
	accept_qp();
	rig.peer = old;
	rig_offer(&rig, WF_PACKET_JOIN);
	CU_ASSERT(rig.peer.answer.type == WF_PACKET_COOKIE && no_completion());
	rig_offer(&rig, WF_PACKET_JOIN);
	CU_ASSERT(completion().status == -ECONNRESET);
}

/* Returns how a connect ends that joins a flow just as the peer replaces it; or 1 if it goes on. */
static int connect_as_the_peer_restarts(unsigned other_peers)
{
	for (unsigned i = 0; i <= other_peers; i++) {
		rig.peer.address.port++;
		rig_join(&rig);
	}
	connect_qp();
	rig_join(&rig);

	struct weft_completion ending;

	return wf_channel_collect(&rig.channel, &ending, 1) == 1 ? ending.status : 1;
}

static void a_connect_outlives_a_flow_that_the_peer_had_forgotten(void)
{
	CU_ASSERT(connect_as_the_peer_restarts(0) == 1);
	CU_ASSERT(capture(0) != 0 && STAT(peers) == 1 && STAT(qps) == 1);
}

static void such_a_connect_names_max_peers_if_there_is_no_room_for_a_second_flow(void)
{
	CU_ASSERT(connect_as_the_peer_restarts(RIG_MAX_PEERS - 1) == -ENOSPC);
}

static void versions_must_overlap(void)
{
	rig.peer.offer.min_version = rig.peer.offer.max_version = WF_VERSION + 1;
	rig_offer(&rig, WF_PACKET_HELLO);
	CU_ASSERT(rig.peer.answer.type == WF_PACKET_DECLINE);
	CU_ASSERT(rig.peer.answer.cause == WF_CAUSE_VERSION);
	connect_qp();
	rig_offer(&rig, WF_PACKET_DECLINE);
	CU_ASSERT(completion().status == -EPROTONOSUPPORT);
}

static void a_packet_of_no_flow_draws_a_reset(void)
{
	rig.peer.header = (struct wf_header){.flow_id = 77, .tag = 88};
	rig_send(&rig, WF_PACKET_PING, NULL, 0, 0);
	CU_ASSERT(sent_header(0).type == WF_PACKET_RESET);
	CU_ASSERT(sent_header(0).flow_id == 77 && sent_header(0).tag == 88);
	rig_send(&rig, WF_PACKET_RESET, NULL, 0, 0);
	CU_ASSERT(rig.sent_count == 1 && STAT(drops_stale) == 2);
}

static void packets_beyond_a_gap_are_reported_and_wait(void)
{
	rig_join(&rig);
	rig.peer.header.seq += 2;
	peer_record(WF_RECORD_OPEN, 1, 0, NULL, 0);
	CU_ASSERT(capture(0) == 1 && no_completion());
	CU_ASSERT(sent_header(0).ack == (uint16_t)WF_FIRST_COUNT);
	CU_ASSERT(wf_load64(rig.sent[0].bytes + WF_HEADER_BYTES) == 1 << 2);
	rig.peer.header.seq -= 3;
	for (int i = 0; i < 3; i++)
		rig_send_records(&rig);
	CU_ASSERT(completion().op == WEFT_EVENT_REQUEST && STAT(drops_duplicate) == 1);
}

static void pieces_join_in_any_order(void)
{
	uint8_t last[WF_PIECE_HEADER_BYTES + 8] = {1, 0};
	uint8_t first[WF_PIECE_HEADER_BYTES + WF_PIECE_BYTES] = {0};
	static uint8_t message[WF_PIECE_BYTES];

	rig_join(&rig);

	const weft_qp qp = accept_qp();

	post((struct weft_request){
		.op = WEFT_OP_RECV, .qp = qp, .buffer = message, .length_bytes = sizeof(message)});
	wf_store16(first + 2, WF_PIECE_BYTES + 8);
	wf_store16(last + 2, WF_PIECE_BYTES + 8);
	wf_record_encode(first + 4, WF_RECORD_SEND, id_of(qp), 0, sizeof(message));
	last[sizeof(last) - 1] = 42;
	rig_send(&rig, WF_PACKET_PIECE, last, sizeof(last), 0);
	CU_ASSERT(no_completion());
	rig_send(&rig, WF_PACKET_PIECE, first, sizeof(first), 0);
	CU_ASSERT(completion().length_bytes == sizeof(message) &&
		  message[sizeof(message) - 1] == 42);
}

static void only_the_missing_packet_is_resent(void)
{
	uint8_t bitmap[8];

	send_four();

	const struct wf_header first = sent_header(0);

	rig_run(&rig, 10 * WF_US);
	rig.peer.header.ack = (uint16_t)(first.seq + 1);
	rig.peer.header.echo = sent_header(3).number;
	wf_store64(bitmap, UINT64_C(0xc) << first.seq % 64);
	rig_send(&rig, WF_PACKET_ACK, bitmap, sizeof(bitmap), 0);
	CU_ASSERT(capture(WF_US) == 1 && sent_header(0).seq == (uint16_t)(first.seq + 1));
	CU_ASSERT(sent_header(0).number == first.number + 4 && no_completion());
	peer_acknowledges();
	CU_ASSERT(completion().status == 0);
}

static void a_queue_counted_in_bytes_takes_more_small_packets(void)
{
	rig.peer.offer.queue_packets = 1;
	rig.peer.offer.queue_bytes = 3 * WEFT_MIN_PACKET_BYTES;
	CU_ASSERT(post_four() == 3);
}

static void a_followed_packet_is_acknowledged_only_out_of_order(void)
{
	rig_join(&rig);
	rig_send(&rig, WF_PACKET_DATA | WF_PACKET_FOLLOWED, NULL, 0, 0);
	CU_ASSERT(capture(0) == 0);
	rig.peer.header.seq += 2;
	rig_send(&rig, WF_PACKET_DATA | WF_PACKET_FOLLOWED, NULL, 0, 0);
	CU_ASSERT(capture(0) == 1);
}

static void silence_draws_single_probes_that_back_off(void)
{
	send_four();
	for (int i = 0; i < 1000; i++)
		CU_ASSERT(capture(10 * WF_US) <= 1);
	CU_ASSERT(STAT(tail_probes) >= 5 && STAT(retransmits) <= 10);
}

static void an_acknowledgement_of_unsent_packets_is_dropped(void)
{
	send_four();
	rig_catch_up(&rig);
	rig.peer.header.ack++;
	rig_send(&rig, WF_PACKET_ACK, NULL, 0, 0);
	CU_ASSERT(STAT(drops_malformed) == 1 && no_completion());
}

static void a_peer_that_talks_but_never_acknowledges_is_dead(void)
{
	send_four();
	for (int i = 0; i < 100; i++) {
		rig_send(&rig, WF_PACKET_PING, NULL, 0, 0);
		rig_run(&rig, RIG_TIMEOUT_NS / 100);
	}

	const struct weft_completion failed = completion();

	CU_ASSERT(wf_completion_cause(&failed) == WF_CAUSE_STALLED);
	CU_ASSERT(failed.flags & WEFT_MAYBE_EXECUTED);
}

CU_TestInfo flow_tests[] = {
	TEST(only_a_fresh_cookie_makes_a_flow),
	TEST(an_old_join_leaves_a_live_flow_alone),
	TEST(a_connect_outlives_a_flow_that_the_peer_had_forgotten),
	TEST(such_a_connect_names_max_peers_if_there_is_no_room_for_a_second_flow),
	TEST(versions_must_overlap),
	TEST(a_packet_of_no_flow_draws_a_reset),
	TEST(packets_beyond_a_gap_are_reported_and_wait),
	TEST(pieces_join_in_any_order),
	TEST(only_the_missing_packet_is_resent),
	TEST(a_queue_counted_in_bytes_takes_more_small_packets),
	TEST(a_followed_packet_is_acknowledged_only_out_of_order),
	TEST(silence_draws_single_probes_that_back_off),
	TEST(an_acknowledgement_of_unsent_packets_is_dropped),
	TEST(a_peer_that_talks_but_never_acknowledges_is_dead),
	CU_TEST_INFO_NULL,
};
