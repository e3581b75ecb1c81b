/* SPDX-License-Identifier: BSD-3-Clause */

/* Results, for people and for scripts. */
#include "report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

struct text {
	char chars[24];
};

static struct text size_text(uint32_t bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
	unsigned unit = 0;
	struct text text;

	for (; bytes != 0 && bytes % 1024 == 0 && unit < 3; unit++)
		bytes /= 1024;
	snprintf(text.chars, sizeof(text.chars), "%" PRIu32 " %s", bytes, units[unit]);
	return text;
}

static struct text rate_text(double per_s)
{
	struct text text;

	if (per_s >= 1e6)
		snprintf(text.chars, sizeof(text.chars), "%.2f M", per_s / 1e6);
	else if (per_s >= 1e3)
		snprintf(text.chars, sizeof(text.chars), "%.2f k", per_s / 1e3);
	else
		snprintf(text.chars, sizeof(text.chars), "%.2f", per_s);
	return text;
}

static double gbps(const struct workload *work, double ops_per_s)
{
	return ops_per_s * work->size_bytes * 8 / 1e9;
}

static double rate_of(const struct result *result)
{
	return result->seconds > 0 ? (double)result->ops / result->seconds : 0;
}

static double quantile_us(const struct result *result, double fraction)
{
	return histogram_quantile_ticks(&result->latency, fraction) * result->us_per_tick;
}

void report_live(struct report *report, const struct workload *work, double elapsed_s,
		 double ops_per_s)
{
	if (!isatty(STDERR_FILENO))
		return;
	fprintf(stderr, ERASE_LINE "%s of %s: %.1f s, %s ops/s, %.3f Gb/s", op_names[work->op],
		size_text(work->size_bytes).chars, elapsed_s, rate_text(ops_per_s).chars,
		gbps(work, ops_per_s));
	report->has_live_line = true;
}

void report_clear_live(struct report *report)
{
	if (report->has_live_line)
		fputs(ERASE_LINE, stderr);
	report->has_live_line = false;
}

static void print_json_string(const char *text)
{
	putchar('"');
	for (const unsigned char *c = (const unsigned char *)text; *c != '\0'; c++) {
		if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
			printf("\\u%04x", *c);
		else
			putchar(*c);
	}
	putchar('"');
}

static void print_json(const struct report *report, const struct result *result)
{
	const struct workload *work = &result->work;

	fputs("{\"device\":", stdout);
	print_json_string(report->device);
	printf(",\"packet_bytes\":%" PRIu32 ",\"op\":\"%s\",\"size\":%" PRIu32 ",\"depth\":%" PRIu32
	       ",\"qps\":%" PRIu32 ",\"engines\":%" PRIu32 ",\"mode\":\"%s\",\"verified\":%s",
	       report->packet_bytes, op_names[work->op], work->size_bytes, work->depth, result->qps,
	       work->lanes, report->mode, work->verify && result->errors == 0 ? "true" : "false");
	printf(",\"setup_seconds\":%.6f,\"seconds\":%.9f,\"ops\":%" PRIu64
	       ",\"ops_per_s\":%.3f,\"gbps\":%.9f",
	       result->setup_s, result->seconds, result->ops, rate_of(result),
	       gbps(work, rate_of(result)));
	printf(",\"p50_us\":%.3f,\"p99_us\":%.3f,\"p999_us\":%.3f,\"latency_samples\":%" PRIu64,
	       quantile_us(result, 0.5), quantile_us(result, 0.99), quantile_us(result, 0.999),
	       histogram_samples(&result->latency));
	printf(",\"packets\":%" PRIu64 ",\"retransmits\":%" PRIu64 ",\"lost_frames\":%" PRIu64
	       ",\"errors\":%" PRIu64 "}\n",
	       result->packets, result->retransmits, result->lost_frames, result->errors);
}

static void print_heading(const struct report *report, const struct result *result)
{
	const struct workload *work = &result->work;

	printf("%s%s over %s, %" PRIu32 "-byte packets", work->verify ? "verified " : "",
	       op_names[work->op], report->device, report->packet_bytes);
	if (work->op != OP_RAW)
		printf(", %" PRIu32 " %s engine%s, %" PRIu32 " QP%s set up in %.3f s", work->lanes,
		       report->mode, work->lanes == 1 ? "" : "s", result->qps,
		       result->qps == 1 ? "" : "s", result->setup_s);
	printf("\n%9s %6s %9s %8s %9s %9s %9s %8s %6s\n", "size", "depth", "ops/s", "Gb/s",
	       "p50 us", "p99 us", "p99.9 us", work->op == OP_RAW ? "lost" : "resent", "errors");
}

static void print_row(const struct result *result)
{
	const struct workload *work = &result->work;

	printf("%9s %6" PRIu32 " %9s %8.3f %9.2f %9.2f %9.2f %8" PRIu64 " %6" PRIu64 "\n",
	       size_text(work->size_bytes).chars, work->depth, rate_text(rate_of(result)).chars,
	       gbps(work, rate_of(result)), quantile_us(result, 0.5), quantile_us(result, 0.99),
	       quantile_us(result, 0.999),
	       work->op == OP_RAW ? result->lost_frames : result->retransmits, result->errors);
}

enum status report_result(struct report *report, const struct result *result)
{
	report_clear_live(report);
	if (report->json) {
		print_json(report, result);
	} else {
		if (!report->has_heading)
			print_heading(report, result);
		report->has_heading = true;
		print_row(result);
	}
	if (fflush(stdout) != 0)
		return complain(STATUS_FAILED, "can't write the results: %s", strerror(errno));
	return STATUS_OK;
}
