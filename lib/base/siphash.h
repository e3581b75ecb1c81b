/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * SipHash-2-4, the one keyed function behind cookies, tags, region keys and hash tables. It is
 * here, and not from a library, because the protocol must replay exactly from a seed.
 */
#ifndef WF_SIPHASH_H
#define WF_SIPHASH_H

#include <stddef.h>
#include <stdint.h>

struct wf_secret {
	uint64_t words[2];
};

/* The hash of count words, each taken as its eight little-endian bytes. */
uint64_t wf_siphash(const struct wf_secret *secret, const uint64_t *words, size_t count);

#endif
