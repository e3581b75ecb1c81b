/* SPDX-License-Identifier: BSD-3-Clause */

/* A law-abiding application on the fuzzed node, which checks what the library promises it. */
#ifndef FUZZ_APPLICATION_H
#define FUZZ_APPLICATION_H

#include "input.h"
#include "rig.h"

enum {
	APP_REGIONS = 3,
	APP_KEYS = 8, /* The regions', then bound ones. */
	APP_QPS = 8,
	APP_REQUESTS = 128,
	APP_REGION_BYTES = 4096,
};

/* Its memory is freed the moment that it ends, so the sanitizer sees any later access. */
struct app_request {
	weft_qp qp;
	uint8_t *memory;
	uint32_t length_bytes;
	uint8_t op;
	bool quiet;
	bool ended;
};

struct app_region {
	struct weft_mr *mr; /* NULL once deregistered. */
	uint8_t *memory;
	uint32_t open_from; /* What some key has ever let a peer change. */
	uint32_t open_to;
};

/* Owned by the fuzzer's thread. */
struct application {
	struct rig *rig;
	struct app_region regions[APP_REGIONS];
	uint64_t keys[APP_KEYS];
	weft_qp qps[APP_QPS];
	uint32_t qp_count;
	uint32_t request_count;
	struct app_request requests[APP_REQUESTS]; /* By id. */
	uint8_t answer[WEFT_MAX_PRIVATE_BYTES];
};

void app_start(struct application *app, struct rig *rig);
/* Abort everything, and require that every request has ended and no other byte has changed. */
void app_finish(struct application *app);

void app_post(struct application *app, struct input *input);
void app_poll(struct application *app, int max);
/* Connect, accept, close, cancel, bind, deregister or the like. */
void app_control(struct application *app, struct input *input);
void app_connect(struct application *app, weft_qp shared_receives, size_t private_bytes);

#endif
