/* SPDX-License-Identifier: BSD-3-Clause */

/* The two hosts, and what happens between tests. */
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"

#define LOSSY "loss=0.1,reorder=0.05,duplicate=0.05,corrupt=0.02"

struct host client = {.link = &setup.client};
struct host server = {.link = &setup.server};

/* Opening a device can be slow, so hosts on default settings serve test after test. */
static bool in_use;
static bool reusable;

static int home_netns = -1;

void forget_last_error(void)
{
	weft_fail(0, "%s", "");
}

void check_result(const char *file, int line, const char *call, int result, int expected)
{
	if (result != expected)
		check_fail(file, line, "%s gave %d (%s), not %d", call, result, weft_last_error(),
			   expected);
	if (result < 0 && weft_last_error()[0] == '\0')
		check_fail(file, line, "%s left no words for its error", call);
	check_pass();
}

void host_enter(const struct host *host)
{
	if (setup.client.netns == NULL && setup.server.netns == NULL)
		return;
	if (host == NULL || host->link->netns == NULL) {
		CHECK_EQ(setns(home_netns, CLONE_NEWNET), 0);
		return;
	}

	char path[256];

	snprintf(path, sizeof(path), "/var/run/netns/%s", host->link->netns);
	int netns = open(path, O_RDONLY | O_CLOEXEC);

	if (netns < 0 || setns(netns, CLONE_NEWNET) != 0)
		FAIL("can't enter %s: %s", path, strerror(errno));
	close(netns);
}

struct weft_context_attr host_attr(const struct host *host)
{
	struct weft_context_attr attr = host->attr;

	attr.struct_bytes = sizeof(attr);
	attr.device = host->link->device;
	attr.gateway = host->link->gateway;
	attr.eal_args = host->link->eal_args;
	if (attr.device_options == NULL)
		attr.device_options = host->link->options;
	if (attr.address == NULL)
		attr.address = host->link->address;
	if (attr.key_file == NULL)
		attr.key_file = setup.key_file;
	if (setup.compresses)
		attr.flags |= WEFT_CONTEXT_COMPRESS;
	if (attr.mtu == 0)
		attr.mtu = setup.mtu;
	if (attr.timeout_ms == 0 && setup.time_scale > 1)
		attr.timeout_ms = scaled_ms(5000);
	return attr;
}

const char *with_port(const char *address, uint32_t port)
{
	const char *colon = strrchr(address, ':');
	bool has_port = colon != NULL && strchr(colon, ']') == NULL;
	size_t host_bytes = has_port ? (size_t)(colon - address) : strlen(address);
	size_t text_bytes = host_bytes + sizeof(":4294967295");
	char *text = blank(text_bytes);

	snprintf(text, text_bytes, "%.*s:%" PRIu32, (int)host_bytes, address, port);
	return text;
}

static void host_open(struct host *host)
{
	static uint64_t opened;
	struct weft_context_attr attr = host_attr(host);
	char device[256];
	char fault[128];

	if (attr.engines > setup.max_engines)
		skip("the link has too few queues");
	if (host->tapped) {
		snprintf(device, sizeof(device), "tap:%s", attr.device);
		attr.device = device;
	}
	if (setup.lossy && attr.fault == NULL) {
		snprintf(fault, sizeof(fault), LOSSY ",seed=%" PRIu64,
			 setup.seed * 1000 + opened++);
		attr.fault = fault;
	}
	if (host->info.port != 0)
		attr.address = with_port(attr.address, host->info.port);
	host_enter(host);
	CHECK_OK(weft_context_open(&attr, &host->ctx));
	host_enter(NULL);
	host->tap = host->tapped ? tap_latest() : NULL;
	host->info.struct_bytes = sizeof(host->info);
	CHECK_OK(weft_context_query(host->ctx, &host->info));
}

void host_close(struct host *host)
{
	channels_close(host);
	regions_close(host);
	weft_context_close(host->ctx);
	host->ctx = NULL;
	reusable = false;
}

static void hosts_close_for_good(void)
{
	host_close(&client);
	host_close(&server);
	client.info.port = 0;
	server.info.port = 0;
}

static bool has_defaults(const struct host *host)
{
	static const struct weft_context_attr defaults;

	return !host->tapped && !host->elsewhere &&
	       memcmp(&host->attr, &defaults, sizeof(defaults)) == 0;
}

struct weft_context *host_context(struct host *host)
{
	if (!in_use) {
		bool defaults = has_defaults(&client) && has_defaults(&server);

		if (!defaults && reusable)
			hosts_close_for_good();
		swapping_reset();
		in_use = true;
		reusable = defaults;
		/* A memif client finds its server only if that has started. */
		if (server.ctx == NULL && !server.elsewhere)
			host_open(&server);
		if (client.ctx == NULL && !client.elsewhere)
			host_open(&client);
	}
	if (host->ctx == NULL)
		host_open(host);
	return host->ctx;
}

void host_silence(struct host *host)
{
	tap_cut(host->tap, true, true);
}

struct weft_stats host_stats(struct host *host)
{
	struct weft_stats stats = {.struct_bytes = sizeof(stats)};

	CHECK_OK(weft_stats_get(host_context(host), WEFT_ALL_ENGINES, &stats));
	return stats;
}

uint32_t use_short_timeout(void)
{
	client.attr.timeout_ms = scaled_ms(500);
	server.attr.timeout_ms = client.attr.timeout_ms;
	return client.attr.timeout_ms;
}

static void poll_engines(const struct host *host)
{
	if (host->ctx != NULL && (host->attr.flags & WEFT_CONTEXT_APP_POLLS_ENGINES) != 0)
		for (uint32_t engine = 0; engine < host->info.engines; engine++)
			CHECK_GE(weft_engine_poll(host->ctx, engine), 0);
}

void hosts_poll_engines(void)
{
	poll_engines(&client);
	poll_engines(&server);
}

bool hosts_are_idle(void)
{
	return (client.ctx == NULL || host_stats(&client).qps == 0) &&
	       (server.ctx == NULL || host_stats(&server).qps == 0);
}

static void verify(void)
{
	workers_join();
	channels_verify();
}

static void tear_down(bool passed)
{
	free(workers_stop());
	channels_close(NULL);
	regions_close(NULL);
	if (!passed || !reusable)
		hosts_close_for_good();
	memory_free();
	client.attr = server.attr = (struct weft_context_attr){0};
	client.tapped = server.tapped = false;
	client.elsewhere = server.elsewhere = false;
	in_use = false;
}

int harness_start(int argc, char **argv)
{
	home_netns = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	/* Deaths are what many tests are about. WEFT_LOG brings the lines back. */
	weft_log_set(WEFT_LOG_NONE, NULL, NULL);
	tap_register();
	return setup_parse(argc, argv);
}

int harness_main(int argc, char **argv)
{
	static const struct fixture fixture = {.verify = verify, .tear_down = tear_down};
	int first = harness_start(argc, argv);
	int status = check_run(&fixture, argv + first, argc - first);

	hosts_close_for_good();
	return status;
}
