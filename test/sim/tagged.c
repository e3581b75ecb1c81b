/* SPDX-License-Identifier: BSD-3-Clause */

/* Random tagged and plain messages from a few hosts into one small store, over bad links. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "host.h"
#include "ops/tags.h"

enum {
	SENDERS = 3,
	MESSAGES = 48,
	TAGS = 3,
	LONGEST_BYTES = WEFT_MAX_EAGER_BYTES + 16384,
	MAX_RECEIVES = 8 * MESSAGES,
};

#define REQUIRE(condition)                                                                    \
	((condition) ? (void)0                                                                \
		     : errx(EXIT_FAILURE, "line %d: required %s; replay with: %" PRIu64 " 1", \
			    __LINE__, #condition, run.seed))

struct sender {
	struct sim_channel channel;
	struct sim_host *host;
	weft_qp qp;
	weft_qp accepted;
	bool is_closing;
};

/* Its index is its id, its immediate data, and where in the noise its payload starts. */
struct message {
	struct weft_request request;
	struct sender *sender;
	bool has_ended;
	bool must_arrive;
	bool must_not_arrive;
	uint32_t turn; /* Of the receive that got it; or 0. */
};

struct receive {
	struct weft_request request;
	uint32_t turn; /* When it was posted, or its message was claimed. */
	bool is_pending;
};

static struct {
	struct sim_channel server;
	struct sender senders[SENDERS];
	struct sim_network network;
	struct sim_host *host;
	uint64_t seed;
	weft_qp queue;
	uint32_t message_count;
	uint32_t receive_count;
	int32_t plain_unserved; /* Plain sends, less the receives that have been posted for them. */
	struct message messages[MESSAGES];
	struct receive receives[MAX_RECEIVES];
} run;

static uint8_t noise[MESSAGES + LONGEST_BYTES];
static uint8_t buffers[MAX_RECEIVES][LONGEST_BYTES];

static uint32_t below(uint32_t bound)
{
	return (uint32_t)sim_random_below(&run.network.random, bound);
}

static uint32_t any_length(void)
{
	static const uint32_t bounds[] = {2, 130, 3000, 16384};

	if (below(8) == 0)
		return LONGEST_BYTES - below(20000);
	return below(bounds[below(WF_COUNT_OF(bounds))]);
}

static void send_one(void)
{
	const uint32_t index = run.message_count++;
	struct message *message = &run.messages[index];

	message->sender = &run.senders[below(SENDERS)];
	message->request = (struct weft_request){
		.id = index,
		.qp = message->sender->qp,
		.source = noise + index,
		.immediate = index,
		.flags = WEFT_IMMEDIATE,
		.op = below(4) == 0 ? WEFT_OP_SEND : WEFT_OP_SEND_TAGGED,
	};
	message->request.tag = below(TAGS);
	message->request.length_bytes = any_length();
	run.plain_unserved += message->request.op == WEFT_OP_SEND;
	REQUIRE(sim_post(&message->sender->channel, &message->request, 1) == 1);
}

/* A turn of 0 stands for the next. */
static void post_receive(struct weft_request request, uint32_t turn)
{
	const uint32_t index = run.receive_count++;

	REQUIRE(index < MAX_RECEIVES);
	request.id = index;
	request.qp = run.queue;
	request.buffer = buffers[index];
	request.length_bytes =
		request.op == WEFT_OP_RECV || below(4) != 0 ? LONGEST_BYTES : any_length();
	run.receives[index] = (struct receive){request, turn ?: index + 1, true};
	run.plain_unserved -= request.op == WEFT_OP_RECV;
	REQUIRE(sim_post(&run.server, &request, 1) == 1);
}

static void post_any_receive(void)
{
	static const uint8_t ops[] = {WEFT_OP_RECV, WEFT_OP_RECV_TAGGED, WEFT_OP_RECV_TAGGED,
				      WEFT_OP_CLAIM, WEFT_OP_PEEK};
	struct weft_request request = {.op = ops[below(WF_COUNT_OF(ops))]};

	if (request.op != WEFT_OP_RECV) {
		request.tag = below(TAGS);
		request.ignore = below(8);
		request.from = below(2) == 0 ? &run.senders[below(SENDERS)] : NULL;
	}
	post_receive(request, 0);
}

static void check_arrival(const struct receive *receive, const struct weft_completion *completion)
{
	const struct weft_request *wanted = &receive->request;

	REQUIRE(completion->immediate < run.message_count);

	struct message *message = &run.messages[completion->immediate];
	const struct weft_request *sent = &message->request;

	REQUIRE(message->turn == 0 && completion->context == message->sender);
	REQUIRE(completion->length_bytes == sent->length_bytes);
	REQUIRE((sent->op == WEFT_OP_SEND) == (wanted->op == WEFT_OP_RECV));
	REQUIRE(wanted->op == WEFT_OP_RECV || completion->tag == sent->tag);
	if (wanted->op != WEFT_OP_RECV && wanted->op != WEFT_OP_RECV_CLAIMED) {
		REQUIRE(((wanted->tag ^ sent->tag) & ~wanted->ignore) == 0);
		REQUIRE(wanted->from == NULL || wanted->from == message->sender);
	}
	if (wanted->op == WEFT_OP_CLAIM)
		post_receive((struct weft_request){.op = WEFT_OP_RECV_CLAIMED,
						   .claim = completion->claim},
			     receive->turn);
	if (wanted->op >= WEFT_OP_PEEK)
		return;
	REQUIRE((completion->status != 0) == (sent->length_bytes > wanted->length_bytes));
	REQUIRE(memcmp(wanted->buffer, sent->source,
		       WF_MIN(sent->length_bytes, wanted->length_bytes)) == 0);
	message->turn = receive->turn;
}

static void on_receive(const struct weft_completion *completion)
{
	struct receive *receive = &run.receives[completion->id];
	const struct sender *sender = completion->context;

	REQUIRE(receive->is_pending);
	receive->is_pending = false;
	if (completion->status == 0 || completion->status == -EMSGSIZE) {
		check_arrival(receive, completion);
	} else if (completion->status == -ENOMSG) {
		REQUIRE(receive->request.op >= WEFT_OP_PEEK);
	} else {
		REQUIRE(sender == NULL || sender->is_closing);
		run.plain_unserved += receive->request.op == WEFT_OP_RECV;
	}
}

static void on_send(const struct weft_completion *completion)
{
	struct message *message = &run.messages[completion->id];

	REQUIRE(!message->has_ended && (completion->status == 0 || message->sender->is_closing));
	message->has_ended = true;
	message->must_arrive = completion->status == 0;
	message->must_not_arrive =
		completion->status != 0 && !(completion->flags & WEFT_MAYBE_EXECUTED);
}

static void on_request(const struct weft_completion *event)
{
	struct sender *sender = &run.senders[*(const uint8_t *)event->buffer];
	const struct weft_qp_attr attr = {.context = sender, .shared_receives = run.queue};

	sender->accepted = event->qp;
	REQUIRE(SIM_CONTROL(&run.server, wf_accept, event->qp, &attr) == 0);
}

static void collect(struct sim_channel *channel)
{
	struct weft_completion completion;

	while (sim_collect(channel, &completion, 1) == 1) {
		if (completion.op == WEFT_EVENT_REQUEST)
			on_request(&completion);
		else if (completion.op <= WEFT_OP_SEND_TAGGED)
			on_send(&completion);
		else if (completion.op <= WEFT_OP_CLAIM)
			on_receive(&completion);
	}
}

static void pass(uint64_t duration_ns)
{
	sim_run_for(&run.network.agenda, duration_ns);
	collect(&run.server);
	for (unsigned i = 0; i < SENDERS; i++)
		collect(&run.senders[i].channel);
}

/* From either end. One that has closed already refuses, which does no harm. */
static void close_qp(struct sender *sender, uint64_t most_drain_ns)
{
	const uint64_t drain_ns = most_drain_ns * below(3) / 2;

	sender->is_closing = true;
	if (sender->accepted != 0 && below(2) == 0)
		SIM_CONTROL(&run.server, wf_close, sender->accepted, drain_ns);
	else
		SIM_CONTROL(&sender->channel, wf_close, sender->qp, drain_ns);
}

static struct sim_host *start_host(struct sim_channel *channel)
{
	struct sim_host_spec spec = sim_host_defaults();
	struct weft_channel_attr attr = {.request_depth = 256, .receive_depth = MAX_RECEIVES};

	spec.node.max_qps = spec.node.max_pending = spec.node.flow.max_flows = 16;
	spec.node.flow.max_sent_packets = spec.node.flow.max_held_packets = 64;
	spec.node.flow.mixes_sizes = below(2);
	spec.downlink.loss = below(3) * 0.03;
	spec.downlink.reorder = below(3) * 0.1;
	spec.downlink.duplicate = below(2) * 0.05;
	spec.downlink.reorder_ns = 20 * WF_US;
	attr.mode = below(2) == 0 ? WEFT_MODE_INLINE : WEFT_MODE_RING;
	attr.max_unexpected = 1 << below(7);
	attr.max_unexpected_kib = 1 << below(8);

	struct sim_host *host = sim_host_create(&run.network, &spec);

	sim_channel_open(channel, host, &attr);
	return host;
}

static void start(uint64_t seed)
{
	memset(&run, 0, sizeof(run));
	run.seed = seed;
	sim_network_init(&run.network, seed, WF_SECOND);
	run.host = start_host(&run.server);
	sim_listen(&run.server, true);
	REQUIRE(SIM_CONTROL(&run.server, wf_shared_open, NULL, &run.queue) == 0);
	for (unsigned i = 0; i < SENDERS; i++) {
		const uint8_t index = (uint8_t)i;
		const struct weft_address address = sim_host_address(run.host);
		const struct weft_qp_attr attr = {.private_data = &index, .private_bytes = 1};
		struct sender *sender = &run.senders[i];

		sender->host = start_host(&sender->channel);
		REQUIRE(SIM_CONTROL(&sender->channel, wf_connect, &address, &attr, &sender->qp) ==
			0);
	}
}

static void act(void)
{
	const uint32_t choice = below(200);

	if (choice < 70)
		send_one();
	else if (choice < 130)
		post_any_receive();
	else if (choice < 136)
		SIM_CONTROL(&run.server, wf_cancel, run.queue, below(run.receive_count + 1));
	else if (choice < 137)
		close_qp(&run.senders[below(SENDERS)], 100 * WF_US);
	else if (choice < 138)
		run.host->station.downlink.spec.packet_bytes = WEFT_MIN_PACKET_BYTES;
	else
		pass(below(40) * WF_US);
}

static bool is_settled(void)
{
	for (unsigned i = 0; i < MESSAGES; i++)
		if (!run.messages[i].has_ended ||
		    (run.messages[i].must_arrive && run.messages[i].turn == 0))
			return false;
	return true;
}

/* Post no spare plain receive: it would hide a sender that was never told of the one before. */
static void settle(void)
{
	const uint64_t limit_ns = run.network.agenda.now_ns + 2 * WF_SECOND;
	const struct receive *wildcard = NULL;

	while (!is_settled()) {
		REQUIRE(run.network.agenda.now_ns < limit_ns);
		if (wildcard == NULL || !wildcard->is_pending) {
			wildcard = &run.receives[run.receive_count];
			post_receive((struct weft_request){.op = WEFT_OP_RECV_TAGGED,
							   .ignore = UINT64_MAX},
				     0);
		}
		if (run.plain_unserved > 0)
			post_receive((struct weft_request){.op = WEFT_OP_RECV}, 0);
		pass(100 * WF_US);
	}
}

static void check_order(void)
{
	for (const struct message *later = run.messages; later < run.messages + MESSAGES; later++) {
		REQUIRE(!later->must_not_arrive || later->turn == 0);
		for (const struct message *first = run.messages; first < later; first++)
			if (later->turn != 0 && first->sender == later->sender &&
			    first->request.op == later->request.op &&
			    first->request.tag == later->request.tag)
				REQUIRE(first->turn < later->turn);
	}
}

static void check_empty(const struct sim_channel *channel)
{
	const struct wf_client *client = &channel->ops.client;
	const struct wf_node *node = &channel->engine->node;
	const struct wf_pool *const pools[] = {
		&client->works,
		&client->tags->stored_pool,
		&client->tags->chunk_pool,
		&client->tags->parked_pool,
		&node->qp_pool,
		&node->busy_pool,
	};

	for (size_t i = 0; i < WF_COUNT_OF(pools); i++)
		REQUIRE(wf_pool_used(pools[i]) == 0);
	REQUIRE(channel->ops.ledger.requests == 0 && channel->ops.ledger.receives == 0);
}

static void finish(void)
{
	for (unsigned i = 0; i < SENDERS; i++)
		close_qp(&run.senders[i], 0);
	pass(WF_SECOND);
	pass(WF_SECOND);
	REQUIRE(SIM_CONTROL(&run.server, wf_close, run.queue, 0) == 0);
	pass(WF_MS);
	check_order();
	check_empty(&run.server);
	for (unsigned i = 0; i < SENDERS; i++) {
		check_empty(&run.senders[i].channel);
		sim_host_destroy(run.senders[i].host);
	}
	sim_host_destroy(run.host);
	sim_network_destroy(&run.network);
}

int main(int argc, char **argv)
{
	struct sim_random random = {0};

	if (argc != 3)
		errx(2, "usage: sim-tagged FIRST_SEED COUNT");

	const uint64_t first = strtoull(argv[1], NULL, 10);
	const uint64_t count = strtoull(argv[2], NULL, 10);

	if (count == 0)
		errx(2, "COUNT must be a positive number");
	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = (uint8_t)sim_random_next(&random);
	for (uint64_t i = 0; i < count; i++) {
		start(first + i);
		while (run.message_count < MESSAGES)
			act();
		settle();
		finish();
	}
	printf("%" PRIu64 " seeds from %" PRIu64 " kept every promise\n", count, first);
	return EXIT_SUCCESS;
}
