/* SPDX-License-Identifier: BSD-3-Clause */

/* Reports as lines of text and as JSON. */
#include "telemetry/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/compiler.h"

static struct wf_text_report *text_of(struct wf_report *report)
{
	return WF_CONTAINER_OF(report, struct wf_text_report, base);
}

__attribute__((format(printf, 2, 3))) static void append(struct wf_text_report *report,
							 const char *format, ...)
{
	const bool has_room = report->length < report->text_bytes;
	va_list args;

	va_start(args, format);
	report->length +=
		(size_t)vsnprintf(has_room ? report->text + report->length : NULL,
				  has_room ? report->text_bytes - report->length : 0, format, args);
	va_end(args);
}

static bool is_in_list(const struct wf_text_report *report)
{
	return report->containers[report->depth] != WF_GROUP;
}

static void start_entry(struct wf_text_report *report, const char *name)
{
	if (!report->is_empty && (report->json || is_in_list(report)))
		append(report, ",");
	report->is_empty = false;
	if (is_in_list(report))
		return;
	if (report->json)
		append(report, "\"%s\":", name);
	else
		append(report, "%*s%s:", 2 * (int)report->depth, "", name);
}

static void end_entry(struct wf_text_report *report)
{
	if (!report->json && !is_in_list(report))
		append(report, "\n");
}

static void text_open(struct wf_report *base, const char *name, enum wf_container container)
{
	struct wf_text_report *report = text_of(base);

	start_entry(report, name);
	if (report->json)
		append(report, container == WF_GROUP ? "{" : "[");
	report->containers[++report->depth] = container;
	report->is_empty = true;
	end_entry(report);
}

static void text_close(struct wf_report *base)
{
	struct wf_text_report *report = text_of(base);

	if (report->json)
		append(report, is_in_list(report) ? "]" : "}");
	else if (is_in_list(report))
		append(report, report->is_empty ? " none\n" : "\n");
	report->depth--;
	report->is_empty = false;
}

static void text_number(struct wf_report *base, const char *name, uint64_t value)
{
	struct wf_text_report *report = text_of(base);

	start_entry(report, name);
	append(report, "%s%" PRIu64, report->json ? "" : " ", value);
	end_entry(report);
}

static void text_string(struct wf_report *base, const char *name, const char *value)
{
	struct wf_text_report *report = text_of(base);

	start_entry(report, name);
	if (!report->json) {
		append(report, " %s", value != NULL ? value : "unknown");
	} else if (value == NULL) {
		append(report, "null");
	} else {
		append(report, "\"");
		for (const char *c = value; *c != '\0'; c++)
			append(report, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
		append(report, "\"");
	}
	end_entry(report);
}

void wf_text_report_start(struct wf_text_report *report, bool json, char *text, size_t text_bytes)
{
	*report = (struct wf_text_report){
		.base = {text_open, text_close, text_number, text_string},
		.text_bytes = text_bytes,
		.json = json,
		.is_empty = true,
	};
	report->text = text;
	append(report, "%s", json ? "{" : "");
}

size_t wf_text_report_end(struct wf_text_report *report)
{
	append(report, "%s", report->json ? "}" : "");
	return report->length;
}

void wf_report_text(struct wf_report *report, const char *name, const char *value)
{
	char printable[512];

	snprintf(printable, sizeof(printable), "%s", value != NULL ? value : "");
	/* Names of interfaces and versions of firmware may hold any byte, and JSON may not. */
	for (char *c = printable; *c != '\0'; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
	report->string(report, name, printable[0] != '\0' ? printable : NULL);
}

void wf_report_measure(struct wf_report *report, const char *name, int64_t value)
{
	if (value < 0)
		report->string(report, name, NULL);
	else
		report->number(report, name, (uint64_t)value);
}
