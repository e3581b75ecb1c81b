/* SPDX-License-Identifier: BSD-3-Clause */

/* The thread that runs a keyed context's TLS handshakes, so that no engine waits for one. */
#ifndef WF_HANDSHAKER_H
#define WF_HANDSHAKER_H

#include "flow/flow.h"
#include "weft.h"

struct wf_handshaker;

/* Read the keys and start, unless attr names none. Returns 0 or the result of weft_fail(). */
int wf_handshaker_start(const struct weft_context_attr *attr, struct wf_handshaker **handshaker);
/* Give an engine's configuration the exchanger, and a cipher of its own. False if there is none. */
bool wf_handshaker_equip(struct wf_handshaker *handshaker, struct wf_flow_config *config);
/* Any thread. Returns 0, or the result of weft_fail() with nothing changed. */
int wf_handshaker_set_keys(struct wf_handshaker *handshaker, const char *key_file,
			   const char *second_key_file);
/* Once no engine runs any more. It touches no exchange afterwards. NULL does nothing. */
void wf_handshaker_stop(struct wf_handshaker *handshaker);
/* Once the engines are gone. NULL does nothing. */
void wf_handshaker_destroy(struct wf_handshaker *handshaker);

#endif
