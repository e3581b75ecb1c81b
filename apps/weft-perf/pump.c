/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps a lane's depth of unchecked requests in flight, at next to no cost of its own. */
#include <errno.h>

#include <rte_branch_prediction.h>

#include "client.h"
#include "payload.h"
#include "ticks.h"

/* A signalled request's id is how many requests it speaks for, and this mark if it is timed. */
#define ID_TIMED (UINT64_C(1) << 32)

/* So that the other batches keep the link busy while one is replaced. */
enum {
	BATCHES_IN_FLIGHT = 4
};

/* What one poll brought. */
struct harvest {
	uint32_t ended;
	bool timed;
};

static void aim(struct client *client, uint32_t index, uint32_t place)
{
	const struct share *share = &client->lane.share;
	struct pump *pump = &client->pump;
	size_t size_bytes = share->work.size_bytes;
	uint64_t remote_place = (uint64_t)share->index * pump->places + place;

	/* All fetch-adds are of one word. */
	client_aim(client, &pump->requests[index], place * size_bytes,
		   share->work.op == OP_FETCH_ADD ? 0 : remote_place * size_bytes,
		   pump->iovs[index]);
}

static __rte_noinline void roam(struct client *client, uint32_t count)
{
	struct pump *pump = &client->pump;

	for (uint32_t i = BATCH - count; i < BATCH; i++)
		aim(client, i, (uint32_t)((scramble(pump->choice++) >> 32) * pump->places >> 32));
}

/* A batch is the last count of the requests. now_ticks is 0 unless the clock was just read. */
static inline void ready_batch(struct client *client, uint32_t count, uint64_t now_ticks)
{
	struct pump *pump = &client->pump;
	struct weft_request *last = &pump->requests[BATCH - 1];

	if (client->lane.share.qps > 1)
		for (uint32_t i = BATCH - count; i < BATCH; i++)
			pump->requests[i].qp = client_next_qp(client);
	if (unlikely(pump->roaming))
		roam(client, count);
	last->id = pump->vouching ? count : 1;
	last->flags = pump->last_flags;
	if (!pump->timing) {
		pump->timing = true;
		pump->timed_since_ticks = now_ticks != 0 ? now_ticks : clock_ticks();
		last->id |= ID_TIMED;
		last->flags = pump->timed_flags;
	}
	pump->unposted = count;
	client->in_flight += count;
	client->lane.quota -= count;
}

static inline void refill(struct client *client, uint64_t now_ticks)
{
	struct pump *pump = &client->pump;

	for (;;) {
		if (likely(pump->unposted == 0)) {
			uint64_t count =
				RTE_MIN(client->lane.share.depth - client->in_flight, pump->batch);

			count = RTE_MIN(count, client->lane.quota);
			if (count == 0)
				return;
			ready_batch(client, (uint32_t)count, now_ticks);
		}

		int posted = weft_post(client->channel, &pump->requests[BATCH - pump->unposted],
				       (int)pump->unposted);

		if (unlikely(posted < 0)) {
			if (posted != -EAGAIN)
				client_fail_post(client, posted);
			return;
		}
		pump->unposted -= (uint32_t)posted;
	}
}

/* The server returns a request's immediate data, which marks the reply to the timed one. */
static inline bool reap_replies(struct client *client, int count, struct harvest *harvest)
{
	unsigned flags = 0;

	harvest->ended = (uint32_t)count;
	for (int i = 0; i < count; i++) {
		const struct weft_completion *reply = &client->completions[i];

		flags |= reply->flags;
		if (likely(reply->flags & WEFT_MULTI) && likely(reply->status == 0))
			continue;
		if (reply->status != 0 ||
		    (reply->op != WEFT_OP_RECV && reply->op != WEFT_OP_RECV_MULTI)) {
			client_fail(client, reply);
			return false;
		}
		harvest->ended -= reply->op == WEFT_OP_RECV_MULTI;
		inbox_recycle(&client->inbox, reply->id, &client->reposts);
	}
	if (unlikely(harvest->ended > client->in_flight)) {
		client_fail(client, &client->completions[count - 1]);
		return false;
	}
	harvest->timed = (flags & WEFT_IMMEDIATE) || harvest->ended == client->lane.share.depth;
	return true;
}

static inline bool reap_completions(struct client *client, int count, struct harvest *harvest)
{
	uint64_t ids = 0;

	for (int i = 0; i < count; i++) {
		const struct weft_completion *completion = &client->completions[i];

		if (unlikely(completion->status != 0 || completion->op != client->pump.ending)) {
			client_fail(client, completion);
			return false;
		}
		ids += completion->id;
	}
	harvest->ended = (uint32_t)ids;
	harvest->timed = ids >= ID_TIMED;
	return true;
}

/* Out of line, so that a poll that finds nothing saves no registers. */
static __rte_noinline void advance(struct client *client, int count)
{
	struct pump *pump = &client->pump;
	struct lane *lane = &client->lane;
	uint64_t since_ticks = pump->timed_since_ticks;
	uint64_t now_ticks = 0;
	struct harvest harvest = {0};

	if (!(pump->ending == WEFT_OP_RECV ? reap_replies(client, count, &harvest)
					   : reap_completions(client, count, &harvest)))
		return;
	if (harvest.timed) {
		now_ticks = clock_ticks();
		pump->timing = false;
	}
	client->in_flight -= harvest.ended;

	/* New requests go first: the rest can be done while they travel. */
	refill(client, now_ticks);
	reposts_flush(&client->reposts, client->channel);
	if (harvest.timed)
		histogram_record(&lane->latency, now_ticks - since_ticks);
	lane_count(lane, harvest.ended);
	if (unlikely(client->in_flight == 0))
		client_obeyed(client);
}

static int pump_step(struct task *task)
{
	struct client *client = client_of(task);
	int count = weft_poll(client->channel, client->completions, BATCH);

	if (count != 0 || unlikely(client->pump.unposted != 0))
		advance(client, count);
	return count;
}

void pump_start(struct client *client)
{
	const struct share *share = &client->lane.share;
	const struct workload *work = &share->work;
	struct pump *pump = &client->pump;
	bool replies = work->op == OP_RPC;

	*pump = (struct pump){
		/* A completion only vouches for earlier requests of its own QP, and untagged ones.
		 */
		.vouching = !replies && share->qps == 1 && !work->tagged,
		.batch = BATCH,
		.places = workload_places(work),
		.roaming = work->span_bytes != 0,
		.choice = pump->choice,
	};
	if (pump->vouching && share->depth < BATCHES_IN_FLIGHT * BATCH)
		pump->batch = RTE_MAX(share->depth / BATCHES_IN_FLIGHT, 1U);
	for (uint32_t i = 0; i < BATCH; i++) {
		struct weft_request *request = &pump->requests[i];

		*request = client_request(client, work->op);
		aim(client, i, i % pump->places);
		request->id = 1;
		request->qp = client->qps[0];
		request->flags |= replies || pump->vouching ? WEFT_QUIET : 0;
	}
	pump->ending = replies ? WEFT_OP_RECV : pump->requests[0].op;
	pump->last_flags = (pump->requests[0].flags & ~WEFT_QUIET) | (replies ? WEFT_QUIET : 0);
	pump->timed_flags = pump->last_flags | (replies && share->depth > 1 ? WEFT_IMMEDIATE : 0);
	client->lane.task.step = pump_step;
	if (client->lane.quota == 0)
		client_obeyed(client);
	else
		refill(client, 0);
}
