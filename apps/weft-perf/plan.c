/* SPDX-License-Identifier: BSD-3-Clause */

/* What a client is asked to measure, and the options that say so. */
#include "plan.h"

#include <string.h>

#include <weft.h>

#include "clock.h"
#include "plan_text.h"

#define MAX_COUNT UINT64_C(1000000000000000)

void plan_init(struct plan *plan)
{
	*plan = (struct plan){
		.work = {.atomic_op = WEFT_ATOMIC_SUM,
			 .atomic_type = WEFT_UINT64,
			 .warmup_ns = 50 * NS_PER_MS},
	};
}

static enum status parse_swap(const char *option, const char *text, void *place)
{
	if (strlen(text) != 1 || strchr("248", text[0]) == NULL)
		return complain(STATUS_USAGE, "%s takes 2, 4 or 8 (bytes), not \"%s\"", option,
				text);
	*(uint32_t *)place = (uint32_t)(text[0] - '0');
	return STATUS_OK;
}

static enum status parse_requests(const char *option, const char *text, void *place)
{
	return parse_count(option, text, 1, MAX_COUNT, place);
}

static enum status parse_warmup(const char *option, const char *text, void *place)
{
	return parse_duration(option, text, 0, place);
}

void plan_add_settings(struct plan *plan, struct setting settings[MAX_SETTINGS + 1])
{
	struct workload *work = &plan->work;
	const struct setting own[] = {
		{"op", "OP",
		 "rpc (the default), send, write, read, fetch-add, atomic, raw, or a mix",
		 .parse = parse_op, .place = work},
		{"atomic", "OP:TYPE", "be --op atomic of this kind, such as cswap_eq:uint32",
		 .parse = parse_atomic, .place = work},
		{"size", "N[,N...]", "payload bytes (32); takes k, M, G; A:B doubles",
		 .parse = parse_sizes, .place = plan},
		{"depth", "N", "requests in flight, over all QPs (by op and size)",
		 .number = &work->depth, .least = 1, .most = MAX_DEPTH},
		{"qps", "N", "QPs to spread the work over (one for each engine)",
		 .number = &work->qps, .least = 1, .most = MAX_QPS},
		{"seconds", "S", "length of each size's run (1)", .duration_ns = &plan->run_ns},
		{"count", "N", "or its number of requests", .parse = parse_requests,
		 .place = &plan->count},
		{"warmup", "S", "untimed work before each run (0.05)", .parse = parse_warmup,
		 .place = &work->warmup_ns},
		{"pause", "S", "then stay connected and idle, and report the CPU that this takes",
		 .duration_ns = &plan->pause_ns},
		{"verify", "", "vary every payload, and check every byte and count",
		 .flag = &work->verify},
		{"single-receives", "", "post a receive for each message, however small",
		 .flag = &work->single_receives},
		{"tagged", "", "make the requests tagged sends", .flag = &work->tagged},
		{"immediate", "", "give sends and writes immediate data", .flag = &work->immediate},
		{"copy", "", "have sends and writes copied as they are posted",
		 .flag = &work->copy},
		{"no-fetch", "", "have --op atomic return nothing", .flag = &work->no_fetch},
		{"iov", "N", "cut each local buffer into a scatter list of so many entries",
		 .number = &work->iov_count, .least = 1, .most = WEFT_MAX_IOV},
		{"misalign", "N", "start the buffers so many bytes into a cache line",
		 .number = &work->misalign_bytes, .most = MAX_MISALIGN_BYTES},
		{"span", "BYTES", "spread the payloads at random over this much memory",
		 .bytes = &work->span_bytes, .most = WEFT_MAX_MESSAGE_BYTES},
		{"register", "", "register the local buffers too, and report how long that takes",
		 .flag = &work->registered},
		{"swap", "2|4|8", "swap the bytes of elements of this size in flight",
		 .parse = parse_swap, .place = &work->swap_bytes},
		{"zeros", "", "make the payloads zeros, which compress; others don't",
		 .flag = &work->zeros},
		{0},
	};

	while (settings->name != NULL)
		settings++;
	memcpy(settings, own, sizeof(own));
}

unsigned plan_runs(const struct plan *plan)
{
	return plan->size_count == 0 ? 1 : plan->size_count;
}

uint32_t plan_size_bytes(const struct plan *plan, unsigned run)
{
	return plan->size_count == 0 ? workload_default_bytes(&plan->work) : plan->sizes_bytes[run];
}

enum status plan_check(const struct plan *plan)
{
	struct workload work = plan->work;

	if (plan->count != 0 && plan->run_ns != 0)
		return complain(STATUS_USAGE, "give --seconds or --count, not both");
	for (unsigned run = 0; run < plan_runs(plan); run++) {
		work.size_bytes = plan_size_bytes(plan, run);

		const char *flaw = workload_flaw(&work);

		if (flaw != NULL)
			return complain(STATUS_USAGE, "%s", flaw);
	}
	return STATUS_OK;
}
