/* SPDX-License-Identifier: BSD-3-Clause */

/* Finding out whether a restart lost any of a journal's changes. */
#ifndef NBDKIT_WEFT_AUDIT_H
#define NBDKIT_WEFT_AUDIT_H

#include "journal.h"

/*
 * Read back what the server acknowledged before its restart of this number. Returns 0 if it is all
 * there, EIO if not, or ENOTCONN or ENOMEM if that can't be told yet. No change may be under way.
 */
int audit_journal(const struct journal *journal, struct link *link, uint64_t restarts);

#endif
