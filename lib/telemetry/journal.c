/* SPDX-License-Identifier: BSD-3-Clause */

/* Logging, at a limited rate, what a context's engines have noted and counted. */
#include <inttypes.h>
#include <stdio.h>

#include "telemetry/monitor.h"

#define PERIOD_NS (5 * WF_SECOND)

enum {
	LINES_PER_PERIOD = 10,
	NAME_BYTES = 160,
};

static const char *name_of(const struct weft_context *ctx, char name[NAME_BYTES])
{
	struct weft_context_info info = {.struct_bytes = sizeof(info)};

	weft_context_query(ctx, &info);
	snprintf(name, NAME_BYTES, "%s at %s", info.device, info.address);
	return name;
}

static enum weft_log_level level_of(bool orderly)
{
	return orderly ? WEFT_LOG_INFO : WEFT_LOG_ERROR;
}

void wf_journal_announce(const struct weft_context *ctx, const char *event)
{
	char name[NAME_BYTES];

	weft_log(WEFT_LOG_INFO, "%s: %s", name_of(ctx, name), event);
}

static void log_death(struct wf_journal *journal, const struct weft_context *ctx,
		      const struct wf_death *death)
{
	const bool orderly = wf_death_is_orderly(death->cause);
	char peer[WEFT_ADDRESS_BYTES];
	char name[NAME_BYTES];

	if (journal->lines[orderly] == LINES_PER_PERIOD) {
		journal->left_out[orderly]++;
		return;
	}
	journal->lines[orderly]++;
	ctx->device->driver->format(ctx->device, &death->address, peer, sizeof(peer));
	weft_log(level_of(orderly), "%s: lost peer %s: %s", name_of(ctx, name), peer,
		 wf_cause_text(death->cause));
}

static void sum_up_deaths(struct wf_journal *journal, const struct weft_context *ctx, bool orderly)
{
	uint64_t unlogged = journal->left_out[orderly];
	char name[NAME_BYTES];

	for (uint32_t i = 0; i < ctx->roster.count; i++)
		unlogged += wf_counter_get(&ctx->engines[i]->node.deaths.unlisted[orderly]);
	if (unlogged != journal->summed_up[orderly])
		weft_log(level_of(orderly), "%s: lost %" PRIu64 " more peers", name_of(ctx, name),
			 unlogged - journal->summed_up[orderly]);
	journal->summed_up[orderly] = unlogged;
	journal->lines[orderly] = 0;
}

/* Duplicates and stale packets are part of any lossy network's day, so they get no line. */
static void sum_up_drops(struct wf_journal *journal, const struct weft_context *ctx)
{
	struct weft_stats now = {.struct_bytes = sizeof(now)};
	char name[NAME_BYTES];

	weft_stats_get(ctx, WEFT_ALL_ENGINES, &now);

	const uint64_t damaged = now.drops_damaged - journal->warned.drops_damaged;
	const uint64_t malformed = now.drops_malformed - journal->warned.drops_malformed;
	const uint64_t no_room = now.drops_no_room - journal->warned.drops_no_room;

	if (damaged + malformed + no_room != 0)
		weft_log(WEFT_LOG_WARNING,
			 "%s: dropped packets: %" PRIu64 " damaged, %" PRIu64 " malformed, %" PRIu64
			 " past max_held_packets or max_peers",
			 name_of(ctx, name), damaged, malformed, no_room);
	journal->warned = now;
}

void wf_journal_update(struct wf_journal *journal, const struct weft_context *ctx, uint64_t now_ns)
{
	struct wf_death death;

	for (uint32_t i = 0; i < ctx->roster.count; i++)
		for (unsigned slot = 0;
		     slot < WF_DEATH_SLOTS && wf_deaths_take(&ctx->engines[i]->node.deaths, &death);
		     slot++)
			log_death(journal, ctx, &death);
	if (journal->period_end_ns == 0 && now_ns != WF_NEVER)
		journal->period_end_ns = now_ns + PERIOD_NS;
	if (now_ns < journal->period_end_ns)
		return;
	sum_up_deaths(journal, ctx, false);
	sum_up_deaths(journal, ctx, true);
	sum_up_drops(journal, ctx);
	journal->period_end_ns = now_ns + PERIOD_NS;
}
