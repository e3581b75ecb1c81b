/* SPDX-License-Identifier: BSD-3-Clause */

/* An nbdkit plug-in that makes a disk of weft-blockd's into an NBD export. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define NBDKIT_API_VERSION 2
#include <nbdkit-plugin.h>

#include "volume.h"

#define THREAD_MODEL NBDKIT_THREAD_MODEL_PARALLEL
/* So that no trim or zeroing holds up the server's disk, or fills the journal, at one stroke. */
#define MAX_RANGE_BYTES (UINT32_C(256) << 20)
#define MAX_TIMEOUT_S 1000000

static struct link_config config = {
	.context.struct_bytes = sizeof(config.context),
	.reconnect_s = 60,
};
static char *key_path;
/* All NBD connections share it, so a flush on one covers the writes of all. */
static struct volume volume;

static int set_timeout(const char *value)
{
	unsigned seconds;

	if (nbdkit_parse_unsigned("timeout", value, &seconds) != 0)
		return -1;
	if (seconds == 0 || seconds > MAX_TIMEOUT_S) {
		nbdkit_error("timeout takes from 1 to %d seconds", MAX_TIMEOUT_S);
		return -1;
	}
	config.context.timeout_ms = seconds * 1000;
	return 0;
}

static int configure(const char *key, const char *value)
{
	static const struct {
		const char *key;
		const char **text;
	} texts[] = {
		{"server", &config.server},
		{"device", &config.context.device},
		{"device-options", &config.context.device_options},
		{"local", &config.context.address},
		{"gateway", &config.context.gateway},
		{"eal", &config.context.eal_args},
		{"fault", &config.context.fault},
	};

	for (size_t i = 0; i < sizeof(texts) / sizeof(texts[0]); i++) {
		if (strcmp(key, texts[i].key) == 0) {
			*texts[i].text = value;
			return 0;
		}
	}
	if (strcmp(key, "key-file") == 0) {
		/* nbdkit changes directory when it goes into the background. */
		free(key_path);
		config.context.key_file = key_path = nbdkit_absolute_path(value);
		return key_path != NULL ? 0 : -1;
	}
	if (strcmp(key, "mtu") == 0)
		return nbdkit_parse_uint32_t(key, value, &config.context.mtu);
	if (strcmp(key, "reconnect") == 0)
		return nbdkit_parse_unsigned(key, value, &config.reconnect_s);
	if (strcmp(key, "timeout") == 0)
		return set_timeout(value);
	nbdkit_error("there is no parameter \"%s\": see nbdkit weft --help", key);
	return -1;
}

static int check_config(void)
{
	if (config.server == NULL) {
		nbdkit_error("give server=IP:PORT, where weft-blockd listens");
		return -1;
	}
	if (config.context.device == NULL && config.context.eal_args != NULL)
		config.context.device = "dpdk";
	/* The link says what became of the server. WEFT_LOG still overrides this. */
	weft_log_set(WEFT_LOG_NONE, NULL, NULL);
	return 0;
}

static int start(void)
{
	return volume_open(&volume, &config) ? 0 : -1;
}

static void stop(void)
{
	volume_close(&volume);
}

/*
 * A context doesn't survive nbdkit's fork, and after it nobody sees an error: so try the server
 * once before. DPDK starts only once in a process, and can't be tried.
 */
static int try_server(void)
{
	const char *device = config.context.device;

	if (device != NULL && strncmp(device, "dpdk", strlen("dpdk")) == 0)
		return 0;

	int result = start();

	stop();
	return result;
}

static void unload(void)
{
	free(key_path);
}

static void *open_connection(int read_only)
{
	(void)read_only;
	return &volume;
}

static int64_t get_size(void *handle)
{
	return (int64_t)((const struct volume *)handle)->export_info.size_bytes;
}

static int is_writable(void *handle)
{
	return !(((const struct volume *)handle)->export_info.flags & BLOCK_READ_ONLY);
}

static int always(void *handle)
{
	(void)handle;
	return 1;
}

static int has_fua(void *handle)
{
	(void)handle;
	return NBDKIT_FUA_NATIVE;
}

/* In pieces that the protocol can carry. */
static int run(struct volume *disk, struct link_io io, uint32_t count, uint64_t offset,
	       uint32_t flags)
{
	bool transfers = io.command.op == BLOCK_READ || io.command.op == BLOCK_WRITE;
	uint32_t most_bytes = transfers ? BLOCK_MAX_TRANSFER_BYTES : MAX_RANGE_BYTES;
	uint32_t done_bytes = 0;
	int error;

	io.command.flags = (flags & NBDKIT_FLAG_FUA ? BLOCK_FUA : 0) |
			   (flags & NBDKIT_FLAG_MAY_TRIM ? BLOCK_MAY_TRIM : 0);
	do {
		struct link_io piece = io;

		piece.command.offset_bytes = offset + done_bytes;
		piece.command.length_bytes = MIN(count - done_bytes, most_bytes);
		if (io.command.op == BLOCK_READ)
			piece.destination = (uint8_t *)io.destination + done_bytes;
		if (io.command.op == BLOCK_WRITE)
			piece.source = (const uint8_t *)io.source + done_bytes;
		error = volume_run(disk, &piece);
		done_bytes += piece.command.length_bytes;
	} while (error == 0 && done_bytes < count);
	if (error == 0)
		return 0;
	nbdkit_error("%s: %s", config.server,
		     error == ENOTCONN ? "the disk has not come back" : strerror(error));
	nbdkit_set_error(error == ENOTCONN ? EIO : error);
	return -1;
}

static int read_range(void *handle, void *buffer, uint32_t count, uint64_t offset, uint32_t flags)
{
	return run(handle, (struct link_io){.command.op = BLOCK_READ, .destination = buffer}, count,
		   offset, flags);
}

static int write_range(void *handle, const void *buffer, uint32_t count, uint64_t offset,
		       uint32_t flags)
{
	return run(handle, (struct link_io){.command.op = BLOCK_WRITE, .source = buffer}, count,
		   offset, flags);
}

static int trim_range(void *handle, uint32_t count, uint64_t offset, uint32_t flags)
{
	return run(handle, (struct link_io){.command.op = BLOCK_TRIM}, count, offset, flags);
}

static int zero_range(void *handle, uint32_t count, uint64_t offset, uint32_t flags)
{
	return run(handle, (struct link_io){.command.op = BLOCK_ZERO}, count, offset, flags);
}

static int flush(void *handle, uint32_t flags)
{
	return run(handle, (struct link_io){.command.op = BLOCK_FLUSH}, 0, 0, flags);
}

static struct nbdkit_plugin plugin = {
	.name = "weft",
	.longname = "nbdkit Weft plug-in",
	.version = WEFT_PROJECT_VERSION,
	.description = "A disk that weft-blockd serves.",
	.magic_config_key = "server",
	.config_help = "server=IP:PORT          Where weft-blockd listens (required).\n"
		       "key-file=FILE           Encrypt, with the server's key.\n"
		       "reconnect=SECONDS       How long a request waits for the server (60).\n"
		       "timeout=SECONDS         The silence after which it is dead (5).\n"
		       "device=NAME             udp, dpdk:PORT-NAME or verbs:DEVICE.\n"
		       "device-options=K=V,...  The driver's own settings.\n"
		       "local=IP[/PREFIX]       This end's address.\n"
		       "gateway=IP              The next hop of a DPDK port.\n"
		       "mtu=N                   The link's IP MTU, where the device can't say.\n"
		       "eal=ARGUMENTS           DPDK's EAL options.\n"
		       "fault=K=V,...           loss, reorder, duplicate, corrupt, delay_us, seed.",
	.config = configure,
	.config_complete = check_config,
	.get_ready = try_server,
	.after_fork = start,
	.cleanup = stop,
	.unload = unload,
	.open = open_connection,
	.get_size = get_size,
	.can_write = is_writable,
	.can_multi_conn = always,
	.can_fua = has_fua,
	.pread = read_range,
	.pwrite = write_range,
	.trim = trim_range,
	.zero = zero_range,
	.flush = flush,
};

/* The macro defines it without declaring it. */
struct nbdkit_plugin *plugin_init(void);

NBDKIT_REGISTER_PLUGIN(plugin)
