/* SPDX-License-Identifier: BSD-3-Clause */

/* What the unit tests share: their lists, and short ways to work the rig. */
#ifndef UNIT_H
#define UNIT_H

#include <CUnit/Basic.h>

#include "rig.h"

/* clang-format off */
#define TEST(function) {#function, function}
/* clang-format on */

extern CU_TestInfo base_tests[];
extern CU_TestInfo memory_tests[];
extern CU_TestInfo wire_tests[];
extern CU_TestInfo capture_tests[];
extern CU_TestInfo channel_tests[];
extern CU_TestInfo congestion_tests[];
extern CU_TestInfo flow_tests[];
extern CU_TestInfo ops_tests[];

/* Opened before each test that needs it, and closed, with its check for leaks, afterwards. */
extern struct rig rig;

/* The peer's name for the QP that accept_qp() opens. */
enum {
	PEER_QP_ID = 0x010203
};

/* Have the peer open a QP on its flow, accept it, and acknowledge that. */
weft_qp accept_qp(void);
weft_qp accept_qp_with(const struct weft_qp_attr *attr);
uint32_t id_of(weft_qp qp);
uint64_t register_memory(void *memory, size_t bytes, uint32_t access);
void post(struct weft_request request);
/* Run the node and capture what it sends, from rig.sent[0] on. Returns how many packets. */
uint32_t capture(uint64_t elapsed_ns);
/* The first record of a captured packet. */
struct wf_record sent_record(uint32_t index);
/* Send one record, in a packet of its own. */
void peer_record(unsigned type, weft_qp qp, uint32_t flags, const uint8_t *body, uint32_t bytes);
void peer_acknowledges(void);
/* The next completion, of which there must be one. */
struct weft_completion completion(void);
bool no_completion(void);

#define STAT(name) wf_counter_get(&rig.node.flows.stats.name)

#endif
