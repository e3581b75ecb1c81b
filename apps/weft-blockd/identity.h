/* SPDX-License-Identifier: BSD-3-Clause */

/* A number that tells a disk from others, and stays the same when the server restarts. */
#ifndef BLOCKD_IDENTITY_H
#define BLOCKD_IDENTITY_H

#include <stdint.h>

/* Of an open file or block device. */
uint64_t identity_of_disk(int fd);
uint64_t identity_of_name(const char *name);

#endif
