/* SPDX-License-Identifier: BSD-3-Clause */

/* Simulated hosts, and a test that stands on the network between them. */
#ifndef TRANSFORM_STAGE_H
#define TRANSFORM_STAGE_H

#include "common/check.h"
#include "host.h"

enum {
	STAGE_MEMORY_BYTES = 1 << 20
};

struct actor {
	struct sim_channel channel;
	struct sim_host *host;
	struct weft_address address;
	weft_qp qp;
	uint64_t key; /* To its memory. */
	uint8_t memory[STAGE_MEMORY_BYTES];
};

/* A packet that a test keeps. */
struct copy {
	uint32_t bytes;
	uint8_t data[1472];
};

/* They are taken down after each test. */
extern struct sim_network network;
extern struct actor client, server, bystander;

/* Defaults, with a key. */
struct sim_host_spec keyed_spec(void);
void stage_open(const struct sim_host_spec *spec);
/* Add a third host. */
void bystander_open(const struct sim_host_spec *spec);
/* Lose all state, and listen again on the same address. */
void actor_restart(struct actor *actor);
void start_connecting(struct actor *from, const struct actor *to);
/* The server accepts, and both know it. */
void finish_connecting(void);
void connect_actors(void);

/* Run until the actor's next completion, which must be this. */
struct weft_completion expect(struct actor *actor, enum weft_op op, int status);
/* Write the start of the client's memory to the server's. */
void post_write(uint32_t bytes);
/* The same, then wait and compare them. */
void check_write(uint32_t bytes);
/* Send any bytes from one's address to the other's. */
void inject(const struct actor *from, const struct actor *to, const uint8_t *bytes, uint32_t count);
void run_for(uint64_t duration_ns);

bool is_from(const struct sim_packet *packet, const struct actor *actor);
unsigned type_of(const uint8_t *packet);
/* Give it a CRC that holds. */
void reseal(struct copy *copy);
/* Send a RESET that quotes the receiver's first flow. */
void forge_reset(const struct actor *from, const struct actor *to);
/* Wait for any doubt's verdict, lift the filter, and check that the connection still works. */
void check_undisturbed(void);

#define STAT(actor, name) wf_counter_get(&(actor).host->engines[0]->node.flows.stats.name)

#endif
