/* SPDX-License-Identifier: BSD-3-Clause */

/* A capture's file. */
#ifndef WEFT_CAPTURE_FILE_H
#define WEFT_CAPTURE_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One thread at a time. */
struct capture_file {
	int fd;
	bool has_failed;
	char path[PATH_MAX];
};

/*
 * Start a file at path, or at a numbered name beside it if another capture has that or this process
 * has just used it. Fails as weft_context_open() does.
 */
int weft_capture_file_open(struct capture_file *file, const char *path);
/* The first failure is logged, and ends the file. */
void weft_capture_file_write(struct capture_file *file, const uint8_t *bytes, size_t count);

#endif
