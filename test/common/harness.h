/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Two hosts on the chosen link, and short words for driving them.
 *
 * Whatever waits polls all of the calling thread's channels, and sets their
 * completions aside until the test asks for them. What a test opens is closed
 * after it. A test also fails if it leaves a completion unexamined, if a request
 * doesn't end exactly once, if anything follows a QP's last event, or if a QP id leaks.
 */
#ifndef TEST_HARNESS_H
#define TEST_HARNESS_H

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/queue.h>

#include "check.h"
#include "clock.h"
#include "random.h"
#include "setup.h"
#include "tap.h"
#include "weft.h"

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

/** A call of the API succeeds, or fails with this error and has words for it. */
#define CHECK_OK(call) check_result(__FILE__, __LINE__, #call, call, 0)
#define CHECK_ERROR(call, error) \
	check_result(__FILE__, __LINE__, #call, (forget_last_error(), call), error)
void check_result(const char *file, int line, const char *call, int result, int expected);
void forget_last_error(void);

/** Read the command line and run the tests. Returns the exit status. */
int harness_main(int argc, char **argv);
/** Only the first half of that. Returns the index of the first argument that is no option. */
int harness_start(int argc, char **argv);

/** @name Hosts */
/**@{*/

/** A context on one end of the link. The main thread's. */
struct host {
	/* A test may set these before it first uses either host. */
	struct weft_context_attr attr; /**< The link fills in what is left zero. */
	bool tapped;
	bool elsewhere; /**< Another process plays it. */

	/* These are good while the host is open. */
	struct weft_context *ctx;
	struct weft_context_info info;
	struct tap *tap;
	const struct link_end *link;
};

extern struct host client, server;

/** The context of a host, which is opened if need be. */
struct weft_context *host_context(struct host *host);
/** What the host is, or would be, opened with. */
struct weft_context_attr host_attr(const struct host *host);
/** Close a host and all that is on it. Its next use opens it on the same address. */
void host_close(struct host *host);
/** Cut a tapped host off, as if it had lost power. */
void host_silence(struct host *host);
struct weft_stats host_stats(struct host *host);
/** Move this thread into a host's network namespace, or with NULL back to where it began. */
void host_enter(const struct host *host);

/** An address, which may have a port, with this one. It lasts until the test is over. */
const char *with_port(const char *address, uint32_t port);

/** Give both hosts a timeout that a test can wait for, and return it. */
uint32_t use_short_timeout(void);

/**@}*/
/** @name Channels and QPs */
/**@{*/

/** A completion that the test has yet to ask for. */
struct polled {
	struct weft_completion completion;
	TAILQ_ENTRY(polled) link;
};

/** A test examines each of these in order, but may take them in any order among themselves. */
enum stream {
	REQUESTS,
	ARRIVALS,
	CALLERS,
	EVENTS,
	STREAM_COUNT
};

/** Belongs to the thread that polls it. */
struct channel {
	struct weft_channel *raw;
	struct host *host;
	bool paused; /**< Waiting doesn't poll it. */

	TAILQ_HEAD(polled_list, polled) polled[STREAM_COUNT], spare;
	TAILQ_HEAD(stand_in_list, stand_in) reads; /**< With --swap: those that have not ended. */
	uint64_t posted;
	uint64_t posted_quiet;
	uint64_t ended;
	weft_qp closed[64]; /**< The latest QPs to have had their last event. */
	size_t closed_count;
	LIST_ENTRY(channel) link;
};

/** A QP or a shared receive queue; with qp 0, all of a channel's. */
struct end {
	struct channel *channel;
	weft_qp qp;
};

/** Both ends of a connection. */
struct pair {
	struct end client;
	struct end server;
};

/** Open a channel in the chosen mode. Further arguments set weft_channel_attr's fields. */
#define CHANNEL(host, ...)                                                                         \
	HERE(channel_open(                                                                         \
		host, (struct weft_channel_attr){.struct_bytes = sizeof(struct weft_channel_attr), \
						 __VA_ARGS__}))
struct channel *channel_open(struct host *host, struct weft_channel_attr attr);
void channel_close(struct channel *channel);

#define QP_ATTR(...) \
	(&(struct weft_qp_attr){.struct_bytes = sizeof(struct weft_qp_attr), __VA_ARGS__})

/** weft_connect(), from the right network namespace. */
int try_connect(struct channel *from, const char *address, const struct weft_qp_attr *attr,
		weft_qp *qp);
/** Start to connect. */
struct end dial(struct channel *from, const char *address, const struct weft_qp_attr *attr);
/** A connect fails well before the default timeout, in words that name the address and the cause.
 */
#define CHECK_CONNECT_FAILS(from, address, status, cause) \
	HERE(check_connect_fails(from, address, status, cause))
void check_connect_fails(struct channel *from, const char *address, int status, const char *cause);
/** Wait for a peer to ask, and return the QP that is to be accepted or rejected. */
struct end await_request(struct channel *listener);
/** Connect two channels. The attributes may be NULL. */
struct pair join_with(struct channel *from, const struct weft_qp_attr *connect_attr,
		      struct channel *to, const struct weft_qp_attr *accept_attr);
struct pair join(struct channel *from, struct channel *to);
/** A channel on each host, and a connection between them. */
struct pair pair_open(void);
/** Another connection between the same channels. */
struct pair pair_beside(struct pair pair);
/** Abort a connection from the client, and examine both last events. */
void pair_abort(struct pair pair);
struct end shared_receives(struct channel *channel, void *context);
struct weft_qp_info qp_info(struct end end);

static inline struct end any_qp(struct channel *channel)
{
	return (struct end){.channel = channel};
}

/**@}*/
/** @name Requests */
/**@{*/

/* Fields of a request, for the macros below. */
#define SEND(from, bytes) .op = WEFT_OP_SEND, .source = (from), .length_bytes = (uint32_t)(bytes)
#define RECV(to, bytes) .op = WEFT_OP_RECV, .buffer = (to), .length_bytes = (uint32_t)(bytes)
#define RECV_MULTI(to, bytes, min_free)                                              \
	.op = WEFT_OP_RECV_MULTI, .buffer = (to), .length_bytes = (uint32_t)(bytes), \
	.min_free_bytes = (min_free)
#define WRITE(from, bytes, remote_key, at)                                        \
	.op = WEFT_OP_WRITE, .source = (from), .length_bytes = (uint32_t)(bytes), \
	.key = (remote_key), .remote_addr = (at)
#define READ(to, bytes, remote_key, at)                                        \
	.op = WEFT_OP_READ, .buffer = (to), .length_bytes = (uint32_t)(bytes), \
	.key = (remote_key), .remote_addr = (at)
#define ATOMIC(operation, type, bytes, remote_key, at)                                           \
	.op = WEFT_OP_ATOMIC, .atomic_op = (uint8_t)(operation), .atomic_type = (uint8_t)(type), \
	.length_bytes = (uint32_t)(bytes), .key = (remote_key), .remote_addr = (at)
#define FETCH_ADD(old, amount, remote_key, at)                                                \
	ATOMIC(WEFT_ATOMIC_SUM, WEFT_UINT64, 8, remote_key, at), .buffer = (old),             \
								 .operand = &(const uint64_t) \
	{                                                                                     \
		amount                                                                        \
	}

/** Post once, and return what weft_post() did. */
#define TRY_POST(end, ...) HERE(try_post(end, (struct weft_request){__VA_ARGS__}))
/** Post, waiting for room. */
#define POST(end, ...) HERE(post(end, (struct weft_request){__VA_ARGS__}))
/** Post, and wait for success. */
#define RUN(end, ...) HERE(run(end, (struct weft_request){__VA_ARGS__}, 0))
/** Post, see the target fail the request as not executed, and resume the QP. */
#define REFUSED(end, status, ...) HERE(run(end, (struct weft_request){__VA_ARGS__}, status))

/** Wait for a QP's next completion in a stream, and return it. */
#define NEXT(end, stream) HERE(next(end, stream))
/** The same in op's stream, checking what it is. */
#define EXPECT(end, op, id, status) HERE(expect(end, op, id, status))
#define EXPECT_CLOSED(end, status) EXPECT(end, WEFT_EVENT_CLOSED, 0, status)
/** Nothing more completes on this QP for a little while. */
#define EXPECT_NOTHING(end) HERE(expect_nothing(end))
/** A message gets across, each way. */
#define CHECK_WORKS(pair) HERE(check_works(pair))
/** So do a write to the server, a read from it and a send, of this size. */
#define CHECK_TRANSFERS(pair, bytes) HERE(check_transfers(pair, bytes))

int try_post(struct end end, struct weft_request request);
/** weft_post(), with the harness counting what it takes. */
int post_batch(struct channel *channel, const struct weft_request *requests, int count);
void post(struct end end, struct weft_request request);
struct weft_completion run(struct end end, struct weft_request request, int status);
/** As next(), without polling or waiting. */
bool take(struct end end, enum stream stream, struct weft_completion *completion);
struct weft_completion next(struct end end, enum stream stream);
struct weft_completion expect(struct end end, enum weft_op op, uint64_t id, int status);
void expect_nothing(struct end end);
void check_works(struct pair pair);
void check_transfers(struct pair pair, size_t bytes);
/** Hand the harness completions that the test polled by itself. */
void set_aside(struct channel *channel, const struct weft_completion *completions, int count);

/**@}*/
/** @name Waiting */
/**@{*/

/** Poll until a condition holds, or fail after a generous time. */
#define AWAIT(condition)                                         \
	for (uint64_t since_ns_ = HERE(now_ns()); !(condition);) \
	keep_waiting(since_ns_, #condition)
void keep_waiting(uint64_t since_ns, const char *what);

/** Poll each of this thread's channels once. Yields when that has long found nothing. */
void pump(void);
void pump_for_ms(uint32_t ms);

/**@}*/
/** @name Memory */
/**@{*/

enum {
	BLANK = 0xa5,
	ALL_RIGHTS = WEFT_ACCESS_READ | WEFT_ACCESS_WRITE | WEFT_ACCESS_ATOMIC
};

/* These are aligned to a cache line, last until the test is over, and are for the main thread. */
void *blank(size_t bytes);
void *zeroed(size_t bytes);
void *noise(size_t bytes);
/** Blank pages, which the test may protect. */
void *pages(size_t bytes);
/** Zeroed pages, which cost nothing until they are used. */
void *untouched(size_t bytes);

void fill_noise(void *buffer, size_t bytes, uint64_t seed);
bool is_blank(const void *buffer, size_t bytes);
/** A byte that an engine may be writing. */
uint8_t peek(const uint8_t *byte);
/** What the process holds. */
struct footprint {
	size_t resident_bytes;
	int descriptors;
};

struct footprint footprint(void);
/** The process holds no more descriptors than it did, and about as much memory. */
#define CHECK_FLAT(before) HERE(check_flat(before))
void check_flat(struct footprint before);

/** The main thread's. */
struct region {
	uint8_t *bytes;
	uint64_t *words; /**< The same memory. */
	uint64_t key;
	struct weft_mr *mr;
	struct host *host;
	LIST_ENTRY(region) link;
};

struct region *region_at(struct host *host, void *memory, size_t bytes, uint32_t access);
/** Blank memory on the server, with all rights. */
struct region *region_open(size_t bytes);
void region_close(struct region *region);
/** weft_bind(), which must succeed. */
uint64_t bind_key(struct end end, const struct region *region, size_t offset_bytes,
		  size_t length_bytes, uint32_t access);

/**@}*/
/** @name Threads */
/**@{*/

/** For code that races with an engine on purpose, as users of one-sided operations do. */
#define RACES_BY_DESIGN __attribute__((no_sanitize("thread"), noinline))

/** Run body on a thread, which may use the checks. It has channel, unless NULL, until it is joined.
 */
void worker_start(void (*body)(void *), void *argument, struct channel *channel);
/** For a worker's loop: false once it should stop. Yields now and then. */
bool worker_continues(void);
/** A body that polls its channel until it is stopped. */
void keep_polling(void *unused);
/** Poll until count more workers have returned. */
void workers_await(unsigned count);
/** Ask the workers to stop, wait for them, and fail if one of them did. */
void workers_join(void);

/**@}*/

#endif
