/* SPDX-License-Identifier: BSD-3-Clause */

/* Results, for people and for scripts. */
#include "report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
	MAX_BANDS = 128,
	BAR_COLUMNS = 40
};

/* The samples above the previous limit, up to this one. */
struct band {
	double limit_us;
	uint64_t samples;
};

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

void result_subtract(struct result *result, const struct result *earlier)
{
	result->seconds -= earlier->seconds;
	result->ops -= earlier->ops;
	for (unsigned op = 0; op < MIXABLE_OPS; op++)
		result->mixed_ops[op] -= earlier->mixed_ops[op];
	result->packets -= earlier->packets;
	result->retransmits -= earlier->retransmits;
	result->errors -= earlier->errors;
	histogram_subtract(&result->latency, &earlier->latency);
}

static double rate_of(const struct result *result)
{
	return result->seconds > 0 ? (double)result->ops / result->seconds : 0;
}

static double gbps_of(const struct result *result)
{
	const struct workload *work = &result->work;
	double bytes = work->op == OP_MIX ? 0 : (double)result->ops * work->size_bytes;

	for (enum op op = 0; work->op == OP_MIX && op < MIXABLE_OPS; op++)
		bytes += (double)result->mixed_ops[op] * workload_payload_bytes(work, op);
	return result->seconds > 0 ? bytes * 8 / 1e9 / result->seconds : 0;
}

static const char *mode_name(const struct report *report)
{
	return report->options->mode == WEFT_MODE_RING ? "ring" : "inline";
}

/* What ends a line about two-way work. */
static const char *direction_suffix(const struct result *result)
{
	return result->reverse ? " reverse" : result->work.back_port != 0 ? " forward" : "";
}

static double quantile_us(const struct result *result, double fraction)
{
	return histogram_quantile_ticks(&result->latency, fraction) * result->us_per_tick;
}

/* Ten bands to a decade, at round numbers. Returns how many have samples. */
static unsigned find_bands(const struct result *result, struct band bands[MAX_BANDS])
{
	static const double steps[] = {1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.4, 8};
	const unsigned step_count = sizeof(steps) / sizeof(steps[0]);
	uint64_t total = histogram_samples(&result->latency);
	uint64_t seen = 0;
	double decade_us = 0.01;
	unsigned count = 0;

	for (unsigned i = 0; i < MAX_BANDS && seen < total; i++) {
		double limit_us = decade_us * steps[i % step_count];
		uint64_t below =
			histogram_samples_up_to(&result->latency, limit_us / result->us_per_tick);

		if (below > seen)
			bands[count++] = (struct band){limit_us, below - seen};
		seen = below;
		if (i % step_count == step_count - 1)
			decade_us *= 10;
	}
	return count;
}

void report_histogram(FILE *out, const struct result *result)
{
	struct band bands[MAX_BANDS];
	unsigned count = find_bands(result, bands);
	double total = (double)histogram_samples(&result->latency);
	uint64_t seen = 0;

	fprintf(out, "%12s %12s %10s\n", "up to us", "samples", "so far %");
	for (unsigned i = 0; i < count; i++) {
		unsigned columns = 1 + (unsigned)((double)bands[i].samples / total * BAR_COLUMNS);

		seen += bands[i].samples;
		fprintf(out, "%12.9g %12" PRIu64 " %10.4f ", bands[i].limit_us, bands[i].samples,
			100 * (double)seen / total);
		while (columns-- > 0)
			putc('#', out);
		putc('\n', out);
	}
}

static void print_json_string(FILE *out, const char *text)
{
	putc('"', out);
	for (const unsigned char *c = (const unsigned char *)text; *c != '\0'; c++) {
		if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
			fprintf(out, "\\u%04x", *c);
		else
			putc(*c, out);
	}
	putc('"', out);
}

static void print_json_mix(FILE *out, const struct result *result)
{
	const char *separator = "";

	fputs(",\"mix\":{", out);
	for (enum op op = 0; op < MIXABLE_OPS; op++) {
		if (!workload_has(&result->work, op))
			continue;
		fprintf(out, "%s\"%s\":%" PRIu64, separator, op_names[op], result->mixed_ops[op]);
		separator = ",";
	}
	putc('}', out);
}

static void print_json_histogram(FILE *out, const struct result *result)
{
	struct band bands[MAX_BANDS];
	unsigned count = find_bands(result, bands);

	fputs(",\"histogram\":[", out);
	for (unsigned i = 0; i < count; i++)
		fprintf(out, "%s[%.9g,%" PRIu64 "]", i == 0 ? "" : ",", bands[i].limit_us,
			bands[i].samples);
	putc(']', out);
}

/* All of an object but its braces. */
static void print_json_members(FILE *out, const struct report *report, const struct result *result)
{
	const struct workload *work = &result->work;
	char name[OP_NAME_BYTES];

	fputs("\"device\":", out);
	print_json_string(out, report->device);
	fprintf(out,
		",\"packet_bytes\":%" PRIu32 ",\"op\":\"%s\",\"size\":%" PRIu32
		",\"depth\":%" PRIu32 ",\"qps\":%" PRIu32 ",\"engines\":%" PRIu32
		",\"mode\":\"%s\",\"verified\":%s",
		report->packet_bytes, workload_name(work, name), work->size_bytes, work->depth,
		work->qps, work->lanes, mode_name(report),
		work->verify && result->errors == 0 ? "true" : "false");
	fprintf(out,
		",\"direction\":\"%s\",\"setup_seconds\":%.6f,\"seconds\":%.9f,\"ops\":%" PRIu64
		",\"ops_per_s\":%.3f,\"gbps\":%.9f",
		result->reverse ? "reverse" : "forward", result->setup_s, result->seconds,
		result->ops, rate_of(result), gbps_of(result));
	fprintf(out,
		",\"p50_us\":%.3f,\"p99_us\":%.3f,\"p999_us\":%.3f,\"latency_samples\":%" PRIu64,
		quantile_us(result, 0.5), quantile_us(result, 0.99), quantile_us(result, 0.999),
		histogram_samples(&result->latency));
	fprintf(out,
		",\"packets\":%" PRIu64 ",\"retransmits\":%" PRIu64 ",\"lost_frames\":%" PRIu64
		",\"errors\":%" PRIu64,
		result->packets, result->retransmits, result->lost_frames, result->errors);
	fprintf(out, ",\"connect_seconds\":%.9f,\"close_seconds\":%.9f", result->connect_s,
		result->close_s);
	if (work->registered)
		fprintf(out, ",\"register_seconds\":%.9f", result->register_s);
	if (result->pause_cpu != 0)
		fprintf(out, ",\"pause_cpu\":%.6f", result->pause_cpu);
	if (work->op == OP_MIX)
		print_json_mix(out, result);
	if (report->options->histogram)
		print_json_histogram(out, result);
}

void report_live(const struct result *stretch, double elapsed_s)
{
	const struct workload *work = &stretch->work;

	line_erase();
	fprintf(stderr, "\r%s of %s: %.1f s, %s ops/s, %.3f Gb/s", op_names[work->op],
		size_text(work->size_bytes).chars, elapsed_s, rate_text(rate_of(stretch)).chars,
		gbps_of(stretch));
	line_left_open(STDERR_FILENO);
}

void report_period(const struct report *report, const struct result *stretch, double elapsed_s)
{
	line_erase();
	if (report->options->json) {
		flockfile(stderr);
		fprintf(stderr, "{\"elapsed_s\":%.6f,", elapsed_s);
		print_json_members(stderr, report, stretch);
		fputs("}\n", stderr);
		funlockfile(stderr);
		return;
	}
	fprintf(stderr,
		"%7.2f s: %s ops/s, %.3f Gb/s, p50 %.2f us, p99 %.2f us, %" PRIu64 " resent%s\n",
		elapsed_s, rate_text(rate_of(stretch)).chars, gbps_of(stretch),
		quantile_us(stretch, 0.5), quantile_us(stretch, 0.99), stretch->retransmits,
		direction_suffix(stretch));
}

void report_traffic(const struct report *report, const struct weft_stats *before,
		    const struct weft_stats *after, double seconds)
{
	double rx_per_s = (double)(after->rx_packets - before->rx_packets) / seconds;
	double tx_per_s = (double)(after->tx_packets - before->tx_packets) / seconds;
	double rx_gbps = (double)(after->rx_bytes - before->rx_bytes) * 8 / 1e9 / seconds;
	double tx_gbps = (double)(after->tx_bytes - before->tx_bytes) * 8 / 1e9 / seconds;
	uint64_t retransmits = after->retransmits - before->retransmits;

	line_erase();
	if (report->options->json)
		fprintf(stderr,
			"{\"seconds\":%.6f,\"rx_packets_per_s\":%.3f,\"rx_gbps\":%.9f,"
			"\"tx_packets_per_s\":%.3f,\"tx_gbps\":%.9f,\"retransmits\":%" PRIu64
			",\"peers\":%" PRIu64 "}\n",
			seconds, rx_per_s, rx_gbps, tx_per_s, tx_gbps, retransmits, after->peers);
	else
		fprintf(stderr,
			"in: %s packets/s, %.3f Gb/s; out: %s packets/s, %.3f Gb/s; %" PRIu64
			" resent; %" PRIu64 " peers\n",
			rate_text(rx_per_s).chars, rx_gbps, rate_text(tx_per_s).chars, tx_gbps,
			retransmits, after->peers);
}

static void print_heading(const struct report *report, const struct result *result)
{
	const struct workload *work = &result->work;
	char name[OP_NAME_BYTES];

	printf("%s%s over %s, %" PRIu32 "-byte packets", work->verify ? "verified " : "",
	       workload_name(work, name), report->device, report->packet_bytes);
	if (work->op != OP_RAW)
		printf(", %" PRIu32 " %s engine%s, %" PRIu32 " QP%s set up in %.3f s", work->lanes,
		       mode_name(report), work->lanes == 1 ? "" : "s", work->qps,
		       work->qps == 1 ? "" : "s", result->setup_s);
	printf("\n%9s %6s %9s %8s %9s %9s %9s %8s %6s\n", "size", "depth", "ops/s", "Gb/s",
	       "p50 us", "p99 us", "p99.9 us", work->op == OP_RAW ? "lost" : "resent", "errors");
}

static void print_row(const struct result *result)
{
	const struct workload *work = &result->work;

	printf("%9s %6" PRIu32 " %9s %8.3f %9.2f %9.2f %9.2f %8" PRIu64 " %6" PRIu64 "%s\n",
	       size_text(work->size_bytes).chars, work->depth, rate_text(rate_of(result)).chars,
	       gbps_of(result), quantile_us(result, 0.5), quantile_us(result, 0.99),
	       quantile_us(result, 0.999),
	       work->op == OP_RAW ? result->lost_frames : result->retransmits, result->errors,
	       direction_suffix(result));
}

enum status report_result(struct report *report, const struct result *result)
{
	const struct options *options = report->options;

	line_erase();
	if (options->json) {
		putchar('{');
		print_json_members(stdout, report, result);
		puts("}");
	} else {
		if (!report->has_heading)
			print_heading(report, result);
		print_row(result);
		if (result->work.registered)
			printf("registered in %.1f us\n", result->register_s * 1e6);
		if (result->pause_cpu != 0)
			printf("%.2f%% of a CPU while idle\n", result->pause_cpu * 100);
		if (options->histogram)
			report_histogram(stdout, result);
		/* Rows share a heading only if nothing comes between them. */
		report->has_heading = !options->histogram && options->stats_period_ns == 0 &&
				      options->listen == NULL && !options_want_console(options) &&
				      !result->work.registered && result->pause_cpu == 0;
	}
	if (fflush(stdout) != 0)
		return complain(STATUS_FAILED, "can't write the results: %s", strerror(errno));
	return STATUS_OK;
}
