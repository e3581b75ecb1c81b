/* SPDX-License-Identifier: BSD-3-Clause */

/* The unit tests' program. */
#include "unit.h"

struct rig rig;

uint32_t id_of(weft_qp qp)
{
	return qp & WF_HANDLE_ID_MASK;
}

uint32_t capture(uint64_t elapsed_ns)
{
	rig.sent_count = 0;
	rig_run(&rig, elapsed_ns);
	return rig.sent_count;
}

struct wf_record sent_record(uint32_t index)
{
	const struct rig_packet *packet = &rig.sent[index];
	struct wf_record record = {0};

	CU_ASSERT_FATAL(index < rig.sent_count);
	CU_ASSERT_FATAL(wf_record_decode(packet->bytes + WF_HEADER_BYTES,
					 packet->bytes + packet->length_bytes, &record));
	return record;
}

void peer_record(unsigned type, weft_qp qp, uint32_t flags, const uint8_t *body, uint32_t bytes)
{
	rig_record(&rig, type, id_of(qp), flags, body, bytes);
	rig_send_records(&rig);
}

void peer_acknowledges(void)
{
	rig_catch_up(&rig);
	rig_send(&rig, WF_PACKET_ACK, NULL, 0, 0);
}

struct weft_completion completion(void)
{
	struct weft_completion next = {0};

	CU_ASSERT_FATAL(wf_channel_collect(&rig.channel, &next, 1) == 1);
	return next;
}

bool no_completion(void)
{
	struct weft_completion next;

	return wf_channel_collect(&rig.channel, &next, 1) == 0;
}

weft_qp accept_qp_with(const struct weft_qp_attr *attr)
{
	peer_record(WF_RECORD_OPEN, PEER_QP_ID, 0, NULL, 0);

	const weft_qp qp = completion().qp;

	CU_ASSERT_FATAL(wf_accept(&rig.node, &rig.channel.client, qp, attr) == 0);
	rig_run(&rig, 0);
	rig_run(&rig, 10 * WF_US);
	peer_acknowledges();
	return qp;
}

weft_qp accept_qp(void)
{
	return accept_qp_with(&(struct weft_qp_attr){0});
}

uint64_t register_memory(void *memory, size_t bytes, uint32_t access)
{
	const struct weft_mr_attr attr = {.addr = memory, .length_bytes = bytes, .access = access};

	return wf_grant_key(
		&wf_region_add(&rig.regions, (struct weft_context *)&rig, &attr)->grant);
}

void post(struct weft_request request)
{
	CU_ASSERT_FATAL(wf_channel_post(&rig.node, &rig.channel, &request, 1) == 1);
}

static void open_rig(void)
{
	rig_open(&rig);
}

static void open_flow(void)
{
	rig_open(&rig);
	rig_join(&rig);
}

static void close_rig(void)
{
	rig_close(&rig);
}

int main(void)
{
	CU_SuiteInfo suites[] = {
		{.pName = "base", .pTests = base_tests},
		{.pName = "memory", .pTests = memory_tests},
		{.pName = "wire", .pTests = wire_tests},
		{.pName = "channel", .pTests = channel_tests},
		{.pName = "congestion", .pTests = congestion_tests},
		{"captures", NULL, NULL, open_rig, close_rig, capture_tests},
		{"flow", NULL, NULL, open_rig, close_rig, flow_tests},
		{"ops", NULL, NULL, open_flow, close_rig, ops_tests},
		CU_SUITE_INFO_NULL,
	};

	if (CU_initialize_registry() != CUE_SUCCESS || CU_register_suites(suites) != CUE_SUCCESS ||
	    CU_basic_run_tests() != CUE_SUCCESS)
		return 1;

	const unsigned failed = CU_get_number_of_tests_failed();

	printf("%u passed, %u failed, 0 skipped\n", CU_get_number_of_tests_run() - failed, failed);
	CU_cleanup_registry();
	return failed != 0;
}
