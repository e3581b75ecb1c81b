/* SPDX-License-Identifier: BSD-3-Clause */

/* The program's entry point. It runs the tests, or, started again by one of them, is their peer. */
#include "peer.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PEER_NAME "weft-test-peer"

enum {
	FIRST_PORT = 27000
};

/** Sent to the peer's standard input, which answers with its host's weft_context_info. */
struct orders {
	enum peer_role role;
	struct weft_context_info client;
	struct weft_context_info server;
};

static char **arguments;
static pid_t peer_pid;

static struct host *host_of(enum peer_role role)
{
	return role == PEER_SERVES ? &server : &client;
}

struct end connect_for_key(struct channel *from, const char *address, uint64_t *key)
{
	static uint8_t answer[WEFT_MAX_PRIVATE_BYTES];
	struct end end = dial(from, address, QP_ATTR(.answer = answer));

	CHECK_EQ(EXPECT(end, WEFT_EVENT_CONNECTED, 0, 0).length_bytes, sizeof(*key));
	memcpy(key, answer, sizeof(*key));
	return end;
}

static _Noreturn void serve(const struct channel *channel)
{
	const struct region *region =
		region_at(&server, untouched(PEER_REGION_BYTES), PEER_REGION_BYTES, ALL_RIGHTS);
	struct weft_completion c;

	for (;;)
		if (weft_wait(channel->raw, &c, 1, -1) == 1 && c.op == WEFT_EVENT_REQUEST)
			CHECK_OK(weft_accept(channel->raw, c.qp,
					     QP_ATTR(.private_data = &region->key,
						     .private_bytes = sizeof(region->key))));
}

static _Noreturn void transfer(struct channel *channel, enum weft_op op)
{
	void *buffer = untouched(PEER_REGION_BYTES);
	uint64_t key;
	struct end end = connect_for_key(channel, server.info.address, &key);

	for (;;)
		RUN(end, .op = (uint8_t)op, .buffer = buffer, .length_bytes = PEER_REGION_BYTES,
		    .key = key);
}

static void play(void *unused)
{
	struct orders orders;

	(void)unused;
	CHECK_EQ(read(STDIN_FILENO, &orders, sizeof(orders)), sizeof(orders));
	struct host *host = host_of(orders.role);

	(host == &server ? &client : &server)->elsewhere = true;
	client.info = orders.client;
	server.info = orders.server;
	struct channel *channel = CHANNEL(host);

	CHECK_OK(weft_listen(channel->raw));
	CHECK_EQ(write(STDIN_FILENO, &host->info, sizeof(host->info)), sizeof(host->info));
	if (orders.role == PEER_SERVES)
		serve(channel);
	transfer(channel, orders.role == PEER_WRITES ? WEFT_OP_WRITE : WEFT_OP_READ);
}

void peer_start(enum peer_role role)
{
	struct orders orders = {role, client.info, server.info};
	struct weft_context_info *info = &host_of(role)->info;
	posix_spawn_file_actions_t actions;
	ssize_t answered;
	int line[2];

	peer_kill();
	CHECK_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, line), 0);
	CHECK_EQ(write(line[0], &orders, sizeof(orders)), sizeof(orders));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, line[1], STDIN_FILENO);
	CHECK_EQ(posix_spawn(&peer_pid, "/proc/self/exe", &actions, NULL, arguments, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	close(line[1]);
	AWAIT((answered = recv(line[0], info, sizeof(*info), MSG_DONTWAIT)) >= 0 ||
	      errno != EAGAIN);
	close(line[0]);
	CHECK_EQ(answered, sizeof(*info));
}

void peer_signal(int signal_number)
{
	CHECK(peer_pid > 0);
	CHECK_EQ(kill(peer_pid, signal_number), 0);
	if (signal_number == SIGSTOP)
		CHECK_EQ(waitpid(peer_pid, NULL, WUNTRACED), peer_pid);
}

void peer_kill(void)
{
	if (peer_pid > 0) {
		kill(peer_pid, SIGKILL);
		waitpid(peer_pid, NULL, 0);
	}
	peer_pid = 0;
}

/*
 * While a host is down, any other process could be given a free port that it had. So on loopback
 * the hosts have an address of this run's own, and ports that the kernel never hands out.
 */
static void choose_addresses(pid_t run)
{
	static char addresses[2][32];

	for (int i = 0; i < 2; i++)
		snprintf(addresses[i], sizeof(addresses[i]), "127.%d.%d.%d:%d",
			 64 | (run >> 16 & 63), run >> 8 & UINT8_MAX, run & UINT8_MAX,
			 FIRST_PORT + i * WEFT_MAX_ENGINES);
	setup.client.address = addresses[0];
	setup.server.address = addresses[1];
}

int main(int argc, char **argv)
{
	static char peer_name[] = PEER_NAME;

	if (strcmp(argv[0], PEER_NAME) == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		choose_addresses(getppid());
		harness_start(argc, argv);
		fprintf(stderr, "the peer failed: %s\n", check_catch(play, NULL));
		_exit(EXIT_FAILURE);
	}
	choose_addresses(getpid());
	arguments = argv;
	argv[0] = peer_name;
	int status = harness_main(argc, argv);

	peer_kill();
	return status;
}
