/* SPDX-License-Identifier: BSD-3-Clause */

/* Peers that die, leave and come back. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

enum {
	STREAM = 200,
	BURST = 20,
	/* Enough to earn a flush for each of the burst. */
	PAUSE_US = 3000,
};

/* These run in processes of their own, since Weft's threads don't survive a bare fork. */
static struct node *become_victim(enum fi_progress progress)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getenv("WEFT_TEST_VICTIM") == NULL)
		skip("only another test runs it");

	struct fi_info *hints = hints_for(FI_EP_RDM);

	hints->domain_attr->data_progress = progress;

	struct node *node = node_with(hints, 0);

	CHECK_EQ(write(STDIN_FILENO, &node->name, sizeof(node->name)), sizeof(node->name));
	return node;
}

TEST(victim_that_idles)
{
	become_victim(FI_PROGRESS_AUTO);
	sleep(2 * PATIENCE_MS / 1000);
}

TEST(victim_that_sends_and_stops)
{
	struct node *node = become_victim(FI_PROGRESS_MANUAL);
	struct node caller = {0};

	/* This spends what the time before has earned. */
	for (int i = 0; i < STREAM; i++)
		OK(fi_tinject(node->ep, NULL, 0, introduce(node, node), 1));
	OK(fi_trecv(node->ep, &caller.name, sizeof(caller.name), NULL, FI_ADDR_UNSPEC, 0, 0, NULL));
	EXPECT(node, NULL, 0);

	const fi_addr_t to = introduce(node, &caller);

	OK(usleep(PAUSE_US));
	for (uint64_t tag = 0; tag < BURST; tag++)
		OK(tag % 2 == 0 ? fi_tinject(node->ep, "x", 1, to, tag)
				: fi_tsend(node->ep, "x", 1, NULL, to, tag, NULL));
	/* With its keeper, so that nothing that is still here will leave. */
	raise(SIGSTOP);
}

static pid_t start_victim(const char *test, struct sockaddr_in6 *name)
{
	int ends[2];

	OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
	OK(setenv("WEFT_TEST_VICTIM", "1", 1));

	const pid_t pid = fork();

	if (pid == 0) {
		dup2(ends[1], STDIN_FILENO);
		execl("/proc/self/exe", "victim", test, NULL);
		_exit(EXIT_FAILURE);
	}
	close(ends[1]);
	CHECK_EQ(read(ends[0], name, sizeof(*name)), sizeof(*name));
	close(ends[0]);
	return pid;
}

TEST(a_dead_peer_fails_only_its_own_operations_and_may_come_back)
{
	static char buffer[100000];
	struct node victim = {0};
	const pid_t pid = start_victim("peers.victim_that_idles", &victim.name);
	struct node *a = node_at(0);
	struct node *bystander = node_at(0);
	const fi_addr_t doomed = introduce(a, &victim);

	exchange(a, bystander);
	OK(fi_trecv(a->ep, buffer, 1, NULL, FI_ADDR_UNSPEC, 5, 0, a));
	OK(fi_trecv(a->ep, buffer, 1, NULL, doomed, 1, 0, buffer + 1));
	OK(fi_tsend(a->ep, buffer, sizeof(buffer), NULL, doomed, 1, buffer));
	OK(fi_tsend(a->ep, NULL, 0, NULL, doomed, 2, NULL));
	EXPECT(a, NULL, 0);
	OK(kill(pid, SIGKILL));
	CHECK_EQ(waitpid(pid, NULL, 0), pid);
	/* Its port's refusal of this spares the test the timeout. */
	OK(fi_tsend(a->ep, NULL, 0, NULL, doomed, 3, buffer + 2));

	unsigned failed = 0;

	for (int i = 0; i < 3; i++) {
		struct fi_cq_err_entry entry = {0};

		CHECK_EQ(fi_cq_sread(a->cq, &entry, 1, NULL, PATIENCE_MS), -FI_EAVAIL);
		CHECK_EQ(fi_cq_readerr(a->cq, &entry, 0), 1);
		CHECK(entry.err == FI_ECONNRESET || entry.err == FI_ECONNREFUSED);
		failed |= 1U << ((char *)entry.op_context - buffer);
	}
	CHECK_EQ(failed, 7);
	OK(fi_tinject(bystander->ep, "x", 1, introduce(bystander, a), 5));
	EXPECT(a, a, 0);

	struct node *reborn = node_at(ntohs(victim.name.sin6_port));

	CHECK_EQ(introduce(a, reborn), doomed);
	exchange(a, reborn);
	exchange(reborn, a);
}

TEST(a_burst_between_pauses_leaves_without_a_poll)
{
	static char landed;
	struct node victim = {0};

	/* A socket with the default buffer is given only a few of loopback's packets at once. */
	set_parameter("FI_WEFT_MTU", "1500");

	const pid_t pid = start_victim("peers.victim_that_sends_and_stops", &victim.name);
	struct node *a = node_at(0);

	OK(fi_tinject(a->ep, &a->name, sizeof(a->name), introduce(a, &victim), 0));
	for (uint64_t tag = 0; tag < BURST; tag++) {
		OK(fi_trecv(a->ep, &landed, 1, NULL, FI_ADDR_UNSPEC, 0, UINT64_MAX, NULL));
		CHECK_EQ(EXPECT(a, NULL, 0).tag, tag);
	}
	OK(kill(pid, SIGKILL));
	CHECK_EQ(waitpid(pid, NULL, 0), pid);
}

TEST(an_injection_arrives_though_its_sender_closes_at_once)
{
	static char landed[4];
	struct node *a = node_at(0);
	struct node *b = node_at(0);

	OK(fi_tinject(a->ep, "last", 4, introduce(a, b), 1));
	node_close(a);
	OK(fi_trecv(b->ep, landed, 4, NULL, FI_ADDR_UNSPEC, 1, 0, landed));
	EXPECT(b, landed, 0);
	CHECK_BYTES(landed, "last", 4);
}

TEST(any_number_of_strangers_may_come_and_go_and_none_is_taken_for_another)
{
	enum {
		STRANGERS = 8
	};
	static uint8_t landed;

	set_parameter("FI_WEFT_MAX_PEERS", "4");

	struct node *server = node_at(0);

	for (unsigned i = 0; i < STRANGERS; i++) {
		struct node *stranger = node_at((uint16_t)(7000 + i));

		landed = (uint8_t)i;
		OK(fi_tsend(stranger->ep, &landed, 1, NULL, introduce(stranger, server), 9, NULL));
		EXPECT(stranger, NULL, 0);
		node_close(stranger);
	}
	/* These take the strangers' places, and must not get their messages. */
	for (int i = 0; i < 3; i++)
		exchange(node_at(0), server);
	for (unsigned i = 0; i < STRANGERS; i++) {
		OK(fi_trecv(server->ep, &landed, 1, NULL, FI_ADDR_UNSPEC, 9, 0, NULL));
		EXPECT(server, NULL, 0);
		CHECK_EQ(landed, i);
		CHECK_EQ(server->source, FI_ADDR_NOTAVAIL);
	}
}
