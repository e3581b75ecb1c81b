/* SPDX-License-Identifier: BSD-3-Clause */

/* The sizes and operations of a plan, as people type them. Each is a setting's parser. */
#ifndef PERF_PLAN_TEXT_H
#define PERF_PLAN_TEXT_H

#include "plan.h"

/* "N", "A:B" and lists of them, into a struct plan. */
enum status parse_sizes(const char *option, const char *text, void *place);

/* An operation, or a mix such as "read:7,write:3", into a struct workload. */
enum status parse_op(const char *option, const char *text, void *place);

/* "OP:TYPE", as weft_atomic_query() names them, into a struct workload. */
enum status parse_atomic(const char *option, const char *text, void *place);

#endif
