/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Running any test with byte swapping. A request is given a swap flag and a stand-in for its
 * buffer, which the harness swaps too. So the test sees its own bytes only if Weft has swapped them
 * all.
 */
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "fixture.h"

enum {
	/* Once a test has used this up, its further requests go as they are. */
	ARENA_BYTES = 128 * MIB,
	ANY_SWAP = WEFT_SWAP_2 | WEFT_SWAP_4 | WEFT_SWAP_8,
};

struct stand_in {
	TAILQ_ENTRY(stand_in) link;
	struct weft_request request; /**< As the test made it. */
	uint32_t element_bytes;      /**< 0 for a read that only keeps its place in the list. */
	uint8_t bytes[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *arena;
static size_t used_bytes;
static unsigned turn;

void swapping_reset(void)
{
	/* It is resident from the start, which keeps it out of the tests that watch memory. */
	if (setup.swaps && arena == NULL)
		arena = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (arena == MAP_FAILED)
		err(EXIT_FAILURE, "no memory for --swap");
	used_bytes = 0;
}

static void copy_swapped(uint8_t *to, const uint8_t *from, const struct stand_in *stand_in)
{
	for (uint32_t i = 0; i < stand_in->request.length_bytes; i++)
		to[i] = from[i ^ (stand_in->element_bytes - 1)];
}

/* The sizes take turns, as far as lengths allow. Returns 0 if the request can't swap. */
static uint32_t choose_element_bytes(const struct weft_request *request)
{
	uint32_t bytes = 2U << turn++ % 3;

	if (request->iov_count != 0 || request->flags & ANY_SWAP || request->source == NULL ||
	    request->length_bytes > ARENA_BYTES / 4 || request->length_bytes % 2 != 0)
		return 0;
	while (request->length_bytes % bytes != 0)
		bytes /= 2;
	return bytes;
}

static int post_with_stand_in(struct channel *channel, struct weft_request request)
{
	const uint32_t element_bytes = choose_element_bytes(&request);
	const size_t bytes =
		(sizeof(struct stand_in) + (element_bytes != 0 ? request.length_bytes : 0) + 7) &
		~(size_t)7;
	struct stand_in *stand_in = (struct stand_in *)(arena + used_bytes);

	if (bytes > ARENA_BYTES - used_bytes) {
		used_bytes = ARENA_BYTES;
		return post_batch(channel, &request, 1);
	}
	*stand_in = (struct stand_in){.request = request, .element_bytes = element_bytes};
	if (element_bytes != 0) {
		if (request.op != WEFT_OP_READ)
			copy_swapped(stand_in->bytes, request.source, stand_in);
		request.buffer = stand_in->bytes;
		request.flags |= (uint8_t)(WEFT_SWAP_2 * __builtin_ctzl(element_bytes));
	}

	const int posted = post_batch(channel, &request, 1);

	if (posted == 1)
		used_bytes += bytes;
	if (posted == 1 && request.op == WEFT_OP_READ)
		TAILQ_INSERT_TAIL(&channel->reads, stand_in, link);
	return posted;
}

int swapping_post(struct channel *channel, struct weft_request request)
{
	/* Nothing would tell when to undo a quiet read's swap. */
	if (request.op != WEFT_OP_SEND && request.op != WEFT_OP_SEND_TAGGED &&
	    request.op != WEFT_OP_WRITE &&
	    (request.op != WEFT_OP_READ || request.flags & WEFT_QUIET))
		return post_batch(channel, &request, 1);
	pthread_mutex_lock(&lock);

	const int posted = post_with_stand_in(channel, request);

	pthread_mutex_unlock(&lock);
	return posted;
}

void swapping_complete(struct channel *channel, const struct weft_completion *completion)
{
	struct stand_in *read;

	if (completion->op != WEFT_OP_READ)
		return;
	TAILQ_FOREACH(read, &channel->reads, link)
	{
		if (read->request.qp != completion->qp || read->request.id != completion->id)
			continue;
		if (completion->status == 0 && read->element_bytes != 0)
			copy_swapped(read->request.buffer, read->bytes, read);
		TAILQ_REMOVE(&channel->reads, read, link);
		return;
	}
}
