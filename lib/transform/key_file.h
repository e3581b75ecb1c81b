/* SPDX-License-Identifier: BSD-3-Clause */

/* A cluster's shared key, and the file that holds it: 64 hexadecimal digits. */
#ifndef WF_KEY_FILE_H
#define WF_KEY_FILE_H

#include <stddef.h>
#include <stdint.h>

struct wf_shared_key {
	uint8_t bytes[32];
};

/* These return 0 or the result of weft_fail(), whose words name the file and quote none of it. */
int wf_key_parse(const char *path, const char *text, size_t text_bytes, struct wf_shared_key *key);
int wf_key_file_read(const char *path, struct wf_shared_key *key);

#endif
