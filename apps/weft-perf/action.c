/* SPDX-License-Identifier: BSD-3-Clause */

/* The table of the console's commands, and those that change or wait for something. */
#include <errno.h>
#include <string.h>
#include <strings.h>

#include <rte_string_fns.h>

#include "clock.h"
#include "command.h"
#include "plan_text.h"
#include "show.h"

static bool is_running(const struct console *console)
{
	return console->station->forward.phase != PHASE_IDLE;
}

/* Returns once it is measuring, or has ended if it has a length. */
static void begin_run(struct console *console)
{
	struct station *station = console->station;
	const struct plan *plan = &console->options->plan;
	bool ends_itself = plan->count != 0 || plan->run_ns != 0;

	run_start(&station->forward, &station->team, plan, console_size_bytes(plan),
		  &station->report);
	while (station_is_busy(station) && (ends_itself || station->forward.phase != PHASE_MEASURE))
		console_work(console);
}

static bool start(struct console *console, const char *value)
{
	(void)value;
	if (is_running(console))
		return complain(false, "it has already started");
	begin_run(console);
	return true;
}

/* A run may have ended by failing, which was reported then, so this is never a mistake. */
static bool stop(struct console *console, const char *value)
{
	(void)value;
	if (!is_running(console))
		fputs("Nothing is running.\n", console->out);
	console_stop(console);
	return true;
}

/* Both ends agree on the work when they connect, so new work is a new run. */
static bool adopt(struct console *console, const struct plan *plan)
{
	bool was_running = is_running(console);

	console_stop(console);
	console->options->plan = *plan;
	if (was_running && !console->quitting)
		begin_run(console);
	return true;
}

static bool set_op(struct console *console, const char *value)
{
	struct plan plan = console->options->plan;

	if (parse_op("set op", value, &plan.work) != STATUS_OK)
		return false;
	if (plan.work.op == OP_RAW)
		return complain(
			false,
			"raw frames bypass what the console drives: run --op raw without it");
	return adopt(console, &plan);
}

static bool set_size(struct console *console, const char *value)
{
	struct plan plan = console->options->plan;

	if (parse_sizes("set size", value, &plan) != STATUS_OK)
		return false;
	if (plan.size_count != 1)
		return complain(false, "set size takes one size, not \"%s\"", value);
	return adopt(console, &plan);
}

static bool set_depth(struct console *console, const char *value)
{
	struct plan plan = console->options->plan;

	plan.work.depth = 0;
	return (strcasecmp(value, "auto") == 0 ||
		parse_u32("set depth", value, 1, MAX_DEPTH, &plan.work.depth) == STATUS_OK) &&
	       adopt(console, &plan);
}

static bool set_qps(struct console *console, const char *value)
{
	struct plan plan = console->options->plan;

	return parse_u32("set qps", value, 1, MAX_QPS, &plan.work.qps) == STATUS_OK &&
	       adopt(console, &plan);
}

static bool set_verify(struct console *console, const char *value)
{
	struct plan plan = console->options->plan;

	plan.work.verify = strcasecmp(value, "on") == 0;
	if (!plan.work.verify && strcasecmp(value, "off") != 0)
		return complain(false, "set verify takes on or off, not \"%s\"", value);
	return adopt(console, &plan);
}

/* People part settings with spaces too. Those beside a sign only pad it. */
static void join_settings(const char *value, char fault[LINE_BYTES])
{
	for (const char *c = value; *c != '\0'; c++) {
		if (*c != ' ')
			*fault++ = *c;
		else if (strchr(",=", c[-1]) == NULL && strchr(",=%", c[1]) == NULL)
			*fault++ = ',';
	}
	*fault = '\0';
}

/* Ends agree on the CRC when they meet, so turning it on takes new contexts. */
static void reconnect_with_crc(struct console *console)
{
	bool was_running = is_running(console);

	fputs("corrupt needs the CRC, which this link was not using: turning it on.\n",
	      console->out);
	console_stop(console);
	console->options->crc = true;
	console_restart(console);
	if (was_running && !console->quitting)
		begin_run(console);
}

static int apply_fault(const struct endpoints *ends, const char *fault)
{
	int error = ends->client.ctx != NULL ? weft_fault_set(ends->client.ctx, fault) : 0;

	return error == 0 && ends->server.ctx != NULL ? weft_fault_set(ends->server.ctx, fault)
						      : error;
}

static bool set_fault(struct console *console, const char *value)
{
	char fault[LINE_BYTES] = HARMLESS_FAULT;

	if (console->station->team.raw)
		return complain(false, "a client has the bare device, which takes no faults");
	if (strcasecmp(value, "none") != 0 && strcasecmp(value, "off") != 0)
		join_settings(value, fault);

	int error = apply_fault(&console->station->ends, fault);

	if (error == -EOPNOTSUPP && console->options->listen != NULL)
		return complain(false, "%s: start the server with --crc", weft_last_error());
	if (error != 0 && error != -EOPNOTSUPP)
		return complain(false, "%s", weft_last_error());
	rte_strlcpy(console->fault, fault, sizeof(console->fault));
	console->options->fault = console->fault;
	if (error == -EOPNOTSUPP)
		reconnect_with_crc(console);
	return true;
}

static bool let_time_pass(struct console *console, const char *value)
{
	uint64_t start_ns = clock_ns();
	uint64_t length_ns;

	if (parse_duration("sleep", value, 0, &length_ns) != STATUS_OK)
		return false;
	for (bool well = true; well && clock_ns() - start_ns < length_ns;)
		well = console_work(console);
	return true;
}

static bool help(struct console *console, const char *value)
{
	char text[MESSAGE_BYTES];

	(void)value;
	for (unsigned i = 0; command_describe("", i, text, sizeof(text)); i++)
		fprintf(console->out, "  %s\n", text);
	return true;
}

static bool quit(struct console *console, const char *value)
{
	(void)value;
	console->quitting = true;
	return true;
}

#define CHOICES(...)                     \
	.choices = (const char *const[]) \
	{                                \
		__VA_ARGS__, NULL        \
	}

const struct command commands[] = {
	{"start", NULL, "connect, warm up and start to measure", .for_clients = true,
	 .obey = start},
	{"stop", NULL, "end the run and print its result", .for_clients = true, .obey = stop},
	{"set op", "OP", "rpc, send, write, read, fetch-add or a mix: read:7,write:3",
	 CHOICES("rpc", "send", "write", "read", "fetch-add"), .for_clients = true, .obey = set_op},
	{"set size", "BYTES", "payload bytes; takes k, M, G", .for_clients = true,
	 .obey = set_size},
	{"set depth", "N|auto", "requests in flight, over all QPs", CHOICES("auto"),
	 .for_clients = true, .obey = set_depth},
	{"set qps", "N", "QPs to spread the work over", .for_clients = true, .obey = set_qps},
	{"set verify", "on|off", "check every byte and count", CHOICES("on", "off"),
	 .for_clients = true, .obey = set_verify},
	{"set fault", "K=V,...|none", "loss, reorder, duplicate, corrupt, delay_us, seed",
	 CHOICES("none", "loss=", "reorder=", "duplicate=", "corrupt=", "delay_us=", "seed="),
	 .obey = set_fault},
	{"show config", NULL, "the settings", .obey = show_config},
	{"show port info", NULL, "the device, its bus and its link", .obey = show_port_info},
	{"show stats", NULL, "the run's rates and latencies, and the counters", .obey = show_stats},
	{"show histogram", NULL, "the spread of the run's latencies", .obey = show_histogram},
	{"clear stats", NULL, "count from here", .obey = clear_stats},
	{"sleep", "SECONDS", "let traffic flow before the next command", .obey = let_time_pass},
	{"help", NULL, "this list", .obey = help},
	{"quit", NULL, "stop and leave", .obey = quit},
	{0},
};
