/* SPDX-License-Identifier: BSD-3-Clause */

/* How the parts of the harness clean up after a test. Tests don't call these. */
#ifndef TEST_FIXTURE_H
#define TEST_FIXTURE_H

#include "harness.h"

/** Returns NULL, or a worker's failure for free(). */
char *workers_stop(void);

/** Make the calling thread the one that polls a channel, or no longer. */
void channel_adopt(struct channel *channel);
void channel_release(struct channel *channel);
/** Abort everything, and check that it all ends once. */
void channels_verify(void);
/** With NULL, those of every host. */
void channels_close(const struct host *host);
void regions_close(const struct host *host);

void memory_free(void);

/** With --swap: before each test. */
void swapping_reset(void);
/** Post as post_batch() would, but through a swapped copy if the request can have one. */
int swapping_post(struct channel *channel, struct weft_request request);
/** Give the test what a read has brought. */
void swapping_complete(struct channel *channel, const struct weft_completion *completion);

/** Do the engines' work where the application has to. */
void hosts_poll_engines(void);
/** True once no host has a QP id in use. */
bool hosts_are_idle(void);

#endif
