/* SPDX-License-Identifier: BSD-3-Clause */

/* The status and the words for each cause. */
#include "wire/cause.h"

#include <errno.h>

static const struct {
	int error;
	const char *text;
} causes[] = {
#define ENTRY(name, error, text) {error, text},
	WF_CAUSES(ENTRY)};

int wf_cause_status(enum wf_cause cause)
{
	return -causes[cause].error;
}

const char *wf_cause_text(enum wf_cause cause)
{
	return causes[cause].text;
}
