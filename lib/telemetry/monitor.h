/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The monitor: one sleeping thread in a process, for as long as it has a context. It logs for the
 * engines, measures how busy they are, and answers on Weft's own socket. It takes no engine's lock,
 * and no engine or keeper waits for it, so a slow sink or reader holds up nothing else.
 */
#ifndef WF_TELEMETRY_MONITOR_H
#define WF_TELEMETRY_MONITOR_H

#include <poll.h>

#include "engine/engine.h"
#include "telemetry/report.h"

/* What has been logged for a context. */
struct wf_journal {
	uint64_t period_end_ns;
	/* These three are by wf_death_is_orderly(), so that goodbyes never crowd out a death. */
	uint32_t lines[2]; /* In this period. */
	uint64_t left_out[2];
	uint64_t summed_up[2];
	struct weft_stats warned;
};

struct wf_load {
	uint64_t busy_ns;
	uint64_t uptime_ns;
	struct wf_counter busy_percent; /* Any thread may read this. */
};

/* An open context. What changes is the monitor's while it is in the list. */
struct wf_watched {
	struct wf_watched *next; /* In order of id. */
	const struct weft_context *ctx;
	uint32_t id; /* Counts up from 0 in a process. */
	bool is_shown;
	struct wf_journal journal;
	struct wf_load loads[];
};

/* monitor.c: any thread. */

/* Returns 0 or the result of weft_fail(). */
int wf_monitor_add(const struct weft_context *ctx);
void wf_monitor_remove(const struct weft_context *ctx);
/* The first of the contexts, which all stay open until they are released. */
const struct wf_watched *wf_monitor_hold(void);
void wf_monitor_release(void);

/* journal.c */

void wf_journal_announce(const struct weft_context *ctx, const char *event);
/* Log what has happened since the last call. WF_NEVER for now_ns keeps nothing back. */
void wf_journal_update(struct wf_journal *journal, const struct weft_context *ctx, uint64_t now_ns);

/* commands.c: any thread. */

struct wf_command {
	const char *name;
	const char *help;
	/* Returns false, having reported nothing, if numbers name nothing. */
	bool (*answer)(const struct wf_watched *list, const uint64_t *numbers,
		       struct wf_report *report);
	bool takes_id;
	bool is_paged;
};

/* NULL if there is none of that name. */
const struct wf_command *wf_command_find(const char *name);
/* NULL past the last. */
const struct wf_command *wf_command_at(size_t index);
/* parameters may be NULL. A mistake in them is reported as "error". */
void wf_command_run(const struct wf_command *command, const char *parameters,
		    struct wf_report *report);

/* server.c: the monitor's thread, or another while that doesn't run. */

enum {
	WF_MAX_READERS = 16
};

/* poll() skips those of its descriptors that are -1. */
struct wf_server {
	int wake_fd;
	_Atomic int listen_fd; /* Relaxed: the kernel has the state. The next wait notices it. */
	struct pollfd fds[WF_MAX_READERS + 2]; /* The readers, then those two. */
};

/* Returns 0 or the result of weft_fail(). */
int wf_server_open(struct wf_server *server);
/* Start to take readers, unless it does. A failure is only logged. One thread at a time. */
void wf_server_listen(struct wf_server *server);
/* Wait up to timeout_ms, and answer what has come. Returns false once it has been woken. */
bool wf_server_serve(struct wf_server *server, int timeout_ms);
/* Any thread. */
void wf_server_wake(const struct wf_server *server);
void wf_server_close(struct wf_server *server);

/* dpdk.c, or no_dpdk.c. Once in a process. */

void wf_dpdk_telemetry_register(void);

#endif
