/* SPDX-License-Identifier: BSD-3-Clause */

/* The list of open contexts, and the thread that watches them. */
#include "telemetry/monitor.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

enum {
	TICK_MS = 100
};

#define LOAD_PERIOD_NS (WF_SECOND / 2)

/* Taken first. It guards the thread's life, and the next three. */
static pthread_mutex_t life_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t thread;
static struct wf_server server;
static uint32_t next_id;

/* Changing the list takes both locks. */
static pthread_rwlock_t list_lock = PTHREAD_RWLOCK_INITIALIZER;
static struct wf_watched *list;

const struct wf_watched *wf_monitor_hold(void)
{
	pthread_rwlock_rdlock(&list_lock);
	return list;
}

void wf_monitor_release(void)
{
	pthread_rwlock_unlock(&list_lock);
}

static void measure_load(struct wf_watched *watched, uint32_t engine)
{
	struct wf_load *load = &watched->loads[engine];
	struct weft_stats stats = {.struct_bytes = sizeof(stats)};

	weft_stats_get(watched->ctx, engine, &stats);

	const uint64_t elapsed_ns = stats.uptime_ns - load->uptime_ns;
	const uint64_t busy_ns = stats.busy_ns - WF_MIN(load->busy_ns, stats.busy_ns);

	if (elapsed_ns < LOAD_PERIOD_NS)
		return;
	wf_counter_set(&load->busy_percent, WF_MIN(100 * busy_ns / elapsed_ns, 100));
	load->busy_ns = stats.busy_ns;
	load->uptime_ns = stats.uptime_ns;
}

static void tick(uint64_t now_ns)
{
	wf_monitor_hold();
	for (struct wf_watched *watched = list; watched != NULL; watched = watched->next) {
		wf_journal_update(&watched->journal, watched->ctx, now_ns);
		for (uint32_t i = 0; i < watched->ctx->roster.count; i++)
			measure_load(watched, i);
	}
	wf_monitor_release();
}

static void *run(void *unused)
{
	uint64_t tick_ns = 0;

	do {
		const uint64_t now_ns = wf_monotonic_ns();

		if (now_ns < tick_ns)
			continue;
		tick_ns = now_ns + TICK_MS * WF_MS;
		tick(now_ns);
	} while (wf_server_serve(&server, TICK_MS));
	return unused;
}

/* A child has neither the thread nor any use of its parent's contexts. */
static void forget_parent(void)
{
	pthread_mutex_init(&life_lock, NULL);
	pthread_rwlock_init(&list_lock, NULL);
	if (list != NULL)
		wf_server_close(&server);
	list = NULL;
}

static void prepare_process(void)
{
	pthread_atfork(NULL, NULL, forget_parent);
	wf_dpdk_telemetry_register();
}

static bool environment_hides(void)
{
	static const char *const refusals[] = {"0", "off", "no", "false"};
	const char *setting = secure_getenv("WEFT_TELEMETRY");

	for (size_t i = 0; setting != NULL && i < WF_COUNT_OF(refusals); i++)
		if (strcasecmp(setting, refusals[i]) == 0)
			return true;
	return false;
}

static struct wf_watched **place_of(const struct weft_context *ctx)
{
	struct wf_watched **place = &list;

	while (*place != NULL && (*place)->ctx != ctx)
		place = &(*place)->next;
	return place;
}

static int start_thread(void)
{
	const int error =
		wf_server_open(&server) ?: weft_thread_start(&thread, run, NULL, "weft-monitor");

	if (error != 0)
		wf_server_close(&server);
	return error;
}

int wf_monitor_add(const struct weft_context *ctx)
{
	static pthread_once_t prepared = PTHREAD_ONCE_INIT;
	struct wf_watched *watched =
		calloc(1, sizeof(*watched) + ctx->roster.count * sizeof(struct wf_load));

	if (watched == NULL)
		return weft_fail(-ENOMEM, "no memory to watch the context");
	watched->ctx = ctx;
	watched->is_shown = !(ctx->flags & WEFT_CONTEXT_NO_TELEMETRY) && !environment_hides();
	pthread_once(&prepared, prepare_process);

	pthread_mutex_lock(&life_lock);
	pthread_rwlock_wrlock(&list_lock);

	const int error = list == NULL ? start_thread() : 0;

	if (error == 0) {
		watched->id = next_id++;
		*place_of(ctx) = watched;
	}
	pthread_rwlock_unlock(&list_lock);
	if (error == 0 && watched->is_shown)
		wf_server_listen(&server);
	pthread_mutex_unlock(&life_lock);

	if (error != 0)
		free(watched);
	else
		wf_journal_announce(ctx, "opened");
	return error;
}

void wf_monitor_remove(const struct weft_context *ctx)
{
	pthread_mutex_lock(&life_lock);

	struct wf_watched **place = place_of(ctx);
	struct wf_watched *watched = *place;

	if (watched != NULL) {
		pthread_rwlock_wrlock(&list_lock);
		*place = watched->next;
		pthread_rwlock_unlock(&list_lock);
		if (list == NULL) {
			wf_server_wake(&server);
			pthread_join(thread, NULL);
			wf_server_close(&server);
		}
	}
	pthread_mutex_unlock(&life_lock);
	if (watched == NULL)
		return;
	wf_journal_update(&watched->journal, ctx, WF_NEVER);
	wf_journal_announce(ctx, "closed");
	free(watched);
}
