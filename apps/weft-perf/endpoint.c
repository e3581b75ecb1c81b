/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * One end of the link. Its device is opened here and lent to the context, so that a server can
 * turn to raw frames and back with no restart of the port, which a memif link doesn't survive.
 */
#include "endpoint.h"

#include <stdio.h>
#include <string.h>

#include "port_pair.h"

#define LENDER "weft-perf"

/* The device that the next weft_context_open() gets. Main thread only. */
static struct weft_device *loan;

static int lend(const struct weft_device_config *config, struct weft_device **device)
{
	(void)config;
	*device = loan;
	return 0;
}

static void take_back(struct weft_device *device)
{
	(void)device;
}

/* The lender has the real driver's own data path, so lending costs nothing. */
static enum status register_lender(const struct weft_driver *real)
{
	struct weft_driver lender = *real;

	lender.struct_bytes = sizeof(lender);
	lender.name = LENDER;
	lender.open = lend;
	lender.close = take_back;
	if (weft_driver_register(&lender) != 0)
		return complain(STATUS_FAILED, "%s", weft_last_error());
	return STATUS_OK;
}

static enum status open_with(struct endpoint *end, const char *name, const char *address,
			     const char *device_options)
{
	const struct options *options = end->options;
	const struct weft_device_config config = {
		.struct_bytes = sizeof(config),
		.address = address,
		.gateway = options->gateway,
		.options = device_options,
		.queues = options_all_engines(options),
		.mtu = options->mtu,
	};
	int error = weft_device_open(name, &config, &end->device);

	if (error != 0)
		return complain(status_of(error), "can't open %s: %s", name, weft_last_error());
	end->driver = end->device->driver;
	end->driver->format(end->device, &end->device->address, end->address, sizeof(end->address));
	return STATUS_OK;
}

static enum status open_device(struct endpoint *end, const char *name, const char *address)
{
	return open_with(end, name, address, end->options->device_options);
}

static enum status open_in_memory(struct endpoints *ends, const struct options *options, bool rings)
{
	unsigned threads = 2 * options_all_engines(options) + (options->mode == WEFT_MODE_RING);
	char server[DEVICE_NAME_BYTES];
	char client[DEVICE_NAME_BYTES];
	enum status status = eal_is_running() ? STATUS_OK : eal_start_private(threads);
	char queues[32];

	/* memif can give each engine a queue when both ends agree, as here they do. */
	snprintf(queues, sizeof(queues), "port_queues=%u", options_all_engines(options));

	const char *settings = options->device_options != NULL ? options->device_options : queues;

	if (status == STATUS_OK)
		status = rings ? port_pair_make_rings(options_all_engines(options), server, client)
			       : port_pair_make_memif(options->mtu, server, client);
	if (status == STATUS_OK)
		status = open_with(&ends->server, server, "198.18.0.1/24:7000", settings);
	if (status == STATUS_OK)
		status = open_with(&ends->client, client, "198.18.0.2/24:7000", settings);
	return status;
}

static enum status open_both(struct endpoints *ends, const struct options *options)
{
	const char *device = options->device;
	const char *address = options->local;

	if (device == NULL || strcmp(device, "dpdk") == 0)
		return open_in_memory(ends, options, false);
	if (strcmp(device, "rings") == 0)
		return open_in_memory(ends, options, true);
	if (is_dpdk_port(device))
		return complain(STATUS_USAGE, "%s is one end of a link: add --listen or --connect",
				device);
	if (address == NULL && strcmp(device, "udp") == 0)
		address = "127.0.0.1";

	enum status status = open_device(&ends->server, device, address);

	return status != STATUS_OK ? status : open_device(&ends->client, device, address);
}

static enum status open_one(struct endpoints *ends, const struct options *options)
{
	const char *device = options->device;
	char port[DEVICE_NAME_BYTES];
	char address[MESSAGE_BYTES];
	enum status status = eal_choose_device(&device, port);

	if (status != STATUS_OK)
		return status;

	if (options->connect != NULL) {
		if (is_dpdk_port(device) && options->local == NULL)
			return complain(
				STATUS_USAGE,
				"a client on %s needs its own address: add --local IP[/PREFIX]",
				device);
		return open_device(&ends->client, device, options->local);
	}
	if (options->local == NULL)
		return open_device(&ends->server, device, options->listen);
	snprintf(address, sizeof(address), "%s%s", options->local, strrchr(options->listen, ':'));
	return open_device(&ends->server, device, address);
}

enum status endpoints_open(struct endpoints *ends, const struct options *options)
{
	bool both = options->listen == NULL && options->connect == NULL;
	enum status status = STATUS_OK;

	*ends = (struct endpoints){.client.options = options, .server.options = options};
	if (options->eal_argc != 0)
		status = eal_start(options->eal_argc, options->eal_argv);
	if (status == STATUS_OK)
		status = both ? open_both(ends, options) : open_one(ends, options);
	if (status != STATUS_OK)
		return status;
	return register_lender(options->listen != NULL ? ends->server.driver : ends->client.driver);
}

static void close_device(struct endpoint *end)
{
	if (end->device != NULL)
		end->driver->close(end->device);
	end->device = NULL;
}

void endpoints_close(struct endpoints *ends)
{
	port_pair_part();
	close_device(&ends->client);
	close_device(&ends->server);
	eal_stop();
}

static enum status open_context(struct endpoint *end)
{
	const struct options *options = end->options;
	const struct weft_context_attr attr = {
		.struct_bytes = sizeof(attr),
		.device = LENDER,
		.capture = options->capture,
		.fault = options->fault,
		.key_file = options->key_files[0],
		.second_key_file = options->key_files[1],
		.flags = WEFT_CONTEXT_APP_POLLS_ENGINES |
			 (options->crc ? WEFT_CONTEXT_FORCE_CRC : 0) |
			 (options->compress ? WEFT_CONTEXT_COMPRESS : 0),
		.engines = options_all_engines(options),
		.timeout_ms = options->timeout_ms,
		.max_qps = 2 * MAX_QPS, /* One peer gets half. */
	};

	if (end->device == NULL)
		return STATUS_OK;
	loan = end->device;

	int error = weft_context_open(&attr, &end->ctx);

	return error == 0 ? STATUS_OK : complain(status_of(error), "%s", weft_last_error());
}

enum status endpoints_start(struct endpoints *ends)
{
	enum status status = open_context(&ends->server);

	return status != STATUS_OK ? status : open_context(&ends->client);
}

void endpoints_stop(struct endpoints *ends)
{
	weft_context_close(ends->client.ctx);
	weft_context_close(ends->server.ctx);
	ends->client.ctx = NULL;
	ends->server.ctx = NULL;
}

void endpoints_count(const struct endpoints *ends, uint64_t *packets, uint64_t *retransmits)
{
	const struct weft_context *contexts[] = {ends->client.ctx, ends->server.ctx};

	*packets = 0;
	*retransmits = 0;
	for (size_t i = 0; i < sizeof(contexts) / sizeof(contexts[0]); i++) {
		struct weft_stats stats = {.struct_bytes = sizeof(stats)};

		if (contexts[i] != NULL &&
		    weft_stats_get(contexts[i], WEFT_ALL_ENGINES, &stats) == 0) {
			*packets += stats.tx_packets;
			*retransmits += stats.retransmits;
		}
	}
}
