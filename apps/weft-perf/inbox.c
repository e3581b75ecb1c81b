/* SPDX-License-Identifier: BSD-3-Clause */

/* A shared receive queue and the buffers that keep it full. */
#include "inbox.h"

#include <errno.h>

#include <rte_common.h>

#include "payload.h"

enum {
	/* Up to here, posting a receive for each message is a large part of its cost. */
	MAX_MULTI_MESSAGE_BYTES = 1024,
	MULTI_BUFFER_BYTES = 64 * 1024,
	MULTI_ALIGN_BYTES = 8,
	/* A message may arrive before the receives of a whole depth before it are back. */
	DEPTHS_POSTED = 2,
	SPARE_RECEIVES = 2,
};

static size_t stride_bytes(const struct inbox *inbox)
{
	return RTE_ALIGN_CEIL((size_t)inbox->receive.length_bytes +
				      (inbox->receive.length_bytes == 0),
			      RTE_CACHE_LINE_SIZE);
}

void inbox_plan(struct inbox *inbox, const struct workload *work, uint32_t message_bytes,
		uint32_t depth, uint32_t max_receives, bool tagged)
{
	uint32_t receives = DEPTHS_POSTED * depth;
	bool slotted = workload_is_slotted(work);

	*inbox = (struct inbox){
		.receive = {.op = tagged ? WEFT_OP_RECV_TAGGED : WEFT_OP_RECV,
			    .length_bytes = message_bytes},
		.misalign_bytes = work->misalign_bytes,
	};
	if (depth == 0)
		return;
	/* A slotted message is echoed from where it landed, so it needs a buffer of its own. */
	if (message_bytes <= MAX_MULTI_MESSAGE_BYTES && !work->single_receives && !slotted &&
	    !tagged) {
		inbox->receive.op = WEFT_OP_RECV_MULTI;
		inbox->receive.length_bytes = MULTI_BUFFER_BYTES;
		inbox->receive.min_free_bytes = message_bytes;
		receives = receives * RTE_ALIGN_CEIL(message_bytes, MULTI_ALIGN_BYTES) /
			   MULTI_BUFFER_BYTES;
	}
	if (!slotted)
		receives = DEPTHS_POSTED * receives + SPARE_RECEIVES;
	inbox->receives = RTE_MIN(receives, max_receives);

	/* Where nobody reads the messages, receives share buffers so as to stay in the cache. */
	size_t buffers =
		slotted ? inbox->receives : workload_area_bytes(work) / stride_bytes(inbox);

	buffers = RTE_MIN(buffers, (size_t)inbox->receives);
	inbox->memory_bytes = stride_bytes(inbox) * RTE_MAX(buffers, (size_t)1);
}

int inbox_open(struct inbox *inbox, struct weft_channel *channel, void *context)
{
	struct reposts one;

	inbox->memory = payload_alloc(inbox->memory_bytes, inbox->misalign_bytes);
	if (inbox->memory == NULL)
		return -ENOMEM;

	int result = weft_shared_receives_open(channel, context, &inbox->receive.qp);

	for (uint32_t i = 0; i < inbox->receives && result >= 0; i++) {
		one.count = 0;
		inbox_recycle(inbox, i * stride_bytes(inbox) % inbox->memory_bytes, &one);
		result = weft_post(channel, one.requests, one.count);
	}
	return result < 0 ? result : 0;
}

void inbox_free(struct inbox *inbox)
{
	payload_free(inbox->memory, inbox->memory_bytes);
	*inbox = (struct inbox){0};
}
