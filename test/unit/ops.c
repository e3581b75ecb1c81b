/* SPDX-License-Identifier: BSD-3-Clause */

/* Requests, refusals and closing, a record at a time. */
#include "unit.h"

static void post_send(weft_qp qp, uint64_t id)
{
	post((struct weft_request){
		.op = WEFT_OP_SEND, .id = id, .qp = qp, .source = "x", .length_bytes = 1});
}

/* A REFUSE or a CLOSE, after this many of the node's requests. */
static void peer_stops(unsigned type, weft_qp qp, unsigned executed, enum wf_cause cause)
{
	uint8_t number[2];

	wf_store16(number, (uint16_t)(WF_FIRST_REQUEST + executed));
	peer_record(type, qp, cause << WF_RECORD_DETAIL_SHIFT, number, sizeof(number));
}

static bool ends(uint64_t id, int status)
{
	const struct weft_completion ending = completion();

	return ending.id == id && ending.status == status && !(ending.flags & WEFT_MAYBE_EXECUTED);
}

static void a_send_without_a_receive_is_refused_then_resumed(void)
{
	static char message;
	const weft_qp qp = accept_qp();

	peer_record(WF_RECORD_SEND, qp, 0, (const uint8_t *)"a", 1);
	capture(0);
	CU_ASSERT(sent_record(0).type == WF_RECORD_REFUSE && sent_record(0).qp_id == PEER_QP_ID);
	CU_ASSERT(wf_load16(sent_record(0).body) == WF_FIRST_REQUEST);
	post((struct weft_request){
		.op = WEFT_OP_RECV, .qp = qp, .buffer = &message, .length_bytes = 1});
	capture(0);
	CU_ASSERT(sent_record(0).type == WF_RECORD_RESUME);
	peer_record(WF_RECORD_SEND, qp, 0, (const uint8_t *)"b", 1);
	CU_ASSERT(no_completion());
	peer_record(WF_RECORD_SEND, qp, WF_RECORD_RESTART, (const uint8_t *)"a", 1);
	CU_ASSERT(ends(0, 0) && message == 'a');
}

static void a_shared_receive_posted_while_a_pull_is_owed_resumes_the_qp(void)
{
	static char message;
	static const uint8_t announcement[16] = {1}; /* One byte, with cookie 0 and tag 0. */
	struct weft_qp_attr attr = {0};

	CU_ASSERT_FATAL(
		wf_shared_open(&rig.node, &rig.channel.client, NULL, &attr.shared_receives) == 0);

	const weft_qp qp = accept_qp_with(&attr);
	struct weft_request receive = {
		.op = WEFT_OP_RECV_TAGGED,
		.qp = attr.shared_receives,
		.buffer = &message,
		.length_bytes = 1,
	};

	peer_record(WF_RECORD_SEND, qp, WF_RECORD_TAGGED | WF_RECORD_ANNOUNCE, announcement,
		    sizeof(announcement));
	peer_record(WF_RECORD_SEND, qp, 0, (const uint8_t *)"a", 1);
	capture(0);
	CU_ASSERT(sent_record(0).type == WF_RECORD_REFUSE);
	post(receive);
	receive.op = WEFT_OP_RECV;
	post(receive);
	capture(0);

	struct wf_record record = sent_record(0);

	CU_ASSERT(record.type == WF_RECORD_PULL);
	CU_ASSERT(wf_record_decode(record.body + record.body_bytes,
				   rig.sent[0].bytes + rig.sent[0].length_bytes, &record) &&
		  record.type == WF_RECORD_RESUME);
}

static void an_acknowledgement_waits_for_the_refusals_before_it(void)
{
	const weft_qp qp = accept_qp();

	for (uint64_t id = 1; id <= 3; id++)
		post_send(qp, id);
	capture(0);
	rig.peer.header.refusals++;
	peer_acknowledges();
	CU_ASSERT(no_completion());
	rig.peer.header.refusals--;
	peer_stops(WF_RECORD_REFUSE, qp, 1, WF_CAUSE_TOO_LONG);
	CU_ASSERT(ends(1, 0) && ends(2, -EMSGSIZE) && ends(3, -ECANCELED));

	CU_ASSERT(wf_resume(&rig.node, &rig.channel.client, qp) == 0);
	post_send(qp, 4);
	capture(0);
	CU_ASSERT(sent_record(0).flags == WF_RECORD_RESTART);
}

static void a_close_says_which_requests_were_executed(void)
{
	const weft_qp qp = accept_qp();

	post_send(qp, 1);
	post_send(qp, 2);
	capture(0);
	peer_stops(WF_RECORD_CLOSE, qp, 1, WF_CAUSE_PEER_ABORTED);
	CU_ASSERT(ends(1, 0) && ends(2, -ECONNRESET) && completion().op == WEFT_EVENT_CLOSED);
	capture(0);
	CU_ASSERT(sent_record(0).type == WF_RECORD_CLOSE && STAT(qps) == 0);
}

static void a_request_that_promises_more_waits_for_the_next_poll(void)
{
	struct weft_request request = {
		.op = WEFT_OP_SEND, .qp = accept_qp(), .source = "x", .length_bytes = 1};

	for (int more = 0; more <= 1; more++) {
		request.flags = more ? WEFT_MORE : 0;
		post(request);
		rig.sent_count = 0;
		rig_transmit(&rig, 0);
		CU_ASSERT_EQUAL(rig.sent_count, !more);
		rig_run(&rig, 0);
		CU_ASSERT_EQUAL(rig.sent_count, 1);
		peer_acknowledges();
	}
}

static void a_word_that_records_cut_in_two_lands_whole(void)
{
	static uint64_t words[2];
	const weft_qp qp = accept_qp();
	uint8_t body[WF_TARGET_BYTES + 8 + 11];

	memset(body, 0xff, sizeof(body));
	wf_store64(body, register_memory(words, sizeof(words), WEFT_ACCESS_WRITE));
	wf_store64(body + 8, 0);
	wf_store64(body + 16, sizeof(words));
	peer_record(WF_RECORD_WRITE, qp, WF_RECORD_LONG, body, sizeof(body));
	CU_ASSERT(words[0] == UINT64_MAX && words[1] == 0);
	peer_record(WF_RECORD_MORE, qp, 0, body + 24, 5);
	CU_ASSERT(words[1] == UINT64_MAX);
}

static void records_that_make_no_sense_end_the_flow(void)
{
	static const struct {
		uint8_t type;
		uint8_t body_bytes;
		uint8_t other_qp;
	} cases[] = {
		{WF_RECORD_SEND, 1, 1},          {WF_RECORD_WRITE, 15, 0}, {WF_RECORD_READ, 19, 0},
		{WF_RECORD_ATOMIC, 16, 0},       {WF_RECORD_MORE, 1, 0},   {WF_RECORD_RESULT, 1, 0},
		{WF_RECORD_RESULT_FAILED, 0, 0}, {WF_RECORD_ACCEPT, 4, 0}, {WF_RECORD_REJECT, 4, 0},
		{WF_RECORD_REFUSE, 2, 0},        {WF_RECORD_CLOSE, 3, 0},  {0xff, 0, 0},
	};
	static const uint8_t zeros[UINT8_MAX];

	for (size_t i = 0; i < WF_COUNT_OF(cases); i++) {
		peer_record(cases[i].type, accept_qp() + cases[i].other_qp, 0, zeros,
			    cases[i].body_bytes);
		CU_ASSERT(completion().status == -EPROTO && STAT(peers) == 0);
		rig_join(&rig);
	}
}

static void a_flood_of_connects_ends_its_flow_while_slots_remain_for_others(void)
{
	const struct wf_pool *slots = &rig.node.qp_pool;

	/* With no transmission in between, every refusal stays owed. */
	for (uint32_t id = 1; id <= slots->capacity && STAT(peer_deaths) == 0; id++)
		rig_record(&rig, WF_RECORD_OPEN, id, 0, NULL, 0);
	CU_ASSERT(STAT(peer_deaths) == 1);
	CU_ASSERT(slots->touched < slots->capacity * 2 / 3);
}

CU_TestInfo ops_tests[] = {
	TEST(a_send_without_a_receive_is_refused_then_resumed),
	TEST(a_shared_receive_posted_while_a_pull_is_owed_resumes_the_qp),
	TEST(an_acknowledgement_waits_for_the_refusals_before_it),
	TEST(a_close_says_which_requests_were_executed),
	TEST(a_request_that_promises_more_waits_for_the_next_poll),
	TEST(a_word_that_records_cut_in_two_lands_whole),
	TEST(records_that_make_no_sense_end_the_flow),
	TEST(a_flood_of_connects_ends_its_flow_while_slots_remain_for_others),
	CU_TEST_INFO_NULL,
};
