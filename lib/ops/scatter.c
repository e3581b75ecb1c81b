/* SPDX-License-Identifier: BSD-3-Clause */

/* Copies that may cross the entries of a scatter list. */
#include "ops/scatter.h"

void wf_gather_list(uint8_t *to, const struct weft_request *request, size_t offset, size_t bytes)
{
	for (size_t done = 0, run; done < bytes; done += run) {
		const uint8_t *from = wf_locate(request, offset + done, &run);

		run = WF_MIN(run, bytes - done);
		wf_copy(to + done, from, run);
	}
}

void wf_scatter_list(const struct weft_request *request, size_t offset, const uint8_t *from,
		     size_t bytes)
{
	for (size_t done = 0, run; done < bytes; done += run) {
		uint8_t *to = wf_locate(request, offset + done, &run);

		run = WF_MIN(run, bytes - done);
		wf_copy(to, from + done, run);
	}
}
