/* SPDX-License-Identifier: BSD-3-Clause */

/* Asking a running process, through the socket "@weft/PID" that its library serves. */
#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "info.h"

enum {
	PATIENCE_S = 5,
	MAX_REPLY_BYTES = 16384,
};

static enum status find_only_process(pid_t *pid)
{
	FILE *sockets = fopen("/proc/net/unix", "re");
	char line[256];
	char all[256] = "";
	bool several = false;

	if (sockets == NULL)
		return complain(STATUS_FAILED, "can't read /proc/net/unix: give --watch a PID");
	while (fgets(line, sizeof(line), sockets) != NULL) {
		/* Its readers' connections have the same name, but not the flag of a listener. */
		const char *name =
			strstr(line, " 00010000 ") != NULL ? strstr(line, " @weft/") : NULL;

		if (name == NULL)
			continue;
		several = *pid != 0;
		*pid = (pid_t)strtol(name + strlen(" @weft/"), NULL, 10);
		snprintf(all + strlen(all), sizeof(all) - strlen(all), " %d", *pid);
	}
	fclose(sockets);
	if (several)
		return complain(STATUS_USAGE, "give --watch one of the processes that use Weft:%s",
				all);
	return *pid != 0 ? STATUS_OK
			 : complain(STATUS_FAILED,
				    "no process in this network namespace has a Weft context open");
}

static json_t *receive(int fd)
{
	char text[MAX_REPLY_BYTES];
	const ssize_t length = recv(fd, text, sizeof(text), 0);

	return length > 0 ? json_loadb(text, (size_t)length, 0, NULL) : NULL;
}

static enum status dial(pid_t pid, int fd)
{
	const struct timeval patience = {.tv_sec = PATIENCE_S};
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	const int length =
		snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "weft/%d", pid);

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	if (connect(fd, (struct sockaddr *)&address,
		    (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)) != 0)
		return complain(
			STATUS_FAILED,
			"can't watch process %d: it has no Weft context open, has telemetry off, "
			"or is in another network namespace (try nsenter -n -t %d)",
			pid, pid);
	return STATUS_OK;
}

/* Anybody can take an abstract name, so only the kernel can say whose socket it is. */
static enum status identify(pid_t *pid, bool is_chosen, int fd)
{
	struct ucred owner;
	socklen_t bytes = sizeof(owner);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &owner, &bytes) != 0)
		return complain(STATUS_FAILED, "can't tell who answers: %s", strerror(errno));
	if (owner.uid != geteuid() && geteuid() != 0)
		return complain(STATUS_FAILED, "the socket @weft/%d is another user's", *pid);
	if (is_chosen && owner.pid != *pid)
		return complain(STATUS_FAILED,
				"the socket @weft/%d belongs to process %d. If that is the one, "
				"seen from outside its container, add -p to nsenter",
				*pid, owner.pid);
	/* It is 0 for a process outside this PID namespace. */
	*pid = owner.pid ?: *pid;
	return STATUS_OK;
}

static enum status await_greeting(pid_t pid, int fd)
{
	json_t *greeting = receive(fd);

	if (greeting == NULL)
		return complain(STATUS_FAILED,
				"process %d doesn't answer: it is stopped, or has too many readers",
				pid);
	json_decref(greeting);
	return STATUS_OK;
}

enum status reader_open(pid_t *pid, int *fd)
{
	const bool is_chosen = *pid != 0;
	enum status status = is_chosen ? STATUS_OK : find_only_process(pid);

	if (status != STATUS_OK)
		return status;
	*fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (*fd < 0)
		return complain(STATUS_FAILED, "can't make a socket: %s", strerror(errno));
	status = dial(*pid, *fd) ?: identify(pid, is_chosen, *fd) ?: await_greeting(*pid, *fd);
	if (status != STATUS_OK)
		close(*fd);
	return status;
}

static json_t *exchange(int fd, const char *command, const char *parameters)
{
	char request[128];
	const int length = snprintf(request, sizeof(request), "%s,%s", command, parameters);
	json_t *reply =
		send(fd, request, (size_t)length, MSG_NOSIGNAL) == length ? receive(fd) : NULL;
	json_t *answer = json_object_get(reply, command);

	/* A late reply must not be taken for the next request's. */
	if (reply == NULL)
		shutdown(fd, SHUT_RDWR);
	answer = json_object_get(answer, "error") == NULL ? json_incref(answer) : NULL;
	json_decref(reply);
	return answer;
}

json_t *reader_ask(int fd, const char *command, json_int_t id)
{
	char parameters[32];

	snprintf(parameters, sizeof(parameters), "%" JSON_INTEGER_FORMAT, id);
	return exchange(fd, command, parameters);
}

json_t *reader_list(int fd, const char *command, json_int_t id)
{
	json_t *ids = json_array();
	json_int_t from = 0;

	do {
		char parameters[64];

		snprintf(parameters, sizeof(parameters),
			 "%" JSON_INTEGER_FORMAT ",%" JSON_INTEGER_FORMAT, id, from);

		json_t *page =
			exchange(fd, command, id >= 0 ? parameters : strchr(parameters, ',') + 1);

		if (page == NULL) {
			json_decref(ids);
			return NULL;
		}
		json_array_extend(ids, json_object_get(page, "ids"));
		from = json_integer_value(json_object_get(page, "next"));
		json_decref(page);
	} while (from != 0);
	return ids;
}
