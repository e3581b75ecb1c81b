/* SPDX-License-Identifier: BSD-3-Clause */

/* Messages, RMA and atomics between reliable-datagram endpoints. */
#include <poll.h>

#include "support.h"

enum {
	LONG_BYTES = 100000
};

static char sent[LONG_BYTES];
static char landed[LONG_BYTES];

TEST(messages_carry_their_data_and_name_their_source)
{
	struct node *a = node_at(0);
	struct node *b = node_at(0);
	const fi_addr_t to_b = introduce(a, b);

	for (int known = 0; known < 2; known++) {
		const fi_addr_t from_a = known ? introduce(b, a) : FI_ADDR_NOTAVAIL;

		memset(sent, 'a' + known, LONG_BYTES);
		OK(fi_recv(b->ep, landed, LONG_BYTES, NULL, FI_ADDR_UNSPEC, landed));
		OK(fi_senddata(a->ep, sent, LONG_BYTES, NULL, UINT64_MAX - 1, to_b, sent));
		CHECK_EQ(EXPECT(a, sent, 0).flags, FI_MSG | FI_SEND);

		const struct fi_cq_err_entry entry = EXPECT(b, landed, 0);

		CHECK_EQ(entry.flags, FI_MSG | FI_RECV | FI_REMOTE_CQ_DATA);
		CHECK_EQ(entry.data, UINT64_MAX - 1);
		CHECK_EQ(entry.len, LONG_BYTES);
		CHECK_EQ(b->source, from_a);
		CHECK_BYTES(landed, sent, LONG_BYTES);
	}
}

TEST(directed_receives_tell_a_peer_from_oneself)
{
	struct node *a = node_at(0);
	struct node *b = node_at(0);
	const fi_addr_t sources[] = {introduce(b, a), introduce(b, b)};
	const struct node *senders[] = {a, b};

	for (int i = 0; i < 2; i++) {
		OK(fi_recv(b->ep, landed, 1, NULL, sources[i], landed + i));
		OK(fi_trecv(b->ep, landed, 1, NULL, sources[i], 0x10, 0xf, landed + 2 + i));
	}
	for (int i = 1; i >= 0; i--) {
		OK(fi_inject(senders[i]->ep, "m", 1, introduce(senders[i], b)));
		EXPECT(b, landed + i, 0);
		OK(fi_tinject(senders[i]->ep, "t", 1, introduce(senders[i], b), 0x17));
		CHECK_EQ(EXPECT(b, landed + 2 + i, 0).tag, 0x17);
	}
}

static void probe(const struct node *node, uint64_t tag, struct fi_context *context, uint64_t flags)
{
	const struct fi_msg_tagged msg = {
		.msg_iov = &(struct iovec){landed, 3},
		.iov_count = 1,
		.addr = FI_ADDR_UNSPEC,
		.tag = tag,
		.context = context,
	};

	OK(fi_trecvmsg(node->ep, &msg, flags));
}

TEST(tagged_messages_are_peeked_at_claimed_discarded_and_cut_short)
{
	struct node *a = node_at(0);
	struct node *b = node_at(0);
	struct fi_context context;

	for (uint64_t tag = 1; tag <= 2; tag++) {
		OK(fi_tsend(a->ep, "hello", 5, NULL, introduce(a, b), tag, NULL));
		EXPECT(a, NULL, 0);
	}
	probe(b, 1, &context, FI_PEEK | FI_DISCARD);
	CHECK_EQ(EXPECT(b, &context, 0).len, 5);
	probe(b, 1, &context, FI_PEEK);
	EXPECT(b, &context, FI_ENOMSG);
	probe(b, 2, &context, FI_PEEK | FI_CLAIM);
	CHECK_EQ(EXPECT(b, &context, 0).len, 5);
	probe(b, 2, NULL, FI_PEEK);
	EXPECT(b, NULL, FI_ENOMSG);
	probe(b, 2, &context, FI_CLAIM);
	CHECK_EQ(EXPECT(b, &context, FI_ETRUNC).olen, 2);
	CHECK_BYTES(landed, "hel", 3);

	probe(b, 3, &context, 0);
	OK(fi_cancel(&b->ep->fid, &context));
	EXPECT(b, &context, FI_ECANCELED);
}

TEST(a_multi_receive_takes_messages_until_it_is_given_back)
{
	struct node *a = node_at(0);
	struct node *b = node_at(0);
	const struct fi_msg msg = {&(struct iovec){landed, 24}, NULL, 1, FI_ADDR_UNSPEC, landed, 0};

	OK(fi_setopt(&b->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &(size_t){8},
		     sizeof(size_t)));
	OK(fi_recvmsg(b->ep, &msg, FI_MULTI_RECV));
	for (size_t i = 0; i < 3; i++) {
		OK(fi_inject(a->ep, "1234567", 8, introduce(a, b)));

		const struct fi_cq_err_entry entry = EXPECT(b, landed, 0);

		CHECK_EQ(entry.flags, FI_MSG | FI_RECV);
		CHECK(entry.buf == landed + 8 * i);
	}
	CHECK_EQ(EXPECT(b, landed, 0).flags, FI_MULTI_RECV);
}

TEST(a_multi_receive_that_is_in_use_can_be_cancelled)
{
	struct node *a = node_at(0);
	struct node *b = node_at(0);
	const struct fi_msg msg = {
		&(struct iovec){landed, LONG_BYTES}, NULL, 1, FI_ADDR_UNSPEC, landed, 0};

	OK(fi_recvmsg(b->ep, &msg, FI_MULTI_RECV));
	OK(fi_inject(a->ep, "1234567", 8, introduce(a, b)));
	EXPECT(b, landed, 0);
	OK(fi_cancel(&b->ep->fid, landed));
	CHECK(EXPECT(b, landed, FI_ECANCELED).flags & FI_MULTI_RECV);
}

TEST(a_plain_message_that_is_too_long_is_cut_short_and_the_next_arrives)
{
	struct node *a = node_at(0);
	struct node *b = node_at(0);

	memset(sent, 's', LONG_BYTES);
	memset(landed, 0, LONG_BYTES);
	OK(fi_send(a->ep, sent, LONG_BYTES, NULL, introduce(a, b), sent));
	OK(fi_inject(a->ep, "next", 4, introduce(a, b)));
	OK(fi_recv(b->ep, landed, 3, NULL, FI_ADDR_UNSPEC, landed));
	OK(fi_recv(b->ep, landed + 4, 4, NULL, FI_ADDR_UNSPEC, landed + 4));
	EXPECT(a, sent, 0);

	const struct fi_cq_err_entry entry = EXPECT(b, landed, FI_ETRUNC);

	CHECK(entry.len == 3 && entry.olen == LONG_BYTES - 3);
	EXPECT(b, landed + 4, 0);
	CHECK_BYTES(landed, "sss\0next", 8);
}

TEST(no_completion_is_lost_to_a_full_queue)
{
	enum {
		QUEUE_ENTRIES = 65536,
		COUNT = QUEUE_ENTRIES + 10000,
	};
	static char contexts[COUNT];
	struct node *node = node_at(0);
	const fi_addr_t self = introduce(node, node);
	const uint64_t key = expose(node, landed, 1);
	/* More than the queue holds must have ended before so many can be posted. */
	const size_t overflow = QUEUE_ENTRIES + node->info->tx_attr->size + 1;
	struct fi_cq_tagged_entry entries[7];

	for (size_t posted = 0, ended = 0; ended < COUNT;) {
		if (posted < COUNT)
			posted += fi_write(node->ep, sent, 1, NULL, self, 0, key,
					   &contexts[posted]) == 0;
		if (posted < overflow || posted == ended)
			continue;

		const ssize_t count =
			fi_cq_sread(node->cq, entries, COUNT_OF(entries), NULL, PATIENCE_MS);

		CHECK_GE(count, 1);
		for (ssize_t i = 0; i < count; i++)
			CHECK(entries[i].op_context == &contexts[ended++]);
	}
}

TEST(a_domain_whose_regions_are_not_bound_has_one_endpoint)
{
	static char memory[4];
	struct fi_info *hints = hints_for(FI_EP_RDM);
	struct fid_ep *second;

	hints->domain_attr->mr_mode &= ~FI_MR_ENDPOINT;

	struct node *a = node_at(0);
	struct node *b = node_prepare(hints, 0);
	const uint64_t key = expose(b, memory, sizeof(memory));

	CHECK_EQ(b->info->domain_attr->ep_cnt, 1);
	node_enable(b, b->info);
	CHECK_EQ(fi_endpoint(b->domain, b->info, &second, NULL), -FI_ENOSPC);
	OK(fi_write(a->ep, "mine", 4, NULL, introduce(a, b), 0, key, NULL));
	EXPECT(a, NULL, 0);
	CHECK_BYTES(memory, "mine", 4);
}

TEST(rma_and_atomics_are_counted_and_outlast_a_bad_key)
{
	static uint64_t words[2];
	static uint64_t old[2];
	static uint64_t operands[] = {10, 20};
	struct node *a = node_prepare(hints_for(FI_EP_RDM), 0);
	struct node *b = node_at(0);

	OK(fi_cntr_open(a->domain, &(struct fi_cntr_attr){.wait_obj = FI_WAIT_UNSPEC}, &a->counter,
			NULL));
	node_enable(a, a->info);

	const fi_addr_t to_b = introduce(a, b);
	const uint64_t key = expose(b, words, sizeof(words));
	const struct fi_ioc parts[] = {{&operands[1], 1}, {&operands[0], 1}};
	struct fi_ioc results[] = {{&old[1], 1}, {&old[0], 1}};

	OK(fi_write(a->ep, operands, 8, NULL, to_b, 0, key + 1, NULL));
	CHECK_CONTAINS(EXPECT(a, NULL, FI_EACCES).err_data, "key");
	OK(fi_inject_writedata(a->ep, (uint64_t[]){1, 2}, 16, 77, to_b, 0, key));
	CHECK_EQ(EXPECT(b, NULL, 0).data, 77);
	OK(fi_fetch_atomicv(a->ep, parts, NULL, 2, results, NULL, 2, to_b, 0, key, FI_UINT64,
			    FI_SUM, old));
	CHECK_EQ(EXPECT(a, old, 0).flags, FI_ATOMIC | FI_READ);
	CHECK(old[0] == 2 && old[1] == 1);
	OK(fi_compare_atomic(a->ep, operands, 1, NULL, &(uint64_t){21}, NULL, old, NULL, to_b, 0,
			     key, FI_UINT64, FI_CSWAP, old));
	EXPECT(a, old, 0);
	OK(fi_read(a->ep, old, sizeof(old), NULL, to_b, 0, key, NULL));
	OK(fi_cntr_wait(a->counter, 4, PATIENCE_MS));
	CHECK(old[0] == 10 && old[1] == 12);
	CHECK_EQ(fi_cntr_read(a->counter), 4);
	CHECK_EQ(fi_cntr_readerr(a->counter), 1);
	CHECK_EQ(fi_atomicvalid(a->ep, FI_DOUBLE, FI_BOR, &(size_t){0}), -FI_EOPNOTSUPP);
}

TEST(a_fence_waits_for_a_long_send_whose_address_may_be_removed)
{
	struct node *a = node_at(0);
	struct node *b = node_at(0);
	fi_addr_t to_b = introduce(a, b);

	OK(fi_tsend(a->ep, sent, LONG_BYTES, NULL, to_b, 1, sent));
	CHECK_EQ(fi_tsendmsg(a->ep, &(struct fi_msg_tagged){.addr = to_b}, FI_FENCE), -FI_EAGAIN);
	OK(fi_av_remove(a->av, &to_b, 1, 0));
	CHECK_EQ(fi_tinject(a->ep, NULL, 0, to_b, 0), -FI_EINVAL);
	OK(fi_trecv(b->ep, landed, LONG_BYTES, NULL, FI_ADDR_UNSPEC, 1, 0, landed));
	EXPECT(b, landed, 0);
	EXPECT(a, sent, 0);
	OK(fi_tsendmsg(a->ep, &(struct fi_msg_tagged){.addr = introduce(a, b)}, FI_FENCE));
	EXPECT(a, NULL, 0);
}

TEST(a_descriptor_wakes_an_endpoint_that_has_no_lock_and_no_thread)
{
	struct fi_info *hints = hints_for(FI_EP_RDM);
	struct pollfd fd = {.events = POLLIN};
	struct fi_cq_tagged_entry entry;

	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;

	struct node *a = node_at(0);
	struct node *b = node_with(hints, 0);
	struct fid *cq = &b->cq->fid;

	OK(fi_control(cq, FI_GETWAIT, &fd.fd));
	OK(fi_recv(b->ep, landed, 8, NULL, FI_ADDR_UNSPEC, landed));
	OK(fi_inject(a->ep, "wake", 4, introduce(a, b)));
	while (fi_cq_read(b->cq, &entry, 1) == -FI_EAGAIN)
		if (fi_trywait(b->fabric, &cq, 1) == 0)
			CHECK_EQ(poll(&fd, 1, PATIENCE_MS), 1);
	CHECK_BYTES(landed, "wake", 4);
}
