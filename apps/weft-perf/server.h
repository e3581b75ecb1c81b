/* SPDX-License-Identifier: BSD-3-Clause */

/* The server's loop on one engine. */
#ifndef PERF_SERVER_H
#define PERF_SERVER_H

#include "crew.h"
#include "session.h"

/* Listen on an engine. Complains and returns NULL on failure. */
struct task *server_create(struct sessions *sessions, uint32_t engine, enum weft_mode mode);

/* Once the crew has stopped. */
void server_destroy(struct task *task);

#endif
