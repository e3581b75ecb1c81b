/* SPDX-License-Identifier: BSD-3-Clause */

/* The lane that drives Weft: client.c connects it, and pump.c or checker.c keeps it busy. */
#ifndef PERF_CLIENT_H
#define PERF_CLIENT_H

#include "inbox.h"
#include "lane.h"

/* Unchecked requests, built once and posted again and again. */
struct pump {
	_Alignas(RTE_CACHE_LINE_SIZE) struct weft_request requests[BATCH];
	uint32_t batch;      /* Most requests to post at once. */
	uint32_t unposted;   /* The last so many of requests wait for room in the channel. */
	uint8_t ending;      /* The op of the completions that end requests. */
	uint8_t last_flags;  /* Of a batch's last request, */
	uint8_t timed_flags; /* and of one that is being timed. */
	bool vouching;       /* A batch's last completion speaks for all of it. */
	bool timing;         /* One request at a time is. */
	uint64_t timed_since_ticks;
	uint32_t places;
	bool roaming;    /* Each request goes to a place of its own choosing, */
	uint64_t choice; /* which is a hash of this count. */
	struct iovec iovs[BATCH][WEFT_MAX_IOV];
};

/* One slotted request in flight. */
struct slot {
	uint64_t ticket;
	uint64_t posted_ticks;
	uint32_t read_offset;
	enum op op;
	uint32_t next_free;
	bool awaits_completion;
	bool awaits_answer;
};

/* Checked or mixed requests, each with buffers of its own. */
struct checker {
	struct slot *slots;
	uint32_t first_free;
	uint64_t serial;
	size_t slot_bytes; /* In the source and in the sink. */
	struct region_layout region;
	uint8_t *readable; /* What checked reads should find. */
};

/* Its task's thread owns it. */
struct client {
	struct weft_channel *channel;
	uint32_t in_flight;
	uint32_t next_qp;
	weft_qp *qps;
	uint32_t qps_started;
	uint32_t qps_open;
	enum weft_mode mode;
	uint64_t key;
	/* Where payloads come from. */
	uint8_t *source;
	size_t source_bytes;
	/* Where the results of reads and fetch-adds land. */
	uint8_t *sink;
	size_t sink_bytes;
	struct weft_mr *registered[2]; /* Those two, with --register. */
	struct inbox inbox;
	struct checker checker;
	struct pump pump;
	struct reposts reposts;
	_Alignas(RTE_CACHE_LINE_SIZE) struct weft_completion completions[BATCH];
	uint8_t answer[WEFT_MAX_PRIVATE_BYTES];
	struct lane lane;
};

/* Complains and returns NULL on failure. */
struct lane *client_create(struct weft_context *ctx, uint32_t engine, enum weft_mode mode,
			   const char *peer);

static inline struct client *client_of(struct task *task)
{
	return container_of(task, struct client, lane.task);
}

/* The QPs take turns. */
static inline weft_qp client_next_qp(struct client *client)
{
	weft_qp qp = client->qps[client->next_qp++];

	if (client->next_qp == client->lane.share.qps)
		client->next_qp = 0;
	return qp;
}

/* A request of the lane's work, but for its QP, its id and what client_aim() sets. */
struct weft_request client_request(const struct client *client, enum op op);

/* Point it at these offsets into the local buffer and the region. It may keep using iov. */
void client_aim(const struct client *client, struct weft_request *request, size_t local_offset,
		uint64_t remote_offset, struct iovec iov[WEFT_MAX_IOV]);

/* Report the order as done, and wait for the next. */
void client_obeyed(struct client *client);

/* Give up over a completion that a healthy run doesn't have, or over a refused post. */
void client_fail(struct client *client, const struct weft_completion *completion);
void client_fail_post(struct client *client, int error);

/* False if there is no memory. Free it even then. */
bool checker_allocate(struct checker *checker, const struct share *share);
void checker_free(struct checker *checker);

/* Each takes over the task until the lane's quota has completed. */
void pump_start(struct client *client);
void checker_start(struct client *client);

#endif
