/* SPDX-License-Identifier: BSD-3-Clause */

/* weft-blockd serves a file, a block device or memory as a disk. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "clock.h"
#include "identity.h"
#include "network.h"
#include "server.h"
#include "worker.h"

/* Timeouts that a live client gets to answer a roll call, which may queue behind its reads. */
#define PATIENCE_TIMEOUTS 6

char program_name[] = "weft-blockd";

struct options {
	struct network network;
	const char *listen;
	const char *export_path;
	const char *disk_name;
	bool read_only;
	bool no_key;
};

static enum status parse_options(struct options *options, int argc, char **argv)
{
	const struct setting settings[] = {
		{"listen", "IP:PORT", "where clients connect", .address = &options->listen},
		{"export", "PATH", "a file, a block device or memory:SIZE",
		 .text = &options->export_path},
		{"disk-name", "TEXT", "what clients know the disk by (what the kernel knows it by)",
		 .text = &options->disk_name},
		{"read-only", "", "refuse every change", .flag = &options->read_only},
		{"reactors", "N", "threads, on ports from PORT up (one for each CPU or lcore)",
		 .number = &options->network.attr.engines, .least = 1, .most = WEFT_MAX_ENGINES},
		{"no-key", "", "let anyone who can reach the address use the disk",
		 .flag = &options->no_key},
		NETWORK_SETTINGS(&options->network),
		{0},
	};
	enum status status = settings_parse(settings,
					    "--listen IP:PORT --export PATH [options]\n\n"
					    "Serve a disk over Weft, until SIGINT or SIGTERM.",
					    argc, argv);

	if (status != STATUS_OK)
		return status;
	if (options->listen == NULL || options->export_path == NULL)
		return complain(STATUS_USAGE, "give --listen IP:PORT and --export PATH");
	if (options->no_key && options->network.attr.key_file != NULL)
		return complain(STATUS_USAGE, "give --key-file or --no-key, not both");
	if (options->disk_name != NULL && options->disk_name[0] == '\0')
		return complain(STATUS_USAGE, "--disk-name is empty");
	return STATUS_OK;
}

/* Before any thread starts, so that all of them block the signals. */
static enum status watch_signals(struct server *server)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	/* A limit on file sizes is a full disk. */
	signal(SIGXFSZ, SIG_IGN);
	server->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (server->signal_fd < 0)
		return complain(STATUS_FAILED, "can't watch for signals: %s", strerror(errno));
	return STATUS_OK;
}

static enum status count_reactors(uint32_t *count)
{
	unsigned cores = count_cores();

	if (*count == 0)
		*count = MIN(cores, WEFT_MAX_ENGINES);
	if (eal_is_running() && *count > cores)
		return complain(STATUS_USAGE, "%u reactors need as many lcores", *count);
	return STATUS_OK;
}

/* address is the one that was bound, in numbers. Only the kernel keeps loopback on this host. */
static bool is_loopback(const char *device, const char *address)
{
	return (strcmp(device, "udp") == 0 || strncmp(device, "udp:", strlen("udp:")) == 0) &&
	       (strncmp(address, "127.", strlen("127.")) == 0 ||
		strncmp(address, "[::1]", strlen("[::1]")) == 0);
}

static struct block_welcome make_welcome(const struct export_disk *disk, const char *name)
{
	struct block_welcome welcome = {
		.magic = htole32(BLOCK_MAGIC),
		.flags = htole32((disk->read_only ? BLOCK_READ_ONLY : 0) |
				 (disk->memory != NULL ? BLOCK_VOLATILE : 0)),
		.size_bytes = htole64(disk->size_bytes),
	};

	arc4random_buf(&welcome.incarnation, sizeof(welcome.incarnation));
	/* Memory is a new disk at each start, whatever it is called. */
	if (disk->memory != NULL)
		welcome.identity = welcome.incarnation;
	else
		welcome.identity =
			htole64(name != NULL ? identity_of_name(name) : identity_of_disk(disk->fd));
	return welcome;
}

static void run_reactor(void *reactor)
{
	reactor_run(reactor);
}

/* The first reactor has the main thread. */
static enum status run_reactors(struct server *server, const char *address)
{
	struct worker workers[WEFT_MAX_ENGINES];
	enum status status = STATUS_OK;
	unsigned started = 1;

	while (started < server->reactor_count &&
	       worker_start(&workers[started], started, run_reactor, &server->reactors[started]))
		started++;
	if (started == server->reactor_count) {
		say_listening(address);
	} else {
		status = complain(STATUS_FAILED, "can't start a thread for each reactor");
		kill(getpid(), SIGTERM);
	}
	reactor_run(&server->reactors[0]);
	for (unsigned i = 1; i < started; i++)
		worker_join(&workers[i]);
	return status;
}

static enum status serve(struct server *server, const struct options *options)
{
	static struct reactor reactors[WEFT_MAX_ENGINES];
	const struct weft_context_attr *attr = &options->network.attr;
	struct weft_context_info info = {.struct_bytes = sizeof(info)};
	enum status status = STATUS_OK;

	weft_context_query(server->ctx, &info);
	if (attr->key_file == NULL && !options->no_key && !is_loopback(attr->device, info.address))
		return complain(STATUS_USAGE,
				"anyone who can reach %s could use the disk: give --key-file, with "
				"a key from weft-info --new-key, or say --no-key",
				info.address);

	server->welcome = make_welcome(&server->disk, options->disk_name);
	server->patience_ns = attr->timeout_ms * NS_PER_MS * PATIENCE_TIMEOUTS;
	server->reactors = reactors;
	for (unsigned i = 0; i < attr->engines && status == STATUS_OK; i++) {
		status = reactor_open(&reactors[i], server, i);
		server->reactor_count++;
	}
	status = status ?: run_reactors(server, info.address);
	for (unsigned i = 0; i < server->reactor_count; i++)
		reactor_close(&reactors[i]);
	return status;
}

int main(int argc, char **argv)
{
	static struct options options = {.network = NETWORK_DEFAULTS};
	static struct server server;
	struct network *network = &options.network;
	enum status status = parse_options(&options, argc, argv);

	status = status
			 ?: export_open(&server.disk, options.export_path, options.read_only,
					network->attr.timeout_ms);
	if (status != STATUS_OK)
		return (int)status;
	status = watch_signals(&server);
	status = status ?: network_prepare(network, argc, argv);
	status = status ?: count_reactors(&network->attr.engines);
	status = status ?: network_open(network, options.listen, &server.ctx);
	status = status ?: serve(&server, &options);
	weft_context_close(server.ctx);
	eal_stop();

	enum status closed = export_close(&server.disk);

	return (int)(status ?: closed);
}
