/* SPDX-License-Identifier: BSD-3-Clause */

/* Finding the provider, connecting, and peers that die and come back. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static int offered(const struct fi_info *hints)
{
	struct fi_info *info = NULL;
	const int error = fi_getinfo(FI_VERSION(1, 17), "127.0.0.1", "7", 0, hints, &info);

	if (error == 0) {
		struct fi_info *copy = fi_dupinfo(info);

		CHECK(copy != NULL && copy->nic != NULL);
		CHECK(strcmp(copy->fabric_attr->prov_name, "weft") == 0);
		CHECK_CONTAINS(fi_tostr(copy, FI_TYPE_INFO), "udp:lo");
		CHECK_CONTAINS(copy->nic->device_attr->name, "lo");
		fi_freeinfo(copy);
	}
	fi_freeinfo(info);
	return error;
}

TEST(only_what_works_is_offered)
{
	struct fi_info *hints = hints_for(FI_EP_RDM);

	OK(offered(hints));
	hints->domain_attr->mr_mode = 0;
	CHECK_EQ(offered(hints), -FI_ENODATA);
	hints->caps = FI_TAGGED;
	OK(offered(hints));
	hints->caps |= FI_RMA_EVENT;
	CHECK_EQ(offered(hints), -FI_ENODATA);
	fi_freeinfo(hints);
}

TEST(a_vector_grows_and_reuses_the_lowest_free_index)
{
	const struct node *node = node_prepare(hints_for(FI_EP_RDM), 0);
	fi_addr_t fi_addrs[1000];

	CHECK_EQ(fi_av_insertsym(node->av, "127.0.0.1", 1, "2000", 1000, fi_addrs, 0, NULL), 1000);
	OK(fi_av_remove(node->av, &fi_addrs[500], 2, 0));
	CHECK_EQ(fi_av_insertsvc(node->av, "127.0.0.1", "2007", fi_addrs, 0, NULL), 1);
	CHECK_EQ(fi_addrs[0], 7);
	CHECK_EQ(fi_av_insertsvc(node->av, "127.0.0.1", "2501", fi_addrs, 0, NULL), 1);
	CHECK_EQ(fi_addrs[0], 500);
}

/* Returns the event's info. */
static struct fi_info *expect_event(const struct node *node, uint32_t type, const char *data)
{
	_Alignas(struct fi_eq_cm_entry) uint8_t room[64];
	struct fi_eq_cm_entry entry;
	uint32_t seen;

	CHECK_EQ(fi_eq_sread(node->eq, &seen, room, sizeof(room), PATIENCE_MS, 0),
		 sizeof(entry) + strlen(data));
	CHECK_EQ(seen, type);
	CHECK_BYTES(room + sizeof(entry), data, strlen(data));
	memcpy(&entry, room, sizeof(entry));
	return entry.info;
}

static struct node *dial(const struct sockaddr_in *address)
{
	struct node *node = node_prepare(hints_for(FI_EP_MSG), 0);

	node_enable(node, node->info);
	OK(fi_connect(node->ep, address, "knock", 5));
	return node;
}

TEST(connections_are_rejected_accepted_and_shut_down)
{
	static char landed[8];
	struct node *server = node_prepare(hints_for(FI_EP_MSG), 0);
	struct fi_eq_err_entry refusal = {0};
	size_t name_bytes = sizeof(server->name);

	OK(fi_passive_ep(server->fabric, server->info, &server->listener, NULL));
	OK(fi_pep_bind(server->listener, &server->eq->fid, 0));
	OK(fi_listen(server->listener));
	OK(fi_getname(&server->listener->fid, &server->name, &name_bytes));

	struct node *client = dial(&server->name);
	struct fi_info *info = expect_event(server, FI_CONNREQ, "knock");

	OK(fi_reject(server->listener, info->handle, "no", 2));
	fi_freeinfo(info);
	CHECK_EQ(fi_eq_sread(client->eq, &(uint32_t){0}, NULL, 0, PATIENCE_MS, 0), -FI_EAVAIL);
	CHECK_EQ(fi_eq_readerr(client->eq, &refusal, 0), sizeof(refusal));
	CHECK(refusal.err == FI_ECONNREFUSED && refusal.err_data_size == 2);
	CHECK_BYTES(refusal.err_data, "no", 2);

	client = dial(&server->name);
	info = expect_event(server, FI_CONNREQ, "knock");
	node_enable(server, info);
	fi_freeinfo(info);
	OK(fi_recv(server->ep, landed, 8, NULL, 0, landed));
	OK(fi_accept(server->ep, "yes", 3));
	expect_event(server, FI_CONNECTED, "");
	expect_event(client, FI_CONNECTED, "yes");
	OK(fi_inject(client->ep, "bye", 3, 0));
	OK(fi_shutdown(client->ep, 0));
	CHECK_EQ(EXPECT(server, landed, 0).len, 3);
	expect_event(server, FI_SHUTDOWN, "");
	expect_event(client, FI_SHUTDOWN, "");
}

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

static pid_t start_victim(struct sockaddr_in *name)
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

static void exchange(struct node *from, struct node *to)
{
	static char landed[4];

	OK(fi_trecv(to->ep, landed, 4, NULL, introduce(to, from), 9, 0, landed));
	OK(fi_tsend(from->ep, "ping", 4, NULL, introduce(from, to), 9, NULL));
	EXPECT(from, NULL, 0);
	CHECK_EQ(EXPECT(to, landed, 0).len, 4);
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
	for (int i = 0; i < 2; i++) {
		const int error = EXPECT(a, buffer + i, -1).err;

		CHECK(error == FI_ECONNRESET || error == FI_ETIMEDOUT);
	}
	OK(fi_tinject(bystander->ep, "x", 1, introduce(bystander, a), 5));
	EXPECT(a, a, 0);

	struct node *reborn = node_at(ntohs(victim.name.sin_port));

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
