/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Linked into weft-perf in front of the library, this spoils one 8-byte request in the way that
 * $SABOTAGE names, to show that --verify would notice.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <weft.h>

enum {
	SPARED_REQUESTS = 10
};

static const char *sabotage;
static __typeof__(weft_post) *real_post;
/* The server's is the only one that listens, and it is set before any thread starts. */
static const struct weft_channel *server;

__attribute__((constructor)) static void prepare(void)
{
	sabotage = getenv("SABOTAGE");
	real_post = dlsym(RTLD_NEXT, "weft_post");
}

static bool is(const char *name)
{
	return sabotage != NULL && strcmp(sabotage, name) == 0;
}

static void spoil(struct weft_request *request)
{
	static const uint64_t zero = 0;
	static const uint64_t two = 2;
	static uint8_t copy[sizeof(uint64_t)];

	if (is("source") || is("echo")) {
		memcpy(copy, request->source, sizeof(copy));
		copy[sizeof(copy) - 1] ^= 1;
		request->source = copy;
	} else if (is("address")) {
		request->remote_addr ^= sizeof(uint64_t);
	} else {
		request->operand = is("gap") ? &two : &zero;
	}
}

int weft_listen(struct weft_channel *channel)
{
	__typeof__(weft_listen) *real_listen = dlsym(RTLD_NEXT, "weft_listen");

	server = channel;
	return real_listen(channel);
}

int weft_post(struct weft_channel *channel, const struct weft_request *requests, int count)
{
	/* Only the spoiled end's thread counts. */
	static int seen;
	struct weft_request first = requests[0];

	if ((channel == server) != is("echo") || first.op > WEFT_OP_ATOMIC ||
	    seen++ != SPARED_REQUESTS)
		return real_post(channel, requests, count);
	spoil(&first);
	return real_post(channel, &first, 1);
}
