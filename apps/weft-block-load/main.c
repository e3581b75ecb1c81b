/* SPDX-License-Identifier: BSD-3-Clause */

/* weft-block-load measures a block server, speaking its protocol directly. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "clock.h"
#include "load.h"
#include "network.h"

char program_name[] = "weft-block-load";

struct options {
	struct network network;
	struct load_plan plan;
	const char *op;
	bool overwrite;
	bool json;
};

static enum status check_options(struct options *options)
{
	struct load_plan *plan = &options->plan;

	plan->writes = strcmp(options->op, "write") == 0;
	if (plan->server == NULL)
		return complain(STATUS_USAGE, "give --connect IP:PORT");
	if (!plan->writes && strcmp(options->op, "read") != 0)
		return complain(STATUS_USAGE, "--op takes read or write, not \"%s\"", options->op);
	if (plan->writes && !options->overwrite)
		return complain(STATUS_USAGE, "--op write destroys what is on the disk: add "
					      "--overwrite if you mean it");
	if (plan->fua && !plan->writes)
		return complain(STATUS_USAGE, "--fua needs --op write");
	if (plan->size_bytes == 0 || plan->size_bytes > BLOCK_MAX_TRANSFER_BYTES)
		return complain(STATUS_USAGE, "--size takes from 1 byte to %dk",
				BLOCK_MAX_TRANSFER_BYTES >> 10);
	if (plan->count != 0 && plan->run_ns != 0)
		return complain(STATUS_USAGE, "give --seconds or --count, not both");
	if (plan->count == 0 && plan->run_ns == 0)
		plan->run_ns = NS_PER_SECOND;
	return STATUS_OK;
}

static enum status parse_options(struct options *options, int argc, char **argv)
{
	struct load_plan *plan = &options->plan;
	const struct setting settings[] = {
		{"connect", "IP:PORT", "where weft-blockd listens", .address = &plan->server,
		 .least = 1},
		{"op", "read|write", "what to do (read)", .text = &options->op},
		{"overwrite", "", "allow writes, which destroy the disk's data",
		 .flag = &options->overwrite},
		{"fua", "", "make each write durable", .flag = &plan->fua},
		{"size", "BYTES", "of each command, up to 256k (4k)", .bytes = &plan->size_bytes,
		 .most = UINT32_MAX},
		{"sequential", "", "go through the disk in order, not at random",
		 .flag = &plan->sequential},
		{"depth", "N", "commands in flight on each connection (64)", .number = &plan->depth,
		 .least = 1, .most = BLOCK_DEPTH},
		{"clients", "N", "connections (1)", .number = &plan->clients, .least = 1,
		 .most = LOAD_MAX_CLIENTS},
		{"seconds", "S", "length of the run (1)", .duration_ns = &plan->run_ns},
		{"count", "N", "or its number of commands", .number = &plan->count, .least = 1,
		 .most = UINT32_MAX},
		{"json", "", "print the result as a JSON object", .flag = &options->json},
		NETWORK_SETTINGS(&options->network),
		{0},
	};
	enum status status = settings_parse(settings,
					    "--connect IP:PORT [options]\n\n"
					    "Measure weft-blockd. Defaults are in brackets.",
					    argc, argv);

	return status ?: check_options(options);
}

static enum status report(const struct options *options, const struct load_result *result)
{
	const struct load_plan *plan = &options->plan;
	double seconds = (double)result->elapsed_ns / (double)NS_PER_SECOND;
	double rate = (double)result->ops / seconds;
	double gbps = rate * (double)plan->size_bytes * 8e-9;
	double p50_us = histogram_quantile_ticks(&result->latencies_ns, 0.5) / (double)NS_PER_US;
	double p99_us = histogram_quantile_ticks(&result->latencies_ns, 0.99) / (double)NS_PER_US;

	if (options->json)
		printf("{\"op\":\"%s\",\"size\":%" PRIu64 ",\"depth\":%u,\"clients\":%u,"
		       "\"ops\":%" PRIu64 ",\"seconds\":%.6f,\"ops_per_s\":%.1f,\"gbps\":%.4f,"
		       "\"p50_us\":%.2f,\"p99_us\":%.2f}\n",
		       options->op, plan->size_bytes, plan->depth, plan->clients, result->ops,
		       seconds, rate, gbps, p50_us, p99_us);
	else
		printf("%" PRIu64 " %ss of %" PRIu64 " B in %.3f s: %.0f a second, %.2f Gb/s, "
		       "median %.1f us, 99%% within %.1f us\n",
		       result->ops, options->op, plan->size_bytes, seconds, rate, gbps, p50_us,
		       p99_us);
	if (fflush(stdout) != 0)
		return complain(STATUS_FAILED, "can't print the result: %s", strerror(errno));
	return STATUS_OK;
}

int main(int argc, char **argv)
{
	static struct options options = {
		.network = NETWORK_DEFAULTS,
		.plan = {.size_bytes = 4096, .depth = BLOCK_DEPTH, .clients = 1},
		.op = "read",
	};
	static struct load_result result;
	struct weft_context *ctx = NULL;
	enum status status = parse_options(&options, argc, argv);

	/* A failure gets one line, which is this program's own. WEFT_LOG still overrides this. */
	weft_log_set(WEFT_LOG_NONE, NULL, NULL);
	catch_signals();
	status = status ?: network_prepare(&options.network, argc, argv);
	status = status ?: network_open(&options.network, NULL, &ctx);
	status = status ?: load_run(ctx, &options.plan, &result);
	status = status ?: report(&options, &result);
	weft_context_close(ctx);
	eal_stop();
	return (int)status;
}
