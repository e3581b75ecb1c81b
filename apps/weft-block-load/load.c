/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps reads or writes in flight on a block server's connections, from one thread. */
#include "load.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"

enum {
	BATCH = 32,
	TIMED_TAG = 0,
	/* Empty polls before it offers its core to a server that may be sharing it. */
	POLLS_PER_YIELD = 256,
};

struct client {
	struct initiator initiator; /* First: it is the completions' context. */
	uint64_t timed_since_ns;
};

struct load {
	const struct load_plan *plan;
	struct load_result *result;
	struct weft_channel *channel;
	struct client *clients;
	unsigned connected;
	uint64_t blocks;
	uint64_t random_state;
	uint64_t issued;
	uint64_t limit; /* Of issued. */
	uint64_t deadline_ns;
};

static uint64_t next_block(struct load *load)
{
	if (load->plan->sequential)
		return load->issued % load->blocks;
	/* Knuth's MMIX generator; the product takes its high bits, which are the good ones. */
	load->random_state = load->random_state * 6364136223846793005U + 1442695040888963407U;
	return (uint64_t)((unsigned __int128)load->random_state * load->blocks >> 64);
}

static void issue(struct load *load, struct client *client, uint32_t tag)
{
	const struct load_plan *plan = load->plan;

	if (load->issued == load->limit || !client->initiator.connected)
		return;

	const struct block_command command = {
		.tag = tag,
		.op = plan->writes ? BLOCK_WRITE : BLOCK_READ,
		.flags = plan->fua ? BLOCK_FUA : 0,
		.offset_bytes = next_block(load) * plan->size_bytes,
		.length_bytes = (uint32_t)plan->size_bytes,
	};

	load->issued++;
	if (tag == TIMED_TAG)
		client->timed_since_ns = clock_ns();
	initiator_queue(&client->initiator, &command);
}

static enum status note_done(struct load *load, struct client *client, uint32_t tag)
{
	const struct initiator_slot *slot = &client->initiator.slots[tag];

	if (slot->status != BLOCK_OK)
		return complain(STATUS_FAILED, "the command at byte %" PRIu64 " failed: %s",
				le64toh(slot->command.offset_bytes),
				strerror(block_status_errno(slot->status)));
	load->result->ops++;
	if (tag == TIMED_TAG) {
		uint64_t now_ns = clock_ns();

		histogram_record(&load->result->latencies_ns, now_ns - client->timed_since_ns);
		if (now_ns >= load->deadline_ns)
			load->limit = load->issued;
	}
	issue(load, client, tag);
	return STATUS_OK;
}

static enum status handle(struct load *load, const struct weft_completion *completions, int count)
{
	enum status status = STATUS_OK;

	for (int i = 0; i < count && status == STATUS_OK; i++) {
		struct client *client = completions[i].context;
		uint32_t tag = 0;

		switch (initiator_handle(&client->initiator, &completions[i], &tag)) {
		case INITIATOR_DONE:
			status = note_done(load, client, tag);
			break;
		case INITIATOR_CONNECTED:
			load->connected++;
			break;
		case INITIATOR_CLOSED:
			return complain(STATUS_FAILED, "%s", client->initiator.reason);
		case INITIATOR_NOTHING:
			break;
		}
		if (i + 1 == count || completions[i + 1].context != client)
			initiator_push(&client->initiator);
	}
	return status;
}

static enum status connect_all(struct load *load, struct weft_context *ctx)
{
	const struct load_plan *plan = load->plan;
	enum status status = STATUS_OK;

	for (unsigned i = 0; i < plan->clients; i++) {
		struct initiator *initiator = &load->clients[i].initiator;

		if (!initiator_open(initiator, ctx, load->channel, plan->size_bytes) ||
		    !initiator_connect(initiator, plan->server))
			return complain(STATUS_FAILED, "%s", initiator->reason);
		if (plan->writes)
			memset(initiator->buffers, 'W', plan->depth * plan->size_bytes);
	}
	while (status == STATUS_OK && load->connected < plan->clients) {
		struct weft_completion completions[BATCH];

		if (interrupted())
			return complain(STATUS_FAILED, "interrupted while connecting");
		status = handle(load, completions,
				weft_wait(load->channel, completions, BATCH, 100));
	}
	load->blocks = load->clients[0].initiator.welcome.size_bytes / plan->size_bytes;
	if (status == STATUS_OK && load->blocks == 0)
		return complain(STATUS_FAILED, "the export is smaller than --size");
	return status;
}

static enum status measure(struct load *load)
{
	const struct load_plan *plan = load->plan;
	uint64_t start_ns = clock_ns();
	enum status status = STATUS_OK;
	unsigned empty_polls = 0;

	load->limit = plan->run_ns != 0 ? UINT64_MAX : plan->count;
	load->deadline_ns = plan->run_ns != 0 ? start_ns + plan->run_ns : UINT64_MAX;
	for (unsigned i = 0; i < plan->clients; i++) {
		for (uint32_t tag = 0; tag < plan->depth; tag++)
			issue(load, &load->clients[i], tag);
		initiator_push(&load->clients[i].initiator);
	}
	while (status == STATUS_OK && load->result->ops < load->limit && !interrupted()) {
		struct weft_completion completions[BATCH];
		int count = weft_poll(load->channel, completions, BATCH);

		status = handle(load, completions, count);
		empty_polls = count > 0 ? 0 : empty_polls + 1;
		if (empty_polls % POLLS_PER_YIELD == POLLS_PER_YIELD - 1)
			sched_yield();
	}
	load->result->elapsed_ns = clock_ns() - start_ns;
	return status;
}

enum status load_run(struct weft_context *ctx, const struct load_plan *plan,
		     struct load_result *result)
{
	const struct weft_channel_attr attr = {
		.struct_bytes = sizeof(attr),
		.request_depth = 65536,
		.max_bindings = 4 * BLOCK_DEPTH * plan->clients,
	};
	struct load load = {.plan = plan, .result = result};

	if (weft_channel_open(ctx, &attr, &load.channel) != 0)
		return complain(STATUS_FAILED, "%s", weft_last_error());
	arc4random_buf(&load.random_state, sizeof(load.random_state));
	load.clients = calloc(plan->clients, sizeof(*load.clients));

	enum status status = load.clients == NULL ? complain(STATUS_FAILED, "out of memory")
						  : connect_all(&load, ctx);

	status = status ?: measure(&load);
	weft_channel_close(load.channel);
	for (unsigned i = 0; load.clients != NULL && i < plan->clients; i++)
		initiator_close(&load.clients[i].initiator);
	free(load.clients);
	return status;
}
