/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Keeps a lane's depth of checked or mixed requests in flight. To check, the server looks at what
 * it is sent or written, and answers with its verdict; a slot's bytes stay as they are until then.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "client.h"
#include "payload.h"
#include "ticks.h"

#define NO_SLOT UINT32_MAX

bool checker_allocate(struct checker *checker, const struct share *share)
{
	const struct workload *work = &share->work;

	checker->slot_bytes = RTE_MAX((size_t)work->size_bytes, sizeof(uint64_t));
	checker->region = workload_region(work);
	checker->slots = calloc(share->depth, sizeof(*checker->slots));
	checker->readable = payload_alloc(checker->region.read_bytes, 0);
	if (checker->slots == NULL || checker->readable == NULL)
		return false;
	payload_fill(checker->readable, checker->region.read_bytes, work->session);
	return true;
}

void checker_free(struct checker *checker)
{
	free(checker->slots);
	payload_free(checker->readable, checker->region.read_bytes);
	*checker = (struct checker){0};
}

static size_t slot_offset(const struct client *client, uint32_t index)
{
	return index * client->checker.slot_bytes;
}

static struct weft_request build(struct client *client, uint32_t index, struct iovec *iov)
{
	const struct share *share = &client->lane.share;
	const struct workload *work = &share->work;
	const struct region_layout *region = &client->checker.region;
	struct slot *slot = &client->checker.slots[index];
	size_t offset = slot_offset(client, index);
	size_t run_slot = share->first_slot + index;

	slot->ticket = client->checker.serial * MAX_DEPTH + run_slot;
	slot->op = workload_op_of(work, slot->ticket);

	struct weft_request request = client_request(client, slot->op);

	if (slot->op == OP_READ || slot->op == OP_FETCH_ADD) {
		slot->read_offset = (uint32_t)(scramble(slot->ticket) % READ_SLACK_BYTES);
		client_aim(client, &request, offset,
			   slot->op == OP_READ ? region->read_offset + slot->read_offset : 0, iov);
		if (work->verify)
			memset(client->sink + offset, 0xff, request.length_bytes);
	} else {
		if (work->verify) {
			payload_fill(client->source + offset, work->size_bytes,
				     work->session ^ slot->ticket);
			payload_swap(client->source + offset, work->size_bytes, work->swap_bytes);
		}
		client_aim(client, &request, offset,
			   region->write_offset + run_slot * work->size_bytes, iov);
		request.flags |= work->verify || slot->op != OP_WRITE ? WEFT_IMMEDIATE : 0;
		request.immediate = slot->ticket;
	}
	request.id = index;
	request.qp = client_next_qp(client);
	return request;
}

static void refill(struct client *client)
{
	struct checker *checker = &client->checker;

	while (checker->first_free != NO_SLOT && client->lane.quota > 0) {
		struct slot *slot = &checker->slots[checker->first_free];
		struct iovec iov[WEFT_MAX_IOV];
		struct weft_request request = build(client, checker->first_free, iov);

		slot->posted_ticks = clock_ticks();

		int posted = weft_post(client->channel, &request, 1);

		if (posted < 0) {
			if (posted != -EAGAIN)
				client_fail_post(client, posted);
			return;
		}
		slot->awaits_completion = true;
		slot->awaits_answer = workload_answers(&client->lane.share.work, slot->op);
		checker->serial++;
		checker->first_free = slot->next_free;
		client->in_flight++;
		client->lane.quota--;
	}
}

static void settle(struct client *client, uint32_t index)
{
	struct slot *slot = &client->checker.slots[index];

	if (slot->awaits_completion || slot->awaits_answer)
		return;
	slot->next_free = client->checker.first_free;
	client->checker.first_free = index;
	client->in_flight--;
	lane_count_mixed(&client->lane, slot->op);
}

static void record_latency(struct client *client, const struct slot *slot)
{
	histogram_record(&client->lane.latency, clock_ticks() - slot->posted_ticks);
}

static void fail_check(struct client *client, const char *finding)
{
	lane_fail(&client->lane, STATUS_FAILED, "verification against %s failed: %s",
		  client->lane.peer, finding);
}

static void take_answer(struct client *client, const struct weft_completion *answer)
{
	const struct share *share = &client->lane.share;
	const struct workload *work = &share->work;
	uint64_t ticket = answer->immediate & ~TICKET_WRONG_BYTES;
	uint32_t index = (uint32_t)(ticket % MAX_DEPTH) - share->first_slot;
	struct slot *slot = index < share->depth ? &client->checker.slots[index] : NULL;

	if (!(answer->flags & WEFT_IMMEDIATE) || slot == NULL || !slot->awaits_answer ||
	    slot->ticket != ticket) {
		fail_check(client, "an answer came twice, or for no request");
		return;
	}
	if (slot->op == OP_RPC)
		record_latency(client, slot);
	if (answer->immediate & TICKET_WRONG_BYTES)
		fail_check(client, "the server found wrong bytes");
	else if (work->verify && slot->op == OP_RPC &&
		 (answer->length_bytes != work->size_bytes ||
		  !payload_matches(answer->buffer, work->size_bytes, work->session ^ ticket)))
		fail_check(client, "a reply has wrong bytes");
	inbox_recycle(&client->inbox, answer->id, &client->reposts);
	slot->awaits_answer = false;
	settle(client, index);
}

static void take_completion(struct client *client, uint32_t index)
{
	const struct workload *work = &client->lane.share.work;
	struct slot *slot = &client->checker.slots[index];

	if (!slot->awaits_completion) {
		fail_check(client, "a request completed twice");
		return;
	}
	if (slot->op != OP_RPC)
		record_latency(client, slot);
	if (work->verify && slot->op == OP_READ)
		payload_swap(client->sink + slot_offset(client, index), work->size_bytes,
			     work->swap_bytes);
	if (work->verify && slot->op == OP_READ &&
	    memcmp(client->sink + slot_offset(client, index),
		   client->checker.readable + slot->read_offset, work->size_bytes) != 0)
		fail_check(client, "a read brought wrong bytes");
	if (work->verify && slot->op == OP_FETCH_ADD) {
		uint64_t fetched;

		memcpy(&fetched, client->sink + slot_offset(client, index), sizeof(fetched));
		client->lane.tally.fetches++;
		client->lane.tally.fetch_digest += scramble(fetched);
	}
	slot->awaits_completion = false;
	settle(client, index);
}

static int checker_step(struct task *task)
{
	struct client *client = client_of(task);
	int count = weft_poll(client->channel, client->completions, BATCH);

	for (int i = 0; i < count; i++) {
		const struct weft_completion *completion = &client->completions[i];

		if (completion->status != 0 || completion->op > WEFT_OP_RECV)
			client_fail(client, completion);
		else if (completion->op == WEFT_OP_RECV)
			take_answer(client, completion);
		else
			take_completion(client, (uint32_t)completion->id);
		if (lane_has_failed(&client->lane))
			return count;
	}
	reposts_flush(&client->reposts, client->channel);
	refill(client);
	if (client->in_flight == 0 && client->lane.quota == 0)
		client_obeyed(client);
	return count;
}

void checker_start(struct client *client)
{
	struct checker *checker = &client->checker;

	checker->first_free = NO_SLOT;
	for (uint32_t index = client->lane.share.depth; index-- > 0;) {
		checker->slots[index] = (struct slot){.next_free = checker->first_free};
		checker->first_free = index;
	}
	client->lane.task.step = checker_step;
}
