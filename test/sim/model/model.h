/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Random applications on simulated hosts, and what the model remembers in order to judge them.
 * The model knows only what the applications did and saw, and which faults it caused.
 */
#ifndef MODEL_H
#define MODEL_H

#include "buffer.h"
#include "host.h"

enum {
	MAX_REQUEST_BYTES = 1 << 17,
	MAX_GRANTS = 16,
	/* Around each region, and never granted. */
	MARGIN_BYTES = 64,
};

/* What a key lets a peer do, in terms of offsets in the memory of the end that made it. */
struct grant {
	uint64_t key;
	uint64_t first_addr;
	uint32_t offset;
	uint32_t bytes;
	uint32_t access;
	bool is_doomed; /* Something has set out to kill it... */
	bool is_dead;   /* ...and has been seen to finish. */
};

/* What a message or a write with immediate data looks like to its target. */
struct arrival {
	uint64_t immediate;
	uint32_t invalidated;
	uint32_t bytes;
	uint32_t content; /* A message's CRC, or a write's offset. */
	uint8_t op;
	uint8_t flags;
};

enum outcome {
	PENDING,
	DONE,
	NOT_EXECUTED,
	MAYBE_EXECUTED,
};

/* A request or a receive. Its id is its index in the world. */
struct request {
	struct weft_request posted; /* Its pointers are stale. */
	struct end *end;
	struct request *next; /* Among its end's requests that take turns. */
	struct buffer buffer;
	const uint8_t *payload; /* Or the operand, followed by the compare values. */
	uint8_t *result;        /* What a read or an atomic fetched. */
	struct grant *grant;
	uint32_t offset;      /* In the target's memory, unless it is forbidden. */
	uint32_t resumes;     /* Of its QP, before it was posted. */
	uint32_t taken_bytes; /* Of a multi-message receive. */
	enum outcome outcome;
	bool fetches;
	bool is_forbidden; /* No live key ever allowed it. */
	bool is_misaligned;
	bool is_misposted; /* Its queue doesn't take it. */
	bool is_cancelled;
};

enum end_state {
	UNBORN,
	UNANSWERED,
	OPEN,
	GONE,
};

/* One end of a connection; or, with no peer, a shared receive queue. */
struct end {
	struct end *peer;
	struct machine *machine;
	struct app *app;
	struct end *queue; /* Whose receives it takes. */
	weft_qp qp;
	uint32_t index;
	enum end_state state;
	bool is_client;
	bool is_connected;
	bool is_closing;   /* By its own application, which may have rejected or abandoned it. */
	bool is_forgotten; /* Its channel is gone. */
	uint64_t born_ns;
	uint64_t drain_ns;    /* The deadline of its draining close. */
	uint64_t bereaved_ns; /* When its peer died, or 0. */
	uint32_t private_bytes;
	uint8_t answer[WEFT_MAX_PRIVATE_BYTES];

	/* As an initiator. */
	struct request *first;
	struct request *last;
	struct request *turn; /* The oldest that has not ended. */
	uint32_t resumes;
	uint32_t halted_resumes; /* One more than those of its latest request that the peer failed.
				  */
	uint64_t flush_end_id;   /* Requests before this may be behind such a one. */

	/* As a target. */
	uint32_t receives;
	uint32_t least_receive_bytes;
	uint64_t last_receive_id;
	struct arrival *arrivals;
	uint32_t arrival_count;
	uint8_t *memory;
	uint8_t *frozen; /* While no peer may touch memory, that is blank and this has its bytes. */
	struct weft_mr *region;
	struct grant *region_grant;
	struct grant grants[MAX_GRANTS];
	uint32_t grant_count;
};

/* A channel, and the application that uses it. */
struct app {
	struct sim_channel channel;
	struct weft_channel_attr attr;
	struct machine *machine;
	struct end *shared;
	struct sim_event alarm;
	uint64_t asleep_until_ns;
	bool may_have_stranded_keys; /* Bound to a QP that had ended, or never began. */
};

struct machine {
	struct sim_host *host;
	struct app *apps;
	uint32_t app_count;
	struct sim_event recovery; /* Set throughout an outage. */
	uint64_t outage_ns;
	/* Connections that began before this may be lost. */
	uint64_t troubled_until_ns;
	bool may_refuse; /* It has not always been listening. */
};

/* What a run switches on. */
enum transform {
	ENCRYPT = 1 << 0,
	SWAP = 1 << 1,
	COMPRESS = 1 << 2,
};

/* One run. */
struct world {
	struct sim_network network;
	struct sim_random random;
	uint64_t seed;
	bool traces;
	unsigned transforms;
	uint64_t digest; /* Of when each packet was sent, and its length. */

	uint64_t timeout_ns;
	uint64_t transit_ns; /* No packet takes longer to arrive, unless it is replayed. */
	uint64_t pace_ns;
	uint32_t memory_bytes; /* Of each end. */
	double blunder;        /* The chance that a request is one that must fail. */
	bool has_tight_limits;
	bool wraps;
	bool reposts;     /* A receive that has taken its message is replaced at once. */
	bool floods;      /* Deep channels, and long runs of requests. */
	uint32_t streams; /* Long reads that an engine serves at once. */
	bool is_settling;
	uint64_t outages_ns; /* Their sum. */
	uint64_t replayed_ns;
	uint64_t progress_ns; /* The latest completion. */
	struct sim_packet *recordings[8];

	struct machine *machines;
	uint32_t machine_count;
	struct end **ends;
	uint32_t end_count;
	struct end *anonymous; /* The one client that sends no private data. */
	struct request **requests;
	uint32_t request_count;
};

/* A process has one at a time, so that a signal handler can name its seed. */
extern struct world world;

/* world.c */

/* Random bytes, the same in every run, from which payloads are cut. */
extern uint8_t noise[2 * MAX_REQUEST_BYTES];

/* With 0 hosts, the seed picks a few. */
void world_create(uint64_t seed, uint32_t hosts, unsigned transforms, bool traces);
void world_destroy(void);
void app_open(struct app *app);
/* Bring new engines to where, after long use, counters are about to wrap and pools to run out. */
void machine_age(const struct machine *machine);
/* Make room for one more in an array that has count. */
void *grow(void *array, uint32_t count, size_t element_bytes);

/* report.c */

void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
void trace_packet(const struct sim_packet *packet);
/* Say which promise was broken, and how to replay the run; then end the process. */
_Noreturn void broken(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Have a crash or a failed assertion say how to replay the run too. */
void report_crashes(void);

#define REQUIRE(condition, ...) ((condition) ? (void)0 : broken(__VA_ARGS__))

/* connections.c */

void connect_to(struct app *app, struct machine *machine);
void act_connect(struct app *app);
void act_open_shared(struct app *app);
void act_toggle_listening(struct app *app);
void act_abort_channel(struct app *app);
void act_reopen_channel(struct app *app);
void act_answer(struct end *end);
void act_close(struct end *end);
void end_close(struct end *end, uint64_t drain_ns);
/* It polls first, because the model needs to see all that has arrived. */
void app_close(struct app *app);
/* The application has lost its channel, and hears no more of anything on it. */
void app_forget(struct app *app);
void on_connection_event(struct app *app, const struct weft_completion *event);
/* Could the QP have ended with this status? */
bool end_may_fail(const struct end *end, int status);

/* grants.c */

void memory_create(struct end *end);
/* Its bytes as peers have left them. */
const uint8_t *memory_view(const struct end *end);
/* From here on no peer may touch it. */
void memory_freeze(struct end *end);
void memory_thaw(struct end *end);
const uint8_t *memory_origin(const struct end *end);
/* Its region is gone. */
void grants_die(struct end *end);
void act_toggle_region(struct end *end);
void act_bind(struct end *end);
/* One of the end's latest grants, or NULL. */
struct grant *grant_pick(struct end *end);

/* requests.c */

/* Turn bytes as they are in a request's buffer into bytes as the peer has them, or back. */
void request_swap(const struct request *request, uint8_t *bytes);
void act_request(struct end *end);
void act_receive(struct end *end);
void act_post_late(struct app *app);
void act_invalidate(struct end *end);
void act_cancel(struct end *end);
void act_resume(struct end *end);
/* Returns false if the channel is at its depth. */
bool post_receive(struct end *queue, uint32_t bytes, bool multi);
bool post_fence(struct end *end);

/* endings.c */

/* Collect and judge all of the channel's completions. */
void app_poll(struct app *app);
/* Take a request's buffer back, and see that Weft touched no more of it than it might. */
void request_end(struct request *request, enum outcome outcome);
/* The time for its completion has passed without one. */
void request_succeed_quietly(struct request *request);

/* replay.c */

uint32_t content_of(const uint8_t *bytes, uint32_t count);
/* Execute the end's requests one by one on a copy, and compare with what its peer has. */
void replay(const struct end *end);

/* faults.c */

void act_sleep(struct app *app);
void act_pause(struct app *app);
void act_partition(struct app *app);
void act_kill(struct app *app);
void act_leave(struct app *app);
void act_change_mtu(struct app *app);
void act_replay_packet(struct app *app);
bool watch_packet(struct sim_network *network, const struct sim_packet *packet);

/* leaks.c */

void check_no_leaks(const struct machine *machine);

/* run.c */

/* Returns the run's digest, if it returns. */
uint64_t run_seed(uint64_t seed, uint32_t hosts, unsigned transforms, bool traces);

static inline uint64_t now_ns(void)
{
	return world.network.agenda.now_ns;
}

static inline uint32_t below(uint64_t bound)
{
	return (uint32_t)sim_random_below(&world.random, bound);
}

static inline bool chance(double probability)
{
	return sim_random_chance(&world.random, probability);
}

/* From 0 to most, with each order of magnitude about as likely as the next. */
static inline uint64_t any_scale(uint64_t most)
{
	const uint64_t bound = most >> below(64U - (unsigned)__builtin_clzll(most | 1));

	return sim_random_below(&world.random, bound + 1);
}

#define ONE_OF(...) \
	((const uint64_t[]){__VA_ARGS__})[below(WF_COUNT_OF(((const uint64_t[]){__VA_ARGS__})))]

/* Is the application running, with a channel? */
static inline bool app_can_act(const struct app *app)
{
	return app->channel.engine != NULL && now_ns() >= app->machine->host->paused_until_ns &&
	       now_ns() >= app->asleep_until_ns;
}

static inline bool end_is_troubled(const struct end *end)
{
	return end->peer != NULL && WF_MAX(end->machine->troubled_until_ns,
					   end->peer->machine->troubled_until_ns) >= end->born_ns;
}

#endif
