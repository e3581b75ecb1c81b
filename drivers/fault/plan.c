/* SPDX-License-Identifier: BSD-3-Clause */

/* Reading the fault driver's settings. */
#include "plan.h"

#include <errno.h>

#include "common/options.h"
#include "weft_driver.h"

enum {
	MAX_DELAY_US = 60 * 1000 * 1000
};

int weft_fault_plan_parse(const char *text, struct fault_plan *plan)
{
	double chances[FAULT_CHANCES] = {0};
	uint64_t delay_us = 0;
	uint64_t release_us = 0;
	const struct weft_option table[] = {
		{"loss", .probability = &chances[FAULT_LOSS]},
		{"reorder", .probability = &chances[FAULT_REORDER]},
		{"duplicate", .probability = &chances[FAULT_DUPLICATE]},
		{"corrupt", .probability = &chances[FAULT_CORRUPT]},
		{"delay_us", .integer = &delay_us, .max = MAX_DELAY_US},
		{"release_us", .integer = &release_us, .max = MAX_DELAY_US},
		{"seed", .integer = &plan->seed, .max = UINT64_MAX},
		{"drop_nth", .integer = &plan->drop_nth, .max = UINT64_MAX},
		{"max_bytes", .integer = &plan->max_bytes, .min = 1, .max = UINT16_MAX},
		{"max_bytes_after", .integer = &plan->max_bytes_after, .max = UINT64_MAX},
		{.key = NULL},
	};

	*plan = (struct fault_plan){.max_bytes = UINT64_MAX};

	int error = weft_options_parse("fault", text, table);

	if (error != 0)
		return error;
	if (plan->max_bytes_after != 0 && plan->max_bytes == UINT64_MAX)
		return weft_fail(-EINVAL, "fault option max_bytes_after needs max_bytes");
	for (unsigned i = 0; i < FAULT_CHANCES; i++)
		plan->thresholds[i] = (uint64_t)(chances[i] * 0x1p63);
	plan->delay_ns = delay_us * 1000;
	plan->release_ns = release_us * 1000;
	return 0;
}
