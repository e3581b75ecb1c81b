/* SPDX-License-Identifier: BSD-3-Clause */

/* The file that holds a cluster's shared key: 64 hexadecimal digits. */
#ifndef WF_KEY_FILE_H
#define WF_KEY_FILE_H

#include <stddef.h>

#include "transform/tls.h"

/* These return 0 or the result of weft_fail(), whose words name the file and quote none of it. */
int wf_key_parse(const char *path, const char *text, size_t text_bytes, struct wf_shared_key *key);
/* second_path may be NULL. The caller wipes keys, whatever the result. */
int wf_key_files_read(const char *path, const char *second_path, struct wf_shared_keys *keys);

#endif
