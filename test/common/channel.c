/* SPDX-License-Identifier: BSD-3-Clause */

/* Channels that keep account of what is posted, and set completions aside. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "fixture.h"

enum {
	PATIENCE_MS = 20000,
	/* An inline engine works only while it is polled, so don't yield at the first lull. */
	IDLE_POLLS_PER_YIELD = 64,
	POLL_BATCH = 64,
};

static _Thread_local LIST_HEAD(channel_list, channel) my_channels;

void channel_adopt(struct channel *channel)
{
	LIST_INSERT_HEAD(&my_channels, channel, link);
}

void channel_release(struct channel *channel)
{
	LIST_REMOVE(channel, link);
}

struct channel *channel_open(struct host *host, struct weft_channel_attr attr)
{
	struct weft_channel *raw;

	attr.mode = setup.mode;
	CHECK_OK(weft_channel_open(host_context(host), &attr, &raw));

	struct channel *channel = zeroed(sizeof(*channel));

	channel->raw = raw;
	channel->host = host;
	for (int stream = 0; stream < STREAM_COUNT; stream++)
		TAILQ_INIT(&channel->polled[stream]);
	TAILQ_INIT(&channel->spare);
	TAILQ_INIT(&channel->reads);
	channel_adopt(channel);
	return channel;
}

void channel_close(struct channel *channel)
{
	struct weft_completion completion;

	weft_channel_close(channel->raw);
	channel_release(channel);
	for (int stream = 0; stream < STREAM_COUNT; stream++)
		while (take(any_qp(channel), stream, &completion))
			continue;
	for (struct polled *polled = TAILQ_FIRST(&channel->spare), *following; polled != NULL;
	     polled = following) {
		following = TAILQ_NEXT(polled, link);
		free(polled);
	}
}

void channels_close(const struct host *host)
{
	struct channel *following;

	for (struct channel *channel = LIST_FIRST(&my_channels); channel != NULL;
	     channel = following) {
		following = LIST_NEXT(channel, link);
		if (host == NULL || channel->host == host)
			channel_close(channel);
	}
}

static const char *in_words(const struct channel *channel, const struct weft_completion *completion)
{
	static _Thread_local char text[384];
	char described[256];

	snprintf(text, sizeof(text), "op %u, id %" PRIu64 ", status %d, flags %#x (%s)",
		 completion->op, completion->id, completion->status, completion->flags,
		 weft_describe(channel->host->ctx, completion, described, sizeof(described)));
	return text;
}

static enum stream stream_of(enum weft_op op)
{
	if (op < WEFT_OP_RECV)
		return REQUESTS;
	if (op == WEFT_EVENT_REQUEST)
		return CALLERS;
	return op <= WEFT_EVENT_WRITTEN ? ARRIVALS : EVENTS;
}

static void check_not_after_close(struct channel *channel, const struct weft_completion *completion)
{
	for (size_t i = 0; i < channel->closed_count && i < COUNT_OF(channel->closed); i++)
		if (channel->closed[i] == completion->qp && completion->status != -ENOTCONN)
			FAIL("after the QP's last event came %s", in_words(channel, completion));
	if (completion->op == WEFT_EVENT_CLOSED)
		channel->closed[channel->closed_count++ % COUNT_OF(channel->closed)] =
			completion->qp;
}

/* Reusing them keeps the harness out of the tests that watch memory. */
static struct polled *get_spare(struct channel *channel)
{
	struct polled *polled = TAILQ_FIRST(&channel->spare);

	if (polled != NULL)
		TAILQ_REMOVE(&channel->spare, polled, link);
	else
		polled = malloc(sizeof(*polled));
	CHECK(polled != NULL);
	return polled;
}

void set_aside(struct channel *channel, const struct weft_completion *completions, int count)
{
	if (count < 0)
		FAIL("polling gave %d", count);
	for (const struct weft_completion *c = completions; c < completions + count; c++) {
		check_not_after_close(channel, c);
		swapping_complete(channel, c);
		channel->ended += c->op < WEFT_EVENT_WRITTEN &&
				  (c->op != WEFT_OP_RECV || (c->flags & WEFT_MULTI) == 0);

		struct polled *polled = get_spare(channel);
		polled->completion = *c;
		TAILQ_INSERT_TAIL(&channel->polled[stream_of(c->op)], polled, link);
	}
}

void pump(void)
{
	static _Thread_local unsigned idle_polls;
	struct weft_completion completions[POLL_BATCH];
	struct channel *channel;

	hosts_poll_engines();
	idle_polls++;
	LIST_FOREACH(channel, &my_channels, link)
	{
		int count = channel->paused ? 0 : weft_poll(channel->raw, completions, POLL_BATCH);

		set_aside(channel, completions, count);
		if (count > 0)
			idle_polls = 1;
	}
	if (idle_polls % IDLE_POLLS_PER_YIELD == 0)
		give_way();
}

void pump_for_ms(uint32_t ms)
{
	for (uint64_t start_ns = now_ns(); ms_since(start_ns) < ms; sleep_ms(1))
		for (int i = 1; i < IDLE_POLLS_PER_YIELD; i++)
			pump();
}

void keep_waiting(uint64_t since_ns, const char *what)
{
	if (ms_since(since_ns) > scaled_ms(PATIENCE_MS))
		FAIL("waited in vain for %s", what);
	pump();
}

int post_batch(struct channel *channel, const struct weft_request *requests, int count)
{
	int posted = weft_post(channel->raw, requests, count);

	for (int i = 0; i < posted; i++) {
		channel->posted++;
		channel->posted_quiet += (requests[i].flags & WEFT_QUIET) != 0;
	}
	return posted;
}

int try_post(struct end end, struct weft_request request)
{
	request.qp = end.qp;
	return setup.swaps ? swapping_post(end.channel, request)
			   : post_batch(end.channel, &request, 1);
}

void post(struct end end, struct weft_request request)
{
	uint64_t since_ns = now_ns();
	int posted;

	while ((posted = try_post(end, request)) == -EAGAIN)
		keep_waiting(since_ns, "room to post");
	CHECK_EQ(posted, 1);
}

bool take(struct end end, enum stream stream, struct weft_completion *completion)
{
	struct polled_list *list = &end.channel->polled[stream];
	struct polled *polled;

	TAILQ_FOREACH(polled, list, link)
	{
		if (end.qp == 0 || polled->completion.qp == end.qp) {
			*completion = polled->completion;
			TAILQ_REMOVE(list, polled, link);
			TAILQ_INSERT_HEAD(&end.channel->spare, polled, link);
			return true;
		}
	}
	return false;
}

struct weft_completion next(struct end end, enum stream stream)
{
	struct weft_completion completion;

	for (uint64_t since_ns = now_ns(); !take(end, stream, &completion);)
		keep_waiting(since_ns, "a completion");
	return completion;
}

struct weft_completion expect(struct end end, enum weft_op op, uint64_t id, int status)
{
	struct weft_completion completion = next(end, stream_of(op));

	if (completion.op != op || completion.id != id || completion.status != status)
		FAIL("expected op %d, id %" PRIu64 ", status %d, but got %s", op, id, status,
		     in_words(end.channel, &completion));
	CHECK(status != 0 || (completion.flags & WEFT_MAYBE_EXECUTED) == 0);
	return completion;
}

struct weft_completion run(struct end end, struct weft_request request, int status)
{
	post(end, request);

	struct weft_completion completion = expect(end, request.op, request.id, status);

	if (status != 0) {
		CHECK_EQ(completion.flags & WEFT_MAYBE_EXECUTED, 0);
		CHECK_OK(weft_resume(end.channel->raw, end.qp));
	}
	return completion;
}

static void check_all_examined(struct end end)
{
	struct weft_completion completion;

	for (int stream = 0; stream < STREAM_COUNT; stream++)
		if (take(end, stream, &completion))
			FAIL("didn't expect %s", in_words(end.channel, &completion));
	check_pass();
}

void expect_nothing(struct end end)
{
	pump_for_ms(scaled_ms(10));
	check_all_examined(end);
}

void channels_verify(void)
{
	struct channel *channel;
	uint64_t since_ns = now_ns();

	LIST_FOREACH(channel, &my_channels, link)
	{
		check_all_examined(any_qp(channel));
		channel->paused = false;
		weft_channel_abort(channel->raw);
	}
	while (!hosts_are_idle())
		keep_waiting(since_ns, "every QP id to come free");
	LIST_FOREACH(channel, &my_channels, link)
	{
		while (channel->ended + channel->posted_quiet < channel->posted)
			keep_waiting(since_ns, "every request and receive to end");
		pump();
		CHECK_LE(channel->ended, channel->posted);
	}
}
