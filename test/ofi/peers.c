/* SPDX-License-Identifier: BSD-3-Clause */

/* Peers that die, leave and come back. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

/* In a process of its own, since Weft's threads don't survive a bare fork. */
TEST(victim)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getenv("WEFT_TEST_VICTIM") == NULL)
		skip("only another test runs it");

	const struct node *node = node_at(0);

	CHECK_EQ(write(STDIN_FILENO, &node->name, sizeof(node->name)), sizeof(node->name));
	sleep(2 * PATIENCE_MS / 1000);
}

static pid_t start_victim(struct sockaddr_in6 *name)
{
	int ends[2];

	OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
	OK(setenv("WEFT_TEST_VICTIM", "1", 1));

	const pid_t pid = fork();

	if (pid == 0) {
		dup2(ends[1], STDIN_FILENO);
		execl("/proc/self/exe", "victim", "peers.victim", NULL);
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
	const pid_t pid = start_victim(&victim.name);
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
