/* SPDX-License-Identifier: BSD-3-Clause */

/* The sizes and operations of a plan, as people type them. */
#ifndef PERF_PLAN_TEXT_H
#define PERF_PLAN_TEXT_H

#include "options.h"
#include "quantity.h"

/* "N", "A:B" and lists of them, appended to the plan. */
enum status parse_sizes(const char *option, const char *text, struct plan *plan);

/* An operation, or a mix such as "read:7,write:3". */
enum status parse_op(const char *option, const char *text, struct plan *plan);

#endif
