/* SPDX-License-Identifier: BSD-3-Clause */

/* The bare port: frames with no protocol, copied from and into an application buffer. */
#ifndef PERF_RAW_H
#define PERF_RAW_H

#include "endpoint.h"
#include "lane.h"

/* Complain unless the device can carry a frame of each of the plan's sizes. */
enum status raw_check_sizes(const struct endpoint *end, const struct plan *plan);

/* The deepest stream that the device's queue holds. */
uint32_t raw_max_depth(const struct endpoint *end);

/* Each takes an endpoint with no context, and complains and returns NULL on failure. */
struct lane *raw_client_create(const struct endpoint *end, const char *peer);
struct task *raw_server_create(const struct endpoint *end);

/* Whether the client has said goodbye or fallen silent. Ask from the task's own thread. */
bool raw_server_is_done(struct task *task);
void raw_server_destroy(struct task *task);

#endif
