/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Weft's own telemetry socket, for processes with or without an EAL. It speaks as DPDK's does.
 * Its name, "weft/PID", is abstract, so that a killed process leaves no file behind.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "telemetry/monitor.h"

enum {
	MAX_REQUEST_BYTES = 1024,
	MAX_REPLY_BYTES = 16384,
	WAKER = WF_MAX_READERS,
	LISTENER,
};

int wf_server_open(struct wf_server *server)
{
	for (size_t i = 0; i < WF_COUNT_OF(server->fds); i++)
		server->fds[i] = (struct pollfd){.fd = -1, .events = POLLIN};
	atomic_store_explicit(&server->listen_fd, -1, memory_order_relaxed);
	server->wake_fd = eventfd(0, EFD_CLOEXEC);
	server->fds[WAKER].fd = server->wake_fd;
	return server->wake_fd >= 0
		       ? 0
		       : weft_fail(-ENOMEM, "no descriptor for the monitor: %s", strerror(errno));
}

void wf_server_listen(struct wf_server *server)
{
	if (atomic_load_explicit(&server->listen_fd, memory_order_relaxed) >= 0)
		return;

	struct sockaddr_un address = {.sun_family = AF_UNIX};
	const int length =
		snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "weft/%d", getpid());
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd >= 0 &&
	    bind(fd, (struct sockaddr *)&address,
		 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)) == 0 &&
	    listen(fd, WF_MAX_READERS) == 0) {
		atomic_store_explicit(&server->listen_fd, fd, memory_order_relaxed);
		return;
	}
	weft_log(WEFT_LOG_WARNING, "weft-info can't watch this process: socket @%s: %s",
		 address.sun_path + 1, strerror(errno));
	if (fd >= 0)
		close(fd);
}

static void drop(struct pollfd *reader)
{
	if (reader->fd >= 0)
		close(reader->fd);
	reader->fd = -1;
}

/* A reader that leaves its replies unread is dropped, not waited for. */
static void reply(struct pollfd *reader, struct wf_text_report *report)
{
	const size_t length = wf_text_report_end(report);

	if (length >= report->text_bytes ||
	    send(reader->fd, report->text, length, MSG_NOSIGNAL) < 0)
		drop(reader);
}

/* An abstract socket has no file's permissions to do this. */
static bool may_read(int fd)
{
	struct ucred reader;
	socklen_t bytes = sizeof(reader);

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &reader, &bytes) == 0 &&
	       (reader.uid == 0 || reader.uid == geteuid());
}

static void admit(struct wf_server *server)
{
	struct pollfd newcomer = {
		.fd = accept4(server->fds[LISTENER].fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK),
		.events = POLLIN,
	};
	struct wf_text_report greeting;
	char text[128];
	size_t slot = 0;

	/* For lack of descriptors, say. The listener stays readable, which must not be a spin. */
	if (newcomer.fd < 0) {
		poll(&server->fds[WAKER], 1, 100);
		return;
	}
	while (slot < WF_MAX_READERS && server->fds[slot].fd >= 0)
		slot++;
	if (slot == WF_MAX_READERS || !may_read(newcomer.fd)) {
		drop(&newcomer);
		return;
	}
	wf_text_report_start(&greeting, true, text, sizeof(text));
	wf_report_text(&greeting.base, "version", "Weft " WEFT_VERSION);
	wf_report_measure(&greeting.base, "pid", getpid());
	wf_report_measure(&greeting.base, "max_output_len", MAX_REPLY_BYTES);
	reply(&newcomer, &greeting);
	server->fds[slot] = newcomer;
}

static void answer(struct pollfd *reader)
{
	char request[MAX_REQUEST_BYTES] = "";
	char text[MAX_REPLY_BYTES];
	char *parameters = request;
	struct wf_text_report report;

	if (recv(reader->fd, request, sizeof(request) - 1, 0) <= 0) {
		drop(reader);
		return;
	}

	const struct wf_command *command = wf_command_find(strsep(&parameters, ",\r\n"));

	wf_text_report_start(&report, true, text, sizeof(text));
	if (command != NULL) {
		report.base.open(&report.base, command->name, WF_GROUP);
		wf_command_run(command, parameters, &report.base);
		report.base.close(&report.base);
	} else {
		wf_report_text(&report.base, "error", "no such command: start with /weft/devices");
	}
	reply(reader, &report);
}

bool wf_server_serve(struct wf_server *server, int timeout_ms)
{
	server->fds[LISTENER].fd = atomic_load_explicit(&server->listen_fd, memory_order_relaxed);
	if (poll(server->fds, WF_COUNT_OF(server->fds), timeout_ms) <= 0)
		return true;
	for (size_t i = 0; i < WF_MAX_READERS; i++)
		if (server->fds[i].revents != 0)
			answer(&server->fds[i]);
	if (server->fds[LISTENER].revents != 0)
		admit(server);
	return server->fds[WAKER].revents == 0;
}

void wf_server_wake(const struct wf_server *server)
{
	eventfd_write(server->wake_fd, 1);
}

void wf_server_close(struct wf_server *server)
{
	server->fds[LISTENER].fd = atomic_load_explicit(&server->listen_fd, memory_order_relaxed);
	for (size_t i = 0; i < WF_COUNT_OF(server->fds); i++)
		drop(&server->fds[i]);
}
