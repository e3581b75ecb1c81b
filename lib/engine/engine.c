/* SPDX-License-Identifier: BSD-3-Clause */

/* The poll: the one place where packets pass between a driver and the protocol. */
#include "engine/engine.h"

enum {
	/*
	 * A poll leaves the rest of a burst for the next once it has made this many completions.
	 * The application's answers to them then travel while it handles the rest, and the two ends
	 * work at the same time instead of in turns.
	 */
	COMPLETION_BATCH = 24,
	/* In ring mode each batch also waits for a line to cross between cores. */
	RING_COMPLETION_BATCH = 60,
	/* Requests taken from one ring in a poll, so that a busy channel starves no other. */
	RING_BURST = 64,
	/* Outboxes sent in a row, before acknowledgements get a look in. */
	MAX_SENDS = 4,
	RING_REPLY_NS = 2000,
	/* A thread spins once this many readings of the clock have been this close together. */
	SPIN_GAPS = 16,
	SPIN_GAP_NS = 1000,
	BLIND_POLLS = 6,
};

/* How often a port without a descriptor, or one that is full, is looked at by a sleeper. */
#define BLIND_POLL_NS WF_MS
#define FULL_QUEUE_NS (50 * WF_US)

struct wf_engine *wf_engine_create(struct weft_context *ctx, const struct wf_node_config *config)
{
	struct wf_engine *engine = wf_reserve(sizeof(*engine));

	if (engine == NULL)
		return NULL;
	engine->ctx = ctx;
	engine->created_ns = wf_monotonic_ns();
	engine->queue = ctx->device->queues[config->index];
	engine->receive = ctx->device->driver->receive;
	engine->send = ctx->device->driver->send;
	engine->pins = ctx->pins;
	wf_lock_init(&engine->lock);
	if (!wf_node_init(&engine->node, config, wf_clock_read(&engine->clock))) {
		wf_engine_destroy(engine);
		return NULL;
	}
	return engine;
}

void wf_engine_destroy(struct wf_engine *engine)
{
	wf_node_destroy(&engine->node);
	wf_lock_destroy(&engine->lock);
	wf_unreserve(engine, sizeof(*engine));
}

static WF_NOINLINE unsigned send_pinned(struct wf_engine *engine, struct weft_tx_packet *packets,
					unsigned count)
{
	struct wf_flow_table *flows = &engine->node.flows;

	wf_pins_tag(engine->pins, packets, count);

	const unsigned taken = engine->send(engine->queue, packets, count, flows->now_ns);

	for (unsigned i = 0; i < taken; i++)
		wf_count(&flows->stats.tx_pinned, packets[i].tail_key != 0);
	return taken;
}

/* Returns false if the driver left some. */
WF_INLINE bool send_outbox(struct wf_engine *engine)
{
	struct wf_flow_table *flows = &engine->node.flows;
	struct wf_outbox *outbox = &flows->outbox;
	struct weft_tx_packet *packets = &outbox->packets[outbox->first];
	const unsigned count = WF_MIN(outbox->count - outbox->first, WEFT_MAX_BURST);

	if (count == 0)
		return true;

	const unsigned taken = likely(engine->pins == NULL)
				       ? engine->send(engine->queue, packets, count, flows->now_ns)
				       : send_pinned(engine, packets, count);
	uint64_t bytes = 0;

	for (unsigned i = 0; i < taken; i++)
		bytes += (uint64_t)packets[i].data_bytes + packets[i].tail_bytes;
	wf_count(&flows->stats.tx_packets, taken);
	wf_count(&flows->stats.tx_bytes, bytes);
	wf_outbox_taken(outbox, taken);
	return outbox->count == 0;
}

void wf_engine_transmit(struct wf_engine *engine, unsigned push)
{
	struct wf_node *node = &engine->node;

	/* While the driver's queue is full, segments wait where they are and go on filling. */
	if (unlikely(node->flows.outbox.first != 0 || !wf_outbox_has_room(&node->flows.outbox)) &&
	    !send_outbox(engine))
		return;

	const uint32_t copied_bytes = node->flows.copied_bytes;

	for (unsigned sends = 0; sends < MAX_SENDS; sends++) {
		bool done;

		do
			done = wf_node_transmit(node, push) ||
			       node->flows.copied_bytes - copied_bytes >= WF_COPY_STRIDE_BYTES;
		while (!done && wf_outbox_has_room(&node->flows.outbox));
		if (!send_outbox(engine) || done)
			return;
	}
}

/*
 * Reading the clock takes a tenth of a reply's time. So while the engine's thread spins, which the
 * gaps between readings show, a few polls in a row and the posts that follow them go by the last
 * reading. If the next then shows that this was unfair, what was stamped with it is disregarded.
 */
WF_INLINE void tick(struct wf_engine *engine)
{
	struct wf_flow_table *flows = &engine->node.flows;
	const uint64_t before_ns = flows->now_ns;

	wf_engine_read_clock(engine);
	if (likely(flows->now_ns - before_ns < SPIN_GAP_NS)) {
		engine->short_gaps += engine->short_gaps < SPIN_GAPS;
		return;
	}
	if (engine->short_gaps == SPIN_GAPS)
		flows->false_ns = before_ns;
	engine->short_gaps = 0;
	engine->blind_polls = 0;
}

WF_LINK_INLINE void wf_engine_transmit_posted(struct wf_engine *engine, unsigned push)
{
	const bool spins = engine->short_gaps == SPIN_GAPS;

	if (!spins)
		tick(engine);
	if ((push == 0 || engine->node.flows.deferred.first == NULL) &&
	    wf_node_transmit_lone(&engine->node))
		send_outbox(engine);
	else
		wf_engine_transmit(engine, push);
	if (spins)
		tick(engine);
}

static WF_NOINLINE void receive_stray(struct wf_engine *engine, const struct weft_rx_packet *packet)
{
	struct weft_address from = {0};

	engine->ctx->device->driver->source(engine->queue, packet, &from);
	wf_node_receive_stray(&engine->node, packet, &from);
}

/* Returns how many of the lent packets it executed. */
WF_INLINE unsigned deliver(struct wf_engine *engine)
{
	struct wf_node *node = &engine->node;
	const uint32_t completed = node->completed;
	const uint32_t batch = engine->serves_rings ? RING_COMPLETION_BATCH : COMPLETION_BATCH;
	const uint32_t first = engine->lent_next;
	uint32_t next = first;
	uint64_t bytes = 0;

	do {
		const struct weft_rx_packet *packet = &engine->lent[next];
		const unsigned run = wf_node_receive(node, packet, engine->lent_count - next);

		if (unlikely(run == 0))
			receive_stray(engine, packet);
		bytes += (uint64_t)packet->length_bytes * WF_MAX(run, 1);
		next += WF_MAX(run, 1);
	} while (next != engine->lent_count && node->completed - completed < batch);
	engine->lent_next = next;
	wf_count(&node->flows.stats.rx_packets, next - first);
	wf_count(&node->flows.stats.rx_bytes, bytes);
	return next - first;
}

static WF_NOINLINE unsigned consume_rings(struct wf_engine *engine)
{
	unsigned count = 0;

	for (uint32_t i = 0; i < engine->channel_count; i++) {
		struct weft_channel *channel = engine->channels[i];

		count += wf_client_consume(&engine->node, &channel->ops.client, &channel->submitted,
					   RING_BURST);
	}
	return count;
}

/* A reply from another core takes longer than one poll to come, so acknowledgements wait for it. */
WF_INLINE bool holds_acks(const struct wf_engine *engine)
{
	const struct wf_flow_table *flows = &engine->node.flows;

	return flows->now_ns < engine->hold_acks_ns && flows->active.first == NULL &&
	       flows->outbox.count == 0;
}

/* Execute what has come and what is due, and send what that brings. */
static WF_NOINLINE unsigned react(struct wf_engine *engine)
{
	struct wf_node *node = &engine->node;
	const uint32_t completed = node->completed;
	const unsigned count = engine->lent_count != 0 ? deliver(engine) : 0;
	const bool packets_wait = engine->lent_next != engine->lent_count || count == WF_RX_BURST;

	/* Timers wait while packets do, since those may hold the answer; but not for long. */
	if (unlikely(wf_node_needs_tending(node)) &&
	    (!packets_wait || ++engine->tending_put_off % 16 == 0))
		wf_node_tend(node);
	atomic_store_explicit(&engine->is_behind,
			      packets_wait || node->flows.sweep_ns <= node->flows.now_ns,
			      memory_order_relaxed);
	/* A completion may draw a reply, which can carry the acknowledgement. */
	if (node->completed != completed) {
		if (engine->serves_rings && engine->hold_acks_ns == 0)
			engine->hold_acks_ns = node->flows.now_ns + RING_REPLY_NS;
		if (node->flows.active.first != NULL || node->flows.outbox.count != 0)
			wf_engine_transmit(engine, WF_PUSH_OPEN);
	} else if (wf_node_has_packets(node) && !holds_acks(engine)) {
		engine->hold_acks_ns = 0;
		wf_engine_transmit(engine, WF_PUSH_OPEN | WF_PUSH_ACK);
	}
	return count;
}

/* Send what has been posted or held back since the last poll. */
static WF_NOINLINE void catch_up(struct wf_engine *engine)
{
	engine->hold_acks_ns = 0;
	wf_engine_transmit_posted(engine, WF_PUSH_OPEN | WF_PUSH_ACK);
}

WF_LINK_INLINE unsigned wf_engine_poll(struct wf_engine *engine)
{
	struct wf_node *node = &engine->node;
	unsigned posted = engine->serves_rings ? consume_rings(engine) : 0;

	if (wf_node_has_packets(node) && (posted != 0 || !holds_acks(engine)))
		catch_up(engine);
	if (engine->lent_next == engine->lent_count) {
		engine->lent_count = engine->receive(engine->queue, engine->lent, WF_RX_BURST,
						     node->flows.now_ns);
		engine->lent_next = 0;
		/* What was posted before a packet was sent, such as its receive, comes before it.
		 */
		if (engine->lent_count != 0 && engine->serves_rings)
			posted += consume_rings(engine);
	}
	if (engine->blind_polls != 0 && engine->lent_count <= 1) {
		engine->blind_polls--;
		node->flows.now_is_old = true;
		if (engine->lent_count == 0 && !node->has_chores)
			return posted;
	} else {
		/* After the packets, or a round trip could seem shorter than it was. */
		tick(engine);
		engine->blind_polls = engine->short_gaps == SPIN_GAPS ? BLIND_POLLS : 0;
		/* This poll stands for all until the next that reads the clock. */
		if ((posted | engine->lent_count) != 0)
			wf_stopwatch_start(&engine->busy, node->flows.now_ns);
		else
			wf_stopwatch_stop(&engine->busy, node->flows.now_ns);
	}
	return posted + react(engine);
}

uint64_t wf_engine_deadline(const struct wf_engine *engine)
{
	const struct wf_flow_table *flows = &engine->node.flows;
	const struct weft_queue *queue = engine->queue;

	if (engine->lent_next != engine->lent_count)
		return flows->now_ns;
	if (flows->outbox.count != 0)
		return flows->now_ns + FULL_QUEUE_NS;

	uint64_t deadline_ns = wf_node_deadline(&engine->node);

	if (queue->deadline_ns != 0)
		deadline_ns = WF_MIN(deadline_ns, queue->deadline_ns);
	if (queue->fd < 0)
		deadline_ns = WF_MIN(deadline_ns, flows->now_ns + BLIND_POLL_NS);
	return deadline_ns;
}

unsigned wf_engine_run_once(struct wf_engine *engine)
{
	if (unlikely(!wf_lock_try_enter(&engine->lock))) {
		wf_lock_reclaim_after_run(&engine->lock);
		engine->borrowed_calls = 0;
	}
	wf_count(&engine->polls, 1);

	const unsigned count = wf_engine_poll(engine);

	if (engine->notified != engine->node.completed)
		wf_sleepers_wake(engine);
	wf_lock_leave(&engine->lock);
	return count;
}
