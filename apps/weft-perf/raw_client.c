/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The lane that drives a bare port. At depth 1 it plays ping-pong. Deeper, it streams, and the
 * server's occasional answers keep the window moving and say how many frames have arrived.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "raw_port.h"

enum {
	ASKS_PER_WINDOW = 8,
	/* After this much silence, ask what became of the frames in flight. */
	ASK_AGAIN_NS = 2 * 1000 * 1000,
};

/* Its task's thread owns it. */
struct raw_client {
	const struct endpoint *end;
	uint16_t payload_bytes;
	/* Counts of data frames, which wrap. */
	uint32_t sent;
	uint32_t answered;
	uint32_t asked;
	uint32_t timed;
	bool timing;
	bool greeted; /* received is known. */
	uint64_t received;
	uint64_t timed_since_ticks;
	uint64_t heard_ns;
	uint64_t asked_ns;
	struct lane lane;
	struct raw_port port;
};

static int await_order(struct task *task);

static struct raw_client *client_of(struct task *task)
{
	return container_of(task, struct raw_client, lane.task);
}

static void obeyed(struct raw_client *client)
{
	client->lane.task.step = await_order;
	lane_obeyed(&client->lane);
}

static void send_burst(struct raw_client *client, uint64_t now_ticks)
{
	struct lane *lane = &client->lane;
	uint32_t depth = lane->share.depth;
	uint64_t room = RTE_MIN((uint64_t)depth - (client->sent - client->answered), lane->quota);
	unsigned count = (unsigned)RTE_MIN(room, (uint64_t)WEFT_MAX_BURST);
	uint32_t last = client->sent + count;
	bool asks = count == room || (last - client->asked) * ASKS_PER_WINDOW >= depth;
	enum raw_kind kind = depth == 1 ? RAW_PING : asks ? RAW_DATA_ASK : RAW_DATA;

	if (count == 0)
		return;
	if (asks && !client->timing)
		client->timed_since_ticks = now_ticks != 0 ? now_ticks : clock_ticks();

	unsigned taken = raw_port_send(&client->port, count, client->payload_bytes, kind, last, 0);

	client->sent += taken;
	lane->quota -= taken;
	lane->tally.raw_frames_sent += taken;
	if (!asks || taken < count)
		return;
	client->asked = last;
	if (!client->timing)
		client->timed = last;
	client->timing = true;
}

/* Move the window, and return how many frames the server is known to have received. */
static uint64_t take_answers(struct raw_client *client, unsigned count)
{
	uint64_t received = client->received;

	for (unsigned i = 0; i < count; i++) {
		struct raw_header header =
			raw_port_deliver(&client->port, &client->port.arrivals[i]);

		if (header.kind != RAW_ANSWER || header.received < received ||
		    header.sent - client->answered > client->sent - client->answered)
			continue;
		client->answered = header.sent;
		client->heard_ns = client->port.now_ns;
		client->greeted = true;
		received = header.received;
	}
	return received;
}

static void mind_silence(struct raw_client *client)
{
	struct raw_port *port = &client->port;

	if (likely(port->now_ns - client->heard_ns < ASK_AGAIN_NS) ||
	    port->now_ns - client->asked_ns < ASK_AGAIN_NS)
		return;
	if (port->now_ns - client->heard_ns > client->end->options->timeout_ms * NS_PER_MS) {
		lane_fail(&client->lane, STATUS_FAILED, "%s doesn't answer raw frames: timed out",
			  client->lane.peer);
		return;
	}
	client->asked_ns = port->now_ns;
	raw_port_send(port, 1, sizeof(struct raw_header), RAW_ASK, client->sent, 0);
}

static int stream_step(struct task *task)
{
	struct raw_client *client = client_of(task);
	struct lane *lane = &client->lane;
	unsigned count = raw_port_receive(&client->port);
	uint32_t sent = client->sent;

	if (count == 0) {
		if (sent - client->answered < lane->share.depth)
			send_burst(client, 0);
		mind_silence(client);
		return client->sent != sent;
	}

	uint64_t received = take_answers(client, count);
	uint64_t since_ticks = client->timed_since_ticks;
	uint64_t now_ticks = 0;

	if (client->timing && (int32_t)(client->answered - client->timed) >= 0) {
		now_ticks = clock_ticks();
		client->timing = false;
	}
	send_burst(client, now_ticks);
	if (now_ticks != 0)
		histogram_record(&lane->latency, now_ticks - since_ticks);
	if (received != client->received || now_ticks != 0)
		lane_count(lane, received - client->received);
	client->received = received;
	if (lane->quota == 0 && client->answered == client->sent)
		obeyed(client);
	return 1;
}

static int greet_step(struct task *task)
{
	struct raw_client *client = client_of(task);
	unsigned count = raw_port_receive(&client->port);

	client->received = take_answers(client, count);
	if (client->greeted)
		obeyed(client);
	else
		mind_silence(client);
	return (int)count;
}

static int await_order(struct task *task)
{
	struct raw_client *client = client_of(task);
	struct lane *lane = &client->lane;
	struct weft_device *device = client->end->device;
	enum order order = lane_take_order(lane);

	if (order == ORDER_NONE)
		return 0;
	client->port.now_ns = lane->tally.start_ns;
	client->heard_ns = lane->tally.start_ns;
	if (order == ORDER_CLOSE) {
		obeyed(client);
	} else if (order != ORDER_CONNECT) {
		task->step = stream_step;
	} else if (client->end->driver->resolve(device, lane->peer, &client->port.peer) != 0) {
		lane_fail(lane, STATUS_FAILED, "can't reach %s: %s", lane->peer, weft_last_error());
	} else {
		client->payload_bytes =
			(uint16_t)(lane->share.work.size_bytes - device->framing_bytes);
		task->step = greet_step;
	}
	return 1;
}

/* If the goodbye is lost, the server goes back to other clients after its timeout. */
static void destroy(struct lane *lane)
{
	struct raw_client *client = client_of(&lane->task);

	if (client->greeted)
		raw_port_send(&client->port, 1, sizeof(struct raw_header), RAW_GOODBYE, 0, 0);
	free(client);
}

struct lane *raw_client_create(const struct endpoint *end, const char *peer)
{
	struct raw_client *client = aligned_alloc(_Alignof(struct raw_client), sizeof(*client));

	if (client == NULL)
		return complain(NULL, "out of memory");
	memset(client, 0, sizeof(*client));
	client->end = end;
	client->lane.task.step = await_order;
	client->lane.peer = peer;
	client->lane.destroy = destroy;
	raw_port_init(&client->port, end);
	return &client->lane;
}

enum status raw_check_sizes(const struct endpoint *end, const struct plan *plan)
{
	uint32_t least = end->device->framing_bytes + sizeof(struct raw_header);
	uint32_t most = end->device->framing_bytes + end->device->packet_bytes;

	for (unsigned i = 0; i < plan_runs(plan); i++)
		if (plan_size_bytes(plan, i) < least || plan_size_bytes(plan, i) > most)
			return complain(STATUS_USAGE,
					"a raw frame on %s has %" PRIu32 " to %" PRIu32
					" bytes, not %" PRIu32 ": change --size or --mtu",
					end->device->name, least, most, plan_size_bytes(plan, i));
	return STATUS_OK;
}

uint32_t raw_max_depth(const struct endpoint *end)
{
	return RTE_MAX(end->device->queue_packets, 2U);
}
