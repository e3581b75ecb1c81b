/* SPDX-License-Identifier: BSD-3-Clause */

/* Named values, written once and shown as text, as JSON or through DPDK's telemetry. */
#ifndef WF_TELEMETRY_REPORT_H
#define WF_TELEMETRY_REPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "weft.h"

/* A report is a group. Groups hold named values, lists and groups; lists hold nameless values. */
enum wf_container {
	WF_GROUP,
	WF_NUMBER_LIST,
	WF_STRING_LIST,
};

enum {
	WF_REPORT_MAX_DEPTH = 3
};

/* One way to show a report. It belongs to the thread that writes it. */
struct wf_report {
	void (*open)(struct wf_report *report, const char *name, enum wf_container container);
	void (*close)(struct wf_report *report);
	void (*number)(struct wf_report *report, const char *name, uint64_t value);
	/* The value is printable ASCII, or NULL for unknown. */
	void (*string)(struct wf_report *report, const char *name, const char *value);
};

/* A report in the caller's buffer, which is cut and terminated as by snprintf(). */
struct wf_text_report {
	struct wf_report base;
	char *text;
	size_t text_bytes;
	size_t length; /* Of the whole. */
	bool json;
	bool is_empty; /* The innermost container, so far. */
	unsigned depth;
	enum wf_container containers[WF_REPORT_MAX_DEPTH + 1];
};

void wf_text_report_start(struct wf_text_report *report, bool json, char *text, size_t text_bytes);
/* Returns the length of the whole. */
size_t wf_text_report_end(struct wf_text_report *report);

/* Any text; NULL or empty is unknown. */
void wf_report_text(struct wf_report *report, const char *name, const char *value);
/* A negative one is unknown. */
void wf_report_measure(struct wf_report *report, const char *name, int64_t value);

/* render.c */

/* parts are weft_format_flags. */
void wf_report_device(struct wf_report *report, const struct weft_device_info *info,
		      uint32_t parts);
void wf_report_link(struct wf_report *report, const struct weft_link_info *link);

#endif
